"""Runs the reference in float64, on a few rows and units at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsom import reference
from sparsom._backends.seam import Backend
from sparsom._backends.structures import (
    Assignment,
    Found,
    Leads,
    Query,
    Reach,
    Steps,
    UnitSums,
    Update,
)
from sparsom._backends.weights import DenseWeights, Plane, SparseWeights, Weights
from sparsom._data.rows import Rows
from sparsom._metric import Metric
from sparsom._support.arithmetic import slices
from sparsom._support.machine import require_memory
from sparsom._types import Array, Indices, Matrix
from sparsom.reference.metric import prepare

_VALUES_AT_ONCE = 1 << 21


class Ranking(NamedTuple):
    rows: slice
    distances: Array
    #: What units are ranked by: infinite if they may not win, and perhaps without the row.
    keys: Array


class NumpyBackend(Backend):
    def rankings(self, weights: Weights, rows: Rows, query: Query) -> Iterator[Ranking]:
        """Some rows at a time, against all units."""
        metric, last = weights.metric.name, query.leave_one_out
        for part in slices(len(rows), _VALUES_AT_ONCE // weights.n_units):
            block, tables, lengths = rows.matrix[part].astype(np.float64), [], []
            for units in _unit_blocks(weights):
                tables.append(reference.distances(block, units, metric))
                lengths.append(np.linalg.norm(units, axis=1))
            keys = distances = np.hstack(tables)
            if last is not None:
                own = _influence(last.reach, last.winners[part])
                if last.sample_weight is not None:
                    own *= np.minimum(last.sample_weight[part, None], 1)
                keys = reference.leave_one_out(keys, own, last.totals, np.hstack(lengths), metric)
            if query.eligible is not None:
                keys = np.where(query.eligible, keys, np.inf)
            if query.leads is not None:
                is_near = reference.around(query.leads.grid, query.leads.units[part])
                keys = np.where(is_near, keys, np.inf)
            yield Ranking(part, distances, keys)

    def nearest(self, weights: Weights, rows: Rows, query: Query) -> Found:
        shape = (len(rows), query.n_nearest)
        found = Found(np.empty(shape), np.empty(shape, dtype=np.int64), "reference")
        for part, distances, keys in self.rankings(weights, rows, query):
            if query.n_nearest == 1:
                found.units[part, 0] = keys.argmin(axis=1)
            else:
                found.units[part] = reference.nearest(keys, query.n_nearest)
            found.distances[part] = np.take_along_axis(distances, found.units[part], axis=1)
        return found

    def to_windows(self, weights: DenseWeights, points: Array, windows: Leads) -> Array:
        """``(points, windows)``: the distance to each window's nearest unit."""
        units = np.array(
            [reference.around(windows.grid, lead[None])[0].nonzero()[0] for lead in windows.units]
        )
        rankings = self.rankings(weights, Rows.of(points, weights.dtype), Query())
        return np.vstack([ranking.distances[:, units].min(axis=2) for ranking in rankings])

    def nearest_windows(
        self, weights: DenseWeights, points: Array, windows: Leads, count: int
    ) -> Found:
        distances = self.to_windows(weights, points, windows)
        best = reference.nearest(distances, count)
        return Found(np.take_along_axis(distances, best, 1), windows.units[best, 0], "reference")

    def distances(self, weights: Weights, rows: Rows) -> Array:
        result = np.empty((len(rows), weights.n_units), dtype=weights.dtype)
        for ranking in self.rankings(weights, rows, Query()):
            result[ranking.rows] = ranking.distances
        return result

    def norms(self, weights: Weights) -> Array:
        return np.concatenate([(units**2).sum(axis=1) for units in _unit_blocks(weights)])

    def write_features(self, weights: SparseWeights, first: int, out: DenseWeights) -> None:
        some = weights.with_columns(lambda matrix: matrix[:, first : first + out.n_features])
        done = 0
        for units in _unit_blocks(some):
            out.by_unit[done : done + len(units)] = units
            done += len(units)

    def unit_weights(self, weights: SparseWeights, units: Indices) -> Matrix:
        blocks = [sparse.csr_array(block) for block in _written_out(weights, units)]
        return sparse.vstack(blocks, format="csr")

    def spread(self, weights: DenseWeights, plane: Plane) -> None:
        for unit, (a, b) in enumerate(zip(plane.along_first, plane.along_second, strict=True)):
            weights.by_unit[unit] = plane.center + a * plane.first + b * plane.second

    def unit_sums(self, rows: Rows, assignment: Assignment, metric: Metric) -> UnitSums:
        n_units, winners, sample_weight = assignment
        weights = np.ones(len(rows)) if sample_weight is None else sample_weight
        X = rows.matrix.astype(np.float64, copy=False)
        won = UnitSums(*reference.unit_sums(X, winners, n_units, weights, metric.name))
        for matrix in (won.sums, won.gaps):
            matrix.sum_duplicates()  # sorts each row, as the kernels expect of a saved map
        return won

    def smooth(self, values: Array, reach: Reach) -> Array:
        units = np.arange(values.shape[1])
        parts = slices(len(units), _VALUES_AT_ONCE // len(units))
        return np.hstack([values @ _influence(reach, units[part]).T for part in parts])

    def batch_update(self, weights: DenseWeights, update: Update) -> Array:
        what = "The reference's table of influences"
        require_memory(48 * weights.n_units**2, what, "Use fewer units, or backend='rust'.")
        influence = _influence(update.reach, np.arange(weights.n_units))
        weights.by_unit[:], totals = reference.batch_update(
            _prepared(weights), reference.UnitSums(*update.won), influence, update.inertia
        )
        return totals

    def normalize(self, weights: DenseWeights) -> None:
        weights.by_unit[:] = _prepared(weights)

    def online_run(self, weights: DenseWeights) -> NumpyOnlineRun:
        return NumpyOnlineRun(weights)

    def similarities(self, rows: Matrix, known: Matrix, kept: int, divisor: float | None) -> Matrix:
        wide = rows.astype(np.float64), known.astype(np.float64)
        return reference.min_similarity(*wide, kept, divisor).astype(rows.dtype)


class NumpyOnlineRun:
    def __init__(self, weights: DenseWeights) -> None:
        self._weights = weights

    def take_steps(
        self, rows: Rows, steps: Steps, watch: Callable[[int, Array], None] | None = None
    ) -> float:
        def pull(step: int, distances: Array) -> Array:
            if watch:
                watch(step, distances)
            if isinstance(steps.rule, int):
                influence = reference.rank_influence(distances, steps.rule)
            else:
                reach = Reach(steps.rule, steps.radii[step])
                influence = _influence(reach, int(distances.argmin()))
            return np.asarray(steps.rates[step] * influence)

        train = reference.online_plain if steps.plain else reference.online_rescaling
        X, weights = rows.matrix.astype(np.float64, copy=False), self._weights
        weights.by_unit[:], errors = train(
            X, _wide(weights), steps.order, pull, weights.metric.name
        )
        return float(errors.sum())

    def write_true_weights(self, weights: DenseWeights) -> None:
        weights.by_unit[:] = _prepared(weights)


def _influence(reach: Reach, winners: Indices | int) -> Array:
    around, radius = reach
    kind = "bubble" if around.bubble else "gaussian"
    return reference.influence(around.grid, winners, radius, kind, around.sigma_ratio)


def _wide(weights: DenseWeights) -> Array:
    return weights.by_unit.astype(np.float64, order="F", copy=False)


def _prepared(weights: DenseWeights) -> Array:
    return np.asarray(prepare(_wide(weights), weights.metric.name))


def _unit_blocks(weights: Weights) -> Iterator[Array]:
    if isinstance(weights, DenseWeights):
        return iter([_wide(weights)])
    return _written_out(weights, np.arange(weights.n_units))


def _written_out(weights: SparseWeights, units: Indices) -> Iterator[Array]:
    """Some of these units at a time. Each layer is a batch update of weights that were zero."""
    for part in slices(len(units), _VALUES_AT_ONCE // max(weights.n_features, weights.n_units)):
        some = units[part]
        total, nothing = np.zeros((2, len(some), weights.n_features))
        for won, reach, factors in weights.layers:
            if factors[some].any():
                influence = _influence(reach, some).T
                sources = np.flatnonzero(influence.any(axis=1) & (won.counts > 0))
                near = reference.UnitSums(*(field[sources] for field in won))
                means = reference.batch_update(nothing, near, influence[sources], nothing[:, 0])[0]
                total += factors[some, None] * means
        yield total.astype(weights.dtype).astype(np.float64, order="F")
