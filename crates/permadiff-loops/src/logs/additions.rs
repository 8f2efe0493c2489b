//! Recognises what well-known platforms add to other people's objects.
//!
//! An addition is known by its field and its whole value. The same word elsewhere, such as in an
//! argument or among the added capabilities, is somebody's own choice.

use permadiff::{Path, Segment};
use serde_json::Value;

use crate::finding::Cause;

pub(super) const AUTOPILOT: &str = "GKE Autopilot";

const ADDITIONS: &[Addition] = &[
    admitted(AUTOPILOT, Pattern::KeyDomain("autopilot.gke.io")),
    admitted(AUTOPILOT, Pattern::DroppedCapability("NET_RAW")),
    admitted(AUTOPILOT, Pattern::PodSeccompProfile("RuntimeDefault")),
    admitted(AUTOPILOT, Pattern::Toleration { key: "kubernetes.io/arch", value: "amd64" }),
    admitted(AUTOPILOT, Pattern::Resource("ephemeral-storage")),
    admitted("Kyverno", Pattern::KeyDomain("policies.kyverno.io")),
    written("kubectl", Pattern::Key(permadiff::annotations::RESTART_STAMP)),
    written("Rancher", Pattern::KeyDomain("cattle.io")),
    written("GKE's NEG controller", Pattern::Key("cloud.google.com/neg-status")),
    admitted("GKE", Pattern::Key("cloud.google.com/neg")),
    written("MetalLB", Pattern::Key("metallb.io/ip-allocated-from-pool")),
    written("MetalLB", Pattern::Key("metallb.universe.tf/ip-allocated-from-pool")),
];

/// The fields in which the patterns are looked for.
const PLACES: &[&str] = &["annotations", "labels", "securityContext", "tolerations", "resources"];

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Addition {
    pub source: &'static str,
    /// The cause of a loop in which an operator keeps removing it.
    pub cause: Cause,
    pattern: Pattern,
}

#[derive(Debug, PartialEq, Eq)]
enum Pattern {
    /// An annotation or a label with this key.
    Key(&'static str),
    /// An annotation or a label whose prefix is this domain or one under it.
    KeyDomain(&'static str),
    DroppedCapability(&'static str),
    PodSeccompProfile(&'static str),
    Toleration {
        key: &'static str,
        value: &'static str,
    },
    /// A container's request or limit.
    Resource(&'static str),
}

const fn admitted(source: &'static str, pattern: Pattern) -> Addition {
    Addition { source, cause: Cause::Admission, pattern }
}

const fn written(source: &'static str, pattern: Pattern) -> Addition {
    Addition { source, cause: Cause::Fight, pattern }
}

impl Addition {
    /// The addition that `live` holds at `path`, and `desired` does not.
    pub(super) fn find(path: &Path, live: &Value, desired: &Value) -> Option<&'static Self> {
        let place = path.fields().find(|field| PLACES.contains(field))?;
        let in_container = path.fields().any(|f| f == "containers" || f == "initContainers");
        let (live, desired) = (members(path, place, live), members(path, place, desired));
        ADDITIONS.iter().find(|addition| {
            let is_in = |members| addition.pattern.is_in(place, in_container, members);
            is_in(&live) && !is_in(&desired)
        })
    }

    /// The platform whose annotation a sentence names.
    pub(super) fn annotation_in(sentence: &str) -> Option<&'static Self> {
        let words = sentence.split(|c: char| !c.is_ascii_alphanumeric() && !"./-_".contains(c));
        let keys: Vec<_> = words.map(|word| (word, "")).collect();
        ADDITIONS.iter().find(|addition| {
            matches!(addition.pattern, Pattern::KeyDomain(_))
                && addition.pattern.is_in("annotations", false, &keys)
        })
    }
}

impl Pattern {
    fn is_in(&self, place: &str, in_container: bool, members: &[(&str, &str)]) -> bool {
        let mut keys = members.iter().map(|(key, _)| *key);
        match (self, place, in_container) {
            (Self::Key(known), "annotations" | "labels", _) => keys.any(|key| key == *known),
            (Self::KeyDomain(domain), "annotations" | "labels", _) => keys
                .filter_map(|key| key.split_once('/')?.0.strip_suffix(domain))
                .any(|subdomain| subdomain.is_empty() || subdomain.ends_with('.')),
            (Self::DroppedCapability(name), "securityContext", true) => {
                members.contains(&("drop", name))
            }
            (Self::PodSeccompProfile(name), "securityContext", false) => {
                members.contains(&("type", name)) && keys.any(|key| key == "seccompProfile")
            }
            (Self::Toleration { key, value }, "tolerations", _) => {
                members.contains(&("key", key)) && members.contains(&("value", value))
            }
            (Self::Resource(name), "resources", true) => keys.any(|key| key == *name),
            _ => false,
        }
    }
}

/// Each key on the way to `value` and inside it, with the strings that stand under it.
fn members<'a>(path: &'a Path, place: &str, value: &'a Value) -> Vec<(&'a str, &'a str)> {
    let above = path.fields().filter(|_| !value.is_null());
    let mut found: Vec<_> = above.map(|field| (field, "")).collect();
    let key = path.last_field();
    match (value, path.segments().last()) {
        // A diff of lines gives a whole block as one text, such as `capabilities: {drop: [ALL]}`.
        (Value::String(block), Some(Segment::Field(_))) if key == place => {
            let mut key = "";
            for word in block.split([' ', ',', '{', '}', '[', ']']).filter(|word| !word.is_empty())
            {
                key = word.strip_suffix(':').unwrap_or(key);
                found.push((key, word));
            }
        }
        _ => collect_members(key, value, &mut found),
    }
    found
}

fn collect_members<'a>(key: &'a str, value: &'a Value, found: &mut Vec<(&'a str, &'a str)>) {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter().for_each(|item| collect_members(key, item, found)),
        Value::Object(fields) => {
            found.push((key, ""));
            fields.iter().for_each(|(key, field)| collect_members(key, field, found));
        }
        scalar => found.push((key, scalar.as_str().unwrap_or_default())),
    }
}
