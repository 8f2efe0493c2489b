//! What a finding may show of a value.
//!
//! Findings end up in public bug reports, so a password outside a Secret is withheld too.

use permadiff::Path;
use serde_json::Value;

use crate::paths;

/// Longer values are cut, which bounds the state kept for an object.
const MAX_VALUE_BYTES: usize = 1024;

pub(crate) const WITHHELD: &str = "(withheld)";

const CREDENTIALS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
];

/// Whether a key or an environment variable of this name holds a credential.
pub(crate) fn names_credential(name: &str) -> bool {
    let word = name.to_ascii_lowercase().replace(['_', '-', '.'], "");
    name != "automountServiceAccountToken"
        && (word.contains("password") || CREDENTIALS.iter().any(|ending| word.ends_with(ending)))
}

/// Whether nothing of the value at `path` may be shown. A volume's `secret` only names one.
pub(crate) fn is_credential(path: &Path) -> bool {
    names_credential(paths::value_name(path))
        && !(paths::last_field(path) == "secret" && paths::passes_through(path, "volumes"))
}

/// The value without the credentials inside it, and cut to a bounded size.
pub(crate) fn showable(mut value: Value) -> Value {
    withhold_credentials(&mut value);
    let text = paths::plain(&value);
    if text.len() <= MAX_VALUE_BYTES {
        return value;
    }
    let kept = text.floor_char_boundary(MAX_VALUE_BYTES - '…'.len_utf8());
    Value::String(format!("{}…", &text[..kept]))
}

fn withhold_credentials(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(withhold_credentials),
        Value::Object(fields) => {
            let text = |key: &str| fields.get(key).and_then(Value::as_str).unwrap_or_default();
            let (is_variable, is_secret) =
                (names_credential(text("name")), text("kind") == "Secret");
            for (key, field) in fields {
                let is_withheld = match key.as_str() {
                    "value" => is_variable,
                    "data" | "stringData" => is_secret,
                    key => field.is_string() && names_credential(key),
                };
                if is_withheld {
                    *field = WITHHELD.into();
                }
                withhold_credentials(field);
            }
        }
        _ => {}
    }
}
