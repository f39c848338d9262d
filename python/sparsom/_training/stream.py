"""Continuing a map with more rows, when nobody knows how many will follow.

Each unit stays a running mean of its neighbourhood's rows, in which older rows slowly fade.
"""

import numpy as np

from sparsom._data.rows import Rows
from sparsom._engines.base import Engine, Steps, Update
from sparsom._training.loops import Plan, needs_plain_form, rows_shown
from sparsom._types import Array

#: The radius is ``YOUTH * units / rows seen`` of its schedule short of the end, so that a map
#: which has seen few rows can still unfold.
YOUTH = 0.4
#: An online fit stops moving at about this point of its schedule, as its rate runs out.
ONLINE_PROGRESS = 0.9


def continue_training(
    engine: Engine,
    rows: Rows,
    sample_weight: Array | None,
    plan: Plan,
    memory: Array,
    rows_seen: int,
    rng: np.random.Generator | None,
) -> tuple[float, Array]:
    """Train on one chunk: online if there is an ``rng``. Returns its error and the new memory."""
    n_units, around = len(memory), plan.neighborhood
    share = len(rows) / (rows_seen + len(rows))
    youth = YOUTH * min(n_units / (rows_seen + len(rows)), 1)
    radius = float(plan.radius.at(np.array((1 - youth) * (1 if rng is None else ONLINE_PROGRESS))))
    middle = around.grid.rows // 2 * around.grid.cols + around.grid.cols // 2
    pull_per_row = around.influence(middle, radius).sum()
    plain = rng is not None and needs_plain_form(rows)

    for _ in range(int(np.ceil(plan.epochs * share / 2))):
        if rng is None:
            distances, winners = engine.winners(rows)
            won = engine.unit_sums(rows, winners, sample_weight)
            inertia = memory * (1 - share) * pull_per_row
            memory = engine.batch_update(won, Update(around, radius, inertia)) / pull_per_row
            error = float(np.average(distances, weights=sample_weight))
        else:
            order = rows_shown(len(rows), sample_weight, rng)
            order = rng.permutation(order) if plan.shuffle else order
            rates = n_units / (pull_per_row * (rows_seen + 1 + np.arange(len(order))))
            rates = rates.clip(*sorted([plan.learning_rate.start, plan.learning_rate.end]))
            steps = Steps(order, rates, np.full(len(order), radius), around, plain)
            error = engine.online_steps(rows, steps) / len(order)
    return error, memory
