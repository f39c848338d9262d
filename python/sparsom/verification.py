"""Lets users check the Rust back end against the reference, on their own data and settings."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from sparsom._backends.checked_backend import CheckedBackend
from sparsom._backends.choice import choose_backend
from sparsom._backends.rust_backend import simd_level
from sparsom._backends.structures import WINDOW_SIDE, Leads, Query
from sparsom._backends.weights import DenseWeights
from sparsom._codebook import projection
from sparsom._codebook.codebook import Codebook
from sparsom._data.validation import check_matrix, check_sample_weight
from sparsom._estimators.settings import MapSettings
from sparsom._native import search_strategies
from sparsom._support import parameters as check
from sparsom._types import Data, Matrix
from sparsom.grid import Grid
from sparsom.similarity import MinSimilarity
from sparsom.som import SOM

#: The largest difference allowed. A hundred online steps each round once or twice.
TOLERANCES = {"float32": 2e-5, "float64": 1e-11}
#: The fitted map is asked about this many rows and units.
_ROWS_ASKED, _UNITS_ASKED = 300, 5


@dataclass(frozen=True)
class Verification:
    """What ``verify`` found. ``print`` gives it as a short report.

    Attributes
    ----------
    passed : bool
        Whether ``largest_difference`` is within ``tolerance``, and no winner or distance is wrong.
    simd : str
        The instruction set that the Rust kernels used.
    rows : int
        How many rows were used.
    tolerance : float
        The largest difference allowed: 2e-5 in float32, and 1e-11 in float64.
    largest_difference : float
        Between the two back ends' weights or sums, as a share of the largest of them.
    winners_checked : int
        How many winners were compared.
    wrong_winners : int
        Those that are farther than the reference's by more than rounding.
    near_ties : int
        Places where two units were as near as rounding can tell. They are no fault.
    updates_checked : int
        How many updates of the weights were compared.
    distances_checked : int
        How many distances were compared.
    wrong_distances : int
        Those that are off by more than their rounding allows.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sparsom import SOM, verify
    >>> result = verify(load_iris().data, SOM((3, 4), epochs=2, random_state=0))
    >>> result.rows, result.wrong_winners, result.tolerance
    (150, 0, 1e-11)
    """

    passed: bool
    simd: str
    rows: int
    tolerance: float
    largest_difference: float
    winners_checked: int
    wrong_winners: int
    near_ties: int
    updates_checked: int
    distances_checked: int
    wrong_distances: int

    def __str__(self) -> str:
        verdict = "PASSED: the back ends agree" if self.passed else "FAILED: the back ends differ"
        return (
            f"{verdict}\n"
            f"SIMD level: {self.simd}\n"
            f"checked: {self.winners_checked:,} winners, {self.distances_checked:,} distances and "
            f"{self.updates_checked:,} updates on {self.rows:,} rows\n"
            f"largest difference: {self.largest_difference:.2g} (allowed: {self.tolerance:g})\n"
            f"wrong winners: {self.wrong_winners:,}\n"
            f"wrong distances: {self.wrong_distances:,}\n"
            f"near-ties: {self.near_ties:,}"
        )


def verify(
    X: Data, estimator: Any = None, *, sample_weight: Data = None, max_rows: int = 2000
) -> Verification:
    """Train a copy of ``estimator`` in Rust, use it, and repeat each step in the reference.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (rows, features)
        The rows to train on. With a ``Model``, any data that it can prepare.
    estimator : estimator of sparsom, Model or None, default=None
        The settings to check. None is ``SOM(random_state=0)``. Of a classifier, a regressor or a
        detector, a plain ``SOM`` with the same settings is checked.
    sample_weight : array-like of shape (rows,), default=None
        How much each row counts. None counts all alike.
    max_rows : int, default=2000
        As the reference is slow, at most this many evenly spread rows are used.

    Returns
    -------
    result : Verification
        Whether the back ends agree, in ``passed``, and what was compared.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sparsom import SOM, verify
    >>> result = verify(load_iris().data, SOM((3, 4), epochs=2, random_state=0))
    >>> result.passed
    True
    """
    if hasattr(estimator, "prepare"):  # a Model
        X, estimator = estimator.prepare(X), estimator.estimator
    matrix = check_matrix(X)
    weights = check_sample_weight(sample_weight, matrix.shape[0])
    picked = slice(None, None, -(-matrix.shape[0] // check.count("max_rows", max_rows)))
    matrix, fit = matrix[picked], {} if weights is None else {"sample_weight": weights[picked]}
    if estimator is None or isinstance(estimator, MapSettings):
        estimator = SOM(**{"random_state": 0} if estimator is None else estimator._map_parameters())
    if fit and not has_fit_parameter(estimator, "sample_weight"):
        raise ValueError(f"A {type(estimator).__name__} takes no sample_weight.")
    checked = CheckedBackend(choose_backend("rust", estimator.n_threads))
    estimator = clone(estimator).set_params(backend=checked).fit(matrix, **fit)
    some = matrix[:: matrix.shape[0] // _ROWS_ASKED + 1]
    if isinstance(estimator, MinSimilarity):
        estimator.transform(matrix)
    else:
        _ask_everything(estimator._fitted(), some)
    if isinstance(estimator, SOM):
        _ask_around_leads(estimator._fitted(), estimator.grid_, some)
        estimator.partial_fit(some)
    findings, tolerance = checked.findings, TOLERANCES[np.dtype(matrix.dtype).name]
    is_wrong = findings.wrong_winners or findings.wrong_distances
    passed = bool(findings.largest_difference <= tolerance) and not is_wrong
    return Verification(passed, simd_level(), matrix.shape[0], tolerance, **asdict(findings))


def _ask_around_leads(codebook: Codebook, grid: Grid, matrix: Matrix) -> None:
    """So few rows are seldom trained or searched that way, though all of the data may be."""
    if min(grid.rows, grid.cols) >= WINDOW_SIDE:
        rows = codebook.layout.rows(matrix)
        leads = np.random.default_rng(0).integers(grid.n_units, size=(len(rows), 3))
        codebook.search(rows, Query(_UNITS_ASKED, leads=Leads(grid, leads)))
        if isinstance(weights := codebook.weights, DenseWeights):
            projection.search(weights, grid, rows, Query(), codebook.backend)


def _ask_everything(codebook: Codebook, matrix: Matrix) -> None:
    """Run each kernel that an answer of the fitted map depends on."""
    n_units, rows = codebook.n_units, codebook.layout.rows(matrix)
    # More rows than these might be searched in another way, so try every way.
    for strategy in search_strategies():
        codebook.backend.nearest(codebook.weights, rows, Query(strategy=strategy))
    codebook.nearest(matrix, min(_UNITS_ASKED, n_units))
    codebook.nearest(matrix, min(_UNITS_ASKED, (n_units + 1) // 2), np.arange(n_units) % 2 == 0)
    codebook.distances(matrix)
    codebook.norms()
    codebook.of_units(np.arange(0, n_units, n_units // _UNITS_ASKED + 1))
    for _ in codebook.feature_blocks():
        pass
