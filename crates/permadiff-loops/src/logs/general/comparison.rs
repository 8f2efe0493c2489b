//! Works out what the claims of one comparison mean.

use permadiff::credential::is_hidden;
use permadiff::{Comparer, Path, Segment, may_be_default};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::shapes::Claim;
use crate::differ::Differ;
use crate::finding::ObjectId;
use crate::logs::kinds;
use crate::logs::mismatch::{self, Mismatch, MismatchKind};
use crate::paths::is_in_pod_template;

/// What the server keeps in `metadata`.
const BOOKKEEPING: &[&str] =
    &["resourceVersion", "generation", "uid", "creationTimestamp", "managedFields", "selfLink"];

pub(super) struct Observed {
    pub mismatch: Mismatch,
    /// The log shows the live side. A patch does not.
    pub has_live: bool,
    /// The comparer found a credential in the values, which are the real ones.
    pub is_credential: bool,
}

pub(super) struct Judge {
    differ: Differ,
    without_rules: Differ,
}

impl Judge {
    pub(super) fn new(differ: Differ) -> Self {
        Self { differ, without_rules: Differ::new(Comparer::new()) }
    }

    pub(super) fn explain(&self, id: &ObjectId, claims: Vec<Claim>) -> Vec<Observed> {
        let id = &comparable(id);
        let (mut pairs, mut observed, mut is_split) = (Vec::new(), Vec::new(), false);
        for Claim { path, live, desired, is_reorder, .. } in claims {
            let path = within(id, path);
            match (live, desired) {
                (Some(live), Some(desired)) => is_split |= split(path, &live, &desired, &mut pairs),
                (None, desired) if is_reorder || desired.is_some() => {
                    let mismatch = patched(id, path, desired.unwrap_or_default(), is_reorder);
                    observed.extend(mismatch.map(|mismatch| Observed {
                        mismatch,
                        has_live: false,
                        is_credential: false,
                    }));
                }
                _ => {}
            }
        }
        let (pairs, explained) = self.in_the_likely_direction(id, pairs);
        for mut mismatch in explained {
            let is_credential = is_hidden(&mismatch.live) || is_hidden(&mismatch.desired);
            if is_credential {
                restore_values(&mut mismatch, &pairs);
            }
            // The items before it may be left out too, so its position is not known either.
            let any_item = |it: &Segment| {
                if matches!(it, Segment::Index(_)) { Segment::AnyItem } else { it.clone() }
            };
            if is_split {
                mismatch.path = mismatch.path.segments().iter().map(any_item).collect();
            }
            observed.push(Observed { mismatch, has_live: true, is_credential });
        }
        // A program prints the server's defaults around whatever really differs.
        if observed.iter().any(|it| it.mismatch.kind != MismatchKind::Defaulted) {
            observed.retain(|it| it.mismatch.kind != MismatchKind::Defaulted);
        }
        observed
    }

    /// Whether one of the user's rules ignores this field.
    pub(super) fn is_ignored(&self, id: &ObjectId, path: &Path) -> bool {
        let probe = Mismatch::changed(path.clone(), "one".into(), "another".into());
        self.is_excused(&comparable(id), &probe)
    }

    fn is_excused(&self, id: &ObjectId, pair: &Mismatch) -> bool {
        let differs = |differ| {
            mismatch::explain(differ, id, vec![pair.clone()])
                .iter()
                .any(|it| it.kind != MismatchKind::Defaulted)
        };
        !differs(&self.differ) && differs(&self.without_rules)
    }

    /// Programs disagree on which side comes first. The side that has the defaults is the live one.
    /// Returns the pairs that way round, and what differs in them.
    fn in_the_likely_direction(
        &self,
        id: &ObjectId,
        pairs: Vec<Mismatch>,
    ) -> (Vec<Mismatch>, Vec<Mismatch>) {
        let is_change =
            |it: &&Mismatch| matches!(it.kind, MismatchKind::Changed | MismatchKind::Added(_));
        let swap =
            |it: &Mismatch| Mismatch::changed(it.path.clone(), it.desired.clone(), it.live.clone());
        let forward = self.explain_pairs(id, &pairs);
        if !forward.iter().filter(is_change).any(|it| it.live.is_null()) {
            return (pairs, forward);
        }
        let swapped: Vec<_> = pairs.iter().map(swap).collect();
        let backward = self.explain_pairs(id, &swapped);
        let changes = |side: &[Mismatch]| side.iter().filter(is_change).count();
        if changes(&backward) < changes(&forward) { (swapped, backward) } else { (pairs, forward) }
    }

