"""The features that set each class, cluster or unit apart."""

from typing import Any, NamedTuple

import numpy as np

from sparsom._analysis import groups, naming
from sparsom._analysis.contrasts import ClassFeatures, Feature, contrasts, is_table, needs_means
from sparsom._analysis.summaries import label_codes
from sparsom._data.columns import to_csr
from sparsom._data.rows import to_dense
from sparsom._data.validation import check_matrix, column_names
from sparsom._support import parameters as check
from sparsom._support.labels import as_labels
from sparsom._types import Array, Data, Indices, Matrix

__all__ = ["ClassFeatures", "ClusterProfile", "Feature", "class_features", "describe_clusters"]


class ClusterProfile(NamedTuple):
    """What ``describe_clusters`` says of one cluster.

    Attributes
    ----------
    name : str
        A few words, which no other cluster has.
    size : int
        The number of its rows.
    high : list of Feature
        The ``positive`` features of ``class_features``.
    low : list of Feature
        The ``negative`` ones.
    medians : dict
        By column, without missing values; NaN if none is left. Of data that is mostly zero, only
        the high and low columns and those whose median is not zero.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sparsom import describe_clusters
    >>> iris = load_iris()
    >>> profile = describe_clusters(iris.data, iris.target, iris.feature_names)[0]
    >>> profile.size, profile.medians["petal length (cm)"]
    (50, 1.5)
    """

    name: str
    size: int
    high: list[Feature]
    low: list[Feature]
    medians: dict[Any, float]


def class_features(
    X: Data, labels: Data, feature_names: Data = None, *, n_features: int = 10, by: str = "auto"
) -> dict[Any, ClassFeatures]:
    """Find the features that set each label's rows apart from all others.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (rows, features)
        The rows. NaN is a missing value.
    labels : array-like of shape (rows,)
        Each row's class, cluster or unit. A row with None or NaN counts only among the others.
    feature_names : array-like of shape (features,), default=None
        None takes the column names of a data frame, or else each column's index.
    n_features : int, default=10
        The most positive features, and the most negative ones, to list for a label.
    by : {"auto", "presence", "mean"}, default="auto"
        "presence" compares how many rows have a feature: a value that is neither zero nor missing.
        "mean" finds the columns that are unusually high or low. "auto" takes the means of a dense
        table of amounts, and presence otherwise.

    Returns
    -------
    features : dict of label to ClassFeatures
        For each label, in sorted order: its ``size``, and its ``positive`` and ``negative``
        features, most telling first.

    Examples
    --------
    >>> from sparsom import class_features
    >>> counts = [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> found = class_features(counts, ["sport", "sport", "food", "food"], ["goal", "soup"])
    >>> [feature.name for feature in found["sport"].positive]
    ['goal']
    """
    count = check.count("n_features", n_features)
    matrix, names, classes, codes = _checked(X, labels, feature_names)
    found = contrasts(matrix, codes, len(classes), count, _by_means(by, matrix))
    return {
        label: ClassFeatures(size, _named(positive, names), _named(negative, names))
        for label, (size, positive, negative) in zip(classes, found, strict=True)
    }


def describe_clusters(
    X: Data, labels: Data, feature_names: Data = None, *, n_features: int = 10, by: str = "auto"
) -> dict[Any, ClusterProfile]:
    """Give each label a name of its own, and list its size, high and low columns, and medians.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (rows, features)
        The rows. NaN is a missing value.
    labels : array-like of shape (rows,)
        Each row's class, cluster or unit. A row with None or NaN counts only among the others.
    feature_names : array-like of shape (features,), default=None
        None takes the column names of a data frame, or else each column's index. A repeated name
        gets a number.
    n_features : int, default=10
        The most high columns, and the most low ones, to list for a label.
    by : {"auto", "presence", "mean"}, default="auto"
        As for ``class_features``.

    Returns
    -------
    profiles : dict of label to ClusterProfile
        For each label, in sorted order: its ``name``, ``size``, ``high``, ``low`` and ``medians``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sparsom import describe_clusters
    >>> iris = load_iris()
    >>> profiles = describe_clusters(iris.data, iris.target, iris.feature_names)
    >>> profiles[0].low[0].name
    'petal length (cm)'
    """
    count = check.count("n_features", n_features)
    matrix, names, classes, codes = _checked(X, labels, feature_names)
    if names is not None:
        names = np.fromiter(naming.without_repeats(names), object)
    by_means = _by_means(by, matrix)
    found = contrasts(matrix, codes, len(classes), max(count, naming.CANDIDATES), by_means)
    titles = naming.distinct_names(found, names, by_means, classes)
    medians = _medians(matrix, codes, len(classes))
    result = {}
    for label, title, one, own in zip(classes, titles, found, medians, strict=True):
        high, low = one.positive[:count], one.negative[:count]
        listed = sorted(({feature.name: 0.0 for feature in high + low} | own).items())
        by_name = {at if names is None else names[at]: median for at, median in listed}
        result[label] = ClusterProfile(
            title, one.size, _named(high, names), _named(low, names), by_name
        )
    return result


def _checked(
    X: Data, labels: Data, feature_names: Data
) -> tuple[Matrix, Array | None, list[Any], Indices]:
    """The matrix, the names of its columns, the classes, and each row's class or -1."""
    matrix = check_matrix(X)
    names = column_names(X) if feature_names is None else feature_names
    names = None if names is None else np.fromiter(np.asarray(names, dtype=object), object)
    n_names = matrix.shape[1] if names is None else len(names)
    if (np.shape(labels), n_names) != (matrix.shape[:1], matrix.shape[1]):
        raise ValueError(
            f"X has shape {matrix.shape}, so it needs as many labels and feature names, "
            f"not {np.shape(labels)} and {n_names}."
        )
    if names is not None and len(names) and isinstance(names[0], np.ndarray):
        names = np.fromiter(map(tuple, names), object)  # columns with several levels
    classes, codes = label_codes(as_labels(labels))
    return matrix, names, classes.tolist(), codes


def _by_means(by: str, matrix: Matrix) -> bool:
    check.choice("by", by, "auto", "mean", "presence")
    return needs_means(matrix) if by == "auto" else by == "mean"


def _named(features: list[Feature], names: Array | None) -> list[Feature]:
    return features if names is None else [f._replace(name=names[f.name]) for f in features]


def _medians(matrix: Matrix, codes: Indices, n_classes: int) -> list[dict[int, float]]:
    if is_table(matrix):
        columns = [groups.of_column(c, codes, n_classes, "median") for c in to_dense(matrix).T]
        return [dict(enumerate(row)) for row in np.column_stack(columns).tolist()]
    found = groups.of_sparse(to_csr(matrix), codes, n_classes, "median")
    parts = map(slice, found.indptr[:-1], found.indptr[1:], strict=True)
    return [
        dict(zip(found.indices[at].tolist(), found.data[at].tolist(), strict=True)) for at in parts
    ]
