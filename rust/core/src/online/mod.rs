//! Online training: each step moves the units toward one row, `w <- (1 - b) w + b x`.
//!
//! Each thread owns a share of the units for many steps, and the threads only exchange their
//! best unit, once a step.

mod ledger;
mod share;
mod team;

use std::time::{Duration, Instant};

use fearless_simd::{Simd, dispatch};

use crate::codebook::{Metric, WeightsMut};
use crate::neighborhood::{Neighborhood, Topology};
use crate::rows::Rows;
use crate::search::distance;
use crate::simd::{GROUP, Real};
use crate::workers::Workers;
pub use ledger::Ledger;
use share::Share;
use team::{Bid, Pace, Seat, Team};

/// The team size is reconsidered, and a stop signal heeded, this often.
const STINT: Duration = Duration::from_millis(40);
/// A share smaller than this many multiply-adds a step cannot pay for the exchange.
const LEAST_SHARE: usize = 16_000;

pub struct Steps<'a, T> {
    pub rows: Rows<'a, T>,
    pub metric: Metric,
    pub topology: Topology,
    /// The row, the learning rate and the radius of each step.
    pub order: &'a [i64],
    pub rates: &'a [f64],
    pub radii: &'a [f64],
    /// No row or unit has a larger squared length than this.
    pub largest_norm: f64,
    pub has_missing: bool,
}

/// Takes the steps, and returns the sum of the distances from each row to its winner.
/// The weights are only meaningful after [`Ledger::settle`].
pub fn train<T: Real>(
    weights: &mut WeightsMut<T>,
    ledger: &mut Ledger,
    steps: &Steps<T>,
    workers: &Workers,
) -> f64 {
    let per_row =
        if steps.rows.mostly_zero { steps.rows.stored() / steps.rows.len.max(1) } else { steps.rows.width };
    let worthwhile = (per_row * weights.ncols() / LEAST_SHARE).min(weights.ncols() / (4 * GROUP));
    let mut pace = Pace::new(workers.threads.min(worthwhile));
    let mut progress = Progress { step: 0, error: 0.0 };
    while progress.step < steps.order.len() && !workers.is_cancelled() {
        let started = Instant::now();
        let waited = stint(weights, ledger, steps, pace.team_size(), &mut progress, workers);
        pace.record(waited, started.elapsed());
    }
    progress.error
}

#[derive(Clone, Copy)]
struct Progress {
    step: usize,
    error: f64,
}

/// Trains with a team of at most `size` for a while. Returns the mean time spent waiting.
fn stint<T: Real>(
    weights: &mut WeightsMut<T>,
    ledger: &mut Ledger,
    steps: &Steps<T>,
    size: usize,
    progress: &mut Progress,
    workers: &Workers,
) -> Duration {
    let pages = ledger.split(weights, size);
    let (team, start) = (Team::new(pages.len()), *progress);
    let work = |(index, page)| {
        let (mut share, mut seat) = (Share::new(page, steps), team.seat(index));
        let end = dispatch!(workers.level, simd => run(simd, &mut share, &mut seat, steps, start));
        (end, share.into_clock(), seat.waited)
    };
    let mut pages = pages.into_iter().enumerate();
    let first = pages.next().expect("a codebook has units");
    // Members wait for each other, so each needs a thread of its own, which no pool promises.
    let (clock, waited) = std::thread::scope(|scope| {
        let others: Vec<_> = pages.map(|page| scope.spawn(|| work(page).2)).collect();
        let (end, clock, waited) = work(first);
        *progress = end;
        (clock, waited + others.into_iter().map(|other| other.join().expect("a worker failed")).sum())
    });
    ledger.clock = clock;
    waited / team.size() as u32
}

#[inline(always)]
fn run<T: Real, S: Simd>(
    simd: S,
    share: &mut Share<T>,
    seat: &mut Seat,
    steps: &Steps<T>,
    start: Progress,
) -> Progress {
    let Progress { mut step, mut error } = start;
    let mut neighborhood = Neighborhood::new(steps.topology, 0.0);
    let (started, mut stop) = (Instant::now(), false);
    while step < steps.order.len() && !stop {
        let (row, rate, radius) =
            (steps.rows.get(steps.order[step] as usize), steps.rates[step], steps.radii[step]);
        step += 1;
        if !share.load(row) {
            error += 1.0;
            continue;
        }
        let (measure, unit) = share.measure(simd);
        let stop_wanted = step % 16 == 0 && started.elapsed() > STINT;
        seat.offer(Bid { measure, unit, least_scale: share.least_scale(simd), stop: stop_wanted });
        neighborhood.set_radius(radius);
        let best = seat.best();
        share.pull(
            simd,
            rate,
            best.least_scale,
            #[inline(always)]
            |units, pulls| {
                neighborhood.write_pulls(best.unit, rate, units, pulls);
            },
        );
        error += distance(steps.metric, best.measure);
        stop = best.stop;
    }
    Progress { step, error }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::rows::Storage;
    use crate::simd::Level;

    /// The public entry never uses more threads than cores, so larger teams are tested here.
    #[test]
    fn any_team_size_gives_the_same_bits() {
        let (count, width, units) = (60, 9, 7 * GROUP);
        let noise = |seed: usize| (seed * 2_654_435_761 % 1009) as f32 / 1009.0;
        let values: Vec<f32> = (0..count * width).map(|i| if i % 4 == 0 { noise(i) } else { 0.0 }).collect();
        let order: Vec<i64> = (0..900).map(|step| step * 7 % count as i64).collect();
        let workers = Workers::new(Level::new(), 1);
        for (mostly_zero, metric) in
            [(true, Metric::Euclidean), (true, Metric::Cosine), (false, Metric::Cosine)]
        {
            let steps = Steps {
                rows: Rows { storage: Storage::Dense(&values), len: count, width, mostly_zero },
                metric,
                topology: Topology {
                    rows: 8,
                    cols: 14,
                    hex: true,
                    toroidal: true,
                    bubble: false,
                    sigma_ratio: 0.5,
                },
                order: &order,
                rates: &[0.95; 900],
                radii: &[4.0; 900],
                largest_norm: 9.0,
                has_missing: false,
            };
            let trained = |size| {
                let mut weights = Array2::from_shape_fn((width, units), |(f, k)| noise(f * units + k));
                let norms: Vec<f64> = weights.columns().into_iter().map(|w| f64::from(w.dot(&w))).collect();
                let mut ledger = Ledger::new(&norms, width, metric, mostly_zero);
                let mut progress = Progress { step: 0, error: 0.0 };
                while progress.step < order.len() {
                    stint(&mut weights.view_mut(), &mut ledger, &steps, size, &mut progress, &workers);
                }
                ledger.settle(&mut weights.view_mut(), &workers);
                (weights, progress.error)
            };
            assert_eq!(trained(1), trained(3));
            assert_eq!(trained(1), trained(7));
        }
    }
}
