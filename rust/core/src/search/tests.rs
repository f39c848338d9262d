//! Each error bound of the search, against measures taken in twice the precision of `f64`.

use fearless_simd::dispatch;

use super::wide::WideScreen;
use super::{CROWD, Crowds, FewUnits, Found, Query, Screen, Selector, Strategy, strategy};
use crate::batch::Won;
use crate::codebook::{Cache, Codebook, Form, Layer, Plane, write_features};
use crate::metric::Metric::{self, Cosine, Euclidean};
use crate::neighborhood::{Neighborhood, Topology};
use crate::rows::{Csr, Rows, Storage};
use crate::simd::{GROUP, Real, levels};
use crate::table::Table;
use crate::thresholds::WEIGHTS_ALWAYS_WRITTEN;
use crate::workers::Workers;
use Strategy::{OnPlane, Plain, Rounded};

type Matrix = Vec<Vec<f64>>;

/// Calls `value(row, column, noise)` with seeded noise in `[-1, 1)`.
fn matrix(mut seed: u64, rows: usize, width: usize, value: impl Fn(usize, usize, f64) -> f64) -> Matrix {
    let mut noise = || {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 11) as f64 / 2f64.powi(52) - 1.0
    };
    (0..rows).map(|row| (0..width).map(|column| value(row, column, noise())).collect()).collect()
}

/// A rounded sum, and what the rounding lost.
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    (sum, (a - (sum - (sum - a))) + (b - (sum - a)))
}

/// The sum of the pairs' products, in the same two parts.
fn products(pairs: impl Iterator<Item = (f64, f64)>) -> (f64, f64) {
    let (sum, lost) = pairs.fold((0.0, 0.0), |(sum, lost), (a, b)| {
        let (sum, more) = two_sum(sum, a * b);
        (sum, lost + more + a.mul_add(b, -a * b))
    });
    two_sum(sum, lost)
}

fn true_measure(metric: Metric, row: &[f64], unit: &[f64]) -> f64 {
    let pairs = || row.iter().zip(unit).map(|(&x, &w)| (x, w)).filter(|(x, _)| !x.is_nan());
    if metric == Euclidean {
        let gaps = pairs().map(|(x, w)| two_sum(x, -w));
        return products(gaps.flat_map(|(gap, lost)| [(gap, gap), (2.0 * gap, lost)])).0;
    }
    // A power of two keeps tiny squares from underflowing, and changes no digit.
    let scale = |most: f64| 2f64.powi(-most.max(1e-300).log2() as i32);
    let (a, b) = pairs().fold((0.0, 0.0), |(a, b), (x, w)| (x.abs().max(a), w.abs().max(b)));
    let scaled: Vec<_> = pairs().map(|(x, w)| (x * scale(a), w * scale(b))).collect();
    let sum = |of: fn(&(f64, f64)) -> (f64, f64)| products(scaled.iter().map(of));
    let (xx, ww, xw) = (sum(|p| (p.0, p.0)), sum(|p| (p.1, p.1)), sum(|&p| p));
    let both = products([(xx.0, ww.0), (xx.0, ww.1), (xx.1, ww.0)].into_iter());
    let root = both.0.sqrt();
    let lost = (root.mul_add(-root, both.0) + both.1) / (2.0 * root);
    if root == 0.0 { 1.0 } else { ((root - xw.0 + (lost - xw.1)) / root).max(0.0) }
}

fn csr(rows: &Matrix) -> Csr {
    let mut csr = Csr::default();
    for row in rows {
        row.iter().enumerate().filter(|(_, x)| **x != 0.0).for_each(|(column, &x)| csr.push(column, x));
        csr.end_row();
    }
    csr
}

fn sparse_rows<'a, T>(csr: &'a Csr, values: &'a [T], width: usize) -> Rows<'a, T> {
    let storage = Storage::Csr { starts: &csr.starts, columns: &csr.columns, values };
    Rows { storage, len: csr.starts.len() - 1, width, mostly_zero: true }
}

fn dense_rows<T>(values: &[T], width: usize) -> Rows<'_, T> {
    Rows { storage: Storage::Dense(values), len: values.len() / width, width, mostly_zero: false }
}

