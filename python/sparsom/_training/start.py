"""The weights that training starts from."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from sparsom._backends.seam import Backend
from sparsom._backends.weights import (
    DenseWeights,
    Plane,
    SparseWeights,
    Weights,
)
from sparsom._data.columns import SPARSE_BELOW_DENSITY, keep_columns
from sparsom._data.layout import Layout
from sparsom._data.rows import Rows, check_magnitude, density, to_dense
from sparsom._data.training_set import TrainingSet
from sparsom._metric import Metric
from sparsom._support.arithmetic import inverse, slices
from sparsom._support.machine import require_memory
from sparsom._training import layers
from sparsom._training.centers import far_centers
from sparsom._training.principal import fill_missing, principal_plane
from sparsom._types import Array, Matrix
from sparsom.grid import Grid

#: The two main directions are estimated from this many rows: fewer for a small map, more
#: if they are narrow.
_PCA_ROWS = 2048
_PCA_VALUES = 1 << 17
_VALUES_AT_ONCE = 1 << 20
#: A torus this many times as long as it is wide starts as a ring.
_RING_RATIO = 4
#: A larger map is a picture of the data, and no list of its clusters.
_MOST_CENTERS = 36
_ROWS_PER_CENTER = 24


def holding(by_unit: Matrix, layout: Layout, metric: Metric) -> DenseWeights:
    """Dense weights from a matrix, dense or sparse, in the layout's columns."""
    n_units, n_features = by_unit.shape
    weights = DenseWeights.zeros(n_units, n_features, layout.dtype, metric)
    for part in slices(n_units, 2 * _VALUES_AT_ONCE // n_features):
        weights.by_unit[part] = to_dense(by_unit[part])
    return weights


def checked_weights(given: Matrix, n_units: int, layout: Layout, name: str) -> Matrix:
    """Weights that a user brings, in the columns of a layout that has all that they use."""
    if given.shape != (n_units, layout.width):
        raise ValueError(
            f"{name} must have one row for each unit and one column for each feature: "
            f"{(n_units, layout.width)}, not {given.shape}."
        )
    if check_magnitude(given, layout.dtype, name)[1]:
        raise ValueError(f"{name} contains NaN.")
    return keep_columns(given, layout.columns)[0]


@dataclass(frozen=True)
class Start:
    """Each way of starting gives the sparse form if that is wanted, and the start is sparse."""

    data: TrainingSet
    grid: Grid
    metric: Metric
    rng: np.random.Generator
    wants_sparse: bool

    def given(self, by_unit: Matrix) -> Weights:
        dtype, share = self.data.layout.dtype, by_unit.shape[1] / self.data.layout.width
        if self.wants_sparse and density(by_unit) * share < SPARSE_BELOW_DENSITY:
            layer = layers.explicit_layer(self.grid, by_unit.astype(dtype, copy=False))
            return SparseWeights((layer,), dtype, self.metric)
        return holding(by_unit, self.data.layout, self.metric)

    def pca(self, backend: Backend) -> Weights:
        """The grid, laid over the two main directions."""
        data, grid = self.data, self.grid
        weights = None if self.wants_sparse else self._zeros()
        count = max(min(_PCA_ROWS, 24 * grid.n_units), _PCA_VALUES // len(data.layout.columns), 500)
        picked, row_weights = data.draw(count, self.rng)
        find = partial(principal_plane, weights=row_weights, metric=self.metric, rng=self.rng)
        plane = Plane(*data.with_rows(picked, find), *_places_on_plane(grid))
        if weights is None:
            return SparseWeights(layers.plane_layers(grid, plane), data.layout.dtype, self.metric)
        backend.spread(weights, plane)
        return replace(weights, plane=plane)

    def centers(self) -> Weights | None:
        """A unit on each cluster, if the rows form about as many far ones as a small map has."""
        data, n_units = self.data, self.grid.n_units
        if not 1 < n_units <= min(_MOST_CENTERS, data.n_weighted):
            return None
        narrow = min(_PCA_ROWS // 2, _PCA_VALUES // len(data.layout.columns))
        # With a generator of its own, looking changes nothing in a map that has no use for it.
        rng = np.random.default_rng(0)
        picked, row_weights = data.draw(max(_ROWS_PER_CENTER * n_units, narrow), rng)
        places = _places_on_plane(self.grid)
        find = partial(far_centers, weights=row_weights, places=places, metric=self.metric)
        found = data.with_rows(picked, find)
        return None if found is None else self.given(found)

    def samples(self) -> Weights:
        """Each unit is a random row. Rows repeat only if there are too few."""
        picked, row_weights = self.data.draw(self.grid.n_units, self.rng)
        sample = self.data.with_rows(picked, partial(fill_missing, weights=row_weights))
        places = self.rng.permutation(self.grid.n_units) % len(picked)
        size = 12 * sample.size * len(places) / len(picked)
        require_memory(size, f"A row for each of {len(places):,} units", "Use fewer units.")
        return self.given(sample[places])

    def uniform(self) -> DenseWeights:
        """Each weight is anywhere within the range of its feature."""
        weights = self._zeros()
        ranges = np.array(self.data.source.map(_ranges, self.data.weights_by_block()))
        ends = [np.fmin.reduce(ranges[:, 0]), np.fmax.reduce(ranges[:, 1])]
        low, high = np.nan_to_num(ends).astype(np.float64)[..., None]
        for part in slices(weights.n_features, _VALUES_AT_ONCE // weights.n_units):
            shape = (len(low[part]), weights.n_units)
            weights.by_unit.T[part] = self.rng.uniform(low[part], high[part], shape)
        return weights

    def _zeros(self) -> DenseWeights:
        columns, _, dtype = self.data.layout
        return DenseWeights.zeros(self.grid.n_units, len(columns), dtype, self.metric)


def _places_on_plane(grid: Grid) -> Array:
    """From -1 to 1 along each direction, the first along the grid's longer side."""
    positions = grid.positions()
    low, high = positions.min(axis=0), positions.max(axis=0)
    places = ((2 * positions - low - high) * inverse(high - low)).T
    along, across = places if grid.cols >= grid.rows else places[::-1]
    short, long = sorted([grid.rows, grid.cols])
    if not (grid.toroidal and long >= _RING_RATIO * short):
        return np.array([along, across])
    # A ring that starts as a line must choose a side to open to, and on symmetric data never does.
    angles, radii = np.pi * along * (1 - 1 / long), 1 + np.pi * across * short / (2 * long)
    return np.array([radii * np.cos(angles), radii * np.sin(angles)])


def _ranges(rows: Rows, sample_weight: Array | None) -> Array:
    matrix = rows.matrix
    if sample_weight is not None and not sample_weight.all():
        matrix = matrix[np.flatnonzero(sample_weight)]
    if not matrix.shape[0]:
        return np.full((2, matrix.shape[1]), np.nan)
    if sparse.issparse(matrix):
        return np.reshape(
            [matrix.nanmin(axis=0).toarray(), matrix.nanmax(axis=0).toarray()], (2, -1)
        )
    return np.array([np.fmin.reduce(matrix), np.fmax.reduce(matrix)])
