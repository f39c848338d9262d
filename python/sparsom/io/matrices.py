"""Matrix Market, NumPy, SciPy and AnnData files, each through its own library."""

import io
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import scipy.io
from scipy import sparse

from sparsom._data.validation import check_structure
from sparsom._support.extras import require
from sparsom._support.machine import require_memory
from sparsom._types import Matrix
from sparsom.io.columns import LABEL_NAMES, find_column
from sparsom.io.dataset import Dataset, Options, opened


def _checked(X: Any) -> Matrix:
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise ValueError(f"expected a table of real numbers, not {X.dtype} of shape {X.shape}.")
    if sparse.issparse(X):
        # It keeps its format, as CSR costs memory for each row, and it may yet be transposed.
        check_structure(X)
    return X


def read_matrix_market(path: Path, options: Options) -> Dataset:
    with opened(path) as file:
        content = file.read().removeprefix(b"\xef\xbb\xbf")
    entries = scipy.io.mminfo(io.BytesIO(content))[2]
    if entries > len(content):
        raise ValueError(f"its header promises {entries:,} values, more than the file can hold.")
    # SciPy would stop at a decimal comma without a word.
    if b"," in content[content.find(b"\n", content.rfind(b"\n%") + 1) :]:
        raise ValueError("it has commas among its numbers. Matrix Market uses blanks and points.")
    return Dataset(_checked(scipy.io.mmread(io.BytesIO(content + b"\n"))))


def read_npy(path: Path, options: Options) -> Dataset:
    if path.suffix.lower() == ".npy":
        return Dataset(_checked(np.load(path, mmap_mode="r")))
    with opened(path) as file:
        return Dataset(_checked(np.lib.format.read_array(io.BytesIO(file.read()))))


def read_npz(path: Path, options: Options) -> Dataset:
    with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as arrays:
        if "format" in arrays and "shape" in arrays:
            # The starts of a great many empty rows compress to almost nothing.
            with ZipFile(path) as archive:
                unpacked = sum(entry.file_size for entry in archive.infolist())
            require_memory(unpacked, f"Unpacking {path}", "Split it into smaller files.")
            return Dataset(_checked(sparse.load_npz(path)))
        names = {name.lower(): name for name in arrays}
        if len(names) != 1 and "x" not in names:
            raise ValueError(f"it holds {sorted(arrays)}. Name the data 'X', and any labels 'y'.")
        X = _checked(arrays[names.get("x", arrays.files[0])])
        labels = next((arrays[names[name]] for name in ("y", "labels") if name in names), None)
    if labels is not None and labels.shape != X.shape[:1]:
        raise ValueError(f"it has {len(X):,} rows, but labels of shape {labels.shape}.")
    return Dataset(X, labels)


def read_h5ad(path: Path, options: Options) -> Dataset:
    cells = require("anndata", "cells").read_h5ad(path)
    if cells.X is None:
        raise ValueError("it has no X matrix.")
    return describe_cells(cells, _checked(cells.X), options)


def describe_cells(cells: Any, X: Matrix, options: Options) -> Dataset:
    label = find_column(
        list(cells.obs), options.label_column, LABEL_NAMES, options.feature_names is None
    )
    labels = None
    if label is not None:
        column = cells.obs[label]
        labels = np.asarray(
            column.astype(object).where(column.notna(), None) if column.hasnans else column
        )
    genes, names = (np.asarray(index, dtype=object) for index in (cells.var_names, cells.obs_names))
    return Dataset(X, labels, genes, names, recipe={"label_column": label})
