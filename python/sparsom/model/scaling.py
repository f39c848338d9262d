"""From the user's units to those in which a map is trained, and back."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsom._data.rows import scale_rows, values_of, with_values
from sparsom._support.arithmetic import inverse
from sparsom._support.machine import require_memory
from sparsom._types import Array, Indices, Matrix


class Scaling(NamedTuple):
    """``(x - center) / scale``, by column. Whatever is None is left out."""

    center: Array | None = None
    scale: Array | None = None
    #: Before that, each row of counts is brought to this total, and becomes ``log(1 + count)``.
    depth: float | None = None
    #: Whether the numbers were given the same spread, and not only weighted.
    standardizes: bool = False

    @property
    def changes_nothing(self) -> bool:
        return self.scale is None and self.depth is None

    def apply(self, X: Matrix) -> Matrix:
        if self.depth is not None:
            X = log_normalized(X, self.depth)
        if self.center is None or self.scale is None:
            return X
        if sparse.issparse(X) and not self.center.any():
            return with_values(X, (X.data / self.scale[X.indices]).astype(X.dtype))
        if sparse.issparse(X):
            require_memory(
                16 * X.shape[0] * X.shape[1],
                f"Centring {X.shape[0]:,} sparse rows of {X.shape[1]:,} columns",
                "The model was standardized on dense data. Pass fewer rows at a time.",
            )
        centered = np.asarray(X - self.center)
        centered /= self.scale
        return centered.astype(X.dtype, copy=False)

    def undo(self, values: Array, columns: Indices | slice = slice(None)) -> Array:
        """Of dense values, whose last axis has these columns. Counts come back at ``depth``."""
        given = values
        if self.center is not None and self.scale is not None:
            given = given * self.scale[columns] + self.center[columns]
        return (given if self.depth is None else np.expm1(given)).astype(values.dtype, copy=False)

    def check(self, width: int) -> None:
        parts = [part for part in self[:2] if part is not None]
        fit = all(part.shape == (width,) and np.isfinite(part).all() for part in parts)
        if len(parts) == 1 or not fit or not all(part.all() for part in parts[1:]):
            raise ValueError("its scaling does not fit its features")
        if self.depth is not None and not 0 < self.depth < np.inf:
            raise ValueError("its total of counts is out of range")


def row_totals(counts: Matrix) -> Array:
    known = with_values(counts, np.nan_to_num(values_of(counts)))
    return np.asarray(known.sum(axis=1, dtype=np.float64))


def log_normalized(counts: Matrix, depth: float) -> Matrix:
    if np.fmin.reduce(values_of(counts), None, initial=0) < 0:
        raise ValueError("The model was trained on raw counts, but this data has negative values.")
    even = scale_rows(counts, (depth * inverse(row_totals(counts))).astype(counts.dtype))
    return with_values(even, np.log1p(values_of(even)))
