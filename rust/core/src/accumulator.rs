//! A sum of sparse rows, which costs their non-zeros and a sixty-fourth of their width.

use crate::rows::Row;
use crate::simd::Real;

pub struct Accumulator {
    sums: Vec<f64>,
    /// A bit for each column that may be non-zero.
    touched: Vec<u64>,
}

impl Accumulator {
    pub fn new(width: usize) -> Self {
        Self { sums: vec![0.0; width.next_multiple_of(64)], touched: vec![0; width.div_ceil(64)] }
    }

    #[inline(always)]
    pub fn add<T: Real>(&mut self, row: Row<T>, term: impl Fn(T) -> f64) {
        if let Row::Dense(values) = row {
            self.sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += term(value));
            return self.touched.fill(u64::MAX);
        }
        let (sums, touched) = (&mut self.sums[..], &mut self.touched[..]);
        row.for_stored(|column, value| {
            sums[column] += term(value);
            touched[column / 64] |= 1 << (column % 64);
        });
    }

    #[inline(always)]
    pub fn add_at(&mut self, column: usize, value: f64) {
        self.sums[column] += value;
        self.touched[column / 64] |= 1 << (column % 64);
    }

    /// Hands over the non-zeros in column order, and starts again from zero.
    #[inline(always)]
    pub fn drain(&mut self, mut take: impl FnMut(usize, f64)) {
        for (word, (bits, sums)) in self.touched.iter_mut().zip(self.sums.as_chunks_mut::<64>().0).enumerate()
        {
            let mut bits = std::mem::take(bits);
            while bits != 0 {
                let bit = bits.trailing_zeros() as usize % 64;
                bits &= bits - 1;
                let sum = std::mem::take(&mut sums[bit]);
                if sum != 0.0 {
                    take(word * 64 + bit, sum);
                }
            }
        }
    }
}
