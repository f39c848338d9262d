"""A set of units: their weights, and searches among them on either back end."""

from functools import cached_property
from typing import Any, cast

import numpy as np

from sparsom._data.columns import keep_columns
from sparsom._data.rows import Rows, check_magnitude, slices, squared_lengths
from sparsom._engines.base import Engine
from sparsom._engines.numpy_engine import NumpyEngine
from sparsom._engines.rust_engine import RustEngine
from sparsom._native import GROUP
from sparsom._support import parameters as check
from sparsom._support.machine import require_memory, thread_count
from sparsom._types import Array, Indices, Matrix, Metric
from sparsom.reference.search import inverse

_CACHE_LINE = 64
#: Norms, scores and other scratch space. It matters only for huge maps of narrow data.
_WORKING_BYTES_PER_UNIT = 1000


def _allocate_lines(n_features: int, n_units: int, dtype: np.dtype[Any]) -> Array:
    """Zeros of shape ``(features, padded units)``, each line starting on a cache line.

    NumPy allocates them, because its large arrays get huge pages.
    """
    padded = -(-n_units // GROUP) * GROUP
    # Lines a large power of two apart would compete for the same few cache sets.
    pitch = padded + GROUP * (padded % (8 * GROUP) == 0)
    require_memory(
        pitch * (n_features * dtype.itemsize + _WORKING_BYTES_PER_UNIT),
        f"A codebook of {n_units:,} units by {n_features:,} used columns in {dtype}",
        "Use fewer units or fewer columns" + (", or float32 data." if dtype == "f8" else "."),
    )
    block = np.zeros(n_features * pitch + _CACHE_LINE, dtype=dtype)
    start = -block.ctypes.data % _CACHE_LINE // dtype.itemsize
    return block[start : start + n_features * pitch].reshape(n_features, pitch)[:, :padded]


class Network:
    """Holds weights only for ``columns``. In every other column, all units are zero."""

    def __init__(
        self, n_units: int, columns: Indices, width: int, dtype: np.dtype[Any], metric: Metric
    ) -> None:
        self.columns, self.width, self.metric = columns, width, metric
        self._lines = _allocate_lines(len(columns), n_units, dtype)
        #: ``(units, len(columns))``. Write to it only before an engine has read it.
        self.weights: Array = self._lines[:, :n_units].T
        self._engine: tuple[str, Engine] | None = None

    @classmethod
    def holding(cls, weights: Array, columns: Indices, width: int, metric: Metric) -> "Network":
        network = cls(len(weights), columns, width, weights.dtype, metric)
        network.weights[:] = weights
        return network

    def widened(self, columns: Indices) -> "Network":
        """A copy that also has weights, at zero, for these columns."""
        places = np.searchsorted(self.columns, columns)
        is_new = self.columns.take(places, mode="clip") != columns
        columns = np.insert(self.columns, places[is_new], columns[is_new])
        network = Network(self.n_units, columns, self.width, self.dtype, self.metric)
        network._lines[np.searchsorted(columns, self.columns)] = self._lines
        return network

    def __reduce__(self) -> tuple[Any, ...]:
        return Network.holding, (self.weights, self.columns, self.width, self.metric)

    @property
    def n_units(self) -> int:
        return len(self.weights)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.weights.dtype

    @cached_property
    def codebook(self) -> Array:
        """The weights in all columns. Read-only, as searches remember their norms."""
        if len(self.columns) == self.width:
            full = self.weights.view()
        else:
            require_memory(
                self.width * self.n_units * self.dtype.itemsize,
                f"codebook_ with all {self.width:,} columns",
                "used_codebook_ holds the same weights, for the columns in used_features_.",
            )
            full = np.zeros((self.n_units, self.width), dtype=self.dtype, order="F")
            full.T[self.columns] = self.weights.T
        full.flags.writeable = False
        return full

    def snapshot(self, engine: Engine) -> "Network":
        """A copy of a network that ``engine`` is in the middle of training."""
        copy = self.widened(self.columns)
        engine.apply_pending(copy._lines)
        return copy

    def new_engine(self, backend: Any) -> Engine:
        if callable(backend):  # how verify() gets between the loop and the kernels
            return cast(Engine, backend(self))
        if check.choice("backend", backend, "rust", "numpy") == "rust":
            return RustEngine(self._lines, self.n_units, self.metric)
        return NumpyEngine(self.weights, self.metric)

    def engine(self, backend: Any, n_threads: int | None) -> Engine:
        if self._engine is None or self._engine[0] != backend:
            self._engine = backend, self.new_engine(backend)
        self._engine[1].n_threads = thread_count(n_threads)
        return self._engine[1]

    def rows(self, matrix: Matrix) -> Rows:
        return self._split(matrix)[0]

    def _split(self, matrix: Matrix) -> tuple[Rows, Matrix | None]:
        inside, outside = keep_columns(matrix, self.columns)
        if outside is not None:
            check_magnitude(outside, self.dtype)
        return Rows.of(inside, self.dtype), outside

    def nearest(
        self, engine: Engine, matrix: Matrix, count: int, eligible: Array | None = None
    ) -> tuple[Array, Indices]:
        rows, outside = self._split(matrix)
        distances, units = engine.nearest(rows, count, eligible)
        return self._add_outside(distances, rows, outside), units

    def distances(self, engine: Engine, matrix: Matrix) -> Array:
        rows, outside = self._split(matrix)
        return self._add_outside(engine.distances(rows), rows, outside)

    def _add_outside(self, distances: Array, rows: Rows, outside: Matrix | None) -> Array:
        """A row's values in columns without weights change its distances, but not their order."""
        if outside is None:
            return distances
        for part in slices(len(rows), 4096):
            extra, block = squared_lengths(outside[part])[:, None], distances[part]
            if self.metric == "euclidean":
                block[:] = np.sqrt(np.square(block, dtype=np.float64) + extra)
            else:
                inside = squared_lengths(rows.matrix[part])[:, None]
                block += (1 - block) * (1 - np.sqrt(inside * inverse(inside + extra)))
        return distances
