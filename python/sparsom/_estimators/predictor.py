"""What the classifier and the regressor share: a supervised map, and a readout on it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sparsom._analysis.readout import Readout, pool_units
from sparsom._analysis.readout_fit import Examples, HeldOut, Loss, fit_readout, squared_error
from sparsom._analysis.summaries import commonest, label_counts
from sparsom._backends.choice import choose_backend
from sparsom._backends.seam import Backend
from sparsom._codebook.codebook import Codebook
from sparsom._data.sources import Source, check_source, unchanged
from sparsom._data.training_set import TrainingSet
from sparsom._estimators.settings import MapSettings, shape_as_one_pair
from sparsom._estimators.storage import Saveable
from sparsom._estimators.supervised_map import SupervisedMap, in_own_columns, train_supervised
from sparsom._support import parameters as check
from sparsom._support.arithmetic import largest_cap
from sparsom._support.machine import thread_count
from sparsom._training.principal import one_blas_thread
from sparsom._types import Array, Data, Indices, Matrix

if TYPE_CHECKING:
    from sparsom.som import SOM

#: The readout is fitted to a sample of larger data: the more rows, the more the map itself cost.
_FEWEST_EXAMPLES, _MOST_EXAMPLES = 20_000, 1 << 16
_MOST_EXAMPLE_VALUES = 1 << 26
#: Each thread holds similarities and a Gram matrix of its own.
_MOST_THREADS = 4


class Predictor(Saveable, MapSettings):
    som_: SOM

    @shape_as_one_pair
    def __init__(
        self,
        shape: tuple[int, int] | str = "auto",
        *,
        supervision: float = 0.5,
        algorithm: str = "batch",
        epochs: int = 20,
        radius: tuple[float, float] | None = None,
        radius_decay: str = "exponential",
        sigma_ratio: float = 0.3,
        learning_rate: tuple[float, float] = (0.5, 0.0),
        neighborhood: str = "gaussian",
        grid: str = "rect",
        toroidal: bool = False,
        metric: str = "euclidean",
        init: str | Data = "pca",
        leave_one_out: bool = True,
        coarse_to_fine: bool | str = "auto",
        search: str = "exact",
        shuffle: bool = True,
        backend: str = "rust",
        n_threads: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            shape=shape,
            algorithm=algorithm,
            epochs=epochs,
            radius=radius,
            radius_decay=radius_decay,
            sigma_ratio=sigma_ratio,
            learning_rate=learning_rate,
            neighborhood=neighborhood,
            grid=grid,
            toroidal=toroidal,
            metric=metric,
            init=init,
            leave_one_out=leave_one_out,
            coarse_to_fine=coarse_to_fine,
            search=search,
            shuffle=shuffle,
            backend=backend,
            n_threads=n_threads,
            random_state=random_state,
            verbose=verbose,
        )
        self.supervision = supervision

    def _checked_supervision(self) -> float:
        if not (isinstance(self.supervision, Real) and 0 <= float(self.supervision) <= 1000):
            raise ValueError(
                f"supervision must be a number from 0 to 1000, not {self.supervision!r}."
            )
        return float(self.supervision)

    def _train_map(
        self,
        som: SOM,
        source: Source,
        weights: Array | None,
        targets: Matrix | None,
        least_units: int = 1,
    ) -> SupervisedMap:
        """Fit ``som_``, with targets of about unit length, or without any."""
        supervision = self._checked_supervision()
        scaled = supervision * targets if targets is not None and supervision else None
        trained = train_supervised(som, source, weights, scaled, least_units)
        if hasattr(self, "feature_names_in_"):
            som.feature_names_in_ = self.feature_names_in_
        self.som_ = som
        return trained

    def _fit_readout(
        self, trained: SupervisedMap, targets: Matrix, kinds: Indices, loss: Loss = squared_error
    ) -> tuple[Readout, HeldOut]:
        """The readout that ``loss`` prefers, and its scores for held-out rows.

        ``kinds`` is each row's class, or 0 if there are no classes; and -1 without a label.
        """
        som, data, weights = trained.som, trained.data, trained.row_weights
        n_units = som.grid_.n_units
        counts = label_counts(trained.winners, n_units, kinds, kinds.max() + 1, weights)
        hits = np.bincount(trained.winners, weights, n_units)
        n_labelled, is_huge = int((kinds >= 0).sum()), som._codebook.is_huge
        pools = pool_units(som.grid_, hits, commonest(counts), n_labelled, is_huge)

        most = _affordable_rows(data, n_units, pools.shape[0])
        rng = check.generator(self.random_state)
        rows, stands_for = _stratified(np.where(weights > 0, kinds, -1), most, rng)
        ascending = np.sort(rows)
        matrix = data.source.with_rows(data.by_block(ascending), unchanged)
        matrix, weights = matrix[np.searchsorted(ascending, rows)], weights[rows] * stands_for
        examples = Examples(matrix, targets[rows], weights / weights.mean())
        backend = choose_backend(self.backend, self.n_threads)

        codebook = in_own_columns(self._codebook_on(backend))

        def units_without(held: Indices) -> Codebook:
            return replace(codebook, weights=trained.units_without(rows[held]).weights)

        # Unlike those of BLAS, these threads' results are added up in a fixed order.
        n_threads = min(thread_count(self.n_threads), _MOST_THREADS)
        with one_blas_thread(), ThreadPoolExecutor(n_threads) as threads:
            return fit_readout(codebook, pools, examples, units_without, loss, threads.map)

    def _searching(self, X: Data) -> tuple[Source, Codebook]:
        check_is_fitted(self)
        source = check_source(self, X, reset=False)
        backend = choose_backend(self.backend, self.n_threads, source.distributed)
        return source, self._codebook_on(backend)

    def _codebook_on(self, backend: Backend) -> Codebook:
        is_approximate = check.choice("search", self.search, "exact", "approximate") != "exact"
        codebook, grid = self.som_._codebook, self.som_.grid_
        # On a smaller map the readout measures every unit anyway.
        approximate = is_approximate and codebook.is_huge
        return replace(codebook, backend=backend, grid=grid, approximate=approximate)


def read_out(
    readout: Readout, codebook: Codebook, source: Source, answer: Callable[[Array, Indices], Array]
) -> Array:
    """``answer(scores, blank rows)`` for some rows at a time, so that only its results pile up."""
    blocks = source.map(partial(_answers, readout, codebook, answer))
    return np.concatenate([part for block in blocks for part in block])


def _answers(
    readout: Readout, codebook: Codebook, answer: Callable[[Array, Indices], Array], matrix: Matrix
) -> list[Array]:
    return [answer(*part) for part in readout.scores(codebook, matrix)]


def _affordable_rows(data: TrainingSet, n_units: int, n_pools: int) -> int:
    """A row costs the readout ``n_pools^2``. All may cost about what ten epochs do."""
    rows = np.clip(10 * data.n_values * n_units / n_pools**2, _FEWEST_EXAMPLES, _MOST_EXAMPLES)
    fit_in_memory = _MOST_EXAMPLE_VALUES * data.n_rows / max(data.n_values, 1)
    return int(min(rows, max(fit_in_memory, 2 * n_pools)))


def _stratified(kinds: Indices, most: int, rng: np.random.Generator) -> tuple[Indices, Array]:
    """About ``most`` labelled rows, kind by kind, and how many rows each of them stands for.

    Only the largest kinds lose rows.
    """
    rows = rng.permutation(np.flatnonzero(kinds >= 0))
    rows = rows[np.argsort(kinds[rows], kind="stable")]
    _, first, kind, sizes = np.unique(kinds[rows], True, True, True)
    quota = max(largest_cap(sizes, most), 1)
    kept = np.arange(len(rows)) - first[kind] < quota
    return rows[kept], np.maximum(sizes / quota, 1)[kind[kept]]
