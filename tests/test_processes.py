"""Threads, processes, signals and memory."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from problems import RUST, blobs, documents
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sparsom import SOM
from sparsom._backends.structures import Query
from sparsom._backends.weights import DenseWeights
from sparsom._data.rows import Rows
from sparsom._metric import metric_named
from sparsom._support.machine import available_memory, thread_count

X = blobs(3000, 200, dtype=np.float32)[0]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def train(algorithm):
    return (
        SOM((20, 20), algorithm=algorithm, epochs=2, n_threads=2, random_state=0).fit(X).codebook_
    )


def test_pickle_and_clone(backend):
    text = documents(80)[0]
    som = SOM((3, 3), backend=backend, random_state=0).fit(text)
    assert_array_equal(pickle.loads(pickle.dumps(som)).transform(text), som.transform(text))
    assert_array_equal(clone(som).fit(text).codebook_, som.codebook_)


def test_grid_search_in_two_processes():
    search = GridSearchCV(SOM(epochs=3), {"shape": [(1, 1), (3, 3)]}, n_jobs=2, cv=2).fit(X[:300])
    assert search.best_params_ == {"shape": (3, 3)}


@posix_only
def test_a_fit_in_a_child_forked_after_a_fit(algorithm):
    expected = train(algorithm)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(train, [algorithm]).get(timeout=60), expected)


def test_fits_and_searches_on_several_python_threads(algorithm):
    som = SOM((20, 20), epochs=1).fit(X)
    with ThreadPoolExecutor(3) as pool:
        for codebook in pool.map(train, [algorithm] * 3):
            assert_array_equal(codebook, train(algorithm))
        for labels in pool.map(som.predict, [X] * 6):
            assert_array_equal(labels, som.labels_)


@posix_only
def test_ctrl_c_stops_a_long_epoch_and_keeps_the_earlier_map(algorithm):
    som = SOM((2, 2), algorithm=algorithm).fit(X[:50, :9])
    before, long_job = som.codebook_.copy(), np.tile(X, (100, 1))
    som.set_params(shape=(200, 200), n_threads=1)
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        som.fit(long_job)
    assert time.monotonic() - started < 2
    assert_array_equal(som.codebook_, before)
    assert som.predict(X[:5, :9]).shape == (5,)


def test_scores_never_hold_all_distances(backend):
    rows = blobs(100_000, 3)[0]
    som = SOM.from_codebook(rows[:400], (20, 20), backend=backend)
    tracemalloc.start()
    som.quantization_error(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000 * 400 * 8 / 2


def test_thread_count(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3,1")
    assert (thread_count(None), thread_count(5)) == (3, 5)


def test_the_reference_never_loads_rust():
    code = "import sys, sparsom.reference; sys.exit('sparsom._native' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.skipif(available_memory() < 10e9, reason="reserves 9 GB, though it touches little")
def test_offsets_past_two_to_the_31():
    width, n_units = 2**21 + 64, 1024
    weights = DenseWeights.zeros(n_units, width, np.dtype("f4"), metric_named("euclidean"))
    weights.by_unit[-3, -1] = 2
    row = sparse.csr_array(([2.0], [width - 1], [0, 1]), shape=(1, width), dtype="f4")
    distances, units, _ = RUST.nearest(weights, Rows.of(row, row.dtype), Query(2, True))
    assert (distances.tolist(), units.tolist()) == ([[0, 2]], [[n_units - 3, 0]])
