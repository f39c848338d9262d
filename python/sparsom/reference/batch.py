"""Batch training (Melka & Mariage, 2017).

An epoch finds each row's winner ``c_i``, then moves every unit to a weighted mean of the rows:

    w_k = sum_i h(c_i, k) x_i / n_k        n_k = sum_i h(c_i, k)

Rows with one winner share their ``h``, so they can be added up first.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsom.reference.basics import FAINT, Array, Indices, Matrix, split_missing
from sparsom.reference.metric import prepare, trains


class UnitSums(NamedTuple):
    """All that an update needs to know about the rows. Sums over parts of the data add up."""

    sums: Matrix  #: (units, features), sparse: the sum of the rows that each unit won
    counts: Array  #: (units,): how many rows that is
    gaps: Matrix  #: (units, features), sparse: how many of them miss each feature


def unit_sums(
    X: Matrix, winners: Indices, n_units: int, sample_weight: Array, metric: str = "euclidean"
) -> UnitSums:
    """Add up the rows by winner. A row of weight ``v`` counts as ``v`` copies."""
    X, missing = split_missing(X)
    X, sample_weight = prepare(X, metric), sample_weight * trains(X, metric)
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
