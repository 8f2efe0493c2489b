//! The partial objects that server-side apply sends.

use std::collections::{HashMap, HashSet};

use permadiff::Comparer;
use permadiff::place::Place;
use serde_json::{Map, Value};

/// `object` with all that `configuration` sets, in its order. Nothing is taken away.
pub(super) fn overlay(comparer: &Comparer, object: &Value, configuration: &Value) -> Value {
    match Place::root(comparer, configuration) {
        Some(root) => overlay_at(root, object, configuration),
        None => object.clone(),
    }
}

/// `configuration` with the values and the order that `object` has for the same fields.
pub(super) fn respell(comparer: &Comparer, configuration: &Value, object: &Value) -> Value {
    match Place::root(comparer, configuration) {
        Some(root) => respell_at(root, configuration, object),
        None => configuration.clone(),
    }
}

fn overlay_at(place: Place<'_>, old: &Value, new: &Value) -> Value {
    match (old, new) {
        (Value::Object(fields), Value::Object(changes)) => {
            let mut fields = fields.clone();
            for (name, change) in changes.iter().filter(|(_, change)| !change.is_null()) {
                let merged = match place.field(new, name) {
                    Some(place) => overlay_at(place, &old[name], change),
                    None => fields.get(name).unwrap_or(change).clone(),
                };
                fields.insert(name.clone(), merged);
            }
            fields.into()
        }
        (Value::Array(items), Value::Array(changes)) if !place.keys().is_empty() => {
            let old: HashMap<_, _> =
                items.iter().map(|item| (place.identity(item), item)).collect();
            let named: HashSet<_> = changes.iter().map(|item| place.identity(item)).collect();
            let mut merged = changes.iter().map(|item| match old.get(&place.identity(item)) {
                Some(old) => overlay_at(place.item(item), old, item),
                None => item.clone(),
            });
            // Other people's items keep their seats.
            let seat = |item: &Value| match named.contains(&place.identity(item)) {
                true => merged.next(),
                false => Some(item.clone()),
            };
            let mut all: Vec<Value> = items.iter().filter_map(seat).collect();
            all.extend(merged);
            all.into()
        }
        _ => new.clone(),
    }
}

fn respell_at(place: Place<'_>, own: &Value, model: &Value) -> Value {
    match (own, model) {
        (Value::Object(fields), Value::Object(_)) => {
            let field = |(name, value): (&String, &Value)| {
                let respelled = match (place.field(own, name), model.get(name)) {
                    (Some(place), Some(model)) => respell_at(place, value, model),
                    (Some(place), None) if !place.is_void(value) => return None,
                    _ => value.clone(),
                };
                Some((name.clone(), respelled))
            };
            fields.iter().filter_map(field).collect::<Map<_, _>>().into()
        }
        (Value::Array(items), Value::Array(models)) if !place.keys().is_empty() => {
            let own: HashMap<_, _> =
                items.iter().map(|item| (place.identity(item), item)).collect();
            let item = |model: &Value| {
                own.get(&place.identity(model))
                    .map(|item| respell_at(place.item(item), item, model))
            };
            models.iter().filter_map(item).collect()
        }
        _ => model.clone(),
    }
}
