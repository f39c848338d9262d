//! The steps of training. Those that change dense weights do so in place.

use numpy::{IntoPyArray, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use sparsom_core::batch::{self, Addends, Assignment};
use sparsom_core::codebook::dense;
use sparsom_core::online::{self, Rule};

use crate::arrays::{Array, Float, Output, PyCsr, in_precision_of, indices, optional, require, sized};
use crate::runner::Runner;
use crate::structures::{PyDense, PyMetric, PyNeighborhood, PyPlane, PyReach, PyRows, PyWon};

/// Rough costs, in multiply-adds, which decide whether threads are worth waking.
const WORK_TO_REWRITE: usize = 8;
const WORK_TO_ADD: usize = 16;
const WORK_TO_SMOOTH: usize = 64;

#[derive(FromPyObject)]
pub struct PyAssignment<'py> {
    n_units: usize,
    winners: Array<'py, i64>,
    sample_weight: Option<Array<'py, f64>>,
}

#[derive(IntoPyObject)]
pub struct PySums<'py> {
    sums: PyCsr<'py>,
    counts: Output<'py, f64>,
}

/// The sums of each unit's rows; or with `gaps`, the weight of its rows that miss each feature.
#[pyfunction]
pub fn unit_sums<'py>(
    runner: Runner,
    rows: &Bound<'py, PyAny>,
    assignment: PyAssignment,
    metric: PyMetric,
    gaps: bool,
) -> PyResult<PySums<'py>> {
    fn run<'py, T: Float>(
        runner: Runner,
        rows: &Bound<'py, PyAny>,
        given: PyAssignment,
        metric: PyMetric,
        addends: Addends,
    ) -> PyResult<PySums<'py>> {
        let (py, rows, metric) = (rows.py(), rows.extract::<PyRows<T>>()?, metric.get()?);
        let (rows, units) = (rows.view(rows.width)?, given.n_units);
        let (winners, sample_weights) =
            (indices(&given.winners, rows.len, units)?, optional(&given.sample_weight, rows.len)?);
        let (sums, counts) = runner.run(py, rows.stored().saturating_mul(WORK_TO_ADD), |workers| {
            batch::unit_sums(rows, Assignment { units, winners, sample_weights }, metric, addends, workers)
        })?;
        Ok(PySums { sums: PyCsr::new(py, sums), counts: counts.into_pyarray(py) })
    }
    let addends = if gaps { Addends::Gaps } else { Addends::Values };
    in_precision_of!(rows.getattr("values")?, run(runner, rows, assignment, metric, addends))
}

/// Smooths each row of `values` over the grid, in place.
#[pyfunction]
pub fn smooth(
    py: Python,
    runner: Runner,
    mut values: PyReadwriteArray2<f64>,
    reach: PyReach,
) -> PyResult<()> {
    require(values.is_c_contiguous(), "contiguous rows")?;
    let (neighborhood, values) = (reach.get(values.shape()[1])?, values.as_slice_mut()?);
    runner.run(py, WORK_TO_SMOOTH * values.len(), |workers| {
        sparsom_core::smooth::smooth_each(values, &neighborhood, workers)
    })
}

#[derive(FromPyObject)]
pub struct PyUpdate<'py> {
    won: PyWon<'py>,
    reach: PyReach,
    inertia: Array<'py, f64>,
}

/// Returns `n_k`.
#[pyfunction]
pub fn batch_update<'py>(
    runner: Runner,
    weights: &Bound<'py, PyAny>,
    update: PyUpdate,
) -> PyResult<Output<'py, f64>> {
    fn run<T: Float>(runner: Runner, weights: &Bound<PyAny>, given: PyUpdate) -> PyResult<Vec<f64>> {
        let weights: PyDense<T> = weights.extract()?;
        let (units, features, metric) = (weights.n_units, weights.features()?, weights.metric.get()?);
        let (won, inertia) = (given.won.view(units, features)?, sized(&given.inertia, units)?);
        let update = batch::Update { won, neighborhood: given.reach.get(units)?, inertia };
        weights.change(runner, WORK_TO_SMOOTH * features, |weights, workers| {
            batch::update(weights, metric, &update, workers)
        })
    }
    Ok(in_precision_of!(weights, run(runner, weights, update))?.into_pyarray(weights.py()))
}

