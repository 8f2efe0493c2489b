//! What a finding says about its writer, and what it advises.

use permadiff_loops::{Cause, Finding};
use serde_json::{Value, json};

use crate::audit::{lines, update};
use crate::support::*;

#[track_caller]
fn flipping(a: Value, b: Value) -> Finding {
    let widget = |value: &Value| {
        let spec =
            if value.is_null() { json!({"size": 1}) } else { json!({"size": 1, "value": value}) };
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": spec})
    };
    only(watch([&a, &b, &a, &b].map(widget)))
}

#[test]
fn a_shuffle_inside_a_string_is_a_reorder_and_names_its_mode() {
    for (a, b, mode) in [
        (json!("[a]\nx=1\ny=2\n[b]\nz=3\n"), json!("[a]\ny=2\nx=1\n[b]\nz=3\n"), "ini"),
        (json!("--gates=A=true,B=false"), json!("--gates=B=false,A=true"), "comma-set"),
        (json!(["-v", "--peers=a,b"]), json!(["-v", "--peers=b,a"]), "comma-set"),
        (json!(r#"{"ips":["a","b"]}"#), json!(r#"{"ips":["b","a"]}"#), "json-unordered"),
    ] {
        let finding = flipping(a, b);
        assert_eq!(finding.cause(), Cause::Reorder, "{finding:?}");
        assert!(finding.stopgaps().concat().contains(&format!("mode `{mode}`")), "{finding:?}");
    }
    for (a, b) in [("-Xms1g -Dx=1", "-Dx=1 -Xms1g"), ("a:\n - x\n - y\n", "a:\n - y\n - x\n")] {
        let finding = flipping(json!(a), json!(b));
        assert_eq!(finding.cause(), Cause::Reorder, "{a}");
        assert!(!finding.stopgaps().concat().contains("mode `"), "{a}");
    }
    assert!(flipping(json!(false), Value::Null).stopgaps().concat().contains("`zero-is-absent`"));
}

#[test]
fn the_same_words_with_another_meaning_are_no_reorder() {
    for (a, b) in [
        ("[a]\nx=1\n[b]\ny=2\n", "[a]\n[b]\nx=1\ny=2\n"),
        ("x = 1\ny = 2\n", "x = 2\ny = 1\n"),
        ("a:\n  x: 1\nb:\n  x: 2\n", "a:\n  x: 2\nb:\n  x: 1\n"),
        ("--min 1 --max 2", "--min 2 --max 1"),
        (r#"[{"a": 1, "b": 2}]"#, r#"[{"a": 2, "b": 1}]"#),
    ] {
        assert_eq!(flipping(json!(a), json!(b)).cause(), Cause::Unknown, "{a}");
    }
}

#[test]
fn the_spelling_to_write_is_the_one_that_survives_a_round_trip() {
    for (typed, lasting) in
        [("1.5Gi", "1536Mi"), ("0.5", "500m"), ("1000m", "1"), ("1h", "1h0m0s"), ("90s", "1m30s")]
    {
        for (a, b) in [(typed, lasting), (lasting, typed)] {
            let advice = flipping(json!(a), json!(b)).stopgaps().remove(0);
            assert!(advice.starts_with(&format!("Write `{lasting}`")), "{advice}");
        }
    }
}

#[test]
fn a_reorder_names_the_owner_of_the_list() {
    let fields = json!({"f:spec": {"f:template": {"f:spec": {"f:containers": {
        r#"k:{"name":"app"}"#: {"f:env": {r#"k:{"name":"A"}"#: {}, r#"k:{"name":"B"}"#: {}}},
    }}}}});
    let finding = only(watch(["AB", "BA", "AB", "BA"].map(|order| {
        let web = owned_by(workload("Deployment", env(order)), "operator", 0, fields.clone());
        owned_by(web, "autoscaler", 0, json!({"f:spec": {"f:replicas": {}}}))
    })));
    assert_eq!(finding.writers(), ["operator"]);
    assert!(finding.evidence()[0].contains("managedFields"));
}

#[test]
fn only_a_watch_advises_explain() {
    let versions = ["red", "blue", "red", "blue"]
        .map(|colour| workload("StatefulSet", json!({"workingDir": colour})));
    let events = versions.iter().enumerate().map(|(at, set)| update(at, set.clone(), at + 1));
    let advises = |found| only(found).stopgaps().concat().contains("permadiff explain");
    assert!(!advises(explain(lines(events))));
    assert!(advises(watch(versions)));
}
