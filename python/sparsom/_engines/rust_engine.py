"""Runs the Rust kernels."""

import os
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from sparsom import _native
from sparsom._data.rows import Rows, aligned, native_rows
from sparsom._engines.base import LastUpdate, Steps, Update
from sparsom._types import Array, Indices, Matrix, Metric
from sparsom.grid import Neighborhood
from sparsom.reference import UnitSums

_BEST_SIMD = _native.simd_levels()[0]


def simd_level() -> str:
    """The instruction set in use: the CPU's best, unless ``SPARSOM_SIMD`` names another."""
    return os.environ.get("SPARSOM_SIMD") or _BEST_SIMD


def _topology(neighborhood: Neighborhood) -> tuple[Any, ...]:
    grid = neighborhood.grid
    shape = (grid.rows, grid.cols, grid.hexagonal, grid.toroidal)
    return (*shape, neighborhood.bubble, neighborhood.sigma_ratio)


class RustEngine:
    n_threads = 1

    def __init__(self, lines: Array, n_units: int, metric: Metric) -> None:
        kind = _native.Codebook32 if lines.dtype == np.float32 else _native.Codebook64
        self._codebook = kind(lines, n_units, metric == "cosine")
        self._shape = (n_units, len(lines))
        self._dtype = lines.dtype

    @cached_property
    def _no_gaps(self) -> Matrix:
        return sparse.csr_array(self._shape)

    @property
    def _runner(self) -> tuple[int, str]:
        return self.n_threads, simd_level()

    def spread(self, plane: Array, places: Array) -> None:
        self._codebook.spread(self._runner, list(aligned(plane)), list(places))

    def nearest(self, rows: Rows, count: int, eligible: Array | None) -> tuple[Array, Indices]:
        found, units = self._codebook.nearest(
            self._runner, rows.native, (count, True), eligible, None
        )
        return found.reshape(-1, count), units.reshape(-1, count)

    def winners(self, rows: Rows, last: LastUpdate | None = None) -> tuple[Array, Indices]:
        before = last and (
            *map(aligned, last[:2]),
            _topology(last.update.neighborhood),
            last.update.radius,
            aligned(last.totals),
        )
        return self._codebook.nearest(self._runner, rows.native, (1, False), None, before)

    def distances(self, rows: Rows) -> Array:
        result = np.empty((len(rows), self._shape[0]), dtype=self._dtype)
        self._codebook.distances(self._runner, rows.native, result.reshape(-1))
        return result

    def unit_sums(self, rows: Rows, winners: Indices, sample_weight: Array | None) -> UnitSums:
        def add_up(gaps: bool) -> tuple[Matrix, Array]:
            values, columns, starts, counts = self._codebook.unit_sums(
                self._runner, rows.native, winners, aligned(sample_weight), gaps
            )
            # SciPy would widen the columns to match the starts.
            starts = starts.astype(np.int32) if len(values) < 2**31 else starts
            return sparse.csr_array((values, columns, starts), shape=self._shape), counts

        gaps = add_up(gaps=True)[0] if rows.has_missing else self._no_gaps
        return UnitSums(*add_up(gaps=False), gaps)

    def batch_update(self, won: UnitSums, update: Update) -> Array:
        gaps = native_rows(won.gaps, True) if won.gaps.nnz else None
        sums = (native_rows(won.sums, True), gaps, aligned(won.counts))
        reach = (_topology(update.neighborhood), update.radius)
        return self._codebook.batch_update(
            self._runner, sums, reach, update.inertia, update.next_search
        )

    def online_steps(self, rows: Rows, steps: Steps) -> float:
        data = (rows.native, steps.plain)
        rule = steps.rule if isinstance(steps.rule, int) else _topology(steps.rule)
        return self._codebook.online_steps(self._runner, data, steps[:3], rule)

    def apply_pending(self, lines: Array) -> None:
        self._codebook.apply_pending(self._runner, lines)

    def settle(self) -> None:
        self._codebook.settle(self._runner)
