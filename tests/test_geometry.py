"""Grids, metrics, and what a map says about its units."""

from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from problems import blobs, documents, problems
from sklearn.metrics import adjusted_rand_score
from sparsom import SOM
from sparsom._data.layout import Layout
from sparsom.grid import Grid
from sparsom.reference import influence
from sparsom.reference.search import direct_distances


def grid_distances(grid):
    units = np.arange(grid.n_units)
    return np.hypot(*grid.offsets(units[:, None], units))


@pytest.mark.parametrize(
    ("unit", "around"), [(7, [2, 3, 6, 8, 12, 13]), (12, [6, 7, 11, 13, 16, 17])]
)
def test_an_inner_hex_unit_has_six_neighbours(unit, around):
    som = SOM.from_codebook(np.eye(25), (5, 5), grid="hex")
    apart = np.linalg.norm(som.positions_ - som.positions_[unit], axis=1)
    assert_array_equal(np.flatnonzero(np.isclose(apart, 1)), around)
    assert_array_equal(
        np.flatnonzero(som.grid_.adjacent(unit, np.arange(25))), sorted([unit, *around])
    )
    assert influence(som.grid_, unit, 1, "bubble").sum() == 7


def test_a_torus_counts_each_unit_once():
    torus = Grid(4, 3, hexagonal=True, toroidal=True)
    assert_array_equal(influence(torus, 0, 50, "bubble"), np.ones(12))
    with pytest.raises(ValueError, match="even number of rows"):
        SOM((3, 4), grid="hex", toroidal=True).fit(np.eye(3))


def test_u_matrix_and_topographic_error_wrap_on_a_torus(backend):
    som = SOM.from_codebook([[0.0], [1], [2], [10]], (1, 4), toroidal=True, backend=backend)
    assert_allclose(som.u_matrix(), [[5.5, 1, 4.5, 9]])
    ring = SOM.from_codebook([[0.0], [5], [9], [1]], (1, 4), toroidal=True, backend=backend)
    assert ring.topographic_error([[0.4]]) == 0


@given(problems(missing=False))
def test_u_matrix_is_the_mean_distance_to_neighbours(problem):
    grid = problem.neighborhood.grid
    geometry = {"grid": "hex" if grid.hexagonal else "rect", "toroidal": grid.toroidal}
    som = SOM.from_codebook(
        problem.codebook, (grid.rows, grid.cols), metric=problem.metric, **geometry
    )
    weights, near = som.codebook_.astype(float), np.isclose(grid_distances(grid), 1)
    expected = [
        direct_distances(w, weights[around], problem.metric).sum() / max(around.sum(), 1)
        for w, around in zip(weights, near, strict=True)
    ]
    assert_allclose(som.u_matrix().ravel(), expected, rtol=1e-5, atol=1e-7)


def test_every_method_honours_the_cosine(backend):
    units, row = np.array([[10, 0], [0.6, 0.8]]), np.array([[1, 0.1]])
    assert SOM.from_codebook(units, (1, 2), backend=backend).predict(row) == 1
    som = SOM.from_codebook(units, (1, 2), metric="cosine", backend=backend)
    expected = 1 - np.array([1, 0.68]) / np.sqrt(1.01)
    assert som.predict(row) == 0
    assert_allclose(som.transform(row), [expected])
    assert_allclose(som.quantization_error(row), expected[0])
    assert_allclose(som.u_matrix(), [[0.4, 0.4]])
    assert_array_equal(som.transform([[0, 0]]), [[1, 1]])
    assert_array_equal(row, [[1, 0.1]])


def test_cosine_ignores_lengths_and_zero_rows(backend):
    X = documents(100)[0].toarray()
    som = SOM((3, 3), metric="cosine", backend=backend, init=X[:9] + 0.01, epochs=3)
    expected = som.fit(X).codebook_
    stretched = np.vstack([X * np.arange(1, 101)[:, None], 0 * X[:5]])
    assert_allclose(som.fit(stretched).codebook_, expected, atol=1e-12)
    assert_allclose(np.linalg.norm(expected, axis=1), 1)


def test_hits_positions_and_summaries_stay_with_their_units(backend):
    som = SOM.from_codebook(np.arange(10.0)[:, None], (2, 5), backend=backend)
    X, nan = np.array([[1.0], [1.1], [0.9], [8.0]]), np.nan
    assert_array_equal(som.hits(X), [[0, 3, 0, 0, 0], [0, 0, 0, 1, 0]])
    assert_array_equal(som.project(X), [[1, 0], [1, 0], [1, 0], [3, 1]])
    assert_array_equal(
        som.summarize([1, 5, nan, 0], X), [[nan, 3, *[nan] * 3], [*[nan] * 3, 0, nan]]
    )
    assert_array_equal(som.summarize([1, 5, 2, 0], X, "sum")[0], [nan, 8, nan, nan, nan])
    labels = som.summarize(pd.Series(["b", "a", "b", None]), X)
    assert labels.tolist() == [[None, "b", None, None, None], [None] * 5]
    assert som.summarize([7, 9, 9, 7], X, "majority")[:, [1, 3]].tolist() == [[9, None], [None, 7]]
    with pytest.raises(ValueError, match="one value for each"):
        som.summarize([1, 2], X)


@pytest.mark.parametrize("settings", [{}, {"grid": "hex", "toroidal": True}, {"metric": "cosine"}])
@pytest.mark.parametrize("width", [8, 300])
def test_clusters_find_the_groups_on_any_grid(settings, width):
    X, groups = blobs(width=width)
    som = SOM((8, 10), random_state=0, **settings).fit(X)
    assert adjusted_rand_score(groups, som.cluster(4)[som.predict(X)]) > 0.95


def test_auto_shape():
    assert abs(SOM(epochs=1).fit(blobs(2500)[0]).grid_.n_units - 250) < 20
    wide = Layout(np.arange(10**6), 10**6, np.dtype("f4"))
    dense, text = (Mock(n_not_blank=10**9, layout=wide, is_sparse=kind) for kind in (False, True))
    for som, data in ((SOM(), dense), (SOM(algorithm="online"), text)):
        assert som._make_grid(data).n_units * 4 * 10**6 <= 2**30
    assert SOM()._make_grid(text).n_units > 150_000
    assert SOM(grid="hex", toroidal=True).fit(blobs(30)[0]).shape_[0] % 2 == 0
