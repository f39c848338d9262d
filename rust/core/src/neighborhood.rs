//! The neighbourhood `h(c, k)`, as a gain per row offset times a profile along the row.
//!
//! A Gaussian needs one profile (two on a hex grid), which makes it separable. A bubble needs
//! one for each row offset.

use std::ops::{Range, RangeInclusive};

use crate::simd::{GROUP, Real};

/// Distances are compared with the radius with this much slack.
const SLACK: f64 = 1e-9;

#[derive(Clone, Copy)]
pub struct Topology {
    pub rows: usize,
    pub cols: usize,
    pub hex: bool,
    pub toroidal: bool,
    pub bubble: bool,
    pub sigma_ratio: f64,
}

/// The part of the neighbourhood that lies some number of rows from the winner.
#[derive(Clone, Copy)]
pub struct Band {
    pub gain: f64,
    pub profile: usize,
}

#[derive(Clone)]
pub struct Neighborhood {
    pub topology: Topology,
    /// By the absolute row offset, as far as the radius reaches.
    bands: Vec<Band>,
    /// Each is indexed by `cols + column offset`, and padded for whole-vector reads.
    profiles: Vec<f64>,
    column_reach: usize,
}

/// `exp(-x^2 / (2 sigma^2))` at `x = start, start + step, ...`, by multiplication alone.
fn bell(sigma: f64, start: f64, step: f64) -> impl Iterator<Item = f64> {
    let fall = |squared: f64| if squared == 0.0 { 1.0 } else { (-squared / (2.0 * sigma * sigma)).exp() };
    let (mut value, mut ratio) = (fall(start * start), fall(step * (2.0 * start + step)));
    let curvature = if start == 0.0 { ratio * ratio } else { fall(2.0 * step * step) };
    std::iter::repeat_with(move || {
        let current = value;
        value *= ratio;
        ratio *= curvature;
        current
    })
}

impl Neighborhood {
    pub fn new(topology: Topology, radius: f64) -> Self {
        let mut new = Self { topology, bands: Vec::new(), profiles: Vec::new(), column_reach: 0 };
        new.set_radius(radius);
        new
    }

    pub fn set_radius(&mut self, radius: f64) {
        let Topology { rows, cols, hex, toroidal, bubble, sigma_ratio } = self.topology;
        let (limit, sigma) = (radius + SLACK, sigma_ratio * radius);
        let row_height = if hex { 0.75f64.sqrt() } else { 1.0 };
        let row_reach = ((limit / row_height) as usize).min(if toroidal { rows / 2 } else { rows - 1 });
        self.column_reach = ((limit + if hex { 0.5 } else { 0.0 }) as usize).min(cols);
        self.bands.clear();
        self.profiles.clear();
        if bubble {
            for offset in 0..=row_reach {
                let half_width = (limit.powi(2) - (offset as f64 * row_height).powi(2)).sqrt();
                self.add_profile(half_width, std::iter::repeat(1.0));
                self.bands.push(Band { gain: 1.0, profile: offset });
            }
            return;
        }
        self.add_profile(limit, bell(sigma, 0.0, 1.0));
        if hex {
            self.add_profile(limit, bell(sigma, 0.5, 1.0));
        }
        let gains = bell(sigma, 0.0, row_height).take(row_reach + 1).enumerate();
        self.bands.extend(gains.map(|(offset, gain)| Band { gain, profile: offset % 2 * usize::from(hex) }));
    }

    fn pitch(&self) -> usize {
        2 * self.topology.cols + GROUP
    }

    /// On a hex grid, odd profiles serve the rows that are shifted by half a unit.
    fn is_shifted(&self, profile: usize) -> bool {
        self.topology.hex && profile % 2 == 1
    }

    /// Adds a symmetric profile from its `values`, which run outwards from the middle.
    fn add_profile(&mut self, half_width: f64, values: impl Iterator<Item = f64>) {
        let Topology { cols, toroidal, .. } = self.topology;
        let (start, shifted) = (self.profiles.len(), usize::from(self.is_shifted(self.profile_count())));
        self.profiles.resize(start + self.pitch(), 0.0);
        let profile = &mut self.profiles[start..];
        let farthest = half_width.min(if toroidal { cols as f64 / 2.0 } else { cols as f64 - 0.5 });
        let count = (farthest + 1.0 - 0.5 * shifted as f64) as usize;
        for (offset, value) in values.take(count).enumerate() {
            profile[cols + offset] = value;
            profile[cols - offset - shifted] = value;
            if toroidal {
                profile[offset] = value;
                profile[2 * cols - offset - shifted] = value;
            }
        }
    }

    pub fn profile_count(&self) -> usize {
        self.profiles.len() / self.pitch()
    }

    /// A profile laid over the columns of the grid, for a winner at `(row, col)`.
    #[inline(always)]
    pub fn profile(&self, profile: usize, row: usize, col: usize) -> &[f64] {
        let shift = usize::from(self.is_shifted(profile) && row % 2 == 1);
        &self.profiles[profile * self.pitch() + self.topology.cols - col - shift..]
    }

