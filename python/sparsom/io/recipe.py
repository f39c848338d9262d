"""Treats new data as a model's training data was treated.

A model from the command line carries ``recipe_``: the options of :func:`read`, and perhaps a
``scaling`` and a ``similarity`` transformer.
"""

from typing import Any

import numpy as np
from scipy import sparse

from sparsom._data.rows import with_values
from sparsom._support.files import PathLike
from sparsom._support.machine import require_memory
from sparsom._types import Array, Matrix
from sparsom.io.dataset import AFFORDABLE_SIZE, SIZE_PER_VALUE, Dataset, is_hollow
from sparsom.io.reading import read

#: scikit-learn's scaler holds eight float64 numbers for each column, and we make two more.
_SCALING_BYTES = 80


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

    width, advice = X.shape[1], "Drop the unused columns, or do not standardize."
    if sparse.issparse(X) and is_hollow(width, X.nnz):
        raise ValueError(
            f"cannot standardize {width:,} columns that hold only {X.nnz:,} values. Above "
            f"{AFFORDABLE_SIZE:,} columns, there must be a value for every {SIZE_PER_VALUE}. "
            + advice
        )
    require_memory(_SCALING_BYTES * width, f"Standardizing {width:,} columns", advice)
    scaler = StandardScaler(with_mean=not sparse.issparse(X)).fit(X)
    return np.nan_to_num(scaler.mean_) * scaler.with_mean, np.nan_to_num(scaler.scale_, nan=1)


def standardize(X: Matrix, center: Array, scale: Array) -> Matrix:
    if sparse.issparse(X) and not center.any():
        return with_values(X, (X.data / scale[X.indices]).astype(np.result_type(X.dtype, "f4")))
    if sparse.issparse(X):
        require_memory(
            16 * X.shape[0] * X.shape[1],
            f"Centring {X.shape[0]:,} sparse rows of {X.shape[1]:,} columns",
            "The model was standardized on dense data. Pass fewer rows at a time.",
        )
    return np.asarray((X - center) / scale, dtype=np.result_type(X.dtype, "f4"))
