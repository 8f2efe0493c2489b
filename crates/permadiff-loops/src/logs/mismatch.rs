//! Explains the pairs of values that an operator says do not match.

use std::collections::BTreeMap;

use permadiff::{Path, Segment};
use serde_json::{Value, json};

use super::additions::Addition;
use crate::contrast::{Contrast, IDENTIFYING_FIELDS, Nature, same_items};
use crate::finding::ObjectId;
use crate::paths;

/// A log can name any index, and a list that long is built to ask the engine about it.
const MAX_INDEX: usize = 256;

/// What a live StatefulSet or Service holds and a built one lacks. A diff that prints no paths,
/// or no context, cannot be put to the engine. An empty value stands for any.
const FILLED_IN: &[(&str, &str)] = &[
    ("apiVersion", "v1"),
    ("clusterIP", ""),
    ("clusterIPs", ""),
    ("creationTimestamp", ""),
    ("defaultMode", "420"),
    ("divisor", "0"),
    ("dnsPolicy", "ClusterFirst"),
    ("failureThreshold", "3"),
    ("imagePullPolicy", ""),
    ("kind", "PersistentVolumeClaim"),
    ("nodePort", ""),
    ("periodSeconds", "10"),
    ("phase", "Pending"),
    ("protocol", "TCP"),
    ("restartPolicy", "Always"),
    ("revisionHistoryLimit", "10"),
    ("schedulerName", "default-scheduler"),
    ("scheme", "HTTP"),
    ("serviceAccount", ""),
    ("sessionAffinity", "None"),
    ("status", ""),
    ("successThreshold", "1"),
    ("terminationMessagePath", "/dev/termination-log"),
    ("terminationMessagePolicy", "File"),
    ("timeoutSeconds", "1"),
    ("volumeMode", "Filesystem"),
    ("whenDeleted", "Retain"),
    ("whenScaled", "Retain"),
];

pub(super) fn is_filled_in(field: &str, value: &str) -> bool {
    FILLED_IN.iter().any(|(name, filled)| *name == field && (filled.is_empty() || *filled == value))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reading {
    Reordered,
    Respelled,
    /// The operator says that the two differ, and they print the same.
    Invisible,
    Added(&'static Addition),
    Defaulted,
    Changed,
    /// The log gives only the two lengths of a list or map.
    Counted,
    /// The log names the field but holds no values.
    Unseen,
}

#[derive(Clone, Debug)]
pub(super) struct Mismatch {
    pub path: Path,
    pub reading: Reading,
    pub live: Value,
    pub desired: Value,
}

impl Mismatch {
    pub(super) fn unseen(path: Path) -> Self {
        Self { path, reading: Reading::Unseen, live: Value::Null, desired: Value::Null }
    }

    /// Two values that really differ.
    pub(super) fn changed(path: Path, live: Value, desired: Value) -> Self {
        let addition = Addition::find(&path, &live, &desired);
        Self { reading: addition.map_or(Reading::Changed, Reading::Added), path, live, desired }
    }
}

/// Explains the fields that one comparison of `id` found unequal.
pub(super) fn explain(contrast: &Contrast, id: &ObjectId, mut raw: Vec<Mismatch>) -> Vec<Mismatch> {
    let mut explained = Vec::new();
    while let Some(moved) = take_moved_items(&mut raw) {
        explained.push(moved);
    }
    explained.extend(raw.into_iter().flat_map(|mismatch| look_inside(contrast, id, mismatch)));
    explained
}

/// Operators pair list items by index, so items that trade places differ in every field. Takes
/// all of that away, and returns the one reordering behind it.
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
        by_list
            .entry((length, paths::prefix(&mismatch.path, length)))
            .or_default()
            .push((index, mismatch));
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
        reading: Reading::Reordered,
        live: live.into(),
        desired: desired.into(),
    })
}

/// Puts each value in an otherwise empty object and asks the engine how the two differ.
fn look_inside(contrast: &Contrast, id: &ObjectId, mismatch: Mismatch) -> Vec<Mismatch> {
    if matches!(mismatch.reading, Reading::Unseen | Reading::Counted) {
        return vec![mismatch];
    }
    if mismatch.live == mismatch.desired {
        return vec![Mismatch { reading: Reading::Invisible, ..mismatch }];
    }
    let plain = paths::plain(&mismatch.live);
    if mismatch.desired.is_null() && is_filled_in(paths::last_field(&mismatch.path), &plain) {
        return vec![Mismatch { reading: Reading::Defaulted, ..mismatch }];
    }
    let Mismatch { path, live, desired, .. } = mismatch;
    let (Some(live_object), Some(desired_object)) =
        (embed(id, &path, &live), embed(id, &path, &desired))
    else {
        return vec![Mismatch::changed(path, live, desired)];
    };
    let mut deltas = contrast.desired_and_live(&desired_object, &live_object);
    deltas
        .retain(|delta| paths::fields(&delta.path).zip(paths::fields(&path)).all(|(a, b)| a == b));
    if deltas.is_empty() {
        return vec![Mismatch { path, reading: Reading::Defaulted, live, desired }];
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
        let reading = match delta.nature {
            Nature::Reordered => Reading::Reordered,
            Nature::Respelled => Reading::Respelled,
            Nature::Defaulted => Reading::Defaulted,
            Nature::Changed => return Mismatch::changed(inner, live, desired),
        };
        Mismatch { path: inner, reading, live, desired }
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
                (0..*index).map(stand_in).chain([value]).collect()
            }
            _ => return None,
        };
    }
    let object = value.as_object_mut()?;
    object.insert("apiVersion".to_owned(), id.api_version().into());
    object.insert("kind".to_owned(), id.kind().into());
    object
        .entry("metadata")
        .or_insert(json!({}))
        .as_object_mut()?
        .insert("name".to_owned(), "logged".into());
    Some(value)
}
