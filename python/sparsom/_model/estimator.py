"""What every estimator with a network of units has in common."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from tqdm.auto import tqdm

from sparsom._data.validation import check_data, check_sample_weight
from sparsom._engines.base import Engine
from sparsom._model.network import Network
from sparsom._model.search import Searcher, joined
from sparsom._model.storage import Saveable
from sparsom._sources.local import Source, check_source
from sparsom._support import parameters as check
from sparsom._support.machine import require_memory
from sparsom._types import Array, Data, Indices, Matrix


@contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """Put the estimator back as it was if the block fails or is interrupted."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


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
    labels_: Indices
    _network: Network

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _fitted(self) -> Network:
        if "_network" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._network

    @property
    def _n_features_out(self) -> int:
        return self._fitted.n_units

    @property
    def codebook_(self) -> Array:
        """The weights, ``(units, features)``, read-only."""
        return self._fitted.codebook

    @property
    def used_features_(self) -> Indices:
        """The columns that have weights. In all others, every unit is zero."""
        return self._fitted.columns.copy()

    @property
    def used_codebook_(self) -> Array:
        """``codebook_[:, used_features_]``, without building ``codebook_``."""
        weights = self._fitted.weights.view()
        weights.flags.writeable = False
        return weights

    def _check_loaded(self) -> None:
        if self.n_features_in_ != self._fitted.width:
            raise ValueError("its weights do not fit its number of features")

    def _engine(self) -> Engine:
        return self._fitted.engine(self.backend, self.n_threads)

    def _check(self, X: Data) -> Matrix:
        """For methods that need their rows in memory."""
        _ = self._fitted
        return check_data(self, X, reset=False)

    def _blocks(self, X: Data) -> tuple[Source, Searcher]:
        network, source = self._fitted, check_source(self, X, reset=False)
        return source, Searcher.on(source, network, self)

    def _scored(self, X: Data, count: int) -> tuple[Array, Indices, Array]:
        """The nearest units of the rows that have any value at all, and which rows those are."""
        source, searcher = self._blocks(X)
        distances, units = searcher.nearest_in(source, count, mark_blank=True)
        kept = ~np.isnan(distances[:, 0])
        if not kept.any():
            raise ValueError("Every value in X is missing, so there is nothing to score.")
        return (distances, units, kept) if kept.all() else (distances[kept], units[kept], kept)

    def fit_predict(self, X: Data, y: Any = None, **arguments: Any) -> Indices:
        """Fit, and return ``labels_``."""
        self.fit(X, **arguments)
        return self.labels_

    def predict(self, X: Data) -> Indices:
        """Each row's winner: the index of its nearest unit."""
        source, searcher = self._blocks(X)
        return joined(source.map(searcher.winners))

    def kneighbors(self, X: Data, n_neighbors: int = 5) -> tuple[Array, Indices]:
        """``(distances, units)`` of each row's nearest units, nearest first."""
        count = check.count("n_neighbors", n_neighbors, self._fitted.n_units)
        source, searcher = self._blocks(X)
        distances, units = searcher.nearest_in(source, count)
        return distances.astype(self._fitted.dtype), units

    def transform(self, X: Data) -> Array:
        """The distance from every row to every unit, ``(rows, units)``."""
        (source, searcher), network = self._blocks(X), self._fitted
        require_memory(
            source.shape[0] * network.n_units * network.dtype.itemsize,
            f"A table of distances from {source.shape[0]:,} rows to {network.n_units:,} units",
            "Pass fewer rows at a time, or use kneighbors.",
        )
        return joined(source.map(searcher.distances))

    def quantization_error(self, X: Data, sample_weight: Data = None) -> float:
        """The mean distance from the rows to their winners."""
        distances, _, kept = self._scored(X, 1)
        weights = check_sample_weight(sample_weight, len(kept))
        return float(
            np.average(distances[:, 0], weights=None if weights is None else weights[kept])
        )

    def score(self, X: Data, y: Any = None, sample_weight: Data = None) -> float:
        """Minus the quantization error, so that higher is better."""
        return -self.quantization_error(X, sample_weight)
