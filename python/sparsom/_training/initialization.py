"""The weights that training starts from."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from sparsom._data.columns import keep_columns
from sparsom._data.rows import Rows, check_magnitude, slices, to_dense, values_of, with_values
from sparsom._engines.base import Engine
from sparsom._training.training_set import TrainingSet
from sparsom._types import Array, Indices, Matrix, Metric
from sparsom.grid import Grid
from sparsom.reference import unit_length
from sparsom.reference.search import inverse, split_missing

#: The two main directions are estimated from this many rows: fewer for a small map, more
#: if they are narrow.
PCA_ROWS = 2048
_PCA_VALUES = 1 << 17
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
    filled, missing = split_missing(sample)
    sums = (sparse.diags_array(weights) @ filled).sum(axis=0)
    means = sums * inverse(weights.sum() - weights @ missing)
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


def principal_plane(sample: Matrix, weights: Array, rng: np.random.Generator) -> Array:
    """The mean and the two main directions, or zeros where the data has fewer."""
    mean, directions = main_directions(sample, weights, 2, _PCA_ITERATIONS, rng)
    plane = np.zeros((3, len(mean)))
    plane[0] = mean
    for row, direction in zip(plane[1:], directions.T, strict=False):
        row[:] = direction * np.sign(direction[np.abs(direction).argmax()])
    return plane


def _plane_of(sample: Matrix, weights: Array, metric: Metric, rng: np.random.Generator) -> Array:
    check_magnitude(sample, sample.dtype)
    with one_blas_thread():
        sample = fill_missing(unit_length(sample) if metric == "cosine" else sample, weights)
        return principal_plane(sample, weights, rng)


def spread_over_plane(
    engine: Engine, grid: Grid, data: TrainingSet, metric: Metric, rng: np.random.Generator
) -> None:
    """Lay the grid over the two main directions, the first along its longer side."""
    picked, weights = data.draw(
        max(min(PCA_ROWS, 24 * grid.n_units), _PCA_VALUES // len(data.columns), 500), rng
    )
    plane = data.with_rows(picked, partial(_plane_of, weights=weights, metric=metric, rng=rng))
    positions = grid.positions()
    low, high = positions.min(axis=0), positions.max(axis=0)
    places = ((2 * positions - low - high) * inverse(high - low)).T
    engine.spread(plane, np.ascontiguousarray(places if grid.cols >= grid.rows else places[::-1]))


def copy_samples(weights: Array, data: TrainingSet, rng: np.random.Generator) -> None:
    """Start each unit at a random row. Rows repeat only if there are too few."""
    n_units, width = weights.shape
    picked, row_weights = data.draw(n_units, rng)
    sample = data.with_rows(picked, partial(fill_missing, weights=row_weights))
    places = rng.permutation(n_units) % len(picked)
    for part in slices(n_units, (1 << 21) // width):
        weights[part] = to_dense(sample[places[part]])


def _ranges(block: Matrix | Rows, sample_weight: Array | None, columns: Indices) -> Array:
    matrix = block.matrix if isinstance(block, Rows) else keep_columns(block, columns)[0]
    if sample_weight is not None and not sample_weight.all():
        matrix = matrix[np.flatnonzero(sample_weight)]
    if not matrix.shape[0]:
        return np.full((2, len(columns)), np.nan)
    if sparse.issparse(matrix):
        return np.reshape(
            [matrix.nanmin(axis=0).toarray(), matrix.nanmax(axis=0).toarray()], (2, -1)
        )
    return np.array([np.fmin.reduce(matrix), np.fmax.reduce(matrix)])


def draw_uniform(weights: Array, data: TrainingSet, rng: np.random.Generator) -> None:
    """Start each weight anywhere within the range of its feature."""
    ranges = np.array(
        data.source.map(partial(_ranges, columns=data.columns), data.weights_by_block())
    )
    ends = [np.fmin.reduce(ranges[:, 0]), np.fmax.reduce(ranges[:, 1])]
    low, high = np.nan_to_num(ends).astype(np.float64)[..., None]
    n_units, width = weights.shape
    for part in slices(width, (1 << 20) // n_units):
        weights.T[part] = rng.uniform(low[part], high[part], (len(low[part]), n_units))
