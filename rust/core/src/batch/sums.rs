//! `s_c`: the weighted sum of the rows that each unit won, split between threads by units.

use fearless_simd::dispatch;

use crate::accumulator::Accumulator;
use crate::codebook::{Metric, add_up, inverse_length};
use crate::rows::{Row, Rows, Storage};
use crate::simd::Real;
use crate::workers::Workers;

/// A CSR matrix with one row per unit, and the weight of the rows in each.
#[derive(Default)]
pub struct UnitSums {
    pub starts: Vec<i64>,
    pub columns: Vec<i32>,
    pub values: Vec<f64>,
    pub counts: Vec<f64>,
}

impl UnitSums {
    pub(super) fn copy_of(sums: &Rows<f64>) -> Self {
        let Storage::Csr { starts, columns, values } = sums.storage else { unreachable!("sums are sparse") };
        Self {
            starts: starts.to_vec(),
            columns: columns.to_vec(),
            values: values.to_vec(),
            counts: Vec::new(),
        }
    }

    #[inline(always)]
    pub(super) fn take(&mut self, sum: &mut Accumulator) {
        sum.drain(|feature, value| {
            self.columns.push(feature as i32);
            self.values.push(value);
        });
    }

    pub(super) fn rows(&self, width: usize) -> Rows<'_, f64> {
        let storage = Storage::Csr { starts: &self.starts, columns: &self.columns, values: &self.values };
        Rows { storage, len: self.starts.len() - 1, width, mostly_zero: true }
    }
}

/// Sums of up to this many values stay in the cache, so the rows can come in their own order.
const TABLE_VALUES: usize = 50_000;

/// Each task adds a fixed stretch of rows into a table of its own.
fn sum_in_tables<T: Real, Term: Fn(T) -> f64>(
    rows: Rows<T>,
    (winners, units): (&[i64], usize),
    weigh: impl Fn(usize) -> (f64, Term) + Sync,
    workers: &Workers,
) -> UnitSums {
    let (step, pitch) = (rows.len.div_ceil(16).max(8 * units).max(1024), rows.width + 1);
    let mut tables = vec![0.0; rows.len.div_ceil(step) * units * pitch];
    workers.each(tables.chunks_mut(units * pitch).zip(winners.chunks(step)).enumerate(), || (), |(), (task, (table, winners))| {
        dispatch!(workers.level, _ => {
            for (index, &winner) in (task * step..).zip(winners) {
                let ((weight, term), line) = (weigh(index), &mut table[winner as usize * pitch..][..pitch]);
                line[rows.width] += weight;
                match rows.get(index) {
                    Row::Dense(values) => line.iter_mut().zip(values).for_each(|(sum, &value)| *sum += term(value)),
                    row => row.for_stored(|feature, value| line[feature] += term(value)),
                }
            }
        })
    });
    let mut all = UnitSums { starts: vec![0], ..UnitSums::default() };
    for line in add_up(&tables, units * pitch).chunks(pitch) {
        for (feature, &sum) in line[..rows.width].iter().enumerate().filter(|(_, sum)| **sum != 0.0) {
            all.columns.push(feature as i32);
            all.values.push(sum);
        }
        all.starts.push(all.columns.len() as i64);
        all.counts.push(line[rows.width]);
    }
    all
}

/// The rows in order of their winners, and where each unit's rows start.
fn group_by_winner(winners: &[i64], units: usize) -> (Vec<usize>, Vec<usize>) {
    let mut starts = vec![0; units + 2];
    winners.iter().for_each(|&winner| starts[winner as usize + 2] += 1);
    (2..starts.len()).for_each(|unit| starts[unit] += starts[unit - 1]);
    let mut members = vec![0; winners.len()];
    for (row, &winner) in winners.iter().enumerate() {
        members[starts[winner as usize + 1]] = row;
        starts[winner as usize + 1] += 1;
    }
    (members, starts)
}

/// Sums each unit's rows; or with `gaps`, the weight of its rows that miss each feature.
pub fn unit_sums<T: Real>(
    rows: Rows<T>,
    (winners, units): (&[i64], usize),
    sample_weights: Option<&[f64]>,
    metric: Metric,
    gaps: bool,
    workers: &Workers,
) -> UnitSums {
    let weigh = |index: usize| {
        let scale =
            if metric == Metric::Cosine { inverse_length(rows.get(index).squared_length()) } else { 1.0 };
        let weight = if scale > 0.0 { sample_weights.map_or(1.0, |all| all[index]) } else { 0.0 };
        let (if_missing, factor) = if gaps { (weight, 0.0) } else { (0.0, weight * scale) };
        (weight, move |value: T| if value.is_missing() { if_missing } else { factor * value.wide() })
    };
    if units * rows.width <= TABLE_VALUES && rows.len >= 16 * units {
        return sum_in_tables(rows, (winners, units), weigh, workers);
    }
    let (members, starts) = group_by_winner(winners, units);
    let step = units.div_ceil(8 * workers.threads);
    let mut parts: Vec<UnitSums> = (0..units.div_ceil(step)).map(|_| UnitSums::default()).collect();
    workers.each(
        parts.iter_mut().enumerate(),
        || Accumulator::new(rows.width),
        |sum, (task, part)| {
            dispatch!(workers.level, _ => {
                for unit in (task * step..units.min((task + 1) * step)).take_while(|_| !workers.is_cancelled()) {
                    let (members, mut count) = (&members[starts[unit]..starts[unit + 1]], 0.0);
                    for &index in members {
                        let (weight, term) = weigh(index);
                        sum.add(rows.get(index), term);
                        count += weight;
                    }
                    if !members.is_empty() {
                        part.take(sum);
                    }
                    part.starts.push(part.columns.len() as i64);
                    part.counts.push(count);
                }
            })
        },
    );
    let entries = parts.iter().map(|part| part.values.len()).sum();
    let (columns, values) = (Vec::with_capacity(entries), Vec::with_capacity(entries));
    let mut all = UnitSums { starts: vec![0], columns, values, counts: Vec::new() };
    for part in parts {
        all.starts.extend(part.starts.iter().map(|end| end + all.columns.len() as i64));
        all.columns.extend(part.columns);
        all.values.extend(part.values);
        all.counts.extend(part.counts);
    }
    all
}
