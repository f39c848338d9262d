//! Estimates of `|x - w|^2 = |x|^2 + |w|^2 - 2 x.w`, or of `1 - cos`, with a bound on their error.

use std::ops::Range;

use fearless_simd::{Simd, prelude::*};

use crate::batch::DeferredDots;
use crate::buffer::{Buffer, Table, collect};
use crate::codebook::{Codebook, Frame, Metric, inverse_length};
use crate::products::{TILE, dense_dots, partial_norms, sparse_dots, write_tiled};
use crate::rows::{Lists, Row, Rows};
use crate::simd::{Real, lanes, load, minimum, next_within, splat};
use crate::workers::Workers;

/// All threads' blocks together take about this much memory.
const BLOCK_BYTES: usize = 32 << 20;

/// A unit's score is `base + gain * dot`. It is infinite if the unit may not win.
pub struct Screen<'a, T> {
    pub rows: Rows<'a, T>,
    pub codebook: Codebook<'a, T>,
    pub frame: &'a Frame<T>,
    base: Buffer<T>,
    gain: Buffer<T>,
    origin_length: f64,
    longest_unit: f64,
}

/// One thread's rows and their scores.
pub struct Block<'a, T> {
    /// If some weights are deferred, the rows' entries in those features are kept apart.
    deferred: Option<DeferredDots<'a>>,
    apart: Lists<T>,
    nonzero: Lists<T>,
    missing: Lists<T>,
    row: Vec<T>,
    tiles: Vec<T>,
    facts: Vec<RowFacts>,
    scores: Table<T>,
    /// The share of each unit's norm that lies in the features a row misses.
    absent: Table<T>,
}

/// Of a row `x`, less the frame's origin.
#[derive(Clone, Copy)]
struct RowFacts {
    terms: usize,
    norm: f64,
    dot_with_origin: f64,
}

/// One row's scores. The true measure of a unit is within `error + relative * measure` of
/// `offset + scale * score`.
pub struct Estimates<'a, T> {
    pub scores: &'a [T],
    pub least: T,
    /// The part of `x . w_k` in the features whose weights are deferred, or nothing.
    pub deferred_dots: &'a [f64],
    pub error: f64,
    relative: f64,
    offset: f64,
    scale: f64,
    inverse_scale: f64,
}

impl<T: Real> Estimates<'_, T> {
    #[inline(always)]
    pub fn measure(&self, score: T) -> f64 {
        self.offset + self.scale * score.wide()
    }

    #[inline(always)]
    pub fn at_least(&self, score: T) -> f64 {
        ((self.measure(score) - self.error) * (1.0 - self.relative)).max(0.0)
    }

    #[inline(always)]
    pub fn at_most(&self, score: T) -> f64 {
        (self.measure(score) + self.error).max(0.0) * (1.0 + 2.0 * self.relative)
    }

    /// The first unit from `start` on whose true measure may be at most `limit`.
    #[inline(always)]
    pub fn next_within<S: Simd>(&self, simd: S, start: usize, limit: f64) -> Option<usize> {
        let score = (limit * (1.0 + self.relative) + self.error - self.offset) * self.inverse_scale;
        let rounded_up = score + 4.0 * T::ROUNDOFF * score.abs();
        next_within(simd, self.scores, start, T::of(rounded_up.min(100.0 * T::HUGE)))
    }
}

#[inline(always)]
fn length<T: Real>(values: &[T]) -> f64 {
    Row::Dense(values).squared_length().sqrt()
}

impl<'a, T: Real> Screen<'a, T> {
    pub fn new(
        rows: Rows<'a, T>,
        codebook: Codebook<'a, T>,
        eligible: Option<&[bool]>,
        workers: &Workers,
    ) -> Self {
        let euclidean = codebook.metric == Metric::Euclidean;
        // Moving the origin would fill sparse rows in, and would change angles.
        let frame =
            if euclidean && !rows.mostly_zero { codebook.centered(workers) } else { codebook.plain(workers) };
        let (base, gain): (Vec<T>, Vec<T>) = (frame.norms.iter().enumerate())
            .map(|(unit, &norm)| {
                if unit >= codebook.units || eligible.is_some_and(|eligible| !eligible[unit]) {
                    (T::INFINITY, T::ZERO)
                } else if euclidean {
                    (T::of(norm), T::of(-2.0))
                } else {
                    (T::ZERO, T::of(-inverse_length(norm)))
                }
            })
            .unzip();
        let longest_unit =
            frame.norms[..codebook.units].iter().fold(0.0, |most, &norm| norm.max(most)).sqrt();
        let (base, gain) = (collect(base), collect(gain));
        Self { rows, codebook, frame, base, gain, origin_length: length(&frame.origin), longest_unit }
    }

