//! Short ways to write a pair and read its report.

use permadiff::{Comparer, Plan, Report, Rules};
use serde_json::{Value, json};

pub fn yaml(text: &str) -> Value {
    permadiff::yaml::parse(text).unwrap().remove(0).into_value()
}

/// `fields` are top-level fields in YAML's flow style, without the braces.
pub fn object(api_version: &str, kind: &str, fields: &str) -> Value {
    let mut object = yaml(&format!("{{apiVersion: {api_version}, kind: {kind}, {fields}}}"));
    object["metadata"]["name"] = "x".into();
    object
}

pub fn workload(kind: &str, spec: &str, pod: &str) -> Value {
    object("apps/v1", kind, &format!("spec: {{template: {{spec: {{{pod}}}}}, {spec}}}"))
}

pub fn pod(fields: &str) -> Value {
    workload("Deployment", "", fields)
}

pub fn container(fields: &str) -> Value {
    pod(&format!("containers: [{{name: app, {fields}}}]"))
}

pub fn service(spec: &str) -> Value {
    object("v1", "Service", &format!("spec: {{{spec}}}"))
}

pub fn custom(spec: &str) -> Value {
    object("example.com/v1", "Thing", &format!("spec: {{{spec}}}"))
}

pub fn settings(data: &str) -> Value {
    object("v1", "ConfigMap", &format!("data: {{{data}}}"))
}

pub fn owner() -> Comparer {
    Comparer::new().field_manager("owner")
}

/// `rule` is one rule in flow style, without the braces.
pub fn rules(rule: &str) -> Rules {
    Rules::parse(
        &format!("apiVersion: permadiff/v1\nkind: Rules\nrules:\n- {{{rule}}}"),
        "rules.yaml",
    )
    .unwrap()
}

/// Gives `live` the record of an owner that wrote `sent`.
pub fn recording(sent: &Value, mut live: Value) -> Value {
    live["metadata"]["annotations"]["permadiff/record.owner"] =
        owner().plan(sent, &Value::Null).unwrap().record().into();
    live
}

/// Credits a manager with one place, given as the keys of managedFields with `/` between them.
/// `POD` and `APP` stand for the pod spec and its container.
pub fn held(mut live: Value, manager: &str, place: &str) -> Value {
    let place = place
        .replace("APP", r#"POD/f:containers/k:{"name":"app"}"#)
        .replace("POD", "f:spec/f:template/f:spec");
    let key = |key: &str| key.replace('|', "/");
    let fields = place.rsplit('/').fold(json!({}), |below, name| json!({key(name): below}));
    let entries = &mut live["metadata"]["managedFields"];
    let earlier = entries.as_array().cloned().unwrap_or_default();
    *entries =
        earlier.into_iter().chain([json!({"manager": manager, "fieldsV1": fields})]).collect();
    live
}

fn short(line: String) -> String {
    line.replace("spec.template.spec.", "").replace("containers[name=app].", "")
}

pub fn changes(report: &Report) -> Vec<String> {
    report.changes().iter().map(|change| short(change.path().to_string())).collect()
}

/// Each difference as `path: impact` or `path: reason`, with the pod spec and container left out.
pub fn findings(report: &Report) -> Vec<String> {
    let changes =
        report.changes().iter().map(|change| format!("{}: {}", change.path(), change.impact()));
    let ignored =
        report.ignored().iter().map(|other| format!("{}: {}", other.path(), other.reason()));
    changes.chain(ignored).map(short).collect()
}

pub fn diff(desired: &Value, live: &Value) -> Vec<String> {
    findings(&owner().compare_values(desired, live).unwrap())
}

/// The owner wrote `live` as it is, and now wants `desired`.
pub fn edit(desired: &Value, live: &Value) -> Vec<String> {
    diff(desired, &recording(live, live.clone()))
}

pub fn diff_under(rule: &str, desired: &Value, live: &Value) -> Vec<String> {
    findings(&owner().rules(rules(rule)).compare_values(desired, live).unwrap())
}

/// A plan's operations as `op path`, without the record's, once they are seen to give its merged object.
pub fn operations(plan: &Plan, live: &Value) -> Vec<String> {
    let mut patched = live.clone();
    let patch: json_patch::Patch = serde_json::from_value(plan.patch().clone()).unwrap();
    json_patch::patch(&mut patched, &patch).unwrap();
    assert_eq!(&patched, plan.merged());
    let line =
        |op: &Value| format!("{} {}", op["op"].as_str().unwrap(), op["path"].as_str().unwrap());
    let lines = plan
        .patch()
        .as_array()
        .unwrap()
        .iter()
        .filter(|op| !op.to_string().contains("record."))
        .map(line);
    lines
        .map(|line| line.replace("/spec/template/spec", "").replace("/containers/0/", "/"))
        .collect()
}

pub const NONE: [&str; 0] = [];
