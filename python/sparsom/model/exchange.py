"""Maps as the text files of SOM_PAK and the Databionic ESOM Tools."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sparsom._maps import MapEstimator, map_of
from sparsom._support.files import PathLike
from sparsom._types import Data
from sparsom.io.maps.reading import read_map
from sparsom.io.maps.writing import write_map
from sparsom.model.model import Model
from sparsom.model.scaling import Scaling
from sparsom.som import SOM


def export_map(
    som: MapEstimator | Model,
    path: PathLike,
    X: Data = None,
    *,
    feature_names: Iterable[str] | None = None,
) -> None:
    """Write a fitted map in the format that the suffix of ``path`` names.

    Parameters
    ----------
    som : a fitted map, an estimator that has one, or a Model
        A model's weights are written in the user's units.
    path : path
        ``.cod`` (SOM_PAK) and ``.wts`` (ESOM) hold the weights, ``.umx`` the U-matrix, and ``.bm``
        the winners of ``X``.
    X : data, optional
        By default the training rows.
    feature_names : list of str, optional
        For ``.cod`` and ``.wts``. By default those seen in ``fit``.
    """
    if not isinstance(som, Model):
        write_map(map_of(som), path, X, feature_names=feature_names)
        return
    center, scale, depth, _ = som.scaling
    suffix = Path(path).suffix.lower()
    if depth is not None and suffix in (".cod", ".wts"):
        raise ValueError(
            f"A {suffix} file cannot say that counts are normalised and logged, so its weights "
            "would be misread. Export .umx or .bm, or fit a map of logged values."
        )
    write_map(
        map_of(som.estimator),
        path,
        None if X is None else som.prepare(X),
        feature_names=som.recipe["feature_names"] if feature_names is None else feature_names,
        scaling=None if center is None or scale is None else (center, scale),
    )


def import_map(path: PathLike, **parameters: Any) -> SOM | Model:
    """Read a fitted map from a ``.cod`` (SOM_PAK) or ``.wts`` (ESOM) file.

    Parameters
    ----------
    path : path
    **parameters
        Those of ``SOM`` other than ``shape``. They supply what another program's file does
        not hold, such as ``metric``, and take precedence over what it does hold.

    Returns
    -------
    SOM, or a Model if the file was exported from one that scales its data
    """
    som, scaling = read_map(path, **parameters)
    return som if scaling is None else Model._around(som, Scaling(*scaling, standardizes=True))
