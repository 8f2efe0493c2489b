//! Compares two versions, and says what each difference means for the pods.

use jiff::Timestamp;
use permadiff::annotations::RESTART_STAMP;
use permadiff::{Comparer, Path, Segment, credential};
use serde_json::Value;

use crate::differ::{Delta, DeltaKind, Differ};
use crate::paths::value_name;
use crate::volatile::{has_word, is_checksum, is_volatile, words};
use crate::why::report::{Change, Role};

const CONFIG: &[&str] =
    &["config", "configmap", "configuration", "conf", "cm", "secret", "secrets", "cert", "tls"];
const CLOCK_OR_DICE: &[&str] = &["time", "timestamp", "date", "at", "nonce", "random", "rollme"];

/// Stakater's Reloader names the ConfigMap or Secret in this annotation, or in a variable.
pub(super) const RELOADER_ANNOTATION: &str = "reloader.stakater.com/last-reloaded-from";
pub(super) const RELOADER_PREFIX: &str = "STAKATER_";

/// Gives each difference between two versions its [`Role`].
pub struct Judge {
    /// Knows no rules: a field that a rule ignores still restarts pods, and may well matter.
    differ: Differ,
    /// Has the last word on whether an order or a spelling means anything.
    comparer: Comparer,
}

impl Judge {
    /// A judge with the CRDs and rules of `comparer`.
    pub fn new(comparer: Comparer) -> Self {
        Self { differ: Differ::new(Comparer::new()), comparer: comparer.show_credentials(false) }
    }

    pub(super) fn deltas(&self, old: &Value, new: &Value) -> Vec<Delta> {
        self.differ.versions(old, new)
    }

    /// The changes, weightiest first. `None` if the two cannot be compared.
    pub fn changes(&self, old: &Value, new: &Value) -> Option<Vec<Change>> {
        let deltas = self.deltas(old, new);
        let is_changed = |delta: &&Delta| delta.kind == DeltaKind::Changed;
        // To the differ, shuffled `args` are a matter of order too. To the program they are not.
        let mut meaningful: Vec<Path> = Vec::new();
        if deltas.is_empty() || !deltas.iter().all(|delta| is_changed(&delta)) {
            let report = self.comparer.compare_versions(new, old).ok()?;
            meaningful.extend(report.changes().iter().map(|change| change.path().clone()));
            meaningful
                .retain(|path| !deltas.iter().filter(is_changed).any(|delta| delta.path == *path));
        }
        let change = |mut delta: Delta| {
            let means_something = meaningful.iter().any(|path| delta.path.covers(path));
            let role = match delta.kind {
                DeltaKind::Reordered if !means_something => Role::Reordered,
                DeltaKind::Respelled if !means_something => Role::Respelled,
                _ => role(&delta, new),
            };
            // The differ takes a reordered list from the object itself.
            if delta.kind == DeltaKind::Reordered {
                let values = delta.old.iter_mut().chain(&mut delta.new);
                values.for_each(|value| credential::hide(&delta.path, value));
            }
            Change { object: None, path: delta.path, old: delta.old, new: delta.new, role }
        };
        let mut changes: Vec<Change> = deltas.into_iter().map(change).collect();
        changes.sort_by_key(|change| (change.role, change.path.last_field() != "image"));
        Some(changes)
    }
}

/// The name that a field goes by. A whole list item goes by its own name.
pub(in crate::why) fn name_of(path: &Path) -> &str {
    match path.segments().last() {
        Some(Segment::Item(keys)) => keys.first().map_or("", |(_, name)| name),
        _ => value_name(path),
    }
}

