//! What may be shown of a Secret.

use serde_json::Value;

use crate::secret::{DATA, decode, fold};
use crate::{Path, Segment, object};

/// Lists what may be shown, because annotations and misspelt fields can hold copies of the data.
pub(crate) fn is_public(path: &Path) -> bool {
    match path.segments() {
        [Segment::Field(field)] => matches!(&**field, "type" | "immutable"),
        [Segment::Field(first), Segment::Field(second), ..] => {
            first == "metadata" && matches!(&**second, "labels" | "ownerReferences" | "finalizers")
        }
        _ => false,
    }
}

/// A Secret's values, each in base64 and in plain text. Any other object has none.
pub(crate) fn values(object: &Value) -> Vec<String> {
    let text = |key| object[key].as_str().unwrap_or_default();
    if !object::is_secret(text("apiVersion"), text("kind")) {
        return Vec::new();
    }
    let folded = fold(object);
    let encoded =
        folded[DATA].as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
    let plain = encoded.clone().filter_map(|text| String::from_utf8(decode(text)?).ok());
    plain.chain(encoded.map(str::to_owned)).collect()
}
