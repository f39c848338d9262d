"""Small inputs that are easy to get wrong, each with its right answer."""

import csv
import threading
import zipfile

import anndata
import dask.array
import matplotlib
import numpy as np
import pytest
import sparsom
from numpy.testing import assert_allclose, assert_array_equal
from problems import blobs, documents
from scipy import sparse
from sparsom import SOM, RankSOM, SOMClassifier
from sparsom.cli import main

TEXT, TABLE = documents(200)[0], blobs(200)[0]


def test_nobody_sees_a_half_trained_map(algorithm):
    som, seen = SOM((4, 5), algorithm=algorithm, epochs=3, random_state=0), []
    som.fit(TEXT, callback=lambda *_: seen.append(hasattr(som, "codebook_")))
    assert seen == [False] * 3
    old, other = som.codebook_, documents(200, seed=1)[0]
    som.fit(other, callback=lambda *_: assert_array_equal(som.codebook_, old))
    expected = SOM(**som.get_params()).fit(other)
    assert_array_equal(som.codebook_, expected.codebook_)


@pytest.mark.parametrize("X", [TEXT, TABLE], ids=["text", "table"])
def test_the_callback_gets_the_true_values_so_far(algorithm, X):
    seen = {}
    som = SOM((4, 5), algorithm=algorithm, epochs=3).fit(X, callback=seen.__setitem__)
    for epoch, so_far in seen.items():
        assert_array_equal(so_far.history_, som.history_[:epoch])
        assert_array_equal(so_far.labels_, so_far.predict(X))
        assert so_far.n_rows_seen_ == 200
        assert so_far.memory_.sum() == pytest.approx(200)


@pytest.mark.parametrize("X", [documents(2000)[0], blobs(2000, 60)[0]], ids=["text", "table"])
def test_readers_see_the_old_map_or_the_new_one(algorithm, X):
    settings = {"algorithm": algorithm, "epochs": 2, "random_state": 0}
    som, twin = (SOM((10, 12), **settings).fit(X) for _ in range(2))
    versions = [twin.predict(X).tobytes()] + [
        twin.partial_fit(X).predict(X).tobytes() for _ in range(8)
    ]
    writer = threading.Thread(target=lambda: [som.partial_fit(X) for _ in range(8)])
    writer.start()
    while writer.is_alive():
        assert som.predict(X).tobytes() in versions
    assert som.predict(X).tobytes() == versions[-1]


@pytest.mark.parametrize("X", [TEXT, blobs(200, 300)[0]], ids=["text", "table"])
def test_a_flipped_bit_in_the_header_of_any_entry_is_refused(X, tmp_path):
    SOM((8, 8), epochs=2).fit(X).save(path := tmp_path / "model")
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        starts = [whole.index(b"\x93NUMPY", entry.header_offset) for entry in archive.infolist()]
    for start in starts:
        for at, bit in [(8, 4), (8, 1), (9, 0), (60, 0), (130, 3)]:
            damaged = bytearray(whole)
            damaged[start + at] ^= 1 << bit
            path.write_bytes(damaged)
            if at < 128 or whole[start + 128 : start + 130] != b"PK":  # an empty array ends at 128
                with pytest.raises(ValueError, match="damaged"):
                    sparsom.load(path)


LARGE_INTEGERS = np.array([[1700000000], [1700000001], [1700000040], [1700000041]])


@pytest.mark.parametrize(
    "container",
    [
        np.array,
        np.ndarray.tolist,
        np.ma.array,
        sparse.csr_array,
        lambda X: -X.astype(np.int32),
        lambda X: X.astype(np.longdouble),
        lambda X: dask.array.from_array(X, 2),
    ],
)
def test_large_integers_stay_apart(container):
    labels = SOM((1, 2), random_state=0).fit_predict(container(LARGE_INTEGERS))
    assert labels.tolist() in ([0, 0, 1, 1], [1, 1, 0, 0])


def test_an_arrow_table_gives_its_names_and_not_its_values(tmp_path):
    pyarrow = pytest.importorskip("pyarrow")
    table = pyarrow.table({"a": [123456.0, 2, 3], "b": [4.0, 5, 987654]})
    som = SOM((1, 2)).fit(table)
    assert som.feature_names_in_.tolist() == ["a", "b"]
    som.save(tmp_path / "model")
    assert b"123456" not in (tmp_path / "model").read_bytes()
    assert not hasattr(som, "column_keys_")
    assert_array_equal(som.predict(table), som.labels_)


BLANKS = [("euclidean", np.nan), ("cosine", np.nan), ("cosine", 0.0)]


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("metric", "value"), BLANKS)
def test_blank_rows_are_at_unit_0_and_count_nowhere(algorithm, container, metric, value, tmp_path):
    X = container(np.vstack([np.full((30, 8), value), TABLE]))
    settings = {"metric": metric, "algorithm": algorithm, "init": TABLE[:12], "random_state": 0}
    som, clean = (SOM((3, 4), **settings).fit(rows) for rows in (X, TABLE))
    som.save(tmp_path / "model")
    assert_allclose(som.codebook_, clean.codebook_)
    assert_allclose(som.history_, clean.history_)
    assert_array_equal([som.labels_[:30], som.predict(X)[:30]], 0)
    for hits in (som.hits(), som.hits(X), sparsom.load(tmp_path / "model").hits()):
        assert_array_equal(hits, clean.hits())
    assert_allclose(som.summarize(np.arange(-30, 200)), clean.summarize(np.arange(200)))
    assert som.quantization_error(X) == pytest.approx(clean.quantization_error(TABLE))
    assert som.topographic_error(X) == pytest.approx(clean.topographic_error(TABLE))
    with pytest.raises(ValueError, match="nothing to score"):
        som.quantization_error(X[:30])
    classifier = SOMClassifier((3, 4), **settings).fit(X, np.arange(230) % 2)
    assert classifier.class_counts_.sum() == 200


