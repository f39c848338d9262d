//! Finished weights, with what searches have worked out about them. Threads may share it.

use numpy::{IntoPyArray, PyArray2, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sparsom_core::codebook::{self, Cache, Form, Plane, WINDOW_UNITS};
use sparsom_core::metric::Metric;
use sparsom_core::search::around::{self, Leads};
use sparsom_core::search::{self, Found, LeaveOneOut, Query, Strategy};
use sparsom_core::workers::Workers;

use crate::arrays::{
    Array, Float, Output, PyCsr, feature_count, in_precision_of, indices, optional, require, sized, zeros,
};
use crate::runner::Runner;
use crate::structures::{PyDense, PyGrid, PyLayer, PyMetric, PyPlane, PyReach, PyRows};

/// Whatever its length, a row costs about as much as this many values.
const VALUES_PER_ROW: usize = 16;
/// Arranging the sparse form costs about this many multiply-adds for each of its sums.
const WORK_PER_SUM: usize = 64;
/// And each value of a row costs this many for each of its leads.
const WORK_PER_LEAD: usize = 128;

#[derive(FromPyObject)]
struct PyWeights<'py> {
    n_units: usize,
    n_features: usize,
    metric: PyMetric,
    /// An array for the dense form, or the layers of the sparse one.
    stored: Bound<'py, PyAny>,
    plane: Option<PyPlane<'py>>,
}

#[derive(FromPyObject)]
struct PyLastUpdate<'py> {
    winners: Array<'py, i64>,
    sample_weight: Option<Array<'py, f64>>,
    reach: PyReach,
    totals: Array<'py, f64>,
}

#[derive(FromPyObject)]
pub struct PyLeads<'py> {
    grid: PyGrid,
    units: Array<'py, i64>,
}

impl PyLeads<'_> {
    fn view(&self, rows: usize, units: usize) -> PyResult<Leads<'_>> {
        let per_row = (self.units.as_slice()?.len() / rows.max(1)).max(1);
        Ok(Leads {
            grid: self.grid.topology(units)?,
            units: indices(&self.units, rows * per_row, units)?,
            per_row,
        })
    }
}

#[derive(FromPyObject)]
struct PyQuery<'py> {
    n_nearest: usize,
    exact_distances: bool,
    eligible: Option<Array<'py, bool>>,
    leave_one_out: Option<PyLastUpdate<'py>>,
    strategy: Option<String>,
    leads: Option<PyLeads<'py>>,
}

impl PyQuery<'_> {
    fn view(&self, rows: usize, units: usize) -> PyResult<Query<'_>> {
        let (count, eligible) = (self.n_nearest, optional(&self.eligible, units)?);
        let available = eligible.map_or(units, |marks| marks.iter().filter(|&&mark| mark).count());
        require((1..=available).contains(&count), "a count between 1 and the number of units")?;
        if self.leads.is_some() {
            require(count <= WINDOW_UNITS && eligible.is_none(), "a count that one window can give")?;
        } else {
            require(count == 1 || self.leave_one_out.is_none(), "one winner with leave-one-out")?;
        }
        let leave_one_out = match &self.leave_one_out {
            None => None,
            Some(last) => Some(LeaveOneOut {
                winners: indices(&last.winners, rows, units)?,
                sample_weights: optional(&last.sample_weight, rows)?,
                neighborhood: last.reach.get(units)?,
                totals: sized(&last.totals, units)?,
            }),
        };
        let named = Strategy::NAMED.into_iter().find(|(name, _)| Some(*name) == self.strategy.as_deref());
        require(named.is_some() == self.strategy.is_some(), "a known strategy")?;
        let strategy = named.map(|(_, strategy)| strategy);
        Ok(Query { count, exact_distances: self.exact_distances, eligible, leave_one_out, strategy })
    }
}

#[derive(IntoPyObject)]
pub struct PyFound<'py> {
    distances: Output<'py, f64>,
    units: Output<'py, i64>,
    strategy: Option<&'static str>,
}

struct Typed<T> {
    stored: Py<PyAny>,
    units: usize,
    features: usize,
    metric: Metric,
    plane: Option<Plane>,
    cache: Cache<T>,
}

