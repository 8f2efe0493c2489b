//! The names, labels and annotations by which Helm knows its objects.

use serde_json::{Value, json};

use crate::preview::Hook;

/// Helm writes under this name, whatever its program is called.
pub const FIELD_MANAGER: &str = "helm";
pub const KEEP_POLICY: &str = "helm.sh/resource-policy";
pub const UPGRADE_EVENTS: [&str; 2] = ["pre-upgrade", "post-upgrade"];
pub(super) const INSTALL_EVENTS: [&str; 2] = ["pre-install", "post-install"];
pub(super) const RELEASE_NAME: &str = "meta.helm.sh/release-name";

/// Whether Helm leaves the object in the cluster when the chart no longer renders it.
pub fn is_kept(object: &Value) -> bool {
    object["metadata"]["annotations"][KEEP_POLICY] == "keep"
}

/// The events at which Helm runs the object. It is a hook if there are any.
pub fn hook_events(object: &Value) -> Vec<String> {
    let list = object["metadata"]["annotations"]["helm.sh/hook"].as_str();
    list.into_iter().flat_map(|it| it.split(',')).map(|it| it.trim().to_lowercase()).collect()
}

/// The hook with only these of its events, if it has any of them.
pub fn hook_at(mut hook: Hook, events: &[&str]) -> Option<Hook> {
    hook.events.retain(|event| events.contains(&event.as_str()));
    (!hook.events.is_empty()).then_some(hook)
}

/// Adds what Helm puts on each object after rendering.
pub(super) fn stamp(object: &mut Value, release: &str, namespace: &str) {
    let marks = json!({"metadata": {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {RELEASE_NAME: release, "meta.helm.sh/release-namespace": namespace},
    }});
    json_patch::merge(object, &marks);
}
