"""The two forms in which weights are held."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from sparsom._backends.structures import Reach, UnitSums
from sparsom._metric import Metric
from sparsom._native import GROUP
from sparsom._support.machine import require_memory
from sparsom._types import Array, Matrix

_CACHE_LINE = 64
#: Norms, scores and other scratch space. It matters only for huge maps of narrow data.
WORKING_BYTES_PER_UNIT = 1000


class Plane(NamedTuple):
    """``w_k = center + along_first[k] * first + along_second[k] * second``."""

    center: Array
    first: Array
    second: Array
    along_first: Array
    along_second: Array


@dataclass(frozen=True, eq=False)
class DenseWeights:
    #: ``(features, units)``, padded with zeros to whole groups of units, as the kernels need it.
    by_feature: Array
    n_units: int
    metric: Metric
    #: The plane that the units lie on, if there is one. It makes searches faster.
    plane: Plane | None = None
    #: What has been worked out from the weights. Only weights that no longer change may use it.
    cache: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    @staticmethod
    def room_for(n_units: int, n_features: int, dtype: np.dtype[Any]) -> tuple[int, int]:
        """The padded units, and the room that each feature takes. Raises if memory is short."""
        padded = -(-n_units // GROUP) * GROUP
        # Features a large power of two apart would compete for the same few cache sets.
        pitch = padded + GROUP * (padded % (8 * GROUP) == 0)
        require_memory(
            pitch * (n_features * dtype.itemsize + WORKING_BYTES_PER_UNIT),
            f"A codebook of {n_units:,} units by {n_features:,} used columns in {dtype}",
            "Use fewer units or fewer columns" + (", or float32 data." if dtype == "f8" else "."),
        )
        return padded, pitch

    @classmethod
    def zeros(cls, n_units: int, n_features: int, dtype: np.dtype[Any], metric: Metric) -> Self:
        """NumPy allocates them, because its large arrays get huge pages."""
        padded, pitch = cls.room_for(n_units, n_features, dtype)
        block = np.zeros(n_features * pitch + _CACHE_LINE, dtype=dtype)
        start = -block.ctypes.data % _CACHE_LINE // dtype.itemsize
        aligned = block[start : start + n_features * pitch].reshape(n_features, pitch)
        return cls(aligned[:, :padded], n_units, metric)

    @classmethod
    def holding(cls, by_unit: Array, metric: Metric) -> Self:
        weights = cls.zeros(len(by_unit), by_unit.shape[1], by_unit.dtype, metric)
        weights.by_unit[:] = by_unit
        return weights

    @property
    def by_unit(self) -> Array:
        """A view, ``(units, features)``."""
        return self.by_feature[:, : self.n_units].T

    @property
    def n_features(self) -> int:
        return len(self.by_feature)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.by_feature.dtype

    def copy(self) -> DenseWeights:
        return DenseWeights.holding(self.by_unit, self.metric)

    def read_only(self) -> DenseWeights:
        """A view, with a cache of its own."""
        view = self.by_feature.view()
        view.flags.writeable = False
        return DenseWeights(view, self.n_units, self.metric, self.plane)

    def __reduce__(self) -> tuple[Any, ...]:
        return _read_only_copy, (self.by_unit, self.metric)


def _read_only_copy(by_unit: Array, metric: Metric) -> DenseWeights:
    return DenseWeights.holding(by_unit, metric).read_only()


class Layer(NamedTuple):
    """A batch update that was never written out: ``factor_k * sum_c h(c, k) s_c / n_k``."""

    won: UnitSums
    reach: Reach
    factors: Array


@dataclass(frozen=True, eq=False)
class SparseWeights:
    """The sum of some layers, rounded to ``dtype``."""

    layers: tuple[Layer, ...]
    dtype: np.dtype[Any]
    metric: Metric
    cache: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def n_units(self) -> int:
        return len(self.layers[0].factors)

    @property
    def n_features(self) -> int:
        return int(self.layers[0].won.sums.shape[1])

    @property
    def last_update(self) -> Layer:
        """It has the sums of all rows. The layers after it hold what it did not reach."""
        return self.layers[0]

    def with_columns(self, change: Callable[[Matrix], Matrix]) -> Self:
        """With the same ``change`` of columns made in every matrix."""
        layers = [
            Layer(UnitSums(change(won.sums), won.counts, change(won.gaps)), reach, factors)
            for won, reach, factors in self.layers
        ]
        return replace(self, layers=tuple(layers))

    def scaled(self, scales: Array) -> Self:
        layers = [layer._replace(factors=layer.factors * scales) for layer in self.layers]
        return replace(self, layers=tuple(layers))

    def read_only(self) -> Self:
        """Nothing ever changes layers."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return SparseWeights, (self.layers, self.dtype, self.metric)


type Weights = DenseWeights | SparseWeights
