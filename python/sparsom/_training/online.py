"""The epochs of online training."""

from collections.abc import Callable, Iterator

import numpy as np

from sparsom._backends.structures import Steps
from sparsom._data.rows import Rows, suits_expansion
from sparsom._data.training_set import TrainingSet
from sparsom._support.arithmetic import slices
from sparsom._training.plan import Plan
from sparsom._training.trainer import OnlineTrainer
from sparsom._types import Array, Indices

_STEPS_AT_ONCE = 1 << 18
#: Blocks come in their order. To mix them, an epoch visits each this often.
_VISITS = 8
#: Up to this many dense columns, the plain form is the faster one.
_PLAIN_WIDTH = 24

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
        self._is_plain: dict[int, bool] = {}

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
                    steps = Steps(order[part], rates, radii, plan.rule, self._plain(index, rows))
                    error += self._trainer.take_steps(rows, steps)
                done += len(order)
        return error / len(shown)

    def _plain(self, index: int, rows: Rows) -> bool:
        if index not in self._is_plain:
            rows.check_trainable()
            narrow = not rows.mostly_zero and rows.matrix.shape[1] <= _PLAIN_WIDTH
            self._is_plain[index] = narrow or not suits_expansion(rows)
        return self._is_plain[index]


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
