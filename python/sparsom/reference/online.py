"""Online training: each step shows one row ``x``, and every unit moves a share ``b`` toward it.

    w_k <- (1 - b_k) w_k + b_k x

On a map, ``b_k`` is the learning rate times ``h(winner, k)``. Both forms below give the same
weights. They return them with the distance from each step's row to its winner.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from sparsom.reference.basics import Array, Indices, Matrix, dense_row
from sparsom.reference.metric import direct_distances, from_dots, prepare, scale, trains

#: Gives every ``b_k`` from the number of the step and the row's distances to the units.
Pull = Callable[[int, Array], Array]

SMALLEST_SCALE = 1e-9


def online_plain(
    X: Matrix, codebook: Array, order: Indices, pull: Pull, metric: str = "euclidean"
) -> tuple[Array, Array]:
    """The rule as written. A step costs the whole width of the data for every unit."""
    X, w = prepare(X, metric), prepare(codebook, metric)
    errors = np.ones(len(order))
    for step in np.flatnonzero(trains(X, metric)[order]).tolist():
        x = dense_row(X, order[step])
        distances = direct_distances(x, w, metric)
        errors[step] = distances.min()
        b = pull(step, distances)[:, None]
        w = np.where(np.isnan(x), w, (1 - b) * w + b * x)
        w *= scale((w**2).sum(axis=1), metric)[:, None]
    return w, errors


def online_rescaling(
    X: Matrix, codebook: Array, order: Indices, pull: Pull, metric: str = "euclidean"
) -> tuple[Array, Array]:
    """The same rule at the cost of the row's non-zeros (Natarajan, 1997; Melka & Mariage, 2017).

    Keep ``w_k = g_k z_k``. Multiplying a unit by ``1 - b`` then changes one number, ``g_k``, and
    adding ``b x`` changes ``z_k`` only where ``x`` is not zero. No value may be missing.
    """
    X, z = sparse.csr_array(prepare(X, metric)), prepare(codebook, metric).copy()
    g, norms = np.ones(len(z)), (z**2).sum(axis=1)
    errors = np.ones(len(order))
    for step in np.flatnonzero(trains(X, metric)[order]).tolist():
        entries = slice(X.indptr[order[step]], X.indptr[order[step] + 1])
        columns, x = X.indices[entries], X.data[entries]

        dots = g * (z[:, columns] * x).sum(axis=1)
        distances, _ = from_dots(dots, x @ x, norms, norms, metric)
        errors[step] = distances.min()
        b = pull(step, distances)

        norms = (1 - b) ** 2 * norms + b**2 * (x @ x) + 2 * b * (1 - b) * dots
        g = (1 - b) * g
        small = g < SMALLEST_SCALE  # rescale before dividing by g, which b = 1 makes 0
        z[small] *= g[small, None]
        g[small] = 1
        z[:, columns] += np.outer(b / g, x)
        norms[small] = (z[small] ** 2).sum(axis=1)  # the running norms drift, so refresh them
        factor = scale(norms, metric)
        g, norms = factor * g, factor**2 * norms
    return g[:, None] * z, errors
