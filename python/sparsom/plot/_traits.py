"""The words that the pictures and the page put on units and regions."""

from sparsom._analysis import naming
from sparsom._analysis.contrasts import contrasts, is_table, needs_means
from sparsom._analysis.groups import group_means, group_sums
from sparsom._types import Array, Indices, Matrix

__all__ = ["group_means", "group_sums", "is_table", "region_names", "traits"]


def traits(
    matrix: Matrix, names: Array | None, groups: Indices, n_groups: int, count: int
) -> list[list[str]]:
    """Up to ``count`` words for each group, most telling first."""
    by_means = needs_means(matrix)
    found = contrasts(matrix, groups, n_groups, count, by_means)
    return [list(naming.words_for(one, names, by_means, count)) for one in found]


def region_names(
    matrix: Matrix,
    names: Array | None,
    groups: Indices,
    n_groups: int,
    count: int = naming.NAME_WORDS,
    separator: str = ", ",
) -> list[str]:
    """A name of its own for each group. By default, those of ``describe_clusters``."""
    by_means = needs_means(matrix)
    found = contrasts(matrix, groups, n_groups, max(count, naming.CANDIDATES), by_means)
    return naming.distinct_names(found, names, by_means, range(n_groups), count, separator)
