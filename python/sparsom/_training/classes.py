"""Where a rank network starts.

A sample of rows is projected on its main directions, which removes
most of the noise of sparse rows, and Ward's method merges it from the bottom up.
"""

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.sparse.csgraph import connected_components

from sparsom._data.rows import as_trained, membership, to_dense
from sparsom._data.training_set import TrainingSet
from sparsom._metric import Metric
from sparsom._support.arithmetic import inverse
from sparsom._training.principal import (
    fill_missing,
    main_directions,
    one_blas_thread,
)
from sparsom._types import Array, Indices

SAMPLE_ROWS = 1000
DIRECTIONS = 32
#: Ward's method costs the square of its rows, so a larger sample is merged in parts.
_PART_ROWS = 2000


class ClassTree:
    def __init__(
        self, data: TrainingSet, most_classes: int, metric: Metric, rng: np.random.Generator
    ) -> None:
        size = min(max(SAMPLE_ROWS, 3 * most_classes), data.n_weighted)
        picked, weights = data.draw(size, rng)
        sample = data.with_rows(picked, lambda rows: rows)
        with one_blas_thread():
            sample = fill_missing(as_trained(sample, metric), weights)
            directions = main_directions(sample, weights, DIRECTIONS, 1, rng)[1]
            points = sample @ (directions * inverse(np.linalg.norm(directions, axis=0)))
        points = as_trained(points, metric)
        self._sample, self.size = sample, size
        merges = np.vstack([_merges(points, part) for part in _parts(points, np.arange(size))])
        self._merged = merges[np.argsort(merges[:, 2], kind="stable"), :2].astype(int)

    def cut(self, count: int) -> Indices:
        """The class of each sampled row, when there are ``count`` classes."""
        # SciPy's cut_tree takes longer than the training, and fcluster can miss the count.
        pairs = self._merged[: self.size - count]
        links = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (self.size,) * 2)
        return np.asarray(connected_components(links, directed=False)[1])

    def means(self, count: int) -> Array:
        members = membership(self.cut(count), np.ones(self.size))
        return np.asarray(to_dense(members @ self._sample) / members.sum(axis=1)[:, None])


def _parts(points: Array, rows: Indices) -> list[Indices]:
    """These rows, halved along their widest direction until each part is small."""
    if len(rows) <= _PART_ROWS:
        return [rows]
    ordered = rows[np.argsort(points[rows, points[rows].var(axis=0).argmax()], kind="stable")]
    return [part for half in np.array_split(ordered, 2) for part in _parts(points, half)]


def _merges(points: Array, rows: Indices) -> Array:
    """For each of Ward's merges of these rows: a row of either side, and the cost."""
    merges = linkage(points[rows], "ward")[:, :3] if len(rows) > 1 else np.zeros((0, 3))
    members = rows.tolist()
    for first in merges[:, 0].astype(int).tolist():
        members.append(members[first])
    merges[:, :2] = np.array(members)[merges[:, :2].astype(int)]
    return merges
