//! The requests that the server gives a pod which has limits of its own.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::items;
use crate::quantity::Quantity;
use crate::schema::field::Scope;

/// Per resource: what the containers need together, else the limit. For huge pages, the limit comes first.
pub(super) fn derive(at: &Scope) -> Option<Value> {
    let (pod, limits) = (&at.root["spec"], &at.parent["limits"]);
    let containers = items(&pod["containers"]).iter().chain(items(&pod["initContainers"]));
    let lists = containers.flat_map(|c| [&c["resources"]["requests"], &c["resources"]["limits"]]);
    let names: BTreeSet<_> =
        lists.chain([limits]).filter_map(Value::as_object).flat_map(Map::keys).collect();
    let request = |name: &String| {
        let limit = || limits.get(name).cloned();
        let need = || nanos_needed(pod, name).map(|nanos| format!("{nanos}n").into());
        let amount = match name.as_str() {
            "cpu" | "memory" => need().or_else(limit),
            _ if name.starts_with("hugepages-") => limit().or_else(need),
            _ => None,
        };
        Some((name.clone(), amount?))
    };
    let requests: Map<_, _> = names.into_iter().filter_map(request).collect();
    (!requests.is_empty()).then(|| requests.into())
}

/// The most that runs at once: init containers take turns, and a sidecar stays once it has started.
fn nanos_needed(pod: &Value, resource: &str) -> Option<i128> {
    let request = |container: &Value| {
        let of = |list: &str| container["resources"][list].get(resource);
        Quantity::from_json(of("requests").or(of("limits"))?)?.nanos()
    };
    let (mut running, mut peak) = (0_i128, None);
    let starting =
        items(&pod["initContainers"]).iter().map(|c| (c, c["restartPolicy"] == "Always"));
    for (container, stays) in starting.chain(items(&pod["containers"]).iter().map(|c| (c, true))) {
        let Some(own) = request(container) else { continue };
        let together = running.checked_add(own)?;
        peak = peak.max(Some(together));
        if stays {
            running = together;
        }
    }
    peak
}
