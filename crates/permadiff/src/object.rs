//! What an object is: its API group, whether it is a Secret or a workload, and who controls it.
//!
//! ```
//! use permadiff::object;
//!
//! assert_eq!(object::group("apps/v1"), "apps");
//! assert!(object::is_workload("apps/v1", "StatefulSet"));
//! assert!(!object::is_secret("external-secrets.io/v1", "Secret"));
//! ```

use std::collections::BTreeSet;

use serde_json::Value;

pub use crate::api_version::{group, version};
use crate::json;
use crate::meaning::Slot;
use crate::schema::{self, Field};

/// The fields that lead from a workload to its pod template.
pub const POD_TEMPLATE: [&str; 2] = ["spec", "template"];

/// Whether an object's values must be hidden as a Secret's.
///
/// A mistyped header must not expose them, so `kind: secret` and `apiVersion: core/v1` count too.
pub fn is_secret(api_version: &str, kind: &str) -> bool {
    kind.eq_ignore_ascii_case("Secret") && !group(api_version).contains('.')
}

/// Whether this kind restarts its pods when its pod template changes: a Deployment, StatefulSet
/// or DaemonSet.
pub fn is_workload(api_version: &str, kind: &str) -> bool {
    let Some(shape) = schema::builtin(api_version, kind) else { return false };
    let inner = |slot: Slot<'static>, name| Some(slot.entry(&json::NULL, name)?.1);
    let template = POD_TEMPLATE.into_iter().try_fold(Slot::root(shape, false), inner);
    template.and_then(|slot| slot.field).is_some_and(Field::is_pod_template)
}

/// The pod template of a workload, of a ReplicaSet, or of the ControllerRevision that stores one.
pub fn pod_template(object: &Value) -> Option<&Value> {
    let [spec, template] = POD_TEMPLATE;
    object[spec].get(template).or_else(|| object["data"][spec].get(template))
}

/// The owner reference that names the object's controller.
pub fn controller(object: &Value) -> Option<&Value> {
    let references = object["metadata"]["ownerReferences"].as_array()?;
    references.iter().find(|reference| reference["controller"] == true)
}

/// The kind and name of each ConfigMap and Secret whose data reaches the containers of a pod or a
/// pod template, by a volume or a variable.
///
/// ```
/// let template = serde_json::json!({"spec": {
///     "containers": [{"name": "pg", "envFrom": [{"secretRef": {"name": "login"}}]}],
///     "volumes": [{"name": "conf", "projected": {"sources": [{"configMap": {"name": "pg"}}]}}],
/// }});
/// let found = permadiff::object::config_references(&template);
/// assert_eq!(Vec::from_iter(found), [("ConfigMap", "pg"), ("Secret", "login")]);
/// ```
pub fn config_references(template: &Value) -> BTreeSet<(&'static str, &str)> {
    const NAMES: [(&str, &str); 7] = [
        ("ConfigMap", "/configMap/name"),
        ("ConfigMap", "/configMapRef/name"),
        ("ConfigMap", "/valueFrom/configMapKeyRef/name"),
        ("Secret", "/secret/name"),
        ("Secret", "/secret/secretName"),
        ("Secret", "/secretRef/name"),
        ("Secret", "/valueFrom/secretKeyRef/name"),
    ];
    let spec = &template["spec"];
    let containers =
        json::items(&spec["initContainers"]).iter().chain(json::items(&spec["containers"]));
    let variables =
        containers.flat_map(|it| json::items(&it["env"]).iter().chain(json::items(&it["envFrom"])));
    let volumes = json::items(&spec["volumes"]);
    let projections = volumes.iter().flat_map(|it| json::items(&it["projected"]["sources"]));
    let sources = variables.chain(volumes).chain(projections);
    sources
        .flat_map(|source| {
            NAMES.iter().filter_map(|(kind, at)| Some((*kind, source.pointer(at)?.as_str()?)))
        })
        .collect()
}
