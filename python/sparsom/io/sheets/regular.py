"""Regular delimited text, through polars. It reads the numbers too, where they leave no doubt."""

import io
import re
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import polars

from sparsom._types import Array
from sparsom.io.dataset import Options
from sparsom.io.frames.by_type import columns_of, places_of, without_nan
from sparsom.io.sheets.layout import blank_rows
from sparsom.io.sheets.numbers import GROUPING_SEPARATORS
from sparsom.io.sheets.spelling import spelled_columns

type Parser = Callable[..., polars.DataFrame | None]

_USUAL_GAPS = ("NA", "N/A", "n/a", "#N/A", "NULL", "null", "?", r"\N")
#: polars takes the types from so many rows.
_TYPED_ROWS = 100
_START_BYTES = 1 << 16
_DECIMAL_POINT = re.compile(rb"-?(0\.\d+|\d+\.(\d\d?|\d{4,})|\d{4,}\.\d+)")


def parse_regular(
    body: bytes, names: list[str], separator: str, options: Options
) -> polars.DataFrame | None:
    """The rows, blank ones included, or None if polars cannot be trusted with them."""
    frame = None
    if not _may_group_digits(body, options):
        frame = _parse_typed(body, names, separator, options)
    if frame is None:
        frame = _parse(body, names, separator=separator, infer_schema=False)
    if frame is None:
        return None
    has_quotes = b'"' in body
    if has_quotes and _any_cell(frame, r'^ +"'):  # polars takes a quote only at a cell's start
        return None
    # polars fills a short row with nulls, so a null at the end calls for a count.
    last = frame.to_series(-1)
    if last.has_nulls() and (last.is_null().to_numpy() & ~blank_rows(frame)).any():
        within_cells = _count(frame, separator).sum() if has_quotes else 0
        full_rows = len(frame) - (0 if has_quotes else len(re.findall(rb"\n(?=\n)", body)))
        if body.count(separator.encode()) - within_cells != full_rows * (len(names) - 1):
            return None
    may_hold_nan = b"a" in body or b"A" in body
    return without_nan(frame) if may_hold_nan else frame


def _may_group_digits(body: bytes, options: Options) -> bool:
    """Whether 1.500 may be 1500, which only its spelling shows. One 0.5 or 1.25 settles that."""
    if options.decimal is not None or options.separator not in GROUPING_SEPARATORS:
        return False
    cells = re.split(f"[\n{options.separator}]".encode(), body[:_START_BYTES])[:-1]
    if any(map(_DECIMAL_POINT.fullmatch, cells)):
        return False
    return bool(re.search(rb"\.\d{3}\b", body))


def _parse_typed(
    body: bytes, names: list[str], separator: str, options: Options
) -> polars.DataFrame | None:
    """With the numbers that polars reads as we would, or None if there is any doubt."""
    commas = options.decimal == ","
    if commas and separator == ",":
        return None
    parse = partial(_parse, names=names, separator=separator, decimal_comma=commas)
    frame = _with_numbers(parse, body, spelled_columns(names, options))
    if frame is None:
        return None
    if commas:
        points_in_text = _texts(frame).str.count_matches(".", literal=True).sum()
        return frame if body.count(b".") == points_in_text else None
    return None if _any_cell(frame, r"^\s*[-+]?[\d.]*,\d+\s*$") else frame


def _with_numbers(parse: Parser, body: bytes, as_text: set[str]) -> polars.DataFrame | None:
    """polars types a column by its first rows, so gaps and later fractions need some help."""
    marks = [mark for mark in _USUAL_GAPS if mark[:1].encode() in body and mark.encode() in body]
    kinds: dict[str, Any] = dict.fromkeys(as_text, polars.String)
    frame = parse(body, null_values=marks or None, schema_overrides=kinds or None)
    if frame is None:
        frame = _with_late_fractions(partial(parse, null_values=marks or None), body, kinds)
    if frame is None or not marks:
        return frame
    if blank_rows(frame).any():  # a row of marks is a row, and an empty line is none
        return None
    if any(column.has_nulls() for column in columns_of(frame, polars.String)):
        # Among words, NA may be Namibia.
        words = parse(body, infer_schema=False, columns=places_of(frame, polars.String))
        return None if words is None else frame.with_columns(words.get_columns())
    return frame


def _with_late_fractions(
    parse: Parser, body: bytes, kinds: dict[str, Any]
) -> polars.DataFrame | None:
    """Columns that start with whole numbers are read as floats, and then made whole if they are."""
    start = b"".join(islice(io.BytesIO(body), _TYPED_ROWS))
    head = parse(start, schema_overrides=kinds or None)
    if head is None or not (places := places_of(head, polars.Int64)):
        return None
    names = np.array(head.columns, dtype=object)[places]
    frame = parse(body, schema_overrides=kinds | dict.fromkeys(names, polars.Float64))
    if frame is None:
        return None
    values = np.nan_to_num(frame[:, places].to_numpy())
    if abs(values).max() >= 2**53:
        return None
    is_whole = (values == np.floor(values)).all(axis=0)
    return frame.cast(dict.fromkeys(names[is_whole], polars.Int64), strict=False)


def _parse(body: bytes, names: list[str], **options: Any) -> polars.DataFrame | None:
    try:
        return polars.read_csv(body, has_header=False, new_columns=names, **options)
    except polars.exceptions.PolarsError:
        return None


def _texts(frame: polars.DataFrame) -> polars.Series:
    """The cells of all text columns, end to end."""
    columns = columns_of(frame, polars.String)
    return polars.concat(columns, rechunk=True) if columns else polars.Series(dtype=polars.String)


def _any_cell(frame: polars.DataFrame, pattern: str) -> bool:
    return _texts(frame).str.contains(pattern).any()


def _count(frame: polars.DataFrame, character: str) -> Array:
    """How often a character occurs within the cells of each row."""
    counts = _texts(frame).str.count_matches(character, literal=True).fill_null(0)
    return np.asarray(counts.to_numpy().reshape(-1, len(frame)).sum(axis=0, dtype=np.int64))


def lines_before(frame: polars.DataFrame, has_quotes: bool) -> Array:
    breaks = _count(frame, "\n") if has_quotes else np.zeros(len(frame), np.int64)
    return np.asarray(np.arange(len(frame)) + breaks.cumsum() - breaks)
