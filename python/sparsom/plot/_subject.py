"""What is drawn: a map, an estimator or a pipeline that ends in one, or a ``Model``."""

import os
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from sparsom._analysis import naming
from sparsom._analysis.description import Description, region_names
from sparsom._data.validation import check_matrix, column_names
from sparsom._maps import MapEstimator, map_of
from sparsom._types import Array, Data, Indices
from sparsom.io.columns import find_group
from sparsom.io.dataset import Dataset, level_spans
from sparsom.io.opening import is_texts
from sparsom.model import regions
from sparsom.model.model import Model
from sparsom.model.profiles import column_of
from sparsom.plot import _inputs
from sparsom.rank import RankSOM
from sparsom.som import SOM

type Drawable = MapEstimator | Model | Pipeline


def subject_of(drawable: Drawable) -> Subject:
    if isinstance(drawable, Model):
        return _OfModel(drawable)
    if isinstance(drawable, Pipeline):
        return _OfPipeline(drawable) if len(drawable) > 1 else subject_of(drawable[-1])
    return Subject(drawable)


class Subject:
    """An estimator takes its rows as they are. Every ``X`` below is that of ``opened``."""

    first_row_number = 0
    #: Whether ``row_names`` are meant for people, as a frame's index need not be.
    knows_row_names = False

    def __init__(self, estimator: MapEstimator) -> None:
        self.estimator, self.som = estimator, map_of(estimator)

    def opened(self, X: Data) -> Data:
        """The user's data, read once."""
        return X

    def rows(self, X: Data) -> Data:
        """As the map takes them. None stands for the training rows."""
        return X

    def feature_names(self) -> Data:
        return getattr(self.som, "feature_names_in_", None)

    def planes(self, columns: Indices) -> Array:
        """``(columns, units)``: the weights in the user's units."""
        codebook = self.som._fitted()
        units = np.arange(codebook.n_units)
        weights = codebook.at(np.tile(units, len(columns)), np.repeat(columns, len(units)))
        return weights.reshape(len(columns), -1)

    def column(self, X: Data, name: str) -> Data:
        if name not in (column_names(X) or ()):
            raise ValueError(f"To use the column {name!r}, pass a data frame that has it as X.")
        return X[name]

    def labels(self, X: Data, given: Data) -> Data:
        return self.column(X, given) if isinstance(given, str) else given

    def is_data(self, given: Data) -> bool:
        """Whether what stands in the place of labels can only be data that has its own."""
        return False

    def advice_on_labels(self, X: Data) -> str:
        """What to do when there are none."""
        return "Pass labels, one for each row."

    def row_names(self, X: Data) -> Data:
        return X.index.to_flat_index() if hasattr(X, "iloc") else None

    def texts(self, X: Data) -> Data:
        return None

    def other_columns(self, X: Data) -> Any:
        """A polars frame of the columns that may be shown, whether they are features or not."""
        return import_module("polars").DataFrame()

    def has_label_column(self, X: Data) -> bool:
        return False

    def n_numbers(self, about: Description) -> int:
        """How many of the first features are columns of numbers, and not categories."""
        return int(about.matrix.shape[1])

    def feature_weights(self, X: Data) -> Array | None:
        """What a difference of 1 in each described column counts in a distance, if it is known."""
        is_euclidean = self.som._fitted().metric.name == "euclidean"
        return np.ones(self.som.n_features_in_) if is_euclidean else None

    def category_features(self) -> dict[str, slice]:
        """The columns of categories that the map was trained on, with their features."""
        return {}

    def clusters(self, n_clusters: int | str) -> Indices:
        return self.som.cluster(n_clusters)

    def cluster_names(
        self, clusters: Indices, X: Data = None, units: Data = None, separator: str = ", "
    ) -> list[str] | None:
        """The names that a model has for its clusters, or else finds in ``X`` and its winners."""
        return None

    def description(self, X: Data, features: Data, names: Data, n_rows: int) -> Description:
        """What terms and column values come from: ``features`` and ``names``, if they are given."""
        about = self._described(X) if features is None else _description(features, None)
        if about.matrix.shape[0] != n_rows:
            raise ValueError(f"features has {about.matrix.shape[0]} rows, but X has {n_rows}.")
        return about._replace(names=_inputs.column_names(names, about.names, about.matrix.shape[1]))

    def _described(self, X: Data) -> Description:
        return _description(X, self.feature_names())

    def region_names(
        self,
        clusters: Indices,
        X: Data,
        units: Indices,
        features: Data,
        names: Data,
        count: int = naming.NAME_WORDS,
        separator: str = ", ",
    ) -> list[str]:
        """``units`` has each row's winner, or -1 for a blank row."""
        if features is None and (model := self._naming_model(X, names)) is not None:
            return regions.cluster_names(model, clusters, X, units, count, separator)
        about, shown = self.description(X, features, names, len(units)), units >= 0
        if not shown.all():
            about, units = about._replace(matrix=about.matrix[shown]), units[shown]
        tally = about.tally(clusters[units], int(clusters.max()) + 1)
        return region_names(tally, about.names, count, separator)

    def _naming_model(self, X: Data, names: Data) -> Model | None:
        """The model whose own names for its regions hold under these feature names."""
        return None