fn role(delta: &Delta, object: &Value) -> Role {
    let (name, value) = (name_of(&delta.path), delta.new.as_ref().or(delta.old.as_ref()));
    let is_volatile = is_volatile(&delta.path, delta.old.as_ref(), delta.new.as_ref());
    match delta.path.fields().rev().collect::<Vec<_>>()[..] {
        [_, map @ ("labels" | "annotations"), "metadata", ..] => {
            match mark_role(map, name, value) {
                Some(Role::Request) if delta.new.is_none() => Role::RequestDropped,
                Some(role @ (Role::Request | Role::Checksum)) => role,
                _ if is_shown_to_containers(object, map, name) => Role::Real,
                Some(role) => role,
                None if is_volatile => Role::Volatile,
                None => Role::Real,
            }
        }
        ["env", ..] | ["value", "env", ..] if is_checksum_variable(name, value) => Role::Checksum,
        // A variable that looks random may be an ID that the program needs.
        ["value", "env", ..] if is_volatile && delta.old.is_some() => {
            let is_time = |text: &str| text.parse::<Timestamp>().is_ok();
            let is_stamp = has_word(name, CLOCK_OR_DICE)
                || delta.new.iter().flat_map(Value::as_str).any(is_time);
            if is_stamp { Role::Volatile } else { Role::Real }
        }
        ["secretName", ..]
        | [
            "name",
            "configMap" | "configMapRef" | "configMapKeyRef" | "secret" | "secretRef"
            | "secretKeyRef",
            ..,
        ] if differ_in_suffix(delta) => Role::Checksum,
        _ => Role::Real,
    }
}

/// What a label or an annotation is for, where its key tells.
fn mark_role(map: &str, key: &str, value: Option<&Value>) -> Option<Role> {
    let short = key.rsplit('/').next().unwrap_or(key);
    let only = |allowed: &[&str]| words(short).all(|word| allowed.contains(&word.as_str()));
    let is_version = only(&["chart", "version", "app", "helm", "operator"])
        && (has_word(short, &["chart"])
            || key == "app.kubernetes.io/version"
            || (map == "labels" && has_word(short, &["version"])));
    // Rancher's button "Redeploy" writes this timestamp.
    if [RESTART_STAMP, "cattle.io/timestamp"].contains(&key)
        || only(&["restart", "restarted", "redeploy", "at"]) && short != "at"
    {
        Some(Role::Request)
    } else if key == RELOADER_ANNOTATION
        || (has_word(key, CONFIG)
            && has_word(short, &["version", "revision"])
            && has_word(short, CONFIG))
    {
        Some(Role::Checksum)
    } else if key.starts_with("checksum") || is_digest(key, value) {
        let is_of_template =
            has_word(short, &["spec", "template", "pod", "applied"]) && !has_word(short, CONFIG);
        Some(if is_of_template { Role::TemplateHash } else { Role::Checksum })
    } else {
        is_version.then_some(Role::VersionLabel)
    }
}

fn is_checksum_variable(name: &str, value: Option<&Value>) -> bool {
    name.starts_with(RELOADER_PREFIX) || (has_word(name, CONFIG) && is_digest(name, value))
}

fn is_digest(name: &str, value: Option<&Value>) -> bool {
    is_checksum(&Path::from_fields(&[name]), value) && !has_word(name, CLOCK_OR_DICE)
}

/// Whether a pod template has a checksum or a reloader's stamp.
pub(super) fn has_checksum(template: &Value) -> bool {
    let is_marked = |map: &str| {
        let mut keys = template["metadata"][map].as_object().into_iter().flatten();
        keys.any(|(key, value)| mark_role(map, key, Some(value)) == Some(Role::Checksum))
    };
    let containers = template["spec"]["containers"].as_array().into_iter().flatten();
    let mut variables =
        containers.flat_map(|container| container["env"].as_array().into_iter().flatten());
    is_marked("annotations")
        || is_marked("labels")
        || variables.any(|it| {
            is_checksum_variable(it["name"].as_str().unwrap_or_default(), it.get("value"))
        })
}

/// Kustomize ends a generated name with a hash of the content.
fn differ_in_suffix(delta: &Delta) -> bool {
    let [old, new] = [&delta.old, &delta.new].map(|name| name.as_ref()?.as_str()?.rsplit_once('-'));
    old.zip(new)
        .is_some_and(|(old, new)| old.0 == new.0 && old.1.len() == new.1.len() && new.1.len() >= 8)
}

/// Whether the downward API hands a label or an annotation to the containers.
fn is_shown_to_containers(value: &Value, map: &str, key: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| is_shown_to_containers(item, map, key)),
        Value::Object(fields) => match fields.get("fieldPath").and_then(Value::as_str) {
            Some(path) => {
                path == format!("metadata.{map}") || path == format!("metadata.{map}['{key}']")
            }
            None => fields.values().any(|field| is_shown_to_containers(field, map, key)),
        },
        _ => false,
    }
}
