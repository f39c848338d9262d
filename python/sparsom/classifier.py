"""A classifier on top of a map."""

from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from sparsom._analysis.summaries import label_counts
from sparsom._backends.choice import choose_backend
from sparsom._data.sources import check_source
from sparsom._data.validation import check_sample_weight
from sparsom._estimators.base import revising
from sparsom._estimators.settings import MapSettings
from sparsom._estimators.storage import Saveable
from sparsom._support.arithmetic import slices
from sparsom._types import Array, Data, Matrix
from sparsom.som import SOM

MOST_VOTERS = 16
#: A unit's vote grows with this power of the rows that it won.
EVIDENCE_POWER = 0.3


class SOMClassifier(ClassifierMixin, Saveable, MapSettings):  # type: ignore[misc]
    """Trains a map without the labels; then the nearest labelled units vote on each row.

    It takes the parameters of :class:`SOM`.

    Attributes
    ----------
    som_ : SOM
        The map.
    classes_ : array
        The labels, sorted.
    class_counts_ : sparse array of shape (units, classes)
        The weight of the training rows of each class that each unit won.
    """

    som_: SOM
    classes_: Array
    class_counts_: Matrix

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train the map, and count the classes in each unit."""
        with revising(self) as new:
            y = validate_data(new, y=y)
            source = check_source(new, X, reset=True)
            check_consistent_length(range(source.shape[0]), y)
            check_classification_targets(y)
            weights = check_sample_weight(sample_weight, len(y))
            new.classes_, codes = np.unique(y, return_inverse=True)
            new.som_ = som = SOM(**new.get_params()).fit(source, sample_weight=weights)
            units = som._counted_units(None)
            if not (units >= 0)[slice(None) if weights is None else weights > 0].any():
                units = som.labels_  # only blank rows: all are at unit 0
            new.class_counts_ = label_counts(
                units, som.grid_.n_units, codes, len(new.classes_), weights
            )
            if hasattr(new, "feature_names_in_"):
                som.feature_names_in_ = new.feature_names_in_
        return self

    def _check_loaded(self) -> None:
        if self.class_counts_.shape != (self.som_.grid_.n_units, len(self.classes_)):
            raise ValueError("its class counts do not fit its map")

    def predict_proba(self, X: Data) -> Array:
        """Each class's share of the vote, ``(rows, classes)``."""
        votes: Array = self._votes(X).toarray()
        return votes

    def predict(self, X: Data) -> Array:
        """The class with the most votes: always one of ``classes_``."""
        votes = self._votes(X)
        parts = slices(votes.shape[0], (1 << 20) // votes.shape[1])
        best = np.concatenate([votes[part].toarray().argmax(axis=1) for part in parts])
        return np.asarray(self.classes_[best])

    def _votes(self, X: Data) -> Matrix:
        check_is_fitted(self)
        source = check_source(self, X, reset=False)
        totals = self.class_counts_.sum(axis=1)
        labelled = int(np.count_nonzero(totals))
        # One unit more than the voters: a vote's weight falls to zero at that unit's distance.
        count = min(int(np.clip(labelled**0.5 / 1.6, 2, MOST_VOTERS)) + 1, labelled)
        codebook = self.som_._codebook.using(
            choose_backend(self.backend, self.n_threads, source.distributed)
        )
        distances, units = codebook.nearest_in(source, count, totals > 0)
        nearness = distances[:, -1:] - distances
        nearness[nearness[:, 0] == 0] = 1
        votes = (nearness / nearness[:, :1]) ** 2 * totals[units] ** EVIDENCE_POWER
        votes /= votes.sum(axis=1, keepdims=True) * totals[units]
        starts = np.arange(0, units.size + 1, count)
        by_unit = sparse.csr_array(
            (votes.ravel(), units.ravel(), starts), (len(units), len(totals))
        )
        return by_unit @ self.class_counts_
