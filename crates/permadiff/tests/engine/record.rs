//! The record annotation.

use permadiff::{Comparer, Verdict};
use serde_json::{Value, json};

use crate::support::*;

const KEY: &str = "permadiff/record.owner";
const VERSION_1: &str = include_str!("fixtures/record-v1.json");

pub fn stateful_set() -> Value {
    yaml(include_str!("fixtures/statefulset.yaml"))
}

pub fn round_cpu(object: &mut Value) {
    object["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] =
        "250m".into();
}

fn with_record(mut live: Value, text: &str) -> Value {
    live["metadata"]["annotations"][KEY] = text.into();
    live
}

/// Clusters hold records like this one. It must never be edited to make a test pass.
#[test]
fn version_1_of_the_record_opens_whole() {
    let mut live = with_record(stateful_set(), VERSION_1);
    round_cpu(&mut live);
    live["spec"]["template"]["spec"]["tolerations"]
        .as_array_mut()
        .unwrap()
        .push(yaml("key: injected"));
    assert_eq!(
        diff(&stateful_set(), &live),
        ["containers[name=postgres].resources.requests.cpu: admission", "tolerations[1]: foreign"]
    );

    let nothing = owner().compare_values(&object("apps/v1", "StatefulSet", ""), &live).unwrap();
    let foreign: Vec<_> =
        findings(&nothing).into_iter().filter(|finding| finding.ends_with("foreign")).collect();
    assert_eq!(foreign, ["tolerations[1]: foreign"]);
}

#[test]
fn a_typical_record_is_small_and_holds_no_values() {
    let stored = crate::sync::create_under(&stateful_set(), round_cpu);
    let record = stored["metadata"]["annotations"][KEY].as_str().unwrap();
    assert_eq!(record.replace(r#","kept":[],"altered":[]"#, ""), VERSION_1.trim_end());
    assert!(record.len() < 2048, "{} bytes", record.len());
    assert!(["orders", "postgres", "250m", "pool"].iter().all(|value| !record.contains(value)));
}

#[test]
fn a_damaged_or_newer_record_is_reported_and_is_no_evidence() {
    let deep = format!(r#"{{"v":1,"set":"{}{}"}}"#, "{a".repeat(5000), "}".repeat(5000));
    let deep_list =
        format!(r#"{{"v":1,"set":"{{a{}{}}}"}}"#, "[AAAAAAAA".repeat(5000), "]".repeat(5000));
    for (text, fault) in [
        ("", "is damaged"),
        (r#"{"v":1}"#, "is damaged"),
        (r#"{"v":0,"set":"{}"}"#, "is damaged"),
        (r#"{"v":1,"set":""}"#, "is damaged"),
        (r#"{"v":1,"set":"{data{b}"}"#, "is damaged"),
        (r#"{"v":1,"set":"{data{b}}x"}"#, "is damaged"),
        (r#"{"v":1,"set":"{data{,b}}"}"#, "is damaged"),
        (r#"{"v":1,"set":"{a(short)}"}"#, "is damaged"),
        (r#"{"v":1,"set":"{}","admitted":["AAAA:AAAA:*"]}"#, "is damaged"),
        (&deep, "is damaged"),
        (&deep_list, "is damaged"),
        (r#"{"v":2,"set":{"data":1}}"#, "has version 2"),
    ] {
        let report = owner()
            .compare_values(&settings("a: x"), &with_record(settings("a: x, b: x"), text))
            .unwrap();
        assert_eq!(
            (report.verdict(), report.removals_checked()),
            (Verdict::InSync, false),
            "{text}"
        );
        assert!(report.notes()[0].contains(fault) && report.notes()[0].contains(KEY), "{report}");
    }
}

#[test]
fn any_key_survives_the_record() {
    let live = custom("'': 1, '~.': 1, '{a,b}[c](d)?': 1, é: 1");
    assert_eq!(
        edit(&custom("z: null"), &live)
            .iter()
            .filter(|finding| finding.ends_with("update"))
            .count(),
        4
    );
}

#[test]
fn every_manager_gets_a_valid_annotation_of_its_own() {
    let key = |manager: &str| {
        let plan =
            Comparer::new().field_manager(manager).plan(&settings(""), &Value::Null).unwrap();
        plan.merged()["metadata"]["annotations"].as_object().unwrap().keys().next().unwrap().clone()
    };
    assert_eq!(key("my_op.v1-a"), "permadiff/record.my_op.v1-a");
    // Stored records stand under this key, so the way it is made must never change.
    assert_eq!(
        key(&"m".repeat(57)),
        format!("permadiff/record.{}-bab167b7282dd67b", "m".repeat(39))
    );
    let keys = ["a/b", "a b", "ab-", &"m".repeat(57), &"m".repeat(128)].map(key);
    for (position, key) in keys.iter().enumerate() {
        let name = key.strip_prefix("permadiff/").unwrap();
        assert!(name.len() <= 63 && !name.contains(['/', ' ']) && !name.ends_with('-'), "{key}");
        assert!(!keys[..position].contains(key));
    }
}

#[test]
fn a_record_too_large_to_store_takes_the_old_one_away() {
    let keys: Vec<String> = (0..1200).map(|n| format!("{n:k>60}: x")).collect();
    let live = recording(&settings("a: x"), settings("a: x"));
    let plan = owner().plan(&settings(&keys.join(",")), &live).unwrap();
    assert_eq!(operations(&plan, &live).len(), 1201);
    assert_eq!((plan.record(), plan.merged()["metadata"]["annotations"].get(KEY)), ("", None));
}

#[test]
fn a_patch_leaves_a_record_alone_that_is_still_right() {
    let live = recording(&settings("a: x"), settings("a: x"));
    let plan = owner().plan(&settings("a: z"), &live).unwrap();
    assert_eq!(plan.patch(), &json!([{"op": "replace", "path": "/data/a", "value": "z"}]));
}

#[test]
fn the_record_of_a_very_deep_object_can_be_read_again() {
    let mut deep = custom("");
    deep["spec"] = (0..110).fold(json!(1), |below, _| json!({"a": below}));
    let report = owner().compare_values(&deep, &recording(&deep, deep.clone())).unwrap();
    assert_eq!((report.removals_checked(), report.notes()), (true, &[][..]));
}

#[test]
fn where_a_record_cannot_tell_managed_fields_decide() {
    let verdict = |set: &str, desired: Value, live: Value, place: &str| {
        let live =
            with_record(held(live, "owner", place), &json!({"v": 1, "set": set}).to_string());
        owner().compare_values(&desired, &live).unwrap().verdict()
    };
    let of_an_item = |set| {
        let [desired, live] = ["[]", "[{key: b}]"].map(|list| pod(&format!("tolerations: {list}")));
        verdict(set, desired, live, "POD/f:tolerations")
    };
    assert_eq!((of_an_item("{spec?}"), of_an_item("{spec}")), (Verdict::Roll, Verdict::InSync));

    // The writer had a CRD that gives the list keys, and this reader has none.
    let (desired, live) = (custom("members: [{id: 1}]"), custom("members: [{id: 1}, {id: 2}]"));
    let place = r#"f:spec/f:members/k:{"id":2}/."#;
    assert_eq!(verdict("{spec{members[AAAAAAAA]}}", desired, live, place), Verdict::Update);
}

#[test]
fn an_items_hash_leaves_out_defaults_and_nothing_else() {
    let record = |fields: &str| {
        let spec = format!("spec: {{ingress: [{{ports: [{{port: 53, {fields}}}]}}]}}");
        let policy = object("networking.k8s.io/v1", "NetworkPolicy", &spec);
        owner().plan(&policy, &Value::Null).unwrap().record().to_owned()
    };
    assert_eq!(record("protocol: TCP"), record(""));
    assert_ne!(record("protocol: UDP"), record(""));
}

#[test]
fn the_proxys_annotation_is_never_a_removal() {
    let mut live = held(settings(""), "owner", "f:metadata/f:annotations/f:permadiff|echo");
    live["metadata"]["annotations"]["permadiff/echo"] = "{}".into();
    assert_eq!(diff(&settings(""), &live), NONE);
}
