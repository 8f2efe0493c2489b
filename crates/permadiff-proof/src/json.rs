//! Small edits of JSON values.

use serde_json::Value;

pub(crate) fn child(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// Sets the value at a JSON pointer, or removes it if given null. One past a list's end appends.
pub(crate) fn set(root: &mut Value, pointer: &str, value: Value) {
    let (parent, key) = pointer.rsplit_once('/').unwrap_or_default();
    let key = key.replace("~1", "/").replace("~0", "~");
    match (root.pointer_mut(parent), key.parse::<usize>()) {
        (Some(Value::Object(map)), _) if value.is_null() => drop(map.remove(&key)),
        (Some(Value::Object(map)), _) => drop(map.insert(key, value)),
        (Some(Value::Array(items)), Ok(index)) => {
            let replaced = index.min(items.len())..(index + 1).min(items.len());
            items.splice(replaced, Some(value).filter(|value| !value.is_null()));
        }
        _ => {}
    }
}

pub(crate) fn without(root: &Value, pointer: &str) -> Value {
    let mut root = root.clone();
    set(&mut root, pointer, Value::Null);
    root
}

/// Replaces text in every string.
pub(crate) fn replace_text(value: &mut Value, from: &str, to: &str) {
    match value {
        Value::String(text) if text.contains(from) => *text = text.replace(from, to),
        Value::Array(items) => items.iter_mut().for_each(|item| replace_text(item, from, to)),
        Value::Object(map) => map.values_mut().for_each(|entry| replace_text(entry, from, to)),
        _ => {}
    }
}

/// Whether Go would leave this value out.
pub(crate) fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
    }
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The first place at which two values differ, as a line for a person.
pub(crate) fn first_difference(pointer: &str, ours: &Value, theirs: &Value) -> Option<String> {
    match (ours, theirs) {
        _ if ours == theirs => None,
        (Value::Object(left), Value::Object(right)) => (left.keys().chain(right.keys()))
            .find_map(|key| first_difference(&child(pointer, key), &ours[key], &theirs[key])),
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => (0..left.len())
            .find_map(|index| {
                first_difference(&format!("{pointer}/{index}"), &left[index], &right[index])
            }),
        _ => Some(format!("{pointer} is {ours}, not {theirs}")),
    }
}
