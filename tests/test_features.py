"""Weights, missing values, streams, leave-one-out and the classifier."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import blobs, cloud, documents
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sparsom import SOM, SOMClassifier


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_weight_acts_as_copies(backend, metric):
    X, copies = cloud(200, 5), np.random.default_rng(0).integers(4, size=200)
    som = SOM((3, 4), metric=metric, backend=backend, epochs=5)
    expected = som.fit(np.repeat(X, copies, axis=0)).codebook_
    assert_allclose(som.fit(X, sample_weight=copies).codebook_, expected, atol=1e-12)


def test_online_weights_share_out_the_steps(backend):
    X, weights = np.tile([[0.0], [1], [99]], (100, 1)), np.tile([1, 3, 0], 100)
    som = SOM((1, 1), algorithm="online", learning_rate=(0.01, 0), backend=backend, random_state=0)
    assert_allclose(som.fit(X, sample_weight=weights).codebook_, 0.75, atol=0.02)


@pytest.mark.parametrize("weights", [[1, -1], [0, 0], [1, np.nan], [1, 2, 3]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        SOM().fit(np.eye(2), sample_weight=weights)


def test_missing_values_by_hand(backend):
    X = np.array([[1, np.nan, np.nan], [3, 10, np.nan], [np.nan] * 3])
    som = SOM((1, 1), init=[[0.0, 0, 7]], backend=backend).fit(X)
    assert_allclose(som.codebook_, [[2, 10, 7]])
    assert_allclose(som.transform(X), [[1], [1], [0]])
    assert np.isnan(X).sum() == 6


SMALL = {
    "two rows": ((1, 2), np.array([[0.0, 0], [1, 1]])),
    "outliers": ("auto", np.vstack([cloud(200, 4), 100 * cloud(5, 4)])),
    "few rows": ((10, 10), cloud(50, 4)),
}


@pytest.mark.parametrize("name", SMALL)
def test_leave_one_out_settles_on_small_data(backend, name):
    shape, X = SMALL[name]

    def error(**settings):
        return SOM(shape, backend=backend, random_state=0, **settings).fit(X).quantization_error(X)

    assert error() <= 1.05 * error(leave_one_out=False) + 1e-12
    assert error(epochs=21) == pytest.approx(error(epochs=20), rel=0.15)


@pytest.mark.parametrize("chunks", [2, 10, 60])
@pytest.mark.parametrize("kind", ["digits", "text"])
def test_chunks_give_about_the_map_of_fit(algorithm, kind, chunks):
    X = load_digits().data if kind == "digits" else documents(1797)[0]
    settings = {"algorithm": algorithm, "random_state": 0}
    whole, streamed = SOM((8, 10), **settings).fit(X), SOM((8, 10), **settings)
    for part in np.array_split(np.random.default_rng(0).permutation(1797), chunks):
        streamed.partial_fit(X[part])
    assert streamed.quantization_error(X) < 1.06 * whole.quantization_error(X)
    assert streamed.topographic_error(X) < whole.topographic_error(X) + 0.15
    assert (streamed.n_rows_seen_, len(streamed.labels_)) == (1797, len(part))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_partial_fit_continues_alike_on_both_back_ends(algorithm, metric):
    X, maps = documents(400)[0], []
    for backend in ("rust", "numpy"):
        som = SOM(
            (3, 4), algorithm=algorithm, metric=metric, backend=backend, epochs=4, random_state=0
        )
        first = som.fit(X[:300]).codebook_
        kept = first.copy()
        maps.append(som.partial_fit(X[300:]).codebook_)
        assert_array_equal(first, kept)
        assert_array_equal(som.used_features_, np.unique(X.indices))
        assert_array_equal(som.labels_, som.predict(X[300:]))
    assert_allclose(*maps, atol=1e-9)


def test_one_more_row_barely_moves_a_trained_map(algorithm):
    X = blobs()[0]
    som = SOM((5, 5), algorithm=algorithm, random_state=0).fit(X)
    before = som.quantization_error(X)
    assert som.partial_fit(X[:1]).quantization_error(X) == pytest.approx(before, rel=0.005)


@pytest.mark.parametrize("labels", [[7, 9, 9], ["cat", "dog", "dog"]])
def test_the_classifier_always_answers_with_a_real_class(algorithm, backend, labels):
    X = np.array([[0.0, 0], [5, 5], [5, 6]])
    classifier = SOMClassifier((6, 6), algorithm=algorithm, backend=backend, random_state=0)
    assert classifier.fit(X, labels).predict(X).tolist() == labels
    anywhere = 20 * cloud(100, 2)
    assert set(classifier.predict(anywhere)) == set(labels)
    assert_allclose(classifier.predict_proba(anywhere).sum(axis=1), 1)


def test_the_classifier_is_accurate_on_digits():
    X, y = load_digits(return_X_y=True)
    assert cross_val_score(SOMClassifier(random_state=0), X, y, cv=3).mean() > 0.91


def test_pipelines_searches_and_frames():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    pipeline = make_pipeline(StandardScaler(), SOMClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"somclassifier__shape": [(1, 1), (4, 4)]}).fit(frame, y)
    assert search.best_score_ > 0.95
    distances = SOM((1, 2)).set_output(transform="pandas").fit_transform(frame)
    assert distances.columns.tolist() == ["som0", "som1"]


def test_a_feature_first_seen_in_a_later_chunk_starts_near_its_values(algorithm):
    X = 1000 + np.random.default_rng(0).random((400, 3))
    X[:100, 0] = np.nan
    som = SOM((4, 4), algorithm=algorithm, random_state=0)
    for chunk in np.split(X, 4):
        som.partial_fit(chunk)
    assert abs(som.codebook_ - 1000.5).max() < 0.6


def test_a_chunk_counts_by_its_weight(algorithm):
    def moved(weight):
        som = SOM((1, 1), algorithm=algorithm, learning_rate=(1, 0)).fit(np.zeros((100, 1)))
        return som.partial_fit(np.ones((5, 1)), sample_weight=np.full(5, weight)).codebook_.item()

    assert [moved(weight) for weight in (1e-9, 1, 1e6)] == pytest.approx([0, 0.05, 1], abs=0.04)


def test_the_metric_cannot_change_in_a_stream():
    with pytest.raises(ValueError, match="metric"):
        SOM().fit(np.eye(3)).set_params(metric="cosine").partial_fit(np.eye(3))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_rows_without_any_value_are_not_scored(metric):
    X = blobs(100)[0]
    som, padded = SOM(metric=metric).fit(X), np.vstack([X, X * np.nan])
    assert som.quantization_error(padded) == pytest.approx(som.quantization_error(X))
    assert som.topographic_error(padded) == som.topographic_error(X)
