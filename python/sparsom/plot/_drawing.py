"""The matplotlib parts that the pictures are made of."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np

from sparsom._support.extras import require
from sparsom._types import Array
from sparsom.grid import Grid
from sparsom.plot import _colors, _shapes
from sparsom.plot._numerals import GROUPED_FROM, numeral
from sparsom.plot._regions import Regions

type Axes = Any
#: A centre, and half the width and height, in pixels.
type Box = tuple[Array, Array]
#: Keeps matplotlib from reading users' text as mathematics.
LITERAL = {"parse_math": False, "usetex": False}
_INK = "#222222"
_LONGEST_NAME = 32
#: Where a dot's name may go, best first.
_SIDES = np.array([[0, 1], [0, -1], [1, 0], [-1, 0]])
#: On a huge map, more sides than this share of its units would hide the regions they divide.
_MOST_BORDERS = 0.15


def matplotlib(module: str) -> Any:
    return require(f"matplotlib.{module}", "plot")


def new_axes(width: float, height: float, rows: int = 1, cols: int = 1) -> Any:
    size = (width * cols, height * rows)
    return matplotlib("pyplot").subplots(rows, cols, figsize=size, layout="constrained")[1]


def text_inches(texts: Iterable[str], points: float | None = None) -> float:
    """The width of the widest line, by default in the style's font size."""
    font = matplotlib("font_manager").FontProperties(size=points)
    measure = matplotlib("textpath").text_to_path.get_text_width_height_descent
    lines = (line for text in texts for line in text.splitlines())
    return float(max((measure(line, font, False)[0] for line in lines), default=0) / 72)


def map_size(grid: Grid, longest: float) -> tuple[float, float]:
    """The inches for a map and its margins."""
    low, high = _shapes.bounds(grid)
    width, height = (high - low) * longest / (high - low).max()
    return max(width, longest / 4) + 1.2, max(height, longest / 4) + 0.6


def map_axes(grid: Grid, ax: Axes, title: str, least_inches: float = 6) -> Axes:
    """Axes that fit the map, with row 0 at the top and ticks that count rows and columns."""
    if ax is None:
        ax = new_axes(*map_size(grid, max(min(max(grid.rows, grid.cols) / 4, 10), least_inches)))
    low, high = _shapes.bounds(grid)
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal", frame_on=False)
    for axis, count, step in ((ax.xaxis, grid.cols, 1), (ax.yaxis, grid.rows, grid.row_height)):
        ticks = np.arange(0, count, _tick_step(count))
        axis.set_ticks(ticks * step, [numeral(tick) for tick in ticks.tolist()])
    ax.tick_params(length=0, labelsize=8, labelcolor="#777777")
    ax.grid(False)
    ax.set_title(title, **LITERAL)
    return ax


