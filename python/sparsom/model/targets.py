"""What a classifier or a regressor is to predict."""

from typing import Any

import numpy as np

from sparsom._types import Array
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
    try:
        return data.labels.astype(np.float64)
    except ValueError as error:
        raise ValueError(f"A regressor predicts numbers ({error}). {advice}") from error
