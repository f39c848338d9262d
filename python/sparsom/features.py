"""The features that set each class, cluster or unit apart."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sparsom._analysis.summaries import label_codes
from sparsom._data.columns import keep_columns, to_csr, used_columns
from sparsom._data.rows import with_values
from sparsom._data.validation import check_matrix, column_names
from sparsom._support import parameters as check
from sparsom._types import Array, Data, Indices


class Feature(NamedTuple):
    name: Any
    #: The share of the class's rows that have the feature, minus the share of all other rows.
    score: float
    #: The share of the class's rows that have it.
    share: float
    #: Maiorana's test: most of the class has a positive feature, or lacks a negative one.
    majority: bool


class ClassFeatures(NamedTuple):
    size: int
    positive: list[Feature]
    negative: list[Feature]


def class_features(
    X: Data, labels: Data, feature_names: Data = None, *, n_features: int = 10
) -> dict[Any, ClassFeatures]:
    """For each label, up to ``n_features`` positive and negative features, most telling first.

    A row has a feature if its value is neither zero nor missing. Features are named by
    ``feature_names``, else by the columns of a data frame, else by their index.
    """
    matrix, wanted = to_csr(check_matrix(X)), check.count("n_features", n_features)
    names = column_names(X) if feature_names is None else feature_names
    names = range(matrix.shape[1]) if names is None else np.asarray(names, dtype=object)
    n_rows = matrix.shape[0]
    if len(names) != matrix.shape[1] or np.shape(labels) != (n_rows,):
        raise ValueError(
            f"X has shape {matrix.shape}, so it needs as many labels and feature names, "
            f"not {np.shape(labels)} and {len(names)}."
        )
    classes, codes = label_codes(np.asarray(labels))
    codes[codes < 0] = len(classes)  # rows without a label count only as others
    sizes = np.bincount(codes)[: len(classes)]
    matrix = keep_columns(matrix, columns := used_columns(matrix))[0]
    present = with_values(matrix, (~np.isnan(matrix.data)).astype(np.int32))
    members = sparse.csr_array((np.ones(n_rows, dtype=np.int32), (codes, np.arange(n_rows))))
    inside = members @ present
    totals = inside.sum(axis=0)
    commonest, counts = np.argsort(-totals, kind="stable"), np.zeros(len(columns))

    def describe(features: Indices, size: int, sign: int) -> list[Feature]:
        shares = counts[features] / size
        scores = shares - (totals[features] - counts[features]) / max(n_rows - size, 1)
        best = _largest(sign * scores, features, wanted)
        found = zip(
            columns[features[best]].tolist(),
            scores[best].tolist(),
            shares[best].tolist(),
            strict=True,
        )
        return [
            Feature(names[at], score, share, sign * (share - 0.5) > 0) for at, score, share in found
        ]

    result = {}
    for code, (label, size) in enumerate(zip(classes.tolist(), sizes.tolist(), strict=True)):
        entries = slice(inside.indptr[code], inside.indptr[code + 1])
        own = inside.indices[entries]
        counts[own] = inside.data[entries]
        # Of the features that the class lacks altogether, only the commonest can rank.
        rivals = commonest[: len(own) + wanted]
        result[label] = ClassFeatures(size, describe(own, size, 1), describe(rivals, size, -1))
        counts[own] = 0
    return result


def _largest(scores: Array, features: Indices, count: int) -> Indices:
    """Where the largest positive scores are. The lowest feature wins a tie."""
    least = np.partition(scores, -count)[-count] if len(scores) > count else 0
    best = np.flatnonzero((scores > 0) & (scores >= least))
    return best[np.lexsort((features[best], -scores[best]))[:count]]
