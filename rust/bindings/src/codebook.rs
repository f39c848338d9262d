//! A NumPy array of weights, with what the kernels remember about it between calls.

/// PyO3 classes cannot be generic, so this defines the class once for each precision.
macro_rules! codebook_class {
    ($module:ident, $name:ident, $real:ty) => {
        pub mod $module {
            use numpy::{
                IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadwriteArray1, PyReadwriteArray2,
                PyUntypedArrayMethods,
            };
            use pyo3::prelude::*;
            use sparsom_core::batch;
            use sparsom_core::codebook::{
                self, Codebook, Frames, Metric, Weights, WeightsMut, inverse_length,
            };
            use sparsom_core::neighborhood::Neighborhood;
            use sparsom_core::online::{self, Ledger, Steps};
            use sparsom_core::plane::Plane;
            use sparsom_core::search::{self, LeaveOneOut, Query};
            use sparsom_core::simd::GROUP;
            use sparsom_core::workers::Workers;

            use crate::arrays::{
                Array, PyRows, PyRule, PyTopology, indices, optional, require, sized, zeros,
            };
            use crate::runner::Runner;

            type Out<'py, T> = Bound<'py, PyArray1<T>>;
            /// `(winners, sample weights, topology, radius, totals)` of the last batch update.
            type LastUpdate<'py> =
                (Array<'py, i64>, Option<Array<'py, f64>>, PyTopology, f64, Array<'py, f64>);

            /// What the kernels know beyond the weights themselves.
            struct State {
                units: usize,
                metric: Metric,
                frames: Frames<$real>,
                ledger: Option<Ledger>,
            }

            impl State {
                fn codebook<'a>(&'a self, weights: Weights<'a, $real>) -> Codebook<'a, $real> {
                    Codebook { weights, units: self.units, metric: self.metric, frames: &self.frames }
                }

                fn norms(&self, weights: &WeightsMut<$real>, workers: &Workers) -> Vec<f64> {
                    self.codebook(weights.view()).plain(workers).norms.clone()
                }

                fn settle(&mut self, weights: &mut WeightsMut<$real>, workers: &Workers) {
                    if let Some(deferred) = self.frames.unwritten() {
                        deferred.write(weights, workers);
                        self.frames = Frames::default();
                    }
                    if let Some(mut ledger) = self.ledger.take() {
                        ledger.settle(weights, workers);
                        self.frames = Frames::default();
                    }
                }

                fn finish(&mut self, weights: &mut WeightsMut<$real>, workers: &Workers) {
                    self.settle(weights, workers);
                    if self.metric == Metric::Cosine {
                        let norms = self.norms(weights, workers);
                        codebook::normalize(weights, &mut self.frames, &norms, workers);
                    }
                }
            }

            #[pyclass(module = "sparsom._native")]
            pub struct $name {
                weights: Py<PyArray2<$real>>,
                features: usize,
                state: State,
            }

            impl $name {
                fn read<R: Send>(
                    &self,
                    py: Python,
                    (runner, values): (Runner, usize),
                    kernel: impl FnOnce(Codebook<$real>, &Workers) -> R + Send,
                ) -> PyResult<R> {
                    require(self.state.ledger.is_none(), "a settled codebook")?;
                    let weights = self.weights.bind(py).try_readonly()?;
                    let (weights, work) = (weights.as_array(), values.saturating_mul(self.state.units));
                    runner.run(py, work, |workers| kernel(self.state.codebook(weights.view()), workers))
                }

                fn write<R: Send>(
                    &mut self,
                    py: Python,
                    (runner, values): (Runner, usize),
                    kernel: impl FnOnce(&mut State, &mut WeightsMut<$real>, &Workers) -> R + Send,
                ) -> PyResult<R> {
                    let mut weights = self.weights.bind(py).try_readwrite()?;
                    let (mut weights, work) =
                        (weights.as_array_mut(), values.saturating_mul(self.state.units));
                    runner.run(py, work, |workers| kernel(&mut self.state, &mut weights, workers))
                }
            }

            #[pymethods]
            impl $name {
                #[new]
                fn new(weights: Bound<PyArray2<$real>>, units: usize, cosine: bool) -> PyResult<Self> {
                    let (features, padded) = (weights.shape()[0], weights.shape()[1]);
                    require(
                        features > 0 && units > 0 && padded == units.next_multiple_of(GROUP),
                        "padded units",
                    )?;
                    require(weights.strides()[1] == size_of::<$real>() as isize, "feature-major weights")?;
                    let metric = if cosine { Metric::Cosine } else { Metric::Euclidean };
                    let state = State { units, metric, frames: Frames::default(), ledger: None };
                    Ok(Self { weights: weights.unbind(), features, state })
                }

                fn spread(
                    &mut self,
                    py: Python,
                    runner: Runner,
                    plane: [Array<f64>; 3],
                    places: [Array<f64>; 2],
                ) -> PyResult<()> {
                    let (features, units) = (self.features, self.state.units);
                    let plane = [
                        sized(&plane[0], features)?,
                        sized(&plane[1], features)?,
                        sized(&plane[2], features)?,
                    ];
                    let places = [sized(&places[0], units)?, sized(&places[1], units)?];
                    self.write(py, (runner, 8 * features), |state, weights, workers| {
                        let plane = Plane::new(plane, places);
                        plane.write_weights(weights, workers);
                        (state.frames, state.ledger) = (Frames::on_plane(plane), None);
                    })
                }

                /// Leaves the true weights in the array, at length 1 for the cosine.
                fn settle(&mut self, py: Python, runner: Runner) -> PyResult<()> {
                    self.write(py, (runner, 8 * self.features), State::finish)
                }

                /// Turns a copy of the stored weights into the true ones, and changes nothing here.
                fn apply_pending(
                    &self,
                    py: Python,
                    runner: Runner,
                    mut copy: PyReadwriteArray2<$real>,
                ) -> PyResult<()> {
                    let (mut copy, state) = (copy.as_array_mut(), &self.state);
                    require(
                        copy.dim() == (self.features, state.units.next_multiple_of(GROUP)),
                        "a copy of the weights",
                    )?;
                    runner.run(py, 8 * copy.len(), |workers| {
                        state
                            .frames
                            .unwritten()
                            .iter()
                            .for_each(|deferred| deferred.write(&mut copy, workers));
                        state.ledger.iter().for_each(|ledger| ledger.clone().settle(&mut copy, workers));
                    })
                }

                fn nearest<'py>(
                    &self,
                    py: Python<'py>,
                    runner: Runner,
                    rows: PyRows<$real>,
                    wanted: (usize, bool),
                    eligible: Option<Array<bool>>,
                    last: Option<LastUpdate>,
                ) -> PyResult<(Out<'py, f64>, Out<'py, i64>)> {
                    let (rows, units) = (rows.view(self.features)?, self.state.units);
                    let (count, exact_distances) = wanted;
                    let eligible = optional(&eligible, units)?;
                    let available =
                        eligible.map_or(units, |marks| marks.iter().filter(|&&mark| mark).count());
                    require((1..=available).contains(&count), "a count between 1 and the number of units")?;
                    require(
                        rows.mostly_zero || self.state.frames.unwritten().is_none(),
                        "a settled codebook",
                    )?;
                    require(count == 1 || last.is_none(), "one winner with leave-one-out")?;
                    let last = match &last {
                        None => None,
                        Some((winners, sample_weights, topology, radius, totals)) => Some(LeaveOneOut {
                            winners: indices(winners, rows.len, units)?,
                            sample_weights: optional(sample_weights, rows.len)?,
                            neighborhood: Neighborhood::new(topology.of(units)?, *radius),
                            totals: sized(totals, units)?,
                            norms: &[],
                        }),
                    };
                    let (distances, found) = (zeros(py, rows.len, count)?, zeros(py, rows.len, count)?);
                    let (mut distances_out, mut found_out) = (distances.readwrite(), found.readwrite());
                    let out = (found_out.as_slice_mut()?, distances_out.as_slice_mut()?);
                    self.read(py, (runner, rows.stored() + 16 * rows.len), |codebook, workers| {
                        let leave_one_out =
                            last.map(|last| LeaveOneOut { norms: &codebook.plain(workers).norms, ..last });
                        let query = Query { count, exact_distances, eligible, leave_one_out };
                        search::nearest(rows, codebook, &query, out, workers)
                    })?;
                    Ok((distances, found))
                }

                fn distances(
                    &self,
                    py: Python,
                    runner: Runner,
                    rows: PyRows<$real>,
                    mut out: PyReadwriteArray1<$real>,
                ) -> PyResult<()> {
                    let (rows, out) = (rows.view(self.features)?, out.as_slice_mut()?);
                    require(
                        rows.len.checked_mul(self.state.units) == Some(out.len()),
                        "room for every distance",
                    )?;
                    self.read(py, (runner, rows.stored() + 16 * rows.len), |codebook, workers| {
                        search::distances(rows, codebook, out, workers)
                    })
                }

                #[allow(clippy::type_complexity)]
                fn unit_sums<'py>(
                    &self,
                    py: Python<'py>,
                    runner: Runner,
                    rows: PyRows<$real>,
                    winners: Array<i64>,
                    sample_weights: Option<Array<f64>>,
                    gaps: bool,
                ) -> PyResult<(Out<'py, f64>, Out<'py, i32>, Out<'py, i64>, Out<'py, f64>)> {
                    let (rows, State { units, metric, .. }) = (rows.view(self.features)?, &self.state);
                    let (winners, sample_weights) =
                        (indices(&winners, rows.len, *units)?, optional(&sample_weights, rows.len)?);
                    let sums = runner.run(py, rows.stored().saturating_mul(16), |workers| {
                        batch::unit_sums(rows, (winners, *units), sample_weights, *metric, gaps, workers)
                    })?;
                    let batch::UnitSums { values, columns, starts, counts } = sums;
                    Ok((
                        values.into_pyarray(py),
                        columns.into_pyarray(py),
                        starts.into_pyarray(py),
                        counts.into_pyarray(py),
                    ))
                }

                fn batch_update<'py>(
                    &mut self,
                    py: Python<'py>,
                    runner: Runner,
                    won: (PyRows<f64>, Option<PyRows<f64>>, Array<f64>),
                    reach: (PyTopology, f64),
                    inertia: Array<f64>,
                    next_search: Option<usize>,
                ) -> PyResult<Out<'py, f64>> {
                    let (features, units) = (self.features, self.state.units);
                    let ((sums, gaps, counts), (topology, radius)) = (won, reach);
                    let (sums, gaps) =
                        (sums.view(features)?, gaps.as_ref().map(|gaps| gaps.view(features)).transpose()?);
                    require(
                        sums.len == units && gaps.is_none_or(|gaps| gaps.len == units),
                        "a sum for each unit",
                    )?;
                    let (counts, inertia) = (sized(&counts, units)?, sized(&inertia, units)?);
                    let neighborhood = &Neighborhood::new(topology.of(units)?, radius);
                    let totals = self.write(py, (runner, 64 * features), |state, weights, workers| {
                        if state.ledger.is_some() {
                            state.settle(weights, workers);
                        }
                        let old_scales = &match state.metric {
                            Metric::Euclidean => vec![1.0; units],
                            Metric::Cosine => state.norms(weights, workers)[..units]
                                .iter()
                                .map(|&norm| inverse_length(norm))
                                .collect(),
                        };
                        let update = batch::Update {
                            sums,
                            gaps,
                            counts,
                            neighborhood,
                            inertia,
                            old_scales,
                            next_search,
                        };
                        batch::update(weights, &mut state.frames, &update, workers)
                    })?;
                    Ok(totals.into_pyarray(py))
                }

                fn online_steps(
                    &mut self,
                    py: Python,
                    runner: Runner,
                    data: (PyRows<$real>, bool),
                    steps: (Array<i64>, Array<f64>, Array<f64>),
                    rule: PyRule,
                ) -> PyResult<f64> {
                    let ((rows, plain), (order, rates, radii)) = (data, steps);
                    let (rows, count) = (rows.view(self.features)?, order.len());
                    let (order, rates, radii) =
                        (indices(&order, count, rows.len)?, sized(&rates, count)?, sized(&radii, count)?);
                    let rule = rule.of(self.state.units, radii)?;
                    let values = count.saturating_mul(rows.stored() / rows.len.max(1) + 16);
                    self.write(py, (runner, values), |state, weights, workers| {
                        let (metric, units) = (state.metric, state.units);
                        let steps = Steps { rows, metric, units, order, rates, rule };
                        if plain {
                            state.finish(weights, workers);
                            state.frames = Frames::default();
                            return online::plain::train(weights, &steps, workers);
                        }
                        let opened = state.ledger.take();
                        let ledger =
                            opened.unwrap_or_else(|| Ledger::open(state.codebook(weights.view()), workers));
                        online::rescaling::train(weights, state.ledger.insert(ledger), &steps, workers)
                    })
                }
            }
        }
    };
}

codebook_class!(single, Codebook32, f32);
codebook_class!(double, Codebook64, f64);
