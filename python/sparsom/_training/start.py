"""Sizes a network for its data, and checks weights that users bring."""

from typing import Any

import numpy as np

from sparsom._data.columns import used_columns
from sparsom._data.rows import check_magnitude, to_dense
from sparsom._data.validation import check_matrix, check_names
from sparsom._model.network import Network
from sparsom._types import Data, Indices, Metric


def check_given_names(estimator: Any, init: Data) -> None:
    if hasattr(init, "columns"):
        check_names(estimator, init, len(init.columns), reset=False)


def network_from(
    weights: Data,
    n_units: int,
    metric: Metric,
    name: str,
    data: tuple[Indices, int, np.dtype[Any]] | None = None,
) -> Network:
    """A network with these weights; with ``data``, fit for its columns, width and precision."""
    given = check_matrix(weights)
    columns, width, dtype = data or (np.arange(0), given.shape[1], given.dtype)
    if given.shape != (n_units, width):
        raise ValueError(
            f"{name} must have one row for each unit and one column for each feature: "
            f"{(n_units, width)}, not {given.shape}."
        )
    if check_magnitude(given, dtype, name)[1]:
        raise ValueError(f"{name} contains NaN.")
    columns = np.union1d(columns, used_columns(given))
    network = Network(n_units, columns, width, dtype, metric)
    network.weights[:] = to_dense(given if len(columns) == width else given[:, columns])
    return network
