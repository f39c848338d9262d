"""Each Rust kernel against the reference, one step at a time from the same state."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    RADII,
    Problem,
    assert_same_distances,
    cloud,
    documents,
    pick,
    problems,
    true_distances,
)
from scipy import sparse
from sparsom import SOM, reference, verify
from sparsom._engines.base import LastUpdate, Steps, Update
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
        found, units = problem.start(backend)[1].nearest(problem.rows, count, eligible)
    assert all(len(set(row)) == count for row in units)
    assert_same_distances(problem, found, pick(true, units))
    assert_same_distances(problem, found, np.sort(true)[:, :count])


@given(problems())
def test_winners_are_exact_and_the_lowest_copy_wins(problem):
    true = true_distances(problem)
    with problem.on_its_simd_level():
        found, winners = problem.start("rust")[1].winners(problem.rows)
    assert_same_distances(problem, pick(true, winners)[:, 0], true.min(axis=1))
    assert_same_distances(problem, found, true.min(axis=1), rtol=1e-3)
    for winner in winners:
        assert not (problem.codebook[:winner] == problem.codebook[winner]).all(axis=1).any()


@given(problems())
def test_all_distances(backend, problem):
    with problem.on_its_simd_level():
        found = problem.start(backend)[1].distances(problem.rows)
    rtol = 1e-4 if problem.X.dtype == np.float32 else 1e-6
    assert_same_distances(problem, found, true_distances(problem), rtol)


def take_batch_step(problem, backend, state, winners, sample_weight, update):
    network, engine = state or problem.start(backend)
    totals = engine.batch_update(engine.unit_sums(problem.rows, winners, sample_weight), update)
    return (network, engine), totals


def assert_same_weights(problem, found, expected, roundings):
    scale = np.abs(np.vstack([problem.codebook, np.nan_to_num(problem.X)])).max(axis=0)
    scale = 1 if problem.metric == "cosine" else np.maximum(scale, 1e-30)
    assert_allclose(found / scale, expected / scale, rtol=0, atol=roundings * problem.eps + 1e-12)


@given(problems(), RADII, st.booleans(), st.booleans())
def test_batch_update(problem, radius, weighted, continued):
    rng, n_rows, n_units = problem.rng, len(problem.X), len(problem.codebook)
    sample_weight = rng.choice([0, 0.3, 1, 4], n_rows) if weighted else None
    update = Update(problem.neighborhood, radius, rng.choice([0, 2.5], n_units) * continued)
    step = (rng.integers(n_units, size=n_rows), sample_weight, update)
    with problem.on_its_simd_level():
        (fast, _), fast_totals = take_batch_step(problem, "rust", None, *step)
    (slow, _), slow_totals = take_batch_step(problem, "numpy", None, *step)
    assert_allclose(fast_totals, slow_totals, rtol=1e-10, atol=1e-279)
    assert_same_weights(problem, fast.weights, slow.weights, 2)


def leave_one_out_search(problem, engine, codebook, last):
    own = problem.neighborhood.influence(last.winners, last.update.radius)
    if last.sample_weight is not None:
        own *= np.minimum(last.sample_weight, 1)[:, None]
    true, lengths = (
        true_distances(problem, codebook),
        np.linalg.norm(codebook.astype(float), axis=1),
    )
    ranked = reference.leave_one_out(true, own, last.totals, lengths, problem.metric)
    found, winners = engine.winners(problem.rows, last)
    return found, pick(true, winners)[:, 0], pick(ranked, winners)[:, 0], ranked.min(axis=1)


@given(problems(), RADII, st.booleans())
def test_leave_one_out_winners(problem, radius, weighted):
    rng, n_rows, n_units = problem.rng, len(problem.X), len(problem.codebook)
    sample_weight = rng.choice([0.3, 1, 4], n_rows) if weighted else None
    step = (rng.integers(n_units, size=n_rows), sample_weight)
    update = Update(problem.neighborhood, radius, np.zeros(n_units))
    with problem.on_its_simd_level():
        (network, engine), totals = take_batch_step(problem, "rust", None, *step, update)
        last = LastUpdate(*step, update, totals)
        found, plain, chosen, best = leave_one_out_search(problem, engine, network.weights, last)
    assert_same_distances(problem, chosen, best)
    assert_same_distances(problem, found, plain, rtol=1e-3)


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


@given(
    problems(hostile=False, missing=False, widths=[1500, 2100], densities=[0.005, 0.02]),
    st.lists(RADII, min_size=1, max_size=3),
)
def test_deferred_weights_act_as_written_ones(problem, radii):
    rng, n_rows, n_units = problem.rng, len(problem.X), len(problem.codebook)
    problem.X[:, :3] = rng.normal(size=(n_rows, 3))  # frequent features, which are written
    fast = slow = None
    with problem.on_its_simd_level():
        for radius in [100.0, *radii]:
            step = (rng.integers(n_units, size=n_rows), None)
            update = Update(problem.neighborhood, radius, np.zeros(n_units), next_search=1)
            fast, totals = take_batch_step(problem, "rust", fast, *step, update)
            slow, _ = take_batch_step(problem, "numpy", slow, *step, update)
        last = LastUpdate(*step, update, totals)
        found, plain, chosen, best = leave_one_out_search(problem, fast[1], slow[0].weights, last)
        fast[1].settle()
    slow[1].settle()
    assert_allclose(chosen, best, atol=1e-5)
    assert_allclose(found, plain, rtol=1e-3, atol=1e-5)
    assert_same_weights(problem, fast[0].weights, slow[0].weights, 4)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_unreached_units_keep_their_deferred_weights(metric):
    rng, X = np.random.default_rng(0), documents(300, 9000)[0].toarray()
    around = Neighborhood(Grid(8, 8))
    problem = Problem(X, rng.random((64, 9000)), around, metric, True, "", rng)
    update, fast, slow = Update(around, 1.0, np.zeros(64), next_search=1), None, None
    for reached in (64, 40, 32):
        step = (rng.integers(reached, size=300), None, update)
        fast, slow = (
            take_batch_step(problem, backend, state, *step)[0]
            for backend, state in (("rust", fast), ("numpy", slow))
        )
        assert_allclose(fast[1].distances(problem.rows), slow[1].distances(problem.rows))
    assert not np.allclose(fast[0].weights, slow[0].weights), "nothing was deferred"
    for _, engine in (fast, slow):
        engine.settle()
    assert_allclose(fast[0].weights, slow[0].weights, atol=1e-14)


def draw_steps(problem, count, rate, radius, plain):
    """Steps up to the first near-tie, which rounding may decide either way."""
    order = problem.rng.integers(len(problem.X), size=count)
    rates, radii, clear = rate * np.linspace(1, 0.9, count), radius * np.linspace(1, 0.5, count), []

    def pull(step, distances):
        first, second = np.sort(np.append(distances, np.inf))[:2]
        # The expansion rounds squared distances like the rows' squared lengths.
        rounding = 300 * problem.eps * (1 + first**2 + np.nansum(X[order[step]] ** 2))
        if second**2 - first**2 < rounding or second - first < 300 * problem.eps**0.8:
            clear.append(step)
        return rates[step] * problem.neighborhood.influence(distances.argmin(), radii[step])

    X, codebook = problem.X.astype(float), problem.codebook.astype(float)
    reference.online_plain(X, codebook, order, pull, problem.metric)
    count = min(clear, default=count)
    assume(count)
    return Steps(order[:count], rates[:count], radii[:count], problem.neighborhood, plain)


ONLINE = (st.sampled_from([1, 17, 50, 300]), st.sampled_from([0.01, 0.4, 0.999, 1.0]), RADII)


@pytest.mark.parametrize("plain", [True, False])
@given(st.data(), *ONLINE)
def test_online_steps(plain, data, count, rate, radius):
    problem = data.draw(problems(hostile=False, missing=plain, widths=[5, 6, 7, 25, 64, 65, 130]))
    steps = draw_steps(problem, count, rate, radius, plain)
    (fast, engine), (slow, oracle) = problem.start("rust"), problem.start("numpy")
    with problem.on_its_simd_level():
        error = engine.online_steps(problem.rows, steps)
        engine.settle()
    expected = oracle.online_steps(problem.rows, steps._replace(plain=True))
    assert_same_weights(problem, fast.weights, slow.weights, 100)
    # The square root of a squared distance near zero keeps only half of its digits.
    assert abs(error - expected) <= len(steps.order) * 30 * problem.eps**0.5


def test_online_cosine_where_a_row_sees_little_of_its_winner(backend):
    X, around = np.array([[1, np.nan, 0]], "f4"), Neighborhood(Grid(1, 2))
    codebook = np.array([[0.6, 0, 0.8], [1e-5, 1, 0]], "f4")
    problem = Problem(X, codebook, around, "cosine", False, "", None)
    network, engine = problem.start(backend)
    engine.online_steps(problem.rows, Steps(np.arange(1), np.ones(1), np.zeros(1), around, True))
    assert_allclose(network.weights, [[0.6, 0, 0.8], [0.5**0.5, 0.5**0.5, 0]], atol=1e-6)


@given(problems(hostile=False, missing=False, widths=[5, 25, 65]), *ONLINE)
def test_rescaling_form_equals_plain_form(problem, count, rate, radius):
    steps = draw_steps(problem, count, rate, radius, plain=False)
    (rescaled, first), (plain, second) = problem.start("numpy"), problem.start("numpy")
    first.online_steps(problem.rows, steps)
    second.online_steps(problem.rows, steps._replace(plain=True))
    assert_same_weights(problem, rescaled.weights, plain.weights, 2)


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