    /// How many rows make one task.
    pub fn block_rows(&self, threads: usize) -> usize {
        let (features, padded) = self.codebook.weights.dim();
        let per_row =
            if self.rows.mostly_zero { self.rows.stored() / self.rows.len.max(1) } else { features };
        let fit_in_memory = BLOCK_BYTES / threads / (padded.max(4 * per_row) * size_of::<T>());
        // A block reads the codebook once, so a wider codebook needs more rows to pay for it.
        let written = if self.codebook.frames.deferred.is_some() { features.min(2048) } else { features };
        let wanted = if self.rows.mostly_zero { written / 4 } else { features.min(96) };
        let most = wanted.max(24).max(8192 / padded).min(fit_in_memory).max(1);
        let tasks = self.rows.len.div_ceil(most).next_multiple_of(threads).max(1);
        self.rows.len.div_ceil(tasks).max(1).next_multiple_of(TILE)
    }

    pub fn block(&self, rows: usize) -> Block<'a, T> {
        Block {
            deferred: self.codebook.frames.deferred.as_ref().map(DeferredDots::new),
            apart: Lists::default(),
            nonzero: Lists::default(),
            missing: Lists::default(),
            row: Vec::new(),
            tiles: Vec::new(),
            facts: Vec::new(),
            scores: Table::new(rows, self.base.len(), T::ZERO),
            absent: Table::new(0, 0, T::ZERO),
        }
    }

    /// Fills the block with the dot products of these rows with all units.
    #[inline(always)]
    pub fn multiply<S: Simd>(&self, simd: S, block: &mut Block<T>, rows: Range<usize>) {
        let weights = &self.codebook.weights;
        block.facts.clear();
        block.missing.clear();
        for row in rows.clone() {
            block.missing.push_missing(self.rows.get(row));
        }
        if self.rows.mostly_zero {
            self.pack_sparse(block, rows);
            let lines_in_use = if block.deferred.is_some() { 0 } else { weights.nrows() };
            sparse_dots(simd, weights, lines_in_use, &block.nonzero, &mut block.scores.view_mut());
        } else {
            self.pack_dense(block, rows);
            dense_dots(simd, weights, &block.tiles, &mut block.scores.view_mut());
        }
        if !block.missing.all().is_empty() {
            if block.absent.is_empty() {
                block.absent = Table::new(block.scores.view().nrows(), weights.ncols(), T::ZERO);
            }
            partial_norms(simd, weights, &self.frame.origin, &block.missing, &mut block.absent.view_mut());
        }
    }

    #[inline(always)]
    fn pack_sparse(&self, block: &mut Block<T>, rows: Range<usize>) {
        block.nonzero.clear();
        block.apart.clear();
        for (local, row) in rows.enumerate() {
            let row = self.rows.get(row);
            if let Some(deferred) = &self.codebook.frames.deferred {
                block.nonzero.push(row, |feature, value| (value != T::ZERO) & !deferred.holds(feature));
                block.apart.push(row, |feature, value| (value != T::ZERO) & deferred.holds(feature));
            } else {
                block.nonzero.push_nonzero(row);
            }
            let terms = block.nonzero.get(local).len();
            block.facts.push(RowFacts { terms, norm: row.squared_length(), dot_with_origin: 0.0 });
        }
    }

    #[inline(always)]
    fn pack_dense(&self, block: &mut Block<T>, rows: Range<usize>) {
        let width = self.rows.width;
        block.row.resize(width, T::ZERO);
        block.tiles.resize(rows.len().next_multiple_of(TILE) * width, T::ZERO);
        for (local, row) in rows.enumerate() {
            self.rows.get(row).write_dense(&mut block.row);
            for (value, &center) in block.row.iter_mut().zip(&self.frame.origin) {
                *value -= center;
            }
            for entry in block.missing.get(local) {
                block.row[entry.index as usize] = T::ZERO;
            }
            let (norm, dot_with_origin) = (dot(&block.row, &block.row), dot(&block.row, &self.frame.origin));
            block.facts.push(RowFacts { terms: width, norm, dot_with_origin });
            write_tiled(&block.row, local, &mut block.tiles);
        }
    }

    /// Turns one row's dot products into scores.
    #[inline(always)]
    pub fn estimates<'b, S: Simd>(&self, simd: S, block: &'b mut Block<T>, local: usize) -> Estimates<'b, T> {
        let scores = block.scores.line_mut(local);
        let RowFacts { terms, norm, dot_with_origin } = block.facts[local];
        let missing = block.missing.get(local).len();
        let mut deferred_dots: &[f64] = &[];
        if let Some(products) = &mut block.deferred {
            deferred_dots = products.of(simd, block.apart.get(local));
            scores.iter_mut().zip(deferred_dots).for_each(|(dot, more)| *dot += T::of(*more));
        }
        let mut least = self.score(simd, scores);
        let mut missing_error = 0.0;
        if missing > 0 {
            let size = self.leave_out(scores, block.absent.line(local));
            missing_error = (missing + terms + 8) as f64 * T::ROUNDOFF * size;
            least = minimum(simd, scores);
        }

        // A dot product of n terms is off by at most n roundings of |x| |w|, or by underflow.
        let rounding = (terms + 8) as f64 * T::ROUNDOFF;
        let underflow = (terms + 8) as f64 * T::NEGLIGIBLE * 1e-5;
        if self.codebook.metric == Metric::Cosine {
            let scale = if norm > 0.0 { inverse_length(norm) } else { 1.0 };
            let error = rounding + missing_error + underflow * scale;
            return Estimates {
                scores,
                least,
                deferred_dots,
                error,
                relative: 0.0,
                offset: 1.0,
                scale,
                inverse_scale: 1.0 / scale,
            };
        }
        let (length, offset) = (norm.sqrt(), norm + 2.0 * dot_with_origin);
        let dot_error = |unit_length: f64| 2.0 * rounding * length * (self.origin_length + unit_length);
        let any_unit = dot_error(self.longest_unit) + 4.0 * T::ROUNDOFF * (self.longest_unit.powi(2) + norm);
        // One far unit must not spoil the bound: a unit at distance d has |w| <= |x| + d.
        let near_unit = dot_error(length) + 3.0 * rounding * norm;
        let (error, relative) = if missing > 0 || any_unit < near_unit || rounding > 0.1 {
            (any_unit, 0.0)
        } else {
            (near_unit, 2.0 * rounding)
        };
        Estimates {
            scores,
            least,
            deferred_dots,
            error: error + missing_error + underflow,
            relative,
            offset,
            scale: 1.0,
            inverse_scale: 1.0,
        }
    }

    /// `dot <- base + gain * dot`. Returns the least.
    #[inline(always)]
    fn score<S: Simd>(&self, simd: S, dots: &mut [T]) -> T {
        let lanes = lanes::<T, S>();
        let mut least = splat(simd, T::INFINITY);
        let units = self.base.chunks_exact(lanes).zip(self.gain.chunks_exact(lanes));
        for (dots, (base, gain)) in dots.chunks_exact_mut(lanes).zip(units) {
            let score = load(simd, dots, 0).mul_add(load(simd, gain, 0), load(simd, base, 0));
            score.store_slice(dots);
            least = least.min(score);
        }
        least.reduce_min()
    }

    /// Takes the missing features out of the scores. Returns the size that the error grows with.
    #[inline(always)]
    fn leave_out(&self, scores: &mut [T], absent: &[T]) -> f64 {
        if self.codebook.metric == Metric::Euclidean {
            scores.iter_mut().zip(absent).for_each(|(score, &absent)| *score -= absent);
            return self.longest_unit.powi(2);
        }
        let mut most_bits = 0;
        for ((score, absent), gain) in scores.iter_mut().zip(absent).zip(self.gain.iter()) {
            let growth = 1.0 / (1.0 - absent.wide() * gain.wide() * gain.wide()).max(T::ROUNDOFF);
            *score = T::of(score.wide() * growth.sqrt());
            most_bits = growth.to_bits().max(most_bits);
        }
        2.0 * f64::from_bits(most_bits)
    }
}

#[inline(always)]
fn dot<T: Real>(left: &[T], right: &[T]) -> f64 {
    let ((left, left_tail), (right, right_tail)) = (left.as_chunks::<8>(), right.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (left, right) in left.iter().zip(right) {
        (0..8).for_each(|lane| sums[lane] += left[lane].wide() * right[lane].wide());
    }
    sums.iter().sum::<f64>() + left_tail.iter().zip(right_tail).map(|(a, b)| a.wide() * b.wide()).sum::<f64>()
}
