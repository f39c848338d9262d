"""A source of rows, with their weights and what one pass over them has shown."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from sparsom._data.columns import blank_columns, keep_columns, used_columns
from sparsom._data.rows import SPARSE_KERNEL_DENSITY, density, to_dense
from sparsom._sources.local import Source
from sparsom._types import Array, Indices, Matrix


def _survey(block: Matrix) -> tuple[int, Indices, Indices]:
    return block.shape[0], used_columns(block), blank_columns(block)


@dataclass
class TrainingSet:
    source: Source
    sample_weight: Array | None
    #: The first row of each block, and then the number of rows.
    starts: Indices
    columns: Indices
    #: The columns that are missing in every row.
    blank: Indices

    @classmethod
    def survey(cls, source: Source, sample_weight: Array | None) -> "TrainingSet":
        sizes, columns, blank = zip(*source.map(_survey), strict=True)
        return cls(
            source,
            sample_weight,
            np.cumsum([0, *sizes]),
            reduce(np.union1d, columns),
            reduce(np.intersect1d, blank),
        )

    @property
    def layout(self) -> tuple[Indices, int, np.dtype[Any]]:
        """What a network for these rows is made from."""
        return self.columns, self.source.shape[1], self.source.dtype

    @property
    def n_rows(self) -> int:
        return int(self.starts[-1])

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

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Indices, Array]:
        """Up to ``count`` rows that have weight, ascending, and their weights."""
        weights = self.sample_weight
        pool = np.arange(self.n_rows) if weights is None else np.flatnonzero(weights)
        picked = pool if len(pool) <= count else np.sort(rng.choice(pool, count, replace=False))
        return picked, np.ones(len(picked)) if weights is None else weights[picked]

    def with_rows(self, picked: Indices, function: Callable[[Matrix], Any]) -> Any:
        """``function`` of these rows, in float64 and in the used columns, wherever they are."""
        return self.source.with_rows(self.by_block(picked), _OnSample(function, self.columns))


@dataclass
class _OnSample:
    function: Callable[[Matrix], Any]
    columns: Indices

    def __call__(self, sample: Matrix) -> Any:
        if sample.shape[1] > len(self.columns):
            sample = keep_columns(sample, self.columns)[0]
        sample = sample.astype(np.float64)
        # The data alone picks the container, so that sparse and dense input round alike.
        is_sparse = density(sample) < SPARSE_KERNEL_DENSITY
        return self.function(sparse.csr_array(sample) if is_sparse else to_dense(sample))
