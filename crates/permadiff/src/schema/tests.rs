//! Checks that the two data files are whole and agree. `permadiff-proof` checks that they are true.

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

fn recognised(name: &str, value: Value) -> Option<String> {
    recognise(name, &value).map(|shape| match shape {
        Shape::List(list) => format!("{:?} {:?}", list.order, list.item),
        other => format!("{other:?}"),
    })
}

#[test]
fn embedded_types_are_recognised() {
    let containers = json!([{"name": "db", "image": "pg"}]);
    for (name, value, expected) in [
        ("head", json!({"spec": {"containers": containers}}), "Object(core/v1/PodTemplateSpec)"),
        ("pod", json!({"containers": containers}), "Object(core/v1/PodSpec)"),
        ("sidecars", containers.clone(), "Unordered Object(core/v1/Container)"),
        ("extra_init_containers", containers.clone(), "Ordered Object(core/v1/Container)"),
        ("extraEnv", json!([{"name": "A", "value": "1"}]), "References Object(core/v1/EnvVar)"),
        ("tolerations", json!([{"operator": "Exists"}]), "Unordered Object(core/v1/Toleration)"),
        ("affinity", json!({"nodeAffinity": {}}), "Object(core/v1/Affinity)"),
        ("jvm", json!({"limits": {"cpu": 0.5}}), "Object(core/v1/ResourceRequirements)"),
    ] {
        assert_eq!(recognised(name, value).as_deref(), Some(expected), "{name}");
    }
}

#[test]
fn look_alikes_are_left_alone() {
    for (name, value) in [
        ("rateLimit", json!({"limits": {"window": "1m"}})),
        ("resources", json!({"limits": {"cpu": "plenty"}})),
        ("resources", json!([{"name": "a", "path": "b"}])),
        ("containers", json!([{"name": "blobs", "accessTier": "cool"}])),
        ("storage", json!({"containers": [{"name": "blobs", "public": true}]})),
        ("env", json!([{"key": "A", "value": "1"}])),
        ("steps", json!([{"name": "build", "image": "cc"}])),
        ("selector", json!({"app": "db"})),
    ] {
        assert_eq!(recognised(name, value), None, "{name}");
    }
}

fn widget(spec: Value) -> Crd {
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let versions = json!([{"name": "v1", "schema": schema}]);
    let spec = json!({"group": "example.com", "names": {"kind": "Widget"}, "versions": versions});
    Crd::parse(&json!({"spec": spec})).unwrap()
}

#[test]
fn a_crd_gives_list_types_defaults_and_quantities() {
    let named_items = json!({"type": "object", "properties": {"name": {"type": "string"}}});
    let crd = widget(json!({"type": "object", "properties": {
        "users": {"type": "array", "items": named_items,
                  "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
        "steps": {"type": "array", "items": named_items},
        "initContainers": {"type": "array", "items": named_items,
                           "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
        "size": {"x-kubernetes-int-or-string": true, "pattern": "^[0-9]+(([KMGTPE]i)|[numkMGTPE])?$"},
        "tls": {"type": "boolean", "default": true},
    }}));
    let at = |path| field(crd.shape("v1").unwrap(), path);
    let order = |path| list(at(path).shape()).unwrap().order;
    assert_eq!((crd.group(), crd.kind()), ("example.com", "Widget"));
    assert_eq!(list(at("spec.users").shape()).unwrap().keys, ["name"]);
    assert_eq!(order("spec.users"), Order::Unordered);
    assert_eq!(order("spec.steps"), Order::Ordered);
    assert_eq!(order("spec.initContainers"), Order::Ordered);
    assert!(matches!(at("spec.size").shape(), Shape::Quantity));
    assert!(at("spec.tls").default_is_declared() && at("spec.tls").keeps_zero());
    assert!(at("metadata.uid").is_skipped());
}

#[test]
fn a_transition_rule_binds_only_while_both_objects_have_the_field() {
    let crd = widget(json!({
        "type": "object",
        "x-kubernetes-validations": [{"rule": "self.zone == oldSelf.zone"}],
        "properties": {
            "class": {"type": "string", "x-kubernetes-validations": [{"rule": "oldSelf==self"}]},
            "zone": {"type": "string"},
            "note": {"type": "string"},
        },
    }));
    let full = json!({"spec": {"class": "a", "zone": "a", "note": "a"}});
    let refuses = |path, desired_root| {
        let attempt =
            Attempt { desired_root, live_root: &full, below: &[], desired: None, live: None };
        field(crd.shape("v1").unwrap(), path).refuses(&attempt)
    };
    assert!(refuses("spec.class", &full) && refuses("spec.zone", &full));
    assert!(!refuses("spec.note", &full) && !refuses("spec.class", &Value::Null));
}

#[test]
fn a_broken_crd_is_refused_with_its_cause() {
    let cause = |crd| Crd::parse(&crd).unwrap_err();
    assert_eq!(cause(json!({"kind": "Pod"})), "expected a CustomResourceDefinition, found a Pod");
    assert_eq!(cause(json!({"spec": {}})), "the CustomResourceDefinition has no spec.group");
}
