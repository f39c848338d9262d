//! The fast twins of `sparsom.reference`, in plain Rust.
//!
//! Every kernel gives the same bits on any number of threads: each output is written by one
//! thread, and each sum is taken in an order that the data alone fixes.

mod accumulator;
pub mod batch;
mod by_feature;
pub mod codebook;
mod grouping;
pub mod libsvm;
pub mod metric;
pub mod neighborhood;
pub mod online;
mod products;
pub mod rows;
pub mod search;
pub mod simd;
pub mod similarity;
pub mod smooth;
pub mod table;
mod thresholds;
pub mod workers;
