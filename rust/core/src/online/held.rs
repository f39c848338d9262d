//! The few features that a run of steps holds out of the rescaling form, and moves by the rule as
//! written: those that one of its rows misses, and those that always stay apart.
//!
//! While they are held, the products and the pending norms cover only the other features.

use super::run::Run;
use super::scales::PendingScales;
use crate::metric::{Metric, PairSums};
use crate::simd::{GROUP, Real, group_mut};
use crate::table::{Buffer, View, ViewMut, filled, slice_at, slice_at_mut};

/// A norm that falls below this share of itself by a subtraction is measured afresh.
const LEAST_SHARE_LEFT: f64 = 1.0 / 64.0;

pub struct Held {
    /// The true weights, feature after feature.
    weights: Vec<f64>,
    padded: usize,
    /// No held weight has been larger than this.
    pub largest: f64,
    /// Each unit's [`PairSums::terms`] and [`PairSums::covered`] in the held features.
    terms: Buffer<f64>,
    covered: Buffer<f64>,
}

impl Held {
    pub fn new(padded: usize) -> Self {
        Self {
            weights: Vec::new(),
            padded,
            largest: 0.0,
            terms: filled(padded, 0.0),
            covered: filled(padded, 0.0),
        }
    }

    /// Takes out the run's held features, which must have caught up with the rescales.
    #[inline(always)]
    pub fn take<T: Real>(&mut self, run: &Run<T>, stored: &View<T>, pending: &mut PendingScales) {
        self.weights.resize(run.held.len() * self.padded, 0.0);
        let mut norms_before = None;
        for (&feature, weights) in run.held.iter().zip(self.weights.chunks_exact_mut(self.padded)) {
            let stored = slice_at(stored, feature as usize);
            for ((weight, stored), scale) in weights.iter_mut().zip(stored).zip(pending.scales.iter()) {
                *weight = stored.wide() * scale;
            }
            self.largest = weights.iter().fold(self.largest, |most, weight| most.max(weight.abs()));
            if pending.counts_in_norms(feature) {
                norms_before.get_or_insert_with(|| pending.norms.clone());
                pending.norms.iter_mut().zip(weights).for_each(|(norm, weight)| *norm -= *weight * *weight);
            }
        }
        if let Some(before) = norms_before {
            let cancelled = |&unit: &usize| pending.norms[unit] < LEAST_SHARE_LEFT * before[unit];
            let units: Vec<usize> = (0..self.padded).filter(cancelled).collect();
            if !units.is_empty() {
                pending.measure_norms(stored, &units, &run.held);
            }
        }
    }

    /// Puts them back after the run's steps, once no scale is near zero.
    #[inline(always)]
    pub fn put_back<T: Real>(&self, run: &Run<T>, stored: &mut ViewMut<T>, pending: &mut PendingScales) {
        for (&feature, weights) in run.held.iter().zip(self.weights.chunks_exact(self.padded)) {
            let stored = slice_at_mut(stored, feature as usize);
            for ((stored, weight), scale) in stored.iter_mut().zip(weights).zip(pending.scales.iter()) {
                *stored = T::flushed(weight / scale);
            }
            pending.mark_caught_up(feature);
            if pending.counts_in_norms(feature) {
                pending.norms.iter_mut().zip(weights).for_each(|(norm, weight)| *norm += weight * weight);
            }
        }
    }

    /// The measures of a row with these held `values`, given `|x|^2`, `x . w` and `|w|^2` over its
    /// other features.
    #[inline(always)]
    pub fn write_measures<T: Real>(
        &mut self,
        metric: Metric,
        values: &[T],
        (row_norm, dots, norms): (f64, &[T], &[f64]),
        measures: &mut [T],
    ) {
        let (terms, covered) = (&mut self.terms[..], &mut self.covered[..]);
        terms
            .iter_mut()
            .zip(dots)
            .for_each(|(sum, dot)| *sum = metric.terms_from_product(row_norm, dot.wide()));
        covered.copy_from_slice(norms);
        // A whole unit that is this short has been cancelled, but a row with gaps may see even less.
        let (mut whole_row_norm, mut least_covered) = (row_norm, 16.0 * T::ROUNDOFF);
        for (value, weights) in values.iter().zip(self.weights.chunks_exact(self.padded)) {
            if value.is_missing() {
                least_covered = 0.0;
                continue;
            }
            let value = value.wide();
            whole_row_norm += value * value;
            self.largest = self.largest.max(value.abs());
            terms.iter_mut().zip(weights).for_each(|(sum, &weight)| *sum += metric.term(value, weight));
            if metric.has_unit_length() {
                covered.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += weight * weight);
            }
        }
        let row_scale = metric.scale(|| whole_row_norm);
        for (((measure, &terms), &covered), &unvisited) in
            measures.iter_mut().zip(&*terms).zip(&*covered).zip(norms)
        {
            let covered = if covered > least_covered { covered } else { 0.0 };
            *measure = T::of(metric.measure(PairSums { terms, covered, unvisited }, row_scale));
        }
    }

    /// `w <- (1 - b) w + b x` for one group. Returns its units' `|w|^2` over the held features.
    #[inline(always)]
    pub fn blend<T: Real>(&mut self, first: usize, values: &[T], pulls: &[T; GROUP]) -> [f64; GROUP] {
        let mut norms = [0.0; GROUP];
        for (value, weights) in values.iter().zip(self.weights.chunks_exact_mut(self.padded)) {
            let mut group = *group_mut(weights, first);
            if !value.is_missing() {
                for (weight, pull) in group.iter_mut().zip(pulls) {
                    *weight = (1.0 - pull.wide()) * *weight + pull.wide() * value.wide();
                }
            }
            norms.iter_mut().zip(group).for_each(|(norm, weight)| *norm += weight * weight);
            *group_mut(weights, first) = group;
        }
        norms
    }

    #[inline(always)]
    pub fn stretch(&mut self, first: usize, factors: &[f64; GROUP]) {
        for weights in self.weights.chunks_exact_mut(self.padded) {
            group_mut(weights, first).iter_mut().zip(factors).for_each(|(weight, factor)| *weight *= factor);
        }
    }
}
