//! `out[k] = sum_c h(c, k) value_c`, in two passes: along the grid's rows, then down its columns.
//!
//! Only the rows of the grid that hold a value cost anything, so a rare feature is cheap.

use fearless_simd::{Simd, dispatch, prelude::*};

use crate::neighborhood::{Neighborhood, Topology};
use crate::rows::Entry;
use crate::simd::{GROUP, in_strips, lanes, load, splat, store};
use crate::table::{Buffer, Table, filled};
use crate::thresholds::TABULATED_UNITS;
use crate::workers::Workers;

/// A total below this is too near underflow to divide by, and counts as no row at all.
pub const FAINT: f64 = 1e-280;

/// `1 / n_k`, or 0 for a unit that no row reaches.
#[inline(always)]
pub(crate) fn inverse_total(total: f64) -> f64 {
    if total > FAINT { 1.0 / total } else { 0.0 }
}

/// Smooths each run of one value a unit, in place.
pub fn smooth_each(values: &mut [f64], neighborhood: &Neighborhood, workers: &Workers) {
    workers.each(
        values.chunks_exact_mut(neighborhood.topology.rows * neighborhood.topology.cols),
        || Smoother::new(neighborhood),
        |smoother, values| {
            dispatch!(workers.level, simd => {
                let smoothed = smoother.smooth_all(simd, values);
                values.copy_from_slice(smoothed);
            })
        },
    );
}

pub(crate) struct Smoother<'a> {
    neighborhood: &'a Neighborhood,
    /// The grid rows that hold a value, ascending, each with the start of its part of `spread`.
    sources: Vec<(isize, usize)>,
    /// For each source row and each profile, the values spread along the row.
    spread: Buffer<f64>,
    out: Buffer<f64>,
    /// One row of the grid, between margins of zeros, or of itself on a torus.
    margined: Buffer<f64>,
    /// All of `h(c, k)` for a small map, where looking it up beats two passes.
    table: Table<f64>,
}

impl<'a> Smoother<'a> {
    pub fn new(neighborhood: &'a Neighborhood) -> Self {
        let Topology { rows, cols, .. } = neighborhood.topology;
        let spread = filled(rows * neighborhood.profile_count() * (cols + GROUP), 0.0);
        let mut table = Table::new(
            if rows * cols <= TABULATED_UNITS { rows * cols } else { 0 },
            (rows * cols).next_multiple_of(8),
            0.0,
        );
        for winner in 0..table.view().nrows() {
            neighborhood.write_pulls(winner, 1.0, table.row_mut(winner));
        }
        let margined = filled(3 * cols + GROUP, 0.0);
        Self {
            neighborhood,
            sources: Vec::new(),
            spread,
            margined,
            table,
            out: filled(rows * cols + GROUP, 0.0),
        }
    }

    /// Smooths `values`, which ascend by unit.
    #[inline(always)]
    pub fn smooth<S: Simd>(&mut self, simd: S, values: &[Entry<f64>]) -> &[f64] {
        if !self.table.is_empty() {
            in_strips!(self.table.row(0).len(), lanes::<f64, S>(), [4, 2, 1], |first, V| {
                let mut sums = [splat(simd, 0.0f64); V];
                for entry in values {
                    add_scaled(simd, &mut sums, &self.table.row(entry.index as usize)[first..], entry.value);
                }
                store::<f64, S>(&sums, &mut self.out[first..]);
            });
            return &self.out[..self.neighborhood.topology.rows * self.neighborhood.topology.cols];
        }
        let pitch = self.neighborhood.topology.cols.next_multiple_of(lanes::<f64, S>());
        self.along_rows(simd, values, pitch);
        self.finish(simd, pitch)
    }

