"""What a fitted map says about its units."""

from typing import Any

import numpy as np
from scipy import sparse

from sparsom._data.rows import slices, squared_lengths, values_of
from sparsom._model.network import Network
from sparsom._support import parameters as check
from sparsom._support.machine import require_memory
from sparsom._types import Array, Data, Indices, Matrix
from sparsom.grid import Grid
from sparsom.reference.search import inverse

_CACHED_VALUES = 1 << 17


def u_matrix(network: Network, grid: Grid) -> Array:
    first, second = grid.edges()
    lines, distances = network.weights.T, np.zeros(len(first))
    # Neighbours are one of a few index offsets apart, and each offset is a plain subtraction.
    for offset in np.unique(second - first):
        edges = np.flatnonzero(second - first == offset)
        low, high = first[edges].min(), first[edges].max() + 1
        squared = np.zeros(high - low)
        for part in slices(len(lines), _CACHED_VALUES // (high - low)):
            difference = lines[part, low:high] - lines[part, low + offset : high + offset]
            squared += np.einsum("fk,fk->k", difference, difference)
        distances[edges] = squared[first[edges] - low]
    if network.metric == "cosine":
        has_direction = np.asarray(lines.any(axis=0))
        distances = np.where(has_direction[first] & has_direction[second], distances / 2, 1)
    else:
        distances = np.sqrt(distances)
    ends = np.concatenate([first, second])
    sums = np.bincount(ends, np.tile(distances, 2), grid.n_units)
    return sums * inverse(np.bincount(ends, minlength=grid.n_units))


def cluster_units(network: Network, grid: Grid, n_clusters: int) -> Indices:
    """Ward's method, merging only clusters that touch. Clusters are numbered by first unit."""
    from sklearn.cluster import AgglomerativeClustering

    if n_clusters == 1:
        return np.zeros(grid.n_units, dtype=np.int64)
    first, second = grid.edges()
    touching = sparse.coo_array((np.ones(len(first)), (first, second)), (grid.n_units,) * 2)
    ward = AgglomerativeClustering(n_clusters, connectivity=touching)
    _, first_units, labels = np.unique(
        ward.fit_predict(_coordinates(network.weights)), return_index=True, return_inverse=True
    )
    return np.argsort(np.argsort(first_units))[labels]


def _coordinates(weights: Array) -> Array:
    """Points with the same distances as the units, in no more dimensions than there are units."""
    n_units, width = weights.shape
    require_memory(40 * n_units * min(n_units, width), "Clustering the units", "Use a smaller map.")
    if width <= n_units:
        return weights.astype(np.float64)
    products = np.zeros((n_units, n_units))
    for part in slices(width, 4096):
        centered = weights[:, part] - weights[:, part].mean(axis=0)
        products += centered @ centered.T
    variances, vectors = np.linalg.eigh(products)
    return np.asarray(vectors * np.sqrt(variances.clip(0)))


def label_codes(labels: Array) -> tuple[Array, Indices]:
    """The classes, sorted, and each row's place among them, or -1 where its label is missing."""
    if labels.dtype == object:
        # pandas' NA is neither equal nor unequal to itself.
        same = [label is not None and label == label for label in labels]
        known = np.array([isinstance(equal, bool | np.bool_) and equal for equal in same], bool)
    else:
        known = labels == labels
    codes = np.full(len(labels), -1)
    classes, codes[known] = np.unique(labels[known], return_inverse=True)
    return classes, codes


def label_counts(
    units: Indices, n_units: int, codes: Indices, n_labels: int, weights: Array | None = None
) -> Any:
    """A sparse ``(units, labels)`` table of how many rows each unit has of each label."""
    weights = np.ones(len(units)) if weights is None else weights
    return sparse.csr_array((weights, (units, codes)), shape=(n_units, n_labels))


def summarize(units: Indices, n_units: int, values: Data, statistic: str | None) -> Array:
    values = values.toarray() if sparse.issparse(values) else np.asarray(values)
    if values.shape not in ((len(units),), (len(units), 1)):
        raise ValueError(f"Expected one value for each of {len(units)} rows, not {values.shape}.")
    values = values.ravel()
    if statistic is None:
        statistic = "mean" if values.dtype.kind in "biuf" else "majority"
    check.choice("statistic", statistic, "mean", "median", "min", "max", "sum", "std", "majority")
    if statistic == "majority":
        labels, codes = label_codes(values)
        counts = label_counts(units[codes >= 0], n_units, codes[codes >= 0], len(labels) + 1)
        commonest = np.where(counts.sum(axis=1) > 0, counts.argmax(axis=1), -1)
        return np.array(
            [*(labels if labels.dtype.kind in "mM" else labels.tolist()), None], object
        )[commonest]

    from scipy.stats import binned_statistic

    values, result = values.astype(np.float64), np.full(n_units, np.nan)
    known = ~np.isnan(values)
    if known.any():
        by_unit = binned_statistic(units[known], values[known], statistic, np.arange(n_units + 1))
        result[units[known]] = by_unit.statistic[units[known]]
    return result


def impute(network: Network, matrix: Matrix, winners: Indices) -> Matrix:
    filled = matrix.copy()
    gaps = np.isnan(values_of(filled))
    rows, columns = [at[gaps] for at in filled.tocoo().coords] if gaps.ndim == 1 else gaps.nonzero()
    places = np.searchsorted(network.columns, columns).clip(max=len(network.columns) - 1)
    guesses = network.weights[winners[rows], places] * (network.columns[places] == columns)
    if network.metric == "cosine":
        # A unit has length 1, so stretch it to match the row in the features that the row has.
        present = 1 - np.bincount(rows, guesses.astype(np.float64) ** 2, len(winners))
        stretch = np.sqrt(squared_lengths(matrix) * inverse(np.where(present > 1e-6, present, 0)))
        guesses = guesses * stretch[rows]
    values_of(filled)[gaps] = guesses
    return filled
