"""Runs the Rust kernels, and checks each step against the reference from the same state.

Training is chaotic: one near-tie decided the other way changes the whole map. So two whole runs
cannot be compared tightly, but single steps can.
"""

from dataclasses import dataclass

import numpy as np

from sparsom._backends.numpy_backend import NumpyBackend, NumpyOnlineRun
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
from sparsom._data.rows import Rows, squared_lengths
from sparsom._metric import Metric
from sparsom._types import Array, Indices, Matrix

#: Online training is checked in this many stretches an epoch, each of at most this many steps.
STRETCHES, STRETCH_STEPS = 3, 100
#: The share by which a distance may be off: an exact one, and one that only steers training.
EXACT_SHARE, ESTIMATED_SHARE = 1e-6, 1e-3

_ORACLE = NumpyBackend()


@dataclass
class Findings:
    #: Between the two back ends' weights or sums, as a share of the largest of them.
    largest_difference: float = 0.0
    winners_checked: int = 0
    wrong_winners: int = 0
    near_ties: int = 0
    updates_checked: int = 0
    distances_checked: int = 0
    wrong_distances: int = 0

    def compare(self, found: Matrix, expected: Matrix, size: float = 0.0) -> None:
        size = max(size, float(abs(expected).max())) or 1.0
        difference = float(abs(found - expected).max()) / size
        self.largest_difference = max(
            self.largest_difference, np.nan_to_num(difference, nan=np.inf)
        )

    def compare_distances(self, found: Array, expected: Array, share: float, slack: float) -> None:
        self.distances_checked += found.size
        is_right = abs(found - expected) <= share * expected + slack
        self.wrong_distances += int(np.count_nonzero(~is_right))


def _in_float64(weights: DenseWeights) -> DenseWeights:
    return DenseWeights.holding(weights.by_unit.astype(np.float64), weights.metric)


def _slack(weights: Weights) -> float:
    """The sparse form is searched before its weights are rounded, as the oracle's have been."""
    longest = np.sqrt(_ORACLE.norms(weights).max())
    return float(weights.metric.rounding(longest, 4 * float(np.finfo(weights.dtype).eps)))


class CheckedBackend(Backend):
    def __init__(self, fast: Backend) -> None:
        self._fast, self.findings = fast, Findings()

    def nearest(self, weights: Weights, rows: Rows, query: Query) -> Found:
        found, slack, findings = (
            self._fast.nearest(weights, rows, query),
            _slack(weights),
            self.findings,
        )
        share = EXACT_SHARE if query.exact_distances else ESTIMATED_SHARE
        for part, distances, keys in _ORACLE.rankings(weights, rows, query):
            units, best_units = (
                found.units[part],
                np.argsort(keys, kind="stable")[:, : query.n_nearest],
            )
            best, chosen = (np.take_along_axis(keys, some, axis=1) for some in (best_units, units))
            in_order = np.where(
                np.arange(query.n_nearest) * (not query.exact_distances), 2 * share, 1e-9
            )
            wrong = (chosen - best > in_order * best + slack).any(axis=1)
            wrong |= (np.diff(np.sort(units)) == 0).any(axis=1)
            findings.wrong_winners += int(wrong.sum())
            findings.near_ties += int((~wrong & (units != best_units).any(axis=1)).sum())
            expected = np.take_along_axis(distances, units, axis=1)
            plain = slice(None if query.leave_one_out is None else 1)
            pair = found.distances[part, plain], expected[:, plain]
            findings.compare_distances(*pair, share, slack)
        findings.winners_checked += len(rows)
        return found

    def nearest_windows(
        self, weights: DenseWeights, points: Array, windows: Leads, count: int
    ) -> Found:
        found = self._fast.nearest_windows(weights, points, windows, count)
        distances = _ORACLE.to_windows(weights, points, windows)
        chosen = np.take_along_axis(distances, np.searchsorted(windows.units[:, 0], found.units), 1)
        for expected in (chosen, np.sort(distances)[:, :count]):
            self.findings.compare_distances(found.distances, expected, 10 * EXACT_SHARE, 0)
        return found

    def distances(self, weights: Weights, rows: Rows) -> Array:
        found, expected = (one.distances(weights, rows) for one in (self._fast, _ORACLE))
        # The kernel measures again wherever its bound is above this share.
        share = max(2 * float(np.finfo(weights.dtype).eps) ** 0.5, EXACT_SHARE)
        self.findings.compare_distances(found, expected, share, _slack(weights))
        return found

    def norms(self, weights: Weights) -> Array:
        found = self._fast.norms(weights)
        self.findings.compare(found, _ORACLE.norms(weights))
        return found

    def write_features(self, weights: SparseWeights, first: int, out: DenseWeights) -> None:
        expected = _in_float64(out)
        _ORACLE.write_features(weights, first, expected)
        self._fast.write_features(weights, first, out)
        self.findings.compare(out.by_unit, expected.by_unit)

    def unit_weights(self, weights: SparseWeights, units: Indices) -> Matrix:
        found = self._fast.unit_weights(weights, units)
        self.findings.compare(found, _ORACLE.unit_weights(weights, units))
        return found

    def spread(self, weights: DenseWeights, plane: Plane) -> None:
        expected = _in_float64(weights)
        _ORACLE.spread(expected, plane)
        self._fast.spread(weights, plane)
        self.findings.compare(weights.by_unit, expected.by_unit)

    def unit_sums(self, rows: Rows, assignment: Assignment, metric: Metric) -> UnitSums:
        won = self._fast.unit_sums(rows, assignment, metric)
        for found, expected in zip(won, _ORACLE.unit_sums(rows, assignment, metric), strict=True):
            self.findings.compare(found, expected)
        self.findings.updates_checked += 1
        return won

    def smooth(self, values: Array, reach: Reach) -> Array:
        found = self._fast.smooth(values, reach)
        self.findings.compare(found, _ORACLE.smooth(values, reach))
        return found

    def batch_update(self, weights: DenseWeights, update: Update) -> Array:
        expected = _in_float64(weights)
        totals = self._fast.batch_update(weights, update)
        self.findings.compare(totals, _ORACLE.batch_update(expected, update))
        self.findings.compare(weights.by_unit, expected.by_unit)
        return totals

    def normalize(self, weights: DenseWeights) -> None:
        expected = _in_float64(weights)
        _ORACLE.normalize(expected)
        self._fast.normalize(weights)
        self.findings.compare(weights.by_unit, expected.by_unit)

    def online_run(self, weights: DenseWeights) -> CheckedOnlineRun:
        return CheckedOnlineRun(self._fast, weights, self.findings)

    def similarities(self, rows: Matrix, known: Matrix, kept: int, divisor: float | None) -> Matrix:
        found = self._fast.similarities(rows, known, kept, divisor)
        self.findings.compare(found, _ORACLE.similarities(rows, known, kept, divisor))
        return found


