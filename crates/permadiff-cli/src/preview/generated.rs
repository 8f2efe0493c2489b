//! Finds values that a chart seems to make anew at each render, such as passwords and certificates.

use base64::prelude::{BASE64_STANDARD, Engine};
use permadiff::{Change, Path};
use permadiff_loops::why::{Role, is_volatile};
use serde_json::Value;

use super::Outcome;

pub(super) const HOW_TO_CHECK: &str = "To check, render the same chart and values twice with \
    `helm template`, and compare the two with `permadiff diff --base`.";

/// The paths of the changed values that look generated.
pub(super) fn paths(outcome: &Outcome) -> impl Iterator<Item = &Path> {
    let changes = outcome.report.changes().iter();
    changes.filter(|change| looks_generated(outcome, change)).map(Change::path)
}

fn looks_generated(outcome: &Outcome, change: &Change) -> bool {
    let role = outcome.role_of(change);
    // The report hides a Secret's values, so they are taken from the objects.
    let sides = [&outcome.old, &outcome.new].map(|object| text_at(object, change.path()));
    let [Some(old), Some(new)] = sides else { return false };
    let is_pem = |text: &str| text.starts_with("-----BEGIN ");
    let is_same_size = old.len() == new.len();
    role == Role::Volatile
        || (role == Role::Real
            && ((is_pem(&old) && is_pem(&new))
                || (is_same_size
                    && is_volatile(change.path(), Some(&old.into()), Some(&new.into())))))
}

/// The text at a path, decoded where Kubernetes stores it in base64.
fn text_at(object: &Value, path: &Path) -> Option<String> {
    let is_secret_data = object["kind"] == "Secret" && path.fields().next() == Some("data");
    if let Some(plain) = object["stringData"][path.last_field()].as_str().filter(|_| is_secret_data)
    {
        return Some(plain.to_owned());
    }
    let text = path.get(object)?.as_str()?;
    let decoded = (is_secret_data || path.last_field() == "caBundle")
        .then(|| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok());
    Some(decoded.flatten().unwrap_or_else(|| text.to_owned()))
}
