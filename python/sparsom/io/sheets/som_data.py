"""The data files of other SOM programs: ESOM's .lrn, SOM_PAK's .dat and SOM Toolbox's .data."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars

from sparsom.io.columns import placeholder
from sparsom.io.dataset import Options, Table, read_text
from sparsom.io.sheets.layout import column_names, finish, with_encoding
from sparsom.io.sheets.numbers import is_number

#: ESOM's types of column. Any other type marks a column that is not to be used.
_KEY, _DATA, _CLASS = "9", "1", "3"
#: SOM_PAK's first line: the number of components, and in a map's file its shape as well.
_DIMENSION = re.compile(r"[1-9]\d{0,8}(\s+(hexa|rect)\b.*)?")


def read_lrn(path: Path, options: Options) -> Table:
    """Four lines that start with % give the rows, the columns, their types and their names."""
    lines = _lines(read_text(path, options.encoding))
    lines = {at: line for at, line in lines.items() if not line.startswith("#")}
    header = [line[1:].strip() for line in lines.values() if line.startswith("%")]
    rows = {at: _split(line) for at, line in lines.items() if not line.startswith("%")}
    sizes = [line.split()[0] for line in header[:2] if line]
    if len(header) < 3 or len(sizes) < 2 or not all(map(str.isdecimal, sizes)):
        raise ValueError(
            "it lacks the % lines that give the rows, the columns and their types. If it is a "
            "plain table, set format to csv."
        )
    n_rows, width = map(int, sizes)
    types = header[2].split()
    given = _split(header[3]) if len(header) > 3 else [""] * len(types)
    if len(rows) != n_rows:
        raise ValueError(f"its header promises {n_rows:,} rows, but it has {len(rows):,}.")
    if not len(types) == len(given) == width:
        raise ValueError(
            f"its header promises {width:,} columns, but has {len(types):,} types and "
            f"{len(given):,} names."
        )
    names = column_names(given)
    kinds = dict(zip(names, types, strict=True))
    key, label = (next((n for n in names if kinds[n] == kind), None) for kind in (_KEY, _CLASS))
    settings = replace(options, id_column=options.id_column or key)
    table = _table(rows, names, len(header) > 3, settings)
    unused = [name for name in names if kinds[name] != _DATA and name not in (key, label)]
    return replace(table, id_column=key, label_column=label, shown=(*table.shown, *unused))


def is_som_pak(start: bytes) -> bool:
    """Whether a file starts with a count of components, and goes on with rows of that many."""
    lines = _lines(start.decode("utf-8-sig", errors="replace")).values()
    rows = [line for line in lines if not line.startswith("#")]
    if len(rows) < 2 or not _DIMENSION.fullmatch(rows[0]):
        return False
    width, cells = int(rows[0].split()[0]), rows[1].split()
    if width == 1 and len(cells) == 1:  # or else a plain column of numbers would lose its first
        return any(line.startswith("#n") for line in lines)
    # ``start`` may end within the first row.
    complete = len(cells) >= width or (len(rows) == 2 and len(cells) > 1000)
    return complete and all(
        cell == "x" or is_number(cell) or cell == "NaN" for cell in cells[:width]
    )


def read_som_pak(path: Path, options: Options) -> Table:
    """Each row has its components, with x for a gap, and then any number of labels."""
    lines = _lines(read_text(path, options.encoding))
    rows = {at: line.split() for at, line in lines.items() if not line.startswith("#")}
    first = next(iter(rows), None)
    if first is None or not _DIMENSION.fullmatch(lines[first]):
        raise ValueError(
            "it does not start with the number of components. If it is a plain table, set format "
            "to csv."
        )
    width = int(rows.pop(first)[0])
    given = next((line.split()[1:] for line in lines.values() if re.match(r"#n\s", line)), None)
    if given is not None and len(given) != width:
        raise ValueError(f"its #n line has {len(given)} names for {width} components.")
    for at, cells in rows.items():
        if len(cells) < width:
            raise ValueError(f"line {at} has {len(cells)} cells, not {width}.")
        # SOM_PAK's weight= and fixed= are instructions for its own training, and no labels.
        labels = [cell for cell in cells[width:] if not cell.startswith(("weight=", "fixed="))]
        rows[at] = [*("NaN" if cell == "x" else cell for cell in cells[:width]), " ".join(labels)]
    if not rows:
        raise ValueError("it has a header but no rows.")
    names = given or list(map(placeholder, range(width)))
    if not any(cells[-1] for cells in rows.values()):
        rows = {at: cells[:-1] for at, cells in rows.items()}
        return _table(rows, column_names(names), given is not None, options)
    label = "label" if "label" not in names else "row label"
    table = _table(rows, column_names([*names, label]), given is not None, options)
    return replace(table, label_column=label)


def _lines(text: str) -> dict[int, str]:
    """The lines that hold anything, by their numbers."""
    lines = enumerate(re.split(r"\r\n?|\n", text.rstrip("\x1a")), 1)
    return {at: stripped for at, line in lines if (stripped := line.strip())}


def _split(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("\t" if "\t" in line else None)]


def _table(rows: dict[int, list[str]], names: list[str], named: bool, options: Options) -> Table:
    for at, cells in rows.items():
        if len(cells) != len(names):
            raise ValueError(f"line {at} has {len(cells)} cells, not {len(names)}.")
    frame = polars.DataFrame(list(rows.values()), dict.fromkeys(names, polars.String), orient="row")
    return with_encoding(finish(frame, np.array(list(rows)), named, "line", options), options)
