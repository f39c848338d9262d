"""Continuing a map with more rows, when nobody knows how many will follow.

Each unit stays a running mean of its neighbourhood's rows, in which older rows slowly fade.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsom._backends.structures import Reach, UnitSums
from sparsom._backends.weights import DenseWeights, Layer, SparseWeights, Weights
from sparsom._codebook.codebook import Codebook
from sparsom._data.rows import Rows, column_totals
from sparsom._data.sources import add_fields
from sparsom._data.training_set import TrainingSet
from sparsom._support.arithmetic import inverse
from sparsom._training import layers
from sparsom._training.batch import sums_and_error
from sparsom._training.online import OnlinePasses
from sparsom._training.plan import Plan
from sparsom._training.trainer import BatchTrainer, OnlineTrainer, StorageForm
from sparsom._types import Array, Indices, Matrix

#: The radius is that at progress ``1 - UNFOLDING * units / rows seen`` of its schedule, so that a
#: map which has seen few rows can still unfold.
UNFOLDING = 0.4
#: An online fit stops moving at about this point of its schedule, as its rate runs out.
ONLINE_PROGRESS = 0.9


class Continued(NamedTuple):
    codebook: Codebook
    error: float
    memory: Array


@dataclass(frozen=True)
class Chunk:
    """More rows for a map. Their layout has all of the map's columns."""

    data: TrainingSet
    plan: Plan
    old: Codebook
    #: How many rows each unit's weights count as.
    memory: Array
    rows_seen: int
    #: The columns that get their first values from these rows.
    first_seen: Indices

    def train_batch(self) -> Continued:
        start = self._start(keep_sparse=True)
        trainer = BatchTrainer(start, self.data.layout, self.old.backend, StorageForm.DENSE)
        if isinstance(start, SparseWeights):
            return self._add_to_sums(trainer, start.last_update)
        reach, memory = self._reach(1), self.memory
        pull_per_row = self._pull_per_row(reach)
        for _ in range(self._passes):
            won, error = self._sums_and_error(trainer)
            inertia = memory * (1 - self._share) * pull_per_row
            memory = trainer.update(won, reach, inertia) / pull_per_row
        return Continued(trainer.finish(), error, memory)

    def _add_to_sums(self, trainer: BatchTrainer, last: Layer) -> Continued:
        """The sparse form has running sums in place of running means."""
        # All the sums are smoothed again, so their reach changes only as far as the chunk counts.
        share, before, wanted = self._share, last.reach, self._reach(1)
        old, new = before.neighborhood, wanted.neighborhood
        sigma_ratio = old.sigma_ratio + share * (new.sigma_ratio - old.sigma_ratio)
        around = replace(new if share >= 0.5 else old, sigma_ratio=sigma_ratio)
        reach = Reach(around, before.radius + share * (wanted.radius - before.radius))
        faded = UnitSums._make(field * (1 - share) for field in last.won)
        for _ in range(self._passes):
            won, error = self._sums_and_error(trainer)
            totals = trainer.update(add_fields(faded, won), reach)
        return Continued(trainer.finish(), error, totals / self._pull_per_row(reach))

    def _sums_and_error(self, trainer: BatchTrainer) -> tuple[UnitSums, float]:
        """A map with approximate searches finds the chunk's winners in the same way."""
        current = trainer.current
        if self.old.approximate:
            current = replace(current, grid=self.old.grid, approximate=True)
        return sums_and_error(current, self.data)

    def train_online(self, rng: np.random.Generator) -> Continued:
        start, reach = self._start(keep_sparse=False), self._reach(ONLINE_PROGRESS)
        trainer = OnlineTrainer(start, self.data.layout, self.old.backend)
        n_units, total, rate = start.n_units, self.data.total_weight, self.plan.learning_rate
        pull_per_row = self._pull_per_row(reach)

        def pace(steps: Array, length: int) -> tuple[Array, Array]:
            each = total / length
            rates = n_units * each / (pull_per_row * (self.memory.sum() + each * steps))
            return rates.clip(*sorted([rate.start, rate.end])), np.full(len(steps), reach.radius)

        passes = OnlinePasses(trainer, self.data, self.plan, rng)
        errors = [passes.take(pace) for _ in range(self._passes)]
        return Continued(trainer.finish(), errors[-1], self.memory + total / n_units)

    @property
    def _share(self) -> float:
        return self.data.n_not_blank / (self.rows_seen + self.data.n_not_blank)

    @property
    def _passes(self) -> int:
        return int(np.ceil(self.plan.epochs * self._share / 2))

    def _reach(self, last_progress: float) -> Reach:
        short = UNFOLDING * min(self.old.n_units / (self.rows_seen + self.data.n_not_blank), 1)
        radius = self.plan.radius.at(np.array((1 - short) * last_progress))
        return Reach(self.plan.neighborhood, float(radius))

    def _pull_per_row(self, reach: Reach) -> float:
        """The sum of ``h`` around a winner in the middle of the map."""
        grid = reach.neighborhood.grid
        one_row = np.zeros((1, grid.n_units))
        one_row[0, grid.rows // 2 * grid.cols + grid.cols // 2] = 1
        return float(self.old.backend.smooth(one_row, reach).sum())

    def _start(self, keep_sparse: bool) -> Weights:
        """The old weights in the new layout. Features with their first values start at the mean."""
        old, layout = self.old, self.data.layout
        places, n_features = layout.places(old.layout.columns), len(layout.columns)
        # Weights of unit length are not on the data's scale.
        new = layout.places(self.first_seen[: 0 if old.metric.has_unit_length else None])
        if keep_sparse and isinstance(old.weights, SparseWeights):
            widened = old.weights
            if n_features > len(places):
                widened = widened.with_columns(partial(_moved, places, n_features))
            if not len(new):
                return widened
            means = np.zeros(n_features)
            means[new] = self._means(new)
            shared = layers.shared_layer(self.plan.neighborhood.grid, means, np.ones(old.n_units))
            return replace(widened, layers=(*widened.layers, shared))
        weights = DenseWeights.zeros(old.n_units, n_features, old.dtype, old.metric)
        for part, block in old.feature_blocks():
            weights.by_unit.T[places[part]] = block
        if len(new):
            weights.by_unit[:, new] = self._means(new)
        return weights

    def _means(self, features: Indices) -> Array:
        sums, counts = np.sum(self.data.source.map(partial(_totals, features)), axis=0)
        return np.asarray(sums * inverse(counts))


def _moved(places: Indices, width: int, matrix: Matrix) -> Matrix:
    indices = places.astype(matrix.indices.dtype)[matrix.indices]
    return sparse.csr_array((matrix.data, indices, matrix.indptr), shape=(matrix.shape[0], width))


def _totals(features: Indices, rows: Rows) -> Array:
    return np.array(column_totals(rows.matrix[:, features], np.ones(len(rows))))
