"""Weighted ridge regression with an intercept, from sums that add up over parts of the rows."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

from sparsom._types import Array


class Moments(NamedTuple):
    weight: float
    features: Array
    targets: Array
    gram: Array
    cross: Array

    @classmethod
    def of(cls, features: Array, targets: Array, weights: Array) -> Moments:
        roots = np.sqrt(weights)[:, None]
        scaled = features if (weights == 1).all() else features * roots
        sums = weights @ features, weights @ targets
        return cls(weights.sum(), *sums, scaled.T @ scaled, scaled.T @ (targets * roots))


class Ridge:
    def __init__(self, moments: Moments) -> None:
        self._mean_features = moments.features / moments.weight
        self._mean_targets = moments.targets / moments.weight
        self._gram = moments.gram - np.outer(moments.features, self._mean_features)
        self._cross = moments.cross - np.outer(moments.features, self._mean_targets)
        #: The features' sum of squares about their means: the scale of a penalty.
        self.scatter = float(self._gram.trace())
        # Below this, rounding could leave the matrix indefinite.
        self._least_penalty = 1e-13 * float(moments.gram.trace())

    def solve(self, penalty: float) -> tuple[Array, Array]:
        """The coefficients, ``(features, targets)``, and the intercepts."""
        matrix = self._gram.copy()
        matrix.flat[:: len(matrix) + 1] += max(penalty, self._least_penalty)
        # NumPy's factorisation lets other threads run. The transposes spare copies.
        upper = np.linalg.cholesky(matrix.T).T
        coefficients = cho_solve((upper, False), self._cross, check_finite=False)
        coefficients = np.ascontiguousarray(coefficients)
        return coefficients, self._mean_targets - self._mean_features @ coefficients
