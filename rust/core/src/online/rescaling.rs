//! The rescaling form, `w_k = g_k z_k`, taken a run of steps at a time.
//!
//! A step changes a later row's dot products in a way that needs no weights:
//!
//! ```text
//! x_t . w  <-  (1 - b) x_t . w + b (x_t . x_s)
//! ```
//!
//! So all threads first multiply a run of rows with their own shares of the units. One thread
//! then takes the steps in order, on those products alone, and all threads add the rows to their
//! shares. These are exactly the steps of the plain rule, but threads meet only once a run.

use std::sync::LazyLock;
use std::thread::available_parallelism;

use fearless_simd::{Simd, dispatch, prelude::*};
use ndarray::{Axis, s};

use super::Steps;
use super::held::Held;
use super::rule::Puller;
use super::run::Run;
use super::scales::{Behind, PendingScales};
use crate::codebook::dense::scale_units;
use crate::products::TILE;
use crate::simd::{GROUP, Real, group_mut, lanes, load, prefetch};
use crate::table::{Buffer, Table, ViewMut, collect, slice_at_mut};
use crate::thresholds::{CACHED_FEATURES, GAPS_IN_A_RUN, LEAST_ONLINE_SHARE, VALUES_PER_GAP_IN_A_RUN};
use crate::workers::Workers;

/// Cosine scales can also grow, which would push the stored weights toward underflow.
const LARGEST_SCALE: f64 = 1e6;

/// Threads meet every few microseconds, so one without a core would hold up all the others.
static CORES: LazyLock<usize> = LazyLock::new(|| available_parallelism().map_or(1, usize::from));

/// The steps of a run, as `w <- keeps[t] w + pulls[t] x_t`.
struct Moves<T> {
    keeps: Table<T>,
    pulls: Table<T>,
}

