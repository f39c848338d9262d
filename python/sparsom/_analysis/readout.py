"""Predicts from a row's similarity to the units: ``exp(-|x - w|^2 / width)``, combined linearly."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsom._analysis.imputation import fill_from_winners
from sparsom._analysis.unit_geometry import mean_units, weights_of
from sparsom._backends.weights import Weights
from sparsom._codebook.codebook import Codebook
from sparsom._data.blanks import blank_rows
from sparsom._data.rows import squared_lengths, values_of
from sparsom._support.arithmetic import slices
from sparsom._types import Array, Indices, Matrix
from sparsom.grid import Grid

#: The fit grows with the square of the number of pools for each row, and then with its cube.
MOST_POOLS = 1200
#: On a huge map, about this many of a pool's units stand for it.
_UNITS_PER_POOL = 64
_DISTANCES_AT_ONCE = 1 << 22
#: Smaller similarities count for nothing, and their products would be slow denormals.
_LEAST_EXPONENT = -40.0


class Readout(NamedTuple):
    #: ``(pools, units)``, CSR: each unit's share in its pool. On a small map, a pool is one unit.
    pools: Matrix
    width: float
    #: ``(pools, targets)``.
    coefficients: Array
    intercepts: Array
    #: The mean target, which is all that can be said of a blank row.
    prior: Array

    def scores(self, codebook: Codebook, matrix: Matrix) -> Iterator[tuple[Array, Indices]]:
        """For some rows at a time: ``(rows, targets)``, and which of those rows are blank."""
        for part in row_parts(codebook, matrix):
            rows = matrix[part]
            features = similarities(separations(codebook, self.pools, rows), self.width)
            yield features @ self.coefficients + self.intercepts, blank_rows(rows, codebook.metric)

    def check(self, n_units: int, n_targets: int) -> None:
        """Raise unless it suits such a model, as one from a file may not."""
        arrays = self.pools.data, self.coefficients, self.intercepts, self.prior
        if not (
            self.pools.shape[1] == n_units
            and self.coefficients.shape == (self.pools.shape[0], n_targets)
            and self.intercepts.shape == self.prior.shape == (n_targets,)
            and self.width > 0
            and all(np.isfinite(array).all() for array in arrays)
        ):
            raise ValueError("its readout does not fit its map")


def row_parts(codebook: Codebook, matrix: Matrix) -> Iterator[slice]:
    measured = MOST_POOLS if codebook.is_huge else codebook.n_units
    return slices(matrix.shape[0], min(_DISTANCES_AT_ONCE // measured, 4096))


def separations(codebook: Codebook, pools: Matrix, matrix: Matrix) -> Array:
    """Each row's mean squared distance to the units of each pool.

    But for a constant, that is its squared distance to their centre.
    """
    if np.isnan(values_of(matrix)).any():
        # A gap would bring the row nearer to every unit.
        matrix = fill_from_winners(codebook, matrix)
    if codebook.is_huge:
        return _by_centers(codebook, pools, matrix)
    distances = codebook.distances(matrix)
    if pools.nnz == pools.shape[0]:
        return codebook.metric.separation(distances.take(pools.indices, axis=1))
    return np.ascontiguousarray(codebook.metric.separation(distances) @ pools.T)


class _Centers(NamedTuple):
    pools: Matrix
    weights: Weights
    norms: Array
    #: The mean squared distance from each pool's units to its centre.
    spreads: Array


def _by_centers(codebook: Codebook, pools: Matrix, matrix: Matrix) -> Array:
    """The same separations, at the cost of a map with one unit for each pool."""
    centers = codebook.weights.cache.get("centers")
    if centers is None or centers.pools is not pools:
        means = mean_units(codebook, pools)
        norms = squared_lengths(means)
        spreads = (pools @ codebook.norms() - norms).clip(0)
        centers = _Centers(pools, weights_of(means, codebook).read_only(), norms, spreads)
        codebook.weights.cache["centers"] = centers
    distances = Codebook(centers.weights, codebook.layout, codebook.backend).distances(matrix)
    if codebook.metric.has_unit_length:
        # The mean of a row's cosines is its cosine to the centre, times the centre's length.
        lengths = np.sqrt(centers.norms).astype(distances.dtype)
        return codebook.metric.separation(1 - (1 - distances) * lengths)
    return np.asarray(codebook.metric.separation(distances) + centers.spreads, distances.dtype)


def similarities(separations: Array, width: float) -> Array:
    exponents: Array = np.divide(separations, -width, dtype=np.float64)
    np.maximum(exponents, _LEAST_EXPONENT, out=exponents)
    return np.exp(exponents, out=exponents)


def pool_units(
    grid: Grid, hits: Array, kinds: Indices, n_labelled: int, is_huge: bool = False
) -> Matrix:
    """A pool for each unit; or on a large map, for near units of one kind that have rows."""
    if grid.n_units <= min(MOST_POOLS, n_labelled / 2):
        # Empty units lie on the borders between classes, and there are the rows to use them.
        return sparse.eye_array(grid.n_units, format="csr")
    units = np.flatnonzero(hits)
    if len(units) <= MOST_POOLS:
        pool = np.arange(len(units))
    else:
        units = units[np.lexsort((_z_order(*np.divmod(units, grid.cols)), kinds[units]))]
        _, first, kind, sizes = np.unique(kinds[units], True, True, True)
        # Every kind gets one pool, and the others go by its number of units.
        counts = 1 + (sizes - 1) * max(MOST_POOLS - len(sizes), 0) // len(units)
        within = (np.arange(len(units)) - first[kind]) * counts[kind] // sizes[kind]
        pool = (np.cumsum(counts) - counts)[kind] + within
    if is_huge:
        strides = -(-np.bincount(pool) // _UNITS_PER_POOL)
        kept = (np.arange(len(pool)) - np.searchsorted(pool, pool)) % strides[pool] == 0
        units, pool = units[kept], pool[kept]
    shares = hits[units] / np.bincount(pool, hits[units])[pool]
    return sparse.csr_array((shares, (pool, units)), shape=(pool[-1] + 1, grid.n_units))


def _z_order(rows: Indices, cols: Indices) -> Indices:
    """Places along a curve whose every stretch covers a compact part of the grid."""
    places = np.zeros(len(rows), np.int64)
    for bit in range(31):
        places |= (rows >> bit & 1) << 2 * bit + 1 | (cols >> bit & 1) << 2 * bit
    return places
