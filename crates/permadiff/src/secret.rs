//! What sets Secrets apart: `stringData`, and values in base64.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::json;

pub(crate) const DATA: &str = "data";
pub(crate) const PLAIN_DATA: &str = "stringData";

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

/// Decodes base64 as Go does, skipping line breaks.
pub(crate) fn decode(text: &str) -> Option<Vec<u8>> {
    use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
    let lenient = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    let bytes: Vec<u8> = text.bytes().filter(|byte| !matches!(byte, b'\r' | b'\n')).collect();
    GeneralPurpose::new(&base64::alphabet::STANDARD, lenient).decode(bytes).ok()
}
