"""The weights of a network, in either form, behind one interface."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sparsom._backends.seam import Backend
from sparsom._backends.structures import WINDOW_SIDE, Found, Query
from sparsom._backends.weights import DenseWeights, Weights
from sparsom._codebook import projection
from sparsom._codebook.pyramid import HUGE, descend, overview
from sparsom._data.blanks import blank_rows
from sparsom._data.layout import Layout
from sparsom._data.rows import Rows, squared_lengths
from sparsom._data.sources import Source
from sparsom._metric import Metric
from sparsom._support.arithmetic import joined, slices
from sparsom._support.machine import require_memory
from sparsom._types import Array, Indices, Matrix
from sparsom.grid import Grid

#: The sparse form is written out this many weights at a time.
_WEIGHTS_AT_ONCE = 1 << 22
_ROWS_AT_ONCE = 4096
#: Writing out a unit of the sparse form costs about as much as this many weights of a feature.
_COST_OF_A_UNIT = 4000
_UNITS_SAMPLED = 64
#: The sparse form is not spelled out in more numbers than this.
_MOST_SPELLED_OUT = 1 << 32


@dataclass(frozen=True, eq=False)
class Codebook:
    """It never changes, so threads can share it, and a cluster's workers can be sent it."""

    weights: Weights
    layout: Layout
    backend: Backend
    #: A map's grid lets searches of a large one skip most of it, and be approximate if they may.
    grid: Grid | None = None
    approximate: bool = False

    def using(self, backend: Backend) -> Codebook:
        return replace(self, backend=backend)

    @property
    def n_units(self) -> int:
        return self.weights.n_units

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.weights.dtype

    @property
    def metric(self) -> Metric:
        return self.weights.metric

    @property
    def is_one_array(self) -> bool:
        """Whether ``in_all_columns`` costs nothing."""
        return (
            isinstance(self.weights, DenseWeights) and self.weights.n_features == self.layout.width
        )

    @property
    def is_huge(self) -> bool:
        """Whether going through all units for each row, or for each feature, is out of reach."""
        return self.n_units > HUGE

    @property
    def most_found_quickly(self) -> int:
        """How many units a search may ask for. For more, an approximate one would turn exact."""
        return WINDOW_SIDE**2 if self.approximate and self.is_huge else self.n_units

    def search(self, rows: Rows, query: Query) -> Found:
        weights, grid = self.weights, self.grid
        if grid is not None and self.approximate:
            return descend(weights, grid, rows, query, self.backend)
        if (
            grid is not None
            and isinstance(weights, DenseWeights)
            and projection.suits(weights, grid, rows, query)
        ):
            return projection.search(weights, grid, rows, query, self.backend)
        return self.backend.nearest(weights, rows, query)

    def overview(self, grid: Grid) -> tuple[Codebook, Indices]:
        """A huge map with its units pooled, or else the map itself; and each unit's pool."""
        weights, pools = overview(self.weights, grid)
        return self if weights is self.weights else Codebook(
            weights, self.layout, self.backend
        ), pools

    # Searches, each on one block of users' rows.

    def winners(self, matrix: Matrix) -> Indices:
        return self.winners_of_rows(self.layout.rows(matrix))

    def winners_of_rows(self, rows: Rows) -> Indices:
        return self.search(rows, Query()).units[:, 0]

    def counted_winners(self, matrix: Matrix) -> Indices:
        """With -1 for the blank rows."""
        units = self.winners(matrix)
        units[blank_rows(matrix, self.metric)] = -1
        return units

    def nearest(
        self, matrix: Matrix, count: int, eligible: Array | None = None
    ) -> tuple[Array, Indices]:
        """``(distances, units)`` of each row's nearest eligible units, nearest first."""
        rows, outside = self.layout.split(matrix)
        found = self.search(rows, Query(count, True, eligible))
        return self._add_outside(found.distances, rows, outside), found.units

    def nearest_in(
        self, source: Source, count: int, eligible: Array | None = None
    ) -> tuple[Array, Indices]:
        require_memory(16 * count * source.shape[0], "The result", "Pass fewer rows at a time.")
        found = source.map(partial(self.nearest, count=count, eligible=eligible))
        return joined([distances for distances, _ in found]), joined([units for _, units in found])

    def distances(self, matrix: Matrix) -> Array:
        """From every row to every unit."""
        rows, outside = self.layout.split(matrix)
        return self._add_outside(self.backend.distances(self.weights, rows), rows, outside)

    def _add_outside(self, distances: Array, rows: Rows, outside: Matrix | None) -> Array:
        """A row's values in columns without weights change its distances, but not their order."""
        if outside is not None:
            inside_norms, outside_norms = squared_lengths(rows.matrix), squared_lengths(outside)
            for part in slices(
                len(rows), min(_ROWS_AT_ONCE, _WEIGHTS_AT_ONCE // distances.shape[1])
            ):
                norms = inside_norms[part, None], outside_norms[part, None]
                distances[part] = self.metric.widen(distances[part], *norms)
        return distances

    # The weights themselves. Features are numbered by their place in ``layout.columns``.

    def norms(self) -> Array:
        """``|w_k|^2``."""
        return self.backend.norms(self.weights)

    def of_units(self, units: Indices) -> Array:
        """``(len(units), features)``."""
        if isinstance(self.weights, DenseWeights):
            return np.asarray(self.weights.by_unit[units])
        found = self.backend.unit_weights(self.weights, units)
        return np.asarray(found.astype(self.dtype).toarray())

    def as_rows(self, units: Indices) -> Matrix:
        """``(len(units), features)``, sparse if the weights are."""
        if isinstance(self.weights, DenseWeights):
            return np.ascontiguousarray(self.weights.by_unit[units])
        return self.backend.unit_weights(self.weights, units)

    def parts_of(self, units: Indices, most_weights: int = _WEIGHTS_AT_ONCE) -> Iterator[slice]:
        """Stretches of these units whose rows hold about this many weights."""
        size = self.weights.n_features
        if not isinstance(self.weights, DenseWeights) and len(units) > _UNITS_SAMPLED:
            sample = self.as_rows(units[:: len(units) // _UNITS_SAMPLED])
            size = sample.nnz // sample.shape[0] + 1
        return slices(len(units), most_weights // size)

    def unit_blocks(self) -> Iterator[Array]:
        """All weights, as ``(units, features)`` for some units at a time."""
        n_features = self.weights.n_features
        if self.n_units * n_features > _MOST_SPELLED_OUT and not isinstance(
            self.weights, DenseWeights
        ):
            raise ValueError(
                f"Written out, {self.n_units:,} units by {n_features:,} columns would be "
                f"{self.n_units * n_features:,} numbers. Use save, which keeps the map sparse, "
                "or export .umx or .bm."
            )
        parts = slices(self.n_units, _WEIGHTS_AT_ONCE // n_features)
        return (self.of_units(np.arange(part.start, part.stop)) for part in parts)

    def feature_blocks(self, features: Indices | None = None) -> Iterator[tuple[slice, Array]]:
        """Some of these features, or of all, and their weights as ``(features, units)``."""
        weights = self.weights
        count = weights.n_features if features is None else len(features)
        if features is not None and not isinstance(weights, DenseWeights):
            weights = weights.with_columns(lambda sums: sums[:, features].sorted_indices())
        for part in slices(count, _WEIGHTS_AT_ONCE // self.n_units):
            if isinstance(weights, DenseWeights):
                yield part, weights.by_unit.T[part if features is None else features[part]]
            else:
                block = DenseWeights.zeros(
                    self.n_units, part.stop - part.start, self.dtype, self.metric
                )
                self.backend.write_features(weights, part.start, block)
                yield part, block.by_unit.T

    def at(self, units: Indices, columns: Indices) -> Array:
        """The weight of each of these units in the corresponding one of the users' columns."""
        wanted, which = np.unique(columns, return_inverse=True)
        places, result = self.layout.places(wanted), np.zeros(len(units), self.dtype)
        position = np.where(places >= 0, np.cumsum(places >= 0) - 1, -1)[which]
        if self._is_cheaper_by_unit(len(units), len(wanted)):
            asked = np.flatnonzero(position >= 0)
            asked = asked[np.argsort(units[asked])]
            for part in self.parts_of(units[asked]):
                here = asked[part]
                distinct, rows = np.unique(units[here], return_inverse=True)
                result[here] = self.as_rows(distinct)[rows, places[which[here]]]
            return result
        for part, block in self.feature_blocks(places[places >= 0]):
            here = np.flatnonzero((position >= part.start) & (position < part.stop))
            result[here] = block[position[here] - part.start, units[here]]
        return result

    def _is_cheaper_by_unit(self, n_weights: int, n_features: int) -> bool:
        if isinstance(self.weights, DenseWeights) or not self.is_huge:
            return False
        return min(n_weights, self.n_units) * _COST_OF_A_UNIT < n_features * self.n_units

    def dense(self) -> DenseWeights:
        """The dense form. It takes units x used columns, and stays once it has been built."""
        if isinstance(self.weights, DenseWeights):
            return self.weights
        if "dense" not in self.weights.cache:
            dense = DenseWeights.zeros(
                self.n_units, self.weights.n_features, self.dtype, self.metric
            )
            self.backend.write_features(self.weights, 0, dense)
            self.weights.cache["dense"] = dense.read_only()
        kept: DenseWeights = self.weights.cache["dense"]
        return kept

    def in_all_columns(self) -> Array:
        """``(units, width)``, read-only."""
        columns, width, dtype = self.layout
        if len(columns) == width:
            return self.dense().by_unit
        if "all columns" not in self.weights.cache:
            require_memory(
                width * self.n_units * dtype.itemsize,
                f"codebook_ with all {width:,} columns",
                "used_codebook_ holds the same weights, for the columns in used_features_.",
            )
            full = np.zeros((self.n_units, width), dtype=dtype, order="F")
            for part, block in self.feature_blocks():
                full.T[columns[part]] = block
            full.flags.writeable = False
            self.weights.cache["all columns"] = full
        return np.asarray(self.weights.cache["all columns"])
