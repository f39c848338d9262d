"""An exact search of a large dense map, which skips most of it by a bound.

A vector's projection is its place along the main directions of the units, and the length of what
those leave out. Two projections are never farther apart than their vectors. So the nearest windows
are found among the short projections first, and only their units are measured. If the answer is
nearer than the projection of the last of those windows, no other unit can beat it. The few rows for
which that fails are searched in full.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsom._backends.seam import Backend
from sparsom._backends.structures import WINDOW_SIDE, Found, Leads, Query
from sparsom._backends.weights import DenseWeights
from sparsom._data.rows import Rows, scale_rows, squared_lengths, values_of
from sparsom._metric import Metric, metric_named
from sparsom._support.arithmetic import slices
from sparsom._types import Array, Indices, Matrix
from sparsom.grid import Grid

#: The bound is tried from this many units and rows on, and up to this many features.
FEWEST_UNITS, FEWEST_ROWS, _WIDEST = 6000, 512, 4096
_MOST_DIRECTIONS, _UNITS_FOR_DIRECTIONS = 63, 1024
#: A row is measured against this many windows, and one more for each further unit that it wants.
_WINDOWS = 8
#: The first rows show whether the bound settles at least this share of them.
_TRIAL_ROWS, _LEAST_SETTLED = 128, 0.6
#: Projections are float32, and their last length is the root of a difference. So each may be off by
#: this share of its vector's length: the root of ten times what rounding can do to a short sum.
_ROUNDING = 4e-3
_FARTHEST = 1e12
#: Windows measure a sparse row by the expanded square, which cancels below this share of its norm.
_LEAST_EXPANDED = 1e-6
_VALUES_AT_ONCE = 1 << 22


class Projector(NamedTuple):
    center: Array
    #: ``(features, directions)``, orthonormal.
    directions: Array
    #: Projections are measured in this length, which is about that of the longest centred unit.
    size: float

    def project(self, matrix: Matrix) -> tuple[Array, Array]:
        """The rows' projections, and their greatest errors: NaN for a far row, or one with gaps."""
        with np.errstate(over="ignore", invalid="ignore"):
            if sparse.issparse(matrix):  # it is centred after the product, so that it stays sparse
                matrix, center = matrix / self.size, self.center / self.size
                along = matrix @ np.column_stack([self.directions, center])
                norms, center_norm = squared_lengths(matrix), squared_lengths(center[None])
                whole = norms - 2 * along[:, -1] + center_norm
                along = along[:, :-1] - center @ self.directions
                lengths = np.sqrt(norms) + np.sqrt(center_norm)
            else:
                centered = matrix - self.center
                centered /= self.size
                along, whole = centered @ self.directions, np.einsum("if,if->i", centered, centered)
                lengths = np.sqrt(whole)
            rest = np.sqrt((whole - np.einsum("if,if->i", along, along)).clip(0))
            projections = np.column_stack([along, rest]).astype(np.float32, copy=False)
        is_usable = (lengths < _FARTHEST) & ~np.isnan(rest)
        projections[~is_usable] = 0
        return projections, np.where(is_usable, _ROUNDING * lengths, np.nan)


class _ProjectedUnits(NamedTuple):
    projector: Projector
    points: DenseWeights
    largest_error: float


def suits(weights: DenseWeights, grid: Grid, rows: Rows, query: Query) -> bool:
    is_large = grid.n_units >= FEWEST_UNITS and min(grid.rows, grid.cols) >= WINDOW_SIDE
    extras = query.eligible, query.leave_one_out, query.strategy, query.leads
    is_plain = all(extra is None for extra in extras) and query.n_nearest <= _WINDOWS
    is_narrow = weights.n_features <= _WIDEST
    return is_large and is_narrow and is_plain and len(rows) >= FEWEST_ROWS


