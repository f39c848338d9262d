"""Training from coarse to fine, and the searches around leads that it and large maps use."""

import dask.array
import numpy as np
import pytest
import sparsom
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    NUMPY,
    RADII,
    RUST,
    assert_same_distances,
    assert_same_weights,
    blobs,
    documents,
    neighborhoods,
    pick,
    planted_topics,
    problems,
    true_distances,
)
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sparsom import SOM, SOMClassifier, reference, verify
from sparsom._backends.choice import choose_backend
from sparsom._backends.structures import Assignment, LastUpdate, Leads, Query, Reach, Update
from sparsom._backends.weights import DenseWeights, Layer, SparseWeights
from sparsom._codebook import projection, pyramid
from sparsom._data import sources
from sparsom._data.rows import Rows, squared_lengths
from sparsom._metric import metric_named
from sparsom._training import layers, stages
from sparsom._training.trainer import BatchTrainer, StorageForm
from sparsom.grid import Grid

SHAPES = [(4, 4), (4, 7), (5, 4), (6, 9), (10, 13)]
GRIDS = {
    "rect": Grid(17, 22),
    "hex": Grid(17, 22, hexagonal=True),
    "torus": Grid(17, 22, toroidal=True),
    "hex torus": Grid(18, 21, hexagonal=True, toroidal=True),
}
TABLE, TEXT = blobs(3000, 6)[0], documents(1500, 3000, dtype=np.float32)[0]


def settings_of(grid):
    kind = "hex" if grid.hexagonal else "rect"
    return {"shape": (grid.rows, grid.cols), "grid": kind, "toroidal": grid.toroidal}


@pytest.fixture
def small_limits(monkeypatch):
    """So that small maps take samples, use leads and have a pyramid."""
    limits = {"MOST_SEARCHED": 60, "MOST_SEARCHED_IF_COSTLY": 60, "FEWEST_ROWS": 200}
    for name, value in (
        limits | {"DENSE": stages.Effort(8, 4), "SPARSE": stages.Effort(8, 8)}
    ).items():
        monkeypatch.setattr(stages, name, value)
    monkeypatch.setattr(pyramid, "MOST_AT_THE_TOP", 60)


@given(problems(shapes=SHAPES), st.sampled_from([1, 8, 16]), RADII, st.booleans(), st.booleans())
def test_a_search_around_leads_agrees(problem, count, radius, as_layer, leave_one_out):
    rng, rows, weights = problem.rng, problem.rows, problem.weights()
    grid, reach = problem.neighborhood.grid, Reach(problem.neighborhood, radius)
    winners, row_weights = (
        rng.integers(grid.n_units, size=len(rows)),
        rng.choice([0, 0.5, 2], len(rows)),
    )
    won = RUST.unit_sums(rows, Assignment(grid.n_units, winners, row_weights), weights.metric)
    if as_layer:
        layer = Layer(won, reach, rng.choice([0, 1, 0.5], grid.n_units))
        weights = SparseWeights((layer,), np.dtype("f8"), weights.metric)
        rows = type(rows).of(rows.matrix, weights.dtype)
    last = LastUpdate(winners, row_weights, reach, RUST.smooth(won.counts[None], reach)[0])
    leads = Leads(grid, rng.integers(grid.n_units, size=(len(rows), 3)))
    query = Query(count, leave_one_out=last if leave_one_out else None, leads=leads)
    with problem.on_its_simd_level():
        found, alone = (choose_backend("rust", n).nearest(weights, rows, query) for n in (2, 1))
    assert_array_equal(found.units, alone.units)
    assert_array_equal(found.distances, alone.distances)
    assert all(len(set(row)) == count for row in found.units)

    # Products round like the squared lengths, and the square root of a cosine's like itself.
    _, distances, keys = next(NUMPY.rankings(weights, rows, query))
    size = squared_lengths(rows.matrix)[:, None] + pick(
        np.tile(NUMPY.norms(weights), (len(rows), 1)), found.units
    )
    power, slack = (1, 1e-5) if problem.metric == "cosine" else (2, 1e-12 * size)
    best = np.sort(keys)[:, :count] ** power
    assert (pick(keys, found.units) ** power <= best * (1 + 1e-9) + slack).all()
    errors = abs(found.distances**power - pick(distances, found.units) ** power)
    assert (errors <= 1e-9 * best + slack)[:, : 1 if leave_one_out else count].all()


@given(neighborhoods(SHAPES))
def test_the_window_of_a_lead_has_all_units_that_touch_it(neighborhood):
    grid = neighborhood.grid
    units = np.arange(grid.n_units)
    near = reference.around(grid, units[:, None])
    assert (near.sum(axis=1) == 16).all()
    assert near[grid.adjacent(units[:, None], units)].all()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("name", GRIDS)
