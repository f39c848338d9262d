"""The epochs of online training."""

from collections.abc import Callable, Iterator

import numpy as np

from sparsom._backends.structures import Steps
from sparsom._data.rows import Rows
from sparsom._data.training_set import TrainingSet
from sparsom._support.arithmetic import slices
from sparsom._training.online_form import OnlineForm, choose_form
from sparsom._training.plan import Plan
from sparsom._training.trainer import OnlineTrainer
from sparsom._types import Array, Indices

_STEPS_AT_ONCE = 1 << 18
#: Blocks come in their order. To mix them, an epoch visits each this often.
_VISITS = 8

#: The rates and the radii of some steps, from their numbers in the epoch and the epoch's length.
Pace = Callable[[Array, int], tuple[Array, Array]]


def online_epochs(
    trainer: OnlineTrainer, data: TrainingSet, plan: Plan, rng: np.random.Generator
) -> Iterator[float]:
    """Yields the mean distance from the rows to their winners, once an epoch."""
    passes = OnlinePasses(trainer, data, plan, rng)
    for epoch in range(plan.epochs):

        def pace(steps: Array, length: int, epoch: int = epoch) -> tuple[Array, Array]:
            progress = (epoch * length + steps) / (plan.epochs * length)
            return plan.learning_rate.at(progress), plan.radius.at(progress)

        yield passes.take(pace)


class OnlinePasses:
    def __init__(
        self, trainer: OnlineTrainer, data: TrainingSet, plan: Plan, rng: np.random.Generator
    ) -> None:
        self._trainer, self._data, self._plan, self._rng = trainer, data, plan, rng
        self._forms: dict[int, OnlineForm] = {}
        self._apart: Indices | None = None

    def take(self, pace: Pace) -> float:
        """Show the rows once. Returns their mean distance to their winners."""
        data, plan, rng = self._data, self._plan, self._rng
        shown, done, error = _rows_shown(data.n_rows, data.sample_weight, rng), 0, 0.0
        orders = [rng.permutation(own) if plan.shuffle else own for own in data.by_block(shown)]
        visits = _VISITS if plan.shuffle and len(orders) > 1 else 1
        for visit in range(visits):
            for index, rows in enumerate(data.source.blocks()):
                size = len(orders[index])
                order = orders[index][size * visit // visits : size * (visit + 1) // visits]
                for part in slices(len(order), _STEPS_AT_ONCE):
                    rates, radii = pace(
                        np.arange(done + part.start, done + part.stop) + 1, len(shown)
                    )
                    steps = Steps(order[part], rates, radii, plan.rule, *self._form(index, rows))
                    error += self._trainer.take_steps(rows, steps)
                done += len(order)
        return error / len(shown)

    def _form(self, index: int, rows: Rows) -> OnlineForm:
        if index not in self._forms:
            rows.check_trainable()
            self._forms[index] = form = choose_form(rows, self._apart)
            self._apart = self._apart if form.apart is None else form.apart
        return self._forms[index]


def _rows_shown(n_rows: int, sample_weight: Array | None, rng: np.random.Generator) -> Indices:
    """An epoch's rows, ascending: each once, or as many shared out in proportion to the weights."""
    if sample_weight is None:
        return np.arange(n_rows)
    rows = np.flatnonzero(sample_weight)
    if np.ptp(sample_weight[rows]) == 0:
        return rows
    ends = np.cumsum(sample_weight[rows])
    marks = (np.arange(len(rows)) + rng.random(len(rows))) * (ends[-1] / len(rows))
    return np.asarray(rows[np.searchsorted(ends[:-1], marks, side="right")])
