//! Rows that the screen leaves with a crowd of units in doubt, handled apart from the others.
//!
//! A wider screen tells near units apart, but not equal ones. Those come from repeated rows, blank
//! ones included, so the answers are remembered and a repeat is not searched again.

use std::collections::HashMap;

use fearless_simd::{Level, dispatch};

use super::exact::Exact;
use super::screen::{Estimates, Screen};
use super::select::{Crowd, Selector};
use super::wide::WideScreen;
use super::{Found, Query};
use crate::rows::Row;
use crate::simd::Real;
use crate::thresholds::REMEMBERED_ANSWERS;

/// Three numbers of a row's estimates, which equal rows share, and its last winner and weight.
type Key = [u64; 5];

/// One thread's space.
pub struct Crowds<'a, T> {
    screen: &'a Screen<'a, T>,
    query: &'a Query<'a>,
    wide: WideScreen<'a, T>,
    exact: Exact<'a, T>,
    selector: Selector<'a>,
    /// The row that was searched, and where its answers start.
    known: HashMap<Key, (usize, usize)>,
    units: Vec<i64>,
    distances: Vec<f64>,
}

impl<'a, T: Real> Crowds<'a, T> {
    pub fn new(screen: &'a Screen<'a, T>, query: &'a Query<'a>) -> Self {
        Self {
            screen,
            query,
            wide: WideScreen::new(screen),
            exact: Exact::new(&screen.source),
            selector: Selector::new(query, &screen.source),
            known: HashMap::new(),
            units: Vec::new(),
            distances: Vec::new(),
        }
    }

    /// Writes the row's answers. Returns whether they were those of an equal row.
    #[inline(never)]
    pub fn settle(
        &mut self,
        level: Level,
        row: usize,
        rough: &Estimates<T>,
        crowd: Crowd,
        out: Found,
    ) -> bool {
        let (key, rows, count) = (self.key(row, rough), self.screen.source.rows, self.query.count);
        if let Some(&(earlier, at)) = self.known.get(&key)
            && are_equal(rows.get(earlier), rows.get(row))
        {
            out.units.copy_from_slice(&self.units[at..at + count]);
            out.distances.copy_from_slice(&self.distances[at..at + count]);
            return true;
        }
        self.exact.start(row);
        dispatch!(level, simd => {
            let close = self.wide.estimates(simd, row, rough, crowd.limit);
            self.selector.shortlist(simd, row, &close, usize::MAX);
            self.selector.select(&close, &mut self.exact, out.units, out.distances);
        });
        if self.units.len() >= REMEMBERED_ANSWERS {
            self.known.clear();
            self.units.clear();
            self.distances.clear();
        }
        self.known.insert(key, (row, self.units.len()));
        self.units.extend_from_slice(out.units);
        self.distances.extend_from_slice(out.distances);
        false
    }

    fn key(&self, row: usize, rough: &Estimates<T>) -> Key {
        let last = self.query.leave_one_out.as_ref();
        let winner = last.map_or(0.0, |last| last.winners[row] as f64);
        let weight = last.and_then(|last| last.sample_weights).map_or(1.0, |weights| weights[row].min(1.0));
        [rough.bound.offset, rough.bound.scale, rough.least.wide(), winner, weight].map(f64::to_bits)
    }
}

fn are_equal<T: Real>(left: Row<T>, right: Row<T>) -> bool {
    if let (Row::Sparse(left, _), Row::Sparse(right, _)) = (left, right)
        && left != right
    {
        return false;
    }
    let pairs = left.values().iter().zip(right.values());
    pairs.fold(true, |all, (a, b)| all & (a.wide().to_bits() == b.wide().to_bits()))
}
