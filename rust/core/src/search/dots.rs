//! `x . w_k` for a block of rows and all units, by the cheapest way that the codebook allows.

use fearless_simd::Simd;

use super::coarse::{self, Coarse, CoarseBlock};
use crate::batch::{Deferred, DeferredDots};
use crate::buffer::Table;
use crate::codebook::{Codebook, Frame, Metric};
use crate::plane::Plane;
use crate::products::{TILE, dense_dots, partial_norms, sparse_dots, write_tiled};
use crate::rows::{Lists, Rows};
use crate::simd::Real;
use crate::workers::Workers;

/// All threads' blocks together take about this much memory.
const BLOCK_BYTES: usize = 32 << 20;

pub struct Multiplier<'a, T> {
    pub rows: Rows<'a, T>,
    pub codebook: Codebook<'a, T>,
    pub frame: &'a Frame<T>,
    pub plane: Option<&'a Plane>,
    pub coarse: Option<Coarse<T>>,
    deferred: Option<&'a Deferred>,
}

/// One thread's rows and their products.
pub struct Block<'a, T> {
    /// If some weights are deferred, the rows' entries in those features are kept apart.
    deferred: Option<DeferredDots<'a>>,
    apart: Lists<T>,
    nonzero: Lists<T>,
    missing: Lists<T>,
    row: Vec<T>,
    tiles: Vec<T>,
    facts: Vec<RowFacts>,
    coarse: Option<CoarseBlock>,
    /// On a plane, and with coarse products, only the current row's.
    dots: Table<T>,
    absent: Table<T>,
}

/// Of a row `x`, less the frame's origin.
#[derive(Clone, Copy, Default)]
pub struct RowFacts {
    pub terms: usize,
    pub norm: f64,
    /// What the products with the units hold beyond `x . (w_k - origin)`.
    pub dot_with_origin: f64,
    on_plane: [f64; 3],
}

pub struct RowDots<'a, T> {
    pub facts: RowFacts,
    pub dots: &'a mut [T],
    /// The error of `dots`, as a share of `|x| |w_k|`.
    pub rounding: f64,
    /// The part of `dots` in the features whose weights are not written, or nothing.
    pub deferred_dots: &'a [f64],
    pub missing: usize,
    /// The share of each unit's norm that lies in the features which the row misses.
    pub absent: &'a [T],
}

impl<'a, T: Real> Multiplier<'a, T> {
    pub fn new(rows: Rows<'a, T>, codebook: Codebook<'a, T>, workers: &Workers) -> Self {
        // Moving the origin would fill sparse rows in, and would change angles.
        let centered = codebook.metric == Metric::Euclidean && !rows.mostly_zero;
        let frame = if centered { codebook.centered(workers) } else { codebook.plain(workers) };
        Self { rows, codebook, frame, plane: None, coarse: None, deferred: codebook.frames.unwritten() }
    }

    /// Allows the ways that round differently, for a search that measures its finalists again.
    pub fn take_shortcuts(&mut self, may_round: bool, workers: &Workers) {
        self.plane = self.codebook.frames.plane.as_ref();
        self.deferred = self.codebook.frames.deferred.as_ref().filter(|_| self.rows.mostly_zero);
        if may_round && self.plane.is_none() {
            self.coarse = Coarse::new(self.rows, self.codebook, self.frame, self.deferred, workers);
        }
    }

    /// How many rows make one task.
    pub fn block_rows(&self, threads: usize) -> usize {
        let (features, padded) = self.codebook.weights.dim();
        let per_row =
            if self.rows.mostly_zero { self.rows.stored() / self.rows.len.max(1) } else { features };
        let fit_in_memory = BLOCK_BYTES / threads / (padded.max(4 * per_row) * size_of::<T>());
        // A block reads the codebook once, so a wider codebook needs more rows to pay for it.
        let read =
            if self.deferred.is_some() || self.plane.is_some() { features.min(2048) } else { features };
        let wanted = if self.rows.mostly_zero { read / 4 } else { features.min(96) };
        let most = wanted.max(24).max(8192 / padded).min(fit_in_memory).max(1);
        let tasks = self.rows.len.div_ceil(most).next_multiple_of(threads).max(1);
        self.rows.len.div_ceil(tasks).max(1).next_multiple_of(TILE)
    }

    fn writes_row_by_row(&self) -> bool {
        self.plane.is_some() || self.coarse.is_some()
    }

