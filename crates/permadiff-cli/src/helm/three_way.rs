//! The patch of a client-side upgrade: what the new manifest has and the live object lacks, and the
//! removal of what only the old manifest had.
//!
//! It is not the smallest patch but the one that Helm sends, because the preview must share its
//! effects: it sets the order of lists, and it trips over repeated keys.

use serde_json::{Map, Value, json};

use super::merge_schema::Field;

/// A strategic merge patch. With `old` as `live` and no schema, it is a JSON merge patch.
pub(super) fn patch(
    old: &Value,
    new: &Value,
    live: &Value,
    field: Field<'_>,
) -> Map<String, Value> {
    let mut patch = Map::new();
    for (key, value) in entries(new) {
        let child = field.child(key);
        match (value, live.get(key)) {
            (Value::Object(_), Some(held @ Value::Object(_))) if !child.has_strategy("replace") => {
                let inner = self::patch(&old[key], value, held, child);
                if !inner.is_empty() || has_keys_to_clear(value, held, child) {
                    patch.insert(key.clone(), retaining(inner, value, child));
                }
            }
            (Value::Array(new), Some(Value::Array(held))) if child.has_strategy("merge") => {
                let old = old[key].as_array().map_or(&[][..], Vec::as_slice);
                patch.extend(merge_list(key, [old, new, held], child));
            }
            (_, held) if held != Some(value) => {
                patch.insert(key.clone(), value.clone());
            }
            _ => {}
        }
    }
    let removed = entries(old).filter(|(key, _)| new.get(key).is_none());
    patch.extend(removed.map(|(key, _)| (key.clone(), Value::Null)));
    patch
}

/// The entries of the parent's patch for a list whose items are merged one by one.
fn merge_list(name: &str, [old, new, live]: [&[Value]; 3], list: Field<'_>) -> Map<String, Value> {
    let key = list.merge_key();
    let stub = |item: &Value| key.map_or_else(|| item.clone(), |key| json!({key: item[key]}));
    let [old_stubs, new_stubs, live_stubs] =
        [old, new, live].map(|items| Vec::from_iter(items.iter().map(stub)));

    let mut changed = Vec::new();
    for (at, item) in new.iter().enumerate() {
        let first_of_its_key = new_stubs.iter().position(|it| *it == new_stubs[at]);
        let Some(held) = counterpart(&new_stubs, at, &live_stubs).map(|at| &live[at]) else {
            changed.push((first_of_its_key, item.clone()));
            continue;
        };
        let before = counterpart(&new_stubs, at, &old_stubs).map_or(&Value::Null, |at| &old[at]);
        let mut inner = patch(before, item, held, list);
        if !inner.is_empty() || has_keys_to_clear(item, held, list) {
            inner.extend(key.map(|key| (key.to_owned(), item[key].clone())));
            changed.push((first_of_its_key, retaining(inner, item, list)));
        }
    }
    changed.sort_by_key(|(place, _)| *place);
    let mut items: Vec<Value> = changed.into_iter().map(|(_, item)| item).collect();
    let gone = (0..old.len()).filter(|&at| counterpart(&old_stubs, at, &new_stubs).is_none());
    let gone: Vec<&Value> = gone.map(|at| &old[at]).collect();

    let mut entries = Map::new();
    if !new.is_empty() && (!items.is_empty() || !gone.is_empty() || new_stubs != live_stubs) {
        entries.insert(format!("$setElementOrder/{name}"), new_stubs.into());
    }
    match key {
        Some(key) => items.extend(gone.iter().map(|it| json!({key: it[key], "$patch": "delete"}))),
        None if gone.is_empty() => {}
        None => {
            entries.insert(format!("$deleteFromPrimitiveList/{name}"), json!(gone));
        }
    }
    if !items.is_empty() {
        entries.insert(name.to_owned(), items.into());
    }
    entries
}

/// The place in `others` of `own[at]`. The second item with a key pairs with the second.
fn counterpart(own: &[Value], at: usize, others: &[Value]) -> Option<usize> {
    let earlier = own[..at].iter().filter(|it| **it == own[at]).count();
    (0..others.len()).filter(|&other| others[other] == own[at]).nth(earlier)
}

fn has_keys_to_clear(new: &Value, live: &Value, field: Field<'_>) -> bool {
    field.has_strategy("retainKeys")
        && entries(new).any(|(_, value)| !value.is_null())
        && entries(live).any(|(key, _)| new.get(key).is_none())
}

/// Where a field holds one of several choices, as a volume does, the patch lists the keys that stay.
fn retaining(mut patch: Map<String, Value>, new: &Value, field: Field<'_>) -> Value {
    let kept: Vec<&String> =
        entries(new).filter(|(_, value)| !value.is_null()).map(|(key, _)| key).collect();
    if field.has_strategy("retainKeys") && !kept.is_empty() {
        patch.insert("$retainKeys".to_owned(), json!(kept));
    }
    patch.into()
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
