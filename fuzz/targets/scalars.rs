//! Two texts, one per line, as durations, timestamps, base64, embedded documents and images.
//!
//! Whatever they mean, a write of the first over the second must converge, and only an image may be
//! equal in one direction alone.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use permadiff::{Comparer, Rules};
use permadiff_fuzz::{assert_write_converges, owner};
use serde_json::{Value, json};

static COMPARER: LazyLock<Comparer> = LazyLock::new(|| {
    let modes = "{data.duration: duration, data.json: json, data.yaml: yaml, data.image: image}";
    let rules = format!("{{apiVersion: permadiff/v1, kind: Rules, rules: [{{compare: {modes}}}]}}");
    owner().rules(Rules::parse(&rules, "rules").expect("valid rules"))
});

fuzz_target!(|text: &str| {
    let Some((left, right)) = text.split_once('\n') else { return };
    for object in [settings, lease] {
        let (left, right) = (object(left), object(right));
        assert_eq!(changed_paths(&left, &right), changed_paths(&right, &left));
    }
});

fn changed_paths(desired: &Value, live: &Value) -> Vec<String> {
    let report = assert_write_converges(&COMPARER, desired, live);
    let paths = report.changes().iter().map(|change| change.path().to_string());
    paths.filter(|path| path != "data.image").collect()
}

fn settings(text: &str) -> Value {
    // Empty is absent, and whether absence is a change depends on the direction.
    let text = if text.is_empty() { "-" } else { text };
    let data = json!({"duration": text, "json": text, "yaml": text, "image": text});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data, "binaryData": {"bytes": text}})
}

fn lease(text: &str) -> Value {
    let text = if text.is_empty() { "-" } else { text };
    json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": {"renewTime": text}})
}
