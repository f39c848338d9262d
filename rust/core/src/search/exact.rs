//! Measures in `f64`, from differences. A group of units shares its cache lines, so all of them
//! are measured for the price of one.

use super::dots::{Multiplier, RarePart};
use crate::codebook::UnitWeights;
use crate::metric::{Metric, PairSums};
use crate::rows::{Entry, Lists, Row, squared_length};
use crate::simd::{GROUP, Real, prefetch};
use crate::table::slice_at;

/// Below this share of a norm, what is left after a subtraction from it is mostly rounding.
pub(super) const CANCELLED: f64 = 1e-9;
/// How many non-zeros ahead their weights are fetched.
const LOOKAHEAD: usize = 16;

/// Which features a pass over a group visits.
#[derive(Clone, Copy, PartialEq)]
enum Visit {
    Nonzeros,
    Everything,
}

pub struct Exact<'a, T> {
    source: &'a Multiplier<'a, T>,
    row: usize,
    /// The row's [`Metric::scale`], once it is needed.
    row_scale: Option<f64>,
    /// For each kind of [`Visit`]: the last group, and its sums. Both are kept, so that equal units
    /// are measured in the same way, whichever came between them.
    known: [Option<usize>; 2],
    group_sums: [[PairSums; GROUP]; 2],
    /// The row's stored values, NaN too: in the written features, and then in the rare ones.
    nonzero: Lists<T>,
    dense: Vec<T>,
    unit_weights: Option<UnitWeights<'a, T>>,
}

impl<'a, T: Real> Exact<'a, T> {
    pub fn new(source: &'a Multiplier<'a, T>) -> Self {
        Self {
            source,
            row: 0,
            row_scale: None,
            known: [None; 2],
            group_sums: [[PairSums::default(); GROUP]; 2],
            nonzero: Lists::default(),
            dense: Vec::new(),
            unit_weights: None,
        }
    }

    #[inline(always)]
    pub fn start(&mut self, row: usize) {
        (self.row, self.row_scale, self.known) = (row, None, [None; 2]);
        self.nonzero.clear();
        self.dense.clear();
    }

    /// The measure from the current row to `unit`.
    #[inline(always)]
    pub fn measure(&mut self, unit: usize, rare_part: RarePart) -> f64 {
        let (source, metric) = (self.source, self.source.metric);
        let row = source.rows.get(self.row);
        let row_scale = *self.row_scale.get_or_insert_with(|| metric.scale(|| row.squared_length()));
        if let Some(by_units) = source.copy_by_units() {
            return metric.measure(self.sums_with_unit(by_units.row(unit)), row_scale);
        }
        let (group, lane) = (unit / GROUP, unit % GROUP);
        if source.rows.mostly_zero {
            self.visit_group(group, Visit::Nonzeros, rare_part);
            let sums = self.group_sums[Visit::Nonzeros as usize][lane];
            if metric.difference(sums) >= CANCELLED * source.norms.squared[unit] {
                let measure = metric.measure(sums, row_scale);
                return if source.rare.is_some() { without_noise::<T>(metric, measure) } else { measure };
            }
        }
        if let Some(rare) = source.rare {
            let weights = self.unit_weights.get_or_insert_with(|| UnitWeights::new(rare)).of(unit);
            return metric.measure(sums_with_sparse_unit(metric, row, weights), row_scale);
        }
        self.visit_group(group, Visit::Everything, rare_part);
        metric.measure(self.group_sums[Visit::Everything as usize][lane], row_scale)
    }

    /// For one unit whose weights lie side by side, padded with zeros to whole groups.
    #[inline(always)]
    fn sums_with_unit(&mut self, weights: &[T]) -> PairSums {
        let Multiplier { rows, metric, .. } = *self.source;
        if self.dense.is_empty() {
            self.dense.resize(weights.len(), T::ZERO);
            rows.get(self.row).write_dense(&mut self.dense[..rows.width]);
        }
        let (mut terms, mut covered) = ([0.0; GROUP], [0.0; GROUP]);
        for (values, weights) in self.dense.as_chunks::<GROUP>().0.iter().zip(weights.as_chunks::<GROUP>().0)
        {
            for lane in 0..GROUP {
                let (x, w) = (values[lane].wide(), weights[lane].wide());
                let (x, w) = if x.is_nan() { (0.0, 0.0) } else { (x, w) };
                terms[lane] += metric.term(x, w);
                covered[lane] += if metric.sums_squared_differences() { 0.0 } else { w * w };
            }
        }
        PairSums { terms: terms.iter().sum(), covered: covered.iter().sum(), unvisited: 0.0 }
    }