def _tick_step(count: int) -> int:
    if count > 200:
        return 10 * _tick_step(count // 10 - 1)
    return 1 if count <= 8 else 5 * (count // 50 + 1)


def _add_image(ax: Axes, grid: Grid, by_unit: Array, **style: Any) -> Any:
    image, extent = _shapes.pixels(grid, by_unit)
    return ax.imshow(image, extent=extent, origin="upper", aspect="equal", gid="units", **style)


def _add_cells(ax: Axes, cells: Array, **style: Any) -> Any:
    polygons = matplotlib("collections").PolyCollection(cells, **style)
    return ax.add_collection(polygons, autolim=False)


def draw_blank(ax: Axes, cells: Array, zorder: float = 0) -> None:
    outline = {"facecolors": "none", "edgecolors": "#d0d0d0", "linewidths": 0.5}
    _add_cells(ax, cells, gid="empty", zorder=zorder, **outline)


def _draw_units(ax: Axes, grid: Grid, filled: Array, **style: Any) -> Any:
    cells = _shapes.cells(grid)
    draw_blank(ax, cells[~filled], zorder=2.5)  # above the borders, which may be white
    return _add_cells(ax, cells[filled], edgecolors="face", linewidths=0.3, gid="units", **style)


def draw_numbers(ax: Axes, grid: Grid, numbers: Array, label: str, cmap: Any) -> None:
    """Colour the units by their numbers, where NaN is an empty unit, and add a colour bar."""
    numbers = numbers.ravel()
    filled = np.isfinite(numbers)
    if _shapes.is_huge(grid):
        units = _add_image(ax, grid, numbers, cmap=cmap, interpolation_stage="rgba")
    else:
        units = _draw_units(ax, grid, filled, array=numbers[filled], cmap=cmap)
    shrink = float(np.clip(0.8 * grid.rows / grid.cols, 0.6, 0.8))
    bar = draw_bar(ax, units, label, shrink=shrink, pad=0.02)
    if filled.any() and (numbers[filled] % 1 == 0).all():
        bar.locator = matplotlib("ticker").MaxNLocator("auto", integer=True)


def draw_bar(ax: Axes, colored: Any, label: str, **layout: Any) -> Any:
    bar = ax.figure.colorbar(colored, ax=ax, **layout)
    bar.set_label(label, **LITERAL)
    bar.outline.set_visible(False)
    bar.ax.tick_params(labelsize=8)
    # The ticks of a narrow range may need decimals, which matplotlib works out.
    if max(-bar.vmin, bar.vmax) >= GROUPED_FROM and bar.vmax - bar.vmin >= 100:
        bar.formatter = matplotlib("ticker").FuncFormatter(lambda tick, _: numeral(tick))
    return bar


def draw_regions(ax: Axes, regions: Regions, border: str = _INK) -> None:
    grid, filled = regions.grid, regions.codes >= 0
    sides = _shapes.borders(grid, regions.codes)
    if not _shapes.is_huge(grid):
        _draw_units(ax, grid, filled, facecolors=regions.fills()[filled])
    else:
        _add_image(ax, grid, np.nan_to_num(regions.fills(), nan=1).clip(0, 1).astype(np.float32))
        if len(sides) > _MOST_BORDERS * grid.n_units:
            return
    style = {"colors": border, "linewidths": 0.9, "capstyle": "round", "gid": "borders"}
    ax.add_collection(matplotlib("collections").LineCollection(sides, **style), autolim=False)


def draw_legend(ax: Axes, regions: Regions) -> None:
    """A legend, if the colours are few enough to be looked up."""
    if 0 < len(regions.names) <= _colors.DISTINCT:
        draw_keys(ax, list(regions.colors()), list(map(shortened, regions.names)))


def draw_keys(ax: Axes, colors: list[Array], names: list[str]) -> None:
    patches = [matplotlib("patches").Patch(color=color) for color in colors]
    # The names go in afterwards, as a legend drops those that start with an underscore.
    blank = ["-"] * len(patches)
    legend = ax.legend(patches, blank, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **LITERAL)


def shortened(name: str, longest: int = _LONGEST_NAME) -> str:
    lines = name.split("\n")
    return "\n".join(s if len(s) <= longest else s[: longest - 1] + "…" for s in lines)


def draw_names(ax: Axes, regions: Regions, longer: list[str] | None = None) -> None:
    """Write each region's name on it, smaller if need be, and never over another name.

    Once all have their places, each gives way to its ``longer`` name if that finds room too.
    """
    ax.figure.draw_without_rendering()  # settles the layout, so that text can be measured
    plate = {"boxstyle": "round,pad=0.2", "facecolor": "white", "alpha": 0.85, "linewidth": 0}
    style = {"ha": "center", "va": "center", "color": _INK, "bbox": plate, "in_layout": False}
    spots = regions.spots()
    written: dict[int, Any] = {}
    taken: dict[int, Box] = {}
    for names, (code, units) in product(filter(None, (regions.names, longer)), spots.items()):
        if not names[code]:
            continue
        text = ax.text(0, 0, shortened(names[code]), **style, **LITERAL)
        points = ax.transData.transform(regions.grid.positions(units))
        others = [box for other, box in taken.items() if other != code]
        for size in (10, 8, 6) if len(spots) <= 40 else (8, 6):
            text.set_fontsize(size)
            half = text.get_window_extent().size / 2 + size * ax.figure.dpi / 72 / 4
            if (center := _settle(ax, text, points, half, others)) is not None:
                if code in written:
                    written[code].remove()
                written[code], taken[code] = text, (center, half)
                break
        else:
            text.remove()


def draw_dot_names(ax: Axes, points: Array, names: Array, dot_area: float) -> None:
    """Write each name beside its dot, where it covers no other dot and no other text."""
    ax.figure.draw_without_rendering()
    style = {"ha": "center", "va": "center", "color": _INK, "fontsize": 7, "in_layout": False}
    dots, radius = ax.transData.transform(points), dot_area**0.5 / 2 * ax.figure.dpi / 72
    boxes = [text.get_window_extent() for text in ax.texts]
    taken = [(dot, np.full(2, radius)) for dot in dots]
    taken += [(box.get_points().mean(axis=0), box.size / 2) for box in boxes]
    for dot, name in zip(dots, names, strict=True):
        text = ax.text(0, 0, shortened(str(name)), **style, **LITERAL)
        half = text.get_window_extent().size / 2 + np.array([2.5, 0.5])
        centers = dot + _SIDES * (half + radius + 0.5)
        if (center := _settle(ax, text, centers, half, taken)) is None:
            text.remove()
        else:
            taken.append((center, half))


def _settle(ax: Axes, text: Any, centers: Array, half: Array, taken: list[Box]) -> Array | None:
    """Move the text to the first centre at which it is inside the axes and clear of all boxes."""
    low, high = ax.bbox.get_points()
    centers = centers.clip(low + half, high - half)
    boxes: Array = np.reshape(taken, (-1, 2, 2))
    apart = abs(centers[:, None] - boxes[:, 0]) >= half + boxes[:, 1]
    free = centers[apart.any(axis=2).all(axis=1)]
    if not len(free):
        return None
    text.set_position(ax.transData.inverted().transform(free[0]))
    return np.asarray(free[0])
