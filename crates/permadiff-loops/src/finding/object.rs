//! The identity of an object that loops.

use std::fmt;

use permadiff::object;
use serde_json::Value;

use crate::values::text;

/// Names an object across deletes and creates.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    pub(crate) namespace: Option<String>,
    pub(crate) name: String,
    pub(crate) kind: String,
    pub(crate) api_version: String,
}

impl ObjectId {
    pub(crate) fn new(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self {
            namespace: namespace.filter(|name| !name.is_empty()).map(str::to_owned),
            name: name.to_owned(),
            kind: kind.to_owned(),
            api_version: api_version.to_owned(),
        }
    }

    pub(crate) fn of(object: &Value) -> Option<Self> {
        Some(Self::new(
            text(object, "/apiVersion")?,
            text(object, "/kind")?,
            text(object, "/metadata/namespace"),
            text(object, "/metadata/name")?,
        ))
    }

    /// The group and version, such as `apps/v1`.
    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    /// The kind, such as `StatefulSet`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The namespace, unless the object has none or the log leaves it out.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// The name. It is empty when the log leaves it out.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn is_secret(&self) -> bool {
        object::is_secret(&self.api_version, &self.kind)
    }

    /// Whether a change to `spec.template` restarts pods.
    pub(crate) fn is_workload(&self) -> bool {
        object::is_workload(&self.api_version, &self.kind)
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.namespace(), self.name()) {
            (_, "") => write!(f, "{} (not named in the log)", self.kind),
            (Some(namespace), name) => write!(f, "{} {namespace}/{name}", self.kind),
            (None, name) => write!(f, "{} {name}", self.kind),
        }
    }
}
