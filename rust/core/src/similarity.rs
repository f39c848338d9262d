//! `S_ij = sum_f min(x_if, y_jf)`, split between threads by the rows of `S`.
//!
//! The known rows `y` come by feature, so a row meets only those with which it shares one. The
//! matrix can fill the memory, so it is counted first and then written straight into its place.
//! Most meetings are in a few frequent features, which are written out so that they take vectors.

use fearless_simd::dispatch;

use crate::accumulator::Accumulator;
use crate::rows::{Entry, Row, Rows};
use crate::simd::Real;
use crate::thresholds::KNOWN_ROWS_PER_USE_OF_A_FREQUENT_FEATURE;
use crate::workers::Workers;

const ROWS_PER_TASK: usize = 32;
/// This many sums are compared at once with the least that could still be kept.
const SUMS_AT_ONCE: usize = 32;

pub struct Similarity<'a, T> {
    /// Both hold only positive values.
    pub rows: Rows<'a, T>,
    pub known_by_feature: Rows<'a, T>,
}

impl<T: Real> Similarity<'_, T> {
    /// `write(known rows' values)` for each feature that several rows use, and more than one known row
    /// in `rarest`.
    fn written_out<V>(&self, rarest: usize, write: impl Fn(Row<T>) -> Vec<V>) -> Vec<Option<Vec<V>>> {
        let mut uses = vec![0usize; self.rows.width];
        (0..self.rows.len).for_each(|row| self.rows.get(row).for_stored(|feature, _| uses[feature] += 1));
        let least = self.known_by_feature.width / rarest;
        let written = |(feature, uses)| {
            let known = self.known_by_feature.get(feature);
            (uses > 2 && known.values().len() > least).then(|| write(known))
        };
        uses.into_iter().enumerate().map(written).collect()
    }

    /// The number of non-zeros in each row of `S`.
    pub fn count(&self, counts: &mut [i64], workers: &Workers) {
        let no_bits = || vec![0u64; self.known_by_feature.width.div_ceil(64)];
        let set_bits =
            |known: Row<T>, bits: &mut [u64]| known.for_stored(|at, _| bits[at / 64] |= 1 << (at % 64));
        let frequent = self.written_out(u64::BITS as usize, |known| {
            let mut bits = no_bits();
            set_bits(known, &mut bits);
            bits
        });
        workers.each(
            counts.chunks_mut(ROWS_PER_TASK).enumerate().take_while(|_| !workers.is_cancelled()),
            no_bits,
            |met, (task, counts)| {
                for (row, count) in (task * ROWS_PER_TASK..).zip(counts) {
                    self.rows.get(row).for_stored(|feature, _| match &frequent[feature] {
                        Some(bits) => met.iter_mut().zip(bits).for_each(|(met, bits)| *met |= bits),
                        None => set_bits(self.known_by_feature.get(feature), met),
                    });
                    *count = met.iter_mut().map(|bits| i64::from(std::mem::take(bits).count_ones())).sum();
                }
            },
        );
    }

    /// Writes as many of each row's largest entries as `starts` leaves room for, divided by
    /// `divisor`, or else by their sum.
    pub fn fill(
        &self,
        starts: &[i64],
        divisor: Option<f64>,
        (mut columns, mut values): (&mut [i32], &mut [T]),
        workers: &Workers,
    ) {
        let width = self.known_by_feature.width;
        let frequent = self.written_out(KNOWN_ROWS_PER_USE_OF_A_FREQUENT_FEATURE, |known| {
            let mut values = vec![T::ZERO; width];
            known.write_dense(&mut values);
            values
        });
        let tasks = (0..self.rows.len).step_by(ROWS_PER_TASK).map(|first| {
            let rows = first..self.rows.len.min(first + ROWS_PER_TASK);
            let size = ..(starts[rows.end] - starts[first]) as usize;
            (rows, columns.split_off_mut(size).expect("room"), values.split_off_mut(size).expect("room"))
        });
        workers.each(
            tasks.take_while(|_| !workers.is_cancelled()),
            || (Accumulator::new(width), Vec::new(), Largest::default()),
            |(few_sums, all_sums, largest), (rows, columns, values)| {
                let mut out = columns.iter_mut().zip(values);
                for index in rows {
                    let (row, mut meets_many) = (self.rows.get(index), false);
                    row.for_stored(|feature, _| meets_many |= frequent[feature].is_some());
                    largest.restart((starts[index + 1] - starts[index]) as usize);
                    if meets_many {
                        all_sums.resize(width, 0.0);
                        dispatch!(workers.level, _ => self.meet_all(row, &frequent, all_sums, largest));
                    } else {
                        row.for_stored(|feature, x| {
                            few_sums.add(self.known_by_feature.get(feature), |y| smaller(x, y))
                        });
                        few_sums.drain(|known, sum| largest.offer(known, sum));
                    }
                    let entries = largest.in_column_order();
                    let divisor = divisor.unwrap_or_else(|| entries.iter().map(|entry| entry.value).sum());
                    for (entry, (column, value)) in entries.iter().zip(&mut out) {
                        (*column, *value) = (entry.index as i32, T::of(entry.value / divisor));
                    }
                }
            },
        );
    }

    /// For a row that meets so many known rows that noting which would cost more than it saves.
    #[inline(always)]
    fn meet_all(&self, row: Row<T>, frequent: &[Option<Vec<T>>], sums: &mut [f64], largest: &mut Largest) {
        row.for_stored(
            #[inline(always)]
            |feature, x| match &frequent[feature] {
                Some(known) => sums.iter_mut().zip(known).for_each(|(sum, &y)| *sum += smaller(x, y)),
                None => {
                    self.known_by_feature.get(feature).for_stored(|known, y| sums[known] += smaller(x, y))
                }
            },
        );
        for (first, some) in (0..).step_by(SUMS_AT_ONCE).zip(sums.chunks(SUMS_AT_ONCE)) {
            if some.iter().fold(false, |any, &sum| any | (sum > largest.beaten)) {
                (first..).zip(some).for_each(|(known, &sum)| largest.offer(known, sum));
            }
        }
        sums.fill(0.0);
    }
}

#[inline(always)]
fn smaller<T: Real>(x: T, y: T) -> f64 {
    (if y < x { y } else { x }).wide()
}

/// The largest of the positive sums that are offered, in column order. The lowest index wins a tie.
#[derive(Default)]
struct Largest {
    count: usize,
    entries: Vec<Entry<f64>>,
    /// Enough earlier sums are at least this large.
    beaten: f64,
}

impl Largest {
    fn restart(&mut self, count: usize) {
        self.entries.clear();
        (self.count, self.beaten) = (count, 0.0);
    }

    #[inline(always)]
    fn offer(&mut self, known: usize, value: f64) {
        if value > self.beaten {
            self.entries.push(Entry { index: known as u32, value });
            if self.entries.len() > 2 * self.count {
                self.drop_the_rest();
            }
        }
    }

    fn drop_the_rest(&mut self) {
        let larger = |a: &Entry<f64>, b: &Entry<f64>| b.value.total_cmp(&a.value).then(a.index.cmp(&b.index));
        self.beaten = self.entries.select_nth_unstable_by(self.count, larger).1.value;
        self.entries.truncate(self.count);
    }

    fn in_column_order(&mut self) -> &[Entry<f64>] {
        if self.entries.len() > self.count {
            self.drop_the_rest();
        }
        self.entries.sort_unstable_by_key(|entry| entry.index);
        &self.entries
    }
}
