//! `x . w_k` for a block of rows and all units.

use fearless_simd::Simd;

use super::bounds;
use super::rounded::{self, Rounded, RoundedBlock};
use crate::codebook::{Codebook, Norms, Plane, Rare, RareProducts, Searchable};
use crate::metric::Metric;
use crate::products::{TILE, dense_dots, partial_norms, sparse_dots, write_tiled};
use crate::rows::{Lists, Rows};
use crate::simd::Real;
use crate::table::{Table, View};
use crate::thresholds::*;
use crate::workers::Workers;

/// How rows are multiplied with the written weights.
pub enum Method<'a, T> {
    Plain,
    Rounded(Rounded<T>),
    OnPlane(&'a Plane),
}

pub struct Multiplier<'a, T> {
    pub rows: Rows<'a, T>,
    pub units: usize,
    pub metric: Metric,
    pub written: View<'a, T>,
    pub rare: Option<Rare<'a, T>>,
    pub norms: &'a Norms<T>,
    pub method: Method<'a, T>,
}

/// One thread's rows and their products.
pub struct Block<'a, T> {
    /// Both are indexed by the features' places among the written ones.
    nonzero: Lists<T>,
    missing: Lists<T>,
    rare: Option<RareBlock<'a, T>>,
    row: Vec<T>,
    tiles: Vec<T>,
    facts: Vec<RowFacts>,
    rounded: RoundedBlock,
    /// Dot products with the units: of every row if they are plain, and else of the current row.
    dots: Table<T>,
    absent: Table<T>,
}

struct RareBlock<'a, T> {
    nonzero: Lists<T>,
    missing: Lists<T>,
    products: RareProducts<'a, T>,
}

/// Of a row `x`, less the origin.
#[derive(Clone, Copy, Default)]
pub struct RowFacts {
    pub terms: usize,
    pub norm: f64,
    /// What the products with the units hold beyond `x . (w_k - origin)`.
    pub dot_with_origin: f64,
    pub on_plane: [f64; 3],
}

/// A row's `x . w_k` over the rare features, and `|w_k|^2` over those that it misses. Either is
/// empty if there are none. They are in `f64`, so the exact measure takes them as they are.
#[derive(Clone, Copy, Default)]
pub struct RarePart<'a> {
    pub dots: &'a [f64],
    pub absent: &'a [f64],
}

pub struct RowDots<'a, T> {
    pub facts: RowFacts,
    pub dots: &'a mut [T],
    /// The error of `dots`, as a share of `|x| |w_k|`.
    pub rounding: f64,
    pub rare: RarePart<'a>,
    pub missing: usize,
    /// The part of each unit's norm that lies in the features which the row misses.
    pub absent: &'a [T],
}

impl<'a, T: Real> Multiplier<'a, T> {
    pub fn new(mut rows: Rows<'a, T>, codebook: Codebook<'a, T>, workers: &Workers) -> Self {
        let Searchable { written, rare } = codebook.searchable(workers);
        rows.mostly_zero |= rare.is_some();
        // Moving the origin would fill sparse rows in.
        let centered = codebook.metric.sums_squared_differences() && !rows.mostly_zero;
        let norms = if centered { codebook.centered_norms(workers) } else { codebook.norms(workers) };
        Self {
            rows,
            units: codebook.units,
            metric: codebook.metric,
            written,
            rare,
            norms,
            method: Method::Plain,
        }
    }

    /// How many values of a typical row the products visit.
    pub fn values_per_row(&self) -> usize {
        if self.rows.mostly_zero { self.rows.typical_nonzeros() } else { self.rows.width }
    }

    /// The true weights unit by unit, if there is such a copy.
    #[inline(always)]
    pub fn copy_by_units(&self) -> Option<&Table<T>> {
        if let Method::Rounded(rounded) = &self.method { rounded.by_units.as_ref() } else { None }
    }

