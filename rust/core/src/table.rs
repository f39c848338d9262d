//! Arrays that start on a cache line. A vector that straddles two cache lines costs double.

use aligned_vec::{AVec, ConstAlign};
use ndarray::{ArrayBase, ArrayViewMut2, Ix2, ViewRepr};

const CACHE_LINE: usize = 64;

pub type Buffer<T> = AVec<T, ConstAlign<CACHE_LINE>>;

/// A matrix whose rows are contiguous.
pub type View<'a, T> = ArrayBase<ViewRepr<&'a T>, Ix2, T>;
pub type ViewMut<'a, T> = ArrayViewMut2<'a, T>;

pub fn filled<T: Copy>(len: usize, value: T) -> Buffer<T> {
    Buffer::from_iter(CACHE_LINE, std::iter::repeat_n(value, len))
}

pub fn collect<T>(values: impl IntoIterator<Item = T>) -> Buffer<T> {
    Buffer::from_iter(CACHE_LINE, values)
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
    values: Vec<T>,
    /// Where the first cache line starts.
    start: usize,
    shape: (usize, usize),
}

impl<T: Copy> Table<T> {
    /// A large table of zeros costs nothing until it is written, which threads can then share.
    pub fn new(rows: usize, width: usize, value: T) -> Self {
        let values = vec![value; rows * width + CACHE_LINE / size_of::<T>()];
        Self { start: values.as_ptr().align_offset(CACHE_LINE), values, shape: (rows, width) }
    }

    pub fn is_empty(&self) -> bool {
        self.shape.0 * self.shape.1 == 0
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> &[T] {
        &self.values[self.start + index * self.shape.1..][..self.shape.1]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, index: usize) -> &mut [T] {
        &mut self.values[self.start + index * self.shape.1..][..self.shape.1]
    }

    pub fn view(&self) -> View<'_, T> {
        View::from_shape(self.shape, &self.values[self.start..]).expect("sized when made")
    }

    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::from_shape(self.shape, &mut self.values[self.start..]).expect("sized when made")
    }
}
