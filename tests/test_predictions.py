"""Supervised maps and their readout: the classifier and the regressor."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sparsom
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, make_blobs
from sklearn.utils.estimator_checks import parametrize_with_checks
from sparsom import SOM, SOMClassifier, SOMRegressor
from sparsom._analysis.readout import MOST_POOLS
from sparsom._backends.weights import DenseWeights, SparseWeights
from sparsom._data import sources
from sparsom._estimators import predictor

BLOBS, KINDS = make_blobs(400, 5, centers=3, random_state=1)
HEIGHTS = np.sin(BLOBS[:, 0] / 3) + BLOBS[:, 1] / 5
BOTH = pytest.mark.parametrize(("kind", "y"), [(SOMClassifier, KINDS), (SOMRegressor, HEIGHTS)])


def answers(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def documents(n_rows, telling, seed=0):
    """Random words, of which ``telling`` in each row come from its topic's own."""
    rng = np.random.default_rng(seed)
    topics = rng.integers(4, size=n_rows)
    words = rng.integers(3000, size=(n_rows, 20))
    words[:, :telling] = 40 * topics[:, None] + rng.integers(40, size=(n_rows, telling))
    rows = np.repeat(np.arange(n_rows), 20)
    return sparse.csr_array((np.ones(words.size), (rows, words.ravel())), (n_rows, 4000)), topics


def unequal_weights(estimator):
    reason = "the start, the automatic shape and the folds depend on the rows as given"
    return {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}


@parametrize_with_checks([SOMRegressor()], expected_failed_checks=unequal_weights)
def test_estimator_checks(estimator, check):
    check(estimator)


