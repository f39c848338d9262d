"""Blocks that are the chunks of a Dask array, worked on wherever its scheduler puts them."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import sparse

from sparsom._data.sources import Part, Source, add_fields, after_steps, stack, take_rows
from sparsom._support.extras import require
from sparsom._types import Indices, Matrix

dask = require("dask", "dask")

#: Sums are added on the workers this many at a time, in the order of their chunks.
_FAN_IN = 8


def _size_of_csr(matrix: Matrix) -> int:
    return int(matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes)


# Dask would take a sparse array for a few bytes, and so move or keep far too many of them.
require("dask.sizeof", "dask").sizeof.register(sparse.csr_array, _size_of_csr)


class DaskSource(Source):
    distributed = True

    def __init__(self, chunks: Sequence[Any], shape: tuple[int, int], dtype: np.dtype[Any]) -> None:
        super().__init__([], shape, dtype)
        self._chunks = chunks

    @classmethod
    def of_array(cls, X: Any) -> DaskSource:
        if X.ndim != 2:
            raise ValueError(f"Expected a 2D Dask array, got shape {X.shape}.")
        if np.isnan(X.shape).any():
            X = X.copy().compute_chunk_sizes()
        bands = zip(X.to_delayed(), X.chunks[0], strict=True)
        chunks = [
            band[0] if len(band) == 1 else dask.delayed(_side_by_side)(*band)
            for band, rows in bands
            if rows
        ]
        return cls(chunks, X.shape, X.dtype)

    @classmethod
    def of_files(cls, source: Source) -> DaskSource:
        """The workers read the files themselves, so they must see them under the same paths."""
        chunks = [dask.delayed(_read)(_opaque(part)) for part in source.parts]
        return cls(chunks, source.shape, source.dtype)

    def blocks(self) -> Iterator[Any]:
        raise ValueError(
            "Online training takes one row after another, and cannot be distributed. "
            "Use algorithm='batch', or pass the chunks to partial_fit one by one."
        )

    def map(
        self, function: Callable[..., Any], arguments: Sequence[Any] | None = None
    ) -> list[Any]:
        return list(_compute(*self._tasks(function, arguments)))

    def add_up(
        self, function: Callable[..., Any], arguments: Sequence[Any]
    ) -> tuple[Any, list[Any]]:
        pairs = self._tasks(function, arguments)
        sums = [pair[0] for pair in pairs]
        while len(sums) > 1:
            sums = [
                dask.delayed(_add)(*sums[at : at + _FAN_IN]) for at in range(0, len(sums), _FAN_IN)
            ]
        total, *others = _compute(sums[0], *(pair[1] for pair in pairs))
        return total, others

    def with_rows(self, picks: Sequence[Indices], function: Callable[[Matrix], Any]) -> Any:
        sample = dask.delayed(stack)(*self._tasks(take_rows, picks))
        return _compute(dask.delayed(_call)(_opaque(function), sample))[0]

    def _tasks(self, function: Callable[..., Any], arguments: Sequence[Any] | None) -> list[Any]:
        # One copy of the codebook for each worker, not for each chunk.
        shared = _opaque(partial(_on_block, function, self._steps, self._convert))
        if arguments is None:
            return [dask.delayed(_on_chunk)(shared, chunk) for chunk in self._chunks]
        pairs = zip(self._chunks, arguments, strict=True)
        return [
            dask.delayed(_on_chunk)(shared, chunk, _opaque(argument)) for chunk, argument in pairs
        ]


class _Opaque:
    """Keeps Dask from looking inside a value for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _opaque(value: Any) -> Any:
    # Part of the graph and not scattered, so that it survives the death of any worker.
    return dask.delayed(_Opaque(value), traverse=False, pure=False)


def _compute(*tasks: Any) -> tuple[Any, ...]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return tuple(dask.compute(*tasks))


def _as_scipy(chunk: Any) -> Matrix:
    return chunk.to_scipy_sparse() if hasattr(chunk, "to_scipy_sparse") else chunk


def _on_chunk(function: _Opaque, chunk: Any, *arguments: _Opaque) -> Any:
    return function.value(chunk, *(argument.value for argument in arguments))


def _on_block(
    function: Callable[..., Any],
    steps: Sequence[Callable[[Matrix], Matrix]],
    convert: Callable[[Matrix], Any],
    chunk: Any,
    *arguments: Any,
) -> Any:
    return function(convert(after_steps(steps, _as_scipy(chunk))), *arguments)


def _call(function: _Opaque, sample: Matrix) -> Any:
    return function.value(sample)


def _read(part: _Opaque) -> Matrix:
    reader: Part = part.value
    return stack(*reader())


def _side_by_side(*chunks: Any) -> Matrix:
    blocks = [_as_scipy(chunk) for chunk in chunks]
    if sparse.issparse(blocks[0]):
        return sparse.hstack(blocks, format="csr")
    return np.ma.hstack(blocks) if any(map(np.ma.isMaskedArray, blocks)) else np.hstack(blocks)


def _add(*sums: Any) -> Any:
    return reduce(add_fields, sums)
