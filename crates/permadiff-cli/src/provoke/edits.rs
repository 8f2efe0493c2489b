//! The edits that a person might make by hand, and that an operator should undo.
//!
//! None of them touches a field that the server fills in, so what they change is the operator's.

use permadiff_shield::platform::pod_spec;
use serde_json::{Value, json};

/// Changes an object, or gives `None` if it has nothing of the sort.
pub type Edit = fn(&mut Value) -> Option<()>;

/// Labels go last, for all objects together. An object without its label may drop out of the
/// operator's cache, and the error that follows would keep the others from being repaired.
pub const PHASES: [&[Edit]; 2] =
    [&CONTENT_EDITS, &[|object| remove_last(object.pointer_mut("/metadata/labels")?)]];

const CONTENT_EDITS: [Edit; 8] = [
    |object| append(container(object)?.get_mut("image")?),
    |object| append(variables(object)?.iter_mut().find_map(|it| it.get_mut("value"))?),
    |object| variables(object)?.pop().map(drop),
    |object| remove_last(container(object)?.get_mut("resources")?),
    |object| {
        append(of_kind(object, "ConfigMap")?.get_mut("data")?.as_object_mut()?.values_mut().next()?)
    },
    |object| remove_last(of_kind(object, "ConfigMap")?.get_mut("data")?),
    |object| {
        let selector = of_kind(object, "Service")?.pointer_mut("/spec/selector")?;
        append(selector.as_object_mut()?.values_mut().next()?)
    },
    |object| {
        let port = of_kind(object, "Service")?.pointer_mut("/spec/ports/0/port")?;
        *port = (port.as_u64()? % 65_535 + 1).into();
        Some(())
    },
];

/// A JSON patch that undoes any edit. It sets whole parts, because the server drops a list or a map
/// that an edit has emptied.
pub fn undo(intact: &Value) -> Value {
    let restore = |path| Some(json!({"op": "add", "path": path, "value": intact.pointer(path)?}));
    ["/spec", "/data", "/metadata/labels"].into_iter().filter_map(restore).collect()
}

fn of_kind<'v>(object: &'v mut Value, kind: &str) -> Option<&'v mut Value> {
    (object["kind"] == kind).then_some(object)
}

fn container(object: &mut Value) -> Option<&mut Value> {
    pod_spec(object)?.pointer_mut("/containers/0")
}

fn variables(object: &mut Value) -> Option<&mut Vec<Value>> {
    container(object)?.get_mut("env")?.as_array_mut()
}

fn append(text: &mut Value) -> Option<()> {
    *text = format!("{}-edited", text.as_str()?).into();
    Some(())
}

fn remove_last(map: &mut Value) -> Option<()> {
    let map = map.as_object_mut()?;
    let last = map.keys().next_back()?.clone();
    map.remove(&last).map(drop)
}
