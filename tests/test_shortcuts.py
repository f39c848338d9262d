"""The search's shortcuts, which need larger inputs than most properties draw, stay exact."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import assert_same_distances, documents, pick, problems, true_distances
from scipy import sparse
from sparsom import SOM, verify


def assert_exact_winners(problem, engine, weights=None):
    true = true_distances(problem, weights)
    found, winners = engine.winners(problem.rows)
    assert_same_distances(problem, pick(true, winners)[:, 0], true.min(axis=1))
    assert_same_distances(problem, found, true.min(axis=1), rtol=1e-3)
    return true


@given(
    problems(shapes=[(3, 43), (9, 16), (6, 45)], heights=[256, 301], widths=[41, 64, 201]),
    st.sampled_from([1e-6, 3e-5, 1e-3]),
)
def test_16_bit_products_rule_out_no_winner(problem, gap):
    """Each unit has a twin that 16 bits cannot tell from it."""
    twins = problem.codebook[1::2]
    twins[:] = problem.codebook[:-1:2] * (1 + gap * problem.rng.normal(size=twins.shape))
    with problem.on_its_simd_level():
        engine = problem.start("rust")[1]
        true = assert_exact_winners(problem, engine)
        assert_same_distances(
            problem, engine.nearest(problem.rows, 2, None)[0], np.sort(true)[:, :2]
        )


@pytest.mark.parametrize("width", [256, 1024], ids=["dense", "sparse"])
def test_16_bit_rounding_errors_that_all_point_one_way(width):
    """At length 32,000 the true winner rounds down in every feature, and its rival mostly up."""
    codebook, X = np.zeros((160, width)), np.zeros((400, width))
    for unit, value in enumerate([1500.51, 1500.49]):
        codebook[unit, :255] = value
        codebook[unit, :20] -= 1 - unit
        codebook[unit, 255] = (32_000**2 - np.sum(codebook[unit] ** 2)) ** 0.5
    codebook[2:, 255], X[:, :255] = -32_000, 1
    codebook[2:, 256:] = 1  # every column is in use
    assert_array_equal(SOM.from_codebook(codebook, (10, 16), metric="cosine").predict(X), 1)


@given(problems(), st.sampled_from([0, 1e-4, 1]), st.sampled_from([0, 1, 1e4]))
def test_winners_on_the_starting_plane(problem, extent, offset):
    n_units, width = problem.codebook.shape
    plane = problem.rng.normal(size=(3, width)) * [[offset], [extent], [1]]
    places = problem.rng.choice(np.linspace(-1, 1, 9), (2, n_units))
    with problem.on_its_simd_level():
        network, engine = problem.start("rust")
        engine.spread(plane, places)
        assert_exact_winners(problem, engine, network.weights)


@given(
    st.sampled_from([0.5, 1.0, 1.5, 3.3]),
    st.sampled_from(["euclidean", "cosine"]),
    st.sampled_from(["f4", "f8"]),
    st.booleans(),
)
def test_a_map_that_kept_its_sums_answers_like_its_weights(radius, metric, dtype, gaps):
    X, new = (documents(300, 9000, seed=seed, dtype=dtype)[0] for seed in (0, 1))
    new.data[:: 7 if gaps else new.nnz] = np.nan
    som = SOM((6, 7), epochs=3, radius=(4, radius), metric=metric, random_state=0).fit(X)
    plain = SOM.from_codebook(som.codebook_, (6, 7), metric=metric, backend="numpy")
    for rows in (X, new):
        assert_allclose(som.kneighbors(rows, 3)[0], plain.kneighbors(rows, 3)[0], atol=1e-6)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("kind", ["dense", "sparse", "text"])
def test_every_step_of_a_large_fit_agrees(kind, dtype, metric):
    rng = np.random.default_rng(0)
    X = np.tanh(rng.normal(size=(700, 6)) @ rng.normal(size=(6, 300)))
    if kind == "sparse":
        X = sparse.csr_array(X * (X > 0.95))
    if kind == "text":
        X = documents(900, 9000, words=200)[0]
    X, som = X.astype(dtype), SOM((12, 12), epochs=5, metric=metric, random_state=0)
    assert verify(X, som).passed
    one, three = (som.set_params(n_threads=n).fit(X).history_ for n in (1, 3))
    assert_array_equal(one, three)


def test_sums_that_cancel_do_not_mislead_the_search():
    rows = np.kron(np.eye(12), np.ones(200)) * np.random.default_rng(0).normal(size=(12, 2400))
    init = np.zeros((48, 2400))
    init[0::4], init[2::4] = rows, -rows
    som = SOM((1, 48), metric="cosine", init=init, epochs=1, radius=(1.5, 1.5))
    som.fit(np.vstack([rows, -rows]))
    assert_array_equal(
        som.predict(som.codebook_[1::4]), copy.deepcopy(som).predict(som.codebook_[1::4])
    )


def test_sums_that_underflow_do_not_mislead_the_search():
    X, init = np.kron(np.eye(16), np.ones(200)), np.zeros((48, 3200))
    init[1::3] = X
    som = SOM((1, 48), metric="cosine", init=init, epochs=1, radius=(1.5, 1.5))
    som.fit(X, sample_weight=np.where(np.arange(16) == 5, 1e-250, 1))
    assert som.predict((X[[5]] + 0.1 * X[[0]]) * 1e-100)[0] in (15, 16, 17)
