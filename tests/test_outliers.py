import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks
from sparsom import SOM, SOMOutlierDetector, load
from sparsom._analysis import outliers
from test_sklearn import expected_failures


def cloud(n_rows, width=4, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, width))


def documents(n_rows):
    """Six topics that rank the same words differently, as tf-idf."""
    rng, width = np.random.default_rng(0), 5000
    topics = np.array([rng.permutation(width) for _ in range(6)])
    rows = np.repeat(np.arange(n_rows), rng.integers(20, 80, n_rows))
    ranks = (width ** rng.random(len(rows)) ** 0.6).astype(int) - 1
    counts = sparse.csr_array((np.ones(len(rows)), (rows, topics[rows % 6, ranks])))
    return sparse.csr_array(TfidfTransformer(sublinear_tf=True).fit_transform(counts))


@parametrize_with_checks(
    [SOMOutlierDetector(epochs=5), SOMOutlierDetector((3, 3), contamination=0.1, metric="cosine")],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_it_has_the_parameters_and_defaults_of_a_map():
    assert SOMOutlierDetector().get_params() == SOM().get_params() | {"contamination": "auto"}
    given = {name: object() for name in SOMOutlierDetector().get_params()}
    assert SOMOutlierDetector(**given).get_params() == given


def test_scores_by_hand(backend):
    X = np.array([[-1.0]] * 19 + [[1]] * 19 + [[99], [101]])
    detector = SOMOutlierDetector((1, 2), init=[[0.0], [100]], radius=(0, 0), backend=backend)
    # A tenth is 4 rows. The nearest mean counts double, but no farther than the other one.
    expected = [2 * 3, 60, (2 * 2 * 1 + 2 * 101) / 4]
    assert_allclose(-detector.fit(X).score_samples([[3], [40], [101]]), expected)


EUCLIDEAN_TEXT = pytest.mark.xfail(reason="small groups have long means: up to 9%", strict=False)


@pytest.mark.parametrize("metric", ["cosine", pytest.param("euclidean", marks=EUCLIDEAN_TEXT)])
@pytest.mark.parametrize("shape", ["auto", (3, 3), (30, 30)])
def test_the_threshold_holds_for_new_documents(metric, shape, algorithm):
    X = documents(4000)
    detector = SOMOutlierDetector(
        shape, contamination=0.05, metric=metric, algorithm=algorithm, epochs=8, random_state=0
    )
    assert np.sum(detector.fit_predict(X[:1000]) < 0) == 50
    assert 0.025 < np.mean(detector.predict(X[1000:]) < 0) < 0.08


def test_outliers_with_units_of_their_own_are_found(algorithm):
    X = np.vstack([cloud(500), 30 + 0.01 * cloud(15), [[-999] * 4]])
    flagged = SOMOutlierDetector(algorithm=algorithm, random_state=0).fit_predict(X) < 0
    assert flagged[500:].all()
    assert flagged[:500].mean() < 0.05


def test_one_unit_for_each_cluster_is_enough():
    centers = [[0.0, 0], [50, 0], [100, 0]]
    X = make_blobs(300, centers=centers, random_state=0)[0]
    detector = SOMOutlierDetector((1, 3), random_state=0).fit(X)
    assert detector.predict([*centers, [25, 0]]).tolist() == [1, 1, 1, -1]


def test_weights_act_as_copies():
    X, weights = cloud(200), np.random.default_rng(1).integers(0, 4, 200)
    settings = {"shape": (4, 4), "init": cloud(16, seed=2), "contamination": 0.1}
    weighted = SOMOutlierDetector(**settings).fit(X, sample_weight=weights)
    repeated = SOMOutlierDetector(**settings).fit(np.repeat(X, weights, axis=0))
    assert_allclose(weighted.score_samples(X), repeated.score_samples(X))
    assert weighted.offset_ == pytest.approx(repeated.offset_)
    assert weighted.offset_ == pytest.approx(
        np.quantile(np.repeat(weighted.score_samples(X), weights), 0.1)
    )


def test_gaps_do_not_make_a_row_look_ordinary():
    X = cloud(1000, 20)
    X[:500, :8] = X[:, -1] = np.nan
    detector = SOMOutlierDetector(random_state=0).fit(X)
    scores = detector.score_samples(X)
    assert scores[:500].mean() == pytest.approx(scores[500:].mean(), rel=0.1)
    X[:, -1] = 1000  # nothing is known about this column
    assert_allclose(detector.score_samples(X), scores)


@pytest.mark.parametrize(("metric", "blank"), [("euclidean", np.nan), ("cosine", 0)])
def test_blank_rows_have_no_score_and_are_not_flagged(metric, blank):
    X = np.vstack([cloud(100), np.full((50, 4), blank)])
    detector = SOMOutlierDetector(contamination=0.1, metric=metric, random_state=0)
    flagged = detector.fit_predict(X) < 0
    assert (flagged[:100].sum(), flagged[100:].sum()) == (10, 0)
    assert_array_equal(np.isnan(detector.score_samples(X)), np.arange(150) >= 100)
    with pytest.raises(ValueError, match="nothing to compare"):
        detector.fit(X[100:])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_every_route_gives_the_same_scores(metric, monkeypatch, tmp_path):
    X = documents(200)
    X.data[::37] = np.nan
    detector = SOMOutlierDetector((4, 5), metric=metric, random_state=0).fit(X[:150])
    scores = detector.score_samples(X)
    assert np.isfinite(scores).all()
    for codebook in (detector._codebook, detector.som_._codebook):
        assert not codebook.is_one_array
        assert not {"dense", "all columns"} & set(codebook.weights.cache)
    detector.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.offset_ == detector.offset_
    assert_array_equal(loaded.score_samples(X), scores)
    monkeypatch.setattr(outliers, "_DISTANCES_AT_ONCE", 500)
    assert_allclose(loaded.score_samples(X.toarray()), scores)
    assert_allclose(loaded.set_params(backend="numpy").score_samples(X), scores)


def test_rows_in_chunks_give_the_same_detector():
    X, array = cloud(300), pytest.importorskip("dask.array")
    detector = SOMOutlierDetector((4, 4), init=cloud(16, seed=1))
    expected = detector.fit(X).decision_function(X)
    chunked = array.from_array(X, chunks=(70, 4))
    assert_allclose(detector.fit(chunked).decision_function(chunked), expected, atol=1e-9)


def test_the_map_keeps_the_column_names():
    detector = SOMOutlierDetector().fit(pd.DataFrame(cloud(50, 2), columns=["a", "b"]))
    assert detector.som_.feature_names_in_.tolist() == ["a", "b"]


@pytest.mark.parametrize("contamination", [0, 0.6, "some", None, np.nan, True])
def test_bad_contamination_is_refused(contamination):
    with pytest.raises(ValueError, match="contamination must be"):
        SOMOutlierDetector(contamination=contamination).fit(cloud(10))


def test_a_file_whose_parts_do_not_fit_is_refused(tmp_path):
    detector = SOMOutlierDetector().fit(cloud(50))
    detector.group_sizes_ = detector.group_sizes_[1:]
    detector.save(tmp_path / "model")
    with pytest.raises(ValueError, match="damaged"):
        load(tmp_path / "model")


def test_the_automatic_threshold_finds_documents_that_share_no_word():
    rng = np.random.default_rng(0)
    # Some documents have many of the common terms, and most have few.
    common = rng.random((600, 30)) < rng.lognormal(-1.8, 0.5, (600, 1))
    X = np.hstack([common, rng.random((600, 4000)) < 0.01]).astype("f4")
    X = sparse.block_diag([np.kron(np.eye(5), np.ones(40)), sparse.csr_array(X)])
    detector = SOMOutlierDetector(metric="cosine", random_state=0)
    flags = detector.fit_predict(X)
    assert (flags[:5] == -1).all()
    assert np.mean(flags == -1) < 0.1
