//! Checks that the two data files are whole and agree. `permadiff-proof` checks that they are true.

mod crd;
mod recognition;

use serde_json::{Value, json};

use super::table::{self, Line, SECTIONS};
use super::*;

fn object(shape: &Shape) -> &Object {
    match shape {
        Shape::Object(object) => object.get(),
        Shape::List(list) => object(&list.item),
        Shape::Map(entry) => object(entry),
        other => panic!("{other:?} holds no struct"),
    }
}

fn field<'a>(shape: &'a Shape, path: &str) -> &'a Field {
    let (name, rest) = path.split_once('.').unwrap_or((path, ""));
    let found = object(shape).field(name).unwrap_or_else(|| panic!("no field {name}"));
    if rest.is_empty() { found } else { field(found.shape(), rest) }
}

fn list(shape: &Shape) -> Option<&List> {
    match shape {
        Shape::List(list) => Some(list),
        Shape::Map(entry) => list(entry),
        _ => None,
    }
}

fn has_path(shape: &Shape, path: &str) -> bool {
    let (step, rest) = path.split_once('.').unwrap_or((path, ""));
    let object = object(shape);
    let mut named = step.trim_matches(['{', '}', '!']).split(',').filter(|name| *name != "*");
    let mut selected = object.fields().filter(|field| table::selects(step, field.name()));
    named.all(|name| object.field(name).is_some())
        && (rest.is_empty() || selected.all(|field| has_path(field.shape(), rest)))
}

#[test]
fn every_line_of_the_table_names_real_fields() {
    for (heading, body) in SECTIONS.iter() {
        let versions = || type_names().filter(|name| table::names_type(heading, name));
        assert!(versions().next().is_some(), "no type {heading}");
        for line in body.lines().filter_map(Line::parse).filter(|l| !l.says_empty_means_absent()) {
            let found = versions().any(|name| has_path(named(name).unwrap(), line.path));
            assert!(found, "{heading} has no {}", line.path);
        }
    }
}

#[test]
fn every_fact_can_be_read() {
    let any_list = field(named("core/v1/Container").unwrap(), "args");
    for line in SECTIONS.iter().flat_map(|(_, body)| body.lines().filter_map(Line::parse)) {
        if !line.says_empty_means_absent() {
            assert_eq!(Line { path: "*", ..line }.apply(&mut [any_list.clone()], 0), Ok(()));
        }
    }
}

#[test]
fn every_list_of_every_type_is_classified() {
    let mut unclassified = Vec::new();
    for name in type_names() {
        for field in object(named(name).unwrap()).fields() {
            let Some(list) = list(field.shape()) else { continue };
            let is_order = |fact| ["ordered", "unordered", "references"].contains(&fact);
            let mut lines =
                table::lines(name).filter(|line| table::selects(line.path, field.name()));
            if !lines.any(|line| line.facts.split(' ').any(is_order)) {
                unclassified.push(format!("{name}.{}", field.name()));
            }
            for key in list.keys.iter().chain(&list.hint) {
                assert!(has_path(&list.item, key), "{name}.{} has no key {key}", field.name());
            }
        }
    }
    assert_eq!(unclassified, [""; 0]);
}

#[test]
fn kinds_are_found_by_group_and_nearest_version() {
    let name = |api_version, kind| builtin(api_version, kind).map(|shape| format!("{shape:?}"));
    assert_eq!(name("v1", "Event").unwrap(), "Object(core/v1/Event)");
    assert_eq!(name("events.k8s.io/v1", "Event").unwrap(), "Object(events/v1/Event)");
    assert_eq!(name("batch/v1beta1", "CronJob").unwrap(), "Object(batch/v1/CronJob)");
    let autoscaler = name("autoscaling/v2beta2", "HorizontalPodAutoscaler").unwrap();
    assert_eq!(autoscaler, "Object(autoscaling/v2/HorizontalPodAutoscaler)");
    assert_eq!(name("serving.knative.dev/v1", "Service"), None);
    assert_eq!(is_namespaced("v1", "Node"), Some(false));
    assert_eq!(is_namespaced("apps/v1", "Deployment"), Some(true));
}

#[test]
fn a_dotted_path_holds_only_at_its_place() {
    let (job, cron_job) =
        (builtin("batch/v1", "Job").unwrap(), builtin("batch/v1", "CronJob").unwrap());
    assert!(field(job, "spec.backoffLimit").has_default());
    assert!(!field(cron_job, "spec.jobTemplate.spec.backoffLimit").has_default());
    assert!(field(cron_job, "spec.jobTemplate.spec.template.spec.dnsPolicy").has_default());
}

#[test]
fn the_pull_policy_follows_the_tag() {
    let policy = field(named("core/v1/Container").unwrap(), "imagePullPolicy");
    for (image, expected) in [
        ("pg", "Always"),
        ("pg:latest", "Always"),
        ("localhost:5000/db/pg", "Always"),
        ("pg:latest@sha256:0a", "Always"),
        ("pg:17", "IfNotPresent"),
        ("pg@sha256:0a", "IfNotPresent"),
        ("$(IMAGE)", "IfNotPresent"),
        ("IMAGE:latest", "IfNotPresent"),
        ("", "IfNotPresent"),
    ] {
        let scope = Scope { root: &Value::Null, parent: &json!({"image": image}) };
        assert_eq!(policy.default(&scope).unwrap().as_str(), Some(expected), "{image}");
    }
}

#[test]
fn a_built_in_field_is_immutable_only_in_a_built_in_kind() {
    let selector = field(builtin("apps/v1", "Deployment").unwrap(), "spec.selector");
    for (api_version, kind, expected) in
        [("apps/v1", "Deployment", true), ("", "", true), ("example.com/v1", "Thing", false)]
    {
        let root = &json!({"apiVersion": api_version, "kind": kind});
        let attempt = Attempt {
            desired_root: root,
            live_root: root,
            below: &[],
            desired: None,
            live: None,
            cache: &AttemptCache::default(),
        };
        assert_eq!(selector.refuses(&attempt), expected, "{kind}");
    }
}
