"""Self-organizing maps for sparse and dense data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparsom._estimators.storage import load
    from sparsom.classifier import SOMClassifier
    from sparsom.features import class_features, describe_clusters
    from sparsom.model.fitting import fit
    from sparsom.model.model import Model
    from sparsom.outliers import SOMOutlierDetector
    from sparsom.rank import RankSOM
    from sparsom.regressor import SOMRegressor
    from sparsom.similarity import MinSimilarity
    from sparsom.som import SOM
    from sparsom.verification import verify

__all__ = [
    "SOM",
    "MinSimilarity",
    "Model",
    "RankSOM",
    "SOMClassifier",
    "SOMOutlierDetector",
    "SOMRegressor",
    "class_features",
    "describe_clusters",
    "fit",
    "load",
    "verify",
]

# Imported on first use, as scikit-learn takes most of a second to load.
_HOMES = {
    "SOM": "som",
    "SOMClassifier": "classifier",
    "SOMRegressor": "regressor",
    "SOMOutlierDetector": "outliers",
    "RankSOM": "rank",
    "MinSimilarity": "similarity",
    "class_features": "features",
    "describe_clusters": "features",
    "Model": "model.model",
    "fit": "model.fitting",
    "load": "_estimators.storage",
    "verify": "verification",
}
_SUBMODULES = ("io", "plot", "reference")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"sparsom.{_HOMES[name]}"), name)
    if name in _SUBMODULES:
        return import_module(f"sparsom.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("sparsom")
    raise AttributeError(f"module 'sparsom' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
