"""The columns that the page shows, colours and filters by."""

from typing import Any

import numpy as np
import polars

from sparsom._types import Array
from sparsom.plot._explorer.document import Strings

Column = dict[str, Any]

#: With more values than this, or if most of them differ, a column is text and not categories.
_MOST_CATEGORIES = 2000
#: Texts that are longer than this on average are prose.
_LONGEST_NAME = 60


def of_numbers(name: str, values: Array, is_large: bool, kind: str = "number") -> Column:
    """On a large page, fractions keep 7 digits. Whole numbers, such as ids, keep all."""
    values = np.where(np.isfinite(values), values, np.nan)
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    is_exact = np.array_equal(narrow, values, equal_nan=True)
    may_round = is_large and not np.isinf(narrow).any() and bool((values % 1 > 0).any())
    kept = narrow if is_exact or may_round else values.astype(np.float64)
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
    if len(levels) > min(_MOST_CATEGORIES, max(len(text) // 2, 20)) or _is_prose(levels):
        texts = Strings(text.fill_null("").to_list())
        return {"name": name, "kind": "text", "texts": texts, "isProse": _is_prose(levels)}
    codes = text.cast(polars.Enum(levels)).to_physical().cast(polars.Int32).fill_null(-1)
    return of_categories(name, levels.to_list(), codes.to_numpy())


def _is_prose(texts: polars.Series) -> bool:
    return bool(texts.str.len_chars().sum() > _LONGEST_NAME * len(texts))
