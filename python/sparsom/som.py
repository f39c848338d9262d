"""The self-organizing map estimator, and how it is trained."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np

from sparsom._analysis.ties import Ties, label_rows
from sparsom._codebook.codebook import Codebook
from sparsom._codebook.pyramid import overview_grids
from sparsom._data.columns import used_columns
from sparsom._data.layout import Layout
from sparsom._data.sources import Source, check_source
from sparsom._data.training_set import TrainingSet
from sparsom._data.validation import check_data, check_sample_weight
from sparsom._estimators.base import draft_of, revising, run_epochs
from sparsom._estimators.beginning import begin
from sparsom._estimators.fitted_map import FittedMap
from sparsom._estimators.settings import MapSettings
from sparsom._estimators.storage import require_indices
from sparsom._metric import metric_named
from sparsom._support import parameters as check
from sparsom._training.start import checked_weights, holding
from sparsom._training.stream import Chunk, Continued
from sparsom._training.trainer import finished
from sparsom._types import Array, Data

#: When ``partial_fit`` continues a map from ``from_codebook``, each unit counts as this many rows.
_ROWS_PER_GIVEN_UNIT = 10


class SOM(FittedMap, MapSettings):
    """A self-organizing map, for SciPy sparse matrices, NumPy arrays and data frames.

    Parameters
    ----------
    shape : (int, int) or "auto", default="auto"
        The rows and columns of the grid. "auto" is about ``5 sqrt(N)`` units for ``N`` training
        rows, and at most 1 GiB of dense weights.
    algorithm : {"batch", "online"}, default="batch"
        Update all units once an epoch, or after every row.
    epochs : int, default=20
        Passes over the data.
    radius : (float, float) or None, default=None
        The reach of the neighbourhood at the start and at the end, in grid units. None derives it
        from the shape: as a rule, from half the longer side to 1.5.
    radius_decay : {"exponential", "linear"}, default="exponential"
        How the radius falls.
    sigma_ratio : float, default=0.3
        The width of the Gaussian over the radius.
    learning_rate : (float, float), default=(0.5, 0.0)
        Online only. The rate at the start and at the end, each from 0 to 1. It falls linearly.
    neighborhood : {"gaussian", "bubble"}, default="gaussian"
        How a winner's pull fades with distance on the grid.
    grid : {"rect", "hex"}, default="rect"
        The arrangement of the units.
    toroidal : bool, default=False
        Whether both edges wrap around. A hex torus needs an even number of rows.
    metric : {"euclidean", "cosine"}, default="euclidean"
        The distance that training and every method use.
    init : {"pca", "samples", "uniform"} or array-like of shape (units, features), default="pca"
        The starting weights. With an array, give the ``shape`` too.
    leave_one_out : bool, default=True
        Batch only. Measure each row against the units as they would be without it.
    coarse_to_fine : bool or "auto", default="auto"
        Batch only. While the radius is wide, train a coarser grid on a sample of the rows; and on
        a large grid, search only around each row's nearest units. "auto" does so where it saves
        time, unless ``radius`` or an array as ``init`` is given.
    search : {"exact", "approximate"}, default="exact"
        With "approximate", ``labels_``, ``predict`` and the scores of a map of many thousands of
        units may miss the nearest one, and take a time that hardly grows with the map.
    shuffle : bool, default=True
        Online only. Show the rows in a new random order every epoch.
    backend : {"rust", "numpy"}, default="rust"
        The fast kernels, or the reference that takes the same steps slowly.
    n_threads : int or None, default=None
        None is ``OMP_NUM_THREADS``, or else the cores that this process may use.
    random_state : int, Generator, RandomState or None, default=None
        One seed gives one map, bit for bit, on any number of threads.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    codebook_ : ndarray of shape (units, features)
        The weights, read-only. Units go row by row of the grid. A sparse map builds this array
        when asked.
    used_features_ : ndarray of shape (used features,)
        The columns that have weights. In all others, every unit is zero.
    used_codebook_ : ndarray of shape (units, used features)
        ``codebook_[:, used_features_]``, without building ``codebook_``.
    shape_ : (int, int)
        The rows and columns of the fitted map.
    grid_ : sparsom.grid.Grid
        The geometry of the fitted map.
    positions_ : ndarray of shape (units, 2)
        The ``(x, y)`` of each unit.
    labels_ : ndarray of shape (rows,)
        ``predict`` of the training rows; after ``partial_fit``, of the last chunk.
    history_ : ndarray of shape (epochs,)
        The mean distance from the rows to their winners during each epoch. Each later
        ``partial_fit`` adds one entry.
    n_rows_seen_ : int
        The rows that ``fit`` and ``partial_fit`` have been given. ``from_codebook`` sets it to
        10 rows a unit, as a prior for ``partial_fit``.
    memory_ : ndarray of shape (units,)
        How many rows each unit's weights count as, when ``partial_fit`` adds more.
    unseen_features_ : ndarray of int
        The columns that were missing in every row so far.
    blank_rows_ : ndarray of int
        The training rows that have no value, or under the cosine only zeros. Their label is 0,
        but they train nothing, and hits, summaries and scores leave them out.
    n_features_in_ : int
        The number of columns that ``fit`` saw.
    feature_names_in_ : ndarray of shape (features,)
        Their names. Only after a data frame whose column names are all text.
    column_keys_ : list of str
        Their names, as text. Only after a data frame with other names, such as integers.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sparsom import SOM
    >>> X = load_iris().data
    >>> som = SOM((4, 5), random_state=0).fit(X)
    >>> som.codebook_.shape
    (20, 4)
    >>> som.predict(X).shape
    (150,)
    >>> som.u_matrix().shape
    (4, 5)
    """

    @classmethod
    def from_codebook(cls, codebook: Data, shape: tuple[int, int], **parameters: Any) -> Self:
        """A fitted map with these weights.

        Its ``labels_`` and ``history_`` are empty, so ``hits`` and ``summarize`` need ``X``.

        Parameters
        ----------
        codebook : {array-like, sparse matrix} of shape (units, features)
            One row for each unit, row by row of the grid. An array of shape
            ``(*shape, features)`` serves too. Under the cosine, units are scaled to length 1.
        shape : (int, int)
            The rows and columns of the grid.
        **parameters
            Other parameters of ``SOM``, such as ``grid`` and ``metric``.

        Returns
        -------
        som : SOM
            The map.
        """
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

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            The training rows. NaN is a missing value. Dask arrays and arrays on disk are read
            in blocks.
        y : ignored
            Accepted for scikit-learn's pipelines.
        sample_weight : array-like of shape (rows,), default=None
            How much each row counts. None counts all alike.
        callback : callable, default=None
            After each epoch, it gets the epoch's number, from 1, and a copy of the map so far.

        Returns
        -------
        self : SOM
            The fitted map.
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

        ``labels_`` then belongs to this chunk. The first call is a ``fit``, and each later one
        adds one entry to ``history_``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            The chunk. NaN is a missing value.
        y : ignored
            Accepted for scikit-learn's pipelines.
        sample_weight : array-like of shape (rows,), default=None
            How much each row counts. None counts all alike.

        Returns
        -------
        self : SOM
            The fitted map.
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
