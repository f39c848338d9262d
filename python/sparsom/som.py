"""The self-organizing map estimator."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from sparsom._analysis import clusters, embedding, imputation, scores, summaries
from sparsom._analysis.ties import Ties, label_rows
from sparsom._codebook.codebook import Codebook
from sparsom._codebook.pyramid import overview_grids
from sparsom._data.columns import used_columns
from sparsom._data.layout import Layout
from sparsom._data.sources import Source, check_source
from sparsom._data.training_set import TrainingSet
from sparsom._data.validation import check_data, check_sample_weight
from sparsom._estimators.base import NetworkEstimator, draft_of, revising, run_epochs
from sparsom._estimators.beginning import begin
from sparsom._estimators.settings import MapSettings
from sparsom._estimators.storage import require_indices
from sparsom._metric import metric_named
from sparsom._support import parameters as check
from sparsom._support.arithmetic import joined
from sparsom._training.start import checked_weights, holding
from sparsom._training.stream import Chunk, Continued
from sparsom._training.trainer import finished
from sparsom._types import Array, Data, Indices
from sparsom.grid import Grid

#: When ``partial_fit`` continues a map from ``from_codebook``, each unit counts as this many rows.
_ROWS_PER_GIVEN_UNIT = 10


class SOM(NetworkEstimator, MapSettings):
    """A self-organizing map, for SciPy sparse matrices, NumPy arrays and data frames.

    Parameters
    ----------
    shape : (rows, cols) or "auto"
        The grid. "auto" is about ``5 sqrt(N)`` units, and at most 1 GiB of dense weights.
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
    coarse_to_fine : bool or "auto"
        Batch only. While the radius is wide, train a coarser grid on a sample of the rows; and on
        a large grid, search only around each row's nearest units. "auto" does so where it saves
        time, unless ``radius`` or an array as ``init`` is given.
    search : "exact" or "approximate"
        With "approximate", ``labels_``, ``predict`` and the scores of a map of many thousands of
        units may miss the nearest one, and take a time that hardly grows with the map.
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
    blank_rows_ : array
        The training rows that have no value, or under the cosine only zeros. Their label is 0,
        but they train nothing, and hits, summaries and scores leave them out.
    memory_ : array of shape (units,)
        How many rows each unit's weights count as, when ``partial_fit`` adds more.
    """

    grid_: Grid
    history_: Array
    memory_: Array
    unseen_features_: Indices
    blank_rows_: Indices
    n_rows_seen_: int
    #: None if the weights come from elsewhere, or from a file of format 1.
    _ties: Ties | None = None

    @property
    def shape_(self) -> tuple[int, int]:
        """The ``(rows, cols)`` of the fitted map."""
        self._check_fitted()
        return self.grid_.rows, self.grid_.cols

    @property
    def positions_(self) -> Array:
        """The ``(x, y)`` of each unit, ``(units, 2)``."""
        self._check_fitted()
        return self.grid_.positions()

    @classmethod
    def from_codebook(cls, codebook: Data, shape: tuple[int, int], **parameters: Any) -> Self:
        """A fitted map with these weights: one row for each unit, row by row of the grid."""
        som = cls(check.grid_shape(shape), **parameters)
        som.grid_ = grid = som._make_grid()
        som._make_plan(grid)
        if np.ndim(codebook) == 3 and np.shape(codebook)[:2] == som.shape:
            codebook = np.reshape(codebook, (grid.n_units, -1))
        given = check_data(som, codebook, reset=True)
        layout = Layout(used_columns(given), given.shape[1], given.dtype)
        given = checked_weights(given, grid.n_units, layout, "codebook")
        weights = holding(given, layout, metric_named(som.metric))
        som._codebook = finished(weights, layout, som._backend_for())
        som.history_, som.labels_ = np.zeros(0), np.zeros(0, dtype=np.int64)
        som.memory_ = np.full(grid.n_units, float(_ROWS_PER_GIVEN_UNIT))
        som.n_rows_seen_ = _ROWS_PER_GIVEN_UNIT * grid.n_units
        som.unseen_features_, som.blank_rows_ = np.arange(0), np.arange(0)
        return som

    def fit(
        self,
        X: Data,
        y: Any = None,
        sample_weight: Data = None,
        *,
        callback: Callable[[int, Self], object] | None = None,
    ) -> Self:
        """Train a new map. Until that has succeeded, an earlier one stays as it is.

        After each epoch, ``callback`` gets its number, from 1, and a copy of the map so far.
        """
        with revising(self) as som:
            source, metric = som._training_source(X, reset=True), metric_named(som.metric)
            weights = check_sample_weight(sample_weight, source.shape[0])
            given, more_columns = som._given_start(source.shape[1])
            data = TrainingSet.survey(source, weights, metric, more_columns=more_columns)
            som.grid_ = som._make_grid(data)
            plan = som._make_plan(som.grid_)
            trainer, epochs, snapshot = begin(som, data, plan, given, som._backend_for(source))
            if callback is not None:
                epochs = som._reporting(epochs, snapshot, data, callback)
            history = run_epochs(epochs, plan.epochs, som.verbose)
            som._adopt(trainer.finish(), data, history)
        return self

    def _fitted(self, source: Source | None = None) -> Codebook:
        search = check.choice("search", self.search, "exact", "approximate")
        codebook = super()._fitted(source)
        return replace(codebook, grid=self.grid_, approximate=search == "approximate")

    def _training_source(self, X: Data, reset: bool) -> Source:
        source = check_source(self, X, reset=reset)
        if self.algorithm == "online":
            source.blocks()  # a cluster refuses before any work is done
        return source

    def _reporting(
        self,
        epochs: Iterator[float],
        snapshot: Callable[[int], Codebook],
        data: TrainingSet,
        callback: Callable[[int, Self], object],
    ) -> Iterator[float]:
        history = []
        for error in epochs:
            history.append(error)
            so_far = draft_of(self)
            so_far._adopt(snapshot(len(history) - 1), data, np.array(history))
            callback(len(history), so_far)
            yield error

    def _adopt(self, codebook: Codebook, data: TrainingSet, history: Array) -> None:
        """Take a codebook that was trained on ``data`` alone."""
        self._ties = self._label(codebook, data)
        # Half is spread evenly, or a unit without rows would jump to the next one it meets.
        won = np.bincount(self.labels_, data.sample_weight, codebook.n_units)
        self.memory_ = (won + data.total_weight / codebook.n_units) / 2
        self.history_, self.n_rows_seen_ = history, data.n_rows
        self.unseen_features_ = data.blank_columns

    def _label(self, codebook: Codebook, data: TrainingSet) -> Ties:
        self._codebook, self.blank_rows_ = codebook, data.blank_rows
        self.labels_, ties = label_rows(self._fitted(data.source), self.grid_, data)
        return ties

    def partial_fit(self, X: Data, y: Any = None, sample_weight: Data = None) -> Self:
        """Fit the first chunk of a stream, or continue the map with the next one.

        ``labels_`` then belongs to this chunk, and ``history_`` gains one entry.
        """
        if "_codebook" not in vars(self):
            return self.fit(X, sample_weight=sample_weight)
        with revising(self) as som:
            source, plan = som._training_source(X, reset=False), som._make_plan(som.grid_)
            weights, old = check_sample_weight(sample_weight, source.shape[0]), som._fitted(source)
            if som.metric != old.metric.name:
                raise ValueError(f"metric was {old.metric.name!r}, and cannot change here.")
            data = TrainingSet.survey(
                source, weights, old.metric, more_columns=old.layout.columns, dtype=old.dtype
            )
            unseen = som.unseen_features_
            stays_unseen = np.isin(unseen, data.blank_columns)
            if data.n_not_blank:
                chunk = Chunk(data, plan, old, som.memory_, som.n_rows_seen_, unseen[~stays_unseen])
                codebook, error, som.memory_ = som._continued(chunk)
                ties = som._label(codebook, data)
                som._ties = som._ties and som._ties.followed_by(ties)
                som.unseen_features_ = unseen[stays_unseen]
            else:
                som.labels_, som.blank_rows_ = np.zeros(data.n_rows, np.int64), data.blank_rows
                error = np.nan
            som.history_ = np.append(som.history_, error)
            som.n_rows_seen_ += data.n_rows
        return self

    def _continued(self, chunk: Chunk) -> Continued:
        if self.algorithm == "batch":
            return chunk.train_batch()
        seed = int(check.generator(self.random_state).integers(2**62))
        return chunk.train_online(np.random.default_rng([seed, self.n_rows_seen_]))

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if not self.grid_.n_units == self._codebook.n_units == len(self.memory_):
            raise ValueError("its weights do not fit its grid")
        require_indices(self.blank_rows_, len(self.labels_), "blank rows")
        if self._ties is not None:
            self._ties = units, distances, rows = Ties(*self._ties)
            n_pools = overview_grids(self.grid_)[-1].n_units
            require_indices(units.ravel(), n_pools, "ties")
            fit = units.ndim == 2 and distances.shape == units.shape
            if not (fit and rows.shape == (n_pools,) and np.isfinite(distances).all()):
                raise ValueError("its ties do not fit its map")

    def topographic_error(self, X: Data) -> float:
        """The share of rows whose two nearest units are not adjacent on the grid.

        Where units tie for second place, one that is adjacent counts.
        """
        source, codebook = self._searching(X)
        errors = source.map(partial(scores.topographic_errors, codebook, self.grid_))
        return scores.mean_of_scored(joined(errors))

    def _counted_units(self, X: Data) -> Indices:
        """The winner of each row of ``X``, or of each training row; and -1 for a blank row."""
        if X is not None:
            source, codebook = self._searching(X)
            return joined(source.map(codebook.counted_winners))
        self._check_fitted()
        if not len(self.labels_):
            raise ValueError("This map was not trained here, so pass the rows as X.")
        units = self.labels_.copy()
        units[self.blank_rows_] = -1
        return units

    def project(self, X: Data) -> Array:
        """The ``(x, y)`` on the map of each row's winner, ``(rows, 2)``."""
        units = self.predict(X)
        return self.grid_.positions(units)

    def embed(self, X: Data) -> Array:
        """An ``(x, y)`` for each row: in its winner's cell, toward the neighbours it resembles."""
        return self._embedded(X)[2]

    def _embedded(self, X: Data) -> list[Array]:
        """The distances, NaN for a blank row; the winners; and the positions, from one search."""
        source, codebook = self._searching(X)
        found = source.map(partial(embedding.embed, codebook, self.grid_))
        return [joined(list(parts)) for parts in zip(*found, strict=True)]

    def hits(self, X: Data = None) -> Array:
        """How many rows each unit wins, in the map's shape. Without ``X``, the training rows."""
        units = self._counted_units(X)
        return np.bincount(units[units >= 0], minlength=self.grid_.n_units).reshape(self.shape_)

    def summarize(self, values: Data, X: Data = None, statistic: str | None = None) -> Array:
        """Sum up, for each unit, one value per row of ``X`` (or per training row).

        ``statistic`` is "mean" (the default for numbers), "median", "min", "max", "sum", "std" or
        "majority" (the default for anything else). Missing values are left out. The result has
        the map's shape, with NaN for an empty unit, or None for an empty unit's majority.
        Values in several columns give it one more axis.
        """
        units = self._counted_units(X)
        summary = summaries.summarize(units, self.grid_.n_units, values, statistic)
        return summary.reshape(self.shape_ + summary.shape[1:])

    def u_matrix(self) -> Array:
        """Each unit's mean distance to its neighbours on the grid, in the map's shape."""
        return summaries.u_matrix(self._fitted(), self.grid_).reshape(self.shape_)

    def cluster(self, n_clusters: int | str = "auto") -> Indices:
        """Each unit's cluster, numbered from the largest. ``cluster()[predict(X)]`` labels rows.

        Clusters follow the training rows, and each has some. "auto" takes the clearest count up
        to 40. A cluster need not be connected on the grid. Blank rows belong to none, though
        ``predict`` puts them at unit 0.
        """
        is_auto = isinstance(n_clusters, str) and n_clusters == "auto"
        count = 1 if is_auto else check.count("n_clusters", n_clusters, self._fitted().n_units)
        clustering, pools = self._clustering(max(count, clusters.MOST_AUTOMATIC))
        if is_auto:
            count = clusters.best_count(clustering.scores())
        elif count > clustering.most_possible:
            warnings.warn(
                f"There are {clustering.most_possible} clusters and not {count}, as no more units "
                "have rows.",
                stacklevel=2,
            )
        return clustering.labels(min(count, clustering.most_possible))[pools]

    def _clustering(self, most: int) -> tuple[clusters.Clustering, Indices]:
        """That of the map's overview, and each unit's place in it."""
        codebook, pools = self._fitted().overview(self.grid_)
        # A map without ties knows its units' rows only if labels_ covers all that it has seen.
        hits = self.hits().ravel() if len(self.labels_) == self.n_rows_seen_ else np.zeros(0)
        rows = np.bincount(pools, hits if hits.any() else None).astype(np.float64)
        return clusters.Clustering(codebook, self._ties, rows, most), pools

    def impute(self, X: Data) -> Data:
        """A copy of ``X`` with each NaN filled from the nearest units, but in unseen columns."""
        matrix = self._check(X)
        filled = imputation.impute(self._fitted(), matrix, self.unseen_features_, self.memory_)
        if hasattr(X, "iloc"):
            with_gaps = X.astype(
                dict.fromkeys(X.columns[X.isna().any() & (X.dtypes != "f4")], "f8")
            )
            return with_gaps.fillna(type(X)(filled, index=X.index, columns=X.columns))
        if isinstance(filled, np.ndarray) and (given := np.asarray(X)).dtype.kind in "iu":
            return np.where(np.isnan(matrix), filled, given)  # float32 would round them
        return filled
