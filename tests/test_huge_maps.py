"""Maps above 20,000 units take shortcuts. They must agree with the plain computations."""

from functools import cache

import numpy as np
import pytest
import sparsom
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sparsom import SOM, SOMClassifier, SOMOutlierDetector, SOMRegressor, plot
from sparsom._analysis.readout import separations
from sparsom._analysis.summaries import commonest
from sparsom._codebook import codebook as codebook_module
from sparsom.grid import Grid
from sparsom.model.exchange import export_map
from sparsom.plot import _shapes

SHAPE = (144, 142)
SETTINGS = {"search": "approximate", "coarse_to_fine": True, "epochs": 10, "random_state": 0}
KINDS = pytest.mark.parametrize("kind", ["dense", "sparse"])
METRICS = pytest.mark.parametrize("metric", ["euclidean", "cosine"])


def topics(kind, n_rows=6000, seed=0):
    """Rows of five topics, and each row's topic."""
    rng = np.random.default_rng(seed)
    y = rng.integers(5, size=n_rows)
    if kind == "dense":
        return 6 * np.eye(8)[y] + rng.normal(size=(n_rows, 8)), y
    at = (
        np.repeat(np.arange(n_rows), 6),
        (40 * y[:, None] + rng.integers(40, size=(n_rows, 6))).ravel(),
    )
    return sparse.csr_array((rng.uniform(0.5, 1, 6 * n_rows), at), shape=(n_rows, 200)), y


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


@cache
def fitted(kind, metric="euclidean"):
    return SOM(SHAPE, metric=metric, **SETTINGS).fit(topics(kind)[0])


@METRICS
def test_a_sparse_map_has_the_u_matrix_of_its_weights(metric):
    som = fitted("sparse", metric)
    written = SOM.from_codebook(som.codebook_, SHAPE, metric=metric)
    assert_allclose(som.u_matrix(), written.u_matrix(), atol=1e-9)


def test_scattered_weights_are_read_by_unit():
    som, rng = fitted("sparse"), np.random.default_rng(0)
    units, columns = rng.integers(som.grid_.n_units, size=300), rng.integers(200, size=300)
    assert som._codebook._is_cheaper_by_unit(300, len(set(columns)))
    assert_allclose(som._codebook.at(units, columns), som.codebook_[units, columns], atol=1e-12)


@pytest.mark.parametrize("grid", ["rect", "hex"])
def test_rows_lie_near_their_true_places(grid):
    places = Grid(*SHAPE, grid == "hex").positions()
    som = SOM.from_codebook(places, SHAPE, grid=grid)
    X = np.random.default_rng(0).uniform(1, 120, (2000, 2))
    assert abs(som.embed(X) - X).max() < 0.05


@KINDS
@METRICS
def test_centres_give_the_mean_separation_from_a_pool(kind, metric):
    som, X = fitted(kind, metric), topics(kind, 20, seed=1)[0]
    pools = sparse.random_array((7, som.grid_.n_units), density=0.002, rng=0, format="csr")
    pools = sparse.csr_array(pools / pools.sum(axis=1)[:, None])
    to_units = cdist(dense(X), som.codebook_, "sqeuclidean" if metric == "euclidean" else metric)
    expected = (1 if metric == "euclidean" else 2) * to_units @ pools.T
    assert_allclose(separations(som._fitted(), pools, X), expected, atol=1e-8)


@KINDS
def test_a_classifier_predicts_and_keeps_its_answers_in_a_file(kind, tmp_path):
    classifier = SOMClassifier(SHAPE, **SETTINGS).fit(*topics(kind))
    X, y = topics(kind, 300, seed=1)
    assert classifier.score(X, y) > 0.98
    classifier.save(tmp_path / "model")
    assert_array_equal(
        sparsom.load(tmp_path / "model").predict_proba(X), classifier.predict_proba(X)
    )


def test_a_regressor_predicts_rows_with_gaps():
    (X, y), (new, wanted) = topics("dense"), topics("dense", 300, seed=1)
    new[::2, 7] = np.nan
    assert SOMRegressor(SHAPE, **SETTINGS).fit(X, y).score(new, wanted) > 0.95


@pytest.mark.parametrize("most_apart", [0, 20_000])
def test_few_labels_vote(most_apart, monkeypatch):
    monkeypatch.setattr("sparsom._analysis.vote._MOST_APART", most_apart)
    (X, y), (new, wanted) = topics("dense"), topics("dense", 300, seed=1)
    labels = np.full(len(y), np.nan)
    for topic in range(5):
        labels[np.flatnonzero(y == topic)[:4]] = topic
    classifier = SOMClassifier(SHAPE, supervision=0, **SETTINGS).fit(X, labels)
    assert classifier._readout is None
    assert classifier.score(new, wanted) > 0.95
    assert_allclose(classifier.predict_proba(new).sum(axis=1), 1)


@KINDS
def test_outliers_are_found_among_pooled_groups(kind):
    detector, X = (
        SOMOutlierDetector(SHAPE, **SETTINGS).fit(topics(kind)[0]),
        topics(kind, 300, 1)[0],
    )
    assert len(detector.group_sizes_) <= 1200
    assert detector.group_sizes_.sum() == 6000
    assert (detector.predict(X) == 1).mean() > 0.9
    assert (detector.predict(4 * X) == -1).all()


def test_gaps_are_filled_from_a_row_s_topic():
    X, y = topics("dense", 500, seed=1)
    X[:, 0], X[0] = np.nan, np.nan
    filled = fitted("dense").impute(X)
    assert_allclose(filled[0, :5], 6 / 5, atol=0.5)
    assert_allclose([filled[1:][y[1:] == topic, 0].mean() for topic in (0, 1)], [6, 0], atol=0.5)


def test_a_map_too_large_to_spell_out_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(codebook_module, "_MOST_SPELLED_OUT", 10**6)
    with pytest.raises(ValueError, match="20,448 units by 200 columns"):
        export_map(fitted("sparse"), tmp_path / "map.cod")
    assert not list(tmp_path.iterdir())


def test_the_commonest_column_is_the_first_largest():
    counts = np.random.default_rng(0).integers(3, size=(200, 4))
    assert_array_equal(commonest(sparse.csr_array(counts)), counts.argmax(axis=1))


def test_odd_rows_of_a_hex_image_are_shifted():
    image, extent = _shapes.pixels(Grid(2, 2, hexagonal=True), np.arange(4))
    assert image.tolist() == [[0, 0, 1, 1, 1], [2, 2, 2, 3, 3]]
    assert extent[:2] == (-0.5, 2)


def test_pictures_are_images_with_names_on_their_regions():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    som = fitted("dense")
    assert_array_equal(plot.u_matrix(som).images[0].get_array(), som.u_matrix())
    ax, clusters = plot.clusters(som, 5), som.cluster(5).reshape(SHAPE)
    assert ax.images[0].get_array().shape == (*SHAPE, 3)
    assert len(ax.texts) == 5
    for text in ax.texts:
        col, row = np.rint(text.get_position()).astype(int)
        assert text.get_text() == str(clusters[row, col])
    pyplot.close("all")
