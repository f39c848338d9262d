//! Each row's nearest windows, for short rows whose first features vary most.
//!
//! A squared distance only grows as features are added. So a window is passed over if the box
//! around its units is too far in the first features, and given up once all of its units are.
//! Both bounds are sums of the same rounded terms as the distance, or of smaller ones.

use fearless_simd::{Simd, dispatch, f32x16, prelude::*};

use super::Found;
use super::around::Leads;
use crate::codebook::window::UNITS;
use crate::simd::{GROUP, next_within};
use crate::table::{Table, View, filled, slice_at};
use crate::workers::Workers;

/// A box has this many features, and a window is looked at again after every so many.
const BOX_FEATURES: usize = 16;
const STRETCH: usize = 8;
const ROWS_PER_TASK: usize = 64;

struct Tiles {
    /// For each window: its units' weights, feature after feature.
    weights: Table<f32>,
    /// For each group of windows: their least and then their largest weights, feature after feature.
    boxes: Table<f32>,
    box_features: usize,
}

impl Tiles {
    fn new(weights: &View<f32>, windows: &Leads, workers: &Workers) -> Self {
        let (features, count) = (weights.nrows(), windows.units.len());
        let box_features = features.min(BOX_FEATURES);
        let mut tiles = Self {
            weights: Table::new(count, features * UNITS, 0.0),
            // The windows that fill the last group up are infinitely far.
            boxes: Table::new(count.div_ceil(GROUP), 2 * box_features * GROUP, f32::INFINITY),
            box_features,
        };
        let (mut all_weights, mut all_boxes) = (tiles.weights.view_mut(), tiles.boxes.view_mut());
        let contiguous = "tables are contiguous";
        let groups = all_weights.as_slice_mut().expect(contiguous).chunks_mut(GROUP * features * UNITS);
        let boxes = all_boxes.as_slice_mut().expect(contiguous).chunks_mut(2 * box_features * GROUP);
        workers.each(
            groups.zip(boxes).zip(windows.units.chunks(GROUP)),
            || (),
            |(), ((group, boxes), leads)| {
                for (lane, (tile, &lead)) in group.chunks_mut(features * UNITS).zip(leads).enumerate() {
                    let units = windows.square_of(lead).units;
                    for (feature, out) in tile.as_chunks_mut::<UNITS>().0.iter_mut().enumerate() {
                        let all = slice_at(weights, feature);
                        *out = units.map(|unit| all[unit]);
                        if feature < box_features {
                            boxes[2 * feature * GROUP + lane] = out.iter().copied().fold(f32::MAX, f32::min);
                            boxes[(2 * feature + 1) * GROUP + lane] =
                                out.iter().copied().fold(f32::MIN, f32::max);
                        }
                    }
                }
            },
        );
        tiles
    }

    /// Writes the squared distance to each box. Returns one that several boxes are within.
    #[inline(always)]
    fn measure_boxes<S: Simd>(&self, simd: S, row: &[f32], out: &mut [f32]) -> f32 {
        let (zero, mut least) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, f32::MAX));
        for (group, out) in out.as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
            let mut sum = zero;
            for (ends, &x) in
                self.boxes.row(group).as_chunks::<{ 2 * GROUP }>().0.iter().zip(&row[..self.box_features])
            {
                let (low, high) =
                    (f32x16::from_slice(simd, &ends[..GROUP]), f32x16::from_slice(simd, &ends[GROUP..]));
                let gap = (low - x).max(-(high - x)).max(zero);
                sum = gap.mul_add(gap, sum);
            }
            sum.store_slice(out);
            least = least.min(sum);
        }
        least.reduce_max()
    }

    /// The squared distance to a window's nearest unit, unless that is above `limit`.
    #[inline(always)]
    fn measure<S: Simd>(&self, simd: S, row: &[f32], tile: usize, limit: f32) -> Option<f32> {
        let mut sum = f32x16::splat(simd, 0.0);
        for (values, weights) in row.chunks(STRETCH).zip(self.weights.row(tile).chunks(STRETCH * UNITS)) {
            for (&x, weights) in values.iter().zip(weights.as_chunks::<UNITS>().0) {
                let gap = f32x16::from_slice(simd, weights) - x;
                sum = gap.mul_add(gap, sum);
            }
            if sum.simd_le(limit).to_bitmask() == 0 {
                return None;
            }
        }
        Some(sum.reduce_min())
    }
}

/// Writes the leads of each row's `count` nearest windows, and the distances to them. The rows
/// are dense, and miss nothing. `windows` has one lead for each window.
pub fn nearest(
    rows: &[f32],
    weights: &View<f32>,
    (windows, count): (&Leads, usize),
    found: Found,
    workers: &Workers,
) {
    let (tiles, width, step) =
        (Tiles::new(weights, windows, workers), weights.nrows(), ROWS_PER_TASK * count);
    let answers = found.units.chunks_mut(step).zip(found.distances.chunks_mut(step));
    workers.each(
        rows.chunks(ROWS_PER_TASK * width).zip(answers).take_while(|_| !workers.is_cancelled()),
        || (filled(windows.units.len().next_multiple_of(GROUP), 0.0), vec![0; count]),
        |(to_boxes, best), (rows, (units, distances))| {
            dispatch!(workers.level, simd => {
                let answers = units.chunks_mut(count).zip(distances.chunks_mut(count));
                for (row, (units, distances)) in rows.chunks(width).zip(answers) {
                    search(simd, &tiles, row, to_boxes, best);
                    for ((unit, distance), &packed) in units.iter_mut().zip(distances).zip(&*best) {
                        *unit = windows.units[packed as u32 as usize];
                        *distance = f64::from(squared_distance(packed)).sqrt();
                    }
                }
            })
        },
    );
}

/// A window and its squared distance are one number, which sorts like the distance.
#[inline(always)]
fn squared_distance(packed: u64) -> f32 {
    f32::from_bits((packed >> 32) as u32)
}

#[inline(always)]
fn search<S: Simd>(simd: S, tiles: &Tiles, row: &[f32], to_boxes: &mut [f32], best: &mut [u64]) {
    best.fill(u64::from(f32::MAX.to_bits()) << 32);
    let mut limit = f32::MAX;
    // The nearest boxes come first, so that the limit is low for all the others.
    for reach in [tiles.measure_boxes(simd, row, to_boxes), f32::MAX] {
        let mut next = 0;
        while let Some(tile) = next_within(simd, to_boxes, next, limit.min(reach)) {
            (to_boxes[tile], next) = (f32::INFINITY, tile + 1);
            if let Some(squared) = tiles.measure(simd, row, tile, limit) {
                let mut moving = u64::from(squared.to_bits()) << 32 | tile as u64;
                for kept in best.iter_mut() {
                    (*kept, moving) = (moving.min(*kept), moving.max(*kept));
                }
                limit = squared_distance(best[best.len() - 1]);
            }
        }
    }
}
