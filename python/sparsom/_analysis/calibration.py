"""Turns a readout's scores into probabilities: a softmax with a temperature and class biases."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import softmax

from sparsom._analysis.readout_fit import HeldOut
from sparsom._training.principal import one_blas_thread
from sparsom._types import Array

#: The variance of the prior on a bias. A class needs many held-out rows to get a large one.
_BIAS_VARIANCE = 0.25
_LOG_SHARPNESS = (np.log(0.1), np.log(1e3))


class Calibration(NamedTuple):
    #: One over the temperature.
    sharpness: float
    #: Minus infinity for a class without weight.
    biases: Array

    def probabilities(self, scores: Array) -> Array:
        return np.asarray(softmax(self.sharpness * scores + self.biases, axis=1))

    def check(self, n_classes: int) -> None:
        """Raise unless it suits such a model, as one from a file may not."""
        if self.biases.shape != (n_classes,) or not np.isfinite(self.sharpness + self.biases.max()):
            raise ValueError("its calibration does not fit its classes")


def calibrate(held: HeldOut, possible: Array) -> Calibration:
    """The most likely one for these rows. Only the ``possible`` classes get a share."""
    scores, wanted, weights = _prepared(
        held.scores[:, possible], held.targets[:, possible], held.weights
    )
    stiffness = 1 / (_BIAS_VARIANCE * len(scores))

    def loss(point: Array) -> tuple[float, Array]:
        sharpness, biases = np.exp(point[0]), point[1:]
        logits = sharpness * scores + biases
        logits -= logits.max(axis=1, keepdims=True)
        odds = np.exp(logits)
        totals = odds.sum(axis=1)
        excess = odds / totals[:, None] - wanted
        value = weights @ (np.log(totals) - np.vecdot(wanted, logits))
        slope = sharpness * (weights @ np.vecdot(excess, scores))
        gradient = np.append(slope, weights @ excess + stiffness * biases)
        return value + stiffness * (biases @ biases) / 2, gradient

    start = np.append(np.log(5), np.zeros(scores.shape[1]))
    bounds = [_LOG_SHARPNESS] + [(-np.inf, np.inf)] * scores.shape[1]
    with one_blas_thread():
        point = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    biases = np.full(len(possible), -np.inf)
    biases[possible] = point[1:]
    return Calibration(float(np.exp(point[0])), biases)


def log_loss(held: HeldOut) -> float:
    """At the best temperature. Unlike the squared error, it forgives scores that are only timid."""
    scores, wanted, weights = _prepared(held.scores, held.targets, held.weights)
    right = weights @ np.vecdot(wanted, scores)

    def loss(log_sharpness: float) -> float:
        sharpness = np.exp(log_sharpness)
        return float(weights @ np.log(np.exp(sharpness * scores).sum(axis=1)) - sharpness * right)

    return float(minimize_scalar(loss, bounds=_LOG_SHARPNESS, options={"xatol": 0.02}).fun)


def _prepared(scores: Array, indicators: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Scores of at most 0, the probabilities to aim for, and weights that add up to 1."""
    # As in Platt's scaling, a little doubt keeps a faultless readout from claiming certainty.
    doubt = 1 / (len(scores) + 2)
    wanted = (1 - doubt) * indicators + doubt / scores.shape[1]
    return scores - scores.max(axis=1, keepdims=True), wanted, weights / weights.sum()
