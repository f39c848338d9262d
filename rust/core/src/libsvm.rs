//! A parser of LIBSVM text, `label index:value ...`, split between threads at line ends.

use std::ops::Range;

use memchr::{memchr_iter, memchr2};

use crate::simd::Real;
use crate::workers::Workers;

/// One more must still be a valid width.
const LARGEST_INDEX: u64 = i32::MAX as u64 - 1;
const PIECE_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq)]
pub struct Fault {
    /// Where in the text the offending word starts.
    pub offset: usize,
    pub problem: &'static str,
}

#[derive(Default)]
pub struct Lines {
    /// Where each row's entries end.
    pub ends: Vec<i64>,
    /// The start and the end of each row's label in the text, one after the other.
    pub label_spans: Vec<i64>,
    /// Each label as a number, or NaN.
    pub numbers: Vec<f64>,
}

/// The text has at most this many entries.
pub fn capacity(text: &[u8]) -> usize {
    memchr_iter(b':', text).count()
}

/// Writes the entries, with indices as written and ascending in each row, at the start of
/// `columns` and `values`. Both must have room for [`capacity`].
pub fn parse<T: Real>(
    text: &[u8],
    columns: &mut [i32],
    values: &mut [T],
    workers: &Workers,
) -> Result<Lines, Fault> {
    let mut pieces = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let end = line_end(text, text.len().min(start + PIECE_BYTES));
        pieces.push((start..end, 0, Ok(Lines::default())));
        start = end;
    }
    let (mut free_columns, mut free_values) = (&mut *columns, &mut *values);
    let tasks = pieces.iter_mut().map(|(span, room, result)| {
        *room = capacity(&text[span.clone()]);
        let out = free_columns.split_off_mut(..*room).zip(free_values.split_off_mut(..*room));
        (span.clone(), out.expect("room for every entry"), result)
    });
    workers.each(
        tasks.take_while(|_| !workers.is_cancelled()),
        || (),
        |(), (span, (columns, values), result)| {
            *result = Piece { text: &text[..span.end], at: span.start, columns, values, filled: 0 }.parse();
        },
    );

    // Colons in comments and in `qid:` leave gaps between the pieces' entries.
    let (mut all, mut source, mut filled) = (Lines::default(), 0, 0);
    for (_, room, result) in pieces {
        let lines = result?;
        let count = lines.ends.last().map_or(0, |&end| end as usize);
        if source != filled {
            columns.copy_within(source..source + count, filled);
            values.copy_within(source..source + count, filled);
        }
        all.ends.extend(lines.ends.iter().map(|end| end + filled as i64));
        all.label_spans.extend(lines.label_spans);
        all.numbers.extend(lines.numbers);
        (source, filled) = (source + room, filled + count);
    }
    Ok(all)
}

fn line_end(text: &[u8], from: usize) -> usize {
    memchr2(b'\n', b'\r', &text[from..]).map_or(text.len(), |offset| from + offset)
}

fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

struct Piece<'a, T> {
    text: &'a [u8],
    at: usize,
    columns: &'a mut [i32],
    values: &'a mut [T],
    filled: usize,
}

impl<T: Real> Piece<'_, T> {
    fn parse(mut self) -> Result<Lines, Fault> {
        let mut lines = Lines::default();
        while self.at < self.text.len() {
            if self.next_word() {
                let (start, first) = (self.at, self.filled);
                let label = self.label();
                while self.next_word() {
                    self.entry()?;
                }
                self.sort(first).map_err(|problem| Fault { offset: start, problem })?;
                lines.ends.push(self.filled as i64);
                lines.label_spans.extend([label.start as i64, label.end as i64]);
                lines.numbers.push(fast_float2::parse(&self.text[label]).unwrap_or(f64::NAN));
            }
            self.at = line_end(self.text, self.at) + 1;
        }
        Ok(lines)
    }

    fn peek(&self) -> u8 {
        self.text.get(self.at).copied().unwrap_or(b'\n')
    }

    /// Skips blanks, and says whether the line has another word before any comment.
    #[inline(always)]
    fn next_word(&mut self) -> bool {
        while matches!(self.peek(), b' ' | b'\t') {
            self.at += 1;
        }
        !matches!(self.peek(), b'\n' | b'\r' | b'#')
    }

    fn word(&self) -> &[u8] {
        self.text[self.at..].split(|&byte| ends_word(byte)).next().unwrap_or_default()
    }

    /// The first word unless it is an entry, and the next ones as long as commas join them.
    fn label(&mut self) -> Range<usize> {
        let mut label = self.at..self.at;
        while self.next_word() && !self.word().contains(&b':') {
            self.at += self.word().len();
            label.end = self.at;
            if self.text[self.at - 1] != b',' {
                break;
            }
        }
        label
    }

    #[inline(always)]
    fn entry(&mut self) -> Result<(), Fault> {
        let offset = self.at;
        let fault = |problem| Err(Fault { offset, problem });
        let mut index: u64 = 0;
        while self.peek().is_ascii_digit() {
            index = (index * 10 + u64::from(self.peek() - b'0')).min(LARGEST_INDEX + 1);
            self.at += 1;
        }
        if self.at == offset && self.word().get(..4).is_some_and(|start| start.eq_ignore_ascii_case(b"qid:"))
        {
            self.at += self.word().len();
            return Ok(());
        }
        if self.at == offset || self.peek() != b':' {
            return fault("expected index:value, with an index of 0 or more");
        }
        if index > LARGEST_INDEX {
            return fault("the index is above the limit of 2,147,483,646");
        }
        let Ok((value, length)) = fast_float2::parse_partial::<f64, _>(&self.text[self.at + 1..]) else {
            return fault("the value is not a number");
        };
        self.at += 1 + length;
        if !ends_word(self.peek()) && self.peek() != b'#' {
            return fault("the value is not a number");
        }
        if T::of(value).wide().is_infinite() {
            return fault("the value is infinite, or too large");
        }
        (self.columns[self.filled], self.values[self.filled]) = (index as i32, T::of(value));
        self.filled += 1;
        Ok(())
    }

    fn sort(&mut self, first: usize) -> Result<(), &'static str> {
        let (columns, values) = (&mut self.columns[first..self.filled], &mut self.values[first..self.filled]);
        if columns.is_sorted_by(|a, b| a < b) {
            return Ok(());
        }
        let mut entries: Vec<(i32, T)> = columns.iter().copied().zip(values.iter().copied()).collect();
        entries.sort_unstable_by_key(|entry| entry.0);
        for ((column, value), entry) in columns.iter_mut().zip(values).zip(entries) {
            (*column, *value) = entry;
        }
        if columns.is_sorted_by(|a, b| a < b) { Ok(()) } else { Err("an index occurs twice in this line") }
    }
}

#[cfg(test)]
mod tests;
