//! A layer of the sparse form is a batch update that was never written out:
//!
//! ```text
//! w_k = factor_k * sum_c h(c, k) s_c / n_k        n_k = sum_c h(c, k) count_c
//! ```
//!
//! The units `c` that have sums are its *sources*.

use fearless_simd::{Simd, dispatch};

use crate::batch::Won;
use crate::neighborhood::Neighborhood;
use crate::rows::Entry;
use crate::simd::Real;
use crate::smooth::{Smoother, inverse_total};
use crate::table::{Buffer, collect, filled};
use crate::workers::Workers;

pub struct Layer<'a> {
    pub won: Won<'a>,
    pub neighborhood: Neighborhood,
    pub factors: &'a [f64],
}

/// What follows from a layer's counts.
pub(super) struct Mixing {
    /// `factor_k / n_k`.
    pub scales: Buffer<f64>,
    pub sources: Vec<usize>,
}

impl Mixing {
    pub fn of(layer: &Layer, workers: &Workers) -> Self {
        let mut smoother = Smoother::new(&layer.neighborhood);
        let scales = dispatch!(workers.level, simd => {
            let totals = layer.won.totals(simd, &mut smoother, &[]);
            collect(layer.factors.iter().zip(totals).map(|(factor, &total)| factor * inverse_total(total)))
        });
        let sums = layer.won.sums;
        Self { scales, sources: (0..sums.len).filter(|&unit| !sums.get(unit).values().is_empty()).collect() }
    }
}

/// One thread's space for turning a feature's sums into its weights.
pub(super) struct FeatureWriter<'a> {
    layers: &'a [Layer<'a>],
    mixings: &'a [Mixing],
    smoothers: Vec<Smoother<'a>>,
    own_sums: Vec<Entry<f64>>,
    own_gaps: Vec<Entry<f64>>,
    scales_with_gaps: Vec<f64>,
    weights: Buffer<f64>,
}

impl<'a> FeatureWriter<'a> {
    pub fn new(layers: &'a [Layer<'a>], mixings: &'a [Mixing], units: usize) -> Self {
        Self {
            layers,
            mixings,
            smoothers: layers.iter().map(|layer| Smoother::new(&layer.neighborhood)).collect(),
            own_sums: Vec::new(),
            own_gaps: Vec::new(),
            scales_with_gaps: Vec::new(),
            weights: filled(units, 0.0),
        }
    }

    /// Writes a feature's weights, from its sums and gaps in the stack of all layers.
    #[inline(always)]
    pub fn write<T: Real, S: Simd>(
        &mut self,
        simd: S,
        sums: &[Entry<f64>],
        gaps: &[Entry<f64>],
        out: &mut [T],
    ) {
        let units = self.weights.len();
        // Most features are in the first layer alone, and have no gaps.
        if gaps.is_empty() && sums.last().is_none_or(|entry| (entry.index as usize) < units) {
            let terms = self.mixings[0].scales.iter().zip(self.smoothers[0].smooth(simd, sums));
            return out.iter_mut().zip(terms).for_each(|(out, (scale, sum))| *out = T::flushed(scale * sum));
        }
        self.weights.fill(0.0);
        let (mut later_sums, mut later_gaps) = (sums, gaps);
        for (at, (layer, smoother)) in self.layers.iter().zip(&mut self.smoothers).enumerate() {
            let sums = take_layer(&mut later_sums, at, units, &mut self.own_sums);
            let gaps = take_layer(&mut later_gaps, at, units, &mut self.own_gaps);
            if sums.is_empty() {
                continue;
            }
            let mut scales = &self.mixings[at].scales[..];
            if !gaps.is_empty() {
                let totals = layer.won.totals(simd, smoother, gaps).iter().zip(layer.factors);
                self.scales_with_gaps.clear();
                self.scales_with_gaps.extend(totals.map(|(&total, factor)| factor * inverse_total(total)));
                scales = &self.scales_with_gaps;
            }
            let terms = scales.iter().zip(smoother.smooth(simd, sums));
            self.weights.iter_mut().zip(terms).for_each(|(weight, (scale, sum))| *weight += scale * sum);
        }
        out.iter_mut().zip(self.weights.iter()).for_each(|(out, &weight)| *out = T::flushed(weight));
    }
}

/// Takes a layer's entries from the front of those in the stack, and indexes them by unit.
#[inline(always)]
fn take_layer<'e>(
    stack: &mut &[Entry<f64>],
    layer: usize,
    units: usize,
    own: &'e mut Vec<Entry<f64>>,
) -> &'e [Entry<f64>] {
    own.clear();
    while let Some(entry) = stack.first().filter(|entry| (entry.index as usize) < (layer + 1) * units) {
        own.push(Entry { index: entry.index - (layer * units) as u32, ..*entry });
        *stack = &stack[1..];
    }
    own
}
