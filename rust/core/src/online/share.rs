//! One thread's units: measuring them against a row, and pulling them toward it.
//!
//! Sparse rows use the rescaling form, `w_k = g_k z_k`: shrinking a unit changes only `g_k`, and
//! adding the row touches only its non-zeros. Dense rows touch every feature anyway, so they use
//! the plain form, whose differences cannot cancel. There `g_k` only keeps cosine units at length 1.

use std::ops::Range;

use fearless_simd::{Simd, prelude::*};

use super::Steps;
use super::ledger::{Clock, Page};
use crate::codebook::{Metric, inverse_length, line_mut, scale_line};
use crate::products::{partial_norms, sparse_dots, sum_terms};
use crate::rows::{Entry, Lists, Row};
use crate::simd::{GROUP, Real, lanes, load, minimum, next_within, splat};

pub struct Share<'a, T> {
    page: Page<'a, T>,
    /// The units that are not padding.
    units: usize,
    cosine: bool,
    rescaling: bool,
    /// A smaller scale could make `z_k . x` overflow.
    least_safe_scale: f64,

    dense_row: Vec<T>,
    /// The row's values, then its missing features.
    row: Lists<T>,
    entries: Vec<Entry<T>>,
    row_norm: f64,

    /// `|x - w_k|^2` over the features that the row has.
    squared: Vec<T>,
    /// `|z_k|^2` over the others.
    absent: Vec<T>,
    angles: Vec<T>,
    /// `b_k`, and then the factor of `x` in the stored weights.
    pulls: Vec<T>,
    /// The first units of the groups that move in this step.
    moving: Vec<usize>,
    /// The plain form takes this share off the stored weights. While measuring, it holds `-g_k`.
    shrink: Vec<T>,
    /// What the stored weights of a missing feature are multiplied by, to stay as they are.
    hold: Vec<f64>,
}

impl<'a, T: Real> Share<'a, T> {
    pub fn new(page: Page<'a, T>, steps: &Steps<T>) -> Self {
        let zeros = || vec![T::ZERO; page.scales.len()];
        let headroom = (steps.largest_norm.max(1.0) / T::HUGE).max(1e-140);
        Self {
            units: (steps.topology.rows * steps.topology.cols)
                .saturating_sub(page.first_unit)
                .min(page.scales.len()),
            cosine: steps.metric == Metric::Cosine,
            rescaling: steps.rows.mostly_zero,
            // Missing features are squared as stored, which halves the range that scales may use.
            least_safe_scale: if steps.has_missing { headroom.sqrt() } else { headroom },
            dense_row: vec![T::ZERO; if steps.rows.mostly_zero { 0 } else { steps.rows.width }],
            row: Lists::default(),
            entries: Vec::new(),
            row_norm: 0.0,
            squared: zeros(),
            absent: zeros(),
            angles: zeros(),
            pulls: zeros(),
            moving: Vec::new(),
            shrink: zeros(),
            hold: vec![1.0; page.scales.len()],
            page,
        }
    }

    pub fn into_clock(self) -> Clock {
        self.page.clock
    }

    /// Takes the next row. Returns false for a row with no direction, which trains nothing.
    #[inline(always)]
    pub fn load(&mut self, row: Row<T>) -> bool {
        self.row.clear();
        if self.rescaling {
            self.row.push_nonzero(row);
        } else {
            row.write_dense(&mut self.dense_row);
            self.row.push(Row::Dense(&self.dense_row), |value| !value.is_missing());
        }
        self.row.push_missing(row);
        self.entries.clear();
        self.entries.extend_from_slice(self.row.get(0));
        self.row_norm = row.squared_length();
        if self.cosine && self.row_norm > 0.0 {
            let scale = inverse_length(std::mem::replace(&mut self.row_norm, 1.0));
            self.entries.iter_mut().for_each(|entry| entry.value = T::of(entry.value.wide() * scale));
        }
        !self.cosine || self.row_norm > 0.0
    }

