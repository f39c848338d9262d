"""The ``Model``: an estimator that takes data as it comes, and answers in the user's units."""

import html
from collections.abc import Callable
from copy import copy
from functools import wraps
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import estimator_html_repr

from sparsom._data.sources import InMemory, as_source
from sparsom._estimators.base import draft_of
from sparsom._estimators.predictor import Predictor
from sparsom._estimators.storage import Saveable
from sparsom._types import Array, Data
from sparsom.io.dataset import Dataset, Options
from sparsom.io.opening import is_bare, open_data
from sparsom.io.recipe import recipe_of
from sparsom.model.regions import UnitTally, tally_units
from sparsom.model.scaling import Scaling
from sparsom.model.summary import summary
from sparsom.model.targets import supervised_score, targets_of
from sparsom.similarity import MinSimilarity

#: The estimators' methods that take rows, and where among their arguments.
_TAKING_ROWS = {
    "predict": 0,
    "predict_proba": 0,
    "transform": 0,
    "kneighbors": 0,
    "project": 0,
    "embed": 0,
    "hits": 0,
    "summarize": 1,
    "quantization_error": 0,
    "topographic_error": 0,
    "score_samples": 0,
    "decision_function": 0,
}
_OWN_ATTRIBUTES = ("estimator", "recipe", "scaling", "similarity", "tally")


