"""Distances between the units of a codebook, found by searching with units as rows."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from sparsom._backends.structures import Query
from sparsom._backends.weights import SparseWeights
from sparsom._codebook.codebook import Codebook
from sparsom._data.rows import Rows, to_dense
from sparsom._support.arithmetic import inverse, joined, slices
from sparsom._types import Array, Indices, Matrix

_WEIGHTS_AT_ONCE = 1 << 24
#: Without rows, a unit is tied to this many others, on a scale that the first few of them set.
_NEIGHBORS, _NEIGHBORS_FOR_SCALE = 8, 3


def _as_rows(codebook: Codebook, units: Indices) -> Iterator[tuple[slice, Matrix]]:
    weights = codebook.weights
    for part in slices(len(units), _WEIGHTS_AT_ONCE // weights.n_features):
        if isinstance(weights, SparseWeights):
            yield part, codebook.backend.unit_weights(weights, units[part])
        else:
            yield part, np.ascontiguousarray(weights.by_unit[units[part]])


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
