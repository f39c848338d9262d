//! The way of searching, chosen once for each call. Every way finds the same units.

use fearless_simd::dispatch;

use super::dots::{Method, Multiplier};
use super::rounded::{self, Rounded};
use super::screen::Screen;
use super::{Query, multiply};
use crate::codebook::{Codebook, Form};
use crate::simd::Real;
use crate::thresholds::*;
use crate::workers::Workers;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strategy {
    /// Products in the data's precision.
    Plain,
    /// Products in 16-bit integers.
    Rounded,
    /// Three products a row, while the units still lie on their starting plane.
    OnPlane,
    /// A row in each vector lane, and plain products for the rows that this leaves in doubt.
    FewUnits,
}

impl Strategy {
    pub const NAMED: [(&str, Self); 4] = [
        ("few units", Self::FewUnits),
        ("on plane", Self::OnPlane),
        ("rounded", Self::Rounded),
        ("plain", Self::Plain),
    ];

    /// Whether it gives the right answer.
    fn serves<T: Real>(self, source: &Multiplier<T>, form: Form<T>, query: &Query) -> bool {
        match self {
            Self::Plain => true,
            // Beside rare features, the written ones take too little of the time for it to pay.
            Self::Rounded => source.rare.is_none() && !rounded::underflows(source.norms),
            Self::OnPlane => matches!(form, Form::Dense(_, Some(_))),
            Self::FewUnits => {
                let only_winners = query.count == 1 && !query.exact_distances && query.eligible.is_none();
                only_winners && source.metric.sums_squared_differences() && !source.rows.mostly_zero
            }
        }
    }

    /// Whether it is likely to be faster than those after it in [`Self::NAMED`].
    fn pays<T: Real>(self, source: &Multiplier<T>, query: &Query) -> bool {
        let (rows, units, (features, padded)) = (source.rows, source.units, source.written.dim());
        match self {
            Self::Plain | Self::OnPlane => true,
            Self::FewUnits => {
                (units <= FEW_UNITS || units * features <= FEW_WEIGHTS) && features <= FEW_UNITS_WIDTH
            }
            Self::Rounded => {
                rows.len >= ROUNDED_ROWS
                    && query.count <= 1 + units / ROUNDED_UNITS_PER_ANSWER
                    && padded * size_of::<T>() > ROUNDED_BYTES_PER_FEATURE
                    && features * padded * size_of::<i16>() <= COPY_BYTES
                    && source.values_per_row() * size_of::<T>() >= ROUNDED_BYTES_PER_ROW
                    && source.values_per_row() * rows.len >= ROUNDED_USES_PER_FEATURE * features
            }
        }
    }
}

/// Sets the screen up for the query.
pub fn choose<'a, T: Real>(
    screen: &mut Screen<'a, T>,
    codebook: Codebook<'a, T>,
    query: &Query,
    workers: &Workers,
) -> Strategy {
    let source = &screen.source;
    let is_wanted = |strategy: Strategy| match query.strategy {
        Some(forced) => strategy == forced,
        None => strategy.pays(source, query),
    };
    let mut all = Strategy::NAMED.into_iter().map(|(_, strategy)| strategy);
    let strategy = all.find(|&strategy| is_wanted(strategy) && strategy.serves(source, codebook.form, query));
    match (strategy, codebook.form) {
        (Some(Strategy::OnPlane), Form::Dense(_, Some(plane))) => screen.set_method(Method::OnPlane(plane)),
        (Some(Strategy::Rounded), _) => {
            screen.set_method(Method::Rounded(Rounded::new(source, workers)));
            if query.strategy.is_none() && leaves_many_in_doubt(screen, workers) {
                screen.set_method(Method::Plain);
                return Strategy::Plain;
            }
        }
        _ => {}
    }
    strategy.unwrap_or(Strategy::Plain)
}

/// Tries a few rows. 16 bits cannot tell the units of tight clusters that lie far apart.
fn leaves_many_in_doubt<T: Real>(screen: &Screen<T>, workers: &Workers) -> bool {
    let source = &screen.source;
    let (mut block, mut doubts) = (source.block(TRIAL_ROWS), 0);
    let step = source.rows.len / TRIAL_ROWS;
    multiply(source, &mut block, (0..TRIAL_ROWS * step).step_by(step), workers);
    dispatch!(workers.level, simd => {
        for local in 0..TRIAL_ROWS {
            let estimates = screen.estimates(simd, &mut block, local);
            let limit = estimates.at_most(estimates.least);
            doubts += estimates.scores.iter().filter(|&&score| estimates.at_least(score) <= limit).count();
        }
    });
    let bytes_per_doubt =
        if source.copy_by_units().is_some() { BYTES_PER_DOUBT_WITH_COPY } else { BYTES_PER_DOUBT };
    doubts > TRIAL_ROWS + TRIAL_ROWS * source.units * size_of::<T>() / bytes_per_doubt
}
