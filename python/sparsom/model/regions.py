"""Names for a model's clusters. They come from the training rows, so new data keeps them."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sparsom._analysis import naming
from sparsom._analysis.contrasts import Tally, needs_means
from sparsom._analysis.description import Description, region_names
from sparsom._data.sources import as_source, stack, unchanged
from sparsom._estimators.storage import require_indices
from sparsom._types import Array, Indices, Matrix
from sparsom.io.dataset import Dataset, Options

if TYPE_CHECKING:
    from sparsom.model.model import Model

#: Larger data is named from a sample of about this many rows.
_MOST_ROWS = 50_000


class UnitTally(NamedTuple):
    """What the training rows of each unit were like."""

    #: The units that had rows. They are the groups of the tally.
    units: Indices
    tally: Tally
    #: The names of the tally's columns, if those are not the model's features.
    terms: Array | None

    @classmethod
    def loaded(cls, parts: Any, n_units: int, n_features: int) -> UnitTally:
        units, tally, terms = parts[0], Tally(*parts[1]), parts[2]
        require_indices(units, n_units, "tallied units")
        width = n_features if terms is None else len(terms)
        require_indices(tally.columns, width, "tallied columns")
        shapes = {part.shape for part in tally[2:] if part is not None}
        if shapes != {(len(units) + 1, len(tally.columns))} or len(tally.sizes) != len(units) + 1:
            raise ValueError("its tally does not fit its units")
        return cls(units, tally, terms)


def _is_named_by_texts(model: Model, data: Dataset) -> bool:
    """Beside an embedding, the texts say what a region is about."""
    return data.texts is not None and model.recipe.get("embedding") is not None


def describe(model: Model, data: Dataset) -> Description:
    if data.texts is not None and _is_named_by_texts(model, data):
        from sparsom.io.text.terms import term_rows

        terms = term_rows(data.texts.tolist(), Options(stop_words=model.recipe.get("stop_words")))
        return Description(terms.X, terms.feature_names, False)
    matrix = stack(*as_source(data.X).map(unchanged))
    has_categories = bool(model.recipe.get("levels"))
    by_means = "idf" not in model.recipe and (has_categories or needs_means(matrix))
    return Description(matrix, model._feature_names, by_means)


def sampled(data: Dataset, units: Indices, most: int) -> tuple[Dataset, Indices]:
    """At most about ``most`` evenly spread rows, in memory, and their ``units``."""
    step = ((len(units) - 1) // most + 1) | 1
    if step == 1:
        return data, units
    sizes, samples = zip(*as_source(data.X).map(partial(_size_and_sample, step)), strict=True)
    ends = np.cumsum(sizes)
    rows = np.concatenate([np.arange(*span, step) for span in zip(ends - sizes, ends, strict=True)])
    texts = None if data.texts is None else data.texts[rows]
    return replace(data, X=stack(*samples), texts=texts), units[rows]


def _size_and_sample(step: int, block: Matrix) -> tuple[int, Matrix]:
    return block.shape[0], block[::step].copy()


def tally_units(model: Model, data: Dataset, units: Indices) -> UnitTally:
    """``units`` has each row's winner, or -1."""
    data, units = sampled(data, units, _MOST_ROWS)
    about, used = describe(model, data), np.unique(units[units >= 0])
    tally = about.tally(np.where(units >= 0, np.searchsorted(used, units), -1), len(used))
    narrow = (None if part is None else part.astype(np.float32) for part in tally[2:])
    terms = about.names if _is_named_by_texts(model, data) else None
    return UnitTally(used, Tally(*tally[:2], *narrow), terms)


def unit_clusters(model: Model, n_clusters: int | str) -> Indices:
    network = model._network
    if hasattr(network, "cluster"):
        return np.asarray(network.cluster(n_clusters))
    if n_clusters not in ("auto", network.n_clusters_):
        raise ValueError(
            f"The {network.n_clusters_} units of a rank network are its clusters. "
            "For another number, fit it again."
        )
    return np.arange(network.n_clusters_)


def cluster_names(
    model: Model,
    clusters: Indices,
    data: Dataset,
    units: Indices,
    count: int = naming.NAME_WORDS,
    separator: str = ", ",
) -> list[str]:
    """``data``, with its winners, serves only a model that has no tally of its own."""
    used, tally, terms = model.tally or tally_units(model, data, units)
    pooled = tally.pooled(clusters[used], int(clusters.max()) + 1)
    names = model._feature_names if terms is None else terms
    return region_names(pooled, names, count, separator)
