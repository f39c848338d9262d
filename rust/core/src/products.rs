//! The inner loops: sums over features, for a strip of units held in registers.

use fearless_simd::{Simd, prelude::*};

use crate::rows::{Entry, Lists};
use crate::simd::{GROUP, Real, Vector, in_strips, lanes, load, load_strip, prefetch, splat, store};
use crate::table::{View, ViewMut, slice_at, slice_at_mut};
use crate::thresholds::CACHED_FEATURES;

/// Dense rows are multiplied this many at a time, so that each weight loaded is used as often.
pub const TILE: usize = 6;
/// Dense products take this many features at a time. Their weights then stay in the cache, and the
/// rounding of a wide row is little more than that of a narrow one.
pub const PANEL: usize = 256;
/// How many entries ahead the weights of a wider codebook are fetched.
const LOOKAHEAD: usize = 12;
/// Weights that come from memory, or the shared cache, are fetched this many bytes ahead.
const BYTES_AHEAD: usize = 12 << 10;

/// Calls `$body` for strips that leave registers for [`TILE`] sums per vector.
macro_rules! in_tile_strips {
    ($len:expr, $T:ty, $S:ty, |$first:ident, $V:ident| $body:expr) => {
        if size_of::<Vector<$T, $S>>() == 64 || cfg!(target_arch = "aarch64") {
            in_strips!($len, lanes::<$T, $S>(), [4, 2, 1], |$first, $V| $body)
        } else {
            in_strips!($len, lanes::<$T, $S>(), [2, 1], |$first, $V| $body)
        }
    };
}

/// For each list and each unit `k`, sums `add_term(entry, w_k[entry.index], sum)` into `out[list][k]`.
///
/// Strips are the outer loop: the part of a frequent feature's weights that one strip needs stays
/// in cache from list to list.
#[inline(always)]
pub fn sum_terms<T: Real, S: Simd>(
    simd: S,
    weights: &View<T>,
    features_in_use: usize,
    lists: &Lists<T>,
    out: &mut ViewMut<T>,
    add_term: impl Fn(Entry<T>, Vector<T, S>, Vector<T, S>) -> Vector<T, S> + Copy,
) {
    let (padded, lanes) = (weights.ncols(), lanes::<T, S>());
    if padded <= 8 * GROUP {
        // One strip takes all units, so the entries are read only once or twice.
        in_strips!(padded, lanes, [8, 7, 6, 5, 4, 3, 2, 1], |first, V| {
            strip_sums::<T, S, V, false>(simd, weights, first, lists, out, add_term)
        });
    } else if features_in_use > CACHED_FEATURES {
        in_strips!(padded, lanes, [8, 4, 2, 1], |first, V| {
            strip_sums::<T, S, V, true>(simd, weights, first, lists, out, add_term)
        });
    } else {
        in_strips!(padded, lanes, [5, 4, 2, 1], |first, V| {
            strip_sums::<T, S, V, false>(simd, weights, first, lists, out, add_term)
        });
    }
}

#[inline(always)]
fn strip_sums<T: Real, S: Simd, const V: usize, const PREFETCH: bool>(
    simd: S,
    weights: &View<T>,
    first: usize,
    lists: &Lists<T>,
    out: &mut ViewMut<T>,
    add_term: impl Fn(Entry<T>, Vector<T, S>, Vector<T, S>) -> Vector<T, S>,
) {
    let (weights, width) = (*weights, V * lanes::<T, S>());
    let mut upcoming = lists.all().iter().skip((BYTES_AHEAD / (width * size_of::<T>())).min(4 * LOOKAHEAD));
    for list in 0..lists.len() {
        let mut sums = [splat(simd, T::ZERO); V];
        for &entry in lists.get(list) {
            if PREFETCH && let Some(next) = upcoming.next() {
                prefetch(&slice_at(&weights, next.index as usize)[first..first + width]);
            }
            let run = load_strip::<T, S, V>(simd, slice_at(&weights, entry.index as usize), first);
            for (sum, weight) in sums.iter_mut().zip(run) {
                *sum = add_term(entry, weight, *sum);
            }
        }
        store::<T, S>(&sums, &mut slice_at_mut(out, list)[first..]);
    }
}

/// `out[row][k] = x . w_k` for sparse rows.
#[inline(always)]
pub fn sparse_dots<T: Real, S: Simd>(
    simd: S,
    weights: &View<T>,
    features_in_use: usize,
    rows: &Lists<T>,
    out: &mut ViewMut<T>,
) {
    sum_terms(
        simd,
        weights,
        features_in_use,
        rows,
        out,
        #[inline(always)]
        |entry, weight, sum| weight.mul_add(entry.value, sum),
    );
}

