//! How far each unit moves in a step: `b_k`, from the row's distances to the units.

use fearless_simd::Simd;

use super::Steps;
use crate::metric::Metric;
use crate::neighborhood::{Neighborhood, Topology};
use crate::simd::{GROUP, Real, minimum, next_within};
use crate::table::{Buffer, filled};

#[derive(Clone, Copy)]
pub enum Rule<'a> {
    /// By nearness to the winner on a grid, with a radius for each step.
    Map(Topology, &'a [f64]),
    /// By `1 / q^2` for rank `q`, for this many ranks.
    Ranks(usize),
}

pub struct Puller<'a, T> {
    steps: &'a Steps<'a, T>,
    neighborhood: Option<Neighborhood>,
    ranked: Vec<usize>,
    /// Filled by the caller before each step: squared distances, or `1 - cos`.
    pub measures: Buffer<T>,
    /// The first units of the groups that move in this step.
    pub moving: Vec<usize>,
    /// The sum of the distances from the rows to their winners so far.
    pub error: f64,
}

impl<'a, T: Real> Puller<'a, T> {
    pub fn new(steps: &'a Steps<'a, T>) -> Self {
        let measures = filled(steps.units.next_multiple_of(GROUP), T::ZERO);
        Self { steps, neighborhood: None, ranked: Vec::new(), measures, moving: Vec::new(), error: 0.0 }
    }

    pub fn metric(&self) -> Metric {
        self.steps.metric
    }

    /// Lists the `count` nearest units. Ties rank by index.
    #[inline(always)]
    fn rank<S: Simd>(&mut self, simd: S, count: usize) {
        self.ranked.clear();
        if count > 8 {
            self.ranked.extend(0..self.steps.units);
            let nearer = |a: &usize, b: &usize| {
                self.measures[*a].wide().total_cmp(&self.measures[*b].wide()).then(a.cmp(b))
            };
            self.ranked.select_nth_unstable_by(count - 1, nearer);
            self.ranked.truncate(count);
            return self.ranked.sort_unstable_by(nearer);
        }
        for _ in 0..count {
            let unit = next_within(simd, &self.measures, 0, minimum(simd, &self.measures)).unwrap_or(0);
            self.measures[unit] = T::INFINITY;
            self.ranked.push(unit);
        }
    }

    #[inline(always)]
    pub fn write_pulls<S: Simd>(&mut self, simd: S, step: usize, pulls: &mut [T]) {
        self.measures[self.steps.units..].fill(T::INFINITY);
        let (least, rate) = (minimum(simd, &self.measures), self.steps.rates[step]);
        self.error += self.steps.metric.distance(least.wide());
        pulls.fill(T::ZERO);
        match self.steps.rule {
            Rule::Map(topology, radii) => {
                let neighborhood = self.neighborhood.get_or_insert_with(|| Neighborhood::new(topology, 0.0));
                neighborhood.set_radius(radii[step]);
                neighborhood.write_pulls(
                    next_within(simd, &self.measures, 0, least).unwrap_or(0),
                    rate,
                    pulls,
                );
            }
            Rule::Ranks(count) => {
                self.rank(simd, count.min(self.steps.units));
                for (rank, &unit) in (1..).zip(&self.ranked) {
                    pulls[unit] = T::flushed(rate / f64::from(rank).powi(2));
                }
            }
        }
        self.moving.clear();
        for (group, pulls) in pulls.as_chunks::<GROUP>().0.iter().enumerate() {
            if pulls.iter().fold(false, |any, &pull| any | (pull != T::ZERO)) {
                self.moving.push(group * GROUP);
            }
        }
    }
}
