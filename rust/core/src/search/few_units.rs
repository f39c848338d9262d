//! A first pass for small maps, where the screen's work for each row outweighs its arithmetic.
//!
//! Each vector lane holds another row, so best and second best are kept without a branch. The
//! distances are plain sums of squared differences, whose error is a share of themselves.

use fearless_simd::{Simd, prelude::*};

use super::bounds;
use super::dots::Multiplier;
use super::leave_one_out::LeaveOneOut;
use crate::metric::{Metric, Share};
use crate::rows::{Rows, Storage};
use crate::simd::{GROUP, Real, lanes, load, splat, transpose};
use crate::table::{Buffer, filled, slice_at};

const UNITS_AT_ONCE: usize = 8;

pub struct FewUnits<'a, T> {
    rows: Rows<'a, T>,
    units: usize,
    metric: Metric,
    /// A vector of rows for each feature.
    turned: Buffer<T>,
    /// The weights in the order of use: a few units at a time, feature by feature.
    packed: Vec<[T; UNITS_AT_ONCE]>,
}

impl<'a, T: Real> FewUnits<'a, T> {
    pub fn new(source: &Multiplier<'a, T>) -> Self {
        let Multiplier { rows, units, metric, written, .. } = *source;
        let weights = |few, feature| slice_at(&written, feature).as_chunks().0[few];
        let packed = (0..units.div_ceil(UNITS_AT_ONCE))
            .flat_map(|few| (0..rows.width).map(move |feature| weights(few, feature)))
            .collect();
        Self {
            rows,
            units,
            metric,
            turned: filled(rows.width.next_multiple_of(GROUP) * GROUP, T::ZERO),
            packed,
        }
    }

    /// Writes the winners of the rows from `first` on, or -1 where there is any doubt.
    #[inline(always)]
    pub fn search<S: Simd>(
        &mut self,
        simd: S,
        first: usize,
        last: Option<&LeaveOneOut>,
        units: &mut [i64],
        distances: &mut [f64],
    ) {
        let lanes = lanes::<T, S>();
        let margin = 1.0 + bounds::squared_gap_rounding::<T>(self.rows.width);
        for (index, (units, distances)) in
            units.chunks_mut(lanes).zip(distances.chunks_mut(lanes)).enumerate()
        {
            let first = first + index * lanes;
            self.turn(simd, first, units.len());
            let (mut best, mut second) = (splat(simd, T::INFINITY), splat(simd, T::INFINITY));
            let mut winner = splat(simd, T::ZERO);
            for (start, few) in (0..).step_by(UNITS_AT_ONCE).zip(self.packed.chunks_exact(self.rows.width)) {
                let mut sums = [splat(simd, T::ZERO); UNITS_AT_ONCE];
                for (values, weights) in self.turned.chunks_exact(lanes).zip(few) {
                    for (sum, &weight) in sums.iter_mut().zip(weights) {
                        let difference = load(simd, values, 0) - weight;
                        *sum = difference.mul_add(difference, *sum);
                    }
                }
                for (unit, sum) in (start..self.units).zip(sums) {
                    // A missing value makes every sum NaN, which is never less.
                    let better = sum.simd_lt(best);
                    second = second.min(better.select(best, sum));
                    (best, winner) =
                        (better.select(sum, best), better.select(splat(simd, T::of(unit as f64)), winner));
                }
            }
            let found = winner.as_slice().iter().zip(best.as_slice().iter().zip(second.as_slice()));
            for (lane, ((unit, distance), (winner, (best, second)))) in
                units.iter_mut().zip(distances).zip(found).enumerate()
            {
                let (winner, best) = (winner.wide() as i64, best.wide());
                let fraction = last.map_or(0.0, |last| last.fraction(first + lane, winner as usize));
                let at_most = self.metric.without(Share { fraction, ..Share::default() }, best) * margin;
                *unit = if best > T::NEGLIGIBLE && at_most < second.wide() { winner } else { -1 };
                *distance = self.metric.distance(best);
            }
        }
    }

    #[inline(always)]
    fn turn<S: Simd>(&mut self, simd: S, first: usize, count: usize) {
        let (turned, width, lanes) = (&mut self.turned[..], self.rows.width, lanes::<T, S>());
        let Storage::Dense(values) = self.rows.storage else {
            turned.fill(T::ZERO);
            for lane in 0..count {
                self.rows
                    .get(first + lane)
                    .for_stored(|feature, value| turned[feature * lanes + lane] = value);
            }
            return;
        };
        let values = &values[first * width..];
        for feature in (0..width).step_by(lanes) {
            // A square may run into the next row. Those features are never read.
            if feature + (lanes - 1) * width + lanes <= values.len() {
                transpose(simd, &values[feature..], width, &mut turned[feature * lanes..]);
                continue;
            }
            for (lane, row) in values.chunks(width).take(count).enumerate() {
                let slots = turned[feature * lanes..].chunks_exact_mut(lanes);
                slots.zip(&row[feature..]).take(lanes).for_each(|(out, &value)| out[lane] = value);
            }
        }
    }
}
