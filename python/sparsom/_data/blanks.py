"""Rows and columns that say nothing. Both are found without a pass over ordinary data."""

import numpy as np
from scipy import sparse

from sparsom._data.rows import values_of, with_values
from sparsom._metric import Metric
from sparsom._support.arithmetic import slices
from sparsom._types import Array, Indices, Matrix

#: This many columns of a dense matrix are looked at before whole rows are.
_TRIAL_COLUMNS = 16
_VALUES_AT_ONCE = 1 << 20


def blank_columns(matrix: Matrix) -> Indices:
    """The columns that are missing in every row."""
    if sparse.issparse(matrix):
        first = slice(*matrix.indptr[:2])
        candidates = matrix.indices[first][np.isnan(matrix.data[first])].astype(np.intp)
    else:
        candidates = np.flatnonzero(np.isnan(matrix[:1]))
    if not len(candidates):
        return np.arange(0)
    some = matrix[:, candidates]
    gaps = with_values(some, np.isnan(values_of(some))).sum(axis=0)
    return np.asarray(candidates[gaps == matrix.shape[0]])


def blank_rows(matrix: Matrix, metric: Metric) -> Indices:
    """The rows without any value; and if only directions count, those without a direction."""

    def is_blank(values: Array) -> Array:
        return np.asarray(~(abs(values) > 0) if metric.has_unit_length else np.isnan(values))

    width = matrix.shape[1]
    if sparse.issparse(matrix):
        sizes = np.diff(matrix.indptr)
        rows = np.flatnonzero(sizes if metric.has_unit_length else sizes == width)
        rows = rows[np.isnan(matrix.data[matrix.indptr[rows]])]
        if len(rows):
            some = matrix[rows]
            rows = rows[with_values(some, np.isnan(some.data)).sum(axis=1) == sizes[rows]]
        return np.union1d(rows, np.flatnonzero(sizes == 0)) if metric.has_unit_length else rows
    rows = np.flatnonzero(is_blank(matrix[:, width // 2]))
    if not len(rows):
        return rows
    for column in range(0, width, width // _TRIAL_COLUMNS + 1):
        rows = rows[is_blank(matrix[rows, column])]
    parts = (rows[part] for part in slices(len(rows), _VALUES_AT_ONCE // width))
    return np.concatenate([rows[:0], *(part[is_blank(matrix[part]).all(axis=1)] for part in parts)])
