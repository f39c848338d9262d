//! Dot products in 16-bit integers, which take half the time of `f32` and a quarter of `f64`.
//!
//! Each row and each unit is scaled to one length and rounded. No sum can then overflow, by
//! Cauchy-Schwarz.

use fearless_simd::{Simd, dispatch, prelude::*};
use ndarray::Axis;

use super::bounds;
use super::dots::Multiplier;
use crate::codebook::dense::{Norms, features_per_task};
use crate::products::{TILE, dense_sums, write_tiled};
use crate::rows::{Entry, Lists};
use crate::simd::{GROUP, Real, add_pair_products, in_strips, lanes, load_strip, splat, store};
use crate::table::{Buffer, Table, View, collect, slice_at, slice_at_mut};
use crate::thresholds::{COPY_BYTES, FEATURES_PER_VALUE_TO_COPY};
use crate::workers::Workers;

const LENGTH: f64 = 32_000.0;
/// Below this, a squared length may have lost its digits to underflow.
const LEAST_NORM: f64 = 1e-280;

/// Two `i16`, or the `i32` sum of their products, as the bits of a lane that the kernels carry.
type Pair = f32;

#[inline(always)]
fn pair(low: f64, high: f64) -> Pair {
    // Adding 1.5 * 2^52 leaves the nearest integer in the lowest bits. Unlike `as`, it vectorises.
    let round = |value: f64| (value + 6_755_399_441_055_744.0).to_bits() as u32;
    Pair::from_bits(round(low) & 0xffff | round(high) << 16)
}

#[inline(always)]
fn scale_for(norm: f64) -> f64 {
    if norm < LEAST_NORM { 0.0 } else { LENGTH / norm.sqrt() }
}

/// The error of a product with a row of this squared length, as a share of `|x| |w|`.
#[inline(always)]
pub fn rounding(terms: usize, norm: f64) -> f64 {
    if norm < LEAST_NORM { 1.0 } else { bounds::integer_rounding(terms, LENGTH) }
}

/// Whether some unit is too short to be scaled.
pub fn underflows<T>(norms: &Norms<T>) -> bool {
    norms.squared.iter().any(|&norm| norm > 0.0 && norm < LEAST_NORM)
}

pub struct Rounded<T> {
    /// For dense rows, a lane holds two features of one unit. For sparse rows it holds one
    /// feature of two units, half the network apart.
    weights: Table<Pair>,
    /// What 1 stands for in each unit.
    steps: Buffer<f64>,
    /// Unless the rows are very sparse, the true weights unit by unit, so that one is quick to measure.
    pub by_units: Option<Table<T>>,
}

/// One thread's rounded rows, and their products.
pub struct RoundedBlock {
    row: Vec<Pair>,
    tiles: Vec<Pair>,
    entries: Lists<Pair>,
    sums: Table<Pair>,
}

impl<T: Real> Rounded<T> {
    /// Rounds the written weights, less the origin.
    pub fn new(source: &Multiplier<T>, workers: &Workers) -> Self {
        let Multiplier { rows, written, norms, .. } = source;
        let (features, padded) = written.dim();
        let scales: Vec<f64> = norms.squared.iter().map(|&norm| scale_for(norm)).collect();
        let half = padded.next_multiple_of(2 * GROUP) / 2;
        let (count, width, features_per_row) =
            if rows.mostly_zero { (features, half, 1) } else { (features.div_ceil(2), padded, 2) };
        let (mut weights, step) = (Table::new(count, width, 0.0), features_per_task(count));
        workers.each(
            weights.view_mut().axis_chunks_iter_mut(Axis(0), step).enumerate(),
            || vec![0.0; 4 * half],
            |scaled, (task, mut part)| {
                dispatch!(workers.level, _ => {
                    for (local, index) in (0..part.nrows()).zip(task * step..) {
                        let wanted = index * features_per_row..features.min((index + 1) * features_per_row);
                        for (feature, out) in wanted.zip(scaled.chunks_mut(padded)) {
                            let center = norms.origin.get(feature).map_or(0.0, |value| value.wide());
                            for ((out, weight), scale) in out.iter_mut().zip(slice_at(written, feature)).zip(&scales) {
                                *out = (weight.wide() - center) * scale;
                            }
                        }
                        for ((out, &low), &high) in slice_at_mut(&mut part, local).iter_mut().zip(&*scaled).zip(&scaled[width..]) {
                            *out = pair(low, high);
                        }
                    }
                })
            },
        );
        let copy_pays = FEATURES_PER_VALUE_TO_COPY * source.values_per_row() > features
            && features * padded * size_of::<T>() <= COPY_BYTES;
        let steps = collect(norms.squared.iter().map(|norm| norm.sqrt() / LENGTH));
        Self { weights, steps, by_units: copy_pays.then(|| by_units(written, workers)) }
    }

