//! Works out what admission did to a write, from the best evidence at hand.

use jsonptr::Pointer;
use permadiff::{Path, Segment};
use serde_json::Value;

use super::ownership::Ownership;
use super::write::Request;
use crate::differ::{Delta, DeltaKind, Differ};
use crate::finding::{Cause, Difference};
use crate::values::{plain, text};

const MAX_DIFFERENCES: usize = 32;

/// From the object sent, else from the patch sent and the webhooks' patches. If admission did
/// nothing, these are the values that the server spelled in its own way.
pub(super) fn from_request(differ: &Differ, request: &Request, stored: &Value) -> Vec<Difference> {
    if let Some(sent) = &request.sent {
        return differences(differ.admitted(sent, stored));
    }
    let mutated = request.mutations.iter().filter_map(|operation| {
        let (path, live) = locate(operation["path"].as_str()?, stored);
        Some(match operation["op"].as_str()? {
            "add" => Difference::between(path, None, live.cloned()),
            _ => Difference::among(path, live.cloned()),
        })
    });
    let altered = request.patch.iter().flat_map(|patch| altered_values(differ, patch, stored));
    let (respelled, changed): (Vec<_>, Vec<_>) =
        altered.partition(|delta| delta.kind == DeltaKind::Respelled);
    let mut found = differences(changed);
    for difference in mutated.take(MAX_DIFFERENCES - found.len()) {
        if found.iter().all(|known| known.path() != difference.path()) {
            found.push(difference);
        }
    }
    if found.is_empty() && request.webhooks.is_empty() {
        found.extend(differences(respelled).into_iter().map(|d| d.caused_by(Cause::Respell)));
    }
    found
}

/// The single values that a patch sets, and that are stored otherwise. Of lists and maps a patch
/// may hold only a part.
fn altered_values(differ: &Differ, patch: &Value, stored: &Value) -> Vec<Delta> {
    let mut desired = stored.clone();
    match patch {
        Value::Array(operations) => {
            for operation in operations {
                let pointer = operation["path"].as_str().unwrap_or_default();
                // An `add` to a list moves the items behind it.
                let sets = operation["op"] == "replace"
                    || (operation["op"] == "add" && !pointer.ends_with(char::is_numeric));
                if let Some(target) = desired.pointer_mut(pointer).filter(|_| sets) {
                    *target = operation["value"].clone();
                }
            }
        }
        Value::Object(fields) if fields.get("metadata").is_none_or(Value::is_object) => {
            desired = patch.clone();
            desired["apiVersion"] = stored["apiVersion"].clone();
            desired["kind"] = stored["kind"].clone();
            desired["metadata"]["name"] = stored["metadata"]["name"].clone();
        }
        _ => {}
    }
    let single = |value: &Option<Value>| {
        value.as_ref().filter(|v| v.is_string() || v.is_number() || v.is_boolean()).map(plain)
    };
    let mut deltas = differ.desired_and_live(&desired, stored);
    deltas.retain(|delta| {
        matches!(delta.kind, DeltaKind::Changed | DeltaKind::Respelled)
            && single(&delta.old).zip(single(&delta.new)).is_some_and(|(old, new)| old != new)
    });
    deltas
}

/// From the object alone: fields that no manager owns, and Autopilot's record of its input.
pub(super) fn from_object(
    differ: &Differ,
    ownership: &Ownership,
    stored: &Value,
) -> Vec<Difference> {
    let Some(sent) = ownership.as_sent(stored) else { return Vec::new() };
    differences(differ.admitted(&sent, stored))
}

fn differences(deltas: Vec<Delta>) -> Vec<Difference> {
    deltas.into_iter().take(MAX_DIFFERENCES).map(Delta::into_desired_and_live).collect()
}

/// Turns a JSON pointer into a path that names list items, and finds the value there.
fn locate<'a>(pointer: &str, object: &'a Value) -> (Path, Option<&'a Value>) {
    let mut value = Some(object);
    let mut segments = Vec::new();
    for token in Pointer::parse(pointer).unwrap_or(Pointer::root()).tokens() {
        if let Some(Value::Array(items)) = value {
            let index = token.encoded().parse().unwrap_or(items.len().saturating_sub(1));
            value = items.get(index);
            segments.push(match value.and_then(|item| text(item, "/name")) {
                Some(name) => Segment::Item(vec![("name".to_owned(), name.to_owned())]),
                None => Segment::Index(index),
            });
        } else {
            let name = token.decoded().into_owned();
            value = value.and_then(|parent| parent.get(&name));
            segments.push(Segment::Field(name.into()));
        }
    }
    (segments.into_iter().collect(), value)
}