def test_the_whole_run_is_that_of_the_reference(small_limits, backend, name, metric):
    grid, rng = GRIDS[name], np.random.default_rng(0)
    X = np.where(rng.random((1500, 6)) < 0.02, np.nan, rng.normal(size=(1500, 6)))
    shared = {"init": rng.normal(size=(grid.n_units, 6)), "epochs": 9, "metric": metric}
    som = SOM(coarse_to_fine=True, backend=backend, **shared, **settings_of(grid)).fit(X)
    limits = {"most_searched": 60, "rows_per_unit": 8, "fewest_rows": 200}
    expected = reference.train_coarse_to_fine(X, grid, **shared, **limits)
    assert_allclose(som.codebook_, expected, atol=1e-9)


@given(problems(shapes=[(8, 8), (10, 13)], heights=[2, 13, 100]), RADII, st.booleans())
def test_a_unit_keeps_its_parents_weights_where_no_row_reaches(problem, radius, is_sparse):
    fine, rows = problem.neighborhood.grid, problem.rows
    coarse, metric = fine.coarser(2), problem.weights().metric
    parents = problem.codebook[: coarse.n_units]
    winners = problem.rng.integers(fine.n_units, size=len(rows))
    won = RUST.unit_sums(rows, Assignment(fine.n_units, winners, None), metric)
    start = SparseWeights((layers.explicit_layer(coarse, parents),), parents.dtype, metric)
    start = start if is_sparse else DenseWeights.holding(parents, metric)
    trainer = BatchTrainer(start, problem.layout, RUST, StorageForm.DENSE)
    trainer.update(won, reach := Reach(problem.neighborhood, radius), coarse=coarse)
    expected = DenseWeights.holding(parents[fine.units_on(coarse)].astype(float), metric)
    NUMPY.batch_update(expected, Update(won, reach, np.zeros(fine.n_units)))
    assert_same_weights(problem, trainer.current.dense().by_unit, expected.by_unit, 4)


@pytest.mark.parametrize("X", [TABLE, TEXT], ids=["table", "text"])
def test_every_step_is_verified_and_threads_change_nothing(small_limits, X):
    som = SOM((17, 22), coarse_to_fine=True, epochs=8, metric="cosine", random_state=0)
    result = verify(X, som, max_rows=600)
    assert result.passed, str(result)
    weights = np.arange(X.shape[0]) % 3 * 1.5
    one, many = (
        som.set_params(n_threads=n).fit(X, sample_weight=weights).codebook_ for n in (1, 5)
    )
    assert_array_equal(one, many)


@pytest.mark.parametrize("name", GRIDS)
def test_the_map_is_about_as_good(monkeypatch, name):
    monkeypatch.setattr(stages, "MOST_SEARCHED", 60)
    X = np.random.default_rng(0).normal(size=(12_000, 4)) * [3, 2, 1, 0.5]
    fast, full = (
        SOM(coarse_to_fine=on, random_state=0, **settings_of(GRIDS[name])).fit(X[3000:])
        for on in (True, False)
    )
    assert fast.quantization_error(X[:3000]) < 1.02 * full.quantization_error(X[:3000])
    assert fast.topographic_error(X[:3000]) < full.topographic_error(X[:3000]) + 0.05


def test_rows_on_disk_and_on_a_cluster_give_the_same_map(small_limits, monkeypatch, tmp_path):
    som = SOM((17, 22), coarse_to_fine=True, epochs=8, random_state=0)
    expected = som.fit(TABLE).codebook_
    monkeypatch.setattr(sources, "BLOCK_VALUES", 5000)
    np.save(tmp_path / "a.npy", TABLE)
    for X in (sparsom.io.scan(tmp_path / "a.npy").X, dask.array.from_array(TABLE, (700, 6))):
        assert_allclose(som.fit(X).codebook_, expected, atol=1e-9)


def test_a_sample_follows_the_weights(small_limits):
    X, weights = np.random.default_rng(0).random((5000, 2)), np.ones(5000)
    X[-3:], weights[-3:], weights[:100], X[:100] = 9, 2000, 0, -9
    seen = []
    som = SOM((17, 22), coarse_to_fine=True, init="samples", random_state=0)
    som.fit(X, sample_weight=weights, callback=lambda _, so_far: seen.append(so_far.codebook_))
    assert seen[0].max() > 4
    assert min(weights.min() for weights in seen) >= 0


@pytest.mark.parametrize("X", [TABLE, TEXT], ids=["table", "text"])
def test_the_callback_gets_the_whole_map_and_changes_nothing(small_limits, X):
    som, seen = SOM((17, 22), coarse_to_fine=True, epochs=6, random_state=0), {}
    plain = som.fit(X).codebook_
    assert_array_equal(som.fit(X, callback=seen.__setitem__).codebook_, plain)
    assert [len(so_far.history_) for so_far in seen.values()] == [1, 2, 3, 4, 5, 6]
    assert {so_far.codebook_.shape for so_far in seen.values()} == {plain.shape}
    errors = [so_far.quantization_error(X) for so_far in seen.values()]
    assert errors == sorted(errors, reverse=True)


