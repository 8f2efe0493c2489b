//! Any bytes give findings that can be printed, and the same ones however a pipe cuts them up.

#![no_main]

use std::io::{self, Read};

use libfuzzer_sys::fuzz_target;
use permadiff_fuzz::assert_round_trip;
use permadiff_loops::{Detector, LogReader};
use serde_json::{Value, json};

fuzz_target!(|log: &[u8]| {
    assert_eq!(explain(log), explain(Trickle(log)));
});

/// `None` for a damaged archive.
fn explain(log: impl Read) -> Option<Value> {
    // The lowest threshold lets short inputs reach the classification.
    let mut reader = LogReader::new(Detector::new().threshold(1));
    reader.read(log).ok()?;
    let explanation = reader.finish();
    let differences = explanation.findings().iter().flat_map(|finding| finding.differences());
    differences.for_each(|difference| assert_round_trip(difference.path()));
    Some(json!([explanation.findings(), explanation.sources(), explanation.warnings()]))
}

/// Hands out a few bytes at a time.
struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.by_ref().take(13).read(buffer)
    }
}
