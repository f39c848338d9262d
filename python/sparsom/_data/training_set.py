"""A source of rows, with their weights and what one pass over them has shown."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sparsom._data.blanks import blank_columns, blank_rows
from sparsom._data.columns import SPARSE_BELOW_DENSITY, used_columns
from sparsom._data.layout import Layout
from sparsom._data.rows import SPARSE_KERNEL_DENSITY, Rows, density, to_dense
from sparsom._data.sources import InMemory, Source, unchanged
from sparsom._data.validation import float_type
from sparsom._metric import Metric
from sparsom._support.arithmetic import evenly_spread, joined
from sparsom._types import Array, Indices, Matrix


class _BlockSurvey(NamedTuple):
    n_rows: int
    density: float
    dtype: np.dtype[Any]
    used_columns: Indices
    blank_columns: Indices
    blank_rows: Indices


def _survey(block: Matrix, metric: Metric) -> _BlockSurvey:
    share = density(block)
    used, blank = used_columns(block, share), (blank_columns(block), blank_rows(block, metric))
    return _BlockSurvey(block.shape[0], share, block.dtype, used, *blank)


@dataclass(frozen=True)
class TrainingSet:
    #: Its blocks are ``Rows``, in the columns of ``layout``.
    source: Source
    layout: Layout
    #: Zero for the blank rows.
    sample_weight: Array | None
    #: The first row of each block, and then the number of rows.
    starts: Indices
    #: About how many non-zeros there are.
    n_values: float
    #: The columns that are missing in every row, and the rows that say nothing.
    blank_columns: Indices
    blank_rows: Indices

    @classmethod
    def survey(
        cls,
        source: Source,
        sample_weight: Array | None,
        metric: Metric,
        *,
        more_columns: Indices | None = None,
        dtype: np.dtype[Any] | None = None,
    ) -> TrainingSet:
        """The layout has the columns that the rows use, and ``more_columns``."""
        blocks: list[_BlockSurvey] = source.map(partial(_survey, metric=metric))
        starts = np.cumsum([0, *(block.n_rows for block in blocks)])
        if dtype is None and source.dtype.kind == "f":
            dtype = float_type(source.dtype)
        elif dtype is None:  # integers, of which only some blocks may have large ones
            dtype = np.result_type(*{block.dtype for block in blocks})
        columns = reduce(np.union1d, (block.used_columns for block in blocks))
        layout = Layout(columns, source.shape[1], dtype)
        layout = layout if more_columns is None else layout.including(more_columns)
        blank = joined([block.blank_rows + at for block, at in zip(blocks, starts, strict=False)])
        if len(blank):
            without = np.ones(starts[-1]) if sample_weight is None else sample_weight.copy()
            without[blank] = 0
            sample_weight = without if without.any() else sample_weight
        return cls(
            source.converted(layout.rows),
            layout,
            sample_weight,
            starts,
            sum(block.density * block.n_rows for block in blocks) * layout.width,
            reduce(np.intersect1d, (block.blank_columns for block in blocks)),
            blank,
        )

    @property
    def n_rows(self) -> int:
        return int(self.starts[-1])

    @property
    def is_sparse(self) -> bool:
        return self.n_values < SPARSE_BELOW_DENSITY * self.n_rows * self.layout.width

    @property
    def n_not_blank(self) -> int:
        return self.n_rows - len(self.blank_rows)

    @property
    def n_weighted(self) -> int:
        """How many rows train."""
        return (
            self.n_rows if self.sample_weight is None else int(np.count_nonzero(self.sample_weight))
        )

    @property
    def total_weight(self) -> float:
        return float(self.n_rows if self.sample_weight is None else self.sample_weight.sum())

    def weights_by_block(self) -> list[Any]:
        if self.sample_weight is None:
            return [None] * (len(self.starts) - 1)
        return np.split(self.sample_weight, self.starts[1:-1])

    def by_block(self, rows: Indices) -> list[Indices]:
        """Ascending row numbers, as numbers within each block."""
        if len(self.starts) == 2:
            return [rows]
        parts = np.split(rows, np.searchsorted(rows, self.starts[1:-1]))
        return [part - start for part, start in zip(parts, self.starts, strict=False)]

    def sample(self, share: float) -> Sample:
        """About this share of the rows, in memory. A larger share has all rows of a smaller one.

        Heavy rows are the likelier to be in it, and weigh the less for that.
        """
        if share >= 1:
            return Sample(self)
        weights, chances = self.sample_weight, np.array(share)
        if weights is not None:
            chances = np.minimum(weights * (share * self.n_weighted / self.total_weight), 1)
        rows = np.flatnonzero(evenly_spread(self.n_rows) < chances * 2**32)
        matrix = self.source.with_rows(self.by_block(rows), unchanged)
        data = replace(
            self,
            source=InMemory(Rows.of(matrix, self.layout.dtype), matrix),
            sample_weight=None
            if weights is None
            else weights[rows] * share / np.take(chances, rows),
            starts=np.array([0, len(rows)]),
            n_values=self.n_values * len(rows) / self.n_rows,
            blank_rows=np.arange(0),
        )
        return Sample(data, share, rows)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Indices, Array]:
        """Up to ``count`` rows that have weight, ascending, and their weights."""
        weights = self.sample_weight
        pool = np.arange(self.n_rows) if weights is None else np.flatnonzero(weights)
        picked = pool if len(pool) <= count else np.sort(rng.choice(pool, count, replace=False))
        return picked, np.ones(len(picked)) if weights is None else weights[picked]

    def with_rows(self, picked: Indices, function: Callable[[Matrix], Any]) -> Any:
        """``function`` of these rows in float64, wherever they are."""
        return self.source.with_rows(self.by_block(picked), partial(_on_sample, function))


class Sample(NamedTuple):
    data: TrainingSet
    share: float = 1.0
    #: Their numbers in the whole, or None for all of them.
    rows: Indices | None = None


def _on_sample(function: Callable[[Matrix], Any], sample: Matrix) -> Any:
    sample = sample.astype(np.float64)
    # The data alone picks the container, so that sparse and dense input round alike.
    is_sparse = density(sample) < SPARSE_KERNEL_DENSITY
    return function(sparse.csr_array(sample) if is_sparse else to_dense(sample))
