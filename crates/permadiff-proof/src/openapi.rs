//! The server's own description of its kinds.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::json::{self, text};

/// The (type, field) steps from an object's root to a place, such as `("core/v1/Pod", "spec")`.
pub type Trail<'a> = Vec<(&'a str, &'a str)>;

/// A value in an object: a field, a list item or a map entry.
pub struct Place<'a, 'v> {
    /// Its JSON pointer.
    pub pointer: String,
    /// The way there. Items and entries share their field's trail.
    pub trail: Trail<'a>,
    /// What stands there.
    pub value: &'v Value,
    pub(crate) schema: &'a Value,
}

/// A server's `/openapi/v2`.
pub struct OpenApi {
    /// Schemas by short name, such as `core/v1/Pod`.
    types: BTreeMap<String, Value>,
    /// For each apiVersion and kind: the reference to its type, and its URL with placeholders.
    kinds: BTreeMap<(String, String), (Value, String)>,
}

fn short_name(definition: &str) -> String {
    let mut parts: Vec<_> = definition.rsplit('.').take(3).collect();
    parts.reverse();
    parts.join("/")
}

/// Rewrites each `$ref` to the short name of the type that it means.
fn shorten_references(schema: &mut Value) {
    for (key, child) in schema.as_object_mut().into_iter().flatten() {
        match child.as_str() {
            Some(reference) if key == "$ref" => {
                let name = short_name(reference);
                *child = name.trim_end_matches("OrArray").trim_end_matches("OrBool").into();
            }
            _ => shorten_references(child),
        }
    }
}

impl OpenApi {
    pub(crate) fn new(mut document: Value) -> Self {
        shorten_references(&mut document);
        let entries = |name| document[name].as_object().into_iter().flatten();
        let types = entries("definitions").map(|(name, schema)| (short_name(name), schema.clone()));
        let stored = entries("paths")
            .filter(|(url, verbs)| url.ends_with("/{name}") && verbs["patch"].is_object());
        let kinds = stored.map(|(url, verbs)| {
            let id = &verbs["patch"]["x-kubernetes-group-version-kind"];
            let api_version = format!("{}/{}", text(&id["group"]), text(&id["version"]));
            let key =
                (api_version.trim_start_matches('/').to_owned(), text(&id["kind"]).to_owned());
            (key, (verbs["patch"]["responses"]["200"]["schema"].clone(), url.clone()))
        });
        Self { types: types.collect(), kinds: kinds.collect() }
    }

    pub(crate) fn add_kind(&mut self, api_version: &str, kind: &str, url: String) {
        self.kinds.insert((api_version.to_owned(), kind.to_owned()), (Value::Null, url));
    }

    fn kind(&self, object: &Value) -> Option<&(Value, String)> {
        self.kinds.get(&(text(&object["apiVersion"]).to_owned(), text(&object["kind"]).to_owned()))
    }

    /// Whether the server stores objects of this one's kind.
    pub fn serves(&self, object: &Value) -> bool {
        self.kind(object).is_some()
    }

    pub(crate) fn collection_url(&self, object: &Value, namespace: &str) -> String {
        let url = self.kind(object).map_or("/unserved", |(_, url)| url);
        url.trim_end_matches("/{name}").replace("{namespace}", namespace)
    }

    pub(crate) fn root_schema(&self, object: &Value) -> &Value {
        self.kind(object).map_or(&Value::Null, |(schema, _)| schema)
    }

    /// The type that a schema refers to, and its fields. A scalar type has none.
    pub(crate) fn fields<'a>(
        &'a self,
        schema: &'a Value,
    ) -> (&'a str, impl Iterator<Item = (&'a str, &'a Value)> + use<'a>) {
        let name = text(&schema["$ref"]);
        let fields =
            self.types.get(name).and_then(|definition| definition["properties"].as_object());
        (name, fields.into_iter().flatten().map(|(name, schema)| (name.as_str(), schema)))
    }

    pub(crate) fn requires(&self, type_name: &str, field: &str) -> bool {
        let required =
            self.types.get(type_name).map(|definition| json::items(&definition["required"]));
        required.is_some_and(|required| required.iter().any(|name| name == field))
    }

    /// Every type's name with each of its fields.
    pub fn all_fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.types.iter().flat_map(|(name, definition)| {
            let fields = definition["properties"].as_object().into_iter().flatten();
            fields.map(move |(field, _)| (name.as_str(), field.as_str()))
        })
    }

    /// The fields that a writer can set in any stored kind.
    pub(crate) fn writable_fields(&self) -> BTreeSet<(&str, &str)> {
        let mut found = BTreeSet::new();
        let mut pending: Vec<&Value> = self.kinds.values().map(|(schema, _)| schema).collect();
        while let Some(schema) = pending.pop() {
            pending.extend(schema.get("items").or(schema.get("additionalProperties")));
            let (name, fields) = self.fields(schema);
            let new = fields
                .filter(|(field, _)| self.is_writable(name, field) && found.insert((name, *field)));
            pending.extend(new.map(|(_, schema)| schema));
        }
        found
    }

    /// Not an object's identity, its status, or metadata that the server keeps.
    pub(crate) fn is_writable(&self, type_name: &str, field: &str) -> bool {
        if type_name == "meta/v1/ObjectMeta" {
            return matches!(field, "annotations" | "finalizers" | "labels" | "ownerReferences");
        }
        let is_kind = || self.types[type_name].get("x-kubernetes-group-version-kind").is_some();
        !(matches!(field, "apiVersion" | "kind" | "status") && is_kind())
    }

    /// Every place in an object that a writer can set, parents before their children.
    pub fn places<'a, 'v>(&'a self, object: &'v Value) -> Vec<Place<'a, 'v>> {
        let schema = self.root_schema(object);
        let mut places =
            vec![Place { pointer: String::new(), trail: Vec::new(), value: object, schema }];
        let mut next = 0;
        while let Some(place) = places.get(next) {
            let children = self.children(place);
            places.extend(children);
            next += 1;
        }
        places
    }

    fn children<'a, 'v>(&'a self, place: &Place<'a, 'v>) -> Vec<Place<'a, 'v>> {
        let below = |key: &str, step: Option<_>, value, schema| {
            let trail = place.trail.iter().copied().chain(step).collect();
            Place { pointer: json::child(&place.pointer, key), trail, value, schema }
        };
        match (place.value, place.schema.get("additionalProperties")) {
            (Value::Array(items), _) => (items.iter().enumerate())
                .map(|(index, item)| below(&index.to_string(), None, item, &place.schema["items"]))
                .collect(),
            (Value::Object(map), Some(schema)) => {
                map.iter().map(|(key, entry)| below(key, None, entry, schema)).collect()
            }
            (value, _) => {
                let (name, fields) = self.fields(place.schema);
                let present =
                    fields.filter_map(|(field, schema)| Some((field, value.get(field)?, schema)));
                (present.filter(|(field, ..)| self.is_writable(name, field)))
                    .map(|(field, value, schema)| below(field, Some((name, field)), value, schema))
                    .collect()
            }
        }
    }

    /// The trails of the places at which two versions of an object differ.
    pub fn differences(&self, one: &Value, other: &Value) -> Vec<Trail<'_>> {
        let only_in = |side, opposite: &Value| -> Vec<_> {
            let places = self.places(side).into_iter();
            places
                .filter(|place| opposite.pointer(&place.pointer) != Some(place.value))
                .map(|place| place.trail)
                .collect()
        };
        [only_in(one, other), only_in(other, one)].concat()
    }
}
