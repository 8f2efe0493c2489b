//! Small helpers for JSON values.

use std::borrow::Cow;

use serde_json::{Map, Value};

pub(crate) static NULL: Value = Value::Null;

/// The text of a scalar, as it stands in a path such as `[port=53]`.
pub(crate) fn scalar_text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(Cow::Borrowed(text)),
        Value::Bool(flag) => Some(Cow::Owned(flag.to_string())),
        Value::Number(number) => Some(Cow::Owned(match (number.as_i64(), number.as_f64()) {
            (Some(integer), _) => integer.to_string(),
            // Rust prints 80.0 as 80, which is the same number to the server.
            (_, Some(float)) if number.is_f64() => (float + 0.0).to_string(),
            _ => number.to_string(),
        })),
        _ => None,
    }
}

/// Looks up a list key, which may be dotted as in `metadata.name`.
pub(crate) fn dotted<'v>(value: &'v Value, key: &str) -> Option<&'v Value> {
    value.get(key).or_else(|| {
        let (first, rest) = key.split_once('.')?;
        dotted(value.get(first)?, rest)
    })
}

/// Equality that takes `1.0` for `1`.
pub(crate) fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(x), Value::Number(y)) => x == y || scalar_text(a) == scalar_text(b),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

/// Whether `whole` holds everything that `part` does.
pub(crate) fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => part.iter().all(|(key, part)| {
            whole.get(key).map_or_else(|| is_zero(part), |whole| contains(whole, part))
        }),
        (Value::Array(whole), Value::Array(part)) => {
            part.iter().all(|part| whole.iter().any(|whole| contains(whole, part)))
        }
        (_, Value::Null) => true,
        _ => same(whole, part),
    }
}

/// Whether Go's `omitempty` would leave the value out.
pub(crate) fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

/// The value that these fields lead to.
pub(crate) fn at<'v>(value: &'v Value, fields: &[&str]) -> Option<&'v Value> {
    fields.iter().try_fold(value, Value::get)
}

/// Extends a JSON pointer by one key.
pub(crate) fn pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", jsonptr::Token::new(key).encoded())
}

/// The object under `key`, made if it is missing or anything else.
pub(crate) fn child_object<'v>(parent: &'v mut Value, key: &str) -> &'v mut Value {
    if !parent.is_object() {
        *parent = Value::Object(Map::new());
    }
    let child = &mut parent[key];
    if !child.is_object() {
        *child = Value::Object(Map::new());
    }
    child
}

/// Removes a key from a value that is an object.
pub(crate) fn remove(parent: &mut Value, key: &str) -> Option<Value> {
    parent.as_object_mut()?.remove(key)
}

/// A text field of an object's `metadata`, unless it is empty.
pub(crate) fn metadata<'v>(object: &'v Value, field: &str) -> Option<&'v str> {
    object["metadata"][field].as_str().filter(|text| !text.is_empty())
}

pub(crate) fn annotation<'v>(object: &'v Value, key: &str) -> Option<&'v str> {
    object["metadata"]["annotations"][key].as_str()
}

/// The items of a list. Any other value has none.
pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
