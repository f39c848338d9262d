//! The rule as written, on one thread. Its differences cannot cancel, and it can skip missing
//! values, but a step costs the whole width of the data.

use fearless_simd::{Simd, dispatch, prelude::*};

use super::Steps;
use super::rule::Puller;
use crate::codebook::dense::scale_units;
use crate::metric::{Metric, PairSums};
use crate::products::{partial_norms, sparse_dots, sum_terms};
use crate::rows::{Entry, Lists, Row};
use crate::simd::{GROUP, Real, group_mut, lanes, load, splat};
use crate::table::{Table, ViewMut, filled, slice_at_mut};
use crate::workers::Workers;

/// Returns the sum of the distances from each row to its winner. The units must be normalised.
pub fn train<T: Real>(weights: &mut ViewMut<T>, steps: &Steps<T>, workers: &Workers) -> f64 {
    let ((width, padded), metric) = (weights.dim(), steps.metric);
    let is_scaled = metric.has_unit_length();
    let (mut puller, mut present) = (Puller::new(steps), Lists::default());
    let (mut row, mut pulls) = (vec![T::ZERO; width], filled(padded, T::ZERO));
    let mut norms = Table::new(1, padded, T::ZERO);
    dispatch!(workers.level, simd => {
        for (step, &index) in steps.order.iter().enumerate().take_while(|_| !workers.is_cancelled()) {
            steps.rows.get(index as usize).write_dense(&mut row);
            if is_scaled {
                let scale = metric.scale(|| Row::Dense(&row).squared_length());
                if scale == 0.0 {
                    puller.error += 1.0;
                    continue;
                }
                row.iter_mut().for_each(|value| *value = T::of(value.wide() * scale));
            }
            present.clear();
            present.push(Row::Dense(&row), |_, value| !value.is_missing());

            let mut out = ViewMut::from_shape((1, padded), &mut puller.measures).expect("one line");
            let by_products = is_scaled && present.get(0).len() < width;
            if by_products {
                sparse_dots(simd, &weights.view(), 0, &present, &mut out);
            } else {
                sum_terms(simd, &weights.view(), 0, &present, &mut out, #[inline(always)] |entry, weight, sum| {
                    (weight - entry.value).mul_add(weight - entry.value, sum)
                });
            }
            if is_scaled {
                partial_norms(simd, &weights.view(), &[], &present, &mut norms.view_mut());
                to_measures(metric, &mut puller.measures, norms.row(0), by_products);
            }
            puller.write_pulls(simd, step, &mut pulls);
            for &first in &puller.moving {
                blend(simd, weights, first, present.get(0), group_mut(&mut pulls, first));
                if is_scaled {
                    normalize(metric, weights, first);
                }
            }
        }
    });
    puller.error
}

/// `|x - w|^2` becomes the measure, given `|x| = 1` and `|w|^2` over the same features. A row with
/// gaps brings `x . w` instead, as it may see so little of a unit that differences would lose it.
#[inline(always)]
fn to_measures<T: Real>(metric: Metric, measures: &mut [T], norms: &[T], by_products: bool) {
    for (measure, norm) in measures.iter_mut().zip(norms) {
        let (sum, covered) = (measure.wide(), norm.wide());
        *measure = T::of(if by_products {
            metric.measure(PairSums { terms: sum, covered, unvisited: 0.0 }, 1.0)
        } else {
            metric.measure_of_scaled_gap(sum, covered, 16.0 * T::ROUNDOFF)
        });
    }
}

/// `w <- (w - b w) + b x` for one group, which is exact both for `b = 0` and for `b = 1`.
#[inline(always)]
fn blend<T: Real, S: Simd>(
    simd: S,
    weights: &mut ViewMut<T>,
    first: usize,
    row: &[Entry<T>],
    pulls: &[T; GROUP],
) {
    let (mut weights, pulls, lanes) = (weights.view_mut(), *pulls, lanes::<T, S>());
    let (zero, negligible) = (splat(simd, T::ZERO), splat(simd, T::of(T::NEGLIGIBLE)));
    for entry in row {
        let group = group_mut(slice_at_mut(&mut weights, entry.index as usize), first);
        for (v, stored) in group.chunks_exact_mut(lanes).enumerate() {
            let (old, pull) = (load(simd, stored, 0), load(simd, &pulls, v * lanes));
            let new = pull.mul_add(entry.value, (-pull).mul_add(old, old));
            new.abs().simd_lt(negligible).select(zero, new).store_slice(stored);
        }
    }
}

#[inline(always)]
fn normalize<T: Real>(metric: Metric, weights: &mut ViewMut<T>, first: usize) {
    let mut factors = [0.0; GROUP];
    for feature in 0..weights.nrows() {
        let group = group_mut(slice_at_mut(weights, feature), first);
        factors.iter_mut().zip(group).for_each(|(norm, weight)| *norm += weight.wide() * weight.wide());
    }
    factors.iter_mut().for_each(|norm| *norm = metric.scale(|| *norm));
    for feature in 0..weights.nrows() {
        scale_units(group_mut(slice_at_mut(weights, feature), first), &factors);
    }
}
