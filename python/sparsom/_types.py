"""Names for the kinds of array that the package passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[np.integer[Any]]
#: A two-dimensional NumPy array or a SciPy CSR array.
Matrix: TypeAlias = Any
#: Whatever a user may pass as data: an array, a sparse matrix, a data frame, lists.
Data: TypeAlias = Any
