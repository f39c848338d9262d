use std::fmt::Write;

use super::*;
use crate::simd::Level;

const NO_ENTRY: &str = "expected index:value, with an index of 0 or more";
const HIGH_INDEX: &str = "the index is above the limit of 2,147,483,646";
const NO_NUMBER: &str = "the value is not a number";
const INFINITE: &str = "the value is infinite, or too large";
const REPEATED: &str = "an index occurs twice in this line";

/// A label, and its entries.
type Row<'a> = (&'a str, Vec<(i32, f64)>);

/// The rows, and their labels as numbers.
fn parse_on<'a, T: Real>(text: &'a str, workers: &Workers) -> Result<(Vec<Row<'a>>, Vec<f64>), Fault> {
    let room = capacity(text.as_bytes());
    let (mut columns, mut values) = (vec![-1; room], vec![T::INFINITY; room]);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(workers.threads).build().unwrap();
    let lines = pool.install(|| parse(text.as_bytes(), &mut columns, &mut values, workers))?;
    assert_eq!(lines.label_spans.len(), 2 * lines.ends.len());
    assert_eq!(lines.numbers.len(), lines.ends.len());
    let mut start = 0;
    let rows = lines.ends.iter().zip(lines.label_spans.chunks(2)).map(|(&end, span)| {
        let entries = (start..end as usize).map(|at| (columns[at], values[at].wide())).collect();
        start = end as usize;
        (&text[span[0] as usize..span[1] as usize], entries)
    });
    Ok((rows.collect(), lines.numbers))
}

fn threads(count: usize) -> Workers {
    Workers::new(Level::new(), count)
}

fn rows(text: &str) -> Vec<Row<'_>> {
    parse_on::<f64>(text, &threads(1)).unwrap().0
}

fn fault<T: Real>(text: &str) -> Option<Fault> {
    parse_on::<T>(text, &threads(1)).err()
}

#[test]
fn entries_keep_their_indices_as_written() {
    let expected = [("1", vec![(0, 0.5), (7, -2.0)]), ("2", vec![(3, 0.0)])];
    assert_eq!(rows("1 0:0.5 007:-2\n \t2\t\t3:0  \n"), expected);
}

#[test]
fn values_may_be_written_in_any_usual_way() {
    for (word, value) in [("+3", 3.0), (".5", 0.5), ("5.", 5.0), ("-1.5E+2", -150.0), ("1e-999", 0.0)] {
        assert_eq!(rows(&format!("0 1:{word}")), [("0", vec![(1, value)])]);
    }
    assert!(rows("0 1:nan 2:NaN")[0].1.iter().map(|entry| entry.1.is_nan()).eq([true, true]));
}

#[test]
fn labels_may_be_numbers_text_lists_or_absent() {
    let labels = ["+1", "-2.5e1", "été", "1,3", "1, 3,\t4", "2,", "3rd", ""];
    let text: String = labels.map(|label| format!("{label} 5:1\n")).concat();
    let (found, numbers) = parse_on::<f64>(&text, &threads(1)).unwrap();
    assert_eq!(found, labels.map(|label| (label, vec![(5, 1.0)])));
    assert_eq!(numbers[..2], [1.0, -25.0]);
    assert!(numbers[2..].iter().all(|number| number.is_nan()));
}

#[test]
fn a_label_alone_is_a_row_and_a_blank_line_is_none() {
    assert_eq!(rows("\n1\n \t\n2,\n\n3"), [("1", vec![]), ("2,", vec![]), ("3", vec![])]);
    for text in ["", "\n", " \r\n\t", "# 1:1"] {
        assert_eq!(rows(text), []);
    }
}

#[test]
fn query_ids_are_skipped() {
    let expected = [("1", vec![(2, 3.0)]), ("", vec![(4, 5.0)]), ("2", vec![])];
    assert_eq!(rows("1 qid:7 2:3\nQID:a 4:5\n2 qid:9"), expected);
}

#[test]
fn comments_run_to_the_end_of_the_line() {
    let expected = [("1", vec![(1, 2.0)]), ("2", vec![(3, 4.0)]), ("C#", vec![])];
    assert_eq!(rows("# a:b\n1 1:2 # 5:6 x\n  #\n2 3:4#7:8\rC# # 9:9"), expected);
}

#[test]
fn every_kind_of_line_end_is_read() {
    for end in ["\n", "\r\n", "\r"] {
        for last in ["", end] {
            let text = format!("1 1:2{end}2{end}3 4:5{last}");
            assert_eq!(rows(&text), [("1", vec![(1, 2.0)]), ("2", vec![]), ("3", vec![(4, 5.0)])]);
        }
    }
}

#[test]
fn each_row_is_sorted_on_its_own() {
    let expected = [("a", vec![(2, 3.0), (5, 2.0), (9, 1.0)]), ("b", vec![(1, 5.0), (9, 4.0)])];
    assert_eq!(rows("a 9:1 5:2 2:3\nb 9:4 1:5"), expected);
}

