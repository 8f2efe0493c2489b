//! The objects that histories are about, seen as flat sets of fields.
//!
//! A map entry, a struct's field and a list item are all a [`Field`] with a value. That lets one
//! generator and one oracle serve every kind of collection.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::json::{self, items, text};
use crate::specimen;

/// The placeholders in a list's item template.
const KEY: &str = "KEY";
const VALUE: &str = "VALUE";

/// The name of a collection, and a key in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Field(pub String, pub String);

/// The fields of an object, with their values sorted. Only an atomic list can repeat a key.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Contents(pub BTreeMap<Field, Vec<Value>>);

impl Contents {
    pub fn of(&self, field: &Field) -> &[Value] {
        self.0.get(field).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, field: &Field) -> bool {
        self.0.contains_key(field)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Subject {
    /// The owner's manifest before any edit.
    pub object: Value,
    pub collections: BTreeMap<String, Collection>,
}

/// A map, a list, or some fields of a struct.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Collection {
    /// Field names joined by `/`. The step `[app]` is the list item whose name is `app`.
    pub path: String,
    pub merge: Merge,
    /// For a list, an item with the placeholders `KEY` and, unless it is a set, `VALUE`.
    item: Option<Value>,
    /// The keys that the owner uses. Everyone else uses them too.
    pub keys: Vec<String>,
    /// The keys that the owner never uses.
    pub foreign_keys: Vec<String>,
    pub values: Vec<Value>,
    /// Whether the server refuses an object without these fields.
    pub required: bool,
    /// Whether the owner adds items by writes of their own, and means them to stay.
    pub is_shared: bool,
    /// What the server fills in, by key. For a custom resource, only while its CRD has defaults.
    pub defaults: Value,
}

/// How the server tracks the ownership of a collection.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Merge {
    Granular,
    Atomic,
    /// Granular while the CRD gives the list keys, and atomic otherwise.
    ByCrd,
}

/// What one entry of managedFields says about a field.
#[derive(Clone, Copy, Default)]
pub(super) struct Ownership {
    /// It owns the whole collection as one value.
    pub collection: bool,
    /// It added the key.
    pub key: bool,
    /// It set the value. In a keyed list, that can be another manager than the one that added it.
    pub value: bool,
}

impl Ownership {
    pub fn or(self, other: Self) -> Self {
        Self {
            collection: self.collection || other.collection,
            key: self.key || other.key,
            value: self.value || other.value,
        }
    }
}

impl Default for Collection {
    fn default() -> Self {
        Self {
            path: String::new(),
            merge: Merge::Granular,
            item: None,
            keys: ["a", "b", "c"].map(String::from).into(),
            foreign_keys: ["x", "y"].map(String::from).into(),
            values: ["v1", "v2", "v3"].map(Value::from).into(),
            required: false,
            is_shared: false,
            defaults: Value::Null,
        }
    }
}

impl Subject {
    pub fn all() -> Result<Vec<Self>> {
        let documents = specimen::documents(include_str!("../../specimens/histories.yaml"))?;
        Ok(documents.into_iter().map(serde_json::from_value).collect::<Result<_, _>>()?)
    }

    pub fn kind(&self) -> &str {
        text(&self.object["kind"])
    }

    pub fn is_custom(&self) -> bool {
        self.kind() == "Widget"
    }

    pub fn collection(&self, field: &Field) -> &Collection {
        &self.collections[&field.0]
    }

    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.collections.iter().flat_map(|(name, collection)| {
            let keys = collection.keys.iter().chain(&collection.foreign_keys);
            keys.map(move |key| Field(name.clone(), key.clone()))
        })
    }

    pub fn contents(&self, object: &Value) -> Contents {
        let mut contents = Contents::default();
        for (name, collection) in &self.collections {
            for (key, value) in collection.entries(object) {
                let values = contents.0.entry(Field(name.clone(), key.to_owned())).or_default();
                values.push(value.clone());
                values.sort_by_key(Value::to_string);
            }
        }
        contents
    }

    /// Gives a field these values, and leaves the order of all other items as it is.
    pub fn set(&self, object: &mut Value, field: &Field, values: &[Value]) {
        let collection = self.collection(field);
        let present = collection.entries(object).into_iter().filter(|(key, _)| *key == field.1);
        if !present.map(|(_, value)| value).eq(values) {
            let node = collection.with_values(collection.node(object), &field.1, values);
            collection.replace(object, node);
        }
    }

    /// All that no step of a history touches, without metadata, status and empty collections.
    pub fn remainder(&self, object: &Value) -> Value {
        let mut object = object.clone();
        self.contents(&object).0.keys().for_each(|field| self.set(&mut object, field, &[]));
        for collection in self.collections.values() {
            let node = collection.node(&object).clone();
            collection.replace(&mut object, node);
        }
        json::without(&json::without(&object, "/metadata"), "/status")
    }
}

impl Collection {
    /// Whether it is a list whose items have no field by which an edited one can be recognised.
    pub fn lacks_names(&self) -> bool {
        self.item.is_some() && !matches!(self.pointer(KEY).as_deref(), Some("/name" | "/key"))
    }

