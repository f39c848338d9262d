//! Online training: each step moves the units toward one row, `w <- (1 - b) w + b x`.

mod held;
mod plain;
mod rescaling;
mod rule;
mod run;
mod scales;

pub use rule::Rule;
use scales::PendingScales;

use crate::codebook::dense::normalize;
use crate::metric::Metric;
use crate::rows::Rows;
use crate::simd::Real;
use crate::table::ViewMut;
use crate::workers::Workers;

pub struct Steps<'a, T> {
    pub rows: Rows<'a, T>,
    pub metric: Metric,
    pub units: usize,
    /// The row and the learning rate of each step.
    pub order: &'a [i64],
    pub rates: &'a [f64],
    pub rule: Rule<'a>,
    /// Whether the rows need the rule as written, and not the rescaling form.
    pub plain: bool,
    /// The features, ascending, that follow the rule as written even in the rescaling form.
    pub apart: &'a [u32],
    /// Whether any row may miss a value.
    pub has_missing: bool,
}

/// What online training remembers about an array of weights from one call to the next.
#[derive(Default)]
pub struct Trainer {
    pending: Option<PendingScales>,
}

impl Trainer {
    /// Returns the sum of the distances from each row to its winner.
    pub fn take_steps<T: Real>(
        &mut self,
        stored: &mut ViewMut<T>,
        steps: &Steps<T>,
        workers: &Workers,
    ) -> f64 {
        if steps.plain {
            self.write_true_weights(stored, steps.metric, workers);
            self.pending = None;
            return plain::train(stored, steps, workers);
        }
        if let Some(outdated) = self.pending.take_if(|pending| pending.apart != steps.apart) {
            outdated.apply(stored, workers);
        }
        let pending = self.pending.get_or_insert_with(|| PendingScales::new(stored, steps, workers));
        rescaling::train(stored, pending, steps, workers)
    }

    /// Turns a copy of the stored weights into the true ones; or the stored ones, after the last step.
    pub fn write_true_weights<T: Real>(&self, weights: &mut ViewMut<T>, metric: Metric, workers: &Workers) {
        if let Some(pending) = &self.pending {
            pending.apply(weights, workers);
        }
        normalize(weights, metric, workers);
    }
}