    pub fn block(&self, rows: usize) -> Block<'a, T> {
        Block {
            deferred: self.deferred.map(DeferredDots::new),
            apart: Lists::default(),
            nonzero: Lists::default(),
            missing: Lists::default(),
            row: Vec::new(),
            tiles: Vec::new(),
            facts: Vec::new(),
            coarse: self.coarse.as_ref().map(|coarse| coarse.block(rows)),
            dots: Table::new(
                if self.writes_row_by_row() { 1 } else { rows },
                self.frame.norms.len(),
                T::ZERO,
            ),
            absent: Table::new(0, 0, T::ZERO),
        }
    }

    /// Fills the block with these rows.
    #[inline(always)]
    pub fn multiply<S: Simd>(
        &self,
        simd: S,
        block: &mut Block<T>,
        rows: impl Iterator<Item = usize> + Clone,
    ) {
        let weights = &self.codebook.weights;
        block.facts.clear();
        block.missing.clear();
        for row in rows.clone() {
            block.missing.push_missing(self.rows.get(row));
        }
        if self.rows.mostly_zero {
            self.pack_sparse(block, rows);
        } else {
            self.pack_dense(block, rows);
        }
        match (self.coarse.as_ref().zip(block.coarse.as_mut()), self.rows.mostly_zero) {
            _ if self.plane.is_some() => {}
            (Some((coarse, rounded)), true) => {
                coarse.multiply_sparse(simd, rounded, &block.nonzero, |local| block.facts[local].norm)
            }
            (Some((coarse, rounded)), false) => coarse.multiply_dense(simd, rounded, block.facts.len()),
            (None, true) => {
                let lines_in_use = if self.deferred.is_some() { 0 } else { weights.nrows() };
                sparse_dots(simd, weights, lines_in_use, &block.nonzero, &mut block.dots.view_mut());
            }
            (None, false) => {
                let tiles = &block.tiles[..block.facts.len().next_multiple_of(TILE) * self.rows.width];
                dense_dots(simd, weights, tiles, &mut block.dots.view_mut())
            }
        }
        if !block.missing.all().is_empty() {
            if block.absent.view().nrows() < block.facts.len() {
                block.absent = Table::new(block.facts.len(), weights.ncols(), T::ZERO);
            }
            partial_norms(simd, weights, &self.frame.origin, &block.missing, &mut block.absent.view_mut());
        }
    }

    #[inline(always)]
    fn pack_sparse(&self, block: &mut Block<T>, rows: impl Iterator<Item = usize>) {
        block.nonzero.clear();
        block.apart.clear();
        for (local, row) in rows.enumerate() {
            let row = self.rows.get(row);
            if let Some(deferred) = self.deferred {
                block.nonzero.push(row, |feature, value| value.is_nonzero() & !deferred.holds(feature));
                block.apart.push(row, |feature, value| value.is_nonzero() & deferred.holds(feature));
            } else {
                block.nonzero.push_nonzero(row);
            }
            let entries = block.nonzero.get(local);
            let mut facts =
                RowFacts { terms: entries.len(), norm: row.squared_length(), ..RowFacts::default() };
            if let Some(plane) = self.plane {
                facts.on_plane =
                    plane.project(entries.iter().map(|entry| (entry.index as usize, entry.value)));
            }
            block.facts.push(facts);
        }
    }

    #[inline(always)]
    fn pack_dense(&self, block: &mut Block<T>, rows: impl Iterator<Item = usize>) {
        let width = self.rows.width;
        block.row.resize(width, T::ZERO);
        for (local, row) in rows.enumerate() {
            self.rows.get(row).write_dense(&mut block.row);
            for (value, &center) in block.row.iter_mut().zip(&self.frame.origin) {
                *value -= center;
            }
            for entry in block.missing.get(local) {
                block.row[entry.index as usize] = T::ZERO;
            }
            let mut facts =
                RowFacts { terms: width, norm: dot(&block.row, &block.row), ..RowFacts::default() };
            if let Some(rounded) = &mut block.coarse {
                rounded.put_dense(local, &block.row, facts.norm);
            } else {
                facts.dot_with_origin = dot(&block.row, &self.frame.origin);
                if let Some(plane) = self.plane {
                    facts.on_plane = plane.project(block.row.iter().copied().enumerate());
                } else {
                    write_tiled(&block.row, local, &mut block.tiles);
                }
            }
            block.facts.push(facts);
        }
    }

    /// Finishes the products of one of the block's rows.
    #[inline(always)]
    pub fn row_dots<'b, S: Simd>(&self, simd: S, block: &'b mut Block<T>, local: usize) -> RowDots<'b, T> {
        let (facts, missing) = (block.facts[local], block.missing.get(local).len());
        let dots = block.dots.line_mut(if self.writes_row_by_row() { 0 } else { local });
        let mut rounding = 8.0 * T::ROUNDOFF;
        if let Some(plane) = self.plane {
            plane.write_dots(facts.on_plane, dots);
        } else if let Some((coarse, rounded)) = self.coarse.as_ref().zip(block.coarse.as_ref()) {
            coarse.write_dots(rounded, local, facts.norm, dots);
            rounding += coarse::rounding(facts.terms, facts.norm);
        } else {
            // A dot product of n terms is off by at most n roundings of |x| |w|.
            rounding += facts.terms as f64 * T::ROUNDOFF;
        }
        let mut deferred_dots: &[f64] = &[];
        if let Some(products) = &mut block.deferred {
            let (entries, is_written) = (block.apart.get(local), products.deferred.is_written);
            let more = products.of(simd, entries);
            dots.iter_mut().zip(more).for_each(|(dot, more)| *dot += T::of(*more));
            if is_written {
                rounding += (entries.len() + 64) as f64 * f64::EPSILON;
            } else {
                deferred_dots = more;
            }
        }
        let absent = if missing > 0 { block.absent.line(local) } else { &[] };
        RowDots { facts, dots, rounding, deferred_dots, missing, absent }
    }
}

#[inline(always)]
fn dot<T: Real>(left: &[T], right: &[T]) -> f64 {
    let ((left, left_tail), (right, right_tail)) = (left.as_chunks::<8>(), right.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (left, right) in left.iter().zip(right) {
        (0..8).for_each(|lane| sums[lane] += left[lane].wide() * right[lane].wide());
    }
    sums.iter().sum::<f64>() + left_tail.iter().zip(right_tail).map(|(a, b)| a.wide() * b.wide()).sum::<f64>()
}
