"""From a map's settings to a trainer that holds the starting weights."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from sparsom._backends.seam import Backend
from sparsom._backends.weights import WORKING_BYTES_PER_UNIT, DenseWeights
from sparsom._codebook.codebook import Codebook
from sparsom._data.training_set import TrainingSet
from sparsom._estimators.settings import OWN_ROWS_RADIUS, MapSettings
from sparsom._metric import metric_named
from sparsom._support import parameters as check
from sparsom._support.machine import require_memory
from sparsom._training.batch import batch_epochs
from sparsom._training.online import online_epochs
from sparsom._training.plan import Plan
from sparsom._training.stages import plain_stages
from sparsom._training.start import Start, checked_weights
from sparsom._training.trainer import BatchTrainer, OnlineTrainer, StorageForm, Trainer
from sparsom._types import Matrix


class Training(NamedTuple):
    trainer: Trainer
    #: Those that are to come. Each yields its error.
    epochs: Iterator[float]
    #: The whole map, given the number from 0 of the epoch that has just ended.
    snapshot: Callable[[int], Codebook]


def begin(
    settings: MapSettings, data: TrainingSet, plan: Plan, given: Matrix | None, backend: Backend
) -> Training:
    whole, rng = plan.neighborhood.grid, check.generator(settings.random_state)
    form, is_batch = StorageForm.of_batch_map(data, whole.n_units), settings.algorithm == "batch"
    wants_sparse = form is StorageForm.SPARSE and is_batch
    # The whole map is refused now, and not once the coarse epochs are over.
    what = f"A map of {whole.n_units:,} units"
    require_memory(whole.n_units * WORKING_BYTES_PER_UNIT, what, "Use fewer units.")
    if not wants_sparse:
        DenseWeights.room_for(whole.n_units, len(data.layout.columns), data.layout.dtype)
    stages = settings._make_stages(plan, data) if is_batch else []
    first = stages[0].grid if is_batch else whole
    start = Start(data, first, metric_named(settings.metric), rng, wants_sparse)
    if given is not None:
        given = checked_weights(given, whole.n_units, data.layout, "init")
        weights = start.given(given if first == whole else given[first.units_on(whole)])
    elif first == whole and settings._may_start_on_centers() and (centers := start.centers()):
        weights, stages = centers, plain_stages(replace(plan, radius=OWN_ROWS_RADIUS))
    elif check.choice("init", settings.init, "pca", "samples", "uniform") == "pca":
        weights = start.pca(backend)
    else:
        weights = start.samples() if settings.init == "samples" else start.uniform()
    if not is_batch:
        online = OnlineTrainer(weights, data.layout, backend)
        return Training(online, online_epochs(online, data, plan, rng), lambda _: online.snapshot())

    batch = BatchTrainer(weights, data.layout, backend, form)

    def snapshot(epoch: int) -> Codebook:
        grid = stages[epoch].grid
        return batch.snapshot() if grid == whole else batch.enlarged(grid, whole)

    return Training(batch, batch_epochs(batch, data, plan, stages), snapshot)
