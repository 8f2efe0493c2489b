//! Applies a strategic merge patch as the API server does.
//!
//! `None` means that the outcome is not certain, as with two items of one key. Such a patch is
//! safe to pass on untouched, because it names the items that it changes.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::messages::{Field, Holder, Message};

const DIRECTIVE: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const SET_ORDER: &str = "$setElementOrder/";
const DELETE_FROM: &str = "$deleteFromPrimitiveList/";

type Object = Map<String, Value>;

pub(super) fn apply(object: &Value, patch: &Value) -> Option<Value> {
    let shape = Message::of_kind(object["apiVersion"].as_str()?, object["kind"].as_str()?)?;
    merge_fields(object.as_object()?.clone(), patch.as_object()?, Some(shape)).map(Value::Object)
}

/// A map has no `shape`.
fn merge_fields(
    mut object: Object,
    patch: &Object,
    shape: Option<&'static Message>,
) -> Option<Object> {
    match patch.get(DIRECTIVE).map(Value::as_str) {
        None => {}
        Some(Some("delete")) if !object.is_empty() => return Some(Object::new()),
        Some(Some("replace")) if !object.is_empty() => object.clear(),
        Some(_) => return None,
    }
    if let Some(retained) = patch.get(RETAIN_KEYS) {
        let retained = retained.as_array()?;
        let is_retained = |key: &String| retained.iter().any(|name| name == key);
        object.retain(|key, _| is_retained(key));
        let mut set = patch.iter().filter(|(key, value)| !key.starts_with('$') && !value.is_null());
        set.all(|(key, _)| is_retained(key)).then_some(())?;
    }
    for (key, change) in patch {
        let field = |name| shape?.field(name);
        if let Some(name) = key.strip_prefix(DELETE_FROM) {
            let unwanted = change.as_array()?;
            if let Some(Value::Array(items)) = object.get_mut(name) {
                items.retain(|item| !unwanted.contains(item));
            }
        } else if let Some(name) = key.strip_prefix(SET_ORDER) {
            if !patch.contains_key(name) && object.contains_key(name) {
                let items = merge_items(object.remove(name), &[], Some(change), field(name)?)?;
                object.insert(name.to_owned(), items);
            }
        } else if key != DIRECTIVE && key != RETAIN_KEYS {
            let (old, order) = (object.remove(key), patch.get(&format!("{SET_ORDER}{key}")));
            let field = field(key);
            // The server may know how to merge a field that the table lacks.
            if shape.is_some() && field.is_none() && (change.is_object() || change.is_array()) {
                return None;
            }
            let merged = merge_value(old, change, order, field)?;
            object.extend((!merged.is_null()).then(|| (key.clone(), merged)));
        }
    }
    Some(object)
}

fn merge_value(
    old: Option<Value>,
    change: &Value,
    order: Option<&Value>,
    field: Option<&'static Field>,
) -> Option<Value> {
    match (change, field) {
        (Value::Array(changes), Some(field)) if field.merge_key().is_some() => {
            merge_items(old, changes, order, field)
        }
        _ if order.is_some() => None,
        (Value::Object(changes), Some(field)) if !field.is_replaced_whole() => {
            let shape = Message::named(field.element).filter(|_| field.holder == Holder::Single);
            merge_fields(into_fields(old), changes, shape).map(Value::Object)
        }
        _ => (!has_directive(change)).then(|| change.clone()),
    }
}

fn merge_items(
    old: Option<Value>,
    changes: &[Value],
    order: Option<&Value>,
    field: &Field,
) -> Option<Value> {
    let key = field.merge_key()?;
    let name = |item: &Value| {
        if key.is_empty() { Some(item) } else { item.get(key) }.map(Value::to_string)
    };
    let names = |items: &[Value]| items.iter().map(name).collect::<Option<Vec<_>>>();
    let mut old = if let Some(Value::Array(items)) = old { items } else { Vec::new() };
    let (directives, changes): (Vec<Value>, Vec<Value>) =
        changes.iter().cloned().partition(|item| item.get(DIRECTIVE).is_some());
    for directive in &directives {
        match directive[DIRECTIVE].as_str().filter(|_| !old.is_empty())? {
            "delete" => {
                let unwanted = name(directive)?;
                old.retain(|item| name(item).as_ref() != Some(&unwanted));
            }
            "replace" => old.clear(),
            _ => return None,
        }
    }
    let (old_names, changed_names) = (names(&old)?, names(&changes)?);
    let (old_positions, _) = (positions(&old_names)?, positions(&changed_names)?);
    let mut items: HashMap<&String, Value> = old_names.iter().zip(old).collect();
    for (name, change) in changed_names.iter().zip(changes) {
        let merged = match &change {
            Value::Object(change) => {
                let item = into_fields(items.remove(name));
                merge_fields(item, change, Some(Message::named(field.element)?))?.into()
            }
            _ => change,
        };
        items.insert(name, merged);
    }

    let ordered = order.map_or(Some(changed_names.clone()), |order| names(order.as_array()?))?;
    let wanted = positions(&ordered)?;
    let changed_positions = changed_names.iter().map(|name| wanted.get(name));
    changed_positions.collect::<Option<Vec<_>>>()?.is_sorted().then_some(())?;
    // An item that the patch does not name goes before a named one only if it stood before it.
    let mut unnamed = old_names.iter().filter(|name| !wanted.contains_key(name)).peekable();
    let mut merged = Vec::new();
    for name in &ordered {
        let Some(item) = items.remove(name) else { continue };
        while let Some(other) =
            unnamed.next_if(|other| old_positions.get(other) < old_positions.get(name))
        {
            merged.extend(items.remove(other));
        }
        merged.push(item);
    }
    merged.extend(unnamed.filter_map(|name| items.remove(name)));
    Some(merged.into())
}

/// `None` if a name comes twice.
fn positions(names: &[String]) -> Option<HashMap<&String, usize>> {
    let positions: HashMap<_, _> = names.iter().zip(0..).collect();
    (positions.len() == names.len()).then_some(positions)
}

fn into_fields(value: Option<Value>) -> Object {
    if let Some(Value::Object(fields)) = value { fields } else { Object::new() }
}

fn has_directive(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.iter().any(|(k, v)| k.starts_with('$') || has_directive(v)),
        Value::Array(items) => items.iter().any(has_directive),
        _ => false,
    }
}