class Model(Saveable):
    """How data is read and prepared, and the estimator that was fitted to it.

    ``sparsom.fit`` makes one. It has the methods and attributes of its estimator. Where those
    take ``X``, it takes a path, a data frame, an AnnData or a list of texts. A bare array is taken
    as the features of ``sparsom.io.read_for``. Weights and filled gaps are in the user's
    units. Distances are those between the scaled rows.

    Attributes
    ----------
    estimator : SOM, SOMClassifier, SOMRegressor, SOMOutlierDetector or RankSOM
        It knows only scaled rows, such as ``prepare`` gives.
    recipe : dict
        The options with which ``sparsom.io.read`` turns a file into the model's features.
    scaling : (center, scale, depth)
        Features become ``(x - center) / scale``. Before that, rows of counts are brought to a
        total of ``depth`` and logged. What is None is left out.
    similarity : MinSimilarity or None
        The last step before a rank network in similarity space.
    tally : tuple or None
        What the training rows of each unit were like. Cluster names come from it.
    codebook_, used_codebook_ : array
        The estimator's weights, in the user's units.
    n_features_in_ : int
    feature_names_in_ : array of shape (features,)
    som_ : Model
        The map of a classifier, a regressor or a detector.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> import sparsom
    >>> wine = load_wine(as_frame=True).data
    >>> model = sparsom.fit(wine)
    >>> model.predict(wine).shape
    (178,)
    >>> int(model.clusters(wine, 3)["size"].sum())
    178
    """

    def __init__(
        self,
        estimator: Any,
        recipe: dict[str, Any],
        scaling: tuple[Any, ...] = (),
        similarity: MinSimilarity | None = None,
        tally: UnitTally | None = None,
    ) -> None:
        self.estimator = estimator
        self.recipe = recipe
        self.scaling = Scaling(*scaling)
        self.similarity = similarity
        self.tally = tally

    @classmethod
    def _around(cls, estimator: Any, *steps: Any, recipe: dict[str, Any] | None = None) -> Self:
        """For an estimator that was fitted elsewhere. The model takes over its column names."""
        recipe, bare = recipe or recipe_of(estimator), draft_of(estimator)
        if hasattr(bare, "som_"):
            bare.som_ = draft_of(bare.som_)
        for part in (bare, getattr(bare, "som_", bare)):
            vars(part).pop("feature_names_in_", None)
        return cls(bare, recipe, *steps)

    def _with(self, estimator: Any) -> Self:
        return type(self)(estimator, self.recipe, self.scaling, self.similarity, self.tally)

    @property
    def _network(self) -> Any:
        """The estimator that has the units."""
        return getattr(self.estimator, "som_", self.estimator)

    # Data on its way in.

    def read(self, data: Data, **options: Any) -> Dataset:
        """Turn data into the model's features, still in the user's units.

        Parameters
        ----------
        data : path, data frame, AnnData, list of texts, or array
        **options
            Those of ``sparsom.io.read``, in place of the ones that the model remembers.

        Returns
        -------
        Dataset
        """
        if is_bare(data):
            return Dataset(data, feature_names=self.recipe.get("feature_names"))
        found = open_data(data, **self.recipe | options)
        if self.scaling.depth is not None and found.measure == "shared":
            raise ValueError(
                "The model was trained on raw counts, but these are not whole numbers."
            )
        return found

    def prepare(self, data: Data) -> Data:
        """The rows as the estimator takes them: read, encoded and scaled.

        Parameters
        ----------
        data : path, data frame, AnnData, list of texts, or array

        Returns
        -------
        array or sparse matrix, or rows that stay on disk
        """
        X = self.read(data).X
        if not self.scaling.changes_nothing:
            source = as_source(X)
            if source.shape[1] != self.n_features_in_:
                raise ValueError(
                    f"X has {source.shape[1]} features, but the model needs {self.n_features_in_}."
                )
            source = source.followed_by(self.scaling.apply)
            X = source.block if isinstance(source, InMemory) else source
        return X if self.similarity is None else self.similarity.transform(X)

    # The estimator's methods and attributes.

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in _OWN_ATTRIBUTES:
            raise AttributeError(f"'Model' object has no attribute {name!r}")
        found = getattr(self.estimator, name)
        return self._preparing(found, _TAKING_ROWS[name]) if name in _TAKING_ROWS else found

    def _preparing(self, method: Callable[..., Any], place: int) -> Callable[..., Any]:
        @wraps(method)
        def call(*arguments: Any, **keywords: Any) -> Any:
            if len(arguments) > place and arguments[place] is not None:
                arguments = (
                    *arguments[:place],
                    self.prepare(arguments[place]),
                    *arguments[place + 1 :],
                )
            elif keywords.get("X") is not None:
                keywords["X"] = self.prepare(keywords["X"])
            return method(*arguments, **keywords)

        return call

    def __setattr__(self, name: str, value: Any) -> None:
        object.__setattr__(self if name in _OWN_ATTRIBUTES else self.estimator, name, value)

    def __dir__(self) -> list[str]:
        names = {*object.__dir__(self), *(name for name in dir(self.estimator) if name[0] != "_")}
        return sorted(name for name in names if not name.endswith("codebook_"))

    def __repr__(self) -> str:
        return summary(self)

    def _repr_html_(self) -> str:
        """For notebooks: what became of each column, above the estimator's own box."""
        return f"<pre>{html.escape(summary(self))}</pre>{estimator_html_repr(self.estimator)}"

    def __copy__(self) -> Self:
        """Parameters live in the estimator, so a copy needs its own."""
        return self._with(copy(self.estimator))

    def __sklearn_clone__(self) -> Self:
        return type(self)(clone(self.estimator), self.recipe, self.scaling, self.similarity)

    def __sklearn_tags__(self) -> Any:
        return self.estimator.__sklearn_tags__()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self.estimator, "n_features_in_")

    def set_params(self, **parameters: Any) -> Self:
        """Change the estimator's parameters.

        Parameters
        ----------
        **parameters
            Those of the estimator.

        Returns
        -------
        self
        """
        self.estimator.set_params(**parameters)
        return self

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the container that ``transform`` returns.

        Parameters
        ----------
        transform : "default", "pandas" or "polars", optional

        Returns
        -------
        self
        """
        self.estimator.set_output(transform=transform)
        return self

    def quantized(self, levels: Any = 10) -> Self:
        """Round the weights of a rank network.

        Parameters
        ----------
        levels : int or array, default=10
            As for ``RankSOM.quantized``.

        Returns
        -------
        Model
            A copy.
        """
        return self._with(self.estimator.quantized(levels))

    @property
    def som_(self) -> Self:
        """The map of a classifier, a regressor or a detector, as a model of its own."""
        return self._with(self.estimator.som_)

    @property
    def n_features_in_(self) -> int:
        """The number of features, with one for each category and each term."""
        return int(self.recipe["n_features"])

    @property
    def feature_names_in_(self) -> Array:
        """The name of each feature, if the data had names."""
        if self.recipe.get("feature_names") is None:
            raise AttributeError("The model's data had no column names.")
        return np.asarray(self.recipe["feature_names"], dtype=object)

    @property
    def _feature_names(self) -> Array | None:
        """For people to read. In a table without a header, they count its columns."""
        names = self.recipe["feature_names"]
        names = self.recipe.get("numbers") if names is None else names
        return None if names is None else np.asarray(names, dtype=object)

    @property
    def codebook_(self) -> Array:
        """The weights in the user's units, ``(units, features)``."""
        return self._in_user_units(self.estimator.codebook_, slice(None))

    @property
    def used_codebook_(self) -> Array:
        """``codebook_[:, used_features_]``, without building ``codebook_``."""
        return self._in_user_units(self.estimator.used_codebook_, self.estimator.used_features_)

    def _in_user_units(self, weights: Array, columns: Any) -> Array:
        """Undo the scaling, except in similarity space, where it does not apply."""
        return weights if self.similarity is not None else self.scaling.undo(weights, columns)

    # Training and scoring.

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None, **arguments: Any) -> Self:
        """Train the estimator anew. The features and their scaling stay as they are.

        Parameters
        ----------
        X : path, data frame, AnnData, list of texts, or array
        y : array of shape (rows,), optional
            For a classifier or a regressor, in place of the data's own labels.
        sample_weight : array of shape (rows,), optional
        **arguments
            Others of the estimator's ``fit``, such as ``callback``.

        Returns
        -------
        self
        """
        data, estimator = self.read(X), draft_of(self.estimator)
        estimator.fit(self.prepare(data), self._targets(data, y), sample_weight, **arguments)
        network = getattr(estimator, "som_", estimator)
        units = network._counted_units(None) if hasattr(network, "grid_") else network.labels_
        vars(self).update(estimator=estimator, tally=tally_units(self, data, units))
        return self

    def partial_fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Continue a map with more rows. The features and their scaling stay as they are.

        Parameters
        ----------
        X : path, data frame, AnnData, list of texts, or array
        y : ignored
        sample_weight : array of shape (rows,), optional

        Returns
        -------
        self
        """
        if not hasattr(self.estimator, "partial_fit"):
            raise ValueError(
                f"Only a map can be continued, not a {type(self.estimator).__name__}. "
                "Fit it again on all of the rows."
            )
        data, estimator = self.read(X), draft_of(self.estimator)
        estimator.partial_fit(self.prepare(data), sample_weight=sample_weight)
        # The units have moved, so the training rows no longer tell what lies where.
        vars(self).update(estimator=estimator, tally=None)
        return self

    def fit_predict(self, X: Data, y: Data = None, sample_weight: Data = None) -> Array:
        """``fit``, then ``predict`` of the same rows.

        Parameters
        ----------
        X, y, sample_weight
            As for ``fit``.

        Returns
        -------
        array of shape (rows,)
        """
        data = self.read(X)
        return np.asarray(self.fit(data, y, sample_weight).predict(data))

    def fit_transform(self, X: Data, y: Data = None, sample_weight: Data = None) -> Data:
        """``fit``, then ``transform`` of the same rows.

        Parameters
        ----------
        X, y, sample_weight
            As for ``fit``.

        Returns
        -------
        array of shape (rows, units)
        """
        data = self.read(X)
        return self.fit(data, y, sample_weight).transform(data)

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """The estimator's score: accuracy, R², or else minus the quantization error.

        Parameters
        ----------
        X : path, data frame, AnnData, list of texts, or array
        y : array of shape (rows,), optional
            In place of the data's own labels. Rows without a label are left out.
        sample_weight : array of shape (rows,), optional

        Returns
        -------
        float
        """
        data = self.read(X)
        rows, targets = self.prepare(data), self._targets(data, y)
        if isinstance(self.estimator, Predictor):
            return supervised_score(self.estimator, rows, targets, sample_weight)
        return float(self.estimator.score(rows, targets, sample_weight))

    def _targets(self, data: Dataset, y: Data) -> Data:
        wants_them = y is None and isinstance(self.estimator, Predictor)
        return targets_of(self.estimator, data) if wants_them else y

    # Answers in the user's units.

    def impute(self, X: Data) -> Data:
        """Fill the gaps in numbers and categories from the nearest units.

        Parameters
        ----------
        X : path, data frame or array

        Returns
        -------
        A copy of ``X``, or for a path a polars frame. Values that were there stay as they were.
        """
        from sparsom.model.gaps import impute

        return impute(self, X)

    def clusters(self, data: Data, n_clusters: int | str = "auto", *, by: Data = None) -> Any:
        """A table of the clusters: ``cluster``, ``name``, ``size``, then each one's profile.

        Parameters
        ----------
        data : path, data frame, AnnData, list of texts, or array
            The rows that are counted and profiled.
        n_clusters : int or "auto"
        by : str, or array of shape (rows,), optional
            A column. The table then has each cluster's rows for each of its values.

        Returns
        -------
        A pandas frame if ``data`` is one, and otherwise a polars frame. A profile is the median of
        each number and the commonest of each category, or the terms that set the cluster apart.
        """
        from sparsom.model.profiles import as_frame, cluster_table

        return as_frame(cluster_table(self, self.read(data), n_clusters, by), like=data)

    # Storage.

    def _saved_form(self) -> tuple[str, dict[str, Any], dict[str, Any]]:
        return "Model", {name: getattr(self, name) for name in _OWN_ATTRIBUTES}, {}

    def _check_loaded(self) -> None:
        Options(**self.recipe)
        if not isinstance(self.recipe.get("stop_words", []), list):  # a path would be opened
            raise ValueError("its stop words are not a list")
        first = self.estimator if self.similarity is None else self.similarity
        if first.n_features_in_ != self.n_features_in_:
            raise ValueError("its estimator does not fit its features")
        self.scaling.check(self.n_features_in_)
        if self.tally is not None:
            n_units = self._network._codebook.n_units
            self.tally = UnitTally.loaded(self.tally, n_units, self.n_features_in_)
