//! The scales that the stored weights have yet to be multiplied by:
//!
//! ```text
//! w_k[f] = g_k * missed[rescales that f has had][k] * z_k[f]
//! ```
//!
//! When some `g_k` gets too small, all of them are rescaled to 1. A feature catches up with the
//! rescales that it missed when a row next touches it, so they cost nothing for the others.

use super::run::Run;
use crate::codebook::dense::{Norms, rewrite_features, scale_units};
use crate::metric::Metric;
use crate::simd::Real;
use crate::table::{Buffer, View, ViewMut, collect};
use crate::workers::Workers;

/// Norms are measured afresh once rows have touched this many times the number of features.
const TOUCHES_PER_REFRESH: usize = 1024;

pub struct PendingScales {
    /// `g_k`.
    pub(super) scales: Buffer<f64>,
    /// `o_k = |w_k|^2`.
    pub(super) norms: Buffer<f64>,
    /// For each rescale so far, the product of its scales and those of all later ones.
    pub(super) missed: Vec<Buffer<f64>>,
    /// How many rescales each feature has had.
    applied: Vec<u8>,
    touches: usize,
}

/// A feature that has to catch up.
#[derive(Clone, Copy)]
pub(super) struct Behind {
    pub feature: u32,
    pub first_missed: u8,
}

impl PendingScales {
    /// For weights that are stored as they are.
    pub fn new<T: Real>(weights: &View<T>, metric: Metric, workers: &Workers) -> Self {
        let norms = Norms::of(weights, Vec::new(), workers).squared;
        let is_scaled = |norm: f64| metric.has_unit_length() && norm > 0.0;
        Self {
            scales: collect(
                norms.iter().map(|&norm| if is_scaled(norm) { metric.scale(|| norm) } else { 1.0 }),
            ),
            norms: collect(norms.iter().map(|&norm| if is_scaled(norm) { 1.0 } else { norm })),
            missed: Vec::new(),
            applied: vec![0; weights.nrows()],
            touches: 0,
        }
    }

    pub(super) fn rescale(&mut self) {
        self.missed = self.missed_after_rescale();
        self.scales.fill(1.0);
    }

    fn missed_after_rescale(&self) -> Vec<Buffer<f64>> {
        let product = |(missed, scale): (&f64, &f64)| {
            if missed * scale < f64::MIN_POSITIVE { 0.0 } else { missed * scale }
        };
        let earlier =
            self.missed.iter().map(|missed| collect(missed.iter().zip(self.scales.iter()).map(product)));
        earlier.chain([self.scales.clone()]).collect()
    }

    /// Marks the run's features as up to date, and lists those that the caller must now make so.
    pub(super) fn list_behind<T: Real>(&mut self, run: &Run<T>, behind: &mut Vec<Behind>) {
        let rescales = self.missed.len() as u8;
        behind.clear();
        self.touches += run.features().size_hint().0;
        if rescales == 0 {
            return;
        }
        for feature in run.features() {
            let first_missed = std::mem::replace(&mut self.applied[feature as usize], rescales);
            if first_missed != rescales {
                behind.push(Behind { feature, first_missed });
            }
        }
    }

    /// Whether the count of rescales is running out, or the norms have had time to drift.
    pub(super) fn is_stale(&self) -> bool {
        self.missed.len() >= usize::from(u8::MAX) - 2
            || self.touches > TOUCHES_PER_REFRESH * self.applied.len()
    }

    /// Turns the stored weights, or a copy of them, into the true ones.
    pub fn apply<T: Real>(&self, weights: &mut ViewMut<T>, workers: &Workers) {
        let missed = self.missed_after_rescale();
        rewrite_features(
            weights,
            workers,
            #[inline(always)]
            |feature, weights| scale_units(weights, &missed[usize::from(self.applied[feature])]),
        );
    }
}
