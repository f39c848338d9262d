"""What a fitted map says about its units."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from sparsom._analysis import groups
from sparsom._analysis.unit_geometry import squared_gaps
from sparsom._backends.weights import SparseWeights
from sparsom._codebook.codebook import Codebook
from sparsom._data.rows import to_dense
from sparsom._data.validation import check_matrix, column_names
from sparsom._support import parameters as check
from sparsom._support.arithmetic import inverse, slices
from sparsom._support.labels import as_labels
from sparsom._support.machine import require_memory
from sparsom._types import Array, Data, Indices, Matrix
from sparsom.grid import Grid

_CACHED_VALUES = 1 << 17


def u_matrix(codebook: Codebook, grid: Grid) -> Array:
    first, second = grid.edges()
    by_unit = codebook.is_huge and isinstance(codebook.weights, SparseWeights)
    gaps = (squared_gaps if by_unit else _gaps_by_feature)(codebook, first, second)
    nonzero = codebook.norms() > 0
    distances = codebook.metric.between_units(gaps, nonzero[first] & nonzero[second])
    ends = np.concatenate([first, second])
    sums = np.bincount(ends, np.tile(distances, 2), grid.n_units)
    return sums * inverse(np.bincount(ends, minlength=grid.n_units))


def _gaps_by_feature(codebook: Codebook, first: Indices, second: Indices) -> Array:
    """``|a - b|^2`` for all edges of a grid."""
    gaps = np.zeros(len(first))
    # Neighbours are one of a few index offsets apart, and each offset is a plain subtraction.
    by_offset = {at: np.flatnonzero(second - first == at) for at in np.unique(second - first)}
    for _, block in codebook.feature_blocks():
        for offset, edges in by_offset.items():
            low, high = first[edges].min(), first[edges].max() + 1
            squared = np.zeros(high - low)
            for part in slices(len(block), _CACHED_VALUES // (high - low)):
                difference = block[part, low:high] - block[part, low + offset : high + offset]
                squared += np.einsum("fk,fk->k", difference, difference)
            gaps[edges] += squared[first[edges] - low]
    return gaps


def label_codes(labels: Array) -> tuple[Array, Indices]:
    """The classes, sorted, and each row's place among them, or -1 where its label is missing."""
    if labels.dtype == object:
        # pandas' NA is neither equal nor unequal to itself.
        same = [label is not None and label == label for label in labels]
        known = np.array([isinstance(equal, bool | np.bool_) and equal for equal in same], bool)
    else:
        known = labels == labels
    codes = np.full(len(labels), -1)
    classes, codes[known] = np.unique(labels[known], return_inverse=True)
    return classes, codes


def label_counts(
    units: Indices, n_units: int, codes: Indices, n_labels: int, weights: Array | None = None
) -> Any:
    """A sparse ``(units, labels)`` table of how many rows each unit has of each label.

    A row with -1 for either is left out.
    """
    kept = (units >= 0) & (codes >= 0)
    weights = np.ones(np.count_nonzero(kept)) if weights is None else weights[kept]
    return sparse.csr_array((weights, (units[kept], codes[kept])), shape=(n_units, n_labels))


def commonest(counts: Matrix) -> Indices:
    """The first largest column in each row of a sparse table of counts, and 0 in an empty row."""
    # SciPy's argmax loops over the rows in Python.
    entries, result = counts.tocoo(), np.zeros(counts.shape[0], np.int64)
    (rows, columns), values = entries.coords, entries.data
    order = np.lexsort((columns, -values, rows))
    best = order[(np.diff(rows[order], prepend=-1) > 0) & (values[order] > 0)]
    result[rows[best]] = columns[best]
    return result


def summarize(units: Indices, n_units: int, values: Data, statistic: str | None) -> Array:
    """``(units,)`` of one column, and ``(units, columns)`` of more. Unit -1 is left out."""
    if statistic is not None:
        check.choice("statistic", statistic, *groups.STATISTICS, "majority")
    is_frame = column_names(values) is not None
    values = values if is_frame or sparse.issparse(values) else as_labels(values)
    shape = values.shape
    if len(shape) not in (1, 2) or shape[0] != len(units) or 0 in shape[1:]:
        raise ValueError(
            f"Expected one value for each of {len(units)} rows, in one or more columns, "
            f"not {shape}."
        )
    if shape[1:] in ((), (1,)):
        return _summarize_column(units, n_units, np.asarray(to_dense(values)).ravel(), statistic)
    require_memory(8 * n_units * shape[1], "The summary", "Pass fewer columns at a time.")
    if sparse.issparse(values) and statistic != "majority":
        found = groups.of_sparse(check_matrix(values), units, n_units, statistic or "mean")
        result: Array = found.toarray()
        result[groups.group_sizes(units, n_units) == 0] = np.nan
        return result
    return np.column_stack(
        [_summarize_column(units, n_units, column, statistic) for column in _columns(values)]
    )


def _columns(table: Data) -> Iterator[Array]:
    """Each in its own type, so that the numbers of a data frame stay numbers."""
    if sparse.issparse(table):
        table = table.tocsc()
        return (table[:, [at]].toarray().ravel() for at in range(table.shape[1]))
    if hasattr(table, "iloc"):
        return (np.asarray(column) for _, column in table.items())
    if (names := column_names(table)) is not None:
        return (np.asarray(table[name]) for name in names)
    return (column for column in table.T)


def _summarize_column(units: Indices, n_units: int, values: Array, statistic: str | None) -> Array:
    values, units = values[units >= 0], units[units >= 0]
    if statistic is None:
        statistic = "mean" if values.dtype.kind in "biuf" else "majority"
    if statistic != "majority":
        return groups.of_column(values, units, n_units, statistic)
    labels, codes = label_codes(values)
    counts = label_counts(units, n_units, codes, len(labels) + 1)
    chosen = np.where(counts.sum(axis=1) > 0, commonest(counts), -1)
    choices = [*(labels if labels.dtype.kind in "mM" else labels.tolist()), None]
    return np.asarray(np.array(choices, object)[chosen])
