//! The JSON Schema for editors must agree with the parser.

use std::collections::BTreeSet;
use std::process::Command;

use permadiff::Rules;
use serde_json::{Value, json};

use crate::support::{self, Sandbox, items, rule_file};

const SCHEMA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../schemas/rules.schema.json");

fn schema() -> Value {
    support::parse(&std::fs::read_to_string(SCHEMA).expect("the schema"))
}

fn modes(schema: &Value) -> Vec<&str> {
    items(&schema["definitions"]["mode"]["anyOf"])
        .iter()
        .filter_map(|mode| mode["const"].as_str())
        .collect()
}

/// For a name that is like no other, the parser lists all that it knows.
#[test]
fn both_know_the_same_keys_and_modes() {
    let schema = schema();
    let keys = |node: &Value| {
        node["properties"].as_object().unwrap().keys().cloned().collect::<BTreeSet<_>>()
    };
    for (in_schema, file) in [
        (keys(&schema), json!({"apiVersion": "permadiff/v1", "kind": "Rules", "zzzzzz": 1})),
        (keys(&schema["definitions"]["rule"]), rule_file(&json!([{"zzzzzz": 1}]))),
        (
            keys(&schema["definitions"]["match"]),
            rule_file(&json!([{"ignore": [], "match": {"zzzzzz": 1}}])),
        ),
        (
            modes(&schema).into_iter().map(str::to_owned).collect(),
            rule_file(&json!([{"compare": {"a": "zzzzzz"}}])),
        ),
    ] {
        let message = Rules::parse(&file.to_string(), "file").unwrap_err().to_string();
        let (_, listed) = message.rsplit_once(": ").unwrap();
        assert_eq!(
            listed.split(", ").map(str::to_owned).collect::<BTreeSet<_>>(),
            in_schema,
            "{message}"
        );
    }
}

#[test]
#[ignore = "needs check-jsonschema: run scripts/test"]
fn both_accept_and_refuse_the_same_files() {
    let whole = rule_file(&json!([{
        "match": {"group": "apps", "kind": "*", "namespace": "db", "name": "pg", "labels": {"tier": "db"}},
        "ignore": ["spec.a"], "compare": {"spec.b": "core/v1/PodSpec"}, "enforce": ["spec.c"],
        "ignoreManagers": ["vpa"], "revertManagers": ["kubectl-*"], "reason": "Why.",
    }]));
    let mut files = variants(&whole);
    files.extend(modes(&schema()).iter().map(|mode| rule_file(&json!([{"compare": {"a": mode}}]))));
    files.extend([
        whole,
        rule_file(&json!([{"reason": "No verb."}])),
        rule_file(&json!([{"compare": {"/a": "json"}}])),
    ]);

    let sandbox = Sandbox::new();
    let names: Vec<String> = (0..files.len()).map(|number| format!("{number}.json")).collect();
    for (name, file) in names.iter().zip(&files) {
        sandbox.write(name, file.to_string());
    }
    let mut validator = Command::new("check-jsonschema");
    validator.args(["--schemafile", SCHEMA, "-o", "json"]).args(&names).current_dir(sandbox.path());
    let output =
        validator.output().expect("check-jsonschema is installed; see scripts/install-tools");
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();

    for (name, file) in names.iter().zip(&files) {
        let is_valid = !items(&result["errors"]).iter().any(|error| error["filename"] == **name);
        assert_eq!(is_valid, Rules::parse(&file.to_string(), name).is_ok(), "{file}");
    }
}

/// Every way to replace, remove or add one thing somewhere inside `value`.
fn variants(value: &Value) -> Vec<Value> {
    let replacements = |old: &Value| {
        let others = [
            json!(null),
            json!(1),
            json!(true),
            json!(""),
            json!("word"),
            json!("/a"),
            json!([]),
            json!({}),
        ];
        others.into_iter().chain(variants(old))
    };
    let mut found = Vec::new();
    let mut edit = |change: &dyn Fn(&mut Value)| {
        let mut copy = value.clone();
        change(&mut copy);
        found.push(copy);
    };
    for (key, old) in value.as_object().into_iter().flatten() {
        replacements(old).for_each(|new| edit(&|copy| copy[key] = new.clone()));
        edit(&|copy| drop(copy.as_object_mut().map(|map| map.remove(key))));
    }
    for (index, old) in items(value).iter().enumerate() {
        replacements(old).for_each(|new| edit(&|copy| copy[index] = new.clone()));
    }
    if value.is_object() {
        edit(&|copy| copy["extra"] = "word".into());
    }
    found
}
