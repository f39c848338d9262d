"""Maps as the text files of SOM_PAK and the Databionic ESOM Tools."""

from collections.abc import Iterable
from typing import Any

from sparsom._maps import Model, map_of
from sparsom._support.files import PathLike
from sparsom._types import Data
from sparsom.io.map_reading import read_map
from sparsom.io.map_writing import write_map
from sparsom.io.recipe import options_for
from sparsom.som import SOM


def export_map(
    som: Model,
    path: PathLike,
    X: Data = None,
    *,
    feature_names: Iterable[str] | None = None,
) -> None:
    """Write a fitted map in the format that the suffix of ``path`` names.

    ``.cod`` (SOM_PAK) and ``.wts`` (ESOM) hold the weights, ``.umx`` the U-matrix, and ``.bm`` the
    winners of ``X``, or of the training rows. The first two hold ``feature_names``, which
    default to those seen in ``fit``.
    """
    scaling = getattr(som, "recipe_", {}).get("scaling")
    write_map(map_of(som), path, X, feature_names=feature_names, scaling=scaling)


def import_map(path: PathLike, **parameters: Any) -> SOM:
    """A fitted map from a ``.cod`` (SOM_PAK) or ``.wts`` (ESOM) file.

    ``parameters`` are those of :class:`SOM` other than ``shape``. They supply what another
    program's file does not hold, such as ``metric``, and take precedence over what it does hold.
    """
    som, scaling = read_map(path, **parameters)
    if scaling is not None:
        som.__dict__["recipe_"] = {"read": options_for(som), "scaling": scaling}
    return som
