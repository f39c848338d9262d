"""Clusters follow the rows."""

import csv

import dask.array
import numpy as np
import pytest
import sparsom
from numpy.testing import assert_array_equal
from problems import blobs, planted_topics
from sklearn.datasets import load_breast_cancer, load_iris, make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale
from sparsom import SOM, RankSOM
from sparsom.cli import main


def far_blobs(sizes, spreads=1, seed=0, gap=30):
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    centers = gap * (np.c_[np.divmod(np.arange(len(sizes)), 3)] + 0.2 * rng.random((len(sizes), 2)))
    spreads = np.broadcast_to(spreads, len(sizes))[labels, None]
    return centers[labels] + spreads * rng.normal(size=(len(labels), 2)), labels


def score(som, labels, count, X=None):
    return adjusted_rand_score(
        labels, som.cluster(count)[som.labels_ if X is None else som.predict(X)]
    )


def test_one_far_row_gets_a_cluster_only_if_there_is_one_to_spare(backend):
    X = np.vstack([far_blobs([100] * 3, gap=10)[0], [[-999, -999]]])
    som = SOM(backend=backend, random_state=0).fit(X)
    assert np.bincount(som.cluster(4)[som.labels_]).tolist() == [100, 100, 100, 1]
    for count in (3, "auto"):
        assert np.bincount(som.cluster(count)[som.labels_]).tolist() == [101, 100, 100]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    ("sizes", "spreads"),
    [([2000, 1000, 500, 100, 30, 10], 1), ([5000, 200, 50, 30], [3, 0.3, 0.3, 0.3])],
)
def test_blobs_of_very_different_sizes(sizes, spreads, seed):
    X, labels = far_blobs(sizes, spreads, seed)
    som = SOM(random_state=seed).fit(X)
    assert_array_equal(som.cluster(len(sizes))[som.labels_], labels)


def test_a_far_row_costs_the_rank_network_no_class():
    X = np.vstack([far_blobs([100] * 3, gap=10)[0], [[-999, -999]]])
    assert sorted(np.bincount(RankSOM(random_state=0).fit_predict(X))) == [1, 100, 100, 100]


@pytest.mark.parametrize("seed", range(3))
def test_rounded_and_repeated_rows(seed):
    X, labels = far_blobs([1000] * 3, seed=seed)
    for rows in (X.round(), np.repeat(X[::100], 100, axis=0)):
        assert score(SOM(random_state=seed).fit(rows), labels, "auto") == 1


def test_rings_and_their_count():
    X, labels = make_circles(800, noise=0.04, factor=0.5, random_state=0)
    assert score(SOM(random_state=0).fit(X), labels, "auto") == 1


def test_a_few_odd_rows_do_not_take_a_cluster():
    X, labels = load_breast_cancer(return_X_y=True)
    assert score(SOM(random_state=0).fit(scale(X)), labels, 2) > 0.6


def test_fewer_clusters_than_islands_join_the_nearest():
    X, labels = far_blobs([100] * 4)
    X[labels >= 2] += 500
    assert score(SOM(random_state=0).fit(X), labels >= 2, 2) == 1


def test_every_cluster_has_rows_and_they_are_numbered_by_size():
    som = SOM(random_state=0).fit(scale(load_iris().data))
    with_rows = np.count_nonzero(som.hits())
    for count in range(1, with_rows + 1):
        sizes = np.bincount(som.cluster(count)[som.labels_], minlength=count)
        assert len(sizes) == count
        assert sizes.min() > 0
        assert (np.diff(sizes) <= 0).all()
    with pytest.warns(UserWarning, match=f"There are {with_rows} clusters"):
        assert som.cluster(with_rows + 1).max() == with_rows - 1


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("shape", ["auto", (3, 4), (30, 40), (70, 70)])
def test_gaps_weights_and_any_size_of_map(algorithm, metric, shape):
    X, labels = blobs(1500)
    rng = np.random.default_rng(0)
    X[rng.random(X.shape) < 0.03] = np.nan
    som = SOM(shape, algorithm=algorithm, metric=metric, random_state=0)
    assert score(som.fit(X, sample_weight=rng.random(1500)), labels, 4) > 0.97


@pytest.mark.parametrize("shape", ["auto", (40, 50)])
def test_topics_and_their_count(shape):
    X, topics = planted_topics(7, 2000, 3000)
    assert score(SOM(shape, metric="cosine", random_state=0).fit(X), topics, "auto") > 0.95


def test_a_large_map_is_pooled(monkeypatch):
    monkeypatch.setattr("sparsom._analysis.spectral._MOST_NODES", 100)
    X, labels = far_blobs([3000, 2000, 1000], gap=7)
    assert score(SOM((25, 30), random_state=0).fit(X), labels, 3) > 0.97


def test_imported_streamed_and_chunked_maps():
    X, labels = blobs(3000)
    streamed = SOM((10, 12), random_state=0)
    for chunk in np.array_split(X, 30):
        streamed.partial_fit(chunk)
    chunked = SOM(random_state=0).fit(dask.array.from_array(X, (500, -1)))
    imported = SOM.from_codebook(chunked.codebook_, chunked.shape_)
    for som in (streamed, chunked, imported):
        assert score(som, labels, 4, X) > 0.97


@pytest.mark.parametrize("X", [[[1.0, 2]], [[3.0]] * 20, [[0.0], [1]], np.eye(5)])
@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (4, 4)])
def test_degenerate_maps(X, shape):
    som = SOM(shape, random_state=0).fit(X)
    assert set(som.cluster()) == set(som.cluster()[som.labels_])


def test_a_loaded_map_and_the_command_line_give_the_same_clusters(tmp_path):
    X = blobs(500)[0]
    (som := SOM(random_state=0).fit(X)).save(model := tmp_path / "model")
    np.save(data := tmp_path / "a.npy", X)
    for count in ("auto", 7):
        assert_array_equal(sparsom.load(model).cluster(count), som.cluster(count))
        assert main(f"predict {model} {data} --clusters {count} -o {tmp_path}/out".split()) == 0
        rows = csv.DictReader((tmp_path / "out").read_text().splitlines())
        assert_array_equal([int(row["cluster"]) for row in rows], som.cluster(count)[som.labels_])
