"""How users' columns correspond to a codebook's features."""

from typing import Any, NamedTuple

import numpy as np

from sparsom._data.columns import keep_columns
from sparsom._data.rows import Rows, check_magnitude
from sparsom._types import Indices, Matrix


class Layout(NamedTuple):
    """Only ``columns`` have weights. In the rest of ``width``, all units are zero."""

    columns: Indices
    width: int
    dtype: np.dtype[Any]

    def rows(self, matrix: Matrix) -> Rows:
        return self.split(matrix)[0]

    def split(self, matrix: Matrix) -> tuple[Rows, Matrix | None]:
        """The rows as the kernels take them, and their entries in other columns, if any."""
        inside, outside = keep_columns(matrix, self.columns)
        if outside is not None:
            check_magnitude(outside, self.dtype)
        return Rows.of(inside, self.dtype), outside

    def places(self, columns: Indices) -> Indices:
        """Where these columns are among the features, or -1."""
        found = np.searchsorted(self.columns, columns)
        return np.where(self.columns.take(found, mode="clip") == columns, found, -1)

    def including(self, columns: Indices) -> Layout:
        """With weights for these ascending columns too."""
        new = columns[self.places(columns) < 0]
        return self._replace(
            columns=np.insert(self.columns, np.searchsorted(self.columns, new), new)
        )
