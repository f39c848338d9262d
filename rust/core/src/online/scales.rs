//! The scales that the stored weights have yet to be multiplied by:
//!
//! ```text
//! w_k[f] = g_k * missed[rescales that f has had][k] * z_k[f]
//! ```
//!
//! When some `g_k` gets too small, all of them are rescaled to 1. A feature catches up with the
//! rescales that it missed when a row next touches it, so they cost nothing for the others.

use ndarray::Axis;

use super::Steps;
use super::run::Run;
use crate::codebook::dense::{Norms, rewrite_features, scale_units};
use crate::simd::Real;
use crate::table::{Buffer, View, ViewMut, collect, slice_at};
use crate::workers::Workers;

/// Norms are measured afresh once rows have touched this many times the number of features.
const TOUCHES_PER_REFRESH: usize = 1024;

pub struct PendingScales {
    /// `g_k`.
    pub(super) scales: Buffer<f64>,
    /// `o_k = |w_k|^2`, without the features that stay `apart`, which could drown the others.
    pub(super) norms: Buffer<f64>,
    pub(super) apart: Vec<u32>,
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
    pub fn new<T: Real>(weights: &mut ViewMut<T>, steps: &Steps<T>, workers: &Workers) -> Self {
        let apart: Vec<usize> = steps.apart.iter().map(|&feature| feature as usize).collect();
        let set_aside = weights.select(Axis(0), &apart);
        apart.iter().for_each(|&feature| weights.row_mut(feature).fill(T::ZERO));
        let norms = Norms::of(&weights.view(), Vec::new(), workers).squared;
        let mut whole = norms.clone();
        for (&feature, values) in apart.iter().zip(set_aside.rows()) {
            weights.row_mut(feature).assign(&values);
            whole.iter_mut().zip(values).for_each(|(norm, value)| *norm += value.wide() * value.wide());
        }
        let divisor = |&norm: &f64| if steps.metric.has_unit_length() && norm > 0.0 { norm } else { 1.0 };
        Self {
            scales: collect(whole.iter().map(|whole| 1.0 / divisor(whole).sqrt())),
            norms: collect(norms.iter().zip(&whole).map(|(norm, whole)| norm / divisor(whole))),
            apart: steps.apart.to_vec(),
            missed: Vec::new(),
            applied: vec![0; weights.nrows()],
            touches: 0,
        }
    }

    pub(super) fn counts_in_norms(&self, feature: u32) -> bool {
        self.apart.binary_search(&feature).is_err()
    }

    /// Measures the norms of these units afresh, without the ascending features `left_out`.
    pub(super) fn measure_norms<T: Real>(&mut self, stored: &View<T>, units: &[usize], left_out: &[u32]) {
        units.iter().for_each(|&unit| self.norms[unit] = 0.0);
        for feature in
            (0..stored.nrows()).filter(|&feature| left_out.binary_search(&(feature as u32)).is_err())
        {
            let (stored, missed) =
                (slice_at(stored, feature), self.missed.get(usize::from(self.applied[feature])));
            for &unit in units {
                let scale = self.scales[unit] * missed.map_or(1.0, |missed| missed[unit]);
                self.norms[unit] += (stored[unit].wide() * scale).powi(2);
            }
        }
    }

    pub(super) fn mark_caught_up(&mut self, feature: u32) {
        self.applied[feature as usize] = self.missed.len() as u8;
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