impl<T: Float> Typed<T> {
    /// Runs a kernel that reads the weights, at a cost of about `work` multiply-adds.
    fn read<R: Send>(
        &self,
        py: Python,
        runner: Runner,
        work: usize,
        kernel: impl FnOnce(codebook::Codebook<T>, &Workers) -> R + Send,
    ) -> PyResult<R> {
        let Self { units, features, metric, ref cache, .. } = *self;
        let stored = self.stored.bind(py);
        if let Ok(array) = stored.cast::<PyArray2<T>>() {
            require(feature_count(array, units)? == features, "weights for each feature")?;
            let array = array.try_readonly()?;
            let form = Form::Dense(array.as_array(), self.plane.as_ref());
            return runner.run(py, work, |workers| {
                kernel(codebook::Codebook { form, units, features, metric, cache }, workers)
            });
        }
        let layers: Vec<PyLayer> = stored.extract()?;
        let layers = layers.iter().map(|layer| layer.view(units, features)).collect::<PyResult<Vec<_>>>()?;
        require(
            features > 0 && (1..=u32::MAX as usize).contains(&layers.len().saturating_mul(units)),
            "some layers",
        )?;
        let sums: usize =
            if cache.has_index() { 0 } else { layers.iter().map(|layer| layer.won.sums.stored()).sum() };
        let (form, work) = (Form::Sparse(&layers), work.saturating_add(WORK_PER_SUM * sums));
        runner.run(py, work, |workers| {
            kernel(codebook::Codebook { form, units, features, metric, cache }, workers)
        })
    }

    fn search_work(&self, rows: sparsom_core::rows::Rows<T>) -> usize {
        (rows.stored() + VALUES_PER_ROW * rows.len).saturating_mul(self.units)
    }

    fn nearest<'py>(
        &self,
        runner: Runner,
        rows: &Bound<'py, PyAny>,
        query: &PyQuery,
    ) -> PyResult<PyFound<'py>> {
        let (py, rows) = (rows.py(), rows.extract::<PyRows<T>>()?);
        let rows = rows.view(self.features)?;
        let leads = query.leads.as_ref().map(|leads| leads.view(rows.len, self.units)).transpose()?;
        let query = query.view(rows.len, self.units)?;
        let (distances, units) = (zeros(py, rows.len, query.count)?, zeros(py, rows.len, query.count)?);
        let (mut distances_out, mut units_out) = (distances.readwrite(), units.readwrite());
        let found = Found { units: units_out.as_slice_mut()?, distances: distances_out.as_slice_mut()? };
        if let Some(leads) = leads {
            let work =
                (rows.stored() + VALUES_PER_ROW * rows.len).saturating_mul(WORK_PER_LEAD * leads.per_row);
            let fits = self.read(py, runner, work, |codebook, workers| {
                let fits = codebook.fits(&leads.grid);
                if fits {
                    around::nearest(rows, codebook, (&query, &leads), found, workers);
                }
                fits
            })?;
            require(fits, "the map's grid, of at least four units a side")?;
            return Ok(PyFound { distances, units, strategy: Some("around leads") });
        }
        let used = self.read(py, runner, self.search_work(rows), |codebook, workers| {
            search::nearest(rows, codebook, &query, found, workers)
        })?;
        let strategy =
            Strategy::NAMED.into_iter().find(|(_, strategy)| *strategy == used).map(|(name, _)| name);
        Ok(PyFound { distances, units, strategy })
    }

    fn distances<'py>(&self, runner: Runner, rows: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (py, rows) = (rows.py(), rows.extract::<PyRows<T>>()?);
        let rows = rows.view(self.features)?;
        let distances = zeros::<T>(py, rows.len, self.units)?;
        let mut out = distances.readwrite();
        let out = out.as_slice_mut()?;
        self.read(py, runner, self.search_work(rows), |codebook, workers| {
            search::distances(rows, codebook, out, workers)
        })?;
        Ok(distances.into_any())
    }

    fn norms(&self, py: Python, runner: Runner) -> PyResult<Vec<f64>> {
        self.read(py, runner, self.features.saturating_mul(self.units), |codebook, workers| {
            codebook.norms(workers).squared[..codebook.units].to_vec()
        })
    }

    fn write_features(&self, runner: Runner, first: usize, out: &Bound<PyAny>) -> PyResult<()> {
        let (py, out) = (out.py(), out.extract::<PyDense<T>>()?);
        let count = out.features()?;
        require(
            out.n_units == self.units && first.saturating_add(count) <= self.features,
            "room for features",
        )?;
        let mut weights = out.by_feature.try_readwrite()?;
        let (mut weights, work) = (weights.as_array_mut(), (8 * count).saturating_mul(self.units));
        self.read(py, runner, work, |codebook, workers| match codebook.form {
            Form::Sparse(layers) => {
                codebook::write_features(layers, first, &mut weights, workers);
                Some(())
            }
            Form::Dense(..) => None,
        })?
        .ok_or_else(not_sparse)
    }

    fn write_units<'py>(&self, runner: Runner, units: &Array<'py, i64>) -> PyResult<PyCsr<'py>> {
        let (py, units) = (units.py(), indices(units, units.as_slice()?.len(), self.units)?);
        let written =
            self.read(py, runner, units.len().saturating_mul(self.features), |codebook, workers| {
                match codebook.form {
                    Form::Sparse(layers) => Some(codebook::write_units(codebook, layers, units, workers)),
                    Form::Dense(..) => None,
                }
            })?;
        Ok(PyCsr::new(py, written.ok_or_else(not_sparse)?))
    }
}

