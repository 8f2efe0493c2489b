//! Whatever else a file holds, a report tells of its changed password and does not show it.

#![no_main]

use libfuzzer_sys::fuzz_target;
use serde_json::json;

fuzz_target!(|text: &str| {
    if text.contains("hunter") {
        return;
    }
    let [desired, live] = ["hunter2", "hunter1"].map(|password| {
        let file = format!("password = {password}\n{text}");
        json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"file": file}})
    });
    let report = permadiff::compare(&desired, &live).expect("a valid pair");
    assert_eq!(report.changes().len(), 1);
    assert!(!json!(report).to_string().contains("hunter"), "{report}");
    let message = permadiff::credential::hide_in_message(&format!("hunter2 {text}"), &[&desired]);
    assert!(!message.contains("hunter"), "{message}");
});
