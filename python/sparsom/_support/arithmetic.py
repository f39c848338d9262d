"""Small steps that many computations take."""

from collections.abc import Iterator

import numpy as np

from sparsom._types import Array

#: 2^32 over the golden ratio.
_GOLDEN_STEP = np.uint32(2654435769)


def inverse(values: Array) -> Array:
    """``1 / values``, and 0 where there is nothing to divide by."""
    result: Array = np.divide(1.0, values, out=np.zeros(np.shape(values)), where=values > 0)
    return result


def slices(length: int, step: int) -> Iterator[slice]:
    step = max(step, 1)
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def evenly_spread(count: int, first: int = 0) -> Array:
    """Numbers below 2^32. Those of any stretch, or of every n-th place, fill that range evenly."""
    return np.arange(first, first + count).astype(np.uint32) * _GOLDEN_STEP


def or_none(values: Array, is_kept: Array) -> Array:
    """Python objects, with None in place of those that are not kept."""
    result = values.astype(object)
    result[~is_kept] = None
    return result


def joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def largest_cap(sizes: Array, total: int) -> int:
    """The size to which the largest of ``sizes`` must be cut for all to fit in ``total``."""
    ascending = np.sort(sizes)
    left = total - (np.cumsum(ascending) - ascending)
    return int((left // np.arange(len(sizes), 0, -1)).max())
