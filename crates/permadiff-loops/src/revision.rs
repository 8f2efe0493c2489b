//! What a ReplicaSet or a ControllerRevision says about its workload.

use serde_json::Value;

/// Holds a ReplicaSet's number, and on a Deployment that of its newest ReplicaSet.
pub(crate) const REVISION_ANNOTATION: &str = "deployment.kubernetes.io/revision";

/// The revision's number. Going back to a revision gives it a new one.
pub(crate) fn number(revision: &Value) -> Option<i64> {
    let annotated =
        || revision["metadata"]["annotations"][REVISION_ANNOTATION].as_str()?.parse().ok();
    revision["revision"].as_i64().or_else(annotated)
}

/// The pod template as the workload had it, without the marks of its controller.
pub(crate) fn template(revision: &Value) -> Option<Value> {
    let mut template = permadiff::object::pod_template(revision)?.clone();
    template.as_object_mut()?.remove("$patch");
    if let Some(Value::Object(labels)) = template.pointer_mut("/metadata/labels") {
        labels.remove("pod-template-hash");
    }
    Some(template)
}
