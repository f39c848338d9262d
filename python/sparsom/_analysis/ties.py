"""How rows tie units together (after Tasdemir & Merenyi, 2009).

Distances between units mislead: empty units lie between clusters, and a map puts more units where
there are more rows. But a row that is about as near to several units ties them together.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsom._backends.structures import Query
from sparsom._codebook.codebook import Codebook
from sparsom._data.rows import Rows
from sparsom._data.training_set import TrainingSet
from sparsom._support.arithmetic import evenly_spread, inverse, joined
from sparsom._types import Array, Indices, Matrix
from sparsom.grid import Grid

#: A row remembers this many units, and is shared among the first few of them that have rows.
_UNITS_FOUND, _UNITS_SHARING = 6, 5
#: A map keeps the nearest units of about this many rows for each unit, and of at most twice that.
_ROWS_PER_UNIT = 16
#: A unit's tie with itself loses this many rows, up to this share of it. Otherwise a few odd rows
#: would pass for a cluster.
_OWN_ROWS_IGNORED, _OWN_SHARE_IGNORED = 8, 0.9
#: A unit's own width is at most these shares of its rows' spread and of their gaps.
_WIDTH_PER_SPREAD, _WIDTH_PER_GAP = 2, 0.15
#: Up to this many times as many rows as are kept, one search finds every row's runners-up.
_SEARCHED_WHOLE = 3


class Ties(NamedTuple):
    #: ``(some rows, a few)``: their nearest units, nearest first, and the distances to those.
    units: Indices
    distances: Array
    #: ``(units,)``: how many rows each unit won, sampled or not. A row of mean weight counts 1.
    rows: Array

    def followed_by(self, later: Ties) -> Ties:
        kept = slice(-2 * _ROWS_PER_UNIT * len(self.rows), None)
        units, distances = (np.vstack(pair)[kept] for pair in zip(self[:2], later[:2], strict=True))
        return Ties(units, distances, self.rows + later.rows)

    def rows_of_tied_units(self) -> Array:
        """``rows``, with 0 for a unit that none of the remembered rows is at."""
        return np.where(np.bincount(self.units[:, 0], minlength=len(self.rows)), self.rows, 0)


def label_rows(codebook: Codebook, grid: Grid, data: TrainingSet) -> tuple[Indices, Ties]:
    """Each row's winner, and the ties among the units of the map's overview, from one pass."""
    quota, (pooled, pools) = (
        max(_ROWS_PER_UNIT / (len(data.starts) - 1), 2),
        codebook.overview(grid),
    )
    label = partial(_label_block, codebook, pooled, pools, quota)
    found = data.source.map(label, data.weights_by_block())
    labels, units, distances = (joined(list(parts)) for parts in zip(*found, strict=True))
    rows = np.bincount(pools[labels], data.sample_weight, pooled.n_units)
    return labels, Ties(units, distances, rows * (data.n_weighted / data.total_weight))


def _label_block(
    codebook: Codebook,
    pooled: Codebook,
    pools: Indices,
    quota: float,
    rows: Rows,
    sample_weight: Array | None,
) -> tuple[Indices, Indices, Array]:
    n_units = pooled.n_units
    query = Query(min(_UNITS_FOUND, n_units))
    if n_units == codebook.n_units and len(rows) <= _SEARCHED_WHOLE * quota * n_units:
        distances, units, _ = codebook.search(rows, query)
        winners = units[:, 0].copy()
        if sample_weight is not None or len(rows) > quota * n_units:
            picked = _some_of_each_unit(winners, sample_weight, quota)
            distances, units = distances[picked], units[picked]
    else:
        # Runners-up cost more than a winner does, so among many rows only the kept ones get them.
        winners = codebook.winners_of_rows(rows)
        picked = _some_of_each_unit(pools[winners], sample_weight, quota)
        distances, units, _ = pooled.search(rows.take(picked), query)
    return winners, units.astype(np.min_scalar_type(n_units)), distances.astype(codebook.dtype)


def _some_of_each_unit(winners: Indices, sample_weight: Array | None, quota: float) -> Indices:
    """About ``quota`` rows with weight from each unit, spread evenly and without chance."""
    rows = None if sample_weight is None else np.flatnonzero(sample_weight)
    winners = winners if rows is None else winners[rows]
    limits = ((quota * inverse(np.bincount(winners))).clip(max=1) * (2**32 - 1)).astype(np.uint32)
    picked = np.flatnonzero(evenly_spread(len(winners)) <= limits.take(winners))
    return picked if rows is None else rows[picked]


def tie_graph(ties: Ties, codebook: Codebook) -> Matrix:
    """``Z'Z``, where ``Z[i, k]`` is unit ``k``'s share of row ``i``. It is ``(units, units)``."""
    n_units, units = codebook.n_units, ties.units.astype(np.intp)
    weights = (ties.rows * inverse(np.bincount(units[:, 0], minlength=n_units)))[units[:, 0]]
    separation = codebook.metric.separation(ties.distances.astype(np.float64))
    gaps = separation - separation[:, :1]
    shares = ties.rows_of_tied_units()[units] > 0
    shares &= shares.cumsum(axis=1) <= _UNITS_SHARING
    shares = shares * np.exp(-gaps / _widths(separation, gaps, units[:, 0], weights)[:, None])
    shares *= (np.sqrt(weights) * inverse(shares.sum(axis=1)))[:, None]
    starts = np.arange(0, units.size + 1, units.shape[1])
    by_row = sparse.csr_array((shares.ravel(), units.ravel(), starts), (len(units), n_units))
    graph = sparse.csr_array(by_row.T @ by_row)
    return graph - sparse.diags_array(
        np.minimum(_OWN_SHARE_IGNORED * graph.diagonal(), _OWN_ROWS_IGNORED)
    )


def _widths(separation: Array, gaps: Array, winners: Indices, weights: Array) -> Array:
    """For each row, the gap over which its shares fall by ``e``.

    It is the mean gap from a winner to the next two units, which one far row must not decide.
    """
    own = gaps[:, 1:3].mean(axis=1)
    typical = np.average(own.clip(max=np.quantile(own, 0.99)), weights=weights)
    # Where units are few and far between, that would break a cluster up. So a unit may have a
    # width of its own, as far as the spread of its rows bears it out.
    per_row = inverse(np.bincount(winners))
    local_gaps, spreads = (np.bincount(winners, of) * per_row for of in (own, separation[:, 0]))
    local = np.minimum(_WIDTH_PER_GAP * local_gaps, _WIDTH_PER_SPREAD * spreads)[winners]
    return np.asarray(np.maximum(typical, local).clip(1e-100 * gaps.max() + 1e-300))
