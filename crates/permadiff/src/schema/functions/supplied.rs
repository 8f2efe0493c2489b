//! Tests for values that the control plane adds, named by `assigned=@` and `admission=@`.

use serde_json::Value;

use super::{items, text};
use crate::schema::field::{Matcher, Scope};

pub(in crate::schema) fn matcher(name: &str) -> Option<Matcher> {
    Some(match name {
        "allocated_address" => |_, _, address| address != "None",
        "job_label" => |_, key, _| key.is_some_and(is_job_label),
        "merged_label_key" => merged_label_key,
        "token_volume" => |_, _, item| text(&item["name"]).starts_with("kube-api-access-"),
        "default_toleration" => |_, _, toleration| is_default_toleration(toleration),
        "condition_taint" => |_, _, taint| text(&taint["key"]).starts_with("node.kubernetes.io/"),
        _ => return None,
    })
}

fn is_job_label(key: &str) -> bool {
    matches!(key.strip_prefix("batch.kubernetes.io/").unwrap_or(key), "controller-uid" | "job-name")
}

/// On create, a pod's `matchLabelKeys` become expressions of the selector beside them.
fn merged_label_key(at: &Scope, _: Option<&str>, expression: &Value) -> bool {
    fn lists(value: &Value, key: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(|item| lists(item, key)),
            Value::Object(fields) => fields.iter().any(|(name, child)| match name.as_str() {
                "matchLabelKeys" | "mismatchLabelKeys" => items(child).contains(key),
                _ => lists(child, key),
            }),
            _ => false,
        }
    }
    let (pod, key) = (&at.root["spec"], &expression["key"]);
    lists(&pod["affinity"], key) || lists(&pod["topologySpreadConstraints"], key)
}

/// What the DefaultTolerationSeconds plugin adds under its default settings.
pub(super) fn is_default_toleration(toleration: &Value) -> bool {
    let condition = text(&toleration["key"]).strip_prefix("node.kubernetes.io/");
    matches!(condition, Some("not-ready" | "unreachable"))
        && toleration["operator"] == "Exists"
        && toleration["effect"] == "NoExecute"
        && toleration["tolerationSeconds"] == 300
}
