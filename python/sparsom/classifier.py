"""A classifier on top of a map."""

from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from sparsom._data.rows import slices
from sparsom._data.validation import check_sample_weight
from sparsom._model.estimator import all_or_nothing
from sparsom._model.search import Searcher
from sparsom._model.settings import MapSettings
from sparsom._model.storage import Saveable
from sparsom._model.summaries import label_counts
from sparsom._sources.local import check_source
from sparsom._types import Array, Data, Matrix
from sparsom.som import SOM

MOST_VOTERS = 16
#: A unit's say grows with this power of the rows that it won.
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

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train the map, and count the classes in each unit."""
        with all_or_nothing(self):
            y = validate_data(self, y=y)
            source = check_source(self, X, reset=True)
            check_consistent_length(range(source.shape[0]), y)
            check_classification_targets(y)
            weights = check_sample_weight(sample_weight, len(y))
            self.classes_, codes = np.unique(y, return_inverse=True)
            self.som_ = som = SOM(**self.get_params()).fit(source, sample_weight=weights)
            self.class_counts_ = label_counts(
                som.labels_, som.grid_.n_units, codes, len(self.classes_), weights
            )
            if hasattr(self, "feature_names_in_"):
                som.feature_names_in_ = self.feature_names_in_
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
        # One unit more than the voters, whose distance is where the say ends.
        count = min(int(np.clip(labelled**0.5 / 1.6, 2, MOST_VOTERS)) + 1, labelled)
        searcher = Searcher.on(source, self.som_._fitted, self)
        distances, units = searcher.nearest_in(source, count, totals > 0)
        nearness = distances[:, -1:] - distances
        nearness[nearness[:, 0] == 0] = 1
        say = (nearness / nearness[:, :1]) ** 2 * totals[units] ** EVIDENCE_POWER
        say /= say.sum(axis=1, keepdims=True) * totals[units]
        starts = np.arange(0, units.size + 1, count)
        by_unit = sparse.csr_array((say.ravel(), units.ravel(), starts), (len(units), len(totals)))
        return by_unit @ self.class_counts_
