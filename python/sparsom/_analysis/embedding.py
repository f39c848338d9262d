"""A position for each row within its winner's cell.

A row's *margin* toward a neighbouring unit is 1 if the row equals its winner, and 0 if it is as
near to the neighbour. Along each axis of the grid, the two opposite margins divide the cell. What
a row shares with neither unit drops out of a margin, so text spreads as a table does.
"""

import numpy as np

from sparsom._analysis.groups import group_sums
from sparsom._analysis.imputation import places_of
from sparsom._analysis.unit_geometry import squared_gaps
from sparsom._backends.structures import WINDOW_SIDE, Leads, Query
from sparsom._codebook.codebook import Codebook
from sparsom._data.blanks import blank_rows
from sparsom._data.rows import Rows, values_of
from sparsom._support.arithmetic import inverse, slices
from sparsom._types import Array, Indices, Matrix
from sparsom.grid import Grid

#: Rows keep this far inside, so that it is plain whose cell they are in.
_FILL = 0.96
#: At most this share of the margin that a row has on every side is taken off.
_MOST_SHARED = 0.95
#: A smaller share of a sum is its rounding.
_ROUNDING = 1e-12
_VALUES_AT_ONCE, _ROWS_AT_ONCE = 1 << 22, 1 << 16


def embed(codebook: Codebook, grid: Grid, matrix: Matrix) -> tuple[Array, Indices, Array]:
    """Each row's distance, NaN if it is blank; its winner; and its position.

    A row that says nothing about the neighbours is at its winner's centre.
    """
    rows, axes = codebook.layout.rows(matrix), _axes(grid)
    distances, winners = (found[:, 0] for found in codebook.nearest(matrix, 1))
    units, which = np.unique(winners, return_inverse=True)
    around = np.column_stack([units, _neighbours(grid, units, np.vstack([axes, -axes]))])
    lengths, norms = _lengths_around(codebook, around), codebook.norms()
    result, order = grid.positions(winners), np.argsort(winners, kind="stable")
    row_size = values_of(rows.matrix).size // len(rows)
    row_size *= around.shape[1] if rows.has_missing else 1
    # Rows of one unit go together, as they share the weights around it.
    for part in slices(len(rows), min(_VALUES_AT_ONCE // max(row_size, 1), _ROWS_AT_ONCE)):
        picked = order[part]
        some, near = rows.take(picked), around[which[picked]]
        to_near = _distances_to(codebook, grid, some, near)
        sizes = _without_gaps(codebook, some, near, lengths[which[picked]], norms[near])
        is_cosine = codebook.metric.has_unit_length
        margins, spacings = (_cosine_margins if is_cosine else _euclidean_margins)(to_near, *sizes)
        # How far each row is from its winner, beside the units' distances from each other: near 0
        # on a map that fits closely, and near 1 on text.
        own, spacing = distances[picked].astype(np.float64), spacings.mean(axis=1)
        apart = own**2
        if is_cosine:
            apart, spacing = own * (2 - own), spacing * (1 - own) ** 2
        result[picked] += _offsets(margins, apart * inverse(apart + spacing), axes)
    distances[blank_rows(matrix, codebook.metric)] = np.nan
    return distances, winners, result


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


def _lengths_around(codebook: Codebook, around: Indices) -> Array:
    """The squared distances from the first unit of each row to the others."""
    own, others = around[:, :1], around[:, 1:]
    keys = np.minimum(own, others) * codebook.n_units + np.maximum(own, others)
    pairs, places = np.unique(keys, return_inverse=True)
    return np.asarray(
        squared_gaps(codebook, *np.divmod(pairs, codebook.n_units))[places.reshape(keys.shape)]
    )


def _distances_to(codebook: Codebook, grid: Grid, rows: Rows, near: Indices) -> Array:
    """From each row to its winner and that unit's neighbours, which one window holds."""
    has_windows = min(grid.rows, grid.cols) >= WINDOW_SIDE
    count, result = WINDOW_SIDE**2 if has_windows else grid.n_units, np.empty(near.shape)
    for part in slices(len(rows), _VALUES_AT_ONCE // count):
        some = rows.take(np.arange(part.start, part.stop))
        query = Query(count, True, leads=Leads(grid, near[part, :1]) if has_windows else None)
        distances, units, _ = codebook.backend.nearest(codebook.weights, some, query)
        places = (units[:, None] == near[part, :, None]).argmax(axis=2)
        result[part] = np.take_along_axis(distances, places, axis=1)
    return result


def _without_gaps(
    codebook: Codebook, rows: Rows, near: Indices, lengths: Array, norms: Array
) -> tuple[Array, Array]:
    """``lengths`` and ``norms`` over the features that each row has."""
    if not rows.has_missing:
        return lengths, norms
    owners, features = places_of(rows.matrix, np.isnan(values_of(rows.matrix)))
    columns = np.repeat(codebook.layout.columns[features], near.shape[1])
    weights = codebook.at(near[owners].ravel(), columns).astype(np.float64)
    weights = weights.reshape(-1, near.shape[1])

    def less(whole: Array, absent: Array) -> Array:
        left = whole - group_sums(absent**2, owners, len(rows))
        return np.asarray(np.where(left > _ROUNDING * whole, left, 0))

    return less(lengths, weights[:, 1:] - weights[:, :1]), less(norms, weights)


def _euclidean_margins(distances: Array, lengths: Array, norms: Array) -> tuple[Array, Array]:
    """The margins, and the squared distances from the winner to its neighbours.

    ``distances`` and ``norms`` are the winner's and then theirs. Equal units have no margin.
    """
    excess = distances[:, 1:] ** 2 - distances[:, :1] ** 2
    return np.where(lengths > 0, excess * inverse(lengths), np.nan), lengths


def _cosine_margins(distances: Array, lengths: Array, norms: Array) -> tuple[Array, Array]:
    """The same, with each row stretched until its part along the winner is 1."""
    own, others = np.sqrt(norms[:, :1]), np.sqrt(norms[:, 1:])
    apart = (lengths - (own - others) ** 2) * inverse(2 * own * others)
    apart = np.where(own * others > 0, np.where(apart > _ROUNDING, apart, 0), 1)
    full = apart * abs(1 - distances[:, :1])
    excess = distances[:, 1:] - distances[:, :1]
    return np.where(full > 0, excess * inverse(full), np.nan), 2 * apart


def _products(matrix: Array, vectors: Array) -> Array:
    # BLAS would round a row differently in other company.
    return np.asarray(np.einsum("if,kf->ik", matrix, vectors))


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
