"""A batch map of sparse rows acts as its dense weights would, and never builds them."""

import inspect
import pickle
import subprocess
import sys
import tracemalloc

import dask.array
import numpy as np
import pytest
import sparsom
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import RADII, RUST, assert_same_weights, documents, pick, problems, true_distances
from scipy import sparse
from sparsom import SOM, reference
from sparsom._backends.choice import choose_backend
from sparsom._backends.structures import Assignment, LastUpdate, Query, Reach
from sparsom._backends.weights import SparseWeights
from sparsom._training import layers
from sparsom._training.trainer import BatchTrainer, StorageForm

# Wide enough that the kernels leave most features unwritten.
WIDE = problems(
    widths=[4200], densities=[0.002, 0.02], shapes=[(8, 16), (3, 43), (6, 45)], heights=[5, 47, 100]
)


def is_sparse(som):
    return isinstance(som._codebook.weights, SparseWeights)


def train_both_forms(problem, backend, radii, weighted):
    """The same updates, from random winners, of a sparse start and of the reference's copy."""
    rng, (n_units, _), rows = problem.rng, problem.codebook.shape, problem.rows
    problem.codebook *= rng.random(problem.codebook.shape) < 0.01
    dense = problem.weights()
    start = layers.explicit_layer(problem.neighborhood.grid, problem.codebook)
    start = SparseWeights((start,), dense.dtype, dense.metric)
    backend = choose_backend(backend, 2)
    trainers = (
        BatchTrainer(start, problem.layout, backend, StorageForm.SPARSE),
        BatchTrainer(dense, problem.layout, choose_backend("numpy", 1), StorageForm.DENSE),
    )
    for radius in radii:
        winners = rng.integers(rng.integers(n_units) + 1, size=len(rows))
        weights = rng.choice([0, 0.3, 1, 4], len(rows)) if weighted else None
        won = backend.unit_sums(rows, Assignment(n_units, winners, weights), dense.metric)
        reach = Reach(problem.neighborhood, radius)
        totals, expected = (trainer.update(won, reach) for trainer in trainers)
        assert_allclose(totals, expected, rtol=1e-10, atol=1e-279)
    return *trainers, LastUpdate(winners, weights, reach, totals)


@pytest.mark.parametrize("write_old_layers", [True, False])
@given(WIDE, st.lists(RADII, min_size=1, max_size=3), st.booleans())
def test_updates_agree_with_the_dense_reference(write_old_layers, problem, radii, weighted):
    with problem.on_its_simd_level(), pytest.MonkeyPatch.context() as patch:
        if not write_old_layers:
            patch.setattr(layers, "_FEW_WEIGHTS", 0)
            patch.setattr(layers, "_WEIGHTS_PER_SUM", 0)
        found, expected, _ = train_both_forms(problem, "rust", radii, weighted)
        found, expected = found.current, expected.current.dense().by_unit
        assert isinstance(found.weights, SparseWeights)
        assert_same_weights(problem, found.dense().by_unit, expected, 4)
        assert_same_weights(problem, found.of_units(np.arange(found.n_units)), expected, 4)
        norms = np.square(found.dense().by_unit, dtype=float).sum(axis=1)
        assert_allclose(found.norms(), norms, rtol=2 * problem.eps + 1e-10)


