//! Reads JSON patches, merge patches, and lists of changes in JSON.

use permadiff::{Path, Segment};
use serde_json::{Map, Value};

use super::{Claim, MAX_CLAIMS, leading_value, path, sides};

const ORDER_DIRECTIVE: &str = "$setElementOrder/";
/// The keys of the live side and of the desired one, in a map from paths to what differs.
const SIDE_KEYS: [&str; 2] = ["--", "++"];

/// The patch that starts at the text's first brace. A merge patch looks like any object, so it
/// counts only if the text `is_diff`.
pub(super) fn in_text(text: &str, is_diff: bool) -> Vec<Claim> {
    let Some(brace) = text.find('{') else { return Vec::new() };
    let before = text[..brace].trim_end();
    let json = &text[before.strip_suffix('[').map_or(brace, str::len)..];
    let is_json = text[brace + 1..].trim_start().starts_with(['"', '\'']);
    match leading_value(json).filter(|_| is_json && !sides::ends_with_side(before)) {
        Some((patch, _)) if is_diff || patch.is_array() || patch.get("op").is_some() => {
            read(&patch)
        }
        _ => Vec::new(),
    }
}

pub(in crate::logs::general) fn read(patch: &Value) -> Vec<Claim> {
    let mut claims = Vec::new();
    match patch {
        Value::Array(operations) => {
            claims.extend(operations.iter().take(MAX_CLAIMS).filter_map(operation))
        }
        Value::Object(fields) if fields.contains_key("op") => claims.extend(operation(patch)),
        Value::Object(fields) => merge(&Path::default(), fields, &mut claims),
        _ => {}
    }
    claims
}

/// An operation of a JSON patch, or any other object with a path and its values.
fn operation(operation: &Value) -> Option<Claim> {
    let fields = operation.as_object()?;
    let place = ["path", "Path", "field", "Field"].iter().find_map(|key| fields.get(*key))?;
    let path = match place.get("Parts").unwrap_or(place) {
        Value::Array(parts) => {
            path(&parts.iter().map(crate::values::plain).collect::<Vec<_>>().join("."))?
        }
        place => path(place.as_str()?)?,
    };
    let first = |keys: &[&str]| keys.iter().find_map(|key| fields.get(*key)).cloned();
    let (live, desired) = match operation["op"].as_str() {
        Some("test") => return None,
        Some("move") => {
            return Some(Claim { path: path.parent(), is_reorder: true, ..Claim::default() });
        }
        Some("remove") => (first(&["oldValue", "fromValue", "value"]), Some(Value::Null)),
        Some(_) => (first(&["oldValue", "fromValue"]), first(&["value"])),
        None => (
            first(&["from", "From", "old", "Old", "oldValue", "B"]),
            first(&["to", "To", "new", "New", "newValue", "A"]),
        ),
    };
    Some(Claim { path, live, desired, ..Claim::default() })
}

fn merge(at: &Path, fields: &Map<String, Value>, claims: &mut Vec<Claim>) {
    for (key, value) in fields {
        if claims.len() >= MAX_CLAIMS {
            return;
        }
        let is_strategic = fields.contains_key(&format!("{ORDER_DIRECTIVE}{key}"));
        match (key.strip_prefix(ORDER_DIRECTIVE), value) {
            // The directive comes with every list that changes, so it is the change only if alone.
            (Some(list), _) if !fields.contains_key(list) => {
                let order = Claim::setting(at.child(list), value.clone());
                claims.push(Claim { is_reorder: true, ..order });
            }
            _ if key.starts_with('$') => {}
            (_, Value::Object(sides)) if is_two_sided(sides) => {
                let below = path(key).unwrap_or_else(|| Path::from_fields(&[key]));
                let path = at.segments().iter().chain(below.segments()).cloned().collect();
                let [live, desired] = SIDE_KEYS.map(|key| value[key].clone());
                claims.push(Claim::between(path, live, desired));
            }
            (_, Value::Object(inner)) if !inner.is_empty() => merge(&at.child(key), inner, claims),
            (_, Value::Array(items)) if is_strategic => {
                let order = &fields[&format!("{ORDER_DIRECTIVE}{key}")];
                let merge_key =
                    order[0].as_object().and_then(|first| first.keys().next()).map(String::as_str);
                items.iter().for_each(|item| merge_item(&at.child(key), merge_key, item, claims));
            }
            // The list is replaced whole. Its order and its items can each be what keeps changing.
            (_, Value::Array(items))
                if !items.is_empty() && items.iter().all(|it| it["name"].is_string()) =>
            {
                let names = items.iter().map(|item| item["name"].clone()).collect();
                claims.push(Claim::setting(at.child(key), names));
                items
                    .iter()
                    .for_each(|item| merge_item(&at.child(key), Some("name"), item, claims));
            }
            _ => claims.push(Claim::setting(at.child(key), value.clone())),
        }
    }
}

fn is_two_sided(fields: &Map<String, Value>) -> bool {
    !fields.is_empty() && fields.keys().all(|key| SIDE_KEYS.contains(&key.as_str()))
}

fn merge_item(list: &Path, merge_key: Option<&str>, item: &Value, claims: &mut Vec<Claim>) {
    let mut fields = item.as_object().cloned().unwrap_or_default();
    let Some((key, name)) = merge_key.and_then(|key| fields.remove_entry(key)) else {
        return claims.push(Claim::setting(list.clone(), item.clone()));
    };
    let item = Segment::Item(vec![(key, crate::values::plain(&name))]);
    let at = list.segments().iter().cloned().chain([item]).collect();
    if fields.get("$patch").is_some_and(|directive| directive == "delete") {
        claims.push(Claim::setting(at, Value::Null));
    } else {
        merge(&at, &fields, claims);
    }
}
