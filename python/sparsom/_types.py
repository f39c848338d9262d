"""Names for the kinds of array that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Indices = NDArray[np.integer[Any]]
#: A two-dimensional NumPy array or a SciPy CSR array.
type Matrix = Any
#: Whatever a user may pass as data: an array, a sparse matrix, a data frame, lists.
type Data = Any