def test_auto_leaves_a_given_radius_or_start_and_small_jobs_alone():
    X = np.random.default_rng(0).normal(size=(20_000, 8)).astype("f4")

    def is_on(X, **settings):
        som = SOM((30, 30), epochs=4, random_state=0, **settings)
        return not np.array_equal(
            som.fit(X).codebook_, som.set_params(coarse_to_fine=False).fit(X).codebook_
        )

    assert is_on(X)
    assert not is_on(X[:500])
    assert not is_on(X, radius=(15, 1.5))
    assert not is_on(X, init=X[:900])
    with pytest.raises(ValueError, match="needs algorithm='batch'"):
        SOM(algorithm="online", coarse_to_fine=True).fit(X)


def test_a_classifier_trains_from_coarse_to_fine(small_limits):
    X, y = planted_topics(5)
    model = SOMClassifier((17, 22), coarse_to_fine=True, search="approximate", random_state=0)
    assert model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.95


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("X", [TABLE, TEXT], ids=["table", "text"])
def test_an_approximate_search_is_near_the_exact_one(small_limits, tmp_path, X, metric):
    som = SOM((30, 34), search="approximate", metric=metric, random_state=0).fit(X[300:])
    assert_array_equal(som.labels_, som.predict(X[300:]))
    som.save(tmp_path / "model")
    distances, units = sparsom.load(tmp_path / "model").kneighbors(X[:300], 3)
    assert_array_equal(units[:1, 0], som.predict(X[:1]))
    assert_allclose(distances, pick(som.transform(X[:300]), units), rtol=1e-3, atol=1e-6)
    exact = som.set_params(search="exact").kneighbors(X[:300], 3)[0]
    assert distances.mean() < 1.01 * exact.mean()


def test_a_huge_map_is_clustered_on_its_overview(monkeypatch, tmp_path):
    monkeypatch.setattr(pyramid, "HUGE", 1000)
    monkeypatch.setattr(pyramid, "_MOST_IN_AN_OVERVIEW", 300)
    monkeypatch.setattr(pyramid, "MOST_AT_THE_TOP", 100)
    X, groups = blobs(4000)
    SOM((45, 60), random_state=0).fit(X[:3000]).partial_fit(X[3000:]).save(tmp_path / "model")
    som = sparsom.load(tmp_path / "model")
    assert len(som._ties.rows) == 12 * 15
    assert adjusted_rand_score(groups, som.cluster()[som.predict(X)]) > 0.95


@given(problems(shapes=[(10, 13), (16, 17), (4, 60)], heights=[47, 300]), st.sampled_from([1, 3]))
def test_the_bound_never_hides_a_nearer_unit(problem, count):
    # Units that change slowly along the grid, as a map's do, so that the bound has work.
    rows, grid = problem.rows, problem.neighborhood.grid
    if count == 1:
        problem.codebook[:] = np.cumsum(problem.codebook, axis=0) / 20
    with problem.on_its_simd_level(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(projection, "_LEAST_SETTLED", 0)
        found = projection.search(problem.weights(), grid, rows, Query(count, True), RUST)
    true = true_distances(problem)
    assert_same_distances(problem, found.distances, pick(true, found.units))
    assert_same_distances(problem, found.distances, np.sort(true)[:, :count])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("width", [3, 200])
def test_a_large_map_is_searched_by_the_bound_and_exactly(metric, width):
    rng = np.random.default_rng(0)
    X = np.tanh(rng.normal(size=(8000, 3)) @ rng.normal(size=(3, width))).astype("f4")
    X[5, 0] = np.nan
    som = SOM((80, 80), metric=metric, epochs=10, random_state=0).fit(X)
    codebook = som._fitted()
    rows = codebook.layout.rows(X)
    assert codebook.search(rows, Query()).strategy == "bounded"
    assert_array_equal(som.labels_, RUST.nearest(codebook.weights, rows, Query()).units[:, 0])


def test_the_bound_is_exact_for_sparse_rows_with_one_huge_column():
    units, (row, col) = np.zeros((6400, 40)), np.divmod(np.arange(6400), 80)
    units[:, :3] = np.c_[1e9 * row, col % 2, 2e9 * (col // 2)]
    units[:37, 3:] = np.eye(37)  # columns in use, so that the rows count as sparse
    picked = np.random.default_rng(0).integers(6400, size=600)
    som = SOM.from_codebook(units, (80, 80))
    distances, found = som.kneighbors(sparse.csr_array(units[picked] + 0.25 * np.eye(40)[1]), 1)
    assert_array_equal(found[:, 0], picked)
    assert_allclose(distances, 0.25)


def test_a_gap_in_a_huge_column_leaves_the_others_their_digits():
    units = np.zeros((16, 40))
    units[:, 0], units[:, 1] = 1e9, np.arange(16)
    row = np.r_[np.nan, 7.25, np.zeros(38)][None]
    weights = DenseWeights.holding(units, metric_named("euclidean"))
    query = Query(leads=Leads(Grid(4, 4), np.zeros((1, 1), np.int64)))
    found = RUST.nearest(weights, Rows.of(sparse.csr_array(row), row.dtype), query)
    assert (found.units.item(), found.distances.item()) == (7, 0.25)
