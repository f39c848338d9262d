"""The outlines of units and regions."""

import numpy as np

from sparsom._codebook.pyramid import overview_grids
from sparsom._types import Array, Indices
from sparsom.grid import Grid


def is_huge(grid: Grid) -> bool:
    """Whether cells are too many to be drawn one by one, and too small to be seen so."""
    return len(overview_grids(grid)) > 1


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
    rows = np.array([0, min(1, grid.rows - 1), grid.rows - 1])  # the second may be shifted
    outermost = (rows[:, None] * grid.cols + [0, grid.cols - 1]).ravel()
    points = (grid.positions(outermost)[:, None] + corners(grid)).reshape(-1, 2)
    return points.min(axis=0), points.max(axis=0)


def pixels(grid: Grid, by_unit: Array) -> tuple[Array, tuple[float, float, float, float]]:
    """An image of a number or a colour for each unit, and its left, right, bottom and top."""
    image = by_unit.reshape(grid.rows, grid.cols, *by_unit.shape[1:])
    if grid.hexagonal:  # two pixels a unit, so that odd rows can move by half of one
        doubled = image.repeat(2, axis=1)
        image = np.concatenate([doubled, doubled[:, -1:]], axis=1)
        image[1::2, 1:] = doubled[1::2]
    right, height = grid.cols - 0.5 + 0.5 * grid.hexagonal, grid.row_height
    return image, (-0.5, right, (grid.rows - 0.5) * height, -0.5 * height)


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
