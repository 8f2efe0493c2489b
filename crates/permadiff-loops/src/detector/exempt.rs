//! Objects and fields that change all the time by design.

use permadiff::Path;
use serde_json::Value;

use crate::finding::ObjectId;
use crate::paths;
use crate::volatile::words;

/// Kinds that the cluster itself keeps rewriting, by API group.
const RESTLESS_KINDS: &[(&str, &str)] = &[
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

pub(super) fn is_restless_kind(api_version: &str, kind: &str) -> bool {
    let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
    RESTLESS_KINDS.contains(&(group, kind))
}

/// Whether the object only follows a workload, which gets the finding.
pub(super) fn follows_workload(id: &ObjectId, object: &Value) -> bool {
    let owner = controller(object).map(|(kind, _)| kind);
    matches!((id.kind(), owner), ("ReplicaSet", Some("Deployment")) | ("Job", Some("CronJob")))
}

/// The kind and name of the object's controller.
pub(super) fn controller(object: &Value) -> Option<(&str, &str)> {
    let owners = object.pointer("/metadata/ownerReferences")?.as_array()?;
    let owner = owners.iter().find(|owner| owner["controller"] == true)?;
    Some((owner["kind"].as_str()?, owner["name"].as_str()?))
}

/// Whether a field holds a leader's lock or a program's status, as ConfigMaps often do.
pub(super) fn is_heartbeat(id: &ObjectId, path: &Path, object: &Value) -> bool {
    if paths::is_in_pod_template(path) {
        return false;
    }
    words(paths::last_field(path)).any(beats) || is_lock(id, object)
}

/// Whether the whole object is such a lock or status.
pub(super) fn is_lock(id: &ObjectId, object: &Value) -> bool {
    let mut annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
    id.kind() == "ConfigMap"
        && (words(id.name()).last().is_some_and(beats)
            || annotations.any(|(key, _)| key.ends_with("leader") || key == "renewTime"))
}

fn beats(word: String) -> bool {
    HEARTBEAT_WORDS.contains(&word.as_str())
}

/// Whether one writer turns this field up and down in normal work.
pub(super) fn is_dial(path: &Path) -> bool {
    let is_count = |word: String| matches!(word.as_str(), "replicas" | "instances");
    matches!(paths::last_field(path), "suspend" | "paused" | "parallelism" | "partition")
        || words(paths::last_field(path)).any(is_count)
}

/// Whether the server picks this field anew for each object that is created.
pub(super) fn is_assigned_at_create(path: &Path) -> bool {
    paths::fields(path).any(|field| {
        matches!(
            field,
            "clusterIP" | "clusterIPs" | "nodePort" | "healthCheckNodePort" | "volumeName"
        ) || field.ends_with("controller-uid")
    })
}
