//! The built-in rule files for hosting platforms, and the markers that turn them on.

use serde_json::Value;

pub(crate) struct Profile {
    pub name: &'static str,
    pub rules: &'static str,
    /// Whether a live object shows that it is on this platform.
    pub is_detected: fn(&Markers<'_>) -> bool,
}

pub(crate) const PROFILES: &[Profile] = &[
    Profile {
        name: "gke-autopilot",
        rules: include_str!("../../profiles/gke-autopilot.yaml"),
        is_detected: |live| live.has_annotation("autopilot.gke.io/"),
    },
    Profile {
        name: "aks",
        rules: include_str!("../../profiles/aks.yaml"),
        is_detected: |live| {
            live.has_manager("admissionsenforcer") || live.excludes_aks_namespaces()
        },
    },
    Profile {
        name: "openshift",
        rules: include_str!("../../profiles/openshift.yaml"),
        is_detected: |live| {
            live.object["apiVersion"] == "route.openshift.io/v1"
                || (live.object["kind"] == "ServiceAccount"
                    && (live.has_annotation("openshift.io/") || live.has_manager("openshift")))
        },
    },
    Profile {
        name: "rancher",
        rules: include_str!("../../profiles/rancher.yaml"),
        is_detected: |live| live.has_annotation("field.cattle.io/"),
    },
];

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A live object, with the parts that can show its platform looked up once.
pub(crate) struct Markers<'a> {
    object: &'a Value,
    annotations: &'a Value,
    managed_fields: &'a Value,
}

impl<'a> Markers<'a> {
    pub fn new(object: &'a Value) -> Self {
        let metadata = &object["metadata"];
        Self {
            object,
            annotations: &metadata["annotations"],
            managed_fields: &metadata["managedFields"],
        }
    }

    fn has_annotation(&self, prefix: &str) -> bool {
        self.annotations
            .as_object()
            .is_some_and(|all| all.keys().any(|key| key.starts_with(prefix)))
    }

    fn has_manager(&self, prefix: &str) -> bool {
        let mut managers = items(self.managed_fields).filter_map(|entry| entry["manager"].as_str());
        managers.any(|manager| manager.starts_with(prefix))
    }

    /// What shows AKS's admissions enforcer on an object that was saved without its managedFields.
    fn excludes_aks_namespaces(&self) -> bool {
        self.managed_fields.is_null()
            && items(&self.object["webhooks"])
                .flat_map(|webhook| items(&webhook["namespaceSelector"]["matchExpressions"]))
                .any(|expression| expression["key"] == "kubernetes.azure.com/managedby")
    }
}
