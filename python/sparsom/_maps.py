"""The estimators that have a map."""

from sklearn.utils.validation import check_is_fitted

from sparsom._estimators.predictor import Predictor
from sparsom.outliers import SOMOutlierDetector
from sparsom.som import SOM

MapEstimator = SOM | Predictor | SOMOutlierDetector


def map_of(model: MapEstimator) -> SOM:
    """The fitted map of a model."""
    if not isinstance(model, MapEstimator):
        raise TypeError(
            f"Expected a SOM, or an estimator that has one, not {type(model).__name__}."
        )
    check_is_fitted(model)
    return model if isinstance(model, SOM) else model.som_
