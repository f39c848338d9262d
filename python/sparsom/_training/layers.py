"""The batch update of the sparse form.

The new weights are ``sum_c h(c, k) s_c / n_k``, so the sums themselves become the first layer.
What is left to do is to keep the old weights wherever no row reaches.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from sparsom._backends.seam import Backend
from sparsom._backends.structures import Reach, UnitSums
from sparsom._backends.weights import Layer, Plane, SparseWeights, Weights
from sparsom._codebook.codebook import Codebook
from sparsom._codebook.pyramid import regrouped
from sparsom._data.rows import scale_rows
from sparsom._native import FAINT
from sparsom._support.arithmetic import inverse
from sparsom._support.machine import require_memory
from sparsom._types import Array, Indices, Matrix
from sparsom.grid import Grid, Neighborhood

#: An old layer is written out unless that takes more weights than this, and than this many for
#: each of its sums. Every layer that stays costs each search a smoothing.
_FEW_WEIGHTS, _WEIGHTS_PER_SUM = 250_000, 4
#: Products with the sums may underflow where ``n_k`` is below this, and are mostly rounding where
#: a unit is shorter than this share of the sums that it is made from.
_LEAST_TOTAL, _LEAST_LENGTH = 1e-100, 1e-3
#: With a radius and a sigma of this size, ``h`` is exactly 1 on any grid.
_ENDLESS = 1e12


def explicit_layer(grid: Grid, weights: Matrix) -> Layer:
    """Each unit is its own row of this sparse matrix."""
    weights, ones = sparse.csr_array(weights, dtype=np.float64), np.ones(grid.n_units)
    weights.sum_duplicates()
    won = UnitSums(weights, ones, sparse.csr_array(weights.shape))
    return Layer(won, Reach(Neighborhood(grid), 0.0), np.diff(weights.indptr).clip(max=1) * ones)


def shared_layer(grid: Grid, vector: Array, factors: Array) -> Layer:
    """Each unit is this vector, times its factor."""
    features, counts = np.flatnonzero(vector).astype(np.int32), np.zeros(grid.n_units)
    starts = np.full(grid.n_units + 1, len(features), dtype=np.int32)
    starts[0], counts[0] = 0, 1
    sums = sparse.csr_array((vector[features], features, starts), shape=(grid.n_units, len(vector)))
    everywhere = Reach(Neighborhood(grid, sigma_ratio=_ENDLESS), _ENDLESS)
    return Layer(UnitSums(sums, counts, sparse.csr_array(sums.shape)), everywhere, factors)


def plane_layers(grid: Grid, plane: Plane) -> tuple[Layer, ...]:
    return (
        shared_layer(grid, plane.center, np.ones(grid.n_units)),
        shared_layer(grid, plane.first, plane.along_first),
        shared_layer(grid, plane.second, plane.along_second),
    )


def totals_of(won: UnitSums, reach: Reach, backend: Backend) -> Array:
    """``n_k``, which is 0 for a unit that no row reaches."""
    totals = backend.smooth(won.counts[None], reach)[0]
    return np.asarray(np.where(totals > FAINT, totals, 0))


def updated(
    old: Codebook, won: UnitSums, reach: Reach, totals: Array, parents: Indices | None = None
) -> SparseWeights:
    """If ``old`` is on a coarser grid, each unit starts as the one of those that is its parent."""
    reached, grid = totals > 0, reach.neighborhood.grid
    layers = [Layer(won, reach, reached.astype(np.float64))]
    if won.gaps.nnz or not reached.all():
        # Like the dense update, this keeps weights as the metric scales them.
        has_scales = old.metric.has_unit_length
        scales = old.metric.scales(old.norms()) if has_scales else np.ones(old.n_units)
        to_write = ~reached
        if parents is not None:
            needed = np.bincount(parents[to_write], minlength=old.n_units) > 0
            written = _rows_of(_written(old.weights, needed, old.backend), parents, to_write)
            scales = scales[parents]
        else:
            if isinstance(old.weights, SparseWeights) and to_write.any():
                staying, to_write = _layers_to_keep(old.weights, scales * to_write, old.backend)
                layers += staying
            written = _written(old.weights, to_write, old.backend)
        if won.gaps.nnz:
            written += _kept_in_gaps(old, won, reach, reached, parents)
        if written.nnz:
            layers.append(explicit_layer(grid, scale_rows(written, scales)))
    return _with_unstable_units_written(
        SparseWeights(tuple(layers), old.dtype, old.metric), totals, old.backend
    )


def _rows_of(matrix: Matrix, parents: Indices, marked: Array) -> Matrix:
    """A row for each unit: its parent's if it is marked, and else an empty one."""
    size = 36 * int(np.diff(matrix.indptr)[parents[marked]].sum())
    require_memory(size, f"The units of {len(parents):,} that no row reaches", "Use fewer units.")
    return _among_all(matrix[parents[marked]], marked)