def _description(X: Data, fallback_names: Data) -> Description:
    matrix = check_matrix(X)
    return Description.of(
        matrix, _inputs.column_names(column_names(X), fallback_names, matrix.shape[1])
    )


def _is_imputer(step: Any) -> bool:
    return hasattr(step, "missing_values")


class _OfPipeline(Subject):
    def __init__(self, pipeline: Pipeline) -> None:
        super().__init__(pipeline[-1])
        self._before = pipeline[:-1]
        # Steps that keep each column to itself, as scalers do, can be undone for a picture.
        width = getattr(self._before, "n_features_in_", None)
        given = getattr(self._before, "feature_names_in_", [f"x{at}" for at in range(width or 0)])
        made = self._names_out()
        self._keeps_columns = made is not None and list(made) == list(given)

    def _names_out(self) -> Any:
        can_tell = all(hasattr(step, "get_feature_names_out") for _, step in self._before.steps)
        return self._before.get_feature_names_out() if can_tell else None

    def rows(self, X: Data) -> Data:
        return None if X is None else self._before.transform(X)

    def feature_names(self) -> Data:
        if self._keeps_columns:
            return getattr(self._before, "feature_names_in_", None)
        return self._names_out()

    def planes(self, columns: Indices) -> Array:
        if not self._keeps_columns:
            return super().planes(columns)
        weights = np.array(self.som.codebook_)
        for _, step in reversed(self._before.steps):
            # An imputer has nothing to undo in weights, which have no gaps.
            if hasattr(step, "inverse_transform") and not _is_imputer(step):
                weights = np.asarray(step.inverse_transform(weights))
        return weights[:, columns].T

    def texts(self, X: Data) -> Data:
        return X if is_texts(X) else None

    def feature_weights(self, X: Data) -> Array | None:
        weights = super().feature_weights(X)
        if weights is None or not self._keeps_columns:
            return weights
        for _, step in self._before.steps:
            if isinstance(step, MinMaxScaler):
                weights *= step.scale_
            elif isinstance(step, StandardScaler | RobustScaler | MaxAbsScaler):
                weights /= 1 if step.scale_ is None else step.scale_
            elif not _is_imputer(step):
                return None
        return weights

    def _described(self, X: Data) -> Description:
        return _description(X if self._keeps_columns else self.rows(X), self.feature_names())