    #[inline(always)]
    fn visit_group(&mut self, group: usize, visit: Visit, rare_part: RarePart) {
        if self.known[visit as usize].replace(group) == Some(group) {
            return;
        }
        let Multiplier { rows, metric, written, norms, .. } = self.source;
        let (row, metric, mut sums) = (rows.get(self.row), *metric, GroupSums::default());
        let weights = |place| &slice_at(written, place).as_chunks::<GROUP>().0[group];
        if visit == Visit::Everything {
            let values = if let Row::Dense(values) = row {
                values
            } else {
                self.dense.resize(rows.width, T::ZERO);
                row.write_dense(&mut self.dense);
                &self.dense
            };
            for (feature, &value) in values.iter().enumerate() {
                sums.add(metric, value, weights(feature));
            }
        } else {
            self.list_nonzeros();
            let mut upcoming = self.nonzero.get(0).iter().skip(LOOKAHEAD);
            for entry in self.nonzero.get(0) {
                upcoming.next().inspect(|next| prefetch(weights(next.index as usize)));
                sums.add(metric, entry.value, weights(entry.index as usize));
            }
            let rare_norm = squared_length(self.nonzero.get(1));
            for (terms, &dot) in sums.terms.iter_mut().zip(rare_part.dots.iter().skip(group * GROUP)) {
                *terms += metric.terms_from_product(rare_norm, dot);
            }
            for (missing, absent) in sums.missing.iter_mut().zip(rare_part.absent.iter().skip(group * GROUP))
            {
                *missing += absent;
            }
        }
        for (lane, norm) in norms.squared.as_chunks::<GROUP>().0[group].iter().enumerate() {
            let covered =
                if visit == Visit::Everything { sums.present[lane] } else { norm - sums.missing[lane] };
            self.group_sums[visit as usize][lane] =
                PairSums { terms: sums.terms[lane], covered, unvisited: covered - sums.present[lane] };
        }
    }

    #[inline(always)]
    fn list_nonzeros(&mut self) {
        if !self.nonzero.is_empty() {
            return;
        }
        let (row, index) = (self.source.rows.get(self.row), self.source.rare.map(|rare| rare.index));
        let is_rare = |feature| index.is_some_and(|index| index.is_rare(feature));
        self.nonzero.push(row, |feature, value| (value != T::ZERO) & !is_rare(feature));
        if let Some(index) = index {
            self.nonzero.last_mut().iter_mut().for_each(|entry| entry.index = index.place(entry.index));
        }
        self.nonzero.push(row, |feature, value| value.is_nonzero() & is_rare(feature));
    }
}

/// Units that the same rows reach have the same `f32` weights, but their products with the sums
/// differ in the last bits of an `f64`. Dropping those bits lets the lowest of them win the tie.
#[inline(always)]
fn without_noise<T: Real>(metric: Metric, measure: f64) -> f64 {
    let size = if metric.has_unit_length() { 1.0 } else { measure };
    let shift = if size_of::<T>() == 4 { 16_384.0 * size } else { 0.0 };
    (measure + shift) - shift
}

fn sums_with_sparse_unit<T: Real>(metric: Metric, row: Row<T>, weights: &[Entry<T>]) -> PairSums {
    let (mut sums, mut weights) = (PairSums::default(), weights.iter().peekable());
    let mut add = |x: f64, w: f64| {
        if !x.is_nan() {
            sums.terms += metric.term(x, w);
            sums.covered += w * w;
        }
    };
    row.for_stored(|feature, value| {
        while let Some(earlier) = weights.next_if(|weight| (weight.index as usize) < feature) {
            add(0.0, earlier.value.wide());
        }
        let own = weights.next_if(|weight| weight.index as usize == feature);
        add(value.wide(), own.map_or(0.0, |weight| weight.value.wide()));
    });
    weights.for_each(|later| add(0.0, later.value.wide()));
    sums
}

#[derive(Default)]
struct GroupSums {
    terms: [f64; GROUP],
    /// Squared weights, by whether the row has the feature.
    present: [f64; GROUP],
    missing: [f64; GROUP],
}

impl GroupSums {
    #[inline(always)]
    fn add<T: Real>(&mut self, metric: Metric, value: T, weights: &[T; GROUP]) {
        let x = value.wide();
        for (lane, weight) in weights.iter().enumerate() {
            let w = weight.wide();
            if x.is_nan() {
                self.missing[lane] += w * w;
            } else {
                self.present[lane] += w * w;
                self.terms[lane] += metric.term(x, w);
            }
        }
    }
}
