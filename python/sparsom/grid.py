"""Where the units lie, and how strongly a winner pulls the units around it."""

from dataclasses import dataclass

import numpy as np

from sparsom._types import Array, Indices

#: Grid distances are compared with this much slack.
SLACK = 1e-9


@dataclass(frozen=True)
class Grid:
    """Unit ``k`` is at row ``k // cols``, column ``k % cols``."""

    rows: int
    cols: int
    hexagonal: bool = False
    toroidal: bool = False

    def __post_init__(self) -> None:
        if self.hexagonal and self.toroidal and self.rows % 2:
            raise ValueError(f"A hex torus needs an even number of rows, not {self.rows}.")

    @property
    def n_units(self) -> int:
        return self.rows * self.cols

    @property
    def row_height(self) -> float:
        return 0.75**0.5 if self.hexagonal else 1.0

    def positions(self, units: Indices | int | None = None) -> Array:
        """The ``(x, y)`` of these units, or of all. Odd hex rows are shifted by half a unit."""
        row, col = np.divmod(np.arange(self.n_units) if units is None else units, self.cols)
        return np.stack([col + 0.5 * self.hexagonal * (row % 2), row * self.row_height], axis=-1)

    def offsets(self, first: Indices | int, second: Indices) -> tuple[Array, Array]:
        """``|dx|`` and ``|dy|`` between units; on a torus, the shorter way round."""
        apart = np.abs(self.positions(first) - self.positions(second))
        if self.toroidal:
            apart = np.minimum(apart, np.array([self.cols, self.rows * self.row_height]) - apart)
        return apart[..., 0], apart[..., 1]

    def adjacent(self, first: Indices, second: Indices) -> Array:
        """Whether units touch: each has 8 around it on a rect grid, and 6 on a hex grid."""
        dx, dy = self.offsets(first, second)
        return (dx <= 1 + SLACK) & (dy <= 1 + SLACK)

    def coarser(self, stride: int) -> Grid:
        """A grid of the same kind, with a row and a column for every ``stride`` of these."""
        step = 2 if self.hexagonal and self.toroidal else 1
        rows = step * -(-self.rows // (step * stride))
        return Grid(rows, -(-self.cols // stride), self.hexagonal, self.toroidal)

    def units_on(self, other: Grid, down: float = 0.5, along: float = 0.5) -> Indices:
        """For each unit: where a point of its cell falls on another grid of the same extent."""
        row, col = np.divmod(np.arange(self.n_units), self.cols)
        new_row = ((row + down) * other.rows // self.rows).astype(np.int64)
        x = (col + along + 0.5 * self.hexagonal * (row % 2)) * other.cols / self.cols
        new_col = np.floor(x - 0.5 * self.hexagonal * (new_row % 2)).astype(np.int64)
        new_col = new_col % other.cols if self.toroidal else new_col.clip(0, other.cols - 1)
        return np.asarray(new_row * other.cols + new_col)

    def quarters_on(self, finer: Grid) -> Indices:
        """``(4, units)``: where the quarters of each unit's cell fall on a finer grid."""
        return np.array([self.units_on(finer, y, x) for y in (0.25, 0.75) for x in (0.25, 0.75)])

    def edges(self) -> tuple[Indices, Indices]:
        """Each pair of units at distance 1, once, with the lower index first."""
        first = np.arange(self.n_units)[:, None]
        row, col = np.divmod(first, self.cols)
        second = (row + np.array([0, 1, 1, 1])) % self.rows * self.cols
        second += (col + np.array([1, -1, 0, 1])) % self.cols
        at_one = np.abs(np.hypot(*self.offsets(first, second)) - 1) < 1e-6
        pairs = np.minimum(first, second) * self.n_units + np.maximum(first, second)
        return np.divmod(np.unique(pairs[at_one]), self.n_units)


@dataclass(frozen=True)
class Neighborhood:
    """The shape of ``h(c, k)`` on a grid, whatever its radius."""

    grid: Grid
    bubble: bool = False
    sigma_ratio: float = 0.3
