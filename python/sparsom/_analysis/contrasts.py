"""What sets groups of rows apart: which terms they have, or which columns are high or low."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sparsom._analysis.groups import group_sizes, group_sums
from sparsom._data.columns import keep_columns, to_csr, used_columns
from sparsom._data.rows import check_magnitude, density, to_dense, with_values
from sparsom._support.arithmetic import inverse, slices
from sparsom._types import Array, Indices, Matrix

#: From this share of non-zeros on, that a row has a feature may say little.
_TABLE_DENSITY = 0.35
#: A mean is unusual from this many of its column's standard deviations on.
_UNUSUAL = 0.25
_VALUES_AT_ONCE = 1 << 20


class Feature(NamedTuple):
    """One feature that sets a class apart.

    Attributes
    ----------
    name : str or int
        The name of its column, or else the index.
    score : float
        The share of the class's rows that have the feature, minus the share of all other rows.
        By means: the class's mean minus that of all other rows, in standard deviations.
    share : float
        The share of the class's rows that have it. By means: that are above the column's mean.
    majority : bool
        Maiorana's test: most of the class has a positive feature, or lacks a negative one.

    Examples
    --------
    >>> from sparsom import class_features
    >>> counts = [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> found = class_features(counts, ["sport", "sport", "food", "food"], ["goal", "soup"])
    >>> found["sport"].positive[0]
    Feature(name='goal', score=1.0, share=1.0, majority=True)
    """

    name: Any
    score: float
    share: float
    majority: bool


class ClassFeatures(NamedTuple):
    """What ``sparsom.class_features`` says of one class.

    Attributes
    ----------
    size : int
        The number of its rows.
    positive : list of Feature
        The features that are commoner or higher in it than in other rows, most telling first.
    negative : list of Feature
        Those that are rarer or lower.

    Examples
    --------
    >>> from sparsom import class_features
    >>> counts = [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> found = class_features(counts, ["sport", "sport", "food", "food"], ["goal", "soup"])
    >>> size, positive, negative = found["sport"]
    >>> size, positive[0].name, negative[0].name
    (2, 'goal', 'soup')
    """

    size: int
    positive: list[Feature]
    negative: list[Feature]


def is_table(matrix: Matrix) -> bool:
    return density(matrix) >= _TABLE_DENSITY


def needs_means(matrix: Matrix) -> bool:
    """Whether it is a table with a column that most rows have, in different amounts."""
    if not is_table(matrix):
        return False
    for part in slices(matrix.shape[1], _VALUES_AT_ONCE // matrix.shape[0]):
        block = to_dense(matrix[:, part])
        amounts = np.where(block == 0, np.nan, block)
        is_common = (~np.isnan(amounts)).sum(axis=0) > (block == 0).sum(axis=0)
        if (is_common & (np.fmin.reduce(amounts) < np.fmax.reduce(amounts))).any():
            return True
    return False


class Tally(NamedTuple):
    """All that contrasts need to know of the rows. Its last group holds those of no other."""

    sizes: Indices
    #: The columns in which any row has a value.
    columns: Indices
    #: ``(groups, columns)``: the rows that have the feature, or by means that do not miss it.
    counts: Matrix
    #: By means: the sums of the standardized values, and the rows above the column's mean.
    sums: Array | None = None
    above: Array | None = None

    @classmethod
    def of(cls, matrix: Matrix, groups: Indices, n_groups: int, by_means: bool) -> Tally:
        groups, n_groups = np.where(groups < 0, n_groups, groups), n_groups + 1
        sizes = group_sizes(groups, n_groups)
        if not by_means:
            matrix = to_csr(matrix)
            matrix = keep_columns(matrix, columns := used_columns(matrix))[0]
            present = with_values(matrix, (~np.isnan(matrix.data)).astype(np.int32))
            return cls(sizes, columns, group_sums(present, groups, n_groups))
        check_magnitude(matrix, np.dtype(np.float64))
        matrix = keep_columns(matrix, columns := used_columns(matrix))[0]
        matrix = matrix.tocsc() if sparse.issparse(matrix) else matrix
        totals = np.zeros((3, n_groups, len(columns)))
        for part in slices(len(columns), _VALUES_AT_ONCE // len(groups)):
            values, known = _standardized(
                np.ascontiguousarray(to_dense(matrix[:, part]), np.float64)
            )
            totals[..., part] = [
                group_sums(v, groups, n_groups) for v in (known, values, values > 0)
            ]
        return cls(sizes, columns, *totals)

    @property
    def by_means(self) -> bool:
        return self.sums is not None

    def pooled(self, pools: Indices, n_pools: int) -> Tally:
        """The tally of larger groups. ``pools`` has the one that each present group joins."""
        pools = np.append(pools, n_pools)
        parts = (
            None if part is None else group_sums(part, pools, n_pools + 1) for part in self[2:]
        )
        sizes = np.bincount(pools, self.sizes, n_pools + 1).astype(np.int64)
        return Tally(sizes, self.columns, *parts)

    def contrasts(self, count: int) -> list[ClassFeatures]:
        """Features are named by their column."""
        return _by_means(self, count) if self.by_means else _by_presence(self, count)


def contrasts(
    matrix: Matrix, groups: Indices, n_groups: int, count: int, by_means: bool
) -> list[ClassFeatures]:
    """Features are named by their column. Rows of group -1 count only as others."""
    return Tally.of(matrix, groups, n_groups, by_means).contrasts(count)


def _by_presence(tally: Tally, count: int) -> list[ClassFeatures]:
    columns, inside, n_rows = tally.columns, tally.counts, int(tally.sizes.sum())
    totals = inside.sum(axis=0)
    commonest, counts = np.argsort(-totals, kind="stable"), np.zeros(len(columns))

    def best(features: Indices, size: int, sign: int) -> list[Feature]:
        shares = counts[features] / size
        scores = shares - (totals[features] - counts[features]) / max(n_rows - size, 1)
        return _most_telling(columns[features], scores, shares, sign, count)

    result = []
    for group, size in enumerate(tally.sizes[:-1].tolist()):
        if not size:
            result.append(ClassFeatures(0, [], []))
            continue
        entries = slice(inside.indptr[group], inside.indptr[group + 1])
        own = inside.indices[entries]
        counts[own] = inside.data[entries]
        # Of the features that the group lacks altogether, only the commonest can rank.
        rivals = commonest[: len(own) + count]
        result.append(ClassFeatures(size, best(own, size, 1), best(rivals, size, -1)))
        counts[own] = 0
    return result


def _by_means(tally: Tally, count: int) -> list[ClassFeatures]:
    inside, n_known = tally.counts, tally.counts.sum(axis=0)
    # A centred column sums to zero, so the other rows sum to minus the group's sum.
    scores = tally.sums * n_known * inverse(inside * (n_known - inside))
    scores[abs(scores) < _UNUSUAL] = 0
    shares = tally.above / np.maximum(inside, 1)
    return [
        ClassFeatures(
            size,
            *(
                _most_telling(tally.columns, scores[at], shares[at], sign, count)
                for sign in (1, -1)
            ),
        )
        for at, size in enumerate(tally.sizes[:-1].tolist())
    ]


def _standardized(block: Array) -> tuple[Array, Array]:
    """With 0 for a missing value; and which values are not missing."""
    known = ~np.isnan(block)
    per_value = inverse(known.sum(axis=0))
    # Taking off the minimum first makes a constant column exactly zero.
    shifted = np.where(known, block - np.fmin.reduce(block), 0)
    centered = np.where(known, shifted - shifted.sum(axis=0) * per_value, 0)
    return centered * inverse(np.sqrt(np.square(centered).sum(axis=0) * per_value)), known


def _most_telling(
    columns: Indices, scores: Array, shares: Array, sign: int, count: int
) -> list[Feature]:
    """The largest scores of this sign. The lowest column wins a tie."""
    signed = sign * scores
    least = np.partition(signed, -count)[-count] if len(signed) > count else 0
    best = np.flatnonzero((signed > 0) & (signed >= least))
    best = best[np.lexsort((columns[best], -signed[best]))[:count]]
    found = zip(columns[best].tolist(), scores[best].tolist(), shares[best].tolist(), strict=True)
    return [Feature(at, score, share, sign * (share - 0.5) > 0) for at, score, share in found]
