//! Turns the edits that the walker drafted into a merged object and a JSON patch against live.

mod plan;
mod stale;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::json;
use crate::trail::{Step, Trail};
pub use plan::Plan;
pub(crate) use plan::{Write, without_server_fields};
pub(crate) use stale::StaleField;

/// The server takes 10,000 operations in a patch. The precondition and the record need two.
const MOST_OPERATIONS: usize = 9_998;

/// A place in live.
pub(crate) type Location = Vec<Hop>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hop {
    Key(String),
    Index(usize),
}

/// An item of a list that is being written: live's at this index, or desired's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Live(usize),
    New(usize),
}

#[derive(Default)]
pub(crate) struct Edit {
    pub location: Location,
    pub action: Action,
}

#[derive(Default)]
pub(crate) enum Action {
    /// An edit further up does the job.
    #[default]
    Nothing,
    Set(Value),
    Remove,
    /// Adds desired's item at `index` to the list that the location ends in.
    Insert {
        index: usize,
        value: Value,
        order: Arc<[Place]>,
    },
    Reorder(Arc<[Place]>),
}

pub(crate) fn location(trail: &Trail<'_>) -> Location {
    let hop = |step| match step {
        Step::Root => None,
        Step::Field(name) => Some(Hop::Key(str::to_owned(name))),
        Step::Item(item) => Some(Hop::Index(item.index)),
    };
    trail.steps().iter().filter_map(|frame| hop(frame.step)).collect()
}

/// Gives the merged object and the operations that lead to it.
pub(crate) fn apply<'a>(
    live: &Value,
    edits: impl IntoIterator<Item = Edit>,
    stale_fields: Vec<(Location, StaleField<'a>)>,
) -> (Value, Vec<Value>) {
    let mut root = Node::default();
    edits.into_iter().for_each(|edit| root.add(edit));
    for (location, stale) in stale_fields {
        if let Some(node) =
            location.iter().try_fold(&mut root, |node, hop| node.children.get_mut(hop))
        {
            node.stale_fields.push(stale);
        }
    }
    // Whether a field goes stale can depend on edits anywhere in the object.
    let draft = Merger { live, merged: live, operations: Vec::new() }.merge(&root, Some(live), "");
    let mut merger =
        Merger { live, merged: draft.as_ref().unwrap_or(live), operations: Vec::new() };
    let merged = merger.merge(&root, Some(live), "");
    (merged.unwrap_or_default(), merger.operations)
}

/// The edits at and below one place.
#[derive(Default)]
struct Node<'a> {
    /// `Some(None)` removes the value.
    value: Option<Option<Value>>,
    children: BTreeMap<Hop, Node<'a>>,
    new_items: BTreeMap<usize, Value>,
    order: Option<Arc<[Place]>>,
    stale_fields: Vec<StaleField<'a>>,
}

impl Node<'_> {
    fn add(&mut self, Edit { mut location, action }: Edit) {
        if matches!(action, Action::Insert { .. }) {
            location.pop();
        }
        let node =
            location.into_iter().fold(self, |node, hop| node.children.entry(hop).or_default());
        match action {
            Action::Nothing => {}
            Action::Set(value) => node.value = Some(Some(value)),
            Action::Remove => node.value = Some(None),
            Action::Insert { index, value, order } => {
                node.new_items.insert(index, value);
                node.order.get_or_insert(order);
            }
            Action::Reorder(order) => node.order = Some(order),
        }
    }
}

struct Merger<'v> {
    live: &'v Value,
    merged: &'v Value,
    operations: Vec<Value>,
}

impl Merger<'_> {
    /// The new value of a place. If it is gone, the caller writes the operation for that.
    fn merge(&mut self, node: &Node<'_>, live: Option<&Value>, pointer: &str) -> Option<Value> {
        let first_operation = self.operations.len();
        let is_list =
            node.order.is_some() || matches!(node.children.keys().next(), Some(Hop::Index(_)));
        let (merged, is_edited_in_place) = match (&node.value, live) {
            (Some(value), _) => (value.clone()?, false),
            (None, Some(Value::Array(items))) => self.merge_items(node, items, pointer),
            (None, Some(live @ Value::Object(_))) => (self.merge_fields(node, live, pointer), true),
            (None, _) if is_list => (self.merge_items(node, &[], pointer).0, false),
            (None, _) => (self.merge_fields(node, &json::NULL, pointer), false),
        };
        if !is_edited_in_place || self.operations.len() - first_operation > MOST_OPERATIONS {
            self.operations.truncate(first_operation);
            let op = if live.is_some() { "replace" } else { "add" };
            self.operations.push(json!({"op": op, "path": pointer, "value": merged}));
        }
        Some(merged)
    }

    fn merge_fields(&mut self, node: &Node<'_>, live: &Value, pointer: &str) -> Value {
        let is_edited = |key: &String| node.children.contains_key(&Hop::Key(key.clone()));
        let untouched = live.as_object().into_iter().flatten().filter(|(key, _)| !is_edited(key));
        let mut fields: Map<String, Value> =
            untouched.map(|(key, value)| (key.clone(), value.clone())).collect();
        for (hop, child) in &node.children {
            let Hop::Key(key) = hop else { continue };
            let pointer = json::pointer(pointer, key);
            match self.merge(child, live.get(key), &pointer) {
                Some(value) => drop(fields.insert(key.clone(), value)),
                None => self.remove(pointer),
            }
        }
        let mut merged = Value::Object(fields);
        for stale in &node.stale_fields {
            match stale.to_clear([self.live, live], [self.merged, &merged]) {
                Some((name, None)) if json::remove(&mut merged, name).is_some() => {
                    self.remove(json::pointer(pointer, name));
                }
                Some((name, Some(key)))
                    if merged.get_mut(name).and_then(|map| json::remove(map, key)).is_some() =>
                {
                    self.remove(json::pointer(&json::pointer(pointer, name), key));
                }
                _ => {}
            }
        }
        merged
    }

    /// The flag is false if items change places, which one `replace` of the list does best.
    fn merge_items(&mut self, node: &Node<'_>, live: &[Value], pointer: &str) -> (Value, bool) {
        let merge = |(index, item): (usize, &Value)| match node.children.get(&Hop::Index(index)) {
            Some(child) => self.merge(child, Some(item), &format!("{pointer}/{index}")),
            None => Some(item.clone()),
        };
        let mut staying: Vec<Option<Value>> = live.iter().enumerate().map(merge).collect();
        for index in (0..live.len()).rev().filter(|&index| staying[index].is_none()) {
            self.remove(format!("{pointer}/{index}"));
        }
        let order =
            node.order.clone().unwrap_or_else(|| (0..live.len()).map(Place::Live).collect());
        let (mut items, mut old_indexes) = (Vec::new(), Vec::new());
        for place in order.iter() {
            match *place {
                Place::Live(index) => {
                    old_indexes.extend(staying[index].is_some().then_some(index));
                    items.extend(staying[index].take());
                }
                Place::New(index) => {
                    let Some(value) = node.new_items.get(&index) else { continue };
                    let path = format!("{pointer}/{}", items.len());
                    self.operations.push(json!({"op": "add", "path": path, "value": value}));
                    items.push(value.clone());
                }
            }
        }
        (Value::Array(items), old_indexes.is_sorted())
    }

    fn remove(&mut self, pointer: String) {
        self.operations.push(json!({"op": "remove", "path": pointer}));
    }
}
