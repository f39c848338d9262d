"""All that depends on the metric: Euclidean, ``|x - w|``, or cosine, ``1 - cos``."""

import numpy as np
from scipy import sparse

from sparsom.reference.basics import FAINT, Array, Matrix, inverse, one_of, split_missing


def unit_length(X: Matrix) -> Matrix:
    """Each row scaled to length 1. A row of zeros stays as it is."""
    filled, _ = split_missing(X)
    return sparse.diags_array(scale((filled**2).sum(axis=1), "cosine")) @ X


def prepare(X: Matrix, metric: str) -> Matrix:
    """Rows or units in the form in which they train. The cosine sees only their direction."""
    return unit_length(X) if one_of(metric, "euclidean", "cosine") == "cosine" else X


def scale(norms: Array, metric: str) -> Array:
    """The factors that ``prepare`` applies to vectors of these squared lengths."""
    return inverse(np.sqrt(np.maximum(norms, 0))) if metric == "cosine" else np.ones(len(norms))


def trains(X: Matrix, metric: str) -> Array:
    """Whether each row may move the units. For the cosine, a row of zeros has no direction."""
    if metric == "cosine":
        filled, _ = split_missing(X)
        return np.asarray(abs(filled).sum(axis=1) > 0)
    return np.ones(X.shape[0], dtype=bool)


def direct_distances(x: Array, codebook: Array, metric: str) -> Array:
    """From one dense row to each unit, by the definition, over the features that the row has."""
    present = ~np.isnan(x)
    x, weights = x[present], codebook[:, present]
    if metric == "cosine":
        lengths = np.linalg.norm(weights, axis=1) * np.linalg.norm(x)
        return np.asarray(np.clip(1 - (weights * x).sum(axis=1) * inverse(lengths), 0, 2))
    return np.asarray(np.linalg.norm(weights - x, axis=1))


def from_dots(
    dots: Array, row_norms: Array, unit_norms: Array, whole_norms: Array, metric: str
) -> tuple[Array, Array]:
    """Distances from ``x.w``, ``|x|^2`` and ``|w|^2``, and which of them are mostly rounding."""
    if metric == "cosine":
        cosines = dots * inverse(np.sqrt(row_norms) * np.sqrt(unit_norms))
        return np.clip(1 - cosines, 0, 2), unit_norms < 1e-6 * whole_norms
    result = np.sqrt(np.maximum(row_norms + unit_norms - 2 * dots, 0))
    return result, result**2 < 1e-6 * (row_norms + whole_norms)


def leave_one_out(
    distances: Array, own_part: Array, totals: Array, lengths: Array, metric: str = "euclidean"
) -> Array:
    """The distances from each row to the units as they would be without that row.

    A row is part of the units around its last winner, so it attracts itself. ``own_part[i, k]``
    is the ``h(c_i, k)`` that it had in the last update, and ``lengths`` are those of the means
    that the update gave. The cap of one half lets outliers and small data sets settle.
    """
    share = np.minimum(own_part * inverse(np.where(totals > FAINT, totals, 0)), 0.5)
    if metric == "euclidean":
        return np.asarray(distances / (1 - share))
    # Taking out share * x shortens the mean along x, and leaves its part across x.
    along = lengths * (1 - distances) - share
    across = lengths * np.sqrt(distances * (2 - distances))
    left = np.maximum(np.hypot(along, across), 1e-3 * share)  # mere rounding has no direction
    return np.where(share > 0, 1 - along * inverse(left), distances)
