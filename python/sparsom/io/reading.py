"""Picks the reader for a file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from sparsom._support import parameters as check
from sparsom._support.files import PathLike
from sparsom._support.machine import require_memory
from sparsom._types import Matrix
from sparsom.io.columns import positions
from sparsom.io.dataset import AFFORDABLE_SIZE, SIZE_PER_VALUE, Dataset, Options, is_hollow, opened

#: For each format: its reader, and its suffixes.
FORMATS = {
    "libsvm": ("libsvm.read_libsvm", ".svm .libsvm .svmlight"),
    "mtx": ("matrices.read_matrix_market", ".mtx .mm"),
    "npy": ("matrices.read_npy", ".npy"),
    "npz": ("matrices.read_npz", ".npz"),
    "h5ad": ("matrices.read_h5ad", ".h5ad"),
    "csv": ("tables.read_delimited", ".csv .tsv .tab"),
    "parquet": ("tables.read_parquet", ".parquet .pq"),
    "text": ("text.read_documents", ""),
}
COMPRESSED = (".gz", ".bz2", ".xz", ".zst")


def read(path: PathLike, format: str | None = None, **options: Any) -> Dataset:
    """Read a data file, or a folder of text files.

    Parameters
    ----------
    format : "libsvm", "mtx", "npy", "npz", "h5ad", "csv", "parquet" or "text"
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
    feature_names
        Take these columns, in this order.
    encoding, separator, decimal, header
        Text files and CSV. All but the encoding are detected.
    """
    path, settings = Path(path), Options(**options)
    path.stat()
    with naming(path):
        format = check.choice("format", format or detect_format(path), *FORMATS)
        module, reader = FORMATS[format][0].split(".")
        data: Dataset = getattr(import_module(f"sparsom.io.{module}"), reader)(path, settings)
        if 0 in data.X.shape:
            raise ValueError("it holds no data.")
        return conform(data, settings)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Gives every complaint about a file's content one type, and the file's name."""
    try:
        yield
    except (MemoryError, ImportError, PermissionError):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise ValueError(f"{path}: {str(error).strip() or type(error).__name__}") from error


def conform(data: Dataset, options: Options) -> Dataset:
    """Brings what a reader found to the wanted orientation, columns and type."""
    if options.transpose:
        data = Dataset(data.X.T, None, data.row_names, data.feature_names, recipe=data.recipe)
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


def detect_format(path: Path) -> str:
    if path.is_dir():
        return "text"
    suffix = (path.with_suffix("") if path.suffix.lower() in COMPRESSED else path).suffix.lower()
    for format, (_, suffixes) in FORMATS.items():
        if suffix in suffixes.split():
            return format
    if suffix in (".xls", ".xlsx", ".ods", ".json", ".jsonl", ".pdf", ".docx", ".zip", ".h5"):
        raise ValueError(f"{suffix} files are not read. Save the data as CSV or as plain text.")
    with opened(path) as file:
        start = file.read(1 << 16).replace(b"\0", b"")
    if b"%%matrixmarket" in start[:20].lower():
        return "mtx"
    words = re.findall(rb"[^\s,;|]+", re.sub(rb"#[^\r\n]*", b"", start))
    entries = sum(bool(re.fullmatch(rb"-?\d+:\S*", word)) for word in words)
    numbers = sum(bool(re.fullmatch(rb'"?[-+]?[\d.]+([eE][-+]?\d+)?"?', word)) for word in words)
    if 3 * (entries + numbers) <= len(words):
        return "text"
    return "libsvm" if 10 * entries > numbers else "csv"
