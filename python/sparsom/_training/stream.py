"""Continuing a map with more rows, when nobody knows how many will follow.

Each unit stays a running mean of its neighbourhood's rows, in which older rows slowly fade.
"""

import numpy as np

from sparsom._data.rows import Rows, all_missing, to_dense
from sparsom._engines.base import Engine, Steps, Update
from sparsom._model.network import Network
from sparsom._training.loops import Plan, needs_plain_form, rows_shown
from sparsom._types import Array, Indices, Matrix

#: The radius is ``YOUTH * units / rows seen`` of its schedule short of the end, so that a map
#: which has seen few rows can still unfold.
YOUTH = 0.4
#: An online fit stops moving at about this point of its schedule, as its rate runs out.
ONLINE_PROGRESS = 0.9


def start_unseen(network: Network, matrix: Matrix, unseen: Indices) -> Indices:
    """Start each feature that gets its first values at their mean. Returns those still unseen."""
    if not len(unseen):
        return unseen
    values = to_dense(matrix[:, unseen])
    seen = ~all_missing(values, axis=0)
    if network.metric == "euclidean":  # a cosine unit's weights are not on the data's scale
        means = np.nanmean(values[:, seen], axis=0, dtype=np.float64)
        network.weights[:, np.searchsorted(network.columns, unseen[seen])] = means
    return np.asarray(unseen[~seen])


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
    total = len(rows) if sample_weight is None else sample_weight.sum()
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
            each = total / len(order)
            rates = (
                n_units
                * each
                / (pull_per_row * (memory.sum() + each * np.arange(1, len(order) + 1)))
            )
            rates = rates.clip(*sorted([plan.learning_rate.start, plan.learning_rate.end]))
            steps = Steps(order, rates, np.full(len(order), radius), around, plain)
            error = engine.online_steps(rows, steps) / len(order)
    return error, memory if rng is None else memory + total / n_units
