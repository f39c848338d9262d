"""Columns of categories, as one feature for each category."""

import numpy as np
import polars

from sparsom._types import Array

#: The rarest categories past this many share what an unseen one gets: a zero in every feature.
MOST_LEVELS = 64


def as_text(column: polars.Series) -> polars.Series:
    """The code 2 is one category, whether it was stored as text, as 2 or as 2.0."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
    text = column.cast(polars.String)
    return text.str.replace(r"^(-?\d+)\.0+$", "$1")


def levels_of(column: polars.Series) -> list[str]:
    """The commonest categories, sorted."""
    counts = as_text(column).drop_nulls().rename("level").value_counts()
    commonest = counts.sort(["count", "level"], descending=[True, False]).head(MOST_LEVELS)
    return sorted(commonest["level"])


def level_names(levels: dict[str, list[str]]) -> list[str]:
    return [f"{name}={level}" for name, own in levels.items() for level in own]


def write_indicators(column: polars.Series, levels: list[str], out: Array) -> None:
    """1 under a row's category and 0 elsewhere, or NaN throughout if it is missing."""
    text = as_text(column)
    exact = {level: code for code, level in enumerate(levels)}
    caseless = {level.casefold(): code for level, code in exact.items()}
    seen = text.drop_nulls().unique()
    known = [exact.get(level, caseless.get(level.casefold(), -1)) for level in seen]
    codes = text.replace_strict(seen, known, default=-1, return_dtype=polars.Int64).to_numpy()
    out[:] = codes[:, None] == np.arange(len(levels))
    out[text.is_null().to_numpy()] = np.nan
