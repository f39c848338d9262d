"""Whole trainings, from rows and settings to a ``(units, features)`` codebook.

The settings are those of ``sparsom.SOM``, but ``init`` is an array, or None for random rows.
``X`` may be dense or sparse, of any format and type.
"""

from typing import Any

import numpy as np
from scipy import sparse

from sparsom.grid import Grid
from sparsom.reference.basics import Array, Indices, Matrix, dense_row, one_of, split_missing
from sparsom.reference.batch import batch_update, unit_sums
from sparsom.reference.metric import direct_distances, prepare, scale, trains
from sparsom.reference.metric import leave_one_out as without_own_row
from sparsom.reference.search import distances

#: Grid distances are compared with this much slack, as those of a hex grid are rounded.
SLACK = 1e-9


def train_batch(
    X: Matrix,
    shape: tuple[int, int],
    *,
    init: Array | None = None,
    epochs: int = 20,
    radius: tuple[float, float] | None = None,
    radius_decay: str = "exponential",
    sigma_ratio: float = 0.3,
    neighborhood: str = "gaussian",
    grid: str = "rect",
    toroidal: bool = False,
    metric: str = "euclidean",
    leave_one_out: bool = True,
    sample_weight: Array | None = None,
    random_state: Any = None,
) -> Array:
    """Each epoch finds every row's winner, then moves every unit to a weighted mean of the rows."""
    units = Grid(*shape, one_of(grid, "rect", "hex") == "hex", toroidal)
    X, weights = training_rows(X, metric, sample_weight)
    codebook = first_codebook(X, units.n_units, init, metric, np.random.default_rng(random_state))

    last_update = None
    for r in radius_at(np.linspace(0, 1, epochs), shape, radius, radius_decay):
        apart = distances(X, codebook, metric)
        if leave_one_out and last_update is not None:
            apart = without_own_row(apart, *last_update, metric)
        winners = apart.argmin(axis=1)

        h = influence(units, np.arange(units.n_units), r, neighborhood, sigma_ratio)
        won = unit_sums(X, winners, units.n_units, weights, metric)
        means, totals = batch_update(codebook, won, h, inertia=np.zeros(units.n_units))
        codebook = prepare(means, metric)

        own_part = h[winners] * np.minimum(weights, 1)[:, None]  # at most one copy is left out
        last_update = own_part, totals, np.linalg.norm(means, axis=1)
    return codebook


def train_online(
    X: Matrix,
    shape: tuple[int, int],
    *,
    init: Array | None = None,
    epochs: int = 20,
    radius: tuple[float, float] | None = None,
    radius_decay: str = "exponential",
    sigma_ratio: float = 0.3,
    learning_rate: tuple[float, float] = (0.5, 0.0),
    neighborhood: str = "gaussian",
    grid: str = "rect",
    toroidal: bool = False,
    metric: str = "euclidean",
    shuffle: bool = True,
    random_state: Any = None,
) -> Array:
    """Each step finds one row's winner, and moves it and its neighbours toward that row."""
    units = Grid(*shape, one_of(grid, "rect", "hex") == "hex", toroidal)
    X, _ = training_rows(X, metric)
    n_rows, rng = X.shape[0], np.random.default_rng(random_state)
    codebook = first_codebook(X, units.n_units, init, metric, rng)

    progress = np.arange(1, epochs * n_rows + 1).reshape(epochs, n_rows) / (epochs * n_rows)
    radii = radius_at(progress, shape, radius, radius_decay)
    rates = np.interp(progress, (0, 1), learning_rate)
    for epoch in range(epochs):
        order = rng.permutation(n_rows) if shuffle else np.arange(n_rows)
        for i, r, rate in zip(order, radii[epoch], rates[epoch], strict=True):
            x = dense_row(X, i)
            winner = int(direct_distances(x, codebook, metric).argmin())
            b = rate * influence(units, winner, r, neighborhood, sigma_ratio)[:, None]
            codebook = np.where(np.isnan(x), codebook, (1 - b) * codebook + b * x)
            codebook *= scale((codebook**2).sum(axis=1), metric)[:, None]
    return codebook


def influence(
    grid: Grid,
    winners: Indices | int,
    radius: float,
    neighborhood: str = "gaussian",
    sigma_ratio: float = 0.3,
) -> Array:
    """``h(c, k)`` for each winner ``c`` (the leading axes) and every unit ``k`` (the last)."""
    dx, dy = grid.offsets(np.asarray(winners)[..., None], np.arange(grid.n_units))
    squared, reach = dx**2 + dy**2, radius + SLACK
    if one_of(neighborhood, "gaussian", "bubble") == "bubble":
        return np.asarray(np.where(squared <= reach**2, 1.0, 0.0))
    sigma = max(sigma_ratio * radius, SLACK)
    return np.asarray(
        np.where((dx <= reach) & (dy <= reach), np.exp(-squared / (2 * sigma**2)), 0.0)
    )


def radius_at(
    progress: Array, shape: tuple[int, int], radius: tuple[float, float] | None, decay: str
) -> Array:
    """The radius as progress runs to 1. By default it falls from half the longer side to 1.5."""
    start, end = (max(max(shape) / 2, 1.5), 1.5) if radius is None else radius
    if one_of(decay, "exponential", "linear") == "linear" or start == end:
        return start + (end - start) * progress
    if min(start, end) <= 0:
        raise ValueError("An exponential decay needs a positive start and end.")
    return start * (end / start) ** progress


def training_rows(X: Matrix, metric: str, weights: Array | None = None) -> tuple[Matrix, Array]:
    """The rows that have a value and a weight, prepared for the metric, and their weights."""
    X = sparse.coo_array(X, dtype=float).tocsr() if sparse.issparse(X) else np.asarray(X, float)
    weights = np.ones(X.shape[0]) if weights is None else np.asarray(weights, dtype=float)
    _, missing = split_missing(X)
    kept = np.flatnonzero((missing.sum(axis=1) < X.shape[1]) & trains(X, metric) & (weights > 0))
    if not len(kept):
        raise ValueError("X has no row to train on.")
    return prepare(X[kept], metric), weights[kept]


def first_codebook(
    X: Matrix, n_units: int, init: Array | None, metric: str, rng: np.random.Generator
) -> Array:
    """The given weights, or random rows with the column's mean in each gap."""
    if init is None:
        filled, missing = split_missing(X)
        means = filled.sum(axis=0) / np.maximum(X.shape[0] - missing.sum(axis=0), 1)
        picked = rng.choice(X.shape[0], n_units, replace=X.shape[0] < n_units)
        rows = np.array([dense_row(X, i) for i in picked])
        init = np.where(np.isnan(rows), means, rows)
    if np.shape(init) != (n_units, X.shape[1]):
        raise ValueError(f"init must have shape {(n_units, X.shape[1])}, not {np.shape(init)}.")
    return np.asarray(prepare(np.array(init, dtype=float), metric))
