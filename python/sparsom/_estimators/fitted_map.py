"""The methods that read a fitted map. ``SOM`` adds those that train it."""

import warnings
from functools import partial

import numpy as np

from sparsom._analysis import clusters, embedding, imputation, scores, summaries
from sparsom._analysis.ties import Ties
from sparsom._estimators.base import NetworkEstimator
from sparsom._support import parameters as check
from sparsom._support.arithmetic import joined
from sparsom._types import Array, Data, Indices
from sparsom.grid import Grid


class FittedMap(NetworkEstimator):
    grid_: Grid
    history_: Array
    memory_: Array
    unseen_features_: Indices
    blank_rows_: Indices
    n_rows_seen_: int
    #: None if the weights come from elsewhere, or from a file of format 1.
    _ties: Ties | None = None

    @property
    def shape_(self) -> tuple[int, int]:
        """The ``(rows, cols)`` of the fitted map."""
        self._check_fitted()
        return self.grid_.rows, self.grid_.cols

    @property
    def positions_(self) -> Array:
        """The ``(x, y)`` of each unit, ``(units, 2)``."""
        self._check_fitted()
        return self.grid_.positions()

    def topographic_error(self, X: Data) -> float:
        """The share of rows whose two nearest units are not adjacent on the grid.

        Where units tie for second place, one that is adjacent counts.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            Rows with the columns that ``fit`` saw.

        Returns
        -------
        error : float
            From 0 to 1. Blank rows are left out.
        """
        source, codebook = self._searching(X)
        errors = source.map(partial(scores.topographic_errors, codebook, self.grid_))
        return scores.mean_of_scored(joined(errors))

    def _counted_units(self, X: Data) -> Indices:
        """The winner of each row of ``X``, or of each training row; and -1 for a blank row."""
        if X is not None:
            source, codebook = self._searching(X)
            return joined(source.map(codebook.counted_winners))
        self._check_fitted()
        if not len(self.labels_):
            raise ValueError("This map was not trained here, so pass the rows as X.")
        units = self.labels_.copy()
        units[self.blank_rows_] = -1
        return units

    def project(self, X: Data) -> Array:
        """Place each row at its winner on the map.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            Rows with the columns that ``fit`` saw.

        Returns
        -------
        positions : ndarray of shape (rows, 2)
            The ``(x, y)`` of each row's winner, as in ``positions_``.
        """
        units = self.predict(X)
        return self.grid_.positions(units)

    def embed(self, X: Data) -> Array:
        """Place each row in its winner's cell, toward the neighbours that it resembles.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            Rows with the columns that ``fit`` saw.

        Returns
        -------
        positions : ndarray of shape (rows, 2)
            An ``(x, y)`` for each row, on the axes of ``positions_``.
        """
        return self._embedded(X)[2]

    def _embedded(self, X: Data) -> list[Array]:
        """The distances, NaN for a blank row; the winners; and the positions, from one search."""
        source, codebook = self._searching(X)
        found = source.map(partial(embedding.embed, codebook, self.grid_))
        return [joined(list(parts)) for parts in zip(*found, strict=True)]

    def hits(self, X: Data = None) -> Array:
        """How many rows each unit wins.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features), default=None
            None takes the rows of ``labels_``: the training rows, or a stream's last chunk.

        Returns
        -------
        hits : ndarray of int, of shape ``shape_``
            The counts. They leave out blank rows, and ignore ``sample_weight``.
        """
        units = self._counted_units(X)
        return np.bincount(units[units >= 0], minlength=self.grid_.n_units).reshape(self.shape_)

    def summarize(self, values: Data, X: Data = None, statistic: str | None = None) -> Array:
        """Sum up, for each unit, the values of the rows that it wins.

        Parameters
        ----------
        values : {array-like, sparse matrix} of shape (rows,) or (rows, columns)
            A value for each row of ``X``, in one or more columns. Missing values are left out.
        X : {array-like, sparse matrix} of shape (rows, features), default=None
            None takes the rows of ``labels_``: the training rows, or a stream's last chunk.
        statistic : str or None, default=None
            "mean", "median", "min", "max", "sum", "std" or "majority". None is the mean of
            numbers, and the majority of anything else.

        Returns
        -------
        summary : ndarray of shape ``shape_``
            NaN for an empty unit, or None for an empty unit's majority. Values in several columns
            give it one more axis.
        """
        units = self._counted_units(X)
        summary = summaries.summarize(units, self.grid_.n_units, values, statistic)
        return summary.reshape(self.shape_ + summary.shape[1:])

    def u_matrix(self) -> Array:
        """Each unit's mean distance to its neighbours on the grid.

        Returns
        -------
        distances : ndarray of shape ``shape_``
            The mean over up to 4 neighbours on a rect grid, and up to 6 on a hex grid.
        """
        return summaries.u_matrix(self._fitted(), self.grid_).reshape(self.shape_)

    def cluster(self, n_clusters: int | str = "auto") -> Indices:
        """Group the units into clusters. ``cluster()[predict(X)]`` labels rows.

        Clusters follow the training rows, and each has some. A cluster need not be connected on
        the grid. Blank rows belong to none, though ``predict`` puts them at unit 0.

        Parameters
        ----------
        n_clusters : int or "auto", default="auto"
            At most the number of units. "auto" takes the clearest count up to 40. If too few units
            have rows, there are fewer clusters, and a warning.

        Returns
        -------
        clusters : ndarray of shape (units,)
            Each unit's cluster, numbered from the largest, which is 0.
        """
        is_auto = isinstance(n_clusters, str) and n_clusters == "auto"
        count = 1 if is_auto else check.count("n_clusters", n_clusters, self._fitted().n_units)
        clustering, pools = self._clustering(max(count, clusters.MOST_AUTOMATIC))
        if is_auto:
            count = clusters.best_count(clustering.scores())
        elif count > clustering.most_possible:
            warnings.warn(
                f"There are {clustering.most_possible} clusters and not {count}, as no more units "
                "have rows.",
                stacklevel=2,
            )
        return clustering.labels(min(count, clustering.most_possible))[pools]

    def _clustering(self, most: int) -> tuple[clusters.Clustering, Indices]:
        """That of the map's overview, and each unit's place in it."""
        codebook, pools = self._fitted().overview(self.grid_)
        # A map without ties knows its units' rows only if labels_ covers all that it has seen.
        hits = self.hits().ravel() if len(self.labels_) == self.n_rows_seen_ else np.zeros(0)
        rows = np.bincount(pools, hits if hits.any() else None).astype(np.float64)
        return clusters.Clustering(codebook, self._ties, rows, most), pools

    def impute(self, X: Data) -> Data:
        """Fill each NaN from the row's nearest units.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            Rows with the columns that ``fit`` saw.

        Returns
        -------
        filled : {ndarray, sparse array, DataFrame} of shape (rows, features)
            A copy of ``X``: a pandas frame for a pandas frame, a CSR array for sparse data, and
            else an array. Gaps in the columns ``unseen_features_`` stay.
        """
        matrix = self._check(X)
        filled = imputation.impute(self._fitted(), matrix, self.unseen_features_, self.memory_)
        if hasattr(X, "iloc"):
            with_gaps = X.astype(
                dict.fromkeys(X.columns[X.isna().any() & (X.dtypes != "f4")], "f8")
            )
            return with_gaps.fillna(type(X)(filled, index=X.index, columns=X.columns))
        if isinstance(filled, np.ndarray) and (given := np.asarray(X)).dtype.kind in "iu":
            return np.where(np.isnan(matrix), filled, given)  # float32 would round them
        return filled