    /// Smooths a value for every unit.
    #[inline(always)]
    pub fn smooth_all<S: Simd>(&mut self, simd: S, values: &[f64]) -> &[f64] {
        let (cols, lanes) = (self.neighborhood.topology.cols, lanes::<f64, S>());
        let (pitch, mut used) = (cols.next_multiple_of(lanes), 0);
        let margined = &mut self.margined[..];
        self.sources.clear();
        for (row, values) in values.chunks_exact(cols).enumerate() {
            for copy in if self.neighborhood.topology.toroidal { 0..3 } else { 1..2 } {
                margined[copy * cols..][..cols].copy_from_slice(values);
            }
            self.sources.push((row as isize, used));
            for profile in 0..self.neighborhood.profile_count() {
                in_strips!(pitch, lanes, [5, 4, 3, 2, 1], |first, V| {
                    let mut sums = [splat(simd, 0.0f64); V];
                    for (offset, h) in self.neighborhood.taps_along(profile, row) {
                        add_scaled(
                            simd,
                            &mut sums,
                            &margined[(cols + first).wrapping_add_signed(-offset)..],
                            h,
                        );
                    }
                    store::<f64, S>(&sums, &mut self.spread[used + first..]);
                });
                used += pitch;
            }
        }
        self.finish(simd, pitch)
    }

    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S, pitch: usize) -> &[f64] {
        let Topology { rows, cols, toroidal, .. } = self.neighborhood.topology;
        if toroidal {
            // Copies above and below the grid let one sliding window serve the torus too.
            let count = self.sources.len();
            self.sources.extend_from_within(..);
            self.sources.extend_from_within(..count);
            self.sources[..count].iter_mut().for_each(|source| source.0 -= rows as isize);
            self.sources[2 * count..].iter_mut().for_each(|source| source.0 += rows as isize);
        }
        self.down_columns(simd, pitch);
        &self.out[..rows * cols]
    }

    #[inline(always)]
    fn along_rows<S: Simd>(&mut self, simd: S, mut values: &[Entry<f64>], pitch: usize) {
        let (cols, lanes) = (self.neighborhood.topology.cols, lanes::<f64, S>());
        let (profiles, mut used) = (self.neighborhood.profile_count(), 0);
        self.sources.clear();
        while let Some(head) = values.first() {
            let row = (head.index / cols as u32) as usize;
            let in_row = values.iter().take_while(|entry| (entry.index as usize) < (row + 1) * cols).count();
            self.sources.push((row as isize, used));
            for profile in 0..profiles {
                in_strips!(pitch, lanes, [5, 4, 3, 2, 1], |first, V| {
                    let mut sums = [splat(simd, 0.0f64); V];
                    for entry in &values[..in_row] {
                        let shape =
                            self.neighborhood.profile(profile, row, entry.index as usize - row * cols);
                        add_scaled(simd, &mut sums, &shape[first..], entry.value);
                    }
                    store::<f64, S>(&sums, &mut self.spread[used + first..]);
                });
                used += pitch;
            }
            values = &values[in_row..];
        }
    }

    #[inline(always)]
    fn down_columns<S: Simd>(&mut self, simd: S, pitch: usize) {
        let Topology { rows, cols, .. } = self.neighborhood.topology;
        let (reach, lanes) = (self.neighborhood.row_offsets(), lanes::<f64, S>());
        let (sources, spread, out) = (&self.sources[..], &self.spread[..], &mut self.out[..]);
        let (mut low, mut high) = (0, 0);
        for target in 0..rows as isize {
            while sources.get(high).is_some_and(|source| source.0 <= target + reach.end()) {
                high += 1;
            }
            while low < high && sources[low].0 < target + reach.start() {
                low += 1;
            }
            // A strip may run past the end of its row. The next row then overwrites that.
            in_strips!(pitch, lanes, [5, 4, 3, 2, 1], |first, V| {
                let mut sums = [splat(simd, 0.0f64); V];
                for &(row, start) in &sources[low..high] {
                    let band = self.neighborhood.band(row - target);
                    add_scaled(simd, &mut sums, &spread[start + band.profile * pitch + first..], band.gain);
                }
                store::<f64, S>(&sums, &mut out[target as usize * cols + first..]);
            });
        }
    }
}

#[inline(always)]
fn add_scaled<S: Simd, const V: usize>(simd: S, sums: &mut [S::f64s; V], values: &[f64], factor: f64) {
    let lanes = lanes::<f64, S>();
    let values = &values[..V * lanes];
    for (v, sum) in sums.iter_mut().enumerate() {
        *sum = load(simd, values, v * lanes).mul_add(factor, *sum);
    }
}
