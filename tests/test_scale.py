"""Wide data, data on disk, and clusters."""

import os
import signal
import tracemalloc

import anndata
import dask
import dask.array
import numpy as np
import polars
import pytest
import sparsom
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from problems import cloud, documents
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sparsom import SOM, RankSOM, SOMClassifier
from sparsom.cli import main
from sparsom.io import scan

TABLE, (TEXT, TOPICS) = cloud(600, 12), documents()


def som(**settings):
    return SOM((4, 5), epochs=5, random_state=0, **settings)


def assert_same_map(found, expected, X, rows):
    assert_allclose(found.codebook_, expected.codebook_, atol=1e-10)
    assert_allclose(found.history_, expected.history_, rtol=1e-7)
    assert_array_equal(found.labels_, expected.labels_)
    assert_array_equal(found.predict(rows), expected.labels_)
    assert found.quantization_error(rows) == pytest.approx(expected.quantization_error(X))
    assert found.topographic_error(rows) == expected.topographic_error(X)


def test_unused_columns_cost_nothing(algorithm, tmp_path):
    wide = sparse.csr_array((TEXT.data, TEXT.indices * 500_000, TEXT.indptr), (600, 2**31 - 1))
    tracemalloc.start()
    model = som(algorithm=algorithm).fit(wide)
    model.save(tmp_path / "wide")
    labels, peak = sparsom.load(tmp_path / "wide").predict(wide), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    narrow = som(algorithm=algorithm).fit(TEXT)
    assert_array_equal(model.used_codebook_, narrow.used_codebook_)
    assert_array_equal(labels, narrow.labels_)
    assert max(peak / 20, (tmp_path / "wide").stat().st_size) < 1e6
    with pytest.raises(MemoryError, match="used_codebook_"):
        _ = model.codebook_


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("sparsom._data.sources.BLOCK_VALUES", 2500)


def write_libsvm(folder, names=("a.svm", "b.svm.gz")):
    X = sparse.csr_matrix((TEXT.data, TEXT.indices.astype("i4"), TEXT.indptr.astype("i4")))
    for name, rows in zip(names, (slice(250), slice(250, None)), strict=True):
        with sparsom.io.dataset.xopen(folder / name, "wb", threads=0) as file:
            dump_svmlight_file(X[rows], TOPICS[rows], file, zero_based=False)
    return [folder / name for name in names]


def on_disk(kind, folder):
    """The same rows in memory and on disk."""

    def mapped(name, array):
        np.save(folder / name, array)
        return np.load(folder / f"{name}.npy", mmap_mode="r")

    if kind == "mapped":
        return TABLE, mapped("a", TABLE)
    if kind == "mapped csr":
        arrays = tuple(mapped(name, getattr(TEXT, name)) for name in ("data", "indices", "indptr"))
        return TEXT, sparse.csr_array(arrays, TEXT.shape)
    if kind == "libsvm":
        data = scan(write_libsvm(folder), n_features=4000)
        assert_array_equal(data.labels, TOPICS)
        return TEXT, data.X
    if kind == "parquet":
        frame = polars.DataFrame(TABLE).with_columns(label=TOPICS)
        frame[:200].write_parquet(folder / "a.parquet")
        frame[200:, ::-1].write_parquet(folder / "b.parquet")
        data = scan([folder / "a.parquet", folder / "b.parquet"])
        assert_array_equal(data.labels, TOPICS)
        return TABLE, data.X
    X = TABLE if "dense" in kind else sparse.csr_matrix(TEXT)
    anndata.AnnData(X).write_h5ad(folder / "a.h5ad")
    return X, anndata.read_h5ad(folder / "a.h5ad", backed="r").X if "backed" in kind else scan(
        folder / "a.h5ad"
    ).X


KINDS = [
    "mapped",
    "mapped csr",
    "libsvm",
    "parquet",
    "h5ad",
    "dense h5ad",
    "backed",
    "dense backed",
]


