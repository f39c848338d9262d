//! The nearest units of each row, split between threads by rows.
//!
//! A fast screen estimates every distance, with a bound on its error. Only the units that the
//! bound cannot rule out are measured again, in `f64`. So the winner does not depend on the
//! screen's rounding, however far from the origin the data lies.

pub mod around;
mod bounds;
mod crowds;
mod dots;
mod exact;
mod few_units;
mod leave_one_out;
mod rounded;
mod screen;
mod select;
mod strategy;
#[cfg(test)]
mod tests;
mod wide;
pub mod windows;

use std::iter::StepBy;
use std::ops::Range;

use fearless_simd::{Simd, dispatch};

use crate::codebook::Codebook;
use crate::metric::Metric;
use crate::rows::Rows;
use crate::simd::Real;
use crate::thresholds::{CROWD, FEW_UNITS_BLOCKS_PER_TASK};
use crate::workers::Workers;
use crowds::Crowds;
use dots::{Block, Multiplier};
use exact::Exact;
use few_units::FewUnits;
pub use leave_one_out::LeaveOneOut;
use screen::{Estimates, Screen};
use select::Selector;
pub use strategy::Strategy;

pub struct Query<'a> {
    /// How many units to find for each row.
    pub count: usize,
    /// If not, distances may come from the screen, within 0.1%, and order all units but the winner.
    pub exact_distances: bool,
    /// Only units marked here are found.
    pub eligible: Option<&'a [bool]>,
    pub leave_one_out: Option<LeaveOneOut<'a>>,
    /// Use this strategy if it can serve, and else the plain one, whichever would be faster.
    pub strategy: Option<Strategy>,
}

/// Room for `count` answers a row.
pub struct Found<'a> {
    pub units: &'a mut [i64],
    pub distances: &'a mut [f64],
}

/// Writes each row's nearest units and their distances, nearest first. Returns how it searched.
pub fn nearest<T: Real>(
    rows: Rows<T>,
    codebook: Codebook<T>,
    query: &Query,
    found: Found,
    workers: &Workers,
) -> Strategy {
    let mut screen = Screen::new(rows, codebook, query.eligible, workers);
    let strategy = strategy::choose(&mut screen, codebook, query, workers);
    let (source, count) = (&screen.source, query.count);
    let (block_rows, first_pass) = (source.block_rows(workers.threads), strategy == Strategy::FewUnits);
    let blocks = rows.len.div_ceil(block_rows * workers.threads).clamp(1, FEW_UNITS_BLOCKS_PER_TASK);
    let task_rows = block_rows * if first_pass { blocks } else { 1 };
    let tasks = found.units.chunks_mut(task_rows * count).zip(found.distances.chunks_mut(task_rows * count));
    workers.each(
        tasks.enumerate().take_while(|_| !workers.is_cancelled()),
        || {
            let few_units = first_pass.then(|| FewUnits::new(source));
            (few_units, source.block(block_rows), Exact::new(source), Selector::new(query, source), None)
        },
        |(few_units, block, exact, selector, crowds), (task, (units, distances))| {
            let (first, len) = (task * task_rows, units.len() / count);
            // Each step has a dispatch of its own, as one huge function takes minutes to compile.
            match few_units {
                Some(few_units) => dispatch!(workers.level, simd => {
                    few_units.search(simd, first, query.leave_one_out.as_ref(), units, distances)
                }),
                None => units.fill(-1),
            }
            // Screen each stretch of rows that are still in doubt.
            let mut end = 0;
            while let Some(start) = (end..len).find(|&row| units[row * count] < 0) {
                end = start + (start..len).take(block_rows).take_while(|&row| units[row * count] < 0).count();
                multiply(source, block, (first + start..first + end).step_by(1), workers);
                dispatch!(workers.level, simd => {
                    for row in start..end {
                        let (estimates, own) = (screen.estimates(simd, block, row - start), row * count..(row + 1) * count);
                        let (units, distances) = (&mut units[own.clone()], &mut distances[own]);
                        if let Some(crowd) = selector.shortlist(simd, first + row, &estimates, CROWD) {
                            let crowds = crowds.get_or_insert_with(|| Crowds::new(&screen, query));
                            crowds.settle(workers.level, first + row, &estimates, crowd, Found { units, distances });
                        } else {
                            exact.start(first + row);
                            selector.select(&estimates, exact, units, distances);
                        }
                    }
                })
            }
        },
    );
    strategy
}

/// Fills a block with these rows and their products. All callers share this one copy of the kernels.
#[inline(never)]
fn multiply<T: Real>(
    source: &Multiplier<T>,
    block: &mut Block<T>,
    rows: StepBy<Range<usize>>,
    workers: &Workers,
) {
    dispatch!(workers.level, simd => source.multiply(simd, block, rows))
}

/// Writes the distance from each row to each unit.
pub fn distances<T: Real>(rows: Rows<T>, codebook: Codebook<T>, out: &mut [T], workers: &Workers) {
    let screen = Screen::new(rows, codebook, None, workers);
    let step = screen.source.block_rows(workers.threads);
    workers.each(
        out.chunks_mut(step * codebook.units).enumerate().take_while(|_| !workers.is_cancelled()),
        || (screen.source.block(step), Exact::new(&screen.source)),
        |(block, exact), (task, out)| {
            multiply(
                &screen.source,
                block,
                (task * step..task * step + out.len() / codebook.units).step_by(1),
                workers,
            );
            dispatch!(workers.level, simd => {
                for (local, out) in out.chunks_mut(codebook.units).enumerate() {
                    exact.start(task * step + local);
                    write_distances(simd, &screen.estimates(simd, block, local), exact, codebook.metric, out);
                }
            })
        },
    );
}

#[inline(always)]
fn write_distances<T: Real, S: Simd>(
    simd: S,
    estimates: &Estimates<T>,
    exact: &mut Exact<T>,
    metric: Metric,
    out: &mut [T],
) {
    for (out, &score) in out.iter_mut().zip(estimates.scores) {
        *out = T::of(metric.distance(estimates.measure(score)));
    }
    // Measure again what may be the nearest, and what is too small for the screen's error.
    let tolerance = 2.0 * T::ROUNDOFF.sqrt() / metric.error_growth();
    let limit = estimates.at_most(estimates.least).max(estimates.bound.error / tolerance);
    let mut next = 0;
    while let Some(unit) = estimates.next_within(simd, next, limit) {
        out[unit] = T::of(metric.distance(exact.measure(unit, estimates.rare)));
        next = unit + 1;
    }
}
