//! Gives the template's fields back to their owners when a write to them is undone.
//!
//! The server settles ownership before it calls webhooks. An update that only reordered an atomic
//! list would take that list, and the manager that applies it would later get a conflict.

use serde_json::Value;

const TEMPLATE: &str = "/fieldsV1/f:spec/f:template";
/// A larger list is left as it is, to bound our memory.
const LARGEST_LIST: usize = 256 << 10;

/// The new managedFields as they would be had the writer sent the stored template, or `None` to
/// leave them. An apply is left too: its entry must name what it applied, or it could not remove it.
pub(super) fn restored(new: &str, old: &str) -> Option<Value> {
    if new == old || new.len().max(old.len()) > LARGEST_LIST {
        return None;
    }
    let parse = |text| serde_json::from_str::<Vec<Value>>(text).ok();
    let (mut entries, old) = (parse(new)?, parse(old)?);
    let before = |entry: &Value| old.iter().find(|old| is_same_manager(old, entry));
    let took_fields = |entry: &Value| {
        let held = before(entry).and_then(|old| old.pointer(TEMPLATE)).unwrap_or(&Value::Null);
        entry["operation"] == "Update"
            && entry.pointer(TEMPLATE).is_some_and(|now| !covers(held, now))
    };
    if !entries.iter().any(took_fields) {
        return None;
    }
    // A manager that lost its last field has lost its entry too.
    for lost in &old {
        if !entries.iter().any(|entry| is_same_manager(entry, lost)) {
            entries.push(lost.clone());
            entries.last_mut()?.get_mut("fieldsV1")?.as_object_mut()?.clear();
        }
    }
    for entry in &mut entries {
        let held = before(entry).and_then(|old| old.pointer(TEMPLATE)).cloned();
        set_template_fields(entry, held)?;
    }
    entries.retain(|entry| entry["fieldsV1"].as_object().is_some_and(|fields| !fields.is_empty()));
    Some(entries.into())
}

fn is_same_manager(a: &Value, b: &Value) -> bool {
    ["manager", "operation", "apiVersion", "subresource"].iter().all(|key| a[key] == b[key])
}

fn covers(set: &Value, subset: &Value) -> bool {
    let mut fields = subset.as_object().into_iter().flatten();
    fields.all(|(name, inner)| set.get(name).is_some_and(|held| covers(held, inner)))
}

fn set_template_fields(entry: &mut Value, held: Option<Value>) -> Option<()> {
    let fields = entry.get_mut("fieldsV1")?.as_object_mut()?;
    let spec =
        fields.entry("f:spec").or_insert(Value::Object(Default::default())).as_object_mut()?;
    match held {
        Some(held) => spec.insert("f:template".to_owned(), held),
        None => spec.remove("f:template"),
    };
    if spec.is_empty() {
        fields.remove("f:spec");
    }
    Some(())
}
