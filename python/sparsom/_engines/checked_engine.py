"""Runs the Rust kernels, and checks each step against the reference from the same state.

Training is chaotic: one near-tie decided the other way changes the whole map. So two whole runs
cannot be compared tightly, but single steps can.
"""

from dataclasses import dataclass

import numpy as np

from sparsom._data.rows import Rows, squared_lengths
from sparsom._engines.base import Engine, LastUpdate, Steps, Update
from sparsom._engines.numpy_engine import NumpyEngine
from sparsom._model.network import Network
from sparsom._types import Array, Indices
from sparsom.reference import UnitSums

#: Online training is checked in this many stretches an epoch, each of at most this many steps.
STRETCHES, STRETCH_STEPS = 3, 100


@dataclass
class Findings:
    """It also serves as the ``backend`` of an estimator that is being checked."""

    #: Between the two back ends' weights or sums, as a share of the largest of them.
    largest_difference: float = 0.0
    winners_checked: int = 0
    wrong_winners: int = 0
    near_ties: int = 0
    updates_checked: int = 0

    def __call__(self, network: Network) -> Engine:
        return CheckedEngine(network, self)

    def compare(self, found: Array, expected: Array, size: float = 0.0) -> None:
        size = max(size, float(abs(expected).max())) or 1.0
        difference = float(abs(found - expected).max()) / size
        self.largest_difference = max(
            self.largest_difference, np.nan_to_num(difference, nan=np.inf)
        )


class CheckedEngine:
    n_threads = 1

    def __init__(self, network: Network, findings: Findings) -> None:
        self._network, self._findings = network, findings
        self._rust = network.new_engine("rust")
        self._eps = float(np.finfo(network.dtype).eps)

    @property
    def _fast(self) -> Engine:
        self._rust.n_threads = self.n_threads
        return self._rust

    def _weights(self) -> Array:
        return self._network.snapshot(self._fast).weights

    def _oracle(self) -> tuple[NumpyEngine, Array]:
        weights = self._weights().astype(np.float64)
        return NumpyEngine(weights, self._network.metric), weights

    def spread(self, plane: Array, places: Array) -> None:
        oracle, expected = self._oracle()
        oracle.spread(plane, places)
        self._fast.spread(plane, places)
        self._findings.compare(self._weights(), expected)

    def winners(self, rows: Rows, last: LastUpdate | None = None) -> tuple[Array, Indices]:
        distances, winners = self._fast.winners(rows, last)
        oracle, weights = self._oracle()
        # Weights that were not written yet had not been rounded, as the oracle's have.
        reach = 4 * self._eps * np.linalg.norm(weights, axis=1).max()
        for part, _, ranked in oracle.ranked_blocks(rows, last):
            best, chosen = ranked.min(axis=1), ranked[np.arange(len(ranked)), winners[part]]
            slack = 1e-9 * best + (4 * self._eps if self._network.metric == "cosine" else reach)
            wrong = chosen - best > slack
            self._findings.wrong_winners += int(wrong.sum())
            self._findings.near_ties += int(
                (~wrong & (winners[part] != ranked.argmin(axis=1))).sum()
            )
        self._findings.winners_checked += len(rows)
        return distances, winners

    def unit_sums(self, rows: Rows, winners: Indices, sample_weight: Array | None) -> UnitSums:
        won = self._fast.unit_sums(rows, winners, sample_weight)
        expected = self._network.new_engine("numpy").unit_sums(rows, winners, sample_weight)
        for ours, theirs in zip(won, expected, strict=True):
            self._findings.compare(ours, theirs)
        return won

    def batch_update(self, won: UnitSums, update: Update) -> Array:
        oracle, expected = self._oracle()
        totals = self._fast.batch_update(won, update)
        self._findings.compare(totals, oracle.batch_update(won, update))
        self._findings.compare(self._weights(), expected)
        self._findings.updates_checked += 1
        return totals

    def online_steps(self, rows: Rows, steps: Steps) -> float:
        error = 0.0
        for stretch in np.array_split(np.arange(len(steps.order)), STRETCHES):
            clear = self._steps_before_a_near_tie(rows, steps.part(stretch[:STRETCH_STEPS]))
            if clear:
                oracle, expected = self._oracle()
                size = float(abs(expected).max()) * (self._network.metric != "cosine")
                oracle.online_steps(rows, steps.part(stretch[:clear]))
                error += self._fast.online_steps(rows, steps.part(stretch[:clear]))
                self._findings.compare(self._weights(), expected, size)
                self._findings.updates_checked += clear
            error += self._fast.online_steps(rows, steps.part(stretch[clear:]))
        return error

    def _steps_before_a_near_tie(self, rows: Rows, steps: Steps) -> int:
        cosine, ties = self._network.metric == "cosine", []
        ranks = steps.rule if isinstance(steps.rule, int) else 1
        norms = squared_lengths(rows.matrix[steps.order])

        def watch(step: int, distances: Array) -> None:
            nearest = np.sort(distances if cosine else distances**2)[: ranks + 1]
            # The expansion rounds like |x|^2. The plain form feels only the weights' own rounding.
            size = np.sqrt(norms[step] * nearest[1:]) / 4 if steps.plain else norms[step]
            if (np.diff(nearest) <= 16 * self._eps * (nearest[1:] + (1 if cosine else size))).any():
                ties.append(step)

        self._oracle()[0].online_steps(rows, steps, watch)
        self._findings.near_ties += bool(ties)
        return min(ties, default=len(steps.order))

    def nearest(self, rows: Rows, count: int, eligible: Array | None) -> tuple[Array, Indices]:
        return self._fast.nearest(rows, count, eligible)

    def distances(self, rows: Rows) -> Array:
        return self._fast.distances(rows)

    def apply_pending(self, lines: Array) -> None:
        self._fast.apply_pending(lines)

    def settle(self) -> None:
        self._fast.settle()