    /// The measure to the nearest unit of this share, and that unit.
    #[inline(always)]
    pub fn measure<S: Simd>(&mut self, simd: S) -> (f64, usize) {
        let missing = self.row.get(1);
        if self.rescaling {
            self.page.refresh_if_due(self.entries.len());
            for entry in self.entries.iter().chain(missing) {
                self.page.pay(entry.index as usize);
            }
        }
        let weights = self.page.weights.view();
        let row = std::iter::once(&self.entries[..]);
        if self.rescaling || self.cosine {
            partial_norms(simd, &weights, &[], std::iter::once(missing), &mut self.absent);
        }
        if self.rescaling {
            sparse_dots(simd, &weights, row, &mut self.squared);
            let units = self.page.scales.iter().zip(&*self.page.norms).zip(&self.absent);
            for (dot, ((g, norm), absent)) in self.squared.iter_mut().zip(units) {
                *dot = T::of(self.row_norm + norm - g * (2.0 * dot.wide() + g * absent.wide()));
            }
        } else if self.cosine {
            self.shrink.iter_mut().zip(&*self.page.scales).for_each(|(out, g)| *out = T::of(-g));
            sum_terms(
                simd,
                &weights,
                row,
                &mut self.squared,
                #[inline(always)]
                |entry, unit, stored, sum| {
                    let difference = stored.mul_add(load(simd, &self.shrink, unit), entry.value);
                    difference.mul_add(difference, sum)
                },
            );
        } else {
            sum_terms(
                simd,
                &weights,
                row,
                &mut self.squared,
                #[inline(always)]
                |entry, _, weight, sum| {
                    let difference = weight - entry.value;
                    difference.mul_add(difference, sum)
                },
            );
        }
        if self.cosine {
            self.measure_angles();
        }
        let measures = if self.cosine { &mut self.angles } else { &mut self.squared };
        measures[self.units..].fill(T::INFINITY);
        let least = minimum(simd, measures);
        let unit = next_within(simd, measures, 0, least).unwrap_or(0);
        measures[self.units..].fill(T::ZERO);
        (least.wide(), self.page.first_unit + unit)
    }

    /// `1 - cos` from `|x - w|^2`, where `|x| = 1`.
    #[inline(always)]
    fn measure_angles(&mut self) {
        let units = self.angles.iter_mut().zip(&self.squared).zip(&*self.page.norms);
        if self.row.get(1).is_empty() {
            return units.for_each(|((angle, &squared), &norm)| {
                *angle = T::of(if norm > 0.0 { 0.5 * squared.wide() } else { 1.0 })
            });
        }
        for (((angle, squared), norm), (g, absent)) in units.zip(self.page.scales.iter().zip(&self.absent)) {
            let present = norm - g * g * absent.wide();
            let scale = if present > 16.0 * T::ROUNDOFF { inverse_length(present) } else { 0.0 };
            *angle = T::of(1.0 - 0.5 * (1.0 + present - squared.wide()) * scale);
        }
    }

    #[inline(always)]
    pub fn least_scale<S: Simd>(&self, simd: S) -> f64 {
        if self.rescaling { minimum(simd, self.page.scales) } else { 1.0 }
    }

    /// Moves the units by the `b_k` that `write_pulls` gives, none of which is above `rate`.
    /// `least_scale` is over all shares, so that eras do not depend on how units were split.
    #[inline(always)]
    pub fn pull<S: Simd>(
        &mut self,
        simd: S,
        rate: f64,
        least_scale: f64,
        write_pulls: impl FnOnce(Range<usize>, &mut [T]),
    ) {
        self.pulls.fill(T::ZERO);
        write_pulls(self.page.first_unit..self.page.first_unit + self.units, &mut self.pulls);
        let has_missing = !self.row.get(1).is_empty();
        let new_era = self.rescaling && least_scale * (1.0 - T::of(rate).wide()) < self.least_safe_scale;
        self.moving.clear();
        for (group, pulls) in self.pulls.as_chunks::<GROUP>().0.iter().enumerate() {
            if new_era || pulls.iter().fold(false, |any, &pull| any | (pull != T::ZERO)) {
                self.moving.push(group * GROUP);
            }
        }
        if !self.rescaling && !self.cosine {
            self.shrink.copy_from_slice(&self.pulls);
            return self.blend_row(simd);
        }
        self.shrink_units(new_era);
        if self.rescaling {
            self.add_row(simd);
        } else {
            self.blend_row(simd);
        }
        if has_missing {
            self.hold_missing();
        }
        if self.cosine {
            self.normalize();
        }
    }

