//! `sparsom._native`: checks arrays, releases the GIL and calls the kernels.

mod arrays;
mod codebook;
mod libsvm;
mod runner;
mod similarity;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::codebook::{double::Codebook64, single::Codebook32};

    #[pymodule_export]
    use crate::similarity::{count_similar, fill_similar};

    #[pymodule_export]
    use crate::libsvm::parse_libsvm;

    #[pymodule_export]
    const GROUP: usize = sparsom_core::simd::GROUP;

    /// The instruction sets that this CPU runs, best first.
    #[pyfunction]
    fn simd_levels() -> Vec<&'static str> {
        sparsom_core::simd::levels().into_iter().map(|(name, _)| name).collect()
    }
}
