//! Scratch memory that starts on a cache line. A vector that straddles two lines costs double.

use aligned_vec::{AVec, ConstAlign};

use crate::codebook::{Weights, WeightsMut};

pub type Buffer<T> = AVec<T, ConstAlign<64>>;

pub fn filled<T: Copy>(len: usize, value: T) -> Buffer<T> {
    Buffer::from_iter(64, std::iter::repeat_n(value, len))
}

pub fn collect<T>(values: impl IntoIterator<Item = T>) -> Buffer<T> {
    Buffer::from_iter(64, values)
}

/// A matrix stored by lines.
pub struct Table<T> {
    values: Buffer<T>,
    shape: (usize, usize),
}

impl<T: Copy> Table<T> {
    pub fn new(lines: usize, width: usize, value: T) -> Self {
        Self { values: filled(lines * width, value), shape: (lines, width) }
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    #[inline(always)]
    pub fn line(&self, index: usize) -> &[T] {
        &self.values[index * self.shape.1..][..self.shape.1]
    }

    #[inline(always)]
    pub fn line_mut(&mut self, index: usize) -> &mut [T] {
        &mut self.values[index * self.shape.1..][..self.shape.1]
    }

    pub fn view(&self) -> Weights<'_, T> {
        Weights::from_shape(self.shape, &self.values).expect("sized when made")
    }

    pub fn view_mut(&mut self) -> WeightsMut<'_, T> {
        WeightsMut::from_shape(self.shape, &mut self.values).expect("sized when made")
    }
}