    /// A profile's `(column offset, h)` within reach, for winners in `row`. Each column is met once.
    #[inline(always)]
    pub fn taps_along(&self, profile: usize, row: usize) -> impl Iterator<Item = (isize, f64)> {
        let cols = self.topology.cols;
        let reach = self.column_reach.min(cols - 1);
        let count = if self.topology.toroidal { cols.min(2 * reach + 1) } else { 2 * reach + 1 };
        (-(reach as isize)..).zip(self.profile(profile, row, reach)[..count].iter().copied())
    }

    /// No winner reaches more units than this.
    #[inline(always)]
    pub fn window(&self) -> usize {
        (2 * self.bands.len() - 1) * (2 * self.column_reach + 1)
    }

    #[inline(always)]
    pub fn band(&self, row_offset: isize) -> Band {
        self.bands[row_offset.unsigned_abs()]
    }

    /// The row offsets within reach. On a torus each row is met once, however wide the radius.
    #[inline(always)]
    pub fn row_offsets(&self) -> RangeInclusive<isize> {
        let reach = self.bands.len() as isize - 1;
        let meets_itself = self.topology.toroidal && 2 * reach as usize == self.topology.rows;
        -reach + isize::from(meets_itself)..=reach
    }

    /// No winner reaches units more rows, or more columns, away than this.
    #[inline(always)]
    pub fn reach(&self) -> (usize, usize) {
        (self.bands.len() - 1, self.column_reach)
    }

    /// A unit's row and column.
    #[inline(always)]
    pub fn place(&self, unit: usize) -> (usize, usize) {
        let (unit, cols) = (unit as u32, self.topology.cols as u32);
        ((unit / cols) as usize, (unit % cols) as usize)
    }

    #[inline(always)]
    fn apart(&self, first: usize, second: usize, size: usize) -> usize {
        let apart = first.abs_diff(second);
        if self.topology.toroidal { apart.min(size - apart) } else { apart }
    }

    /// False if a winner at this place reaches no unit in these rows and columns.
    #[inline(always)]
    pub fn may_reach(&self, winner: (usize, usize), rows: &[usize], cols: &[usize]) -> bool {
        let (grid, reach) = (self.topology, self.reach());
        rows.iter().any(|&row| self.apart(winner.0, row, grid.rows) <= reach.0)
            && cols.iter().any(|&col| self.apart(winner.1, col, grid.cols) <= reach.1)
    }

    /// `h(c, k)`.
    #[inline(always)]
    pub fn influence(&self, winner: usize, unit: usize) -> f64 {
        let (row, col) = self.place(unit);
        self.along_row(self.place(winner), row).map_or(0.0, |(gain, profile)| gain * profile[col])
    }

    /// `h(c, k)` in one row of the grid, as a gain and a profile by column, if it is within reach.
    #[inline(always)]
    pub fn along_row(&self, winner: (usize, usize), row: usize) -> Option<(f64, &[f64])> {
        let band = self.bands.get(self.apart(winner.0, row, self.topology.rows))?;
        Some((band.gain, self.profile(band.profile, winner.0, winner.1)))
    }

    /// The rows of the grid that a winner in `row` reaches, each with its offset.
    #[inline(always)]
    fn rows_in_reach(&self, row: usize) -> impl Iterator<Item = (usize, isize)> {
        let Topology { rows, toroidal, .. } = self.topology;
        self.row_offsets().filter_map(move |offset| {
            let target = row as isize + offset;
            let target = if toroidal { target.rem_euclid(rows as isize) } else { target };
            (0..rows as isize).contains(&target).then_some((target as usize, offset))
        })
    }

    /// The columns that a winner in `col` may reach.
    #[inline(always)]
    fn columns_in_reach(&self, col: usize) -> Range<usize> {
        let Topology { cols, toroidal, .. } = self.topology;
        let reach = if toroidal { cols } else { self.column_reach };
        col.saturating_sub(reach)..cols.min(col + reach + 1)
    }

    /// Calls `visit(c, h(c, unit))` for those of the ascending `winners` that reach `unit`.
    pub fn for_those_in_reach(&self, unit: usize, winners: &[usize], mut visit: impl FnMut(usize, f64)) {
        let cols = self.topology.cols;
        let columns = self.columns_in_reach(unit % cols);
        for (row, _) in self.rows_in_reach(unit / cols) {
            let first = winners.partition_point(|&winner| winner < row * cols + columns.start);
            for &winner in winners[first..].iter().take_while(|&&winner| winner < row * cols + columns.end) {
                let h = self.influence(winner, unit);
                if h != 0.0 {
                    visit(winner, h);
                }
            }
        }
    }

    /// Writes `rate * h(winner, k)` for the units within reach.
    #[inline(always)]
    pub fn write_pulls<T: Real>(&self, winner: usize, rate: f64, out: &mut [T]) {
        let cols = self.topology.cols;
        let (row, col) = (winner / cols, winner % cols);
        let columns = self.columns_in_reach(col);
        for (target, offset) in self.rows_in_reach(row) {
            let (first, band) = (target * cols, self.band(offset));
            let profile = &self.profile(band.profile, row, col)[columns.clone()];
            for (pull, h) in out[first..][columns.clone()].iter_mut().zip(profile) {
                *pull = T::flushed(rate * band.gain * h);
            }
        }
    }
}
