//! The part that a row has in each unit, which a leave-one-out search takes out again.

use crate::neighborhood::Neighborhood;

/// What the last batch update did.
pub struct LeaveOneOut<'a> {
    pub winners: &'a [i64],
    pub sample_weights: Option<&'a [f64]>,
    pub neighborhood: Neighborhood,
    /// `n_k`, the weight of the rows that each unit is the mean of.
    pub totals: &'a [f64],
}

/// The cap on a row's part in a unit lets outliers and small data sets settle.
pub const MOST_TAKEN: f64 = 0.5;

impl LeaveOneOut<'_> {
    /// A row of any weight is left out at most once.
    #[inline(always)]
    pub fn copies(&self, row: usize) -> f64 {
        self.sample_weights.map_or(1.0, |weights| weights[row].min(1.0))
    }

    /// `t / n_k`, at most one half.
    #[inline(always)]
    pub fn fraction(&self, row: usize, unit: usize) -> f64 {
        let taken = self.copies(row) * self.neighborhood.influence(self.winners[row] as usize, unit);
        if taken == 0.0 || self.totals[unit] == 0.0 {
            0.0
        } else {
            (taken / self.totals[unit]).min(MOST_TAKEN)
        }
    }
}
