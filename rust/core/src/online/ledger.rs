//! The scales that the stored weights still owe: `w_k[f] = g_k * arrears[era of f][k] * z_k[f]`.
//!
//! When some `g_k` gets too small, a new era begins: all scales move into the arrears and
//! restart at 1. A feature pays its arrears when a row next touches it, so a rescale costs
//! nothing for the features that no row has.

use super::run::Run;
use crate::buffer::{Buffer, collect};
use crate::codebook::{Codebook, Frames, Metric, WeightsMut, inverse_length, rewrite_lines, scale_line};
use crate::simd::Real;
use crate::workers::Workers;

/// Norms are measured afresh once rows have touched this many times the number of features.
const TOUCHES_PER_REFRESH: usize = 1024;

#[derive(Clone)]
pub struct Ledger {
    /// `g_k`.
    pub(super) scales: Buffer<f64>,
    /// `o_k = |w_k|^2`.
    pub(super) norms: Buffer<f64>,
    /// For each past era, the product of the scales from then to now.
    pub(super) arrears: Vec<Buffer<f64>>,
    /// The era up to which each feature has paid.
    paid: Vec<u8>,
    touches: usize,
}

/// A feature, and the era from which it owes.
pub type Debt = (u32, u8);

impl Ledger {
    pub fn open<T: Real>(codebook: Codebook<T>, workers: &Workers) -> Self {
        let norms = &codebook.plain(workers).norms;
        let normalized = |norm: f64| codebook.metric == Metric::Cosine && norm > 0.0;
        Self {
            scales: collect(
                norms.iter().map(|&norm| if normalized(norm) { inverse_length(norm) } else { 1.0 }),
            ),
            norms: collect(norms.iter().map(|&norm| if normalized(norm) { 1.0 } else { norm })),
            arrears: Vec::new(),
            paid: vec![0; codebook.weights.nrows()],
            touches: 0,
        }
    }

    pub(super) fn begin_era(&mut self) {
        for (owed, scale) in self.arrears.iter_mut().flat_map(|era| era.iter_mut().zip(self.scales.iter())) {
            *owed = if *owed * scale < f64::MIN_POSITIVE { 0.0 } else { *owed * scale };
        }
        self.arrears.push(self.scales.clone());
        self.scales.fill(1.0);
    }

    /// Marks the run's features as paid, and lists those for which the caller must now do that.
    pub(super) fn collect_debts<T: Real>(&mut self, run: &Run<T>, debts: &mut Vec<Debt>) {
        let era = self.arrears.len() as u8;
        debts.clear();
        self.touches += run.features().size_hint().0;
        if era == 0 {
            return;
        }
        for feature in run.features() {
            let paid = std::mem::replace(&mut self.paid[feature as usize], era);
            if paid != era {
                debts.push((feature, paid));
            }
        }
    }

    /// Whether the eras are running out, or the norms have had time to drift.
    pub(super) fn is_stale(&self) -> bool {
        self.arrears.len() >= usize::from(u8::MAX) - 2 || self.touches > TOUCHES_PER_REFRESH * self.paid.len()
    }

    /// Pays everything, which leaves the true weights.
    pub fn settle<T: Real>(&mut self, weights: &mut WeightsMut<T>, workers: &Workers) {
        self.begin_era();
        rewrite_lines(
            weights,
            workers,
            #[inline(always)]
            |feature, line| {
                scale_line(line, &self.arrears[usize::from(self.paid[feature])]);
            },
        );
    }

    pub(super) fn refresh<T: Real>(
        &mut self,
        weights: &mut WeightsMut<T>,
        units: usize,
        metric: Metric,
        workers: &Workers,
    ) {
        self.settle(weights, workers);
        *self = Self::open(
            Codebook { weights: weights.view(), units, metric, frames: &Frames::default() },
            workers,
        );
    }
}