def test_a_blank_row_has_blank_cells_and_no_dot(tmp_path):
    X = np.vstack([TABLE[:50], np.full((1, 8), np.nan)])
    np.save(data := tmp_path / "a.npy", X)
    model, out = tmp_path / "model", tmp_path / "out.csv"
    assert main(f"fit {data} -o {model}".split()) == 0
    assert main(f"predict {model} {data} --clusters 2 -o {out}".split()) == 0
    assert main(f"report {model} {data} -o {tmp_path}/page.html".split()) == 0
    *_, ordinary, blank = csv.reader(out.read_text().splitlines())
    assert all(ordinary)
    assert ordinary[1].isdigit()
    assert blank == ["51", *[""] * 8]
    matplotlib.use("agg")
    axes = sparsom.plot.rows(sparsom.load(model), labels=np.arange(51) % 2, row_names=range(51))
    assert [len(dots.get_offsets()) for dots in axes.collections if dots.get_gid() == "rows"] == [
        50
    ]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_tie_with_an_adjacent_unit_is_no_topographic_error(dtype):
    X = np.random.default_rng(0).normal(size=(30, 5)).astype(dtype)
    som = SOM((30, 30), random_state=0).fit(X)
    # With 30 units for each row, many are equal. Rounding decides if a few are real errors.
    apart, winners = np.linalg.norm(X[:, None] - som.codebook_, axis=2), som.predict(X)
    apart[range(30), winners] = np.inf
    seconds = apart <= apart.min(axis=1, keepdims=True) + 1e-12
    touching = som.grid_.adjacent(winners[:, None], np.arange(900))
    assert (seconds & ~touching).any(axis=1).mean() > 0.5
    assert som.topographic_error(X) == np.mean(~(seconds & touching).any(axis=1))
    far_ties = np.ones((40, 1), dtype)
    far_ties[[0, 3, 5, 7, 9, 11, 13]] = 0
    assert SOM.from_codebook(far_ties, (2, 20)).topographic_error([[0]]) == 1
    far_ties[21] = 0
    assert SOM.from_codebook(far_ties, (2, 20)).topographic_error([[0]]) == 0


@pytest.mark.parametrize("shape", [(1, 120), (120, 1)])
def test_a_ring_finds_the_way_round_a_circle(algorithm, shape):
    points = np.exp(2j * np.pi * np.random.default_rng(0).permutation(40) / 40)
    som = SOM(shape, toroidal=True, algorithm=algorithm, random_state=0)
    tour = points[np.argsort(som.fit_predict(np.c_[points.real, points.imag]))]
    assert abs(tour - np.roll(tour, 1)).sum() == pytest.approx(6.28, abs=0.01)


@pytest.mark.parametrize("X", [TEXT, TABLE], ids=["text", "table"])
def test_any_container_continues_a_map(X):
    expected = SOM((3, 4), random_state=0).fit(X).partial_fit(X)
    for rows in (anndata.AnnData(X), dask.array.from_array(X, (70, -1), asarray=False)):
        som = SOM((3, 4), random_state=0).partial_fit(rows).partial_fit(rows)
        assert_allclose(som.codebook_, expected.codebook_, atol=1e-12)
        assert_array_equal(som.labels_, expected.labels_)


def test_the_rank_network_takes_anndata():
    network = RankSOM(4, random_state=0)
    assert_array_equal(network.fit_predict(anndata.AnnData(TABLE)), network.fit_predict(TABLE))


@pytest.mark.parametrize("model", [SOM((1, 2), random_state=0), RankSOM(2, random_state=0)])
def test_fit_predict_takes_weights_as_k_means_does(model):
    X = np.array([[0.0], [0.1], [5], [5.1], [1000]])
    labels = model.fit_predict(X, None, [1, 1, 1, 1, 0])
    assert labels[0] == labels[1] != labels[2] == labels[3]


def test_a_mask_survives_chunks_along_the_columns():
    masked = np.ma.masked_greater(TABLE, 5)
    chunked = dask.array.from_array(masked, (200, 3), asarray=False)
    found, expected = (SOM((3, 4), random_state=0).fit(X) for X in (chunked, masked.filled(np.nan)))
    assert_array_equal(found.codebook_, expected.codebook_)


@pytest.mark.parametrize("kind", [SOM, RankSOM])
def test_endless_epochs_are_refused(kind):
    with pytest.raises(ValueError, match="epochs must be an integer from 1 to 1,000,000"):
        kind(epochs=2_000_000_000).fit(TABLE)


@pytest.mark.parametrize("X", [TEXT, TABLE], ids=["text", "table"])
def test_blank_rows_neither_age_a_map_nor_enlarge_it(X, tmp_path):
    blank = sparse.csr_array((900, X.shape[1]))
    som = SOM(metric="cosine", random_state=0).fit(X)
    before = som.codebook_, som.memory_
    assert_array_equal(som.partial_fit(blank).codebook_, before[0])
    assert_array_equal(som.memory_, before[1])
    assert som.hits().sum() == 0
    both = SOM(metric="cosine").fit(sparse.vstack([blank, sparse.csr_array(X)]))
    assert both.shape_ == som.shape_
    sparsom.io.export_map(both, tmp_path / "map.bm")
    _, count, first, *_ = (tmp_path / "map.bm").read_text().splitlines()
    assert (count, first.split()[0]) == ("%200", "900")
