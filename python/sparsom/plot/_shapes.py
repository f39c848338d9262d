"""The outlines of units and regions."""

import numpy as np

from sparsom._types import Array, Indices
from sparsom.grid import Grid


def corners(grid: Grid) -> Array:
    """The corners of one cell, around its centre."""
    if not grid.hexagonal:
        return np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
    angles = np.radians(np.arange(30, 360, 60))
    return np.asarray(np.stack([np.cos(angles), np.sin(angles)], axis=-1) / 3**0.5)


def cells(grid: Grid) -> Array:
    return np.asarray(grid.positions()[:, None] + corners(grid))


def bounds(grid: Grid) -> tuple[Array, Array]:
    """The top left and the bottom right corner of the map."""
    points = cells(grid).reshape(-1, 2)
    return points.min(axis=0), points.max(axis=0)


def touching(grid: Grid) -> tuple[Indices, Indices]:
    """Pairs of cells that share a side on the page, where a torus is cut open."""
    return Grid(grid.rows, grid.cols, grid.hexagonal).edges()


def borders(grid: Grid, codes: Indices) -> Array:
    """The sides between cells of different codes, ``(sides, 2 ends, 2)``."""
    first, second = touching(grid)
    differ = codes[first] != codes[second]
    a, b = grid.positions(first[differ]), grid.positions(second[differ])
    side = np.linalg.norm(np.subtract(*corners(grid)[:2]))
    along = (b - a)[:, ::-1] * [-side / 2, side / 2]
    return np.stack([(a + b) / 2 - along, (a + b) / 2 + along], axis=1)
