"""What classifiers, regressors and outlier detectors add to the commands."""

from pathlib import Path
from typing import Any

import numpy as np

import sparsom
from sparsom._analysis.summaries import label_codes
from sparsom._types import Array, Matrix
from sparsom.io import Dataset


def targets_of(model: Any, data: Dataset, path: Path) -> Array:
    """A row without one has None, or for a regressor NaN."""
    is_regressor = isinstance(model, sparsom.SOMRegressor)
    if data.labels is None:
        wanted = (
            "a regressor needs numbers to predict" if is_regressor else "a classifier needs labels"
        )
        raise ValueError(f"{path}: {wanted}. Name their column with --label-column.")
    if not is_regressor:
        return data.labels
    try:
        return data.labels.astype(np.float64)
    except ValueError as error:
        raise ValueError(
            f"{path}: a regressor predicts numbers ({error}). "
            "Name their column with --label-column."
        ) from error


def answer_columns(model: Any, X: Matrix) -> dict[str, Array]:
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
    return np.char.mod("%.6g", values).astype(float)


def supervised_scores(model: Any, X: Matrix, true: Array) -> dict[str, float]:
    """Over the rows that have a label."""
    from sklearn.metrics import r2_score

    known = label_codes(true)[1] >= 0
    if not known.any():
        return {}
    true, found = np.array(true[known].tolist()), model.predict(X)[known]
    if isinstance(model, sparsom.SOMRegressor):
        return {"r2": float(r2_score(true, found))}
    found = np.array(found.tolist())
    if (true.dtype.kind in "iuf") != (found.dtype.kind in "iuf"):
        true, found = true.astype(str), found.astype(str)
    return {"accuracy": float(np.mean(true == found))}
