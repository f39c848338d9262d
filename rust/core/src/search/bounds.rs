//! How far the screen's estimates can be from the true measures.
//!
//! Below, `u` is the largest relative error of one rounding, and `x` and `w` are taken from the
//! origin `o` that the norms use.

use super::dots::RowFacts;
use crate::metric::{Metric, inverse_length};
use crate::products::PANEL;
use crate::simd::{GROUP, Real};

/// A unit's true measure is within `error + relative * measure` of `offset + scale * score`.
#[derive(Clone, Copy)]
pub struct Bound {
    pub offset: f64,
    pub scale: f64,
    pub error: f64,
    pub relative: f64,
}

/// The lengths that errors grow with.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub longest_unit: f64,
    /// Of the origin, if the products are taken with weights from which it was not subtracted.
    pub origin: f64,
    /// On a plane, no unit's three parts together are longer than this; else 0.
    pub plane_parts: f64,
    /// 1 over the shortest unit that has any length.
    pub inverse_shortest: f64,
    /// The relative error of a norm, which is a plain sum in `f64`.
    pub norm_rounding: f64,
}

/// A unit's score is `base + gain * x . w`: this gives `(base, gain)`.
pub fn score_terms(metric: Metric, unit_norm: f64) -> (f64, f64) {
    match metric {
        Metric::Euclidean => (unit_norm, -2.0),
        Metric::Cosine => (0.0, -inverse_length(unit_norm)),
    }
}

/// The error of a score's few last operations, as a share of `|x| |w|`.
#[inline(always)]
pub fn score_rounding<T: Real>() -> f64 {
    8.0 * T::ROUNDOFF
}

/// The error of a plain product, as a share of `|x| |w|`. Each of its additions is off by at most
/// `u` times a partial sum, and no partial sum is above `|x| |w|`, by Cauchy-Schwarz.
#[inline(always)]
pub fn plain_rounding<T: Real>(terms: usize) -> f64 {
    terms as f64 * T::ROUNDOFF
}

/// The same for a dense product, which is summed a panel at a time. A panel's sum is off by a share
/// `PANEL u` of its own `|x| |w|`, and those add up to at most the whole, by Cauchy-Schwarz again.
/// Joining the panels takes one more addition for each but the first.
#[inline(always)]
pub fn panel_rounding<T: Real>(terms: usize) -> f64 {
    plain_rounding::<T>(terms.min(PANEL) + terms.saturating_sub(1) / PANEL)
}

/// For estimates that are stored as measures in `T`. That moves each by `u` of itself, which is at
/// most `u (error + 2 measure)`, or by less than the smallest normal number.
#[inline(always)]
pub fn of_rounded_measures<T: Real>(bound: Bound) -> Bound {
    let error = bound.error * (1.0 + 2.0 * T::ROUNDOFF) + T::NEGLIGIBLE * 1e-5;
    Bound { offset: 0.0, scale: 1.0, error, relative: bound.relative + 2.0 * T::ROUNDOFF }
}

/// How far the exact measure of an `f32` map with rare features can be from one in `f64`. It drops
/// the cosine's bits below 4e-12. And where `d^2 < 1e-9 |w|^2`, it rounds the weights, which moves
/// `d^2` by `2 d u |w| < 4e-12 |w|^2`; such a unit's norm is under twice `row_size`.
#[inline(always)]
pub fn rare_noise<T: Real>(metric: Metric, row_size: f64) -> f64 {
    let size = if metric.has_unit_length() { 1.0 } else { 2.0 * row_size };
    if size_of::<T>() == 4 { 4e-12 * size } else { 0.0 }
}

/// The error of a product of vectors that were scaled to `length` and rounded to integers, as a
/// share of `|x| |w|`. Each value moves by at most 1/2, so over the row's terms each vector moves
/// by a share `e = sqrt(terms) / (2 length)` of itself, and the product by `2 e + e^2`.
#[inline(always)]
pub fn integer_rounding(terms: usize, length: f64) -> f64 {
    let each = 0.501 * (terms as f64).sqrt() / length;
    each * (2.0 + each)
}

/// The relative error of a sum of squared differences: `2 u` from squaring a rounded difference,
/// and `u` for each addition, as no term is negative. It is doubled for comparing two such sums,
/// and doubled again to cover higher orders.
pub fn squared_gap_rounding<T: Real>(terms: usize) -> f64 {
    4.0 * (terms + 4) as f64 * T::ROUNDOFF
}

