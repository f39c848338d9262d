//! A row's products with the weights in the rare features, which are never written. The row is
//! multiplied with the sums, and the result is smoothed:
//!
//! ```text
//! x . w_k = factor_k * sum_c h(c, k) (x . s_c) / n_k
//! ```

use fearless_simd::{Simd, dispatch};

use super::Rare;
use super::dense::{add_up, features_per_task};
use super::layer::FeatureWriter;
use crate::rows::{Entry, squared_length};
use crate::simd::{Real, prefetch};
use crate::smooth::Smoother;
use crate::table::{Buffer, filled};
use crate::workers::Workers;

/// How many features ahead their sums are fetched.
const LOOKAHEAD: usize = 6;

/// One thread's space for such products.
pub struct RareProducts<'a, T> {
    rare: Rare<'a, T>,
    smoothers: Vec<Smoother<'a>>,
    writer: FeatureWriter<'a>,
    sums_of_row: Vec<&'a [Entry<f64>]>,
    /// `x . s_c`, layer after layer.
    with_sums: Buffer<f64>,
    few_with_sums: Vec<Entry<f64>>,
    /// `x . w_k` of the last row.
    pub dots: Buffer<f64>,
    /// `|w_k|^2` over the rare features that the last row misses, or nothing if it has them all.
    pub absent: Vec<f64>,
}

impl<'a, T: Real> RareProducts<'a, T> {
    pub fn new(rare: Rare<'a, T>) -> Self {
        let Rare { layers, index } = rare;
        let units = layers[0].factors.len();
        Self {
            rare,
            smoothers: layers.iter().map(|layer| Smoother::new(&layer.neighborhood)).collect(),
            writer: FeatureWriter::new(layers, &index.mixings, units),
            sums_of_row: Vec::new(),
            with_sums: filled(layers.len() * units, 0.0),
            few_with_sums: Vec::new(),
            dots: filled(units, 0.0),
            absent: Vec::new(),
        }
    }

    /// Takes a row's non-zeros and its missing values, both in rare features alone.
    #[inline(always)]
    pub fn take_row<S: Simd>(&mut self, simd: S, nonzero: &[Entry<T>], missing: &[Entry<T>]) {
        self.absent.clear();
        for entry in missing {
            self.absent.resize(self.dots.len(), 0.0);
            self.writer.write(simd, self.rare.index.sums(entry.index), &[], &mut self.dots[..]);
            self.absent.iter_mut().zip(self.dots.iter()).for_each(|(norm, weight)| *norm += weight * weight);
        }
        self.multiply(simd, nonzero, 0..self.rare.layers.len());
    }

    /// Leaves in `dots` the products with the sum of these layers.
    #[inline(always)]
    fn multiply<V: Real, S: Simd>(
        &mut self,
        simd: S,
        entries: &[Entry<V>],
        layers: impl Iterator<Item = usize>,
    ) {
        let (index, units) = (self.rare.index, self.dots.len());
        let with_sums = &mut self.with_sums[..];
        with_sums.fill(0.0);
        // Finding all the features first lets their cache misses overlap.
        self.sums_of_row.clear();
        self.sums_of_row.extend(entries.iter().map(|entry| index.sums(entry.index)));
        self.sums_of_row.iter().take(LOOKAHEAD).for_each(|sums| prefetch(sums));
        for (position, (entry, &sums)) in entries.iter().zip(&self.sums_of_row).enumerate() {
            self.sums_of_row.get(position + LOOKAHEAD).inspect(|upcoming| prefetch(upcoming));
            let value = entry.value.wide();
            for sum in sums {
                with_sums[sum.index as usize] += value * sum.value;
            }
        }

        for (position, layer) in layers.enumerate() {
            let (own, mixing) = (&with_sums[layer * units..][..units], &index.mixings[layer]);
            let neighborhood = &self.rare.layers[layer].neighborhood;
            let smoothed = if neighborhood.window() == 1 {
                own
            } else if mixing.sources.len() <= neighborhood.topology.rows {
                self.few_with_sums.clear();
                let entry = |&unit: &usize| Entry { index: unit as u32, value: own[unit] };
                self.few_with_sums.extend(mixing.sources.iter().map(entry));
                self.smoothers[layer].smooth(simd, &self.few_with_sums)
            } else {
                self.smoothers[layer].smooth_all(simd, own)
            };
            for (dot, (scale, sum)) in self.dots.iter_mut().zip(mixing.scales.iter().zip(smoothed)) {
                *dot = scale * sum + if position == 0 { 0.0 } else { *dot };
            }
        }
    }
}

/// The rare features' part of `|w_k|^2 = factor_k * sum_c h(c, k) (s_c . w_k) / n_k`.
pub(super) fn norms<T: Real>(rare: Rare<T>, workers: &Workers) -> Vec<f64> {
    let (Rare { layers, index }, units) = (rare, rare.layers[0].factors.len());
    let share_units = |a: usize, b: usize| {
        a == b || layers[a].factors.iter().zip(layers[b].factors).any(|(a, b)| *a != 0.0 && *b != 0.0)
    };
    let overlapping: Vec<Vec<usize>> =
        (0..layers.len()).map(|a| (0..layers.len()).filter(|&b| share_units(a, b)).collect()).collect();
    let sources: Vec<(usize, usize)> = (index.mixings.iter().enumerate())
        .flat_map(|(layer, mixing)| mixing.sources.iter().map(move |&source| (layer, source)))
        .collect();
    let step = features_per_task(sources.len());
    let mut partial = vec![0.0; sources.len().div_ceil(step) * units];
    workers.each(
        partial.chunks_mut(units).zip(sources.chunks(step)),
        || (RareProducts::new(rare), Vec::new(), vec![0.0; units]),
        |(products, entries, influence), (norms, sources)| {
            dispatch!(workers.level, simd => {
                for &(layer, source) in sources {
                    let size = rare_entries(rare, layer, source, entries);
                    let (neighborhood, scales) = (&layers[layer].neighborhood, &index.mixings[layer].scales);
                    if neighborhood.window() == 1 && overlapping[layer].len() == 1 {
                        norms[source] += (size * scales[source]).powi(2) * squared_length(entries);
                    } else if !entries.is_empty() {
                        products.multiply(simd, entries, overlapping[layer].iter().copied());
                        influence.fill(0.0);
                        neighborhood.write_pulls(source, 1.0, influence);
                        let factors = influence.iter().zip(scales.iter());
                        for ((norm, dot), (h, scale)) in norms.iter_mut().zip(products.dots.iter()).zip(factors) {
                            *norm += h * scale * size * dot;
                        }
                    }
                }
            })
        },
    );
    add_up(&partial, units).into_iter().map(|norm| norm.max(0.0)).collect()
}

/// Lists a source's sums in the rare features, over the size of the largest, and returns that
/// size. Sample weights could otherwise make the product of two sums overflow or underflow.
#[inline(always)]
fn rare_entries<T: Real>(rare: Rare<T>, layer: usize, source: usize, entries: &mut Vec<Entry<f64>>) -> f64 {
    let sums = rare.layers[layer].won.sums.get(source);
    let (mut taken, mut size) = (0, f64::MIN_POSITIVE);
    entries.resize(sums.values().len(), Entry::default());
    sums.for_stored(|feature, value| {
        entries[taken] = Entry { index: feature as u32, value };
        taken += usize::from(rare.index.is_rare(feature));
        size = if value.abs() > size { value.abs() } else { size };
    });
    entries.truncate(taken);
    let inverse = 1.0 / size;
    entries.iter_mut().for_each(|entry| entry.value *= inverse);
    size
}
