"""A classifier on top of a map."""

from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d

from sparsom._analysis.calibration import Calibration, calibrate, log_loss
from sparsom._analysis.readout import Readout
from sparsom._analysis.summaries import label_codes, label_counts
from sparsom._analysis.vote import unit_votes
from sparsom._codebook.pyramid import HUGE
from sparsom._data.sources import check_source, unchanged
from sparsom._data.validation import check_sample_weight
from sparsom._estimators.base import revising
from sparsom._estimators.docstrings import documents_parameters_of
from sparsom._estimators.predictor import Predictor, read_out
from sparsom._estimators.settings import shape_as_one_pair
from sparsom._support.arithmetic import inverse, slices
from sparsom._support.machine import require_memory
from sparsom._types import Array, Data, Indices, Matrix
from sparsom.som import SOM

#: With more, classes cannot have units of their own, and a readout would be too large.
MOST_CLASSES = 1000
#: With fewer labelled rows in the typical class, held-out rows cannot tell what works.
FEWEST_ROWS_PER_CLASS = 5
#: An automatic shape has this many units for each class, unless there are fewer rows.
_UNITS_PER_CLASS = 4


@documents_parameters_of(SOM)
class SOMClassifier(ClassifierMixin, Predictor):  # type: ignore[misc]
    """A map on which classes get units of their own, and a readout with calibrated probabilities.

    It takes all the parameters of ``SOM``, and adds ``supervision`` and ``class_weight``.

    Parameters
    ----------
    supervision : float, default=0.5
        How much the labels count while the map trains, as a share of the spread of the rows.
        From 0, which trains the map without them, to 1000.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weight of each class's rows. "balanced" gives all classes the same total.

    Attributes
    ----------
    som_ : SOM
        The map, of the features alone.
    classes_ : ndarray of shape (classes,)
        The labels, sorted.
    class_counts_ : sparse array of shape (units, classes)
        The weight of the training rows of each class that each unit won.
    n_features_in_ : int
        The number of columns that ``fit`` saw.
    feature_names_in_ : ndarray of shape (features,)
        Their names. Only after a data frame whose column names are all text.
    column_keys_ : list of str
        Their names, as text. Only after a data frame with other names, such as integers.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sparsom import SOMClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> classifier = SOMClassifier((4, 5), random_state=0).fit(X, y)
    >>> classifier.predict(X[[0, 60, 100]])
    array([0, 1, 2])
    >>> classifier.predict_proba(X).shape
    (150, 3)
    """

    classes_: Array
    class_counts_: Matrix
    #: Without one, as in older files, the nearest labelled units vote.
    _readout: Readout | None = None
    _calibration: Calibration | None = None

    @shape_as_one_pair
    def __init__(
        self,
        shape: tuple[int, int] | str = "auto",
        *,
        supervision: float = 0.5,
        class_weight: dict[Any, float] | str | None = None,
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
            supervision=supervision,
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
        self.class_weight = class_weight

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train the map and the readout.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            The training rows. NaN is a missing value. Dask arrays and arrays on disk are read
            in blocks.
        y : array-like of shape (rows,)
            The labels. A row whose label is None or NaN trains only the map.
        sample_weight : array-like of shape (rows,), default=None
            How much each row counts. None counts all alike.

        Returns
        -------
        self : SOMClassifier
            The fitted classifier.
        """
        with revising(self) as new:
            source = check_source(new, X, reset=True)
            new.classes_, codes = _classes_and_codes(y)
            check_consistent_length(range(source.shape[0]), codes)
            weights = new._weighted_by_class(codes, check_sample_weight(sample_weight, len(codes)))
            n_classes = len(new.classes_)
            has_columns = 1 < n_classes <= MOST_CLASSES
            is_supervised = new._checked_supervision() > 0 and has_columns
            targets = _indicators(codes, n_classes) if is_supervised else None
            least_units = min(_UNITS_PER_CLASS * n_classes, len(codes), HUGE)
            som = SOM(**new._map_parameters())
            trained = new._train_map(som, source, weights, targets, least_units)

            codes = np.where(trained.row_weights > 0, codes, -1)
            if codes.max() < 0:
                raise ValueError("Every row that has a label is blank, or has a weight of zero.")
            new.class_counts_ = label_counts(
                som.labels_, som.grid_.n_units, codes, n_classes, weights
            )
            sizes = np.bincount(codes[codes >= 0], minlength=n_classes)
            new._readout = new._calibration = None
            if has_columns and np.median(sizes[sizes > 0]) >= FEWEST_ROWS_PER_CLASS:
                targets = _indicators(codes.clip(min=0), n_classes)  # only labelled rows are read
                new._readout, held = new._fit_readout(trained, targets, codes, log_loss)
                new._calibration = calibrate(held, sizes > 0)
        return self

    def _weighted_by_class(self, codes: Indices, weights: Array | None) -> Array | None:
        if self.class_weight is None:
            return weights
        known, weights = codes >= 0, np.ones(len(codes)) if weights is None else weights
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            totals = np.bincount(codes[known], weights[known])
            factors = totals.sum() * inverse(totals * np.count_nonzero(totals))
        elif isinstance(self.class_weight, dict):
            factors = compute_class_weight(
                self.class_weight, classes=self.classes_, y=self.classes_
            )
            if not (np.isfinite(factors).all() and factors.min() >= 0):
                raise ValueError("class_weight must be finite, and not negative.")
        else:
            raise ValueError(
                f"class_weight must be a dict, 'balanced' or None, not {self.class_weight!r}."
            )
        return check_sample_weight(weights * np.where(known, factors[codes], 1), len(codes))

    def _check_loaded(self) -> None:
        if self.class_counts_.shape != (self.som_.grid_.n_units, len(self.classes_)):
            raise ValueError("its class counts do not fit its map")
        if (self._readout is None) != (self._calibration is None):
            raise ValueError("it has only half of a readout")
        if self._readout is not None and self._calibration is not None:
            self._readout.check(*self.class_counts_.shape)
            self._calibration.check(len(self.classes_))

    def predict_proba(self, X: Data) -> Array:
        """The probability of each class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            Rows with the columns that ``fit`` saw.

        Returns
        -------
        probabilities : ndarray of shape (rows, classes)
            In the order of ``classes_``. Each row sums to 1.
        """
        return self._from_probabilities(X, unchanged)

    def predict(self, X: Data) -> Array:
        """The most probable class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (rows, features)
            Rows with the columns that ``fit`` saw.

        Returns
        -------
        labels : ndarray of shape (rows,)
            Always one of ``classes_``.
        """
        best = self._from_probabilities(X, methodcaller("argmax", axis=1))
        return np.asarray(self.classes_[best])

    def _from_probabilities(self, X: Data, keep: Callable[[Array], Array]) -> Array:
        """What ``keep`` makes of them, for some rows at a time."""
        source, codebook = self._searching(X)
        if self._readout is None or self._calibration is None:
            votes = unit_votes(codebook, source, self.class_counts_)
            parts = slices(votes.shape[0], (1 << 20) // len(self.classes_))
            return np.concatenate([keep((votes[p] @ self.class_counts_).toarray()) for p in parts])
        answer = partial(_calibrated, self._calibration, self._readout.prior, keep)
        return read_out(self._readout, codebook, source, answer)


def _calibrated(
    calibration: Calibration,
    prior: Array,
    keep: Callable[[Array], Array],
    scores: Array,
    blank: Indices,
) -> Array:
    probabilities = calibration.probabilities(scores)
    probabilities[blank] = prior
    return keep(probabilities)


def _classes_and_codes(y: Data) -> tuple[Array, Indices]:
    """The classes, and each row's place among them, or -1 if it has no label."""
    if y is None:
        raise ValueError("SOMClassifier requires y to be passed, but the target y is None.")
    # NumPy would turn a NaN in a list of strings into the class "nan".
    is_list = isinstance(y, list | tuple)
    labels = column_or_1d(np.array(y, dtype=object) if is_list else y, warn=True)
    try:
        classes, codes = label_codes(labels)
    except TypeError as error:
        raise ValueError(f"y mixes labels that cannot be sorted together: {error}") from None
    if not len(classes):
        raise ValueError("No row has a label: y is None or NaN throughout.")
    if classes.dtype == object and (is_list or not isinstance(classes[0], str)):
        classes = np.array(classes.tolist())
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError("y contains infinity.")
    check_classification_targets(classes[codes[codes >= 0]])
    return classes, codes


def _indicators(codes: Indices, n_classes: int) -> Matrix:
    """A column for each class, with NaN in all of them for a row without a label."""
    sizes = np.where(codes >= 0, 1, n_classes)
    what = f"Leaving {np.count_nonzero(codes < 0):,} rows open among {n_classes:,} classes"
    require_memory(48 * int(sizes.sum()), what, "Use supervision=0, or fewer rows without a label.")
    starts, by_entry = np.append(0, np.cumsum(sizes)), np.repeat(codes, sizes)
    columns = np.arange(starts[-1]) - np.repeat(starts[:-1] - codes.clip(min=0), sizes)
    values = np.where(by_entry >= 0, 1.0, np.nan)
    return sparse.csr_array((values, columns, starts), shape=(len(codes), n_classes))
