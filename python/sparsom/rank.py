"""The rank network: clustering with one unit for each class."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from sparsom._analysis.clusters import best_count
from sparsom._analysis.levels import choose_levels, round_to_levels
from sparsom._backends.weights import Weights
from sparsom._codebook.codebook import Codebook
from sparsom._data.duplicates import first_twins
from sparsom._data.rows import check_magnitude, values_of
from sparsom._data.sources import InMemory
from sparsom._data.training_set import TrainingSet
from sparsom._data.validation import check_data, check_matrix, check_sample_weight
from sparsom._estimators.base import NetworkEstimator, draft_of, revising, run_epochs
from sparsom._metric import metric_named
from sparsom._support import parameters as check
from sparsom._training.classes import ClassTree
from sparsom._training.online import online_epochs
from sparsom._training.plan import MOST_EPOCHS, Plan, Schedule
from sparsom._training.start import Start, checked_weights
from sparsom._training.trainer import OnlineTrainer
from sparsom._types import Array, Data, Matrix
from sparsom.grid import Grid
from sparsom.som import SOM

_LEVEL_SAMPLE_ROWS = 512
#: The number of classes is read from a map of at most this many rows.
_COUNTING_ROWS = 20_000


class RankSOM(NetworkEstimator, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Clusters rows with the rank network of Maiorana (2008).

    Each step moves the unit of rank ``q`` by distance toward the row, with weight ``1 / q^2``.
    Rows that repeat an earlier row are trained on once.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        The number of classes, each of which is one unit. "auto" takes the clearest count up to
        ``max_clusters``, as ``SOM.cluster`` does; or with an array as ``init``, its rows.
    n_ranks : int or None, default=3
        How many of the nearest units move in a step. None moves all.
    metric : {"euclidean", "cosine"}, default="euclidean"
        The distance that training and every method use.
    levels : int, sequence of float or None, default=None
        Round the training rows, and at the end each unit, to this many fitted levels, or to these.
        Zeros stay zero.
    epochs : int, default=10
        Passes over the data.
    learning_rate : (float, float), default=(0.03, 0.0)
        The rate at the start and at the end, each from 0 to 1. It falls linearly.
    init : {"ward", "samples", "uniform"} or array-like of shape (units, features), default="ward"
        "ward" starts at the class means of a hierarchical clustering of a sample.
    max_clusters : int, default=40
        The largest count that "auto" tries.
    shuffle : bool, default=True
        Show the rows in a new random order every epoch.
    backend : {"rust", "numpy"}, default="rust"
        As for ``SOM``.
    n_threads : int or None, default=None
        As for ``SOM``.
    random_state : int, Generator, RandomState or None, default=None
        As for ``SOM``.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    n_clusters_ : int
        The number of classes.
    cluster_scores_ : dict of int to float
        The clarity of each count that "auto" tried. If none reaches 1, it takes a weighted middle.
        Empty if the count was given.
    labels_ : ndarray of shape (rows,)
        ``predict`` of the training rows.
    history_ : ndarray of shape (epochs,)
        The mean distance from the rows to their winners during each epoch.
    codebook_ : ndarray of shape (units, features)
        The weights, read-only. There is one unit for each class.
    used_features_ : ndarray of shape (used features,)
        The columns that have weights. In all others, every unit is zero.
    used_codebook_ : ndarray of shape (units, used features)
        ``codebook_[:, used_features_]``, without building ``codebook_``.
    n_features_in_ : int
        The number of columns that ``fit`` saw.
    feature_names_in_ : ndarray of shape (features,)
        Their names. Only after a data frame whose column names are all text.
    column_keys_ : list of str
        Their names, as text. Only after a data frame with other names, such as integers.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sparsom import RankSOM
    >>> X, _ = make_blobs(300, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
    >>> network = RankSOM(random_state=0).fit(X)
    >>> network.n_clusters_
    3
    >>> network.labels_.shape
    (300,)
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        n_ranks: int | None = 3,
        metric: str = "euclidean",
        levels: Any = None,
        epochs: int = 10,
        learning_rate: tuple[float, float] = (0.03, 0.0),
        init: str | Data = "ward",
        max_clusters: int = 40,
        shuffle: bool = True,
        backend: str = "rust",
        n_threads: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_ranks = n_ranks
        self.metric = metric
        self.levels = levels
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.init = init
        self.max_clusters = max_clusters
        self.shuffle = shuffle
        self.backend = backend
        self.n_threads = n_threads
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    @property
    def n_clusters_(self) -> int:
        """The number of classes."""
        return self._n_features_out

    def fit(self, X: Data, y: Any = None, sample_weight: Data = None) -> Self:
        """Find the classes. Until that has succeeded, earlier ones stay as they are.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            The training rows. NaN is a missing value.
        y : ignored
            Accepted for scikit-learn's pipelines.
        sample_weight : array-like of shape (rows,), default=None
            How much each row counts. A row that is repeated trains with the largest of its weights.

        Returns
        -------
        self : RankSOM
            The fitted network.
        """
        with revising(self) as new:
            plan, rng = new._make_plan(), check.generator(new.random_state)
            matrix, metric = check_data(new, X, reset=True), metric_named(new.metric)
            weights = check_sample_weight(sample_weight, n_rows := matrix.shape[0])
            twins, once = first_twins(matrix), np.zeros(n_rows)
            np.maximum.at(once, twins, 1 if weights is None else weights)
            rounded, (given, more_columns) = new._rounded(matrix), new._given_start(matrix.shape[1])
            source = InMemory(rounded, rounded)
            data = TrainingSet.survey(source, once, metric, more_columns=more_columns)
            start = new._start(data, given, matrix, weights, rng)
            trainer = OnlineTrainer(start, data.layout, new._backend_for())
            epochs = online_epochs(trainer, data, plan, rng)
            new.history_ = run_epochs(epochs, plan.epochs, new.verbose)
            new._codebook = new._with_levels(trainer.finish())
            new.labels_ = new._codebook.winners(matrix)
        return self

    def quantized(self, levels: Any = 10) -> Self:
        """A copy with each unit's weights rounded to levels.

        Parameters
        ----------
        levels : int or sequence of float, default=10
            How many levels to fit to each unit, or the levels themselves. Zeros stay zero.

        Returns
        -------
        network : RankSOM
            The copy. It keeps this one's ``labels_``.
        """
        rounded = draft_of(self)
        rounded.levels = levels
        rounded._codebook = rounded._with_levels(self._fitted())
        return rounded

    def _make_plan(self) -> Plan:
        return Plan(
            check.count("epochs", self.epochs, MOST_EPOCHS),
            2**31 if self.n_ranks is None else check.count("n_ranks", self.n_ranks),
            Schedule(0, 0),
            Schedule(*check.start_and_end("learning_rate", self.learning_rate, 1)),
            check.flag("shuffle", self.shuffle),
        )

    def _start(
        self,
        data: TrainingSet,
        given: Matrix | None,
        matrix: Matrix,
        weights: Array | None,
        rng: np.random.Generator,
    ) -> Weights:
        """Choose the number of classes, and their first weights."""
        automatic = isinstance(self.n_clusters, str) and self.n_clusters == "auto"
        name, metric = "max_clusters" if automatic else "n_clusters", metric_named(self.metric)
        count, n_distinct = check.count(name, getattr(self, name)), data.n_weighted
        self.cluster_scores_: dict[int, float] = {}
        if given is not None:
            count = given.shape[0] if automatic else count
            given = checked_weights(given, count, data.layout, "init")
        else:
            init = check.choice("init", self.init, "ward", "samples", "uniform")
            if count > n_distinct and not automatic:
                raise ValueError(
                    f"n_clusters={count} is more than the {n_distinct} distinct rows of X "
                    f"(n_samples={data.n_rows})."
                )
            if automatic:
                self.cluster_scores_ = scores = self._count_scores(
                    matrix, weights, n_distinct, count, rng
                )
                count = min(best_count(scores), n_distinct)
            given = ClassTree(data, count, metric, rng).means(count) if init == "ward" else None
        start = Start(data, Grid(1, count), metric, rng, wants_sparse=False)
        if given is not None:
            return start.given(given)
        return start.samples() if self.init == "samples" else start.uniform()

    def _count_scores(
        self,
        matrix: Matrix,
        weights: Array | None,
        n_distinct: int,
        most: int,
        rng: np.random.Generator,
    ) -> dict[int, float]:
        """The clarity of each count, as ``SOM.cluster`` finds it on a map of the rows."""
        rows = np.arange(matrix.shape[0]) if weights is None else np.flatnonzero(weights)
        if len(rows) > _COUNTING_ROWS:
            rows = np.sort(rng.choice(rows, _COUNTING_ROWS, replace=False))
        shared = {name: getattr(self, name) for name in ("metric", "backend", "n_threads")}
        # A few rows that are repeated exactly can meet on the starting plane, and would never part.
        som = SOM(init="samples" if n_distinct <= most else "pca", random_state=rng, **shared)
        som.fit(matrix[rows], sample_weight=None if weights is None else weights[rows])
        clustering = som._clustering(most)[0]
        scores, strays = clustering.scores(), clustering.count_far_strays()
        return {
            count + strays: scores[count] for count in scores if count + strays <= most
        } or scores

    def _rounded(self, matrix: Matrix) -> Matrix:
        if self.levels is None:
            return matrix
        check_magnitude(matrix, matrix.dtype)  # rounding would hide an infinity
        matrix = matrix.copy()
        sample = values_of(matrix[:: matrix.shape[0] // _LEVEL_SAMPLE_ROWS + 1])
        round_to_levels(values_of(matrix).reshape(-1), choose_levels(self.levels, sample))
        return check_matrix(matrix)

    def _with_levels(self, codebook: Codebook) -> Codebook:
        if self.levels is None:
            return codebook
        weights = codebook.dense().copy()
        for unit in weights.by_unit:
            round_to_levels(unit, choose_levels(self.levels, unit))
        return Codebook(weights.read_only(), codebook.layout, codebook.backend)
