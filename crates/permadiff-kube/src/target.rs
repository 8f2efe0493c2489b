//! Which object a call is about, and its place in the API.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::Error;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Kind {
    pub api_version: String,
    pub name: String,
}

impl Kind {
    pub fn of(object: &Value) -> Result<Self, Error> {
        let api_version = required(object, "apiVersion")?;
        api_version.splitn(2, '/').try_for_each(|part| check_segment("apiVersion", part))?;
        Ok(Self { api_version: api_version.to_owned(), name: required(object, "kind")?.to_owned() })
    }

    /// Empty for the core group.
    pub fn group(&self) -> &str {
        permadiff::object::group(&self.api_version)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub name: String,
}

impl Target {
    /// Settles `desired`'s namespace as kubectl does: `default_namespace` stands in for a missing
    /// one, and is `None` for a cluster-scoped kind, which loses any that it names.
    pub fn settle(
        kind: Kind,
        desired: &mut Value,
        default_namespace: Option<&str>,
    ) -> Result<Self, Error> {
        let name = required(desired, "metadata.name")?.to_owned();
        check_segment("metadata.name", &name)?;
        let named =
            desired["metadata"].as_object_mut().and_then(|metadata| metadata.remove("namespace"));
        let namespace = match (default_namespace, named) {
            (None, _) => None,
            (_, Some(Value::String(named))) if !named.is_empty() => Some(named),
            (Some(default), None | Some(Value::Null | Value::String(_))) => {
                Some(default.to_owned())
            }
            (_, Some(_)) => {
                return Err(Error::input("metadata.namespace must be a string: put it in quotes"));
            }
        };
        if let Some(namespace) = &namespace {
            check_segment("metadata.namespace", namespace)?;
            desired["metadata"]["namespace"] = namespace.as_str().into();
        }
        Ok(Self { kind, namespace, name })
    }

    pub fn is(&self, object: &Value) -> bool {
        let metadata = &object["metadata"];
        metadata["name"] == self.name && metadata["namespace"].as_str() == self.namespace.as_deref()
    }
}

/// The URL path of a group version, followed by a namespace and `segments` where given.
pub(crate) fn api_path<'a>(
    api_version: &'a str,
    namespace: Option<&'a str>,
    segments: impl IntoIterator<Item = &'a str>,
) -> String {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    let scope = namespace.into_iter().flat_map(|namespace| ["namespaces", namespace]);
    let all = [root].into_iter().chain(api_version.split('/')).chain(scope).chain(segments);
    all.map(|segment| format!("/{}", encode(segment))).collect()
}

pub(crate) fn encode(text: &str) -> impl std::fmt::Display {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED)
}

fn required<'a>(object: &'a Value, path: &str) -> Result<&'a str, Error> {
    let text = path.split('.').fold(object, |value, key| &value[key]).as_str();
    text.filter(|text| !text.is_empty())
        .ok_or_else(|| Error::input(format!("the desired object needs {path}, as a string")))
}

/// The server decodes a path before it splits it, so these would address something else.
fn check_segment(field: &str, text: &str) -> Result<(), Error> {
    if matches!(text, "" | "." | "..") || text.contains(['/', '%']) {
        return Err(Error::input(format!(
            "{field} is not valid: {text:?} cannot be part of a Kubernetes URL"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn settle(metadata: Value, default_namespace: Option<&str>) -> Result<Value, Error> {
        let mut object = json!({"apiVersion": "v1", "kind": "Thing", "metadata": metadata});
        let target = Target::settle(Kind::of(&object)?, &mut object, default_namespace)?;
        assert!(target.is(&object));
        Ok(object["metadata"]["namespace"].take())
    }

    #[test]
    fn namespaces_are_settled_as_kubectl_does() {
        assert_eq!(settle(json!({"name": "a"}), Some("home")).unwrap(), "home");
        assert_eq!(settle(json!({"name": "a", "namespace": ""}), Some("home")).unwrap(), "home");
        assert_eq!(settle(json!({"name": "a", "namespace": "db"}), Some("home")).unwrap(), "db");
        assert_eq!(settle(json!({"name": "a", "namespace": "db"}), None).unwrap(), Value::Null);
    }

    #[test]
    fn names_that_would_address_something_else_are_refused() {
        for (metadata, field) in [
            (json!({"generateName": "a-"}), "metadata.name"),
            (json!("a"), "metadata.name"),
            (json!({"name": "a/status"}), "metadata.name"),
            (json!({"name": ".."}), "metadata.name"),
            (json!({"name": "a", "namespace": "db/pods"}), "metadata.namespace"),
            (json!({"name": "a", "namespace": 2024}), "metadata.namespace"),
        ] {
            let error = settle(metadata, Some("home")).unwrap_err().to_string();
            assert!(error.contains(field), "{error}");
        }
        assert!(Kind::of(&json!({"apiVersion": "apps/v1/x", "kind": "Thing"})).is_err());
    }

    #[test]
    fn paths_are_encoded() {
        assert_eq!(api_path("v1", Some("db"), ["pods"]), "/api/v1/namespaces/db/pods");
        assert_eq!(
            api_path("a.io/v1", None, ["roles", "x:y z?"]),
            "/apis/a.io/v1/roles/x%3Ay%20z%3F"
        );
    }
}
