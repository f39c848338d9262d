"""A regressor on top of a map."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_consistent_length

from sparsom._analysis.readout import Readout
from sparsom._data.sources import check_source
from sparsom._data.validation import check_sample_weight
from sparsom._estimators.base import revising
from sparsom._estimators.docstrings import documents_parameters_of
from sparsom._estimators.predictor import Predictor, read_out
from sparsom._support.arithmetic import inverse
from sparsom._types import Array, Data, Indices
from sparsom.som import SOM


@documents_parameters_of(SOM)
class SOMRegressor(MultiOutputMixin, RegressorMixin, Predictor):  # type: ignore[misc]
    """A map that one or several numbers help to train, and a readout that predicts them.

    It takes all the parameters of ``SOM``, and adds ``supervision``.

    Parameters
    ----------
    supervision : float, default=0.5
        How much the targets count while the map trains, as a share of the spread of the rows.
        From 0, which trains the map without them, to 1000.

    Attributes
    ----------
    som_ : SOM
        The map, of the features alone.
    target_range_ : ndarray of shape (2,) or (2, targets)
        The least and the largest training target. Predictions stay between them.
    n_features_in_ : int
        The number of columns that ``fit`` saw.
    feature_names_in_ : ndarray of shape (features,)
        Their names. Only after a data frame whose column names are all text.
    column_keys_ : list of str
        Their names, as text. Only after a data frame with other names, such as integers.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sparsom import SOMRegressor
    >>> flowers = load_iris().data
    >>> X, petal_width = flowers[:, :3], flowers[:, 3]
    >>> regressor = SOMRegressor((4, 5), random_state=0).fit(X, petal_width)
    >>> regressor.score(X, petal_width) > 0.9
    True
    >>> regressor.target_range_
    array([0.1, 2.5])
    """

    target_range_: Array
    _readout: Readout

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train the map and the readout.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            The training rows. NaN is a missing value. Dask arrays and arrays on disk are read
            in blocks.
        y : array-like of shape (rows,) or (rows, targets)
            The targets. A row with a None or NaN among them trains only the map.
        sample_weight : array-like of shape (rows,), default=None
            How much each row counts. None counts all alike.

        Returns
        -------
        self : SOMRegressor
            The fitted regressor.
        """
        with revising(self) as new:
            source, y = check_source(new, X, reset=True), _checked_targets(y)
            check_consistent_length(range(source.shape[0]), y)
            weights = check_sample_weight(sample_weight, len(y))
            columns = y.reshape(len(y), -1)
            known = _labelled(columns, weights)
            mean = partial(np.average, axis=0, weights=None if weights is None else weights[known])
            center = mean(columns[known])
            # Every target counts alike, and together they have unit length.
            scale = np.sqrt(mean((columns[known] - center) ** 2) * columns.shape[1])
            targets = (columns - center) * inverse(scale)
            trained = new._train_map(SOM(**new._map_parameters()), source, weights, targets)

            known = _labelled(columns, trained.row_weights)
            readout, _ = new._fit_readout(trained, targets, np.where(known, 0, -1))
            new._readout = readout._replace(
                coefficients=readout.coefficients * scale,
                intercepts=readout.intercepts * scale + center,
                prior=readout.prior * scale + center,
            )
            new.target_range_ = np.array([y[known].min(axis=0), y[known].max(axis=0)])
        return self

    def _check_loaded(self) -> None:
        low, high = self.target_range_
        if not np.all(low <= high):
            raise ValueError("its targets have no range")
        self._readout.check(self.som_.grid_.n_units, np.size(low))

    def predict(self, X: Data) -> Array:
        """Predict the targets.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            Rows with the columns that ``fit`` saw.

        Returns
        -------
        values : ndarray of shape (rows,) or (rows, targets)
            With as many axes as ``y`` had, and within ``target_range_``.
        """
        source, codebook = self._searching(X)
        values = read_out(self._readout, codebook, source, partial(_or_prior, self._readout.prior))
        low, high = self.target_range_
        return np.asarray(values.reshape(-1, *np.shape(low)).clip(low, high))


def _or_prior(prior: Array, scores: Array, blank: Indices) -> Array:
    scores[blank] = prior
    return scores


def _checked_targets(y: Any) -> Array:
    if y is None:
        raise ValueError("SOMRegressor requires y to be passed, but the target y is None.")
    targets: Array = check_array(
        y, ensure_2d=False, dtype=np.float64, ensure_all_finite="allow-nan", input_name="y"
    )
    if (abs(targets) > 1e100).any():
        raise ValueError("y has a value above 1e100 in size. Scale it down.")
    return targets


def _labelled(targets: Array, weights: Array | None) -> Array:
    """Whether each row has weight, and all of its targets."""
    known = np.asarray(~np.isnan(targets).any(axis=1))
    if weights is not None:
        known &= weights > 0
    if not known.any():
        raise ValueError("No row can be learnt from: each has NaN in y, no weight, or no values.")
    return known