    fn explain_pairs(&self, id: &ObjectId, pairs: &[Mismatch]) -> Vec<Mismatch> {
        let mut explained = Vec::new();
        for mut found in mismatch::explain(&self.differ, id, pairs.to_vec()) {
            let has_no_cause = found.kind == MismatchKind::Defaulted
                && pairs.iter().any(|it| it.path == found.path);
            if has_no_cause {
                if !self.is_excused(id, &found) {
                    leaves(&found.path, &found.live, &found.desired, &mut explained);
                }
                continue;
            }
            if found.kind == MismatchKind::Changed {
                if found.desired.is_null() && is_default(id, &found.path, &found.live) {
                    found.kind = MismatchKind::Defaulted;
                } else if found.live != found.desired
                    && unordered_hash(&found.live) == unordered_hash(&found.desired)
                {
                    found.kind = MismatchKind::Reordered;
                }
            }
            explained.push(found);
        }
        explained
    }
}

/// Hidden values all look alike, so a changed password would seem to be the same write again.
fn restore_values(mismatch: &mut Mismatch, pairs: &[Mismatch]) {
    for pair in pairs {
        let Some(below) = mismatch.path.segments().strip_prefix(pair.path.segments()) else {
            continue;
        };
        let below: Path = below.iter().cloned().collect();
        [mismatch.live, mismatch.desired] =
            [&pair.live, &pair.desired].map(|side| below.get(side).cloned().unwrap_or_default());
        return;
    }
}

/// The comparer needs an API version, and the log may give none.
fn comparable(id: &ObjectId) -> ObjectId {
    let api_version =
        if id.api_version().is_empty() { "logged.permadiff/v1" } else { id.api_version() };
    ObjectId::new(api_version, id.kind(), id.namespace(), id.name())
}

/// A log may start a path below the object's root, and a pod has no template.
fn within(id: &ObjectId, path: Path) -> Path {
    let prefix: &[&str] = match path.fields().next() {
        _ if id.kind() == "Pod" && is_in_pod_template(&path) => {
            return path.segments().iter().skip(2).cloned().collect();
        }
        Some("template" | "replicas") if id.is_workload() => &["spec"],
        Some("containers" | "initContainers" | "volumes") if id.is_workload() => {
            &["spec", "template", "spec"]
        }
        _ => &[],
    };
    Path::from_fields(prefix).segments().iter().chain(path.segments()).cloned().collect()
}

/// go-cmp may leave out the name of a list item, without which the comparer cannot pair it up.
/// This pairs such items by position. Returns whether there were any.
fn split(path: Path, live: &Value, desired: &Value, pairs: &mut Vec<Mismatch>) -> bool {
    let children = children(&path, live, desired).filter(|_| lacks_name(path.last_field(), live));
    let Some(children) = children else {
        pairs.push(Mismatch::changed(path, live.clone(), desired.clone()));
        return false;
    };
    for (path, live, desired) in children {
        split(path, live, desired, pairs);
    }
    true
}

fn lacks_name(key: &str, value: &Value) -> bool {
    let is_named = matches!(key, "containers" | "initContainers" | "volumes");
    match value {
        Value::Array(items) => {
            items.iter().any(|item| (is_named && item["name"].is_null()) || lacks_name("", item))
        }
        Value::Object(fields) => fields.iter().any(|(key, field)| lacks_name(key, field)),
        _ => false,
    }
}

