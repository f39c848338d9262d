"""Online training: each step shows one row ``x``, and every unit moves a share ``b`` toward it.

    w_k <- (1 - b_k) w_k + b_k x

On a map, ``b_k`` is the learning rate times ``h(winner, k)``. Both forms below give the same
weights. They return them with the distance from each step's row to its winner.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from sparsom._types import Array, Indices, Matrix, Metric
from sparsom.reference.search import dense_row, direct_distances, inverse, unit_length

#: Gives every ``b_k`` from the number of the step and the row's distances to the units.
Pull = Callable[[int, Array], Array]

SMALLEST_SCALE = 1e-9


def online_plain(
    X: Matrix, codebook: Array, order: Indices, pull: Pull, metric: Metric = "euclidean"
) -> tuple[Array, Array]:
    """The rule as written. A step costs the whole width of the data for every unit."""
    cosine = metric == "cosine"
    X, w = (unit_length(X), unit_length(codebook)) if cosine else (X, codebook)
    errors = np.ones(len(order))
    for step, i in enumerate(order):
        x = dense_row(X, i)
        if cosine and not np.nan_to_num(x).any():
            continue  # no direction, no training
        distances = direct_distances(x, w, metric)
        errors[step] = distances.min()
        b = pull(step, distances)[:, None]
        w = np.where(np.isnan(x), w, (1 - b) * w + b * x)
        if cosine:
            w = w * inverse(np.linalg.norm(w, axis=1, keepdims=True))
    return w, errors


def online_rescaling(
    X: Matrix, codebook: Array, order: Indices, pull: Pull, metric: Metric = "euclidean"
) -> tuple[Array, Array]:
    """The same rule at the cost of the row's non-zeros (Natarajan, 1997; Melka & Mariage, 2017).

    Keep ``w_k = g_k z_k``. Multiplying a unit by ``1 - b`` then changes one number, ``g_k``, and
    adding ``b x`` changes ``z_k`` only where ``x`` is not zero. No value may be missing.
    """
    cosine = metric == "cosine"
    X, z = (unit_length(X), unit_length(codebook)) if cosine else (X, codebook.copy())
    X, g, norms = sparse.csr_array(X), np.ones(len(z)), (z**2).sum(axis=1)
    errors = np.ones(len(order))
    for step, i in enumerate(order):
        entries = slice(X.indptr[i], X.indptr[i + 1])
        columns, x = X.indices[entries], X.data[entries]
        if cosine and not x.any():
            continue

        dots = g * (z[:, columns] * x).sum(axis=1)
        distances = 1 - dots if cosine else np.sqrt(np.maximum(x @ x + norms - 2 * dots, 0))
        errors[step] = distances.min()
        b = pull(step, distances)

        norms = (1 - b) ** 2 * norms + b**2 * (x @ x) + 2 * b * (1 - b) * dots
        g = (1 - b) * g
        small = g < SMALLEST_SCALE  # rescale before dividing by g, which b = 1 makes 0
        z[small] *= g[small, None]
        g[small] = 1
        z[:, columns] += np.outer(b / g, x)
        norms[small] = (z[small] ** 2).sum(axis=1)  # the running norms drift, so refresh them
        if cosine:
            g, norms = g * inverse(np.sqrt(np.maximum(norms, 0))), np.where(norms > 0, 1.0, 0.0)
    return g[:, None] * z, errors
