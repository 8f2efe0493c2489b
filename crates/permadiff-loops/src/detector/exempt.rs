//! Objects and fields that change all the time by design.

use permadiff::{Path, object};
use serde_json::Value;

use crate::finding::ObjectId;
use crate::paths;
use crate::volatile::{has_word, is_volatile, words};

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

/// A name that ends in one of these holds a lock or a status. `lock_timeout` is a setting.
const REPORT_WORDS: &[&str] = &[
    "leader",
    "election",
    "lease",
    "lock",
    "holder",
    "heartbeat",
    "renew",
    "status",
    "state",
    "phase",
    "progress",
];

/// A time with one of these in its name says when a program last did its work.
const SIGNS_OF_LIFE: &[&str] = &[
    "renewed", "acquire", "seen", "alive", "ping", "probe", "run", "check", "checked", "success",
    "backup",
];

/// What expires, and so is issued again on a schedule.
const RENEWED_WORDS: &[&str] = &[
    "tls",
    "ca",
    "crt",
    "cert",
    "certificate",
    "pem",
    "jks",
    "p12",
    "token",
    "jwt",
    "kubeconfig",
    "dockerconfigjson",
];
const ISSUERS: &[&str] = &["cert-manager", "external-secrets", "vault", "secrets-store"];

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
    let name = path.last_field();
    let holds_time = || {
        has_word(name, &["time", "timestamp", "at"]) || is_volatile(path, None, path.get(object))
    };
    (ends_in_report_word(name) && path.fields().next() != Some("spec"))
        || ((has_word(name, REPORT_WORDS) || has_word(name, SIGNS_OF_LIFE)) && holds_time())
        || is_lock(id, object)
}

/// Whether the whole object is such a lock or status.
pub(crate) fn is_lock(id: &ObjectId, object: &Value) -> bool {
    let mut annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
    id.kind() == "ConfigMap"
        && (ends_in_report_word(id.name())
            || annotations.any(|(key, _)| key.ends_with("leader") || key == "renewTime"))
}

fn ends_in_report_word(name: &str) -> bool {
    words(name).last().is_some_and(|word| REPORT_WORDS.contains(&word.as_str()))
}

/// Whether a field holds a certificate or a token, or its writer issues such things.
pub(super) fn is_renewed(path: &Path, object: &Value, writer: Option<&str>) -> bool {
    !paths::is_in_pod_template(path)
        && (has_word(path.last_field(), RENEWED_WORDS)
            || object["type"] == "kubernetes.io/tls"
            || writer.is_some_and(|name| ISSUERS.iter().any(|issuer| name.contains(issuer))))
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
