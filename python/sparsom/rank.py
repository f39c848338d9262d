"""The rank network: clustering with one unit for each class."""

import copy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from sparsom._data.duplicates import first_copies
from sparsom._data.rows import check_magnitude, values_of
from sparsom._data.validation import check_data, check_matrix
from sparsom._model.estimator import NetworkEstimator, all_or_nothing, run_epochs
from sparsom._model.levels import choose_levels, round_to_levels
from sparsom._model.network import Network
from sparsom._model.search import Searcher
from sparsom._sources.local import InMemory
from sparsom._support import parameters as check
from sparsom._training import initialization
from sparsom._training.classes import ClassTree
from sparsom._training.loops import OnlinePlan, online_epochs
from sparsom._training.schedule import Schedule
from sparsom._training.start import check_given_names, network_from
from sparsom._training.training_set import TrainingSet
from sparsom._types import Array, Data, Matrix, Metric

_LEVEL_SAMPLE_ROWS = 512


class RankSOM(NetworkEstimator, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Clusters rows with the rank network of Maiorana (2008).

    Each step moves the unit of rank ``q`` by distance toward the row, with weight ``1 / q^2``.
    Rows that repeat an earlier row are trained on once.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" takes the count from 2 to ``max_clusters`` with the best silhouette.
    n_ranks : int or None
        How many of the nearest units move in a step. None moves all.
    levels : int, sequence or None
        Round the training rows, and at the end each unit, to this many fitted levels, or to these.
    init : "ward", "samples", "uniform" or an array of shape (classes, features)
        "ward" starts at the class means of a hierarchical clustering of a sample.
    max_clusters : int
        The largest count that "auto" tries.
    metric, epochs, learning_rate, shuffle, backend, n_threads, random_state, verbose
        As for :class:`SOM`.

    Attributes
    ----------
    labels_, history_
        As for :class:`SOM`.
    n_clusters_ : int
        The number of classes.
    cluster_scores_ : dict
        The silhouette of each count that "auto" tried.
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        n_ranks: int | None = 3,
        metric: Metric = "euclidean",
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
        return self._fitted.n_units

    def fit(self, X: Data, y: Any = None) -> Self:
        """Find the classes. If that fails or is interrupted, earlier ones stay intact."""
        with all_or_nothing(self):
            plan, rng = self._make_plan(), check.generator(self.random_state)
            matrix = check_data(self, X, reset=True)
            rounded = self._rounded(matrix)
            copies = first_copies(matrix)
            data = TrainingSet.survey(InMemory(rounded, rounded), copies.clip(max=1))
            self._start(data, copies, rng)
            epochs = online_epochs(Searcher.on(data.source, self._network, self), data, plan, rng)
            self.history_ = run_epochs(epochs, plan.epochs, self.verbose)
            self._engine().settle()
            self._round_weights()
            self.labels_ = Searcher.on(data.source, self._network, self).winners(matrix)
        return self

    def quantized(self, levels: Any = 10) -> Self:
        """A copy with each unit's weights rounded to levels. It keeps this one's ``labels_``."""
        _ = self._fitted
        rounded = copy.copy(self)
        rounded.levels = levels
        rounded._round_weights()
        return rounded

    def _make_plan(self) -> OnlinePlan:
        check.choice("metric", self.metric, "euclidean", "cosine")
        return OnlinePlan(
            check.count("epochs", self.epochs),
            2**31 if self.n_ranks is None else check.count("n_ranks", self.n_ranks),
            Schedule(0, 0),
            Schedule(*check.start_and_end("learning_rate", self.learning_rate, 1)),
            check.flag("shuffle", self.shuffle),
        )

    def _start(self, data: TrainingSet, copies: Array, rng: np.random.Generator) -> None:
        """Choose the number of classes, and make the network with its first weights."""
        automatic = isinstance(self.n_clusters, str) and self.n_clusters == "auto"
        name = "max_clusters" if automatic else "n_clusters"
        count, n_distinct = check.count(name, getattr(self, name)), int(data.total_weight)
        self.cluster_scores_: dict[int, float] = {}
        if not isinstance(self.init, str):
            check_given_names(self, self.init)
            count = np.shape(self.init)[0] if automatic else count
            self._network = network_from(self.init, count, self.metric, "init", data.layout)
            data.source = data.source.prepare(self._network.rows)
            return

        init = check.choice("init", self.init, "ward", "samples", "uniform")
        if count > n_distinct and not automatic:
            raise ValueError(
                f"n_clusters={count} is more than the {n_distinct} distinct rows of X "
                f"(n_samples={data.n_rows})."
            )
        data.source = data.source.prepare(Network(1, *data.layout, self.metric).rows)
        if automatic or init == "ward":
            tree = ClassTree(data, count, self.metric, rng)
        if automatic:
            scores = self.cluster_scores_ = tree.silhouettes(
                range(2, min(count, tree.size) + 1), copies
            )
            count = max(scores, key=scores.__getitem__, default=min(count, n_distinct))
        self._network = Network(count, *data.layout, self.metric)
        if init == "ward":
            self._network.weights[:] = tree.means(count)
        elif init == "samples":
            initialization.copy_samples(self._network.weights, data, rng)
        else:
            initialization.draw_uniform(self._network.weights, data, rng)

    def _rounded(self, matrix: Matrix) -> Matrix:
        if self.levels is None:
            return matrix
        check_magnitude(matrix, matrix.dtype)  # rounding would hide an infinity
        matrix = matrix.copy()
        sample = values_of(matrix[:: matrix.shape[0] // _LEVEL_SAMPLE_ROWS + 1])
        round_to_levels(values_of(matrix).reshape(-1), choose_levels(self.levels, sample))
        return check_matrix(matrix)

    def _round_weights(self) -> None:
        if self.levels is not None:
            self._network = self._network.widened(self._network.columns)
            for unit in self._network.weights:
                round_to_levels(unit, choose_levels(self.levels, unit))
