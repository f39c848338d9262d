"""Small inputs with known answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import blobs, documents
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances
from sparsom import SOM
from sparsom._training.plan import Schedule


@pytest.fixture
def make(algorithm, backend):
    def som(shape, **settings):
        defaults = {"algorithm": algorithm, "backend": backend, "random_state": 0, "epochs": 3}
        return SOM(shape, **defaults | settings)

    return som


def test_one_batch_epoch_by_hand(backend):
    X, start = np.array([[0.0], [1.0], [10.0]]), np.array([[0.0], [9.0]])
    som = SOM((1, 2), epochs=1, radius=(1, 1), sigma_ratio=1, init=start, backend=backend).fit(X)
    h = np.exp(-0.5)
    assert_allclose(som.codebook_[:, 0], [(1 + 10 * h) / (2 + h), (h + 10) / (2 * h + 1)])
    assert_allclose(som.history_, [2 / 3])


def test_online_steps_by_hand(backend):
    settings = {"epochs": 1, "radius": (0, 0), "learning_rate": (1, 0.5), "shuffle": False}
    som = SOM((1, 2), algorithm="online", init=[[0.0], [9.0]], backend=backend, **settings)
    assert_allclose(som.fit(np.array([[4.0], [11.0]])).codebook_[:, 0], [3, 10])


def test_schedules():
    progress = np.array([0, 0.5, 1])
    assert_allclose(Schedule(8, 2).at(progress), [8, 5, 2])
    assert_allclose(Schedule(8, 2, exponential=True).at(progress), [8, 4, 2])
    assert_allclose(Schedule(0, 0, exponential=True).at(progress), 0)
    with pytest.raises(ValueError, match="exponential"):
        Schedule(8, 0, exponential=True)


@pytest.mark.parametrize("shape", [(1, 1), (1, 6), (6, 1)])
@pytest.mark.parametrize("settings", [{"epochs": 1}, {"radius": (0, 0)}, {"sigma_ratio": 0.01}])
def test_degenerate_settings(make, shape, settings):
    X = blobs(60)[0]
    som = make(shape, **settings).fit(X)
    assert np.isfinite(som.codebook_).all()
    assert_array_equal(som.labels_, som.predict(X))


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("init", ["pca", "samples", "uniform"])
@pytest.mark.parametrize(
    "X", [[[1.0, 2]], [[1.0], [2], [4]], [[3.0] * 70] * 5, [[0.0] * 70] * 5, np.eye(3, 90)]
)
def test_degenerate_data(make, container, init, X):
    X = np.array(X)
    som = make((3, 4), init=init, epochs=10).fit(container(X))
    assert som.codebook_.shape == (12, X.shape[1])
    assert (
        som.quantization_error(X) <= 0.5 * np.linalg.norm(X - X.mean(axis=0), axis=1).mean() + 1e-12
    )


@pytest.mark.parametrize("width", [3, 100])
@pytest.mark.parametrize("shape", [(3, 5), (5, 3)])
def test_pca_start_is_centered_and_scaled(backend, shape, width):
    X = np.random.default_rng(0).normal(size=(500, width)) * [1, 900, 50, *[1] * (width - 3)] + 1e5
    frozen = {"algorithm": "online", "learning_rate": (0, 0), "epochs": 1}
    start = SOM(shape, backend=backend, random_state=0, **frozen).fit(X).codebook_
    pca = PCA(2).fit(X)
    places = (pca.transform(start) / np.sqrt(pca.explained_variance_)).reshape(*shape, 2)
    places = places if shape[1] > shape[0] else places.transpose(1, 0, 2)
    assert_allclose(abs(places[..., 0]), [[1, 0.5, 0, 0.5, 1]] * 3, atol=0.01)
    assert_allclose(abs(places[..., 1]), [[1] * 5, [0] * 5, [1] * 5], atol=0.01)


def test_unreached_units_keep_their_weights(make):
    start = np.arange(8.0)[:, None] * [10, 10]
    som = make((1, 8), init=start, radius=(1, 1)).fit(np.array([[0.0, 1], [1, 0]]))
    assert_array_equal(som.codebook_[3:], start[3:])


def test_weights_stay_near_offset_data(make):
    X = 100 + np.random.default_rng(0).random((200, 30), dtype=np.float32)
    weights = make((4, 4)).fit(X).codebook_
    assert 100 <= weights.min() < weights.max() <= 101


@pytest.mark.parametrize("width", [1, 40])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_float32_far_from_the_origin(make, backend, container, width):
    X = np.zeros((3, width), dtype=np.float32)
    X[:, 0] = [10_000, 10_001, 0]
    som = SOM.from_codebook(X, (1, 3), backend=backend)
    distances, units = som.kneighbors(container(X), 2)
    assert_array_equal(units[:2], [[0, 1], [1, 0]])
    assert_array_equal(distances[:2], [[0, 1], [0, 1]])
    assert_array_equal(som.transform(container(X))[0], [0, 1, 10_000])
    trained = make((1, 3), init=X, radius=(0, 0)).fit(container(X))
    assert_allclose(trained.codebook_, X, atol=1e-3)


@pytest.mark.parametrize("X", [blobs(30)[0], blobs(30, 40)[0], documents(30)[0].toarray()])
def test_learning_rate_one_makes_the_winner_the_row(backend, X):
    settings = {"learning_rate": (1, 1), "shuffle": False, "epochs": 2, "backend": backend}
    som = SOM((3, 3), algorithm="online", **settings).fit(X)
    assert_allclose(som.codebook_[som.labels_[-1]], X[-1], atol=1e-14)


def test_a_second_fit_forgets_the_first(make):
    X = blobs(80)[0]
    again = make((3, 3)).fit(blobs(50, 3, seed=1)[0]).fit(X)
    assert_array_equal(again.codebook_, make((3, 3)).fit(X).codebook_)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, np.int64, bool])
def test_only_float64_stays_float64(backend, dtype):
    X = np.eye(5).astype(dtype)
    som = SOM((2, 2), backend=backend).fit(X)
    expected = np.float64 if dtype == np.float64 else np.float32
    assert som.codebook_.dtype == som.transform(X).dtype == expected


def test_progress_bar_only_when_asked(capsys):
    SOM((2, 2), epochs=3).fit(blobs(40)[0])
    assert capsys.readouterr() == ("", "")
    SOM((2, 2), epochs=3, verbose=True).fit(blobs(40)[0])
    assert "3/3" in capsys.readouterr().err


def test_scores_by_hand(backend):
    one = SOM.from_codebook([[0.0, 0.0]], (1, 1), backend=backend)
    assert (one.quantization_error([[3, 4]]), one.score([[3, 4]])) == (5, -5)
    assert one.topographic_error([[3, 4]]) == 0
    line = SOM.from_codebook(np.arange(10.0)[:, None], (2, 5), backend=backend)
    assert line.topographic_error([[4.4]]) == 1  # units 4 and 5 are at opposite ends
    assert line.topographic_error([[3.4], [4.4]]) == 0.5


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_columns_unseen_in_training_count_in_distances(backend, metric):
    som = SOM((3, 3), metric=metric, backend=backend, epochs=2).fit(documents(50)[0])
    new = documents(20, seed=1)[0]
    assert not np.isin(new.indices, som.used_features_).all()
    expected = pairwise_distances(new.toarray(), som.codebook_, metric=metric)
    assert_allclose(som.transform(new), expected)
    assert_allclose(som.quantization_error(new.toarray()), expected.min(axis=1).mean())
