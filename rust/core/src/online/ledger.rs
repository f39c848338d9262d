//! The scales that the stored weights still owe: `w_k[f] = g_k * arrears[era of f][k] * z_k[f]`.
//!
//! When some `g_k` gets too small, a new era begins: all scales move into the arrears and
//! restart at 1. A feature pays its arrears when a row next touches it, so a rescale costs
//! nothing for the features that no row has.

use ndarray::{Array2, ArrayViewMut2, Axis};

use crate::codebook::{Metric, WeightsMut, inverse_length, line, line_mut, rewrite_lines, scale_line};
use crate::simd::{GROUP, Real};
use crate::workers::Workers;

/// Norms are measured afresh once rows have touched this many times the number of features.
const TOUCHES_PER_REFRESH: usize = 512;
const ERAS: usize = 256;

/// Every share keeps its own copy, and all copies stay equal.
#[derive(Clone, Default)]
pub struct Clock {
    era: u8,
    /// The era up to which each feature has paid.
    paid: Vec<u8>,
    touches: usize,
}

pub struct Ledger {
    /// Whether it was opened for the rescaling form. The plain form has no arrears.
    pub rescaling: bool,
    scales: Vec<f64>,
    norms: Vec<f64>,
    arrears: Array2<f64>,
    pub(super) clock: Clock,
}

/// One share's part of the ledger and of the weights.
pub struct Page<'a, T> {
    pub first_unit: usize,
    pub weights: WeightsMut<'a, T>,
    /// `g_k`.
    pub scales: &'a mut [f64],
    /// `o_k = |w_k|^2`.
    pub norms: &'a mut [f64],
    arrears: ArrayViewMut2<'a, f64>,
    pub clock: Clock,
}

impl Ledger {
    pub fn new(norms: &[f64], features: usize, metric: Metric, rescaling: bool) -> Self {
        let (scales, norms): (Vec<f64>, Vec<f64>) = (norms.iter())
            .map(|&norm| {
                if metric == Metric::Cosine && norm > 0.0 { (inverse_length(norm), 1.0) } else { (1.0, norm) }
            })
            .unzip();
        let arrears = Array2::zeros((if rescaling { ERAS } else { 1 }, norms.len()));
        Self {
            rescaling,
            scales,
            norms,
            arrears,
            clock: Clock { era: 0, paid: vec![0; features], touches: 0 },
        }
    }

    pub fn largest_norm(&self) -> f64 {
        self.norms.iter().fold(0.0, |most, &norm| norm.max(most))
    }

    pub(super) fn split<'a, T>(
        &'a mut self,
        weights: &'a mut WeightsMut<T>,
        shares: usize,
    ) -> Vec<Page<'a, T>> {
        let step = self.scales.len().div_ceil(shares).next_multiple_of(GROUP);
        let matrices =
            weights.axis_chunks_iter_mut(Axis(1), step).zip(self.arrears.axis_chunks_iter_mut(Axis(1), step));
        let vectors = self.scales.chunks_mut(step).zip(self.norms.chunks_mut(step));
        (matrices.zip(vectors).enumerate())
            .map(|(index, ((weights, arrears), (scales, norms)))| Page {
                first_unit: index * step,
                weights,
                scales,
                norms,
                arrears,
                clock: self.clock.clone(),
            })
            .collect()
    }

    /// Pays everything, which leaves the true weights.
    pub fn settle<T: Real>(mut self, weights: &mut WeightsMut<T>, workers: &Workers) {
        carry_over(&mut self.arrears.view_mut(), self.clock.era, &mut self.scales);
        let arrears = self.arrears.view();
        rewrite_lines(
            weights,
            workers,
            #[inline(always)]
            |feature, weights| {
                scale_line(weights, line(&arrears, self.clock.paid[feature].into()));
            },
        );
    }
}

/// Ends `era`: moves the scales into the arrears of it and of all before it.
#[inline(always)]
fn carry_over(arrears: &mut ArrayViewMut2<f64>, era: u8, scales: &mut [f64]) {
    for earlier in 0..era {
        for (owed, scale) in line_mut(arrears, earlier.into()).iter_mut().zip(&*scales) {
            *owed = if *owed * scale < f64::MIN_POSITIVE { 0.0 } else { *owed * scale };
        }
    }
    line_mut(arrears, era.into()).copy_from_slice(scales);
    scales.fill(1.0);
}

impl<T: Real> Page<'_, T> {
    #[inline(always)]
    pub fn begin_era(&mut self) {
        carry_over(&mut self.arrears, self.clock.era, self.scales);
        self.clock.era += 1;
    }

    #[inline(always)]
    pub fn pay(&mut self, feature: usize) {
        let paid = std::mem::replace(&mut self.clock.paid[feature], self.clock.era);
        if paid != self.clock.era {
            scale_line(line_mut(&mut self.weights, feature), line_mut(&mut self.arrears, paid.into()));
        }
    }

    /// Lets a feature off its arrears.
    #[inline(always)]
    pub fn waive(&mut self, feature: usize) {
        self.clock.paid[feature] = self.clock.era;
    }

    /// When the eras run out or the norms have had time to drift, pays all and measures them.
    #[inline(always)]
    pub fn refresh_if_due(&mut self, touches: usize) {
        self.clock.touches += touches;
        if usize::from(self.clock.era) < ERAS - 1
            && self.clock.touches < TOUCHES_PER_REFRESH * self.clock.paid.len()
        {
            return;
        }
        self.norms.fill(0.0);
        for feature in 0..self.weights.nrows() {
            self.pay(feature);
            let units = self.norms.iter_mut().zip(&*self.scales);
            for ((norm, scale), stored) in units.zip(line_mut(&mut self.weights, feature)) {
                *norm += (scale * stored.wide()).powi(2);
            }
        }
        self.clock.paid.fill(0);
        (self.clock.era, self.clock.touches) = (0, 0);
    }
}
