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
from sparsom._support.machine import require_memory
from sparsom._training.principal import (
    fill_missing,
    main_directions,
    one_blas_thread,
)
from sparsom._types import Array, Indices

SAMPLE_ROWS = 1000
DIRECTIONS = 32


class ClassTree:
    def __init__(
        self, data: TrainingSet, most_classes: int, metric: Metric, rng: np.random.Generator
    ) -> None:
        size = min(max(SAMPLE_ROWS, 3 * most_classes), data.n_weighted)
        require_memory(16 * size**2, f"A start for {most_classes:,} classes", "Use init='samples'.")
        picked, weights = data.draw(size, rng)
        sample = data.with_rows(picked, lambda rows: rows)
        with one_blas_thread():
            sample = fill_missing(as_trained(sample, metric), weights)
            directions = main_directions(sample, weights, DIRECTIONS, 1, rng)[1]
            points = sample @ (directions * inverse(np.linalg.norm(directions, axis=0)))
        points = as_trained(points, metric)
        self._sample, self.size = sample, size
        self._merged = linkage(points, "ward")[:, :2] if size > 1 else np.zeros((0, 2))

    def cut(self, count: int) -> Indices:
        """The class of each sampled row, when there are ``count`` classes."""
        # SciPy's cut_tree takes longer than the training, and fcluster can miss the count.
        children = self._merged[: self.size - count].astype(int).ravel()
        parents = self.size + np.arange(len(children)) // 2
        links = sparse.coo_array(
            (np.ones(len(children)), (children, parents)), (2 * self.size,) * 2
        )
        return np.asarray(connected_components(links, directed=False)[1][: self.size])

    def means(self, count: int) -> Array:
        members = membership(self.cut(count), np.ones(self.size))
        return np.asarray(to_dense(members @ self._sample) / members.sum(axis=1)[:, None])
