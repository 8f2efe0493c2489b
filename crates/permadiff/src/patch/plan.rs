//! A write, ready to be sent.

use std::fmt;

use serde_json::{Value, json};

use crate::{Report, json, record};

/// The smallest write that makes live match desired.
///
/// It keeps live's order, spelling and foreign fields. Unlike a report, it holds a Secret's values.
/// A plan knows only what earlier writes learned about admission; [`sync`](crate::sync) also asks
/// the server.
///
/// ```
/// use serde_json::json;
///
/// let live = json!({"apiVersion": "v1", "kind": "ConfigMap",
///     "metadata": {"name": "app", "resourceVersion": "7"}, "data": {"mode": "slow", "ca": "..."}});
/// let desired = json!({"apiVersion": "v1", "kind": "ConfigMap",
///     "metadata": {"name": "app"}, "data": {"mode": "fast"}});
///
/// let plan = permadiff::Comparer::new().plan(&desired, &live)?;
/// assert_eq!(plan.patch()[1], json!({"op": "replace", "path": "/data/mode", "value": "fast"}));
/// assert_eq!(plan.merged()["data"], json!({"mode": "fast", "ca": "..."}));
/// # Ok::<(), permadiff::Error>(())
/// ```
#[derive(Clone)]
pub struct Plan {
    report: Report,
    patch: Value,
    merged: Value,
    record: String,
}

impl Plan {
    pub(crate) fn new(
        report: Report,
        write: &Write,
        live: &Value,
        manager: &str,
        record: Option<String>,
    ) -> Self {
        let (patch, merged) = match report.verdict() {
            crate::Verdict::InSync => (json!([]), live.clone()),
            crate::Verdict::Create => (json!([]), write.object(manager, record.as_deref())),
            _ => (
                write.patch(live, manager, record.as_deref()),
                write.object(manager, record.as_deref()),
            ),
        };
        Self { report, patch, merged, record: record.unwrap_or_default() }
    }

    /// The comparison that the plan rests on.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// A JSON patch against live, with a resourceVersion precondition and the record.
    /// It is empty for `in-sync` and `create`.
    pub fn patch(&self) -> &Value {
        &self.patch
    }

    /// Live with the patch applied, for a PUT. For `create`, it is desired with its record.
    pub fn merged(&self) -> &Value {
        &self.merged
    }

    /// The value of the record annotation. It is empty if the record is too large to store.
    pub fn record(&self) -> &str {
        &self.record
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan").field("report", &self.report).finish_non_exhaustive()
    }
}

/// A write without its record, which may still change with what a dry run shows.
#[derive(Default)]
pub(crate) struct Write {
    pub merged: Value,
    pub operations: Vec<Value>,
}

impl Write {
    pub fn precondition(live: &Value) -> Option<Value> {
        // A stale `replace` is answered with 409; a failed `test` with a 422 that names no cause.
        let version = json::metadata(live, "resourceVersion")?;
        Some(json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version}))
    }

    pub fn patch(&self, live: &Value, manager: &str, record: Option<&str>) -> Value {
        const ANNOTATIONS: &str = "/metadata/annotations";
        let key = record::annotation_key(manager);
        let path = json::pointer(ANNOTATIONS, &key);
        let has_annotations = self.merged.pointer(ANNOTATIONS).is_some_and(Value::is_object);
        let stamp = match record {
            _ if record == record::stored(&self.merged, manager) => None,
            Some(text) if has_annotations => {
                Some(json!({"op": "add", "path": path, "value": text}))
            }
            Some(text) => Some(json!({"op": "add", "path": ANNOTATIONS, "value": {key: text}})),
            None => Some(json!({"op": "remove", "path": path})),
        };
        Self::precondition(live)
            .into_iter()
            .chain(self.operations.iter().cloned())
            .chain(stamp)
            .collect()
    }

    pub fn object(&self, manager: &str, record: Option<&str>) -> Value {
        let mut object = self.merged.clone();
        record::stamp(&mut object, manager, record);
        object
    }
}

/// An object as it may be sent in a create.
pub(crate) fn without_server_fields(mut object: Value) -> Value {
    const SERVER_KEPT: [&str; 8] = [
        "creationTimestamp",
        "deletionGracePeriodSeconds",
        "deletionTimestamp",
        "generation",
        "managedFields",
        "resourceVersion",
        "selfLink",
        "uid",
    ];
    json::remove(&mut object, "status");
    if let Some(metadata) = object.get_mut("metadata") {
        SERVER_KEPT.iter().for_each(|field| drop(json::remove(metadata, field)));
    }
    object
}
