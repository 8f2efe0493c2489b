//! Learning from what `watch` and `explain` print.

use serde_json::{Value, json};

use crate::support::{Sandbox, verdicts};

const FLAGS: &str = "--findings findings.json";

fn finding(name: &str, cause: &str, difference: &Value) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "StatefulSet", "namespace": "db", "name": name, "cause": cause,
        "paths": [difference["path"]], "differences": [difference], "writers": ["operator"],
    })
}

fn with_findings(findings: &Value) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_objects("findings.json", findings);
    sandbox
}

#[test]
fn each_cause_gets_the_narrowest_rule_that_its_values_allow() {
    let among = |values: Value| json!({"path": "spec.x", "values": values});
    let between = |path: &str, desired: Value, live: Value| json!({"path": path, "values": [desired, live], "desired": desired, "live": live});
    for (cause, difference, expected) in [
        ("reorder", among(json!([["a", "b"], ["b", "a"]])), Some("spec.x: unordered")),
        ("reorder", among(json!([])), Some("spec.x: unordered")),
        ("reorder", among(json!(["a,b", "b,a"])), Some("spec.x: comma-set")),
        ("reorder", among(json!(["a=1\nb=2", "b=2\na=1"])), Some("spec.x: ini")),
        ("reorder", among(json!(["[1,2]", "[2,1]"])), Some("spec.x: json-unordered")),
        ("reorder", among(json!(["a b", "b a"])), Some("spec.x: ignore")),
        ("fight", among(json!([false, null])), Some("spec.x: zero-is-absent")),
        ("fight", among(json!([true, null])), Some("spec.x: ignore")),
        ("respell", among(json!(["1Gi", "1024Mi", 1_073_741_824])), Some("spec.x: quantity")),
        ("respell", among(json!([null, "TCP"])), None),
        ("fight", among(json!([3, 5])), Some("spec.x: ignore")),
        ("fight", among(json!(["mirror.example/pg:17", "pg:17"])), Some("spec.x: image")),
        ("churn", among(json!(["10:00", "10:01"])), Some("spec.x: ignore")),
        ("admission", between("spec.x", json!("100m"), json!("250m")), Some("spec.x: at-least")),
        (
            "admission",
            between("spec.x[1]", json!(null), json!({"key": "arch"})),
            Some("spec.x[key=arch]: ignore"),
        ),
        (
            "admission",
            between("spec.x[0]", json!(null), json!("NET_RAW")),
            Some("spec.x: superset"),
        ),
        ("admission", between("spec.port", json!(8080), json!(15001)), Some("spec.port: ignore")),
        ("churn", among(json!(["(hidden)", "(hidden)"])), Some("spec.x: ignore")),
        ("no-op", between("spec.x", json!(null), json!(30)), None),
    ] {
        let rules = with_findings(&finding("pg", cause, &difference)).learn(FLAGS);
        assert_eq!(verdicts(&rules), Vec::from_iter(expected), "{cause} {difference}");
    }
}

#[test]
fn repeated_findings_merge_and_are_not_learned_twice() {
    let stamp = json!({"path": "metadata.annotations.stamp", "values": ["1", "2"]});
    let sandbox =
        with_findings(&["pg-a", "pg-b", "pg-a"].map(|name| finding(name, "churn", &stamp)).into());
    assert_eq!(
        sandbox.learn(FLAGS),
        json!([{
            "match": {"group": "apps", "kind": "StatefulSet", "namespace": "db", "name": "pg-*"},
            "ignore": ["metadata.annotations.stamp"],
            "reason": "The value is new at every write; seen in a loop of operator.",
        }])
    );
    assert_eq!(sandbox.learn(&format!("{FLAGS} --rules learned.yaml")), json!([]));
}

#[test]
fn a_line_that_is_no_finding_is_named() {
    let good = finding("pg", "churn", &json!({"path": "spec.x"}));
    for (bad, cause) in [
        (json!({"kind": "Pod"}), "expected a finding"),
        (finding("pg", "churn", &json!({"path": "a["})), "bad path"),
    ] {
        let output = with_findings(&json!([good, bad])).run(&format!("rules learn {FLAGS}"));
        assert_eq!((output.code, output.stdout.as_str()), (2, ""));
        assert!(output.stderr.contains(&format!("findings.json:2: {cause}")), "{}", output.stderr);
    }
}
