//! Hashes that are equal for values that mean the same.
//!
//! Records store these hashes, so the way they are made is part of the record's format.

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Slot;
use crate::json;
use crate::schema::Order;

const EMPTY_OBJECT: u64 = 1;
const EMPTY_LIST: u64 = 2;
const TEXT: u64 = 3;
const OTHER_SCALAR: u64 = 4;

pub(crate) fn chain(hash: u64, next: u64) -> u64 {
    xxh3_64_with_seed(&next.to_le_bytes(), hash)
}

pub(crate) fn chain_text(hash: u64, next: &str) -> u64 {
    xxh3_64_with_seed(next.as_bytes(), hash)
}

/// Leaves out defaults and empty values. `root` is the object that holds `value`.
pub(crate) fn of(root: &Value, slot: Slot<'_>, value: &Value) -> u64 {
    match value {
        Value::Object(fields) => fields
            .keys()
            .filter_map(|key| {
                let (name, inner) = slot.entry(value, key)?;
                let child = inner.significant(fields.get(key))?;
                let inner = inner.recognise(name, Some(child));
                let hash = of(root, inner, child);
                let is_default =
                    inner.default(root, Some(value)).is_some_and(|d| of(root, inner, &d) == hash);
                let is_hollow = hash == EMPTY_OBJECT && !inner.empty_has_meaning();
                (!is_default && !is_hollow).then(|| chain_text(hash, name))
            })
            .fold(EMPTY_OBJECT, u64::wrapping_add),
        Value::Array(items) => {
            let hashes = items.iter().map(|item| of_item(root, slot, item));
            match slot.list().order {
                Order::Ordered => hashes.fold(EMPTY_LIST, chain),
                Order::Unordered | Order::References => {
                    hashes.map(|hash| chain(EMPTY_LIST, hash)).fold(EMPTY_LIST, u64::wrapping_add)
                }
            }
        }
        scalar => match (slot.canonical(scalar), scalar) {
            (Some(bytes), _) => xxh3_64_with_seed(&bytes, TEXT),
            (None, Value::String(text)) => chain_text(TEXT, text),
            (None, _) => chain_text(OTHER_SCALAR, &json::scalar_text(scalar).unwrap_or_default()),
        },
    }
}

pub(crate) fn of_item(root: &Value, list: Slot<'_>, item: &Value) -> u64 {
    of(root, list.item().recognise("", Some(item)), item)
}

/// The hash of some of an item's fields, or `None` if it has none of them.
pub(crate) fn of_keys<'a>(list: Slot<'a>, keys: &[String], item: &'a Value) -> Option<u64> {
    let (mut hash, mut has_any) = (TEXT, false);
    for key in keys {
        let text = list.item().key_text(item, key).unwrap_or_default();
        has_any |= !text.is_empty();
        hash = chain_text(hash, &text);
    }
    has_any.then_some(hash)
}

/// What names an item within its list: its keys, or else all that it holds.
pub(crate) fn identity<'a>(root: &Value, list: Slot<'a>, item: &'a Value) -> u64 {
    of_keys(list, &list.list().keys, item).unwrap_or_else(|| of_item(root, list, item))
}

/// Equal only for values that are written alike.
pub(crate) fn of_spelling(value: &Value) -> u64 {
    match value {
        Value::Object(fields) => (fields.iter()).fold(EMPTY_OBJECT, |hash, (name, child)| {
            chain(chain_text(hash, name), of_spelling(child))
        }),
        Value::Array(items) => items.iter().map(of_spelling).fold(EMPTY_LIST, chain),
        Value::String(text) => chain_text(TEXT, text),
        other => chain_text(OTHER_SCALAR, &other.to_string()),
    }
}
