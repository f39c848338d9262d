"""Pictures of what the rows of clusters and of units are like, in the user's units."""

from typing import Any

import numpy as np

from sparsom._analysis import groups
from sparsom._analysis.description import Description
from sparsom._analysis.summaries import label_counts
from sparsom._data.rows import to_dense
from sparsom._support.arithmetic import inverse
from sparsom._types import Array, Data, Indices
from sparsom.plot import _colors, _inputs, _shapes
from sparsom.plot import _drawing as draw
from sparsom.plot._drawing import Axes
from sparsom.plot._numerals import numeral
from sparsom.plot._subject import Drawable, Subject, subject_of

_MOST_IN_A_HEAT_MAP, _MOST_IN_A_GLYPH, _MOST_GLYPHS = 40, 12, 10_000
_MOST_SAMPLES = 200
_LONGEST_ROW_NAME, _CELL_POINTS = 72, 8
#: A fan gets this many inches, unless the map would then be longer than the second number.
_GLYPH_INCHES, _MOST_INCHES = 0.45, 24


def profiled_columns(
    subject: Subject, about: Description, clusters: Indices, n_clusters: int, most: int
) -> Indices:
    """A table's columns of numbers; or of wide or sparse data, those that mark the clusters."""
    n_numbers = subject.n_numbers(about)
    if n_numbers <= most and (about.by_means or isinstance(about.matrix, np.ndarray)):
        return np.arange(n_numbers)
    found = about.tally(clusters, n_clusters).contrasts(min(most, _MOST_IN_A_HEAT_MAP))
    by_rank = sorted(
        (rank, feature.name) for one in found for rank, feature in enumerate(one.positive)
    )
    markers = list(dict.fromkeys(column for _, column in by_rank if column < n_numbers))
    return np.array(markers[: min(most, _MOST_IN_A_HEAT_MAP)], dtype=np.int64)


def _clustered(
    som: Drawable, X: Data, n_clusters: int | str
) -> tuple[Subject, Data, Indices, Indices]:
    """The subject, its data, and each row's unit and cluster, or -1."""
    subject = subject_of(som)
    X = subject.opened(X)
    units = subject.som._counted_units(subject.rows(X))
    return subject, X, units, subject.clusters(n_clusters)


def _heat_map(
    ax: Axes,
    shades: Array,
    numbers: Array,
    rows: list[str],
    cols: list[str],
    key: str,
    **style: Any,
) -> Axes:
    """``key`` says what the shades are. A new figure leaves room for all of its text."""
    rows = [draw.shortened(name, _LONGEST_ROW_NAME) for name in rows]
    cols = [draw.shortened(name) for name in cols]
    cells = {
        place: numeral(number) for place, number in np.ndenumerate(numbers) if not np.isnan(number)
    }
    if ax is None:
        cell = max(0.62, 0.15 + draw.text_inches(set(cells.values()), _CELL_POINTS))
        slanted = 0.71 * draw.text_inches(cols)
        width = max(draw.text_inches(rows), slanted) + max(cell * len(cols), 2.4) + 1.2
        ax = draw.new_axes(width, slanted + max(0.34 * len(rows), 1.7) + 0.7)
    image = ax.imshow(shades, aspect="auto", **style)
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(cols)), cols, **slant, **draw.LITERAL)
    ax.set_yticks(range(len(rows)), rows, **draw.LITERAL)
    ax.tick_params(length=0)
    ax.set_frame_on(False)
    draw.draw_bar(
        ax, image, key, pad=0.12 / ax.figure.get_figwidth(), aspect=max(3 * len(rows), 14)
    )
    lightness = image.to_rgba(np.nan_to_num(shades))[..., :3] @ [0.3, 0.59, 0.11]
    for (row, col), text in cells.items():
        ink = "white" if lightness[row, col] < 0.52 else "black"
        ax.text(col, row, text, ha="center", va="center", fontsize=_CELL_POINTS, color=ink)
    return ax


def profiles(
    som: Drawable,
    X: Data,
    n_clusters: int | str = "auto",
    *,
    feature_names: Data = None,
    ax: Axes = None,
) -> Axes:
    """Draw a heat map of each cluster's medians, coloured by how far they are from the mean.

    Parameters
    ----------
    som : SOM, estimator, Pipeline or Model
        A fitted map, an estimator that has one, or a pipeline that ends in either.
    X : array, sparse matrix, data frame, or whatever a Model reads
        The rows. Of sparse data, or of more than 40 columns, only the columns that mark the
        clusters are shown.
    n_clusters : int or "auto", default="auto"
        The number of clusters.
    feature_names : array-like of str, default=None
        A name for each column. None takes those of the data.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.
    """
    subject, X, units, clusters = _clustered(som, X, n_clusters)
    about, count = subject.description(X, None, feature_names, len(units)), int(clusters.max()) + 1
    rows = np.where(units >= 0, clusters[units], -1)
    columns = profiled_columns(subject, about, rows, count, _MOST_IN_A_HEAT_MAP)
    values = _values(about, columns)
    medians = np.column_stack([groups.of_column(own, rows, count, "median") for own in values.T])
    everyone = np.zeros(len(values), dtype=int)
    mean, spread = (
        np.concatenate([groups.of_column(own, everyone, 1, statistic) for own in values.T])
        for statistic in ("mean", "std")
    )
    titles = _inputs.numbered(subject.region_names(clusters, X, units, None, feature_names))
    cols = [_inputs.column_name(about.names, at) for at in columns]
    shades = (medians - mean) * inverse(spread)
    key = "standard deviations\nfrom the mean"
    ax = _heat_map(ax, shades, medians, titles, cols, key, cmap="RdBu_r", vmin=-2, vmax=2)
    ax.set_title("Medians of the clusters")
    return ax


