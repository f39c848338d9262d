//! The weights, feature-major: line `f` holds feature `f` of every unit.
//!
//! One non-zero of a row then reads one contiguous run, in the search and in the update.

use std::sync::OnceLock;

use fearless_simd::dispatch;
use ndarray::{ArrayBase, ArrayViewMut2, Axis, Ix2, ViewRepr};

use crate::batch::Deferred;
use crate::plane::Plane;
use crate::simd::Real;
use crate::workers::Workers;

/// `(features, padded units)`. The padding is zero and stays zero.
pub type Weights<'a, T> = ArrayBase<ViewRepr<&'a T>, Ix2, T>;
pub type WeightsMut<'a, T> = ArrayViewMut2<'a, T>;

#[derive(Clone, Copy, PartialEq)]
pub enum Metric {
    Euclidean,
    Cosine,
}

#[inline(always)]
pub fn line<'a, T>(weights: &'a Weights<T>, feature: usize) -> &'a [T] {
    weights.row(feature).to_slice().expect("lines are contiguous")
}

#[inline(always)]
pub fn line_mut<'a, T>(weights: &'a mut WeightsMut<T>, feature: usize) -> &'a mut [T] {
    weights.row_mut(feature).into_slice().expect("lines are contiguous")
}

/// `1 / sqrt(squared)`, or 0 for a vector of no length.
#[inline(always)]
pub fn inverse_length(squared: f64) -> f64 {
    if squared > 0.0 { 1.0 / squared.sqrt() } else { 0.0 }
}

/// How many lines make one task. It ignores the thread count, as it fixes the order of sums.
pub fn lines_per_task(features: usize) -> usize {
    features.div_ceil(64).max(16).next_power_of_two()
}

/// Adds up the tasks' per-unit sums, in task order.
pub fn add_up(partial: &[f64], padded_units: usize) -> Vec<f64> {
    let mut total = vec![0.0; padded_units];
    for part in partial.chunks(padded_units) {
        total.iter_mut().zip(part).for_each(|(sum, value)| *sum += value);
    }
    total
}

/// The units as seen from an origin.
pub struct Frame<T> {
    /// Empty for the true origin.
    pub origin: Vec<T>,
    /// `|w_k - origin|^2`.
    pub norms: Vec<f64>,
}

impl<T: Real> Frame<T> {
    fn measure(weights: &Weights<T>, origin: Vec<T>, workers: &Workers) -> Self {
        let (features, padded) = weights.dim();
        let step = lines_per_task(features);
        let mut partial = vec![0.0; features.div_ceil(step) * padded];
        workers.each(
            partial.chunks_mut(padded).enumerate(),
            || (),
            |(), (task, sums)| {
                dispatch!(workers.level, _ => {
                    for feature in task * step..features.min((task + 1) * step) {
                        let center = origin.get(feature).map_or(0.0, |value| value.wide());
                        for (sum, weight) in sums.iter_mut().zip(line(weights, feature)) {
                            *sum += (weight.wide() - center) * (weight.wide() - center);
                        }
                    }
                })
            },
        );
        Self { origin, norms: add_up(&partial, padded) }
    }
}

/// What is known about the weights until they next change.
#[derive(Default)]
pub struct Frames<T> {
    plain: OnceLock<Frame<T>>,
    centered: OnceLock<Frame<T>>,
    /// While its lines are not written, only sparse, complete rows can be searched.
    pub deferred: Option<Deferred>,
    pub plane: Option<Plane>,
}

impl<T: Real> Frames<T> {
    pub fn after_update(norms: Vec<f64>, deferred: Option<Deferred>) -> Self {
        Self { plain: Frame { origin: Vec::new(), norms }.into(), deferred, ..Self::default() }
    }

    pub fn on_plane(plane: Plane) -> Self {
        Self { plane: Some(plane), ..Self::default() }
    }

    #[inline(always)]
    pub fn unwritten(&self) -> Option<&Deferred> {
        self.deferred.as_ref().filter(|deferred| !deferred.is_written)
    }
}

#[derive(Clone, Copy)]
pub struct Codebook<'a, T> {
    pub weights: Weights<'a, T>,
    pub units: usize,
    pub metric: Metric,
    pub frames: &'a Frames<T>,
}

impl<'a, T: Real> Codebook<'a, T> {
    pub fn plain(&self, workers: &Workers) -> &'a Frame<T> {
        self.frames.plain.get_or_init(|| Frame::measure(&self.weights, Vec::new(), workers))
    }

    /// The frame around the middle of the units, where distances cancel least.
    pub fn centered(&self, workers: &Workers) -> &'a Frame<T> {
        self.frames.centered.get_or_init(|| {
            // The median of a few units is central enough, and no outlier drags it away.
            let middle = |feature| {
                let line = line(&self.weights, feature);
                let mut few: [T; 9] = std::array::from_fn(|i| line[(2 * i + 1) * self.units / 18]);
                *few.select_nth_unstable_by(4, |a, b| a.wide().total_cmp(&b.wide())).1
            };
            Frame::measure(&self.weights, (0..self.weights.nrows()).map(middle).collect(), workers)
        })
    }
}

/// Calls `rewrite(feature, line)` on every line, in parallel.
#[inline(always)]
pub fn rewrite_lines<T: Real>(
    weights: &mut WeightsMut<T>,
    workers: &Workers,
    rewrite: impl Fn(usize, &mut [T]) + Sync,
) {
    let step = lines_per_task(weights.nrows());
    workers.each(
        weights.axis_chunks_iter_mut(Axis(0), step).enumerate(),
        || (),
        |(), (task, mut lines)| {
            dispatch!(workers.level, _ => {
                for local in 0..lines.nrows() {
                    rewrite(task * step + local, line_mut(&mut lines, local));
                }
            })
        },
    );
}

/// Multiplies each unit by its factor.
#[inline(always)]
pub fn scale_line<T: Real>(line: &mut [T], factors: &[f64]) {
    for (weight, factor) in line.iter_mut().zip(factors) {
        *weight = T::flushed(weight.wide() * factor);
    }
}

/// Scales the units, whose squared lengths are `norms`, to length 1.
pub fn normalize<T: Real>(
    weights: &mut WeightsMut<T>,
    frames: &mut Frames<T>,
    norms: &[f64],
    workers: &Workers,
) {
    let factors: Vec<f64> = norms.iter().map(|&norm| inverse_length(norm)).collect();
    let deferred = frames.deferred.take().map(|written| written.stretched(&factors));
    *frames = Frames { deferred, ..Frames::default() };
    rewrite_lines(
        weights,
        workers,
        #[inline(always)]
        |_, line| scale_line(line, &factors),
    );
}
