//! The weights of a square of 4 x 4 units, in either form, written out for one thread.
//!
//! A feature's 16 weights lie side by side, so a row meets all of them in two vectors a value.
//! The sparse form costs only the sums around the square, however large the map is.

use fearless_simd::{Simd, dispatch, f64x8, prelude::*};

use super::{Codebook, Form, Layer};
use crate::neighborhood::{Neighborhood, Topology};
use crate::rows::Row;
use crate::simd::Real;
use crate::smooth::inverse_total;
use crate::table::{View, slice_at};
use crate::workers::Workers;

pub const SIDE: usize = 4;
pub const UNITS: usize = SIDE * SIDE;

/// A number for each unit of a window.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Lanes(pub [f64; UNITS]);

pub type Halves<S> = [f64x8<S>; 2];

impl Lanes {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Halves<S> {
        [f64x8::from_slice(simd, &self.0[..8]), f64x8::from_slice(simd, &self.0[8..])]
    }

    #[inline(always)]
    pub fn of<S: Simd>(halves: Halves<S>) -> Self {
        let mut lanes = Self::default();
        halves[0].store_slice(&mut lanes.0[..8]);
        halves[1].store_slice(&mut lanes.0[8..]);
        lanes
    }

    #[inline(always)]
    pub fn from_fn(value: impl FnMut(usize) -> f64) -> Self {
        Self(std::array::from_fn(value))
    }

    #[inline(always)]
    fn add_scaled<S: Simd>(&mut self, simd: S, values: Halves<S>, factor: f64) {
        let [low, high] = self.load(simd);
        *self = Self::of([values[0].mul_add(factor, low), values[1].mul_add(factor, high)]);
    }
}

/// Where a window is. Past an edge it wraps round, whether the grid does or not.
#[derive(Clone, Copy, Default)]
pub struct Square {
    pub rows: [usize; SIDE],
    pub cols: [usize; SIDE],
    pub units: [usize; UNITS],
}

impl Square {
    #[inline(always)]
    pub fn at(top: usize, left: usize, grid: &Topology) -> Self {
        let rows: [usize; SIDE] = std::array::from_fn(|down| (top + down) % grid.rows);
        let cols: [usize; SIDE] = std::array::from_fn(|along| (left + along) % grid.cols);
        Self {
            rows,
            cols,
            units: std::array::from_fn(|lane| rows[lane / SIDE] * grid.cols + cols[lane % SIDE]),
        }
    }

    /// `h(c, k)` for a winner at this place.
    #[inline(always)]
    pub fn influence(&self, around: &Neighborhood, winner: (usize, usize)) -> Lanes {
        let mut h = Lanes::default();
        for (line, &row) in h.0.as_chunks_mut::<SIDE>().0.iter_mut().zip(&self.rows) {
            if let Some((gain, profile)) = around.along_row(winner, row) {
                *line = self.cols.map(|col| gain * profile[col]);
            }
        }
        h
    }
}

pub struct Window {
    pub square: Square,
    /// `|w_k|^2`.
    pub norms: Lanes,
    /// Each feature's place in `weights`. The first place is for those without any.
    places: Vec<u32>,
    weights: Vec<Lanes>,
    /// The features that have places, in the sparse form.
    features: Vec<u32>,
    /// The units of one layer that reach the window, with their `h(c, k)`.
    sources: Vec<(usize, Lanes)>,
    features_with_gaps: Vec<i32>,
}

