"""The epoch loops. Each yields the mean distance from the rows to their winners, once an epoch."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sparsom._data.rows import Rows, slices, suits_expansion
from sparsom._engines.base import Steps, Update
from sparsom._model.search import Searcher
from sparsom._training.schedule import Schedule
from sparsom._training.training_set import TrainingSet
from sparsom._types import Array, Indices
from sparsom.grid import Neighborhood

_STEPS_AT_ONCE = 1 << 18
_ROUNDS = 8
#: Up to this many dense columns, the plain online form is the faster one.
_PLAIN_WIDTH = 24


@dataclass(frozen=True)
class OnlinePlan:
    epochs: int
    rule: Neighborhood | int
    radius: Schedule
    learning_rate: Schedule
    shuffle: bool


@dataclass(frozen=True)
class Plan:
    """What to train, in the loops' terms."""

    epochs: int
    neighborhood: Neighborhood
    radius: Schedule
    learning_rate: Schedule
    leave_one_out: bool
    shuffle: bool

    @property
    def online(self) -> OnlinePlan:
        schedules = (self.radius, self.learning_rate)
        return OnlinePlan(self.epochs, self.neighborhood, *schedules, self.shuffle)


def batch_epochs(searcher: Searcher, data: TrainingSet, plan: Plan) -> Iterator[float]:
    weights, no_inertia = data.weights_by_block(), np.zeros(searcher.network.n_units)
    reports: list[Any] = [None] * len(weights)
    last = None
    for epoch, radius in enumerate(plan.radius.at(np.linspace(0, 1, plan.epochs)), start=1):
        more = epoch < plan.epochs
        step = partial(searcher.batch_step, last=last, keep_winners=plan.leave_one_out and more)
        won, reports = data.source.add_up(step, list(zip(weights, reports, strict=True)))
        may_defer = more and not data.source.distributed and all(r.may_defer for r in reports)
        update = Update(plan.neighborhood, radius, no_inertia, data.n_rows if may_defer else None)
        last = update, searcher.engine.batch_update(won, update)
        del won  # it can be as large as the codebook
        yield sum(report.error_sum for report in reports) / data.total_weight


def online_epochs(
    searcher: Searcher, data: TrainingSet, plan: OnlinePlan, rng: np.random.Generator
) -> Iterator[float]:
    """Blocks come in their order. To mix them, an epoch visits each several times."""
    plain: dict[int, bool] = {}
    rounds = _ROUNDS if plan.shuffle and len(data.starts) > 2 else 1
    for epoch in range(plan.epochs):
        shown = rows_shown(data.n_rows, data.sample_weight, rng)
        done, error = epoch * len(shown), 0.0
        orders = [rng.permutation(own) if plan.shuffle else own for own in data.by_block(shown)]
        visits = (
            (index, block, _share(orders[index], turn, rounds))
            for turn in range(rounds)
            for index, block in enumerate(data.source.blocks())
        )
        for index, block, order in visits:
            rows = searcher.rows(block)
            if index not in plain:
                rows.check_trainable()
                plain[index] = needs_plain_form(rows)
            for part in slices(len(order), _STEPS_AT_ONCE):
                progress = (done + np.arange(part.start, part.stop) + 1) / (
                    plan.epochs * len(shown)
                )
                rates, radii = plan.learning_rate.at(progress), plan.radius.at(progress)
                steps = Steps(order[part], rates, radii, plan.rule, plain[index])
                error += searcher.engine.online_steps(rows, steps)
            done += len(order)
        yield error / len(shown)


def _share(order: Indices, turn: int, rounds: int) -> Indices:
    return order[len(order) * turn // rounds : len(order) * (turn + 1) // rounds]


def rows_shown(n_rows: int, sample_weight: Array | None, rng: np.random.Generator) -> Indices:
    """An epoch's rows, ascending: each once, or as many shared out in proportion to the weights."""
    if sample_weight is None:
        return np.arange(n_rows)
    rows = np.flatnonzero(sample_weight)
    if np.ptp(sample_weight[rows]) == 0:
        return rows
    ends = np.cumsum(sample_weight[rows])
    marks = (np.arange(len(rows)) + rng.random(len(rows))) * (ends[-1] / len(rows))
    return np.asarray(rows[np.searchsorted(ends[:-1], marks, side="right")])


def needs_plain_form(rows: Rows) -> bool:
    narrow = not rows.mostly_zero and rows.matrix.shape[1] <= _PLAIN_WIDTH
    return narrow or not suits_expansion(rows)
