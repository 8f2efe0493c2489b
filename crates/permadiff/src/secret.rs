//! What sets Secrets apart: `stringData`, and values that must never be shown.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::{Path, Segment, json};

pub(crate) const DATA: &str = "data";
pub(crate) const PLAIN_DATA: &str = "stringData";
/// Stands in a report for every value of a Secret.
pub(crate) const HIDDEN: &str = "(hidden)";

/// Moves `stringData` into `data`, as the server does. A number or boolean stays what it is, since
/// its spelling is lost: `01234567` has been read as 342391.
pub(crate) fn fold(secret: &Value) -> Cow<'_, Value> {
    let Some(plain) = secret[PLAIN_DATA].as_object() else {
        return Cow::Borrowed(secret);
    };
    let mut folded = secret.clone();
    json::remove(&mut folded, PLAIN_DATA);
    for (key, value) in plain {
        json::child_object(&mut folded, DATA)[key] = match value.as_str() {
            Some(text) => STANDARD.encode(text.as_bytes()).into(),
            None => value.clone(),
        };
    }
    Cow::Owned(folded)
}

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

/// Decodes base64 as Go does, skipping line breaks.
pub(crate) fn decode(text: &str) -> Option<Vec<u8>> {
    use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
    let lenient = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    let bytes: Vec<u8> = text.bytes().filter(|byte| !matches!(byte, b'\r' | b'\n')).collect();
    GeneralPurpose::new(&base64::alphabet::STANDARD, lenient).decode(bytes).ok()
}

/// Takes a Secret's values out of a message from the server or a webhook.
pub(crate) fn redact(message: &str, secrets: &[&Value]) -> String {
    let mut spellings: Vec<String> = Vec::new();
    for value in secrets.iter().filter_map(|secret| secret[DATA].as_object()).flatten() {
        let Some(encoded) = value.1.as_str() else { continue };
        spellings.push(encoded.to_owned());
        if let Some(plain) = decode(encoded).and_then(|bytes| String::from_utf8(bytes).ok()) {
            let quoted = Value::from(plain.as_str()).to_string();
            spellings.push(quoted[1..quoted.len() - 1].to_owned());
            spellings.push(plain.trim().to_owned());
        }
    }
    spellings.retain(|spelling| !spelling.is_empty());
    spellings.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
    // One pass, so that a short value is not found again inside the placeholder.
    let (mut redacted, mut rest) = (String::new(), message);
    while let Some(next) = rest.chars().next() {
        let found = spellings.iter().find(|spelling| rest.starts_with(spelling.as_str()));
        let length = found.map_or(next.len_utf8(), String::len);
        redacted.push_str(if found.is_some() { HIDDEN } else { &rest[..length] });
        rest = &rest[length..];
    }
    redacted
}
