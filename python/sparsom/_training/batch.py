"""The epochs of batch training."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from sparsom._backends.structures import Assignment, LastUpdate, Leads, Query, Reach, UnitSums
from sparsom._codebook.codebook import Codebook
from sparsom._data.rows import Rows
from sparsom._data.training_set import Sample, TrainingSet
from sparsom._support.arithmetic import evenly_spread, joined
from sparsom._training.plan import Plan
from sparsom._training.stages import Stage
from sparsom._training.trainer import BatchTrainer
from sparsom._types import Array, Indices


class _BlockState(NamedTuple):
    """What goes with a block to the worker that has it, and comes back for the next epoch."""

    first_row: int
    sample_weight: Array | None
    #: Only if a leave-one-out search will need them: the last winners, and what the rows weighed.
    winners: Indices | None = None
    last_weight: Array | None = None
    #: Only if the next search is around them.
    leads: Indices | None = None
    error_sum: float = 0.0


class _Done(NamedTuple):
    """The last update."""

    reach: Reach
    totals: Array


def batch_epochs(
    trainer: BatchTrainer, data: TrainingSet, plan: Plan, stages: Sequence[Stage]
) -> Iterator[float]:
    """Yields the mean distance from the rows to their winners, once an epoch."""
    sample, last = Sample(data), None
    states: list[_BlockState] = []
    for epoch, stage in enumerate(stages, start=1):
        if not states or stage.share != sample.share:
            sample, before = data.sample(stage.share), sample
            states = _states_for(sample, before, states)
        is_last = epoch == len(stages)
        step = partial(_step, trainer.current, last, stage, plan.leave_one_out and not is_last)
        won, states = sample.data.source.add_up(step, states)
        del step  # or it would keep the old weights alive
        coarse = None if stage.searched == stage.grid else stage.searched
        last = _Done(stage.reach, trainer.update(won, stage.reach, is_last=is_last, coarse=coarse))
        del won  # it can be as large as the codebook
        yield sum(state.error_sum for state in states) / sample.data.total_weight


def _states_for(sample: Sample, before: Sample, states: list[_BlockState]) -> list[_BlockState]:
    """A sample holds the one before it. Its other rows had no part in the last update."""
    data = sample.data
    if not states or states[0].winners is None or before.rows is None:
        return list(
            map(_BlockState, data.starts[:-1].tolist(), data.weights_by_block(), strict=True)
        )
    places = before.rows if sample.rows is None else np.searchsorted(sample.rows, before.rows)
    known = joined([state.winners for state in states if state.winners is not None])
    winners, weights = np.zeros(data.n_rows, known.dtype), np.zeros(data.n_rows)
    winners[places] = known
    weights[places] = 1 if before.data.sample_weight is None else before.data.sample_weight
    by_block = (np.split(values, data.starts[1:-1]) for values in (winners, weights))
    return list(
        map(_BlockState, data.starts[:-1].tolist(), data.weights_by_block(), *by_block, strict=True)
    )


def sums_and_error(codebook: Codebook, data: TrainingSet) -> tuple[UnitSums, float]:
    """One pass with plain winners."""
    states = list(map(_BlockState, data.starts[:-1].tolist(), data.weights_by_block(), strict=True))
    won, states = data.source.add_up(partial(_step, codebook, None, None, False), states)
    return won, sum(state.error_sum for state in states) / data.total_weight


def _step(
    codebook: Codebook,
    last: _Done | None,
    stage: Stage | None,
    keep_winners: bool,
    rows: Rows,
    state: _BlockState,
) -> tuple[UnitSums, _BlockState]:
    """Find a block's winners and add up its rows."""
    weights, backend, n_units = state.sample_weight, codebook.backend, codebook.n_units
    n_leads = 0 if stage is None else stage.n_leads
    query = Query(max(n_leads, 1))
    if last is None:
        rows.check_trainable()
    else:
        if state.leads is not None:
            query = query._replace(leads=Leads(last.reach.neighborhood.grid, state.leads))
        # The search that finds the first leads is a plain one.
        if state.winners is not None and (state.leads is not None or not n_leads):
            query = query._replace(
                leave_one_out=LastUpdate(state.winners, state.last_weight, *last)
            )
    distances, units, _ = codebook.search(rows, query)
    error_sum = float((distances[:, 0] if weights is None else distances[:, 0] * weights).sum())
    if stage is not None and stage.searched != stage.grid:
        # A unit's rows are dealt out among the four that replace it, so that those differ.
        quarters, n_units = evenly_spread(len(rows), state.first_row) >> 30, stage.grid.n_units
        units = stage.searched.quarters_on(stage.grid)[quarters[:, None], units]
    winners, narrow = np.ascontiguousarray(units[:, 0]), np.min_scalar_type(n_units)
    kept = winners.astype(narrow) if keep_winners else None
    leads = units.astype(narrow) if n_leads else None
    del distances, units
    won = backend.unit_sums(rows, Assignment(n_units, winners, weights), codebook.metric)
    return won, _BlockState(state.first_row, weights, kept, weights, leads, error_sum)
