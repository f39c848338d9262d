"""Trains a map on rows with their targets beside them, and keeps the map of the rows alone."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from sparsom._analysis.row_sums import sums_by_group
from sparsom._backends.structures import Reach
from sparsom._backends.weights import DenseWeights, Layer, SparseWeights, Weights
from sparsom._codebook.codebook import Codebook
from sparsom._data.layout import Layout
from sparsom._data.rows import as_trained, column_totals, squared_lengths
from sparsom._data.sources import Source
from sparsom._data.training_set import TrainingSet
from sparsom._data.widened import widened
from sparsom._estimators.base import draft_of
from sparsom._metric import Metric, metric_named
from sparsom._support import parameters as check
from sparsom._support.arithmetic import inverse
from sparsom._training.principal import one_blas_thread
from sparsom._training.start import checked_weights
from sparsom._training.trainer import finished
from sparsom._types import Array, Indices, Matrix

if TYPE_CHECKING:
    from sparsom.som import SOM

#: The spread of the data is estimated from this many rows.
_SPREAD_ROWS = 2048


class SupervisedMap(NamedTuple):
    som: SOM
    data: TrainingSet
    #: The unit that each row trained, which its target helped to choose.
    winners: Indices

    @property
    def row_weights(self) -> Array:
        """Zero for the blank rows, unless there are no others."""
        weights = self.data.sample_weight
        return np.ones(self.data.n_rows) if weights is None else weights

    def units_without(self, rows: Indices) -> Codebook:
        """The units that a last batch update would give, had these rows been left out of it."""
        som, data, weights = self.som, self.data, self.row_weights.copy()
        codebook, plan = som._fitted(data.source), som._make_plan(som.grid_)
        weights[rows] = 0
        won = sums_by_group(codebook, data, self.winners, codebook.n_units, weights)
        reach = Reach(plan.neighborhood, plan.radius.at(np.linspace(0, 1, plan.epochs))[-1])
        layer = Layer(won, reach, np.ones(codebook.n_units))
        update = SparseWeights((layer,), codebook.dtype, codebook.metric)
        return _finished(update, codebook, isinstance(codebook.weights, DenseWeights))


def train_supervised(
    som: SOM,
    source: Source,
    weights: Array | None,
    targets: Matrix | None,
    least_units: int,
) -> SupervisedMap:
    """Fit ``som``. ``targets`` are in units of the data's spread, with NaN where unknown."""
    metric = metric_named(som.metric)
    source = som._training_source(source, reset=True)
    given, more_columns = som._given_start(source.shape[1])
    data = TrainingSet.survey(source, weights, metric, more_columns=more_columns)
    layout, grid = data.layout, som._make_grid(data, least_units)
    if targets is None:
        if grid != som._make_grid(data):
            som.set_params(shape=(grid.rows, grid.cols))
        return SupervisedMap(som, data, som.fit(source, sample_weight=weights).labels_)

    som.grid_ = grid
    joint = draft_of(som).set_params(shape=(grid.rows, grid.cols))
    if given is not None:
        start = as_trained(checked_weights(given, grid.n_units, layout, "init"), metric)
        no_targets = sparse.csr_array((grid.n_units, targets.shape[1]))
        joint.init = sparse.hstack([sparse.csr_array(start), no_targets], format="csr")
    picked, row_weights = data.draw(_SPREAD_ROWS, check.generator(som.random_state))
    spread = data.with_rows(picked, partial(_spread, weights=row_weights, metric=metric))
    joint.fit(widened(data, targets * spread, metric), sample_weight=data.sample_weight)
    som._adopt(_without_targets(joint._codebook, data), data, joint.history_)
    return SupervisedMap(som, data, joint.labels_)


def _spread(sample: Matrix, weights: Array, metric: Metric) -> float:
    """The root of the rows' mean squared distance to their mean."""
    sample = as_trained(sample, metric)
    with one_blas_thread():
        sums, counts = column_totals(sample, weights)
        mean = sums * inverse(counts)
        if sparse.issparse(sample):
            total = weights @ squared_lengths(sample) - sums @ mean
        else:
            total = weights @ squared_lengths(sample - mean)
    return float(np.sqrt(max(total, 0) / weights.sum()))


def _without_targets(joint: Codebook, data: TrainingSet) -> Codebook:
    n_features = len(data.layout.columns)
    # Beside many target columns, dense rows count as sparse and lose their columns of zeros.
    kept = joint.layout.columns[joint.layout.columns < n_features]
    weights: Weights
    if isinstance(joint.weights, DenseWeights):
        weights = DenseWeights.zeros(joint.n_units, n_features, joint.dtype, joint.metric)
        weights.by_unit.T[kept] = joint.weights.by_unit.T[: len(kept)]
    else:
        weights = joint.weights.with_columns(partial(_moved, kept, n_features))
    return _finished(weights, Codebook(weights, data.layout, joint.backend), not data.is_sparse)


def _moved(places: Indices, width: int, matrix: Matrix) -> Matrix:
    """The first columns of a CSR matrix, in these places of one of that width."""
    first = matrix[:, : len(places)]
    entries = first.data, places[first.indices].astype(first.indices.dtype), first.indptr
    return sparse.csr_array(entries, shape=(matrix.shape[0], width))


def _finished(weights: Weights, like: Codebook, dense: bool) -> Codebook:
    if dense and isinstance(weights, SparseWeights):
        written = DenseWeights.zeros(like.n_units, weights.n_features, like.dtype, like.metric)
        like.backend.write_features(weights, 0, written)
        weights = written
    return finished(weights, like.layout, like.backend)


def in_own_columns(codebook: Codebook) -> Codebook:
    """For rows of a training set, which have only the columns that have weights."""
    width = codebook.weights.n_features
    layout = Layout(np.arange(width), width, codebook.dtype)
    return replace(codebook, layout=layout)
