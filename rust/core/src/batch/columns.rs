//! Per-unit sums, regrouped by feature.

use std::ops::Range;

use crate::rows::{Entry, Row, Rows};
use crate::simd::prefetch;

/// Some columns of a CSR matrix. An entry's index is its row.
#[derive(Default)]
pub struct Columns {
    starts: Vec<usize>,
    entries: Vec<Entry<f64>>,
}

impl Columns {
    pub fn gather(&mut self, matrix: &Rows<f64>, wanted: Range<usize>) {
        let pieces: Vec<(&[i32], &[f64])> = (0..matrix.len)
            .map(|unit| {
                let Row::Sparse(columns, values) = matrix.get(unit) else { unreachable!("sums are sparse") };
                let find = |column| columns.partition_point(|&other| (other as usize) < column);
                let span = find(wanted.start)..find(wanted.end);
                (&columns[span.clone()], &values[span])
            })
            .collect();
        self.starts.clear();
        self.starts.resize(wanted.len() + 2, 0);
        let starts = &mut self.starts[..];
        for (columns, values) in &pieces {
            prefetch(values);
            columns.iter().for_each(|&column| starts[column as usize - wanted.start + 2] += 1);
        }
        (2..starts.len()).for_each(|column| starts[column] += starts[column - 1]);
        self.entries.resize(starts[wanted.len() + 1], Entry::default());
        for (unit, (columns, values)) in pieces.into_iter().enumerate() {
            for (&column, &value) in columns.iter().zip(values) {
                let slot = &mut starts[column as usize - wanted.start + 1];
                self.entries[*slot] = Entry { index: unit as u32, value };
                *slot += 1;
            }
        }
        self.starts.pop();
    }

    /// Becomes `other`, with only the columns that `wanted` marks filled in.
    pub fn copy_some(&mut self, other: &Self, wanted: &[bool]) {
        self.entries.clear();
        self.starts.clear();
        self.starts.push(0);
        for (column, &wanted) in wanted.iter().enumerate() {
            if wanted {
                self.entries.extend_from_slice(other.get(column));
            }
            self.starts.push(self.entries.len());
        }
    }

    #[inline(always)]
    pub fn get(&self, column: usize) -> &[Entry<f64>] {
        self.starts.get(column..column + 2).map_or(&[], |span| &self.entries[span[0]..span[1]])
    }
}
