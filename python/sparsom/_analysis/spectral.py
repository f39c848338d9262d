"""Normalised cuts of a graph, and how clear each of them is."""

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import cdist

from sparsom._data.rows import membership
from sparsom._support.arithmetic import inverse
from sparsom._training.principal import one_blas_thread
from sparsom._types import Indices, Matrix

#: A larger graph has its closest nodes pooled first, so that time and memory stay bounded.
_MOST_NODES = 1000
#: Eigenvalues below this all stand for a clean break.
_CLEAN_BREAK = 1e-3
_LLOYD_STEPS = 30


class Spectrum:
    """The smallest eigenvalues of a graph's normalised Laplacian, for up to ``most`` clusters."""

    def __init__(self, graph: Matrix, most: int) -> None:
        graph, self._pools = _pooled(graph, max(_MOST_NODES, 2 * most))
        ties, count = graph.toarray(), min(most + 1, graph.shape[0])
        self._volumes = ties.sum(axis=1)
        scales = inverse(np.sqrt(self._volumes))
        laplacian = np.eye(len(ties)) - ties * scales * scales[:, None]
        with one_blas_thread():
            values, self._vectors = linalg.eigh(laplacian, subset_by_index=(0, count - 1))
        self._values = values.clip(0) + _CLEAN_BREAK

    def clarity(self, count: int) -> float:
        """How much dearer the next cut is than the last one that makes ``count`` clusters.

        In data without clusters, the log of that ratio falls as the count grows. The square root
        makes up for part of this, so that clusters within clusters get their chance.
        """
        if count >= len(self._values):
            return 0.0
        return float(np.log(self._values[count] / self._values[count - 1]) * count**0.5)

    def cut(self, count: int) -> Indices:
        """A cluster for each node. None is empty, and nothing is drawn at random."""
        vectors = self._vectors[:, :count]
        points = vectors * inverse(np.linalg.norm(vectors, axis=1))[:, None]
        with one_blas_thread():
            # Pivoting picks one typical node for each cluster (Damle, Minden & Ying, 2019).
            seeds = linalg.qr(vectors.T, mode="r", pivoting=True)[1][:count]
            left, _, right = np.linalg.svd(points[seeds].T)
            labels = abs(points @ (left @ right)).argmax(axis=1)
        labels[seeds] = np.arange(count)
        for _ in range(_LLOYD_STEPS):
            members = membership(labels, self._volumes)
            means = members @ points * inverse(members.sum(axis=1))[:, None]
            nearest = cdist(points, means, "sqeuclidean").argmin(axis=1)
            if np.array_equal(nearest, labels) or len(np.unique(nearest)) < count:
                break
            labels = nearest
        return np.asarray(labels[self._pools])


def _pooled(graph: Matrix, most: int) -> tuple[Matrix, Indices]:
    """A graph of about ``most`` nodes if ties allow it, and each node's place in it."""
    pools = np.arange(graph.shape[0])
    while (size := graph.shape[0]) > most:
        volumes, ties = graph.sum(axis=1), sparse.triu(graph, 1, format="coo")
        # For their volumes, so that small nodes go first and pools grow evenly.
        order = np.argsort(-ties.data / (volumes[ties.row] * volumes[ties.col]), kind="stable")
        partner, is_taken, wanted = np.arange(size), bytearray(size), size - most
        order = order[: 2 * size]
        for first, second in zip(ties.row[order].tolist(), ties.col[order].tolist(), strict=True):
            if wanted and not (is_taken[first] or is_taken[second]):
                partner[second], is_taken[first], is_taken[second] = first, True, True
                wanted -= 1
        if wanted == size - most:
            break
        labels = np.unique(partner, return_inverse=True)[1]
        members = membership(labels, np.ones(size))
        graph, pools = sparse.csr_array(members @ graph @ members.T), labels[pools]
    return graph, pools
