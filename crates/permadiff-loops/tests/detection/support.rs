use std::time::SystemTime;

use jiff::Timestamp;
use permadiff_loops::{Detector, Explanation, Finding, LogReader};
use serde_json::{Value, json};

pub fn minute(minute: usize) -> Timestamp {
    Timestamp::from_second(1_780_000_000 + 60 * minute as i64).expect("a time in range")
}

pub fn time(at_minute: usize) -> SystemTime {
    minute(at_minute).into()
}

/// A workload with one container, `app`, that has these fields as well.
pub fn workload(kind: &str, container: Value) -> Value {
    let mut app = json!({"name": "app", "image": "app:1"});
    app.as_object_mut().expect("a map").extend(container.as_object().expect("a map").clone());
    json!({
        "apiVersion": "apps/v1", "kind": kind,
        "metadata": {"name": "db", "namespace": "shop", "uid": "first"},
        "spec": {"replicas": 1, "template": {"spec": {"containers": [app]}}},
    })
}

pub fn env(names: &str) -> Value {
    json!({"env": names.chars().map(|name| json!({"name": name, "value": "1"})).collect::<Value>()})
}

/// Gives `fields` to `manager`, as of that minute.
pub fn owned_by(mut object: Value, manager: &str, at: usize, fields: Value) -> Value {
    let entry = json!({"manager": manager, "operation": "Update", "time": minute(at).to_string(), "fieldsV1": fields});
    let mut entries = object["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
    entries.push(entry);
    object["metadata"]["managedFields"] = entries.into();
    object
}

/// The findings for these versions, a minute apart.
pub fn watch(versions: impl IntoIterator<Item = Value>) -> Vec<Finding> {
    let mut detector = Detector::new();
    for (index, version) in versions.into_iter().enumerate() {
        detector.stored(version, time(index));
    }
    detector.findings()
}

pub fn read(log: impl AsRef<[u8]>) -> Explanation {
    let mut reader = LogReader::new(Detector::new());
    reader.read(log.as_ref()).expect("bytes in memory can be read");
    reader.finish()
}

pub fn explain(log: impl AsRef<[u8]>) -> Vec<Finding> {
    read(log).findings().to_vec()
}

#[track_caller]
pub fn only(findings: Vec<Finding>) -> Finding {
    assert_eq!(findings.len(), 1, "{findings:#?}");
    findings.into_iter().next().expect("one finding")
}

#[track_caller]
pub fn assert_quiet(findings: Vec<Finding>) {
    assert!(findings.is_empty(), "{findings:#?}");
}

/// The cause and the paths, as `cause: path, path`.
pub fn gist(finding: &Finding) -> String {
    let paths: Vec<String> =
        finding.differences().iter().map(|field| field.path().to_string()).collect();
    format!("{}: {}", finding.cause(), paths.join(", "))
}
