"""Reads files, and data in memory, into rows."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy import sparse

from sparsom._support import parameters as check
from sparsom._support.files import PathLike
from sparsom._support.machine import require_memory
from sparsom._types import Matrix
from sparsom.io.columns import positions
from sparsom.io.dataset import (
    AFFORDABLE_SIZE,
    SIZE_PER_VALUE,
    Dataset,
    Options,
    Table,
    is_hollow,
)
from sparsom.io.formats import FORMATS, detect_format, reader_of

STANDARD_INPUT = "-"
#: Their text may stand for numbers, gaps or dates. Other readers have settled that.
UNTYPED_FORMATS = ("parquet", "feather", "jsonl")
_ABOUT_FEATURES = ("n_features", "feature_names", "column_names", "numbers", "levels")


def read(path: PathLike | Sequence[PathLike], format: str | None = None, **options: Any) -> Dataset:
    """Read a data file, a folder or a pipe. Its numbers are returned as they are, unscaled.

    Parameters
    ----------
    path : path, or list of paths
        ``"-"`` is standard input. Several tables are joined, with a column ``sample``.
    format : str
        By default the suffix decides, or for an unknown suffix the content.
    dtype : float32 or float64
        By default numbers in text are float64, and binary files keep their type.
    prefer_float32 : bool
        LIBSVM without ``dtype``: float32, unless a value has a magnitude of 2^24 or more.
    transpose : bool
        Whether the file has its samples in columns.
    zero_based, n_features
        LIBSVM: whether indices count from 0, and the width. Values past it are left out.
    label_column, id_column, ignore
        Tables and AnnData: the columns that are not features.
    text, embedding
        The column of prose, or of lists of numbers, that gives the features.
    category : list of str
        Columns that become one feature for each of their values.
    mixed : bool
        Choose the features as :func:`sparsom.fit` does: prose or categories too, and not only
        the numbers. Another file then needs this one's ``recipe`` to get the same features.
    feature_names
        Take these columns, in this order.
    stop_words : list of str, or path
        More words to leave out of texts.
    encoding, separator, decimal, header, sheet
        Text files, CSV and workbooks. All but the encoding are detected.
    cofactor : float
        FCS: values become ``arcsinh(value / cofactor)``.

    Returns
    -------
    Dataset
    """
    settings, paths = Options(**options), _files(as_paths(path), format)
    found = [_read_one(one, format, settings) for one in paths]
    with naming(paths[0]):
        if len(found) == 1:
            return as_rows(found[0], settings)
        from sparsom.io.samples import join_samples

        return as_rows(join_samples(found, paths), settings)


def as_paths(paths: PathLike | Sequence[PathLike]) -> list[Path]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not listed:
        raise ValueError("At least one file is needed.")
    return [Path(path) for path in listed]


def is_stream(path: Path) -> bool:
    """Whether it can be read only once, from its start to its end."""
    return str(path) == STANDARD_INPUT or (
        not (path.is_file() or path.is_dir()) and bool(path.stat())
    )


def _files(paths: list[Path], format: str | None) -> list[Path]:
    """A folder of FCS files stands for each of them."""
    if len(paths) == 1 and paths[0].is_dir():
        with naming(paths[0]):
            if (format or detect_format(paths[0])) == "fcs":
                from sparsom.io.cells.cytometry import fcs_files

                return fcs_files(paths[0])
    return paths


def _read_one(path: Path, format: str | None, options: Options) -> Table | Dataset:
    with _rereadable(path) as file, naming(path):
        format = check.choice("format", format or detect_format(file), *FORMATS)
        found: Table | Dataset = reader_of(format)(file, _before_transposing(options))
        if isinstance(found, Table) and format in UNTYPED_FORMATS:
            from sparsom.io.sheets.spelling import typed

            return typed(found, options)
        return found


@contextmanager
def _rereadable(path: Path) -> Iterator[Path]:
    """Readers look at a file's start before they read it, so a pipe is copied to a file."""
    if not is_stream(path):
        yield path
        return
    with TemporaryDirectory(prefix="sparsom-") as folder:
        copy = Path(folder, path.name)
        is_input = str(path) == STANDARD_INPUT
        source = open(sys.stdin.fileno() if is_input else path, "rb", closefd=not is_input)  # noqa: SIM115
        with source, open(copy, "wb") as target:
            shutil.copyfileobj(source, target)
        yield copy


def _before_transposing(options: Options) -> Options:
    """The features of a transposed table are its rows, so they say nothing of its columns."""
    if not options.transpose:
        return options
    unknown: dict[str, Any] = dict.fromkeys(_ABOUT_FEATURES)
    return replace(options, mixed=False, **unknown)


def as_rows(found: Table | Dataset, options: Options) -> Dataset:
    if isinstance(found, Table):
        from sparsom.io.features.encoding import encode

        found = encode(found, _before_transposing(options))
    if 0 in found.X.shape:
        raise ValueError("it holds no data.")
    return conform(found, options)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Gives every complaint about a file's content one type, and the file's name."""
    try:
        yield
    except MemoryError, ImportError, PermissionError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        cause = str(error).strip() or type(error).__name__
        if cause.startswith((f"{path.name} is ", f"{path.name} holds ")):
            cause = "it" + cause.removeprefix(path.name)
        raise ValueError(f"{path}: {cause}") from error


def conform(data: Dataset, options: Options) -> Dataset:
    """Brings what a reader found to the wanted orientation, columns and type."""
    if options.transpose:
        recipe = {name: value for name, value in data.recipe.items() if name not in _ABOUT_FEATURES}
        names = data.row_names, data.feature_names
        data = Dataset(data.X.T, None, *names, recipe=recipe, measure=data.measure)
    if sparse.issparse(data.X):
        data.X = _by_rows(data.X, options.transpose)
    if options.feature_names is not None and data.feature_names is not None:
        order = positions(data.feature_names, options.feature_names)
        if order != list(range(data.X.shape[1])):
            data.X, data.feature_names = data.X[:, order], data.feature_names[order]
    if options.n_features not in (None, data.X.shape[1]):
        raise ValueError(
            f"it has {data.X.shape[1]:,} features, and {options.n_features:,} are needed."
        )
    if options.dtype is not None:
        with np.errstate(over="ignore"):  # an overflow gives infinity, which estimators refuse
            data.X = data.X.astype(options.dtype, copy=False)
    data.recipe |= {"feature_names": data.feature_names, "n_features": data.X.shape[1]}
    data.recipe["transpose"] = options.transpose
    if options.ignore:
        data.recipe.setdefault("ignore", list(options.ignore))
    return data


def _by_rows(X: Matrix, transposed: bool) -> Matrix:
    """Unused columns cost nothing, but every row costs memory and time, even an empty one."""
    n_rows, n_values = X.shape[0], X.data.size
    if is_hollow(n_rows, n_values):
        rows = "columns, which would become rows," if transposed else "rows"
        raise ValueError(
            f"it claims {n_rows:,} {rows} for only {n_values:,} values. Above {AFFORDABLE_SIZE:,} "
            f"rows, there must be a value for every {SIZE_PER_VALUE} rows. Check its header, and "
            "whether it is to be transposed."
        )
    if X.format != "csr":
        require_memory(8 * n_rows, f"A matrix of {n_rows:,} rows", "Check its header.")
    return sparse.csr_array(X)
