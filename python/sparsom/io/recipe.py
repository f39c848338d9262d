"""Reads new data as a model's training data was read."""

from typing import Any

from sparsom._support.files import PathLike
from sparsom.io.dataset import Dataset
from sparsom.io.reading import read


def recipe_of(model: Any) -> dict[str, Any]:
    """The options of ``read``. A bare estimator knows only its features."""
    if hasattr(model, "recipe"):
        return dict(model.recipe)
    return {
        "n_features": model.n_features_in_,
        "guess_base": False,
        "feature_names": getattr(model, "feature_names_in_", None),
    }


def read_for(model: Any, path: PathLike, **options: Any) -> Dataset:
    """Read a file into rows that ``model.predict`` takes.

    Parameters
    ----------
    model : Model, or a fitted estimator
    path : path
    **options
        Those of ``read``, in place of the ones that the model remembers.

    Returns
    -------
    Dataset
        ``X`` has the model's features, in the user's units. A ``sparsom.Model`` scales them.
    """
    return read(path, **recipe_of(model) | options)
