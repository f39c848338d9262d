"""Distances between the units of a codebook, and means of them."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from sparsom._backends.structures import Query
from sparsom._backends.weights import DenseWeights, SparseWeights, Weights
from sparsom._codebook.codebook import Codebook
from sparsom._data.rows import Rows, squared_lengths, to_dense
from sparsom._support.arithmetic import inverse, joined, slices
from sparsom._training.layers import explicit_layer
from sparsom._types import Array, Indices, Matrix
from sparsom.grid import Grid

_WEIGHTS_AT_ONCE, _CACHED_WEIGHTS, _SUBTRACTED_AT_ONCE = 1 << 24, 1 << 17, 1 << 21
#: Without rows, a unit is tied to this many others, on a scale that the first few of them set.
_NEIGHBORS, _NEIGHBORS_FOR_SCALE = 8, 3


def _as_rows(codebook: Codebook, units: Indices) -> Iterator[tuple[slice, Matrix]]:
    for part in slices(len(units), _WEIGHTS_AT_ONCE // codebook.weights.n_features):
        yield part, codebook.as_rows(units[part])


def squared_gaps(codebook: Codebook, first: Indices, second: Indices) -> Array:
    """``|a - b|^2`` for pairs of units. It is fastest if ``first`` ascends."""
    result, weights = np.zeros(len(first)), codebook.weights
    if isinstance(weights, DenseWeights):
        for features in slices(weights.n_features, _CACHED_WEIGHTS // max(len(first), 1)):
            block = weights.by_unit.T[features]
            steps = np.subtract(block[:, first], block[:, second], dtype=np.float64)
            result += np.einsum("fk,fk->k", steps, steps)
        return result
    for part in codebook.parts_of(first, _SUBTRACTED_AT_ONCE):
        units, places = np.unique([first[part], second[part]], return_inverse=True)
        rows, (a, b) = codebook.as_rows(units), places.reshape(2, -1)
        result[part] = squared_lengths(rows[a] - rows[b])
    return result


def mean_units(codebook: Codebook, shares: Matrix) -> Matrix:
    """``shares @ weights``, sparse if the weights are. Only units with a share are read."""
    shares = sparse.csc_array(shares, dtype=np.float64)
    units = np.flatnonzero(np.diff(shares.indptr))
    means, *others = (
        sparse.csr_array(shares[:, units[part]]) @ codebook.as_rows(units[part])
        for part in codebook.parts_of(units, _WEIGHTS_AT_ONCE)
    )
    return sum(others, means)


def weights_of(rows: Matrix, like: Codebook) -> Weights:
    """A unit for each row, in the sparse form if the rows are sparse."""
    if sparse.issparse(rows):
        layer = explicit_layer(Grid(1, rows.shape[0]), rows)
        return SparseWeights((layer,), like.dtype, like.metric)
    return DenseWeights.holding(rows.astype(like.dtype), like.metric)


def nearest_units(
    codebook: Codebook, units: Indices, eligible: Array, count: int
) -> tuple[Array, Indices]:
    """``(separations, units)`` of the ``count`` eligible units that are nearest each of these."""
    query = Query(count, eligible=eligible)
    found = [
        codebook.backend.nearest(codebook.weights, Rows.of(rows, codebook.dtype), query)
        for _, rows in _as_rows(codebook, units)
    ]
    distances = joined([some.distances for some in found])
    return codebook.metric.separation(distances), joined([some.units for some in found])


def neighbor_graph(codebook: Codebook, rows: Array) -> Matrix:
    """Ties between the units that have ``rows``, by their distances alone. ``(units, units)``."""
    units = np.flatnonzero(rows)
    separations, others = nearest_units(codebook, units, rows > 0, min(_NEIGHBORS + 1, len(units)))
    scales = np.zeros(len(rows))
    scales[units] = separations[:, 1 : _NEIGHBORS_FOR_SCALE + 1].mean(axis=1)
    scales = np.sqrt(scales.clip(np.median(scales[units]) / 10))
    ties = np.exp(-separations * inverse(scales[units, None] * scales[others]))
    ties *= np.sqrt(rows[units, None] * rows[others]) / ties.shape[1]
    at = (np.repeat(units, ties.shape[1]), others.ravel())
    graph = sparse.csr_array((ties.ravel(), at), shape=(len(rows), len(rows)))
    return graph + graph.T + sparse.diags_array(1e-3 * rows)  # equal units may crowd a unit out


def gaps_between_means(codebook: Codebook, units: Indices, members: Matrix) -> Array:
    """The distances between weighted means of these units. ``members`` has a row for each mean."""
    members = sparse.csc_array(sparse.diags_array(1 / members.sum(axis=1)) @ members)
    means, *others = (members[:, part] @ rows for part, rows in _as_rows(codebook, units))
    means = sum(others, means)
    means = means if sparse.issparse(means) else means - means.mean(axis=0)
    products = to_dense(means @ means.T)
    norms = products.diagonal()
    return np.asarray(np.sqrt((norms[:, None] + norms - 2 * products).clip(0)))
