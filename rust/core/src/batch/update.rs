//! Turns per-unit sums into weights. Each thread writes its own lines of the network.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use ndarray::Axis;

use super::smooth::Smoother;
use crate::buffer::{Buffer, collect, filled};
use crate::codebook::{WeightsMut, add_up, line_mut, lines_per_task};
use crate::neighborhood::Neighborhood;
use crate::rows::{Entry, Row, Rows};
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
}

/// Some columns of a matrix that is stored by rows.
#[derive(Default)]
struct Columns {
    starts: Vec<usize>,
    entries: Vec<Entry<f64>>,
}

impl Columns {
    fn gather(&mut self, matrix: &Rows<f64>, wanted: Range<usize>) {
        let pieces: Vec<(&[i32], &[f64])> = (0..matrix.len)
            .map(|unit| {
                let Row::Sparse(columns, values) = matrix.get(unit) else { unreachable!("sums are sparse") };
                let find = |column| columns.partition_point(|&other| (other as usize) < column);
                let span = find(wanted.start)..find(wanted.end);
                (&columns[span.clone()], &values[span])
            })
            .collect();
        self.starts.clear();
        self.starts.resize(wanted.len() + 2, 0);
        let starts = &mut self.starts[..];
        for (columns, _) in &pieces {
            columns.iter().for_each(|&column| starts[column as usize - wanted.start + 2] += 1);
        }
        (2..starts.len()).for_each(|column| starts[column] += starts[column - 1]);
        self.entries.resize(starts[wanted.len() + 1], Entry::default());
        for (unit, (columns, values)) in pieces.into_iter().enumerate() {
            for (&column, &value) in columns.iter().zip(values) {
                let slot = &mut starts[column as usize - wanted.start + 1];
                self.entries[*slot] = Entry { index: unit as u32, value };
                *slot += 1;
            }
        }
    }

    fn get(&self, column: usize) -> &[Entry<f64>] {
        self.starts.get(column..column + 2).map_or(&[], |span| &self.entries[span[0]..span[1]])
    }
}

/// `w_k <- old[k] * w_k + new[k] * smoothed sum`.
struct Blend {
    totals: Vec<f64>,
    old: Buffer<f64>,
    new: Buffer<f64>,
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
        let (mut old, mut new) = (update.old_scales.to_vec(), vec![0.0; totals.len()]);
        for (((total, old), new), inertia) in
            totals.iter_mut().zip(&mut old).zip(&mut new).zip(update.inertia)
        {
            *total += inertia;
            if *total > FAINT {
                (*old, *new) = (*old * inertia / *total, 1.0 / *total);
            } else {
                *total = 0.0;
            }
        }
        Self { totals, old: collect(old), new: collect(new) }
    }

    #[inline(always)]
    fn apply<T: Real>(&self, smoothed: &[f64], line: &mut [T], norms: &mut [f64]) {
        let factors = self.old.iter().zip(self.new.iter());
        for (((weight, norm), sum), (old, new)) in line.iter_mut().zip(norms).zip(smoothed).zip(factors) {
            *weight = T::flushed(old * weight.wide() + new * sum);
            *norm += weight.wide() * weight.wide();
        }
    }
}

/// Returns `n_k` and the new `|w_k|^2`. It never stops half way.
pub fn update<T: Real>(
    weights: &mut WeightsMut<T>,
    update: &Update,
    workers: &Workers,
) -> (Vec<f64>, Vec<f64>) {
    let (features, padded) = weights.dim();
    let smoother = || Smoother::new(update.neighborhood);
    let complete = dispatch!(workers.level, simd => Blend::new(simd, update, &mut smoother(), &[]));
    let step = lines_per_task(features);
    let mut norms = filled(features.div_ceil(step) * padded, 0.0);
    workers.each(
        weights.axis_chunks_iter_mut(Axis(0), step).zip(norms.chunks_mut(padded)).enumerate(),
        || (smoother(), Columns::default(), Columns::default()),
        |(smoother, sums, gaps), (task, (mut lines, norms))| {
            let wanted = task * step..task * step + lines.nrows();
            sums.gather(&update.sums, wanted.clone());
            if let Some(all) = &update.gaps {
                gaps.gather(all, wanted);
            }
            dispatch!(workers.level, simd => {
                for local in 0..lines.nrows() {
                    prefetch(line_mut(&mut lines, local));
                    let own;
                    let blend = if gaps.get(local).is_empty() {
                        &complete
                    } else {
                        own = Blend::new(simd, update, smoother, gaps.get(local));
                        &own
                    };
                    blend.apply(smoother.smooth(simd, sums.get(local)), line_mut(&mut lines, local), norms);
                }
            })
        },
    );
    (complete.totals, add_up(&norms, padded))
}
