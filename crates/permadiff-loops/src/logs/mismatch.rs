//! Explains the pairs of values that an operator says do not match.

use std::collections::BTreeMap;

use permadiff::{Path, Segment, may_be_default};
use serde_json::{Value, json};

use super::additions::Addition;
use crate::differ::{DeltaKind, Differ, IDENTIFYING_FIELDS, same_items};
use crate::finding::{Difference, ObjectId};
use crate::values::plain;

/// To compare an item, a list is built that reaches to its index. This bounds the length.
const MAX_INDEX: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MismatchKind {
    Reordered,
    Respelled,
    /// The operator says that the two differ, and they print the same.
    PrintsAlike,
    Added(&'static Addition),
    Defaulted,
    Changed,
    /// The log gives only the two lengths of a list or map.
    LengthsOnly,
    /// The log names the field but holds no values.
    NoValues,
}

impl MismatchKind {
    /// The evidence for a real difference that recurs.
    pub(super) const COMES_BACK: &str = "The value comes back after the operator writes. This log cannot tell a webhook from another writer.";

    /// What a finding says about a mismatch of this kind, where the values do not speak for themselves.
    pub(super) fn evidence(self) -> Option<String> {
        let sentence = match self {
            Self::Reordered | Self::Respelled | Self::Changed | Self::LengthsOnly => return None,
            Self::Added(addition) => &format!(
                "The live object holds something that {} is known to add, and that the operator did not ask for.",
                addition.source
            ),
            Self::PrintsAlike => {
                "The operator calls two values different that print the same. Go prints quantities \
                 in one spelling, and an empty list like none."
            }
            Self::Defaulted => "The operator counts a value that the server filled in as a change.",
            Self::NoValues => "The log names a field but not its values. An audit log holds both.",
        };
        Some(sentence.to_owned())
    }
}

#[derive(Clone, Debug)]
pub(super) struct Mismatch {
    pub path: Path,
    pub kind: MismatchKind,
    pub live: Value,
    pub desired: Value,
}

impl Mismatch {
    pub(super) fn without_values(path: Path) -> Self {
        Self { path, kind: MismatchKind::NoValues, live: Value::Null, desired: Value::Null }
    }

    pub(super) fn difference(&self) -> Difference {
        let Self { path, kind, live, desired } = self.clone();
        match kind {
            MismatchKind::NoValues => Difference::at(path),
            MismatchKind::PrintsAlike if live.is_null() => Difference::at(path),
            MismatchKind::LengthsOnly => Difference::among(path, [desired, live]),
            _ => Difference::between(path, Some(desired), Some(live)),
        }
    }

    /// Two values that really differ.
    pub(super) fn changed(path: Path, live: Value, desired: Value) -> Self {
        let addition = Addition::find(&path, &live, &desired);
        Self {
            kind: addition.map_or(MismatchKind::Changed, MismatchKind::Added),
            path,
            live,
            desired,
        }
    }
}

/// Explains the fields that one comparison of `id` found unequal.
pub(super) fn explain(differ: &Differ, id: &ObjectId, mut raw: Vec<Mismatch>) -> Vec<Mismatch> {
    let mut explained = Vec::new();
    while let Some(moved) = take_moved_items(&mut raw) {
        explained.push(moved);
    }
    explained.extend(raw.into_iter().flat_map(|mismatch| narrow_down(differ, id, mismatch)));
    explained
}

/// Operators compare list items by index, so items that trade places differ in every field. This
/// removes those mismatches from `raw`, and returns the one reordering behind them.
fn take_moved_items(raw: &mut Vec<Mismatch>) -> Option<Mismatch> {
    let mut by_list: BTreeMap<(usize, Path), Vec<(usize, &Mismatch)>> = BTreeMap::new();
    for mismatch in raw.iter() {
        let (length, index) = match mismatch.path.segments() {
            [list @ .., Segment::Index(index)] => (list.len(), *index),
            [list @ .., Segment::Index(index), Segment::Field(field)]
                if IDENTIFYING_FIELDS.contains(&&**field) =>
            {
                (list.len(), *index)
            }
            _ => continue,
        };
        by_list.entry((length, mismatch.path.prefix(length))).or_default().push((index, mismatch));
    }
    let ((length, list), items) = by_list.into_iter().find(|(_, items)| {
        items.iter().any(|(_, item)| item.live != item.desired)
            && same_items(
                items.iter().map(|(_, m)| m.live.to_string()),
                items.iter().map(|(_, m)| m.desired.to_string()),
            )
    })?;
    let indices: Vec<Segment> = items.iter().map(|(index, _)| Segment::Index(*index)).collect();
    let (live, desired): (Vec<_>, Vec<_>) =
        items.iter().map(|(_, m)| (m.live.clone(), m.desired.clone())).unzip();
    raw.retain(|mismatch| {
        let segments = mismatch.path.segments();
        !(segments.starts_with(list.segments())
            && segments.get(length).is_some_and(|item| indices.contains(item)))
    });
    Some(Mismatch {
        path: list,
        kind: MismatchKind::Reordered,
        live: live.into(),
        desired: desired.into(),
    })
}

/// Finds what differs inside two values, by comparing two objects that hold nothing else.
fn narrow_down(differ: &Differ, id: &ObjectId, mismatch: Mismatch) -> Vec<Mismatch> {
    if matches!(mismatch.kind, MismatchKind::NoValues | MismatchKind::LengthsOnly) {
        return vec![mismatch];
    }
    if mismatch.live == mismatch.desired {
        return vec![Mismatch { kind: MismatchKind::PrintsAlike, ..mismatch }];
    }
    let (field, shown) = (mismatch.path.last_field(), plain(&mismatch.live));
    if mismatch.desired.is_null() && may_be_default(id.api_version(), id.kind(), field, &shown) {
        return vec![Mismatch { kind: MismatchKind::Defaulted, ..mismatch }];
    }
    let Mismatch { path, live, desired, .. } = mismatch;
    let (Some(live_object), Some(desired_object)) =
        (embed(id, &path, &live), embed(id, &path, &desired))
    else {
        return vec![Mismatch::changed(path, live, desired)];
    };
    let mut deltas = differ.desired_and_live(&desired_object, &live_object);
    deltas.retain(|delta| delta.path.fields().zip(path.fields()).all(|(a, b)| a == b));
    if deltas.is_empty() {
        return vec![Mismatch { path, kind: MismatchKind::Defaulted, live, desired }];
    }
    let depth = path.segments().len();
    let inner = deltas.into_iter().map(|delta| {
        let (inner, live, desired) = match delta.path.segments().get(depth..) {
            Some(below) => {
                let inner = path.segments().iter().chain(below).cloned().collect();
                (inner, delta.old.unwrap_or_default(), delta.new.unwrap_or_default())
            }
            None => (path.clone(), live.clone(), desired.clone()),
        };
        let kind = match delta.kind {
            DeltaKind::Reordered => MismatchKind::Reordered,
            DeltaKind::Respelled => MismatchKind::Respelled,
            DeltaKind::Defaulted => MismatchKind::Defaulted,
            DeltaKind::Changed => return Mismatch::changed(inner, live, desired),
        };
        Mismatch { path: inner, kind, live, desired }
    });
    inner.collect()
}

fn embed(id: &ObjectId, path: &Path, value: &Value) -> Option<Value> {
    let mut value = value.clone();
    for segment in path.segments().iter().rev() {
        value = match segment {
            Segment::Field(_) if value.is_null() => json!({}),
            Segment::Field(name) => json!({&**name: value}),
            Segment::Index(index) if *index < MAX_INDEX => {
                let stand_in = |index: usize| json!({"name": format!("item-{index}")});
                if let Some(item) = value.as_object_mut() {
                    item.entry("name").or_insert(stand_in(*index)["name"].take());
                }
                (0..*index).map(stand_in).chain(Some(value).filter(|it| !it.is_null())).collect()
            }
            Segment::Item(_) if value.is_null() => json!([]),
            Segment::Item(keys) => {
                let keys = keys.iter().map(|(key, name)| (key.clone(), name.as_str().into()));
                value.as_object_mut()?.extend(keys);
                json!([value])
            }
            _ => return None,
        };
    }
    let object = value.as_object_mut()?;
    object.insert("apiVersion".to_owned(), id.api_version().into());
    object.insert("kind".to_owned(), id.kind().into());
    let metadata = object.entry("metadata").or_insert(json!({})).as_object_mut()?;
    let name = Some(id.name()).filter(|name| !name.is_empty()).unwrap_or("logged");
    metadata.insert("name".to_owned(), name.into());
    metadata.extend(id.namespace().map(|namespace| ("namespace".to_owned(), namespace.into())));
    Some(value)
}
