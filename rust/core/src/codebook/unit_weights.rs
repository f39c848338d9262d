//! The weights of single units of the sparse form, added up from the sums around them.

use super::{Codebook, Layer, Rare};
use crate::accumulator::Accumulator;
use crate::rows::{Csr, Entry};
use crate::simd::Real;
use crate::workers::Workers;

pub struct UnitWeights<'a, T> {
    rare: Rare<'a, T>,
    sum: Accumulator,
    entries: Vec<Entry<T>>,
}

impl<'a, T: Real> UnitWeights<'a, T> {
    pub fn new(rare: Rare<'a, T>) -> Self {
        Self { rare, sum: Accumulator::new(rare.layers[0].won.sums.width), entries: Vec::new() }
    }

    /// The unit's non-zero weights in feature order, rounded as a dense codebook would hold them.
    pub fn of(&mut self, unit: usize) -> &[Entry<T>] {
        let Rare { layers, index } = self.rare;
        for (layer, mixing) in
            layers.iter().zip(&index.mixings).filter(|(_, mixing)| mixing.scales[unit] != 0.0)
        {
            layer.neighborhood.for_those_in_reach(unit, &mixing.sources, |source, h| {
                layer.won.sums.get(source).for_stored(|feature, sum| {
                    if index.is_rare(feature) {
                        self.sum.add_at(feature, h * mixing.scales[unit] * sum);
                    }
                })
            });
        }
        for (place, &feature) in index.written_features.iter().enumerate() {
            self.sum.add_at(feature, index.written.row(place)[unit].wide());
        }
        self.entries.clear();
        self.sum.drain(|feature, weight| {
            self.entries.push(Entry { index: feature as u32, value: T::flushed(weight) })
        });
        &self.entries
    }
}

/// A row of weights for each of these units of a sparse codebook.
pub fn write_units<T: Real>(
    codebook: Codebook<T>,
    layers: &[Layer],
    units: &[i64],
    workers: &Workers,
) -> Csr {
    let rare = Rare { layers, index: codebook.index(layers, workers) };
    let step = units.len().div_ceil(8 * workers.threads).max(1);
    let mut parts: Vec<Csr> = units.chunks(step).map(|_| Csr::default()).collect();
    workers.each(
        parts.iter_mut().zip(units.chunks(step)).take_while(|_| !workers.is_cancelled()),
        || UnitWeights::new(rare),
        |weights, (part, units)| {
            for &unit in units {
                weights
                    .of(unit as usize)
                    .iter()
                    .for_each(|entry| part.push(entry.index as usize, entry.value.wide()));
                part.end_row();
            }
        },
    );
    Csr::stack(parts)
}
