//! The weights of a map, dense or sparse. Nothing changes them while they are a [`Codebook`].

pub mod dense;
mod index;
mod layer;
mod plane;
mod rare_products;
mod unit_weights;
pub(crate) mod window;

use std::sync::OnceLock;

pub use dense::Norms;
pub use index::{Index, write_features};
pub use layer::Layer;
pub use plane::Plane;
pub(crate) use rare_products::RareProducts;
pub(crate) use unit_weights::UnitWeights;
pub use unit_weights::write_units;
pub use window::UNITS as WINDOW_UNITS;

use crate::metric::Metric;
use crate::simd::Real;
use crate::table::View;
use crate::workers::Workers;

#[derive(Clone, Copy)]
pub enum Form<'a, T> {
    /// Every weight, laid out as [`dense`] describes, and the plane that they lie on, if one is known.
    Dense(View<'a, T>, Option<&'a Plane>),
    /// The sum of these layers.
    Sparse(&'a [Layer<'a>]),
}

/// What searches work out about the weights once.
#[derive(Default)]
pub struct Cache<T> {
    plain: OnceLock<Norms<T>>,
    centered: OnceLock<Norms<T>>,
    index: OnceLock<Index<T>>,
}

impl<T> Cache<T> {
    pub fn has_index(&self) -> bool {
        self.index.get().is_some()
    }
}

#[derive(Clone, Copy)]
pub struct Codebook<'a, T> {
    pub form: Form<'a, T>,
    pub units: usize,
    pub features: usize,
    pub metric: Metric,
    pub cache: &'a Cache<T>,
}

/// A codebook as searches read it.
#[derive(Clone, Copy)]
pub(crate) struct Searchable<'a, T> {
    /// The weights in the features that are not rare.
    pub written: View<'a, T>,
    pub rare: Option<Rare<'a, T>>,
}

/// The features whose weights are not written anywhere.
#[derive(Clone, Copy)]
pub(crate) struct Rare<'a, T> {
    pub layers: &'a [Layer<'a>],
    pub index: &'a Index<T>,
}

impl<'a, T: Real> Codebook<'a, T> {
    fn index(&self, layers: &[Layer], workers: &Workers) -> &'a Index<T> {
        self.cache.index.get_or_init(|| Index::new(layers, self.units, self.features, workers))
    }

    pub(crate) fn searchable(&self, workers: &Workers) -> Searchable<'a, T> {
        match self.form {
            Form::Dense(written, _) => Searchable { written, rare: None },
            Form::Sparse(layers) => {
                let index = self.index(layers, workers);
                let written = index.written.view();
                Searchable {
                    written,
                    rare: (written.nrows() < self.features).then_some(Rare { layers, index }),
                }
            }
        }
    }

    /// `|w_k|^2`.
    pub fn norms(&self, workers: &Workers) -> &'a Norms<T> {
        match self.form {
            Form::Dense(weights, _) => {
                self.cache.plain.get_or_init(|| Norms::of(&weights, Vec::new(), workers))
            }
            Form::Sparse(layers) => &self.index(layers, workers).norms,
        }
    }

    /// The norms around the middle of the units, where distances cancel least. No feature may be rare.
    pub(crate) fn centered_norms(&self, workers: &Workers) -> &'a Norms<T> {
        let weights = self.searchable(workers).written;
        self.cache.centered.get_or_init(|| Norms::of(&weights, dense::middle(&weights, self.units), workers))
    }
}
