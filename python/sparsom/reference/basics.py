"""Type names and small helpers. Those for rows treat dense and sparse ones alike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type Array = NDArray[Any]
type Indices = NDArray[np.integer[Any]]
type Matrix = Any  #: a two-dimensional NumPy array or a SciPy CSR array

#: A total below this is too near underflow to divide by, and counts as no row at all.
FAINT = 1e-280


def split_missing(X: Matrix) -> tuple[Matrix, Matrix]:
    """``X`` with 0 in place of NaN, and a sparse matrix that is 1 in those places."""
    if not sparse.issparse(X):
        return np.nan_to_num(X), sparse.csr_array(np.isnan(X), dtype=float)
    filled, missing = sparse.csr_array(X, copy=True), sparse.csr_array(X, copy=True)
    filled.data, missing.data = np.nan_to_num(X.data), np.isnan(X.data).astype(float)
    missing.eliminate_zeros()
    return filled, missing


def dense_row(X: Matrix, i: int | np.integer[Any]) -> Array:
    row: Array = X[[i]].toarray()[0] if sparse.issparse(X) else X[i]
    return row


def inverse(values: Array) -> Array:
    """``1 / values``, and 0 where there is nothing to divide by."""
    result: Array = np.divide(1.0, values, out=np.zeros(np.shape(values)), where=values > 0)
    return result


def one_of(value: str, *choices: str) -> str:
    if value not in choices:
        raise ValueError(f"Expected one of {choices}, not {value!r}.")
    return value
