"""Rows that leave the screen with many units in doubt still get their exact nearest units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import blobs, documents
from scipy import sparse
from sparsom import SOM, verify


def table(width=20):
    return blobs(400, width, dtype="f4")[0]


def far_apart():
    return table() + np.float32(1e4) * (np.arange(400, dtype="f4") % 2)[:, None]


def incomes():
    X = table()
    X[:, 0] = np.random.default_rng(0).lognormal(10.5, 0.5, len(X))
    return X


def gaps_and_a_far_cell():
    X = table()
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    X[7, 3] = 1e5
    return X


def zero_rows():
    return table() * (np.arange(400) % 3 > 0)[:, None]


def text_with_years():
    years = np.random.default_rng(0).integers(1990, 2025, (400, 1))
    return sparse.hstack([documents(400, 9000, words=60)[0], years], format="csr", dtype="f4")


ODD = {
    "far apart": far_apart,
    "incomes": incomes,
    "gaps and a far cell": gaps_and_a_far_cell,
    "zero rows": zero_rows,
    "equal rows": lambda: table()[np.zeros(400, dtype=int)],
    "few distinct rows": lambda: table()[np.arange(400) % 5],
    "wide rows": lambda: table(1100),
    "text with years": text_with_years,
}
each_metric = pytest.mark.parametrize("metric", ["euclidean", "cosine"])


def true_distances(row, units, metric):
    row, units = row[~np.isnan(row)], units[:, ~np.isnan(row)]
    if metric == "euclidean":
        return np.linalg.norm(units - row, axis=1)
    if not row.any():
        return np.ones(len(units))
    gaps = units / np.linalg.norm(units, axis=1)[:, None] - row / np.linalg.norm(row)
    return (gaps**2).sum(axis=1) / 2


@each_metric
@pytest.mark.parametrize("kind", [kind for kind in ODD if "text" not in kind])
def test_winners_are_exact_and_the_lowest_copy_wins(kind, metric):
    X = ODD[kind]()
    som = SOM((12, 12), epochs=4, metric=metric, random_state=0).fit(X)
    units = som.codebook_.reshape(144, -1).astype("f8")
    for row, winner in zip(X.astype("f8"), som.predict(X), strict=True):
        true = true_distances(row, units, metric)
        assert_allclose(true[winner], true.min(), rtol=1e-12, atol=1e-15)
        assert not (units[:winner] == units[winner]).all(axis=1).any()


@each_metric
@pytest.mark.parametrize("kind", ODD)
def test_every_step_agrees_on_any_number_of_threads(kind, metric):
    X, som = ODD[kind](), SOM((12, 12), epochs=4, metric=metric, random_state=0)
    result = verify(X, som)
    assert result.passed, str(result)
    one, three = (som.set_params(n_threads=n).fit(X).history_ for n in (1, 3))
    assert_array_equal(one, three)