@given(WIDE, st.lists(RADII, min_size=1, max_size=2))
def test_searches_agree_with_the_written_weights(problem, radii):
    with problem.on_its_simd_level():
        trainer, _, last = train_both_forms(problem, "rust", radii, True)
        weights, written = trainer.current.weights, trainer.current.dense().by_unit.astype(float)
        problem.X[::3] = problem.X[::3, ::-1]  # rows that the map has not seen
        queries = (Query(3, True), Query(leave_one_out=last))
        three, without = (RUST.nearest(weights, problem.rows, query) for query in queries)
        table = RUST.distances(weights, problem.rows)
    true, lengths = true_distances(problem, written), np.linalg.norm(written, axis=1)
    # The rare features are searched before their weights are rounded.
    slack = 4 * problem.eps * (1 if problem.metric == "cosine" else lengths.max()) + 1e-7
    assert_allclose(three.distances, pick(true, three.units), rtol=1e-6, atol=slack)
    assert_allclose(three.distances, np.sort(true)[:, :3], rtol=1e-6, atol=slack)
    assert_allclose(table, true, rtol=1e-4, atol=slack)
    own = problem.influence(last.winners, radii[-1]) * np.minimum(last.sample_weight, 1)[:, None]
    ranked = reference.leave_one_out(true, own, last.totals, lengths, problem.metric)
    assert_allclose(
        pick(ranked, without.units)[:, 0], ranked.min(axis=1), rtol=1e-6, atol=2 * slack
    )


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("init", ["pca", "samples"])
def test_a_map_with_few_rows_has_the_ties_and_zeros_of_its_dense_weights(metric, init):
    X, new = (documents(60, 9000, seed=seed, dtype="f4")[0] for seed in (0, 1))
    som = SOM((25, 30), metric=metric, init=init, random_state=0).fit(X)
    assert is_sparse(som)
    weights = som.used_codebook_
    for unit in som.predict(sparse.vstack([X, new])):
        assert not (weights[:unit] == weights[unit]).all(axis=1).any()
    dense = SOM.from_codebook(som.codebook_, som.shape_, metric=metric)
    for rows in (X, new):
        assert_allclose(som.kneighbors(rows)[0], dense.kneighbors(rows)[0], rtol=1e-6, atol=2e-7)
    if metric == "euclidean":
        assert np.count_nonzero(som.kneighbors(X, 1)[0] == 0) > 30


def test_the_form_follows_the_data_and_not_its_container(backend):
    X, som = documents(100, 900)[0], SOM((4, 5), epochs=3, backend=backend, random_state=0)
    assert is_sparse(som.fit(X))
    assert is_sparse(som.fit(X.toarray()))
    assert is_sparse(som.fit(dask.array.from_array(X.toarray(), (30, -1))))
    assert not is_sparse(som.fit(sparse.csr_array(X.toarray() + 1)))
    assert not is_sparse(som.set_params(algorithm="online").fit(X))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_summaries_equal_those_of_the_dense_weights(backend, metric, monkeypatch):
    monkeypatch.setattr("sparsom._codebook.codebook._WEIGHTS_AT_ONCE", 20_000)
    X = documents(300)[0]
    som = SOM((6, 7), epochs=5, metric=metric, backend=backend, random_state=0).fit(X)
    dense = SOM.from_codebook(som.codebook_, (6, 7), metric=metric)
    assert_array_equal(som.used_codebook_, som.codebook_[:, som.used_features_])
    assert_allclose(som.u_matrix(), dense.u_matrix())
    dense._ties = som._ties  # an imported map has none, and would cluster by distances
    assert_array_equal(som.cluster(4), dense.cluster(4))
    X.data[::9] = np.nan
    assert_allclose(som.impute(X).data, dense.impute(X).data)


def one_epoch(shape, init, X, **fit):
    som = SOM(shape, metric="cosine", init=init, epochs=1, radius=(1.5, 1.5)).fit(X, **fit)
    assert is_sparse(som)
    return som


def test_sums_that_cancel_do_not_mislead_the_search():
    rows = np.kron(np.eye(48), np.ones(200)) * np.random.default_rng(0).normal(size=(48, 9600))
    init = np.zeros((192, 9600))
    init[0::4], init[2::4] = rows, -rows
    som = one_epoch((1, 192), init, np.vstack([rows, -rows * (1 + 1e-13)]))
    dense = SOM.from_codebook(som.codebook_, som.shape_, metric="cosine")
    assert_allclose(som.transform(rows), dense.transform(rows), atol=1e-9)


