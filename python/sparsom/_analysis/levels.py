"""Rounding non-zero values to a few levels. Zeros stay zero."""

from numbers import Integral
from typing import Any

import numpy as np

from sparsom._support import parameters as check
from sparsom._support.arithmetic import slices
from sparsom._types import Array

MOST_LEVELS = 2**16


def choose_levels(levels: Any, values: Array) -> Array:
    """The given levels, sorted; or for a count, that many fitted to ``values``."""
    if isinstance(levels, Integral):
        return _k_means(values[np.abs(values) > 0], check.count("levels", levels, MOST_LEVELS))
    given = np.asarray(levels)
    if (
        given.ndim != 1
        or given.dtype.kind not in "iuf"
        or not (len(given) and np.isfinite(given).all())
    ):
        raise ValueError(f"levels must be None, a count or a sequence of numbers, not {levels!r}.")
    return np.unique(given.astype(np.float64))


def _k_means(values: Array, count: int) -> Array:
    """Lloyd's steps on sorted values, where each costs only a search for the borders."""
    values = np.sort(values).astype(np.float64)
    gaps = np.diff(values)
    if np.count_nonzero(gaps) < count:
        return np.unique(values) if len(values) else np.zeros(1)
    # The best levels are spaced like the cube root of the density, so start there.
    spacing = np.append(0, np.cumsum(gaps ** (2 / 3)))
    levels = np.interp((np.arange(count) + 0.5) / count * spacing[-1], spacing, values)
    sums = np.append(0, np.cumsum(values))
    for _ in range(50):
        borders = np.searchsorted(values, (levels[1:] + levels[:-1]) / 2)
        borders = np.concatenate([[0], borders, [len(values)]])
        sizes = np.diff(borders)
        np.divide(np.diff(sums[borders]), sizes, out=levels, where=sizes > 0)
    return np.unique(levels)


def round_to_levels(values: Array, levels: Array) -> None:
    """In place, for a one-dimensional array. NaN stays NaN."""
    borders = (levels[1:] + levels[:-1]) / 2
    for part in slices(len(values), 1 << 18):
        block = values[part]
        np.copyto(block, levels[np.searchsorted(borders, block)], where=np.abs(block) > 0)