#[test]
fn a_repeated_index_is_a_fault_at_the_start_of_its_row() {
    for line in ["b 1:1 1:1", "b 3:1 2:1 03:2", "4:1 4:2"] {
        assert_eq!(fault::<f64>(&format!("a 1:1\n  {line}")), Some(Fault { offset: 8, problem: REPEATED }));
    }
}

#[test]
fn a_fault_points_at_its_word() {
    let faults: [(&str, &[&str]); 4] = [
        (NO_ENTRY, &["7", "x", ":1", "-1:1", "+1:1", "1.5:1", "a:1", "7 :1", "qid", "7qid:1"]),
        (HIGH_INDEX, &["2147483647:1", "4294967297:1", "18446744073709551617:1"]),
        (NO_NUMBER, &["7:", "7: 1", "7:x", "7:1x", "7:1,5", "7:1:2", "7:1e", "7:-", "7:0x10"]),
        (INFINITE, &["7:inf", "7:-Infinity", "7:1e309"]),
    ];
    for (problem, words) in faults {
        for word in words {
            for rest in ["", " 9:1\n0 y"] {
                let text = format!("0 1:1\r\n0 2:1 {word}{rest}");
                assert_eq!(fault::<f32>(&text), Some(Fault { offset: 13, problem }), "{text:?}");
                assert_eq!(fault::<f64>(&text), Some(Fault { offset: 13, problem }), "{text:?}");
            }
        }
    }
}

#[test]
fn the_largest_index_is_read() {
    assert_eq!(rows("0 2147483646:1"), [("0", vec![(i32::MAX - 1, 1.0)])]);
}

#[test]
fn the_type_limits_the_values() {
    let single = |text| parse_on::<f32>(text, &threads(1)).unwrap().0[0].1[0].1;
    assert_eq!(single("0 1:3.4028235e38"), f64::from(f32::MAX));
    assert_eq!(single("0 1:16777217"), 16_777_216.0);
    assert_eq!(fault::<f32>("0 1:-3.5e38"), Some(Fault { offset: 2, problem: INFINITE }));
    assert_eq!(rows("0 1:16777217 2:-3.5e38")[0].1, [(1, 16_777_217.0), (2, -3.5e38)]);
}

/// More than three pieces of text, with colons that are no entries, and the rows in it.
fn long_text(end: &str) -> (String, Vec<Row<'static>>) {
    let (mut text, mut rows) = (String::new(), Vec::new());
    while text.len() <= 3 * PIECE_BYTES {
        let (number, label) = (rows.len() as i32, ["1", "-1", "a, b"][rows.len() % 3]);
        let entries: Vec<_> = (0..number % 9).map(|at| (number + at, f64::from(at) + 0.5)).collect();
        write!(text, "{label} qid:{number}").unwrap();
        entries.iter().rev().for_each(|(index, value)| write!(text, " {index}:{value}").unwrap());
        write!(text, " # a:b{end}").unwrap();
        rows.push((label, entries));
    }
    (text, rows)
}

#[test]
fn pieces_are_joined_without_gaps() {
    for end in ["\n", "\r\n", "\r"] {
        let (text, expected) = long_text(end);
        for count in [1, 2] {
            let (found, numbers) = parse_on::<f32>(&text, &threads(count)).unwrap();
            assert!(found == expected, "{end:?} on {count} threads");
            assert!(numbers.iter().step_by(3).all(|&number| number == 1.0));
        }
    }
}

#[test]
fn a_piece_may_end_anywhere_in_a_line() {
    let lines = "\r\n1 2:3\r\n4 5:6";
    for back in 0..=lines.len() {
        // The comment's colons take room in the output, though its piece may have no rows.
        let text = format!("#::{}{lines}", " ".repeat(PIECE_BYTES - 3 - back));
        let found = parse_on::<f64>(&text, &threads(2)).unwrap().0;
        assert_eq!(found, [("1", vec![(2, 3.0)]), ("4", vec![(5, 6.0)])]);
    }
}

#[test]
fn a_line_may_be_longer_than_a_piece() {
    let line: String = (0..200_000).map(|index| format!(" {index}:1")).collect();
    assert!(line.len() > PIECE_BYTES);
    let long = (0..200_000).map(|index| (index, 1.0)).collect();
    assert!(rows(&format!("a{line}\nb 1:2")) == [("a", long), ("b", vec![(1, 2.0)])]);
}

#[test]
fn the_first_fault_of_all_pieces_is_reported() {
    let good = long_text("\n").0;
    let text = format!("{good}0 1:x\n{good}0 y\n");
    for count in [1, 2] {
        let found = parse_on::<f64>(&text, &threads(count)).err();
        assert_eq!(found, Some(Fault { offset: good.len() + 2, problem: NO_NUMBER }));
    }
}

#[test]
fn a_cancelled_call_parses_nothing() {
    let workers = threads(2);
    workers.cancel();
    assert_eq!(parse_on::<f64>("1 1:1\n", &workers).unwrap().0, []);
}
