"""A position for each row within its winner's cell.

A row's *margin* toward a neighbouring unit is 1 if the row equals its winner, and 0 if it is as
near to the neighbour. Along each axis of the grid, the two opposite margins divide the cell. What
a row shares with neither unit drops out of a margin, so text spreads as a table does.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from sparsom._codebook.codebook import Codebook
from sparsom._data.rows import values_of, with_values
from sparsom._support.arithmetic import inverse, slices
from sparsom._types import Array, Indices, Matrix
from sparsom.grid import Grid

#: Rows keep this far inside, so that it is plain whose cell they are in.
_FILL = 0.96
#: At most this share of the margin that a row has on every side is taken off.
_MOST_SHARED = 0.95
#: A smaller share of a sum is its rounding.
_ROUNDING = 1e-12
_VALUES_AT_ONCE = 1 << 21


def embed(codebook: Codebook, grid: Grid, matrix: Matrix) -> Array:
    """``(rows, 2)``. A row that says nothing about the neighbours is at its winner's centre."""
    rows, axes = codebook.layout.rows(matrix), _axes(grid)
    distances, winners = (found[:, 0] for found in codebook.nearest(matrix, 1))
    is_cosine = codebook.metric.has_unit_length
    margins_of = _cosine_margins if is_cosine else _euclidean_margins
    margins, spacings = np.empty((2, len(rows), 2 * len(axes)))
    units, counts = np.unique(winners, return_counts=True)
    members = np.split(np.argsort(winners, kind="stable"), counts.cumsum()[:-1])
    around = np.column_stack([units, _neighbours(grid, units, np.vstack([axes, -axes]))])
    row_size = max(values_of(rows.matrix).size // len(rows), around.shape[1])
    for own, weights in zip(members, _weights_of(codebook, around), strict=True):
        for part in slices(len(own), _VALUES_AT_ONCE // row_size):
            some = own[part]
            margins[some], spacings[some] = margins_of(_Known(rows.matrix[some]), weights)
    # How far each row is from its winner, beside the units' distances from each other: near 0 on
    # a map that fits closely, and near 1 on text.
    distances, spacing = distances.astype(np.float64), spacings.mean(axis=1)
    apart = distances**2
    if is_cosine:
        apart, spacing = distances * (2 - distances), spacing * (1 - distances) ** 2
    remoteness = apart * inverse(apart + spacing)
    return grid.positions(winners) + _offsets(margins, remoteness, axes)


def _axes(grid: Grid) -> Array:
    """The steps to half of a unit's neighbours. The others are opposite."""
    if grid.hexagonal:
        return np.array([[1, 0], [0.5, grid.row_height], [-0.5, grid.row_height]])
    return np.eye(2)


def _neighbours(grid: Grid, units: Indices, steps: Array) -> Indices:
    """``(units, steps)``. Beyond the edge of the map it is the unit itself."""
    x, y = np.moveaxis(grid.positions(units)[:, None] + steps, -1, 0)
    row = np.rint(y / grid.row_height).astype(np.int64)
    col = np.rint(x - 0.5 * grid.hexagonal * (row % 2)).astype(np.int64)
    # Round a side of two, both ways lead to one unit, and their pulls would cancel.
    if grid.toroidal and grid.rows > 2:
        row %= grid.rows
    if grid.toroidal and grid.cols > 2:
        col %= grid.cols
    exists = (row >= 0) & (row < grid.rows) & (col >= 0) & (col < grid.cols)
    return np.where(exists, row * grid.cols + col, units[:, None])


def _weights_of(codebook: Codebook, around: Indices) -> Iterator[Array]:
    """The weights for each row of units. Nearby rows share units, so several are read at once."""
    size = around.shape[1] * codebook.weights.n_features
    for part in slices(len(around), 2 * _VALUES_AT_ONCE // size):
        units, places = np.unique(around[part], return_inverse=True)
        weights = codebook.of_units(units)
        for own in places.reshape(-1, around.shape[1]):
            yield np.ascontiguousarray(weights[own], np.float64)


class _Known:
    """Sums over the features that each row has, as ``(rows, vectors)``."""

    def __init__(self, matrix: Matrix) -> None:
        values = values_of(matrix).astype(np.float64)
        gaps = np.isnan(values)
        self._filled = with_values(matrix, np.where(gaps, 0, values))
        self._gaps = with_values(matrix, gaps.astype(np.float64)) if gaps.any() else None

    def dots(self, vectors: Array) -> Array:
        return _products(self._filled, vectors)

    def sums(self, vectors: Array) -> Array:
        whole = vectors.sum(axis=1)
        if self._gaps is None:
            return np.broadcast_to(whole, (self._filled.shape[0], len(whole)))
        left = whole - _products(self._gaps, vectors)
        return np.where(abs(left) > _ROUNDING * abs(whole), left, 0)


def _products(matrix: Matrix, vectors: Array) -> Array:
    if sparse.issparse(matrix):
        return np.asarray(matrix @ vectors.T)
    # BLAS would round a row differently in other company.
    return np.asarray(np.einsum("if,kf->ik", matrix, vectors))


def _euclidean_margins(rows: _Known, weights: Array) -> tuple[Array, Array]:
    """The margins, and the squared distances from the winner to its neighbours.

    ``weights`` are the winner's and then theirs. There is no margin between equal units.
    """
    steps = weights[1:] - weights[0]
    along, lengths = rows.dots(steps) - rows.sums(steps * weights[0]), rows.sums(steps**2)
    return np.where(lengths > 0, 1 - 2 * along * inverse(lengths), np.nan), lengths


def _cosine_margins(rows: _Known, weights: Array) -> tuple[Array, Array]:
    """The same, with each row stretched until its part along the winner is 1."""
    scales = inverse(np.sqrt(rows.sums(weights**2).clip(0)))
    along = rows.dots(weights) * scales
    apart = 1 - rows.sums(weights[1:] * weights[0]) * scales[:, 1:] * scales[:, :1]
    apart = np.where(apart > _ROUNDING, apart, 0)
    full = apart * abs(along[:, :1])
    return np.where(full > 0, (along[:, :1] - along[:, 1:]) * inverse(full), np.nan), 2 * apart


def _offsets(margins: Array, remoteness: Array, axes: Array) -> Array:
    """From the centre of the cell."""
    margins = margins.clip(0)
    opposite = np.roll(margins, len(axes), axis=1)
    # Opposite margins add up to 2 on a flat map. Past its edge, rows only approach the border.
    mirrored = np.where(opposite > 1, inverse(opposite), 2 - opposite)
    margins = np.where(np.isnan(margins), mirrored, margins)
    # A remote row is about as far from every border, and would stay near the centre. So the
    # margin that it has on all sides counts for less.
    shared = np.fmin.reduce(margins, axis=1) * np.minimum(remoteness, _MOST_SHARED)
    ahead, behind = np.hsplit(np.nan_to_num(margins - shared[:, None]), 2)
    leans = (behind - ahead) * inverse(behind + ahead) / 2
    offsets = _products(leans, axes.T) * 2 / len(axes)
    # The three leans of a hexagon may disagree, and add up to a point outside.
    reach = 2 * abs(_products(offsets, axes)).max(axis=1, keepdims=True)
    return np.asarray(_FILL * offsets / np.maximum(reach, 1))