/// `out[list][k] = |w_k - origin|^2` over the listed features alone.
#[inline(always)]
pub fn partial_norms<T: Real, S: Simd>(
    simd: S,
    weights: &View<T>,
    origin: &[T],
    lists: &Lists<T>,
    out: &mut ViewMut<T>,
) {
    sum_terms(
        simd,
        weights,
        0,
        lists,
        out,
        #[inline(always)]
        |entry, weight, sum| {
            let offset = weight - origin.get(entry.index as usize).copied().unwrap_or(T::ZERO);
            offset.mul_add(offset, sum)
        },
    );
}

/// Puts a dense row into its place among tiles of `[feature][TILE]`, which grow to hold it.
#[inline(always)]
pub fn write_tiled<T: Real>(row: &[T], index: usize, tiles: &mut Vec<T>) {
    tiles.resize(tiles.len().max((index + TILE) * row.len()), T::ZERO);
    let tile = &mut tiles[index / TILE * TILE * row.len()..];
    for (values, &value) in tile.as_chunks_mut::<TILE>().0.iter_mut().zip(row) {
        values[index % TILE] = value;
    }
}

/// `sums[i] <- add_term(strip, values[i], sums[i])`.
#[inline(always)]
fn add_outer<T: Real, S: Simd, const V: usize>(
    sums: &mut [[Vector<T, S>; V]; TILE],
    values: &[T; TILE],
    strip: [Vector<T, S>; V],
    add_term: impl Fn(Vector<T, S>, T, Vector<T, S>) -> Vector<T, S>,
) {
    for (sums, &value) in sums.iter_mut().zip(values) {
        for (sum, vector) in sums.iter_mut().zip(strip) {
            *sum = add_term(vector, value, *sum);
        }
    }
}

/// Like [`sum_terms`], for dense rows laid out by [`write_tiled`]. `join` adds up the panels' sums.
#[inline(always)]
pub fn dense_sums<T: Real, S: Simd>(
    simd: S,
    weights: &View<T>,
    tiles: &[T],
    out: &mut ViewMut<T>,
    add_term: impl Fn(Vector<T, S>, T, Vector<T, S>) -> Vector<T, S> + Copy,
    join: impl Fn(Vector<T, S>, Vector<T, S>) -> Vector<T, S>,
) {
    let (weights, (features, padded)) = (*weights, weights.dim());
    for start in (0..features).step_by(PANEL) {
        let panel = start..features.min(start + PANEL);
        in_tile_strips!(padded, T, S, |first, V| {
            for (index, tile) in tiles.chunks_exact(TILE * features).enumerate() {
                let mut sums = [[splat(simd, T::ZERO); V]; TILE];
                for (feature, values) in panel.clone().zip(&tile.as_chunks::<TILE>().0[panel.clone()]) {
                    let strip = load_strip(simd, slice_at(&weights, feature), first);
                    add_outer::<T, S, V>(&mut sums, values, strip, add_term);
                }
                for (row, mut sums) in sums.into_iter().enumerate() {
                    let out = slice_at_mut(out, index * TILE + row);
                    if start > 0 {
                        for (sum, earlier) in sums.iter_mut().zip(load_strip::<T, S, V>(simd, out, first)) {
                            *sum = join(*sum, earlier);
                        }
                    }
                    store::<T, S>(&sums, &mut out[first..]);
                }
            }
        });
    }
}

/// `out[row][k] = x . w_k` for dense rows.
#[inline(always)]
pub fn dense_dots<T: Real, S: Simd>(simd: S, weights: &View<T>, tiles: &[T], out: &mut ViewMut<T>) {
    dense_sums(
        simd,
        weights,
        tiles,
        out,
        #[inline(always)]
        |weight, value, sum| weight.mul_add(value, sum),
        #[inline(always)]
        |sum, earlier| sum + earlier,
    );
}

#[inline(always)]
fn is_zero<T: Real>(values: &[T]) -> bool {
    values.iter().fold(true, |all, &value| all & (value == T::ZERO))
}

/// `w_k += sum of factors[row][k] * x_row` for sparse rows.
#[inline(always)]
pub fn add_sparse_rows<T: Real, S: Simd>(
    simd: S,
    weights: &mut ViewMut<T>,
    rows: &Lists<T>,
    factors: &View<T>,
) {
    let (mut weights, lanes) = (weights.view_mut(), lanes::<T, S>());
    in_strips!(weights.ncols(), lanes, [4, 2, 1], |first, V| {
        for row in 0..rows.len() {
            if is_zero(&slice_at(factors, row)[first..first + V * lanes]) {
                continue;
            }
            let strip = load_strip::<T, S, V>(simd, slice_at(factors, row), first);
            let mut upcoming = rows.get(row).iter().skip(LOOKAHEAD);
            for entry in rows.get(row) {
                if let Some(next) = upcoming.next() {
                    prefetch(&slice_at_mut(&mut weights, next.index as usize)[first..first + V * lanes]);
                }
                let run = &mut slice_at_mut(&mut weights, entry.index as usize)[first..first + V * lanes];
                for (v, factor) in strip.iter().enumerate() {
                    let sum = factor.mul_add(entry.value, load(simd, run, v * lanes));
                    sum.store_slice(&mut run[v * lanes..][..lanes]);
                }
            }
        }
    });
}

