//! The checksum by which pods restart when their ConfigMap changes.

use serde_json::Value;

use crate::support::*;

fn sum(fields: &str) -> String {
    owner().checksum(&object("v1", "ConfigMap", fields)).unwrap()
}

fn sum_under(rule: &str, text: &str) -> String {
    let mut config = settings("");
    config["data"]["file"] = text.into();
    owner().rules(rules(rule)).checksum(&config).unwrap()
}

#[test]
fn only_what_a_pod_reads_counts() {
    let plain = sum("data: {a: hi, b: ''}");
    for same in [
        "data: {b: null, a: hi}, binaryData: {}",
        "data: {b: ''}, binaryData: {a: \"aG\\nk=\"}",
        "data: {a: hi, b: ''}, immutable: true, metadata: {labels: {version: '2'}}",
    ] {
        assert_eq!(sum(same), plain, "{same}");
    }
    for other in
        ["data: {a: hi}", "data: {a: '', b: hi}", "data: {a: 'hi ', b: ''}", "data: {a: h, b: i}"]
    {
        assert_ne!(sum(other), plain, "{other}");
    }
}

#[test]
fn files_are_summed_as_rules_compare_them() {
    for (mode, text, same, other) in [
        ("json", r#"{"a":1,"b":[1,2]}"#, r#"{"b": [1, 2], "a": 1.0}"#, r#"{"a":1,"b":[2,1]}"#),
        ("json-unordered", "[1,2]", "[2, 1]", "[1,2,2]"),
        ("yaml", "a: 1\nb: x", "# A comment\n{b: 'x', a: 1}", "a: '1'\nb: x"),
        ("ini", "[s]\na=1\nb=2", "[s]\nb = 2\na = 1", "a=1\n[s]\nb=2"),
        ("comma-set", "a,b", "b, a", "a"),
        ("duration", "90s", "1m30s", "91s"),
        ("quantity", "0.5Gi", "512Mi", "500Mi"),
        ("json", "{broken", "{broken", "{ broken"),
    ] {
        let rule = format!("compare: {{data.file: {mode}}}");
        assert_eq!(sum_under(&rule, text), sum_under(&rule, same), "{mode}");
        assert_ne!(sum_under(&rule, text), sum_under(&rule, other), "{mode}");
    }
    assert_eq!(sum_under("ignore: [data.file]", "now"), sum("data: {}"));
}

/// Another sum for the same files would restart every pod when an operator upgrades permadiff.
#[test]
fn the_sums_never_change() {
    let mut sums = vec![sum("data: {a: hi, b: ''}")];
    for (mode, text) in [
        ("json", r#"{"a": [1.5, "é"]}"#),
        ("json-unordered", "[2, 1]"),
        ("yaml", "a: 1"),
        ("ini", "[s]\na=1"),
        ("comma-set", "b,a"),
        ("duration", "90s"),
        ("quantity", "0.5Gi"),
    ] {
        sums.push(sum_under(&format!("compare: {{data.file: {mode}}}"), text));
    }
    assert_eq!(sums.join(" "), include_str!("fixtures/checksums.txt").trim());
}

#[test]
fn anything_but_a_config_map_is_refused() {
    for (config, cause) in [
        (object("v1", "Secret", "stringData: {pin: '1234'}"), "guessed"),
        (service(""), "not a Service"),
        (settings("port: 5432"), "`port` in data"),
        (object("v1", "ConfigMap", "binaryData: {a: '!'}"), "`a` in binaryData"),
        (Value::Null, "not an object"),
    ] {
        let error = owner().checksum(&config).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
