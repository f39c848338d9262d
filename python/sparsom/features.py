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
from sparsom._types import Array, Data, Indices, Matrix

__all__ = ["ClassFeatures", "ClusterProfile", "Feature", "class_features", "describe_clusters"]


class ClusterProfile(NamedTuple):
    #: A few words, which no other cluster has.
    name: str
    size: int
    #: The ``positive`` and ``negative`` features of :func:`class_features`.
    high: list[Feature]
    low: list[Feature]
    #: By column, without missing values; NaN if none is left. Of data that is mostly zero, only
    #: the high and low columns and those whose median is not zero.
    medians: dict[Any, float]


def class_features(
    X: Data, labels: Data, feature_names: Data = None, *, n_features: int = 10, by: str = "auto"
) -> dict[Any, ClassFeatures]:
    """For each label, up to ``n_features`` positive and negative features, most telling first.

    ``by="presence"`` compares how many rows have a feature: a value that is neither zero nor
    missing. ``by="mean"`` finds the columns that are unusually high or low. "auto" takes the means
    of a dense table of amounts, and presence otherwise. Features are named by ``feature_names``,
    else by the columns of a data frame, else by their index.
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
    """For each label: a name of its own, its size, its high and low columns, and its medians.

    The arguments are those of :func:`class_features`. A repeated column name gets a number.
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
    classes, codes = label_codes(np.asarray(labels))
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
