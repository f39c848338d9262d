"""One call for each picture. All draw on ``ax``, or on a new figure, and return the axes."""

from numbers import Integral
from typing import Any

import numpy as np

from sparsom._analysis.summaries import label_counts
from sparsom._support import parameters as check
from sparsom._types import Array, Data, Indices
from sparsom.classifier import SOMClassifier
from sparsom.plot import _drawing as draw
from sparsom.plot import _inputs, _shapes
from sparsom.plot._drawing import Axes
from sparsom.plot._regions import Regions
from sparsom.plot._subject import Drawable, Subject, subject_of
from sparsom.som import SOM

_DEFAULT_PLANES = 16
_NAMES_PER_UNIT = 3
#: A model's own row names are written for up to this many rows, on a map of this many inches.
_MOST_NAMED_ROWS, _NAMED_INCHES = 150, 10


def _numbers(som: SOM, numbers: Array, title: str, label: str, cmap: Any, ax: Axes) -> Axes:
    ax = draw.map_axes(som.grid_, ax, title)
    draw.draw_numbers(ax, som.grid_, numbers, label, cmap)
    return ax


def _clustered(regions: Regions, title: str, ax: Axes, longer: list[str] | None = None) -> Axes:
    ax = draw.map_axes(regions.grid, ax, title)
    draw.draw_regions(ax, regions)
    draw.draw_names(ax, regions, longer)
    return ax


def u_matrix(som: Drawable, *, cmap: Any = "cividis", ax: Axes = None) -> Axes:
    """Draw each unit's mean distance to its neighbours. Ridges divide groups of rows.

    Parameters
    ----------
    som : SOM, estimator, Pipeline or Model
        A fitted map, an estimator that has one, or a pipeline that ends in either.
    cmap : str or Colormap, default="cividis"
        The colours of the numbers.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.
    """
    som = subject_of(som).som
    label = f"mean {som._fitted().metric.name} distance to neighbours"
    return _numbers(som, som.u_matrix(), "U-matrix", label, cmap, ax)


def hits(som: Drawable, X: Data = None, *, cmap: Any = "viridis", ax: Axes = None) -> Axes:
    """Draw how many rows each unit wins.

    Parameters
    ----------
    som : SOM, estimator, Pipeline or Model
        A fitted map, an estimator that has one, or a pipeline that ends in either.
    X : array, sparse matrix, data frame, or whatever a Model reads, default=None
        The rows to show. None stands for the training rows.
    cmap : str or Colormap, default="viridis"
        The colours of the numbers.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.
    """
    subject = subject_of(som)
    som, counts = subject.som, subject.som.hits(subject.rows(X))
    return _numbers(som, np.where(counts > 0, counts, np.nan), "Hits", "rows", cmap, ax)


def values(
    som: Drawable,
    values: Data,
    X: Data = None,
    *,
    statistic: str = "mean",
    name: str | None = None,
    cmap: Any = "viridis",
    ax: Axes = None,
) -> Axes:
    """Draw a statistic, for each unit, of one number per row.

    Parameters
    ----------
    som : SOM, estimator, Pipeline or Model
        A fitted map, an estimator that has one, or a pipeline that ends in either.
    values : array-like of shape (rows,), or str
        The numbers, or the name of a column of ``X``. Missing ones are left out.
    X : array, sparse matrix, data frame, or whatever a Model reads, default=None
        The rows to show. None stands for the training rows.
    statistic : {"mean", "median", "min", "max", "sum", "std"}, default="mean"
        What sums up a unit's numbers.
    name : str, default=None
        The title. None takes the name of the column or series.
    cmap : str or Colormap, default="viridis"
        The colours of the numbers.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.
    """
    subject = subject_of(som)
    som = subject.som
    if statistic == "majority":
        raise ValueError("For the commonest class in each unit, use sparsom.plot.labels.")
    X = subject.opened(X)
    if isinstance(values, str):
        name, values = values if name is None else name, subject.column(X, values)
    name = getattr(values, "name", None) if name is None else name
    title, label = ("Values", statistic) if name is None else (str(name), f"{statistic} of {name}")
    return _numbers(som, som.summarize(values, subject.rows(X), statistic), title, label, cmap, ax)


