//! What managedFields say about who wrote what.

use permadiff::{Path, Segment};
use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64;

use crate::differ::{Delta, DeltaKind};

/// Go sends these even when they are empty. Whoever did so owns them, but nothing in them.
const SENT_EMPTY: &[&str] = &["resources", "securityContext"];

/// An object's managedFields, without the entries for its status.
#[derive(Default)]
pub(super) struct Ownership {
    entries: Vec<Entry>,
}

struct Entry {
    manager: String,
    time: String,
    fields: Value,
}

impl Entry {
    fn stamp(&self) -> u64 {
        xxh3_64(format!("{} {}", self.manager, self.time).as_bytes())
    }
}

impl Ownership {
    pub(super) fn take_from(object: &mut Value) -> Self {
        let Some(Value::Array(entries)) = object.pointer_mut("/metadata/managedFields") else {
            return Self::default();
        };
        let entries = entries.iter_mut().filter(|entry| entry["subresource"] != "status");
        let entries = entries.filter_map(|entry| {
            Some(Entry {
                manager: entry["manager"].as_str()?.to_owned(),
                time: entry["time"].as_str().unwrap_or_default().to_owned(),
                fields: entry.get_mut("fieldsV1")?.take(),
            })
        });
        Self { entries: entries.collect() }
    }

    /// What to keep of this version in order to tell who wrote the next one.
    pub(super) fn stamps(&self) -> Box<[u64]> {
        self.entries.iter().map(Entry::stamp).collect()
    }

    /// The one manager whose entry is new, or has a new time, since `earlier`.
    pub(super) fn writer_since(&self, earlier: &[u64]) -> Option<&str> {
        only_manager(self.entries.iter().filter(|entry| !earlier.contains(&entry.stamp())))
    }

    pub(super) fn creator(&self) -> Option<&str> {
        let first = self.entries.iter().map(|entry| &entry.time).min()?;
        only_manager(self.entries.iter().filter(|entry| entry.time == *first))
    }

    /// The manager that owns most of the object.
    pub(super) fn principal(&self) -> Option<&str> {
        let largest = self.entries.iter().max_by_key(|entry| count_fields(&entry.fields))?;
        Some(&largest.manager)
    }

    /// Whoever changes a value takes its field. Removing one, or moving the items of a keyed
    /// list, leaves no such trace.
    pub(super) fn writer_of(&self, delta: &Delta) -> Option<&str> {
        delta.new.as_ref()?;
        let added = delta.old.is_none() && delta.kind == DeltaKind::Changed;
        only_manager(self.entries.iter().filter(|entry| {
            descend(&entry.fields, &delta.path).is_some_and(|fields| added || is_leaf(fields))
        }))
    }

    pub(super) fn owners_of(&self, path: &Path) -> impl Iterator<Item = &str> {
        let owners = self.entries.iter().filter(|entry| descend(&entry.fields, path).is_some());
        owners.map(|entry| entry.manager.as_str())
    }

    /// What admission adds belongs to nobody.
    pub(super) fn is_unowned(&self, path: &Path) -> bool {
        !self.entries.is_empty() && self.owners_of(path).next().is_none()
    }

    /// The part of `object` that its managers sent, if managedFields are there to tell.
    pub(super) fn owned_part(&self, object: &Value) -> Option<Value> {
        let sets: Vec<&Value> = self.entries.iter().map(|entry| &entry.fields).collect();
        let mut part = keep_owned(object, &sets)?;
        for identity in ["apiVersion", "kind"] {
            part.as_object_mut()?.insert(identity.to_owned(), object[identity].clone());
        }
        let metadata = part.as_object_mut()?.entry("metadata").or_insert(Map::new().into());
        for identity in ["name", "namespace"] {
            metadata
                .as_object_mut()?
                .insert(identity.to_owned(), object["metadata"][identity].clone());
        }
        Some(part)
    }
}

fn only_manager<'a>(mut entries: impl Iterator<Item = &'a Entry>) -> Option<&'a str> {
    let first = entries.next()?.manager.as_str();
    entries.all(|entry| entry.manager == first).then_some(first)
}

fn count_fields(fields: &Value) -> usize {
    fields.as_object().into_iter().flatten().map(|(_, below)| 1 + count_fields(below)).sum()
}

fn is_leaf(fields: &Value) -> bool {
    fields.as_object().is_some_and(Map::is_empty)
}

/// The members of a field set that stand for list items, with their keys.
fn keyed_items(fields: &Value) -> impl Iterator<Item = (Map<String, Value>, &Value)> {
    let members = fields.as_object().into_iter().flatten();
    members.filter_map(|(member, below)| {
        Some((serde_json::from_str(member.strip_prefix("k:")?).ok()?, below))
    })
}

/// The part of a field set at `path`. A leaf owns everything under it.
fn descend<'a>(mut fields: &'a Value, path: &Path) -> Option<&'a Value> {
    let mut parent = "";
    for segment in path.segments() {
        fields = match segment {
            Segment::Field(_) if is_leaf(fields) && SENT_EMPTY.contains(&parent) => return None,
            _ if is_leaf(fields) => break,
            Segment::Field(name) => {
                parent = name;
                fields.get(format!("f:{name}"))?
            }
            Segment::Item(wanted) => {
                let matches = |keys: &Map<String, Value>| {
                    wanted.iter().all(|(key, wanted)| match keys.get(key) {
                        Some(Value::String(text)) => text == wanted,
                        Some(other) => wanted.parse::<Value>().is_ok_and(|value| value == *other),
                        None => true,
                    })
                };
                keyed_items(fields).find(|(keys, _)| matches(keys))?.1
            }
            _ => break,
        };
    }
    Some(fields)
}

fn keep_owned(value: &Value, sets: &[&Value]) -> Option<Value> {
    if sets.is_empty() {
        return None;
    }
    if sets.iter().any(|set| is_leaf(set)) {
        return Some(value.clone());
    }
    Some(match value {
        Value::Object(fields) => fields
            .iter()
            .filter_map(|(name, field)| {
                let below: Vec<_> =
                    sets.iter().filter_map(|set| set.get(format!("f:{name}"))).collect();
                let was_empty = SENT_EMPTY.contains(&name.as_str())
                    && field.is_object()
                    && below.iter().all(|set| is_leaf(set));
                let owned = keep_owned(field, &below)?;
                Some((name.clone(), if was_empty { Map::new().into() } else { owned }))
            })
            .collect(),
        Value::Array(items) if items.iter().all(Value::is_object) => {
            let keyed: Vec<_> = sets.iter().flat_map(|set| keyed_items(set)).collect();
            let owned = items.iter().filter_map(|item| {
                let own = keyed
                    .iter()
                    .filter(|(keys, _)| keys.iter().all(|(key, value)| item[key] == *value));
                keep_owned(item, &own.map(|(_, below)| *below).collect::<Vec<_>>())
            });
            owned.collect()
        }
        other => other.clone(),
    })
}
