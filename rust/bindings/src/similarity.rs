//! The two passes that build a similarity matrix.

use numpy::{Element, PyReadwriteArray1};
use pyo3::prelude::*;
use sparsom_core::simd::Real;
use sparsom_core::similarity::Similarity;

use crate::arrays::{Array, PyRows, require, sized};
use crate::runner::Runner;

/// `(rows, known rows by feature, number of known rows)`.
#[derive(FromPyObject)]
pub struct Pair<'py, T: Element>(PyRows<'py, T>, PyRows<'py, T>, usize);

impl<T: Element + Real> Pair<'_, T> {
    /// The kernel's input, and a rough count of its work.
    fn view(&self) -> PyResult<(Similarity<'_, T>, usize)> {
        let known_by_feature = self.1.view(self.2)?;
        let rows = self.0.view(known_by_feature.len)?;
        Ok((Similarity { rows, known_by_feature }, rows.stored().saturating_mul(self.2)))
    }

    fn count(&self, py: Python, runner: Runner, counts: &mut [i64]) -> PyResult<()> {
        let (similarity, work) = self.view()?;
        require(counts.len() == similarity.rows.len, "a count for each row")?;
        runner.run(py, work, |workers| similarity.count(counts, workers))
    }

    fn fill(&self, runner: Runner, divisor: Option<f64>, out: Bound<PyAny>) -> PyResult<()> {
        let (starts, mut columns, mut values): (Array<i64>, PyReadwriteArray1<i32>, PyReadwriteArray1<T>) =
            out.extract()?;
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

/// `out` is `(indptr, indices, data)`, with `indptr` filled in.
#[pyfunction]
pub fn fill_similar(runner: Runner, pair: AnyPair, divisor: Option<f64>, out: Bound<PyAny>) -> PyResult<()> {
    match pair {
        AnyPair::Single(pair) => pair.fill(runner, divisor, out),
        AnyPair::Double(pair) => pair.fill(runner, divisor, out),
    }
}
