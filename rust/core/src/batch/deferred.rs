//! Weights that an update has not written yet.
//!
//! Most features of text are rare. Their lines make up nearly all of the codebook, yet each is a
//! smoothed handful of sums. Between epochs it is far cheaper to leave them so, and to smooth a
//! row's products with the sums:
//!
//! ```text
//! x . w_k = sum_c h(c, k) (x . s_c) / n_k
//! ```
//!
//! The last update writes every line, and keeps the sums all the same, as a faster way to search.

use fearless_simd::{Simd, dispatch};
use ndarray::Axis;

use super::columns::Columns;
use super::smooth::Smoother;
use super::sums::UnitSums;
use super::update::{Blend, Update};
use crate::accumulator::Accumulator;
use crate::buffer::{Buffer, filled};
use crate::codebook::{WeightsMut, add_up, line_mut, lines_per_task};
use crate::neighborhood::Neighborhood;
use crate::rows::{Entry, Rows};
use crate::simd::{Real, prefetch};
use crate::workers::Workers;

const LOOKAHEAD: usize = 6;

pub struct Deferred {
    /// A row of sums for each unit; then perhaps one with the weights that it kept, if unreached.
    sums: UnitSums,
    /// The same by feature, in the update's tasks.
    pub(super) columns: Vec<Columns>,
    task_bits: u32,
    features: usize,
    /// Which features are deferred.
    rare: Vec<bool>,
    neighborhood: Neighborhood,
    blend: Blend,
    pub is_written: bool,
    /// What each unit was scaled by after it was written, or nothing.
    stretch: Vec<f64>,
}

impl Deferred {
    /// A line costs about as much to read as a twelfth as many separate entries.
    #[inline(always)]
    pub(super) fn is_rare(column: &[Entry<f64>], units: usize) -> bool {
        column.len() <= units / 12
    }

    /// Whether the lines saved outweigh smoothing once for each of `rows`.
    pub(super) fn pays(update: &Update, rows: usize) -> bool {
        let (units, features) = (update.sums.len, update.sums.width);
        let mostly_rare = update.sums.stored() < features * units / 16;
        mostly_rare
            && 6 * features + update.sums.stored()
                > rows.saturating_add(units).saturating_mul(update.neighborhood.taps())
    }

    pub(super) fn new(
        sums: UnitSums,
        columns: Vec<Columns>,
        rare: Vec<bool>,
        neighborhood: Neighborhood,
        blend: Blend,
        is_written: bool,
    ) -> Self {
        let features = rare.len();
        Self {
            sums,
            columns,
            task_bits: lines_per_task(features).ilog2(),
            features,
            rare,
            neighborhood,
            blend,
            is_written,
            stretch: Vec::new(),
        }
    }

    pub fn stretched(mut self, factors: &[f64]) -> Self {
        self.stretch.resize(factors.len(), 1.0);
        self.stretch.iter_mut().zip(factors).for_each(|(stretch, factor)| *stretch *= factor);
        self
    }

    #[inline(always)]
    pub fn holds(&self, feature: usize) -> bool {
        self.rare[feature]
    }

    #[inline(always)]
    fn column(&self, feature: u32) -> &[Entry<f64>] {
        self.columns[feature as usize >> self.task_bits].get(feature as usize & ((1 << self.task_bits) - 1))
    }

    /// Writes the deferred lines.
    pub fn write<T: Real>(&self, weights: &mut WeightsMut<T>, workers: &Workers) {
        let (step, padded) = (lines_per_task(self.features), weights.ncols());
        workers.each(
            weights.axis_chunks_iter_mut(Axis(0), step).zip(&self.columns).enumerate(),
            || (Smoother::new(&self.neighborhood), filled(padded, 0.0)),
            |(smoother, unused_norms), (task, (mut lines, columns))| {
                dispatch!(workers.level, simd => {
                    for local in (0..lines.nrows()).filter(|local| self.rare[task * step + local]) {
                        self.blend.apply(simd, smoother, columns.get(local), line_mut(&mut lines, local), unused_norms);
                    }
                })
            },
        );
    }

