"""The steps that each back end provides."""

from typing import NamedTuple, Protocol

from sparsom._data.rows import Rows
from sparsom._types import Array, Indices
from sparsom.grid import Neighborhood
from sparsom.reference import UnitSums


class LastUpdate(NamedTuple):
    """What a leave-one-out search must know about the batch update before it."""

    winners: Indices
    sample_weight: Array | None
    update: "Update"
    totals: Array


class Update(NamedTuple):
    """How a batch update moves the units."""

    neighborhood: Neighborhood
    radius: float
    #: The old weights count as this many rows.
    inertia: Array
    #: The number of rows in the next search, if they are sparse and suit the expanded distance,
    #: and only another update follows. The engine may then leave weights unwritten.
    next_search: int | None = None


class Steps(NamedTuple):
    """A stretch of online training."""

    order: Indices
    rates: Array
    radii: Array
    #: Which units move: those around the winner on a grid, or this many of the nearest.
    rule: Neighborhood | int
    #: Whether the rows need the plain form and not the rescaling one.
    plain: bool

    def part(self, steps: Indices) -> "Steps":
        return Steps(self.order[steps], self.rates[steps], self.radii[steps], *self[3:])


class Engine(Protocol):
    """Works in place on one network's weights."""

    n_threads: int

    def spread(self, plane: Array, places: Array) -> None:
        """Set ``w_k = plane[0] + places[0, k] * plane[1] + places[1, k] * plane[2]``."""

    def nearest(self, rows: Rows, count: int, eligible: Array | None) -> tuple[Array, Indices]:
        """``(distances, units)`` of each row's nearest eligible units, nearest first."""

    def winners(self, rows: Rows, last: LastUpdate | None = None) -> tuple[Array, Indices]:
        """Each row's plain distance to its winner, within 0.1%, and that winner."""

    def distances(self, rows: Rows) -> Array:
        """From every row to every unit."""

    def unit_sums(self, rows: Rows, winners: Indices, sample_weight: Array | None) -> UnitSums:
        """The rows added up by winner."""

    def batch_update(self, won: UnitSums, update: Update) -> Array:
        """Move each unit to its neighbourhood's mean. Returns ``n_k``."""

    def online_steps(self, rows: Rows, steps: Steps) -> float:
        """Show these rows one by one. Returns the sum of their distances to their winners."""

    def apply_pending(self, lines: Array) -> None:
        """Bring a copy of the stored weights up to date, while training goes on."""

    def settle(self) -> None:
        """End a run of training: apply pending scales, and give cosine units length 1."""
