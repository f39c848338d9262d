"""The rank network and similarity space (Maiorana, 2008, after Faro, Giordano & Maiorana, 2005).

The network has one unit for each class, and no grid. It trains online like a map, but a unit's
pull depends on its rank by distance to the row.
"""

import numpy as np
from scipy import sparse

from sparsom.reference.basics import Array, Matrix, inverse


def rank_influence(distances: Array, n_ranks: int) -> Array:
    """``1 / q^2`` for the unit of rank ``q``, up to ``n_ranks``. Ties rank by index."""
    best = np.argsort(distances, kind="stable")[:n_ranks]
    influence = np.zeros(len(distances))
    influence[best] = 1 / np.arange(1, len(best) + 1) ** 2
    return influence


def min_similarity(
    X: Matrix, known: Matrix, n_neighbors: int, divisor: float | None = 1.0
) -> Matrix:
    """``S[i, j] = sum_f min(X[i, f], known[j, f])``, for non-negative sparse matrices.

    Each row keeps its ``n_neighbors`` largest entries, divided by ``divisor`` or by their sum.
    """
    X, by_feature = sparse.csr_array(X), sparse.csr_array(known.T)
    rows = []
    for start, end in zip(X.indptr[:-1], X.indptr[1:], strict=True):
        shared = by_feature[X.indices[start:end]].tocoo()  # only these features can add anything
        smaller = np.minimum(shared.data, X.data[start:end][shared.row])
        row = np.bincount(shared.col, smaller, minlength=known.shape[0]).astype(float)
        row[np.argsort(-row, kind="stable")[n_neighbors:]] = 0
        rows.append(sparse.csr_array([row * inverse(np.array(divisor or row.sum()))]))
    return sparse.vstack(rows, format="csr")
