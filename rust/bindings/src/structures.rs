//! The structures of `sparsom._backends`, read by the names of their fields.

use numpy::{Element, PyArray2, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sparsom_core::batch::Won;
use sparsom_core::codebook::{Layer, Plane};
use sparsom_core::metric::Metric;
use sparsom_core::neighborhood::{Neighborhood, Topology};
use sparsom_core::rows::{Rows, Storage};
use sparsom_core::table::ViewMut;
use sparsom_core::workers::Workers;

use crate::arrays::{Array, feature_count, require, sized};
use crate::runner::Runner;

#[derive(FromPyObject)]
pub struct PyRows<'py, T: Element> {
    values: Array<'py, T>,
    /// Both are `None` for dense rows.
    starts: Option<Array<'py, i64>>,
    columns: Option<Array<'py, i32>>,
    n_rows: usize,
    pub width: usize,
    mostly_zero: bool,
}

impl<T: Element> PyRows<'_, T> {
    pub fn view(&self, width: usize) -> PyResult<Rows<'_, T>> {
        require(self.width == width, "rows of the right width")?;
        let storage = match self.starts.as_ref().zip(self.columns.as_ref()) {
            None => Storage::Dense(sized(&self.values, self.n_rows.saturating_mul(width))?),
            Some((starts, columns)) => {
                let (starts, values) =
                    (sized(starts, self.n_rows.saturating_add(1))?, self.values.as_slice()?);
                Storage::Csr { starts, columns: sized(columns, values.len())?, values }
            }
        };
        Ok(Rows { storage, len: self.n_rows, width, mostly_zero: self.mostly_zero })
    }
}

#[derive(FromPyObject)]
pub struct PyMetric {
    name: String,
}

impl PyMetric {
    pub fn get(&self) -> PyResult<Metric> {
        Metric::named(&self.name)
            .ok_or_else(|| PyValueError::new_err(format!("unknown metric {:?}", self.name)))
    }
}

#[derive(FromPyObject)]
pub struct PyGrid {
    rows: usize,
    cols: usize,
    hexagonal: bool,
    toroidal: bool,
}

impl PyGrid {
    /// With a neighbourhood that reaches nothing.
    pub fn topology(&self, units: usize) -> PyResult<Topology> {
        let Self { rows, cols, hexagonal: hex, toroidal } = *self;
        require(units > 0 && rows.checked_mul(cols) == Some(units), "a grid with one place for each unit")?;
        Ok(Topology { rows, cols, hex, toroidal, bubble: false, sigma_ratio: 0.0 })
    }
}

#[derive(FromPyObject)]
pub struct PyNeighborhood {
    grid: PyGrid,
    bubble: bool,
    sigma_ratio: f64,
}

impl PyNeighborhood {
    pub fn topology(&self, units: usize) -> PyResult<Topology> {
        Ok(Topology { bubble: self.bubble, sigma_ratio: self.sigma_ratio, ..self.grid.topology(units)? })
    }
}

#[derive(FromPyObject)]
pub struct PyReach {
    neighborhood: PyNeighborhood,
    radius: f64,
}

impl PyReach {
    pub fn get(&self, units: usize) -> PyResult<Neighborhood> {
        Ok(Neighborhood::new(self.neighborhood.topology(units)?, self.radius))
    }
}

#[derive(FromPyObject)]
pub struct PyWon<'py> {
    sums: PyRows<'py, f64>,
    counts: Array<'py, f64>,
    gaps: PyRows<'py, f64>,
}

impl PyWon<'_> {
    pub fn view(&self, units: usize, features: usize) -> PyResult<Won<'_>> {
        let (sums, gaps) = (self.sums.view(features)?, self.gaps.view(features)?);
        require(sums.len == units && gaps.len == units, "a sum for each unit")?;
        Ok(Won { sums, counts: sized(&self.counts, units)?, gaps })
    }
}

#[derive(FromPyObject)]
pub struct PyLayer<'py> {
    won: PyWon<'py>,
    reach: PyReach,
    factors: Array<'py, f64>,
}

impl PyLayer<'_> {
    pub fn view(&self, units: usize, features: usize) -> PyResult<Layer<'_>> {
        let (won, factors) = (self.won.view(units, features)?, sized(&self.factors, units)?);
        Ok(Layer { won, neighborhood: self.reach.get(units)?, factors })
    }
}

#[derive(FromPyObject)]
pub struct PyPlane<'py> {
    center: Array<'py, f64>,
    first: Array<'py, f64>,
    second: Array<'py, f64>,
    along_first: Array<'py, f64>,
    along_second: Array<'py, f64>,
}

impl PyPlane<'_> {
    pub fn get(&self, units: usize, features: usize) -> PyResult<Plane> {
        let vectors =
            [sized(&self.center, features)?, sized(&self.first, features)?, sized(&self.second, features)?];
        Ok(Plane::new(vectors, [sized(&self.along_first, units)?, sized(&self.along_second, units)?]))
    }
}

/// Dense weights that a trainer owns.
#[derive(FromPyObject)]
pub struct PyDense<'py, T: Element> {
    pub by_feature: Bound<'py, PyArray2<T>>,
    pub n_units: usize,
    pub metric: PyMetric,
}

impl<T: Element> PyDense<'_, T> {
    pub fn features(&self) -> PyResult<usize> {
        feature_count(&self.by_feature, self.n_units)
    }

    /// Runs a kernel that changes them, at a cost of about `work_per_unit` multiply-adds a unit.
    pub fn change<R: Send>(
        &self,
        runner: Runner,
        work_per_unit: usize,
        kernel: impl FnOnce(&mut ViewMut<T>, &Workers) -> R + Send,
    ) -> PyResult<R> {
        let mut weights = self.by_feature.try_readwrite()?;
        let (mut weights, work) = (weights.as_array_mut(), work_per_unit.saturating_mul(self.n_units));
        runner.run(self.by_feature.py(), work, |workers| kernel(&mut weights, workers))
    }
}
