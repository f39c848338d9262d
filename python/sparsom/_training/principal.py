"""The main directions of a sample of rows."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from sparsom._data.rows import as_trained, column_totals, to_dense, values_of, with_values
from sparsom._metric import Metric
from sparsom._support.arithmetic import inverse
from sparsom._types import Array, Matrix

_PCA_EXACT_WIDTH = 64
_PCA_ITERATIONS = 3

_blas_lock = threading.Lock()


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS rounds differently on more threads, and one seed must give one map."""
    with _blas_lock, _blas().limit(limits=1):
        yield


def fill_missing(sample: Matrix, weights: Array) -> Matrix:
    """Each NaN becomes the mean of its column."""
    values = values_of(sample)
    if not np.isnan(values).any():
        return sample
    sums, counts = column_totals(sample, weights)
    means = sums * inverse(counts)
    by_value = means[sample.indices] if sparse.issparse(sample) else means
    return with_values(sample, np.where(np.isnan(values), by_value, values))


def main_directions(
    sample: Matrix, weights: Array, count: int, iterations: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The mean, and as columns up to ``count`` main directions, each one standard deviation long.

    It is a few steps of subspace iteration, as scikit-learn's PCA takes no weights and costs
    more than the training on wide sparse data.
    """
    (n_rows, width), share = sample.shape, weights / weights.sum()
    mean, root = share @ sample, np.sqrt(share)[:, None]
    # Sparse rows are centred implicitly, so that they stay sparse.
    sample, offset = (sample, mean) if sparse.issparse(sample) else (sample - mean, 0 * mean)
    if width <= _PCA_EXACT_WIDTH:
        centered = root * (to_dense(sample) - offset)
        variances, vectors = np.linalg.eigh(centered.T @ centered)
        directions = vectors * np.sqrt(variances.clip(0))
    else:
        scores = rng.standard_normal((n_rows, count + 4))
        for iteration in range(iterations + 1):
            # Scores that sum to zero make the offset drop out of the transposed product.
            basis = root * np.linalg.qr(np.hstack([root, scores]))[0][:, 1:]
            directions = sample.T @ basis
            if iteration < iterations:
                scores = root * (sample @ directions - offset @ directions)
        directions = directions @ np.linalg.eigh(directions.T @ directions)[1][:, -count:]
    return mean, directions[:, ::-1][:, :count]


def principal_plane(
    sample: Matrix, weights: Array, metric: Metric, rng: np.random.Generator
) -> Array:
    """The mean and the two main directions, or zeros where the data has fewer."""
    with one_blas_thread():
        sample = fill_missing(as_trained(sample, metric), weights)
        mean, directions = main_directions(sample, weights, 2, _PCA_ITERATIONS, rng)
    plane = np.zeros((3, len(mean)))
    plane[0] = mean
    for row, direction in zip(plane[1:], directions.T, strict=False):
        row[:] = direction * np.sign(direction[np.abs(direction).argmax()])
    return plane
