"""The readout that needs no fit: a row's nearest labelled units vote with their classes."""

import numpy as np
from scipy import sparse

from sparsom._codebook.codebook import Codebook
from sparsom._data.sources import Source
from sparsom._types import Matrix

MOST_VOTERS = 16
#: A unit's vote grows with this power of the rows that it won.
EVIDENCE_POWER = 0.3


def unit_votes(codebook: Codebook, source: Source, class_counts: Matrix) -> Matrix:
    """Sparse ``(rows, units)``. Times ``class_counts``, it is each class's share of the vote."""
    totals = class_counts.sum(axis=1)
    labelled = int(np.count_nonzero(totals))
    # One unit more than the voters: a vote's weight falls to zero at that unit's distance.
    count = min(int(np.clip(labelled**0.5 / 1.6, 2, MOST_VOTERS)) + 1, labelled)
    distances, units = codebook.nearest_in(source, count, totals > 0)
    nearness = distances[:, -1:] - distances
    nearness[nearness[:, 0] == 0] = 1
    votes = (nearness / nearness[:, :1]) ** 2 * totals[units] ** EVIDENCE_POWER
    votes /= votes.sum(axis=1, keepdims=True) * totals[units]
    starts = np.arange(0, units.size + 1, count)
    return sparse.csr_array((votes.ravel(), units.ravel(), starts), (len(units), len(totals)))
