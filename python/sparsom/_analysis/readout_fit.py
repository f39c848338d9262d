"""Fits a readout, with the width and the penalty that do best on held-out training rows."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from sparsom._analysis.readout import Readout, row_parts, separations, similarities
from sparsom._analysis.ridge import Moments, Ridge
from sparsom._codebook.codebook import Codebook
from sparsom._data.rows import to_dense
from sparsom._data.sources import add_fields
from sparsom._support.arithmetic import joined, slices
from sparsom._types import Array, Indices, Matrix

_FOLDS = 5
#: No more folds are tried once this many rows have been held out, and none holds more.
_ENOUGH_HELD_OUT = 3000
#: With many targets, fewer rows are: each trial goes over all of their scores many times.
_ENOUGH_SCORES = 400_000
#: A fold is fitted to at most this many rows.
_TRIAL_ROWS = 6000
#: About the multiplications that the folds may take for each width. One fold is always tried.
_TRIAL_WORK = 1e10
_ROWS_AT_ONCE = 2048
_WIDTHS = 4
#: Penalties are the features' scatter times ten to the power of minus one of these.
_DECADES = range(11)

#: Like ``map``, perhaps on several threads.
type Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


class Examples(NamedTuple):
    """Labelled rows, in an order in which every fifth one makes a fair sample."""

    matrix: Matrix
    targets: Matrix
    weights: Array

    def take(self, rows: Indices | slice) -> Examples:
        return Examples(self.matrix[rows], self.targets[rows], self.weights[rows])


class HeldOut(NamedTuple):
    """What a readout gave for examples that neither it nor its units had seen."""

    scores: Array
    targets: Array
    weights: Array


type Loss = Callable[[HeldOut], float]


def squared_error(held: HeldOut) -> float:
    return float(held.weights @ np.square(held.scores - held.targets).sum(axis=1))


class _Fold(NamedTuple):
    """The examples on both sides, with their separations from the pools as the matrix."""

    fitted: Examples
    held: Examples


class _Trial(NamedTuple):
    loss: float
    width: float
    penalty: float
    held: HeldOut


def fit_readout(
    codebook: Codebook,
    pools: Matrix,
    examples: Examples,
    units_without: Callable[[Indices], Codebook],
    loss: Loss,
    each: Mapper,
) -> tuple[Readout, HeldOut]:
    """``units_without`` gives the units as they would be without some of the examples.

    A row is part of the units of its own class, so with the real units it would look too easy.
    """
    folds = []
    n_rows, n_targets = examples.targets.shape
    for fitted, held in _splits(n_rows, n_targets, pools.shape[0]):
        units = units_without(held)
        folds.append(_Fold(*(_measured(units, pools, examples.take(r)) for r in (fitted, held))))
    trials = each(partial(_best_penalty, folds, loss), _widths(folds))
    best = min(trials, key=lambda trial: trial.loss)
    del folds

    def moments_of(part: slice) -> Moments:
        return _moments(_measured(codebook, pools, examples.take(part)), best.width)

    parts = slices(len(examples.weights), _ROWS_AT_ONCE)
    moments = reduce(add_fields, each(moments_of, parts))
    # The penalty stands for a prior on the coefficients, so it stays as rows are added.
    solution = Ridge(moments).solve(best.penalty)
    readout = Readout(pools, best.width, *solution, moments.targets / moments.weight)
    return readout, best.held


def _splits(n_rows: int, n_targets: int, n_pools: int) -> list[tuple[Indices, Indices]]:
    """The rows to fit and the rows to hold out, for each fold."""
    rows = np.arange(n_rows)
    if n_rows == 1:
        return [(rows, rows)]
    enough = min(_ENOUGH_HELD_OUT, max(_ENOUGH_SCORES // n_targets, 200))
    work = n_pools**2 * (min(n_rows, _TRIAL_ROWS) + 4 * n_pools)
    wanted = min(_FOLDS, n_rows, _TRIAL_WORK // work, -(-enough * _FOLDS // n_rows))
    return [
        (
            _thinned(rows[rows % _FOLDS != fold], _TRIAL_ROWS),
            _thinned(rows[fold::_FOLDS], enough),
        )
        for fold in range(max(int(wanted), 1))
    ]


def _thinned(rows: Indices, most: int) -> Indices:
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


def _measured(codebook: Codebook, pools: Matrix, examples: Examples) -> Examples:
    matrix, targets, weights = examples
    parts = [separations(codebook, pools, matrix[part]) for part in row_parts(codebook, matrix)]
    return Examples(joined(parts), to_dense(targets), weights)


def _moments(measured: Examples, width: float) -> Moments:
    return Moments.of(similarities(measured.matrix, width), measured.targets, measured.weights)


def _widths(folds: list[_Fold]) -> list[float]:
    """From one that reaches a row's nearest units, to one that is nearly flat over all of them."""
    held = joined([fold.held.matrix for fold in folds])
    far = float(np.median(held.mean(axis=1, dtype=np.float64))) or float(held.max()) or 1.0
    near = max(float(np.median(held.min(axis=1))), 1e-3 * far)
    widths: list[float] = np.geomspace(2 * near, 4 * far, _WIDTHS).tolist()
    return widths


def _best_penalty(folds: list[_Fold], loss: Loss, width: float) -> _Trial:
    ridges = [Ridge(_moments(fold.fitted, width)) for fold in folds]
    features = [similarities(fold.held.matrix, width) for fold in folds]
    targets = joined([fold.held.targets for fold in folds])
    weights = joined([fold.held.weights for fold in folds])

    @cache
    def trial(decade: int) -> _Trial:
        penalty = ridges[0].scatter * 10.0**-decade
        solutions = (ridge.solve(penalty) for ridge in ridges)
        scores = joined([x @ a + b for x, (a, b) in zip(features, solutions, strict=True)])
        held = HeldOut(scores, targets, weights)
        return _Trial(loss(held), width, penalty, held)

    # The loss has one valley as a rule, so walking downhill saves most of the factorisations.
    decade = 4
    for step in (1, -1):
        while decade + step in _DECADES and trial(decade + step).loss < trial(decade).loss:
            decade += step
    return trial(decade)
