"""CSV and TSV text as a data frame of strings: finding the separator and the header."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

from sparsom._support.extras import require
from sparsom.io.columns import ID_NAMES, LABEL_NAMES, listed, plain
from sparsom.io.dataset import Options, read_text

MISSING = ("", "na", "n/a", "nan", "null", "none", "#n/a", "?", "-", ".")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_SEPARATORS = ("\t", ";", "|", ",", " ")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def read_cells(path: Path, options: Options) -> tuple[Any, Any, bool]:
    """The cells below the header, the line of each row, and whether there was a header."""
    polars = require("polars", "tables")
    text = read_text(path, options.encoding).rstrip("\x1a")
    separator = options.separator or _find_separator(text)
    if separator == " ":
        text, separator = re.sub(r"[ \t]+", "\t", re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text)), "\t"
    head = _head(text, separator)
    if not head:
        raise ValueError("it has no rows.")
    first = _table_start(head)
    (before, after, cells), below = head[first], [row for *_, row in head[first + 1 :]]
    has_header = _is_header(cells, below) if options.header is None else options.header
    width = max(map(len, [cells, *below[:1]]))
    names = _names(cells, below, width) if has_header else [f"column {n + 1}" for n in range(width)]

    skipped = after if has_header else before
    body = "".join(text.split("\n", skipped)[skipped:])
    if not body.strip():
        raise ValueError("it has a header but no rows.")
    if '"' in body:  # polars takes a quote only right after the separator
        body = re.sub(f'("[^"]*")|({re.escape(separator)}) +(?=")', r"\1\2", body)
    _check_widths(body, separator, width, skipped)
    frame = polars.read_csv(
        (separator.join(f"c{n}" for n in range(width)) + "\n" + body).encode(),
        separator=separator,
        infer_schema=False,
        truncate_ragged_lines=True,
    )
    frame = frame.select(polars.all().str.strip_chars().replace("", None))
    frame.columns = names
    is_comment = polars.nth(0).str.starts_with("#") & polars.all_horizontal(
        polars.all().exclude(names[0]).is_null() if width > 1 else False
    )
    kept = frame.select(
        polars.any_horizontal(polars.all().is_not_null()) & ~is_comment.fill_null(False)
    ).to_series()
    return frame.filter(kept), kept.arg_true().to_numpy() + skipped + 1, has_header


def _head(text: str, separator: str) -> list[tuple[int, int, list[str]]]:
    """The first rows that hold anything, each with the number of lines before and after it."""
    end = max(text.find("\n", 1 << 20), 0) or len(text)
    reader = csv.reader(io.StringIO(text[:end]), delimiter=separator, skipinitialspace=True)
    rows, before = [], 0
    for row in islice(reader, 300):
        if any(cells := [cell.strip() for cell in row]):
            rows.append((before, reader.line_num, cells))
        before = reader.line_num
    return rows


def _find_separator(text: str) -> str:
    """The first that splits most rows alike. Commas come late, as they may be decimal."""
    for separator in _SEPARATORS:
        try:
            widths = [len(row) for *_, row in _head(text, separator)]
        except csv.Error:  # a field too long to be one
            continue
        if 2 * sum(width > 1 for width in widths) > len(widths):
            return separator
    return ","


def _table_start(head: list[tuple[int, int, list[str]]]) -> int:
    """Passes over titles and notes: rows without numbers that fill under half of the columns."""
    filled = [sum(map(bool, row)) for *_, row in head]
    usual = Counter(filled).most_common(1)[0][0]
    widest = Counter(len(row) for *_, row in head).most_common(1)[0][0]
    for index, (*_, row) in enumerate(head):
        spans = len(row) >= widest - 1 and (2 * filled[index] > usual or not row[0])
        if spans or (len(row) >= widest and is_number(row[0])):
            return index
    return 0


def _is_header(cells: list[str], below: list[list[str]]) -> bool:
    """A row without numbers is a header. One with numbers is data, if nothing speaks against it."""
    numbers = [cell for cell in cells if is_number(cell)]
    if not numbers or any(cell and plain(cell) in (*ID_NAMES, *LABEL_NAMES) for cell in cells):
        return True
    word_above_numbers = any(
        cell.lower() not in MISSING and not is_number(cell) and is_number(row[at])
        for row in below
        for at, cell in enumerate(cells[: len(row)])
    )
    corner = cells[0] == "" and all(row[0] for row in below)
    # Unnamed columns are often saved under 0, 1, 2..., and years may head columns too.
    run = [int(cell) if cell.isdecimal() else -1 for cell in numbers]
    counts_up = run[0] >= 0 and run == list(range(run[0], run[0] + len(run)))
    if counts_up and len(run) > 1 and (word_above_numbers or corner) and not 0 < run[0] < 1000:
        return True
    if word_above_numbers or corner or (counts_up and len(run) > 2 and not 0 < run[0] < 1000):
        raise ValueError(f"its first row, {listed(cells)}, may be names or data. Set header.")
    return False


def _names(cells: list[str], below: list[list[str]], width: int) -> list[str]:
    if len(cells) < width and any(row[width - 1 :] != [""] for row in below):
        if len(cells) < width - 1 or (is_number(below[0][0]) and not below[0][0].isdecimal()):
            raise ValueError(
                f"its header has {len(cells)} names, but the next row has {width} cells."
            )
        cells = ["", *cells]  # R writes no name above its row names
    names = [
        cell or (f"column {at + 1}" if at else "")
        for at, cell in enumerate(cells + [""] * (width - len(cells)))
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"more than one column is called {listed(repeated)}.")
    return names


def _check_widths(body: str, separator: str, width: int, skipped: int) -> None:
    """A row with too few or too many cells would put its values in the wrong columns."""
    lines = body.rstrip("\n").split("\n")
    if '"' not in body and all(line.count(separator) == width - 1 for line in lines):
        return
    reader = csv.reader(lines, delimiter=separator)
    for row in reader:
        content = "".join(row).strip()
        if content and content[0] != "#" and (len(row) < width or "".join(row[width:]).strip()):
            raise ValueError(f"line {skipped + reader.line_num} has {len(row)} cells, not {width}.")
