"""A map at ever coarser grids, and the search that descends them."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsom._backends.seam import Backend
from sparsom._backends.structures import WINDOW_SIDE, Found, Leads, Query, Reach, UnitSums
from sparsom._backends.weights import DenseWeights, Layer, SparseWeights, Weights
from sparsom._data.rows import Rows, membership
from sparsom._support.arithmetic import slices
from sparsom._types import Indices
from sparsom.grid import Grid

#: The top of the pyramid is searched whole. It has at most this many units.
MOST_AT_THE_TOP = 2000
#: A row descends from this many units of each level. Pooling blurs a sparse row's rare terms.
_LEADS, _LEADS_IF_SPARSE = 6, 16
#: Pooled sums are smoothed just enough to give weights to a unit that has none.
_POOLED_RADIUS = 1.0
#: A window of dense weights costs its whole width, which very sparse rows would not repay.
_WIDEST_FOR_SPARSE_ROWS = 4096
#: Above this many units, clusters are found on a level of at most the second number.
HUGE, _MOST_IN_AN_OVERVIEW = 20_000, 8000
_VALUES_AT_ONCE = 1 << 21


class Level(NamedTuple):
    grid: Grid
    weights: Weights


def pyramid_of(weights: Weights, grid: Grid) -> list[Level]:
    """From the map itself to the top. Each unit of a level pools about four of the one before."""
    if "levels" not in weights.cache:
        levels = [Level(grid, weights)]
        for coarser in _grids(grid, MOST_AT_THE_TOP)[1:]:
            levels.append(Level(coarser, _pooled(levels[-1], coarser)))
        weights.cache["levels"] = levels[1:]  # with the first, it would hold itself
    return [Level(grid, weights), *weights.cache["levels"]]


def overview_grids(grid: Grid) -> list[Grid]:
    """The grids from this one to that on which a map is summed up: itself, unless it is huge."""
    return _grids(grid, grid.n_units if grid.n_units <= HUGE else _MOST_IN_AN_OVERVIEW)


def _grids(grid: Grid, most_units: int) -> list[Grid]:
    grids = [grid]
    while grids[-1].n_units > most_units:
        coarser = grids[-1].coarser(2)
        if min(coarser.rows, coarser.cols) < WINDOW_SIDE:
            break
        grids.append(coarser)
    return grids


def overview(weights: Weights, grid: Grid) -> tuple[Weights, Indices]:
    """The weights on the last of ``overview_grids``, and each unit's place among them."""
    grids = overview_grids(grid)
    places: Indices = np.arange(grid.n_units)
    for finer, coarser in pairwise(grids):
        places = finer.units_on(coarser)[places]
    return weights if len(grids) == 1 else pyramid_of(weights, grid)[len(grids) - 1].weights, places


def descend(weights: Weights, grid: Grid, rows: Rows, query: Query, backend: Backend) -> Found:
    """About each row's nearest units. What a descent cannot answer is searched exactly."""
    is_wide = isinstance(weights, DenseWeights) and weights.n_features > _WIDEST_FOR_SPARSE_ROWS
    suits = query.eligible is None and query.n_nearest <= WINDOW_SIDE**2
    levels = pyramid_of(weights, grid) if suits and not (is_wide and rows.mostly_zero) else []
    leads, count = None, _LEADS if isinstance(weights, DenseWeights) else _LEADS_IF_SPARSE
    for finer, level in reversed(list(pairwise(levels))):
        units = backend.nearest(level.weights, rows, Query(count, leads=leads)).units
        leads = Leads(finer.grid, level.grid.units_on(finer.grid)[units])
    return backend.nearest(weights, rows, query._replace(leads=leads))


def regrouped(won: UnitSums, places: Indices, n_units: int) -> UnitSums:
    """The sums on another grid, on which each unit has this place."""
    members = membership(places, np.ones(len(places)), n_units)
    sums, gaps = (sparse.csr_array(members @ matrix) for matrix in (won.sums, won.gaps))
    sums.sort_indices()
    gaps.sort_indices()
    return UnitSums(sums, members @ won.counts, gaps)


def _pooled(level: Level, coarser: Grid) -> Weights:
    weights, parents = level.weights, level.grid.units_on(coarser)
    if isinstance(weights, SparseWeights):
        won, (around, radius), _ = weights.last_update
        reach = Reach(replace(around, grid=coarser), max(radius / 2, _POOLED_RADIUS))
        layer = Layer(regrouped(won, parents, coarser.n_units), reach, np.ones(coarser.n_units))
        return replace(weights, layers=(layer,))
    shares = 1 / np.bincount(parents, minlength=coarser.n_units)[parents]
    means = membership(parents, shares.astype(weights.dtype), coarser.n_units)
    pooled = DenseWeights.zeros(coarser.n_units, weights.n_features, weights.dtype, weights.metric)
    for part in slices(weights.n_features, max(_VALUES_AT_ONCE // weights.n_units, 8)):
        pooled.by_unit[:, part] = means @ weights.by_unit[:, part]
    return pooled.read_only()
