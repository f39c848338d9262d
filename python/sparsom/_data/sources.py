"""Where rows come from: memory, disk or a cluster. Training sees only blocks."""

import copy
import mmap
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
from scipy import sparse

from sparsom._data.rows import Rows
from sparsom._data.validation import check_matrix, check_names
from sparsom._support.arithmetic import slices
from sparsom._types import Data, Indices, Matrix

#: A block from disk holds about this many values.
BLOCK_VALUES = 1 << 25

#: Reads some consecutive blocks. It can be pickled, so a cluster's workers can call it.
type Part = Callable[[], Iterator[Matrix]]


class Source:
    """Rows that are read block by block, again for each pass."""

    #: Whether blocks are worked on elsewhere, by tasks that each get one thread.
    distributed = False

    def __init__(self, parts: Sequence[Part], shape: tuple[int, int], dtype: np.dtype[Any]) -> None:
        if 0 in shape:
            raise ValueError(f"X has shape {shape}, but at least one row and column are needed.")
        self.parts, self.shape, self.dtype = parts, shape, np.dtype(dtype)
        self._steps: tuple[Callable[[Matrix], Matrix], ...] = ()
        self._convert: Callable[[Matrix], Any] = unchanged

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise ValueError(
            "Rows that stay on disk work only with SOM, SOMClassifier, SOMRegressor and searches."
        )

    def blocks(self) -> Iterator[Any]:
        for part in self.parts:
            blocks = (block for block in part() if block.shape[0])
            yield from (self._convert(after_steps(self._steps, block)) for block in blocks)

    def map(
        self, function: Callable[..., Any], arguments: Sequence[Any] | None = None
    ) -> list[Any]:
        """``function(block)`` for each block, or ``function(block, its argument)``."""
        return list(self._each(function, arguments))

    def add_up(
        self, function: Callable[..., Any], arguments: Sequence[Any]
    ) -> tuple[Any, list[Any]]:
        """For a function that gives pairs: the sum of the first halves, and the others."""
        total, others = None, []
        for addend, other in self._each(function, arguments):
            total = add_fields(total, addend)
            others.append(other)
        return total, others

    def with_rows(self, picks: Sequence[Indices], function: Callable[[Matrix], Any]) -> Any:
        """``function`` of the rows that are picked from each block, once those are ``Rows``."""
        return function(stack(*self.map(take_rows, picks)))

    def followed_by(self, step: Callable[[Matrix], Matrix]) -> Source:
        """A source of other values, in blocks of the same shape and precision."""
        other = copy.copy(self)
        other._steps = (*self._steps, step)
        return other

    def with_columns(self, columns: Sequence[int]) -> Source:
        """A source of these columns of the blocks, as they are read."""
        parts = [partial(_columns_of, part, columns) for part in self.parts]
        return Source(parts, (self.shape[0], len(columns)), self.dtype)

    def converted(self, convert: Callable[[Matrix], Any]) -> Source:
        """A source whose blocks have been through ``convert``."""
        other = copy.copy(self)
        other._convert = convert
        return other

    def _each(self, function: Callable[..., Any], arguments: Sequence[Any] | None) -> Iterator[Any]:
        extras = repeat(()) if arguments is None else ((argument,) for argument in arguments)
        blocks = zip(self.blocks(), extras, strict=arguments is not None)
        return (function(block, *extra) for block, extra in blocks)


class InMemory(Source):
    def __init__(self, block: Any, like: Matrix) -> None:
        super().__init__([], like.shape, like.dtype)
        self.block = block

    def blocks(self) -> Iterator[Any]:
        yield self.block

    def followed_by(self, step: Callable[[Matrix], Matrix]) -> Source:
        block = check_matrix(step(self.block))
        return InMemory(block, block)

    def converted(self, convert: Callable[[Matrix], Any]) -> Source:
        return InMemory(convert(self.block), self)


