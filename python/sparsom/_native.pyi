from typing import Any, Self, TypeAlias, final, type_check_only

from sparsom._types import Array, Indices

__all__ = [
    "GROUP",
    "Codebook32",
    "Codebook64",
    "count_similar",
    "fill_similar",
    "parse_libsvm",
    "simd_levels",
]

_Runner: TypeAlias = tuple[int, str]
_Fields: TypeAlias = tuple[Any, ...]

GROUP: int

def count_similar(runner: _Runner, pair: _Fields, counts: Array) -> None: ...
def fill_similar(runner: _Runner, pair: _Fields, divisor: float | None, out: _Fields) -> None: ...
def parse_libsvm(runner: _Runner, text: Array, double: bool) -> tuple[Array, ...]: ...
def simd_levels() -> list[str]: ...

@type_check_only
class _Codebook:
    def __new__(cls, weights: Array, units: int, cosine: bool) -> Self: ...
    def spread(self, runner: _Runner, plane: list[Array], places: list[Array]) -> None: ...
    def settle(self, runner: _Runner) -> None: ...
    def apply_pending(self, runner: _Runner, copy: Array) -> None: ...
    def nearest(
        self,
        runner: _Runner,
        rows: _Fields,
        wanted: tuple[int, bool],
        eligible: Array | None,
        last: _Fields | None,
    ) -> tuple[Array, Indices]: ...
    def distances(self, runner: _Runner, rows: _Fields, out: Array) -> None: ...
    def unit_sums(
        self,
        runner: _Runner,
        rows: _Fields,
        winners: Indices,
        sample_weights: Array | None,
        gaps: bool,
    ) -> tuple[Array, Indices, Indices, Array]: ...
    def batch_update(
        self,
        runner: _Runner,
        won: _Fields,
        reach: tuple[_Fields, float],
        inertia: Array,
        next_search: int | None,
    ) -> Array: ...
    def online_steps(
        self, runner: _Runner, data: _Fields, steps: _Fields, rule: _Fields | int
    ) -> float: ...

@final
class Codebook32(_Codebook): ...

@final
class Codebook64(_Codebook): ...
