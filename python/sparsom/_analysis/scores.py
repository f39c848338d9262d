"""How well a map fits rows. Blank rows get NaN, and are left out of the means."""

import numpy as np

from sparsom._codebook.codebook import Codebook
from sparsom._data.blanks import blank_rows
from sparsom._support.arithmetic import slices
from sparsom._types import Array, Indices, Matrix
from sparsom.grid import Grid

#: Weights that are equal in theory differ by this many float64 roundings.
_TIED_ROUNDINGS = 4096
_ANSWERS_AT_ONCE = 1 << 20


def mean_of_scored(scores: Array, sample_weight: Array | None = None) -> float:
    scored = ~np.isnan(scores)
    weights = None if sample_weight is None else sample_weight[scored]
    if not (scored.any() if weights is None else weights.any()):
        raise ValueError(
            "Every value in X is missing, or zero under the cosine, so there is nothing to score."
        )
    return float(np.average(scores[scored], weights=weights))


def winners_and_distances(codebook: Codebook, matrix: Matrix) -> tuple[Array, Indices]:
    distances, units = codebook.nearest(matrix, 1)
    distances[blank_rows(matrix, codebook.metric)] = np.nan
    return distances[:, 0], units[:, 0]


def topographic_errors(codebook: Codebook, grid: Grid, matrix: Matrix) -> Array:
    """1 for a row whose winner touches no unit that is as near as its second nearest, else 0."""
    most = codebook.most_found_quickly
    count = min(3, most)
    errors, in_doubt = _errors_among(codebook, grid, matrix, count)
    blank = blank_rows(matrix, codebook.metric)
    errors[blank], in_doubt[blank] = np.nan, False
    while in_doubt.any() and count < most:
        rows, count = np.flatnonzero(in_doubt), min(4 * count, most)
        for part in slices(len(rows), _ANSWERS_AT_ONCE // count):
            some = rows[part]
            errors[some], in_doubt[some] = _errors_among(codebook, grid, matrix[some], count)
    return errors


def _errors_among(
    codebook: Codebook, grid: Grid, matrix: Matrix, count: int
) -> tuple[Array, Array]:
    """The errors by each row's ``count`` nearest units, and where a tie goes on beyond those."""
    distances, units = codebook.nearest(matrix, count)
    second = min(1, count - 1)
    errors = ~grid.adjacent(units[:, 0], units[:, second])
    rows: Indices = np.flatnonzero(errors)
    distances, units, metric = distances[rows], units[rows], codebook.metric
    # Scaling to length 1 rounds equal units once more, in their own precision.
    eps = _TIED_ROUNDINGS * float(np.finfo(np.float64).eps)
    eps += 4 * float(np.finfo(codebook.dtype).eps) * metric.has_unit_length
    slack = metric.rounding(np.sqrt(codebook.norms()[units[:, :1]]) + distances[:, :1], eps)
    tied = distances[:, 1:] <= distances[:, 1:2] + slack
    errors[rows] = ~(tied & grid.adjacent(units[:, :1], units[:, 1:])).any(axis=1)
    in_doubt = errors.copy()
    in_doubt[rows] &= tied.all(axis=1)
    return errors.astype(np.float64), in_doubt
