"""Runs the Rust kernels."""

import os
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sparsom import _native
from sparsom._backends.seam import Backend
from sparsom._backends.structures import (
    Assignment,
    Found,
    Leads,
    Query,
    Reach,
    Steps,
    UnitSums,
    Update,
)
from sparsom._backends.weights import (
    WORKING_BYTES_PER_UNIT,
    DenseWeights,
    Plane,
    SparseWeights,
    Weights,
)
from sparsom._data.rows import NativeRows, Rows, aligned, native_rows
from sparsom._metric import Metric
from sparsom._support.arithmetic import slices
from sparsom._support.machine import require_memory
from sparsom._types import Array, Indices, Matrix

_BEST_SIMD = _native.simd_levels()[0]
#: To search the sparse form, the kernels write out at most this many weights for each sum.
_WEIGHTS_PER_SUM = 16
#: Online steps in float64 copy this many rows at a time.
_WIDENED_ROWS = 2048


def simd_level() -> str:
    """The instruction set in use: the CPU's best, unless ``SPARSOM_SIMD`` names another."""
    return os.environ.get("SPARSOM_SIMD") or _BEST_SIMD


class _NativeSums(NamedTuple):
    sums: NativeRows
    counts: Array
    gaps: NativeRows


class _NativeLayer(NamedTuple):
    won: _NativeSums
    reach: Reach
    factors: Array


class _NativeUpdate(NamedTuple):
    won: _NativeSums
    reach: Reach
    inertia: Array


class _NativeWeights(NamedTuple):
    stored: Array | list[_NativeLayer]
    plane: Plane | None
    n_units: int
    n_features: int
    dtype: np.dtype[Any]
    metric: Metric


class _Pair(NamedTuple):
    rows: NativeRows
    known_by_feature: NativeRows