@BOTH
@pytest.mark.parametrize("backend", ["rust", "numpy"])
@pytest.mark.parametrize("algorithm", ["batch", "online"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_every_kind_of_map_predicts(kind, y, backend, algorithm, metric):
    X = BLOBS.copy()
    X[::7, 3], X[5] = np.nan, np.nan
    settings = {"backend": backend, "algorithm": algorithm, "metric": metric, "random_state": 0}
    weights = 1 + np.arange(300) % 3
    model = kind((5, 6), epochs=5, **settings).fit(X[:300], y[:300], weights)
    assert model.score(X[300:], y[300:]) > 0.9
    assert_array_equal(model.som_.labels_, model.som_.predict(X[:300]))
    assert model.som_.blank_rows_.tolist() == [5]
    assert model.som_.codebook_.shape == (30, 5)
    if metric == "cosine":
        assert_allclose(np.linalg.norm(model.som_.codebook_, axis=1), 1)
    again = kind((5, 6), epochs=5, **settings).fit(sparse.csr_array(X[:300]), y[:300], weights)
    assert_allclose(answers(again, sparse.csr_array(X)), answers(model, X), atol=1e-5)


@BOTH
def test_without_supervision_the_map_is_the_plain_one(kind, y):
    model = kind((4, 5), supervision=0, random_state=0).fit(BLOBS, y)
    assert_array_equal(model.som_.codebook_, SOM((4, 5), random_state=0).fit(BLOBS).codebook_)
    assert model.score(BLOBS, y) > 0.9


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_supervision_helps_on_text_and_the_map_stays_sparse(metric):
    train, test = documents(600, 3), documents(600, 3, seed=1)
    model, plain = (
        SOMClassifier((8, 8), supervision=share, metric=metric, random_state=0).fit(*train)
        for share in (0.5, 0)
    )
    assert model.score(*test) > max(plain.score(*test), 0.9)
    weights = model.som_._codebook.weights
    assert isinstance(weights, SparseWeights)
    assert "dense" not in weights.cache
    model.som_.partial_fit(test[0])


def test_labels_that_mean_nothing_give_no_confidence():
    """Each row is near its own unit, so scores on the training rows would promise a lot."""
    model = SOMClassifier((12, 12), metric="cosine", random_state=0).fit(*documents(600, 0))
    assert model.predict_proba(documents(600, 0, seed=1)[0]).max(axis=1).mean() < 0.33


def test_probabilities_are_near_the_true_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    truth = 1 / (1 + np.exp(1 - 2 * X[:, 0]))
    model = SOMClassifier(random_state=0).fit(X[:3000], (rng.random(4000) < truth)[:3000])
    assert abs(model.predict_proba(X[3000:])[:, 1] - truth[3000:]).mean() < 0.04


@pytest.mark.parametrize(
    ("names", "missing", "container"),
    [
        ([-1, 0, 1], None, list),
        ([-1, 0, 1], np.nan, np.array),
        (["a", "b", "c"], np.nan, list),
        (["a", "b", "c"], None, np.array),
        (["a", "b", "c"], None, lambda y: pd.Series(y, dtype="string")),
        (["a", "b", "c"], None, pd.Categorical),
        ([-1, 0, 1], None, lambda y: pd.Series(y, dtype="Int64")),
    ],
)
def test_rows_without_a_label_train_only_the_map(names, missing, container):
    y = container([missing if row % 4 else names[kind] for row, kind in enumerate(KINDS)])
    model = SOMClassifier(random_state=0).fit(BLOBS, y)
    assert model.classes_.tolist() == names
    assert (model.class_counts_.sum(), model.som_.hits().sum()) == (100, 400)
    assert model.score(BLOBS, np.array(names)[KINDS]) > 0.98


def test_several_targets_of_any_scale_and_with_gaps():
    y = np.column_stack([1e6 + HEIGHTS, 1e-6 * BLOBS[:, 2], np.full(400, 7)])
    given = y.copy()
    given[::3, 0] = np.nan
    found = SOMRegressor(random_state=0).fit(BLOBS[:300], given[:300]).predict(BLOBS[300:])
    assert ((found - y[300:]).std(axis=0) <= 0.1 * y.std(axis=0)).all()
    assert SOMRegressor().fit(BLOBS, y[:, :1]).predict(BLOBS).shape == (400, 1)


def test_class_weights():
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 20 == 0
    X = rng.normal(size=(2000, 2)) + y[:, None]

    def fit(class_weight, sample_weight=None):
        return SOMClassifier(class_weight=class_weight, random_state=0).fit(X, y, sample_weight)

    assert fit(None).predict(X[y]).mean() < 0.3 < 0.6 < fit("balanced").predict(X[y]).mean()
    assert_array_equal(fit({True: 3}).predict_proba(X), fit(None, 1 + 2 * y).predict_proba(X))
    assert not fit({True: 0}).predict_proba(X)[:, 1].any()


def test_a_sample_of_the_rows_keeps_a_rare_class_and_its_share(monkeypatch):
    monkeypatch.setattr(predictor, "_MOST_EXAMPLES", 200)
    X, y = make_blobs([3000, 1000, 12], centers=[[0, 0], [9, 0], [0, 9]], random_state=1)
    model = SOMClassifier((8, 8), random_state=0).fit(X, y)
    assert (model.predict(X[y == 2]) == 2).mean() > 0.9
    assert_allclose(model.predict_proba([[np.nan, np.nan]])[0], np.bincount(y) / len(y))


def test_gaps_that_training_never_saw():
    X, y = load_digits(return_X_y=True)
    model = SOMClassifier(random_state=0).fit(X[::2], y[::2])
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
    assert model.score(gappy[1::2], y[1::2]) > 0.93


@BOTH
def test_saving_keeps_the_answers(kind, y, tmp_path):
    frame = pd.DataFrame(BLOBS, columns=list("abcde"))
    model = kind(random_state=0).fit(frame, y)
    model.save(tmp_path / "model")
    for copy in sparsom.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert copy.get_params() == model.get_params()
        assert_array_equal(answers(copy, frame), answers(model, frame))
        assert_array_equal(copy.som_.predict(frame), model.som_.labels_)
    model._readout = model._readout._replace(coefficients=model._readout.coefficients[1:])
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="readout does not fit"):
        sparsom.load(tmp_path / "model")


@BOTH
def test_one_seed_gives_one_model(kind, y):
    first, second = (kind((15, 20), random_state=3, n_threads=n).fit(BLOBS, y) for n in (1, 3))
    assert_array_equal(answers(first, BLOBS), answers(second, BLOBS))


@BOTH
@pytest.mark.parametrize("place", ["disk", "dask"])
def test_rows_in_blocks(kind, y, place, tmp_path, monkeypatch):
    if place == "dask":
        rows = pytest.importorskip("dask.array").from_array(BLOBS, chunks=(90, 5))
    else:
        monkeypatch.setattr(sources, "BLOCK_VALUES", 450)
        np.save(tmp_path / "rows.npy", BLOBS)
        rows = np.load(tmp_path / "rows.npy", mmap_mode="r")
    model, expected = (kind((4, 5), epochs=4, random_state=0).fit(X, y) for X in (rows, BLOBS))
    assert_allclose(answers(model, rows), answers(expected, BLOBS), atol=1e-5)


@BOTH
def test_a_given_start(kind, y):
    assert kind((4, 5), init=BLOBS[:20], random_state=0).fit(BLOBS, y).score(BLOBS, y) > 0.9


def test_a_large_map_pools_its_units():
    X = np.random.default_rng(0).random((5000, 2))
    y = (4 * X).astype(int).sum(axis=1) % 2
    model = SOMClassifier((60, 60), epochs=5, random_state=0).fit(X[:4000], y[:4000])
    assert model._readout.pools.shape[0] <= MOST_POOLS < model._readout.pools.nnz
    assert model.score(X[4000:], y[4000:]) > 0.93


def test_dense_rows_beside_many_classes_keep_a_dense_map():
    X, y = make_blobs(1500, 4, centers=100, cluster_std=0.3, random_state=0)
    X = np.insert(X, 1, 0, axis=1)
    model = SOMClassifier((15, 20), random_state=0).fit(X[:1000], y[:1000])
    assert isinstance(model.som_._codebook.weights, DenseWeights)
    assert not model.som_.codebook_[:, 1].any()
    assert model.score(X[1000:], y[1000:]) > 0.95


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_ten_thousand_classes_take_little_memory():
    X = np.random.default_rng(0).random((30_000, 3))
    tracemalloc.start()
    SOMClassifier((8, 8), epochs=2).fit(X, np.arange(30_000) % 10_000).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # all probabilities would take 2.4 GB


@BOTH
@pytest.mark.parametrize("X", [np.ones((30, 2)), np.full((30, 2), np.nan), BLOBS[:1], BLOBS[:2]])
def test_data_with_nothing_to_learn(kind, y, X):
    assert np.isfinite(answers(kind().fit(X, y[: len(X)]), X)).all()


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (SOMClassifier(supervision=-1), KINDS, "supervision must be"),
        (SOMRegressor(supervision="much"), HEIGHTS, "supervision must be"),
        (SOMClassifier(class_weight="equal"), KINDS, "class_weight must be"),
        (SOMClassifier(class_weight={0: -1}), KINDS, "class_weight must be"),
        (SOMClassifier(), [None] * 400, "No row has a label"),
        (SOMClassifier(), [1, "a"] * 200, "mixes"),
        (SOMRegressor(), [None] * 400, "No row can be learnt from"),
    ],
)
def test_what_is_refused(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(BLOBS, y)


@pytest.mark.parametrize("n_classes", [400, 1500])
def test_the_automatic_shape_has_room_for_many_classes(n_classes):
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(n_classes), 5)
    X, new = rng.normal(size=(n_classes, 12))[y] + rng.normal(0, 0.1, (2, len(y), 12))
    classifier = SOMClassifier(random_state=0).fit(X, y)
    assert classifier.som_.grid_.n_units > 3.8 * n_classes
    assert classifier.score(new, y) > 0.9
