"""Workbooks: Excel's and OpenDocument's."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars

from sparsom._support.extras import require
from sparsom.io.columns import listed, plain
from sparsom.io.dataset import Options, Table, opened
from sparsom.io.layout import HEAD_ROWS, find_layout, finish
from sparsom.io.spelling import spelled_columns


def read_excel(path: Path, options: Options) -> Table:
    with opened(path) as file:
        book = require("fastexcel", "tables").read_excel(file.read())
    sheet = _choose_sheet(book, options.sheet)
    page = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
    page = page.select(column for column in page if column.count())

    head = {
        at: cells
        for at, row in enumerate(page.head(HEAD_ROWS).iter_rows())
        if any(cells := [(cell or "").strip() for cell in row])
    }
    names, named, skipped = find_layout(list(head.values()), options.header)
    start = list(head)[skipped]
    frame = _with_stored_numbers(book, sheet, page, start, names, options)
    table = finish(frame, np.arange(len(frame)) + start + 1, named, "row", options)
    return replace(
        table, recipe=table.recipe | {"sheet": options.sheet} if options.sheet else table.recipe
    )


def _choose_sheet(book: Any, wanted: str | None) -> str:
    names: list[str] = book.sheet_names
    if wanted is not None:
        found = [name for name in names if name == wanted or plain(name) == plain(wanted)]
        if not found:
            raise ValueError(f"it has no sheet {wanted!r}, only {listed(names)}. Set sheet.")
        return wanted if wanted in found else found[0]
    if len(names) > 1:
        names = [name for name in names if book.load_sheet(name, header_row=None).height] or names[
            :1
        ]
    if len(names) > 1:
        raise ValueError(f"it has the sheets {listed(names)}. Set sheet to one of them.")
    return names[0]


def _with_stored_numbers(
    book: Any, sheet: str, page: polars.DataFrame, start: int, names: list[str], options: Options
) -> polars.DataFrame:
    """The rows from ``start`` on. As text, a stored number is rounded, so those are read again."""
    stored = book.load_sheet(sheet, header_row=None, skip_rows=start, schema_sample_rows=None)
    numbers = {column.name: column for column in stored.to_polars() if column.dtype.is_float()}
    spelled, columns = spelled_columns(names, options), {}
    for name, text in zip(names, page.slice(start), strict=True):
        column = numbers.get(text.name)
        if column is None or name in spelled:
            column = text
        elif ((column == column.round()) & (column.abs() < 2**53)).all():
            column = column.cast(polars.Int64)
        columns[name] = column
    return polars.DataFrame(columns)
