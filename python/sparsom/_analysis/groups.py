"""Statistics of groups of rows. Missing values, and rows of group -1, are left out."""

from typing import Any

import numpy as np
from scipy import sparse

from sparsom._data.rows import membership, to_dense, values_of, with_values
from sparsom._types import Array, Indices, Matrix

STATISTICS = ("mean", "median", "min", "max", "sum", "std")


def group_sums(matrix: Matrix, groups: Indices, n_groups: int) -> Any:
    """``(groups, columns)``, in the matrix's container. It has no missing values."""
    return membership(groups, np.ones(len(groups)), n_groups) @ matrix


def group_means(matrix: Matrix, groups: Indices, n_groups: int) -> Array:
    """``(groups, columns)``, with NaN where no value is left."""
    gaps = np.isnan(values_of(matrix))
    sums, missing = (
        to_dense(group_sums(with_values(matrix, values), groups, n_groups))
        for values in (np.where(gaps, 0, values_of(matrix)), gaps)
    )
    known = group_sizes(groups, n_groups)[:, None] - missing
    return np.asarray(sums / np.where(known > 0, known, np.nan))


def group_sizes(groups: Indices, n_groups: int) -> Indices:
    return np.bincount(groups[groups >= 0], minlength=n_groups)


def of_column(values: Array, groups: Indices, n_groups: int, statistic: str) -> Array:
    """``(groups,)``, with NaN where no value is left."""
    kept = groups >= 0
    return _of_cells(values[kept], groups[kept], np.zeros(n_groups, np.int64), statistic)


def of_sparse(matrix: Matrix, groups: Indices, n_groups: int, statistic: str) -> Any:
    """A sparse ``(groups, columns)``, at the cost of the non-zeros. An empty group is all zero."""
    width = matrix.shape[1]
    by_entry = np.repeat(groups.astype(np.int64), np.diff(matrix.indptr))
    kept = by_entry >= 0
    keys = by_entry[kept] * width + matrix.indices[kept]
    keys, cells, stored = np.unique(keys, return_inverse=True, return_counts=True)
    group, column = np.divmod(keys, width)
    zeros = group_sizes(groups, n_groups)[group] - stored
    found = _of_cells(matrix.data[kept], cells, zeros, statistic)
    result = sparse.csr_array((found, (group, column)), shape=(n_groups, width))
    result.eliminate_zeros()
    return result


def _of_cells(values: Array, cells: Indices, zeros: Indices, statistic: str) -> Array:
    """Each cell holds its ``values``, and ``zeros`` more that are not stored."""
    values = values.astype(np.float64)
    known = ~np.isnan(values)
    values, cells, n_cells = values[known], cells[known], len(zeros)
    stored = np.bincount(cells, minlength=n_cells)
    sizes = stored + zeros
    if statistic in ("sum", "mean", "std"):
        sums = np.where(sizes > 0, np.bincount(cells, values, n_cells), np.nan)
        if statistic == "sum":
            return sums
        means: Array = sums / sizes
        if statistic == "mean":
            return means
        squares = np.bincount(cells, (values - means[cells]) ** 2, n_cells) + zeros * means**2
        return np.asarray(np.sqrt(squares / sizes))

    order = np.argsort(values)
    order = order[np.argsort(cells[order].astype(np.min_scalar_type(n_cells)), kind="stable")]
    ascending, starts = np.append(values[order], np.nan), np.cumsum(stored) - stored
    negatives = np.bincount(cells[values < 0], minlength=n_cells)

    def at(rank: Indices) -> Array:
        """The zeros that are not stored rank right after the negative values."""
        is_after = rank >= negatives + zeros
        found = ascending.take(starts + rank - zeros * is_after, mode="clip")
        return np.asarray(
            np.where(sizes > 0, np.where(is_after | (rank < negatives), found, 0), np.nan)
        )

    if statistic == "median":
        return np.asarray((at((sizes - 1) // 2) + at(sizes // 2)) / 2)
    return at(sizes - 1 if statistic == "max" else np.zeros_like(sizes))
