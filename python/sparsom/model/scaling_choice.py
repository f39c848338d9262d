"""Chooses how the columns of training data are scaled. ``docs/data.md`` gives the reasons."""

import re
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsom._data.rows import check_magnitude, to_dense, values_of, with_values
from sparsom._data.sources import Source, as_source, stack
from sparsom._support import parameters as check
from sparsom._support.arithmetic import inverse, joined
from sparsom._support.machine import require_memory
from sparsom._types import Array, Matrix
from sparsom.io.columns import find_group, listed
from sparsom.io.dataset import (
    AFFORDABLE_SIZE,
    SIZE_PER_VALUE,
    Dataset,
    is_mostly_empty,
    level_spans,
)
from sparsom.model.scaling import Scaling, row_totals

#: A row's category counts as this many standard deviations of a column of numbers.
CATEGORY_WEIGHT = 0.5
#: Any columns whose spreads are within this factor may as well share a unit.
_ALIKE = 2
#: So may a series of columns within this one. It has this many, or more if their names differ.
_ALIKE_IN_A_SERIES, _SERIES, _WIDE = 8, 8, 64
_SAMPLE_VALUES = 1 << 20
#: For each column: the moments and their sums, and the result.
_SCALING_BYTES = 80


class Moments(NamedTuple):
    """By column, of the values that are not missing."""

    n_values: Array
    mean: Array
    #: The sum of the squared differences from the mean.
    scatter: Array

    def joined(self, other: Moments) -> Moments:
        count, gap = self.n_values + other.n_values, other.mean - self.mean
        share = other.n_values * inverse(count)
        between = gap**2 * self.n_values * share
        return Moments(count, self.mean + gap * share, self.scatter + other.scatter + between)

    @property
    def spread(self) -> Array:
        """The standard deviation, or 0 where it is mere rounding."""
        spread = np.sqrt(self.scatter * inverse(self.n_values))
        return np.asarray(np.where(spread > 1e-12 * abs(self.mean), spread, 0))


def choose_scaling(
    data: Dataset, standardize: bool | None, weights: Mapping[str, float]
) -> Scaling:
    """``standardize=None`` leaves that to the data."""
    source, width, scaling = as_source(data.X), data.X.shape[1], Scaling()
    if data.measure == "counts" and standardize is not False:
        totals = joined(source.map(row_totals))
        scaling = Scaling(depth=float(np.median(totals[totals > 0])) if totals.any() else 1.0)
        source = source.followed_by(scaling.apply) if standardize else source
    spans = level_spans(data.recipe.get("levels") or {}, width)
    n_numbers = min((span.start for span in spans.values()), default=width)
    if standardize is None:
        standardize = data.measure == "unknown" and _units_differ(data, source, n_numbers)
    if not (standardize or weights or 0 < n_numbers < width):
        return scaling

    _check_width(data.X)
    center, scale = np.zeros(width), np.ones(width)
    if standardize or spans:
        mean, spread = _moments(source, is_centered=not sparse.issparse(data.X))
        typical = 1.0 if standardize or not spread[:n_numbers].any() else _rms(spread[:n_numbers])
        scale[n_numbers:] = 1 / (typical * CATEGORY_WEIGHT)
        if standardize:
            center[:n_numbers] = mean[:n_numbers]
            scale[:n_numbers] = np.where(spread > 0, spread, 1)[:n_numbers]
    return Scaling(center, scale / _factors(data, weights), scaling.depth, standardize)


def _rms(spreads: Array) -> float:
    return float(np.sqrt(np.mean(spreads[spreads > 0] ** 2)))


def _check_width(X: Matrix) -> None:
    width, advice = X.shape[1], "Drop the unused columns, or do not standardize."
    if sparse.issparse(X) and is_mostly_empty(width, X.nnz):
        raise ValueError(
            f"cannot standardize {width:,} columns that hold only {X.nnz:,} values. Above "
            f"{AFFORDABLE_SIZE:,} columns, there must be a value for every {SIZE_PER_VALUE}. "
            + advice
        )
    require_memory(_SCALING_BYTES * width, f"Standardizing {width:,} columns", advice)


