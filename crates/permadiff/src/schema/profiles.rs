//! The built-in rule files for hosting platforms, and the marks that turn them on.

use serde_json::Value;

pub(crate) struct Profile {
    pub name: &'static str,
    pub rules: &'static str,
    /// Whether a live object shows that it is on this platform.
    pub marks: fn(&Value) -> bool,
}

pub(crate) const PROFILES: &[Profile] = &[
    Profile {
        name: "gke-autopilot",
        rules: include_str!("../../profiles/gke-autopilot.yaml"),
        marks: |live| has_annotation(live, "autopilot.gke.io/"),
    },
    Profile {
        name: "aks",
        rules: include_str!("../../profiles/aks.yaml"),
        marks: |live| has_manager(live, "admissionsenforcer") || excludes_aks_namespaces(live),
    },
    Profile {
        name: "openshift",
        rules: include_str!("../../profiles/openshift.yaml"),
        marks: |live| {
            live["kind"] == "ServiceAccount"
                && (has_annotation(live, "openshift.io/") || has_manager(live, "openshift"))
        },
    },
    Profile {
        name: "rancher",
        rules: include_str!("../../profiles/rancher.yaml"),
        marks: |live| has_annotation(live, "field.cattle.io/"),
    },
];

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn has_annotation(live: &Value, prefix: &str) -> bool {
    let annotations = live["metadata"]["annotations"].as_object();
    annotations.is_some_and(|annotations| annotations.keys().any(|key| key.starts_with(prefix)))
}

fn has_manager(live: &Value, prefix: &str) -> bool {
    let mut managers =
        items(&live["metadata"]["managedFields"]).filter_map(|e| e["manager"].as_str());
    managers.any(|manager| manager.starts_with(prefix))
}

/// The enforcer's mark on an object saved without its managedFields.
fn excludes_aks_namespaces(live: &Value) -> bool {
    let selectors = items(&live["webhooks"]).map(|webhook| &webhook["namespaceSelector"]);
    live["metadata"]["managedFields"].is_null()
        && selectors
            .flat_map(|selector| items(&selector["matchExpressions"]))
            .any(|expression| expression["key"] == "kubernetes.azure.com/managedby")
}
