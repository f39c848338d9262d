"""A codebook as the lists and arrays of a model file, and back. Nothing in a file is trusted."""

from typing import Any

import numpy as np

from sparsom._backends.choice import choose_backend
from sparsom._backends.structures import Reach, UnitSums
from sparsom._backends.weights import DenseWeights, Layer, SparseWeights, Weights
from sparsom._codebook.codebook import Codebook
from sparsom._data.layout import Layout
from sparsom._metric import metric_named
from sparsom._support import parameters as check
from sparsom._types import Array, Indices, Matrix
from sparsom.grid import Grid, Neighborhood

#: A hundred times the squared length of the longest row that training accepts, or more.
_MOST_SQUARED_LENGTH = {"float32": 1e37, "float64": 1e250}


def describe(codebook: Codebook) -> tuple[str, list[Any]]:
    """A tag, and the arguments of its builder."""
    weights, (columns, width, dtype) = codebook.weights, codebook.layout
    if isinstance(weights, DenseWeights):
        return "network", [weights.by_unit.T, columns, width, weights.metric.name]
    layers = [
        [*won, factors, around.grid, around.bubble, around.sigma_ratio, float(radius)]
        for won, (around, radius), factors in weights.layers
    ]
    return "sparse_network", [layers, columns, width, weights.metric.name, dtype.name]


def build_dense(by_feature: Array, columns: Indices, width: int, metric: str) -> Codebook:
    _require(by_feature.dtype in ("f4", "f8"), "its weights are of an unknown type")
    largest = _largest(by_feature)
    _require(np.isfinite(largest), "its weights are not finite")
    weights = DenseWeights.holding(by_feature.T, metric_named(metric))
    return _codebook(weights.read_only(), columns, width, largest)


def build_sparse(
    described: list[Any], columns: Indices, width: int, metric: str, dtype: str
) -> Codebook:
    layers = tuple(_layer(*layer) for layer in described)
    _require(len({layer.won.sums.shape for layer in layers}) == 1, "its layers differ in size")
    for won, _, factors in layers:
        _require(
            abs(factors).max() < 1e170 and _largest(won.sums.data) < 1e220, "its sums overflow"
        )
    precision = np.dtype(check.choice("its type", dtype, "float32", "float64"))
    weights = SparseWeights(layers, precision, metric_named(metric))
    return _codebook(weights, columns, width, sum(map(_largest_weight, layers)))


def _largest_weight(layer: Layer) -> float:
    """An estimate from above, as a weight is a mean of sums over their counts."""
    sums, counts, _ = layer.won
    fewest = float(counts[np.diff(sums.indptr) > 0].min(initial=np.inf))
    return _largest(layer.factors) * _largest(sums.data) / fewest if fewest else np.inf


def _layer(
    sums: Matrix,
    counts: Array,
    gaps: Matrix,
    factors: Array,
    grid: Grid,
    bubble: bool,
    sigma_ratio: float,
    radius: float,
) -> Layer:
    for_each_unit = {counts.shape, factors.shape, sums.shape[:1], (grid.n_units,)}
    _require(len(for_each_unit) == 1 and gaps.shape == sums.shape, "its sums do not fit its grid")
    _require(sums.has_canonical_format and gaps.has_canonical_format, "its sums are out of order")
    for values in (sums.data, counts, gaps.data, factors):
        _require(values.dtype == np.float64, "its sums are of an unknown type")
        _require(np.isfinite(_largest(values)), "its weights are not finite")
    _require(counts.min() >= 0 and 0 <= radius < 1e100, "it has a negative count or radius")
    around = Neighborhood(grid, check.flag("bubble", bubble), check.positive("sigma", sigma_ratio))
    return Layer(UnitSums(sums, counts, gaps), Reach(around, float(radius)), factors)


def _codebook(weights: Weights, columns: Indices, width: int, largest: float) -> Codebook:
    fit = columns.shape == (weights.n_features,) and columns.dtype in ("i4", "i8")
    ascend = fit and np.diff(columns, prepend=-1, append=width).min() > 0
    _require(ascend and len(columns) > 0, "its weights do not fit their columns")
    codebook = Codebook(
        weights,
        Layout(columns, check.count("its width", width), weights.dtype),
        choose_backend("rust", 1),
    )
    most = _MOST_SQUARED_LENGTH[weights.dtype.name]
    if largest * largest * len(columns) > most:  # only then is it worth measuring every unit
        _require(codebook.norms().max() <= most, "its weights are too large")
    return codebook


def _largest(values: Array) -> float:
    return float(np.maximum(values.max(initial=0), -values.min(initial=0)))


def _require(holds: Any, complaint: str) -> None:
    if not holds:
        raise ValueError(complaint)
