//! A run of consecutive steps: their rows, in the layouts that the products need.

use std::ops::Range;

use fearless_simd::Simd;

use super::Steps;
use crate::products::{
    TILE, add_dense_rows, add_sparse_rows, add_to_few, dense_dots, sparse_dots, write_tiled,
};
use crate::rows::{Lists, squared_length};
use crate::simd::Real;
use crate::table::{Table, View, ViewMut, slice_at};

#[derive(Default)]
pub struct Run<T> {
    /// The steps that train, each with its row's `|x|^2`.
    pub steps: Vec<(usize, f64)>,
    width: usize,
    mostly_zero: bool,
    nonzero: Lists<T>,
    dense: Vec<T>,
    tiles: Vec<T>,
}

impl<T: Real> Run<T> {
    /// Takes the rows of these steps, at length 1 for the cosine, where zero rows are left out.
    #[inline(always)]
    pub fn load(&mut self, all: &Steps<T>, wanted: Range<usize>) {
        (self.width, self.mostly_zero) = (all.rows.width, all.rows.mostly_zero);
        let pitch = self.width.next_multiple_of(TILE);
        self.steps.clear();
        self.nonzero.clear();
        for step in wanted {
            let (row, local) = (all.rows.get(all.order[step] as usize), self.steps.len());
            let is_scaled = all.metric.has_unit_length();
            if is_scaled && row.values().iter().all(|&value| value == T::ZERO) {
                continue;
            }
            if self.mostly_zero {
                self.nonzero.push_nonzero(row);
            }
            let norm =
                if self.mostly_zero { squared_length(self.nonzero.get(local)) } else { row.squared_length() };
            self.steps.push((step, if is_scaled { 1.0 } else { norm }));
            let scale = all.metric.scale(|| norm);
            if self.mostly_zero {
                if is_scaled {
                    self.nonzero
                        .last_mut()
                        .iter_mut()
                        .for_each(|entry| entry.value = T::of(entry.value.wide() * scale));
                }
            } else {
                self.dense.resize(self.dense.len().max((local + 1) * pitch), T::ZERO);
                let values = &mut self.dense[local * pitch..][..self.width];
                row.write_dense(values);
                values.iter_mut().for_each(|value| *value = T::of(value.wide() * scale));
                write_tiled(values, local, &mut self.tiles);
            }
        }
    }

    /// The features that the rows touch, perhaps more than once.
    pub fn features(&self) -> impl Iterator<Item = u32> {
        let all = if self.mostly_zero || self.steps.is_empty() { 0 } else { self.width as u32 };
        self.nonzero.all().iter().map(|entry| entry.index).chain(0..all)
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
        if self.mostly_zero {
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
