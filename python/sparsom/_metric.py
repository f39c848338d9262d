"""All that Python knows about a metric, outside the reference. A *norm* is a squared length."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from sparsom._support import parameters as check
from sparsom._support.arithmetic import inverse
from sparsom._types import Array


class Metric(ABC):
    #: What users, model files, the reference and the Rust kernels call it.
    name: str
    #: Whether only directions count. Training then scales rows and units to length 1, and a row
    #: of zeros says as little as a row of gaps.
    has_unit_length: bool

    @abstractmethod
    def scales(self, norms: Array) -> Array:
        """What training multiplies rows or units by."""

    @abstractmethod
    def widen(self, distances: Array, inside: Array, outside: Array) -> Array:
        """Distances from rows of norm ``inside``, once they gain columns where all units are 0."""

    @abstractmethod
    def between_units(self, squared_gaps: Array, both_nonzero: Array) -> Array:
        """Distances from ``|a - b|^2``, for units that training has scaled."""

    @abstractmethod
    def stretch(self, row_norms: Array, absent_norms: Array) -> Array:
        """What brings a unit to a row's scale, given its norm in the row's gaps."""

    @abstractmethod
    def rounding(self, lengths: Array, eps: float) -> Array:
        """How far distances to units of these lengths move if each weight moves by a share."""

    @abstractmethod
    def separation(self, distances: Array) -> Array:
        """``|x - w|^2`` for rows and units that training has scaled."""

    @abstractmethod
    def lengthened(self, distances: Array, factors: Array) -> Array:
        """The distances once ``|x - w|`` has grown by these factors."""

    @abstractmethod
    def completed(self, distances: Array, shares_present: Array) -> Array:
        """What rows with gaps can expect their distances to be over all features."""

    @abstractmethod
    def fence(self, near: float, far: float, reach: float) -> float:
        """The distance that lies ``reach`` times the gap between two others beyond the farther."""

    def __reduce__(self) -> tuple[Any, ...]:
        return metric_named, (self.name,)


class Euclidean(Metric):
    name, has_unit_length = "euclidean", False

    def scales(self, norms: Array) -> Array:
        return np.ones(len(norms))

    def widen(self, distances: Array, inside: Array, outside: Array) -> Array:
        return np.asarray(np.sqrt(np.square(distances, dtype=np.float64) + outside))

    def between_units(self, squared_gaps: Array, both_nonzero: Array) -> Array:
        return np.sqrt(squared_gaps)

    def stretch(self, row_norms: Array, absent_norms: Array) -> Array:
        return np.ones(np.shape(absent_norms))

    def rounding(self, lengths: Array, eps: float) -> Array:
        return eps * lengths

    def separation(self, distances: Array) -> Array:
        return distances**2

    def lengthened(self, distances: Array, factors: Array) -> Array:
        return np.asarray(distances * factors)

    def completed(self, distances: Array, shares_present: Array) -> Array:
        return np.asarray(distances * np.sqrt(inverse(shares_present)))

    def fence(self, near: float, far: float, reach: float) -> float:
        return far + reach * (far - near)


class Cosine(Metric):
    name, has_unit_length = "cosine", True

    def scales(self, norms: Array) -> Array:
        return inverse(np.sqrt(norms))

    def widen(self, distances: Array, inside: Array, outside: Array) -> Array:
        lost = 1 - np.sqrt(inside * inverse(inside + outside))
        return np.asarray(distances + (1 - distances) * lost)

    def between_units(self, squared_gaps: Array, both_nonzero: Array) -> Array:
        return np.where(both_nonzero, squared_gaps / 2, 1)

    def stretch(self, row_norms: Array, absent_norms: Array) -> Array:
        present = 1 - absent_norms
        return np.asarray(np.sqrt(row_norms * inverse(np.where(present > 1e-6, present, 0))))

    def rounding(self, lengths: Array, eps: float) -> Array:
        return np.full(np.shape(lengths), eps)

    def separation(self, distances: Array) -> Array:
        return 2 * distances

    def lengthened(self, distances: Array, factors: Array) -> Array:
        return np.asarray(distances * factors**2)

    def completed(self, distances: Array, shares_present: Array) -> Array:
        return distances

    def fence(self, near: float, far: float, reach: float) -> float:
        """Documents crowd below a distance of 1, so gaps are ratios of their cosines."""
        if far >= 1:
            return far + reach * (far - near)
        return float(1 - (1 - far) * ((1 - far) / (1 - near)) ** reach)


_METRICS = {metric.name: metric for metric in (Euclidean(), Cosine())}


def metric_named(name: Any) -> Metric:
    return _METRICS[check.choice("metric", name, *_METRICS)]
