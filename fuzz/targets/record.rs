//! Any text may stand in the record annotation, and any map key must survive being recorded.

#![no_main]

use libfuzzer_sys::fuzz_target;
use permadiff::Segment;
use permadiff_fuzz::{DESIRED, LIVE, OWNER, assert_converges, assert_printable, owner};
use serde_json::{Value, json};

fuzz_target!(|text: &str| {
    read(text);
    // Spares the fuzzer the JSON around the tree of claims.
    read(&json!({"v": 1, "set": text}).to_string());
    assert_remembered(text);
});

fn read(record: &str) {
    let mut live = LIVE.clone();
    live["metadata"]["annotations"][format!("permadiff/record.{OWNER}")] = record.into();
    let report = owner().compare_values(&DESIRED, &live).expect("a bad record is not an error");
    report.notes().iter().for_each(|note| assert_printable(note));
    if report.notes().iter().any(|note| note.contains("it was not used")) {
        assert_eq!(report.changes().len(), 1, "a refused record had an effect: {report}");
    } else {
        assert_converges(&owner(), &live);
    }
}

/// The owner writes a key and then drops it, while someone else adds a similar one.
fn assert_remembered(key: &str) {
    let with = |data: Value| json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data});
    let (kept, foreign) = (format!("{key}kept"), format!("{key}~"));
    let created = owner().plan(&with(json!({key: "1", &kept: "1"})), &Value::Null);
    let mut live = created.expect("a valid object").merged().clone();
    live["data"][foreign] = "1".into();

    let report = owner().compare_values(&with(json!({kept: "1"})), &live).expect("a valid pair");
    let removed: Vec<_> = report.changes().iter().map(|change| change.path().segments()).collect();
    assert_eq!(removed, [["data", key].map(|name| Segment::Field(name.to_owned().into()))]);
}