/// Each point's nearest windows, for `f32` points and weights without gaps.
#[pyfunction]
pub fn nearest_windows<'py>(
    runner: Runner,
    weights: &Bound<'py, PyAny>,
    points: Array<'py, f32>,
    windows: PyLeads,
    count: usize,
) -> PyResult<PyFound<'py>> {
    let (py, weights) = (weights.py(), weights.extract::<PyDense<f32>>()?);
    let (features, points) = (weights.features()?, points.as_slice()?);
    let windows = windows.view(windows.units.as_slice()?.len(), weights.n_units)?;
    require(features > 0 && points.len() % features == 0, "points of the right width")?;
    require(windows.grid.rows.min(windows.grid.cols).pow(2) >= WINDOW_UNITS, "a grid that has windows")?;
    require((1..=windows.units.len()).contains(&count), "a count between 1 and the number of windows")?;
    let rows = points.len() / features;
    let (distances, units) = (zeros(py, rows, count)?, zeros(py, rows, count)?);
    let (mut distances_out, mut units_out) = (distances.readwrite(), units.readwrite());
    let found = Found { units: units_out.as_slice_mut()?, distances: distances_out.as_slice_mut()? };
    let by_feature = weights.by_feature.try_readonly()?;
    let (by_feature, work) = (by_feature.as_array(), (rows + features).saturating_mul(weights.n_units));
    runner.run(py, work, |workers| {
        search::windows::nearest(points, &by_feature, (&windows, count), found, workers)
    })?;
    Ok(PyFound { distances, units, strategy: Some("by boxes") })
}

fn not_sparse() -> PyErr {
    PyValueError::new_err("expected the sparse form")
}

fn typed<T: Float>(weights: &Bound<PyAny>) -> PyResult<Codebook>
where
    Precision: From<Typed<T>>,
{
    let PyWeights { n_units: units, n_features: features, metric, stored, plane } = weights.extract()?;
    let plane = plane.map(|plane| plane.get(units, features)).transpose()?;
    let typed = Typed {
        stored: stored.unbind(),
        units,
        features,
        metric: metric.get()?,
        plane,
        cache: Cache::default(),
    };
    Ok(Codebook(typed.into()))
}

/// PyO3 classes cannot be generic.
enum Precision {
    Single(Typed<f32>),
    Double(Typed<f64>),
}

impl From<Typed<f32>> for Precision {
    fn from(typed: Typed<f32>) -> Self {
        Self::Single(typed)
    }
}

impl From<Typed<f64>> for Precision {
    fn from(typed: Typed<f64>) -> Self {
        Self::Double(typed)
    }
}

macro_rules! forward {
    ($self:ident.$method:ident($($argument:expr),*)) => {
        match &$self.0 {
            Precision::Single(typed) => typed.$method($($argument),*),
            Precision::Double(typed) => typed.$method($($argument),*),
        }
    };
}

#[pyclass(frozen, module = "sparsom._native")]
pub struct Codebook(Precision);

#[pymethods]
impl Codebook {
    #[new]
    fn new(weights: &Bound<PyAny>) -> PyResult<Self> {
        in_precision_of!(weights, typed(weights))
    }

    fn nearest<'py>(
        &self,
        runner: Runner,
        rows: &Bound<'py, PyAny>,
        query: PyQuery,
    ) -> PyResult<PyFound<'py>> {
        forward!(self.nearest(runner, rows, &query))
    }

    fn distances<'py>(&self, runner: Runner, rows: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        forward!(self.distances(runner, rows))
    }

    fn norms<'py>(&self, py: Python<'py>, runner: Runner) -> PyResult<Output<'py, f64>> {
        Ok(forward!(self.norms(py, runner))?.into_pyarray(py))
    }

    fn write_features(&self, runner: Runner, first: usize, out: &Bound<PyAny>) -> PyResult<()> {
        forward!(self.write_features(runner, first, out))
    }

    fn write_units<'py>(&self, runner: Runner, units: Array<'py, i64>) -> PyResult<PyCsr<'py>> {
        forward!(self.write_units(runner, &units))
    }
}
