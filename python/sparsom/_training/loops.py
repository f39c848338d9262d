"""The epoch loops. Each yields the mean distance from the rows to their winners, once an epoch."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sparsom._data.rows import Rows, slices, to_dense
from sparsom._engines.base import Engine, LastUpdate, Steps, Update
from sparsom._training.schedule import Schedule
from sparsom._types import Array, Indices
from sparsom.grid import Neighborhood

_STEPS_AT_ONCE = 1 << 18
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


def batch_epochs(
    engine: Engine, rows: Rows, sample_weight: Array | None, plan: Plan
) -> Iterator[float]:
    last, no_inertia = None, np.zeros(plan.neighborhood.grid.n_units)
    may_defer = rows.mostly_zero and rows.matrix.shape[1] > 1000 and suits_expansion(rows)
    for epoch, radius in enumerate(plan.radius.at(np.linspace(0, 1, plan.epochs)), start=1):
        distances, winners = engine.winners(rows, last)
        next_search = len(rows) if may_defer and epoch < plan.epochs else None
        update = Update(plan.neighborhood, radius, no_inertia, next_search)
        totals = engine.batch_update(engine.unit_sums(rows, winners, sample_weight), update)
        if plan.leave_one_out:
            last = LastUpdate(winners, sample_weight, update, totals)
        yield float(np.average(distances, weights=sample_weight))


def online_epochs(
    engine: Engine,
    rows: Rows,
    sample_weight: Array | None,
    plan: OnlinePlan,
    rng: np.random.Generator,
) -> Iterator[float]:
    plain = needs_plain_form(rows)
    for epoch in range(plan.epochs):
        order, error = epoch_order(len(rows), sample_weight, plan.shuffle, rng), 0.0
        for part in slices(len(order), _STEPS_AT_ONCE):
            steps = epoch * len(order) + np.arange(part.start, part.stop) + 1
            progress = steps / (plan.epochs * len(order))
            rates, radii = plan.learning_rate.at(progress), plan.radius.at(progress)
            error += engine.online_steps(rows, Steps(order[part], rates, radii, plan.rule, plain))
        yield error / len(order)


def epoch_order(
    n_rows: int, sample_weight: Array | None, shuffle: bool, rng: np.random.Generator
) -> Indices:
    """Every row once; or as many steps, shared out in proportion to the weights."""
    order = np.arange(n_rows)
    if sample_weight is not None and np.ptp(sample_weight) > 0:
        order = np.flatnonzero(sample_weight)
        ends = np.cumsum(sample_weight[order])
        if np.ptp(sample_weight[order]) > 0:
            marks = (np.arange(len(order)) + rng.random(len(order))) * (ends[-1] / len(order))
            order = order[np.searchsorted(ends[:-1], marks, side="right")]
    return rng.permutation(order) if shuffle else order


def needs_plain_form(rows: Rows) -> bool:
    narrow = not rows.mostly_zero and rows.matrix.shape[1] <= _PLAIN_WIDTH
    return narrow or not suits_expansion(rows)


def suits_expansion(rows: Rows) -> bool:
    """Whether ``|x|^2 + |w|^2 - 2 x.w`` alone can rank the units. It cannot skip missing values,
    and it loses the difference between rows that are very near each other for their length."""
    if rows.has_missing:
        return False
    sample = rows.matrix[:: len(rows) // 64 + 1].astype(np.float64)
    if rows.mostly_zero:
        sample = sparse.csr_array(sample)
        dots = (sample @ sample.T).toarray()
    else:
        dots = np.einsum("if,jf->ij", sample := to_dense(sample), sample)
    norms = dots.diagonal()
    squared = norms[:, None] + norms - 2 * dots
    first, second = np.nonzero(squared < 1e4 * np.finfo(rows.matrix.dtype).eps * norms[:, None])
    differ = abs(sample[first] - sample[second]).sum(axis=1) > 0
    return len(np.unique(first[differ])) <= 0.1 * len(norms)
