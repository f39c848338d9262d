"""How much of the data a page holds. ``docs/explorer.md`` states these sizes."""

import numpy as np

from sparsom._support.arithmetic import largest_cap
from sparsom._types import Indices

MOST_ROWS = 2_000_000
#: Rows times columns. From the second number on, fractions are rounded to float32.
MOST_CELLS, MANY_CELLS = 24_000_000, 2_000_000
MOST_CHARACTERS = 60_000_000
#: Of a wider table the page holds only the columns that set the regions apart.
MOST_COLUMNS = 100


def rows_kept(n_rows: int, n_columns: int, oddness: Indices) -> Indices:
    """All rows, or else a random sample together with the oddest ones."""
    most = min(MOST_ROWS, MOST_CELLS // max(n_columns, 1))
    if n_rows <= most:
        return np.arange(n_rows)
    tickets = np.random.default_rng(0).random(n_rows)
    tickets[np.argsort(-oddness)[: most // 100]] = -1
    return np.sort(np.argpartition(tickets, most)[:most])


def longest_text(lengths: Indices) -> int | None:
    """The length to which the longest texts must be cut, or None if all fit."""
    return None if lengths.sum() <= MOST_CHARACTERS else largest_cap(lengths, MOST_CHARACTERS)
