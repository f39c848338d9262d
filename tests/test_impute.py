import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import blobs
from scipy import sparse
from sklearn import datasets
from sklearn.impute import KNNImputer
from sklearn.preprocessing import scale
from sparsom import SOM, load
from sparsom._analysis import imputation


def with_gaps(X, share=0.2):
    return np.where(np.random.default_rng(0).random(X.shape) < share, np.nan, X)


def error(filled, X):
    return np.sqrt(np.mean((filled - X) ** 2))


@pytest.fixture(params=["regression", "mean"])
def method(request, monkeypatch):
    if request.param == "mean":
        monkeypatch.setattr(imputation, "MOST_REGRESSED_FEATURES", 0)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_a_column_that_training_never_saw_stays_missing(backend, method, container):
    X = np.array([[1, np.nan, np.nan], [3, 10, np.nan], [np.nan] * 3])
    som, given = SOM((1, 1), init=[[0.0, 0, 7]], backend=backend).fit(X), container(X)
    filled = sparse.csr_array(som.impute(given)).toarray()
    assert_allclose(filled, [[1, 10, np.nan], [3, 10, np.nan], [2, 10, np.nan]])
    assert np.isnan(sparse.csr_array(given).data).sum() == 6


def test_values_in_an_unseen_column_are_kept_and_change_nothing():
    X = with_gaps(blobs()[0])
    X[:, 0] = np.nan
    som, later = SOM(random_state=0).fit(X), X.copy()
    later[:, 0] = 1000
    assert_array_equal(som.impute(later)[:, 0], 1000)
    assert_allclose(som.impute(later)[:, 1:], som.impute(X)[:, 1:])
    assert som.impute(pd.DataFrame(X)).isna().sum().tolist()[:2] == [len(X), 0]


@pytest.mark.parametrize("share", [0.1, 0.3])
def test_it_is_no_worse_than_the_nearest_rows(share):
    ours = theirs = 0
    for name in ("iris", "wine", "breast_cancer", "diabetes"):
        X = scale(getattr(datasets, f"load_{name}")().data)
        holed = with_gaps(X, share)
        ours += error(SOM(random_state=0).fit(holed).impute(holed), X)
        theirs += error(KNNImputer().fit_transform(holed), X)
    assert ours <= theirs


def test_an_imported_map_gives_values_between_its_units():
    som = SOM.from_codebook(np.arange(40.0)[:, None] * [1, 1, 1, 2], (1, 40))
    assert som.impute([[20.4, 20.4, 20.4, np.nan]])[0, 3] == pytest.approx(40.8, abs=0.05)


def test_far_clusters_do_not_leak_into_a_guess(method):
    som = SOM.from_codebook([[0.0, 0], [100, 100], [200, -500]], (1, 3))
    assert_allclose(som.impute([[0.5, np.nan], [100, np.nan]])[:, 1], [0, 100], atol=1e-6)


def test_a_blank_row_gets_about_the_column_means():
    X = scale(blobs()[0])
    assert abs(SOM(random_state=0).fit(X).impute(X[:1] * np.nan)).max() < 0.15


def test_cosine_guesses_grow_with_the_row(method):
    X = with_gaps(blobs()[0])
    som = SOM(metric="cosine", random_state=0).fit(X)
    assert_allclose(som.impute(8 * X), 8 * som.impute(X))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_every_route_gives_the_same_guesses(metric, method, monkeypatch, tmp_path):
    X = sparse.random_array((200, 400), density=0.04, format="csr", rng=0)
    X.data = with_gaps(X.data, 0.1)
    som = SOM((5, 6), metric=metric, random_state=0).fit(X)
    filled = som.impute(X).toarray()
    assert np.isfinite(filled).all()
    assert not {"dense", "all columns"} & set(som._codebook.weights.cache)
    som.save(tmp_path / "map")
    monkeypatch.setattr(imputation, "_WEIGHTS_AT_ONCE", 1000)
    assert_allclose(load(tmp_path / "map").impute(X.toarray()), filled, atol=1e-9)
    assert_allclose(
        som.set_params(backend="numpy").impute(X[:30]).toarray(), filled[:30], atol=1e-9
    )


def test_impute_scales_cosine_units_and_keeps_frames():
    som = SOM.from_codebook(pd.DataFrame({"a": [3.0], "b": [4.0]}), (1, 1), metric="cosine")
    filled = som.impute(pd.DataFrame({"a": [30], "b": [np.nan]}, index=["row"]))
    assert filled.loc["row"].to_dict() == pytest.approx({"a": 30, "b": 40})


def test_imputing_beats_the_column_mean(algorithm):
    X = blobs()[0]
    gaps = np.random.default_rng(1).random(X.shape) < 0.2
    holed = np.where(gaps, np.nan, X)
    filled = SOM((5, 5), algorithm=algorithm, random_state=0).fit(holed).impute(holed)
    assert np.abs(filled - X)[gaps].mean() < 0.5 * np.abs(X.mean(axis=0) - X)[gaps].mean()


def test_impute_keeps_the_values_that_are_there():
    som = SOM.from_codebook([[1.0, 2.5]], (1, 1))
    assert som.impute([[123456789, 1]]).tolist() == [[123456789, 1]]
    frame = pd.DataFrame([[123456789, None]], dtype="Int64")
    assert som.impute(frame).to_numpy().tolist() == [[123456789, 2.5]]
