"""Runs the reference in float64, on a few rows at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from sparsom import reference
from sparsom._data.rows import Rows, slices
from sparsom._engines.base import LastUpdate, Steps, Update
from sparsom._support.machine import require_memory
from sparsom._types import Array, Indices, Metric

_DISTANCES_AT_ONCE = 1 << 21


class NumpyEngine:
    n_threads = 1

    def __init__(self, weights: Array, metric: Metric) -> None:
        self._weights = weights
        self._metric = metric

    @property
    def _codebook(self) -> Array:
        return self._weights.astype(np.float64, order="F", copy=False)

    @property
    def _trainable(self) -> Array:
        cosine = self._metric == "cosine"
        return reference.unit_length(self._codebook) if cosine else self._codebook

    def _distance_blocks(self, rows: Rows) -> Iterator[tuple[slice, Array]]:
        codebook = self._codebook
        for part in slices(len(rows), _DISTANCES_AT_ONCE // len(codebook)):
            block = rows.matrix[part].astype(np.float64)
            yield part, reference.distances(block, codebook, self._metric)

    def spread(self, plane: Array, places: Array) -> None:
        for unit, (a, b) in enumerate(places.T):
            self._weights[unit] = plane[0] + a * plane[1] + b * plane[2]

    def nearest(self, rows: Rows, count: int, eligible: Array | None) -> tuple[Array, Indices]:
        found, units = np.empty((len(rows), count)), np.empty((len(rows), count), dtype=np.int64)
        for part, distances in self._distance_blocks(rows):
            if eligible is not None:
                distances[:, ~eligible] = np.inf
            units[part] = reference.nearest(distances, count)
            found[part] = np.take_along_axis(distances, units[part], axis=1)
        return found, units

    def ranked_blocks(
        self, rows: Rows, last: LastUpdate | None
    ) -> Iterator[tuple[slice, Array, Array]]:
        """Some rows, their distances, and the distances that pick their winners."""
        lengths = np.linalg.norm(self._codebook, axis=1)
        for part, distances in self._distance_blocks(rows):
            ranked = distances
            if last is not None:
                own = last.update.neighborhood.influence(last.winners[part], last.update.radius)
                if last.sample_weight is not None:
                    own *= np.minimum(last.sample_weight[part, None], 1)
                ranked = reference.leave_one_out(distances, own, last.totals, lengths, self._metric)
            yield part, distances, ranked

    def winners(self, rows: Rows, last: LastUpdate | None = None) -> tuple[Array, Indices]:
        found, units = np.empty(len(rows)), np.empty(len(rows), dtype=np.int64)
        for part, distances, ranked in self.ranked_blocks(rows, last):
            units[part] = ranked.argmin(axis=1)
            found[part] = distances[np.arange(len(distances)), units[part]]
        return found, units

    def distances(self, rows: Rows) -> Array:
        result = np.empty((len(rows), len(self._weights)), dtype=self._weights.dtype)
        for part, distances in self._distance_blocks(rows):
            result[part] = distances
        return result

    def unit_sums(
        self, rows: Rows, winners: Indices, sample_weight: Array | None
    ) -> reference.UnitSums:
        weights = np.ones(len(rows)) if sample_weight is None else sample_weight
        X = rows.matrix.astype(np.float64, copy=False)
        return reference.unit_sums(X, winners, len(self._weights), weights, self._metric)

    def batch_update(self, won: reference.UnitSums, update: Update) -> Array:
        neighborhood, radius, inertia, _ = update
        what = "The reference's table of influences"
        require_memory(48 * len(inertia) ** 2, what, "Use fewer units, or backend='rust'.")
        influence = neighborhood.influence(np.arange(len(self._weights)), radius)
        self._weights[:], totals = reference.batch_update(self._trainable, won, influence, inertia)
        return totals

    def online_steps(
        self, rows: Rows, steps: Steps, watch: Callable[[int, Array], None] | None = None
    ) -> float:
        def pull(step: int, distances: Array) -> Array:
            if watch:
                watch(step, distances)
            if isinstance(steps.rule, int):
                influence = reference.rank_influence(distances, steps.rule)
            else:
                influence = steps.rule.influence(int(distances.argmin()), steps.radii[step])
            return np.asarray(steps.rates[step] * influence)

        train = reference.online_plain if steps.plain else reference.online_rescaling
        X = rows.matrix.astype(np.float64, copy=False)
        self._weights[:], errors = train(X, self._codebook, steps.order, pull, self._metric)
        return float(errors.sum())

    def apply_pending(self, lines: Array) -> None:
        """Nothing is ever pending here."""

    def settle(self) -> None:
        self._weights[:] = self._trainable