def components(
    som: Drawable,
    features: Data = None,
    *,
    feature_names: Data = None,
    cmap: Any = "viridis",
    ax: Axes = None,
) -> Axes:
    """Draw the units' weights in some columns, one map for each.

    Parameters
    ----------
    som : SOM, estimator, Pipeline or Model
        A fitted map, an estimator that has one, or a pipeline that ends in either.
    features : int, str, or list of them, default=None
        Columns by index or by name. None takes the 16 whose weights range most widely. A
        Model's column of categories stands for its values, or for the 16 that range most widely.
    feature_names : array-like of str, default=None
        A name for each column. None takes those of the data.
    cmap : str or Colormap, default="viridis"
        The colours of the numbers.
    ax : matplotlib.axes.Axes, or array-like of them, default=None
        One for each column. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes, or ndarray of them
        An array unless ``features`` is the index or name of a single feature.
    """
    subject = subject_of(som)
    som = subject.som
    codebook, width = som._fitted(), som.n_features_in_
    names = _inputs.column_names(feature_names, subject.feature_names(), width)
    if features is None:
        blocks = codebook.overview(som.grid_)[0].feature_blocks()
        ranges = np.concatenate([np.ptp(block, axis=1) for _, block in blocks])
        features = som.used_features_[_widest(ranges)]
    single = isinstance(features, str | Integral)
    columns, categories = [], _categories(subject, names)
    for feature in [features] if single else features:
        if isinstance(feature, str) and feature in categories:
            levels, single = np.arange(width)[categories[feature]], False
            columns += levels[_widest(np.ptp(subject.planes(levels), axis=1))].tolist()
        else:
            columns.append(_column(feature, names, width))
    if not columns:
        raise ValueError("features must name at least one column.")
    if ax is None and len(columns) > 1:
        across = int(np.ceil(len(columns) ** 0.5))
        panel = draw.map_size(som.grid_, 2.4)
        ax = draw.new_axes(*panel, -(-len(columns) // across), across).ravel()
        for spare in ax[len(columns) :]:
            spare.remove()
        ax = ax[: len(columns)]
    if np.size(ax) != len(columns):
        raise ValueError(f"ax needs {len(columns)} axes, one for each column, not {np.size(ax)}.")
    drawn, planes = [], subject.planes(np.array(columns))
    for column, plane, axes in zip(columns, planes, np.ravel(ax), strict=True):
        drawn.append(_numbers(som, plane, _inputs.column_name(names, column), "", cmap, axes))
    return drawn[0] if single else np.array(drawn)


def _widest(ranges: Array) -> Indices:
    return np.sort(np.argsort(-ranges)[:_DEFAULT_PLANES])


def _categories(subject: Subject, names: Array | None) -> dict[str, slice]:
    """The columns of categories, except where a feature has the same name."""
    if names is None:
        return {}
    return {name: span for name, span in subject.category_features().items() if name not in names}


def _column(feature: Any, names: Array | None, width: int) -> int:
    if isinstance(feature, Integral):
        if not 0 <= int(feature) < width:
            raise ValueError(f"Column {feature} is outside 0 to {width - 1}.")
        return int(feature)
    if names is None:
        raise ValueError(f"To find the column {feature!r} by its name, pass feature_names.")
    if not len(found := np.flatnonzero(names == feature)):
        raise ValueError(f"No column is named {feature!r}.")
    return int(found[0])


def labels(som: Drawable, labels: Data = None, X: Data = None, *, ax: Axes = None) -> Axes:
    """Draw each unit's commonest class, paler where classes mix, and name the regions.

    Parameters
    ----------
    som : SOM, estimator, Pipeline or Model
        A fitted map, an estimator that has one, or a pipeline that ends in either.
    labels : array-like of shape (rows,), or str, default=None
        Each row's class, or the name of a column of ``X``. None takes a Model's labels from ``X``,
        or without ``X`` a classifier's training labels. For a Model, a path or a table of several
        columns in this place is taken as ``X``.
    X : array, sparse matrix, data frame, or whatever a Model reads, default=None
        The rows to show. None stands for the training rows.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.
    """
    subject = subject_of(som)
    if X is None and subject.is_data(labels):
        labels, X = None, labels
    model, som, X = subject.estimator, subject.som, subject.opened(X)
    if (labels := subject.labels(X, labels)) is not None:
        units = som._counted_units(subject.rows(X))
        names, codes = _inputs.encode(labels, len(units))
        counts = label_counts(units, som.grid_.n_units, codes, len(names) or 1)
    elif isinstance(model, SOMClassifier) and X is None:
        names, counts = _inputs.class_names(model.classes_), model.class_counts_
    else:
        raise ValueError(subject.advice_on_labels(X))
    regions = Regions.of_classes(som.grid_, names, counts)
    ax = draw.map_axes(som.grid_, ax, "Labels")
    draw.draw_regions(ax, regions, border="white")
    draw.draw_legend(ax, regions)
    draw.draw_names(ax, regions)
    return ax


def clusters(som: Drawable, n_clusters: int | str = "auto", *, ax: Axes = None) -> Axes:
    """Draw the clusters of the units, with their borders and numbers.

    A Model's clusters also show their names, where there is room.

    Parameters
    ----------
    som : SOM, estimator, Pipeline or Model
        A fitted map, an estimator that has one, or a pipeline that ends in either.
    n_clusters : int or "auto", default="auto"
        As in ``SOM.cluster``. The clusters of a rank model are its units.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.
    """
    subject = subject_of(som)
    regions = Regions.of_clusters(subject.som.grid_, subject.clusters(n_clusters))
    names = subject.cluster_names(regions.codes, separator="\n")
    return _clustered(regions, "Clusters", ax, names and _inputs.numbered(names))


def terms(
    som: Drawable,
    X: Data,
    feature_names: Data = None,
    *,
    n_clusters: int | None = None,
    n_terms: int = 3,
    features: Data = None,
    ax: Axes = None,
) -> Axes:
    """Draw the clusters, each named by the terms that set its rows apart.

    A dense table shows its unusually high and low columns instead.

    Parameters
    ----------
    som : SOM, estimator, Pipeline or Model
        A fitted map, an estimator that has one, or a pipeline that ends in either.
    X : array, sparse matrix, data frame, or whatever a Model reads
        The rows to show.
    feature_names : array-like of str, default=None
        A name for each column of ``features``, or else of ``X``. None takes those of the data.
    n_clusters : int or "auto", default=None
        The number of clusters. None means "auto".
    n_terms : int, default=3
        The number of terms in a name.
    features : array, sparse matrix or data frame, default=None
        Another matrix with the same rows, to take terms and column values from in place of ``X``.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.
    """
    subject, n_terms = subject_of(som), check.count("n_terms", n_terms)
    som, X = subject.som, subject.opened(X)
    units = som._counted_units(subject.rows(X))
    codes = subject.clusters("auto" if n_clusters is None else n_clusters)
    words = subject.region_names(codes, X, units, features, feature_names, n_terms, "\n")
    units = units[_inputs.placed_rows(units < 0)]
    codes = np.where(np.isin(codes, codes[units]), codes, -1)
    return _clustered(Regions.of_clusters(som.grid_, codes, words), "Terms", ax)


def rows(
    som: Drawable, X: Data = None, *, labels: Data = None, row_names: Data = None, ax: Axes = None
) -> Axes:
    """Draw a dot for each row in its winner's cell.

    Parameters
    ----------
    som : SOM, estimator, Pipeline or Model
        A fitted map, an estimator that has one, or a pipeline that ends in either.
    X : array, sparse matrix, data frame, or whatever a Model reads, default=None
        The rows to show. None stands for the training rows.
    labels : array-like of shape (rows,), or str, default=None
        Each row's class, or the name of a column of ``X``. None takes a Model's labels from ``X``.
    row_names : array-like of shape (rows,), or False, default=None
        Names to write above the dots, up to 3 for a cell. None takes a Model's row names from an
        ``X`` of up to 150 rows, and writes each beside its dot if there is room. False writes none.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.
    """
    subject = subject_of(som)
    X = subject.opened(X)
    grid, units = subject.som.grid_, subject.som._counted_units(subject.rows(X))
    labels = subject.labels(X, labels)
    own_names = None
    if row_names is False:
        row_names = None
    elif row_names is None:
        own_names = _readable_names(subject, X, units >= 0)
    else:
        row_names = _inputs.one_each("row_names", row_names, len(units))
    colors, regions = np.full((len(units), 3), 0.25), None
    if labels is not None:
        names, codes = _inputs.encode(labels, len(units))
        counts = label_counts(units, grid.n_units, codes, len(names) or 1)
        regions = Regions.of_classes(grid, names, counts)
        colors[codes >= 0] = regions.colors()[codes[codes >= 0]]
    row_names = None if row_names is None else row_names[units >= 0]
    colors, units = colors[units >= 0], units[units >= 0]
    # The rows of a unit lie on a sunflower's spiral, which spreads any number of them evenly.
    order, sizes = np.argsort(units, kind="stable"), np.bincount(units)
    place = np.argsort(order) - (sizes.cumsum() - sizes)[units]
    spiral = 0.44 * np.sqrt(place / sizes[units]) * np.exp(2.39996j * place)
    points = grid.positions(units) + np.stack([spiral.real, spiral.imag], axis=-1)
    ax = draw.map_axes(grid, ax, "Rows", 6 if own_names is None else _NAMED_INCHES)
    if not _shapes.is_huge(grid):
        draw.draw_blank(ax, _shapes.cells(grid))
    area = np.clip(0.25 * ax.bbox.width * ax.bbox.height / max(len(units), grid.n_units), 1, 30)
    ax.scatter(*points.T, s=area, c=colors, linewidths=0, gid="rows")
    if regions is not None:
        draw.draw_legend(ax, regions)
    if row_names is not None:
        above = {"xytext": (0, 4), "textcoords": "offset points", "ha": "center", "fontsize": 8}
        ends = sizes.cumsum()
        for unit in np.flatnonzero(sizes):
            here = order[ends[unit] - sizes[unit] : ends[unit]]
            listed = ", ".join(map(str, row_names[here][:_NAMES_PER_UNIT]))
            if sizes[unit] > _NAMES_PER_UNIT:
                listed += f" +{sizes[unit] - _NAMES_PER_UNIT}"
            top = points[here][0, 0], points[here][:, 1].min()
            ax.annotate(listed, top, **above, **draw.LITERAL)
    elif regions is not None and (own_names is None or ax.get_legend() is None):
        draw.draw_names(ax, regions)
    if own_names is not None:
        draw.draw_dot_names(ax, points, own_names, area)
    return ax


def _readable_names(subject: Subject, X: Data, is_shown: Array) -> Array | None:
    if X is None or not subject.knows_row_names or is_shown.sum() > _MOST_NAMED_ROWS:
        return None
    names = subject.row_names(X)
    return None if names is None else np.asarray(names)[is_shown]


def history(som: Drawable, *, ax: Axes = None) -> Axes:
    """Draw the mean distance from the rows to their winners during each epoch.

    Parameters
    ----------
    som : SOM, estimator, Pipeline or Model
        A fitted map, an estimator that has one, or a pipeline that ends in either.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.
    """
    errors = subject_of(som).som.history_
    ax = draw.new_axes(6, 3.6) if ax is None else ax
    ax.plot(np.arange(1, len(errors) + 1), errors, marker="o", markersize=4, color="#0072B2")
    ax.set(title="Training", xlabel="epoch", ylabel="mean distance to the winner")
    ax.locator_params(axis="x", integer=True)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