fn narrow<'a, T: Real>(values: impl IntoIterator<Item = &'a f64>) -> Vec<T> {
    values.into_iter().map(|&value| T::of(value)).collect()
}

/// The values as `T` holds them.
fn held<T: Real>(values: &Matrix) -> Matrix {
    values.iter().map(|row| row.iter().map(|&value| T::of(value).wide()).collect()).collect()
}

fn table<T: Real>(units: &Matrix) -> Table<T> {
    let mut table = Table::new(units[0].len(), units.len().next_multiple_of(GROUP), T::ZERO);
    for (unit, weights) in units.iter().enumerate() {
        weights.iter().enumerate().for_each(|(feature, &w)| table.row_mut(feature)[unit] = T::of(w));
    }
    table
}

/// Checks every unit's interval, at each SIMD level, for dense and sparse rows. Returns the widest
/// interval around a row's nearest unit. The sparse form's features beyond `units` are all zero.
fn check_form<T: Real>(way: Strategy, metric: Metric, rows: &Matrix, units: &Matrix, form: Form<T>) -> f64 {
    let measures = |row: &Vec<f64>| units.iter().map(|unit| true_measure(metric, row, unit)).collect();
    let truth: Matrix = held::<T>(rows).iter().map(measures).collect();
    let features = if let Form::Sparse(layers) = form { layers[0].won.sums.width } else { rows[0].len() };
    let (csr, has_rare, mut widest) = (csr(rows), features > rows[0].len(), 0.0f64);
    let (dense, stored) = (narrow::<T>(rows.iter().flatten()), narrow::<T>(&csr.values));
    let layouts = [sparse_rows(&csr, &stored, features), dense_rows(&dense, features)];
    let query =
        Query { count: 1, exact_distances: false, eligible: None, leave_one_out: None, strategy: Some(way) };
    for (name, level) in levels() {
        for &rows in &layouts[..if has_rare { 1 } else { 2 }] {
            let (workers, cache) = (Workers::new(level, 1), Cache::default());
            let codebook = Codebook { form, units: units.len(), features, metric, cache: &cache };
            let mut screen = Screen::new(rows, codebook, None, &workers);
            let used = strategy::choose(&mut screen, codebook, &query, &workers);
            let is_tiny = units.iter().flatten().any(|w| *w != 0.0 && w.abs() < 1e-140);
            assert!((used == way || is_tiny) && screen.source.rare.is_some() == has_rare);
            let mut block = screen.source.block(rows.len.next_multiple_of(crate::products::TILE));
            dispatch!(level, simd => screen.source.multiply(simd, &mut block, 0..rows.len));
            for (row, truth) in truth.iter().enumerate() {
                let estimates = dispatch!(level, simd => screen.estimates(simd, &mut block, row));
                let mut wide = WideScreen::new(&screen);
                let close = dispatch!(level, simd => wide.estimates(simd, row, &estimates, f64::INFINITY));
                // The truth is that of rounded weights, and rare features are not rounded.
                if !has_rare || size_of::<T>() == 8 {
                    for (&score, &measure) in close.scores.iter().zip(truth) {
                        let (low, high) = (close.at_least(score), close.at_most(score));
                        assert!(
                            low <= measure && measure <= high,
                            "{measure:e} is outside the wide [{low:e}, {high:e}]"
                        );
                    }
                }
                for (unit, (&score, &measure)) in estimates.scores.iter().zip(truth).enumerate() {
                    let (low, high) = (estimates.at_least(score), estimates.at_most(score));
                    assert!(
                        low <= measure && measure <= high,
                        "{measure:e} is outside [{low:e}, {high:e}]: row {row}, unit {unit}, {used:?}, \
                         {metric:?}, {}, {name}, sparse: {}",
                        std::any::type_name::<T>(),
                        rows.mostly_zero,
                    );
                    let next = dispatch!(level, simd => estimates.next_within(simd, unit, measure));
                    assert_eq!(next, Some(unit), "a unit is within its own measure");
                }
                widest = widest.max(estimates.at_most(estimates.least) - estimates.at_least(estimates.least));
            }
        }
    }
    widest
}

