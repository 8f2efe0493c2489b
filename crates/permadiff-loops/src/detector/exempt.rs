//! Objects and fields that change all the time by design.

use permadiff::{Path, object};
use serde_json::Value;

use crate::finding::ObjectId;
use crate::paths;
use crate::volatile::words;

/// Kinds that the cluster itself keeps rewriting, by API group.
const CHANGING_BY_DESIGN: &[(&str, &str)] = &[
    ("", "Event"),
    ("", "Endpoints"),
    ("", "Node"),
    ("apps", "ControllerRevision"),
    ("coordination.k8s.io", "Lease"),
    ("coordination.k8s.io", "LeaseCandidate"),
    ("discovery.k8s.io", "EndpointSlice"),
    ("events.k8s.io", "Event"),
    ("networking.k8s.io", "IPAddress"),
    ("storage.k8s.io", "VolumeAttachment"),
];

const HEARTBEAT_WORDS: &[&str] =
    &["leader", "election", "lease", "lock", "heartbeat", "renew", "status"];

pub(super) fn changes_by_design(api_version: &str, kind: &str) -> bool {
    CHANGING_BY_DESIGN.contains(&(object::group(api_version), kind))
}

/// Whether the object is made by a Deployment or a CronJob, which gets the finding in its place.
pub(super) fn follows_workload(id: &ObjectId, object: &Value) -> bool {
    let owner = controller(object).map(|(kind, _)| kind);
    matches!((id.kind(), owner), ("ReplicaSet", Some("Deployment")) | ("Job", Some("CronJob")))
}

/// The kind and name of the object's controller.
pub(super) fn controller(object: &Value) -> Option<(&str, &str)> {
    let owner = object::controller(object)?;
    Some((owner["kind"].as_str()?, owner["name"].as_str()?))
}

/// Whether a field holds a leader's lock or a program's status, as ConfigMaps often do.
pub(crate) fn is_heartbeat(id: &ObjectId, path: &Path, object: &Value) -> bool {
    if paths::is_in_pod_template(path) {
        return false;
    }
    words(path.last_field()).any(is_heartbeat_word) || is_lock(id, object)
}

/// Whether the whole object is such a lock or status.
pub(crate) fn is_lock(id: &ObjectId, object: &Value) -> bool {
    let mut annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
    id.kind() == "ConfigMap"
        && (words(id.name()).last().is_some_and(is_heartbeat_word)
            || annotations.any(|(key, _)| key.ends_with("leader") || key == "renewTime"))
}

fn is_heartbeat_word(word: String) -> bool {
    HEARTBEAT_WORDS.contains(&word.as_str())
}

/// Whether one writer moves this field back and forth in normal work, as with `replicas`.
pub(crate) fn is_scaling_field(path: &Path) -> bool {
    let is_count = |word: String| matches!(word.as_str(), "replicas" | "instances");
    matches!(path.last_field(), "suspend" | "paused" | "parallelism" | "partition")
        || words(path.last_field()).any(is_count)
}

/// Whether the server picks this field anew for each object that is created.
pub(super) fn is_assigned_at_create(path: &Path) -> bool {
    path.fields().any(|field| {
        matches!(
            field,
            "clusterIP" | "clusterIPs" | "nodePort" | "healthCheckNodePort" | "volumeName"
        ) || field.ends_with("controller-uid")
    })
}
