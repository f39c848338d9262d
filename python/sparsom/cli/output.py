"""CSV in UTF-8 that is safe to open in a spreadsheet."""

import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsom._support.files import replacing
from sparsom._types import Array

if TYPE_CHECKING:
    import polars as pl

# Also after a semicolon or a tab, where a spreadsheet in another locale starts a new cell.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])(?![-+]\d+\.?\d*$)")
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
#: Text that does not match this needs neither quotes nor a guard against formulas.
_NEEDS_CARE = r'[,";\t\r\n]|^[\s\x1c-\x1f]*[=+\-@]'
#: Fewer cells are written in less time than polars takes to load.
_MANY_CELLS = 200_000


def write_csv(columns: dict[str, Array], path: str | None) -> None:
    """To ``path``, or to standard output. Nothing is written until all of it is ready."""
    arrays = [np.asarray(column) for column in columns.values()]
    text = _line(columns) + _body(arrays)
    # A file's name that the locale could not decode gets its own bytes back.
    content = text.encode(errors="surrogateescape")
    if path is not None:
        with replacing(path) as file:
            file.write(content)
    elif hasattr(sys.stdout, "buffer"):
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
    else:  # a notebook's stream takes only text
        sys.stdout.write(text)


def _cell(value: Any) -> str:
    if value is None or (isinstance(value, float | np.floating) and value != value):
        return ""
    if isinstance(value, int | float):
        return str(value)
    text = _FORMULA.sub(r"\1'", str(value)) if isinstance(value, str) else str(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _line(values: Iterable[Any]) -> str:
    # Readers skip an empty line, so a lone blank cell is quoted.
    return (",".join(map(_cell, values)) or '""') + "\n"


def _body(columns: list[Array]) -> str:
    if sum(map(len, columns)) >= _MANY_CELLS:
        with suppress(UnicodeEncodeError):  # polars cannot hold an undecoded file name
            return _large_body(columns)
    return "".join(map(_line, zip(*(column.tolist() for column in columns), strict=True)))


def _large_body(columns: list[Array]) -> str:
    import polars as pl

    cells = []
    for column in columns:
        plain = _plain_cells(column)
        others = plain.is_null().arg_true().to_numpy()
        spelled = pl.Series([_cell(value) for value in column[others].tolist()], dtype=pl.String)
        cells.append(plain.scatter(others, spelled))
    if len(cells) == 1:
        cells[0] = cells[0].replace("", '""')
    table = pl.DataFrame({str(place): column for place, column in enumerate(cells)})
    return table.write_csv(include_header=False, quote_style="never")


def _plain_cells(column: Array) -> pl.Series:
    """The cells that polars spells as ``_cell`` does, and null in place of the others."""
    import polars as pl

    kind = column.dtype.kind
    values = column.tolist() if kind in "OUT" else []
    types = set(map(type, values)) - {type(None)}
    if kind in "iu":
        return pl.Series(column).cast(pl.String)
    if types == {int}:
        return pl.Series(values, dtype=pl.Int64, strict=False).cast(pl.String)
    if kind == "f" or types == {float}:
        numbers = pl.Series(column.astype(np.float64))
        has_no_exponent = numbers.abs().is_between(1e-4, 1e15) | (numbers == 0)
        return numbers.set(~has_no_exponent, None).cast(pl.String)
    if types == {str}:
        texts = pl.Series(values, dtype=pl.String).fill_null("")
        return texts.set(texts.str.contains(_NEEDS_CARE), None)
    return pl.Series(dtype=pl.String).clear(len(column))