def search(weights: DenseWeights, grid: Grid, rows: Rows, query: Query, backend: Backend) -> Found:
    trial = np.arange(0, len(rows), len(rows) // _TRIAL_ROWS + 1)
    if _settle(weights, grid, rows.take(trial), query, backend)[1].mean() < _LEAST_SETTLED:
        return backend.nearest(weights, rows, query)
    found, is_settled = _settle(weights, grid, rows, query, backend)
    if len(others := np.flatnonzero(~is_settled)):
        in_full = backend.nearest(weights, rows.take(others), query)
        found.distances[others], found.units[others] = in_full.distances, in_full.units
    return found


def _settle(
    weights: DenseWeights, grid: Grid, rows: Rows, query: Query, backend: Backend
) -> tuple[Found, Array]:
    """The nearest units in the most promising windows, and for which rows those are certain."""
    (projector, of_units, unit_error), metric = _projected_units(weights), weights.metric
    points, errors = _project_rows(projector, rows.matrix, metric)
    windows = _covering_windows(grid)
    count = min(_WINDOWS + query.n_nearest, len(windows.units))
    nearest = backend.nearest_windows(of_units, points, windows, count)
    found = backend.nearest(weights, rows, query._replace(leads=Leads(grid, nearest.units[:, :-1])))
    reached = np.sqrt(metric.separation(found.distances[:, -1])) / projector.size
    is_settled = reached + errors + unit_error < nearest.distances[:, -1]
    if rows.mostly_zero and not metric.has_unit_length:
        is_settled &= found.distances[:, 0] ** 2 >= _LEAST_EXPANDED * squared_lengths(rows.matrix)
    return found._replace(strategy="bounded"), is_settled


def _project_rows(projector: Projector, matrix: Matrix, metric: Metric) -> tuple[Array, Array]:
    parts = []
    for part in slices(
        matrix.shape[0], _VALUES_AT_ONCE * matrix.shape[0] // max(values_of(matrix).size, 1)
    ):
        block = matrix[part]
        if metric.has_unit_length:
            block = scale_rows(block, metric.scales(squared_lengths(block)).astype(block.dtype))
        parts.append(projector.project(block))
    return np.vstack([points for points, _ in parts]), np.concatenate([e for _, e in parts])


def _projected_units(weights: DenseWeights) -> _ProjectedUnits:
    if "projections" not in weights.cache:
        units = weights.by_unit
        sample = units[:: weights.n_units // _UNITS_FOR_DIRECTIONS + 1 | 1].astype(np.float64)
        center = sample.mean(axis=0)
        directions = _main_directions(sample - center).astype(weights.dtype)
        size = float(np.linalg.norm(sample - center, axis=1).max()) or 1.0
        projector = Projector(center.astype(weights.dtype), directions, size)
        points, errors = _project_rows(projector, units, weights.metric)
        of_units = DenseWeights.holding(points, metric_named("euclidean")).read_only()
        weights.cache["projections"] = _ProjectedUnits(projector, of_units, float(errors.max()))
    found: _ProjectedUnits = weights.cache["projections"]
    return found


def _main_directions(centered: Array) -> Array:
    """Any orthonormal ones give a true bound, so one step of subspace iteration is enough."""
    centered = centered / (abs(centered).max() or 1.0)
    basis = np.eye(centered.shape[1])
    if centered.shape[1] > _MOST_DIRECTIONS:
        some = centered[:: max(len(centered) // (2 * _MOST_DIRECTIONS), 1)]
        basis = np.linalg.qr(centered.T @ (centered @ some.T))[0]
    scores = centered @ basis
    return np.asarray(basis @ np.linalg.eigh(scores.T @ scores)[1][:, ::-1][:, :_MOST_DIRECTIONS])


def _covering_windows(grid: Grid) -> Leads:
    """A lead for each of some windows that have all units between them."""

    def starts(size: int) -> Indices:
        return np.unique(np.arange(0, size + 1, WINDOW_SIDE).clip(max=size - 1))

    return Leads(grid, (starts(grid.rows)[:, None] * grid.cols + starts(grid.cols)).reshape(-1, 1))