    #[inline(always)]
    pub fn multiply_sparse<S: Simd>(
        &self,
        simd: S,
        block: &mut RoundedBlock,
        rows: &Lists<T>,
        norm_of: impl Fn(usize) -> f64,
    ) {
        block.entries.clear();
        for row in 0..rows.len() {
            let scale = scale_for(norm_of(row));
            block.entries.push_all(
                rows.get(row)
                    .iter()
                    .map(|entry| Entry { index: entry.index, value: pair(entry.value.wide() * scale, 0.0) }),
            );
        }
        let (all, half) = (self.weights.view(), self.weights.view().ncols());
        in_strips!(half, lanes::<Pair, S>(), [5, 4, 3, 2, 1], |first, V| {
            for row in 0..rows.len() {
                let (mut lows, mut highs) =
                    ([splat::<Pair, S>(simd, 0.0); V], [splat::<Pair, S>(simd, 0.0); V]);
                for entry in block.entries.get(row) {
                    let strip = load_strip::<Pair, S, V>(simd, slice_at(&all, entry.index as usize), first);
                    let raised = Pair::from_bits(entry.value.to_bits() << 16);
                    for ((low, high), weights) in lows.iter_mut().zip(&mut highs).zip(strip) {
                        *low = add_pair_products(simd, weights, entry.value, *low);
                        *high = add_pair_products(simd, weights, raised, *high);
                    }
                }
                store::<Pair, S>(&lows, &mut block.sums.row_mut(row)[first..]);
                store::<Pair, S>(&highs, &mut block.sums.row_mut(row)[half + first..]);
            }
        });
    }

    #[inline(always)]
    pub fn multiply_dense<S: Simd>(&self, simd: S, block: &mut RoundedBlock, rows: usize) {
        let all = self.weights.view();
        dense_sums(
            simd,
            &all,
            &block.tiles[..rows.next_multiple_of(TILE) * all.nrows()],
            &mut block.sums.view_mut(),
            #[inline(always)]
            |weights, value, sum| add_pair_products(simd, weights, value, sum),
            #[inline(always)]
            |sum, earlier| (sum.bitcast::<S::i32s>() + earlier.bitcast::<S::i32s>()).bitcast(),
        );
    }

    /// `x . (w_k - origin)` for the block's row of this squared length.
    #[inline(always)]
    pub fn write_dots(&self, block: &RoundedBlock, local: usize, norm: f64, dots: &mut [T]) {
        let row_step = norm.sqrt() / LENGTH;
        for ((dot, sum), step) in dots.iter_mut().zip(block.sums.row(local)).zip(self.steps.iter()) {
            *dot = T::of(f64::from(sum.to_bits() as i32) * step * row_step);
        }
    }
}

impl RoundedBlock {
    pub fn new(rows: usize, padded_units: usize) -> Self {
        let sums = Table::new(rows, padded_units.next_multiple_of(2 * GROUP), 0.0);
        Self { row: Vec::new(), tiles: Vec::new(), entries: Lists::default(), sums }
    }

    #[inline(always)]
    pub fn put_dense<T: Real>(&mut self, local: usize, row: &[T], norm: f64) {
        let (scale, (twos, odd)) = (scale_for(norm), row.as_chunks::<2>());
        self.row.resize(row.len().div_ceil(2), 0.0);
        for (out, [low, high]) in self.row.iter_mut().zip(twos) {
            *out = pair(low.wide() * scale, high.wide() * scale);
        }
        if let [last] = odd {
            self.row[twos.len()] = pair(last.wide() * scale, 0.0);
        }
        write_tiled(&self.row, local, &mut self.tiles);
    }
}

fn by_units<T: Real>(weights: &View<T>, workers: &Workers) -> Table<T> {
    let (features, padded) = weights.dim();
    let pitch = features.next_multiple_of(GROUP);
    let mut table = Table::new(padded, pitch, T::ZERO);
    workers.each(
        table.view_mut().axis_chunks_iter_mut(Axis(0), GROUP).enumerate(),
        || (),
        |(), (group, units)| {
            let units = units.into_slice().expect("rows are contiguous");
            for feature in 0..features {
                for (lane, &weight) in
                    slice_at(weights, feature).as_chunks::<GROUP>().0[group].iter().enumerate()
                {
                    units[lane * pitch + feature] = weight;
                }
            }
        },
    );
    table
}
