"""Workbooks: Excel's and OpenDocument's."""

from pathlib import Path
from typing import Any

import numpy as np
import polars

from sparsom._support.extras import require
from sparsom.io.columns import listed, plain
from sparsom.io.dataset import Options, Table
from sparsom.io.sheets.layout import HEAD_ROWS, find_header, finish, header_to_remember
from sparsom.io.sheets.numbers import GAP
from sparsom.io.sheets.spelling import spelled_columns
from sparsom.io.sheets.workbook_size import require_room
from sparsom.io.signatures import read_bytes


def read_excel(path: Path, options: Options) -> Table:
    fastexcel = require("fastexcel", "tables")
    content = read_bytes(path)
    require_room(content, options.sheet)
    try:
        book = fastexcel.read_excel(content)
    except fastexcel.FastExcelError as error:
        raise ValueError(
            "it is no workbook, or is damaged or locked. If it is text, set format to csv."
        ) from error
    sheet = _choose_sheet(book, options.sheet)
    page, stored = (
        book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_polars()
        for kind in ("string", "float")
    )
    page = polars.DataFrame([column for column in page if column.count()])

    head = {
        at: cells
        for at, row in enumerate(page.head(HEAD_ROWS).iter_rows())
        if any(cells := [(cell or "").strip() for cell in row])
    }
    names, named, skipped = find_header(list(head.values()), options.header)
    start = list(head)[skipped]
    spelled = spelled_columns(names, options)
    frame = polars.DataFrame(
        {
            name: text if name in spelled else _column(text, stored[text.name].slice(start))
            for name, text in zip(names, page.slice(start), strict=True)
        }
    )
    table = finish(frame, np.arange(len(frame)) + start + 1, named, "row", options)
    table.recipe |= header_to_remember(list(head.values()), options.header)
    if options.sheet is not None:
        table.recipe["sheet"] = options.sheet
    return table


def _choose_sheet(book: Any, wanted: str | None) -> str:
    names: list[str] = book.sheet_names
    if wanted is not None:
        found = [name for name in names if name == wanted or plain(name) == plain(wanted)]
        if not found:
            raise ValueError(f"it has no sheet {wanted!r}, only {listed(names)}. Set sheet.")
        return wanted if wanted in found else found[0]
    if len(names) > 1:
        names = [
            name for name in names if book.load_sheet(name, header_row=None, dtypes="string").height
        ] or names[:1]
    if len(names) > 1:
        raise ValueError(f"it has the sheets {listed(names)}. Set sheet to one of them.")
    return names[0]


def _column(text: polars.Series, stored: polars.Series) -> polars.Series:
    """The stored numbers, if the column holds nothing else: as text they are rounded."""
    values = text.filter(~text.str.contains(GAP))
    # A stored number is never spelled with a final zero, so 1.500 was typed, and may be 1500.
    if values.cast(float, strict=False).has_nulls() or values.str.contains(r"\.\d*0$").any():
        return text
    numbers = stored.fill_nan(None)
    if values.is_empty() or numbers.count() != len(values):
        return text
    is_whole = ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all()
    return numbers.cast(polars.Int64) if is_whole else numbers
