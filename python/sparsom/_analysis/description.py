"""The values from which units and regions get their words."""

from typing import NamedTuple

from sparsom._analysis import naming
from sparsom._analysis.contrasts import Tally, needs_means
from sparsom._types import Array, Indices, Matrix


class Description(NamedTuple):
    """A row for each row of the data, in the user's units or as terms."""

    matrix: Matrix
    names: Array | None
    by_means: bool

    @classmethod
    def of(cls, matrix: Matrix, names: Array | None) -> Description:
        return cls(matrix, names, needs_means(matrix))

    def tally(self, groups: Indices, n_groups: int) -> Tally:
        return Tally.of(self.matrix, groups, n_groups, self.by_means)

    def words(self, groups: Indices, n_groups: int, count: int) -> list[list[str]]:
        """Up to ``count`` for each group, most telling first."""
        found = self.tally(groups, n_groups).contrasts(count)
        return [list(naming.words_for(one, self.names, self.by_means, count)) for one in found]


def region_names(
    tally: Tally, names: Array | None, count: int = naming.NAME_WORDS, separator: str = ", "
) -> list[str]:
    """A name of its own for each group. By default, those of ``describe_clusters``."""
    found = tally.contrasts(max(count, naming.CANDIDATES))
    return naming.distinct_names(found, names, tally.by_means, range(len(found)), count, separator)
