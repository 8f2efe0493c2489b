//! The one case in which the order of a pod's containers has meaning.

use std::collections::BTreeSet;

use serde_json::Value;

/// The containers in the groups that start together. The kubelet starts them in order and waits
/// for each `postStart` hook, which meshes use to hold back the containers after their proxy.
pub(crate) fn start_order(template: &Value) -> Vec<BTreeSet<Option<&str>>> {
    let containers = template["spec"]["containers"].as_array().map_or(&[][..], Vec::as_slice);
    let has_hook = |container: &Value| container["lifecycle"]["postStart"].is_object();
    let groups = containers.chunk_by(|first, second| !has_hook(first) && !has_hook(second));
    groups.map(|group| group.iter().map(|container| container["name"].as_str()).collect()).collect()
}
