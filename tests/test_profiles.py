"""What a cluster is, where a row lies in its cell, and maps with a unit for each cluster."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import blobs, cloud, documents
from scipy import sparse
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors
from sparsom import SOM
from sparsom._analysis.description import Description, region_names
from sparsom._analysis.summaries import summarize
from sparsom._training.start import Start
from sparsom.features import class_features, describe_clusters

METRICS = ["euclidean", "cosine"]


def with_gaps(X, share=0.1):
    return np.where(np.random.default_rng(1).random(X.shape) < share, np.nan, X)


def holed_table():
    X = cloud(90, 5) - cloud(90, 5).mean()
    return with_gaps(X * (np.random.default_rng(2).random(X.shape) < 0.6))


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_a_table_has_high_and_low_columns(container):
    labels = np.arange(90) % 3
    X = with_gaps(cloud(90, 3) + 9 * np.eye(3)[labels] * [1, -1, 0] + [1e9, 0, 0])
    X = np.column_stack([X, np.full(90, 0.1), np.full(90, np.nan)])
    found = class_features(container(X), labels, list("abcde"))
    assert (found[0].positive[0].name, found[1].negative[0].name) == ("a", "b")
    for label, (_, high, low) in found.items():
        for name, score, share, _ in high + low:
            column = X[:, "abc".index(name)]
            own, others = column[labels == label], column[labels != label]
            gap = np.nanmean(own) - np.nanmean(others)
            assert score == pytest.approx(gap / np.nanstd(column), rel=1e-5)
            assert share == pytest.approx(np.mean(own[~np.isnan(own)] > np.nanmean(column)))


def test_zeros_and_ones_are_presence_unless_means_are_asked_for():
    X, labels = np.array([[1, 1], [1, 1], [0, 1], [0, 1]]), [0, 0, 1, 1]
    assert class_features(X, labels)[0].positive == [(0, 1, 1, True)]
    assert class_features(X, labels, by="mean")[0].positive == [(0, 2, 1, True)]
    with pytest.raises(ValueError, match="by"):
        class_features(X, labels, by="median")


def test_a_profile_by_hand():
    frame = pd.DataFrame({"age": [1, 2, 8, 9, 5], "size": [np.nan, np.nan, 3, 3, 3]})
    found = describe_clusters(frame, ["young", "young", "old", "old", None])
    assert [(one.name, one.size) for one in found.values()] == [("age ↑", 2), ("age ↓", 2)]
    assert found["old"].medians == {"age": 8.5, "size": 3}
    assert np.isnan(found["young"].medians["size"])
    assert describe_clusters(frame, [7] * 5)[7].name == "cluster 7"
    assert list(describe_clusters(frame, [7] * 5, ["a", "a"])[7].medians) == ["a", "a (2)"]


def test_names_differ_and_are_those_of_the_pictures():
    X = np.array([[0.0], [1], [2], [10], [10], [10], [30], [40]])
    names = [one.name for one in describe_clusters(X, range(8), ["x"]).values()]
    assert len(set(names)) == 8
    assert (names[0], *names[-2:]) == ("x ↓↓", "x ↑", "x ↑↑")
    for X, groups in (documents()[0], np.arange(600) % 40), (cloud(600, 2), np.arange(600) % 40):
        names = [one.name for one in describe_clusters(X, groups, n_features=1).values()]
        assert names == region_names(Description.of(X, None).tally(groups, 40), None)
        assert len({frozenset(name.split(", ")) for name in names}) == 40


def test_medians_of_wide_sparse_data():
    X, topics = documents()
    wide = sparse.csr_array((X.data, X.indices * 500_000, X.indptr), shape=(600, 2 * 10**9))
    for topic, found in describe_clusters(wide, topics).items():
        expected = np.median(X[topics == topic].toarray(), axis=0)
        listed = np.array(list(found.medians)) // 500_000
        assert_array_equal(list(found.medians.values()), expected[listed])
        assert set(np.flatnonzero(expected)) <= set(listed)


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize("statistic", ["mean", "median", "min", "max", "sum", "std"])
def test_many_columns_are_summarized(container, statistic):
    X, units = holed_table(), np.arange(90) % 8 - 1
    expected = [getattr(np, f"nan{statistic}")(X[units == unit], axis=0) for unit in range(7)]
    found = summarize(units, 8, container(X), statistic)
    assert_allclose(found, [*expected, [np.nan] * 5], atol=1e-12)
    assert_allclose(summarize(units, 8, container(X[:, :1]), statistic), found[:, 0], atol=1e-12)


def test_each_column_of_a_frame_keeps_its_kind():
    som = SOM.from_codebook([[0.0], [1]], (1, 2))
    frame = pd.DataFrame({"n": pd.array([1, 2, None], "Int64"), "kind": ["a", "b", "b"]})
    assert som.summarize(frame, np.zeros((3, 1)))[0, 0].tolist() == [1.5, "b"]


@pytest.mark.parametrize("grid", ["rect", "hex"])
def test_on_a_flat_map_rows_lie_near_their_true_places(grid):
    places = SOM.from_codebook(np.zeros((30, 1)), (5, 6), grid=grid).positions_
    som = SOM.from_codebook(places, (5, 6), grid=grid)
    X = np.random.default_rng(0).uniform(0.5, 3, (300, 2))
    assert abs(som.embed(X) - X).max() < 0.05
    assert_allclose(som.embed(places), places, atol=1e-12)


def test_a_row_leans_round_a_torus():
    angles = np.array([0, 1, 2, 3, 4, -0.3]) * 2 * np.pi / 5
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    som = SOM.from_codebook(ring[:5], (1, 5), toroidal=True)
    assert_allclose(som.embed(ring[5:]), [[-0.3, 0]], atol=0.06)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (4, 5)])
@pytest.mark.parametrize("grid", ["rect", "hex"])
def test_each_row_has_a_place_of_its_own_in_its_cell(backend, metric, shape, grid):
    X = with_gaps(cloud(150, 8))
    X[0] = np.nan
    settings = {"metric": metric, "grid": grid, "toroidal": shape != (1, 1), "backend": backend}
    som = SOM(shape, epochs=4, random_state=0, **settings).fit(X)
    places = som.embed(X)
    nearest = np.linalg.norm(places[:, None] - som.positions_, axis=2).argmin(axis=1)
    assert_array_equal(nearest, som.labels_)
    assert_array_equal(places[0], [0, 0])
    assert len(np.unique(places, axis=0)) == (1 if shape == (1, 1) else 150)
    assert_allclose(som.embed(sparse.csr_array(X)), places, atol=1e-9)
    assert_allclose([som.embed(X[[row]])[0] for row in range(9)], places[:9], atol=1e-12)


@pytest.mark.parametrize("metric", METRICS)
def test_text_fills_the_cells_without_a_dense_codebook(metric):
    X = documents(width=40_000)[0]
    som = SOM((6, 8), metric=metric, random_state=0).fit(X)
    assert (som.embed(X) - som.project(X)).std() > 0.12  # an even spread has 0.29
    assert not {"dense", "all columns"} & set(som._codebook.weights.cache)


def test_a_large_map_needs_no_table_of_rows_by_units():
    som = SOM.from_codebook(cloud(40_000, 3), (200, 200))
    X = cloud(1000, 3)
    tracemalloc.start()
    som.embed(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def test_embed_keeps_more_neighbours_than_jitter():
    X = load_digits().data
    som = SOM(random_state=0).fit(X)

    def graph(points):
        return NearestNeighbors(n_neighbors=10).fit(points).kneighbors_graph()

    jittered = som.project(X) + np.random.default_rng(0).uniform(-0.4, 0.4, (len(X), 2))
    kept = [graph(X).multiply(graph(places)).sum() for places in (som.embed(X), jittered)]
    assert kept[0] > 1.2 * kept[1]


def far_blobs(count, width, seed):
    return make_blobs(60 * count, width, centers=count, center_box=(-200, 200), random_state=seed)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    ("shape", "width", "metric"),
    [((3, 3), 2, "euclidean"), ((3, 3), 80, "cosine"), ((1, 5), 4, "euclidean")],
)
def test_far_blobs_get_a_unit_each(shape, width, metric, seed):
    X, y = far_blobs(np.prod(shape), width, seed)
    assert adjusted_rand_score(y, SOM(shape, metric=metric, random_state=seed).fit(X).labels_) == 1


def test_far_sparse_blobs_get_a_unit_each(backend):
    y = np.arange(240) % 12
    X = sparse.csr_array(np.repeat(np.eye(12), 8, axis=1)[y] * (20 + cloud(240, 96)))
    assert adjusted_rand_score(y, SOM((3, 4), backend=backend).fit(X).labels_) == 1


def test_units_on_centers_do_not_depend_on_threads():
    X = far_blobs(9, 30, 0)[0]
    assert_array_equal(*(SOM((3, 3), n_threads=n).fit(X).codebook_ for n in (1, 3)))


@pytest.mark.parametrize(
    ("X", "settings"),
    [
        (cloud(3000, 80), {}),
        (blobs()[0], {}),
        (far_blobs(9, 5, 0)[0], {"radius": (1.5, 1.5)}),
        (far_blobs(9, 5, 0)[0], {"init": cloud(9, 5)}),
    ],
)
def test_other_small_maps_train_as_usual(X, settings, monkeypatch):
    som = SOM((3, 3), random_state=0, **settings)
    codebook = som.fit(X).codebook_
    monkeypatch.setattr(Start, "centers", lambda self: None)
    assert_array_equal(som.fit(X).codebook_, codebook)
