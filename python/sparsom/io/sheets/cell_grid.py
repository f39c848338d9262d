"""Columns of text laid end to end, so that 20,000 of them cost no more than one long one."""

import numpy as np
import polars

from sparsom._types import Array

#: No number, date or mark of a gap is longer. Patterns are not tried on prose.
LONGEST_VALUE = 80


class Cells:
    """Stripped cells. A mask over them has one row for each column of the table."""

    def __init__(self, columns: list[polars.Series]) -> None:
        self.names = [column.name for column in columns]
        self.shape = (len(columns), len(columns[0]))
        self.text = polars.concat(columns, rechunk=True).str.strip_chars()
        lengths = self.text.str.len_bytes()
        self.filled = self.mask(lengths > 0)
        self._short = self.mask(lengths <= LONGEST_VALUE)

    def mask(self, truth: polars.Series) -> Array:
        return truth.fill_null(False).to_numpy().reshape(self.shape)

    def select(self, mask: Array) -> polars.Series:
        return self.text.filter(polars.Series(mask.ravel()))

    def matching(self, pattern: str, among: Array) -> Array:
        """Which of the cells ``among`` match. Only those are looked at."""
        among, found = among & self._short, np.zeros(self.shape, bool)
        if among.any():
            found[among] = self.select(among).str.contains(pattern).to_numpy()
        return found

    def column(self, at: int, of: polars.Series | None = None) -> polars.Series:
        """One column's part of the text, or of a series that has a value for each cell."""
        whole = self.text if of is None else of
        return whole.slice(at * self.shape[1], self.shape[1]).alias(self.names[at])

    @staticmethod
    def most(mask: Array, among: Array) -> Array:
        """For each column, whether ``mask`` covers more than half of ``among``."""
        return np.asarray(2 * mask.sum(axis=1) > among.sum(axis=1))
