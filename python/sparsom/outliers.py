"""An outlier detector on top of a map."""

from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils.validation import check_is_fitted

from sparsom._analysis.outliers import Groups, group_rows, remoteness, threshold
from sparsom._backends.choice import choose_backend
from sparsom._codebook.codebook import Codebook
from sparsom._data.sources import Source, check_source
from sparsom._data.training_set import TrainingSet
from sparsom._data.validation import check_sample_weight
from sparsom._estimators.base import revising
from sparsom._estimators.docstrings import documents_parameters_of
from sparsom._estimators.settings import MapSettings, shape_as_one_pair
from sparsom._estimators.storage import Saveable
from sparsom._support.arithmetic import joined
from sparsom._types import Array, Data
from sparsom.som import SOM


@documents_parameters_of(SOM)
class SOMOutlierDetector(OutlierMixin, Saveable, MapSettings):  # type: ignore[misc]
    """Trains a map, and flags the rows that are far from most of the rows on it.

    A training row scores about as it would if it were new, so one threshold serves both.
    It takes all the parameters of ``SOM``, and adds ``contamination``.

    Parameters
    ----------
    contamination : float or "auto", default="auto"
        The share of the training rows to flag: above 0, and at most 0.5. "auto" flags the scores
        that are more than 1.5 interquartile ranges below the lower quartile of the training rows'
        scores. Under the cosine, that is measured in logarithms of the cosines.

    Attributes
    ----------
    som_ : SOM
        The map.
    offset_ : float
        A row that scores below this is an outlier.
    group_sizes_ : ndarray of shape (groups,)
        For each unit that won training rows, their weight. Above 20,000 units, near units count
        as one.
    group_pulls_ : ndarray of shape (groups,)
        For the same units, the largest share that one row has in that weight.
    n_features_in_ : int
        The number of columns that ``fit`` saw.
    feature_names_in_ : ndarray of shape (features,)
        Their names. Only after a data frame whose column names are all text.
    column_keys_ : list of str
        Their names, as text. Only after a data frame with other names, such as integers.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sparsom import SOMOutlierDetector
    >>> detector = SOMOutlierDetector((4, 5), random_state=0).fit(load_iris().data)
    >>> detector.predict([[5.0, 3.4, 1.5, 0.2], [1.0, 9.0, 9.0, 1.0]])
    array([ 1, -1])
    """

    som_: SOM
    offset_: float
    group_sizes_: Array
    group_pulls_: Array
    #: The mean of each group.
    _codebook: Codebook

    @shape_as_one_pair
    def __init__(
        self,
        shape: tuple[int, int] | str = "auto",
        *,
        contamination: float | str = "auto",
        algorithm: str = "batch",
        epochs: int = 20,
        radius: tuple[float, float] | None = None,
        radius_decay: str = "exponential",
        sigma_ratio: float = 0.3,
        learning_rate: tuple[float, float] = (0.5, 0.0),
        neighborhood: str = "gaussian",
        grid: str = "rect",
        toroidal: bool = False,
        metric: str = "euclidean",
        init: str | Data = "pca",
        leave_one_out: bool = True,
        coarse_to_fine: bool | str = "auto",
        search: str = "exact",
        shuffle: bool = True,
        backend: str = "rust",
        n_threads: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            shape=shape,
            algorithm=algorithm,
            epochs=epochs,
            radius=radius,
            radius_decay=radius_decay,
            sigma_ratio=sigma_ratio,
            learning_rate=learning_rate,
            neighborhood=neighborhood,
            grid=grid,
            toroidal=toroidal,
            metric=metric,
            init=init,
            leave_one_out=leave_one_out,
            coarse_to_fine=coarse_to_fine,
            search=search,
            shuffle=shuffle,
            backend=backend,
            n_threads=n_threads,
            random_state=random_state,
            verbose=verbose,
        )
        self.contamination = contamination

    def fit(self, X: Data, y: Any = None, sample_weight: Data = None) -> Self:
        """Train the map, and set the threshold from the scores of these rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            The training rows. NaN is a missing value. Dask arrays and arrays on disk are read
            in blocks.
        y : ignored
            Accepted for scikit-learn's pipelines.
        sample_weight : array-like of shape (rows,), default=None
            How much each row counts. None counts all alike.

        Returns
        -------
        self : SOMOutlierDetector
            The fitted detector.
        """
        with revising(self) as new:
            share, source = new._share_to_flag(), check_source(new, X, reset=True)
            weights = check_sample_weight(sample_weight, source.shape[0])
            new.som_ = som = SOM(**new._map_parameters()).fit(source, sample_weight=weights)
            if not (som._counted_units(None) >= 0)[... if weights is None else weights > 0].any():
                raise ValueError(
                    "Every value in X is missing, or zero under the cosine, "
                    "so there is nothing to compare rows with."
                )
            codebook = som._fitted(source)
            columns, _, dtype = codebook.layout
            data = TrainingSet.survey(
                source, weights, codebook.metric, more_columns=columns, dtype=dtype
            )
            groups = group_rows(codebook, som.grid_, data, som.labels_)
            new._codebook, new.group_sizes_, new.group_pulls_ = groups
            new.offset_ = threshold(new._scores(source), weights, share, codebook.metric)
            if hasattr(new, "feature_names_in_"):
                som.feature_names_in_ = new.feature_names_in_
        return self

    def _share_to_flag(self) -> float | None:
        share: Any = self.contamination
        if isinstance(share, str) and share == "auto":
            return None
        if not (isinstance(share, Real) and 0 < float(share) <= 0.5):
            raise ValueError(
                f"contamination must be 'auto', or above 0 and at most 0.5, not {share!r}."
            )
        return float(share)

    def _check_loaded(self) -> None:
        sizes, pulls, means = self.group_sizes_, self.group_pulls_, self._codebook
        if not sizes.shape == pulls.shape == (means.n_units,):
            raise ValueError("its groups do not fit their means")
        if not self.n_features_in_ == self.som_.n_features_in_ == means.layout.width:
            raise ValueError("its weights do not fit its number of features")
        if not (np.isfinite([self.offset_, sizes.sum(), pulls.sum()]).all() and sizes.min() > 0):
            raise ValueError("its threshold or its groups are out of range")

    def _scores(self, source: Source) -> Array:
        backend = choose_backend(self.backend, self.n_threads, source.distributed)
        groups = Groups(self._codebook.using(backend), self.group_sizes_, self.group_pulls_)
        return -joined(source.map(partial(remoteness, groups, self.som_.unseen_features_)))

    def score_samples(self, X: Data) -> Array:
        """Minus each row's mean distance to the nearest tenth of the training rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            Rows with the columns that ``fit`` saw.

        Returns
        -------
        scores : ndarray of shape (rows,)
            Lower is more unusual. A row with no value, or under the cosine only zeros, gets NaN.
        """
        check_is_fitted(self)
        return self._scores(check_source(self, X, reset=False))

    def decision_function(self, X: Data) -> Array:
        """How far each row's score is above the threshold.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            Rows with the columns that ``fit`` saw.

        Returns
        -------
        margins : ndarray of shape (rows,)
            ``score_samples(X) - offset_``, which is negative for an outlier.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Data) -> Array:
        """Flag the rows that score below ``offset_``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            Rows with the columns that ``fit`` saw.

        Returns
        -------
        flags : ndarray of shape (rows,)
            -1 for an outlier, and 1 for any other row.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    def fit_predict(self, X: Data, y: Any = None, sample_weight: Data = None) -> Array:
        """Fit, and ``predict`` the same rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            The training rows. NaN is a missing value. Dask arrays and arrays on disk are read
            in blocks.
        y : ignored
            Accepted for scikit-learn's pipelines.
        sample_weight : array-like of shape (rows,), default=None
            How much each row counts. None counts all alike.

        Returns
        -------
        flags : ndarray of shape (rows,)
            -1 for an outlier, and 1 for any other row.
        """
        return self.fit(X, sample_weight=sample_weight).predict(X)