def _columns_of(part: Part, columns: Sequence[int]) -> Iterator[Matrix]:
    return (check_matrix(block)[:, columns] for block in part() if block.shape[0])


def unchanged(block: Matrix) -> Matrix:
    return block


def after_steps(steps: Sequence[Callable[[Matrix], Matrix]], block: Data) -> Matrix:
    block = check_matrix(block)
    for step in steps:
        block = check_matrix(step(block))
    return block


def add_fields(total: Any, addend: Any) -> Any:
    return (
        addend
        if total is None
        else type(addend)(*(a + b for a, b in zip(total, addend, strict=True)))
    )


def take_rows(rows: Rows, picked: Indices) -> Matrix:
    return rows.matrix[picked]


def stack(*blocks: Matrix) -> Matrix:
    if len(blocks) == 1:
        return blocks[0]
    if any(map(sparse.issparse, blocks)):
        return sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
    return np.vstack(blocks)


def check_source(estimator: Any, X: Data, *, reset: bool) -> Source:
    """Any data as a source, checked against the estimator's width and feature names."""
    source = as_source(X)
    check_names(estimator, X, source.shape[1], reset=reset)
    return source


def as_source(X: Data) -> Source:
    library = type(X).__module__.partition(".")[0]
    if isinstance(X, Source):
        return X
    if library == "dask" and hasattr(X, "chunks"):
        from sparsom._data.dask_source import DaskSource

        return DaskSource.of_array(X)
    if library == "anndata" and hasattr(X, "obs"):
        return as_source(X.X)
    if (library in ("anndata", "h5py", "zarr") and not sparse.issparse(X)) or _is_mapped(X):
        return sliced(X, lambda: X)
    matrix = check_matrix(X)
    return InMemory(matrix, matrix)


def _is_mapped(X: Data) -> bool:
    """Whether it is a large array, or a large CSR matrix, in a memory-mapped file."""
    values = X.data if sparse.issparse(X) and X.format == "csr" else X
    if not isinstance(values, np.ndarray) or values.size <= BLOCK_VALUES:
        return False
    while isinstance(values, np.ndarray):
        values = values.base
    return isinstance(values, mmap.mmap)


def sliced(X: Any, reopen: Callable[[], Any]) -> Source:
    """Row ranges of something that reads only what is sliced from it."""
    if len(X.shape) != 2 or getattr(X, "format", "csr") != "csr":
        raise ValueError("Data on disk must be a 2D array or a CSR matrix, to be read by rows.")
    n_rows, width = X.shape
    if hasattr(X, "format"):
        starts = np.asarray(X.indptr if sparse.issparse(X) else X.group["indptr"])
        if len(starts) != n_rows + 1 or (np.diff(starts) < 0).any():
            raise ValueError("The sparse matrix is broken: its indptr does not fit its entries.")
        inner = np.searchsorted(starts, np.arange(BLOCK_VALUES, starts[-1], BLOCK_VALUES))
        edges = np.unique([0, *inner, n_rows]).tolist()
        ranges = list(map(slice, edges[:-1], edges[1:], strict=True))
    else:
        ranges = list(slices(n_rows, BLOCK_VALUES // max(width, 1)))
    return Source([partial(_read_range, reopen, rows) for rows in ranges], X.shape, X.dtype)


def _read_range(reopen: Callable[[], Any], rows: slice) -> Iterator[Matrix]:
    X = reopen()
    if not sparse.issparse(X):
        block = X[rows]
        yield block if sparse.issparse(block) else np.asanyarray(block)
        return
    # Views, where SciPy's slicing and its constructor would both copy.
    starts, block = (
        X.indptr[rows.start : rows.stop + 1],
        sparse.csr_array((rows.stop - rows.start, X.shape[1])),
    )
    block.data, block.indices = X.data[starts[0] : starts[-1]], X.indices[starts[0] : starts[-1]]
    block.indptr = starts - starts[0]
    yield block
