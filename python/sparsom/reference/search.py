"""How far each row is from each unit, and which units are nearest."""

import numpy as np

from sparsom.reference.basics import Array, Indices, Matrix, dense_row, inverse, split_missing
from sparsom.reference.metric import direct_distances, from_dots

__all__ = ["direct_distances", "distances", "inverse", "nearest", "split_missing"]


def distances(X: Matrix, codebook: Array, metric: str = "euclidean") -> Array:
    """``(rows, units)`` distances: ``|x - w|``, or ``1 - cos``.

    ``|x - w|^2 = |x|^2 + |w|^2 - 2 x.w``, and ``x.w`` needs only the non-zeros of ``x``.
    """
    filled, missing = split_missing(X)
    squares = codebook**2
    dots = filled @ codebook.T
    row_norms = (filled**2).sum(axis=1)[:, None]
    whole_norms = squares.sum(axis=1)
    unit_norms = np.maximum(whole_norms - missing @ squares.T, 0)  # over the row's features
    result, cancelled = from_dots(dots, row_norms, unit_norms, whole_norms, metric)

    # A small difference of large terms is mostly rounding, so measure those pairs directly.
    for i in np.flatnonzero(cancelled.any(axis=1)):
        result[i, cancelled[i]] = direct_distances(dense_row(X, i), codebook[cancelled[i]], metric)
    return result


def nearest(distances: Array, count: int = 1) -> Indices:
    """Each row's ``count`` nearest units, nearest first. The lowest index wins a tie."""
    return np.argsort(distances, axis=1, kind="stable")[:, :count]
