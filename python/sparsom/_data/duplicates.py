"""Finding rows that repeat."""

import numpy as np
from scipy import sparse

from sparsom._types import Indices, Matrix


def first_twins(matrix: Matrix) -> Indices:
    """For each row, the first one that equals it."""

    def content(row: int) -> bytes:
        if not sparse.issparse(matrix):
            return bytes((matrix[row] + 0).tobytes())  # adding 0 turns -0 into 0
        entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
        return bytes(matrix.indices[entries].tobytes() + matrix.data[entries].tobytes())

    # Only hashes are kept, as the rows themselves may fill the memory.
    seen: dict[int, list[int]] = {}
    first = np.arange(matrix.shape[0])
    for row in range(len(first)):
        alike = seen.setdefault(hash(own := content(row)), [])
        twin = next((earlier for earlier in alike if content(earlier) == own), row)
        if twin == row:
            alike.append(row)
        first[row] = twin
    return first
