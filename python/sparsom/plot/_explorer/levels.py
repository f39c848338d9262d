"""Regions within regions, each with a name of its own, for every zoom."""

import re
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from sparsom._analysis import naming
from sparsom._analysis.contrasts import Tally
from sparsom._types import Array, Indices
from sparsom.grid import Grid
from sparsom.plot import _shapes

#: Each level has about this many times as many regions as the one before, up to a limit.
_GROWTH, _MOST_REGIONS = 5, 2000
_FEWEST_ROWS, _FEWEST_UNITS = 12, 1.5
_LLOYD_STEPS = 3
_TRAITS = 8
#: A piece of a region that has this share of all rows bears its name too.
_LARGE_PIECE = 0.015


def zoom_levels(
    grid: Grid,
    hits: Array,
    clusters: Indices,
    names: list[str],
    by_unit: Tally,
    terms: Array | None,
) -> list[dict[str, Any]]:
    """The clusters, and then ever smaller parts of them. ``by_unit`` tallies the occupied units."""
    occupied = np.flatnonzero(hits)
    most = min(_MOST_REGIONS, hits.sum() / _FEWEST_ROWS, len(occupied) / _FEWEST_UNITS)
    codes, count = clusters, max(len(names), 3)
    parents: Indices = np.arange(0)
    levels: list[dict[str, Any]] = []
    used_words: list[set[str]] = []
    while True:
        n_regions = int(codes.max()) + 1
        found = by_unit.pooled(codes[occupied], n_regions).contrasts(naming.CANDIDATES)
        traits = [list(naming.words_for(one, terms, by_unit.by_means, _TRAITS)) for one in found]
        inherited = [used_words[parent] for parent in parents] or [set()] * n_regions
        if levels:
            names = _new_names(found, inherited, terms, by_unit.by_means)
        used_words = [
            old | set(name.split(", ")) for old, name in zip(inherited, names, strict=True)
        ]
        sizes = np.bincount(codes, hits, n_regions).astype(int).tolist()
        about = {"names": names, "sizes": sizes, "traits": traits}
        anchors = _anchors(grid, hits, codes).tolist()
        levels.append(about | {"anchors": anchors, "ofUnit": codes.astype(np.uint32)})
        if (count := _GROWTH * count) > most:
            return levels
        codes, parents = _divided(grid, hits, codes, count)


def _new_names(
    found: Any, used_words: list[set[str]], terms: Array | None, by_means: bool
) -> list[str]:
    """Words that name a larger region around this one say nothing more here."""

    def is_new(feature: Any, old: set[str]) -> bool:
        return naming.word_for(feature, terms, by_means) not in old

    fresh = [
        one._replace(
            positive=[f for f in one.positive if is_new(f, old)],
            negative=[f for f in one.negative if by_means and is_new(f, old)],
        )
        for one, old in zip(found, used_words, strict=True)
    ]
    # The place tells namesakes apart, so they need no number.
    names = naming.distinct_names(fresh, terms, by_means, ["#"] * len(fresh))
    return [re.sub(r"(, )?cluster #( \(\d+\))?$", "", name) for name in names]


def _divided(grid: Grid, hits: Array, codes: Indices, count: int) -> tuple[Indices, Indices]:
    """About ``count`` compact parts, each within one region; and the region of each part."""
    side, positions = np.sqrt(grid.n_units / count), grid.positions()
    # Regions lie so far apart along a third axis that no part reaches into another.
    points = np.column_stack([positions, 4.0 * (grid.rows + grid.cols) * codes])
    tiles = (positions // side).astype(np.int64) @ [1, grid.cols + 1] * (codes.max() + 1) + codes
    parts = np.unique(tiles, return_inverse=True)[1]
    weights = hits + 1e-6
    for _ in range(_LLOYD_STEPS):
        sizes = np.bincount(parts, weights)
        filled = np.flatnonzero(sizes)
        sums = np.column_stack([np.bincount(parts, weights * axis) for axis in points.T])
        centers, sizes = sums[filled] / sizes[filled, None], sizes[filled]
        owners = np.rint(centers[:, 2] / (4.0 * (grid.rows + grid.cols))).astype(int)
        largest = np.zeros(codes.max() + 1)
        np.maximum.at(largest, owners, sizes)
        is_kept = sizes >= np.minimum(0.3 * hits.sum() / count, largest[owners])
        parts = KDTree(centers[is_kept]).query(points)[1]
    _, first, parts = np.unique(parts, return_index=True, return_inverse=True)
    return parts, codes[first]


def _anchors(grid: Grid, hits: Array, codes: Indices) -> Indices:
    """A unit in the middle of each region's largest pieces, from the fullest piece on."""
    first, second = _shapes.touching(grid)
    same = codes[first] == codes[second]
    links = sparse.coo_array((np.ones(same.sum()), (first[same], second[same])), (len(codes),) * 2)
    pieces = connected_components(links, directed=False)[1]
    weights, positions = hits + 1e-6, grid.positions()
    sizes = np.bincount(pieces, weights)
    middles = np.column_stack([np.bincount(pieces, weights * axis) / sizes for axis in positions.T])
    order = np.lexsort((np.square(positions - middles[pieces]).sum(axis=1), pieces))
    anchors = order[np.searchsorted(pieces[order], np.arange(len(sizes)))]
    largest = np.zeros(codes.max() + 1)
    np.maximum.at(largest, codes[anchors], sizes)
    is_large = sizes >= np.minimum(largest[codes[anchors]], _LARGE_PIECE * hits.sum())
    by_size = np.argsort(-sizes, kind="stable")
    return np.asarray(anchors[by_size[(is_large & (sizes > 0.5))[by_size]]])
