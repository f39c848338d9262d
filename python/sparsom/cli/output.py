"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
import sys
from typing import Any

import numpy as np

from sparsom._support.files import replacing
from sparsom._types import Array

# Also after a semicolon or a tab, where a spreadsheet in another locale starts a new cell.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])(?![-+]\d+\.?\d*$)")


def _as_text(cell: Any) -> Any:
    return _FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell


def write_csv(columns: dict[str, Array], path: str | None) -> None:
    """To ``path``, or to standard output. Nothing is written until all of it is ready."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    cells = [
        np.asarray(column).tolist()
        if column.dtype.kind in "biuf"
        else map(_as_text, column.tolist())
        for column in columns.values()
    ]
    writer.writerows(zip(*cells, strict=True))
    if path is None:
        sys.stdout.write(text.getvalue())
    else:
        with replacing(path) as file:
            file.write(text.getvalue().encode())
