"""Groups of units that follow the rows. ``docs/clusters.md`` gives the method and its reasons."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from sparsom._analysis import unit_geometry
from sparsom._analysis.spectral import Spectrum
from sparsom._analysis.ties import Ties, tie_graph
from sparsom._codebook.codebook import Codebook
from sparsom._data.rows import membership
from sparsom._types import Array, Indices, Matrix

MOST_AUTOMATIC = 40
#: Levels of a count's clarity.
_CLEAR, _VERY_CLEAR = 1, 2.5
#: A cut is lopsided if one cluster keeps more than this share of the rows.
_LOPSIDED = 0.9
#: With fewer rows than this for each unit, most of a row's nearest units are empty.
_ROWS_PER_UNIT_FOR_TIES = 1.5
#: With fewer units than this on the mean island, the ties have fallen apart.
_UNITS_PER_ISLAND = 3
#: Units that share less than this part of a row are not connected.
_LEAST_TIE = 0.02
#: An island is a stray if it has fewer rows than this, and less than this share of all.
_STRAY_ROWS, _STRAY_SHARE = 8, 0.05
#: Strays can be clusters only if their squared distance is this many times that of the others.
_STANDING_OUT = 3
#: Fewer rows than this are no group, unless they have this share of the main rows' scatter.
_GROUP_ROWS, _FAR_SHARE = 2.5, 0.1


class _Strays(NamedTuple):
    """The stray islands, the most remote first."""

    islands: Indices
    sizes: Array
    #: The sum of their rows' squared distances to the main units.
    errors: Array


def _islands_of(graph: Matrix) -> Indices:
    return np.asarray(connected_components(graph > _LEAST_TIE, directed=False)[1])


def best_count(scores: dict[int, float]) -> int:
    """The clearest count. If none is clear, chance would pick it, so take a weighted middle."""
    counts, clarities = np.array(list(scores)), np.array(list(scores.values()))
    if not clarities.any():
        return min(scores, default=1)
    if clarities.max() >= _CLEAR:
        return int(counts[clarities.argmax()])
    return round(float(np.exp(np.average(np.log(counts), weights=clarities**2))))


class Clustering:
    """Units with rows form islands in a graph. The *main* units are those on no stray island."""

    def __init__(self, codebook: Codebook, ties: Ties | None, rows: Array, most: int) -> None:
        """``rows`` has each unit's count, and serves if there are no ``ties``."""
        self._codebook, self._most = codebook, most
        self._rows = rows = rows if ties is None else ties.rows_of_tied_units()
        self._used = used = np.flatnonzero(rows)
        if len(used) == 1:
            self._islands, self._is_main = np.zeros(1, dtype=int), np.ones(1, dtype=bool)
            return
        self._graph = self._choose_graph(ties)
        self._islands = _islands_of(self._graph)
        sizes = np.bincount(self._islands, rows[used])[self._islands]
        self._is_main = sizes >= min(_STRAY_ROWS, _STRAY_SHARE * rows.sum())
        if rows[used][self._is_main].sum() < rows.sum() / 2:  # strays are not the rule
            self._is_main[:] = True

    def _choose_graph(self, ties: Ties | None) -> Matrix:
        """Among the units with rows."""
        codebook, rows, used = self._codebook, self._rows, self._used
        if ties is None or rows.sum() < _ROWS_PER_UNIT_FOR_TIES * codebook.n_units:
            return unit_geometry.neighbor_graph(codebook, rows)[used][:, used]
        by_rows = tie_graph(ties, codebook)[used][:, used]
        n_islands = _islands_of(by_rows).max() + 1
        if n_islands * _UNITS_PER_ISLAND <= len(used):
            return by_rows
        # Rows that are repeated, as rounded ones are, sit on their units and tie nothing. Their
        # islands are the clusters only if they are few, and form no groups by distance.
        by_distance = unit_geometry.neighbor_graph(codebook, rows)[used][:, used]
        return (
            by_distance if n_islands > MOST_AUTOMATIC or _islands_of(by_distance).any() else by_rows
        )

    @property
    def most_possible(self) -> int:
        return len(self._used)

    def scores(self) -> dict[int, float]:
        """The clarity of each count from 2 on."""
        most = min(self._most, int(self._is_main.sum()))
        if most < 2:
            return {}
        if most <= self._n_main_islands:  # every cut is clean, and the finest keeps most apart
            return {count: float(count == most) for count in range(2, most + 1)}
        scores = {count: self._spectrum.clarity(count) for count in range(2, most + 1)}
        rows = self._rows[self._used[self._is_main]]
        for count in scores:
            if np.bincount(self._spectrum.cut(count), rows).max() <= _LOPSIDED * rows.sum():
                break
            # A cut that only trims a few rows off says little, unless it is very clear.
            scores[count] *= scores[count] > _VERY_CLEAR
        return scores

    def labels(self, count: int) -> Indices:
        """A cluster for every unit, numbered from the one with most rows."""
        labels, used = np.full(self._codebook.n_units, -1, dtype=np.int64), self._used
        if count == 1:
            return np.zeros_like(labels)
        if count > self._is_main.sum():
            self._is_main[:] = True
        strays = self._strays_to_keep(count)
        labels[used[self._is_main]] = self._cut(count - len(strays))
        for label, island in enumerate(strays, start=count - len(strays)):
            labels[used[self._islands == island]] = label
        if len(others := np.flatnonzero(labels < 0)):
            nearest = unit_geometry.nearest_units(self._codebook, others, labels >= 0, 1)[1]
            labels[others] = labels[nearest[:, 0]]
        by_size = np.argsort(-np.bincount(labels, self._rows), kind="stable")
        return np.asarray(np.argsort(by_size)[labels])

    @property
    def _n_main_islands(self) -> int:
        return len(np.unique(self._islands[self._is_main]))

    @cached_property
    def _spectrum(self) -> Spectrum:
        return Spectrum(self._graph[self._is_main][:, self._is_main], self._most)

    def _cut(self, count: int) -> Indices:
        """A cluster for each main unit."""
        if count == 1:
            return np.zeros(int(self._is_main.sum()), dtype=int)
        if count > self._n_main_islands:
            return self._spectrum.cut(count)
        # No row tells which islands belong together, so their distances must.
        islands = np.unique(self._islands[self._is_main], return_inverse=True)[1]
        if count == self._n_main_islands:
            return islands
        units = self._used[self._is_main]
        members = membership(islands, self._rows[units])
        gaps = unit_geometry.gaps_between_means(self._codebook, units, members)
        tree = linkage(squareform(gaps, checks=False), "ward")
        return np.asarray(cut_tree(tree, count)[islands, 0])

    def count_far_strays(self) -> int:
        """Those so far off that a method of least squares would spend a cluster on each."""
        if self._is_main.all():
            return 0
        return int(np.count_nonzero(self._strays().errors > _FAR_SHARE * self._main_scatter()))

    def _strays(self) -> _Strays:
        units, is_main = self._used[~self._is_main], np.zeros(len(self._rows), dtype=bool)
        is_main[self._used[self._is_main]] = True
        separations = unit_geometry.nearest_units(self._codebook, units, is_main, 1)[0][:, 0]
        islands, places = np.unique(self._islands[~self._is_main], return_inverse=True)
        sizes, errors = (np.bincount(places, self._rows[units] * of) for of in (1, separations))
        order = np.argsort(-errors / sizes, kind="stable")
        return _Strays(islands[order], sizes[order], errors[order])

    def _strays_to_keep(self, count: int) -> Indices:
        """The stray islands that get clusters, as the main units divide more clearly into fewer."""
        if self._is_main.all() or count <= self._n_main_islands:
            return np.arange(0)
        (islands, sizes, errors), scatter = self._strays(), self._main_scatter()
        remoteness = np.append(errors / sizes, 0)
        may_keep = (sizes >= _GROUP_ROWS) | (errors > _FAR_SHARE * scatter)

        def clarity(kept: int) -> float:
            if kept < count - 1:
                return self._spectrum.clarity(count - kept)
            # Leaving the main units whole is right only if the strays hold most of the scatter.
            return np.inf if errors[:kept].sum() > scatter else -np.inf

        options = [
            kept
            for kept in range(1, min(len(islands), count - self._n_main_islands) + 1)
            if may_keep[:kept].all() and remoteness[kept - 1] > _STANDING_OUT * remoteness[kept]
        ]
        return np.asarray(islands[: max([0, *options], key=clarity)])

    def _main_scatter(self) -> float:
        """About the sum of the squared distances of the main units' rows from their middle."""
        units = self._used[self._is_main]
        fullest = np.arange(len(self._rows)) == units[self._rows[units].argmax()]
        separations = unit_geometry.nearest_units(self._codebook, units, fullest, 1)[0][:, 0]
        return float(self._rows[units] @ separations) / 2