@dataclass(frozen=True)
class RustBackend(Backend):
    """The kernels take it as their first argument, for its ``n_threads`` and ``simd``."""

    n_threads: int

    @property
    def simd(self) -> str:
        return simd_level()

    def nearest(self, weights: Weights, rows: Rows, query: Query) -> Found:
        if (last := query.leave_one_out) is not None:
            last = last._replace(
                winners=aligned(last.winners, np.int64),
                sample_weight=aligned(last.sample_weight),
                totals=aligned(last.totals),
            )
            query = query._replace(leave_one_out=last)
        if (leads := query.leads) is not None:
            query = query._replace(
                leads=leads._replace(units=aligned(leads.units, np.int64).ravel())
            )
        codebook = _codebook(weights) if leads is None else _unchecked_codebook(weights)
        found = codebook.nearest(self, rows.native, query)
        distances, units = (
            found[name].reshape(-1, query.n_nearest) for name in ("distances", "units")
        )
        return Found(distances, units, found["strategy"])

    def nearest_windows(
        self, weights: DenseWeights, points: Array, windows: Leads, count: int
    ) -> Found:
        leads = windows._replace(units=aligned(windows.units, np.int64).ravel())
        found = _native.nearest_windows(self, weights, aligned(points).ravel(), leads, count)
        distances, units = (found[name].reshape(-1, count) for name in ("distances", "units"))
        return Found(distances, units, found["strategy"])

    def distances(self, weights: Weights, rows: Rows) -> Array:
        return _codebook(weights).distances(self, rows.native).reshape(len(rows), -1)

    def norms(self, weights: Weights) -> Array:
        return _codebook(weights).norms(self)

    def write_features(self, weights: SparseWeights, first: int, out: DenseWeights) -> None:
        _codebook(weights).write_features(self, first, out)

    def unit_weights(self, weights: SparseWeights, units: Indices) -> Matrix:
        if len(units) > 4096:  # the kernel would end the process if its result did not fit
            sample = self.unit_weights(weights, units[:: len(units) // 64])
            size = 36 * sample.nnz * len(units) / sample.shape[0]
            advice = "Use fewer units, or more epochs."
            require_memory(size, f"Writing out {len(units):,} units", advice)
        found = _codebook(weights).write_units(self, aligned(units, np.int64))
        return _csr((len(units), weights.n_features), **found)

    def spread(self, weights: DenseWeights, plane: Plane) -> None:
        _native.spread(self, weights, Plane(*map(aligned, plane)))

    def unit_sums(self, rows: Rows, assignment: Assignment, metric: Metric) -> UnitSums:
        n_units, winners, sample_weight = assignment
        given = (rows.native, Assignment(n_units, winners, aligned(sample_weight)), metric)
        shape, won = (n_units, rows.matrix.shape[1]), _native.unit_sums(self, *given, gaps=False)
        if rows.has_missing:
            gaps = _csr(shape, **_native.unit_sums(self, *given, gaps=True)["sums"])
        else:
            gaps = _no_gaps(shape)
        return UnitSums(_csr(shape, **won["sums"]), won["counts"], gaps)

    def smooth(self, values: Array, reach: Reach) -> Array:
        smoothed = np.array(values, dtype=np.float64, order="C")
        _native.smooth(self, smoothed, reach)
        return smoothed

    def batch_update(self, weights: DenseWeights, update: Update) -> Array:
        won, reach, inertia = update
        return _native.batch_update(self, weights, _NativeUpdate(_native_sums(won), reach, inertia))

    def normalize(self, weights: DenseWeights) -> None:
        _native.normalize(self, weights)

    def online_run(self, weights: DenseWeights) -> RustOnlineRun:
        return RustOnlineRun(self, weights)

    def similarities(self, rows: Matrix, known: Matrix, kept: int, divisor: float | None) -> Matrix:
        shape = (rows.shape[0], known.shape[0])
        pair = _Pair(native_rows(rows, True), native_rows(sparse.csr_array(known.T), True))
        starts = np.zeros(shape[0] + 1, dtype=np.int64)
        _native.count_similar(self, pair, starts[1:])
        np.cumsum(starts.clip(max=kept), out=starts)
        require_room_for_similarities(starts[-1], rows.dtype)
        values, columns = np.empty(starts[-1], rows.dtype), np.empty(starts[-1], np.int32)
        _native.fill_similar(self, pair, divisor, NativeRows(values, starts, columns, *shape, True))
        return _csr(shape, values, columns, starts)


class RustOnlineRun:
    def __init__(self, backend: RustBackend, weights: DenseWeights) -> None:
        self._backend, self._stored, self._trainer = backend, weights, _native.OnlineTrainer()

    def take_steps(self, rows: Rows, steps: Steps) -> float:
        if steps.widened:
            return self._take_in_float64(rows, steps._replace(widened=False))
        return self._trainer.take_steps(self._backend, self._stored, rows.native, steps)

    def write_true_weights(self, weights: DenseWeights) -> None:
        self._trainer.write_true_weights(self._backend, weights)

    def _take_in_float64(self, rows: Rows, steps: Steps) -> float:
        stored, error = self._stored, 0.0
        self.write_true_weights(stored)
        self._trainer = _native.OnlineTrainer()
        wide = DenseWeights.zeros(stored.n_units, stored.n_features, np.dtype("f8"), stored.metric)
        wide.by_feature[:] = stored.by_feature
        run = RustOnlineRun(self._backend, wide)
        for part in slices(len(steps.order), _WIDENED_ROWS):
            some = steps.part(np.arange(part.start, part.stop))
            shown = replace(rows, matrix=rows.matrix[some.order].astype(wide.dtype))
            error += run.take_steps(shown, some._replace(order=np.arange(len(shown))))
        run.write_true_weights(wide)
        stored.by_feature[:] = wide.by_feature
        return error


def require_room_for_similarities(entries: float, dtype: np.dtype[Any]) -> None:
    require_memory(
        entries * (dtype.itemsize + (4 if entries < 2**31 else 12)),
        f"A similarity matrix of about {entries:,.0f} entries",
        "Set n_neighbors, or drop the most common features.",
    )


def _codebook(weights: Weights) -> _native.Codebook:
    """For kernels that arrange the sparse form by feature."""
    if isinstance(weights, SparseWeights) and "has room" not in weights.cache:
        _require_room_to_search(weights)
        weights.cache["has room"] = True
    return _unchecked_codebook(weights)


def _unchecked_codebook(weights: Weights) -> _native.Codebook:
    if "rust" not in weights.cache:
        about = (weights.n_units, weights.n_features, weights.dtype, weights.metric)
        if isinstance(weights, DenseWeights):
            plane = weights.plane and Plane(*map(aligned, weights.plane))
            native = _NativeWeights(weights.by_feature, plane, *about)
        else:
            layers = [
                _NativeLayer(_native_sums(won), reach, aligned(factors))
                for won, reach, factors in weights.layers
            ]
            native = _NativeWeights(layers, None, *about)
        weights.cache["rust"] = _native.Codebook(native)
    codebook: _native.Codebook = weights.cache["rust"]
    return codebook


def _require_room_to_search(weights: SparseWeights) -> None:
    """Rust would abort where NumPy raises. Features with gaps are always written out."""
    n_units, n_sums = weights.n_units, sum(layer.won.sums.nnz for layer in weights.layers)
    gaps = [layer.won.gaps.indices for layer in weights.layers if layer.won.gaps.nnz]
    with_gaps = len(np.unique(np.concatenate(gaps))) if gaps else 0
    written = min(_WEIGHTS_PER_SUM * n_sums + n_units * with_gaps, n_units * weights.n_features)
    require_memory(
        written * weights.dtype.itemsize + 16 * n_sums + n_units * WORKING_BYTES_PER_UNIT,
        f"Searching a map of {n_units:,} units",
        "Use fewer units or fewer columns.",
    )


def _native_sums(won: UnitSums) -> _NativeSums:
    return _NativeSums(
        native_rows(won.sums, True), aligned(won.counts), native_rows(won.gaps, True)
    )


def _csr(shape: tuple[int, int], data: Array, indices: Indices, indptr: Indices) -> Matrix:
    # SciPy would widen the indices to match the starts.
    indptr = indptr.astype(np.int32) if len(data) < 2**31 else indptr
    return sparse.csr_array((data, indices, indptr), shape=shape)


@lru_cache(maxsize=4)
def _no_gaps(shape: tuple[int, int]) -> Matrix:
    """Making it anew would be a good part of a small map's epoch."""
    return sparse.csr_array(shape)