/// For a row whose products are off by at most `rounding * |x| |w|`. If it misses `missing`
/// values, [`leave_out_missing`] has returned `missing_size`.
#[inline(always)]
pub fn of_row<T: Real>(
    metric: Metric,
    extent: &Extent,
    row: &RowFacts,
    rounding: f64,
    (missing, missing_size): (usize, f64),
) -> Bound {
    let operations = (row.terms + 8) as f64;
    // The parts of a plane may cancel, so their rounding, in `f64`, is no share of the unit's length.
    let plane_error = operations * f64::EPSILON * extent.plane_parts;
    // Each operation that underflows loses at most the smallest normal number.
    let underflow = operations * T::NEGLIGIBLE * 1e-5;
    // The norm over the missing features is a plain sum too, and scales the products' error.
    let missing_size = missing_size * (1.0 + 2.0 * plain_rounding::<T>(missing + 2));
    let missing_error = |rounding: f64| (plain_rounding::<T>(missing) + rounding) * missing_size;
    match metric {
        Metric::Cosine => {
            // The estimate is `1 - x . w / (|x| |w|)`, so a share of `|x| |w|` is its error as it is.
            let rounding = rounding + extent.norm_rounding + plane_error * extent.inverse_shortest;
            let scale = if row.norm > 0.0 { inverse_length(row.norm) } else { 1.0 };
            // Underflow costs the product a share of `|x| |w|`, and the row's norm a share of itself.
            let underflow = underflow * extent.inverse_shortest + operations * f64::MIN_POSITIVE * scale;
            Bound {
                offset: 1.0,
                scale,
                error: rounding + underflow * scale + missing_error(rounding),
                relative: 0.0,
            }
        }
        Metric::Euclidean => {
            // The estimate is `|x|^2 + |w|^2 - 2 x . (w + o) + 2 x . o`. Its product is off by
            // `rounding * |x| (|w| + |o|)`, and the two norms by their own sums and a few `u`.
            let norm_rounding = extent.norm_rounding + 4.0 * T::ROUNDOFF;
            let rounding = rounding + extent.norm_rounding;
            let length = row.norm.sqrt();
            let dot_error =
                |unit_length: f64| 2.0 * length * (rounding * (extent.origin + unit_length) + plane_error);
            let any_unit =
                dot_error(extent.longest_unit) + norm_rounding * (extent.longest_unit.powi(2) + row.norm);
            // One far unit must not spoil that. A unit at distance d has `|w| <= |x| + d`, and
            // `2 |x| d <= |x|^2 + d^2`, which turns the part that grows with `|w|` into a share of d^2.
            // The features that the row misses add at most `missing_size` to `|w|^2`, so its root to `|w|`.
            let gaps = if missing > 0 { missing_size.sqrt() } else { 0.0 };
            let near_unit = dot_error(length + gaps) + 3.0 * rounding * row.norm;
            let is_near = near_unit <= any_unit && rounding <= 0.1;
            let (error, relative) = if is_near { (near_unit, 2.0 * rounding) } else { (any_unit, 0.0) };
            let error = error + underflow + missing_error(rounding);
            Bound { offset: row.norm + 2.0 * row.dot_with_origin, scale: 1.0, error, relative }
        }
    }
}

/// Takes the units' norms over a row's missing features, `absent`, out of its scores. Returns the
/// size that the error of doing so grows with.
#[inline(always)]
pub fn leave_out_missing<T: Real>(metric: Metric, scores: &mut [T], absent: &[T], gains: &[T]) -> f64 {
    match metric {
        Metric::Euclidean => {
            scores.iter_mut().zip(absent).for_each(|(score, &absent)| *score -= absent);
            // The most that a unit which may win has there. A far unit then spoils only the rows
            // that miss the feature in which it is far.
            let mut most = [T::ZERO; GROUP];
            for (absent, gains) in absent.as_chunks::<GROUP>().0.iter().zip(gains.as_chunks::<GROUP>().0) {
                for ((most, &absent), &gain) in most.iter_mut().zip(absent).zip(gains) {
                    let absent = if gain == T::ZERO { T::ZERO } else { absent };
                    *most = if absent > *most { absent } else { *most };
                }
            }
            most.into_iter().map(T::wide).fold(0.0, f64::max)
        }
        Metric::Cosine => {
            // What is left of a unit is `1 / growth` of its norm, so its errors count that much more.
            let mut most_bits = 0;
            for ((score, absent), gain) in scores.iter_mut().zip(absent).zip(gains) {
                let growth = 1.0 / (1.0 - absent.wide() * gain.wide() * gain.wide()).max(T::ROUNDOFF);
                *score = T::of(score.wide() * growth.sqrt());
                most_bits = growth.to_bits().max(most_bits);
            }
            2.0 * f64::from_bits(most_bits)
        }
    }
}
