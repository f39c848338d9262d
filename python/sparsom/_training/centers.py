"""Finds out whether a small map has about one unit for each of some far-apart clusters.

Ordinary training fails there. A unit between two clusters is held in place by its neighbours and
never wins a row, while another one serves two clusters. Even from a perfect start, the
neighbourhood drags units off their own clusters.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sparsom._data.rows import as_trained, membership, squared_lengths, to_dense
from sparsom._metric import Metric
from sparsom._support.arithmetic import inverse
from sparsom._training.principal import fill_missing, main_directions, one_blas_thread
from sparsom._types import Array, Indices, Matrix

_STEPS = 3
#: Clusters are far apart from this many times the sum of their radii on. The parts of an evenly
#: filled line are at 1.7, and those of any wider shape are nearer.
_FAR = 2.0
#: Fewer rows are strays, and no cluster.
_LEAST_ROWS = 5
#: With fewer clusters for each unit, the map has units to spare for the borders between them.
_CLUSTERS_PER_UNIT = 0.7


def far_centers(sample: Matrix, weights: Array, places: Array, metric: Metric) -> Matrix | None:
    """A centre for each unit, if the rows are such clusters. ``places`` is ``(2, units)``."""
    n_units = places.shape[1]
    with one_blas_thread():
        sample = fill_missing(as_trained(sample, metric), weights)
        # Centred, so that expanded distances keep their digits.
        rows = sample if sparse.issparse(sample) else sample - sample.mean(axis=0)
        norms = squared_lengths(rows)
        labels, farthest = _farthest_first(rows, norms, n_units)
        # Once every far cluster has a seed, the farthest row is suddenly much nearer.
        if farthest[-1] * _FAR > farthest[int(_CLUSTERS_PER_UNIT * n_units) // 2]:
            return None
        for _ in range(_STEPS):
            squared = _squared_distances(rows, norms, _means(rows, weights, labels, n_units))
            squared[:, np.bincount(labels, minlength=n_units) == 0] = np.inf
            labels = squared.argmin(axis=1)
        sizes = np.bincount(labels, minlength=n_units)
        if not sizes.all():
            return None
        centers = _means(rows, weights, labels, n_units)
        errors = _squared_distances(rows, norms, centers)[np.arange(len(labels)), labels]
        radii = np.sqrt(np.bincount(labels, weights * errors) / np.bincount(labels, weights))
        if _count_far_clusters(centers, radii, sizes) < _CLUSTERS_PER_UNIT * n_units:
            return None
        return _means(sample, weights, labels, n_units)[_order_on_grid(centers, places)]


def _squared_distances(rows: Matrix, norms: Array, centers: Matrix) -> Array:
    dots = to_dense(rows @ centers.T)
    return np.asarray((norms[:, None] + squared_lengths(centers) - 2 * dots).clip(0))


def _farthest_first(rows: Matrix, norms: Array, count: int) -> tuple[Indices, list[float]]:
    """Each row's seed, and after each seed the largest squared distance to any.

    No far cluster gets a second seed before every other has its first.
    """
    farthest = []
    labels, nearest = np.zeros(len(norms), np.int64), np.full(len(norms), np.inf)
    for label in range(count):
        seed = int(nearest.argmax())
        squared = norms + norms[seed] - 2 * (rows @ to_dense(rows[seed : seed + 1])[0])
        labels[squared < nearest] = label
        nearest = np.minimum(nearest, squared)
        farthest.append(float(nearest.max()))
    return labels, farthest


def _means(rows: Matrix, weights: Array, labels: Indices, count: int) -> Matrix:
    shares = weights * inverse(np.bincount(labels, weights, count))[labels]
    return membership(labels, shares, count) @ rows


def _count_far_clusters(centers: Matrix, radii: Array, sizes: Indices) -> int:
    apart = np.sqrt(_squared_distances(centers, squared_lengths(centers), centers))
    _, clusters = connected_components(apart <= _FAR * (radii[:, None] + radii), directed=False)
    return int(np.count_nonzero(np.bincount(clusters, sizes) >= _LEAST_ROWS))


def _order_on_grid(centers: Matrix, places: Array) -> Indices:
    """Each unit's centre, so that the grid follows their two main directions."""
    from scipy.optimize import linear_sum_assignment

    equal, rng = np.ones(centers.shape[0]), np.random.default_rng(0)
    directions = main_directions(centers, equal, 2, _STEPS, rng)[1]
    fit = (centers @ directions @ places[: directions.shape[1]]).T
    return np.asarray(linear_sum_assignment(fit, maximize=True)[1])
