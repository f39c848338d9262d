//! A run of consecutive steps: their rows, in the layouts that the products need.

use std::ops::Range;

use fearless_simd::Simd;

use super::Steps;
use crate::products::{
    TILE, add_dense_rows, add_sparse_rows, add_sparse_rows_by_feature, add_to_few, dense_dots, sparse_dots,
    write_tiled,
};
use crate::rows::{Lists, Row, squared_length};
use crate::simd::Real;
use crate::table::{Table, View, ViewMut, slice_at};
use crate::thresholds::CACHED_FEATURES;

#[derive(Default)]
pub struct Run<T> {
    /// The steps that train, each with its row's `|x|^2` over the features that are not held.
    pub steps: Vec<(usize, f64)>,
    /// The [held](super::held) features, ascending. The products take them as zero.
    pub held: Vec<u32>,
    /// The rows' values in them, row after row.
    held_values: Vec<T>,
    width: usize,
    mostly_zero: bool,
    nonzero: Lists<T>,
    dense: Vec<T>,
    tiles: Vec<T>,
}

impl<T: Real> Run<T> {
    /// Takes the rows of these steps, at length 1 for the cosine, where zero rows are left out.
    /// It stops before a row whose gaps would bring the run's above `most_gaps`, and returns where.
    #[inline(always)]
    pub fn load(&mut self, all: &Steps<T>, wanted: Range<usize>, most_gaps: usize) -> usize {
        (self.width, self.mostly_zero) = (all.rows.width, all.rows.mostly_zero);
        let end = self.choose_held(all, wanted.clone(), most_gaps);
        self.steps.clear();
        self.nonzero.clear();
        self.held_values.clear();
        for step in wanted.start..end {
            let row = all.rows.get(all.order[step] as usize);
            if all.metric.has_unit_length() && !row.values().iter().any(|value| value.is_nonzero()) {
                continue;
            }
            let scale = all.metric.scale(|| row.squared_length());
            self.held_values
                .extend(self.held.iter().map(|&feature| T::of(value_at(row, feature).wide() * scale)));
            let norm =
                if self.mostly_zero { self.push_sparse(row, scale) } else { self.push_dense(row, scale) };
            self.steps
                .push((step, if all.metric.has_unit_length() && self.held.is_empty() { 1.0 } else { norm }));
        }
        end
    }

    #[inline(always)]
    fn choose_held(&mut self, all: &Steps<T>, wanted: Range<usize>, most_gaps: usize) -> usize {
        self.held.clear();
        if !wanted.is_empty() {
            self.held.extend(all.apart);
        }
        let mut gaps = Vec::new();
        for step in wanted.clone().filter(|_| all.has_missing) {
            let row = all.rows.get(all.order[step] as usize);
            gaps.clear();
            if row.has_missing() {
                row.for_stored(|feature, value| {
                    if value.is_missing() && self.held.binary_search(&(feature as u32)).is_err() {
                        gaps.push(feature as u32);
                    }
                });
            }
            if step > wanted.start && self.held.len() + gaps.len() > all.apart.len() + most_gaps {
                return step;
            }
            self.held.extend(&gaps);
            self.held.sort_unstable();
        }
        wanted.end
    }

    /// Returns the squared length of what it has kept of the row.
    #[inline(always)]
    fn push_sparse(&mut self, row: Row<T>, scale: f64) -> f64 {
        if self.held.is_empty() {
            self.nonzero.push_nonzero(row);
        } else {
            let is_held = |feature: usize| self.held.binary_search(&(feature as u32)).is_ok();
            self.nonzero.push(row, |feature, value| value.is_nonzero() && !is_held(feature));
        }
        let entries = self.nonzero.last_mut();
        if scale != 1.0 {
            entries.iter_mut().for_each(|entry| entry.value = T::of(entry.value.wide() * scale));
        }
        squared_length(entries)
    }

    #[inline(always)]
    fn push_dense(&mut self, row: Row<T>, scale: f64) -> f64 {
        let (local, pitch) = (self.steps.len(), self.width.next_multiple_of(TILE));
        self.dense.resize(self.dense.len().max((local + 1) * pitch), T::ZERO);
        let values = &mut self.dense[local * pitch..][..self.width];
        row.write_dense(values);
        self.held.iter().for_each(|&feature| values[feature as usize] = T::ZERO);
        values.iter_mut().for_each(|value| *value = T::of(value.wide() * scale));
        write_tiled(values, local, &mut self.tiles);
        Row::Dense(values).squared_length()
    }

    #[inline(always)]
    pub fn held_values(&self, local: usize) -> &[T] {
        &self.held_values[local * self.held.len()..][..self.held.len()]
    }

    /// The features that the rows touch, perhaps more than once.
    pub fn features(&self) -> impl Iterator<Item = u32> {
        let all = if self.mostly_zero || self.steps.is_empty() { 0 } else { self.width as u32 };
        self.nonzero.all().iter().map(|entry| entry.index).chain(0..all).chain(self.held.iter().copied())
    }

    /// `out[row][k] = x . w_k`.
    #[inline(always)]
    pub fn dots<S: Simd>(&self, simd: S, weights: &View<T>, out: &mut ViewMut<T>) {
        if self.mostly_zero {
            sparse_dots(simd, weights, self.width, &self.nonzero, out);
        } else {
            dense_dots(
                simd,
                weights,
                &self.tiles[..self.steps.len().next_multiple_of(TILE) * self.width],
                out,
            );
        }
    }

    /// `w_k += sum of factors[row][k] * x_row`. A shortcut that rounds differently is taken only
    /// where there is always `one_share`, so that threads cannot change the result.
    #[inline(always)]
    pub fn add_to<S: Simd>(&self, simd: S, weights: &mut ViewMut<T>, factors: &View<T>, one_share: bool) {
        if one_share
            && self.steps.len() == 1
            && add_to_few(weights, self.nonzero.get(0), slice_at(factors, 0))
        {
            return;
        }
        if self.mostly_zero && !one_share && self.width > CACHED_FEATURES {
            add_sparse_rows_by_feature(simd, weights, &self.nonzero, factors);
        } else if self.mostly_zero {
            add_sparse_rows(simd, weights, &self.nonzero, factors);
        } else {
            add_dense_rows(
                simd,
                weights,
                &self.dense[..self.steps.len() * self.width.next_multiple_of(TILE)],
                factors,
            );
        }
    }

    /// Lays the rows out like a codebook, in a table of zeros; or erases them again.
    #[inline(always)]
    pub fn write_as_units(&self, table: &mut Table<T>, erase: bool) {
        for local in 0..self.steps.len() {
            if self.mostly_zero {
                for entry in self.nonzero.get(local) {
                    table.row_mut(entry.index as usize)[local] = if erase { T::ZERO } else { entry.value };
                }
            } else if !erase {
                let values = &self.dense[local * self.width.next_multiple_of(TILE)..][..self.width];
                values.iter().enumerate().for_each(|(feature, &value)| table.row_mut(feature)[local] = value);
            }
        }
    }
}

#[inline(always)]
fn value_at<T: Real>(row: Row<T>, feature: u32) -> T {
    match row {
        Row::Dense(values) => values[feature as usize],
        Row::Sparse(columns, values) => {
            columns.binary_search(&(feature as i32)).map_or(T::ZERO, |at| values[at])
        }
    }
}
