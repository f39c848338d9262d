"""What must hold for whole fits, whatever the data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import blobs, cloud, documents, problems
from scipy import sparse
from sparsom import SOM, _native

ALGORITHMS = st.sampled_from(["batch", "online"])


def fit(problem, X, **settings):
    grid = problem.neighborhood.grid
    geometry = {"grid": "hex" if grid.hexagonal else "rect", "toroidal": grid.toroidal}
    som = SOM((grid.rows, grid.cols), metric=problem.metric, epochs=3, random_state=0, **geometry)
    return som.set_params(**settings).fit(X)


@given(problems(), ALGORITHMS, st.sampled_from(["pca", "samples", "uniform"]))
def test_sparse_and_dense_give_the_same_bits(problem, algorithm, init):
    dense = fit(problem, problem.X, algorithm=algorithm, init=init)
    csr = fit(problem, sparse.csr_array(problem.X), algorithm=algorithm, init=init)
    assert np.isfinite(dense.codebook_).all()
    assert_array_equal(dense.codebook_, csr.codebook_)
    assert_array_equal(dense.labels_, csr.labels_)
    assert_array_equal(dense.labels_, csr.predict(problem.X))


@given(problems(missing=False))
def test_batch_weights_stay_within_the_data(problem):
    weights = fit(problem, problem.X, metric="euclidean", init="samples").codebook_
    slack = 8 * problem.eps * np.abs(problem.X).max(axis=0)
    assert (weights >= problem.X.min(axis=0) - slack).all()
    assert (weights <= problem.X.max(axis=0) + slack).all()


LARGE = {
    "text": lambda: documents(1500, 9000, 120, dtype=np.float32)[0],
    "dense": lambda: blobs(1500, 300, dtype=np.float32)[0],
    "narrow": lambda: blobs(20_000, 5, dtype=np.float32)[0],
}


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", LARGE)
def test_any_thread_count_gives_the_same_bits(algorithm, kind, metric):
    X, global_state = LARGE[kind](), np.random.get_state()[1].copy()  # noqa: NPY002
    settings = {"algorithm": algorithm, "metric": metric, "learning_rate": (1, 0), "epochs": 4}
    one, *others = (
        SOM((30, 40), n_threads=n, random_state=5, **settings).fit(X) for n in (1, 2, 7)
    )
    for other in others:
        assert_array_equal(one.codebook_, other.codebook_)
        assert_array_equal(one.history_, other.history_)
        assert_array_equal(one.labels_, other.labels_)
    SOM((2, 2), algorithm=algorithm, epochs=1).fit(X)
    assert_array_equal(np.random.get_state()[1], global_state)  # noqa: NPY002


@pytest.mark.parametrize("X", [documents()[0], cloud(600, 40)], ids=["text", "dense"])
def test_every_simd_level_gives_the_same_map(algorithm, X, monkeypatch):
    maps = []
    for level in _native.simd_levels():
        monkeypatch.setenv("SPARSOM_SIMD", level)
        maps.append(SOM((5, 7), algorithm=algorithm, epochs=3, random_state=0).fit(X).codebook_)
    assert "scalar" in _native.simd_levels()
    for other in maps[1:]:
        assert_allclose(other, maps[0], atol=1e-10)


@pytest.mark.parametrize("width", [6, 40, 100])
@pytest.mark.parametrize(("scale", "shift"), [(1e-20, 0), (1e20, 0), (3, 1e6)])
def test_the_map_follows_a_shift_or_scale(algorithm, backend, width, scale, shift):
    X = cloud(300, width)
    som = SOM((3, 4), algorithm=algorithm, backend=backend, epochs=3, random_state=0)
    expected = som.fit(X).codebook_
    assert_allclose((som.fit(X * scale + shift).codebook_ - shift) / scale, expected, atol=1e-7)


def test_long_online_runs_do_not_drift():
    """Hundreds of rescales and several refreshes, in float32, against the plain float64 rule."""
    X = documents(200, 300, 20)[0]
    start = np.random.default_rng(0).random((1, 300))
    settings = {"algorithm": "online", "init": start, "learning_rate": (1, 0.001), "epochs": 150}
    fast = SOM((1, 1), shuffle=False, **settings).fit(X.astype(np.float32))
    w, dense, errors = start[0], X.toarray(), []
    for step, rate in enumerate(np.linspace(1, 0.001, 30_001)[1:]):
        errors.append(np.linalg.norm(dense[step % 200] - w))
        w = w + rate * (dense[step % 200] - w)
    assert_allclose(fast.codebook_[0], w, atol=1e-6)
    assert_allclose(fast.history_, np.reshape(errors, (150, 200)).mean(axis=1), rtol=1e-5)
