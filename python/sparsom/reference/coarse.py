"""Batch training from coarse to fine (after Kohonen et al., 2000).

The epochs and the radii are those of ``train_batch``. Three things save nearly all of its work:

- While the radius is wide the map is smooth, so a coarser grid serves.
- A coarse grid has few units, so a sample of the rows is enough to place them.
- On a large grid, a row's winner is near the units that were nearest before: its *leads*.
"""

from typing import Any

import numpy as np

from sparsom.grid import Grid
from sparsom.reference.basics import Array, Indices, Matrix
from sparsom.reference.batch import batch_update, unit_sums
from sparsom.reference.metric import leave_one_out, prepare
from sparsom.reference.search import distances, nearest
from sparsom.reference.train import first_codebook, influence, radius_at, training_rows


def train_coarse_to_fine(
    X: Matrix,
    grid: Grid,
    *,
    init: Array | None = None,
    epochs: int = 20,
    metric: str = "euclidean",
    most_searched: int = 2000,
    rows_per_unit: int = 32,
    n_leads: int = 4,
    fewest_rows: int = 2000,
    random_state: Any = None,
) -> Array:
    """With the default radius and neighbourhood, and leave-one-out."""
    X, _ = training_rows(X, metric)
    radii = radius_at(np.linspace(0, 1, epochs), (grid.rows, grid.cols), None, "exponential")
    strides = strides_for(grid, radii)
    start = first_codebook(X, grid.n_units, init, metric, np.random.default_rng(random_state))
    working = grid.coarser(strides[0])
    codebook = start[working.units_on(grid)]
    # A row is in every sample whose share is above its ticket. The golden ratio spreads those.
    tickets = np.arange(X.shape[0]) * 2654435769 % 2**32 / 2**32

    last_update, leads = None, None
    for epoch, (r, stride) in enumerate(zip(radii, strides, strict=True), start=1):
        searched, working = working, grid.coarser(stride)
        keeps_leads = working.n_units > most_searched and epoch < epochs
        share = max(rows_per_unit * working.n_units, fewest_rows) / X.shape[0]
        takes_all = keeps_leads or share > 0.5 or epoch > epochs - 2
        weights = np.where(takes_all | (tickets < share), 1.0, 0.0)

        apart = distances(X, codebook, metric)
        if last_update is not None and (leads is not None or not keeps_leads):
            apart = leave_one_out(apart, *last_update, metric)
        if leads is not None:
            apart = np.where(around(searched, leads), apart, np.inf)
        best = nearest(apart, n_leads)
        if working != searched:  # a unit's rows are dealt out among the four that replace it
            quarters = (4 * tickets[np.cumsum(weights > 0) - 1]).astype(int)
            best = searched.quarters_on(working)[quarters[:, None], best]
        winners, leads = best[:, 0], best if keeps_leads else None

        h = influence(working, np.arange(working.n_units), r / stride)
        won = unit_sums(X, winners, working.n_units, weights, metric)
        inherited = codebook[working.units_on(searched)]  # for the units that no row reaches
        means, totals = batch_update(inherited, won, h, inertia=np.zeros(working.n_units))
        codebook = prepare(means, metric)
        last_update = h[winners] * weights[:, None], totals, np.linalg.norm(means, axis=1)
    return codebook


def strides_for(grid: Grid, radii: Array) -> list[int]:
    """The last epoch has the whole grid. Going back, the stride doubles when the radius allows."""
    strides = [1]
    for r in radii[-2::-1]:
        wider = grid.coarser(2 * strides[0])
        may_widen = r / (2 * strides[0]) >= 1.4 and min(wider.rows, wider.cols) >= 4
        strides.insert(0, 2 * strides[0] if may_widen else strides[0])
    return strides


def around(grid: Grid, leads: Indices) -> Array:
    """``(rows, units)``: whether the unit is in the 4 x 4 around the 2 x 2 of any of the leads."""

    def in_window(line: Indices, size: int) -> Array:
        first = line // 2 * 2 - 1
        first = first if grid.toroidal else first.clip(0, size - 4)
        return np.asarray((np.arange(size) - first[..., None]) % size < 4)

    rows, cols = np.divmod(leads.astype(int), grid.cols)
    inside = in_window(rows, grid.rows)[..., None] & in_window(cols, grid.cols)[..., None, :]
    return np.asarray(inside.any(axis=1)).reshape(len(leads), grid.n_units)
