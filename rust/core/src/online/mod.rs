//! Online training: each step moves the units toward one row, `w <- (1 - b) w + b x`.

mod ledger;
pub mod plain;
pub mod rescaling;
mod rule;
mod run;

pub use ledger::Ledger;
pub use rule::Rule;

use crate::codebook::Metric;
use crate::rows::Rows;

pub struct Steps<'a, T> {
    pub rows: Rows<'a, T>,
    pub metric: Metric,
    pub units: usize,
    /// The row and the learning rate of each step.
    pub order: &'a [i64],
    pub rates: &'a [f64],
    pub rule: Rule<'a>,
}
