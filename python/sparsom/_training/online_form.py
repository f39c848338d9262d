"""Which form of the online rule a block of rows takes.

The rescaling form is the fast one, but it shrinks all of a unit's weights alike, which a gap
forbids, and its expanded distance loses what is small beside a row's length. So the kernels hold
the columns at fault apart, and move only those by the plain rule.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsom._data.rows import Rows, suits_expansion, to_dense, values_of, with_values
from sparsom._training.principal import fill_missing
from sparsom._types import Array, Indices, Matrix

#: Up to this many dense columns, the plain form is the faster one.
_PLAIN_WIDTH = 24
#: So it is if the rescaling form would have to hold more than this share of the columns.
_MOST_HELD = 1 / 4
#: A run of steps holds the gaps of all its rows, and does not pay with fewer rows than this.
_SHORTEST_RUN = 5
#: How many of the largest columns are tried apart.
_FAR_COUNTS = (0, 1, 2, 4, 8, 16, 32, 64)
#: A column stays apart if it has this share of gaps, or any gap and this share of the squares.
_LARGE_SHARE = 0.1
_ROWS_FOR_COLUMNS, _ROWS_FOR_PAIRS = 1024, 64


class OnlineForm(NamedTuple):
    """The fields of the same names in ``Steps``."""

    #: Whether any column moves by the plain rule: those in ``apart``, or all if that is None.
    plain: bool
    apart: Indices | None = None
    #: Whether float32 rows are rescaled in float64.
    widened: bool = False


def choose_form(rows: Rows, earlier: Indices | None = None) -> OnlineForm:
    """The ``earlier`` blocks' columns stay apart, as each change costs a pass over the weights."""
    dtype, width = rows.matrix.dtype, rows.matrix.shape[1]
    if not rows.mostly_zero and width <= _PLAIN_WIDTH:
        return OnlineForm(plain=True)
    sample = _sample(rows.matrix, _ROWS_FOR_COLUMNS if rows.has_missing else _ROWS_FOR_PAIRS)
    sample = sample.astype(np.float64)
    sample = sparse.csr_array(sample) if rows.mostly_zero else to_dense(sample)
    gaps = _column_means(sample, np.isnan(values_of(sample)))
    sample = fill_missing(sample, np.ones(sample.shape[0]))
    squares, few = _column_means(sample, values_of(sample) ** 2), _sample(sample, _ROWS_FOR_PAIRS)

    is_apart = gaps >= _LARGE_SHARE
    if earlier is not None:
        is_apart[earlier] = True
    for precision in dict.fromkeys([dtype, np.dtype(np.float64)]):
        for count in _FAR_COUNTS:
            held = is_apart | _among_largest(squares, count)
            held |= (gaps > 0) & (squares > _LARGE_SHARE * squares[~held].sum())
            if held.sum() + _SHORTEST_RUN * gaps[~held].sum() > _MOST_HELD * width:
                break
            if suits_expansion(_without(few, held), precision):
                is_odd = rows.has_missing or held.any() or precision != dtype
                apart = np.flatnonzero(held)
                return (
                    OnlineForm(True, apart, precision != dtype)
                    if is_odd
                    else OnlineForm(plain=False)
                )
    return OnlineForm(plain=True)


def _sample(matrix: Matrix, count: int) -> Matrix:
    return matrix[:: matrix.shape[0] // count + 1]


def _column_means(matrix: Matrix, values: Array) -> Array:
    return np.asarray(with_values(matrix, values).sum(axis=0) / matrix.shape[0])


def _among_largest(values: Array, count: int) -> Array:
    """Fewer than ``count`` if values tie, as nothing then sets one apart from the others."""
    if count == 0 or count >= len(values):
        return np.full(len(values), count > 0)
    return np.asarray(values > np.partition(values, -count - 1)[-count - 1])


def _without(matrix: Matrix, columns: Array) -> Matrix:
    return matrix[:, np.flatnonzero(~columns)] if columns.any() else matrix
