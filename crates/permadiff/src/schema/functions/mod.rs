//! The functions that `data/knowledge.txt` names, for facts that depend on other fields.

mod conditions;
mod defaults;
mod immutable;
mod pod_requests;
mod pod_updates;
mod supplied;

use serde_json::Value;

pub(super) use conditions::condition;
pub(super) use defaults::derivation;
pub(super) use immutable::restriction;
pub(super) use supplied::matcher;

/// A string field as Go reads it: empty when absent.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Whether a string, list or map has any content.
fn is_filled(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
        Value::Bool(_) | Value::Number(_) => true,
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
