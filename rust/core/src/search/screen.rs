//! Estimates of every measure from products alone, with a bound on their error.

use fearless_simd::{Simd, prelude::*};

use super::bounds::{self, Bound, Extent};
use super::dots::{Block, Method, Multiplier, RarePart, RowDots};
use crate::codebook::Codebook;
use crate::metric::inverse_length;
use crate::rows::{Rows, length};
use crate::simd::{Real, lanes, load, minimum, next_within, splat};
use crate::table::{Buffer, collect};
use crate::workers::Workers;

/// An estimate may be given out as a distance if its measure is off by less than this share.
const REPORTED_ERROR: f64 = 1e-3;

/// A unit's score is `base + gain * dot`. It is infinite if the unit may not win.
pub struct Screen<'a, T> {
    pub source: Multiplier<'a, T>,
    base: Buffer<T>,
    gain: Buffer<T>,
    extent: Extent,
    pub plain_extent: Extent,
}

/// One row's scores.
pub struct Estimates<'a, T> {
    pub scores: &'a [T],
    pub least: T,
    pub rare: RarePart<'a>,
    pub bound: Bound,
    pub inverse_scale: f64,
    /// 16 bits are too few for users of `f64`.
    pub suits_precision: bool,
}

impl<T: Real> Estimates<'_, T> {
    #[inline(always)]
    pub fn measure(&self, score: T) -> f64 {
        self.bound.offset + self.bound.scale * score.wide()
    }

    #[inline(always)]
    pub fn at_least(&self, score: T) -> f64 {
        ((self.measure(score) - self.bound.error) * (1.0 - self.bound.relative)).max(0.0)
    }

    #[inline(always)]
    pub fn at_most(&self, score: T) -> f64 {
        (self.measure(score) + self.bound.error).max(0.0) * (1.0 + 2.0 * self.bound.relative)
    }

    /// Whether this estimate is good enough to be given out as a distance.
    #[inline(always)]
    pub fn may_report(&self, measure: f64) -> bool {
        self.suits_precision && self.is_close(measure)
    }

    #[inline(always)]
    pub fn is_close(&self, measure: f64) -> bool {
        self.bound.error < (REPORTED_ERROR - self.bound.relative) * measure
    }

    /// The first unit from `start` on whose true measure may be at most `limit`.
    #[inline(always)]
    pub fn next_within<S: Simd>(&self, simd: S, start: usize, limit: f64) -> Option<usize> {
        next_within(simd, self.scores, start, self.highest_score(limit))
    }

    /// How many units have this score, or a higher one that may hide a lower measure.
    #[inline(always)]
    pub fn count_just_above(&self, score: T) -> usize {
        let highest = self.highest_score(self.at_most(score));
        self.scores.iter().map(|&other| u32::from((score <= other) & (other <= highest))).sum::<u32>()
            as usize
    }

    /// No unit whose true measure is at most `limit` has a higher score.
    #[inline(always)]
    pub fn highest_score(&self, limit: f64) -> T {
        let Bound { offset, error, relative, .. } = self.bound;
        let score = (limit * (1.0 + relative) + error - offset) * self.inverse_scale;
        let rounded_up = score + 4.0 * T::ROUNDOFF * score.abs();
        T::of(rounded_up.min(100.0 * T::HUGE))
    }
}

impl<'a, T: Real> Screen<'a, T> {
    /// With plain products.
    pub fn new(
        rows: Rows<'a, T>,
        codebook: Codebook<'a, T>,
        eligible: Option<&[bool]>,
        workers: &Workers,
    ) -> Self {
        let source = Multiplier::new(rows, codebook, workers);
        let (norms, metric) = (source.norms, codebook.metric);
        let (base, gain): (Vec<T>, Vec<T>) = (norms.squared.iter().enumerate())
            .map(|(unit, &norm)| {
                let may_win = unit < codebook.units && eligible.is_none_or(|eligible| eligible[unit]);
                let (base, gain) = bounds::score_terms(metric, norm);
                if may_win { (T::of(base), T::of(gain)) } else { (T::INFINITY, T::ZERO) }
            })
            .unzip();
        let largest =
            |of: fn(f64) -> f64| norms.squared[..codebook.units].iter().copied().map(of).fold(0.0, f64::max);
        let extent = Extent {
            longest_unit: largest(|norm| norm).sqrt(),
            origin: length(&norms.origin),
            plane_parts: 0.0,
            inverse_shortest: if metric.has_unit_length() { largest(inverse_length) } else { 0.0 },
            norm_rounding: bounds::plain_rounding::<f64>(rows.width),
        };
        Self { source, base: collect(base), gain: collect(gain), extent, plain_extent: extent }
    }

    pub fn set_method(&mut self, method: Method<'a, T>) {
        let plain = self.plain_extent;
        self.extent = match &method {
            Method::Plain => plain,
            Method::Rounded(_) => Extent { origin: 0.0, ..plain },
            Method::OnPlane(plane) => Extent { plane_parts: plane.reach, ..plain },
        };
        self.source.method = method;
    }

    /// A unit's `(base, gain)` before they were rounded.
    pub fn wide_terms(&self, unit: usize) -> (f64, f64) {
        if self.base[unit] == T::INFINITY {
            return (f64::INFINITY, 0.0);
        }
        bounds::score_terms(self.source.metric, self.source.norms.squared[unit])
    }

    /// Turns one row's dot products into scores.
    #[inline(always)]
    pub fn estimates<'b, S: Simd>(&self, simd: S, block: &'b mut Block<T>, local: usize) -> Estimates<'b, T> {
        let RowDots { facts, dots: scores, rounding, rare, missing, absent } =
            self.source.row_dots(simd, block, local);
        let metric = self.source.metric;
        let (mut least, mut missing_size) = (self.score(simd, scores), 0.0);
        if missing > 0 {
            missing_size = bounds::leave_out_missing(metric, scores, absent, &self.gain);
            least = minimum(simd, scores);
        }
        let bound = bounds::of_row::<T>(metric, &self.extent, &facts, rounding, (missing, missing_size));
        let suits_precision = size_of::<T>() == 4 || !matches!(self.source.method, Method::Rounded(_));
        Estimates { scores, least, rare, bound, inverse_scale: 1.0 / bound.scale, suits_precision }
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
}
