"""Each Rust kernel against the reference, one step at a time from the same state."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    NUMPY,
    RADII,
    RUST,
    Problem,
    assert_same_distances,
    assert_same_weights,
    cloud,
    documents,
    pick,
    problems,
    true_distances,
)
from scipy import sparse
from sparsom import SOM, reference, verify
from sparsom._backends.choice import choose_backend
from sparsom._backends.structures import Assignment, LastUpdate, Query, Reach, Steps, Update
from sparsom.grid import Grid, Neighborhood


@given(problems(), st.sampled_from([1, 2, 5, 17, 1000]), st.booleans())
def test_nearest_units_are_the_true_ones(backend, problem, count, only_some):
    true, eligible = true_distances(problem), None
    if only_some:
        eligible = problem.rng.random(true.shape[1]) < 0.5
        eligible[-1] = True
        true[:, ~eligible] = np.inf
    count = min(count, np.isfinite(true[0]).sum())
    with problem.on_its_simd_level():
        query = Query(count, True, eligible)
        found, units, _ = choose_backend(backend, 2).nearest(problem.weights(), problem.rows, query)
    assert all(len(set(row)) == count for row in units)
    assert_same_distances(problem, found, pick(true, units))
    assert_same_distances(problem, found, np.sort(true)[:, :count])


@given(problems())
def test_all_distances(backend, problem):
    with problem.on_its_simd_level():
        found = choose_backend(backend, 2).distances(problem.weights(), problem.rows)
    rtol = 1e-4 if problem.X.dtype == np.float32 else 1e-6
    assert_same_distances(problem, found, true_distances(problem), rtol)


def take_batch_step(problem, backend, assignment, reach, inertia):
    weights = problem.weights()
    won = backend.unit_sums(problem.rows, assignment, weights.metric)
    return weights, backend.batch_update(weights, Update(won, reach, inertia))


@given(problems(), RADII, st.booleans(), st.booleans())
def test_batch_update(problem, radius, weighted, continued):
    rng, n_rows, n_units = problem.rng, len(problem.X), len(problem.codebook)
    sample_weight = rng.choice([0, 0.3, 1, 4], n_rows) if weighted else None
    assignment = Assignment(n_units, rng.integers(n_units, size=n_rows), sample_weight)
    inertia = rng.choice([0, 2.5], n_units) * continued
    step = (assignment, Reach(problem.neighborhood, radius), inertia)
    with problem.on_its_simd_level():
        fast, fast_totals = take_batch_step(problem, RUST, *step)
    slow, slow_totals = take_batch_step(problem, NUMPY, *step)
    assert_allclose(fast_totals, slow_totals, rtol=1e-10, atol=1e-279)
    assert_same_weights(problem, fast.by_unit, slow.by_unit, 2)


@given(problems(), RADII)
def test_smoothing(problem, radius):
    values, reach = abs(problem.codebook.T).astype(float), Reach(problem.neighborhood, radius)
    with problem.on_its_simd_level():
        assert_allclose(RUST.smooth(values, reach), NUMPY.smooth(values, reach), rtol=1e-10)


@given(problems(), RADII, st.booleans(), st.sampled_from(["plain", "rounded", "few units"]))
def test_leave_one_out_winners(problem, radius, weighted, strategy):
    rng, n_rows, n_units = problem.rng, len(problem.X), len(problem.codebook)
    sample_weight = rng.choice([0.3, 1, 4], n_rows) if weighted else None
    winners, reach = rng.integers(n_units, size=n_rows), Reach(problem.neighborhood, radius)
    with problem.on_its_simd_level():
        assignment = Assignment(n_units, winners, sample_weight)
        weights, totals = take_batch_step(problem, RUST, assignment, reach, np.zeros(n_units))
        last = LastUpdate(winners, sample_weight, reach, totals)
        found = RUST.nearest(weights, problem.rows, Query(leave_one_out=last, strategy=strategy))
    own = problem.influence(winners, radius)
    if weighted:
        own *= np.minimum(sample_weight, 1)[:, None]
    true = true_distances(problem, weights.by_unit)
    lengths = np.linalg.norm(weights.by_unit.astype(float), axis=1)
    ranked = reference.leave_one_out(true, own, totals, lengths, problem.metric)
    assert_same_distances(problem, pick(ranked, found.units)[:, 0], ranked.min(axis=1))
    assert_same_distances(problem, found.distances, pick(true, found.units), rtol=1e-3)


def test_a_cosine_unit_that_is_only_its_row_has_no_direction_without_it():
    lengths = np.array([0.5 - 3e-8, 0.5 + 3e-8])
    found = reference.leave_one_out(
        np.zeros((1, 2)), np.ones((1, 2)), np.full(2, 2), lengths, "cosine"
    )
    assert_allclose(found, 1, atol=1e-3)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("seed", range(10))
def test_leave_one_out_where_cosine_rows_cancel(seed, dtype):
    """Without its own row, each unit points away from it."""
    X = np.random.default_rng(seed).normal(size=(3, 4))
    X = np.vstack([X, -X[:2]]).astype(dtype)
    settings = {"metric": "cosine", "radius": (50, 50), "epochs": 3, "random_state": 0}
    assert verify(X, SOM((1, 2), **settings)).passed


def draw_steps(problem, count, rate, radius, plain):
    """Steps up to the first near-tie, which rounding may decide either way."""
    order = problem.rng.integers(len(problem.X), size=count)
    rates, radii, clear = rate * np.linspace(1, 0.9, count), radius * np.linspace(1, 0.5, count), []

    def pull(step, distances):
        first, second = np.sort(np.append(distances, np.inf))[:2]
        norm = 1 if problem.metric == "cosine" else np.nansum(X[order[step]] ** 2)
        # The expansion rounds squared distances like the rows' squared lengths. The plain form
        # feels only the rounding of the weights, which is like the lengths themselves.
        expanded = second**2 - first**2 < 300 * problem.eps * (1 + first**2 + norm)
        direct = second - first < 300 * (problem.eps**0.8 + problem.eps * (norm**0.5 + first))
        pulls = rates[step] * problem.influence(distances.argmin(), radii[step])
        # Under the cosine any pull turns a unit of zeros into the row, unless it is rounded away.
        turns_faintly = (is_zero & (pulls > 0) & (pulls < problem.eps**0.5)).any()
        is_zero[pulls > 0] = False
        if direct or (expanded and not plain) or turns_faintly:
            clear.append(step)
        return pulls

    X, codebook = problem.X.astype(float), problem.codebook.astype(float)
    is_zero = ~codebook.any(axis=1) & (problem.metric == "cosine")
    reference.online_plain(X, codebook, order, pull, problem.metric)
    count = min(clear, default=count)
    assume(count)
    return Steps(order[:count], rates[:count], radii[:count], problem.neighborhood, plain)


def take_steps(problem, backend, steps):
    run = backend.online_run(weights := problem.weights())
    error = run.take_steps(problem.rows, steps)
    run.write_true_weights(weights)
    return weights.by_unit, error


ONLINE = (st.sampled_from([1, 17, 50, 300]), st.sampled_from([0.01, 0.4, 0.999, 1.0]), RADII)


@pytest.mark.parametrize("plain", [True, False])
@given(st.data(), *ONLINE)
def test_online_steps(plain, data, count, rate, radius):
    problem = data.draw(problems(missing=plain, widths=[5, 6, 7, 25, 64, 65, 130]))
    steps = draw_steps(problem, count, rate, radius, plain)
    with problem.on_its_simd_level():
        fast, error = take_steps(problem, RUST, steps)
    slow, expected = take_steps(problem, NUMPY, steps._replace(plain=True))
    assert_same_weights(problem, fast, slow, 100)
    # The square root of a squared distance near zero keeps only half of its digits.
    size = 1 if problem.metric == "cosine" else np.sqrt(problem.rows.largest_norm)
    assert abs(error - expected) <= (len(steps.order) * 3 * size + expected) * problem.eps**0.5


def test_online_cosine_where_a_row_sees_little_of_its_winner(backend):
    X, around = np.array([[1, np.nan, 0]], "f4"), Neighborhood(Grid(1, 2))
    codebook = np.array([[0.6, 0, 0.8], [1e-5, 1, 0]], "f4")
    problem = Problem(X, codebook, around, "cosine", False, "", None)
    steps = Steps(np.arange(1), np.ones(1), np.zeros(1), around, True)
    weights, _ = take_steps(problem, choose_backend(backend, 2), steps)
    assert_allclose(weights, [[0.6, 0, 0.8], [0.5**0.5, 0.5**0.5, 0]], atol=1e-6)


@given(problems(missing=False, widths=[5, 25, 65]), *ONLINE)
def test_rescaling_form_equals_plain_form(problem, count, rate, radius):
    steps = draw_steps(problem, count, rate, radius, plain=False)
    rescaled, plain = (
        take_steps(problem, NUMPY, steps._replace(plain=p))[0] for p in (False, True)
    )
    assert_same_weights(problem, rescaled, plain, 2)


VARIANTS = [
    {},
    {"grid": "hex", "toroidal": True, "init": "samples"},
    {"metric": "cosine", "leave_one_out": False},
    {"metric": "cosine", "init": "uniform", "shuffle": False, "radius": (6, 2.5)},
    {"neighborhood": "bubble", "radius": (1.2, 0.5), "radius_decay": "linear"},
]


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
@pytest.mark.parametrize("kind", ["table", "wide table", "text", "gaps", "weights"])
def test_whole_runs_in_float64(algorithm, kind, variant):
    X = documents(400)[0] if kind == "text" else cloud(400, 40 if kind == "wide table" else 8)
    rng = np.random.default_rng(0)
    if kind == "gaps":
        X[rng.random(X.shape) < 0.1] = np.nan
    weights = rng.random(400) * 3 if kind == "weights" else None
    settings = {"algorithm": algorithm, "epochs": 4, "random_state": 1, **variant}
    fast, slow = (
        SOM((4, 5), backend=backend, **settings).fit(X, sample_weight=weights)
        for backend in ("rust", "numpy")
    )
    assert_allclose(fast.codebook_, slow.codebook_, atol=1e-9)
    assert_allclose(fast.history_, slow.history_, rtol=1e-7)
    assert_array_equal(fast.labels_, slow.labels_)


def test_reference_keeps_sparse_data_sparse():
    X = sparse.random_array((100_000, 1_000_000), density=1e-6, format="csr", rng=0)
    codebook = np.random.default_rng(0).random((2, 1_000_000)) / 1000
    winners = reference.nearest(reference.distances(X, codebook))[:, 0]
    won = reference.unit_sums(X, winners, 2, np.ones(100_000))
    updated, totals = reference.batch_update(codebook, won, np.ones((2, 2)), np.zeros(2))
    assert_allclose(updated[0], X.mean(axis=0))
    assert_array_equal(totals, 100_000)
