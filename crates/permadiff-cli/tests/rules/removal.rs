//! Carries out exported paths with the real jq and a JSON Pointer library, as the other tools do.

use std::process::Command;

use jsonptr::Pointer;
use permadiff::Path;
use serde_json::{Value, json};

use crate::support::{self, AWKWARD_KEYS, PAIR, Sandbox, items, widget};

fn remove_pointers(object: &mut Value, pointers: &Value) {
    for pointer in items(pointers).iter().filter_map(Value::as_str) {
        Pointer::parse(pointer).expect("a valid pointer").delete(object);
    }
}

/// What Argo CD compares, after its pointers and then its jq paths.
fn after_argocd(sandbox: &Sandbox, export: &str, object: &Value) -> Value {
    let mut object = object.clone();
    for entry in items(&support::parse(export)["spec"]["ignoreDifferences"]) {
        remove_pointers(&mut object, &entry["jsonPointers"]);
        let paths = items(&entry["jqPathExpressions"]).iter().filter_map(Value::as_str);
        let program: String = paths.map(|path| format!(" | del({path})")).collect();
        sandbox.write("object.json", object.to_string());
        let output = Command::new("jq")
            .arg(format!(".{program}"))
            .arg(sandbox.path().join("object.json"))
            .output();
        let output = output.expect("jq is installed; see scripts/install-tools");
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        object = serde_json::from_slice(&output.stdout).expect("one JSON value");
    }
    object
}

fn after_flux(export: &str, object: &Value) -> Value {
    let mut object = object.clone();
    for entry in items(&support::parse(export)["spec"]["driftDetection"]["ignore"]) {
        remove_pointers(&mut object, &entry["paths"]);
    }
    object
}

fn sample() -> Value {
    let map: serde_json::Map<_, _> =
        AWKWARD_KEYS.iter().map(|key| ((*key).to_owned(), json!(1))).collect();
    let named: Value = AWKWARD_KEYS.iter().map(|key| json!({"name": key, "x": 1})).collect();
    widget(
        "w",
        json!({
            "map": map, "named": named, "letters": ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"],
            "ports": [{"port": 53, "protocol": "TCP"}, {"port": 53, "protocol": "UDP"}, {"port": "53"}, {"port": 80}],
            "claims": [{"metadata": {"name": "data"}, "x": 1}, {"metadata": {"name": "wal"}, "x": 1}, {"metadata.name": "data"}],
            "mixed": [1, null, "x", [{"x": 1}], {"x": {"x": 1}, "y": {"x": [1]}}, {"name": "a-b-c", "y": 2}],
        }),
    )
}

/// Sets of paths, each to go into one rule.
fn path_sets() -> Vec<Vec<String>> {
    let mut sets: Vec<Vec<String>> = [
        &["spec.letters[1]", "spec.letters[2]", "spec.letters[10]"][..],
        &["spec.named[0]", "spec.named[1].x", "spec.named[name=no]"],
        &["spec.ports[port=53,protocol=UDP]"],
        &["spec.ports[port=53].protocol", "spec.ports[port=8*]"],
        &["spec.claims[metadata.name=data]"],
        &[
            "spec.map[\"example.com/*\"]",
            "spec.map[\"*slash\"]",
            "spec.map[\"l*b*k\"]",
            "spec.map[\"\\\\(*)\"]",
        ],
        &["spec.mixed[*].x.x", "spec.mixed[*][0].x", "spec.mixed[name=a*c].y"],
        &["spec.*[*].x"],
        &["spec.map[*]", "spec.letters[*]"],
        &["**.x"],
        &["spec.**[name=no].x", "spec.ports.**"],
    ]
    .map(|set| set.iter().map(|path| (*path).to_owned()).collect())
    .into();
    for key in AWKWARD_KEYS {
        let quoted = Value::from(key).to_string().replace('*', "\\*");
        sets.push(vec![format!("spec.map[{quoted}]"), format!("spec.named[name={quoted}].x")]);
        sets.push(vec![format!("spec.m*[{quoted}]")]);
    }
    sets
}

