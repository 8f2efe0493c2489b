//! Finds built-in types inside custom resources, by the name and the look of a value.

use std::sync::LazyLock;

use serde_json::Value;

use super::builtin::named;
use super::shape::Shape;
use crate::quantity::Quantity;

/// How a field's name may end, in any case, and the built-in field that it then stands for.
const LISTS: &[(&str, &str, &str)] = &[
    ("initContainers", "core/v1/PodSpec", "initContainers"),
    ("containers", "core/v1/PodSpec", "containers"),
    ("sidecars", "core/v1/PodSpec", "containers"),
    ("tolerations", "core/v1/PodSpec", "tolerations"),
    ("topologySpreadConstraints", "core/v1/PodSpec", "topologySpreadConstraints"),
    ("imagePullSecrets", "core/v1/PodSpec", "imagePullSecrets"),
    ("volumes", "core/v1/PodSpec", "volumes"),
    ("volumeMounts", "core/v1/Container", "volumeMounts"),
    ("env", "core/v1/Container", "env"),
    ("envs", "core/v1/Container", "env"),
    ("envVars", "core/v1/Container", "env"),
    ("envFrom", "core/v1/Container", "envFrom"),
    ("matchExpressions", "meta/v1/LabelSelector", "matchExpressions"),
    ("nodeSelectorTerms", "core/v1/NodeSelector", "nodeSelectorTerms"),
];

/// How a field's name may end, and the type that it then stands for.
const STRUCTS: &[(&str, &str)] = &[
    ("affinity", "core/v1/Affinity"),
    ("nodeAffinity", "core/v1/NodeAffinity"),
    ("podAffinity", "core/v1/PodAffinity"),
    ("podAntiAffinity", "core/v1/PodAntiAffinity"),
    ("securityContext", "core/v1/SecurityContext"),
    ("securityContext", "core/v1/PodSecurityContext"),
    ("selector", "meta/v1/LabelSelector"),
    ("container", "core/v1/Container"),
];

/// How deep a value is checked. A type that only has a similar name differs near the top.
pub(super) const DEPTH: usize = 4;

/// The built-in shape that this value of an untyped field has, if any.
pub(crate) fn recognise(field_name: &str, value: &Value) -> Option<&'static Shape> {
    match value {
        Value::Array(items) if items.first().is_some_and(Value::is_object) => {
            let candidates = LISTS.iter().filter(|(ending, ..)| ends_with(field_name, ending));
            let mut shapes = candidates.filter_map(|(_, owner, field)| named(owner)?.child(field));
            let shape = shapes.find(|shape| fits(shape, value, DEPTH))?;
            Some(keep_order_of_init_containers(field_name, shape))
        }
        Value::Object(fields) if !fields.is_empty() => {
            by_content(field_name, value).or_else(|| {
                let candidates = STRUCTS.iter().filter(|(ending, _)| ends_with(field_name, ending));
                candidates
                    .filter_map(|(_, name)| named(name))
                    .find(|shape| fits(shape, value, DEPTH))
            })
        }
        _ => None,
    }
}

fn ends_with(name: &str, ending: &str) -> bool {
    let start = name.len().checked_sub(ending.len());
    start.is_some_and(|start| name.as_bytes()[start..].eq_ignore_ascii_case(ending.as_bytes()))
}

/// A list such as `init_containers` runs in order, however its name is spelt.
fn keep_order_of_init_containers(field_name: &str, shape: &'static Shape) -> &'static Shape {
    static ORDERED: LazyLock<Option<&Shape>> =
        LazyLock::new(|| named("core/v1/PodSpec")?.child("initContainers"));
    let is_init = ends_with(field_name, "containers") && field_name.to_lowercase().contains("init");
    ORDERED.filter(|_| is_init).unwrap_or(shape)
}

/// Types that are unmistakable under any name.
fn by_content(field_name: &str, value: &Value) -> Option<&'static Shape> {
    let type_name = if is_pod_spec(&value["spec"]) {
        "core/v1/PodTemplateSpec"
    } else if is_pod_spec(value) {
        "core/v1/PodSpec"
    } else if value["accessModes"].is_array() && value["resources"]["requests"].is_object() {
        "core/v1/PersistentVolumeClaimSpec"
    } else {
        return named("core/v1/ResourceRequirements").filter(|_| is_resources(field_name, value));
    };
    named(type_name).filter(|shape| fits(shape, value, DEPTH))
}

fn is_pod_spec(value: &Value) -> bool {
    value["containers"][0].is_object()
}

/// Whether this has `limits` or `requests` of quantities. A rate limit looks the same, so the
/// field's name or a resource's name must confirm it.
fn is_resources(field_name: &str, value: &Value) -> bool {
    let lists =
        || ["limits", "requests"].into_iter().map(|name| &value[name]).filter(|v| !v.is_null());
    let amounts = || lists().filter_map(Value::as_object).flatten();
    let is_compute =
        |name: &str| matches!(name, "cpu" | "memory" | "storage" | "ephemeral-storage");
    amounts().any(|(name, _)| is_compute(name) || ends_with(field_name, "resources"))
        && lists().all(Value::is_object)
        && amounts().all(|(_, amount)| amount.is_null() || Quantity::from_json(amount).is_some())
}

fn fits(shape: &Shape, value: &Value, depth: usize) -> bool {
    let Some(deeper) = depth.checked_sub(1) else { return true };
    match (shape, value) {
        (Shape::Any, _) | (_, Value::Null) => true,
        (Shape::Bool, Value::Bool(_)) | (Shape::Number, Value::Number(_)) => true,
        (Shape::String | Shape::Bytes | Shape::Time | Shape::MicroTime, Value::String(_)) => true,
        (Shape::IntOrString | Shape::Quantity | Shape::MilliQuantity, _) => {
            value.is_string() || value.is_number()
        }
        (Shape::Map(entry), Value::Object(map)) => map.values().all(|v| fits(entry, v, deeper)),
        (Shape::List(list), Value::Array(items)) => {
            items.iter().all(|v| fits(&list.item, v, deeper))
        }
        (Shape::Object(object), Value::Object(map)) => {
            let object = object.get();
            // Newer releases and operators add fields, so a few unknown ones are allowed.
            let unknown = map.keys().filter(|name| object.field(name).is_none()).count();
            let has_identity = |name| {
                map.contains_key(name) || !object.field(name).is_some_and(|f| f.is_required())
            };
            unknown * 4 <= map.len()
                && ["name", "key", "mountPath"].into_iter().all(has_identity)
                && map.iter().all(|(name, v)| shape.child(name).is_none_or(|s| fits(s, v, deeper)))
        }
        _ => false,
    }
}
