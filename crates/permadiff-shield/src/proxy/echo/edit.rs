//! One edit of an echo: a place, what must be stored there, and what to show instead.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64;

/// In place of a hash: admission gives another value at every call.
pub(super) const ANY: &str = "*";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::proxy) struct Edit {
    pub(super) at: Vec<Step>,
    /// The hash of the stored value. `None` where nothing is stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) stored: Option<String>,
    /// The value to show. `None` hides the stored one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) sent: Option<Value>,
    /// Shows a list in another order. `stored` is then the hash of its items' keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) order: Option<Order>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Step {
    Field(String),
    /// The list item that has these keys. With none, the hash alone finds it.
    Item(Map<String, Value>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Order {
    pub keys: Vec<String>,
    /// For each item to show, its position in the stored list.
    pub positions: Vec<usize>,
}

/// What an edit took out of an object.
#[derive(Default)]
pub(super) struct Undo {
    hidden: Option<Value>,
    /// Where a list item stood, unless it was the last.
    position: Option<usize>,
}

impl Edit {
    /// An operator acts on status, finalizers and the like, so it must see them as they are.
    pub(super) fn is_allowed(&self) -> bool {
        match (self.field(0), self.field(1)) {
            (Some("metadata"), second) => matches!(second, Some("labels" | "annotations")),
            (first, _) => !matches!(first, None | Some("apiVersion" | "kind" | "status")),
        }
    }

    pub fn is_stamp(&self) -> bool {
        self.stored.as_deref() == Some(ANY)
    }

    /// Whether it hides a map or list that the edits before it have emptied.
    pub fn drops_empty(&self) -> bool {
        let empties = [Value::Object(Map::new()), Value::Array(Vec::new())];
        self.sent.is_none() && empties.iter().any(|empty| self.stored == Some(hash(empty)))
    }

    pub fn is_inside(&self, outer: &Self) -> bool {
        self.at.len() > outer.at.len() && self.at.starts_with(&outer.at)
    }

    /// Whether both show the same at the same place, whatever is stored there.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_found_by_hash = matches!(self.at.last(), Some(Step::Item(keys)) if keys.is_empty());
        (&self.at, &self.sent, &self.order) == (&other.at, &other.sent, &other.order)
            && (!is_found_by_hash || self.stored == other.stored)
    }

    /// Whether the operator sent a value here, as opposed to admission's adding one.
    pub fn shows_value(&self) -> bool {
        self.sent.is_some()
    }

    /// The name of the field at this depth of its place.
    pub fn field(&self, depth: usize) -> Option<&str> {
        match self.at.get(depth)? {
            Step::Field(name) => Some(name),
            Step::Item(_) => None,
        }
    }

    /// Whether `object` has a value at its place.
    pub fn is_set_in(&self, object: &Value) -> bool {
        let found = self.at.iter().try_fold(object, |value, step| match step {
            Step::Field(name) => value.get(name),
            Step::Item(keys) => value.as_array()?.iter().find(|item| has_keys(item, keys)),
        });
        found.is_some()
    }

    /// Its place as a rule path. It holds names, and no values.
    pub fn path(&self) -> permadiff::Path {
        use permadiff::Segment;
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let segment = |step: &Step| match step {
            Step::Field(name) => Segment::Field(name.clone().into()),
            Step::Item(keys) if keys.is_empty() => Segment::AnyItem,
            Step::Item(keys) => {
                Segment::Item(keys.iter().map(|(key, value)| (key.clone(), text(value))).collect())
            }
        };
        self.at.iter().map(segment).collect()
    }

    /// Edits `object`, unless it no longer has the stored value.
    pub(super) fn apply(&self, object: &mut Value) -> Option<Undo> {
        if let Some(order) = &self.order {
            return self.reorder(order, walk(object, &self.at)?.as_array_mut()?);
        }
        let (last, way) = self.at.split_last()?;
        let holds = |value: Option<&Value>| match (self.stored.as_deref(), value) {
            (Some(ANY), Some(_)) | (None, None) => true,
            (Some(stored), Some(value)) => hash(value) == stored,
            _ => false,
        };
        match (last, walk(object, way)?) {
            (Step::Field(name), Value::Object(fields)) if holds(fields.get(name)) => {
                Some(Undo { hidden: put(fields, name, self.sent.clone()), position: None })
            }
            (Step::Item(keys), Value::Array(items)) if self.stored.is_some() => {
                let index = items.iter().rposition(|i| has_keys(i, keys) && holds(Some(i)))?;
                let position = Some(index).filter(|index| index + 1 < items.len());
                Some(Undo {
                    hidden: items.splice(index..=index, self.sent.clone()).next(),
                    position,
                })
            }
            (Step::Item(keys), Value::Array(items)) if !items.iter().any(|i| has_keys(i, keys)) => {
                items.push(self.sent.clone()?);
                Some(Undo::default())
            }
            _ => None,
        }
    }

    fn reorder(&self, order: &Order, items: &mut Vec<Value>) -> Option<Undo> {
        let mut sorted = order.positions.clone();
        sorted.sort_unstable();
        let holds = sorted.into_iter().eq(0..items.len())
            && self.stored.as_deref() == Some(&hash_of_keys(items.iter(), &order.keys));
        holds.then(|| {
            *items = order.positions.iter().map(|&index| items[index].take()).collect();
            Undo::default()
        })
    }

    /// Reverses the edit, unless `object` has something else than what it showed. Order stays.
    pub(super) fn undo(&self, undo: &Undo, object: &mut Value) -> Option<()> {
        let (last, way) = self.at.split_last().filter(|_| self.order.is_none())?;
        let hidden = undo.hidden.clone();
        // A writer who drops the last entry that it can see drops the list or the annotations too.
        if let (None, Some((Step::Field(name), outer))) = (&self.sent, way.split_last()) {
            let holder = walk(object, outer)?.as_object_mut()?;
            let empty = match last {
                Step::Item(_) => Some(Value::Array(Vec::new())),
                Step::Field(_) => {
                    matches!(&**name, "labels" | "annotations").then(|| Map::new().into())
                }
            };
            if holder.get(name).is_none_or(Value::is_null) {
                holder.insert(name.clone(), empty?);
            }
        }
        match (last, walk(object, way)?) {
            (Step::Field(name), Value::Object(fields))
                if fields.get(name).filter(|value| !value.is_null()) == self.sent.as_ref() =>
            {
                put(fields, name, hidden);
            }
            (Step::Item(_), Value::Array(items)) if self.sent.is_some() => {
                let index = items.iter().position(|item| Some(item) == self.sent.as_ref())?;
                items.splice(index..=index, hidden);
            }
            (Step::Item(keys), Value::Array(items)) => {
                let hidden = hidden?;
                let is_taken = |i: &Value| *i == hidden || (!keys.is_empty() && has_keys(i, keys));
                if !items.iter().any(is_taken) {
                    items.insert(undo.position.unwrap_or(usize::MAX).min(items.len()), hidden);
                }
            }
            _ => {}
        }
        Some(())
    }
}

fn put(fields: &mut Map<String, Value>, name: &str, value: Option<Value>) -> Option<Value> {
    match value {
        Some(value) => fields.insert(name.to_owned(), value),
        None => fields.remove(name),
    }
}

fn walk<'v>(object: &'v mut Value, steps: &[Step]) -> Option<&'v mut Value> {
    steps.iter().try_fold(object, |value, step| match step {
        Step::Field(name) => value.get_mut(name),
        Step::Item(keys) => value.as_array_mut()?.iter_mut().find(|item| has_keys(item, keys)),
    })
}

/// A key may be dotted, as `metadata.name` is.
fn key<'v>(item: &'v Value, name: &str) -> &'v Value {
    name.split('.').fold(item, |value, name| &value[name])
}

fn has_keys(item: &Value, keys: &Map<String, Value>) -> bool {
    keys.iter().all(|(name, value)| key(item, name) == value)
}

pub(super) fn keys_of(item: &Value, names: &[String]) -> Map<String, Value> {
    let entry = |name: &String| (name.clone(), key(item, name).clone());
    names.iter().map(entry).filter(|(_, value)| !value.is_null()).collect()
}

pub(super) fn hash_of_keys<'v>(items: impl Iterator<Item = &'v Value>, names: &[String]) -> String {
    hash(&items.map(|item| keys_of(item, names)).collect())
}

/// XXH3 of the value's compact JSON, in which keys are sorted. This is part of the format.
pub(super) fn hash(value: &Value) -> String {
    format!("{:016x}", xxh3_64(&serde_json::to_vec(value).unwrap_or_default()))
}
