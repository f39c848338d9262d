//! The distance from a row to a unit as it would be without that row.

use crate::codebook::{Metric, inverse_length};
use crate::neighborhood::Neighborhood;

/// What the last batch update did.
pub struct LeaveOneOut<'a> {
    pub winners: &'a [i64],
    pub sample_weights: Option<&'a [f64]>,
    pub neighborhood: Neighborhood,
    /// `n_k`, the weight of the rows that each unit is the mean of.
    pub totals: &'a [f64],
    /// `|w_k|^2`. Cosine units are still means here, not yet scaled to length 1.
    pub norms: &'a [f64],
}

/// One row's part in one unit.
#[derive(Clone, Copy, Default)]
pub struct Share {
    /// `t / n_k`, at most one half.
    fraction: f64,
    unit_length: f64,
}

impl LeaveOneOut<'_> {
    #[inline(always)]
    pub fn share(&self, metric: Metric, row: usize, unit: usize) -> Share {
        let cols = self.neighborhood.topology.cols as u32;
        let place = |unit: u32| ((unit / cols) as usize, (unit % cols) as usize);
        let copies = self.sample_weights.map_or(1.0, |weights| weights[row].min(1.0));
        let taken = copies * self.neighborhood.influence(place(self.winners[row] as u32), place(unit as u32));
        if taken == 0.0 || self.totals[unit] == 0.0 {
            return Share::default();
        }
        let unit_length = if metric == Metric::Cosine { self.norms[unit].sqrt() } else { 0.0 };
        Share { fraction: (taken / self.totals[unit]).min(0.5), unit_length }
    }
}

impl Share {
    /// Whether the result grows with the measure. It need not where a cosine unit's rows cancel.
    #[inline(always)]
    fn keeps_order(self, metric: Metric) -> bool {
        metric == Metric::Euclidean || self.fraction < 0.99 * self.unit_length || self.fraction == 0.0
    }

    /// A bound on [`Self::without`] for any measure from this one up.
    #[inline(always)]
    pub fn at_least(self, metric: Metric, measure: f64) -> f64 {
        if self.keeps_order(metric) { self.without(metric, measure) } else { measure }
    }

    /// A bound on [`Self::without`], and its rounding, for any measure up to this one.
    #[inline(always)]
    pub fn at_most(self, metric: Metric, measure: f64) -> f64 {
        let rounding = if metric == Metric::Cosine && self.fraction > 0.0 { 1e-13 } else { 0.0 };
        rounding + if self.keeps_order(metric) { self.without(metric, measure) } else { 2.0 }
    }

    /// The measure to `w - fraction * x`, rescaled. It is never below `measure`.
    #[inline(always)]
    pub fn without(self, metric: Metric, measure: f64) -> f64 {
        let Self { fraction, unit_length } = self;
        if fraction == 0.0 {
            return measure;
        }
        if metric == Metric::Euclidean {
            return measure / ((1.0 - fraction) * (1.0 - fraction));
        }
        let measure = measure.min(2.0);
        let along = unit_length * (1.0 - measure) - fraction;
        let across = unit_length * unit_length * measure * (2.0 - measure);
        // What is left of a unit that the row all but cancels is rounding, and has no direction.
        let left = (along * along + across).max((1e-3 * fraction).powi(2));
        (1.0 - along * inverse_length(left)).max(measure)
    }
}