/// Returns the sum of the distances from each row to its winner. The weights are only meaningful
/// after [`PendingScales::apply`].
pub fn train<T: Real>(
    weights: &mut ViewMut<T>,
    pending: &mut PendingScales,
    steps: &Steps<T>,
    workers: &Workers,
) -> f64 {
    let (features, padded) = weights.dim();
    // A narrow network has too little work to share, or to repay the rows' products with each other.
    // With wide sparse rows, a short run finds its weights still in the cache when it adds to them.
    let run_length = match (steps.rows.mostly_zero, padded <= 8 * GROUP) {
        (true, true) => 1,
        (true, false) if features > CACHED_FEATURES => GROUP,
        _ => 3 * GROUP,
    };
    let (tabled, widest) = if run_length == 1 { (0, 1) } else { (features, workers.threads.min(*CORES)) };
    let table = |width| Table::new(run_length.next_multiple_of(TILE), width, T::ZERO);
    let (mut dots, mut gram) = (table(padded), table(run_length));
    let mut moves = Moves { keeps: table(padded), pulls: table(padded) };
    let mut as_units = Table::new(tabled, run_length, T::ZERO);
    let (mut taken, mut next) = (Run::default(), Run::default());
    let (mut taken_behind, mut next_behind) = (Vec::new(), Vec::new());
    let (mut puller, mut held) = (Puller::new(steps), Held::new(padded));
    let values_per_row = if steps.rows.mostly_zero { steps.rows.typical_nonzeros() } else { features };
    let most_gaps = GAPS_IN_A_RUN.max(values_per_row / VALUES_PER_GAP_IN_A_RUN);

    let mut largest_norm = pending.norms.iter().fold(1.0, |most, &norm| norm.max(most));
    let per_row = if steps.rows.mostly_zero { steps.rows.stored() / steps.rows.len.max(1) } else { features };
    let shares = widest.min(per_row * padded / LEAST_ONLINE_SHARE).max(1);
    let share = padded.div_ceil(shares).next_multiple_of(GROUP);

    let mut start = 0;
    loop {
        let paused = pending.is_stale() || workers.is_cancelled();
        let end = if paused { start } else { steps.order.len().min(start + run_length) };
        let end = dispatch!(workers.level, _ => next.load(steps, start..end, most_gaps));
        puller.error += (end - start - next.steps.len()) as f64;
        // A smaller scale could make `z_k . x` overflow.
        largest_norm = next.steps.iter().fold(largest_norm, |most, step| step.1.max(most));
        largest_norm = largest_norm.max(held.largest * held.largest);
        let least_scale = (largest_norm / T::HUGE).max(1e-140);
        taken_behind.clear();
        let rescales = pending.scales.iter().any(|scale| !(least_scale..LARGEST_SCALE).contains(scale));
        if rescales {
            pending.rescale();
        }
        dispatch!(workers.level, _ => held.put_back(&taken, weights, pending));
        if rescales {
            pending.list_behind(&taken, &mut taken_behind);
        }
        pending.list_behind(&next, &mut next_behind);

        let (mut all_dots, mut all_pulls) = (dots.view_mut(), moves.pulls.view_mut());
        let tasks = (weights.axis_chunks_iter_mut(Axis(1), share))
            .zip(all_dots.axis_chunks_iter_mut(Axis(1), share))
            .zip(all_pulls.axis_chunks_iter_mut(Axis(1), share))
            .enumerate();
        let overlaps = std::sync::Mutex::new((run_length > 1).then_some((&mut as_units, &mut gram)));
        workers.at_most(shares).each(tasks, || (), |(), (index, ((mut weights, mut dots), mut pulls))| {
            let units = index * share..index * share + weights.ncols();
            let scales = &pending.scales[units.clone()];
            dispatch!(workers.level, simd => {
                catch_up(&mut weights, units.start, pending, &taken_behind);
                to_factors(&mut pulls, &moves.keeps, units.start, scales, taken.steps.len());
                taken.add_to(simd, &mut weights, &pulls.slice(s![..taken.steps.len(), ..]), run_length == 1);
                catch_up(&mut weights, units.start, pending, &next_behind);
                next.dots(simd, &weights.view(), &mut dots);
                (0..next.steps.len()).for_each(#[inline(always)] |row| scale_units(slice_at_mut(&mut dots, row), scales));
                // Whoever is done first multiplies the rows with each other.
                let first_done = overlaps.lock().expect("another worker failed").take();
                if let Some((as_units, gram)) = first_done {
                    next.write_as_units(as_units, false);
                    next.dots(simd, &as_units.view(), &mut gram.view_mut());
                    next.write_as_units(as_units, true);
                }
            })
        });

        dispatch!(workers.level, simd => {
            held.take(&next, &weights.view(), pending);
            take_steps(simd, &next, (&mut dots, &gram), (pending, &mut held), &mut puller, &mut moves);
        });
        std::mem::swap(&mut taken, &mut next);
        if start == end {
            if start == steps.order.len() || workers.is_cancelled() {
                return puller.error;
            }
            pending.apply(weights, workers);
            *pending = PendingScales::new(weights, steps, workers);
        }
        start = end;
    }
}

#[inline(always)]
fn catch_up<T: Real>(
    weights: &mut ViewMut<T>,
    first_unit: usize,
    pending: &PendingScales,
    behind: &[Behind],
) {
    for (index, &Behind { feature, first_missed }) in behind.iter().enumerate() {
        if let Some(upcoming) = behind.get(index + 1) {
            prefetch(slice_at_mut(weights, upcoming.feature as usize));
        }
        scale_units(
            slice_at_mut(weights, feature as usize),
            &pending.missed[usize::from(first_missed)][first_unit..],
        );
    }
}

/// Turns each pull into what is left of it after the later steps, over the final scale.
#[inline(always)]
fn to_factors<T: Real>(
    pulls: &mut ViewMut<T>,
    keeps: &Table<T>,
    first_unit: usize,
    scales: &[f64],
    count: usize,
) {
    let mut left: Buffer<f64> = collect(scales.iter().map(|scale| 1.0 / scale));
    for step in (0..count).rev() {
        let units = slice_at_mut(pulls, step).iter_mut().zip(&keeps.row(step)[first_unit..]);
        for ((pull, keep), left) in units.zip(left.iter_mut()) {
            *pull = T::flushed(pull.wide() * *left);
            *left *= keep.wide();
        }
    }
}

/// Takes the run's steps on its dot products, the pending scales and norms, and the held features.
#[inline(always)]
fn take_steps<T: Real, S: Simd>(
    simd: S,
    run: &Run<T>,
    (dots, gram): (&mut Table<T>, &Table<T>),
    (pending, held): (&mut PendingScales, &mut Held),
    puller: &mut Puller<T>,
    moves: &mut Moves<T>,
) {
    let (metric, lanes) = (puller.metric(), lanes::<T, S>());
    for (local, &(step, row_norm)) in run.steps.iter().enumerate() {
        let held_values = run.held_values(local);
        if held_values.is_empty() {
            for ((measure, dot), norm) in
                puller.measures.iter_mut().zip(dots.row(local)).zip(pending.norms.iter())
            {
                *measure = T::of(metric.measure_of_scaled(row_norm, *norm, dot.wide()));
            }
        } else {
            held.write_measures(
                metric,
                held_values,
                (row_norm, dots.row(local), &pending.norms),
                &mut puller.measures,
            );
        }
        let (keeps, pulls) = (moves.keeps.row_mut(local), moves.pulls.row_mut(local));
        puller.write_pulls(simd, step, pulls);
        keeps.fill(T::of(1.0));
        for &first in &puller.moving {
            let (scales, norms) =
                (group_mut(&mut pending.scales, first), group_mut(&mut pending.norms, first));
            let (own, mut pull, mut keep) =
                (*group_mut(dots.row_mut(local), first), *group_mut(pulls, first), [T::ZERO; GROUP]);
            let (mut new_scales, mut new_norms) = (*scales, *norms);
            let (held_norms, mut stretches) = (held.blend(first, held_values, &pull), [1.0; GROUP]);
            for lane in 0..GROUP {
                let b = pull[lane].wide();
                let a = 1.0 - b;
                let norm = a * a * new_norms[lane] + b * b * row_norm + 2.0 * a * b * own[lane].wide();
                // A cosine unit that the row has just cancelled has no direction to restore.
                let whole = norm + held_norms[lane];
                let restore = metric.has_unit_length() && whole > 16.0 * T::ROUNDOFF;
                let stretch = if restore { 1.0 / whole.sqrt() } else { 1.0 };
                (new_norms[lane], stretches[lane]) = (norm * stretch * stretch, stretch);
                new_scales[lane] *= a * stretch;
                (keep[lane], pull[lane]) = (T::of(a * stretch), T::of(b * stretch));
            }
            if metric.has_unit_length() {
                held.stretch(first, &stretches);
            }
            (*scales, *norms) = (new_scales, new_norms);
            (*group_mut(keeps, first), *group_mut(pulls, first)) = (keep, pull);
            for (later, &overlap) in gram.row(local)[..run.steps.len()].iter().enumerate().skip(local + 1) {
                for (v, dot) in group_mut(dots.row_mut(later), first).chunks_exact_mut(lanes).enumerate() {
                    let kept = load(simd, dot, 0) * load(simd, &keep, v * lanes);
                    load(simd, &pull, v * lanes).mul_add(overlap, kept).store_slice(dot);
                }
            }
        }
    }
}