@pytest.mark.parametrize(
    "settings", [{}, {"algorithm": "online", "shuffle": False, "init": "uniform"}]
)
@pytest.mark.parametrize("kind", KINDS)
def test_rows_on_disk_give_the_map_of_rows_in_memory(kind, settings, tmp_path, small_blocks):
    X, rows = on_disk(kind, tmp_path)
    assert len(list(sparsom._data.sources.as_source(rows).blocks())) > 2
    assert_same_map(som(**settings).fit(rows), som(**settings).fit(X), X, rows)


def test_online_training_mixes_sorted_blocks(tmp_path, small_blocks):
    X = np.sort(np.random.default_rng(0).random((10_000, 1)), axis=0)
    np.save(tmp_path / "a.npy", X)
    model = SOM((1, 1), algorithm="online", epochs=1, learning_rate=(0.0002, 0), init=[[0.5]])
    assert model.fit(scan(tmp_path / "a.npy").X).codebook_.item() == pytest.approx(0.5, abs=0.01)


def test_a_fault_in_a_later_block_names_its_line(tmp_path, small_blocks):
    (tmp_path / "a.svm").write_text("1 1:1 2:2\n" * 5000 + "1 2:x\n")
    with pytest.raises(ValueError, match=r"a\.svm: line 5001"):
        scan(tmp_path / "a.svm")


def chunked(X):
    return dask.array.from_array(X, chunks=(60, -1), asarray=False)


@pytest.mark.parametrize("X", [TABLE, TEXT], ids=["dense", "sparse"])
@pytest.mark.parametrize("settings", [{}, {"metric": "cosine", "init": "samples"}])
def test_dask_gives_the_single_machine_map(X, settings):
    weights = np.random.default_rng(0).random(600)
    found, expected = (som(**settings).fit(rows, sample_weight=weights) for rows in (chunked(X), X))
    assert_same_map(found, expected, X, chunked(X))


def test_dask_arrays_of_any_chunking():
    rows = dask.array.from_array(TABLE, chunks=(100, 5))
    kept = TABLE[:, 0] > 0
    labels = TABLE[kept, 1] > 0
    classifier = SOMClassifier((4, 5), random_state=0).fit(rows[rows[:, 0] > 0], labels)
    assert_array_equal(classifier.predict(rows), classifier.fit(TABLE[kept], labels).predict(TABLE))


def test_what_cannot_be_distributed_says_so():
    with pytest.raises(ValueError, match="cannot be distributed"):
        som(algorithm="online").fit(chunked(TABLE))
    with pytest.raises(ValueError, match="compute it first"):
        RankSOM(3).fit(chunked(TABLE))


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_a_cluster_of_two_processes(client, tmp_path):
    assert_same_map(som().fit(chunked(TEXT)), som().fit(TEXT), TEXT, chunked(TEXT))
    files = " ".join(map(str, write_libsvm(tmp_path)))
    settings = f"--shape 4x5 --epochs 5 --dtype float64 --scheduler {client.scheduler.address}"
    assert main(f"fit {files} -o {tmp_path}/model {settings}".split()) == 0
    assert_array_equal(sparsom.load(tmp_path / "model").labels_, som().fit(TEXT).labels_)


def test_a_worker_killed_in_mid_epoch(client, tmp_path):
    def fatal_once(chunk, block_id=None):
        if block_id == (4, 0):
            with open(tmp_path / "passes", "a") as passes:
                passes.write("x")
            # After the survey and the start, the fourth pass is the second epoch.
            if (tmp_path / "passes").read_text() == "xxxx":
                os.kill(os.getpid(), signal.SIGKILL)
        return chunk

    before = set(client.run(os.getpid).values())
    found = som().fit(chunked(TABLE).map_blocks(fatal_once, meta=TABLE[:0]))
    assert before - set(client.run(os.getpid).values())
    assert_same_map(found, som().fit(TABLE), TABLE, TABLE)
