//! Turns per-unit sums into weights. Each thread writes its own lines of the network.

use fearless_simd::{Simd, dispatch};
use ndarray::Axis;

use super::columns::Columns;
use super::deferred::Deferred;
use super::smooth::Smoother;
use super::sums::UnitSums;
use crate::buffer::{Buffer, collect, filled};
use crate::codebook::{Frames, WeightsMut, add_up, line_mut, lines_per_task};
use crate::neighborhood::Neighborhood;
use crate::rows::{Entry, Rows};
use crate::simd::{Real, prefetch};
use crate::workers::Workers;

/// A total below this is too near underflow to divide by, and counts as no row at all.
const FAINT: f64 = 1e-280;

pub struct Update<'a> {
    /// One row per unit, as [`super::unit_sums`] gives them.
    pub sums: Rows<'a, f64>,
    pub gaps: Option<Rows<'a, f64>>,
    pub counts: &'a [f64],
    pub neighborhood: &'a Neighborhood,
    /// The old weights count as rows of this weight, after scaling by `old_scales`.
    pub inertia: &'a [f64],
    pub old_scales: &'a [f64],
    /// How many complete, sparse rows the next search has, if only another update follows it.
    pub next_search: Option<usize>,
}

/// `w_k <- old[k] * w_k + new[k] * smoothed sum`.
#[derive(Clone)]
pub(super) struct Blend {
    pub totals: Vec<f64>,
    pub old: Buffer<f64>,
    pub new: Buffer<f64>,
}

impl Blend {
    /// For a feature that rows of weight `gaps` are missing.
    #[inline(always)]
    fn new<S: Simd>(simd: S, update: &Update, smoother: &mut Smoother, gaps: &[Entry<f64>]) -> Self {
        let entry = |(unit, &value)| Entry { index: unit as u32, value };
        let mut counts: Vec<Entry<f64>> = update.counts.iter().enumerate().map(entry).collect();
        gaps.iter().for_each(|gap| counts[gap.index as usize].value -= gap.value);
        counts.retain(|count| count.value > 0.0);
        let mut totals = smoother.smooth(simd, &counts).to_vec();
        let (mut old, mut new) = (collect(update.old_scales.iter().copied()), filled(totals.len(), 0.0));
        let units = totals.iter_mut().zip(old.iter_mut()).zip(new.iter_mut());
        for (((total, old), new), inertia) in units.zip(update.inertia) {
            *total += inertia;
            if *total > FAINT {
                (*old, *new) = (*old * inertia / *total, 1.0 / *total);
            } else {
                *total = 0.0;
            }
        }
        Self { totals, old, new }
    }

    /// Writes one feature's line from its column of the sums. An entry past the last unit is a
    /// weight that an unreached unit keeps.
    #[inline(always)]
    pub fn apply<T: Real, S: Simd>(
        &self,
        simd: S,
        smoother: &mut Smoother,
        column: &[Entry<f64>],
        line: &mut [T],
        norms: &mut [f64],
    ) {
        prefetch(line);
        let units = self.new.len();
        let (sums, kept) = column.split_at(column.partition_point(|entry| (entry.index as usize) < units));
        let factors = self.old.iter().zip(self.new.iter()).zip(smoother.smooth(simd, sums));
        for ((weight, norm), ((old, new), sum)) in line.iter_mut().zip(norms.iter_mut()).zip(factors) {
            *weight = T::flushed(old * weight.wide() + new * sum);
            *norm += weight.wide() * weight.wide();
        }
        for entry in kept {
            let unit = entry.index as usize - units;
            line[unit] = T::flushed(entry.value);
            norms[unit] += line[unit].wide() * line[unit].wide();
        }
    }
}

/// Returns `n_k`, and renews `frames`. It never stops half way.
pub fn update<T: Real>(
    weights: &mut WeightsMut<T>,
    frames: &mut Frames<T>,
    update: &Update,
    workers: &Workers,
) -> Vec<f64> {
    let (features, padded) = weights.dim();
    let smoother = || Smoother::new(update.neighborhood);
    let mut complete = dispatch!(workers.level, simd => Blend::new(simd, update, &mut smoother(), &[]));

    // Old weights that were never written must now be carried along, or written after all.
    let forgets = update.gaps.is_none() && update.inertia.iter().all(|&inertia| inertia == 0.0);
    let (mut carried, mut kept) = (None, Vec::new());
    if let Some(before) = frames.deferred.take().filter(|before| !before.is_written) {
        carried = if forgets { before.carry_unreached(&update.sums, &complete.totals) } else { None };
        if carried.is_some() {
            complete.old.fill(0.0)
        } else {
            before.write(weights, workers)
        }
        kept = before.columns;
    }
    let stands_alone = forgets && complete.old.iter().all(|&old| old == 0.0);
    let rows = update.next_search.unwrap_or(update.counts.iter().sum::<f64>() as usize);
    // Beside written lines, the sums must give the same products: no underflow, and no cancelling.
    let write_all = update.next_search.is_none();
    let may_underflow = write_all && complete.new.iter().any(|&new| new > 1e20);
    let keep_sums = stands_alone && !may_underflow && Deferred::pays(update, rows);
    let is_rare = |column: &[Entry<f64>]| {
        let one_sign = || column.iter().all(|entry| (entry.value > 0.0) == (column[0].value > 0.0));
        Deferred::is_rare(column, update.counts.len()) && (!write_all || one_sign())
    };
    let sums = carried.as_ref().map_or(update.sums, |all| all.rows(features));

    let step = lines_per_task(features);
    let mut norms = filled(features.div_ceil(step) * padded, 0.0);
    kept.resize_with(features.div_ceil(step), Columns::default);
    let mut rare = vec![false; features];
    workers.each(
        weights
            .axis_chunks_iter_mut(Axis(0), step)
            .zip(norms.chunks_mut(padded))
            .zip(&mut kept)
            .zip(rare.chunks_mut(step))
            .enumerate(),
        || (smoother(), Columns::default(), Columns::default()),
        |(smoother, columns, gaps), (task, (((mut lines, norms), kept), rare))| {
            let wanted = task * step..task * step + lines.nrows();
            columns.gather(&sums, wanted.clone());
            if keep_sums {
                rare.iter_mut().enumerate().for_each(|(local, rare)| *rare = is_rare(columns.get(local)));
                kept.copy_some(columns, rare);
            }
            if let Some(all) = &update.gaps {
                gaps.gather(all, wanted);
            }
            dispatch!(workers.level, simd => {
                for local in (0..lines.nrows()).filter(|&local| write_all || !rare[local]) {
                    let own;
                    let blend = if gaps.get(local).is_empty() {
                        &complete
                    } else {
                        own = Blend::new(simd, update, smoother, gaps.get(local));
                        &own
                    };
                    blend.apply(simd, smoother, columns.get(local), line_mut(&mut lines, local), norms);
                }
            })
        },
    );
    let mut norms = add_up(&norms, padded);
    let deferred = keep_sums.then(|| {
        // Only unwritten lines need the sums by unit too.
        let sums = if write_all {
            UnitSums::default()
        } else {
            carried.unwrap_or_else(|| UnitSums::copy_of(&update.sums))
        };
        Deferred::new(sums, kept, rare, update.neighborhood.clone(), complete.clone(), write_all)
    });
    if let Some(deferred) = deferred.as_ref().filter(|_| !write_all) {
        deferred.add_norms(&mut norms, workers);
    }
    *frames = Frames::after_update(norms, deferred);
    complete.totals
}