/// The fields that differ in two objects, or the items that differ in two lists of one length.
fn children<'a>(
    path: &Path,
    live: &'a Value,
    desired: &'a Value,
) -> Option<Vec<(Path, &'a Value, &'a Value)>> {
    let children: Vec<_> = match (live, desired) {
        (Value::Object(a), Value::Object(b)) => {
            let keys = a.keys().chain(b.keys().filter(|key| !a.contains_key(*key)));
            keys.map(|key| (path.child(key), &live[key], &desired[key])).collect()
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            let item =
                |index| path.segments().iter().cloned().chain([Segment::Index(index)]).collect();
            (0..a.len()).map(|index| (item(index), &a[index], &b[index])).collect()
        }
        _ => return None,
    };
    Some(children.into_iter().filter(|(_, live, desired)| live != desired).collect())
}

/// A patch shows only the desired side.
fn patched(id: &ObjectId, path: Path, desired: Value, is_reorder: bool) -> Option<Mismatch> {
    let is_empty =
        desired.is_null() || desired.as_array().is_some_and(Vec::is_empty) || desired == "";
    let is_identity = matches!(
        path.to_string().as_str(),
        "apiVersion" | "kind" | "metadata.name" | "metadata.namespace"
    );
    let kind = match is_kept_by_server(&path) {
        _ if is_identity => return None,
        true if is_empty => MismatchKind::Defaulted,
        true => return None,
        false if is_reorder => MismatchKind::Reordered,
        false if is_empty && has_default(id, &path) => MismatchKind::Defaulted,
        false => MismatchKind::Changed,
    };
    Some(Mismatch { path, kind, live: Value::Null, desired })
}

fn is_kept_by_server(path: &Path) -> bool {
    path.fields().next() == Some("status")
        || (path.has_field("metadata") && path.fields().any(|field| BOOKKEEPING.contains(&field)))
}

/// A custom resource's loop is often about the workload that it stands for.
fn known_kind(id: &ObjectId) -> (&str, &str) {
    kinds::builtin(id.kind()).unwrap_or(("apps/v1", "Deployment"))
}

fn is_default(id: &ObjectId, path: &Path, live: &Value) -> bool {
    let (api_version, kind) = known_kind(id);
    may_be_default(api_version, kind, path.last_field(), &crate::values::plain(live))
}

fn has_default(id: &ObjectId, path: &Path) -> bool {
    let (api_version, kind) = known_kind(id);
    matches!(path.segments().last(), Some(Segment::Field(_)))
        && permadiff::has_default(api_version, kind, path.last_field())
}

/// Where two values differ that mean the same. Two versions of a status are no such difference.
fn leaves(path: &Path, live: &Value, desired: &Value, found: &mut Vec<Mismatch>) {
    if let Some(children) = children(path, live, desired) {
        children.into_iter().for_each(|(path, live, desired)| leaves(&path, live, desired, found));
    } else if desired.is_null() || !is_kept_by_server(path) {
        let mismatch = Mismatch::changed(path.clone(), live.clone(), desired.clone());
        found.push(Mismatch { kind: MismatchKind::Defaulted, ..mismatch });
    }
}

/// A hash that no order changes: of items, of the items of JSON in a string, or of a text's words.
pub(super) fn unordered_hash(value: &Value) -> u64 {
    let mix = |hashes: &mut dyn Iterator<Item = u64>| {
        xxh3_64(&hashes.fold(0, u64::wrapping_add).to_le_bytes())
    };
    match value {
        Value::Array(items) => mix(&mut items.iter().map(unordered_hash)),
        Value::Object(fields) => mix(&mut fields
            .iter()
            .map(|(key, field)| xxh3_64(format!("{key}:{}", unordered_hash(field)).as_bytes()))),
        Value::String(text) => match text.parse() {
            Ok(json @ (Value::Array(_) | Value::Object(_))) => unordered_hash(&json),
            _ if text.contains('\n') => mix(&mut text.lines().map(|line| xxh3_64(line.as_bytes()))),
            _ => mix(&mut text.split([',', ';', ' ']).map(|word| xxh3_64(word.as_bytes()))),
        },
        scalar => xxh3_64(scalar.to_string().as_bytes()),
    }
}
