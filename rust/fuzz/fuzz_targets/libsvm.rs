//! Any bytes give a fault inside the text, or a well-formed matrix that survives a round trip.
#![no_main]

use std::fmt::Write;

use sparsom_core::libsvm::{Fault, capacity, parse};
use sparsom_core::simd::Level;
use sparsom_core::workers::Workers;

/// The rows as clean LIBSVM text.
fn cleaned(text: &[u8]) -> Result<String, Fault> {
    let (mut columns, mut values) = (vec![0; capacity(text)], vec![0.0f64; capacity(text)]);
    let lines = parse(text, &mut columns, &mut values, &Workers::new(Level::new(), 1))?;
    assert!(lines.label_spans.is_sorted() && lines.label_spans.iter().all(|&at| at as usize <= text.len()));
    let (mut clean, mut start) = (String::new(), 0);
    for end in lines.ends.iter().map(|&end| end as usize) {
        assert!(columns[start..end].is_sorted_by(|a, b| 0 <= *a && a < b));
        clean.push_str("\n0");
        (start..end).for_each(|entry| write!(clean, " {}:{:e}", columns[entry], values[entry]).unwrap());
        start = end;
    }
    Ok(clean)
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| match cleaned(text) {
    Ok(clean) => assert_eq!(cleaned(clean.as_bytes()), Ok(clean)),
    Err(fault) => assert!(fault.offset < text.len()),
});
