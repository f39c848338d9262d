"""Runs each contender in a fresh process, so that its time and memory are its own."""

import multiprocessing
import os
import platform
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances_argmin_min
from sparsom.io import read

PROTOCOL = {
    "epochs": 10,
    "radius": (15, 0.5),
    "radius_decay": "linear",
    "sigma_ratio": 0.3,
    "learning_rate": (1.0, 0.0),
    "leave_one_out": False,
}


def read_libsvm(path):
    data = read(path, "libsvm", dtype=np.float32)
    X, labels = sparse.csr_matrix(data.X), data.labels
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, labels


def read_split(folder, name):
    """The training and the test part of a set, at one width. The second may be None."""
    parts = [
        read_libsvm(path) for kind in ("train", "test") for path in folder.glob(f"{name}.{kind}.*")
    ]
    for X, _ in parts:
        X.resize(X.shape[0], max(other.shape[1] for other, _ in parts))
    return (*parts, None)[:2]


def isolated(threads, function, *arguments):
    """Call ``function`` in a new process in which every library has this many threads."""
    for name in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{name}_NUM_THREADS"] = str(threads)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _memory(key):
    return int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def measure(call):
    """The call's result, its seconds, and the bytes it added at its peak (NaN off Linux)."""
    linux = platform.system() == "Linux"
    if linux:
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = _memory("VmRSS")
    started = time.perf_counter()
    result = call()
    return result, time.perf_counter() - started, _memory("VmHWM") - before if linux else np.nan


def best_time(call, repeats=3, budget=10):
    """The call's result and its shortest time. Slow calls are not repeated."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return result, min(times)


def quantization_error(X, codebook):
    """By scikit-learn, so that one judge scores every library."""
    codebook = np.ascontiguousarray(codebook, dtype=np.float64).reshape(-1, X.shape[1])
    X = X.astype(np.float64)
    if not sparse.issparse(X):
        return pairwise_distances_argmin_min(X, codebook)[1].mean()
    lines, norms = np.ascontiguousarray(codebook.T), (codebook**2).sum(axis=1)
    parts = [
        (norms - 2 * (X[i : i + 4096] @ lines)).min(axis=1) for i in range(0, X.shape[0], 4096)
    ]
    squared = np.concatenate(parts) + np.asarray(X.multiply(X).sum(axis=1)).ravel()
    return np.sqrt(squared.clip(0)).mean()


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names):
    print_row(*names)
    print("|---" * len(names) + "|")