/// The object without the places that permadiff's own matching finds.
fn without(paths: &[String], object: &Value) -> Value {
    fn sweep(value: &mut Value, mark: &Value) {
        if let Some(map) = value.as_object_mut() {
            map.retain(|_, child| child != mark);
            map.values_mut().for_each(|child| sweep(child, mark));
        } else if let Some(list) = value.as_array_mut() {
            list.retain(|child| child != mark);
            list.iter_mut().for_each(|child| sweep(child, mark));
        }
    }
    let (mut marked, mark) = (object.clone(), json!("(removed)"));
    for (pointer, _) in
        paths.iter().flat_map(|path| path.parse::<Path>().expect("a path").select(object))
    {
        marked.pointer_mut(&pointer).into_iter().for_each(|place| *place = mark.clone());
    }
    sweep(&mut marked, &mark);
    assert_ne!(&marked, object, "{paths:?} name nothing");
    marked
}

#[test]
#[ignore = "needs jq: run scripts/test"]
fn argocd_paths_remove_just_what_the_rule_names() {
    let sandbox = Sandbox::new();
    for paths in path_sets() {
        sandbox.write_rules(&json!([{"ignore": paths}]));
        let export = sandbox.succeed("rules export --to argocd rules.yaml").stdout;
        assert_eq!(
            after_argocd(&sandbox, &export, &sample()),
            without(&paths, &sample()),
            "{export}"
        );
    }
}

#[test]
fn flux_pointers_remove_just_what_the_rule_names() {
    let sandbox = Sandbox::with_pair(&sample(), &sample());
    for paths in path_sets() {
        sandbox.write_rules(&json!([{"ignore": paths}]));
        let export = sandbox.succeed(&format!("rules export --to flux rules.yaml {PAIR}")).stdout;
        assert_eq!(after_flux(&export, &sample()), without(&paths, &sample()), "{export}");
    }
}

#[test]
#[ignore = "needs jq: run scripts/test"]
fn globs_and_labels_in_match_limit_an_argocd_path() {
    let sandbox = Sandbox::new();
    sandbox.write_rules(&json!([{"match": {"name": "pg-*", "labels": {"example.com/tier": "db"}}, "ignore": ["spec.x"]}]));
    let export = sandbox.succeed("rules export --to argocd rules.yaml").stdout;
    for (name, tier, is_removed) in
        [("pg-a", "db", true), ("web", "db", false), ("pg-a", "web", false)]
    {
        let mut object = widget(name, json!({"x": 1}));
        object["metadata"]["labels"] = json!({"example.com/tier": tier});
        assert_eq!(
            after_argocd(&sandbox, &export, &object)["spec"]["x"].is_null(),
            is_removed,
            "{name} {tier}"
        );
    }
}

#[test]
#[ignore = "needs jq: run scripts/test"]
fn a_port_without_a_protocol_counts_as_tcp() {
    let sandbox = Sandbox::new();
    sandbox.write_rules(&json!([{"ignore": ["spec.ports[port=53,protocol=TCP]"]}]));
    let export = sandbox.succeed("rules export --to argocd rules.yaml").stdout;
    let udp = json!({"port": 53, "protocol": "UDP"});
    let object = widget("w", json!({"ports": [{"port": 53}, udp]}));
    assert_eq!(after_argocd(&sandbox, &export, &object)["spec"]["ports"], json!([udp]));
}

#[test]
#[ignore = "needs jq: run scripts/test"]
fn defaults_and_spellings_vanish_for_argocd_but_edits_do_not() {
    for (case, field) in
        [("route-schema-defaults", "**.weight"), ("quantities-in-custom-resource", "**.memory")]
    {
        let (sandbox, flags) = Sandbox::with_case(case);
        let export = sandbox.succeed(&format!("rules export --to argocd {flags}"));
        assert!(!export.stderr.contains("hides more"), "{case}: {}", export.stderr);
        let spec = |object: &Value| after_argocd(&sandbox, &export.stdout, object)["spec"].take();
        let (desired, mut live) = (sandbox.read("desired.yaml"), sandbox.read("live.yaml"));
        assert_ne!(desired["spec"], live["spec"]);
        assert_eq!(spec(&desired), spec(&live), "{}", export.stdout);

        let (pointer, _) = field.parse::<Path>().unwrap().select(&live).remove(0);
        *live.pointer_mut(&pointer).unwrap() = 7.into();
        assert_ne!(spec(&desired), spec(&live), "{}", export.stdout);
    }
}
