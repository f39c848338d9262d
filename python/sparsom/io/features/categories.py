"""Columns of categories, as one feature for each category."""

from unicodedata import normalize

import numpy as np
import polars

from sparsom._types import Array

#: The rarest categories past this many share what an unseen one gets: a zero in every feature.
MOST_LEVELS = 64
#: In a code this short, such as the genotypes Aa and aa, the letter case has a meaning.
_LONGEST_CODE = 2


def as_text(column: polars.Series) -> polars.Series:
    """The code 2 is one category, whether it was stored as text, as 2 or as 2.0."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
    text = column.cast(polars.String)
    return text.str.replace(r"^(-?\d+)\.0+$", "$1")


def levels_of(column: polars.Series) -> list[str]:
    """The commonest categories, sorted, each in its commonest spelling."""
    counts = as_text(column).drop_nulls().rename("level").value_counts()
    commonest = counts.sort(["count", "level"], descending=[True, False]).head(MOST_LEVELS)
    spellings: dict[str, str] = {}
    for level in commonest["level"]:
        spellings.setdefault(_folded(level) if len(level) > _LONGEST_CODE else level, level)
    return sorted(spellings.values())


def _folded(level: str) -> str:
    """Male, MALE and "male." are one category."""
    return normalize("NFKC", level).casefold().removesuffix(".")


def level_names(levels: dict[str, list[str]]) -> list[str]:
    return [f"{name}={level}" for name, own in levels.items() for level in own]


def write_indicators(column: polars.Series, levels: list[str], out: Array) -> None:
    """1 under a row's category and 0 elsewhere, or NaN throughout if it is missing."""
    text = as_text(column)
    exact = {level: code for code, level in enumerate(levels)}
    caseless = {_folded(level): code for level, code in exact.items()}
    seen = text.drop_nulls().unique()
    known = [exact.get(level, caseless.get(_folded(level), -1)) for level in seen]
    codes = text.replace_strict(seen, known, default=-1, return_dtype=polars.Int64).to_numpy()
    out[:] = codes[:, None] == np.arange(len(levels))
    out[text.is_null().to_numpy()] = np.nan
