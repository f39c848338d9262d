//! Units that start on a plane, `w_k = center + a_k u + b_k v`. Until they move, three products
//! with a row give its products with all of them.

use super::dense::rewrite_features;
use crate::rows::length;
use crate::simd::Real;
use crate::table::ViewMut;
use crate::workers::Workers;

pub struct Plane {
    /// `[center, u, v]` for each feature.
    features: Vec<[f64; 3]>,
    places: [Vec<f64>; 2],
    /// No unit's three parts together are longer than this.
    pub reach: f64,
}

impl Plane {
    pub fn new([center, u, v]: [&[f64]; 3], [a, b]: [&[f64]; 2]) -> Self {
        let largest = |values: &[f64]| values.iter().fold(0.0, |most, value| value.abs().max(most));
        Self {
            features: (0..center.len()).map(|feature| [center[feature], u[feature], v[feature]]).collect(),
            places: [a.to_vec(), b.to_vec()],
            reach: length(center) + largest(a) * length(u) + largest(b) * length(v),
        }
    }

    pub fn write_weights<T: Real>(&self, weights: &mut ViewMut<T>, workers: &Workers) {
        rewrite_features(
            weights,
            workers,
            #[inline(always)]
            |feature, weights| self.write_dots(self.features[feature], weights),
        );
    }

    /// A row's products with `center`, `u` and `v`.
    #[inline(always)]
    pub fn project<T: Real>(&self, entries: impl Iterator<Item = (usize, T)>) -> [f64; 3] {
        entries.fold([0.0; 3], |sums, (feature, value)| {
            std::array::from_fn(|part| sums[part] + value.wide() * self.features[feature][part])
        })
    }

    #[inline(always)]
    pub fn write_dots<T: Real>(&self, [center, u, v]: [f64; 3], dots: &mut [T]) {
        for ((dot, a), b) in dots.iter_mut().zip(&self.places[0]).zip(&self.places[1]) {
            *dot = T::of(center + a * u + b * v);
        }
        dots[self.places[0].len()..].fill(T::ZERO);
    }
}