    /// The next update's `sums`, followed by the present weights of the units that it does not
    /// reach. Gives up if those weights are not sparse.
    pub(super) fn carry_unreached(&self, sums: &Rows<f64>, totals: &[f64]) -> Option<UnitSums> {
        let (mut all, own, units) = (UnitSums::copy_of(sums), self.sums.rows(self.features), totals.len());
        let (mut weights, mut influence) = (Accumulator::new(self.features), vec![0.0; units]);
        let mut budget = 4 * sums.stored();
        for (unit, &total) in totals.iter().enumerate() {
            if total == 0.0 {
                influence.fill(0.0);
                self.neighborhood.write_pulls(unit, self.blend.new[unit], &mut influence);
                let kept = (own.len > units).then_some((units + unit, &1.0));
                for (source, &factor) in influence.iter().enumerate().filter(|(_, h)| **h != 0.0).chain(kept)
                {
                    budget = budget.checked_sub(own.get(source).values().len())?;
                    weights.add(own.get(source), |sum| factor * sum);
                }
                all.take(&mut weights);
            }
            all.starts.push(all.columns.len() as i64);
        }
        Some(all)
    }

    /// Adds the deferred part of `|w_k|^2 = sum_c h(c, k) (s_c . w_k) / n_k`.
    pub(super) fn add_norms(&self, norms: &mut [f64], workers: &Workers) {
        let (sums, units) = (self.sums.rows(self.features), self.blend.new.len());
        let step = lines_per_task(sums.len);
        let mut partial = vec![0.0; sums.len.div_ceil(step) * units];
        workers.each(
            partial.chunks_mut(units).enumerate(),
            || (DeferredDots::new(self), Vec::new(), vec![0.0; units]),
            |(products, entries, influence), (task, norms)| {
                dispatch!(workers.level, simd => {
                    for source in task * step..sums.len.min((task + 1) * step) {
                        entries.clear();
                        sums.get(source).for_stored(|feature, value| {
                            if self.rare[feature] {
                                entries.push(Entry { index: feature as u32, value });
                            }
                        });
                        if entries.is_empty() {
                            continue;
                        }
                        let dots = products.of(simd, entries);
                        if source >= units {
                            norms[source - units] += dots[source - units];
                            continue;
                        }
                        influence.fill(0.0);
                        self.neighborhood.write_pulls(source, 1.0, influence);
                        for ((norm, dot), (h, new)) in norms.iter_mut().zip(dots).zip(influence.iter().zip(self.blend.new.iter())) {
                            *norm += h * new * dot;
                        }
                    }
                })
            },
        );
        norms.iter_mut().zip(add_up(&partial, units)).for_each(|(norm, part)| *norm += part.max(0.0));
    }
}

/// One thread's space for multiplying rows with the deferred weights.
pub struct DeferredDots<'a> {
    pub deferred: &'a Deferred,
    smoother: Smoother<'a>,
    columns: Vec<&'a [Entry<f64>]>,
    with_sums: Buffer<f64>,
    /// The last row's `x . w_k`.
    pub dots: Buffer<f64>,
}

impl<'a> DeferredDots<'a> {
    pub fn new(deferred: &'a Deferred) -> Self {
        let (smoother, units) = (Smoother::new(&deferred.neighborhood), deferred.blend.new.len());
        Self {
            deferred,
            smoother,
            columns: Vec::new(),
            with_sums: filled(2 * units, 0.0),
            dots: filled(units, 0.0),
        }
    }

    /// `x . w_k` for a row with these entries, all in deferred features.
    #[inline(always)]
    pub fn of<T: Real, S: Simd>(&mut self, simd: S, entries: &[Entry<T>]) -> &[f64] {
        let with_sums = &mut self.with_sums[..];
        with_sums.fill(0.0);
        // Finding all columns first lets their cache misses overlap.
        self.columns.clear();
        self.columns.extend(entries.iter().map(|entry| self.deferred.column(entry.index)));
        self.columns.iter().take(LOOKAHEAD).for_each(|column| prefetch(column));
        for (position, (entry, &column)) in entries.iter().zip(&self.columns).enumerate() {
            self.columns.get(position + LOOKAHEAD).inspect(|upcoming| prefetch(upcoming));
            let value = entry.value.wide();
            for sum in column {
                with_sums[sum.index as usize] += value * sum.value;
            }
        }
        let (with_sums, with_kept) = with_sums.split_at(self.dots.len());
        let smoothed = self.smoother.smooth_all(simd, with_sums);
        for ((dot, new), (sum, kept)) in
            self.dots.iter_mut().zip(self.deferred.blend.new.iter()).zip(smoothed.iter().zip(with_kept))
        {
            *dot = new * sum + kept;
        }
        self.dots.iter_mut().zip(&self.deferred.stretch).for_each(|(dot, stretch)| *dot *= stretch);
        &self.dots
    }
}