def _factors(data: Dataset, weights: Mapping[str, float]) -> Array:
    """A weight for each feature. That of a column of categories goes to each of them."""
    factors = np.ones(data.X.shape[1])
    if not weights:
        return factors
    names = data.recipe.get("numbers") if data.feature_names is None else data.feature_names
    if names is None:
        names = [f"column {at}" for at in range(len(factors))]  # as profiles name them
    places: dict[str, int | slice] = {name: at for at, name in enumerate(names)}
    for name, span in level_spans(data.recipe.get("levels") or {}, len(factors)).items():
        places[name] = span
    for group, weight in weights.items():
        try:
            columns = find_group(list(places), str(group), True)
        except ValueError:
            raise ValueError(
                f"A weight is given for {group!r}, which is none of the features "
                f"{listed(list(names))}."
            ) from None
        chosen = np.zeros(len(factors), dtype=bool)
        for name in columns:
            chosen[places[name]] = True
        factors[chosen] *= check.positive(f"the weight of {group!r}", weight)
    return factors


def _moments(source: Source, is_centered: bool) -> tuple[Array, Array]:
    """Each column's centre and spread. Sparse rows are not centred, so that they stay sparse."""
    found = source.map(_moments_of_block)
    total = found[0][0]
    for moments, _ in found[1:]:
        total = total.joined(moments)
    return total.mean * (is_centered and not any(is_sparse for _, is_sparse in found)), total.spread


def _moments_of_block(block: Matrix) -> tuple[Moments, bool]:
    check_magnitude(block, np.dtype(np.float64))
    values = values_of(block)
    gaps = np.isnan(values)

    def totals(of: Array) -> Array:
        return np.asarray(with_values(block, of).sum(axis=0, dtype=np.float64))

    count = block.shape[0] - totals(gaps)
    mean = totals(np.where(gaps, 0, values) if gaps.any() else values) * inverse(count)
    differences = values - (mean[block.indices] if sparse.issparse(block) else mean)
    differences[gaps] = 0
    scatter = totals(np.square(differences, out=differences))
    if sparse.issparse(block):
        scatter += (count - totals(~gaps)) * mean**2
    return Moments(count, mean, scatter), sparse.issparse(block)


def _units_differ(data: Dataset, source: Source, n_numbers: int) -> bool:
    names = [] if data.feature_names is None else list(map(str, data.feature_names[:n_numbers]))
    if n_numbers < 2 or _names_share_a_unit(names):
        return False
    step = source.shape[0] * source.shape[1] // _SAMPLE_VALUES + 1
    picks = source.map(partial(_dense_sample, min(step, source.shape[0] // 50 + 1) | 1))
    if any(pick is None for pick in picks):
        return False  # sparse rows are counts or weights of terms
    sample = stack(*picks)[:, :n_numbers].astype(np.float64)
    moments = _moments_of_block(sample)[0]
    varies = moments.spread > 0
    if not varies.any() or np.ptp(np.log(moments.spread[varies])) <= np.log(_ALIKE):
        return False
    is_series = len({re.sub(r"\d+", "", name) for name in names}) <= 1
    if n_numbers < (_SERIES if is_series else _WIDE):
        return True
    return not (_are_components(moments) or _have_similar_deviations(sample[:, varies]))


def _dense_sample(step: int, block: Matrix) -> Array | None:
    return None if sparse.issparse(block) else to_dense(block[::step])


def _names_share_a_unit(names: list[str]) -> bool:
    """Wavelengths and years do, and so do names that all end in "(cm)"."""
    if not names or names[0] in ("0", "1"):
        return False
    units = {"".join(re.findall(r"[(\[][^()\[\]]+[)\]]$", name)) for name in names}
    is_axis = all(re.fullmatch(r"[A-Za-z]?\d{3,}([.,]\d+)? ?[A-Za-z]{0,3}", name) for name in names)
    return (is_axis and not re.match(r"\D?00", names[0])) or (len(units) == 1 and units != {""})


def _are_components(moments: Moments) -> bool:
    """Principal components have no mean, and come in the order of their spread."""
    spread = moments.spread
    is_centered = (abs(moments.mean) <= 0.2 * spread).mean() > 0.8
    return bool(is_centered and (spread[1:] <= 1.15 * spread[:-1]).all())


def _have_similar_deviations(sample: Array) -> bool:
    """A pixel at the edge seldom changes, but when it does, by about as much as the others."""
    swings = abs(sample - np.nanmedian(sample, axis=0))
    moved = swings > 0
    typical = np.where(moved, swings, 0).sum(axis=0) / moved.sum(axis=0)
    low, high = np.quantile(typical, 0.1), typical.max()
    return bool(high <= _ALIKE_IN_A_SERIES * low)
