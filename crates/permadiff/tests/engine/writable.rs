//! Nothing is written that the author of a manifest cannot have meant.

use permadiff::Comparer;
use permadiff::sync::{Options, Session};
use serde_json::Value;

use crate::support::*;

/// The message with which both ways to write refuse `desired`.
fn refusal(comparer: &Comparer, desired: &Value) -> Option<String> {
    let planned = comparer.plan(desired, &Value::Null).err();
    assert_eq!(planned, Session::new(comparer, desired.clone(), Options::default()).err());
    planned.map(|error| error.to_string())
}

fn secret(fields: &str) -> Value {
    object("v1", "Secret", fields)
}

#[test]
fn a_number_or_boolean_for_text_is_refused() {
    for (desired, pointer) in [
        (secret("stringData: {a: 01234567}"), "/stringData/a"),
        (secret("data: {a: 1234}"), "/data/a"),
        (settings("debug: off"), "/data/debug"),
        (container("args: [a, 1.10]"), "/spec/template/spec/containers/0/args/1"),
        (container("env: [{name: A, value: no}]"), "/spec/template/spec/containers/0/env/0/value"),
        (
            object("example.com/v1", "Thing", "metadata: {labels: {a/b: 1}}"),
            "/metadata/labels/a~1b",
        ),
    ] {
        let error = owner().check_types(&desired).unwrap_err();
        assert_eq!(error.pointer(), pointer);
        assert!(error.to_string().ends_with("it must be text; put it in quotes"), "{error}");
        assert_eq!(refusal(&owner(), &desired), Some(error.to_string()));
    }
    let numbers =
        container("resources: {limits: {cpu: 1}}, livenessProbe: {tcpSocket: {port: 80}}");
    assert_eq!(refusal(&owner(), &numbers), None);
}

#[test]
fn a_number_in_string_data_is_not_taken_for_its_digits() {
    let live = secret("stringData: {a: '1.1'}");
    assert_eq!(diff(&secret("stringData: {a: 1.10}"), &live), ["data.a: update"]);
}

#[test]
fn a_custom_resource_is_held_only_to_what_its_crd_states() {
    let crd = yaml(
        "{spec: {group: example.com, names: {kind: Thing}, versions: [{name: v1, schema: {openAPIV3Schema:
          {properties: {spec: {properties: {version: {type: string}, env: {type: array, items: {properties:
          {name: {type: string}, value: {x-kubernetes-preserve-unknown-fields: true}}}}}}}}}}]}}",
    );
    let comparer = owner().crd(&crd).unwrap();
    let message = refusal(&comparer, &custom("version: 1.10")).unwrap();
    assert!(message.starts_with("spec.version is read as a number"), "{message}");
    assert_eq!(refusal(&comparer, &custom("env: [{name: A, value: 1}]")), None);
    assert_eq!(refusal(&owner(), &custom("version: 1.10, env: [{name: A, value: 1}]")), None);
}

#[test]
fn a_mask_is_never_written() {
    let masks = ["++++++++", "++++++++++++", "++++++++++++++++", "***", "*** (after)", "(hidden)"];
    let secrets = masks.into_iter().flat_map(|mask| {
        ["data", "stringData"].map(|field| secret(&format!("{field}: {{a: '{mask}'}}")))
    });
    let others = [
        secret("metadata: {annotations: {token: ++++++++}}"),
        settings("password: (hidden)"),
        settings("url: 'postgres://app:(hidden)@db'"),
        settings("url: 'postgres://app:(hidden, changed)@db'"),
        settings(r#"app.yaml: "user: app\npassword: (hidden)\n""#),
        settings(r#"app.json: '{"token": "(hidden)"}'"#),
        settings("run.sh: mysql --password (hidden) shop"),
        container("args: [--password=(hidden)]"),
    ];
    for desired in secrets.chain(others) {
        assert!(refusal(&owner(), &desired).unwrap().contains("is a mask"), "{desired}");
    }
    for desired in [
        secret("data: {a: KysrKysrKys=}, stringData: {b: a++++++++}"),
        settings("rule: ++++++++, help: shows dot (hidden) files, app.js: if (hidden) return"),
    ] {
        assert_eq!(refusal(&owner(), &desired), None);
    }
}

#[test]
fn a_masked_value_is_said_to_be_not_comparable() {
    let (masked, real) =
        (secret("data: {a: ++++++++, b: Yg==}"), secret("data: {a: YQ==, b: Yg==}"));
    let notes = |desired, live| {
        let report = owner().compare_values(desired, live).unwrap();
        report
            .notes()
            .iter()
            .filter(|note| note.contains("not comparable"))
            .cloned()
            .collect::<Vec<_>>()
    };
    for (desired, live) in [(&masked, &real), (&real, &masked), (&masked, &masked)] {
        assert!(
            matches!(&notes(desired, live)[..], [note] if note.starts_with("data.a is masked"))
        );
    }
    assert_eq!(notes(&real, &real), NONE);
}
