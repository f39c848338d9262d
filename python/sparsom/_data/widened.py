"""Rows with further columns beside them, wherever the rows are."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from sparsom._data.rows import Rows, as_trained, to_dense
from sparsom._data.sources import InMemory, Source
from sparsom._data.training_set import TrainingSet
from sparsom._data.validation import check_matrix
from sparsom._metric import Metric
from sparsom._types import Matrix


def widened(data: TrainingSet, columns: Matrix, metric: Metric) -> Source:
    """The features of the rows, scaled as training scales them, and then ``columns``."""
    source = _Widened(data, columns, metric)
    if isinstance(data.source, InMemory):  # joined once, and not in every epoch
        block = next(source.blocks())
        return InMemory(block, block)
    return source


class _Widened(Source):
    def __init__(self, data: TrainingSet, columns: Matrix, metric: Metric) -> None:
        width = len(data.layout.columns) + columns.shape[1]
        super().__init__([], (data.n_rows, width), data.layout.dtype)
        self.distributed = data.source.distributed
        self._rows, self._metric = data.source, metric
        self._columns = [
            columns[part] for part in map(slice, data.starts[:-1], data.starts[1:], strict=True)
        ]

    def blocks(self) -> Iterator[Any]:
        pairs = zip(self._rows.blocks(), self._columns, strict=True)
        return (self._convert(_side_by_side(*pair, self._metric)) for pair in pairs)

    def map(
        self, function: Callable[..., Any], arguments: Sequence[Any] | None = None
    ) -> list[Any]:
        return self._rows.map(*self._task(function, arguments))

    def add_up(
        self, function: Callable[..., Any], arguments: Sequence[Any]
    ) -> tuple[Any, list[Any]]:
        return self._rows.add_up(*self._task(function, arguments))

    def _task(
        self, function: Callable[..., Any], arguments: Sequence[Any] | None
    ) -> tuple[Callable[..., Any], list[Any]]:
        """Each block's columns travel to it with its argument."""
        extras = [self._columns] if arguments is None else [self._columns, arguments]
        task = partial(_on_block, function, self._convert, self._metric)
        return task, list(zip(*extras, strict=True))


def _on_block(
    function: Callable[..., Any],
    convert: Callable[[Matrix], Any],
    metric: Metric,
    rows: Rows,
    extras: tuple[Any, ...],
) -> Any:
    return function(convert(_side_by_side(rows, extras[0], metric)), *extras[1:])


def _side_by_side(rows: Rows, columns: Matrix, metric: Metric) -> Matrix:
    dtype = rows.matrix.dtype
    parts = as_trained(rows.matrix, metric).astype(dtype, copy=False), columns.astype(dtype)
    if sparse.issparse(rows.matrix) or columns.shape[1] > 4 * rows.matrix.shape[1]:
        return check_matrix(sparse.hstack(list(map(sparse.csr_array, parts)), format="csr"))
    return np.hstack(list(map(to_dense, parts)))
