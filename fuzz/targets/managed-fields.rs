//! No managedFields can hide an edited value, or keep a write from converging.
//!
//! Each line of the input is one manager's `fieldsV1`, or else a whole entry.

#![no_main]

use libfuzzer_sys::fuzz_target;
use permadiff::Comparer;
use permadiff_fuzz::{
    DESIRED, LIVE, OWNER, assert_converges, assert_printable, owner, sees_the_image,
};
use serde_json::{Value, json};

const MANAGERS: [&str; 3] = [OWNER, "kubectl-edit", "controller"];

fuzz_target!(|text: &str| {
    let entries: Vec<Value> = text.lines().zip(MANAGERS).filter_map(entry).collect();
    if entries.is_empty() {
        return;
    }
    let mut live = LIVE.clone();
    live["metadata"]["managedFields"] = entries.into();

    let as_evident_owner = Comparer::new().compare_values(&DESIRED, &live).expect("a valid pair");
    for report in [as_evident_owner, assert_converges(&owner(), &live)] {
        assert!(sees_the_image(&report), "{report}");
        assert_printable(&report.to_string());
    }
});

fn entry((line, manager): (&str, &str)) -> Option<Value> {
    let value: Value = serde_json::from_str(line).ok()?;
    Some(match value.get("manager") {
        Some(_) => value,
        None => json!({"manager": manager, "operation": "Update", "fieldsV1": value}),
    })
}