/// The same for a codebook far larger than the cache. It reads a feature's weights in one sweep,
/// and only in the groups that move.
#[inline(always)]
pub fn add_sparse_rows_by_feature<T: Real, S: Simd>(
    simd: S,
    weights: &mut ViewMut<T>,
    rows: &Lists<T>,
    factors: &View<T>,
) {
    let (mut weights, lanes, mut moving) = (weights.view_mut(), lanes::<T, S>(), Vec::new());
    for row in 0..rows.len() {
        let groups = slice_at(factors, row).as_chunks::<GROUP>().0.iter().enumerate();
        moving.clear();
        moving.extend(groups.filter(|(_, factors)| !is_zero(*factors)));
        if moving.is_empty() {
            continue;
        }
        let ahead = (BYTES_AHEAD / 2 / (moving.len() * size_of::<[T; GROUP]>())).clamp(2, LOOKAHEAD);
        let mut upcoming = rows.get(row).iter().skip(ahead);
        for entry in rows.get(row) {
            if let Some(next) = upcoming.next() {
                let groups = slice_at_mut(&mut weights, next.index as usize).as_chunks::<GROUP>().0;
                moving.iter().for_each(|&(group, _)| prefetch(&groups[group]));
            }
            let groups = slice_at_mut(&mut weights, entry.index as usize).as_chunks_mut::<GROUP>().0;
            for &(group, factors) in &moving {
                for (v, stored) in groups[group].chunks_exact_mut(lanes).enumerate() {
                    load(simd, factors, v * lanes)
                        .mul_add(entry.value, load(simd, stored, 0))
                        .store_slice(stored);
                }
            }
        }
    }
}

/// `w_k += factors[k] * x`, if at most three factors are not zero. Returns whether that was so.
#[inline(always)]
pub fn add_to_few<T: Real>(weights: &mut ViewMut<T>, row: &[Entry<T>], factors: &[T]) -> bool {
    let mut moving = factors.iter().copied().enumerate().filter(|&(_, factor)| factor != T::ZERO);
    let few = [(); 3].map(|()| moving.next().unwrap_or((0, T::ZERO)));
    if moving.next().is_some() {
        return false;
    }
    let mut weights = weights.view_mut();
    for entry in row {
        let feature = slice_at_mut(&mut weights, entry.index as usize);
        few.iter().for_each(|&(unit, factor)| feature[unit] += factor * entry.value);
    }
    true
}

/// `w_k += sum of factors[row][k] * x_row` for dense rows, laid end to end, each padded with zeros to a multiple of [`TILE`].
#[inline(always)]
pub fn add_dense_rows<T: Real, S: Simd>(simd: S, weights: &mut ViewMut<T>, rows: &[T], factors: &View<T>) {
    let (factors, (features, padded)) = (*factors, weights.dim());
    let (pieces, per_row) = (rows.as_chunks::<TILE>().0, features.div_ceil(TILE));
    let mut moving = Vec::new();
    in_tile_strips!(padded, T, S, |first, V| {
        let strip = first..first + V * lanes::<T, S>();
        moving.clear();
        moving.extend(
            (0..pieces.len() / per_row).filter(|&row| !is_zero(&slice_at(&factors, row)[strip.clone()])),
        );
        for piece in 0..if moving.is_empty() { 0 } else { per_row } {
            let mut sums = [[splat(simd, T::ZERO); V]; TILE];
            for &row in &moving {
                let strip = load_strip(simd, slice_at(&factors, row), first);
                add_outer::<T, S, V>(
                    &mut sums,
                    &pieces[row * per_row + piece],
                    strip,
                    #[inline(always)]
                    |factor, value, sum| factor.mul_add(value, sum),
                );
            }
            for (offset, mut sums) in sums.into_iter().enumerate() {
                if piece * TILE + offset < features {
                    let feature = slice_at_mut(weights, piece * TILE + offset);
                    sums.iter_mut()
                        .zip(load_strip::<T, S, V>(simd, feature, first))
                        .for_each(|(sum, old)| *sum += old);
                    store::<T, S>(&sums, &mut feature[first..]);
                }
            }
        }
    });
}