    /// How many rows make one task.
    pub fn block_rows(&self, threads: usize) -> usize {
        let (rows, (features, padded)) = (self.rows, self.written.dim());
        let per_row = if rows.mostly_zero { rows.stored() / rows.len.max(1) } else { features };
        let fit_in_memory = BLOCK_BYTES / threads / (padded.max(4 * per_row) * size_of::<T>());
        let read =
            if matches!(self.method, Method::OnPlane(_)) { features.min(CACHED_FEATURES) } else { features };
        let wanted =
            if rows.mostly_zero { read / FEATURES_PER_SPARSE_BLOCK_ROW } else { read.min(DENSE_BLOCK_ROWS) };
        let most = wanted.max(LEAST_BLOCK_ROWS).max(LEAST_BLOCK_PAIRS / padded).min(fit_in_memory).max(1);
        let tasks = rows.len.div_ceil(most).next_multiple_of(threads).max(1);
        rows.len.div_ceil(tasks).max(1).next_multiple_of(TILE)
    }

    pub fn block(&self, rows: usize) -> Block<'a, T> {
        let (is_plain, padded) = (matches!(self.method, Method::Plain), self.written.ncols());
        let rare_block = |rare| RareBlock {
            nonzero: Lists::default(),
            missing: Lists::default(),
            products: RareProducts::new(rare),
        };
        Block {
            nonzero: Lists::default(),
            missing: Lists::default(),
            rare: self.rare.map(rare_block),
            row: Vec::new(),
            tiles: Vec::new(),
            facts: Vec::new(),
            rounded: RoundedBlock::new(
                if matches!(self.method, Method::Rounded(_)) { rows } else { 0 },
                padded,
            ),
            dots: Table::new(if is_plain { rows } else { 1 }, padded, T::ZERO),
            absent: Table::new(0, 0, T::ZERO),
        }
    }

    /// Fills the block with these rows.
    #[inline(always)]
    pub fn multiply<S: Simd>(&self, simd: S, block: &mut Block<T>, rows: impl Iterator<Item = usize>) {
        block.facts.clear();
        block.missing.clear();
        if self.rows.mostly_zero {
            self.pack_sparse(block, rows);
        } else {
            self.pack_dense(block, rows);
        }
        let (weights, count) = (&self.written, block.facts.len());
        match (&self.method, self.rows.mostly_zero) {
            (Method::OnPlane(_), _) => {}
            (Method::Rounded(rounded), true) => {
                rounded.multiply_sparse(simd, &mut block.rounded, &block.nonzero, |local| {
                    block.facts[local].norm
                })
            }
            (Method::Rounded(rounded), false) => rounded.multiply_dense(simd, &mut block.rounded, count),
            (Method::Plain, true) => {
                sparse_dots(simd, weights, weights.nrows(), &block.nonzero, &mut block.dots.view_mut())
            }
            (Method::Plain, false) => {
                let tiles = &block.tiles[..count.next_multiple_of(TILE) * self.rows.width];
                dense_dots(simd, weights, tiles, &mut block.dots.view_mut())
            }
        }
        let misses_rare = block.rare.as_ref().is_some_and(|rare| !rare.missing.all().is_empty());
        if misses_rare || !block.missing.all().is_empty() {
            if block.absent.view().nrows() < count {
                block.absent = Table::new(count, weights.ncols(), T::ZERO);
            }
            partial_norms(simd, weights, &self.norms.origin, &block.missing, &mut block.absent.view_mut());
        }
    }

    #[inline(always)]
    fn pack_sparse(&self, block: &mut Block<T>, rows: impl Iterator<Item = usize>) {
        block.nonzero.clear();
        if let Some(rare) = &mut block.rare {
            rare.nonzero.clear();
            rare.missing.clear();
        }
        for (local, row) in rows.enumerate() {
            let row = self.rows.get(row);
            if let Some((Rare { index, .. }, rare)) = self.rare.zip(block.rare.as_mut()) {
                rare.nonzero.push(row, |feature, value| value.is_nonzero() & index.is_rare(feature));
                rare.missing.push_missing(row, |feature| index.is_rare(feature));
                block.nonzero.push(row, |feature, value| value.is_nonzero() & !index.is_rare(feature));
                block.missing.push_missing(row, |feature| !index.is_rare(feature));
                for entry in block.nonzero.last_mut().iter_mut().chain(block.missing.last_mut()) {
                    entry.index = index.place(entry.index);
                }
            } else {
                block.nonzero.push_nonzero(row);
                block.missing.push_missing(row, |_| true);
            }
            let entries = block.nonzero.get(local);
            let mut facts =
                RowFacts { terms: entries.len(), norm: row.squared_length(), ..RowFacts::default() };
            if let Method::OnPlane(plane) = self.method {
                facts.on_plane =
                    plane.project(entries.iter().map(|entry| (entry.index as usize, entry.value)));
            }
            block.facts.push(facts);
        }
    }

    #[inline(always)]
    fn pack_dense(&self, block: &mut Block<T>, rows: impl Iterator<Item = usize>) {
        let (width, origin) = (self.rows.width, &self.norms.origin);
        block.row.resize(width, T::ZERO);
        for (local, row) in rows.enumerate() {
            self.rows.get(row).write_dense(&mut block.row);
            block.missing.push_missing(self.rows.get(row), |_| true);
            block.row.iter_mut().zip(origin).for_each(|(value, &center)| *value -= center);
            block.missing.get(local).iter().for_each(|entry| block.row[entry.index as usize] = T::ZERO);
            let mut facts =
                RowFacts { terms: width, norm: dot(&block.row, &block.row), ..RowFacts::default() };
            match self.method {
                Method::Plain => write_tiled(&block.row, local, &mut block.tiles),
                Method::Rounded(_) => block.rounded.put_dense(local, &block.row, facts.norm),
                Method::OnPlane(plane) => {
                    facts.on_plane = plane.project(block.row.iter().copied().enumerate())
                }
            }
            // Only the rounded copy of the weights has the origin taken out.
            if !matches!(self.method, Method::Rounded(_)) {
                facts.dot_with_origin = dot(&block.row, origin);
            }
            block.facts.push(facts);
        }
    }

    /// Finishes the products of one of the block's rows.
    #[inline(always)]
    pub fn row_dots<'b, S: Simd>(&self, simd: S, block: &'b mut Block<T>, local: usize) -> RowDots<'b, T> {
        let facts = block.facts[local];
        let dots = block.dots.row_mut(if matches!(self.method, Method::Plain) { local } else { 0 });
        let product_rounding = match &self.method {
            Method::Plain if self.rows.mostly_zero => bounds::plain_rounding::<T>(facts.terms),
            Method::Plain => bounds::panel_rounding::<T>(facts.terms),
            Method::Rounded(rounded) => {
                rounded.write_dots(&block.rounded, local, facts.norm, dots);
                rounded::rounding(facts.terms, facts.norm)
            }
            Method::OnPlane(plane) => {
                plane.write_dots(facts.on_plane, dots);
                0.0
            }
        };
        let (mut missing, mut rare) = (block.missing.get(local).len(), RarePart::default());
        if let Some(RareBlock { nonzero, missing: missing_rare, products }) = &mut block.rare {
            products.take_row(simd, nonzero.get(local), missing_rare.get(local));
            rare = RarePart { dots: &products.dots, absent: &products.absent };
            dots.iter_mut().zip(rare.dots).for_each(|(dot, &more)| *dot += T::of(more));
            if !rare.absent.is_empty() {
                missing += 1;
                block
                    .absent
                    .row_mut(local)
                    .iter_mut()
                    .zip(rare.absent)
                    .for_each(|(norm, &more)| *norm += T::of(more));
            }
        }
        let absent = if missing > 0 { block.absent.row(local) } else { &[] };
        RowDots {
            facts,
            dots,
            rounding: product_rounding + bounds::score_rounding::<T>(),
            rare,
            missing,
            absent,
        }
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
