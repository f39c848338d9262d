"""Checks of estimator parameters. Each returns the value, or names what is wrong with it."""

from numbers import Integral, Real
from typing import Any

import numpy as np


def _refuse(name: str, wanted: str, value: Any) -> ValueError:
    return ValueError(f"{name} must be {wanted}, not {value!r}.")


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1


def _is_pair(value: Any) -> bool:
    is_vector = isinstance(value, np.ndarray) and value.ndim == 1
    return (is_vector or isinstance(value, tuple | list)) and len(value) == 2


def choice(name: str, value: Any, *options: str) -> Any:
    if not (isinstance(value, str) and value in options):
        raise _refuse(name, " or ".join(map(repr, options)), value)
    return value


def flag(name: str, value: Any) -> bool:
    if not (isinstance(value, Integral | np.bool_) and value in (0, 1)):
        raise _refuse(name, "True or False", value)
    return bool(value)


def count(name: str, value: Any, most: int = 2**31 - 1) -> int:
    if not _is_count(value) or value > most:
        raise _refuse(name, f"an integer from 1 to {most:,}", value)
    return int(value)


def positive(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1e100):
        raise _refuse(name, "a positive number", value)
    return float(value)


def start_and_end(name: str, value: Any, most: float) -> tuple[float, float]:
    if not (_is_pair(value) and all(isinstance(v, Real) and 0 <= float(v) <= most for v in value)):
        raise _refuse(name, f"(start, end), each from 0 to {most:g}", value)
    return float(value[0]), float(value[1])


def grid_shape(value: Any) -> tuple[int, int]:
    if not (_is_pair(value) and all(map(_is_count, value))):
        raise _refuse("shape", "'auto' or (rows, cols), both positive integers", value)
    if int(value[0]) * int(value[1]) >= 2**31:
        raise ValueError(
            f"shape {value} is past the limit of 2,147,483,647 units. Use fewer units."
        )
    return int(value[0]), int(value[1])


def generator(random_state: Any) -> np.random.Generator:
    """Never NumPy's global generator."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31, size=4)
    try:
        return np.random.default_rng(random_state)
    except TypeError, ValueError:
        wanted = "None, a non-negative integer or a NumPy generator"
        raise _refuse("random_state", wanted, random_state) from None
