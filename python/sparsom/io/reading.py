"""Reads files, and data in memory, into rows."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sparsom._support import parameters as check
from sparsom._support.files import PathLike
from sparsom.io.conforming import as_rows, before_transposing
from sparsom.io.dataset import (
    Dataset,
    Options,
    Table,
)
from sparsom.io.formats import FORMATS, detect_format, files_of, reader_of

STANDARD_INPUT = "-"
#: Their text may stand for numbers, gaps or dates. Other readers have settled that.
UNTYPED_FORMATS = ("parquet", "feather", "jsonl")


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
        Choose the features as ``sparsom.fit`` does: prose or categories too, and not only
        the numbers. Another file then needs this one's ``recipe`` to get the same features.
    feature_names
        Take these columns, in this order.
    stop_words : list of str, or path
        More words to leave out of texts.
    encoding, separator, decimal, header, sheet
        Text files, CSV and workbooks. All but the encoding are detected.
    cofactor : float
        FCS: values become ``arcsinh(value / cofactor)``.
    **options
        The keywords above, or the ``recipe`` of another Dataset.

    Returns
    -------
    Dataset
    """
    settings, paths = Options(**options), _files(as_paths(path), format)
    found = [_read_one(one, format, settings) for one in paths]
    with errors_naming(paths[0]):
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
        with errors_naming(paths[0]):
            if (format or detect_format(paths[0])) == "fcs":
                return files_of(paths[0], "fcs")
    return paths


def _read_one(path: Path, format: str | None, options: Options) -> Table | Dataset:
    with _rereadable(path) as file, errors_naming(path):
        format = check.choice("format", format or detect_format(file), *FORMATS)
        found: Table | Dataset = reader_of(format)(file, before_transposing(options))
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


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """Gives every complaint about a file's content one type, and the file's name."""
    try:
        yield
    except MemoryError as error:
        if type(error) is MemoryError and error.args:
            raise
        raise MemoryError(f"{path} does not fit in memory. Split it into smaller files.") from error
    except ImportError, PermissionError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        cause = str(error).strip() or type(error).__name__
        if cause.startswith((f"{path.name} is ", f"{path.name} holds ")):
            cause = "it" + cause.removeprefix(path.name)
        raise ValueError(f"{path}: {cause}") from error