def _values(about: Description, columns: Indices) -> Array:
    if not len(columns):
        raise ValueError("The data has no column of numbers to profile.")
    return to_dense(about.matrix[:, columns])


def counts(
    som: Drawable, by: Data, X: Data = None, n_clusters: int | str = "auto", *, ax: Axes = None
) -> Axes:
    """Draw a heat map of each cluster's rows by sample, coloured by their share of the sample.

    A Model's clusters have their names beside their numbers.

    Parameters
    ----------
    som : SOM, estimator, Pipeline or Model
        A fitted map, an estimator that has one, or a pipeline that ends in either.
    by : array-like of shape (rows,), or str
        Each row's sample or other category, or the name of a column of ``X``. It may have up to 200
        different values.
    X : array, sparse matrix, data frame, or whatever a Model reads, default=None
        The rows to show. None stands for the training rows.
    n_clusters : int or "auto", default="auto"
        The number of clusters.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.
    """
    subject, X, units, clusters = _clustered(som, X, n_clusters)
    samples, codes = _inputs.encode(subject.labels(X, by), len(units))
    if not 0 < len(samples) <= _MOST_SAMPLES:
        raise ValueError(
            f"by must have 1 to {_MOST_SAMPLES} different values, not {numeral(len(samples))}."
        )
    rows, count = np.where(units >= 0, clusters[units], -1), int(clusters.max()) + 1
    table = label_counts(rows, count, codes, len(samples)).toarray()
    names = subject.cluster_names(clusters, X, units)
    titles = _inputs.numbered(names) if names else [f"cluster {number}" for number in range(count)]
    shares = table * inverse(table.sum(axis=0))
    ax = _heat_map(ax, shares, table, titles, samples, "share of the column", cmap="Blues", vmin=0)
    ax.set_title("Rows in the clusters")
    return ax


def glyphs(som: Drawable, X: Data, *, feature_names: Data = None, ax: Axes = None) -> Axes:
    """Draw each unit's profile as a small fan, with a wedge for each column's mean.

    The legend gives the values of the shortest and of the longest wedge. The map may have up to
    10,000 units.

    Parameters
    ----------
    som : SOM, estimator, Pipeline or Model
        A fitted map, an estimator that has one, or a pipeline that ends in either.
    X : array, sparse matrix, data frame, or whatever a Model reads
        The rows. Of sparse data, or of more than 12 columns, only the columns that mark the
        clusters are shown.
    feature_names : array-like of str, default=None
        A name for each column. None takes those of the data.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.
    """
    subject, X, units, clusters = _clustered(som, X, "auto")
    grid, about = subject.som.grid_, subject.description(X, None, feature_names, len(units))
    if grid.n_units > _MOST_GLYPHS:
        raise ValueError(
            f"Glyphs of more than {numeral(_MOST_GLYPHS)} units are too small to see. "
            "Use components."
        )
    rows = np.where(units >= 0, clusters[units], -1)
    columns = profiled_columns(subject, about, rows, int(clusters.max()) + 1, _MOST_IN_A_GLYPH)
    means = groups.group_means(_values(about, columns), units, grid.n_units)
    lows, highs = np.fmin.reduce(means), np.fmax.reduce(means)
    names = [
        f"{draw.shortened(_inputs.column_name(about.names, column))}: "
        f"{numeral(low, 4)} to {numeral(high, 4)}"
        for column, low, high in zip(columns, lows, highs, strict=True)
    ]
    if ax is None:
        longest = np.clip(_GLYPH_INCHES * max(grid.rows, grid.cols), 6, _MOST_INCHES)
        width, height = draw.map_size(grid, longest)
        ax = draw.new_axes(width + draw.text_inches(names), max(height, 0.22 * len(names) + 0.7))
        ax.set_anchor("NW")  # a centred map would push its legend off the figure
    ax = draw.map_axes(grid, ax, "Profiles")
    draw.draw_blank(ax, _shapes.cells(grid))
    for place, (own, low, high) in enumerate(zip(means.T, lows, highs, strict=True)):
        known, color = np.flatnonzero(~np.isnan(own)), _colors.PALETTE[place]
        radii = 0.08 + 0.39 * (own[known] - low) / ((high - low) or 1)
        angles = 2 * np.pi * (place + np.linspace(0, 1, 9)) / len(columns)
        outline = np.vstack([[0, 0], np.column_stack([np.sin(angles), -np.cos(angles)])])
        wedges = grid.positions(known)[:, None] + radii[:, None, None] * outline
        fan = draw.matplotlib("collections").PolyCollection(
            wedges, facecolors=[color], gid="wedges"
        )
        ax.add_collection(fan, autolim=False)
    draw.draw_keys(ax, list(_colors.PALETTE[: len(names)]), names)
    return ax
