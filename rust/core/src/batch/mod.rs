//! The batch update `w_k = sum_c h(c, k) s_c / n_k`, where `s_c` sums the rows that `c` won.
//!
//! All of it is in `f64`, so a weight is rounded once, when it is stored.

mod columns;
mod deferred;
mod smooth;
mod sums;
mod update;

pub use deferred::{Deferred, DeferredDots};
pub use sums::{UnitSums, unit_sums};
pub use update::{Update, update};
