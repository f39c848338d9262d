//! Arrays that start on a cache line. A vector that straddles two cache lines costs double.

use aligned_vec::{AVec, ConstAlign};
use ndarray::{ArrayBase, ArrayViewMut2, Ix2, ViewRepr};

pub type Buffer<T> = AVec<T, ConstAlign<64>>;

/// A matrix whose rows are contiguous.
pub type View<'a, T> = ArrayBase<ViewRepr<&'a T>, Ix2, T>;
pub type ViewMut<'a, T> = ArrayViewMut2<'a, T>;

pub fn filled<T: Copy>(len: usize, value: T) -> Buffer<T> {
    Buffer::from_iter(64, std::iter::repeat_n(value, len))
}

pub fn collect<T>(values: impl IntoIterator<Item = T>) -> Buffer<T> {
    Buffer::from_iter(64, values)
}

#[inline(always)]
pub fn slice_at<'a, T>(matrix: &'a View<T>, row: usize) -> &'a [T] {
    matrix.row(row).to_slice().expect("rows are contiguous")
}

#[inline(always)]
pub fn slice_at_mut<'a, T>(matrix: &'a mut ViewMut<T>, row: usize) -> &'a mut [T] {
    matrix.row_mut(row).into_slice().expect("rows are contiguous")
}

/// A matrix that owns its values.
pub struct Table<T> {
    values: Buffer<T>,
    shape: (usize, usize),
}

impl<T: Copy> Table<T> {
    pub fn new(rows: usize, width: usize, value: T) -> Self {
        Self { values: filled(rows * width, value), shape: (rows, width) }
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> &[T] {
        &self.values[index * self.shape.1..][..self.shape.1]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, index: usize) -> &mut [T] {
        &mut self.values[index * self.shape.1..][..self.shape.1]
    }

    pub fn view(&self) -> View<'_, T> {
        View::from_shape(self.shape, &self.values).expect("sized when made")
    }

    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::from_shape(self.shape, &mut self.values).expect("sized when made")
    }
}
