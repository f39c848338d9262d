"""Opens data files whose rows stay on disk."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sparsom._data import sources
from sparsom._data.sources import Source
from sparsom._support.files import PathLike
from sparsom._types import Matrix
from sparsom.io import libsvm
from sparsom.io.conforming import conform
from sparsom.io.dataset import Dataset, Options, opened, row_facts
from sparsom.io.formats import COMPRESSED, detect_format
from sparsom.io.reading import as_paths, errors_naming, is_stream

#: LIBSVM text takes about this many bytes for each value.
_BYTES_PER_VALUE = 4


def scan(
    paths: PathLike | Sequence[PathLike], format: str | None = None, **options: Any
) -> Dataset:
    """Like ``read``, but ``X`` is read block by block whenever it is needed.

    Parameters
    ----------
    paths : path, or list of paths
        LIBSVM, Parquet, ``.h5ad`` or ``.npy`` files of one format.
    format : str, optional
        By default the suffix decides.
    **options
        Those of ``read``, except ``transpose``.

    Returns
    -------
    Dataset
        Its ``X`` stays on disk. ``fit``, ``predict`` and the scores take it as they take an array.
    """
    settings = Options(**options)
    if settings.transpose or any(map(is_stream, as_paths(paths))):
        raise ValueError("Data that stays on disk cannot be transposed, or come through a pipe.")
    files = [path.resolve() for path in as_paths(paths)]
    with errors_naming(files[0]):
        format = format or detect_format(files[0])
    if format == "libsvm":
        return _scan_libsvm(files, settings)
    if format not in _SCANNERS:
        raise ValueError(
            f"Only LIBSVM, Parquet, .h5ad and .npy files can stay on disk, not {format}."
        )
    if format == "parquet" and not settings.is_fixed:
        from sparsom.io.frames.parquet_blocks import with_all_levels

        with errors_naming(files[0]):
            settings = with_all_levels(files, settings)
    scanned = []
    for path in files:
        with errors_naming(path):
            scanned.append(
                conform(_SCANNERS[format](path, settings), replace(settings, dtype=None))
            )
        # The first file fixes the columns of the others.
        settings = replace(settings, **scanned[0].recipe)
    parts = [part for data in scanned for part in data.X.parts]
    shape = (sum(data.X.shape[0] for data in scanned), scanned[0].X.shape[1])
    X = Source(parts, shape, np.dtype(settings.dtype or scanned[0].X.dtype))
    return replace(scanned[0], X=X, columns=None, **row_facts(scanned))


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
    indexing, spans, labels = libsvm.Indexing(options), [], []
    for path in files:
        lines, whole = 0, path.suffix.lower() in COMPRESSED
        with errors_naming(path):
            for place, text in _pieces(path, 0, None):
                rows = indexing.parse(text, is_start=place == 0, lines_before=lines)
                lines += text.count(b"\n")
                if rows.X.shape[0]:
                    labels.append(replace(rows, X=None))
                    spans.append((path, 0, None) if whole else (path, place, len(text)))
            indexing.end_file(path)
    recipe = indexing.recipe()
    parts = [
        partial(_libsvm_blocks, path, start, size, replace(options, dtype=indexing.dtype, **recipe))
        for path, start, size in dict.fromkeys(spans)
    ]
    X = Source(parts, (indexing.n_rows, recipe["n_features"]), indexing.dtype)
    return Dataset(X, **row_facts(labels), recipe=recipe | {"feature_names": None})


def _scan_npy(path: Path, options: Options) -> Dataset:
    reopen = partial(np.load, path, mmap_mode="r")
    return Dataset(sources.sliced(reopen(), reopen))


def _scan_h5ad(path: Path, options: Options) -> Dataset:
    from sparsom.io.cells.annotated import scan_h5ad

    return scan_h5ad(path, options)


def _scan_parquet(path: Path, options: Options) -> Dataset:
    from sparsom.io.frames.parquet_blocks import scan_parquet

    return scan_parquet(path, options)


def can_scan(path: Path, format: str, options: Options) -> bool:
    """Whether its rows can be read some at a time."""
    if format not in SCANNABLE or options.transpose:
        return False
    if format == "h5ad":
        from sparsom.io.cells.annotated import can_scan_h5ad

        return options.embedding is None and can_scan_h5ad(path)
    if format == "parquet":
        from sparsom.io.frames.parquet_blocks import has_only_features

        return has_only_features(path, options)
    return format == "libsvm" or path.suffix.lower() == ".npy"


_SCANNERS = {"parquet": _scan_parquet, "h5ad": _scan_h5ad, "npy": _scan_npy}
SCANNABLE = ("libsvm", *_SCANNERS)