impl Window {
    pub fn new(features: usize) -> Self {
        Self {
            square: Square::default(),
            norms: Lanes::default(),
            places: vec![0; features],
            weights: vec![Lanes::default()],
            features: Vec::new(),
            sources: Vec::new(),
            features_with_gaps: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn of_feature(&self, feature: usize) -> &Lanes {
        &self.weights[self.places[feature] as usize]
    }

    /// `|w_k|^2` over all features but these, added up anew.
    #[cold]
    pub fn norms_without(&self, features: Vec<usize>) -> Lanes {
        let mut is_left_out = vec![false; self.weights.len()];
        features.into_iter().for_each(|feature| is_left_out[self.places[feature] as usize] = true);
        let kept = self.weights.iter().zip(is_left_out).filter(|(_, is_left_out)| !is_left_out);
        kept.fold(Lanes::default(), |sums, (weights, _)| {
            Lanes::from_fn(|lane| sums.0[lane] + weights.0[lane] * weights.0[lane])
        })
    }

    pub fn move_to<T: Real>(&mut self, square: Square, form: Form<T>, workers: &Workers) {
        match form {
            Form::Dense(weights, _) => {
                self.square = square;
                dispatch!(workers.level, simd => {
                    self.copy(&weights);
                    self.norms = squares(simd, self.weights.iter());
                })
            }
            Form::Sparse(layers) => self.move_over_layers(square, layers, workers),
        }
    }

    fn move_over_layers(&mut self, square: Square, layers: &[Layer], workers: &Workers) {
        self.square = square;
        dispatch!(workers.level, simd => {
            self.add_up(simd, layers);
            self.norms = squares(simd, self.weights.iter());
        })
    }

    #[inline(always)]
    fn copy<T: Real>(&mut self, weights: &View<T>) {
        if self.weights.len() == 1 {
            self.weights.resize(weights.nrows() + 1, Lanes::default());
            self.places.iter_mut().zip(1..).for_each(|(place, next)| *place = next);
        }
        let Square { cols, units, .. } = self.square;
        for (feature, out) in self.weights[1..].iter_mut().enumerate() {
            let all = slice_at(weights, feature);
            if cols[0] < cols[SIDE - 1] {
                for (out, line) in out.0.as_chunks_mut::<SIDE>().0.iter_mut().zip(units.as_chunks::<SIDE>().0)
                {
                    let run = &all[line[0]..][..SIDE];
                    *out = std::array::from_fn(|along| run[along].wide());
                }
            } else {
                *out = Lanes::from_fn(|lane| all[units[lane]].wide());
            }
        }
    }

    #[inline(always)]
    fn add_up<S: Simd>(&mut self, simd: S, layers: &[Layer]) {
        self.features.drain(..).for_each(|feature| self.places[feature as usize] = 0);
        self.weights.truncate(1);
        for layer in layers {
            let factors = Lanes::from_fn(|lane| layer.factors[self.square.units[lane]]);
            if factors.0.iter().all(|&factor| factor == 0.0) {
                continue;
            }
            self.find_sources(layer);
            let scales = self.scales(simd, &factors, |source| layer.won.counts[source]);
            for at in 0..self.sources.len() {
                let (source, h) = self.sources[at];
                let pulls = Lanes::from_fn(|lane| h.0[lane] * scales.0[lane]).load(simd);
                let Row::Sparse(features, sums) = layer.won.sums.get(source) else { unreachable!() };
                for (&feature, &sum) in features.iter().zip(sums) {
                    self.weights_of(feature).add_scaled(simd, pulls, sum);
                }
            }
            if layer.won.has_gaps() {
                self.make_up_for_gaps(simd, layer, &factors, &scales);
            }
        }
    }

    #[inline(always)]
    fn weights_of(&mut self, feature: i32) -> &mut Lanes {
        let place = &mut self.places[feature as usize];
        if *place == 0 {
            *place = self.weights.len() as u32;
            self.weights.push(Lanes::default());
            self.features.push(feature as u32);
        }
        &mut self.weights[*place as usize]
    }

    #[inline(always)]
    fn find_sources(&mut self, layer: &Layer) {
        let (around, square) = (&layer.neighborhood, &self.square);
        let (Topology { rows, cols, .. }, (row_reach, column_reach)) = (around.topology, around.reach());
        // Each line that is within reach of the square's, once.
        let span = |first: usize, reach: usize, size: usize| {
            (0..size.min(SIDE + 2 * reach)).map(move |step| (first + size - reach % size + step) % size)
        };
        self.sources.clear();
        for row in span(square.rows[0], row_reach, rows) {
            for col in span(square.cols[0], column_reach, cols) {
                if layer.won.counts[row * cols + col] > 0.0 {
                    let h = square.influence(around, (row, col));
                    if h.0.iter().any(|&h| h != 0.0) {
                        self.sources.push((row * cols + col, h));
                    }
                }
            }
        }
    }

    /// `factor_k / n_k`.
    #[inline(always)]
    fn scales<S: Simd>(&self, simd: S, factors: &Lanes, count_of: impl Fn(usize) -> f64) -> Lanes {
        let mut totals = Lanes::default();
        for (source, h) in &self.sources {
            totals.add_scaled(simd, h.load(simd), count_of(*source));
        }
        Lanes::from_fn(|lane| factors.0[lane] * inverse_total(totals.0[lane]))
    }

    /// A feature with gaps has an `n_k` of its own, where its sums were divided by the common one.
    #[inline(always)]
    fn make_up_for_gaps<S: Simd>(&mut self, simd: S, layer: &Layer, factors: &Lanes, common: &Lanes) {
        let (won, mut features) = (&layer.won, std::mem::take(&mut self.features_with_gaps));
        features.clear();
        for (source, _) in &self.sources {
            won.gaps.get(*source).for_stored(|feature, _| features.push(feature as i32));
        }
        features.sort_unstable();
        features.dedup();
        for &feature in &features {
            let has_it = |source: usize| (won.counts[source] - won.gaps.get(source).at(feature)).max(0.0);
            let (own, mut sums) = (self.scales(simd, factors, has_it), Lanes::default());
            for (source, h) in &self.sources {
                sums.add_scaled(simd, h.load(simd), won.sums.get(*source).at(feature));
            }
            let more = Lanes::from_fn(|lane| sums.0[lane] * (own.0[lane] - common.0[lane]));
            self.weights_of(feature).add_scaled(simd, more.load(simd), 1.0);
        }
        self.features_with_gaps = features;
    }
}

/// The sum of the squares of some features' weights.
#[inline(always)]
pub fn squares<'a, S: Simd>(simd: S, weights: impl Iterator<Item = &'a Lanes>) -> Lanes {
    let mut sums = Lanes::default().load(simd);
    for lanes in weights {
        let [low, high] = lanes.load(simd);
        sums = [low.mul_add(low, sums[0]), high.mul_add(high, sums[1])];
    }
    Lanes::of(sums)
}

/// `|w_k|^2` over the features that are `wanted`, for layers that share a grid.
pub(super) fn norms(
    layers: &[Layer],
    features: usize,
    wanted: impl Fn(usize) -> bool + Sync,
    workers: &Workers,
) -> Vec<f64> {
    let grid = layers[0].neighborhood.topology;
    let mut norms = vec![0.0; grid.rows * grid.cols];
    workers.each(
        norms.chunks_mut(SIDE * grid.cols).enumerate(),
        || Window::new(features),
        |window, (band, norms)| {
            for left in (0..grid.cols).step_by(SIDE) {
                window.move_over_layers(Square::at(band * SIDE, left, &grid), layers, workers);
                let own = window.features.iter().zip(&window.weights[1..]);
                let own = own.filter(|(feature, _)| wanted(**feature as usize)).map(|(_, weights)| weights);
                let found = dispatch!(workers.level, simd => squares(simd, own));
                for (line, found) in norms.chunks_mut(grid.cols).zip(found.0.chunks(SIDE)) {
                    line[left..].iter_mut().zip(found).for_each(|(norm, &found)| *norm = found);
                }
            }
        },
    );
    norms
}

impl<T> Codebook<'_, T> {
    /// Whether its units can be read in windows of this grid.
    pub fn fits(&self, grid: &Topology) -> bool {
        let is_same = |layer: &Layer| layer.neighborhood.topology.cols == grid.cols;
        let layers = if let Form::Sparse(layers) = self.form { layers } else { &[] };
        grid.rows.min(grid.cols) >= SIDE && layers.iter().all(is_same)
    }
}
