//! `s_c`: the weighted sum of the rows that each unit won, split between threads by units.

use fearless_simd::dispatch;

use crate::accumulator::Accumulator;
use crate::codebook::dense::add_up;
use crate::grouping::Groups;
use crate::metric::Metric;
use crate::rows::{Csr, Row, Rows, Storage};
use crate::simd::Real;
use crate::thresholds::{CACHED_SUMS, ROWS_PER_UNIT_FOR_CACHED_SUMS};
use crate::workers::Workers;

/// Which unit won each row, and what the row weighs.
#[derive(Clone, Copy)]
pub struct Assignment<'a> {
    pub units: usize,
    pub winners: &'a [i64],
    pub sample_weights: Option<&'a [f64]>,
}

#[derive(Clone, Copy)]
pub enum Addends {
    /// The rows' values, with 0 for a missing one.
    Values,
    /// 1 for a missing value, and 0 for any other.
    Gaps,
}

/// A matrix with a row of sums for each unit, and the weight of each unit's rows.
pub fn unit_sums<T: Real>(
    rows: Rows<T>,
    assignment: Assignment,
    metric: Metric,
    addends: Addends,
    workers: &Workers,
) -> (Csr, Vec<f64>) {
    let Assignment { units, sample_weights, .. } = assignment;
    let weigh = |index: usize| {
        let scale = metric.scale(|| rows.get(index).squared_length());
        let weight = if scale > 0.0 { sample_weights.map_or(1.0, |all| all[index]) } else { 0.0 };
        let (if_missing, factor) = match addends {
            Addends::Values => (0.0, weight * scale),
            Addends::Gaps => (weight, 0.0),
        };
        (weight, move |value: T| if value.is_missing() { if_missing } else { factor * value.wide() })
    };
    if units * rows.width <= CACHED_SUMS && rows.len >= ROWS_PER_UNIT_FOR_CACHED_SUMS * units {
        sum_in_tables(rows, assignment, weigh, workers)
    } else {
        sum_unit_by_unit(rows, assignment, weigh, workers)
    }
}

/// Each task adds a fixed stretch of rows into a table of its own.
fn sum_in_tables<T: Real, Term: Fn(T) -> f64>(
    rows: Rows<T>,
    Assignment { units, winners, .. }: Assignment,
    weigh: impl Fn(usize) -> (f64, Term) + Sync,
    workers: &Workers,
) -> (Csr, Vec<f64>) {
    let (step, pitch) = (rows.len.div_ceil(16).max(8 * units).max(1024), rows.width + 1);
    let mut tables = vec![0.0; rows.len.div_ceil(step) * units * pitch];
    let tasks = tables.chunks_mut(units * pitch).zip(winners.chunks(step)).enumerate();
    workers.each(
        tasks,
        || (),
        |(), (task, (table, winners))| {
            dispatch!(workers.level, _ => {
                for (index, &winner) in (task * step..).zip(winners) {
                    let ((weight, term), sums) = (weigh(index), &mut table[winner as usize * pitch..][..pitch]);
                    sums[rows.width] += weight;
                    match rows.get(index) {
                        Row::Dense(values) => sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += term(value)),
                        row => row.for_stored(|feature, value| sums[feature] += term(value)),
                    }
                }
            })
        },
    );
    let (mut all, mut counts) = (Csr::default(), Vec::new());
    for sums in add_up(&tables, units * pitch).chunks(pitch) {
        for (feature, &sum) in sums[..rows.width].iter().enumerate().filter(|(_, sum)| **sum != 0.0) {
            all.push(feature, sum);
        }
        all.end_row();
        counts.push(sums[rows.width]);
    }
    (all, counts)
}

fn sum_unit_by_unit<T: Real, Term: Fn(T) -> f64>(
    rows: Rows<T>,
    Assignment { units, winners, .. }: Assignment,
    weigh: impl Fn(usize) -> (f64, Term) + Sync,
    workers: &Workers,
) -> (Csr, Vec<f64>) {
    let by_winner = Groups::new(winners.iter().map(|&winner| winner as usize).zip(0..), units);
    let (step, mut counts) = (units.div_ceil(8 * workers.threads), vec![0.0; units]);
    let mut parts: Vec<Csr> = (0..units.div_ceil(step)).map(|_| Csr::default()).collect();
    workers.each(
        parts.iter_mut().zip(counts.chunks_mut(step)).enumerate(),
        || Accumulator::new(rows.width),
        |sum, (task, (part, counts))| {
            let values_of =
                |unit: usize| by_winner.get(unit).iter().map(|&index| rows.get(index).values().len());
            let most_sums = |unit| values_of(unit).sum::<usize>().min(rows.width);
            if matches!(rows.storage, Storage::Csr { .. }) {
                part.reserve((task * step..).take(counts.len()).map(most_sums).sum());
            }
            dispatch!(workers.level, _ => {
                for (unit, count) in (task * step..).zip(counts).take_while(|_| !workers.is_cancelled()) {
                    let members = by_winner.get(unit);
                    for &index in members {
                        let (weight, term) = weigh(index);
                        sum.add(rows.get(index), term);
                        *count += weight;
                    }
                    if !members.is_empty() {
                        sum.drain(|feature, value| part.push(feature, value));
                    }
                    part.end_row();
                }
            })
        },
    );
    (Csr::stack(parts), counts)
}
