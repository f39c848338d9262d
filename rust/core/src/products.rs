//! The inner loops: sums over features, for a strip of units held in registers.

use fearless_simd::{Simd, prelude::*};

use crate::codebook::{Weights, line};
use crate::rows::Entry;
use crate::simd::{Real, Vector, in_strips, lanes, load, splat, store};

/// Dense rows are multiplied this many at a time, so that each weight loaded is used as often.
pub const ROWS_AT_ONCE: usize = 6;

/// `out[k] = sum of term(entry, w_k[entry.index])` for the `V` vectors of units from `first`.
#[inline(always)]
fn strip_sum<T: Real, S: Simd, const V: usize>(
    simd: S,
    weights: &Weights<T>,
    first: usize,
    entries: &[Entry<T>],
    out: &mut [T],
    add_term: impl Fn(Entry<T>, usize, Vector<T, S>, Vector<T, S>) -> Vector<T, S>,
) {
    let lanes = lanes::<T, S>();
    let mut sums = [splat(simd, T::ZERO); V];
    for &entry in entries {
        let run = &line(weights, entry.index as usize)[first..first + V * lanes];
        for (v, sum) in sums.iter_mut().enumerate() {
            *sum = add_term(entry, first + v * lanes, load(simd, run, v * lanes), *sum);
        }
    }
    store::<T, S>(&sums, &mut out[first..]);
}

/// For each list of entries and each unit `k`, sums a term over the list into `out[list][k]`.
/// `add_term(entry, k, weights, sum)` works on the vector of units from `k`.
///
/// Strips are the outer loop: the part of a frequent feature's line that one strip needs stays
/// in cache from list to list.
#[inline(always)]
pub fn sum_terms<'a, T: Real, S: Simd>(
    simd: S,
    weights: &Weights<T>,
    lists: impl Iterator<Item = &'a [Entry<T>]> + Clone,
    out: &mut [T],
    add_term: impl Fn(Entry<T>, usize, Vector<T, S>, Vector<T, S>) -> Vector<T, S> + Copy,
) {
    let padded = weights.ncols();
    in_strips!(padded, lanes::<T, S>(), [8, 4, 2, 1], |first, V| {
        for (entries, out) in lists.clone().zip(out.chunks_exact_mut(padded)) {
            strip_sum::<T, S, V>(simd, weights, first, entries, out, add_term);
        }
    });
}

/// `out[list][k] = x . w_k` for sparse rows.
#[inline(always)]
pub fn sparse_dots<'a, T: Real, S: Simd>(
    simd: S,
    weights: &Weights<T>,
    lists: impl Iterator<Item = &'a [Entry<T>]> + Clone,
    out: &mut [T],
) {
    sum_terms(
        simd,
        weights,
        lists,
        out,
        #[inline(always)]
        |entry, _, weight, sum| weight.mul_add(entry.value, sum),
    );
}

/// `out[list][k] = |w_k - origin|^2` over the listed features alone.
#[inline(always)]
pub fn partial_norms<'a, T: Real, S: Simd>(
    simd: S,
    weights: &Weights<T>,
    origin: &[T],
    lists: impl Iterator<Item = &'a [Entry<T>]> + Clone,
    out: &mut [T],
) {
    sum_terms(
        simd,
        weights,
        lists,
        out,
        #[inline(always)]
        |entry, _, weight, sum| {
            let offset = weight - origin.get(entry.index as usize).copied().unwrap_or(T::ZERO);
            offset.mul_add(offset, sum)
        },
    );
}

#[inline(always)]
fn dense_strip<T: Real, S: Simd, const V: usize>(
    simd: S,
    weights: &Weights<T>,
    first: usize,
    rows: &[T],
    out: &mut [T],
) {
    let ((features, padded), lanes) = (weights.dim(), lanes::<T, S>());
    let tiles = rows.chunks_exact(ROWS_AT_ONCE * features);
    for (tile, out) in tiles.zip(out.chunks_exact_mut(ROWS_AT_ONCE * padded)) {
        let mut sums = [[splat(simd, T::ZERO); V]; ROWS_AT_ONCE];
        for (feature, values) in tile.as_chunks::<ROWS_AT_ONCE>().0.iter().enumerate() {
            let run = &line(weights, feature)[first..first + V * lanes];
            let mut loaded = [splat(simd, T::ZERO); V];
            for (v, weight) in loaded.iter_mut().enumerate() {
                *weight = load(simd, run, v * lanes);
            }
            for (sums, &value) in sums.iter_mut().zip(values) {
                for (sum, weight) in sums.iter_mut().zip(loaded) {
                    *sum = weight.mul_add(value, *sum);
                }
            }
        }
        for (row, sums) in sums.iter().enumerate() {
            store::<T, S>(sums, &mut out[row * padded + first..]);
        }
    }
}

/// `out[row][k] = x . w_k` for dense rows, given as tiles of `[feature][ROWS_AT_ONCE]`.
#[inline(always)]
pub fn dense_dots<T: Real, S: Simd>(simd: S, weights: &Weights<T>, rows: &[T], out: &mut [T]) {
    let (padded, lanes) = (weights.ncols(), lanes::<T, S>());
    let has_32_registers = size_of::<Vector<T, S>>() == 64 || cfg!(target_arch = "aarch64");
    if has_32_registers {
        in_strips!(padded, lanes, [4, 2, 1], |first, V| dense_strip::<T, S, V>(
            simd, weights, first, rows, out
        ));
    } else {
        in_strips!(padded, lanes, [2, 1], |first, V| dense_strip::<T, S, V>(simd, weights, first, rows, out));
    }
}
