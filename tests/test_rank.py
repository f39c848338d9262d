"""Similarity space, the rank network, and the features of its classes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import cloud, documents, planted_topics, problems
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sparsom import MinSimilarity, RankSOM, class_features


@given(
    problems(missing=False), st.sampled_from(["row", "max", None]), st.sampled_from([None, 1, 3])
)
def test_similarity_is_the_sum_of_minimums(backend, problem, normalize, n_neighbors):
    known = np.abs(problem.X)
    new = np.vstack([known, np.abs(problem.codebook[:9])])
    expected = np.zeros((len(new), len(known)))
    for feature in range(known.shape[1]):
        expected += np.minimum.outer(new[:, feature], known[:, feature])
    largest = expected[: len(known)].max()
    for row in expected:
        row[np.argsort(-row, kind="stable")[n_neighbors or len(known) :]] = 0
        row /= {"row": row.sum(), "max": largest, None: 1}[normalize] or 1
    space = MinSimilarity(normalize=normalize, n_neighbors=n_neighbors, backend=backend)
    found = space.fit(known).transform(sparse.csr_array(new) if problem.as_csr else new)
    assert (found.format, found.dtype) == ("csr", known.dtype)
    assert_allclose(found.toarray(), expected, rtol=100 * problem.eps)


def test_similarity_on_threads_with_levels():
    X = documents(1500)[0]
    one, seven = (MinSimilarity(levels=10, n_threads=n).fit_transform(X) for n in (1, 7))
    assert (one != seven).nnz == 0
    assert len(np.unique(one.data)) == 10
    assert one.nnz == MinSimilarity().fit_transform(X).nnz
    fixed = MinSimilarity(normalize=None, levels=[1, 5]).fit_transform([[0.2, 0], [0, 4]])
    assert_array_equal(fixed.toarray(), [[1, 0], [0, 5]])


def test_similarity_refuses_negative_values_and_huge_results(backend):
    with pytest.raises(ValueError, match="Negative values"):
        MinSimilarity(backend=backend).fit([[1, 2]]).transform([[1, -1]])
    with pytest.raises(MemoryError, match=r"1,000,000,000,000 entries.*n_neighbors"):
        MinSimilarity(backend=backend).fit_transform(np.ones((10**6, 1)))


@pytest.mark.parametrize("n_ranks", [1, 3, 9, None])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", ["text", "table"])
def test_classes_equal_those_of_the_plain_dense_form(backend, kind, metric, n_ranks):
    distinct = documents(150, 900)[0].toarray() if kind == "text" else cloud(150, 6)
    X, w = np.vstack([distinct[:50], distinct[:20], distinct[50:]]), distinct[:18] + 0.01
    settings = {"epochs": 2, "learning_rate": (0.5, 0), "shuffle": False, "backend": backend}
    network = RankSOM(18, n_ranks=n_ranks, metric=metric, init=w, **settings).fit(X)

    def scaled(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True) if metric == "cosine" else rows

    for step, x in enumerate(np.tile(scaled(distinct), (2, 1)), start=1):
        w = scaled(w)
        ranks = 1 + np.linalg.norm(w - x, axis=1).argsort().argsort()
        w = w + (0.5 * (1 - step / 300) * (ranks <= (n_ranks or 18)) / ranks**2)[:, None] * (x - w)
    assert_allclose(network.codebook_, scaled(w), atol=1e-12)
    expected = np.linalg.norm(scaled(X)[:, None] - scaled(w), axis=2).argmin(axis=1)
    assert_array_equal(network.labels_, expected)


def test_ties_rank_by_index(backend):
    settings = {"epochs": 1, "learning_rate": (0.36, 0.36), "backend": backend}
    network = RankSOM(4, init=np.zeros((4, 1)), **settings).fit([[100.0], [100.0]])
    assert_allclose(network.codebook_[:, 0], [36, 9, 4, 0])


@pytest.mark.parametrize("n_topics", [3, 8, 20])
def test_auto_finds_planted_topics(n_topics):
    X, topics = planted_topics(n_topics, seed=100)
    pipeline = make_pipeline(MinSimilarity(), RankSOM("auto", random_state=0))
    direct = RankSOM("auto", metric="cosine", random_state=0)
    for model, network in ((pipeline, pipeline[-1]), (direct, direct)):
        assert adjusted_rand_score(topics, model.fit_predict(X)) > 0.9
        assert abs(network.n_clusters_ - n_topics) <= 1
        assert max(network.cluster_scores_, key=network.cluster_scores_.get) == network.n_clusters_


def test_the_start_finds_17_topics_in_3000_features():
    X, topics = planted_topics(17, 3000, 3000)
    labels = RankSOM(17, metric="cosine", random_state=0).fit_predict(X)
    assert adjusted_rand_score(topics, labels) > 0.99


@pytest.mark.parametrize(("X", "count"), [([[1, 2]], 1), ([[0, 0]] * 3, 1), ([[1], [1], [5]], 2)])
def test_very_few_distinct_rows(X, count):
    assert RankSOM().fit(X).n_clusters_ == count
    with pytest.raises(ValueError, match="distinct rows"):
        RankSOM(3).fit(X)


@pytest.mark.parametrize("count", [3, 5, 8])
def test_auto_counts_classes_of_identical_rows(count):
    assert RankSOM().fit(np.repeat(np.eye(count), 50, axis=0)).n_clusters_ == count


def test_levels_keep_the_classes():
    short = sparse.random_array(
        (1000, 262), density=0.025, rng=0
    ).sign()  # like the paper's abstracts
    S, coarse = (MinSimilarity(levels=levels).fit_transform(short) for levels in (None, 10))
    exact, rounded = (RankSOM(20, levels=levels, random_state=0).fit(S) for levels in (None, 10))
    for model in (rounded, exact.quantized()):
        assert all(len(np.unique(unit[unit != 0])) <= 10 for unit in model.codebook_)
    assert np.mean(exact.quantized().predict(coarse) == exact.labels_) >= 0.92
    assert_array_equal(rounded.predict(S), rounded.labels_)
    assert len(np.unique(exact.codebook_[0])) > 100
    assert rounded.quantization_error(S) == pytest.approx(exact.quantization_error(S), rel=0.03)


def test_class_features_by_hand():
    frame = pd.DataFrame({"all": [1] * 4, "cat": [2, 1, 0, 0], "rare": [1, 0, 0, np.nan], "no": 0})
    found = class_features(frame, ["a", "a", "b", "b"])
    assert list(class_features(frame, ["a", None, "a", None])) == ["a"]
    assert found["a"] == (2, [("cat", 1, 1, True), ("rare", 0.5, 0.5, False)], [])
    assert found["b"] == (2, [], [("cat", -1, 0, True), ("rare", -0.5, 0, True)])


@given(problems(missing=False), st.sampled_from([1, 4]))
def test_class_features_are_the_most_telling(problem, count):
    labels, has = problem.rng.integers(3, size=len(problem.X)), problem.X != 0
    for label, found in class_features(problem.X, labels, n_features=count, by="presence").items():
        others = has[labels != label]
        scores = has[labels == label].mean(axis=0) - others.sum(axis=0) / max(len(others), 1)
        for sign, features in ((1, found.positive), (-1, found.negative)):
            best = np.argsort(-sign * scores, kind="stable")[:count]
            assert [feature.name for feature in features] == [
                f for f in best if sign * scores[f] > 0
            ]


def test_class_features_keep_sparse_data_sparse():
    X = sparse.csr_array((np.ones(10**5), (np.arange(10**5), np.arange(10**5) % 2 * 10**9)))
    assert class_features(X, np.arange(10**5) % 2)[1].positive[0].name == 10**9
