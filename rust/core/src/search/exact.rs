//! Distances in `f64`, from differences. A group of units shares its cache lines, so all of
//! them are measured for the price of one.

use super::dots::Multiplier;
use crate::codebook::{Metric, inverse_length, line};
use crate::rows::{Lists, Row};
use crate::simd::{GROUP, Real, prefetch};

/// Below this share of a norm, what is left after a subtraction from it is mostly rounding.
const CANCELLED: f64 = 1e-9;

pub struct Exact<'a, T> {
    source: &'a Multiplier<'a, T>,
    row: usize,
    /// The group whose `measures` are known, and whether every feature was visited for them.
    known: Option<(usize, bool)>,
    measures: [f64; GROUP],
    /// The norm of each unit over the features that the row does not miss.
    covered: [f64; GROUP],
    nonzero: Lists<T>,
    dense: Vec<T>,
    row_scale: f64,
}

impl<'a, T: Real> Exact<'a, T> {
    pub fn new(source: &'a Multiplier<'a, T>) -> Self {
        let (measures, covered) = ([0.0; GROUP], [0.0; GROUP]);
        Self {
            source,
            row: 0,
            known: None,
            measures,
            covered,
            nonzero: Lists::default(),
            dense: Vec::new(),
            row_scale: 0.0,
        }
    }

    #[inline(always)]
    pub fn start(&mut self, row: usize) {
        (self.row, self.known) = (row, None);
        self.nonzero.clear();
        self.dense.clear();
    }

    /// For one unit whose weights lie side by side, padded with zeros to whole groups.
    #[inline(always)]
    fn measure_alone(&mut self, weights: &[T]) -> f64 {
        let (row, metric) = (self.source.rows.get(self.row), self.source.codebook.metric);
        if self.dense.is_empty() {
            self.dense.resize(weights.len(), T::ZERO);
            row.write_dense(&mut self.dense[..self.source.rows.width]);
            self.row_scale = row_scale(metric, row);
        }
        let (mut terms, mut present) = ([0.0; GROUP], [0.0; GROUP]);
        for (values, weights) in self.dense.as_chunks::<GROUP>().0.iter().zip(weights.as_chunks::<GROUP>().0)
        {
            for lane in 0..GROUP {
                let (x, w) = (values[lane].wide(), weights[lane].wide());
                let (x, w) = if x.is_nan() { (0.0, 0.0) } else { (x, w) };
                terms[lane] += term(metric, x, w);
                present[lane] += if metric == Metric::Cosine { w * w } else { 0.0 };
            }
        }
        finish(metric, terms.iter().sum(), self.row_scale, present.iter().sum())
    }

    /// The squared Euclidean distance, or `1 - cos`, from the current row to `unit`.
    #[inline(always)]
    pub fn measure(&mut self, unit: usize, deferred_dots: &[f64]) -> f64 {
        if let Some(coarse) = self.source.coarse.as_ref().filter(|coarse| !coarse.units.is_empty()) {
            return self.measure_alone(coarse.units.line(unit));
        }
        let (group, lane) = (unit / GROUP, unit % GROUP);
        let mut everywhere = !self.source.rows.mostly_zero;
        loop {
            if self.known != Some((group, everywhere)) {
                self.measure_group(group, everywhere, deferred_dots);
            }
            if everywhere || !deferred_dots.is_empty() || !self.has_cancelled(unit) {
                return self.measures[lane];
            }
            everywhere = true;
        }
    }

    #[inline(always)]
    fn has_cancelled(&self, unit: usize) -> bool {
        let left = match self.source.codebook.metric {
            Metric::Euclidean => self.measures[unit % GROUP],
            Metric::Cosine => self.covered[unit % GROUP],
        };
        left < CANCELLED * self.source.frame.norms[unit]
    }

    #[inline(always)]
    fn measure_group(&mut self, group: usize, everywhere: bool, deferred_dots: &[f64]) {
        let Multiplier { rows, codebook, frame, .. } = self.source;
        let row = rows.get(self.row);
        let mut sums = Sums { terms: [0.0; GROUP], present: [0.0; GROUP], missing: [0.0; GROUP] };
        let weights = |feature| &line(&codebook.weights, feature).as_chunks::<GROUP>().0[group];
        if everywhere {
            let values = if let Row::Dense(values) = row {
                values
            } else {
                self.dense.resize(rows.width, T::ZERO);
                row.write_dense(&mut self.dense);
                &self.dense
            };
            for (feature, &value) in values.iter().enumerate() {
                sums.add(codebook.metric, value, weights(feature));
            }
        } else {
            if self.nonzero.is_empty() {
                let deferred =
                    |feature| codebook.frames.unwritten().is_some_and(|lines| lines.holds(feature));
                self.nonzero.push(row, |feature, value| (value != T::ZERO) & !deferred(feature));
                self.nonzero.push(row, |feature, value| (value != T::ZERO) & deferred(feature));
            }
            let mut upcoming = self.nonzero.get(0).iter().skip(16);
            for entry in self.nonzero.get(0) {
                upcoming.next().inspect(|next| prefetch(weights(next.index as usize)));
                sums.add(codebook.metric, entry.value, weights(entry.index as usize));
            }
            let apart: f64 = self.nonzero.get(1).iter().map(|entry| entry.value.wide().powi(2)).sum();
            for (term, dot) in sums.terms.iter_mut().zip(deferred_dots.iter().skip(group * GROUP)) {
                *term += if codebook.metric == Metric::Euclidean { apart - 2.0 * dot } else { *dot };
            }
        }
        let row_scale = row_scale(codebook.metric, row);
        let norms = &frame.norms.as_chunks::<GROUP>().0[group];
        for (lane, norm) in norms.iter().enumerate() {
            // Where the row is zero, the unit's own weights are the difference.
            let unvisited = if everywhere { 0.0 } else { norm - sums.missing[lane] - sums.present[lane] };
            self.covered[lane] = if everywhere { sums.present[lane] } else { norm - sums.missing[lane] };
            let rest = if codebook.metric == Metric::Euclidean { unvisited } else { 0.0 };
            self.measures[lane] =
                finish(codebook.metric, sums.terms[lane] + rest, row_scale, self.covered[lane]);
        }
        self.known = Some((group, everywhere));
    }
}

#[inline(always)]
fn row_scale<T: Real>(metric: Metric, row: Row<T>) -> f64 {
    if metric == Metric::Cosine { inverse_length(row.squared_length()) } else { 0.0 }
}

#[inline(always)]
fn term(metric: Metric, x: f64, w: f64) -> f64 {
    if metric == Metric::Euclidean { (x - w) * (x - w) } else { x * w }
}

#[inline(always)]
fn finish(metric: Metric, terms: f64, row_scale: f64, unit_norm: f64) -> f64 {
    if metric == Metric::Euclidean {
        terms
    } else {
        (1.0 - terms * row_scale * inverse_length(unit_norm)).max(0.0)
    }
}

struct Sums {
    /// Squared differences, or products for the cosine.
    terms: [f64; GROUP],
    /// Squared weights, by whether the row has the feature.
    present: [f64; GROUP],
    missing: [f64; GROUP],
}

impl Sums {
    #[inline(always)]
    fn add<T: Real>(&mut self, metric: Metric, value: T, weights: &[T; GROUP]) {
        let x = value.wide();
        for (lane, weight) in weights.iter().enumerate() {
            let w = weight.wide();
            if x.is_nan() {
                self.missing[lane] += w * w;
            } else {
                self.present[lane] += w * w;
                self.terms[lane] += term(metric, x, w);
            }
        }
    }
}
