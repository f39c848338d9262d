"""How far rows are from the bulk of a map's training rows.

The distance to the winner misses outliers that have units of their own. So the measure is the
mean distance to the nearest tenth of the training rows, each standing at its unit's mean.
"""

from itertools import count
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsom._analysis.imputation import with_gaps_in
from sparsom._analysis.row_sums import sums_by_group
from sparsom._analysis.unit_geometry import weights_of
from sparsom._codebook.codebook import Codebook
from sparsom._data.blanks import blank_rows
from sparsom._data.rows import scale_rows, values_of, with_values
from sparsom._data.training_set import TrainingSet
from sparsom._metric import Metric
from sparsom._support.arithmetic import inverse, slices
from sparsom._training.batch import sums_and_error
from sparsom._training.trainer import finished
from sparsom._types import Array, Indices, Matrix
from sparsom.grid import Grid

NEAREST_SHARE = 0.1
#: With only one, a new row would lose its best group, and a training row merely its own.
DISCOUNTED_GROUPS = 2
#: Tukey's fence lies this many interquartile ranges beyond the quartile.
FENCE = 1.5
#: Every row is measured against every group, so near units of a huge map share one.
_MOST_GROUPS_IF_HUGE = 1200
_DISTANCES_AT_ONCE = 1 << 20


class Groups(NamedTuple):
    """The training rows, grouped by winner. Units without rows have no group."""

    #: Unlike the units, these are not smoothed, so a row is part of only one.
    means: Codebook
    #: The weight of each group's rows.
    sizes: Array
    #: The largest share that one row has in each mean.
    pulls: Array


def group_rows(codebook: Codebook, grid: Grid, data: TrainingSet, winners: Indices) -> Groups:
    if codebook.is_huge:
        coarser = (grid.coarser(stride) for stride in count(2))
        coarse = next(one for one in coarser if one.n_units <= _MOST_GROUPS_IF_HUGE)
        winners, middles = grid.units_on(coarse)[winners], coarse.units_on(grid)
        won = sums_by_group(codebook, data, winners, coarse.n_units, data.sample_weight)
    else:
        won, middles = sums_and_error(codebook, data)[0], np.arange(grid.n_units)
    units = np.flatnonzero(won.counts > 0)
    sums, sizes, gaps = won.sums[units], won.counts[units], won.gaps[units].tocoo()
    means = scale_rows(sums, 1 / sizes)
    if gaps.nnz:
        # Each feature is a mean over the rows that have it. If none has, the unit knows best.
        at = groups, features = gaps.coords
        having = sizes[groups] - gaps.data
        values, lacking = sums[at] * inverse(having), having <= 1e-9 * sizes[groups]
        columns = codebook.layout.columns[features[lacking]]
        values[lacking] = codebook.at(middles[units[groups[lacking]]], columns)
        means = means + sparse.csr_array((values - means[at], at), shape=means.shape)
    weights = weights_of(means if data.is_sparse else means.toarray(), codebook)
    # As in leave-one-out training, a weight above 1 stands for copies, of which one is taken out.
    heaviest = np.zeros(len(middles))
    np.maximum.at(heaviest, winners, 1 if data.sample_weight is None else data.sample_weight)
    pulls = (heaviest[units].clip(max=1) / sizes).clip(max=1)
    return Groups(finished(weights, codebook.layout, codebook.backend), sizes, pulls)


def remoteness(groups: Groups, unseen: Indices, matrix: Matrix) -> Array:
    """Each row's mean distance to the nearest tenth of the training rows; NaN for a blank row."""
    means, result = groups.means, np.zeros(matrix.shape[0])
    for part in slices(len(result), _DISTANCES_AT_ONCE // means.n_units):
        rows = with_gaps_in(matrix[part], unseen)
        found = _walk(groups, means.distances(rows))
        found = means.metric.completed(found, _share_present(rows, unseen))
        found[blank_rows(rows, means.metric)] = np.nan
        result[part] = found
    return result


def _walk(groups: Groups, distances: Array) -> Array:
    """Go outward over the groups until they hold enough rows, and average the distances."""
    wanted = NEAREST_SHARE * groups.sizes.sum()
    enough = np.searchsorted(np.cumsum(np.sort(groups.sizes)), wanted) + 1
    order = np.argsort(distances, axis=1)[:, : max(enough, DISCOUNTED_GROUPS + 1)]
    nearest = np.take_along_axis(distances, order, axis=1).astype(np.float64)
    # Any row may be part of a mean that is near it. So the first few count as no nearer than the
    # next, unless they would be so even if the row were half of them, or as much as any row is.
    few = min(DISCOUNTED_GROUPS, nearest.shape[1] - 1)
    pulls, next_one = groups.pulls[order[:, :few]].clip(min=0.5), nearest[:, few, None]
    without = groups.means.metric.lengthened(nearest[:, :few], inverse(1 - pulls))
    nearest[:, :few] = np.where(pulls < 1, np.minimum(without, next_one), next_one)
    sizes = groups.sizes[order]
    taken = np.diff(np.cumsum(sizes, axis=1).clip(max=wanted), axis=1, prepend=0)
    return np.asarray((taken / wanted * nearest).sum(axis=1))


def _share_present(matrix: Matrix, unseen: Indices) -> Array:
    """Of the columns that training saw."""
    gaps = with_values(matrix, np.isnan(values_of(matrix)))
    missing = gaps.sum(axis=1) - (gaps[:, unseen].sum(axis=1) if len(unseen) else 0)
    return np.asarray(1 - missing / max(matrix.shape[1] - len(unseen), 1))


def threshold(scores: Array, weights: Array | None, share: float | None, metric: Metric) -> float:
    """The score that this share of the rows falls below; without a share, Tukey's lower fence."""
    weights = np.ones(len(scores)) if weights is None else weights
    counted = ~np.isnan(scores) & (weights > 0)
    if share is not None:
        return float(_quantiles(scores[counted], weights[counted], np.array([share]))[0])
    low, high = _quantiles(scores[counted], weights[counted], np.array([0.25, 0.75]))
    return -metric.fence(-float(high), -float(low), FENCE)


def _quantiles(values: Array, weights: Array, shares: Array) -> Array:
    """What ``np.quantile`` gives if each value is repeated by its weight."""
    order = np.argsort(values)
    ends = np.cumsum(weights[order] / min(weights.mean(), 1))
    place, beyond = np.divmod(shares * (ends[-1] - 1), 1)
    low, high = values[order].take(np.searchsorted(ends, [place, place + 1], "right"), mode="clip")
    return np.asarray(low + beyond * (high - low))
