//! What one difference between two templates means.

use permadiff::{Comparer, Rules};
use serde_json::{Value, json};

use crate::cluster::{brief, evidence, image, revision, template, workload};

fn cause(comparer: Comparer, [old, new]: [Value; 2]) -> String {
    let objects = [workload("StatefulSet"), revision(1, [0, 0], old), revision(2, [10, 10], new)];
    brief(&evidence(comparer, 0, &objects).explain()).concat().replace("10 ", "")
}

fn marked(map: &str, key: &str, values: [&str; 2]) -> [Value; 2] {
    values.map(|value| {
        let mut template = image("1");
        template["metadata"] = json!({map: {key: value}});
        template
    })
}

fn variable(name: &str, values: [&str; 2]) -> [Value; 2] {
    values.map(|value| template(json!({"env": [{"name": name, "value": value}]})))
}

const TIMES: [&str; 2] = ["2026-03-01T00:00:00Z", "2026-03-01T00:10:00Z"];
const HASHES: [&str; 2] = ["9f86d081884c7d65", "60303ae22b998861"];

#[test]
fn a_label_an_annotation_or_a_variable_is_judged_by_its_name_and_value() {
    for (templates, expected) in [
        (marked("labels", "helm.sh/chart", ["pg-1", "pg-2"]), "version-label!"),
        (marked("labels", "chart", ["pg-1", "pg-2"]), "version-label!"),
        (marked("labels", "tier", ["a", "b"]), "change"),
        (marked("annotations", "config.linkerd.io/proxy-version", ["1", "2"]), "change"),
        (marked("annotations", "checksum/config", HASHES), "config"),
        (marked("annotations", "example.com/secret-version", ["41", "42"]), "config"),
        (marked("annotations", "example.com/git-sha", HASHES), "change"),
        (marked("annotations", "example.com/spec-hash", HASHES), "unknown"),
        (marked("annotations", "example.com/synced", TIMES), "churn!"),
        (marked("annotations", "rollme", ["x7Kq2", "p9Zr4"]), "churn!"),
        (marked("annotations", "example.com/restartedAt", TIMES), "requested"),
        (marked("annotations", "cattle.io/timestamp", TIMES), "requested"),
        (variable("DEPLOYED", TIMES), "churn!"),
        (variable("TENANT", HASHES), "change"),
        (variable("CONFIG_HASH", HASHES), "config"),
        (variable("HEAP", ["1Gi", "1024Mi"]), "change"),
    ] {
        assert_eq!(cause(Comparer::new(), templates.clone()), expected, "{}", templates[1]);
    }
}

#[test]
fn a_label_that_the_program_reads_is_a_change() {
    let templates =
        marked("labels", "app.kubernetes.io/version", ["1", "2"]).map(|mut template| {
            let source =
                json!({"fieldRef": {"fieldPath": "metadata.labels['app.kubernetes.io/version']"}});
            template["spec"]["containers"][0]["env"] =
                json!([{"name": "VERSION", "valueFrom": source}]);
            template
        });
    assert_eq!(cause(Comparer::new(), templates), "change");
}

#[test]
fn an_order_is_needless_only_where_kubernetes_or_a_rule_says_so() {
    let args = [["-a", "-b"], ["-b", "-a"]].map(|args| template(json!({"args": args})));
    let [a, b] = [json!({"name": "A", "value": "1"}), json!({"name": "B", "value": "$(A)"})];
    let dependent = [[&a, &b], [&b, &a]].map(|env| template(json!({"env": env})));
    assert_eq!(cause(Comparer::new(), args.clone()), "change");
    assert_eq!(cause(Comparer::new(), dependent), "change");

    let rules = r#"{apiVersion: permadiff/v1, kind: Rules, rules: [{ignore: ["**.image"], compare: {"**.args": unordered}}]}"#;
    let comparer = Comparer::new().rules(Rules::parse(rules, "rules").unwrap());
    assert_eq!(cause(comparer.clone(), args), "reorder!");
    assert_eq!(cause(comparer, [image("1"), image("2")]), "change");
}

#[test]
fn a_dropped_restart_stamp_is_needless() {
    let [stamped, _] = marked("annotations", "kubectl.kubernetes.io/restartedAt", TIMES);
    assert_eq!(cause(Comparer::new(), [stamped, image("1")]), "fight!");
}

#[test]
fn a_generated_config_map_is_compared_with_the_one_before() {
    let names = ["conf-7h2k9f8b5c", "conf-m4t6d2g9hb"];
    let [old, new] =
        names.map(|name| template(json!({"envFrom": [{"configMapRef": {"name": name}}]})));
    let mut objects =
        vec![workload("StatefulSet"), revision(1, [0, 0], old), revision(2, [10, 10], new)];
    for (name, level) in names.into_iter().zip(["info", "debug"]) {
        objects.push(crate::cluster::object("v1", "ConfigMap", name, 0));
        objects.last_mut().unwrap()["data"] = json!({"level": level});
    }
    let evidence = evidence(Comparer::new(), 0, &objects);
    assert!(evidence.wanted().config_maps && !evidence.wanted().secrets);
    let report = evidence.explain();
    let change = &report.timelines[0].restarts[0].changes[0];
    assert_eq!(brief(&report), ["10 config"]);
    assert_eq!(
        (change.path.to_string(), &change.old),
        ("data.level".to_owned(), &Some(json!("info")))
    );
}
