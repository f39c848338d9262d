//! LIBSVM text as NumPy arrays.

use numpy::{Element, IntoPyArray, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sparsom_core::libsvm::{self, Lines};
use sparsom_core::simd::Real;

use crate::arrays::{Array, Output, zeros};
use crate::runner::Runner;

#[derive(IntoPyObject)]
pub struct Parsed<'py> {
    values: Bound<'py, PyAny>,
    columns: Output<'py, i32>,
    ends: Output<'py, i64>,
    label_spans: Output<'py, i64>,
    numbers: Output<'py, f64>,
}

/// A fault raises `ValueError(offset, problem)`.
#[pyfunction]
pub fn parse_libsvm<'py>(runner: Runner, text: Array<'py, u8>, double: bool) -> PyResult<Parsed<'py>> {
    let (py, text) = (text.py(), text.as_slice()?);
    if double { parse::<f64>(py, runner, text) } else { parse::<f32>(py, runner, text) }
}

fn parse<'py, T: Real + Element>(py: Python<'py>, runner: Runner, text: &[u8]) -> PyResult<Parsed<'py>> {
    let room = py.detach(|| libsvm::capacity(text));
    let (values, columns) = (zeros::<T>(py, room, 1)?, zeros::<i32>(py, room, 1)?);
    let (mut values_out, mut columns_out) = (values.readwrite(), columns.readwrite());
    let (values_out, columns_out) = (values_out.as_slice_mut()?, columns_out.as_slice_mut()?);
    let lines =
        runner.run(py, 2 * text.len(), |workers| libsvm::parse(text, columns_out, values_out, workers))?;
    let Lines { ends, label_spans, numbers } =
        lines.map_err(|fault| PyValueError::new_err((fault.offset, fault.problem)))?;
    Ok(Parsed {
        values: values.into_any(),
        columns,
        ends: ends.into_pyarray(py),
        label_spans: label_spans.into_pyarray(py),
        numbers: numbers.into_pyarray(py),
    })
}
