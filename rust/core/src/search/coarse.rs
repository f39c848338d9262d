//! Dot products in 16-bit integers, which take half the time of `f32` and a quarter of `f64`.
//!
//! Each row and each unit is scaled to one length and rounded. No sum can then overflow, by
//! Cauchy-Schwarz, and a product of `n` terms is off by at most `sqrt(n) / LENGTH` of `|x| |w|`.

use fearless_simd::{Simd, dispatch};
use ndarray::Axis;

use crate::batch::Deferred;
use crate::buffer::{Buffer, Table, collect};
use crate::codebook::{Codebook, Frame, line, line_mut, lines_per_task};
use crate::products::{TILE, dense_sums, write_tiled};
use crate::rows::{Entry, Lists, Rows};
use crate::simd::{GROUP, Real, add_pair_products, in_strips, lanes, load_strip, splat, store};
use crate::workers::Workers;

const LENGTH: f64 = 32_000.0;
/// Below this, a squared length may have lost its digits to underflow.
const LEAST_NORM: f64 = 1e-280;
/// Neither copy of the weights is larger than this.
const COPY_BYTES: usize = 64 << 20;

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
    let each = 0.501 * (terms as f64).sqrt() / LENGTH;
    if norm < LEAST_NORM { 1.0 } else { each * (2.0 + each) }
}

pub struct Coarse<T> {
    /// For dense rows, a lane holds two features of one unit. For sparse rows it holds one
    /// feature of two units, half the network apart, and deferred features have no line.
    lines: Table<Pair>,
    line_of: Vec<u32>,
    /// What 1 stands for in each unit.
    steps: Buffer<f64>,
    /// Unless the rows are very sparse, the true weights unit by unit, so that one is quick to measure.
    pub units: Table<T>,
}

/// One thread's rounded rows, and their products.
pub struct CoarseBlock {
    row: Vec<Pair>,
    tiles: Vec<Pair>,
    entries: Lists<Pair>,
    sums: Table<Pair>,
}

impl<T: Real> Coarse<T> {
    /// Rounds the units, less the frame's origin, if the rows are enough to repay that.
    pub fn new(
        rows: Rows<T>,
        codebook: Codebook<T>,
        frame: &Frame<T>,
        deferred: Option<&Deferred>,
        workers: &Workers,
    ) -> Option<Self> {
        let (features, padded) = codebook.weights.dim();
        if rows.len < 256 || padded * size_of::<T>() <= 512 {
            return None;
        }
        let is_written = |&feature: &usize| deferred.is_none_or(|deferred| !deferred.holds(feature));
        let written_count = (0..features).filter(is_written).count();
        let per_row = if rows.mostly_zero { rows.typical_nonzeros() } else { features };
        let pays = per_row * size_of::<T>() >= 160 && per_row * rows.len >= 48 * written_count;
        let underflows = frame.norms.iter().any(|&norm| norm > 0.0 && norm < LEAST_NORM);
        if !pays || underflows || 2 * written_count * padded > COPY_BYTES {
            return None;
        }
        let written: Vec<usize> = (0..features).filter(is_written).collect();
        let scales: Vec<f64> = frame.norms.iter().map(|&norm| scale_for(norm)).collect();
        let steps = collect(frame.norms.iter().map(|norm| norm.sqrt() / LENGTH));
        let half = padded.next_multiple_of(2 * GROUP) / 2;
        let (count, width) =
            if rows.mostly_zero { (written.len(), half) } else { (features.div_ceil(2), padded) };
        let (mut lines, step) = (Table::new(count, width, 0.0), lines_per_task(count));
        workers.each(
            lines.view_mut().axis_chunks_iter_mut(Axis(0), step).enumerate(),
            || vec![0.0; 4 * half],
            |scaled, (task, mut lines)| {
                dispatch!(workers.level, _ => {
                    for (local, index) in (0..lines.nrows()).zip(task * step..) {
                        let wanted = if rows.mostly_zero { [written[index], features] } else { [2 * index, 2 * index + 1] };
                        for (feature, out) in wanted.into_iter().zip(scaled.chunks_mut(width.max(padded))).filter(|(feature, _)| *feature < features) {
                            let center = frame.origin.get(feature).map_or(0.0, |value| value.wide());
                            for ((out, weight), scale) in out.iter_mut().zip(line(&codebook.weights, feature)).zip(&scales) {
                                *out = (weight.wide() - center) * scale;
                            }
                        }
                        for ((out, &low), &high) in line_mut(&mut lines, local).iter_mut().zip(&*scaled).zip(&scaled[width..]) {
                            *out = pair(low, high);
                        }
                    }
                })
            },
        );
        let mut line_of = vec![0; features];
        written.iter().zip(0..).for_each(|(&feature, index)| line_of[feature] = index);
        let copied =
            12 * per_row > features && deferred.is_none() && features * padded * size_of::<T>() <= COPY_BYTES;
        let units = if copied { by_unit(codebook, workers) } else { Table::new(0, 0, T::ZERO) };
        Some(Self { lines, line_of, steps, units })
    }

