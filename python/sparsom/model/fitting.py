"""From data as it comes to a fitted ``Model``."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparsom._data.validation import column_names
from sparsom._support import parameters as check
from sparsom._types import Data
from sparsom.classifier import SOMClassifier
from sparsom.io.dataset import Dataset, Options
from sparsom.io.opening import open_data
from sparsom.model.model import Model
from sparsom.model.scaling_choice import choose_scaling
from sparsom.outliers import SOMOutlierDetector
from sparsom.rank import RankSOM
from sparsom.regressor import SOMRegressor
from sparsom.similarity import MinSimilarity
from sparsom.som import SOM

ESTIMATORS = {
    "map": SOM,
    "classifier": SOMClassifier,
    "regressor": SOMRegressor,
    "outliers": SOMOutlierDetector,
    "rank": RankSOM,
}
READING_OPTIONS = ("format", "on_disk", *(option.name for option in dataclasses.fields(Options)))
#: As the command line spells them.
_SHORT_NAMES = {"label": "label_column", "id": "id_column", "seed": "random_state"}


def fit(data: Data, y: Data = None, *, sample_weight: Data = None, **options: Any) -> Model:
    """Read data, prepare its columns, and fit a map: the command line's ``fit``.

    Parameters
    ----------
    data : path, list of paths, data frame, AnnData, list of texts, or array
    y : array of shape (rows,), or the name of a column, optional
        What a classifier or a regressor is to predict.
    sample_weight : array of shape (rows,), optional
    model : "map", "classifier", "regressor", "outliers" or "rank"
    text, embedding : str
        The column of prose, or of lists of numbers, that is to make the map.
    label, id : str
        The columns of labels and of row names.
    ignore, category : list of str
        Columns that are no features, and columns of numbers that are categories.
    weight : dict
        A factor for a column or a group of them: ``{"mass": 2, "bill_*": 0.5}``.
    standardize : bool
        By default, numbers get the same spread if their units differ, and raw counts of cells are
        normalised and logged. False leaves all numbers as they are.
    similarity : bool, neighbors : int
        For a rank network: cluster in similarity space, keeping so many similarities a row.
    **options
        Others of ``sparsom.io.read``, and the parameters of the estimator. The seed is 0.

    Returns
    -------
    Model
        Printing it shows what became of each column.
    """
    if isinstance(y, str):
        y, options = None, {"label_column": y} | options
    elif y is not None:
        options = _beside_targets(data, y) | options
    model, rows = set_up(data, **options)
    return model.fit(rows, y, sample_weight)


def _beside_targets(data: Data, y: Data) -> dict[str, Any]:
    """No other column is the labels, and the one that ``y`` was taken from is no feature."""
    name = getattr(y, "name", None)
    is_column = name in (column_names(data) or ()) and y.equals(data[name])
    return {"label_column": name} if is_column else {"guess_label": False}


def set_up(
    data: Data,
    *,
    model: str = "map",
    standardize: bool | None = None,
    weight: Mapping[str, float] | None = None,
    similarity: bool = False,
    neighbors: int | None = None,
    **options: Any,
) -> tuple[Model, Dataset]:
    """A model whose estimator is still to be fitted, and its training data."""
    options = {_SHORT_NAMES.get(name, name): value for name, value in options.items()}
    reading = {name: options.pop(name) for name in READING_OPTIONS if name in options}
    estimator = ESTIMATORS[check.choice("model", model, *ESTIMATORS)](random_state=0)
    in_similarity_space = similarity or neighbors is not None
    foreign = [name for name in options if name not in estimator.get_params()]
    if in_similarity_space and model != "rank":
        foreign.append("similarity" if similarity else "neighbors")
    if foreign:
        raise ValueError(f"The option {foreign[0]} does not apply to a model of the kind {model}.")
    estimator.set_params(**options)

    weights = dict(weight or {})
    if unweighted := [group for group, factor in weights.items() if factor == 0]:
        reading["ignore"] = [*Options(ignore=reading.get("ignore", ())).ignore, *unweighted]
        weights = {group: factor for group, factor in weights.items() if factor != 0}
    reading.setdefault("keep", list(weights))
    if model == "rank":
        reading.setdefault("on_disk", False)
    rows = open_data(data, **{"prefer_float32": True, "mixed": True} | reading)
    _check_applied(reading, rows, was_read=isinstance(data, Dataset))
    if "idf" in rows.recipe and "metric" not in options:
        estimator.metric = "cosine"

    if standardize is None and in_similarity_space:
        standardize = False  # similarities need values that are not negative
    scaling = choose_scaling(rows, standardize, weights)
    result = Model(estimator, _recipe(rows, reading.get("dtype")), scaling)
    if in_similarity_space:
        space = MinSimilarity(
            n_neighbors=neighbors, backend=estimator.backend, n_threads=estimator.n_threads
        )
        result.similarity = space.fit(result.prepare(rows))
    return result, rows


def _check_applied(reading: dict[str, Any], rows: Dataset, was_read: bool) -> None:
    """An option that did nothing would leave the user with another map than they asked for."""
    results = {
        "label_column": rows.labels,
        "id_column": rows.row_names,
        "text": rows.recipe.get("text"),
        "embedding": rows.recipe.get("embedding"),
        "ignore": rows.recipe.get("ignore"),
        "category": rows.recipe.get("levels"),
        "stop_words": rows.recipe.get("text"),
    }
    for name, result in results.items():
        is_given = reading.get(name) is not None and np.size(reading[name]) > 0
        if is_given and was_read:
            raise ValueError(f"The option {name} does not apply to a Dataset. Give it to io.read.")
        if is_given and result is None:
            lack = "column is taken as text" if name == "stop_words" else "such column can be used"
            raise ValueError(f"The option {name} does not apply, as no {lack}.")


def _recipe(rows: Dataset, dtype: Any) -> dict[str, Any]:
    if "zero_based" in rows.recipe:  # LIBSVM chose its precision from the values
        dtype = rows.X.dtype
    features = {"feature_names": rows.feature_names, "n_features": rows.X.shape[1]}
    return rows.recipe | features | {"dtype": None if dtype is None else np.dtype(dtype).name}
