"""Several files as one table, in which each file is a sample."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars

from sparsom._analysis.naming import without_repeats
from sparsom._data.sources import stack
from sparsom.io.columns import listed, positions
from sparsom.io.dataset import Dataset, Table, row_facts

SAMPLE_COLUMN = "sample"


def join_samples(found: list[Table | Dataset], paths: list[Path]) -> Table | Dataset:
    tables = [one for one in found if isinstance(one, Table)]
    matrices = [one for one in found if isinstance(one, Dataset)]
    if tables and matrices:
        raise ValueError("tables and matrices cannot be joined. Give files of one kind.")
    return _join_tables(tables, paths) if tables else _join_matrices(matrices, paths)


def _with_samples(
    frame: polars.DataFrame, paths: list[Path], sizes: list[int]
) -> tuple[polars.DataFrame, str]:
    """A sample is named by its file, or by its whole path where that is not enough."""
    names = [path.name.partition(".")[0] for path in paths]
    for longer in ([path.name for path in paths], list(map(str, paths))):
        names = names if len(set(names)) == len(names) else longer
    column = without_repeats([*frame.columns, SAMPLE_COLUMN])[-1]
    samples = polars.Series(column, names).gather(np.repeat(np.arange(len(names)), sizes))
    return frame.hstack([samples]) if frame.width else samples.to_frame(), column


def _order(names: list[str], wanted: list[str], path: Path) -> list[int]:
    try:
        order = positions(names, wanted)
    except ValueError:
        order = []
    if len(order) != len(names):
        odd = sorted(set(names) ^ set(wanted))
        raise ValueError(f"{path} has other columns than this file. They differ in {listed(odd)}.")
    return order


def _join_tables(tables: list[Table], paths: list[Path]) -> Table:
    names, frames = tables[0].frame.columns, []
    faults: dict[str, str] = {}
    for table, path in zip(tables, paths, strict=True):
        frame = table.frame[:, _order(table.frame.columns, names, path)]
        new = dict(zip(frame.columns, names, strict=True))
        faults |= {new[name]: f"in {path}, {fault}" for name, fault in table.faults.items()}
        frames.append(frame.rename(new))
    for name in names:
        kinds = {frame[name].dtype.is_numeric() for frame in frames if frame[name].count()}
        if len(kinds) > 1:
            faults.setdefault(name, f"column {name!r} holds numbers in only some of the files.")
    starts = np.cumsum([0, *map(len, frames)])

    def place(row: int) -> str:
        at = int(np.searchsorted(starts, row, side="right")) - 1
        return f"in {paths[at]}, {tables[at].place(int(row - starts[at]))}"

    frame = polars.concat(frames, how="vertical_relaxed")
    frame, column = _with_samples(frame, paths, np.diff(starts).tolist())
    first = tables[0]
    return replace(first, frame=frame, place=place, faults=faults, shown=(*first.shown, column))


def _join_matrices(pieces: list[Dataset], paths: list[Path]) -> Dataset:
    first, blocks = pieces[0], []
    for piece, path in zip(pieces, paths, strict=True):
        X = piece.X
        if first.feature_names is not None and piece.feature_names is not None:
            order = _order(list(piece.feature_names), list(first.feature_names), path)
            X = X if order == sorted(order) else X[:, order]
        if X.shape[1] != first.X.shape[1]:
            raise ValueError(f"it has {first.X.shape[1]:,} columns, and {path} {X.shape[1]:,}.")
        if piece.measure != first.measure:
            raise ValueError(f"only one of this file and {path} holds raw counts.")
        blocks.append(X)
    described = [
        piece.columns for piece in pieces if piece.columns is not None and piece.columns.width
    ]
    frame = polars.DataFrame()
    if len(described) == len(pieces):
        frame = polars.concat(described, how="diagonal_relaxed")
    columns = _with_samples(frame, paths, [block.shape[0] for block in blocks])[0]
    return replace(first, X=stack(*blocks), columns=columns, **row_facts(pieces))
