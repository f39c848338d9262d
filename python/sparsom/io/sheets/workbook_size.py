"""Refuses an .xlsx workbook that cannot fit in memory, as its reader would end the process."""

import io
import re
from contextlib import suppress
from pathlib import PurePosixPath
from typing import IO
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from sparsom._support.machine import available_memory, require_memory
from sparsom.io.columns import plain

#: The reader keeps every cell from the first filled one to the last, the empty ones too.
_BYTES_PER_CELL = 32
_PIECE = 1 << 20
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,10})"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,10})"[^<>/]*>')


def require_room(workbook: bytes, wanted: str | None) -> None:
    """For the wanted sheet, or for all. Damage and other formats are left to the reader."""
    with (
        suppress(BadZipFile, KeyError, ElementTree.ParseError),
        ZipFile(io.BytesIO(workbook)) as archive,
    ):
        sheets = _sheets(archive, wanted)
        for entry in archive.infolist():
            name = PurePosixPath(entry.filename).name
            if name in sheets or name == "sharedStrings.xml":
                require_memory(entry.file_size, "Unpacking this workbook", "Save it as CSV.")
            if name in sheets:
                with archive.open(entry) as content:
                    _check_extent(content, sheets[name])


def _sheets(archive: ZipFile, wanted: str | None) -> dict[str, str]:
    """The sheets' names, by the names of their files."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    files = {link.get("Id"): PurePosixPath(link.attrib["Target"]).name for link in links}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    return {
        files[link]: sheet.attrib["name"]
        for sheet in sheets
        for key, link in sheet.items()
        if key.endswith("}id") and (wanted is None or plain(wanted) == plain(sheet.attrib["name"]))
    }


def _check_extent(content: IO[bytes], sheet: str) -> None:
    piece = content.read(_PIECE)
    # The stated extent includes cells that have only a style, so it may be far too large.
    stated = _DIMENSION.search(piece)
    if stated and _BYTES_PER_CELL * _column(stated[1]) * int(stated[2]) < available_memory():
        return
    n_rows = n_columns = 0
    while piece:
        if cells := _FILLED_CELL.findall(piece):
            letters, rows = map(set, zip(*cells, strict=True))
            n_rows, n_columns = max(n_rows, *map(int, rows)), max(n_columns, *map(_column, letters))
        more = content.read(_PIECE)
        piece = more and piece[-1000:] + more  # a cell may straddle two pieces
    require_memory(
        _BYTES_PER_CELL * n_rows * n_columns,
        f"The sheet {sheet!r}, with cells up to row {n_rows:,} and column {n_columns:,},",
        "Delete any stray cells far from the table.",
    )


def _column(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return sum(int(26**at) * (code - ord("A") + 1) for at, code in enumerate(reversed(letters)))
