"""Columns of Python objects, and of pandas, as polars columns. No value is lost on the way."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl


def unique_names(names: Iterable[str], joint: str) -> list[str]:
    """Repeats get a number: "a", "a-1", "a-2"."""
    result = list(names)
    taken, repeats = set(result), Counter[str]()
    for at, name in enumerate(result):
        if repeats[name]:
            while (numbered := f"{name}{joint}{repeats[name]}") in taken:
                repeats[name] += 1
            result[at] = numbered
            taken.add(numbered)
        repeats[name] += 1
    return result


def encodable(text: str) -> str:
    """Half of a surrogate pair, as a text that was cut within an emoji has, becomes U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _texts(values: list[Any]) -> pl.Series:
    try:
        return pl.Series(values, dtype=pl.String)
    except UnicodeEncodeError:
        return pl.Series([value and encodable(value) for value in values], dtype=pl.String)


def _as_float(number: Any) -> float:
    try:
        return float(number)
    except OverflowError:  # an integer of hundreds of digits
        return math.inf if number > 0 else -math.inf


def flattened(record: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def from_objects(values: list[Any]) -> pl.Series:
    """The narrowest type that holds all of the values, which at worst is text. None is a gap."""
    types = set(map(type, values)) - {type(None)}

    def all_are(*kinds: type) -> bool:
        return all(issubclass(found, kinds) for found in types)

    def each(convert: Any) -> list[Any]:
        return [None if value is None else convert(value) for value in values]

    if all_are(str):
        return _texts(values if types == {str} else each(str))
    if all_are(bool, np.bool_):
        return pl.Series(each(bool), dtype=pl.Boolean)
    if all_are(Integral):
        whole = each(int)
        if all(number is None or -(2**63) <= number < 2**63 for number in whole):
            return pl.Series(whole, dtype=pl.Int64)
    elif all_are(Real, Decimal):
        return pl.Series(each(_as_float), dtype=pl.Float64)
    elif all_are(list, tuple, np.ndarray):
        return _from_lists(values)
    elif all_are(datetime):
        if len({value.tzinfo for value in values if value is not None}) == 1:
            return pl.Series(values)
    elif types in ({date}, {time}, {timedelta}):
        return pl.Series(values)
    return _texts(each(_spelled))


def from_columns(columns: Mapping[Any, Any]) -> pl.DataFrame:
    lengths = {len(cells) if _is_column(cells) else None for cells in columns.values()}
    if len(lengths) > 1 or None in lengths:
        raise ValueError("its values must be columns of one length. Put a single row in a list.")
    return pl.DataFrame({str(name): from_objects(list(cells)) for name, cells in columns.items()})


def _is_column(cells: Any) -> bool:
    return hasattr(cells, "__len__") and not isinstance(cells, str | bytes | Mapping)


def _from_lists(values: list[Any]) -> pl.Series:
    present = [value for value in values if value is not None]
    if all(isinstance(v, np.ndarray) and v.ndim == 1 and v.dtype.kind in "iuf" for v in present):
        items = pl.Series(np.concatenate(present))
    else:
        items = from_objects([item for value in present for item in value])
    lengths = np.array([0 if value is None else len(value) for value in values])
    rows = pl.DataFrame({"row": np.repeat(np.arange(len(values)), lengths), "items": items})
    lists = rows.group_by("row", maintain_order=True).agg("items")["items"]
    # An empty list says as little as a missing one.
    return lists.gather(pl.Series(np.cumsum(lengths > 0) - 1).set(pl.Series(lengths == 0), None))


def _spelled(value: Any) -> str | None:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if isinstance(value, float) and np.isnan(value) else str(value)


def pandas_columns(frame: Any) -> list[pl.Series]:
    """Numbers of one type are taken together, as pandas is slow to hand out single columns."""
    places: dict[Any, list[int]] = defaultdict(list)
    for at, dtype in enumerate(frame.dtypes):
        places[dtype if _is_plain_number(dtype) else None].append(at)
    columns = {at: from_pandas(frame.iloc[:, at]) for at in places.pop(None, ())}
    for dtype, own in places.items():
        block = frame.iloc[:, own].to_numpy(dtype.newbyteorder("="), copy=True)
        columns |= zip(own, pl.from_numpy(block, orient="row"), strict=True)
    return [columns[at] for at in range(len(columns))]


def _is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def from_pandas(column: Any) -> pl.Series:
    """A pandas column or index. It goes through NumPy, so that pyarrow is not needed."""
    dtype = column.dtype
    if _is_plain_number(dtype):
        return pl.Series(np.array(column, dtype=dtype.newbyteorder("=")))
    if dtype.kind in "mM" and (isinstance(dtype, np.dtype) or hasattr(dtype, "tz")):
        local = column.array.tz_localize(None) if hasattr(dtype, "tz") else column
        return pl.Series(np.asarray(local).astype(f"{dtype.kind}8[us]"))
    objects, gaps = column.astype(object).tolist(), np.asarray(column.isna()).tolist()
    series = from_objects([None if gap else item for item, gap in zip(objects, gaps, strict=True)])
    if dtype.name == "category":
        return series.cast(pl.String)
    if dtype.kind == "f":
        return series.cast(
            pl.Float32 if dtype.name.lower().startswith(("float32", "float[")) else pl.Float64
        )
    return series
