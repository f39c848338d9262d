"""JSON Lines, and JSON arrays of records.

polars settles on a type for each key, and fails or loses values where records disagree.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sparsom._support.machine import require_memory
from sparsom.io.columns import literal
from sparsom.io.dataset import Options, Table, read_text
from sparsom.io.frames.by_type import without_nan
from sparsom.io.frames.values import encodable, flattened, from_objects

_BLANKS = re.compile(r"\s*")
#: A cell takes this much in a list and then in the frame, even if it is empty.
_BYTES_PER_CELL = 16
_EXPECTED = 'Each row must be an object such as {"a": 1}, on a line of its own or in one array.'


def read_json_lines(path: Path, options: Options) -> Table:
    columns: dict[str, list[Any]] = defaultdict(list)
    lines: list[int] = []
    checked_cells = 1
    for row, (line, record) in enumerate(_records(read_text(path, options.encoding))):
        lines.append(line)
        for name, value in flattened(record):
            column = columns[name]
            if len(column) != row:
                if len(column) > row:
                    raise ValueError(f"line {line}: two keys are both called {name!r}.")
                column += [None] * (row - len(column))
            column.append(_compact(value) if isinstance(value, list) else value)
        # Where records have keys of their own, the table grows with the square of the file.
        if (n_cells := len(lines) * len(columns)) > 1.2 * checked_cells:
            checked_cells = n_cells
            what = f"Up to line {line:,}, a table of {len(lines):,} rows and {len(columns):,} keys"
            require_memory(_BYTES_PER_CELL * n_cells, what, "Give the records the same few keys.")
    if len(lines) == 1 and (collection := _collection(columns)):
        raise ValueError(f"it is one object, whose {collection!r} holds many values. {_EXPECTED}")
    # An object that is null in some records is no column beside those of its keys.
    parents = {name[:at] for name in columns for at, mark in enumerate(name) if mark == "."}
    frame = pl.DataFrame(
        {
            literal(encodable(name)): from_objects(values + [None] * (len(lines) - len(values)))
            for name, values in columns.items()
            if name not in parents or any(value is not None for value in values)
        }
    )
    frame = without_nan(frame)
    if len(set(lines)) < len(lines):
        return Table(frame, place=lambda row: f"record {row + 1}")
    return Table(frame, place=lambda row: f"line {lines[row]}")


def _compact(items: list[Any]) -> Any:
    """An embedding takes a quarter of the memory as an array."""
    return np.array(items) if set(map(type, items)) == {float} else items


def _collection(columns: dict[str, list[Any]]) -> str | None:
    """The key under which a lone object keeps what must be the rows."""
    for name, (value,) in columns.items():
        if isinstance(value, list) and value and isinstance(value[0], dict | list):
            return name
        if name.endswith(".0"):  # pandas writes each column as an object with the rows as keys
            return name.removesuffix(".0")
    is_lists = all(isinstance(value, list | np.ndarray) for (value,) in columns.values())
    return next(iter(columns)) if is_lists and len(columns) > 1 else None


def _records(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each record with its line. One may span several lines, as jq prints them."""

    def after_blanks(at: int) -> int:
        blanks = _BLANKS.match(text, at)
        return blanks.end() if blanks else at

    decoder, at, line, counted = json.JSONDecoder(), after_blanks(0), 1, 0
    in_array = text.startswith("[", at)
    at = after_blanks(at + in_array)
    while at < len(text):
        line, counted = line + text.count("\n", counted, at), at
        if in_array and text[at] == "]":
            if after_blanks(at + 1) < len(text):
                raise ValueError(f"line {line}: more follows the end of the array. {_EXPECTED}")
            return
        try:
            record, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            raise ValueError(f"the record at line {line} is not valid JSON: {cause}.") from error
        except RecursionError:
            raise ValueError(f"the record at line {line} is nested too deeply.") from None
        except ValueError:
            raise ValueError(f"the record at line {line} has a number that is too long.") from None
        if not isinstance(record, dict):
            raise ValueError(f"line {line} holds no JSON object. {_EXPECTED}")
        yield line, record
        at = after_blanks(at)
        if text.startswith(",", at):
            at = after_blanks(at + 1)
    if in_array:
        raise ValueError(f"it is cut short: the array is still open after line {line}.")
