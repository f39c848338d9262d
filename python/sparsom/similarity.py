"""Similarity space: each row becomes its similarities to the training rows."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from sparsom._analysis.levels import choose_levels, round_to_levels
from sparsom._backends.choice import choose_backend
from sparsom._backends.rust_backend import require_room_for_similarities
from sparsom._data.columns import keep_columns, to_csr, used_columns
from sparsom._data.rows import check_magnitude
from sparsom._data.validation import check_data
from sparsom._estimators.base import revising
from sparsom._estimators.storage import Saveable
from sparsom._support import parameters as check
from sparsom._types import Array, Data, Indices, Matrix

#: The size of the result, and its levels, are estimated from about this many rows.
SAMPLE_ROWS = 128


class MinSimilarity(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Saveable, BaseEstimator):  # type: ignore[misc]
    """``S[i, j] = sum_f min(x[i, f], x[j, f])`` against the training rows, as a CSR array.

    Parameters
    ----------
    normalize : {"row", "max"} or None, default="row"
        Scale each row to sum to 1, or everything by the largest training similarity.
    n_neighbors : int or None, default=None
        Keep only each row's largest entries, before scaling. None keeps all.
    levels : int, sequence of float or None, default=None
        Round the non-zeros to this many fitted levels, or to these.
    backend : {"rust", "numpy"}, default="rust"
        As for ``SOM``.
    n_threads : int or None, default=None
        As for ``SOM``.

    Attributes
    ----------
    training_rows_ : sparse array of shape (training rows, used features)
        The training data, in the columns ``used_features_``. A saved model contains it.
    used_features_ : ndarray of shape (used features,)
        The columns that are kept. In all others, every training row is zero.
    levels_ : ndarray or None
        The levels in use.
    n_features_in_ : int
        The number of columns that ``fit`` saw.
    feature_names_in_ : ndarray of shape (features,)
        Their names. Only after a data frame whose column names are all text.
    column_keys_ : list of str
        Their names, as text. Only after a data frame with other names, such as integers.

    Examples
    --------
    >>> from sparsom import MinSimilarity
    >>> counts = [[2, 1, 0], [1, 1, 0], [0, 0, 4]]
    >>> MinSimilarity(normalize=None).fit_transform(counts).toarray()
    array([[3., 2., 0.],
           [2., 2., 0.],
           [0., 0., 4.]], dtype=float32)
    """

    training_rows_: Matrix
    used_features_: Indices
    levels_: Array | None

    def __init__(
        self,
        *,
        normalize: str | None = "row",
        n_neighbors: int | None = None,
        levels: Any = None,
        backend: str = "rust",
        n_threads: int | None = None,
    ) -> None:
        self.normalize = normalize
        self.n_neighbors = n_neighbors
        self.levels = levels
        self.backend = backend
        self.n_threads = n_threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return int(self.training_rows_.shape[0])

    def _check_loaded(self) -> None:
        if self.training_rows_.shape[1] != len(self.used_features_):
            raise ValueError("its rows do not fit their columns")

    def fit(self, X: Data, y: Any = None) -> Self:
        """Remember the rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            The training rows: counts or other values that are neither negative nor missing.
        y : ignored
            Accepted for scikit-learn's pipelines.

        Returns
        -------
        self : MinSimilarity
            The fitted transformer.
        """
        with revising(self) as new:
            matrix = new._check(X, reset=True)
            new.used_features_ = used_columns(matrix)
            new.training_rows_ = rows = keep_columns(matrix, new.used_features_)[0].copy()
            new._settings()
            new.levels_ = None
            if new.levels is not None:
                new.levels_ = choose_levels(new.levels, new._similarities(_sample(rows)).data)
        return self

    def transform(self, X: Data) -> Matrix:
        """Compare rows with the training rows. A result too large for memory is refused.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            Rows with the columns that ``fit`` saw, and no negative or missing value.

        Returns
        -------
        similarities : CSR array of shape (rows, training rows)
            After ``n_neighbors``, ``normalize`` and ``levels``, in that order.
        """
        check_is_fitted(self)
        rows = keep_columns(self._check(X, reset=False), self.used_features_)[0]
        result = self._similarities(rows.astype(self.training_rows_.dtype, copy=False))
        if self.levels_ is not None:
            round_to_levels(result.data, self.levels_)
        return result

    def _check(self, X: Data, *, reset: bool) -> Matrix:
        matrix = to_csr(check_data(self, X, reset=reset))
        if check_magnitude(matrix, matrix.dtype if reset else self.training_rows_.dtype)[1]:
            raise ValueError("X contains NaN, and MinSimilarity takes no missing values.")
        if matrix.nnz and matrix.data.min() < 0:
            raise ValueError(
                "Negative values in data passed to MinSimilarity: a sum of minimums needs "
                "counts or other non-negative values."
            )
        return matrix

    def _settings(self) -> tuple[int, float | None]:
        """How many entries a row keeps, and their divisor: None for their own sum."""
        choose_backend(self.backend, self.n_threads)
        kept = self._n_features_out
        if self.n_neighbors is not None:
            kept = min(check.count("n_neighbors", self.n_neighbors), kept)
        if self.normalize is None:
            return kept, 1.0
        if check.choice("normalize", self.normalize, "row", "max") == "row":
            return kept, None
        # No row is more similar to another than to itself.
        return kept, float(self.training_rows_.astype(np.float64).sum(axis=1).max()) or 1.0

    def _similarities(self, rows: Matrix) -> Matrix:
        (kept, divisor), known = self._settings(), self.training_rows_
        if rows.shape[0] * kept > 2**22:
            sample = _sample(rows, int(np.clip(2**24 // known.shape[0], 8, SAMPLE_ROWS)))
            counts = (sample.sign() @ known.T.sign()).count_nonzero(axis=1)
            require_room_for_similarities(rows.shape[0] * counts.clip(max=kept).mean(), rows.dtype)
        return choose_backend(self.backend, self.n_threads).similarities(rows, known, kept, divisor)


def _sample(rows: Matrix, count: int = SAMPLE_ROWS) -> Matrix:
    return rows[:: (rows.shape[0] // count + 1) | 1]