def _among_all(rows: Matrix, marked: Array) -> Matrix:
    starts = rows.indptr[np.append(0, np.cumsum(marked))]
    return sparse.csr_array((rows.data, rows.indices, starts), shape=(len(marked), rows.shape[1]))


def stretched(coarse: SparseWeights, whole: Grid) -> SparseWeights:
    """The same sums at their places on a finer grid, with a radius that has grown with it."""
    layers = []
    for won, (around, radius), factors in coarse.layers:
        grid = around.grid
        reach = Reach(replace(around, grid=whole), max(radius, 0.5) * whole.cols / grid.cols)
        moved = regrouped(won, grid.units_on(whole), whole.n_units)
        layers.append(Layer(moved, reach, factors[whole.units_on(grid)]))
    return replace(coarse, layers=tuple(layers))


def _written(weights: Weights, marked: Array, backend: Backend) -> Matrix:
    """``(units, features)``, with the weights of the marked units."""
    units, shape = np.flatnonzero(marked), (weights.n_units, weights.n_features)
    if not len(units):
        return sparse.csr_array(shape)
    if isinstance(weights, SparseWeights):
        found = backend.unit_weights(weights, units)
    else:
        found = sparse.csr_array(weights.by_unit[units], dtype=np.float64)
    return _among_all(found, marked)


def _count_in_reach(values: Array, reach: Reach, backend: Backend) -> Array:
    """For each unit, the plain sum of ``values`` over the units within the radius."""
    flat = replace(reach.neighborhood, sigma_ratio=_ENDLESS)
    return np.asarray(backend.smooth(values[None], Reach(flat, reach.radius))[0])


def _layers_to_keep(
    old: SparseWeights, scales: Array, backend: Backend
) -> tuple[list[Layer], Array]:
    """The old layers that unreached units still need, and a mask of the units to write out."""
    stay = np.zeros(old.n_units, dtype=bool)
    for won, reach, factors in old.scaled(scales).layers:
        if (active := factors != 0).any():
            sizes = np.diff(won.sums.indptr)
            needed = sizes[_count_in_reach(active, reach, backend) > 0].sum()
            written = _count_in_reach(sizes, reach, backend).clip(max=old.n_features)[active].sum()
            if written > max(_FEW_WEIGHTS, _WEIGHTS_PER_SUM * needed):
                stay |= active
    layers = []
    for won, reach, factors in old.scaled(scales * stay).layers:
        if factors.any():
            near = _count_in_reach(factors != 0, reach, backend) > 0
            sums, gaps = scale_rows(won.sums, near), scale_rows(won.gaps, near)
            layers.append(Layer(UnitSums(sums, won.counts * near, gaps), reach, factors))
    return layers, (scales != 0) & ~stay


def _kept_in_gaps(
    old: Codebook, won: UnitSums, reach: Reach, reached: Array, parents: Indices | None
) -> Matrix:
    """The old weights of units that rows reach, in features which all those rows miss."""
    units_of_gaps, features_of_gaps = won.gaps.tocoo().coords
    features: Indices = np.unique(features_of_gaps[won.gaps.data >= won.counts[units_of_gaps]])
    kept, gaps = sparse.csr_array(won.gaps.shape), sparse.csr_array(won.gaps[:, features].T)
    for part, weights in old.feature_blocks(features):
        weights = weights if parents is None else weights[:, parents]
        totals = old.backend.smooth((won.counts - gaps[part].toarray()).clip(0), reach)
        rows, units = np.nonzero((totals <= FAINT) & reached & (weights != 0))
        at = (units, features[part][rows])
        kept += sparse.csr_array((weights[rows, units].astype(np.float64), at), shape=kept.shape)
    return kept


def _with_unstable_units_written(
    weights: SparseWeights, totals: Array, backend: Backend
) -> SparseWeights:
    """Write out the units whose products with a row cannot be had from the sums."""
    (won, reach, _), doubtful = weights.last_update, (totals > 0) & (totals < _LEAST_TOTAL)
    if won.sums.data.min(initial=0) < 0:
        sizes, sources = np.zeros(len(totals)), np.flatnonzero(np.diff(won.sums.indptr))
        sizes[sources] = np.maximum.reduceat(abs(won.sums.data), won.sums.indptr[sources])
        made_from = backend.smooth(sizes[None], reach)[0] * inverse(totals)
        doubtful |= np.sqrt(backend.norms(weights)) < _LEAST_LENGTH * made_from
    if not doubtful.any():
        return weights
    explicit = explicit_layer(reach.neighborhood.grid, _written(weights, doubtful, backend))
    return replace(weights, layers=(*weights.scaled(~doubtful).layers, explicit))
