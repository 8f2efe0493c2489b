//! Converts a HorizontalPodAutoscaler, the one kind in common use whose versions differ in shape.
//!
//! `autoscaling/v1` has one field for a CPU target, and keeps all other metrics and the scaling
//! behaviour as JSON in annotations. `kubectl get` returns v2, whatever the manifest used.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::{Converted, is_kind};
use crate::annotations::{LAST_APPLIED, RECORD_PREFIX};
use crate::{Error, json};

const V1: &str = "autoscaling/v1";
const V2: &str = "autoscaling/v2";
const CPU_TARGET: &str = "targetCPUUtilizationPercentage";
const METRICS: &str = "autoscaling.alpha.kubernetes.io/metrics";
const BEHAVIOR: &str = "autoscaling.alpha.kubernetes.io/behavior";
const STATUS: [&str; 2] = [
    "autoscaling.alpha.kubernetes.io/conditions",
    "autoscaling.alpha.kubernetes.io/current-metrics",
];

pub(super) fn is_autoscaler(object: &Value) -> bool {
    is_kind(object, "autoscaling", "HorizontalPodAutoscaler")
}

fn is_v1(object: &Value) -> bool {
    object["apiVersion"] == V1
}

/// Where the sides' versions differ, both become v2.
pub(super) fn align(sides: &mut Converted<'_>, for_patch: bool) -> Result<(), Error> {
    if is_autoscaler(&sides.desired) && is_v1(&sides.desired) != is_v1(&sides.live) {
        if for_patch && is_v1(&sides.live) {
            return Err(Error::new(format!(
                "a patch for {V1} cannot hold the desired fields; read the live object as {V2}"
            )));
        }
        to_v2(&mut sides.desired);
        to_v2(&mut sides.live);
    }
    if is_v1(&sides.live) {
        // Its fields would match nothing, and so hide what managedFields show.
        sides.previous.take_if(|previous| is_autoscaler(previous) && !is_v1(previous));
    } else if let Some(previous) = &mut sides.previous {
        to_v2(previous);
    }
    Ok(())
}

fn to_v2(autoscaler: &mut Cow<'_, Value>) {
    if !is_v1(autoscaler) || !autoscaler["spec"].is_object() {
        return;
    }
    let autoscaler = autoscaler.to_mut();
    autoscaler["apiVersion"] = V2.into();
    let mut take_annotation = |key| {
        let text = json::remove(autoscaler.pointer_mut("/metadata/annotations")?, key)?;
        serde_json::from_str::<Value>(text.as_str()?).ok()
    };
    let [others, behavior, ..] =
        [METRICS, BEHAVIOR, STATUS[0], STATUS[1]].map(&mut take_annotation);
    let others = others.iter().filter_map(Value::as_array).flatten();
    let mut metrics: Vec<_> = others.map(metric_to_v2).collect();
    let spec = &mut autoscaler["spec"];
    if let Some(percent) = json::remove(spec, CPU_TARGET).filter(|percent| !percent.is_null()) {
        let cpu = json!({"name": "cpu", "targetAverageUtilization": percent});
        metrics.push(metric_to_v2(&json!({"type": "Resource", "resource": cpu})));
    }
    if !metrics.is_empty() {
        spec["metrics"] = metrics.into();
    }
    if let Some(behavior) = behavior {
        spec["behavior"] = as_api_json(behavior);
    }
}

fn metric_to_v2(metric: &Value) -> Value {
    let mut converted = json!({"type": metric["type"]});
    let sources = metric.as_object().into_iter().flatten().filter(|(_, source)| source.is_object());
    for (name, source) in sources {
        let either = |first: &str, second: &str| source.get(first).or(source.get(second));
        let (utilization, value) =
            (source.get("targetAverageUtilization"), source.get("targetValue"));
        let target_type = match name.as_str() {
            _ if utilization.is_some() => "Utilization",
            "object" if source.get("averageValue").is_none() => "Value",
            "external" if value.is_some() => "Value",
            _ => "AverageValue",
        };
        // An object's value is always written, as "0" where the target is an average.
        let value = value.filter(|value| target_type == "Value" || *value != "0");
        let identifier = source.get("metricName").map(
            |metric_name| json!({"name": metric_name, "selector": either("selector", "metricSelector")}),
        );
        converted[name] = json!({
            "name": source["name"],
            "container": source["container"],
            "describedObject": source["target"],
            "metric": identifier,
            "target": {
                "type": target_type,
                "averageUtilization": utilization,
                "averageValue": either("targetAverageValue", "averageValue"),
                "value": value,
            },
        });
    }
    without_nulls(converted, str::to_owned)
}

