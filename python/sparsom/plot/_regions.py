"""A map divided into named, coloured regions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from sparsom._analysis.summaries import commonest, label_counts
from sparsom._codebook.pyramid import overview_grids
from sparsom._types import Array, Indices
from sparsom.grid import Grid
from sparsom.plot import _colors, _shapes

_MOST_SPOTS = 40
_SMOOTHING_STEPS = 4


@dataclass(frozen=True)
class Regions:
    grid: Grid
    names: list[str]
    #: Each unit's region, or -1 for an empty unit.
    codes: Indices
    #: The share of each unit's rows that belong to its region.
    purity: Array

    @classmethod
    def of_classes(cls, grid: Grid, names: list[str], counts: Any) -> Self:
        """Each unit goes to its commonest class in a sparse ``(units, classes)`` table."""
        totals, codes = counts.sum(axis=1), commonest(counts)
        purity = counts[np.arange(grid.n_units), codes] / np.where(totals > 0, totals, 1)
        return cls(grid, names, np.where(totals > 0, codes, -1), purity)

    @classmethod
    def of_clusters(cls, grid: Grid, codes: Indices, names: list[str] | None = None) -> Self:
        names = names or [str(code) for code in range(codes.max() + 1)]
        return cls(grid, names, codes, np.ones(grid.n_units))

    @cached_property
    def _overview(self) -> Regions:
        """The regions of a huge map on a coarser grid, where each cell goes to its commonest."""
        coarse = overview_grids(self.grid)[-1]
        cells, n_regions = self.grid.units_on(coarse), max(len(self.names), 1)
        counts = label_counts(cells, coarse.n_units, self.codes, n_regions, self.purity)
        return Regions.of_classes(coarse, self.names, counts)

    def colors(self) -> Array:
        """RGB for each region."""
        if _shapes.is_huge(self.grid):
            return self._overview.colors()
        first, second = (self.codes[units] for units in _shapes.touching(self.grid))
        meet = (first != second) & (first >= 0) & (second >= 0)
        pairs = first[meet], second[meet]
        contacts = sparse.csr_array((np.ones(meet.sum()), pairs), (len(self.names),) * 2)
        return _colors.class_colors(contacts + contacts.T)

    def fills(self) -> Array:
        """RGB for each unit, paler where its rows are mixed, and NaN where it is empty."""
        colors = np.vstack([self.colors(), np.full(3, np.nan)])[self.codes]
        return np.asarray(1 - (1 - colors) * (0.3 + 0.7 * self.purity[:, None]))

    def spots(self) -> dict[int, Indices]:
        """For each region, smallest first, the units that could bear its name, best first."""
        if _shapes.is_huge(self.grid):
            middles = self._overview.grid.units_on(self.grid)
            return {code: middles[cells] for code, cells in self._overview.spots().items()}
        first, second = _shapes.touching(self.grid)
        same = self.codes[first] == self.codes[second]
        links = sparse.coo_array((same * 1.0, (first, second)), (self.grid.n_units,) * 2)
        # Purity spreads only within a region, so it piles up in the middle of its largest part.
        links, depth = links + links.T, self.purity
        for _ in range(_SMOOTHING_STEPS):
            depth = depth + links @ depth
        order = np.argsort(-depth, kind="stable")
        present, sizes = np.unique(self.codes[self.codes >= 0], return_counts=True)
        return {
            code: order[self.codes[order] == code][:_MOST_SPOTS]
            for code in present[np.argsort(sizes, kind="stable")].tolist()
        }
