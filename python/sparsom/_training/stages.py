"""On which grid, and with which rows, each epoch of batch training works.

While the radius is wide the map is smooth, so most units and most rows add nothing.
``sparsom.reference.coarse`` has the same rules in their plainest form.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparsom._backends.structures import WINDOW_SIDE, Reach
from sparsom._data.training_set import TrainingSet
from sparsom._training.plan import Plan
from sparsom.grid import Grid

#: An epoch takes the coarsest grid on which the radius still spans this many units.
LEAST_RADIUS = 1.4
#: A grid of more units is searched only around each row's leads.
MOST_SEARCHED = 2000
#: Where rows are long or weights sparse, leads pay sooner, unless a sample saves more.
MOST_SEARCHED_IF_COSTLY, _LONG_ROW = 600, 100
#: Before that, a sample has at least this many rows.
FEWEST_ROWS = 2000
#: The last epochs have all rows.
WHOLE_EPOCHS = 2
#: A sample stays in memory, so all rows serve in place of one with more values than this.
_MOST_SAMPLED_VALUES = 1 << 27
#: Below this many products of a value and a weight an epoch, there is nothing worth saving.
_LEAST_WORK, _WORK_PER_ROW = 2e8, 16


class Effort(NamedTuple):
    rows_per_unit: int
    n_leads: int


#: A sparse row has near units in many places. Its map gains little from a larger sample.
DENSE, SPARSE = Effort(32, 4), Effort(16, 8)


class Stage(NamedTuple):
    """One epoch."""

    #: The grid of the weights that it searches: that of the epoch before.
    searched: Grid
    #: The neighbourhood and the radius of its update, whose grid may be finer.
    reach: Reach
    #: The share of the rows that it uses.
    share: float = 1.0
    #: How many leads each row keeps for the next epoch.
    n_leads: int = 0

    @property
    def grid(self) -> Grid:
        return self.reach.neighborhood.grid


def plain_stages(plan: Plan) -> list[Stage]:
    around = plan.neighborhood
    radii = plan.radius.at(np.linspace(0, 1, plan.epochs))
    return [Stage(around.grid, Reach(around, radius)) for radius in radii]


def saves_time(grid: Grid, data: TrainingSet) -> bool:
    work = (data.n_values + _WORK_PER_ROW * data.n_rows) * grid.n_units
    return work >= _LEAST_WORK and _has_windows(grid.coarser(2))


def coarse_to_fine_stages(plan: Plan, data: TrainingSet) -> list[Stage]:
    whole, radii = plan.neighborhood.grid, plan.radius.at(np.linspace(0, 1, plan.epochs))
    strides = _strides(whole, radii.tolist())
    grids = [whole.coarser(stride) for stride in strides]
    rows_per_unit, n_leads = SPARSE if data.is_sparse else DENSE
    is_costly = data.is_sparse or data.n_values >= _LONG_ROW * data.n_rows
    is_sampled = data.n_weighted > 2 * rows_per_unit * whole.n_units
    most_searched = MOST_SEARCHED_IF_COSTLY if is_costly and not is_sampled else MOST_SEARCHED
    stages: list[Stage] = []
    for epoch, (grid, radius) in enumerate(zip(grids, radii / strides, strict=True)):
        left = plan.epochs - epoch - 1
        has_leads = left > 0 and grid.n_units > most_searched and _has_windows(grid)
        share = max(rows_per_unit * grid.n_units, FEWEST_ROWS) / data.n_weighted
        is_large = share > 0.5 or share * data.n_values > _MOST_SAMPLED_VALUES
        stages.append(
            Stage(
                grids[max(epoch - 1, 0)],
                Reach(replace(plan.neighborhood, grid=grid), radius),
                1.0 if has_leads or is_large or left < WHOLE_EPOCHS else share,
                n_leads * has_leads,
            )
        )
    return stages


def _has_windows(grid: Grid) -> bool:
    return min(grid.rows, grid.cols) >= WINDOW_SIDE


def _strides(grid: Grid, radii: list[float]) -> list[int]:
    """From the last epoch back: it has the whole grid, and an epoch at most halves the stride."""
    strides = [1]
    for radius in radii[-2::-1]:
        wider = 2 * strides[-1]
        may_widen = radius >= LEAST_RADIUS * wider and _has_windows(grid.coarser(wider))
        strides.append(wider if may_widen else strides[-1])
    return strides[::-1]
