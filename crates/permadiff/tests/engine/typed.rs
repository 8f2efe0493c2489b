//! `compare` converts only parts of a typed object, and must report as if it had converted all.

use std::fs;

use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::Service};
use permadiff::Comparer;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::to_raw_value;

use crate::support::*;

fn assert_same_report(desired: &Value, live: &impl Serialize) {
    let whole = serde_json::to_value(live).unwrap();
    for comparer in [owner(), Comparer::new()] {
        assert_eq!(comparer.compare(desired, live), comparer.compare_values(desired, &whole));
    }
}

fn assert_same_report_as<K: Serialize + DeserializeOwned>(desired: &Value, live: &Value) {
    assert_same_report(desired, &K::deserialize(live).unwrap());
}

#[test]
fn the_commands_cases_have_the_same_report() {
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/../permadiff-cli/tests/cases");
    let mut with_managers = 0;
    for case in fs::read_dir(cases).unwrap().map(|entry| entry.unwrap().path()) {
        let read = |name| fs::read_to_string(case.join(name)).map(|text| yaml(&text));
        let (Ok(desired), Ok(live)) = (read("desired.yaml"), read("live.yaml")) else { continue };
        assert_same_report(&desired, &live);
        match live["kind"].as_str() {
            Some("StatefulSet") => assert_same_report_as::<StatefulSet>(&desired, &live),
            Some("Service") => assert_same_report_as::<Service>(&desired, &live),
            _ => {}
        }
        with_managers += usize::from(live["metadata"]["managedFields"].is_array());
    }
    assert!(with_managers >= 30, "only {with_managers} cases have managedFields");
}

#[test]
fn unusual_forms_have_the_same_report() {
    let desired = settings("");
    let live = held(held(settings("a: '1', b: '2'"), "other", "f:data/f:a"), "owner", "f:data/f:b");
    assert_eq!(changes(&owner().compare(&desired, &live).unwrap()), ["data.b"]);
    assert_same_report(&desired, &to_raw_value(&live).unwrap());
    assert_same_report(&desired, &None::<Value>);
    assert_same_report(&desired, &"text");
    for odd in [Value::Null, 7.into(), r#"{"f:data":{"f:a":{}}}"#.into(), yaml("[]")] {
        let mut live = live.clone();
        live["metadata"]["managedFields"][0]["fieldsV1"] = odd;
        assert_same_report(&desired, &live);
    }
}
