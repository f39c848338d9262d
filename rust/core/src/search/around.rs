//! The nearest units among those around each row's leads, at a cost that ignores the map's size.
//!
//! The grid is divided into cells of 2 x 2 units. A lead stands for the window of its cell: the
//! cell and one unit more on every side. Threads take window after window, and measure all rows
//! that lead there while its weights are in the cache. Each row keeps its best units by
//! `(key, unit)`, which does not depend on the order in which they arrive.

use std::sync::Mutex;

use fearless_simd::{Simd, dispatch, prelude::*};

use super::exact::CANCELLED;
use super::leave_one_out::MOST_TAKEN;
use super::{Found, LeaveOneOut, Query, bounds};
use crate::codebook::Codebook;
use crate::codebook::window::{Halves, Lanes, SIDE, Square, UNITS, Window, squares};
use crate::grouping::Groups;
use crate::metric::{Metric, Share};
use crate::neighborhood::Topology;
use crate::rows::{Row, Rows, Storage};
use crate::simd::{Real, prefetch, prefetch_address};
use crate::smooth::inverse_total;
use crate::workers::Workers;

const ROWS_PER_LOCK: usize = 16;
const ROWS_PER_PART: usize = 1024;
/// How many rows ahead their values and their best units are fetched.
const LOOKAHEAD: usize = 3;

/// Some units for each row, around which to search.
pub struct Leads<'a> {
    pub grid: Topology,
    pub units: &'a [i64],
    pub per_row: usize,
}

/// A window is known by the row and the column of its top left unit.
type Corner = (u32, u32);

impl Leads<'_> {
    /// At an edge the window moves inward, unless the grid wraps.
    #[inline(always)]
    fn window_of(&self, lead: i64) -> Corner {
        let Topology { rows, cols, toroidal, .. } = self.grid;
        let first = |line: u32, size: u32| match line & !1 {
            0 if toroidal => size - 1,
            cell if toroidal => cell - 1,
            cell => cell.saturating_sub(1).min(size - SIDE as u32),
        };
        let (lead, cols) = (lead as u32, cols as u32);
        (first(lead / cols, rows as u32), first(lead % cols, cols))
    }

    pub(super) fn square_of(&self, lead: i64) -> Square {
        let (top, left) = self.window_of(lead);
        Square::at(top as usize, left as usize, &self.grid)
    }

    /// A bit for each unit of the first window that is in the second one too.
    #[inline(always)]
    fn overlap(&self, own: Corner, other: Corner) -> u16 {
        let shared_lines = |own: u32, other: u32, size: usize| {
            let ahead = (other + if other < own { size as u32 } else { 0 }) - own;
            ((0xf << ahead.min(4)) | (0xf >> (size as u32 - ahead).min(4))) & 0xf_u32
        };
        let (rows, cols) =
            (shared_lines(own.0, other.0, self.grid.rows), shared_lines(own.1, other.1, self.grid.cols));
        let line_starts = (rows & 1) | (rows & 2) << 3 | (rows & 4) << 6 | (rows & 8) << 9;
        (line_starts * cols) as u16
    }

    /// The visits to each window: a row, and below it a bit for each unit that is new to the row.
    /// So each unit is offered to a row once, from a window that the leads alone decide.
    fn visits_by_window(&self, workers: &Workers) -> Groups {
        let (mut visits, step) = (vec![(0, 0); self.units.len()], ROWS_PER_PART * self.per_row);
        workers.each(
            visits.chunks_mut(step).zip(self.units.chunks(step)),
            Vec::new,
            |corners, (visits, leads)| {
                for (visits, leads) in visits.chunks_mut(self.per_row).zip(leads.chunks(self.per_row)) {
                    corners.clear();
                    for (visit, &lead) in visits.iter_mut().zip(leads) {
                        let corner = self.window_of(lead);
                        let met = corners.iter().fold(0, |met, &earlier| met | self.overlap(corner, earlier));
                        *visit = (corner.0 * self.grid.cols as u32 + corner.1, !met);
                        corners.push(corner);
                    }
                }
            },
        );
        let by_row = visits.chunks(self.per_row).enumerate();
        let all = by_row.flat_map(|(row, own)| own.iter().map(move |&(window, new)| (window, row, new)));
        let useful = all.filter(|&(_, _, new)| new != 0);
        let pairs = useful.map(|(window, row, new)| (window as usize, row << UNITS | usize::from(new)));
        Groups::new(pairs, self.grid.rows * self.grid.cols)
    }
}

