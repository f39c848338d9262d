"""The epoch loops. Each yields the mean distance from the rows to their winners, once an epoch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from sparsom._data.rows import Rows, slices
from sparsom._engines.base import Engine, LastUpdate
from sparsom._training.schedule import Schedule
from sparsom._types import Array, Indices
from sparsom.grid import Neighborhood
from sparsom.reference.search import split_missing

_STEPS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Plan:
    """What to train, in the loops' terms."""

    epochs: int
    neighborhood: Neighborhood
    radius: Schedule
    learning_rate: Schedule
    leave_one_out: bool
    shuffle: bool


def batch_epochs(
    engine: Engine, rows: Rows, sample_weight: Array | None, plan: Plan
) -> Iterator[float]:
    last, no_inertia = None, np.zeros(plan.neighborhood.grid.n_units)
    for radius in plan.radius.at(np.linspace(0, 1, plan.epochs)):
        distances, winners = engine.winners(rows, last)
        won = engine.unit_sums(rows, winners, sample_weight)
        totals = engine.batch_update(won, plan.neighborhood, radius, no_inertia)
        if plan.leave_one_out:
            last = LastUpdate(winners, sample_weight, plan.neighborhood, radius, totals)
        yield float(np.average(distances, weights=sample_weight))


def online_epochs(
    engine: Engine, rows: Rows, sample_weight: Array | None, plan: Plan, rng: np.random.Generator
) -> Iterator[float]:
    if rows.mostly_zero and _expansion_cancels(rows):
        rows = replace(rows, mostly_zero=False)
    for epoch in range(plan.epochs):
        order, error = _epoch_order(len(rows), sample_weight, plan.shuffle, rng), 0.0
        for part in slices(len(order), _STEPS_AT_ONCE):
            steps = epoch * len(order) + np.arange(part.start, part.stop) + 1
            progress = steps / (plan.epochs * len(order))
            rates, radii = plan.learning_rate.at(progress), plan.radius.at(progress)
            error += engine.online_steps(rows, order[part], rates, radii, plan.neighborhood)
        yield error / len(order)


def _epoch_order(
    n_rows: int, sample_weight: Array | None, shuffle: bool, rng: np.random.Generator
) -> Indices:
    """Every row once; or as many steps, shared out in proportion to the weights."""
    order = np.arange(n_rows)
    if sample_weight is not None and np.ptp(sample_weight) > 0:
        order = np.flatnonzero(sample_weight)
        ends = np.cumsum(sample_weight[order])
        if np.ptp(sample_weight[order]) > 0:
            marks = (np.arange(len(order)) + rng.random()) * (ends[-1] / len(order))
            order = order[np.searchsorted(ends[:-1], marks, side="right")]
    return rng.permutation(order) if shuffle else order


def _expansion_cancels(rows: Rows) -> bool:
    """Whether many rows are so near each other, for their length, that ``|x|^2 + |w|^2 - 2 x.w``
    would lose the difference. The rescaling form cannot serve such data."""
    sample, _ = split_missing(sparse.csr_array(rows.matrix[:: len(rows) // 128 + 1]))
    starts = sample.indptr[1:-1]
    contents = zip(np.split(sample.indices, starts), np.split(sample.data, starts), strict=True)
    distinct = {(at.tobytes(), values.tobytes()): i for i, (at, values) in enumerate(contents)}
    sample = sample[list(distinct.values())].astype(np.float64)
    dots = (sample @ sample.T).toarray()
    norms = dots.diagonal()
    squared = norms[:, None] + norms - 2 * dots + np.diag(np.full(len(norms), np.inf))
    too_near = squared.min(axis=1) < 1000 * np.finfo(rows.matrix.dtype).eps * norms
    return bool(too_near.mean() > 0.1)
