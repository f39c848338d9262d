"""Lets users check the Rust back end against the reference, on their own data and settings."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from sparsom._data.validation import check_matrix, check_sample_weight
from sparsom._engines.checked_engine import Findings
from sparsom._engines.rust_engine import simd_level
from sparsom._support import parameters as check
from sparsom._types import Data
from sparsom.classifier import SOMClassifier
from sparsom.similarity import MinSimilarity
from sparsom.som import SOM

#: The largest difference allowed. A hundred online steps each round once or twice.
TOLERANCES = {"float32": 2e-5, "float64": 1e-11}


@dataclass(frozen=True)
class Verification:
    passed: bool
    simd: str
    rows: int
    tolerance: float
    largest_difference: float
    winners_checked: int
    wrong_winners: int
    #: Places where two units were as near as rounding can tell. They are no fault.
    near_ties: int
    updates_checked: int

    def __str__(self) -> str:
        verdict = "PASSED: the back ends agree" if self.passed else "FAILED: the back ends differ"
        return (
            f"{verdict}\n"
            f"SIMD level: {self.simd}\n"
            f"checked: {self.winners_checked:,} winners and {self.updates_checked:,} updates "
            f"on {self.rows:,} rows\n"
            f"largest difference: {self.largest_difference:.2g} (allowed: {self.tolerance:g})\n"
            f"wrong winners: {self.wrong_winners:,}\n"
            f"near-ties: {self.near_ties:,}"
        )


def verify(
    X: Data, estimator: Any = None, *, sample_weight: Data = None, max_rows: int = 2000
) -> Verification:
    """Train a copy of ``estimator`` in Rust, and repeat its steps in the reference.

    The default estimator is ``SOM()``. As the reference is slow, at most ``max_rows`` evenly
    spread rows are used.
    """
    matrix, findings = check_matrix(X), Findings()
    weights = check_sample_weight(sample_weight, matrix.shape[0])
    picked = slice(None, None, -(-matrix.shape[0] // check.count("max_rows", max_rows)))
    matrix, fit = matrix[picked], {} if weights is None else {"sample_weight": weights[picked]}
    if estimator is None or isinstance(estimator, SOMClassifier):
        estimator = SOM(**{"random_state": 0} if estimator is None else estimator.get_params())
    if isinstance(estimator, MinSimilarity):
        fast, slow = (
            clone(estimator).set_params(backend=b, levels=None) for b in ("rust", "numpy")
        )
        findings.compare(fast.fit_transform(matrix), slow.fit_transform(matrix))
    else:
        clone(estimator).set_params(backend=findings).fit(matrix, **fit)
    tolerance = TOLERANCES[np.dtype(matrix.dtype).name]
    passed = bool(findings.largest_difference <= tolerance) and not findings.wrong_winners
    return Verification(passed, simd_level(), matrix.shape[0], tolerance, **asdict(findings))
