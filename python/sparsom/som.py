"""The self-organizing map estimator."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from sparsom._data.columns import used_columns
from sparsom._data.validation import check_data, check_sample_weight
from sparsom._model import summaries
from sparsom._model.estimator import NetworkEstimator, all_or_nothing, run_epochs
from sparsom._model.network import Network
from sparsom._model.search import Searcher, joined
from sparsom._model.settings import MapSettings
from sparsom._sources.local import check_source
from sparsom._support import parameters as check
from sparsom._training import initialization
from sparsom._training.loops import batch_epochs, online_epochs
from sparsom._training.start import check_given_names, network_from
from sparsom._training.stream import continue_training, start_unseen
from sparsom._training.training_set import TrainingSet
from sparsom._types import Array, Data, Indices
from sparsom.grid import Grid

#: When ``partial_fit`` continues a map from ``from_codebook``, each unit counts as this many rows.
_ROWS_PER_GIVEN_UNIT = 10


class SOM(NetworkEstimator, MapSettings):
    """A self-organizing map, for SciPy sparse matrices, NumPy arrays and data frames.

    Parameters
    ----------
    shape : (rows, cols) or "auto"
        The grid. "auto" is about ``5 sqrt(N)`` units, with a codebook of at most 1 GiB.
    algorithm : "batch" or "online"
        Update all units once an epoch, or after every row.
    epochs : int
        Passes over the data.
    radius : (start, end) or None
        The reach of the neighbourhood, in grid units. None derives it from the shape.
    radius_decay : "exponential" or "linear"
        How the radius falls.
    sigma_ratio : float
        The width of the Gaussian over the radius.
    learning_rate : (start, end)
        Online only. It falls linearly.
    neighborhood : "gaussian" or "bubble"
        How a winner's pull fades with distance on the grid.
    grid : "rect" or "hex"
        The arrangement of the units.
    toroidal : bool
        Whether both edges wrap around.
    metric : "euclidean" or "cosine"
        The distance that training and every method use.
    init : "pca", "samples", "uniform" or an array of shape (units, features)
        The starting weights.
    leave_one_out : bool
        Batch only. Measure each row against the units as they would be without it.
    shuffle : bool
        Online only. Show the rows in a new random order every epoch.
    backend : "rust" or "numpy"
        The fast kernels, or the reference that takes the same steps slowly.
    n_threads : int or None
        None is ``OMP_NUM_THREADS``, or else the cores that this process may use.
    random_state : int, generator or None
        One seed gives one map, bit for bit, on any number of threads.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    labels_ : array of shape (rows,)
        ``predict`` of the training rows.
    history_ : array of shape (epochs,)
        The mean distance from the rows to their winners during each epoch.
    grid_ : sparsom.grid.Grid
        The geometry of the fitted map.
    n_rows_seen_ : int
        The rows that ``fit`` and ``partial_fit`` have been given.
    unseen_features_ : array
        The columns that were missing in every row so far.
    memory_ : array of shape (units,)
        How many rows each unit's weights count as, when ``partial_fit`` adds more.
    """

    grid_: Grid
    history_: Array
    memory_: Array
    unseen_features_: Indices
    n_rows_seen_: int

    @property
    def shape_(self) -> tuple[int, int]:
        """The ``(rows, cols)`` of the fitted map."""
        _ = self._fitted
        return self.grid_.rows, self.grid_.cols

    @property
    def positions_(self) -> Array:
        """The ``(x, y)`` of each unit, ``(units, 2)``."""
        _ = self._fitted
        return self.grid_.positions()

    @classmethod
    def from_codebook(cls, codebook: Data, shape: tuple[int, int], **parameters: Any) -> Self:
        """A fitted map with these weights: one row for each unit, row by row of the grid."""
        som = cls(check.grid_shape(shape), **parameters)
        som.grid_ = som._make_grid(0, 0)
        som._make_plan(som.grid_)
        if np.ndim(codebook) == 3 and np.shape(codebook)[:2] == som.shape:
            codebook = np.reshape(codebook, (som.grid_.n_units, -1))
        codebook = check_data(som, codebook, reset=True)
        som._adopt(network_from(codebook, som.grid_.n_units, som.metric, "codebook"))
        return som

    def _adopt(self, network: Network) -> None:
        """Take weights whose training rows are not known."""
        self._network = network
        self._engine().settle()
        self.history_, self.labels_ = np.zeros(0), np.zeros(0, dtype=np.int64)
        self.memory_ = np.full(network.n_units, float(_ROWS_PER_GIVEN_UNIT))
        self.n_rows_seen_ = _ROWS_PER_GIVEN_UNIT * network.n_units
        self.unseen_features_ = np.arange(0)

    def fit(
        self,
        X: Data,
        y: Any = None,
        sample_weight: Data = None,
        *,
        callback: Callable[[int, Self], object] | None = None,
    ) -> Self:
        """Train a new map. If that fails or is interrupted, an earlier one stays intact.

        After each epoch, ``callback`` gets its number, from 1, and a copy of the map so far.
        """
        with all_or_nothing(self):
            source = check_source(self, X, reset=True)
            weights = check_sample_weight(sample_weight, source.shape[0])
            if self.algorithm == "online":
                source.blocks()  # a cluster refuses before any work is done
            data, rng = TrainingSet.survey(source, weights), check.generator(self.random_state)
            self._start(data, rng)
            plan, searcher = self._make_plan(self.grid_), Searcher.on(source, self._network, self)
            if self.algorithm == "batch":
                epochs = batch_epochs(searcher, data, plan)
            else:
                epochs = online_epochs(searcher, data, plan.online, rng)
            if callback is not None:
                epochs = self._reporting(epochs, callback)
            self.history_ = run_epochs(epochs, plan.epochs, self.verbose)
            self._engine().settle()
            self.labels_ = joined(data.source.map(searcher.winners))
            # Half is spread evenly, or a unit without rows would jump to the next one it meets.
            n_units, total = self.grid_.n_units, data.total_weight
            self.memory_ = (np.bincount(self.labels_, weights, n_units) + total / n_units) / 2
            self.n_rows_seen_, self.unseen_features_ = data.n_rows, data.blank
        return self

    def _reporting(
        self, epochs: Iterator[float], callback: Callable[[int, Self], object]
    ) -> Iterator[float]:
        for epoch, error in enumerate(epochs, start=1):
            so_far = copy.copy(self)
            so_far._adopt(self._network.snapshot(self._engine()))
            callback(epoch, so_far)
            yield error

    def partial_fit(self, X: Data, y: Any = None, sample_weight: Data = None) -> Self:
        """Fit the first chunk of a stream, or continue the map with the next one.

        ``labels_`` then belongs to this chunk, and ``history_`` gains one entry.
        """
        if "_network" not in vars(self):
            return self.fit(X, sample_weight=sample_weight)
        with all_or_nothing(self):
            matrix, plan = self._check(X), self._make_plan(self.grid_)
            weights = check_sample_weight(sample_weight, matrix.shape[0])
            if self.metric != self._network.metric:
                raise ValueError(f"metric was {self._network.metric!r}, and cannot change here.")
            self._network = self._network.widened(used_columns(matrix))
            self.unseen_features_ = start_unseen(self._network, matrix, self.unseen_features_)
            rows, engine = self._network.rows(matrix), self._engine()
            rng = None
            if self.algorithm == "online":
                seed = int(check.generator(self.random_state).integers(2**62))
                rng = np.random.default_rng([seed, self.n_rows_seen_])
            error, self.memory_ = continue_training(
                engine, rows, weights, plan, self.memory_, self.n_rows_seen_, rng
            )
            engine.settle()
            self.labels_, self.history_ = engine.winners(rows)[1], np.append(self.history_, error)
            self.n_rows_seen_ += len(rows)
        return self

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if not self.grid_.n_units == self._network.n_units == len(self.memory_):
            raise ValueError("its weights do not fit its grid")

    def _start(self, data: TrainingSet, rng: np.random.Generator) -> None:
        """Make the grid and the network, with its first weights."""
        layout = columns, _, dtype = data.layout
        self.grid_ = grid = self._make_grid(data.n_rows, len(columns) * dtype.itemsize)
        self._make_plan(grid)
        if isinstance(self.init, str):
            init = check.choice("init", self.init, "pca", "samples", "uniform")
            self._network = Network(grid.n_units, *layout, self.metric)
        else:
            init = "given"
            check_given_names(self, self.init)
            self._network = network_from(self.init, grid.n_units, self.metric, "init", layout)
        data.source = data.source.prepare(self._network.rows)
        if init == "pca":
            initialization.spread_over_plane(self._engine(), grid, data, self.metric, rng)
        elif init == "samples":
            initialization.copy_samples(self._network.weights, data, rng)
        elif init == "uniform":
            initialization.draw_uniform(self._network.weights, data, rng)

    def topographic_error(self, X: Data) -> float:
        """The share of rows whose two nearest units are not adjacent on the grid."""
        units = self._scored(X, min(2, self._fitted.n_units))[1]
        return float(np.mean(~self.grid_.adjacent(units[:, 0], units[:, -1])))

    def _units(self, X: Data) -> Indices:
        _ = self._fitted
        if X is None and not len(self.labels_):
            raise ValueError("This map was not trained here, so pass the rows as X.")
        return self.labels_ if X is None else self.predict(X)

    def project(self, X: Data) -> Array:
        """The ``(x, y)`` on the map of each row's winner, ``(rows, 2)``."""
        units = self.predict(X)
        return self.grid_.positions(units)

    def hits(self, X: Data = None) -> Array:
        """How many rows each unit wins, in the map's shape. Without ``X``, the training rows."""
        return np.bincount(self._units(X), minlength=self.grid_.n_units).reshape(self.shape_)

    def summarize(self, values: Data, X: Data = None, statistic: str | None = None) -> Array:
        """Sum up, for each unit, one value per row of ``X`` (or per training row).

        ``statistic`` is "mean" (the default for numbers), "median", "min", "max", "sum", "std" or
        "majority" (the default for anything else). Missing values are left out. The result has
        the map's shape, with NaN for an empty unit, or None for an empty unit's majority.
        """
        summary = summaries.summarize(self._units(X), self.grid_.n_units, values, statistic)
        return summary.reshape(self.shape_)

    def u_matrix(self) -> Array:
        """Each unit's mean distance to its neighbours on the grid, in the map's shape."""
        return summaries.u_matrix(self._fitted, self.grid_).reshape(self.shape_)

    def cluster(self, n_clusters: int) -> Indices:
        """Group the units into connected regions. ``cluster(n)[predict(X)]`` labels rows."""
        n_clusters = check.count("n_clusters", n_clusters, self._fitted.n_units)
        return summaries.cluster_units(self._fitted, self.grid_, n_clusters)

    def impute(self, X: Data) -> Data:
        """A copy of ``X`` with each NaN filled from the row's winner."""
        matrix, network = self._check(X), self._fitted
        winners = self._engine().winners(network.rows(matrix))[1]
        filled = summaries.impute(network, matrix, winners)
        if hasattr(X, "iloc"):
            with_gaps = X.astype(
                dict.fromkeys(X.columns[X.isna().any() & (X.dtypes != "f4")], "f8")
            )
            return with_gaps.fillna(type(X)(filled, index=X.index, columns=X.columns))
        if isinstance(filled, np.ndarray) and (given := np.asarray(X)).dtype.kind in "iu":
            return np.where(np.isnan(matrix), filled, given)  # float32 would round them
        return filled
