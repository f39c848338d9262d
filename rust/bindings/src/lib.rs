//! `sparsom._native`: checks arrays, releases the GIL and calls the kernels.

mod arrays;
mod codebook;
mod libsvm;
mod runner;
mod similarity;
mod structures;
mod training;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::codebook::{Codebook, nearest_windows};

    #[pymodule_export]
    use crate::training::{OnlineTrainer, batch_update, normalize, smooth, spread, unit_sums};

    #[pymodule_export]
    use crate::similarity::{count_similar, fill_similar};

    #[pymodule_export]
    use crate::libsvm::parse_libsvm;

    #[pymodule_export]
    const GROUP: usize = sparsom_core::simd::GROUP;

    #[pymodule_export]
    const FAINT: f64 = sparsom_core::smooth::FAINT;

    /// The names under which a search can be forced to work in one way.
    #[pyfunction]
    fn search_strategies() -> Vec<&'static str> {
        sparsom_core::search::Strategy::NAMED.map(|(name, _)| name).to_vec()
    }

    /// The instruction sets that this CPU runs, best first.
    #[pyfunction]
    fn simd_levels() -> Vec<&'static str> {
        sparsom_core::simd::levels().into_iter().map(|(name, _)| name).collect()
    }
}
