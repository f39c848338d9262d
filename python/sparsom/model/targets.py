"""What a classifier or a regressor is to predict, and how well it does."""

from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from sparsom._analysis.summaries import label_codes
from sparsom._data.validation import check_sample_weight
from sparsom._support.labels import as_labels, has_text, spelled
from sparsom._types import Array, Data
from sparsom.io.dataset import Dataset
from sparsom.regressor import SOMRegressor


def targets_of(estimator: Any, data: Dataset) -> Array:
    """A row without one has None, or for a regressor NaN."""
    is_regressor = isinstance(estimator, SOMRegressor)
    advice = "Name their column with label_column."
    if data.labels is None:
        wanted = (
            "A regressor needs numbers to predict" if is_regressor else "A classifier needs labels"
        )
        raise ValueError(f"{wanted}. {advice}")
    if not is_regressor:
        return data.labels
    column = data.recipe.get("label_column")
    labels = "the labels" if column is None else f"the labels in {column!r}"
    try:
        return data.labels.astype(np.float64)
    except ValueError as error:
        raise ValueError(
            f"A regressor predicts numbers, but {labels} are words ({error}). {advice}"
        ) from error


def supervised_score(estimator: Any, X: Data, targets: Data, sample_weight: Data = None) -> float:
    """Accuracy or R², over the rows that have a target."""
    true, weights = as_labels(targets), check_sample_weight(sample_weight, len(targets))
    found = np.asarray(estimator.predict(X))
    if len(true) != len(found):
        raise ValueError(f"y has {len(true):,} rows, but X has {len(found):,}.")
    is_regressor = isinstance(estimator, SOMRegressor)
    if is_regressor:
        true = true.astype(np.float64)
        known = ~np.isnan(true).reshape(len(true), -1).any(axis=1)
    else:
        true = true.reshape(len(found))
        known = label_codes(true)[1] >= 0
    if not known.any():
        raise ValueError("No row has a label, so there is nothing to score.")
    true, found, weights = true[known], found[known], None if weights is None else weights[known]
    if is_regressor:
        return float(r2_score(true, found, sample_weight=weights))
    if has_text(true) != has_text(found):
        true, found = spelled(true), spelled(found)
    return float(np.average(true == found, weights=weights))
