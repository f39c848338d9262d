"""Checked rows, with the facts about them that decide which kernel runs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sparsom._data.duplicates import first_twins
from sparsom._data.validation import as_floats
from sparsom._metric import Metric
from sparsom._types import Array, Indices, Matrix

#: Below this share of non-zeros, visiting only them beats a dense product.
SPARSE_KERNEL_DENSITY = 0.35


def values_of(matrix: Matrix) -> Array:
    values: Array = matrix.data if sparse.issparse(matrix) else matrix
    return values


def with_values(matrix: Matrix, values: Array) -> Matrix:
    """A matrix of the same structure."""
    if sparse.issparse(matrix):
        return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
    return values


def scale_rows(matrix: Matrix, scales: Array) -> Matrix:
    """Sparse rows with a scale of 0 lose their entries."""
    if not sparse.issparse(matrix):
        return matrix * scales[:, None]
    sizes = np.diff(matrix.indptr)
    by_entry = np.repeat(scales, sizes)
    kept = by_entry != 0
    starts = np.append(0, np.cumsum(sizes * (scales != 0))).astype(matrix.indptr.dtype)
    entries = (matrix.data[kept] * by_entry[kept], matrix.indices[kept], starts)
    return sparse.csr_array(entries, shape=matrix.shape)


def membership(labels: Indices, weights: Array, n_groups: int | None = None) -> Matrix:
    """``(groups, members)``, sparse. A member whose label is -1 is in no group."""
    shape = (int(labels.max()) + 1 if n_groups is None else n_groups, len(labels))
    narrow = sparse.get_index_dtype(maxval=max(shape))
    members = np.flatnonzero(labels >= 0).astype(narrow)
    return sparse.csr_array((weights[members], (labels[members].astype(narrow), members)), shape)


def as_trained(matrix: Matrix, metric: Metric) -> Matrix:
    """The rows, scaled as training scales them."""
    if not metric.has_unit_length:
        return matrix
    return scale_rows(matrix, metric.scales(squared_lengths(matrix)))


def column_totals(matrix: Matrix, weights: Array) -> tuple[Array, Array]:
    """Each column's weighted sum, and the weight of the rows that do not miss it."""
    gaps = np.isnan(values_of(matrix))
    sums = weights @ with_values(matrix, np.where(gaps, 0, values_of(matrix)))
    missing = weights @ with_values(matrix, gaps.astype(np.float64))
    return sums, np.where(missing < (1 - 1e-12) * weights.sum(), weights.sum() - missing, 0)


def to_dense(matrix: Matrix) -> Array:
    dense: Array = matrix.toarray() if sparse.issparse(matrix) else matrix
    return dense


def density(matrix: Matrix) -> float:
    """The share of non-zeros in up to 512 evenly spread rows; equal for both containers."""
    n_rows, width = matrix.shape
    picked = slice(None, None, (n_rows // 512 + 1) | 1)
    if sparse.issparse(matrix):
        counts = matrix.indptr[1:][picked] - matrix.indptr[:-1][picked]
        return float(counts.sum() / (len(counts) * width))
    return float(np.count_nonzero(matrix[picked]) / matrix[picked].size)


def check_magnitude(matrix: Matrix, dtype: np.dtype[Any], name: str = "X") -> tuple[float, bool]:
    """A bound on the squared length of any row, and whether values are missing."""
    values = values_of(matrix)
    if not values.size:
        return 0.0, False
    low, high = float(values.min()), float(values.max())
    has_missing = bool(np.isnan(low))
    if has_missing:
        low, high = (float(f.reduce(values, None, initial=0)) for f in (np.fmin, np.fmax))
    largest = max(-low, high)
    if largest == np.inf:
        raise ValueError(f"{name} contains infinity, or a value too large for {dtype}.")
    terms = int(np.diff(matrix.indptr).max()) if sparse.issparse(matrix) else matrix.shape[1]
    limit = ((1e35 if dtype == np.float32 else 1e200) / terms) ** 0.5
    if largest > limit:
        raise ValueError(
            f"{name} has a value of size {largest:.3g}, and squared distances overflow {dtype} "
            f"above {limit:.3g}. Scale the data down."
        )
    return largest**2 * terms, has_missing


class NativeRows(NamedTuple):
    """The form in which rows cross into Rust. Dense ones have no ``starts`` and ``columns``."""

    values: Array
    starts: Indices | None
    columns: Indices | None
    n_rows: int
    width: int
    mostly_zero: bool


@dataclass(frozen=True)
class Rows:
    """A matrix from ``check_matrix``, in a codebook's precision and columns."""

    matrix: Matrix
    #: Whether kernels visit only the non-zeros. It follows the data and not its container.
    mostly_zero: bool
    has_missing: bool
    #: No row's squared length is above this.
    largest_norm: float

    @classmethod
    def of(cls, matrix: Matrix, dtype: np.dtype[Any]) -> Rows:
        largest_norm, has_missing = check_magnitude(matrix, dtype)
        if matrix.dtype != dtype:
            matrix = with_values(matrix, as_floats(values_of(matrix), dtype))
        return cls(matrix, density(matrix) < SPARSE_KERNEL_DENSITY, has_missing, largest_norm)

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def take(self, picked: Indices) -> Rows:
        return replace(self, matrix=self.matrix[picked])

    def check_trainable(self) -> None:
        """Refuse data so small that every squared distance would be rounded to zero."""
        smallest = 1e-30 if self.matrix.dtype == np.float32 else 1e-200
        if self.largest_norm < smallest and np.nan_to_num(values_of(self.matrix)).any():
            raise ValueError(
                f"The values in X are so small that their squares underflow {self.matrix.dtype}. "
                "Scale the data up."
            )

    @cached_property
    def native(self) -> NativeRows:
        return native_rows(self.matrix, self.mostly_zero)


def aligned(array: Any, dtype: Any = None) -> Any:
    """As Rust needs it. Arrays that have crossed a network or come from a file may not be."""
    if array is None:
        return None
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()


def native_rows(matrix: Matrix, mostly_zero: bool) -> NativeRows:
    n_rows, width = matrix.shape
    if not sparse.issparse(matrix):
        return NativeRows(aligned(matrix).reshape(-1), None, None, n_rows, width, mostly_zero)
    starts, columns = aligned(matrix.indptr, np.int64), aligned(matrix.indices, np.int32)
    return NativeRows(aligned(matrix.data), starts, columns, n_rows, width, mostly_zero)


def squared_lengths(matrix: Matrix) -> Array:
    """``|x|^2`` of each row in float64, over the features that it has."""
    squares = np.square(values_of(matrix), dtype=np.float64)
    squares[np.isnan(squares)] = 0
    return np.asarray(with_values(matrix, squares).sum(axis=1))


def suits_expansion(sample: Matrix, dtype: np.dtype[Any]) -> bool:
    """Whether ``|x|^2 + |w|^2 - 2 x.w`` in ``dtype`` can rank the units for rows like these few.
    It loses the difference between rows that are very near each other for their length."""
    if sparse.issparse(sample):
        dots = (sample @ sample.T).toarray()
    else:
        dots = np.einsum("if,jf->ij", sample, sample)
    norms = dots.diagonal()
    squared = norms[:, None] + norms - 2 * dots
    is_near = squared < 1e4 * np.finfo(dtype).eps * norms[:, None]
    twins = first_twins(sample)
    return bool((is_near & (twins[:, None] != twins)).any(axis=1).mean() <= 0.1)
