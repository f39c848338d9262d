"""How far each row is from each unit, and which units are nearest."""

from typing import Any

import numpy as np
from scipy import sparse

from sparsom._types import Array, Indices, Matrix, Metric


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


def unit_length(X: Matrix) -> Matrix:
    """Each row scaled to length 1. A row of zeros stays as it is."""
    filled, _ = split_missing(X)
    return sparse.diags_array(inverse(np.sqrt((filled**2).sum(axis=1)))) @ X


def direct_distances(x: Array, codebook: Array, metric: Metric) -> Array:
    """From one dense row to each unit, by the definition, over the features that the row has."""
    present = ~np.isnan(x)
    x, weights = x[present], codebook[:, present]
    if metric == "cosine":
        lengths = np.linalg.norm(weights, axis=1) * np.linalg.norm(x)
        return np.asarray(np.clip(1 - (weights * x).sum(axis=1) * inverse(lengths), 0, 2))
    return np.asarray(np.linalg.norm(weights - x, axis=1))


def distances(X: Matrix, codebook: Array, metric: Metric = "euclidean") -> Array:
    """``(rows, units)`` distances: ``|x - w|``, or ``1 - cos``.

    ``|x - w|^2 = |x|^2 + |w|^2 - 2 x.w``, and ``x.w`` needs only the non-zeros of ``x``.
    """
    filled, missing = split_missing(X)
    squares = codebook**2
    dots = filled @ codebook.T
    row_norms = (filled**2).sum(axis=1)[:, None]
    whole_norms = squares.sum(axis=1)
    unit_norms = np.maximum(whole_norms - missing @ squares.T, 0)

    if metric == "cosine":
        result: Array = np.clip(1 - dots * inverse(np.sqrt(row_norms) * np.sqrt(unit_norms)), 0, 2)
        cancelled = unit_norms < 1e-6 * whole_norms
    else:
        result = np.sqrt(np.maximum(row_norms + unit_norms - 2 * dots, 0))
        cancelled = result**2 < 1e-6 * (row_norms + whole_norms)

    # A small difference of large terms is mostly rounding, so measure those pairs directly.
    for i in np.flatnonzero(cancelled.any(axis=1)):
        result[i, cancelled[i]] = direct_distances(dense_row(X, i), codebook[cancelled[i]], metric)
    return result


def nearest(distances: Array, count: int = 1) -> Indices:
    """Each row's ``count`` nearest units, nearest first. The lowest index wins a tie."""
    return np.argsort(distances, axis=1, kind="stable")[:, :count]
