//! The two passes that build a similarity matrix.

use numpy::{Element, PyReadwriteArray1};
use pyo3::prelude::*;
use sparsom_core::similarity::Similarity;

use crate::arrays::{Array, Float, require, sized};
use crate::runner::Runner;
use crate::structures::PyRows;

#[derive(FromPyObject)]
pub struct Pair<'py, T: Element> {
    rows: PyRows<'py, T>,
    known_by_feature: PyRows<'py, T>,
}

/// A CSR matrix of which only `starts` is filled in.
#[derive(FromPyObject)]
struct Room<'py, T: Element> {
    starts: Array<'py, i64>,
    columns: PyReadwriteArray1<'py, i32>,
    values: PyReadwriteArray1<'py, T>,
}

impl<T: Float> Pair<'_, T> {
    /// The kernel's input, and a rough count of its work.
    fn view(&self) -> PyResult<(Similarity<'_, T>, usize)> {
        let known_by_feature = self.known_by_feature.view(self.known_by_feature.width)?;
        let rows = self.rows.view(known_by_feature.len)?;
        Ok((Similarity { rows, known_by_feature }, rows.stored().saturating_mul(known_by_feature.width)))
    }

    fn count(&self, py: Python, runner: Runner, counts: &mut [i64]) -> PyResult<()> {
        let (similarity, work) = self.view()?;
        require(counts.len() == similarity.rows.len, "a count for each row")?;
        runner.run(py, work, |workers| similarity.count(counts, workers))
    }

    fn fill(&self, runner: Runner, divisor: Option<f64>, out: Bound<PyAny>) -> PyResult<()> {
        let Room::<T> { starts, mut columns, mut values } = out.extract()?;
        let (similarity, work) = self.view()?;
        let (starts, entries) =
            (sized(&starts, similarity.rows.len + 1)?, (columns.as_slice_mut()?, values.as_slice_mut()?));
        runner.run(out.py(), work, |workers| similarity.fill(starts, divisor, entries, workers))
    }
}

#[derive(FromPyObject)]
pub enum AnyPair<'py> {
    Single(Pair<'py, f32>),
    Double(Pair<'py, f64>),
}

#[pyfunction]
pub fn count_similar(
    py: Python,
    runner: Runner,
    pair: AnyPair,
    mut counts: PyReadwriteArray1<i64>,
) -> PyResult<()> {
    match pair {
        AnyPair::Single(pair) => pair.count(py, runner, counts.as_slice_mut()?),
        AnyPair::Double(pair) => pair.count(py, runner, counts.as_slice_mut()?),
    }
}

#[pyfunction]
pub fn fill_similar(runner: Runner, pair: AnyPair, divisor: Option<f64>, out: Bound<PyAny>) -> PyResult<()> {
    match pair {
        AnyPair::Single(pair) => pair.fill(runner, divisor, out),
        AnyPair::Double(pair) => pair.fill(runner, divisor, out),
    }
}
