"""Every strategy of the search stays exact, and each is chosen where it is meant to be."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from problems import RUST, assert_same_distances, blobs, documents, pick, problems, true_distances
from scipy import sparse
from sparsom import SOM, _native, verify
from sparsom._backends.structures import Query
from sparsom._backends.weights import Plane


def assert_exact_winners(problem, weights, strategy):
    true = true_distances(problem, weights.by_unit)
    with problem.on_its_simd_level():
        found = RUST.nearest(weights, problem.rows, Query(strategy=strategy))
    assert_same_distances(problem, pick(true, found.units)[:, 0], true.min(axis=1))
    assert_same_distances(problem, found.distances[:, 0], true.min(axis=1), rtol=1e-3)
    for winner in found.units[:, 0]:
        assert not (weights.by_unit[:winner] == weights.by_unit[winner]).all(axis=1).any()
    return found.strategy


@pytest.mark.parametrize("strategy", ["plain", "rounded", "few units"])
@given(st.data())
def test_winners_are_exact_and_the_lowest_copy_wins(strategy, data):
    if strategy == "few units":
        problem = replace(data.draw(problems(densities=[1.0])), metric="euclidean")
        assume(not problem.rows.mostly_zero)
    else:
        problem = data.draw(problems())
    assert assert_exact_winners(problem, problem.weights(), strategy) == strategy


@given(problems(), st.sampled_from([1e-6, 3e-5, 1e-3]))
def test_16_bit_products_rule_out_no_winner(problem, gap):
    """Each unit has a twin that 16 bits cannot tell from it."""
    twins, count = problem.codebook[1::2], min(2, len(problem.codebook))
    twins[:] = problem.codebook[:-1:2] * (1 + gap * problem.rng.normal(size=twins.shape))
    assert assert_exact_winners(problem, problem.weights(), "rounded") == "rounded"
    with problem.on_its_simd_level():
        found = RUST.nearest(
            problem.weights(), problem.rows, Query(count, True, strategy="rounded")
        )
    assert_same_distances(problem, found.distances, np.sort(true_distances(problem))[:, :count])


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
    found = search(SOM.from_codebook(codebook, (10, 16), metric="cosine"), X, "rounded")
    assert_array_equal(found.units, 1)
    assert found.strategy == "rounded"


@given(problems(), st.sampled_from([0, 1e-4, 1]), st.sampled_from([0, 1, 1e4]))
def test_winners_on_the_starting_plane(problem, extent, offset):
    n_units, width = problem.codebook.shape
    vectors = problem.rng.normal(size=(3, width)) * [[offset], [extent], [1]]
    plane = Plane(*vectors, *problem.rng.choice(np.linspace(-1, 1, 9), (2, n_units)))
    weights = replace(problem.weights(), plane=plane)
    with problem.on_its_simd_level():
        RUST.spread(weights, plane)
    assert assert_exact_winners(problem, weights, "on plane") == "on plane"


def search(som, X, strategy=None):
    codebook = som._fitted()
    return RUST.nearest(codebook.weights, codebook.layout.rows(X), Query(strategy=strategy))


def test_each_strategy_is_chosen_where_it_pays():
    X = blobs(1000, 100, dtype="f4")[0]
    small, large = (SOM.from_codebook(X[: n * n], (n, n)) for n in (5, 20))
    assert search(small, X).strategy == "few units"
    assert search(large, X).strategy == "rounded"
    assert search(large, X[:10]).strategy == "plain"
    assert search(large, X, "on plane").strategy == "plain", "these units lie on no plane"
    far_apart = X + np.float32(1e4) * (np.arange(1000) % 2)[:, None].astype("f4")
    assert search(SOM.from_codebook(far_apart[:400], (20, 20)), far_apart).strategy == "plain"
    assert set(_native.search_strategies()) == {"few units", "rounded", "plain", "on plane"}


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
    result = verify(X, som)
    assert result.passed, str(result)
    one, three = (som.set_params(n_threads=n).fit(X).history_ for n in (1, 3))
    assert_array_equal(one, three)
