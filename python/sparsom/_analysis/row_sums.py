"""Adds up training rows whose groups are known, without a search."""

from functools import partial

import numpy as np

from sparsom._backends.structures import Assignment, UnitSums
from sparsom._codebook.codebook import Codebook
from sparsom._data.rows import Rows
from sparsom._data.training_set import TrainingSet
from sparsom._types import Array, Indices


def sums_by_group(
    codebook: Codebook, data: TrainingSet, groups: Indices, n_groups: int, weights: Array | None
) -> UnitSums:
    """The rows as the codebook's metric scales them."""
    weights = np.ones(data.n_rows) if weights is None else weights
    blocks = (np.split(values, data.starts[1:-1]) for values in (groups, weights))
    assignments = [Assignment(n_groups, *pair) for pair in zip(*blocks, strict=True)]
    won: UnitSums = data.source.add_up(partial(_of_block, codebook), assignments)[0]
    return won


def _of_block(codebook: Codebook, rows: Rows, assignment: Assignment) -> tuple[UnitSums, None]:
    return codebook.backend.unit_sums(rows, assignment, codebook.metric), None
