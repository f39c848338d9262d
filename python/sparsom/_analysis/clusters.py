"""Groups of units."""

import numpy as np
from scipy import sparse

from sparsom._codebook.codebook import Codebook
from sparsom._support.machine import require_memory
from sparsom._types import Array, Indices
from sparsom.grid import Grid


def cluster_units(points: Array, grid: Grid, n_clusters: int) -> Indices:
    """Ward's method, merging only clusters that touch. Clusters are numbered by first unit."""
    from sklearn.cluster import AgglomerativeClustering

    if n_clusters == 1:
        return np.zeros(grid.n_units, dtype=np.int64)
    first, second = grid.edges()
    touching = sparse.coo_array((np.ones(len(first)), (first, second)), (grid.n_units,) * 2)
    ward = AgglomerativeClustering(n_clusters, connectivity=touching)
    _, first_units, labels = np.unique(
        ward.fit_predict(points), return_index=True, return_inverse=True
    )
    return np.argsort(np.argsort(first_units))[labels]


def coordinates(codebook: Codebook) -> Array:
    """Points with the same distances as the units, in no more dimensions than there are units."""
    n_units, width = codebook.n_units, codebook.weights.n_features
    require_memory(40 * n_units * min(n_units, width), "Clustering the units", "Use a smaller map.")
    if width <= n_units:
        return np.vstack([block for _, block in codebook.feature_blocks()]).T.astype(np.float64)
    products = np.zeros((n_units, n_units))
    for _, block in codebook.feature_blocks():
        centered = block - block.mean(axis=1, keepdims=True)
        products += centered.T @ centered
    variances, vectors = np.linalg.eigh(products)
    return np.asarray(vectors * np.sqrt(variances.clip(0)))


def sketch(codebook: Codebook, width: int) -> Array:
    """Points in ``width`` dimensions, with nearly the same distances as the units."""
    n_features = codebook.weights.n_features
    if n_features <= width:
        return coordinates(codebook)
    rng = np.random.default_rng(0)
    signs = rng.choice([-1, 1], n_features).astype(codebook.dtype)
    at = (rng.integers(width, size=n_features), np.arange(n_features))
    hashing, points = sparse.csc_array((signs, at), (width, n_features)), np.zeros((1, 1))
    for part, block in codebook.feature_blocks():
        points = points + hashing[:, part] @ block
    return points.T
