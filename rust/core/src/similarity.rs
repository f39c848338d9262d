//! `S_ij = sum_f min(x_if, y_jf)`, split between threads by the rows of `S`.
//!
//! The known rows `y` come by feature, so a row meets only those with which it shares one. The
//! matrix can fill the memory, so it is counted first and then written straight into its place.

use crate::accumulator::Accumulator;
use crate::rows::{Entry, Rows};
use crate::simd::Real;
use crate::workers::Workers;

const ROWS_PER_TASK: usize = 32;

pub struct Similarity<'a, T> {
    /// Both hold only positive values.
    pub rows: Rows<'a, T>,
    pub known_by_feature: Rows<'a, T>,
}

impl<T: Real> Similarity<'_, T> {
    /// The number of non-zeros in each row of `S`.
    pub fn count(&self, counts: &mut [i64], workers: &Workers) {
        workers.each(
            counts.chunks_mut(ROWS_PER_TASK).enumerate().take_while(|_| !workers.is_cancelled()),
            || vec![0u8; self.known_by_feature.width],
            |met, (task, counts)| {
                for (row, count) in (task * ROWS_PER_TASK..).zip(counts) {
                    let (met, mut found) = (&mut met[..], 0);
                    let row = self.rows.get(row);
                    row.for_stored(|feature, _| {
                        self.known_by_feature.get(feature).for_stored(|known, _| {
                            found += usize::from(std::mem::replace(&mut met[known], 1) == 0);
                        });
                    });
                    if found > met.len() / 64 {
                        met.fill(0);
                    } else {
                        row.for_stored(|feature, _| {
                            self.known_by_feature.get(feature).for_stored(|known, _| met[known] = 0)
                        });
                    }
                    *count = found as i64;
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
        let tasks = (0..self.rows.len).step_by(ROWS_PER_TASK).map(|first| {
            let rows = first..self.rows.len.min(first + ROWS_PER_TASK);
            let size = ..(starts[rows.end] - starts[first]) as usize;
            (rows, columns.split_off_mut(size).expect("room"), values.split_off_mut(size).expect("room"))
        });
        workers.each(
            tasks.take_while(|_| !workers.is_cancelled()),
            || (Accumulator::new(self.known_by_feature.width), Vec::new()),
            |(sums, entries), (rows, columns, values)| {
                let mut out = columns.iter_mut().zip(values);
                for row in rows {
                    self.rows.get(row).for_stored(|feature, x| {
                        sums.add(
                            self.known_by_feature.get(feature),
                            |y| if y < x { y.wide() } else { x.wide() },
                        );
                    });
                    entries.clear();
                    sums.drain(|known, value| entries.push(Entry { index: known as u32, value }));
                    keep_largest(entries, (starts[row + 1] - starts[row]) as usize);
                    let divisor = divisor.unwrap_or_else(|| entries.iter().map(|entry| entry.value).sum());
                    for (entry, (column, value)) in entries.iter().zip(&mut out) {
                        (*column, *value) = (entry.index as i32, T::of(entry.value / divisor));
                    }
                }
            },
        );
    }
}

/// The lowest index wins a tie.
fn keep_largest(entries: &mut Vec<Entry<f64>>, count: usize) {
    if entries.len() > count {
        entries.select_nth_unstable_by(count, |a, b| b.value.total_cmp(&a.value).then(a.index.cmp(&b.index)));
        entries.truncate(count);
        entries.sort_unstable_by_key(|entry| entry.index);
    }
}
