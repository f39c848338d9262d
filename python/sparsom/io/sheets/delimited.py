"""CSV and TSV text: the separator, and rows of cells.

polars parses a regular file. One with stray quotes or ragged rows goes to Python's csv module,
which is slower but forgiving, and knows the line of each row.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars

from sparsom._support.machine import available_memory, require_memory
from sparsom._types import Array
from sparsom.io.dataset import Options, Table, read_text
from sparsom.io.sheets.layout import (
    HEAD_COLUMNS,
    HEAD_ROWS,
    find_header,
    finish,
    header_to_remember,
    with_encoding,
)
from sparsom.io.sheets.numbers import is_number
from sparsom.io.sheets.regular import lines_before, parse_regular
from sparsom.io.sheets.spelling import typed

#: In order of preference. Commas come late, as they may be decimal.
_SEPARATORS = ("\t", ";", "|", ",")
#: Of a very wide table, a few rows are head enough.
_HEAD_CELLS, _FEW_ROWS = 50_000, 7
#: What parsing takes at the least. Shorter texts are not worth counting through.
_BYTES_PER_CELL, _BYTES_PER_LINE, _BYTES_PER_COLUMN = 12, 24, 2000
_SHORT_TEXT = 1 << 20


class Record(NamedTuple):
    #: Where the row starts: its offset in the text, and its line.
    offset: int
    line: int
    cells: list[str]


def read_delimited(path: Path, options: Options) -> Table:
    text = read_text(path, options.encoding).rstrip("\x1a")
    separator = options.separator or _find_separator(text, options.decimal)
    _require_room(text, separator, path)
    recipe: dict[str, Any] = {} if separator in (*_SEPARATORS, " ") else {"separator": separator}
    if separator == " ":
        text, separator = _spaces_to_tabs(text), "\t"
    head = _head(text, separator)
    cells = [row.cells for row in head]
    names, named, skipped = find_header(cells, options.header)
    recipe |= header_to_remember(cells, options.header)
    options, start = replace(options, separator=separator), head[skipped]

    if _has_decimal_commas(head[skipped:], names, options):
        options = replace(options, decimal=",")
    regular = None
    if len(start.cells) == len(names):
        regular = parse_regular(text[start.offset :].encode(), names, separator, options)
    if regular is None:
        frame, lines = _parse_irregular(_records(text, separator, start), names, separator)
    else:
        frame, lines = regular, start.line + lines_before(regular, '"' in text)
    table = finish(frame, lines, named, "line", options)
    table.recipe |= recipe
    return with_encoding(table, options)


def _require_room(text: str, separator: str, path: Path) -> None:
    """polars would end the process if memory ran out."""
    if len(text) < _SHORT_TEXT:
        return
    # Quoted prose and padding have separators that part no cells.
    is_plain = separator != " " and '"' not in text
    first_end = text.find("\n") % (len(text) + 1)
    needed = _BYTES_PER_COLUMN * text.count(separator, 0, first_end) * is_plain + len(text)
    if needed + _BYTES_PER_LINE * len(text) > available_memory():
        needed += (
            _BYTES_PER_LINE * text.count("\n") + _BYTES_PER_CELL * text.count(separator) * is_plain
        )
        require_memory(needed, f"Reading {path}", "Split it, or save it as Parquet.")


def _records(text: str, separator: str, start: Record | None = None) -> Iterator[Record]:
    """The rows that hold anything. A quote that encloses no cell is an ordinary character."""
    csv.field_size_limit(2**31 - 1)
    offset, line = (0, 1) if start is None else start[:2]
    end = offset

    def lines() -> Iterator[str]:
        nonlocal end
        while end < len(text):
            begin, end = end, text.find("\n", end) + 1 or len(text)
            yield text[begin:end]

    while offset < len(text):
        try:
            cells = next(
                csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
            )
        except csv.Error:
            end = offset
            single = next(lines())
            quote = None if single.count('"') % 2 else '"'
            cells = next(
                csv.reader([single], delimiter=separator, skipinitialspace=True, quotechar=quote)
            )
        if any(map(str.strip, cells)):
            yield Record(offset, line, cells)
        offset, line = end, line + text.count("\n", offset, end)


def _head(text: str, separator: str) -> list[Record]:
    head, n_cells = [], 0
    for record in _records(text, separator):
        head.append(record._replace(cells=list(map(str.strip, record.cells))))
        n_cells += len(record.cells)
        if len(head) >= (_FEW_ROWS if n_cells > _HEAD_CELLS else HEAD_ROWS):
            break
    return head


def _find_separator(text: str, decimal: str | None) -> str:
    """The one that splits most rows alike. Spaces separate only where there are numbers."""
    start, shares = text[: 1 << 20], {}
    if re.fullmatch(r"[^,;|\t\n]+(\n-?\d+(,\d+)?)+", start[:4000].rpartition("\n")[0].rstrip()):
        # One name above one column. If its numbers hold commas, those may be decimal.
        if decimal == ",":
            return ";"
        if decimal is None and "," in start[:4000]:
            raise ValueError("its commas may be decimal or part columns. Set decimal or separator.")
    for separator in filter(start.__contains__, _SEPARATORS):
        rows = [row.cells for row in _head(text, separator)]
        widths = [len(row) for row in rows if len(row) > 1 or not row[0].startswith("#")]
        split = Counter(width for width in widths if width > 1)
        if 2 * split.total() > len(widths):
            shares[separator] = max(split.values()) / len(widths)
    if shares:
        return max(shares, key=shares.__getitem__)
    lines = [line.split()[:20] for line in start.split("\n")[:HEAD_ROWS]]
    lines = [words for words in lines if words and not words[0].startswith("#")]
    spaced = Counter(len(words) for words in lines if len(words) > 1 and any(map(is_number, words)))
    return " " if spaced and 2 * max(spaced.values()) >= len(lines) else ","


def _spaces_to_tabs(text: str) -> str:
    """Spaces within quotes stay, and so does the one that marks a comment."""
    if '"' in text:
        text = re.sub(r'("[^"\n]*")|[ \t]+', lambda found: found[1] or "\t", text)
        text = re.sub(r"(?m)^\t|\t$", "", text)
    else:
        text = "\n".join("\t".join(line.split()) for line in text.split("\n"))
    return re.sub(r"(?m)^#n?\t", "# ", text) if "#" in text else text


def _has_decimal_commas(rows: list[Record], names: list[str], options: Options) -> bool:
    """Whether the first rows settle it. If so, polars can parse the numbers itself."""
    names = names[:HEAD_COLUMNS]
    cells = [row.cells[: len(names)] for row in rows if len(row.cells) >= len(names)]
    sample = polars.DataFrame(cells, dict.fromkeys(names, polars.String), orient="row")
    return typed(Table(sample), options).recipe.get("decimal") == ","


def _parse_irregular(
    records: Iterator[Record], names: list[str], separator: str
) -> tuple[polars.DataFrame, Array]:
    """A row with too few or too many cells would put its values in the wrong columns."""
    width, lines, cells, parts = len(names), [], [], []
    for _, line, row in records:
        if len(row) < width or any(map(str.strip, row[width:])):
            if row[0].startswith("#"):
                continue
            raise ValueError(
                f"line {line} has {len(row)} cells, not {width}. Correct it, or set separator if "
                f"that is not {separator!r}."
            )
        lines.append(line)
        cells += row[:width]
        if len(cells) > _HEAD_CELLS:  # as Python's strings, the cells take several times the room
            parts.append(polars.Series(cells, dtype=polars.String))
            cells = []
    flat = polars.concat([*parts, polars.Series(cells, dtype=polars.String)], rechunk=True)
    columns = {name: flat.gather_every(width, at) for at, name in enumerate(names)}
    return polars.DataFrame(columns), np.array(lines)