    /// Multiplies the moving units by `1 - b`, and gives them the norms that they will have.
    #[inline(always)]
    fn shrink_units(&mut self, new_era: bool) {
        for &first in &self.moving {
            let (scales, norms) = (group_mut(self.page.scales, first), group_mut(self.page.norms, first));
            let (pulls, hold) = (group_mut(&mut self.pulls, first), group_mut(&mut self.hold, first));
            let (squared, absent) =
                (*group_mut(&mut self.squared, first), *group_mut(&mut self.absent, first));
            for lane in 0..GROUP {
                let (b, g) = (pulls[lane].wide(), scales[lane]);
                let present = norms[lane] - g * g * absent[lane].wide();
                norms[lane] += b * (self.row_norm - present - (1.0 - b) * squared[lane].wide());
                (hold[lane], scales[lane]) = (g, g * (1.0 - b));
            }
            if !self.rescaling {
                let shrink = group_mut(&mut self.shrink, first);
                (0..GROUP).for_each(|lane| shrink[lane] = T::of(1.0 - scales[lane]));
                scales.fill(1.0);
            } else if !new_era {
                for lane in 0..GROUP {
                    let inverse = 1.0 / scales[lane];
                    (pulls[lane], hold[lane]) = (T::of(pulls[lane].wide() * inverse), hold[lane] * inverse);
                }
            }
        }
        if new_era {
            self.page.begin_era();
            for entry in &self.entries {
                self.page.pay(entry.index as usize);
            }
        }
    }

    /// `z <- z + (b / g) x`.
    #[inline(always)]
    fn add_row<S: Simd>(&mut self, simd: S) {
        let (lanes, pulls, moving) = (lanes::<T, S>(), &self.pulls[..], &self.moving[..]);
        for entry in &self.entries {
            let line = line_mut(&mut self.page.weights, entry.index as usize);
            for &first in moving {
                for (stored, pull) in group_mut(line, first)
                    .chunks_exact_mut(lanes)
                    .zip(pulls[first..first + GROUP].chunks_exact(lanes))
                {
                    load(simd, pull, 0).mul_add(entry.value, load(simd, stored, 0)).store_slice(stored);
                }
            }
        }
    }

    /// `w <- (w - b w) + b x`, which is exact both for `b = 0` and for `b = 1`.
    #[inline(always)]
    fn blend_row<S: Simd>(&mut self, simd: S) {
        let (lanes, pulls, shrink, moving) =
            (lanes::<T, S>(), &self.pulls[..], &self.shrink[..], &self.moving[..]);
        let (zero, negligible) = (splat(simd, T::ZERO), splat(simd, T::of(T::NEGLIGIBLE)));
        for entry in &self.entries {
            let line = line_mut(&mut self.page.weights, entry.index as usize);
            for &first in moving {
                for (v, stored) in group_mut(line, first).chunks_exact_mut(lanes).enumerate() {
                    let old = load(simd, stored, 0);
                    let kept = (-old).mul_add(load(simd, shrink, first + v * lanes), old);
                    let new = load(simd, pulls, first + v * lanes).mul_add(entry.value, kept);
                    new.abs().simd_lt(negligible).select(zero, new).store_slice(stored);
                }
            }
        }
    }

    #[inline(always)]
    fn hold_missing(&mut self) {
        for entry in self.row.get(1) {
            self.page.waive(entry.index as usize);
            let line = line_mut(&mut self.page.weights, entry.index as usize);
            for &first in &self.moving {
                scale_line(group_mut(line, first), &self.hold[first..first + GROUP]);
            }
        }
    }

    #[inline(always)]
    fn normalize(&mut self) {
        for &first in &self.moving {
            for (scale, norm) in
                group_mut(self.page.scales, first).iter_mut().zip(group_mut(self.page.norms, first))
            {
                // A unit that the row has just cancelled is left with no direction.
                let alive = *norm > 16.0 * T::ROUNDOFF;
                (*scale, *norm) = if alive { (*scale / norm.sqrt(), 1.0) } else { (*scale, 0.0) };
            }
        }
    }
}

#[inline(always)]
fn group_mut<T>(values: &mut [T], first: usize) -> &mut [T; GROUP] {
    values[first..].first_chunk_mut().expect("units are padded to whole groups")
}
