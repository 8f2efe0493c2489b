//! Which object a pair is about.

use serde_json::Value;

use crate::{Error, json, object};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Identity<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> Identity<'a> {
    /// Takes each part from desired, or from live where desired leaves it out.
    pub fn of(desired: &'a Value, live: &'a Value) -> Result<Self, Error> {
        if !desired.is_object() {
            return Err(Error::new("the desired value is not an object"));
        }
        if !live.is_object() && !live.is_null() {
            return Err(Error::new("the live value is neither an object nor null"));
        }
        let text = |object: &'a Value, key| object[key].as_str().filter(|text| !text.is_empty());
        let type_field = |key| {
            text(desired, key)
                .or_else(|| text(live, key))
                .ok_or_else(|| Error::new(format!("the object has no `{key}`")))
        };
        let metadata = |key| json::metadata(desired, key).or_else(|| json::metadata(live, key));
        let identity = Self {
            api_version: type_field("apiVersion")?,
            kind: type_field("kind")?,
            namespace: metadata("namespace"),
            name: metadata("name").unwrap_or_default(),
        };
        match text(live, "kind") {
            Some(other) if other != identity.kind => Err(Error::new(format!(
                "cannot compare a desired {} with a live {other}",
                identity.kind
            ))),
            _ => Ok(identity),
        }
    }

    pub fn group(&self) -> &'a str {
        object::group(self.api_version)
    }

    pub fn version(&self) -> &'a str {
        object::version(self.api_version)
    }

    pub fn is_secret(&self) -> bool {
        object::is_secret(self.api_version, self.kind)
    }

    pub fn is_stateful_set(&self) -> bool {
        (self.group(), self.kind) == ("apps", "StatefulSet")
    }
}
