//! The sparse form, arranged for searching.
//!
//! Most features of text are rare. They make up nearly all of the weights, yet each is a smoothed
//! handful of sums. So they stay sums, grouped by feature, and only the frequent features are
//! written out. The choice depends on the layers alone, so a loaded map answers like a fresh one.

use fearless_simd::dispatch;
use ndarray::Axis;

use super::dense::{Norms, add_up, features_per_task};
use super::layer::{FeatureWriter, Layer, Mixing};
use super::{Rare, rare_products, window};
use crate::by_feature::ByFeature;
use crate::rows::Entry;
use crate::simd::{GROUP, Real};
use crate::table::{Table, ViewMut, slice_at_mut};
use crate::thresholds::{
    UNITS_PER_SUM_OF_A_RARE_FEATURE, UNITS_SMOOTHED_PER_SUM_IN_A_WINDOW, WEIGHTS_ALWAYS_WRITTEN,
    WEIGHTS_PER_SUM_TO_WRITE_ALL,
};
use crate::workers::Workers;

const RARE: u32 = u32::MAX;

pub struct Index<T> {
    /// The weights in the frequent features, and in those with gaps, whose `n_k` is their own.
    pub(super) written: Table<T>,
    pub(super) written_features: Vec<usize>,
    /// Each feature's row in `written`, or [`RARE`].
    places: Vec<u32>,
    /// The layers' sums, in parts of `1 << part_bits` features.
    parts: Vec<ByFeature>,
    part_bits: u32,
    pub(super) mixings: Vec<Mixing>,
    pub(super) norms: Norms<T>,
}

impl<T: Real> Index<T> {
    pub(super) fn new(layers: &[Layer], units: usize, features: usize, workers: &Workers) -> Self {
        let (step, padded) = (features_per_task(features), units.next_multiple_of(GROUP));
        let stored: usize = layers.iter().map(|layer| layer.won.sums.stored()).sum();
        let write_all =
            features * padded <= WEIGHTS_ALWAYS_WRITTEN.max(WEIGHTS_PER_SUM_TO_WRITE_ALL * stored);
        let mut index = Self {
            written: Table::new(if write_all { features } else { 0 }, padded, T::ZERO),
            written_features: Vec::new(),
            places: vec![RARE; features],
            parts: Vec::new(),
            part_bits: step.ilog2(),
            mixings: layers.iter().map(|layer| Mixing::of(layer, workers)).collect(),
            norms: Norms { origin: Vec::new(), squared: Vec::new() },
        };
        if write_all {
            index.norms.squared =
                write_mixed(layers, &index.mixings, 0, &mut index.written.view_mut(), workers);
            index.written_features = (0..features).collect();
            index.places = (0..features as u32).collect();
        } else {
            index.write_frequent(layers, units, workers);
            index.norms = Norms::of(&index.written.view(), Vec::new(), workers);
            let rare_norms = if index.windows_pay(layers) {
                window::norms(layers, features, |feature| index.is_rare(feature), workers)
            } else {
                rare_products::norms(Rare { layers, index: &index }, workers)
            };
            index.norms.squared.iter_mut().zip(rare_norms).for_each(|(norm, rare)| *norm += rare);
        }
        index
    }

    /// Whether writing out window after window gives the norms sooner than a smoothing for each source.
    fn windows_pay(&self, layers: &[Layer]) -> bool {
        let grid = layers[0].neighborhood.topology;
        let (mut by_windows, mut by_sources) = (0.0, 0.0);
        for (layer, mixing) in layers.iter().zip(&self.mixings) {
            let (row_reach, column_reach) = layer.neighborhood.reach();
            let around =
                grid.rows.min(window::SIDE + 2 * row_reach) * grid.cols.min(window::SIDE + 2 * column_reach);
            let active = layer.factors.iter().filter(|&&factor| factor != 0.0).count();
            let sums_per_unit = layer.won.sums.stored() as f64 / layer.factors.len() as f64;
            by_windows += active.min(layer.factors.len() / window::UNITS) as f64
                * around as f64
                * (1.0 + sums_per_unit);
            by_sources += mixing.sources.len() as f64 * layer.factors.len() as f64;
        }
        let is_one_grid = layers.iter().all(|layer| layer.neighborhood.topology.cols == grid.cols);
        is_one_grid && UNITS_SMOOTHED_PER_SUM_IN_A_WINDOW * by_windows < by_sources
    }

