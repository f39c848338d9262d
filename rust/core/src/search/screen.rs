//! Estimates of `|x - w|^2 = |x|^2 + |w|^2 - 2 x.w`, or of `1 - cos`, with a bound on their error.

use fearless_simd::{Simd, dispatch, prelude::*};

use super::dots::{Block, Multiplier, RowDots, RowFacts};
use crate::buffer::{Buffer, collect};
use crate::codebook::{Codebook, Metric, inverse_length};
use crate::products::TILE;
use crate::rows::{Rows, length};
use crate::simd::{Real, lanes, load, minimum, next_within, splat};
use crate::workers::Workers;

/// A unit's score is `base + gain * dot`. It is infinite if the unit may not win.
pub struct Screen<'a, T> {
    pub source: Multiplier<'a, T>,
    base: Buffer<T>,
    gain: Buffer<T>,
    origin_length: f64,
    longest_unit: f64,
    /// On a plane, of the units that have any length; else 0.
    inverse_shortest: f64,
}

/// One row's scores. The true measure of a unit is within `error + relative * measure` of
/// `offset + scale * score`.
pub struct Estimates<'a, T> {
    pub scores: &'a [T],
    pub least: T,
    /// The part of `x . w_k` in the features whose weights are deferred, or nothing.
    pub deferred_dots: &'a [f64],
    /// 16 bits are too few for users of `f64`.
    suits_precision: bool,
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

    /// Whether this estimate is good enough to be given out as a distance.
    #[inline(always)]
    pub fn may_report(&self, measure: f64) -> bool {
        self.suits_precision && self.error < (1e-3 - self.relative) * measure
    }

    /// The first unit from `start` on whose true measure may be at most `limit`.
    #[inline(always)]
    pub fn next_within<S: Simd>(&self, simd: S, start: usize, limit: f64) -> Option<usize> {
        let score = (limit * (1.0 + self.relative) + self.error - self.offset) * self.inverse_scale;
        let rounded_up = score + 4.0 * T::ROUNDOFF * score.abs();
        next_within(simd, self.scores, start, T::of(rounded_up.min(100.0 * T::HUGE)))
    }
}

impl<'a, T: Real> Screen<'a, T> {
    pub fn new(
        rows: Rows<'a, T>,
        codebook: Codebook<'a, T>,
        eligible: Option<&[bool]>,
        workers: &Workers,
    ) -> Self {
        let euclidean = codebook.metric == Metric::Euclidean;
        let source = Multiplier::new(rows, codebook, workers);
        let frame = source.frame;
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
        Self { source, base, gain, origin_length: length(&frame.origin), longest_unit, inverse_shortest: 0.0 }
    }

    /// For a search of the `count` nearest units. 16-bit products are given up if a few rows show
    /// that they leave too many units in doubt, as they do with tight clusters far apart.
    pub fn take_shortcuts(&mut self, count: usize, workers: &Workers) {
        const TRIED: usize = 2 * TILE;
        let (rows, units) = (self.source.rows, self.source.codebook.units);
        self.source.take_shortcuts(count <= 1 + units / 128, workers);
        if self.source.plane.is_some() {
            let norms = self.source.frame.norms.iter();
            self.inverse_shortest = norms.fold(0.0, |most, &norm| inverse_length(norm).max(most));
        }
        let Some(coarse) = &self.source.coarse else { return };
        // Measuring one unit again costs what rounding saves on a line of this many bytes.
        let bytes_per_doubt = if coarse.units.is_empty() { 4096 } else { 192 };
        let (mut block, mut doubts) = (self.source.block(TRIED), 0);
        dispatch!(workers.level, simd => {
            self.source.multiply(simd, &mut block, (0..TRIED).map(|tried| tried * rows.len / TRIED));
            for local in 0..TRIED {
                let estimates = self.estimates(simd, &mut block, local);
                let limit = estimates.at_most(estimates.least);
                doubts += estimates.scores.iter().filter(|&&score| estimates.at_least(score) <= limit).count();
            }
        });
        if doubts > TRIED + TRIED * units * size_of::<T>() / bytes_per_doubt {
            self.source.coarse = None;
        }
    }

    /// Turns one row's dot products into scores.
    #[inline(always)]
    pub fn estimates<'b, S: Simd>(&self, simd: S, block: &'b mut Block<T>, local: usize) -> Estimates<'b, T> {
        let RowDots { facts, dots: scores, rounding, deferred_dots, missing, absent } =
            self.source.row_dots(simd, block, local);
        let RowFacts { terms, norm, dot_with_origin, .. } = facts;
        let is_coarse = self.source.coarse.is_some();
        let cosine = self.source.codebook.metric == Metric::Cosine;

        // The parts of a plane may cancel, so their rounding is no share of the unit's length.
        let reach = self.source.plane.map_or(0.0, |plane| plane.reach);
        let plane_error = (terms + 8) as f64 * f64::EPSILON * reach;
        let rounding = rounding + if cosine { plane_error * self.inverse_shortest } else { 0.0 };
        let underflow = (terms + 8) as f64 * T::NEGLIGIBLE * 1e-5;
        let (mut least, mut missing_error) = (self.score(simd, scores), 0.0);
        if missing > 0 {
            missing_error = (missing as f64 * T::ROUNDOFF + rounding) * self.leave_out(scores, absent);
            least = minimum(simd, scores);
        }

        let (error, relative, offset, scale) = if cosine {
            let scale = if norm > 0.0 { inverse_length(norm) } else { 1.0 };
            (rounding + underflow * scale, 0.0, 1.0, scale)
        } else {
            let (length, origin_length) = (norm.sqrt(), if is_coarse { 0.0 } else { self.origin_length });
            let dot_error =
                |unit_length: f64| 2.0 * length * (rounding * (origin_length + unit_length) + plane_error);
            let any_unit =
                dot_error(self.longest_unit) + 4.0 * T::ROUNDOFF * (self.longest_unit.powi(2) + norm);
            // One far unit must not spoil the bound: a unit at distance d has |w| <= |x| + d.
            let near_unit = dot_error(length) + 3.0 * rounding * norm;
            let (error, relative) = if missing > 0 || any_unit < near_unit || rounding > 0.1 {
                (any_unit, 0.0)
            } else {
                (near_unit, 2.0 * rounding)
            };
            (error + underflow, relative, norm + 2.0 * dot_with_origin, 1.0)
        };
        Estimates {
            scores,
            least,
            deferred_dots,
            suits_precision: !is_coarse || size_of::<T>() == 4,
            error: error + missing_error,
            relative,
            offset,
            scale,
            inverse_scale: 1.0 / scale,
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
        if self.source.codebook.metric == Metric::Euclidean {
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
