//! The parts of an object that a write either keeps as they are stored or sends anew.
//!
//! A pod template is one part. Any change to it restarts the pods, so there is nothing to gain
//! by keeping some of it, and sending it as the operator wrote it is what a direct write does.

use std::collections::BTreeSet;

use permadiff::{Path, Segment, object};
use serde_json::Value;

use super::echo::Edit;

/// What the server keeps in `metadata` whatever a write says, or checks as a precondition.
const SERVER_KEPT: [&str; 10] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "name",
    "namespace",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// A field of a workload's `spec`, or a top-level field of anything else.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Part(Vec<String>);

impl Part {
    pub fn pod_template() -> Self {
        Self(object::POD_TEMPLATE.map(str::to_owned).into())
    }

    /// All the parts that either object has. Metadata and status are none.
    pub fn all(live: &Value, other: &Value) -> Vec<Self> {
        let [api_version, kind] = ["apiVersion", "kind"].map(|k| live[k].as_str().unwrap_or(""));
        let splits_spec = object::is_workload(api_version, kind) && other["spec"].is_object();
        let names = |a: &Value, b: &Value| -> BTreeSet<String> {
            [a, b]
                .into_iter()
                .filter_map(Value::as_object)
                .flat_map(|o| o.keys().cloned())
                .collect()
        };
        let parts = |name: String| match &*name {
            "apiVersion" | "kind" | "metadata" | "status" => Vec::new(),
            "spec" if splits_spec => (names(&live["spec"], &other["spec"]).into_iter())
                .map(|inner| Self(vec![name.clone(), inner]))
                .collect(),
            _ => vec![Self(vec![name])],
        };
        names(live, other).into_iter().flat_map(parts).collect()
    }

    /// Null if the object lacks it.
    pub fn of<'v>(&self, object: &'v Value) -> &'v Value {
        self.0.iter().fold(object, |value, name| &value[name])
    }

    pub fn is_equal(&self, a: &Value, b: &Value) -> bool {
        self.of(a) == self.of(b)
    }

    pub fn copy(&self, from: &Value, to: &mut Value) {
        let Some((name, way)) = self.0.split_last() else { return };
        let holder = way.iter().try_fold(to, |value, name| value.get_mut(name));
        match (holder.and_then(Value::as_object_mut), self.of(from)) {
            (Some(holder), Value::Null) => drop(holder.remove(name)),
            (Some(holder), value) => drop(holder.insert(name.clone(), value.clone())),
            (None, _) => {}
        }
    }

    /// Whether the path lies in this part, or this part under the path.
    pub fn meets(&self, path: &Path) -> bool {
        let mut steps = self.0.iter().zip(path.segments());
        steps.all(|(name, step)| matches!(step, Segment::Field(field) if field == name))
    }

    pub fn holds(&self, edit: &Edit) -> bool {
        self.0.iter().enumerate().all(|(depth, name)| edit.field(depth) == Some(name))
    }
}

/// Whether labels, annotations, owners, finalizers and all else that a writer sets are equal.
pub(super) fn has_equal_metadata(a: &Value, b: &Value) -> bool {
    fn written(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
        let fields = object["metadata"].as_object().into_iter().flatten();
        fields.filter(|(name, value)| !SERVER_KEPT.contains(&name.as_str()) && !is_empty(value))
    }
    written(a).eq(written(b))
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other.is_null(),
    }
}

/// The object as it may be created again, under another name.
pub(super) fn namesake(object: &Value, name: &str) -> Value {
    let mut object = object.clone();
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|field, _| !SERVER_KEPT.contains(&field.as_str()));
        metadata.insert("name".to_owned(), name.into());
    }
    object
}
