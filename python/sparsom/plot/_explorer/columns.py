"""The columns that the page shows, colours and filters by."""

from typing import Any

import numpy as np
import polars

from sparsom._types import Array
from sparsom.io.features.kinds import Kind, kind_of
from sparsom.plot._explorer.document import Strings

Column = dict[str, Any]

#: With more values than this, or if most of them differ, a column is text and not categories.
_MOST_CATEGORIES = 2000
#: Sentences are looked for among this many of the longest values.
_LONGEST_VALUES = 10


def of_numbers(name: str, values: Array, is_large: bool, kind: str = "number") -> Column:
    """On a large page, fractions keep 7 digits. Whole numbers, such as ids, keep all."""
    values = np.where(np.isfinite(values), values, np.nan)
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    # The page prints a float32 fraction with its fewest digits, which a float64 may not equal.
    if (values % 1 > 0).any():
        fits = values.dtype == np.float32 or (is_large and not np.isinf(narrow).any())
    else:
        fits = np.array_equal(narrow, values, equal_nan=True)
    kept = narrow if fits else values.astype(np.float64)
    return {"name": name, "kind": kind, "values": kept}


def of_categories(name: str, levels: list[str], codes: Array) -> Column:
    """A missing value has the code -1."""
    narrow = np.min_scalar_type(-len(levels) - 1)
    return {"name": name, "kind": "category", "levels": levels, "codes": codes.astype(narrow)}


def of_series(series: polars.Series, is_large: bool) -> Column | None:
    """None for what cannot be shown, such as a list."""
    name, dtype = series.name, series.dtype
    if dtype.is_nested() or dtype in (polars.Binary, polars.Object):
        return None
    if dtype in (polars.Date, polars.Datetime):
        moments = series.cast(polars.Datetime("ms")).dt.epoch("ms")
        return of_numbers(name, moments.cast(polars.Float64).to_numpy(), False, "date")
    is_too_long = (
        dtype.is_integer() and np.nanmax(abs(series.cast(float).to_numpy()), initial=0) >= 2**53
    )
    if dtype.is_numeric() and not is_too_long:
        return of_numbers(
            name, series.to_numpy() if dtype.is_float() else series.cast(float).to_numpy(), is_large
        )
    text = series.dt.to_string() if dtype == polars.Duration else series.cast(polars.String)
    levels = text.drop_nulls().unique().sort()
    is_varied = len(levels) > min(_MOST_CATEGORIES, max(len(text) // 2, 20))
    if is_varied or kind_of(text) in (Kind.PROSE, Kind.OTHER):
        return {"name": name, "kind": "text", "texts": Strings(text.fill_null("").to_list())}
    codes = text.cast(polars.Enum(levels)).to_physical().cast(polars.Int32).fill_null(-1)
    return of_categories(name, levels.to_list(), codes.to_numpy())


def has_prose(column: Column) -> bool:
    """Whether any value is a sentence, however rare it is or however often it repeats."""
    values = column["texts"].values if column["kind"] == "text" else column.get("levels", [])
    texts = polars.Series(column["name"], values, polars.String).unique(maintain_order=True)
    # Some scripts have no spaces, and some long values have no words.
    lengths = texts.str.count_matches(r"\s"), texts.str.count_matches(r"[^\x00-\x7f]")
    longest = (at for own in lengths for at in own.arg_sort(descending=True)[:_LONGEST_VALUES])
    return any(kind_of(texts[at : at + 1]) is Kind.PROSE for at in longest)
