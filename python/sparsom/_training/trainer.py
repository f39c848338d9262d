"""A trainer owns all that changes during training, and hands out codebooks that never do."""

from abc import ABC, abstractmethod
from dataclasses import replace
from enum import Enum, auto

import numpy as np

from sparsom._backends.seam import Backend
from sparsom._backends.structures import Reach, Steps, UnitSums, Update
from sparsom._backends.weights import DenseWeights, SparseWeights, Weights
from sparsom._codebook.codebook import Codebook
from sparsom._data.layout import Layout
from sparsom._data.rows import Rows
from sparsom._data.training_set import TrainingSet
from sparsom._support.arithmetic import slices
from sparsom._training import layers
from sparsom._types import Array, Indices
from sparsom.grid import Grid

#: Dense weights count as small up to this many for each non-zero of the data.
_WEIGHTS_PER_VALUE = 4
#: If more units than this share keep a dense start, the sparse form would be the larger one.
_DENSE_SHARE_KEPT = 0.3
_VALUES_AT_ONCE = 1 << 20


class Trainer(ABC):
    """It takes its starting weights over, and may change them in place."""

    @abstractmethod
    def snapshot(self) -> Codebook:
        """The map so far, while training goes on."""

    @abstractmethod
    def finish(self) -> Codebook:
        """The same without a copy. It ends the trainer's use."""


class StorageForm(Enum):
    """When a batch trainer drops dense weights for the sparse form, which it then keeps."""

    DENSE = auto()
    #: As soon as nothing is left of the start, or in the last update if little is.
    SPARSE = auto()
    #: In the last update. Until then, rewriting a small array is the faster way.
    SPARSE_AT_LAST = auto()

    @classmethod
    def of_batch_map(cls, data: TrainingSet, n_units: int) -> StorageForm:
        if not data.is_sparse:
            return cls.DENSE
        is_small = n_units * len(data.layout.columns) <= _WEIGHTS_PER_VALUE * data.n_values
        return cls.SPARSE_AT_LAST if is_small else cls.SPARSE


class BatchTrainer(Trainer):
    def __init__(self, start: Weights, layout: Layout, backend: Backend, form: StorageForm) -> None:
        self._layout, self._backend, self._form = layout, backend, form
        self._hold(start)

    def _hold(self, weights: Weights) -> None:
        self._weights = weights
        #: For searches until the next update. Its units are means, which no metric has scaled.
        self.current = Codebook(weights.read_only(), self._layout, self._backend)

    def update(
        self,
        won: UnitSums,
        reach: Reach,
        inertia: Array | None = None,
        is_last: bool = False,
        coarse: Grid | None = None,
    ) -> Array:
        """Returns ``n_k``. Only dense weights can count as ``inertia`` rows.

        If the weights are still on a ``coarse`` grid, each unit starts as the one at its place.
        """
        parents = None if coarse is None else reach.neighborhood.grid.units_on(coarse)
        weights, form = self._weights, self._form
        is_sparse = not isinstance(weights, DenseWeights)
        if (
            is_sparse
            or form is StorageForm.SPARSE
            or (is_last and form is StorageForm.SPARSE_AT_LAST)
        ):
            totals = layers.totals_of(won, reach, self._backend)
            may_keep = _DENSE_SHARE_KEPT if is_last else 0
            if is_sparse or form is StorageForm.SPARSE_AT_LAST or np.mean(totals == 0) <= may_keep:
                self._hold(layers.updated(self.current, won, reach, totals, parents))
                return totals
        assert isinstance(weights, DenseWeights)
        if parents is not None:
            # Only what the update will leave as it is has to be written.
            may_stay = (layers.totals_of(won, reach, self._backend) == 0) | bool(won.gaps.nnz)
            weights = _inherited(weights, parents, np.flatnonzero(may_stay))
        inertia = np.zeros(weights.n_units) if inertia is None else inertia
        totals = self._backend.batch_update(weights, Update(won, reach, inertia))
        self._hold(weights if weights.plane is None else replace(weights, plane=None))
        return totals

    def snapshot(self) -> Codebook:
        weights = self._weights
        copy = weights.copy() if isinstance(weights, DenseWeights) else weights
        return finished(copy, self._layout, self._backend)

    def enlarged(self, coarse: Grid, whole: Grid) -> Codebook:
        """A snapshot on the whole grid, while training is still on a coarse one."""
        weights: Weights = self._weights
        if isinstance(weights, SparseWeights):
            weights = layers.stretched(weights, whole)
        else:
            weights = _inherited(weights, whole.units_on(coarse), np.arange(whole.n_units))
        return finished(weights, self._layout, self._backend)

    def finish(self) -> Codebook:
        return finished(self._weights, self._layout, self._backend)


def _inherited(coarse: DenseWeights, parents: Indices, units: Indices) -> DenseWeights:
    fine = DenseWeights.zeros(len(parents), coarse.n_features, coarse.dtype, coarse.metric)
    for part in slices(coarse.n_features if len(units) else 0, _VALUES_AT_ONCE // len(parents)):
        fine.by_feature[part, units] = coarse.by_feature[part].take(parents[units], axis=1)
    return fine


class OnlineTrainer(Trainer):
    def __init__(self, start: Weights, layout: Layout, backend: Backend) -> None:
        assert isinstance(start, DenseWeights), "a step changes every weight near its winner"
        self._stored, self._layout, self._backend = replace(start, plane=None), layout, backend
        self._run = backend.online_run(self._stored)

    def take_steps(self, rows: Rows, steps: Steps) -> float:
        """Returns the sum of the rows' distances to their winners."""
        return self._run.take_steps(rows, steps)

    def snapshot(self) -> Codebook:
        return self._codebook_in(self._stored.copy())

    def finish(self) -> Codebook:
        return self._codebook_in(self._stored)

    def _codebook_in(self, weights: DenseWeights) -> Codebook:
        self._run.write_true_weights(weights)
        return Codebook(weights.read_only(), self._layout, self._backend)


def finished(weights: Weights, layout: Layout, backend: Backend) -> Codebook:
    """A codebook of these weights, scaled as their metric wants them."""
    if weights.metric.has_unit_length:
        if isinstance(weights, DenseWeights):
            backend.normalize(weights)
        else:
            weights = weights.scaled(weights.metric.scales(backend.norms(weights)))
    return Codebook(weights.read_only(), layout, backend)
