"""From an estimator's parameters to a back end."""

from typing import Any

from sparsom._backends.numpy_backend import NumpyBackend
from sparsom._backends.rust_backend import RustBackend
from sparsom._backends.seam import Backend
from sparsom._support import parameters as check
from sparsom._support.machine import thread_count


def choose_backend(backend: Any, n_threads: int | None, distributed: bool = False) -> Backend:
    """Dask already runs a task on every core, so there each gets one thread by default."""
    threads = 1 if distributed and n_threads is None else thread_count(n_threads)
    if not isinstance(backend, str) and isinstance(backend, Backend):
        return backend  # how verify() gets between the loop and the kernels
    if check.choice("backend", backend, "rust", "numpy") == "rust":
        return RustBackend(threads)
    return NumpyBackend()
