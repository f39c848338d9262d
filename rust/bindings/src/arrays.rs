//! NumPy's arrays as slices and views.
//!
//! Shapes are checked here. Indices are checked where the kernels use them, as they are safe Rust.

use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sparsom_core::rows::Csr;
use sparsom_core::simd::{GROUP, Real};

/// `f32` or `f64`, as an element of an array.
pub trait Float: Real + Element + for<'py> FromPyObjectOwned<'py> {}
impl Float for f32 {}
impl Float for f64 {}

pub type Array<'py, T> = PyReadonlyArray1<'py, T>;
pub type Output<'py, T> = Bound<'py, PyArray1<T>>;

pub fn require(holds: bool, what: &str) -> PyResult<()> {
    if holds { Ok(()) } else { Err(PyValueError::new_err(format!("expected {what}"))) }
}

pub fn sized<'a, T: Element>(array: &'a Array<T>, len: usize) -> PyResult<&'a [T]> {
    let values = array.as_slice()?;
    if values.len() != len {
        return Err(PyValueError::new_err(format!("expected {len} values, not {}", values.len())));
    }
    Ok(values)
}

pub fn optional<'a, T: Element>(array: &'a Option<Array<T>>, len: usize) -> PyResult<Option<&'a [T]>> {
    array.as_ref().map(|array| sized(array, len)).transpose()
}

pub fn indices<'a>(array: &'a Array<i64>, len: usize, bound: usize) -> PyResult<&'a [i64]> {
    let values = sized(array, len)?;
    require(values.iter().all(|&index| (index as usize) < bound), "indices within their range")?;
    Ok(values)
}

/// Checks the layout of dense weights, and returns their number of features.
pub fn feature_count<T: Element>(weights: &Bound<PyArray2<T>>, units: usize) -> PyResult<usize> {
    let (features, padded) = (weights.shape()[0], weights.shape()[1]);
    require(
        features > 0 && units > 0 && units.checked_next_multiple_of(GROUP) == Some(padded),
        "padded units",
    )?;
    require(weights.strides()[1] == size_of::<T>() as isize, "feature-major weights")?;
    Ok(features)
}

/// Allocated by NumPy, which raises `MemoryError` where Rust would abort.
pub fn zeros<T: Element>(py: Python<'_>, rows: usize, cols: usize) -> PyResult<Output<'_, T>> {
    let array = py.import("numpy")?.call_method1("zeros", (rows.saturating_mul(cols), T::get_dtype(py)))?;
    Ok(array.cast_into()?)
}

/// A CSR matrix, under SciPy's names.
#[derive(IntoPyObject)]
pub struct PyCsr<'py> {
    data: Output<'py, f64>,
    indices: Output<'py, i32>,
    indptr: Output<'py, i64>,
}

impl<'py> PyCsr<'py> {
    pub fn new(py: Python<'py>, Csr { starts, columns, values }: Csr) -> Self {
        Self {
            data: values.into_pyarray(py),
            indices: columns.into_pyarray(py),
            indptr: starts.into_pyarray(py),
        }
    }
}

/// Calls a function that is generic over the precision, with that of a NumPy array or structure.
macro_rules! in_precision_of {
    ($object:expr, $function:ident($($argument:expr),*)) => {
        if $object.getattr("dtype")?.getattr("itemsize")?.extract::<usize>()? == 8 {
            $function::<f64>($($argument),*)
        } else {
            $function::<f32>($($argument),*)
        }
    };
}
pub(crate) use in_precision_of;
