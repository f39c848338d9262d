"""Where a table is on its page: titles, the header, empty rows and totals."""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import polars

from sparsom._types import Array
from sparsom.io.columns import ID_NAMES, LABEL_NAMES, listed, literal, placeholder, plain
from sparsom.io.dataset import Options, Table
from sparsom.io.sheets.numbers import is_gap, is_number
from sparsom.io.sheets.spelling import typed

#: So many rows, and so many columns, are enough to tell a header from data.
HEAD_ROWS, HEAD_COLUMNS = 200, 60
_TOTALS = r"(?i)^\s*(grand |sub)?(totals?|sum|mean|average):?\s*$"

Rows = list[list[str]]


class Header(NamedTuple):
    names: list[str]
    named: bool
    #: How many of the first rows are titles and header.
    skipped: int


def find_header(head: Rows, header: bool | None) -> Header:
    """``head`` is the first rows that hold anything, with their cells stripped."""
    if not head:
        raise ValueError("it has no rows.")
    first = _table_start(head)
    cells = head[first]
    below = [row for row in head[first + 1 :] if len(row) > 1 or row[0][0] != "#"]
    while not cells[-1] and below and all(len(row) < len(cells) for row in below):
        cells = cells[:-1]  # only the header ends in a separator
    width = max(map(len, [cells, *below[:1]]))
    # NumPy writes its header as a comment.
    above = head[first - 1] if first and header is None else []
    commented = len(above) == width and above[0].startswith("#") and all(above)
    if header is None:
        header = _is_header(cells, below)
    if header is None and not commented:
        raise ValueError(f"its first row, {listed(cells)}, may be names or data. Set header.")
    if header:
        if not below:
            raise ValueError("it has a header but no rows.")
        return Header(_names(cells, below, width), True, first + 1)
    if commented:
        return Header(_names([above[0].lstrip("# "), *above[1:]], below, width), True, first)
    return Header(list(map(placeholder, range(width))), False, first)


def header_to_remember(head: Rows, header: bool | None) -> dict[str, bool]:
    """The option, if a file like this one would be misread without it."""
    if header is None:
        return {}
    try:
        is_guessed = find_header(head, None) == find_header(head, header)
    except ValueError:
        is_guessed = False
    return {} if is_guessed else {"header": header}


def finish(
    frame: polars.DataFrame, lines: Array, named: bool, unit: str, options: Options
) -> Table:
    """The typed table of the rows below a header. ``lines`` says where each is, in ``unit``."""
    if (blank := blank_rows(frame)).any():
        frame, lines = frame.filter(~blank), lines[~blank]
    if not len(frame):
        raise ValueError("it has a header but no rows.")
    # A separator at the end of each line makes an empty column without a name.
    names = frame.columns
    while len(names) > (1 if named else options.n_features or 1):
        if not names[-1].startswith("column ") or not _is_empty(frame[names[-1]]).all():
            break
        frame = frame.drop(names.pop())
    if _ends_in_totals(frame):
        raise ValueError(f"{unit} {lines[-1]} is a row of totals, not of data. Delete it.")
    recipe = {} if options.decimal is None else {"decimal": options.decimal}
    table = typed(Table(frame, named, lambda row: f"{unit} {lines[row]}", recipe=recipe), options)
    if named and _starts_with_units(frame, table):
        raise ValueError(f"{unit} {lines[0]} holds no numbers. If it gives units, delete it.")
    return table


def _ends_in_totals(frame: polars.DataFrame) -> bool:
    first = frame.to_series(0)
    if frame.width == 1 or first.dtype != polars.String or not re.match(_TOTALS, first[-1] or ""):
        return False
    return bool((first == first[-1]).sum() == 1)  # "Average" may be a category, but then it recurs


def _starts_with_units(frame: polars.DataFrame, table: Table) -> bool:
    """Whether the first row has words or dashes, and no number, in the columns of numbers."""
    cells = []
    for at in range(min(frame.width, HEAD_COLUMNS)):
        column = table.frame.to_series(at)
        if column.name in table.faults or column.dtype.is_numeric():
            cell = frame.item(0, at)
            cells.append("" if cell is None else str(cell).strip())
    if len(cells) < 2 or len(frame) < 2 or any(re.match(r"\W*\d", cell) for cell in cells):
        return False
    return any(cell == "-" or not is_gap(cell) for cell in cells)


def with_encoding(table: Table, options: Options) -> Table:
    """Remembers an encoding that the user gave."""
    if options.encoding == Options.encoding:
        return table
    return replace(table, recipe=table.recipe | {"encoding": options.encoding})


def blank_rows(frame: polars.DataFrame) -> Array:
    blank = np.ones(len(frame), bool)
    for at in range(frame.width):
        if not blank.any():
            break
        blank &= _is_empty(frame.to_series(at))
    return blank


def _is_empty(column: polars.Series) -> Array:
    if column.dtype == polars.String:
        return (column.str.strip_chars() == "").fill_null(True).to_numpy(writable=True)
    return column.is_null().to_numpy(writable=True)


