"""The self-organizing map estimator."""

from typing import Any, Self

import numpy as np

from sparsom import _parameters as check
from sparsom._data.columns import used_columns
from sparsom._data.rows import Rows
from sparsom._data.validation import check_data, check_sample_weight
from sparsom._estimator import NetworkEstimator, all_or_nothing, run_epochs
from sparsom._network import Network
from sparsom._settings import MapSettings
from sparsom._training import initialization
from sparsom._training.loops import batch_epochs, online_epochs
from sparsom._training.start import check_trainable, network_from
from sparsom._types import Array, Data, Matrix
from sparsom.grid import Grid


class SOM(NetworkEstimator, MapSettings):
    """A self-organizing map, for SciPy sparse matrices, NumPy arrays and data frames.

    Parameters
    ----------
    shape : (rows, cols) or "auto"
        The grid. "auto" is about ``5 sqrt(N)`` units, with a codebook of at most 1 GiB.
    algorithm : "batch" or "online"
        Update all units once an epoch, or after every row.
    epochs : int
        Passes over the data.
    radius : (start, end) or None
        The reach of the neighbourhood, in grid units. None derives it from the shape.
    radius_decay : "exponential" or "linear"
        How the radius falls.
    sigma_ratio : float
        The width of the Gaussian over the radius.
    learning_rate : (start, end)
        Online only. It falls linearly.
    neighborhood : "gaussian" or "bubble"
        How a winner's pull fades with distance on the grid.
    grid : "rect" or "hex"
        The arrangement of the units.
    toroidal : bool
        Whether both edges wrap around.
    metric : "euclidean" or "cosine"
        The distance that training and every method use.
    init : "pca", "samples", "uniform" or an array of shape (units, features)
        The starting weights.
    leave_one_out : bool
        Batch only. Measure each row against the units as they would be without it.
    shuffle : bool
        Online only. Show the rows in a new random order every epoch.
    backend : "rust" or "numpy"
        The fast kernels, or the reference that takes the same steps slowly.
    n_threads : int or None
        None is ``OMP_NUM_THREADS``, or else the cores that this process may use.
    random_state : int, generator or None
        One seed gives one map, bit for bit, on any number of threads.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    labels_ : array of shape (rows,)
        ``predict`` of the training rows.
    history_ : array of shape (epochs,)
        The mean distance from the rows to their winners during each epoch.
    grid_ : sparsom.grid.Grid
        The geometry of the fitted map.
    """

    grid_: Grid
    history_: Array

    @property
    def shape_(self) -> tuple[int, int]:
        """The ``(rows, cols)`` of the fitted map."""
        _ = self._fitted
        return self.grid_.rows, self.grid_.cols

    @property
    def positions_(self) -> Array:
        """The ``(x, y)`` of each unit, ``(units, 2)``."""
        _ = self._fitted
        return self.grid_.positions()

    @classmethod
    def from_codebook(cls, codebook: Data, shape: tuple[int, int], **parameters: Any) -> Self:
        """A fitted map with these weights: one row for each unit, row by row of the grid."""
        som = cls(check.grid_shape(shape), **parameters)
        som.grid_ = som._make_grid(0, 0)
        som._make_plan(som.grid_)
        if np.ndim(codebook) == 3 and np.shape(codebook)[:2] == som.shape:
            codebook = np.reshape(codebook, (som.grid_.n_units, -1))
        codebook = check_data(som, codebook, reset=True)
        som._network = network_from(codebook, som.grid_.n_units, som.metric, "codebook")
        som._engine().settle()
        som.history_, som.labels_ = np.zeros(0), np.zeros(0, dtype=np.int64)
        return som

    def fit(self, X: Data, y: Any = None, sample_weight: Data = None) -> Self:
        """Train a new map. If that fails or is interrupted, an earlier one stays intact."""
        with all_or_nothing(self):
            matrix = check_data(self, X, reset=True)
            weights = check_sample_weight(sample_weight, matrix.shape[0])
            rng = check.generator(self.random_state)
            rows = self._start(matrix, weights, rng)
            plan, engine = self._make_plan(self.grid_), self._engine()
            if self.algorithm == "batch":
                epochs = batch_epochs(engine, rows, weights, plan)
            else:
                epochs = online_epochs(engine, rows, weights, plan, rng)
            self.history_ = run_epochs(epochs, plan.epochs, self.verbose)
            engine.settle()
            self.labels_ = engine.winners(rows)[1]
        return self

    def _start(self, matrix: Matrix, weights: Array | None, rng: np.random.Generator) -> Rows:
        """Make the grid and the network, with its first weights."""
        layout = columns, _, dtype = used_columns(matrix), matrix.shape[1], matrix.dtype
        self.grid_ = grid = self._make_grid(matrix.shape[0], len(columns) * dtype.itemsize)
        self._make_plan(grid)
        if isinstance(self.init, str):
            init = check.choice("init", self.init, "pca", "samples", "uniform")
            self._network = Network(grid.n_units, *layout, self.metric)
        else:
            init = "given"
            self._network = network_from(self.init, grid.n_units, self.metric, "init", layout)
        rows = self._network.rows(matrix)
        check_trainable(rows)
        if init == "pca":
            initialization.spread_over_plane(self._engine(), grid, rows, weights, self.metric, rng)
        elif init == "samples":
            initialization.copy_samples(self._network.weights, rows, weights, rng)
        elif init == "uniform":
            initialization.draw_uniform(self._network.weights, rows, weights, rng)
        return rows

    def topographic_error(self, X: Data) -> float:
        """The share of rows whose two nearest units are not adjacent on the grid."""
        units = self._nearest(X, min(2, self._fitted.n_units))[1]
        return float(np.mean(~self.grid_.adjacent(units[:, 0], units[:, -1])))
