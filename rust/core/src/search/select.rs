//! Picks a row's nearest units from the screen's estimates. The lowest index wins a tie.

use fearless_simd::Simd;

use super::Query;
use super::dots::Multiplier;
use super::exact::Exact;
use super::screen::Estimates;
use crate::metric::{Metric, Share};
use crate::simd::{GROUP, Real, next_within};

struct Candidate {
    unit: usize,
    share: Share,
    /// What units are ranked by: first a lower bound, then the exact value.
    key: f64,
    measure: f64,
}

/// The screen cannot tell many units apart. Those that are wanted have measures up to `limit`.
pub struct Crowd {
    pub limit: f64,
}

pub struct Selector<'a> {
    query: &'a Query<'a>,
    metric: Metric,
    norms: &'a [f64],
    candidates: Vec<Candidate>,
    minima: Vec<f64>,
}

impl<'a> Selector<'a> {
    pub fn new<T>(query: &'a Query<'a>, source: &Multiplier<'a, T>) -> Self {
        Self {
            query,
            metric: source.metric,
            norms: &source.norms.squared,
            candidates: Vec::new(),
            minima: Vec::new(),
        }
    }

    /// Writes the nearest of the units on the shortlist.
    #[inline(always)]
    pub fn select<T: Real>(
        &mut self,
        estimates: &Estimates<T>,
        exact: &mut Exact<T>,
        units: &mut [i64],
        distances: &mut [f64],
    ) {
        if !self.query.exact_distances && self.estimates_suffice(estimates) {
            return self.write(units, distances);
        }
        for candidate in &mut self.candidates {
            candidate.measure = exact.measure(candidate.unit, estimates.rare);
            candidate.key = self.metric.without(candidate.share, candidate.measure);
            // No later unit can do better, and a row that has units to itself ties with them all.
            if candidate.key == 0.0 && self.query.count == 1 {
                (units[0], distances[0]) = (candidate.unit as i64, 0.0);
                return;
            }
        }
        self.candidates.sort_by(|a, b| a.key.total_cmp(&b.key));
        self.write(units, distances);
    }

    #[inline(always)]
    fn write(&self, units: &mut [i64], distances: &mut [f64]) {
        for ((unit, out), candidate) in units.iter_mut().zip(distances).zip(&self.candidates) {
            (*unit, *out) = (candidate.unit as i64, self.metric.distance(candidate.measure));
        }
    }

    /// Whether the winner is beyond doubt, and the estimates may be given out. If so, the
    /// candidates are left in order.
    #[inline(always)]
    fn estimates_suffice<T: Real>(&mut self, estimates: &Estimates<T>) -> bool {
        if self.query.count == 1 {
            return matches!(&self.candidates[..], [only] if estimates.may_report(only.measure));
        }
        self.candidates.sort_unstable_by(|a, b| a.measure.total_cmp(&b.measure).then(a.unit.cmp(&b.unit)));
        let [first, second, ..] = &self.candidates[..] else { return false };
        let suffice =
            estimates.is_close(first.measure) && estimates.at_most(estimates.scores[first.unit]) < second.key;
        if !suffice {
            self.candidates.sort_unstable_by_key(|candidate| candidate.unit);
        }
        suffice
    }

    #[inline(always)]
    fn share(&self, row: usize, unit: usize) -> Share {
        let fraction = self.query.leave_one_out.as_ref().map_or(0.0, |last| last.fraction(row, unit));
        let needs_length = fraction > 0.0 && self.metric.has_unit_length();
        Share { fraction, unit_length: if needs_length { self.norms[unit].sqrt() } else { 0.0 } }
    }

    /// Lists, in index order, every unit that the estimates cannot rule out. Gives up if more than
    /// `crowd` of them cannot be told from the last that is wanted.
    #[inline(always)]
    pub fn shortlist<T: Real, S: Simd>(
        &mut self,
        simd: S,
        row: usize,
        estimates: &Estimates<T>,
        crowd: usize,
    ) -> Option<Crowd> {
        let single = self.query.count == 1;
        let last = if single { estimates.least } else { self.enough(estimates.scores) };
        let mut limit = estimates.at_most(last);
        if self.query.leave_one_out.is_some() {
            let nearest = next_within(simd, estimates.scores, 0, estimates.least).unwrap_or(0);
            limit = self.metric.most_without(self.share(row, nearest), limit);
        }
        self.candidates.clear();
        let mut next = 0;
        while let Some(unit) = estimates.next_within(simd, next, limit) {
            if self.candidates.len() == crowd && estimates.count_just_above(last) > crowd {
                return Some(Crowd { limit });
            }
            let (score, share) = (estimates.scores[unit], self.share(row, unit));
            let key = self.metric.least_without(share, estimates.at_least(score));
            self.candidates.push(Candidate { unit, share, key, measure: estimates.measure(score) });
            if single {
                limit = limit.min(self.metric.most_without(share, estimates.at_most(score)));
            }
            next = unit + 1;
        }
        if !single {
            self.minima.clear();
            self.minima.extend(self.candidates.iter().map(|found| estimates.scores[found.unit].wide()));
            limit = estimates.at_most(T::of(self.last_wanted()));
        }
        self.candidates.retain(|candidate| candidate.key <= limit);
        None
    }

    /// A score that at least `count` units reach.
    #[inline(always)]
    fn enough<T: Real>(&mut self, scores: &[T]) -> T {
        self.minima.clear();
        if self.query.count <= GROUP {
            let mut least = [T::INFINITY; GROUP];
            for group in scores.as_chunks::<GROUP>().0 {
                for (least, &score) in least.iter_mut().zip(group) {
                    *least = if score < *least { score } else { *least };
                }
            }
            self.minima.extend(least.map(T::wide));
        } else {
            self.minima.extend(scores.iter().map(|score| score.wide()));
        }
        T::of(self.last_wanted())
    }

    fn last_wanted(&mut self) -> f64 {
        *self.minima.select_nth_unstable_by(self.query.count - 1, f64::total_cmp).1
    }
}
