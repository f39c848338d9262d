"""Keeps only the columns that the data uses, so that the others cost nothing."""

import numpy as np
from scipy import sparse

from sparsom._data.rows import density
from sparsom._support.arithmetic import slices
from sparsom._types import Indices, Matrix

#: Data below this share of non-zeros loses its unused columns, and its batch maps are sparse.
#: For denser data, either would cost more than it gains.
SPARSE_BELOW_DENSITY = 0.1
_CHUNK = 1 << 20


def to_csr(matrix: Matrix) -> Matrix:
    if sparse.issparse(matrix):
        return matrix
    # By parts, as SciPy's conversion takes several times the memory of its result.
    parts = slices(len(matrix), _CHUNK // matrix.shape[1])
    return sparse.vstack([sparse.csr_array(matrix[part]) for part in parts], format="csr")


def _table_pays(width: int, lookups: int) -> bool:
    """Whether a table with an entry for each column beats sorting or searching."""
    return width <= 16 * lookups


def used_columns(matrix: Matrix, known_density: float | None = None) -> Indices:
    """The columns to give weights, ascending. There is always at least one."""
    width = matrix.shape[1]
    if (density(matrix) if known_density is None else known_density) >= SPARSE_BELOW_DENSITY:
        return np.arange(width)
    if not sparse.issparse(matrix):
        used = np.flatnonzero(matrix.any(axis=0))
    elif _table_pays(width, matrix.nnz):
        seen = np.zeros(width, dtype=bool)
        for part in slices(matrix.nnz, _CHUNK):
            seen[matrix.indices[part].astype(np.intp)] = True
        used = np.flatnonzero(seen)
    else:
        used = np.unique(matrix.indices).astype(np.intp)
    return used if len(used) else np.arange(1)


def keep_columns(matrix: Matrix, columns: Indices) -> tuple[Matrix, Matrix | None]:
    """The matrix in these columns alone, and its entries in other columns, if it has any."""
    n_rows, width = matrix.shape
    if len(columns) == width:
        return matrix, None
    matrix = to_csr(matrix)
    places = _places(matrix.indices, columns, width)
    if not matrix.nnz or places.min() >= 0:
        shape = (n_rows, len(columns))
        return sparse.csr_array((matrix.data, places, matrix.indptr), shape=shape), None
    kept, dropped = places >= 0, np.flatnonzero(places < 0)
    dropped_starts = np.searchsorted(dropped, matrix.indptr).astype(matrix.indptr.dtype)
    inside = (matrix.data[kept], places[kept], matrix.indptr - dropped_starts)
    outside = (matrix.data[dropped], matrix.indices[dropped], dropped_starts)
    return (
        sparse.csr_array(inside, shape=(n_rows, len(columns))),
        sparse.csr_array(outside, shape=matrix.shape),
    )


def _places(indices: Indices, columns: Indices, width: int) -> Indices:
    """Where each index is among ``columns``, or -1."""
    if not _table_pays(width, len(indices)):
        found = np.searchsorted(columns, indices).clip(max=len(columns) - 1)
        return np.where(columns[found] == indices, found, -1).astype(np.int32)
    table = np.full(width, -1, dtype=np.int32)
    table[columns] = np.arange(len(columns))
    places = np.empty(len(indices), dtype=np.int32)
    for part in slices(len(indices), _CHUNK):
        table.take(indices[part], out=places[part], mode="clip")
    return places