fn check<T: Real>(way: Strategy, metric: Metric, rows: &Matrix, units: &Matrix) -> f64 {
    check_form(way, metric, rows, &held::<T>(units), Form::Dense(table::<T>(units).view(), None))
}

fn check_all<T: Real>(rows: &Matrix, units: &Matrix) {
    for (way, metric) in [(Plain, Euclidean), (Plain, Cosine), (Rounded, Euclidean), (Rounded, Cosine)] {
        check::<T>(way, metric, rows, units);
    }
}

/// Makes a test for each precision out of each function.
macro_rules! in_both_precisions {
    ($($name:ident),* $(,)?) => {
        mod single { $(#[test] fn $name() { super::$name::<f32>() })* }
        mod double { $(#[test] fn $name() { super::$name::<f64>() })* }
    };
}

in_both_precisions!(
    plain_products_are_bounded,
    integer_products_are_bounded_when_all_round_one_way,
    a_plane_is_bounded_when_its_parts_cancel,
    rare_features_are_bounded,
    missing_values_are_bounded,
    one_far_unit_leaves_the_near_bound_tight,
    one_far_unit_leaves_rows_with_gaps_tight,
    panels_are_bounded_and_keep_wide_rows_tight,
    data_far_from_the_origin_is_bounded,
    underflow_is_bounded,
    bounds_are_tight_on_ordinary_data,
    few_units_doubt_a_near_tie_or_get_it_right,
);

fn plain_products_are_bounded<T: Real>() {
    for width in [1, 2, 7, 33] {
        let rows = matrix(1, 9, width, |row, _, noise| noise * row as f64);
        check_all::<T>(&rows, &matrix(2, 19, width, |unit, _, noise| noise * unit as f64));
    }
}

/// After the first product, each is just too small to change the sum.
fn check_sums_that_round_one_way<T: Real>() {
    let small = (0.99 * T::ROUNDOFF).sqrt();
    let rows = matrix(0, 1, 300, |_, feature, _| if feature == 0 { 1.0 } else { small });
    let units = matrix(0, 3, 300, |unit, feature, _| (unit as f64 - 1.0) * rows[0][feature]);
    check_all::<T>(&rows, &units);
}

#[test]
fn plain_f32_products_are_bounded_when_all_round_one_way() {
    check_sums_that_round_one_way::<f32>();
}

#[test]
fn plain_f64_products_are_bounded_when_all_round_one_way() {
    check_sums_that_round_one_way::<f64>();
}

fn integer_products_are_bounded_when_all_round_one_way<T: Real>() {
    // At length 32,000, each of `width` equal values lies just beside a half.
    let beside_half = |width: &usize| ((32_000.0 / (*width as f64).sqrt()).fract() - 0.5).abs() < 0.02;
    for width in (2..200).filter(beside_half) {
        let signed = matrix(0, 3, width, |at, _, _| at as f64 - 1.0);
        check_all::<T>(&signed, &signed);
    }
}

fn a_plane_is_bounded_when_its_parts_cancel<T: Real>() {
    for (size, length) in [(0.0, 1.0), (1e4, 1.0), (1e11, 1.0), (1e11, 1e-3)] {
        let noise = matrix(3, 4, 12, |_, _, noise| length * noise);
        let parts = matrix(0, 3, 12, |part, at, _| noise[part][at] + [size, -size, 0.0][part] * noise[3][at]);
        let places =
            matrix(4, 2, 19, |axis, _, noise| if axis == 0 { 1.0 + noise / (1.0 + size) } else { noise });
        let plane = Plane::new([&parts[0], &parts[1], &parts[2]], [&places[0], &places[1]]);
        let mut weights = Table::new(12, 2 * GROUP, T::ZERO);
        plane.write_weights(&mut weights.view_mut(), &Workers::new(levels()[0].1, 1));
        let units = matrix(0, 19, 12, |unit, feature, _| weights.row(feature)[unit].wide());
        let rows = matrix(5, 9, 12, |row, at, noise| if row == at + 5 { f64::NAN } else { noise });
        for metric in [Euclidean, Cosine] {
            let widest =
                check_form(OnPlane, metric, &rows, &units, Form::Dense(weights.view(), Some(&plane)));
            assert!(size > 0.0 || widest < 1e4 * T::ROUNDOFF);
        }
    }
}

fn rare_features_are_bounded<T: Real>() {
    let (units, used, features) = (48, 60, WEIGHTS_ALWAYS_WRITTEN / 48 + 1);
    let topology =
        Topology { rows: 6, cols: 8, hex: false, toroidal: false, bubble: false, sigma_ratio: 0.5 };
    // All units have sums in the first four features, and two or three have in each of the others.
    let sums = csr(&matrix(6, units, used, |unit, at, noise| {
        if at < 4 || (unit + at) % 20 == 0 { noise * (1 + at) as f64 } else { 0.0 }
    }));
    let (gaps, ones) = (csr(&vec![Vec::new(); units]), vec![1.0; units]);
    let [sums, gaps] = [&sums, &gaps].map(|csr| sparse_rows(csr, &csr.values, features));
    let rows = matrix(7, 8, used, |row, at, noise| match row {
        0 | 1 if at % 7 == row => f64::NAN,
        2 if at > 3 && at % 2 == 0 => f64::NAN,
        3 if at < 4 => 0.0,
        _ => noise * row.max(1) as f64,
    });
    for radius in [0.5, 3.0] {
        let neighborhood = Neighborhood::new(topology, radius);
        let layers = [Layer { won: Won { sums, counts: &ones, gaps }, neighborhood, factors: &ones }];
        let mut weights = Table::new(used, units, T::ZERO);
        write_features(&layers, 0, &mut weights.view_mut(), &Workers::new(levels()[0].1, 1));
        let units = matrix(0, units, used, |unit, feature, _| weights.row(feature)[unit].wide());
        for metric in [Euclidean, Cosine] {
            check_form::<T>(Plain, metric, &rows, &units, Form::Sparse(&layers));
        }
    }
}

fn missing_values_are_bounded<T: Real>() {
    // The missing features hold ever more of the units' norms. The last row misses everything.
    for size in [1.0, 30.0, 1e4, 1e9] {
        let rows = matrix(8, 7, 48, |row, at, noise| if at < 8 * row { f64::NAN } else { noise });
        check_all::<T>(&rows, &matrix(9, 19, 48, |_, at, noise| if at < 8 { size * noise } else { noise }));
    }
    // After the first missing feature, each is just too small to change the norm over them.
    let small = (0.99 * T::ROUNDOFF).sqrt();
    let rows = matrix(0, 1, 301, |_, at, _| if at < 300 { f64::NAN } else { 0.1 });
    let unit = |at| if at % 300 == 0 { 1.0 } else { small };
    check_all::<T>(&rows, &matrix(0, 3, 301, |sign, at, _| (sign as f64 - 1.0) * unit(at)));
}

fn one_far_unit_leaves_the_near_bound_tight<T: Real>() {
    let rows = matrix(10, 9, 16, |_, _, noise| noise);
    let units = matrix(11, 19, 16, |unit, _, noise| if unit == 5 { 1e9 * noise } else { noise });
    assert!(check::<T>(Plain, Euclidean, &rows, &units) < 1e4 * T::ROUNDOFF);
    assert!(check::<T>(Rounded, Euclidean, &rows, &units) < 0.05);
}

fn one_far_unit_leaves_rows_with_gaps_tight<T: Real>() {
    let rows = matrix(10, 9, 16, |row, at, noise| if at == row + 1 { f64::NAN } else { noise });
    let units = matrix(11, 19, 16, |unit, at, noise| if (unit, at) == (5, 0) { 1e9 } else { noise });
    assert!(check::<T>(Plain, Euclidean, &rows, &units) < 1e4 * T::ROUNDOFF);
}

fn panels_are_bounded_and_keep_wide_rows_tight<T: Real>() {
    // After the first product, each term of the first panel is lost, and then each whole panel.
    let (width, panel) = (20 * crate::products::PANEL + 3, crate::products::PANEL);
    let small = |at| (0.99 * T::ROUNDOFF / if at < panel { 1.0 } else { panel as f64 }).sqrt();
    let rows = matrix(0, 1, width, |_, at, _| if at == 0 { 1.0 } else { small(at) });
    check_all::<T>(&rows, &matrix(0, 3, width, |unit, at, _| (unit as f64 - 1.0) * rows[0][at]));
    assert!(super::bounds::panel_rounding::<T>(20_000) < 400.0 * T::ROUNDOFF);
}

/// Each row's winner and what found it: the first screen, the wide one, or an equal row's answer.
fn paths(metric: Metric, rows: &Matrix, units: &Matrix) -> Vec<(usize, &'static str)> {
    let (weights, values, level) = (table::<f32>(units), narrow::<f32>(rows.iter().flatten()), levels()[0].1);
    let (form, features, cache) = (Form::Dense(weights.view(), None), rows[0].len(), &Cache::default());
    let codebook = Codebook { form, units: units.len(), features, metric, cache };
    let screen = Screen::new(dense_rows(&values, features), codebook, None, &Workers::new(level, 1));
    let query =
        Query { count: 1, exact_distances: false, eligible: None, leave_one_out: None, strategy: None };
    let (mut selector, mut crowds) = (Selector::new(&query, &screen.source), Crowds::new(&screen, &query));
    let mut block = screen.source.block(rows.len().next_multiple_of(crate::products::TILE));
    dispatch!(level, simd => screen.source.multiply(simd, &mut block, 0..rows.len()));
    let path = |row| {
        let rough = dispatch!(level, simd => screen.estimates(simd, &mut block, row));
        let Some(crowd) = dispatch!(level, simd => selector.shortlist(simd, row, &rough, CROWD)) else {
            return (rough.scores.iter().position(|&score| score == rough.least).unwrap(), "first");
        };
        let mut winner = [0];
        let is_repeat =
            crowds.settle(level, row, &rough, crowd, Found { units: &mut winner, distances: &mut [0.0] });
        (winner[0] as usize, if is_repeat { "repeat" } else { "wide" })
    };
    (0..rows.len()).map(path).collect()
}

#[test]
fn only_crowds_are_screened_again_and_equal_rows_only_once() {
    for (shift, path) in [(0.0, "first"), (1e4, "wide")] {
        let groups = |seed, count| {
            held::<f32>(&matrix(seed, count, 16, |at, _, noise| noise + shift * [1.0, -1.0][at % 2]))
        };
        let (rows, units) = (groups(22, 12), groups(23, 70));
        for metric in [Euclidean, Cosine] {
            let found = paths(metric, &rows, &units);
            assert!(found.iter().filter(|found| found.1 == path).count() >= rows.len() / 2);
            for (row, (winner, _)) in rows.iter().zip(found) {
                let measure = |unit: &Vec<f64>| true_measure(metric, row, unit);
                assert_eq!(measure(&units[winner]), units.iter().map(measure).fold(f64::INFINITY, f64::min));
            }
        }
    }
    let units = matrix(24, 40, 4, |_, _, noise| noise);
    assert_eq!(paths(Cosine, &vec![vec![0.0; 4]; 2], &units), [(0, "wide"), (0, "repeat")]);
    // Mirrored rows have the same estimates, but not the same winner.
    let units = matrix(0, 40, 2, |unit, at, _| f64::from(unit / 20 == at));
    let rows = vec![vec![2.0, 0.0], vec![0.0, 2.0], vec![0.0, 2.0]];
    assert_eq!(paths(Cosine, &rows, &units), [(0, "wide"), (20, "wide"), (20, "repeat")]);
}

fn data_far_from_the_origin_is_bounded<T: Real>() {
    for shift in [1e2, 1e5, 0.01 / T::ROUNDOFF] {
        let around = |seed, count| matrix(seed, count, 16, |_, _, noise| shift + noise);
        let near = matrix(14, 19, 16, |_, _, noise| noise);
        check_all::<T>(&around(12, 9), &around(13, 19));
        check_all::<T>(&around(12, 9), &near);
        check_all::<T>(&near, &around(13, 19));
    }
}

fn check_sizes<T: Real>(metric: Metric, row: f64, unit: f64) {
    let sized = |seed, size: f64| matrix(seed, 9, 16, |_, _, noise| size * noise);
    for way in [Plain, Rounded] {
        check::<T>(way, metric, &sized(15, row), &sized(16, unit));
    }
}

fn underflow_is_bounded<T: Real>() {
    let single = size_of::<T>() == 4;
    for tiny in if single { [1e-20, 1e-22, 1e-30, 1e-42] } else { [1e-142, 1e-158, 1e-161, 1e-315] } {
        for (row, unit) in [(tiny, tiny), (tiny, 1.0), (1.0, tiny)] {
            check_sizes::<T>(Euclidean, row, unit);
        }
        // Rows whose norm underflows in `f64` have their own test.
        if tiny > 1e-150 {
            check_sizes::<T>(Cosine, tiny, 1.0);
        }
    }
}

#[test]
fn the_cosine_is_bounded_when_a_row_norm_underflows() {
    check_sizes::<f64>(Cosine, 1e-158, 1.0);
}

#[test]
fn the_cosine_is_bounded_when_products_with_short_units_underflow() {
    check_sizes::<f32>(Cosine, 1e-20, 1e-20);
}

fn bounds_are_tight_on_ordinary_data<T: Real>() {
    let (rows, units) = (matrix(17, 9, 32, |_, _, noise| noise), matrix(18, 19, 32, |_, _, noise| noise));
    // Squared distances are about 20 here.
    // The product is summed in `T`, and the two norms in `f64`.
    let roundoff = T::ROUNDOFF + 2.0 * f64::ROUNDOFF;
    for (metric, typical) in [(Euclidean, 20.0), (Cosine, 1.0)] {
        assert!(check::<T>(Plain, metric, &rows, &units) < 300.0 * roundoff * typical);
        assert!(check::<T>(Rounded, metric, &rows, &units) < 1e-3 * typical);
    }
}

fn few_units_doubt_a_near_tie_or_get_it_right<T: Real>() {
    let check = |rows: &Matrix, units: &Matrix, must_answer: bool| {
        let (rows, units, weights) = (held::<T>(rows), held::<T>(units), table::<T>(units));
        let (values, features) = (narrow::<T>(rows.iter().flatten()), rows[0].len());
        for (name, level) in levels() {
            let (form, cache) = (Form::Dense(weights.view(), None), &Cache::default());
            let codebook = Codebook { form, units: units.len(), features, metric: Euclidean, cache };
            let screen = Screen::new(dense_rows(&values, features), codebook, None, &Workers::new(level, 1));
            let (mut found, mut distances) = (vec![0; rows.len()], vec![0.0; rows.len()]);
            let mut pass = FewUnits::new(&screen.source);
            dispatch!(level, simd => pass.search(simd, 0, None, &mut found, &mut distances));
            for (row, &winner) in rows.iter().zip(&found) {
                let measure = |unit: &Vec<f64>| true_measure(Euclidean, row, unit);
                let least = units.iter().map(measure).fold(f64::INFINITY, f64::min);
                let is_fine =
                    if winner < 0 { !must_answer } else { measure(&units[winner as usize]) == least };
                assert!(is_fine, "{name} answers {winner} for {row:?}");
            }
        }
    };
    let units = matrix(19, 11, 24, |_, _, noise| noise);
    check(&matrix(20, 37, 24, |_, _, noise| noise), &units, true);
    let halfway = |at: usize, noise: f64| (units[2][at] + units[9][at]) / 2.0 + 4.0 * T::ROUNDOFF * noise;
    check(&matrix(21, 70, 24, |_, at, noise| halfway(at, noise)), &units, false);
    // The first unit is farther, but its sum loses every later term and the second's gains.
    let small = |unit: usize| ([0.99, 1.01][unit] * T::ROUNDOFF).sqrt();
    let first = [1.0 + 2.0 * T::ROUNDOFF, 1.0];
    let units = matrix(0, 2, 64, |unit, at, _| if at == 0 { first[unit] } else { small(unit) });
    check(&vec![vec![0.0; 64]], &units, false);
    // Most of the farther unit's squares underflow to zero.
    let step = if size_of::<T>() == 4 { 2f64.powi(-75) } else { 2f64.powi(-538) };
    check(
        &vec![vec![0.0; 16]],
        &matrix(0, 2, 16, |unit, at, _| step * [[1.5, 0.9], [2.5, 0.0]][unit][at.min(1)]),
        false,
    );
}