/// The behaviour's annotation has Go's field names, which start with a capital.
fn as_api_json(behavior: Value) -> Value {
    without_nulls(behavior, |name| {
        let mut letters = name.chars();
        letters.next().map(|first| first.to_ascii_lowercase()).into_iter().chain(letters).collect()
    })
}

fn without_nulls(value: Value, rename: fn(&str) -> String) -> Value {
    match value {
        Value::Object(fields) => (fields.into_iter().filter(|(_, child)| !child.is_null()))
            .map(|(name, child)| (rename(&name), without_nulls(child, rename)))
            .collect(),
        Value::Array(items) => items.into_iter().map(|item| without_nulls(item, rename)).collect(),
        scalar => scalar,
    }
}

/// Each entry of managedFields names its fields in the version that its manager wrote. The record
/// and the last-applied annotation of such a manager are left out, since the entry says as much.
pub(super) fn convert_evidence(live: &mut Cow<'_, Value>) {
    let live_is_v1 = is_v1(live);
    let differs = |entry: &Value| entry["apiVersion"].is_string() && is_v1(entry) != live_is_v1;
    if !live["metadata"]["managedFields"].as_array().is_some_and(|all| all.iter().any(differs)) {
        return;
    }
    let metadata = &mut live.to_mut()["metadata"];
    let mut unusable = Vec::new();
    let entries = metadata["managedFields"].as_array_mut().into_iter().flatten();
    for fields in
        entries.filter(|entry| differs(entry)).filter_map(|entry| entry.get_mut("fieldsV1"))
    {
        // The Go package hands the field set over as JSON text.
        if let Some(text) = fields.as_str() {
            *fields = serde_json::from_str(text).unwrap_or_default();
        }
        let annotations = fields["f:metadata"]["f:annotations"].as_object();
        let keys = annotations.into_iter().flat_map(Map::keys).filter_map(|k| k.strip_prefix("f:"));
        unusable.extend(
            keys.filter(|key| *key == LAST_APPLIED || key.starts_with(RECORD_PREFIX))
                .map(str::to_owned),
        );
        if live_is_v1 { add_v1_fields(fields) } else { add_v2_fields(fields) }
    }
    for key in unusable {
        json::remove(&mut metadata["annotations"], &key);
    }
}

fn add_v1_fields(fields: &mut Value) {
    for (field, annotation) in [("f:metrics", METRICS), ("f:behavior", BEHAVIOR)] {
        if fields["f:spec"].get(field).is_some() {
            let annotations =
                json::child_object(json::child_object(fields, "f:metadata"), "f:annotations");
            annotations[format!("f:{annotation}")] = json!({});
        }
    }
    if fields["f:spec"].get("f:metrics").is_some() {
        fields["f:spec"][format!("f:{CPU_TARGET}")] = json!({});
    }
}

fn add_v2_fields(fields: &mut Value) {
    let [metrics, behavior] = [METRICS, BEHAVIOR]
        .map(|key| fields["f:metadata"]["f:annotations"].get(format!("f:{key}")).is_some());
    if metrics || fields["f:spec"].get(format!("f:{CPU_TARGET}")).is_some() {
        json::child_object(fields, "f:spec")["f:metrics"] = json!({});
    }
    if behavior {
        let rules = json!({
            ".": {}, "f:policies": {}, "f:selectPolicy": {},
            "f:stabilizationWindowSeconds": {}, "f:tolerance": {},
        });
        json::child_object(fields, "f:spec")["f:behavior"] =
            json!({".": {}, "f:scaleDown": rules, "f:scaleUp": rules});
    }
}
