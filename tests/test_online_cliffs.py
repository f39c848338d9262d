"""Gaps and far columns stay on the fast online path, whose steps are those of the plain rule."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import documents, problems
from scipy import sparse
from sparsom import SOM, MinSimilarity, RankSOM, reference, verify
from sparsom._backends.choice import choose_backend
from sparsom._backends.structures import Neighborhood, Steps
from sparsom._backends.weights import DenseWeights
from sparsom._data.rows import Rows, to_dense
from sparsom._metric import metric_named
from sparsom._training.online_form import choose_form
from sparsom.grid import Grid
from test_agreement import NUMPY, ONLINE, RUST, assert_same_weights, draw_steps, take_steps

N_ROWS, COLUMN = 300, 7
METRICS = pytest.mark.parametrize("metric", ["euclidean", "cosine"])
#: The columns that each oddity keeps apart in float32, and whether it needs float64.
FORMS = {
    "one gap": ([], False),
    "some rows with a gap": ([], False),
    "a row of mostly gaps": ([], False),
    "a column of many gaps": ([COLUMN], False),
    "years": ([COLUMN], False),
    "years with gaps": ([COLUMN], False),
    "years and incomes": ([COLUMN, 2 * COLUMN], False),
    "far offset": ([], True),
    "far offset with a gap": ([], True),
}
CASES = [
    (kind, oddity)
    for kind in ("text", "dense")
    for oddity in FORMS
    if kind == "dense" or "offset" not in oddity
]


def odd_rows(kind, oddity, dtype=np.float32):
    rng = np.random.default_rng(0)
    X = documents(N_ROWS, 600)[0].toarray() if kind == "text" else rng.normal(size=(N_ROWS, 90))
    if "years" in oddity:
        X[:, COLUMN] = rng.integers(1990, 2020, N_ROWS)
    if "incomes" in oddity:
        X[:, 2 * COLUMN] = rng.normal(5000, 20, N_ROWS)
    if "offset" in oddity:
        X += 100
    if oddity in ("one gap", "far offset with a gap"):
        X[5, 30] = np.nan
    if oddity == "some rows with a gap":
        X[np.arange(0, N_ROWS, 10), rng.integers(20, X.shape[1], N_ROWS // 10)] = np.nan
    if oddity == "a row of mostly gaps":
        X[5, 10:] = np.nan
    if oddity in ("a column of many gaps", "years with gaps"):
        X[rng.random(N_ROWS) < (0.03 if "years" in oddity else 0.4), COLUMN] = np.nan
    return sparse.csr_array(X.astype(dtype)) if kind == "text" else X.astype(dtype)


def form_of(X):
    return choose_form(Rows.of(X, X.dtype))


@pytest.mark.parametrize(("kind", "oddity"), CASES)
def test_only_the_odd_columns_leave_the_fast_path(kind, oddity):
    form = form_of(odd_rows(kind, oddity))
    assert (form.apart.tolist(), form.widened) == FORMS[oddity]


@pytest.mark.parametrize("kind", ["text", "dense"])
def test_clean_rows_hold_nothing_apart(kind):
    assert form_of(odd_rows(kind, "")) == (False, None, False)


def test_gaps_everywhere_take_the_plain_form():
    X = odd_rows("dense", "")
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    assert form_of(X) == (True, None, False)


@METRICS
@pytest.mark.parametrize("shape", [(4, 5), (10, 14)], ids=str)
@pytest.mark.parametrize(("kind", "oddity"), CASES)
def test_odd_rows_take_the_steps_of_the_plain_rule(kind, oddity, shape, metric):
    som = SOM(shape, algorithm="online", metric=metric, epochs=1, init="samples", random_state=0)
    report = verify(odd_rows(kind, oddity), som)
    assert report.passed, report


@given(problems(missing=True, widths=[5, 7, 25, 65, 130]), st.integers(0, 3), *ONLINE)
def test_any_gaps_and_columns_can_be_held(problem, n_apart, count, rate, radius):
    apart = np.sort(problem.rng.permutation(problem.X.shape[1])[:n_apart])
    steps = draw_steps(problem, count, rate, radius, plain=False)._replace(plain=True, apart=apart)
    with problem.on_its_simd_level():
        fast, _ = take_steps(problem, RUST, steps)
    assert_same_weights(problem, fast, take_steps(problem, NUMPY, steps)[0], 100)


def weights_after(backend, start, metric, stretches):
    run = backend.online_run(weights := DenseWeights.holding(start, metric_named(metric)))
    errors = [run.take_steps(rows, steps) for rows, steps in stretches]
    run.write_true_weights(weights)
    return weights.by_unit, errors


@METRICS
@pytest.mark.parametrize("shape", [(4, 5), (10, 14)], ids=str)
@pytest.mark.parametrize("kind", ["text", "dense"])
def test_blocks_of_every_form_follow_each_other(kind, shape, metric):
    """A rate of 1 forces rescales, and each block holds other columns apart."""
    rng, around, stretches = np.random.default_rng(1), Neighborhood(Grid(*shape)), []
    for oddity in ["", *(oddity for own, oddity in CASES if own == kind), ""]:
        X = odd_rows(kind, oddity, np.float64)
        form = form_of(X.astype(np.float32))
        steps = Steps(np.arange(60), np.linspace(1, 0.5, 60), np.full(60, 2.0), around, *form)
        stretches.append((Rows.of(X, X.dtype), steps))
    start = rng.normal(size=(shape[0] * shape[1], X.shape[1]))
    fast, slow = (
        weights_after(choose_backend(name, 2), start, metric, stretches)
        for name in ("rust", "numpy")
    )
    assert_allclose(fast[0], slow[0], atol=1e-9)
    assert_allclose(fast[1], slow[1], rtol=1e-6)


@METRICS
@pytest.mark.parametrize("kind", ["text", "dense"])
def test_small_columns_keep_their_float32_digits_beside_years(kind, metric):
    """Under the cosine these units are all so near that ``verify`` sees only ties."""
    X, around = odd_rows(kind, "years"), Neighborhood(Grid(4, 5))
    steps = Steps(np.arange(20, 220), np.full(200, 0.3), np.full(200, 1.5), around, *form_of(X))
    start, stretches = to_dense(X[:20]), [(Rows.of(X, X.dtype), steps)]
    fast, slow = (
        np.delete(weights_after(choose_backend(name, 1), start, metric, stretches)[0], COLUMN, 1)
        for name in ("rust", "numpy")
    )
    assert_allclose(fast, slow, atol=1e-5 * abs(slow).max())


@METRICS
def test_wide_text_on_a_large_torus_takes_the_steps_of_the_plain_rule(metric):
    X, around = documents(600, 4000, 120)[0], Neighborhood(Grid(20, 30, toroidal=True))
    steps = Steps(np.arange(60), np.full(60, 0.5), np.linspace(8, 0.5, 60), around, False)
    start = np.random.default_rng(0).random((600, 4000)) / 10
    one, two, slow = (
        weights_after(choose_backend(*way), start, metric, [(Rows.of(X, X.dtype), steps)])[0]
        for way in [("rust", 1), ("rust", 2), ("numpy", 1)]
    )
    assert_array_equal(one, two)
    assert_allclose(one, slow, atol=1e-12)


def test_a_row_that_misses_nearly_all_of_its_winner():
    X, start = np.zeros((1, 40), "f4"), np.zeros((2, 40), "f4")
    X[0, :2], start[0, [0, 2]], start[1, :2] = (1, np.nan), (0.6, 0.8), (1e-9, 1)
    around, none = Neighborhood(Grid(1, 2)), np.arange(0)
    steps = Steps(np.arange(1), np.ones(1), np.zeros(1), around, True, none)
    stretches = [(Rows.of(X, X.dtype), steps)]
    weights, _ = weights_after(choose_backend("rust", 1), start, "cosine", stretches)
    assert_allclose(weights[:, :3], [[0.6, 0, 0.8], [0.5**0.5, 0.5**0.5, 0]], atol=1e-6)


@METRICS
@pytest.mark.parametrize(("kind", "oddity"), CASES)
def test_threads_and_containers_give_the_same_bits(kind, oddity, metric):
    X = odd_rows(kind, oddity)
    other = X.toarray() if kind == "text" else sparse.csr_array(X)
    start = np.random.default_rng(0).random((1600, X.shape[1]), np.float32)
    settings = {"algorithm": "online", "metric": metric, "epochs": 1, "init": start}
    one, two = (
        SOM((40, 40), n_threads=threads, random_state=0, **settings).fit(rows).codebook_
        for threads, rows in [(1, X), (2, other)]
    )
    assert_array_equal(one, two)


@pytest.mark.parametrize("n_ranks", [3, 12, None])
def test_ranks_of_odd_rows_follow_the_plain_rule(n_ranks):
    X = odd_rows("text", "years with gaps")
    assert verify(X, RankSOM(20, n_ranks=n_ranks, epochs=1, random_state=0)).passed


@pytest.mark.parametrize("n_neighbors", [1, 20, 400])
@pytest.mark.parametrize("binary", [True, False])
def test_neighbours_are_exact_among_frequent_terms_and_ties(binary, n_neighbors):
    X = documents(400, 3000, 12)[0]
    X = X.sign() if binary else X
    found = MinSimilarity(n_neighbors=n_neighbors, normalize=None).fit_transform(X)
    assert found.has_sorted_indices
    assert found.data.all()
    assert_array_equal(found.toarray(), reference.min_similarity(X, X, n_neighbors).toarray())
