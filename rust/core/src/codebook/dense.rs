//! Dense weights are feature-major: row `f` of the array holds feature `f` of every unit, padded
//! with zeros to whole groups of units.
//!
//! One non-zero of a data row then reads one contiguous run, in the search and in the update.

use fearless_simd::dispatch;
use ndarray::Axis;

use crate::metric::Metric;
use crate::simd::Real;
use crate::table::{View, ViewMut, slice_at, slice_at_mut};
use crate::workers::Workers;

/// How many features make one task. It ignores the thread count, as it fixes the order of sums.
pub(crate) fn features_per_task(features: usize) -> usize {
    features.div_ceil(64).max(16).next_power_of_two()
}

/// Adds up the tasks' per-unit sums, in task order.
pub(crate) fn add_up(partial: &[f64], padded_units: usize) -> Vec<f64> {
    let mut total = vec![0.0; padded_units];
    for part in partial.chunks(padded_units) {
        total.iter_mut().zip(part).for_each(|(sum, value)| *sum += value);
    }
    total
}

/// The units' squared distances from an origin.
pub struct Norms<T> {
    /// Empty for the true origin.
    pub origin: Vec<T>,
    /// `|w_k - origin|^2`, padded like the weights.
    pub squared: Vec<f64>,
}

impl<T: Real> Norms<T> {
    pub(crate) fn of(weights: &View<T>, origin: Vec<T>, workers: &Workers) -> Self {
        let (features, padded) = weights.dim();
        let step = features_per_task(features);
        let mut partial = vec![0.0; features.div_ceil(step) * padded];
        workers.each(
            partial.chunks_mut(padded).enumerate(),
            || (),
            |(), (task, sums)| {
                dispatch!(workers.level, _ => {
                    for feature in task * step..features.min((task + 1) * step) {
                        let center = origin.get(feature).map_or(0.0, |value| value.wide());
                        for (sum, weight) in sums.iter_mut().zip(slice_at(weights, feature)) {
                            *sum += (weight.wide() - center) * (weight.wide() - center);
                        }
                    }
                })
            },
        );
        Self { origin, squared: add_up(&partial, padded) }
    }
}

/// A point among the units. The median of a few is central enough, and no outlier drags it away.
pub(super) fn middle<T: Real>(weights: &View<T>, units: usize) -> Vec<T> {
    let median = |feature| {
        let weights = slice_at(weights, feature);
        let mut few: [T; 9] = std::array::from_fn(|i| weights[(2 * i + 1) * units / 18]);
        *few.select_nth_unstable_by(4, |a, b| a.wide().total_cmp(&b.wide())).1
    };
    (0..weights.nrows()).map(median).collect()
}

/// Calls `rewrite(feature, its weights)` for every feature, in parallel.
#[inline(always)]
pub(crate) fn rewrite_features<T: Real>(
    weights: &mut ViewMut<T>,
    workers: &Workers,
    rewrite: impl Fn(usize, &mut [T]) + Sync,
) {
    let step = features_per_task(weights.nrows());
    workers.each(
        weights.axis_chunks_iter_mut(Axis(0), step).enumerate(),
        || (),
        |(), (task, mut part)| {
            dispatch!(workers.level, _ => {
                for local in 0..part.nrows() {
                    rewrite(task * step + local, slice_at_mut(&mut part, local));
                }
            })
        },
    );
}

/// Multiplies each unit's value by its factor.
#[inline(always)]
pub(crate) fn scale_units<T: Real>(values: &mut [T], factors: &[f64]) {
    for (value, factor) in values.iter_mut().zip(factors) {
        *value = T::flushed(value.wide() * factor);
    }
}

/// Each unit's [`Metric::scale`], padded like the weights.
pub(crate) fn unit_scales<T: Real>(weights: &View<T>, metric: Metric, workers: &Workers) -> Vec<f64> {
    let mut norms = None;
    let mut norm =
        |unit: usize| norms.get_or_insert_with(|| Norms::of(weights, Vec::new(), workers)).squared[unit];
    (0..weights.ncols()).map(|unit| metric.scale(|| norm(unit))).collect()
}

/// Scales the units as the metric wants them.
pub fn normalize<T: Real>(weights: &mut ViewMut<T>, metric: Metric, workers: &Workers) {
    if metric.has_unit_length() {
        let factors = unit_scales(&weights.view(), metric, workers);
        rewrite_features(
            weights,
            workers,
            #[inline(always)]
            |_, weights| scale_units(weights, &factors),
        );
    }
}