/// Some rows in the form in which they are measured, which does not depend on their storage.
#[derive(Default)]
struct Part<T> {
    /// Empty if the rows are stored in that form.
    starts: Vec<usize>,
    columns: Vec<i32>,
    values: Vec<T>,
    /// Each row's [`Metric::row_term`], and whether it misses a value.
    facts: Vec<(f64, bool)>,
}

struct Prepared<'a, T> {
    rows: Rows<'a, T>,
    parts: Vec<Part<T>>,
}

impl<'a, T: Real> Prepared<'a, T> {
    fn new(rows: Rows<'a, T>, metric: Metric, workers: &Workers) -> Self {
        let is_in_form = rows.mostly_zero == matches!(rows.storage, Storage::Csr { .. });
        let mut parts: Vec<Part<T>> =
            (0..rows.len.div_ceil(ROWS_PER_PART)).map(|_| Part::default()).collect();
        workers.each(
            parts.iter_mut().zip((0..).step_by(ROWS_PER_PART)),
            || (),
            |(), (part, first)| {
                dispatch!(workers.level, _ => {
                    for index in first..rows.len.min(first + ROWS_PER_PART) {
                        let row = rows.get(index);
                        part.facts.push((metric.row_term(row.squared_length()), row.has_missing()));
                        if !is_in_form {
                            part.push(row, rows.width);
                        }
                    }
                    part.starts.extend((!is_in_form).then_some(part.values.len()));
                })
            },
        );
        Self { rows, parts }
    }

    #[inline(always)]
    fn get(&self, index: usize) -> (Row<'_, T>, &(f64, bool)) {
        let (part, local) = (&self.parts[index / ROWS_PER_PART], index % ROWS_PER_PART);
        let row = match part.starts.get(local..local + 2) {
            Some(&[start, end]) if self.rows.mostly_zero => {
                Row::Sparse(&part.columns[start..end], &part.values[start..end])
            }
            Some(&[start, end]) => Row::Dense(&part.values[start..end]),
            _ => self.rows.get(index),
        };
        (row, &part.facts[local])
    }
}

impl<T: Real> Part<T> {
    /// Adds a row in the other form.
    #[inline(always)]
    fn push(&mut self, row: Row<T>, width: usize) {
        let mut end = self.values.len();
        self.starts.push(end);
        self.values.resize(end + width, T::ZERO);
        if let Row::Sparse(..) = row {
            return row.write_dense(&mut self.values[end..]);
        }
        self.columns.resize(end + width, 0);
        row.for_stored(|feature, value| {
            (self.columns[end], self.values[end]) = (feature as i32, value);
            end += usize::from(value != T::ZERO);
        });
        self.columns.truncate(end);
        self.values.truncate(end);
    }
}

/// A unit and its key in one number, so that sorting needs no branch. The unit takes the place of
/// the key's last bits: on a million units, keys within 2e-10 of each other tie.
#[derive(Clone, Copy)]
struct Packing {
    unit_bits: i64,
}

impl Packing {
    const WORST: i64 = f64::MAX.to_bits() as i64;

    #[inline(always)]
    fn pack(self, key: f64, unit: usize) -> i64 {
        key.abs().to_bits() as i64 & !self.unit_bits | unit as i64
    }

    /// The largest key that packs like this one.
    #[inline(always)]
    fn key(self, packed: i64) -> f64 {
        f64::from_bits((packed | self.unit_bits) as u64)
    }
}

/// The best units so far of a few rows, packed and in order; and the measure to each row's first.
struct Best<'a> {
    packed: &'a mut [i64],
    measures: &'a mut [f64],
}

