//! Borrowed data rows, dense or CSR. NaN marks a missing value.

use crate::simd::Real;

#[derive(Clone, Copy)]
pub enum Storage<'a, T> {
    Dense(&'a [T]),
    /// Columns ascend within each row.
    Csr {
        starts: &'a [i64],
        columns: &'a [i32],
        values: &'a [T],
    },
}

#[derive(Clone, Copy)]
pub struct Rows<'a, T> {
    pub storage: Storage<'a, T>,
    pub len: usize,
    pub width: usize,
    /// Whether kernels visit only the non-zeros. It follows the data and not its storage, so
    /// that the same matrix gives the same bits in either.
    pub mostly_zero: bool,
}

impl<'a, T: Real> Rows<'a, T> {
    #[inline(always)]
    pub fn get(&self, index: usize) -> Row<'a, T> {
        match self.storage {
            Storage::Dense(values) => Row::Dense(&values[index * self.width..][..self.width]),
            Storage::Csr { starts, columns, values } => {
                let span = starts[index] as usize..starts[index + 1] as usize;
                Row::Sparse(&columns[span.clone()], &values[span])
            }
        }
    }

    /// The mean number of non-zeros in a few rows, which is the same for either storage.
    pub fn typical_nonzeros(&self) -> usize {
        let sample = (0..self.len).step_by(self.len / 16 + 1);
        let count = |row| self.get(row).values().iter().filter(|&&value| value != T::ZERO).count();
        sample.clone().map(count).sum::<usize>() / sample.len().max(1)
    }

    /// How many values are stored, as a measure of work.
    pub fn stored(&self) -> usize {
        match self.storage {
            Storage::Dense(values) | Storage::Csr { values, .. } => values.len(),
        }
    }
}

/// A CSR matrix that is built row by row.
pub struct Csr {
    pub starts: Vec<i64>,
    pub columns: Vec<i32>,
    pub values: Vec<f64>,
}

impl Default for Csr {
    fn default() -> Self {
        Self { starts: vec![0], columns: Vec::new(), values: Vec::new() }
    }
}

impl Csr {
    #[inline(always)]
    pub fn push(&mut self, column: usize, value: f64) {
        self.columns.push(column as i32);
        self.values.push(value);
    }

    pub fn reserve(&mut self, entries: usize) {
        self.columns.reserve(entries);
        self.values.reserve(entries);
    }

    pub fn end_row(&mut self) {
        self.starts.push(self.values.len() as i64);
    }

    pub fn stack(parts: Vec<Self>) -> Self {
        let entries = parts.iter().map(|part| part.values.len()).sum();
        let (columns, values) = (Vec::with_capacity(entries), Vec::with_capacity(entries));
        let mut all = Self { starts: vec![0], columns, values };
        for part in parts {
            all.starts.extend(part.starts[1..].iter().map(|end| end + all.values.len() as i64));
            all.columns.extend(part.columns);
            all.values.extend(part.values);
        }
        all
    }
}

#[derive(Clone, Copy)]
pub enum Row<'a, T> {
    Dense(&'a [T]),
    Sparse(&'a [i32], &'a [T]),
}

impl<'a, T: Real> Row<'a, T> {
    #[inline(always)]
    pub fn values(self) -> &'a [T] {
        match self {
            Row::Dense(values) | Row::Sparse(_, values) => values,
        }
    }

    /// Visits the stored values, zeros included, in column order.
    #[inline(always)]
    pub fn for_stored(self, mut visit: impl FnMut(usize, T)) {
        match self {
            Row::Dense(values) => {
                for (feature, &value) in values.iter().enumerate() {
                    visit(feature, value);
                }
            }
            Row::Sparse(columns, values) => {
                for (&column, &value) in columns.iter().zip(values) {
                    visit(column as usize, value);
                }
            }
        }
    }

    /// The value in one column.
    #[inline(always)]
    pub fn at(self, column: i32) -> T {
        match self {
            Row::Dense(values) => values[column as usize],
            Row::Sparse(columns, values) => columns.binary_search(&column).map_or(T::ZERO, |at| values[at]),
        }
    }

    #[inline(always)]
    pub fn write_dense(self, out: &mut [T]) {
        if let Row::Dense(values) = self {
            return out.copy_from_slice(values);
        }
        out.fill(T::ZERO);
        self.for_stored(|feature, value| out[feature] = value);
    }

    #[inline(always)]
    pub fn has_missing(self) -> bool {
        self.values().iter().fold(false, |found, value| found | value.is_missing())
    }

    /// `|x|^2` over the features that the row has.
    #[inline(always)]
    pub fn squared_length(self) -> f64 {
        let square = |value: T| if value.is_missing() { 0.0 } else { value.wide() * value.wide() };
        // Eight sums, chosen by column: dense rows vectorise, and sparse ones round alike.
        let mut sums = [0.0; 8];
        if let Row::Dense(values) = self {
            let (chunks, tail) = values.as_chunks::<8>();
            for chunk in chunks {
                (0..8).for_each(|lane| sums[lane] += square(chunk[lane]));
            }
            sums.iter_mut().zip(tail).for_each(|(sum, &value)| *sum += square(value));
        } else {
            self.for_stored(|feature, value| sums[feature % 8] += square(value));
        }
        sums.iter().sum()
    }
}