    pub fn block(&self, rows: usize) -> CoarseBlock {
        let sums = Table::new(rows, self.steps.len().next_multiple_of(2 * GROUP), 0.0);
        CoarseBlock { row: Vec::new(), tiles: Vec::new(), entries: Lists::default(), sums }
    }

    #[inline(always)]
    pub fn multiply_sparse<S: Simd>(
        &self,
        simd: S,
        block: &mut CoarseBlock,
        rows: &Lists<T>,
        norm_of: impl Fn(usize) -> f64,
    ) {
        block.entries.clear();
        for row in 0..rows.len() {
            let scale = scale_for(norm_of(row));
            block.entries.push_all(rows.get(row).iter().map(|entry| Entry {
                index: self.line_of[entry.index as usize],
                value: pair(entry.value.wide() * scale, 0.0),
            }));
        }
        let (lines, half) = (self.lines.view(), self.lines.view().ncols());
        in_strips!(half, lanes::<Pair, S>(), [5, 4, 3, 2, 1], |first, V| {
            for row in 0..rows.len() {
                let (mut lows, mut highs) =
                    ([splat::<Pair, S>(simd, 0.0); V], [splat::<Pair, S>(simd, 0.0); V]);
                for entry in block.entries.get(row) {
                    let strip = load_strip::<Pair, S, V>(simd, line(&lines, entry.index as usize), first);
                    let raised = Pair::from_bits(entry.value.to_bits() << 16);
                    for ((low, high), weights) in lows.iter_mut().zip(&mut highs).zip(strip) {
                        *low = add_pair_products(simd, weights, entry.value, *low);
                        *high = add_pair_products(simd, weights, raised, *high);
                    }
                }
                store::<Pair, S>(&lows, &mut block.sums.line_mut(row)[first..]);
                store::<Pair, S>(&highs, &mut block.sums.line_mut(row)[half + first..]);
            }
        });
    }

    #[inline(always)]
    pub fn multiply_dense<S: Simd>(&self, simd: S, block: &mut CoarseBlock, rows: usize) {
        let lines = self.lines.view();
        dense_sums(
            simd,
            &lines,
            &block.tiles[..rows.next_multiple_of(TILE) * lines.nrows()],
            &mut block.sums.view_mut(),
            #[inline(always)]
            |weights, value, sum| add_pair_products(simd, weights, value, sum),
        );
    }

    /// `x . (w_k - origin)` for the block's row of this squared length.
    #[inline(always)]
    pub fn write_dots(&self, block: &CoarseBlock, local: usize, norm: f64, dots: &mut [T]) {
        let row_step = norm.sqrt() / LENGTH;
        for ((dot, sum), step) in dots.iter_mut().zip(block.sums.line(local)).zip(self.steps.iter()) {
            *dot = T::of(f64::from(sum.to_bits() as i32) * step * row_step);
        }
    }
}

impl CoarseBlock {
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

fn by_unit<T: Real>(codebook: Codebook<T>, workers: &Workers) -> Table<T> {
    let (features, padded) = codebook.weights.dim();
    let pitch = features.next_multiple_of(GROUP);
    let mut table = Table::new(padded, pitch, T::ZERO);
    workers.each(
        table.view_mut().axis_chunks_iter_mut(Axis(0), GROUP).enumerate(),
        || (),
        |(), (group, units)| {
            let units = units.into_slice().expect("lines are contiguous");
            for feature in 0..features {
                for (lane, &weight) in
                    line(&codebook.weights, feature).as_chunks::<GROUP>().0[group].iter().enumerate()
                {
                    units[lane * pitch + feature] = weight;
                }
            }
        },
    );
    table
}