/// Writes each row's nearest units. With leave-one-out, only the first distance is a plain one.
pub fn nearest<T: Real>(
    rows: Rows<T>,
    codebook: Codebook<T>,
    (query, leads): (&Query, &Leads),
    found: Found,
    workers: &Workers,
) {
    let (count, metric) = (query.count, codebook.metric);
    let (prepared, by_window) = (Prepared::new(rows, metric, workers), leads.visits_by_window(workers));
    let packing = Packing { unit_bits: codebook.units.next_power_of_two() as i64 - 1 };
    let mut measures = vec![0.0; rows.len];
    found.units.fill(Packing::WORST);
    let addresses = (found.units.as_ptr().addr(), measures.as_ptr().addr());
    let parts = found.units.chunks_mut(ROWS_PER_LOCK * count).zip(measures.chunks_mut(ROWS_PER_LOCK));
    let best: Vec<Mutex<Best>> =
        parts.map(|(packed, measures)| Mutex::new(Best { packed, measures })).collect();

    let windows: Vec<usize> =
        (0..codebook.units).filter(|&window| !by_window.get(window).is_empty()).collect();
    let per_task = (windows.len() / (8 * workers.threads)).clamp(1, 64);
    workers.each(
        windows.chunks(per_task).take_while(|_| !workers.is_cancelled()),
        || Window::new(codebook.features),
        |window, corners| {
            for &corner in corners {
                let square = Square::at(corner / leads.grid.cols, corner % leads.grid.cols, &leads.grid);
                window.move_to(square, codebook.form, workers);
                let (terms, visits) = (score_terms(metric, &window.norms), by_window.get(corner));
                let own_parts = query.leave_one_out.as_ref().map(|last| OwnParts::new(last, window));
                dispatch!(workers.level, simd => {
                    for (position, &visit) in visits.iter().enumerate() {
                        if let Some(later) = visits.get(position + LOOKAHEAD).map(|visit| visit >> UNITS) {
                            fetch(&prepared, later, query);
                            prefetch(&best[later / ROWS_PER_LOCK..][..1]);
                            prefetch_address(addresses.0 + 8 * later * count);
                            prefetch_address(addresses.0 + 8 * (later * count + count - 1));
                            prefetch_address(addresses.1 + 8 * later);
                        }
                        let (row, new) = (visit >> UNITS, visit as u16);
                        let measures = measure(simd, window, &terms, metric, prepared.get(row));
                        let keys = match &own_parts {
                            Some(parts) => parts.keys(metric, row, &square, &measures),
                            None => measures,
                        };
                        let mut best = best[row / ROWS_PER_LOCK].lock().expect("another worker failed");
                        let (Best { packed, measures: firsts }, local) = (&mut *best, row % ROWS_PER_LOCK);
                        let own = &mut packed[local * count..][..count];
                        if let Some(lane) = offer(simd, packing, own, (&square, &keys, new)) {
                            firsts[local] = measures.0[lane];
                        }
                    }
                })
            }
        },
    );
    drop(best);
    let answers = found.units.chunks_mut(count).zip(found.distances.chunks_mut(count));
    for ((units, distances), first) in answers.zip(measures) {
        for (unit, distance) in units.iter_mut().zip(distances.iter_mut()) {
            let key = f64::from_bits((*unit & !packing.unit_bits) as u64);
            (*unit, *distance) = (*unit & packing.unit_bits, metric.distance(key));
        }
        distances[0] = metric.distance(first);
    }
}

/// Sorts the window's `new` units into a row's best. Returns the lane of a new first, if any.
#[inline(always)]
fn offer<S: Simd>(
    simd: S,
    packing: Packing,
    best: &mut [i64],
    (square, keys, new): (&Square, &Lanes, u16),
) -> Option<usize> {
    let (limit, [low, high]) = (packing.key(best[best.len() - 1]), keys.load(simd));
    let mut within = (low.simd_le(limit).to_bitmask() | high.simd_le(limit).to_bitmask() << 8) as u16 & new;
    let mut first = UNITS;
    while within != 0 {
        let lane = within.trailing_zeros() as usize % UNITS;
        within &= within - 1;
        let mut moving = packing.pack(keys.0[lane], square.units[lane]);
        first = if moving < best[0] { lane } else { first };
        for kept in best.iter_mut() {
            (*kept, moving) = (moving.min(*kept), moving.max(*kept));
        }
    }
    (first < UNITS).then_some(first)
}

#[inline(always)]
fn fetch<T: Real>(prepared: &Prepared<T>, index: usize, query: &Query) {
    let (row, facts) = prepared.get(index);
    prefetch(row.values());
    prefetch(std::slice::from_ref(facts));
    if let Row::Sparse(columns, _) = row {
        prefetch(columns);
    }
    query.leave_one_out.as_ref().inspect(|last| prefetch(&last.winners[index..=index]));
}

#[inline(always)]
fn score_terms(metric: Metric, norms: &Lanes) -> [Lanes; 2] {
    let terms = norms.0.map(|norm| bounds::score_terms(metric, norm));
    [Lanes(terms.map(|(base, _)| base)), Lanes(terms.map(|(_, gain)| gain))]
}

