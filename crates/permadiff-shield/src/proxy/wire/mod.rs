//! Reads the body of a write, in each of the forms that clients send.

mod messages;
mod protobuf;
mod strategic;
#[cfg(test)]
mod tests;

use json_patch::{AddOperation, PatchOperation};
use serde_json::Value;

pub(super) const JSON: &str = "application/json";
pub(super) const JSON_PATCH: &str = "application/json-patch+json";
pub(super) const MERGE_PATCH: &str = "application/merge-patch+json";
pub(super) const APPLY: &str = "application/apply-patch+yaml";
/// Each `copy` can double the object. The server limits the bytes, and no client makes many.
const MOST_COPIES: usize = 4;

pub(super) enum Content {
    Object(Value),
    JsonPatch(Vec<PatchOperation>),
    MergePatch(Value),
    StrategicPatch(Value),
    /// A server-side apply.
    Configuration(Value),
}

/// Why a patch gives no object.
#[derive(Debug, PartialEq)]
pub(super) enum Unpatched {
    /// The server would refuse it on this object.
    Refused,
    /// Only the server can tell what it does.
    Unclear,
}

impl Content {
    /// `None` for a body that cannot be read in full.
    pub fn read(media_type: &str, body: &[u8]) -> Option<Self> {
        let json = || serde_json::from_slice(body).ok().filter(is_object);
        let yaml = || {
            let documents = permadiff::yaml::parse(str::from_utf8(body).ok()?).ok()?;
            let [document] = documents.try_into().ok()?;
            Some(permadiff::yaml::Document::into_value(document)).filter(is_object)
        };
        Some(match media_type {
            JSON | "" => Self::Object(json()?),
            "application/yaml" => Self::Object(yaml()?),
            "application/vnd.kubernetes.protobuf" => Self::Object(protobuf::decode(body)?),
            JSON_PATCH => Self::JsonPatch(serde_json::from_slice(body).ok()?),
            MERGE_PATCH => Self::MergePatch(json()?),
            "application/strategic-merge-patch+json" => Self::StrategicPatch(json()?),
            APPLY => Self::Configuration(json().or_else(yaml)?),
            _ => return None,
        })
    }

    /// The object that the writer means to store, having been shown `view`.
    pub fn applied_to(&self, view: &Value) -> Result<Value, Unpatched> {
        let mut object = view.clone();
        match self {
            Self::Object(sent) => object.clone_from(sent),
            Self::JsonPatch(operations) => {
                let copies = operations.iter().filter(|op| matches!(op, PatchOperation::Copy(_)));
                if copies.count() > MOST_COPIES {
                    return Err(Unpatched::Refused);
                }
                operations.iter().try_for_each(|operation| operate(&mut object, operation))?;
            }
            Self::MergePatch(patch) => json_patch::merge(&mut object, patch),
            Self::StrategicPatch(patch) => {
                object = strategic::apply(view, patch).ok_or(Unpatched::Unclear)?;
            }
            Self::Configuration(_) => return Err(Unpatched::Unclear),
        }
        Some(object).filter(is_object).ok_or(Unpatched::Refused)
    }
}

/// With this shape, indexing the object and its metadata cannot fail.
fn is_object(value: &Value) -> bool {
    value.is_object() && value.get("metadata").is_none_or(Value::is_object)
}

/// The server is more lenient than RFC 6902: a missing key may be replaced, or tested for null.
fn operate(object: &mut Value, operation: &PatchOperation) -> Result<(), Unpatched> {
    let mut operation = operation.clone();
    let path = operation.path().to_buf();
    let parent = path.parent().and_then(|parent| object.pointer(parent.as_str()));
    let is_missing =
        parent.is_some_and(Value::is_object) && object.pointer(path.as_str()).is_none();
    match operation {
        PatchOperation::Test(test) if is_missing && test.value.is_null() => return Ok(()),
        PatchOperation::Replace(replace) if is_missing => {
            operation = PatchOperation::Add(AddOperation { path, value: replace.value });
        }
        _ => {}
    }
    json_patch::patch_unsafe(object, &[operation]).map_err(|_| Unpatched::Refused)
}
