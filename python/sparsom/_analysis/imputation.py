"""Fills gaps from the units near each row.

A weighted mean of those units is pulled toward the middle of the data. So it is corrected by a
ridge regression, over the same units, of the row's missing features on those that it has.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from sparsom._analysis.unit_geometry import mean_units
from sparsom._codebook.codebook import Codebook
from sparsom._data.blanks import blank_rows
from sparsom._data.rows import squared_lengths, to_dense, values_of, with_values
from sparsom._metric import Metric
from sparsom._support.arithmetic import inverse, slices
from sparsom._types import Array, Indices, Matrix

NEAREST_UNITS = 32
#: The regression reads whole units. On wider maps, a mean of fewer units reads only the gaps.
MOST_REGRESSED_FEATURES, NEAREST_UNITS_IF_WIDE = 4096, 8
_WEIGHTS_AT_ONCE = 1 << 20
_UNITS_FOR_RANGE = 1000


def impute(codebook: Codebook, matrix: Matrix, unseen: Indices, unit_sizes: Array) -> Matrix:
    """A filled copy. The ``unseen`` columns have no trained weights, so their gaps stay."""
    filled, known = matrix.copy(), with_gaps_in(matrix, unseen)
    gaps = np.isnan(values_of(matrix)) & ~_in_columns(matrix, unseen)
    rows, columns = places_of(matrix, gaps)
    # A blank row is equally near to all units.
    blank = np.isin(rows, blank_rows(known, codebook.metric))
    guesses = np.zeros(len(rows))
    if blank.any() and not codebook.metric.has_unit_length:
        guesses[blank] = _mean_unit(codebook, unit_sizes, columns[blank])
    guesses[~blank] = _guesses(codebook, known, rows[~blank], columns[~blank])
    values_of(filled)[gaps] = keeping_sign(guesses, columns, partial(lowest_weights, codebook))
    return filled


def keeping_sign(guesses: Array, columns: Indices, lowest_in: Callable[[Indices], Array]) -> Array:
    """A regression can overshoot. If no unit is negative, a negative guess becomes the lowest."""
    negative, result = np.flatnonzero(guesses < 0), guesses.copy()
    distinct, which = np.unique(columns[negative], return_inverse=True)
    if len(negative):
        lowest = lowest_in(distinct)[which]
        result[negative] = np.where(lowest >= 0, lowest, guesses[negative])
    return result


def lowest_weights(codebook: Codebook, columns: Indices) -> Array:
    """In each of these columns. Of a large map, only some units are looked at."""
    units = np.arange(0, codebook.n_units, codebook.n_units // _UNITS_FOR_RANGE + 1)
    weights = codebook.at(np.tile(units, len(columns)), np.repeat(columns, len(units)))
    return np.asarray(weights.reshape(len(columns), -1).min(axis=1))


def fill_from_winners(codebook: Codebook, matrix: Matrix) -> Matrix:
    """A rougher filled copy, for the price of one search."""
    filled, gaps = matrix.copy(), np.isnan(values_of(matrix))
    rows, columns = places_of(matrix, gaps)
    guesses = codebook.at(codebook.winners(matrix)[rows], columns).astype(np.float64)
    absent = np.bincount(rows, guesses**2, matrix.shape[0])
    values_of(filled)[gaps] = (
        guesses * codebook.metric.stretch(squared_lengths(matrix), absent)[rows]
    )
    return filled


def places_of(matrix: Matrix, marked: Array) -> tuple[Indices, ...]:
    """The rows and the columns of the marked values."""
    if sparse.issparse(matrix):
        return tuple(axis[marked] for axis in matrix.tocoo().coords)
    return marked.nonzero()


def with_gaps_in(matrix: Matrix, columns: Indices) -> Matrix:
    """With NaN for whatever it stores in these columns."""
    if not len(columns):
        return matrix
    return with_values(matrix, np.where(_in_columns(matrix, columns), np.nan, values_of(matrix)))


def _in_columns(matrix: Matrix, columns: Indices) -> Array:
    stored = matrix.indices if sparse.issparse(matrix) else np.arange(matrix.shape[1])
    return np.isin(stored, columns)


def _mean_unit(codebook: Codebook, unit_sizes: Array, columns: Indices) -> Array:
    shares = unit_sizes / unit_sizes.sum()
    if codebook.is_huge:
        means = to_dense(mean_units(codebook, shares[None]))[0]
    else:
        means = np.concatenate([block @ shares for _, block in codebook.feature_blocks()])
    places = codebook.layout.places(columns)
    return np.asarray(np.where(places >= 0, means[places], 0))


def _guesses(codebook: Codebook, matrix: Matrix, rows: Indices, columns: Indices) -> Array:
    """For these gaps, which are in row order."""
    n_features = len(codebook.layout.columns)
    is_wide = n_features > MOST_REGRESSED_FEATURES
    count = min(NEAREST_UNITS_IF_WIDE if is_wide else NEAREST_UNITS, codebook.most_found_quickly)
    with_gaps, which, sizes = np.unique(rows, return_inverse=True, return_counts=True)
    starts, guesses = np.append(0, np.cumsum(sizes)), np.zeros(len(rows))
    per_row = count * max(int(sizes.max(initial=0)) if is_wide else n_features, count)
    for part in slices(len(with_gaps), _WEIGHTS_AT_ONCE // per_row):
        some, gaps = matrix[with_gaps[part]], slice(starts[part.start], starts[part.stop])
        distances, units = codebook.nearest(some, count)
        nearness = _nearness(codebook.metric.separation(distances.astype(np.float64)))
        guess = _averaged if is_wide else _regressed
        at = which[gaps] - part.start, columns[gaps]
        guesses[gaps] = guess(codebook, some, units, nearness, *at)
    return guesses


def _nearness(squared: Array) -> Array:
    """A Gaussian of each row's squared distances, which is 1 at its winner."""
    excess = squared - squared[:, :1]
    # The second bound keeps out other clusters, where a row's own has only a few units.
    width = np.minimum(excess.mean(axis=1) / 2, squared[:, squared.shape[1] // 10])[:, None]
    return np.asarray(np.where(width > 0, np.exp(-excess * inverse(width)), excess == 0))


def _shares_and_stretches(
    metric: Metric, matrix: Matrix, nearness: Array, absent_norms: Array
) -> tuple[Array, Array]:
    """Each unit's share in a row's mean, and what brings it to that row's scale."""
    stretches = metric.stretch(squared_lengths(matrix)[:, None], absent_norms)
    # Stretching a unit stretches its errors too.
    shares = nearness * inverse(stretches) ** 2
    return shares * inverse(shares.sum(axis=1, keepdims=True)), stretches


def _averaged(
    codebook: Codebook,
    matrix: Matrix,
    units: Indices,
    nearness: Array,
    rows: Indices,
    columns: Indices,
) -> Array:
    count = units.shape[1]
    weights = codebook.at(units[rows].ravel(), np.repeat(columns, count)).reshape(-1, count)
    absent_norms = np.zeros(units.shape)
    np.add.at(absent_norms, rows, np.square(weights, dtype=np.float64))
    shares, stretches = _shares_and_stretches(codebook.metric, matrix, nearness, absent_norms)
    return np.asarray(((shares * stretches)[rows] * weights).sum(axis=1))


def _regressed(
    codebook: Codebook,
    matrix: Matrix,
    units: Indices,
    nearness: Array,
    rows: Indices,
    columns: Indices,
) -> Array:
    inside, outside = codebook.layout.split(matrix)
    x = to_dense(inside.matrix)
    present = ~np.isnan(x)
    distinct, which = np.unique(units, return_inverse=True)
    near = codebook.of_units(distinct).astype(np.float64)[which.reshape(units.shape)]
    absent_norms = np.einsum("nkf,nkf,nf->nk", near, near, ~present)
    shares, stretches = _shares_and_stretches(codebook.metric, matrix, nearness, absent_norms)
    near *= stretches[..., None]
    mean = np.einsum("nk,nkf->nf", shares, near)
    spread = (near - mean[:, None]) * np.sqrt(shares)[..., None]
    seen, residual = spread * present[:, None], np.where(present, x - mean, 0)
    # The dual form: one equation for each unit, however many features there are.
    gram = seen @ seen.transpose(0, 2, 1)
    # The penalty is the noise: the mean squared difference between the row and these units.
    noise = np.einsum("nkk->n", gram) + (residual**2).sum(axis=1)
    noise += 0 if outside is None else squared_lengths(outside)
    n_gaps = with_values(matrix, np.isnan(values_of(matrix))).sum(axis=1)
    penalty = np.where(noise > 0, noise, 1) / (matrix.shape[1] - n_gaps)
    gram += penalty[:, None, None] * np.eye(units.shape[1])
    steps = np.linalg.solve(gram, seen @ residual[..., None])
    estimates, places = mean + (steps * spread).sum(axis=1), codebook.layout.places(columns)
    return np.asarray(np.where(places >= 0, estimates[rows, places], 0))
