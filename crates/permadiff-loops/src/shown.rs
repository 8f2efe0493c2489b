//! What a finding may show of a value.
//!
//! Findings end up in public bug reports, so they never show a credential.

use permadiff::Path;
use permadiff::credential::{self, HIDDEN};
use serde_json::Value;

use crate::values::plain;

/// Longer values are cut, which bounds the state kept for an object.
const MAX_VALUE_BYTES: usize = 1024;

/// Starts a text that is compared with others, but never shown.
const SEAL: &str = "(sealed) ";

/// The value at `path` without its credentials, and cut to a bounded size.
pub(crate) fn showable(path: &Path, mut value: Value) -> Value {
    if value.as_str().is_some_and(|text| text.starts_with(SEAL)) {
        return HIDDEN.into();
    }
    credential::hide(path, &mut value);
    let text = plain(&value);
    if text.len() <= MAX_VALUE_BYTES {
        return value;
    }
    let kept = text.floor_char_boundary(MAX_VALUE_BYTES - '…'.len_utf8());
    Value::String(format!("{}…", &text[..kept]))
}

/// The real value at `path`, where a report has hidden it. If only the rest of the object shows
/// that it is a credential, as with an embedded Secret, it comes sealed.
pub(crate) fn unhidden(path: &Path, object: &Value) -> Option<Value> {
    let value = path.get(object)?;
    let (mut by_path, mut by_object) = (value.clone(), object.clone());
    credential::hide(path, &mut by_path);
    credential::hide(&Path::default(), &mut by_object);
    let path_suffices = path.get(&by_object) == Some(&by_path);
    Some(if path_suffices { value.clone() } else { format!("{SEAL}{}", plain(value)).into() })
}
