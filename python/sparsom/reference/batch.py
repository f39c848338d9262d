"""Batch training (Melka & Mariage, 2017).

An epoch finds each row's winner ``c_i``, then moves every unit to a weighted mean of the rows:

    w_k = sum_i h(c_i, k) x_i / n_k        n_k = sum_i h(c_i, k)

Rows with one winner share their ``h``, so they can be added up first.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsom._types import Array, Indices, Matrix, Metric
from sparsom.reference.search import inverse, split_missing, unit_length

#: A total below this is too near underflow to divide by, and counts as no row at all.
FAINT = 1e-280


class UnitSums(NamedTuple):
    """All that an update needs to know about the rows. Sums over parts of the data add up."""

    sums: Matrix  #: (units, features), sparse: the sum of the rows that each unit won
    counts: Array  #: (units,): how many rows that is
    gaps: Matrix  #: (units, features), sparse: how many of them miss each feature


def unit_sums(
    X: Matrix, winners: Indices, n_units: int, sample_weight: Array, metric: Metric = "euclidean"
) -> UnitSums:
    """Add up the rows by winner. A row of weight ``v`` counts as ``v`` copies."""
    X, missing = split_missing(X)
    if metric == "cosine":
        sample_weight = sample_weight * (abs(X).sum(axis=1) > 0)  # no direction, no training
        X = unit_length(X)
    rows = np.arange(len(winners))
    won = sparse.csr_array((sample_weight, (winners, rows)), shape=(n_units, len(rows)))
    return UnitSums(sparse.csr_array(won @ X), won @ np.ones(len(rows)), won @ missing)


def batch_update(
    codebook: Array, won: UnitSums, influence: Array, inertia: Array
) -> tuple[Array, Array]:
    """Move each unit to the mean of the rows, weighted by its nearness to their winners.

    ``influence[c, k]`` is ``h(c, k)``. The old weights count as ``inertia`` rows, which is 0
    unless a stream is being continued. Returns the new codebook and ``n_k``.
    """
    sums = influence.T @ won.sums + inertia[:, None] * codebook
    totals = influence.T @ won.counts + inertia
    per_feature = totals[:, None]
    if won.gaps.nnz:
        per_feature = influence.T @ (won.counts[:, None] - won.gaps) + inertia[:, None]
    reached = per_feature > FAINT  # a unit that no row reaches stays put
    return np.divide(sums, per_feature, out=codebook.copy(), where=reached), totals


def leave_one_out(
    distances: Array, own_part: Array, totals: Array, lengths: Array, metric: Metric = "euclidean"
) -> Array:
    """The distances from each row to the units as they would be without that row.

    A row is part of the units around its last winner, so it attracts itself. ``own_part[i, k]``
    is the ``h(c_i, k)`` that it had in the last update, and ``lengths`` are those of the means
    that the update gave. The cap of one half lets outliers and small data sets settle.
    """
    share = np.minimum(own_part * inverse(np.where(totals > FAINT, totals, 0)), 0.5)
    if metric == "euclidean":
        return np.asarray(distances / (1 - share))
    # Taking out share * x shortens the mean along x, and leaves its part across x.
    along = lengths * (1 - distances) - share
    across = lengths * np.sqrt(distances * (2 - distances))
    left = np.maximum(np.hypot(along, across), 1e-3 * share)  # mere rounding has no direction
    return np.where(share > 0, 1 - along * inverse(left), distances)
