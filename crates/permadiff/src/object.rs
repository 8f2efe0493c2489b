//! What an object is: its API group, whether it is a Secret or a workload, and who controls it.
//!
//! ```
//! use permadiff::object;
//!
//! assert_eq!(object::group("apps/v1"), "apps");
//! assert!(object::is_workload("apps/v1", "StatefulSet"));
//! assert!(!object::is_secret("external-secrets.io/v1", "Secret"));
//! ```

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
