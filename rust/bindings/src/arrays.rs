//! Python's arrays and settings as the kernels' types.
//!
//! Shapes are checked here. Indices are checked where the kernels use them, as they are safe Rust.

use numpy::{Element, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sparsom_core::neighborhood::Topology;
use sparsom_core::online::Rule;
use sparsom_core::rows::{Rows, Storage};

pub type Array<'py, T> = PyReadonlyArray1<'py, T>;

pub fn require(holds: bool, what: &str) -> PyResult<()> {
    if holds { Ok(()) } else { Err(PyValueError::new_err(format!("expected {what}"))) }
}

pub fn sized<'a, T: Element>(array: &'a Array<T>, len: usize) -> PyResult<&'a [T]> {
    let values = array.as_slice()?;
    require(values.len() == len, &format!("{len} values, not {}", values.len()))?;
    Ok(values)
}

pub fn optional<'a, T: Element>(array: &'a Option<Array<T>>, len: usize) -> PyResult<Option<&'a [T]>> {
    array.as_ref().map(|array| sized(array, len)).transpose()
}

pub fn indices<'a>(array: &'a Array<i64>, len: usize, bound: usize) -> PyResult<&'a [i64]> {
    let values = sized(array, len)?;
    require(values.iter().all(|&index| (index as usize) < bound), &format!("indices below {bound}"))?;
    Ok(values)
}

/// `(values, (indptr, indices) or None, rows, mostly_zero)`.
#[derive(FromPyObject)]
pub struct PyRows<'py, T: Element>(Array<'py, T>, Option<(Array<'py, i64>, Array<'py, i32>)>, usize, bool);

impl<T: Element> PyRows<'_, T> {
    pub fn view(&self, width: usize) -> PyResult<Rows<'_, T>> {
        let Self(values, structure, len, mostly_zero) = self;
        let storage = match structure {
            None => Storage::Dense(sized(values, len.saturating_mul(width))?),
            Some((starts, columns)) => {
                let (starts, values) = (sized(starts, len.saturating_add(1))?, values.as_slice()?);
                Storage::Csr { starts, columns: sized(columns, values.len())?, values }
            }
        };
        Ok(Rows { storage, len: *len, width, mostly_zero: *mostly_zero })
    }
}

/// `(rows, cols, hex, toroidal, bubble, sigma_ratio)`.
#[derive(FromPyObject)]
pub struct PyTopology(usize, usize, bool, bool, bool, f64);

impl PyTopology {
    pub fn of(&self, units: usize) -> PyResult<Topology> {
        let Self(rows, cols, hex, toroidal, bubble, sigma_ratio) = *self;
        require(rows.checked_mul(cols) == Some(units), "a grid with one place for each unit")?;
        Ok(Topology { rows, cols, hex, toroidal, bubble, sigma_ratio })
    }
}

/// Allocated by NumPy, which raises `MemoryError` where Rust would abort.
pub fn zeros<T: Element>(py: Python<'_>, rows: usize, cols: usize) -> PyResult<Bound<'_, PyArray1<T>>> {
    let array = py.import("numpy")?.call_method1("zeros", (rows.saturating_mul(cols), T::get_dtype(py)))?;
    Ok(array.cast_into()?)
}

/// A number of ranks, or a grid.
#[derive(FromPyObject)]
pub enum PyRule {
    Ranks(usize),
    Map(PyTopology),
}

impl PyRule {
    pub fn of<'a>(&self, units: usize, radii: &'a [f64]) -> PyResult<Rule<'a>> {
        Ok(match self {
            Self::Ranks(count) => Rule::Ranks(*count),
            Self::Map(topology) => Rule::Map(topology.of(units)?, radii),
        })
    }
}
