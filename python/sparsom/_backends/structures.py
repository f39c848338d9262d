"""What crosses the seam. The Rust bindings read these by the names of their fields."""

from typing import NamedTuple

from sparsom._types import Array, Indices, Matrix
from sparsom.grid import Grid, Neighborhood

WINDOW_SIDE = 4


class Reach(NamedTuple):
    """The function ``h(c, k)``, at one radius."""

    neighborhood: Neighborhood
    radius: float


class Assignment(NamedTuple):
    """Which unit won each row, and what the row weighs."""

    n_units: int
    winners: Indices
    sample_weight: Array | None


class UnitSums(NamedTuple):
    """All that an update needs to know about the rows. Sums over parts of the data add up."""

    #: ``(units, features)``, CSR: the sum of the rows that each unit won.
    sums: Matrix
    #: ``(units,)``: their weight.
    counts: Array
    #: ``(units, features)``, CSR: the weight of those that miss each feature.
    gaps: Matrix


class Update(NamedTuple):
    """A batch update of dense weights."""

    won: UnitSums
    reach: Reach
    #: The old weights count as this many rows.
    inertia: Array


class LastUpdate(NamedTuple):
    """What a leave-one-out search must know about the batch update before it."""

    winners: Indices
    sample_weight: Array | None
    reach: Reach
    totals: Array


class Leads(NamedTuple):
    """Where to search: in the 4 x 4 units around the 2 x 2 that hold each of a row's leads."""

    #: It has at least ``WINDOW_SIDE`` units a side.
    grid: Grid
    #: ``(rows, a few)``.
    units: Indices


class Query(NamedTuple):
    """What to find for each row. By default, its winner."""

    n_nearest: int = 1
    #: If not, distances are within 0.1%, and so is the order of all units but the winner.
    exact_distances: bool = False
    #: Only units marked here are found.
    eligible: Array | None = None
    leave_one_out: LastUpdate | None = None
    #: One of ``_native.search_strategies()``, to be used wherever it can serve.
    strategy: str | None = None
    #: With these, at most ``WINDOW_SIDE**2`` units are found, and all units are eligible. With
    #: leave-one-out too, several are found, but only the first distance is a plain one.
    leads: Leads | None = None


class Found(NamedTuple):
    """Both arrays are ``(rows, n_nearest)``, nearest first. Distances are plain ones."""

    distances: Array
    units: Indices
    strategy: str


class Steps(NamedTuple):
    """A stretch of online training."""

    order: Indices
    rates: Array
    radii: Array
    #: Which units move: those around the winner on a grid, or this many of the nearest.
    rule: Neighborhood | int
    #: Whether the rows need the plain form and not the rescaling one.
    plain: bool
    #: If only their gaps and these columns need it, the kernels rescale all the rest...
    apart: Indices | None = None
    #: ... and may have to do that in float64.
    widened: bool = False

    def part(self, steps: Indices) -> Steps:
        return self._replace(
            order=self.order[steps], rates=self.rates[steps], radii=self.radii[steps]
        )