def _table_start(head: Rows) -> int:
    """Passes over comments and titles: rows without numbers that fill under half the columns."""
    rows = [row for row in head if not row[0].startswith("# ")] or head
    usual = Counter(len(row) - row.count("") for row in reversed(rows)).most_common(1)[0][0]
    widest = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    for index, row in enumerate(head):
        if row[0].startswith("# ") or (row[0].startswith("#") and len(row) != widest):
            continue
        filled = len(row) - row.count("")
        spans = len(row) >= widest - 1 and (2 * filled > usual or (not row[0] and usual < 3))
        if spans or (len(row) >= widest and any(map(is_number, row))):
            return index
    return 0


def _is_header(cells: list[str], below: Rows) -> bool | None:
    """Names differ from what is below them, and data does not. None if unsure."""
    top = cells[:HEAD_COLUMNS]
    # A header that is repeated further down says nothing about the columns.
    rows = [row for row in below if row != cells]
    columns = [[row[at] for row in rows if at < len(row)] for at in range(len(top))]
    pairs = list(zip(top, columns, strict=True))
    words = [(cell, column) for cell, column in pairs if not is_gap(cell) and not is_number(cell)]
    recurring = sum(cell in column for cell, column in words)
    if any(
        plain(cell) in (*ID_NAMES, *LABEL_NAMES) for cell, column in words if cell not in column
    ):
        return True
    above_numbers = any(
        2 * sum(map(is_number, column)) > sum(not is_gap(below) for below in column)
        for cell, column in words
        if cell not in column and not re.search(r"^\W*\d", cell)
    )
    numbers = [(cell, column) for cell, column in pairs if is_number(cell)]
    if numbers:
        corner = cells[0] == "" and all(row[0] for row in below)
        return _are_names(numbers, above_numbers or corner, bool(words), bool(recurring))
    if above_numbers or not recurring:
        return True
    return False if 2 * recurring >= len(words) else None


def _are_names(
    numbers: list[tuple[str, list[str]]], hinted: bool, has_words: bool, words_recur: bool
) -> bool | None:
    """Whether numbers in a first row are an axis, such as years or wavelengths. None if unsure."""
    values = [_magnitude(cell) for cell, _ in numbers]
    steps = [after - before for before, after in pairwise(values)]
    ordered = bool(steps) and (min(steps) > 0 or max(steps) < 0)
    if hinted:
        return True if ordered and (len(steps) > 1 or steps == [1] or min(values) >= 100) else None
    years = all(cell.isdecimal() and 1800 <= float(cell) <= 2200 for cell, _ in numbers)
    if words_recur or not (ordered or (years and not steps)):
        return False
    even = len(steps) > 1 and bool(np.allclose(steps, steps[0], rtol=0.02))
    apart = all(_stands_apart(cell, column) for cell, column in numbers)
    if apart and steps and (years or (even and (values[0] >= 100 or len(steps) > 3))):
        return True
    enough_rows = len(numbers[0][1]) >= 5
    doubts = (
        years and (apart or bool(steps)),
        even and (values[0] == 0 or values[0] >= 100 or len(steps) > 4),
        apart and (enough_rows or (has_words and (even or values[0] >= 100))),
    )
    return None if any(doubts) else False


def _magnitude(number: str) -> float:
    """The value, near enough to compare it, before the file's decimal mark is known."""
    digits = re.sub(r"[^-\d.,eE]", "", number.replace("\N{MINUS SIGN}", "-")).replace(",", ".")
    return float(digits.replace(".", "", digits.count(".") - 1))


def _stands_apart(cell: str, column: list[str]) -> bool:
    """Whether a number is far from those below it, or is the only whole one."""
    values = [_magnitude(below) for below in column if is_number(below)]
    if not values:
        return False
    if cell.isdecimal() and len(values) >= 5 and not any(map(float.is_integer, values)):
        return True
    low, high = min(values), max(values)
    margin = max(high - low, abs(high) / len(values) / 2)
    return not low - margin <= _magnitude(cell) <= high + margin


def _names(cells: list[str], below: Rows, width: int) -> list[str]:
    if len(cells) < width and any(row[width - 1 :] != [""] for row in below):
        starts = [row[0] for row in below]
        measured = is_number(starts[0]) and not starts[0].isdecimal()
        if len(cells) < width - 1 or measured or len(set(starts)) < len(starts):
            raise ValueError(
                f"its header has {len(cells)} names, but the next row has {width} cells. "
                "Correct it, or set separator."
            )
        cells = ["", *cells]  # R writes no name above its row names
    return column_names(cells + [""] * (width - len(cells)))


def column_names(cells: list[str]) -> list[str]:
    """A name for each cell of a header. An empty corner stays empty: it marks the row names."""
    names = [
        literal(normalize("NFC", cell)) or (placeholder(at) if at else "")
        for at, cell in enumerate(cells)
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"more than one column is called {listed(repeated)}.")
    return names