    fn write_frequent(&mut self, layers: &[Layer], units: usize, workers: &Workers) {
        let (features, step) = (self.places.len(), 1 << self.part_bits);
        let mut parts: Vec<[ByFeature; 2]> =
            (0..features.div_ceil(step)).map(|_| Default::default()).collect();
        workers.each(
            parts.iter_mut().enumerate(),
            || (),
            |(), (task, part)| gather(layers, task * step..features.min((task + 1) * step), part),
        );
        let entries_of =
            |feature: usize| parts[feature / step].each_ref().map(|part| part.get(feature % step));
        let is_written = |&feature: &usize| {
            let [sums, gaps] = entries_of(feature);
            sums.len() > units / UNITS_PER_SUM_OF_A_RARE_FEATURE || !gaps.is_empty()
        };
        self.written_features = (0..features).filter(is_written).collect();
        self.written = Table::new(self.written_features.len(), units.next_multiple_of(GROUP), T::ZERO);
        let per_task = features_per_task(self.written_features.len());
        workers.each(
            self.written
                .view_mut()
                .axis_chunks_iter_mut(Axis(0), per_task)
                .zip(self.written_features.chunks(per_task)),
            || FeatureWriter::new(layers, &self.mixings, units),
            |writer, (mut out, features)| {
                dispatch!(workers.level, simd => {
                    for (local, &feature) in features.iter().enumerate() {
                        let [sums, gaps] = entries_of(feature);
                        writer.write(simd, sums, gaps, slice_at_mut(&mut out, local));
                    }
                })
            },
        );
        self.written_features.iter().zip(0..).for_each(|(&feature, place)| self.places[feature] = place);
        self.parts = parts.into_iter().map(|[sums, _]| sums).collect();
    }

    #[inline(always)]
    pub(crate) fn is_rare(&self, feature: usize) -> bool {
        self.places[feature] == RARE
    }

    /// Where a feature that is not rare is among the written ones.
    #[inline(always)]
    pub(crate) fn place(&self, feature: u32) -> u32 {
        self.places[feature as usize]
    }

    /// A feature's sums, indexed by `layer * units + unit`.
    #[inline(always)]
    pub(super) fn sums(&self, feature: u32) -> &[Entry<f64>] {
        let feature = feature as usize;
        self.parts[feature >> self.part_bits].get(feature & ((1 << self.part_bits) - 1))
    }
}

fn gather(layers: &[Layer], features: std::ops::Range<usize>, [sums, gaps]: &mut [ByFeature; 2]) {
    sums.gather(layers.iter().map(|layer| layer.won.sums), features.clone());
    if layers.iter().any(|layer| layer.won.has_gaps()) {
        gaps.gather(layers.iter().map(|layer| layer.won.gaps), features);
    }
}

/// Writes the weights in the features from `first` on, a row of `out` for each.
pub fn write_features<T: Real>(layers: &[Layer], first: usize, out: &mut ViewMut<T>, workers: &Workers) {
    let mixings: Vec<Mixing> = layers.iter().map(|layer| Mixing::of(layer, workers)).collect();
    write_mixed(layers, &mixings, first, out, workers);
}

/// Returns the units' norms over those features.
fn write_mixed<T: Real>(
    layers: &[Layer],
    mixings: &[Mixing],
    first: usize,
    out: &mut ViewMut<T>,
    workers: &Workers,
) -> Vec<f64> {
    let ((features, padded), units) = (out.dim(), layers[0].factors.len());
    let step = features_per_task(features);
    let mut norms = vec![0.0; features.div_ceil(step) * padded];
    workers.each(
        out.axis_chunks_iter_mut(Axis(0), step).zip(norms.chunks_mut(padded)).enumerate(),
        || (FeatureWriter::new(layers, mixings, units), <[ByFeature; 2]>::default()),
        |(writer, part), (task, (mut out, norms))| {
            let start = first + task * step;
            gather(layers, start..start + out.nrows(), part);
            dispatch!(workers.level, simd => {
                for local in 0..out.nrows() {
                    let weights = slice_at_mut(&mut out, local);
                    writer.write(simd, part[0].get(local), part[1].get(local), weights);
                    norms.iter_mut().zip(weights).for_each(|(norm, weight)| *norm += weight.wide() * weight.wide());
                }
            })
        },
    );
    add_up(&norms, padded)
}
