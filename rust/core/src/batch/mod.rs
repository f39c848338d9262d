//! The batch update `w_k = sum_c h(c, k) s_c / n_k`, where `s_c` sums the rows that `c` won.
//!
//! All of it is in `f64`, so a weight is rounded once, when it is stored.

mod sums;
mod update;

use fearless_simd::Simd;
pub use sums::{Addends, Assignment, unit_sums};
pub use update::{Update, update};

use crate::rows::{Entry, Rows};
use crate::smooth::Smoother;

/// The rows that each unit won, added up. The matrices are CSR, with a row for each unit.
#[derive(Clone, Copy)]
pub struct Won<'a> {
    pub sums: Rows<'a, f64>,
    /// The weight of the unit's rows.
    pub counts: &'a [f64],
    /// The weight of those that miss each feature.
    pub gaps: Rows<'a, f64>,
}

impl Won<'_> {
    pub(crate) fn has_gaps(&self) -> bool {
        self.gaps.stored() > 0
    }

    /// `n_k` for a feature with these `gaps`.
    #[inline(always)]
    pub(crate) fn totals<'s, S: Simd>(
        &self,
        simd: S,
        smoother: &'s mut Smoother,
        gaps: &[Entry<f64>],
    ) -> &'s [f64] {
        let entry = |(unit, &value)| Entry { index: unit as u32, value };
        let mut counts: Vec<Entry<f64>> = self.counts.iter().enumerate().map(entry).collect();
        gaps.iter().for_each(|gap| counts[gap.index as usize].value -= gap.value);
        counts.retain(|count| count.value > 0.0);
        smoother.smooth(simd, &counts)
    }
}
