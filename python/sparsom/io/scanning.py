"""Opens data files whose rows stay on disk."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sparsom._data import sources
from sparsom._data.sources import Source
from sparsom._support.arithmetic import slices
from sparsom._support.extras import require
from sparsom._support.files import PathLike
from sparsom._types import Array, Matrix
from sparsom.io import libsvm
from sparsom.io.dataset import Dataset, Options, opened
from sparsom.io.matrices import describe_cells
from sparsom.io.reading import COMPRESSED, conform, detect_format, naming
from sparsom.io.tables import from_frame

#: LIBSVM text takes about this many bytes for each value.
_BYTES_PER_VALUE = 4


def scan(
    paths: PathLike | Sequence[PathLike], format: str | None = None, **options: Any
) -> Dataset:
    """Like :func:`read`, but ``X`` is read block by block whenever it is needed.

    It takes one or several LIBSVM, Parquet, ``.h5ad`` or ``.npy`` files of one format.
    """
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    files = [Path(path).resolve() for path in listed]
    settings = Options(**options)
    if not files or settings.transpose:
        raise ValueError("Data on disk needs at least one file, and cannot be transposed.")
    files[0].stat()
    format = format or detect_format(files[0])
    if format == "libsvm":
        return _scan_libsvm(files, settings)
    if format not in _SCANNERS:
        raise ValueError(
            "Only LIBSVM, Parquet, .h5ad and .npy files can be joined or stay on disk, "
            f"not {format}. Give one file, or for documents their folder."
        )
    scanned = []
    for path in files:
        with naming(path):
            scanned.append(
                conform(_SCANNERS[format](path, settings), replace(settings, dtype=None))
            )
        # The first file fixes the columns of the others.
        settings = replace(settings, **scanned[0].recipe)
    parts = [part for data in scanned for part in data.X.parts]
    shape = (sum(data.X.shape[0] for data in scanned), scanned[0].X.shape[1])
    X = Source(parts, shape, np.dtype(settings.dtype or scanned[0].X.dtype))
    return replace(scanned[0], X=X, **_row_facts(scanned))


def _row_facts(pieces: list[Dataset]) -> dict[str, Any]:
    def joined(arrays: list[Any]) -> Array | None:
        if any(array is None for array in arrays):
            return None
        if len({array.dtype.kind in "iuf" for array in arrays}) > 1:
            arrays = [
                array if array.dtype == object else array.astype(str).astype(object)
                for array in arrays
            ]
        return np.concatenate(arrays)

    return {
        name: joined([getattr(piece, name) for piece in pieces]) for name in ("labels", "row_names")
    }


def _pieces(path: Path, start: int, size: int | None) -> Iterator[tuple[int, bytes]]:
    """Whole lines from ``start`` on, with their place: one piece of this size, or all."""
    with opened(path) as file:
        if start:
            file.seek(start)
        while text := file.read(size or _BYTES_PER_VALUE * sources.BLOCK_VALUES):
            yield start, (text := text if size else text + file.readline())
            if size:
                return
            start += len(text)


def _libsvm_blocks(path: Path, start: int, size: int | None, options: Options) -> Iterator[Matrix]:
    for place, text in _pieces(path, start, size):
        X = libsvm.parse_rows(
            text, libsvm.find_start(text)[0] if place == 0 else 0, options.dtype
        ).X
        yield libsvm.to_width(X, bool(options.zero_based), options.n_features or 0)


def _scan_libsvm(files: list[Path], options: Options) -> Dataset:
    """One pass finds the faults, the labels, the width, the index base and the type."""
    layout, spans, labels = libsvm.Layout(options), [], []
    for path in files:
        lines, whole = 0, path.suffix.lower() in COMPRESSED
        with naming(path):
            for place, text in _pieces(path, 0, None):
                rows = layout.parse(text, is_start=place == 0, lines_before=lines)
                lines += text.count(b"\n")
                if rows.X.shape[0]:
                    labels.append(replace(rows, X=None))
                    spans.append((path, 0, None) if whole else (path, place, len(text)))
            layout.end_file(path)
    recipe = layout.recipe()
    parts = [
        partial(_libsvm_blocks, path, start, size, replace(options, dtype=layout.dtype, **recipe))
        for path, start, size in dict.fromkeys(spans)
    ]
    X = Source(parts, (layout.n_rows, recipe["n_features"]), layout.dtype)
    return Dataset(X, **_row_facts(labels), recipe=recipe | {"feature_names": None})


def _parquet_rows(path: Path, rows: slice, options: Options) -> Dataset:
    frame = require("polars", "tables").scan_parquet(path, glob=False)[rows].collect()
    return from_frame(path, frame, options, rows.start + 1 + np.arange(len(frame)))


def _parquet_blocks(path: Path, rows: slice, options: Options) -> Iterator[Matrix]:
    yield _parquet_rows(path, rows, options).X


def _scan_parquet(path: Path, options: Options) -> Dataset:
    polars = require("polars", "tables")
    table = polars.scan_parquet(path, glob=False)
    n_rows, width = table.select(polars.len()).collect().item(), len(table.collect_schema())
    ranges = list(slices(n_rows, sources.BLOCK_VALUES // (4 * width)))
    data = _parquet_rows(path, ranges[0] if ranges else slice(0, 0), options)
    options = replace(options, feature_names=data.feature_names, **data.recipe)
    parts = [partial(_parquet_blocks, path, rows, options) for rows in ranges]
    data.X = Source(parts, (n_rows, data.X.shape[1]), data.X.dtype)
    if data.labels is not None or data.row_names is not None:
        facts = _row_facts([replace(_parquet_rows(path, rows, options), X=None) for rows in ranges])
        data = replace(data, **facts)
    return data


def _open_cells(path: Path) -> Any:
    file = require("h5py", "cells").File(path, "r")
    return (
        file["X"]
        if hasattr(file["X"], "shape")
        else require("anndata.io", "cells").sparse_dataset(file["X"])
    )


def _scan_h5ad(path: Path, options: Options) -> Dataset:
    cells = require("anndata", "cells").read_h5ad(path, backed="r")
    data = describe_cells(cells, sources.sliced(cells.X, partial(_open_cells, path)), options)
    cells.file.close()
    if options.feature_names is not None and list(options.feature_names) != list(cells.var_names):
        raise ValueError(
            "its genes are not the model's in the same order, so it must be read whole."
        )
    return data


def _scan_npy(path: Path, options: Options) -> Dataset:
    reopen = partial(np.load, path, mmap_mode="r")
    return Dataset(sources.sliced(reopen(), reopen))


_SCANNERS = {"parquet": _scan_parquet, "h5ad": _scan_h5ad, "npy": _scan_npy}
SCANNABLE = ("libsvm", *_SCANNERS)
