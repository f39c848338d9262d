"""Treats new data as a model's training data was treated.

A model from the command line carries ``recipe_``: the options of :func:`read`, and perhaps a
``scaling`` and a ``similarity`` transformer.
"""

from typing import Any

import numpy as np
from scipy import sparse

from sparsom._data.rows import with_values
from sparsom._support.files import PathLike
from sparsom._types import Array, Matrix
from sparsom.io.dataset import Dataset
from sparsom.io.reading import read


def options_for(model: Any) -> dict[str, Any]:
    if hasattr(model, "recipe_"):
        return dict(model.recipe_["read"])
    return {
        "n_features": model.n_features_in_,
        "guess_base": False,
        "feature_names": getattr(model, "feature_names_in_", None),
    }


def read_for(model: Any, path: PathLike, **options: Any) -> Dataset:
    """Read a file into rows that ``model.predict`` takes."""
    data = read(path, **options_for(model) | options)
    data.X = prepare(model, data.X)
    return data


def prepare(model: Any, X: Matrix) -> Matrix:
    recipe = getattr(model, "recipe_", {})
    if "scaling" in recipe:
        X = standardize(X, *recipe["scaling"])
    return recipe["similarity"].transform(X) if "similarity" in recipe else X


def fit_scaling(X: Matrix) -> tuple[Array, Array]:
    """Each column's mean and standard deviation. Sparse data is not centred, to stay sparse."""
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler(with_mean=not sparse.issparse(X)).fit(X)
    return np.nan_to_num(scaler.mean_) * scaler.with_mean, np.nan_to_num(scaler.scale_, nan=1)


def standardize(X: Matrix, center: Array, scale: Array) -> Matrix:
    if sparse.issparse(X) and not center.any():
        return with_values(X, (X.data / scale[X.indices]).astype(np.result_type(X.dtype, "f4")))
    return np.asarray((X - center) / scale, dtype=np.result_type(X.dtype, "f4"))
