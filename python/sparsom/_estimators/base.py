"""What every estimator with a network of units has in common."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from tqdm.auto import tqdm

from sparsom._analysis import scores
from sparsom._backends.choice import choose_backend
from sparsom._backends.seam import Backend
from sparsom._codebook.codebook import Codebook
from sparsom._data.columns import used_columns
from sparsom._data.sources import Source, check_source
from sparsom._data.validation import (
    check_data,
    check_matrix,
    check_names,
    check_sample_weight,
    column_names,
)
from sparsom._estimators.storage import Saveable, require_indices
from sparsom._support import parameters as check
from sparsom._support.arithmetic import joined
from sparsom._support.machine import require_memory
from sparsom._types import Array, Data, Indices, Matrix


def draft_of[Estimator](estimator: Estimator) -> Estimator:
    """A shallow copy. It is enough, as fitted attributes are replaced and never changed."""
    draft = object.__new__(type(estimator))
    vars(draft).update(vars(estimator))
    return draft


@contextmanager
def revising[Estimator](estimator: Estimator) -> Iterator[Estimator]:
    """A draft to fit. The estimator takes its changes in one step, and only if the block ends well.

    So a callback or another thread sees the old model or the new one, and a failure loses nothing.
    """
    before, draft = dict(vars(estimator)), draft_of(estimator)
    yield draft
    after = vars(draft)
    changed = {k: v for k, v in after.items() if k not in before or before[k] is not v}
    kept = {k: v for k, v in vars(estimator).items() if k in after or k not in before}
    estimator.__dict__ = kept | changed


def run_epochs(epochs: Iterable[float], total: int, verbose: bool) -> Array:
    """Drive a training loop, with a progress bar if wanted. Returns its errors."""
    if not verbose:
        return np.array(list(epochs))
    errors = []
    with tqdm(epochs, desc="Training", total=total, unit="epoch") as bar:
        for error in bar:
            errors.append(error)
            bar.set_postfix(error=f"{error:.4g}", refresh=False)
    return np.array(errors)


class NetworkEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Saveable):  # type: ignore[misc]
    backend: str
    n_threads: int | None
    init: Any
    labels_: Indices
    _codebook: Codebook

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __dir__(self) -> list[str]:
        """Notebooks read every attribute that is listed, so those that must be built are not."""
        built = self._codebook.is_one_array if "_codebook" in vars(self) else True
        names = (name for name in object.__dir__(self) if built or not name.endswith("codebook_"))
        return [name for name in names if hasattr(self, name)]

    def _backend_for(self, source: Source | None = None) -> Backend:
        return choose_backend(self.backend, self.n_threads, bool(source and source.distributed))

    def _check_fitted(self) -> None:
        if "_codebook" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _fitted(self, source: Source | None = None) -> Codebook:
        """The codebook, on the back end that the parameters now ask for."""
        self._check_fitted()
        return self._codebook.using(self._backend_for(source))

    def _searching(self, X: Data) -> tuple[Source, Codebook]:
        self._check_fitted()
        source = check_source(self, X, reset=False)
        return source, self._fitted(source)

    def _given_start(self, width: int) -> tuple[Matrix | None, Indices | None]:
        """``init`` and the columns that it uses, if it is an array."""
        if isinstance(self.init, str):
            return None, None
        if (names := column_names(self.init)) is not None:
            check_names(self, self.init, len(names), reset=False)
        given = check_matrix(self.init)
        return given, used_columns(given) if given.shape[1] == width else None

    @property
    def _n_features_out(self) -> int:
        self._check_fitted()
        return self._codebook.n_units

    @property
    def codebook_(self) -> Array:
        """The weights, ``(units, features)``, read-only. A sparse map builds them when asked."""
        return self._fitted().in_all_columns()

    @property
    def used_features_(self) -> Indices:
        """The columns that have weights. In all others, every unit is zero."""
        return self._fitted().layout.columns.copy()

    @property
    def used_codebook_(self) -> Array:
        """``codebook_[:, used_features_]``, without building ``codebook_``."""
        return self._fitted().dense().by_unit

    def _check_loaded(self) -> None:
        if self.n_features_in_ != self._codebook.layout.width:
            raise ValueError("its weights do not fit its number of features")
        require_indices(self.labels_, self._codebook.n_units, "labels")

    def _check(self, X: Data) -> Matrix:
        """For methods that need their rows in memory."""
        self._check_fitted()
        return check_data(self, X, reset=False)

    def fit_predict(
        self, X: Data, y: Any = None, sample_weight: Data = None, **arguments: Any
    ) -> Indices:
        """Fit, and return ``labels_``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            The training rows. NaN is a missing value.
        y : ignored
            Accepted for scikit-learn's pipelines.
        sample_weight : array-like of shape (rows,), default=None
            How much each row counts. None counts all alike.
        **arguments
            Other keywords of ``fit``.

        Returns
        -------
        labels : ndarray of shape (rows,)
            The index of each row's nearest unit.
        """
        self.fit(X, sample_weight=sample_weight, **arguments)
        return self.labels_

    def predict(self, X: Data) -> Indices:
        """Find each row's winner.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            Rows with the columns that ``fit`` saw.

        Returns
        -------
        units : ndarray of shape (rows,)
            The index of each row's nearest unit. A row with no value, or under the cosine only
            zeros, is blank and gets 0.
        """
        source, codebook = self._searching(X)
        return joined(source.map(codebook.winners))

    def kneighbors(self, X: Data, n_neighbors: int = 5) -> tuple[Array, Indices]:
        """Find each row's nearest units.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            Rows with the columns that ``fit`` saw.
        n_neighbors : int, default=5
            How many to find. At most the number of units.

        Returns
        -------
        distances : ndarray of shape (rows, n_neighbors)
            The distances to them, nearest first.
        units : ndarray of shape (rows, n_neighbors)
            Their indices, in the same order.
        """
        source, codebook = self._searching(X)
        count = check.count("n_neighbors", n_neighbors, codebook.n_units)
        distances, units = codebook.nearest_in(source, count)
        return distances.astype(codebook.dtype), units

    def transform(self, X: Data) -> Array:
        """The distance from every row to every unit. A result too large for memory is refused.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            Rows with the columns that ``fit`` saw.

        Returns
        -------
        distances : ndarray of shape (rows, units)
            Euclidean distances, or under the cosine, 1 minus the cosine.
        """
        source, codebook = self._searching(X)
        require_memory(
            source.shape[0] * codebook.n_units * codebook.dtype.itemsize,
            f"A table of distances from {source.shape[0]:,} rows to {codebook.n_units:,} units",
            "Pass fewer rows at a time, or use kneighbors.",
        )
        return joined(source.map(codebook.distances))

    def _winners_and_distances(self, X: Data) -> tuple[Array, Indices]:
        """``(distances, units)``, where a blank row's distance is NaN."""
        source, codebook = self._searching(X)
        found = source.map(partial(scores.winners_and_distances, codebook))
        return joined([distances for distances, _ in found]), joined([units for _, units in found])

    def quantization_error(self, X: Data, sample_weight: Data = None) -> float:
        """The mean distance from the rows to their winners.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            Rows with the columns that ``fit`` saw.
        sample_weight : array-like of shape (rows,), default=None
            How much each row counts. None counts all alike.

        Returns
        -------
        error : float
            Lower is better. Blank rows are left out.
        """
        distances = self._winners_and_distances(X)[0]
        return scores.mean_of_scored(distances, check_sample_weight(sample_weight, len(distances)))

    def score(self, X: Data, y: Any = None, sample_weight: Data = None) -> float:
        """Minus the quantization error, so that higher is better.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            Rows with the columns that ``fit`` saw.
        y : ignored
            Accepted for scikit-learn's pipelines.
        sample_weight : array-like of shape (rows,), default=None
            How much each row counts. None counts all alike.

        Returns
        -------
        score : float
            ``-quantization_error(X, sample_weight)``.
        """
        return -self.quantization_error(X, sample_weight)
