//! Every path prints as text that parses back to it, and selects what it names.

#![no_main]

use libfuzzer_sys::fuzz_target;
use permadiff::{Path, Segment};
use permadiff_fuzz::{LIVE, assert_printable, assert_round_trip};
use serde_json::json;

fuzz_target!(|text: &str| {
    match text.parse::<Path>() {
        Ok(path) => {
            assert_round_trip(&path);
            assert!(path.covers(&path), "{path} does not cover itself");
            for (pointer, value) in path.select(&LIVE) {
                assert_eq!(LIVE.pointer(&pointer), Some(value));
            }
        }
        Err(error) => assert_printable(&error.to_string()),
    }

    // Any text can be a map key or an item's name, and so end up in a report's path.
    let item = Segment::Item(vec![("name".to_owned(), text.to_owned())]);
    let path: Path = [Segment::Field(text.to_owned().into()), item].into_iter().collect();
    assert_round_trip(&path);
    let object = json!({text: [{"name": text}, {"name": format!("{text}x")}]});
    let selected: Vec<_> = path.select(&object).into_iter().map(|(_, value)| value).collect();
    assert_eq!(selected, [&object[text][0]]);
});
