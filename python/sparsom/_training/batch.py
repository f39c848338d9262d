"""The epochs of batch training."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from sparsom._backends.structures import Assignment, LastUpdate, Query, Reach, UnitSums
from sparsom._codebook.codebook import Codebook
from sparsom._data.rows import Rows
from sparsom._data.training_set import TrainingSet
from sparsom._training.plan import Plan
from sparsom._training.trainer import BatchTrainer
from sparsom._types import Array, Indices


class _BlockState(NamedTuple):
    """What goes with a block to the worker that has it, and comes back for the next epoch."""

    sample_weight: Array | None
    #: Only if a leave-one-out search will need them.
    winners: Indices | None = None
    error_sum: float = 0.0


class _Done(NamedTuple):
    """The last update."""

    reach: Reach
    totals: Array


def batch_epochs(trainer: BatchTrainer, data: TrainingSet, plan: Plan) -> Iterator[float]:
    """Yields the mean distance from the rows to their winners, once an epoch."""
    states, last = list(map(_BlockState, data.weights_by_block())), None
    for epoch, radius in enumerate(plan.radius.at(np.linspace(0, 1, plan.epochs)), start=1):
        is_last = epoch == plan.epochs
        keep_winners = plan.leave_one_out and not is_last
        won, states = data.source.add_up(
            partial(_step, trainer.current, last, keep_winners), states
        )
        reach = Reach(plan.neighborhood, radius)
        last = _Done(reach, trainer.update(won, reach, is_last=is_last))
        del won  # it can be as large as the codebook
        yield sum(state.error_sum for state in states) / data.total_weight


def sums_and_error(codebook: Codebook, data: TrainingSet) -> tuple[UnitSums, float]:
    """One pass with plain winners."""
    states = list(map(_BlockState, data.weights_by_block()))
    won, states = data.source.add_up(partial(_step, codebook, None, False), states)
    return won, sum(state.error_sum for state in states) / data.total_weight


def _step(
    codebook: Codebook, last: _Done | None, keep_winners: bool, rows: Rows, state: _BlockState
) -> tuple[UnitSums, _BlockState]:
    """Find a block's winners and add up its rows."""
    weights, backend, query = state.sample_weight, codebook.backend, Query()
    if last is None:
        rows.check_trainable()
    elif state.winners is not None:
        query = Query(leave_one_out=LastUpdate(state.winners, weights, *last))
    found = backend.nearest(codebook.weights, rows, query)
    distances, winners = found.distances[:, 0], found.units[:, 0]
    error_sum = float((distances if weights is None else distances * weights).sum())
    kept = winners.astype(np.min_scalar_type(codebook.n_units)) if keep_winners else None
    won = backend.unit_sums(rows, Assignment(codebook.n_units, winners, weights), codebook.metric)
    return won, _BlockState(weights, kept, error_sum)