/// From a row to each unit of the window, in `f64`.
#[inline(always)]
fn measure<T: Real, S: Simd>(
    simd: S,
    window: &Window,
    terms: &[Lanes; 2],
    metric: Metric,
    (row, &(row_term, has_missing)): (Row<T>, &(f64, bool)),
) -> Lanes {
    let dots = match row {
        // Differences lose nothing, however far from the origin the data lies.
        Row::Dense(values) if metric.sums_squared_differences() => {
            return add_terms(
                simd,
                values,
                #[inline(always)]
                |at| window.of_feature(at),
                #[inline(always)]
                |x, weight, sum| (weight - x).mul_add(weight - x, sum),
            );
        }
        Row::Dense(values) => add_terms(
            simd,
            values,
            #[inline(always)]
            |at| window.of_feature(at),
            add_product,
        ),
        Row::Sparse(columns, values) => {
            let columns = &columns[..values.len()];
            add_terms(
                simd,
                values,
                #[inline(always)]
                |at| window.of_feature(columns[at] as usize),
                add_product,
            )
        }
    };
    let [base, gain] = if has_missing { &score_terms(metric, &covered(simd, window, row)) } else { terms };
    Lanes::from_fn(|lane| metric.measure_of_score(row_term, base.0[lane] + gain.0[lane] * dots.0[lane]))
}

type Half<S> = fearless_simd::f64x8<S>;

#[inline(always)]
fn add_product<S: Simd>(x: f64, weight: Half<S>, sum: Half<S>) -> Half<S> {
    weight.mul_add(x, sum)
}

/// Sums a term for each value that is not missing. Two sums take turns, so neither waits for itself.
#[inline(always)]
fn add_terms<'w, T: Real, S: Simd>(
    simd: S,
    values: &[T],
    weights_at: impl Fn(usize) -> &'w Lanes,
    add_term: impl Fn(f64, Half<S>, Half<S>) -> Half<S>,
) -> Lanes {
    let mut sums: [Halves<S>; 2] = [Lanes::default().load(simd); 2];
    macro_rules! add {
        ($turn:literal, $at:expr, $value:expr) => {
            if !$value.is_missing() {
                let ([low, high], x) = (weights_at($at).load(simd), $value.wide());
                sums[$turn] = [add_term(x, low, sums[$turn][0]), add_term(x, high, sums[$turn][1])];
            }
        };
    }
    let (twos, odd) = values.as_chunks::<2>();
    for (at, [first, second]) in twos.iter().enumerate() {
        add!(0, 2 * at, first);
        add!(1, 2 * at + 1, second);
    }
    if let [last] = odd {
        add!(0, values.len() - 1, last);
    }
    Lanes::of([sums[0][0] + sums[1][0], sums[0][1] + sums[1][1]])
}

/// `|w_k|^2` over the features that the row does not miss.
#[inline(always)]
fn covered<T: Real, S: Simd>(simd: S, window: &Window, row: Row<T>) -> Lanes {
    match row {
        Row::Dense(values) => {
            let present = values.iter().enumerate().filter(|(_, value)| !value.is_missing());
            squares(simd, present.map(|(feature, _)| window.of_feature(feature)))
        }
        Row::Sparse(columns, values) => {
            let gaps = columns.iter().zip(values).filter(|(_, value)| value.is_missing());
            let missing = gaps.map(|(&feature, _)| feature as usize);
            let absent = squares(simd, missing.clone().map(|feature| window.of_feature(feature)));
            let left = Lanes::from_fn(|lane| window.norms.0[lane] - absent.0[lane]);
            let cancels = (0..UNITS).any(|lane| left.0[lane] < CANCELLED * window.norms.0[lane]);
            if cancels { window.norms_without(missing.collect()) } else { left }
        }
    }
}

/// What a leave-one-out search needs to know of a window's units.
struct OwnParts<'a> {
    last: &'a LeaveOneOut<'a>,
    inverse_totals: Lanes,
    lengths: Lanes,
}

impl<'a> OwnParts<'a> {
    fn new(last: &'a LeaveOneOut, window: &Window) -> Self {
        let inverse_totals = Lanes(window.square.units.map(|unit| inverse_total(last.totals[unit])));
        Self { last, inverse_totals, lengths: Lanes(window.norms.0.map(f64::sqrt)) }
    }

    /// The measures to the units as they would be without the row.
    #[inline(always)]
    fn keys(&self, metric: Metric, row: usize, square: &Square, measures: &Lanes) -> Lanes {
        let around = &self.last.neighborhood;
        let winner = around.place(self.last.winners[row] as usize);
        if !around.may_reach(winner, &square.rows, &square.cols) {
            return *measures;
        }
        let (h, copies) = (square.influence(around, winner), self.last.copies(row));
        let mut keys = Lanes::default();
        for lane in 0..UNITS {
            let fraction = (copies * h.0[lane] * self.inverse_totals.0[lane]).min(MOST_TAKEN);
            keys.0[lane] =
                metric.without(Share { fraction, unit_length: self.lengths.0[lane] }, measures.0[lane]);
        }
        keys
    }
}