/// Puts the units on a plane.
#[pyfunction]
pub fn spread(runner: Runner, weights: &Bound<PyAny>, plane: PyPlane) -> PyResult<()> {
    fn run<T: Float>(runner: Runner, weights: &Bound<PyAny>, plane: PyPlane) -> PyResult<()> {
        let weights: PyDense<T> = weights.extract()?;
        let features = weights.features()?;
        let plane = plane.get(weights.n_units, features)?;
        weights.change(runner, WORK_TO_REWRITE * features, |weights, workers| {
            plane.write_weights(weights, workers)
        })
    }
    in_precision_of!(weights, run(runner, weights, plane))
}

/// Scales the units as their metric wants them.
#[pyfunction]
pub fn normalize(runner: Runner, weights: &Bound<PyAny>) -> PyResult<()> {
    fn run<T: Float>(runner: Runner, weights: &Bound<PyAny>) -> PyResult<()> {
        let weights: PyDense<T> = weights.extract()?;
        let (work, metric) = (WORK_TO_REWRITE * weights.features()?, weights.metric.get()?);
        weights.change(runner, work, |weights, workers| dense::normalize(weights, metric, workers))
    }
    in_precision_of!(weights, run(runner, weights))
}

#[derive(FromPyObject)]
enum PyRule {
    Ranks(usize),
    Map(PyNeighborhood),
}

#[derive(FromPyObject)]
struct PySteps<'py> {
    order: Array<'py, i64>,
    rates: Array<'py, f64>,
    radii: Array<'py, f64>,
    rule: PyRule,
    plain: bool,
    #[pyo3(default)]
    apart: Option<Array<'py, i64>>,
}

/// It must be given the same weights in every call to `take_steps`.
#[pyclass(module = "sparsom._native")]
pub struct OnlineTrainer(online::Trainer);

#[pymethods]
impl OnlineTrainer {
    #[new]
    fn new() -> Self {
        Self(online::Trainer::default())
    }

    fn take_steps(
        &mut self,
        runner: Runner,
        stored: &Bound<PyAny>,
        rows: &Bound<PyAny>,
        steps: PySteps,
    ) -> PyResult<f64> {
        in_precision_of!(stored, take_steps(&mut self.0, runner, stored, rows, steps))
    }

    fn write_true_weights(&self, runner: Runner, weights: &Bound<PyAny>) -> PyResult<()> {
        fn run<T: Float>(trainer: &online::Trainer, runner: Runner, weights: &Bound<PyAny>) -> PyResult<()> {
            let weights: PyDense<T> = weights.extract()?;
            let (work, metric) = (WORK_TO_REWRITE * weights.features()?, weights.metric.get()?);
            weights
                .change(runner, work, |weights, workers| trainer.write_true_weights(weights, metric, workers))
        }
        in_precision_of!(weights, run(&self.0, runner, weights))
    }
}

fn take_steps<T: Float>(
    trainer: &mut online::Trainer,
    runner: Runner,
    stored: &Bound<PyAny>,
    rows: &Bound<PyAny>,
    given: PySteps,
) -> PyResult<f64> {
    let (stored, rows): (PyDense<T>, PyRows<T>) = (stored.extract()?, rows.extract()?);
    let (rows, units, count) = (rows.view(stored.features()?)?, stored.n_units, given.order.len());
    let (order, rates) = (indices(&given.order, count, rows.len)?, sized(&given.rates, count)?);
    let rule = match &given.rule {
        PyRule::Ranks(count) => Rule::Ranks(*count),
        PyRule::Map(neighborhood) => Rule::Map(neighborhood.topology(units)?, sized(&given.radii, count)?),
    };
    let apart = given.apart.as_ref().map_or(Ok(&[][..]), |apart| indices(apart, apart.len(), rows.width))?;
    require(apart.is_sorted_by(|a, b| a < b), "ascending columns")?;
    let apart: Vec<u32> = apart.iter().map(|&column| column as u32).collect();
    let (metric, plain) = (stored.metric.get()?, given.plain && given.apart.is_none());
    let steps = online::Steps {
        rows,
        metric,
        units,
        order,
        rates,
        rule,
        plain,
        apart: &apart,
        has_missing: given.plain,
    };
    let work = count.saturating_mul(rows.stored() / rows.len.max(1) + WORK_TO_ADD);
    stored.change(runner, work, |stored, workers| trainer.take_steps(stored, &steps, workers))
}
