//! Turns per-unit sums into dense weights. Each thread writes its own features of the network.

use fearless_simd::{Simd, dispatch};
use ndarray::Axis;

use super::Won;
use crate::by_feature::ByFeature;
use crate::codebook::dense::{features_per_task, unit_scales};
use crate::metric::Metric;
use crate::neighborhood::Neighborhood;
use crate::rows::Entry;
use crate::simd::{Real, prefetch};
use crate::smooth::{Smoother, inverse_total};
use crate::table::{Buffer, ViewMut, collect, slice_at_mut};
use crate::workers::Workers;

pub struct Update<'a> {
    pub won: Won<'a>,
    pub neighborhood: Neighborhood,
    /// The old weights count as rows of this weight.
    pub inertia: &'a [f64],
}

/// `w_k <- old[k] * w_k + new[k] * smoothed sum`.
struct Blend {
    totals: Vec<f64>,
    old: Buffer<f64>,
    new: Buffer<f64>,
}

impl Blend {
    /// From the rows' `totals`, for old weights that are first multiplied by `scales`.
    #[inline(always)]
    fn new(totals: &[f64], inertia: &[f64], scales: &[f64]) -> Self {
        let mut totals: Vec<f64> =
            totals.iter().zip(inertia).map(|(total, inertia)| total + inertia).collect();
        let (mut old, new) =
            (collect(scales.iter().copied()), collect(totals.iter().copied().map(inverse_total)));
        for ((total, inertia), (old, &new)) in
            totals.iter_mut().zip(inertia).zip(old.iter_mut().zip(new.iter()))
        {
            if new > 0.0 { *old *= inertia / *total } else { *total = 0.0 }
        }
        Self { totals, old, new }
    }

    #[inline(always)]
    fn apply<T: Real, S: Simd>(
        &self,
        simd: S,
        smoother: &mut Smoother,
        sums: &[Entry<f64>],
        weights: &mut [T],
    ) {
        prefetch(weights);
        let factors = self.old.iter().zip(self.new.iter());
        for ((weight, sum), (old, new)) in weights.iter_mut().zip(smoother.smooth(simd, sums)).zip(factors) {
            *weight = T::flushed(old * weight.wide() + new * sum);
        }
    }
}

/// Returns `n_k`. It never stops half way.
pub fn update<T: Real>(
    weights: &mut ViewMut<T>,
    metric: Metric,
    update: &Update,
    workers: &Workers,
) -> Vec<f64> {
    let Update { won, neighborhood, inertia } = update;
    let scales = unit_scales(&weights.view(), metric, workers);
    let mut smoother = Smoother::new(neighborhood);
    let complete =
        dispatch!(workers.level, simd => Blend::new(won.totals(simd, &mut smoother, &[]), inertia, &scales));
    let step = features_per_task(weights.nrows());
    workers.each(
        weights.axis_chunks_iter_mut(Axis(0), step).enumerate(),
        || (Smoother::new(neighborhood), ByFeature::default(), ByFeature::default()),
        |(smoother, sums, gaps), (task, mut part)| {
            let features = task * step..task * step + part.nrows();
            sums.gather([won.sums], features.clone());
            if won.has_gaps() {
                gaps.gather([won.gaps], features);
            }
            dispatch!(workers.level, simd => {
                for local in 0..part.nrows() {
                    let with_gaps;
                    let blend = if gaps.get(local).is_empty() {
                        &complete
                    } else {
                        with_gaps = Blend::new(won.totals(simd, smoother, gaps.get(local)), inertia, &scales);
                        &with_gaps
                    };
                    blend.apply(simd, smoother, sums.get(local), slice_at_mut(&mut part, local));
                }
            })
        },
    );
    complete.totals
}