class _OfModel(Subject):
    first_row_number = 1  # as the command line counts
    knows_row_names = True

    def __init__(self, model: Model) -> None:
        self._model, network = model, model.estimator
        if isinstance(network, RankSOM):  # its units are drawn in a line
            shape = (1, network.n_clusters_)
            network = SOM.from_codebook(network.codebook_, shape, metric=network.metric)
        super().__init__(network)

    def opened(self, X: Data) -> Dataset | None:
        return None if X is None else self._model.read(X, on_disk=False)

    def rows(self, X: Data) -> Data:
        return None if X is None else self._model.prepare(X)

    def feature_names(self) -> Data:
        return self._model._feature_names if self._model.similarity is None else None

    def planes(self, columns: Indices) -> Array:
        return self._model._in_user_units(super().planes(columns).T, columns).T

    def column(self, X: Data, name: str) -> Data:
        if X is None:
            raise ValueError(f"To use the column {name!r}, pass the data as X.")
        return column_of(X, name)

    def labels(self, X: Data, given: Data) -> Data:
        return X.labels if given is None and X is not None else super().labels(X, given)

    def is_data(self, given: Data) -> bool:
        if isinstance(given, str):
            columns = ("label", *(self._model.recipe.get("column_names") or ()))
            return given not in columns and os.path.exists(given)
        shape: tuple[int, ...] = getattr(given, "shape", ())
        return isinstance(given, os.PathLike | Dataset) or (len(shape) == 2 and shape[-1] > 1)

    def advice_on_labels(self, X: Data) -> str:
        if X is not None:
            return "X has no labels. Pass labels: the name of a column, or one for each row."
        column = self._model.recipe.get("label_column")
        own = "its labels" if column is None else f"the labels in its column {column!r}"
        return f"Pass the data as X to draw {own}, or pass labels, one for each row."

    def row_names(self, X: Data) -> Data:
        return X.row_names

    def texts(self, X: Data) -> Data:
        return X.texts

    def other_columns(self, X: Data) -> Any:
        """What the user has ignored may be private, so it stays out."""
        if X.columns is None:
            return super().other_columns(X)
        roles = (X.recipe.get(role) for role in ("id_column", "text", "embedding"))
        names, ignored = (
            X.columns.columns,
            {*self._model.recipe.get("ignore", ()), *X.recipe.get("ignore", ())},
        )
        hidden = {*roles, *(name for one in ignored for name in find_group(names, one, False))}
        return X.columns[:, [at for at, name in enumerate(names) if name not in hidden]]

    def has_label_column(self, X: Data) -> bool:
        return X.columns is not None and X.recipe.get("label_column") in X.columns.columns

    def n_numbers(self, about: Description) -> int:
        levels = self._model.recipe.get("levels") or {}
        is_own = about.matrix.shape[1] == self._model.n_features_in_
        return super().n_numbers(about) - (sum(map(len, levels.values())) if is_own else 0)

    def feature_weights(self, X: Data) -> Array | None:
        model, weights = self._model, super().feature_weights(X)
        is_linear = model.scaling.depth is None and model.similarity is None
        # Beside an embedding, texts are described by their terms, which are no features.
        has_terms = X.texts is not None and model.recipe.get("embedding") is not None
        if weights is None or not is_linear or has_terms:
            return None
        return weights if model.scaling.scale is None else weights / model.scaling.scale

    def category_features(self) -> dict[str, slice]:
        return level_spans(self._model.recipe.get("levels") or {}, self._model.n_features_in_)

    def clusters(self, n_clusters: int | str) -> Indices:
        return regions.unit_clusters(self._model, n_clusters)

    def cluster_names(
        self, clusters: Indices, X: Data = None, units: Data = None, separator: str = ", "
    ) -> list[str] | None:
        if X is None and self._model.tally is None:
            return None
        return regions.cluster_names(self._model, clusters, X, units, separator=separator)

    def _described(self, X: Data) -> Description:
        return regions.describe(self._model, X)

    def _naming_model(self, X: Data, names: Data) -> Model | None:
        return self._model if names is None or np.array_equal(names, X.feature_names) else None
