"""The readout that needs no fit: a row's nearest labelled units vote with their classes."""

from functools import partial

import numpy as np
from scipy import sparse

from sparsom._analysis.unit_geometry import weights_of
from sparsom._codebook.codebook import Codebook
from sparsom._data.sources import Source
from sparsom._support.arithmetic import joined
from sparsom._types import Array, Indices, Matrix

MOST_VOTERS = 16
#: A unit's vote grows with this power of the rows that it won.
EVIDENCE_POWER = 0.3
#: Up to this many labelled units of a huge map are searched as a map of their own.
_MOST_APART = 20_000


def unit_votes(codebook: Codebook, source: Source, class_counts: Matrix) -> Matrix:
    """Sparse ``(rows, units)``. Times ``class_counts``, it is each class's share of the vote."""
    totals = class_counts.sum(axis=1)
    labelled = int(np.count_nonzero(totals))
    # One unit more than the voters: a vote's weight falls to zero at that unit's distance.
    count = min(int(np.clip(labelled**0.5 / 1.6, 2, MOST_VOTERS)) + 1, labelled)
    distances, units = _voters(codebook, source, count, totals > 0)
    nearness = distances[:, -1:] - distances
    nearness[nearness[:, 0] == 0] = 1
    votes = (nearness / nearness[:, :1]) ** 2 * totals[units] ** EVIDENCE_POWER
    votes /= votes.sum(axis=1, keepdims=True) * totals[units]
    starts = np.arange(0, units.size + 1, units.shape[1])
    return sparse.csr_array((votes.ravel(), units.ravel(), starts), (len(units), len(totals)))


def _voters(
    codebook: Codebook, source: Source, count: int, labelled: Array
) -> tuple[Array, Indices]:
    """``(distances, units)`` of each row's nearest labelled units."""
    units = np.flatnonzero(labelled)
    if codebook.is_huge and len(units) <= _MOST_APART:
        weights = weights_of(codebook.as_rows(units), codebook).read_only()
        apart = Codebook(weights, codebook.layout, codebook.backend)
        distances, places = apart.nearest_in(source, count)
        return distances, units[places]
    if codebook.most_found_quickly == codebook.n_units:
        return codebook.nearest_in(source, count, labelled)
    found = source.map(partial(_labelled_among_nearest, codebook, labelled))
    return joined([distances for distances, _ in found]), joined([units for _, units in found])


def _labelled_among_nearest(
    codebook: Codebook, labelled: Array, matrix: Matrix
) -> tuple[Array, Indices]:
    """Those that a quick search finds. Only a row for which it finds none is searched in full."""
    count = codebook.most_found_quickly
    distances, units = codebook.nearest(matrix, count)
    if len(lost := np.flatnonzero(~labelled[units].any(axis=1))):
        distances[lost], units[lost] = codebook.nearest(matrix[lost], count, labelled)
    # In place of an unlabelled unit, the best voter is repeated at the distance that has no vote.
    is_voter = labelled[units]
    best = np.take_along_axis(units, is_voter.argmax(axis=1)[:, None], axis=1)
    distances, units = (
        np.where(is_voter, distances, distances[:, -1:]),
        np.where(is_voter, units, best),
    )
    order = np.argsort(distances, axis=1, kind="stable")
    return np.take_along_axis(distances, order, 1), np.take_along_axis(units, order, 1)