    pub fn is_list_of_words(&self) -> bool {
        self.item.as_ref().is_some_and(Value::is_string)
    }

    /// The map, list or struct itself, or null.
    pub fn node<'v>(&self, object: &'v Value) -> &'v Value {
        self.path.split('/').fold(object, |node, step| match item_name(step) {
            Some(name) => items(node).iter().find(|it| it["name"] == name).unwrap_or(&Value::Null),
            None => &node[step],
        })
    }

    /// Replaces the whole collection. An empty one is removed, with the parents that it leaves empty.
    pub fn replace(&self, object: &mut Value, node: Value) {
        replace_below(object, &self.path.split('/').collect::<Vec<_>>(), node);
    }

    /// The keys of a list's items, in their order.
    pub fn order<'v>(&self, object: &'v Value) -> Vec<&'v str> {
        items(self.node(object)).iter().map(|item| text(self.part(item, KEY))).collect()
    }

    /// Reads the `fieldsV1` of one entry of managedFields.
    pub fn ownership(&self, fields: &Value, key: &str) -> Ownership {
        let item = |name: &str| format!("k:{}", json!({"name": name}));
        let node = self.path.split('/').fold(fields, |node, step| {
            &node[item_name(step).map_or_else(|| format!("f:{step}"), item)]
        });
        let entry = &node[match &self.item {
            None => format!("f:{key}"),
            Some(Value::String(_)) => format!("v:{}", json!(key)),
            Some(_) => item(key),
        }];
        let value = self.pointer(VALUE).unwrap_or_default().replace('/', "/f:");
        Ownership {
            collection: self.merge != Merge::Granular && *node == json!({}),
            key: *entry == json!({}) || entry.get(".").is_some(),
            value: entry.pointer(&value).is_some_and(Value::is_object),
        }
    }

    /// The keys that histories use and the object has, with their values.
    fn entries<'v>(&self, object: &'v Value) -> Vec<(&'v str, &'v Value)> {
        let node = self.node(object);
        let fields = node.as_object().into_iter().flatten().map(|(key, value)| (&**key, value));
        let items = items(node).iter().map(|it| (text(self.part(it, KEY)), self.part(it, VALUE)));
        let is_used =
            |key: &str| self.keys.iter().chain(&self.foreign_keys).any(|used| used == key);
        fields.chain(items).filter(|(key, _)| is_used(key)).collect()
    }

    fn with_values(&self, node: &Value, key: &str, values: &[Value]) -> Value {
        let Some(template) = &self.item else {
            let mut map = json!(node.as_object().cloned().unwrap_or_default());
            json::set(&mut map, &json::child("", key), values.first().cloned().unwrap_or_default());
            return map;
        };
        let fill = |mut item: Value, placeholder, value: Value| {
            match self.pointer(placeholder).map(|at| (item.pointer_mut(&at), at)) {
                Some((Some(part), _)) => *part = value,
                // An applier that withdraws a value leaves the item without it.
                Some((None, at)) => json::set(&mut item, &at, value),
                None => {}
            }
            item
        };
        let mut values = values.iter().cloned();
        let mut list = Vec::new();
        for item in items(node).iter().cloned() {
            if self.part(&item, KEY) == key {
                list.extend(values.next().map(|value| fill(item, VALUE, value)));
            } else {
                list.push(item);
            }
        }
        list.extend(
            values.map(|value| fill(fill(template.clone(), KEY, key.into()), VALUE, value)),
        );
        list.into()
    }

    /// An item's key or value. Every item of a set has the value `true`.
    fn part<'v>(&self, item: &'v Value, placeholder: &str) -> &'v Value {
        let Some(pointer) = self.pointer(placeholder) else { return &Value::Bool(true) };
        item.pointer(&pointer).unwrap_or(&Value::Null)
    }

    fn pointer(&self, placeholder: &str) -> Option<String> {
        pointer_to(self.item.as_ref()?, placeholder)
    }
}

fn item_name(step: &str) -> Option<&str> {
    step.strip_prefix('[')?.strip_suffix(']')
}

fn pointer_to(template: &Value, placeholder: &str) -> Option<String> {
    let below = |step: &str, child| Some(format!("/{step}{}", pointer_to(child, placeholder)?));
    match template {
        Value::Object(fields) => fields.iter().find_map(|(name, child)| below(name, child)),
        Value::Array(list) => below("0", list.first()?),
        scalar => (scalar == placeholder).then(String::new),
    }
}

fn replace_below(parent: &mut Value, path: &[&str], node: Value) {
    let Some((step, rest)) = path.split_first() else { return *parent = node };
    if let Some(name) = item_name(step) {
        let position = items(parent).iter().position(|item| item["name"] == name);
        if position.is_none() {
            *parent = json!([{"name": name}]);
        }
        let item = &mut parent[position.unwrap_or(0)];
        replace_below(item, rest, node);
        item["name"] = name.into();
    } else {
        replace_below(&mut parent[step], rest, node);
        if json::is_zero(&parent[step]) {
            json::set(parent, &json::child("", step), Value::Null);
        }
    }
}