class CheckedOnlineRun:
    def __init__(self, fast: Backend, weights: DenseWeights, findings: Findings) -> None:
        self._run, self._stored, self._findings = fast.online_run(weights), weights, findings

    def take_steps(self, rows: Rows, steps: Steps) -> float:
        error = 0.0
        for stretch in np.array_split(np.arange(len(steps.order)), STRETCHES):
            clear = self._steps_before_a_near_tie(rows, steps.part(stretch[:STRETCH_STEPS]))
            if clear:
                error += self._take_checked_steps(rows, steps.part(stretch[:clear]))
            error += self._run.take_steps(rows, steps.part(stretch[clear:]))
        return error

    def write_true_weights(self, weights: DenseWeights) -> None:
        self._run.write_true_weights(weights)

    def _true_weights(self) -> DenseWeights:
        self._run.write_true_weights(copy := self._stored.copy())
        return _in_float64(copy)

    def _take_checked_steps(self, rows: Rows, steps: Steps) -> float:
        expected, count = self._true_weights(), len(steps.order)
        size = float(abs(expected.by_unit).max())
        expected_error = NumpyOnlineRun(expected).take_steps(rows, steps)
        error = self._run.take_steps(rows, steps)
        self._findings.compare(self._true_weights().by_unit, expected.by_unit, size)
        self._findings.updates_checked += count
        # The square root of a squared distance near zero keeps only half of its digits.
        lengths = np.sqrt(squared_lengths(rows.matrix[steps.order]))
        slack = expected.metric.rounding(
            lengths, 4 * float(np.finfo(self._stored.dtype).eps) ** 0.5
        )
        errors = np.array([error]), np.array([expected_error])
        self._findings.compare_distances(*errors, ESTIMATED_SHARE, float(slack.sum()))
        return error

    def _steps_before_a_near_tie(self, rows: Rows, steps: Steps) -> int:
        metric, eps, ties = self._stored.metric, np.finfo(self._stored.dtype).eps, []
        ranks = steps.rule if isinstance(steps.rule, int) else 1
        norms = squared_lengths(rows.matrix[steps.order])

        def watch(step: int, distances: Array) -> None:
            nearest = np.sort(metric.separation(distances))[: ranks + 1]
            # The expansion rounds like |x|^2. The plain form feels only the weights' own rounding.
            size = np.sqrt(norms[step] * nearest[1:]) / 4 if steps.plain else norms[step]
            size = 2 if metric.has_unit_length else size
            if (np.diff(nearest) <= 16 * eps * (nearest[1:] + size)).any():
                ties.append(step)

        NumpyOnlineRun(self._true_weights()).take_steps(rows, steps, watch)
        self._findings.near_ties += bool(ties)
        return min(ties, default=len(steps.order))
