"""What sets groups of rows apart: terms in sparse data, unusual columns in a dense table."""

from typing import Any

import numpy as np

from sparsom._analysis.summaries import label_counts
from sparsom._data.rows import density, to_dense, values_of, with_values
from sparsom._types import Array, Indices, Matrix
from sparsom.features import class_features
from sparsom.plot._inputs import column_name

#: From this share of non-zeros on, that a row has a feature says little.
_TABLE_DENSITY = 0.35
#: A mean is unusual from this many of its column's standard deviations on.
_UNUSUAL = 0.25


def is_table(matrix: Matrix) -> bool:
    return density(matrix) >= _TABLE_DENSITY


def group_sums(matrix: Matrix, groups: Indices, n_groups: int) -> Any:
    return label_counts(groups, n_groups, np.arange(len(groups)), len(groups)) @ matrix


def group_means(matrix: Matrix, groups: Indices, n_groups: int) -> Array:
    """``(groups, columns)`` of a table, without its missing values. NaN where none is left."""
    gaps = np.isnan(values_of(matrix))
    sums, missing = (
        to_dense(group_sums(with_values(matrix, values), groups, n_groups))
        for values in (np.where(gaps, 0, values_of(matrix)), gaps)
    )
    known = np.bincount(groups, minlength=n_groups)[:, None] - missing
    return np.asarray(sums / np.where(known > 0, known, np.nan))


def traits(
    matrix: Matrix, names: Array | None, groups: Indices, n_groups: int, count: int
) -> list[list[str]]:
    """Up to ``count`` words for each group, most telling first."""
    if is_table(matrix):
        return _unusual_columns(matrix, names, groups, n_groups, count)
    found = class_features(matrix, groups, n_features=count)
    return [
        [column_name(names, term.name) for term in found[group].positive] if group in found else []
        for group in range(n_groups)
    ]


def _unusual_columns(
    matrix: Matrix, names: Array | None, groups: Indices, n_groups: int, count: int
) -> list[list[str]]:
    everyone = np.zeros_like(groups)
    squares = with_values(matrix, np.square(values_of(matrix), dtype=np.float64))
    mean, mean_square = group_means(matrix, everyone, 1), group_means(squares, everyone, 1)
    variance = mean_square - mean**2
    # In a constant column, what is left of the variance is rounding.
    spread = np.sqrt(np.where(variance > 1e-13 * mean_square, variance, np.nan))
    scores = np.nan_to_num((group_means(matrix, groups, n_groups) - mean) / spread)
    return [
        [
            f"{column_name(names, column)} {'↑' if row[column] > 0 else '↓'}"
            for column in np.argsort(-abs(row), kind="stable")[:count]
            if abs(row[column]) >= _UNUSUAL
        ]
        for row in scores
    ]