pub fn length<T: Real>(values: &[T]) -> f64 {
    Row::Dense(values).squared_length().sqrt()
}

#[derive(Clone, Copy, Default)]
pub struct Entry<T> {
    pub index: u32,
    pub value: T,
}

/// Four sums side by side, as one would wait for each addition in turn.
#[inline(always)]
pub fn squared_length<T: Real>(entries: &[Entry<T>]) -> f64 {
    let (fours, tail) = entries.as_chunks::<4>();
    let mut sums = [0.0; 4];
    for four in fours {
        (0..4).for_each(|lane| sums[lane] += four[lane].value.wide().powi(2));
    }
    sums.iter().sum::<f64>() + tail.iter().map(|entry| entry.value.wide().powi(2)).sum::<f64>()
}

/// Lists of entries, kept end to end in one reusable buffer.
#[derive(Default)]
pub struct Lists<T> {
    entries: Vec<Entry<T>>,
    ends: Vec<usize>,
}

impl<T: Real> Lists<T> {
    pub fn clear(&mut self) {
        self.ends.clear();
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    #[inline(always)]
    pub fn get(&self, list: usize) -> &[Entry<T>] {
        let start = if list == 0 { 0 } else { self.ends[list - 1] };
        &self.entries[start..self.ends[list]]
    }

    /// The entries of all lists.
    #[inline(always)]
    pub fn all(&self) -> &[Entry<T>] {
        &self.entries[..self.ends.last().copied().unwrap_or(0)]
    }

    #[inline(always)]
    pub fn last_mut(&mut self) -> &mut [Entry<T>] {
        let start = self.ends.len().checked_sub(2).map_or(0, |list| self.ends[list]);
        &mut self.entries[start..self.ends[self.ends.len() - 1]]
    }

    /// Adds a list of the row's stored values that `wanted` accepts.
    #[inline(always)]
    pub fn push(&mut self, row: Row<T>, wanted: impl Fn(usize, T) -> bool) {
        let start = self.all().len();
        let room = start + row.values().len();
        if self.entries.len() < room {
            self.entries.resize(room, Entry::default());
        }
        // Writing always and advancing sometimes spares a branch that cannot be predicted.
        let (free, mut taken) = (&mut self.entries[start..], 0);
        row.for_stored(|feature, value| {
            free[taken] = Entry { index: feature as u32, value };
            taken += usize::from(wanted(feature, value));
        });
        self.ends.push(start + taken);
    }

    #[inline(always)]
    pub fn push_all(&mut self, entries: impl Iterator<Item = Entry<T>>) {
        self.entries.truncate(self.all().len());
        self.entries.extend(entries);
        self.ends.push(self.entries.len());
    }

    #[inline(always)]
    pub fn push_nonzero(&mut self, row: Row<T>) {
        self.push(row, |_, value| value.is_nonzero());
    }

    #[inline(always)]
    pub fn push_missing(&mut self, row: Row<T>, wanted: impl Fn(usize) -> bool) {
        let row = if row.has_missing() { row } else { Row::Dense(&[]) };
        self.push(row, |feature, value| value.is_missing() & wanted(feature));
    }
}