@pytest.mark.parametrize(("weight", "others"), [(1e-250, 1), (1, 1e99), (1e-99, 1e-99)])
@pytest.mark.parametrize("size", [1e-100, 1e90])
def test_extreme_sums_do_not_mislead_the_search(weight, others, size):
    X, init = np.kron(np.eye(64), np.ones(200)), np.zeros((192, 12_800))
    init[1::3] = X
    som = one_epoch((1, 192), init, X, sample_weight=np.where(np.arange(64) == 5, weight, others))
    distances, units = som.kneighbors((X[[5]] + 0.1 * X[[0]]) * size, 1)
    assert units[0, 0] in (15, 16, 17)
    assert_allclose(distances, 1 - 1.01**-0.5)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_stream_of_sparse_chunks_makes_as_good_a_map_as_one_fit(metric):
    X, held_out = documents(3000)[0], documents(500, seed=1)[0]
    whole, streamed = (SOM((8, 10), metric=metric, random_state=0) for _ in range(2))
    for start in range(0, 3000, 300):
        streamed.partial_fit(X[start : start + 300])
    assert is_sparse(streamed)
    assert streamed.quantization_error(held_out) < 1.02 * whole.fit(X).quantization_error(held_out)
    before = streamed.codebook_
    streamed.set_params(sigma_ratio=1.0, neighborhood="bubble")
    moved = np.linalg.norm(streamed.partial_fit(held_out[:1]).codebook_ - before, axis=1)
    assert np.median(moved) < 0.01 * np.linalg.norm(before, axis=1).mean()


def test_a_notebook_shows_a_map_without_building_its_weights():
    som = SOM((6, 7), epochs=2).fit(documents(100)[0])
    assert "text/html" in som._repr_mimebundle_()
    inspect.getmembers(som)
    assert som._codebook.weights.cache.keys() == {"rust", "has room"}


WHOLE_LIFE = """
import io, pickle, resource, sys
import dask.array, matplotlib, numpy as np, sparsom
from problems import documents
matplotlib.use("agg")
X = documents(6000, 400_000, 60, dtype="f4")[0]
X.data[::5000] = np.nan
som = sparsom.SOM((50, 60), epochs=4, init=sys.argv[2], metric=sys.argv[3], random_state=0)
sparsom.plot.components(sparsom.SOM((2, 2)).fit(X[:9]), 0)
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
som.fit(X[:5000], callback=lambda *_: None).partial_fit(X[5000:]).save(sys.argv[1])
som = pickle.loads(pickle.dumps(sparsom.load(sys.argv[1])))
som.topographic_error(X[:500]), som.impute(X[:500]), som.u_matrix()
sparsom.plot.components(som)
peak = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
print(peak / (3000 * len(som.used_features_) * 4))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak in kilobytes")
@pytest.mark.parametrize(("init", "metric"), [("pca", "euclidean"), ("samples", "cosine")])
def test_nothing_takes_units_times_columns(init, metric, tmp_path):
    command = [sys.executable, "-c", WHOLE_LIFE, tmp_path / "model", init, metric]
    done = subprocess.run(command, capture_output=True, text=True, cwd=__file__.rpartition("/")[0])
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) < 0.15
    assert (tmp_path / "model").stat().st_size < 20e6


def test_the_reference_back_end_writes_out_only_a_few_units_at_a_time():
    X = documents(2000, 400_000, 60, dtype="f4")[0]
    som = SOM((20, 30), epochs=2, random_state=0).fit(X)
    expected = som.predict(X[:5])
    tracemalloc.start()
    assert_array_equal(som.set_params(backend="numpy").predict(X[:5]), expected)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * len(som.used_features_) * 8 / 2


def test_a_loaded_or_sent_map_answers_bit_for_bit_and_stays_small(tmp_path):
    X = documents(500, 20_000, dtype="f4")[0]
    som = SOM((20, 30), metric="cosine", random_state=0).fit(X)
    dense_size = som.used_codebook_.nbytes  # building it must not make the map any larger
    som.save(tmp_path / "model")
    assert max((tmp_path / "model").stat().st_size, len(pickle.dumps(som))) < dense_size / 10
    for other in (sparsom.load(tmp_path / "model"), pickle.loads(pickle.dumps(som))):
        assert_array_equal(other.transform(X), som.transform(X))
        assert_array_equal(other.codebook_, som.codebook_)
