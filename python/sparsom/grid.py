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
