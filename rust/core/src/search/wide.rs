//! A second screen, in `f64`, for a row that the first leaves with a crowd of units in doubt.
//!
//! That happens where rows are long beside their distances: a column of years, or groups far
//! apart. Only the groups of units in doubt are multiplied again.

use fearless_simd::{Simd, prelude::*};

use super::bounds;
use super::dots::RowFacts;
use super::screen::{Estimates, Screen};
use crate::rows::{Entry, Row};
use crate::simd::{GROUP, Real, lanes, load, minimum};
use crate::table::{Buffer, View, filled, slice_at};

/// This many features share one load and store of the sums.
const FEATURES_AT_ONCE: usize = 4;

/// One thread's space.
pub struct WideScreen<'a, T> {
    screen: &'a Screen<'a, T>,
    base: Vec<f64>,
    gain: Vec<f64>,
    /// The first unit of each group in doubt.
    groups: Vec<usize>,
    /// The row less the origin, and the origin where the row has gaps, by written place.
    present: Vec<Entry<f64>>,
    missing: Vec<Entry<f64>>,
    dense: Vec<T>,
    dots: Buffer<f64>,
    absent: Buffer<f64>,
    measures: Buffer<T>,
}

impl<'a, T: Real> WideScreen<'a, T> {
    pub fn new(screen: &'a Screen<'a, T>) -> Self {
        let padded = screen.source.written.ncols();
        let (base, gain) = (0..padded).map(|unit| screen.wide_terms(unit)).unzip();
        Self {
            screen,
            base,
            gain,
            groups: Vec::new(),
            present: Vec::new(),
            missing: Vec::new(),
            dense: Vec::new(),
            dots: filled(padded, 0.0),
            absent: filled(padded, 0.0),
            measures: filled(padded, T::INFINITY),
        }
    }

    /// Closer estimates for the units whose measure may be at most `limit`. Others may be infinite.
    #[inline(always)]
    pub fn estimates<'b, S: Simd>(
        &'b mut self,
        simd: S,
        row: usize,
        rough: &Estimates<'b, T>,
        limit: f64,
    ) -> Estimates<'b, T> {
        let (source, extent, rare) = (&self.screen.source, &self.screen.plain_extent, rough.rare);
        self.groups.clear();
        let highest = rough.highest_score(limit);
        for (group, scores) in rough.scores.as_chunks::<GROUP>().0.iter().enumerate() {
            if scores.iter().fold(false, |any, &score| any | (score <= highest)) {
                self.groups.push(group * GROUP);
            }
        }
        let facts = self.take_row(source.rows.get(row));
        let missing = self.missing.len() + usize::from(!rare.absent.is_empty());

        start_from(rare.dots, &mut self.dots);
        add_products(simd, &source.written, &self.groups, &self.present, &mut self.dots);
        if missing > 0 {
            start_from(rare.absent, &mut self.absent);
            add_squared_gaps(&source.written, &self.groups, &self.missing, &mut self.absent);
        }
        let mut missing_size = 0.0f64;
        for &first in &self.groups {
            let units = first..first + GROUP;
            let (scores, gains) = (&mut self.dots[units.clone()], &self.gain[units.clone()]);
            for ((score, gain), base) in scores.iter_mut().zip(gains).zip(&self.base[units.clone()]) {
                *score = base + gain * *score;
            }
            if missing > 0 {
                let size = bounds::leave_out_missing(source.metric, scores, &self.absent[units], gains);
                missing_size = missing_size.max(size);
            }
        }
        let rounding = bounds::plain_rounding::<f64>(facts.terms) + bounds::score_rounding::<f64>();
        let mut bound =
            bounds::of_row::<f64>(source.metric, extent, &facts, rounding, (missing, missing_size));
        if source.rare.is_some() {
            bound.error += bounds::rare_noise::<T>(source.metric, facts.norm + missing_size);
        }
        self.measures.fill(T::INFINITY);
        for &first in &self.groups {
            for (out, score) in self.measures[first..][..GROUP].iter_mut().zip(&self.dots[first..][..GROUP]) {
                *out = T::of(bound.offset + bound.scale * score);
            }
        }
        Estimates {
            scores: &self.measures,
            least: minimum(simd, &self.measures),
            rare,
            bound: bounds::of_rounded_measures::<T>(bound),
            inverse_scale: 1.0,
            suits_precision: true,
        }
    }

    #[inline(always)]
    fn take_row<'b>(&'b mut self, mut row: Row<'b, T>) -> RowFacts {
        let source = &self.screen.source;
        let (origin, index) = (&source.norms.origin, source.rare.map(|rare| rare.index));
        if !origin.is_empty() {
            self.dense.resize(origin.len(), T::ZERO);
            row.write_dense(&mut self.dense);
            row = Row::Dense(&self.dense);
        }
        let (mut norm, mut dot_with_origin) = (0.0, 0.0);
        self.present.clear();
        self.missing.clear();
        row.for_stored(|feature, value| {
            let center = origin.get(feature).map_or(0.0, |center| center.wide());
            let offset = value.wide() - center;
            if offset.is_nonzero() {
                norm += offset * offset;
                dot_with_origin += offset * center;
            }
            if offset != 0.0 && !index.is_some_and(|index| index.is_rare(feature)) {
                let index = index.map_or(feature as u32, |index| index.place(feature as u32));
                if value.is_missing() {
                    self.missing.push(Entry { index, value: center });
                } else {
                    self.present.push(Entry { index, value: offset });
                }
            }
        });
        RowFacts { terms: self.present.len(), norm, dot_with_origin, ..RowFacts::default() }
    }
}

/// Starts each unit's sum from its part in the rare features, if there is one.
#[inline(always)]
fn start_from(rare: &[f64], sums: &mut [f64]) {
    sums[..rare.len()].copy_from_slice(rare);
    sums[rare.len()..].fill(0.0);
}

#[inline(always)]
fn add_products<T: Real, S: Simd>(
    simd: S,
    weights: &View<T>,
    groups: &[usize],
    entries: &[Entry<f64>],
    sums: &mut [f64],
) {
    let lanes = lanes::<f64, S>();
    for few in entries.chunks(FEATURES_AT_ONCE) {
        let mut terms = [(0.0, slice_at(weights, few[0].index as usize)); FEATURES_AT_ONCE];
        for (term, entry) in terms.iter_mut().zip(few) {
            *term = (entry.value, slice_at(weights, entry.index as usize));
        }
        for &first in groups {
            let own = &mut sums[first..first + GROUP];
            let mut group = [0.0; GROUP];
            group.copy_from_slice(own);
            for (value, run) in terms {
                let mut wide = [0.0; GROUP];
                for (wide, weight) in wide.iter_mut().zip(&run[first..first + GROUP]) {
                    *wide = weight.wide();
                }
                for at in (0..GROUP / lanes).map(|vector| vector * lanes) {
                    let sum = load::<f64, S>(simd, &wide, at).mul_add(value, load(simd, &group, at));
                    sum.store_slice(&mut group[at..at + lanes]);
                }
            }
            own.copy_from_slice(&group);
        }
    }
}

#[inline(always)]
fn add_squared_gaps<T: Real>(weights: &View<T>, groups: &[usize], entries: &[Entry<f64>], sums: &mut [f64]) {
    for entry in entries {
        let run = slice_at(weights, entry.index as usize);
        for &first in groups {
            for (sum, weight) in sums[first..][..GROUP].iter_mut().zip(&run[first..][..GROUP]) {
                *sum += (weight.wide() - entry.value).powi(2);
            }
        }
    }
}
