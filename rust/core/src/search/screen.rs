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
}

/// One row's scores.
pub struct Estimates<'a, T> {
    pub scores: &'a [T],
    pub least: T,
    pub rare: RarePart<'a>,
    pub bound: Bound,
    inverse_scale: f64,
    /// 16 bits are too few for users of `f64`.
    suits_precision: bool,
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
        let Bound { offset, error, relative, .. } = self.bound;
        let score = (limit * (1.0 + relative) + error - offset) * self.inverse_scale;
        let rounded_up = score + 4.0 * T::ROUNDOFF * score.abs();
        next_within(simd, self.scores, start, T::of(rounded_up.min(100.0 * T::HUGE)))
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
        let norms = &source.norms.squared;
        let (base, gain): (Vec<T>, Vec<T>) = (norms.iter().enumerate())
            .map(|(unit, &norm)| {
                let may_win = unit < codebook.units && eligible.is_none_or(|eligible| eligible[unit]);
                let (base, gain) = bounds::score_terms(codebook.metric, norm);
                if may_win { (T::of(base), T::of(gain)) } else { (T::INFINITY, T::ZERO) }
            })
            .unzip();
        let mut screen = Self { source, base: collect(base), gain: collect(gain), extent: Extent::default() };
        screen.set_method(Method::Plain);
        screen
    }

    pub fn set_method(&mut self, method: Method<'a, T>) {
        let norms = self.source.norms;
        let largest = |of: fn(f64) -> f64| {
            norms.squared[..self.source.units].iter().copied().map(of).fold(0.0, f64::max)
        };
        let plain = Extent {
            longest_unit: largest(|norm| norm).sqrt(),
            origin: length(&norms.origin),
            plane_parts: 0.0,
            inverse_shortest: if self.source.metric.has_unit_length() {
                largest(inverse_length)
            } else {
                0.0
            },
            norm_rounding: bounds::plain_rounding::<f64>(self.source.rows.width),
        };
        self.extent = match &method {
            Method::Plain => plain,
            Method::Rounded(_) => Extent { origin: 0.0, ..plain },
            Method::OnPlane(plane) => Extent { plane_parts: plane.reach, ..plain },
        };
        self.source.method = method;
    }

    /// Turns one row's dot products into scores.
    #[inline(always)]
    pub fn estimates<'b, S: Simd>(&self, simd: S, block: &'b mut Block<T>, local: usize) -> Estimates<'b, T> {
        let RowDots { facts, dots: scores, rounding, rare, missing, absent } =
            self.source.row_dots(simd, block, local);
        let metric = self.source.metric;
        let (mut least, mut missing_size) = (self.score(simd, scores), 0.0);
        if missing > 0 {
            missing_size = bounds::leave_out_missing(metric, &self.extent, scores, absent, &self.gain);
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
