//! All that the kernels know about a metric, apart from the error bounds of `search::bounds`.
//!
//! Kernels compare *measures*, which grow with the distance: `|x - w|^2`, or `1 - cos`.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Metric {
    Euclidean,
    Cosine,
}

/// `1 / sqrt(squared)`, or 0 for a vector of no length.
#[inline(always)]
pub fn inverse_length(squared: f64) -> f64 {
    if squared > 0.0 { 1.0 / squared.sqrt() } else { 0.0 }
}

/// What a pass over some features of a row and a unit has added up.
#[derive(Clone, Copy, Default)]
pub struct PairSums {
    /// Of [`Metric::term`].
    pub terms: f64,
    /// `|w|^2` over all features that the row does not miss.
    pub covered: f64,
    /// The part of `covered` in features that have no term, because the row is zero there.
    pub unvisited: f64,
}

/// The part that a row had in a unit, which leave-one-out takes back.
#[derive(Clone, Copy, Default)]
pub struct Share {
    /// `t / n_k`, at most one half.
    pub fraction: f64,
    /// Of the unit, which is still a mean and not yet scaled to length 1.
    pub unit_length: f64,
}

impl Metric {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "euclidean" => Some(Self::Euclidean),
            "cosine" => Some(Self::Cosine),
            _ => None,
        }
    }

    /// Whether only directions count, so that training scales rows and units to length 1.
    #[inline(always)]
    pub fn has_unit_length(self) -> bool {
        self == Self::Cosine
    }

    /// Whether the measure is the sum of squared differences, which no shift of the origin changes.
    #[inline(always)]
    pub fn sums_squared_differences(self) -> bool {
        self == Self::Euclidean
    }

    /// What training multiplies a row or a unit by. A row that gets 0 trains nothing.
    #[inline(always)]
    pub fn scale(self, squared_length: impl FnOnce() -> f64) -> f64 {
        if self.has_unit_length() { inverse_length(squared_length()) } else { 1.0 }
    }

    /// What one feature adds to [`PairSums::terms`].
    #[inline(always)]
    pub fn term(self, x: f64, w: f64) -> f64 {
        match self {
            Self::Euclidean => (x - w) * (x - w),
            Self::Cosine => x * w,
        }
    }

    /// The same for features of which only `|x|^2` and `x . w` are known. They stay unvisited.
    #[inline(always)]
    pub fn terms_from_product(self, row_norm: f64, dot: f64) -> f64 {
        match self {
            Self::Euclidean => row_norm - 2.0 * dot,
            Self::Cosine => dot,
        }
    }

    /// The measure, for a row whose [`Self::scale`] is `row_scale`.
    #[inline(always)]
    pub fn measure(self, sums: PairSums, row_scale: f64) -> f64 {
        match self {
            Self::Euclidean => sums.terms + sums.unvisited,
            Self::Cosine => (1.0 - sums.terms * row_scale * inverse_length(sums.covered)).max(0.0),
        }
    }

    /// The quantity in a measure that comes from a subtraction, and so may be mostly rounding.
    #[inline(always)]
    pub fn difference(self, sums: PairSums) -> f64 {
        match self {
            Self::Euclidean => sums.terms + sums.unvisited,
            Self::Cosine => sums.covered,
        }
    }

    /// What [`Self::measure_of_score`] needs of a row's `|x|^2`.
    #[inline(always)]
    pub fn row_term(self, row_norm: f64) -> f64 {
        if self.has_unit_length() { inverse_length(row_norm) } else { row_norm }
    }

    /// The measure, from the score of `search::bounds::score_terms`.
    #[inline(always)]
    pub fn measure_of_score(self, row_term: f64, score: f64) -> f64 {
        match self {
            Self::Euclidean => (row_term + score).max(0.0),
            Self::Cosine => (1.0 + row_term * score).max(0.0),
        }
    }

    /// The measure between a row and a unit that training has already scaled.
    #[inline(always)]
    pub fn measure_of_scaled(self, row_norm: f64, unit_norm: f64, dot: f64) -> f64 {
        match self {
            Self::Euclidean => row_norm + unit_norm - 2.0 * dot,
            Self::Cosine => 1.0 - dot,
        }
    }

    /// The same from `|x - w|^2`. A unit shorter than `least_norm` has no direction.
    #[inline(always)]
    pub fn measure_of_scaled_gap(self, squared_gap: f64, unit_norm: f64, least_norm: f64) -> f64 {
        match self {
            Self::Euclidean => squared_gap,
            Self::Cosine if unit_norm > least_norm => 0.5 * squared_gap,
            Self::Cosine => 1.0,
        }
    }

    #[inline(always)]
    pub fn distance(self, measure: f64) -> f64 {
        match self {
            Self::Euclidean => measure.max(0.0).sqrt(),
            Self::Cosine => measure.clamp(0.0, 2.0),
        }
    }

    /// The distance's relative error over the measure's.
    pub fn error_growth(self) -> f64 {
        match self {
            Self::Euclidean => 0.5,
            Self::Cosine => 1.0,
        }
    }

    /// The measure to the unit as it would be without the row. It is never below `measure`.
    #[inline(always)]
    pub fn without(self, share: Share, measure: f64) -> f64 {
        let Share { fraction, unit_length } = share;
        match self {
            _ if fraction == 0.0 => measure,
            Self::Euclidean => measure / ((1.0 - fraction) * (1.0 - fraction)),
            Self::Cosine => {
                // Taking out `fraction * x` shortens the unit along x, and leaves its part across x.
                let measure = measure.min(2.0);
                let along = unit_length * (1.0 - measure) - fraction;
                let across = unit_length * unit_length * measure * (2.0 - measure);
                // What is left of a unit that the row all but cancels is rounding, and has no direction.
                let left = (along * along + across).max((1e-3 * fraction).powi(2));
                (1.0 - along * inverse_length(left)).max(measure)
            }
        }
    }

    /// Whether [`Self::without`] grows with the measure. For the cosine it does while the unit is
    /// longer than the part taken out, as the rest then still turns with the unit.
    #[inline(always)]
    fn keeps_order(self, share: Share) -> bool {
        self == Self::Euclidean || share.fraction == 0.0 || share.fraction < 0.99 * share.unit_length
    }

    /// A lower bound on [`Self::without`] for any measure from this one up.
    #[inline(always)]
    pub fn least_without(self, share: Share, measure: f64) -> f64 {
        if self.keeps_order(share) { self.without(share, measure) } else { measure }
    }

    /// An upper bound on [`Self::without`], with its rounding, for any measure up to this one.
    #[inline(always)]
    pub fn most_without(self, share: Share, measure: f64) -> f64 {
        let rounding = if self == Self::Cosine && share.fraction > 0.0 { 1e-13 } else { 0.0 };
        rounding + if self.keeps_order(share) { self.without(share, measure) } else { 2.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leave_one_out_is_the_measure_to_the_unit_less_the_row() {
        let (x, w, fraction) = ([0.6, 0.8], [0.5, 0.1], 0.2);
        let rest = [0, 1].map(|f| (w[f] - fraction * x[f]) / (1.0 - fraction));
        for metric in [Metric::Euclidean, Metric::Cosine] {
            let measure = |w: [f64; 2]| {
                let terms = metric.term(x[0], w[0]) + metric.term(x[1], w[1]);
                metric.measure(PairSums { terms, covered: w[0] * w[0] + w[1] * w[1], unvisited: 0.0 }, 1.0)
            };
            let share = Share { fraction, unit_length: f64::hypot(w[0], w[1]) };
            assert!((metric.without(share, measure(w)) - measure(rest)).abs() < 1e-14);
        }
    }

    #[test]
    fn the_bounds_on_leave_one_out_hold_for_every_measure_in_range() {
        let measures: Vec<f64> = (0..=100).map(|step| f64::from(step) / 50.0).collect();
        for metric in [Metric::Euclidean, Metric::Cosine] {
            for fraction in [0.0, 0.01, 0.3, 0.5] {
                for unit_length in [0.0, 0.005, 0.3, 0.304, 0.5, 1.0] {
                    let share = Share { fraction, unit_length };
                    for (at, &low) in measures.iter().enumerate() {
                        for &high in &measures[at..] {
                            assert!(metric.least_without(share, low) <= metric.without(share, high));
                            assert!(metric.most_without(share, high) >= metric.without(share, low));
                        }
                    }
                }
            }
        }
    }
}
