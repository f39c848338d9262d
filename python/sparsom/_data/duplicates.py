"""Finding rows that repeat."""

import numpy as np
from scipy import sparse

from sparsom._types import Array, Matrix


def first_copies(matrix: Matrix) -> Array:
    """How often each row occurs, at its first place; 0 at the others."""

    def content(row: int) -> bytes:
        if not sparse.issparse(matrix):
            return bytes((matrix[row] + 0).tobytes())  # adding 0 turns -0 into 0
        entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
        return bytes(matrix.indices[entries].tobytes() + matrix.data[entries].tobytes())

    # Only hashes are kept, as the rows themselves may fill the memory.
    seen: dict[int, list[int]] = {}
    first = np.zeros(matrix.shape[0])
    for row in range(len(first)):
        alike = seen.setdefault(hash(own := content(row)), [])
        twin = next((earlier for earlier in alike if content(earlier) == own), row)
        if twin == row:
            alike.append(row)
        first[twin] += 1
    return first
