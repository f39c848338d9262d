"""What the commands say about rows."""

from typing import Any

import numpy as np

import sparsom
from sparsom._support.arithmetic import or_none
from sparsom._types import Array, Matrix
from sparsom.io import Dataset
from sparsom.model.model import Model
from sparsom.model.regions import cluster_names, unit_clusters


def row_answers(model: Model, data: Dataset, n_clusters: int | str | None) -> dict[str, Array]:
    """The columns of ``predict``. A blank row has its name, and no answers."""
    network, X = model._network, model.prepare(data)
    has_grid = hasattr(network, "grid_")
    distances, units, *positions = (
        network._embedded if has_grid else network._winners_and_distances
    )(X)
    blank = np.isnan(distances)
    columns = {"unit": units}
    if has_grid:
        columns["map_row"], columns["map_column"] = np.divmod(units, network.grid_.cols)
    columns["distance"] = six_digits(distances.astype(network._fitted().dtype))
    if n_clusters is not None:
        clusters = unit_clusters(model, n_clusters)
        columns["cluster"] = clusters[units]
    columns |= _estimator_columns(model.estimator, X)
    # Programs may read the columns above by their position, so these come last.
    if has_grid:
        columns["x"], columns["y"] = positions[0].T.astype(np.float64).round(4) + 0.0  # not -0.0
    if n_clusters is not None:
        names = cluster_names(model, clusters, data, np.where(blank, -1, units))
        columns["cluster_name"] = np.array(names, dtype=object)[clusters[units]]
    if blank.any():
        columns = {name: or_none(values, ~blank) for name, values in columns.items()}
    row_names = np.arange(len(units)) + 1 if data.row_names is None else data.row_names
    return {"row": row_names, **columns}


def _estimator_columns(model: Any, X: Matrix) -> dict[str, Array]:
    """The columns that a model adds to those of its map."""
    if isinstance(model, sparsom.SOMClassifier):
        shares = model.predict_proba(X)
        return {
            "class": model.classes_[shares.argmax(axis=1)],
            "probability": shares.max(axis=1).round(4),
        }
    if isinstance(model, sparsom.SOMRegressor):
        values = six_digits(model.predict(X)).reshape(X.shape[0], -1).T
        if len(values) == 1:
            return {"prediction": values[0]}
        return {f"prediction_{number}": column for number, column in enumerate(values, start=1)}
    if isinstance(model, sparsom.SOMOutlierDetector):
        scores = model.score_samples(X)
        return {"score": six_digits(scores), "outlier": (scores < model.offset_).astype(int)}
    return {}


def six_digits(values: Array) -> Array:
    """Dividing or multiplying by an exact power of ten gives the float nearest to those digits."""
    values = values.astype(np.float64)
    has_digits = np.isfinite(values) & (values != 0)
    places = 5 - np.floor(np.log10(abs(values), where=has_digits, out=np.zeros_like(values)))
    up, down = 10 ** places.clip(0, 300), 10 ** (-places).clip(0)
    return np.asarray(np.rint(values * up / down) / up * down)
