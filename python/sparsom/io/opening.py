"""Data of any kind as rows: files, in memory or on disk, and what Python already holds."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from sparsom._data.sources import InMemory, as_source, stack
from sparsom._data.validation import column_names
from sparsom._support.files import PathLike
from sparsom._support.machine import available_memory
from sparsom.io.conforming import as_rows, conform
from sparsom.io.dataset import Dataset, Options, Table
from sparsom.io.formats import detect_format
from sparsom.io.reading import as_paths, errors_naming, is_stream, read
from sparsom.io.scanning import can_scan, scan


def is_path(data: Any) -> bool:
    """Strings in a list are documents, unless every one of them names a file."""
    if isinstance(data, list | tuple) and len(data):
        return all(
            isinstance(one, os.PathLike)
            or (isinstance(one, str) and "." in one and os.path.isfile(one))
            for one in data
        )
    return isinstance(data, str | os.PathLike)


def is_bare(data: Any) -> bool:
    """Whether it is numbers alone, with nothing that says what its columns are."""
    return not (
        is_path(data)
        or isinstance(data, Dataset)
        or column_names(data) is not None
        or hasattr(data, "var_names")
        or _is_records(data)
        or is_texts(data)
    )


def open_data(data: Any, on_disk: bool | None = None, **options: Any) -> Dataset:
    """``on_disk=None`` leaves files there if they are large, and can be read block by block."""
    if isinstance(data, Dataset):
        return _with_wanted_features(data, options.get("feature_names"))
    if is_path(data):
        return _open_files(data, on_disk, **options)
    settings = Options(**options)
    if is_bare(data):
        source = as_source(data)
        return conform(Dataset(source.block if isinstance(source, InMemory) else source), settings)
    try:
        return as_rows(_in_memory(data, settings), settings)
    except ValueError as error:
        raise ValueError(f"This {type(data).__name__} cannot be used: {error}") from error


def _with_wanted_features(data: Dataset, names: Any) -> Dataset:
    """Rows that have been read already may have the features in another order, or too many."""
    if names is None or data.feature_names is None or np.array_equal(names, data.feature_names):
        return data
    try:
        # The old recipe no longer describes its features.
        return conform(replace(data, recipe={}), Options(feature_names=names))
    except ValueError as error:
        raise ValueError(f"This Dataset cannot be used: {error}") from error


def _open_files(
    given: PathLike | Sequence[PathLike],
    on_disk: bool | None,
    format: str | None = None,
    **options: Any,
) -> Dataset:
    paths = as_paths(given)
    if on_disk:
        return scan(paths, format, **options)
    if any(map(is_stream, paths)):
        return read(paths, format, **options)
    with errors_naming(paths[0]):
        format = format or detect_format(paths[0])
        is_large = on_disk is None and sum(map(_size, paths)) > available_memory() / 4
        stays = is_large and can_scan(paths[0], format, Options(**options))
    if stays:
        return scan(paths, format, **options)
    if format == "libsvm" and len(paths) > 1:  # they share an index base and a width
        data = scan(paths, format, **options)
        data.X = stack(*data.X.blocks())
        return data
    return read(paths, format, **options)


def _size(path: Path) -> int:
    parts = path.rglob("*.parquet") if path.is_dir() else [path]
    return sum(part.stat().st_size for part in parts)


def _is_records(data: Any) -> bool:
    """A dict of columns, or a list of dicts."""
    if isinstance(data, list | tuple):
        return len(data) > 0 and isinstance(data[0], Mapping)
    return isinstance(data, Mapping) and not sparse.issparse(data)


def is_texts(data: Any) -> bool:
    if sparse.issparse(data) or getattr(data, "ndim", 1) != 1 or not hasattr(data, "__iter__"):
        return False
    first = next((one for one in data if one is not None and not isinstance(one, float)), None)
    return isinstance(first, str)


def _in_memory(data: Any, options: Options) -> Table | Dataset:
    if hasattr(data, "var_names"):
        from sparsom.io.cells.annotated import from_anndata

        return from_anndata(data, options)
    if column_names(data) is not None or _is_records(data):
        from sparsom.io.frames.readers import from_frame
        from sparsom.io.sheets.spelling import typed

        return typed(from_frame(data), options)
    import polars

    if any(isinstance(one, Real) and one == one for one in data):
        raise ValueError("it mixes texts and numbers. Give one row as a table of one row.")
    texts = [str(text) if isinstance(text, str | np.str_) else None for text in data]
    return Table(polars.DataFrame({"text": texts}, {"text": polars.String}), text="text")
