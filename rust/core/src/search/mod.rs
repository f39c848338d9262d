//! The nearest units of each row, split between threads by rows.
//!
//! A fast screen estimates every distance, in 16 bits or in the data's precision, with a bound on its error.
//! Only the units that the bound cannot rule out are measured again, in `f64`. So the winner
//! does not depend on the screen's rounding, however far from the origin the data lies.

mod coarse;
mod dots;
mod exact;
mod few_units;
mod leave_one_out;
mod screen;
mod select;

use fearless_simd::{Simd, dispatch};

use crate::codebook::{Codebook, Metric};
use crate::rows::Rows;
use crate::simd::Real;
use crate::workers::Workers;
use exact::Exact;
use few_units::FewUnits;
pub use leave_one_out::LeaveOneOut;
use screen::Screen;
use select::Selector;

/// Turns the measure that kernels compare (squared, if Euclidean) into the distance.
#[inline(always)]
pub fn distance(metric: Metric, measure: f64) -> f64 {
    if metric == Metric::Euclidean { measure.max(0.0).sqrt() } else { measure.clamp(0.0, 2.0) }
}

pub struct Query<'a> {
    /// How many units to find for each row.
    pub count: usize,
    /// If not, a distance may come from the screen, within 0.1%. The units are always exact.
    pub exact_distances: bool,
    /// Only units marked here are found.
    pub eligible: Option<&'a [bool]>,
    pub leave_one_out: Option<LeaveOneOut<'a>>,
}

/// Writes each row's nearest units and their distances, nearest first.
pub fn nearest<T: Real>(
    rows: Rows<T>,
    codebook: Codebook<T>,
    query: &Query,
    (units, distances): (&mut [i64], &mut [f64]),
    workers: &Workers,
) {
    let mut screen = Screen::new(rows, codebook, query.eligible, workers);
    screen.take_shortcuts(query.count, workers);
    let (step, count) = (screen.source.block_rows(workers.threads), query.count);
    let only_winners = count == 1 && !query.exact_distances && query.eligible.is_none();
    let first_pass = only_winners && FewUnits::suits(&rows, &codebook);
    let per_task =
        step * if first_pass { rows.len.div_ceil(step * workers.threads).clamp(1, 8) } else { count };
    let tasks = units.chunks_mut(per_task).zip(distances.chunks_mut(per_task)).enumerate();
    workers.each(
        tasks.take_while(|_| !workers.is_cancelled()),
        || {
            let few_units = first_pass.then(|| FewUnits::new(rows, codebook));
            (few_units, screen.source.block(step), Exact::new(&screen.source), Selector::new(query, codebook))
        },
        |(few_units, block, exact, selector), (task, (units, distances))| {
            let (first, len) = (task * per_task / count, units.len() / count);
            dispatch!(workers.level, simd => {
                match few_units {
                    Some(few_units) => few_units.search(simd, first, query.leave_one_out.as_ref(), units, distances),
                    None => units.fill(-1),
                }
                // Screen each stretch of rows that are still in doubt.
                let mut end = 0;
                while let Some(start) = (end..len).find(|&row| units[row * count] < 0) {
                    end = start + (start..len).take(step).take_while(|&row| units[row * count] < 0).count();
                    screen.source.multiply(simd, block, first + start..first + end);
                    for row in start..end {
                        let (estimates, found) = (screen.estimates(simd, block, row - start), row * count..(row + 1) * count);
                        exact.start(first + row);
                        selector.select(simd, first + row, &estimates, exact, &mut units[found.clone()], &mut distances[found]);
                    }
                }
            })
        },
    );
}

/// Writes the distance from each row to each unit.
pub fn distances<T: Real>(rows: Rows<T>, codebook: Codebook<T>, out: &mut [T], workers: &Workers) {
    let screen = Screen::new(rows, codebook, None, workers);
    let step = screen.source.block_rows(workers.threads);
    workers.each(
        out.chunks_mut(step * codebook.units).enumerate().take_while(|_| !workers.is_cancelled()),
        || (screen.source.block(step), Exact::new(&screen.source)),
        |(block, exact), (task, out)| {
            dispatch!(workers.level, simd => {
                screen.source.multiply(simd, block, task * step..task * step + out.len() / codebook.units);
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
    estimates: &screen::Estimates<T>,
    exact: &mut Exact<T>,
    metric: Metric,
    out: &mut [T],
) {
    for (out, &score) in out.iter_mut().zip(estimates.scores) {
        *out = T::of(distance(metric, estimates.measure(score)));
    }
    // Measure again what may be the nearest, and what is too small for the screen's error.
    // A square root halves the relative error.
    let tolerance = T::ROUNDOFF.sqrt() * if metric == Metric::Euclidean { 4.0 } else { 2.0 };
    let limit = estimates.at_most(estimates.least).max(estimates.error / tolerance);
    let mut next = 0;
    while let Some(unit) = estimates.next_within(simd, next, limit) {
        out[unit] = T::of(distance(metric, exact.measure(unit, estimates.deferred_dots)));
        next = unit + 1;
    }
}
