//! A text is refused with its place, or gives values that read back the same from JSON and YAML.

#![no_main]

use libfuzzer_sys::fuzz_target;
use permadiff::yaml::{self, Document};
use permadiff_fuzz::{assert_printable, most_lines};
use serde_json::Value;

/// Aliases can copy far more than this; reading that back would only slow the fuzzer down.
const LONGEST_READ_BACK: usize = 16 << 10;

fuzz_target!(|text: &str| {
    check(text);
    if !text.contains('\n') {
        // Most short inputs then reach the scalar rules, both as a key and as a value.
        check(&format!("{text}: {text}"));
    }
});

fn check(text: &str) {
    let lines = 1..=most_lines(text);
    let documents = match yaml::parse(text) {
        Ok(documents) => documents,
        Err(error) => {
            assert!(lines.contains(&error.line()) && error.column() >= 1, "{error:?}");
            return assert_printable(&error.to_string());
        }
    };
    for document in &documents {
        assert!(lines.contains(&document.line()));
        for (pointer, line) in document.duplicate_keys() {
            assert!(lines.contains(line) && lines.contains(&document.line_of(pointer)));
        }
        assert_reads_back(document.value());
    }
    if documents.iter().all(|document| document.value().get("items").is_none()) {
        let mut streamed = Vec::new();
        yaml::for_each_object(text, |object| streamed.push(object.into_value()))
            .expect("what parses can be streamed");
        assert!(streamed.iter().eq(documents.iter().map(Document::value)));
    }
}

/// A leading comment sends the same JSON through the YAML parser.
fn assert_reads_back(value: &Value) {
    let json = format!("[{value}]");
    if json.len() > LONGEST_READ_BACK || json.matches(['[', '{']).count() > 100 {
        return;
    }
    let read = |text: &str| yaml::parse(text).map(|mut all| all.remove(0).into_value()[0].take());
    assert_eq!(read(&json).as_ref(), Ok(value), "as JSON");
    // YAML takes only printable characters unescaped, and keys of up to 1,024.
    if json.len() <= 1024 && json.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        assert_eq!(read(&format!("# YAML\n{json}")).as_ref(), Ok(value), "as YAML");
    }
}
