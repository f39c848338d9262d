"""Where the units lie, and how strongly a winner pulls the units around it."""

from dataclasses import dataclass

import numpy as np

from sparsom._types import Array, Indices

#: Grid distances are compared with this much slack.
SLACK = 1e-9


@dataclass(frozen=True)
class Grid:
    """The geometry of a map, which a fitted ``SOM`` has as ``grid_``.

    Unit ``k`` is at row ``k // cols``, column ``k % cols``. Neighbours are 1 apart.

    Parameters
    ----------
    rows : int
        The number of rows.
    cols : int
        The number of units in a row.
    hexagonal : bool, default=False
        Whether the cells are hexagons.
    toroidal : bool, default=False
        Whether both edges wrap around. A hex torus needs an even number of rows.

    Attributes
    ----------
    n_units : int
        ``rows * cols``.
    row_height : float
        How far apart the rows are: 1, or ``sqrt(3) / 2`` on a hex grid.

    Examples
    --------
    >>> from sparsom.grid import Grid
    >>> grid = Grid(2, 3)
    >>> grid.n_units
    6
    >>> grid.positions(5)
    array([2., 1.])
    """

    rows: int
    cols: int
    hexagonal: bool = False
    toroidal: bool = False

    def __post_init__(self) -> None:
        if self.hexagonal and self.toroidal and self.rows % 2:
            raise ValueError(f"A hex torus needs an even number of rows, not {self.rows}.")

    @property
    def n_units(self) -> int:
        """The number of units."""
        return self.rows * self.cols

    @property
    def row_height(self) -> float:
        """How far apart the rows are."""
        return 0.75**0.5 if self.hexagonal else 1.0

    def positions(self, units: Indices | int | None = None) -> Array:
        """Where units lie. Odd hex rows are shifted by half a unit.

        Parameters
        ----------
        units : int, ndarray of int or None, default=None
            Their indices. None takes all.

        Returns
        -------
        positions : ndarray of shape (..., 2)
            The ``(x, y)`` of each. ``x`` grows with the column, and ``y`` with the row.
        """
        row, col = np.divmod(np.arange(self.n_units) if units is None else units, self.cols)
        return np.stack([col + 0.5 * self.hexagonal * (row % 2), row * self.row_height], axis=-1)

    def offsets(self, first: Indices | int, second: Indices) -> tuple[Array, Array]:
        """How far apart units are; on a torus, the shorter way round.

        Parameters
        ----------
        first, second : ndarray of int
            Indices of units. They broadcast against each other.

        Returns
        -------
        dx : ndarray
            ``|dx|`` for each pair.
        dy : ndarray
            ``|dy|`` for each pair.
        """
        apart = np.abs(self.positions(first) - self.positions(second))
        if self.toroidal:
            apart = np.minimum(apart, np.array([self.cols, self.rows * self.row_height]) - apart)
        return apart[..., 0], apart[..., 1]

    def adjacent(self, first: Indices, second: Indices) -> Array:
        """Whether units touch: each has 8 around it on a rect grid, and 6 on a hex grid.

        Parameters
        ----------
        first, second : ndarray of int
            Indices of units. They broadcast against each other.

        Returns
        -------
        touching : ndarray of bool
            For each pair. A unit also touches itself.
        """
        dx, dy = self.offsets(first, second)
        return (dx <= 1 + SLACK) & (dy <= 1 + SLACK)

    def coarser(self, stride: int) -> Grid:
        """A grid of the same kind, with fewer units.

        Parameters
        ----------
        stride : int
            It has a row and a column for every ``stride`` of these.

        Returns
        -------
        grid : Grid
            Its sides are rounded up; the rows of a hex torus, to an even number.
        """
        step = 2 if self.hexagonal and self.toroidal else 1
        rows = step * -(-self.rows // (step * stride))
        return Grid(rows, -(-self.cols // stride), self.hexagonal, self.toroidal)

    def units_on(self, other: Grid, down: float = 0.5, along: float = 0.5) -> Indices:
        """For each unit: where a point of its cell falls on another grid of the same extent.

        Parameters
        ----------
        other : Grid
            The other grid.
        down, along : float, default=0.5
            The point, as shares of the cell's height and width.

        Returns
        -------
        units : ndarray of shape (units,)
            Indices into ``other``.
        """
        row, col = np.divmod(np.arange(self.n_units), self.cols)
        new_row = ((row + down) * other.rows // self.rows).astype(np.int64)
        x = (col + along + 0.5 * self.hexagonal * (row % 2)) * other.cols / self.cols
        new_col = np.floor(x - 0.5 * self.hexagonal * (new_row % 2)).astype(np.int64)
        new_col = new_col % other.cols if self.toroidal else new_col.clip(0, other.cols - 1)
        return np.asarray(new_row * other.cols + new_col)

    def quarters_on(self, finer: Grid) -> Indices:
        """Where the quarters of each unit's cell fall on a finer grid.

        Parameters
        ----------
        finer : Grid
            A grid of the same extent.

        Returns
        -------
        units : ndarray of shape (4, units)
            Indices into ``finer``.
        """
        return np.array([self.units_on(finer, y, x) for y in (0.25, 0.75) for x in (0.25, 0.75)])

    def edges(self) -> tuple[Indices, Indices]:
        """Each pair of units at distance 1, once.

        Returns
        -------
        first : ndarray of shape (edges,)
            The lower index of each pair.
        second : ndarray of shape (edges,)
            The higher one.
        """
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
