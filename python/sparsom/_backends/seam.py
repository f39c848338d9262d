"""The steps that each back end provides. A back end keeps no state of its own."""

from abc import ABC, abstractmethod
from typing import Protocol

from sparsom._backends.structures import (
    Assignment,
    Found,
    Leads,
    Query,
    Reach,
    Steps,
    UnitSums,
    Update,
)
from sparsom._backends.weights import DenseWeights, Plane, SparseWeights, Weights
from sparsom._data.rows import Rows
from sparsom._metric import Metric
from sparsom._types import Array, Indices, Matrix


class OnlineRun(Protocol):
    """Online training of one array of weights, which means nothing by itself meanwhile."""

    def take_steps(self, rows: Rows, steps: Steps) -> float:
        """Show these rows one by one. Returns the sum of their distances to their winners."""

    def write_true_weights(self, weights: DenseWeights) -> None:
        """Bring a copy of the array up to date; or the array itself, after the last step."""


class Backend(ABC):
    # Reading weights.

    @abstractmethod
    def nearest(self, weights: Weights, rows: Rows, query: Query) -> Found:
        """Each row's nearest units. The lowest index wins a tie."""

    @abstractmethod
    def nearest_windows(
        self, weights: DenseWeights, points: Array, windows: Leads, count: int
    ) -> Found:
        """Of the windows of these leads, those with each point's nearest units, by their leads.

        Points and weights are float32 without gaps, and the metric is Euclidean.
        """

    @abstractmethod
    def distances(self, weights: Weights, rows: Rows) -> Array:
        """From every row to every unit, in the weights' precision."""

    @abstractmethod
    def norms(self, weights: Weights) -> Array:
        """``|w_k|^2``."""

    @abstractmethod
    def write_features(self, weights: SparseWeights, first: int, out: DenseWeights) -> None:
        """Fill ``out`` with the weights in the features from ``first`` on."""

    @abstractmethod
    def unit_weights(self, weights: SparseWeights, units: Indices) -> Matrix:
        """A sparse row for each of these units."""

    # Training. Dense weights are changed in place.

    @abstractmethod
    def spread(self, weights: DenseWeights, plane: Plane) -> None:
        """Put the units on a plane."""

    @abstractmethod
    def unit_sums(self, rows: Rows, assignment: Assignment, metric: Metric) -> UnitSums:
        """The rows added up by winner."""

    @abstractmethod
    def smooth(self, values: Array, reach: Reach) -> Array:
        """``sum_c h(c, k) values[i, c]``, for each row ``i`` and unit ``k``."""

    @abstractmethod
    def batch_update(self, weights: DenseWeights, update: Update) -> Array:
        """Move each unit to its neighbourhood's mean. Returns ``n_k``."""

    @abstractmethod
    def normalize(self, weights: DenseWeights) -> None:
        """Scale the units as their metric wants them."""

    @abstractmethod
    def online_run(self, weights: DenseWeights) -> OnlineRun: ...

    # Similarity space.

    @abstractmethod
    def similarities(self, rows: Matrix, known: Matrix, kept: int, divisor: float | None) -> Matrix:
        """Each row's ``kept`` largest sums of minimums, over ``divisor`` or over their sum."""
