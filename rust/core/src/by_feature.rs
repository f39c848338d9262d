//! Per-unit sums, regrouped by feature.

use std::ops::Range;

use crate::rows::{Entry, Row, Rows};
use crate::simd::prefetch;

/// Some columns of CSR matrices that are stacked on each other. An entry's index is its row in
/// the stack, and ascends within a column.
#[derive(Default)]
pub struct ByFeature {
    starts: Vec<usize>,
    entries: Vec<Entry<f64>>,
}

impl ByFeature {
    pub fn gather<'a>(&mut self, matrices: impl IntoIterator<Item = Rows<'a, f64>>, wanted: Range<usize>) {
        let (mut pieces, mut first) = (Vec::new(), 0);
        for matrix in matrices {
            pieces.reserve(matrix.len);
            for unit in 0..matrix.len {
                let Row::Sparse(columns, values) = matrix.get(unit) else { unreachable!("sums are sparse") };
                let find = |column| columns.partition_point(|&other| (other as usize) < column);
                let span = find(wanted.start)..find(wanted.end);
                if !span.is_empty() {
                    pieces.push((first + unit, &columns[span.clone()], &values[span]));
                }
            }
            first += matrix.len;
        }
        self.starts.clear();
        self.starts.resize(wanted.len() + 2, 0);
        let starts = &mut self.starts[..];
        for (_, columns, values) in &pieces {
            prefetch(values);
            columns.iter().for_each(|&column| starts[column as usize - wanted.start + 2] += 1);
        }
        (2..starts.len()).for_each(|column| starts[column] += starts[column - 1]);
        self.entries.resize(starts[wanted.len() + 1], Entry::default());
        for (index, columns, values) in pieces {
            for (&column, &value) in columns.iter().zip(values) {
                let slot = &mut starts[column as usize - wanted.start + 1];
                self.entries[*slot] = Entry { index: index as u32, value };
                *slot += 1;
            }
        }
        self.starts.pop();
    }

    #[inline(always)]
    pub fn get(&self, column: usize) -> &[Entry<f64>] {
        self.starts.get(column..column + 2).map_or(&[], |span| &self.entries[span[0]..span[1]])
    }
}
