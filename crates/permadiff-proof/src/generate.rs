//! Makes random edits along the server's OpenAPI. The server rejects the invalid ones.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::equality::quantity_value;
use crate::json::{self, items, text};
use crate::openapi::{OpenApi, Place};

/// A type's name and one of its fields.
pub(crate) type FieldId<'a> = (&'a str, &'a str);

/// Below this depth, new structs get only their required fields.
const OPTIONAL_FIELDS_DEPTH: usize = 3;

pub(crate) struct Generator<'a> {
    openapi: &'a OpenApi,
    pub(crate) rng: Rng,
    /// The specimens' values by field name and shape. OpenAPI does not say which strings are valid.
    examples: BTreeMap<(&'a str, String), Vec<Value>>,
    /// Fields whose stored value an accepted edit has changed.
    pub(crate) reached: BTreeSet<FieldId<'a>>,
}

/// A name for a schema's type, so that fields of one name but different types share no examples.
fn shape_name(schema: &Value) -> String {
    let inner = schema.get("items").or(schema.get("additionalProperties"));
    let own = schema["$ref"].as_str().unwrap_or(text(&schema["type"]));
    format!("{own} {}", inner.map(shape_name).unwrap_or_default())
}

impl<'a> Generator<'a> {
    pub(crate) fn new(openapi: &'a OpenApi, specimens: &[Value]) -> Self {
        let mut examples: BTreeMap<_, Vec<Value>> = BTreeMap::new();
        for place in specimens.iter().flat_map(|object| openapi.places(object)) {
            if let Some((_, field)) = place.trail.last() {
                let known = examples.entry((*field, shape_name(place.schema))).or_default();
                if !known.contains(place.value) {
                    known.push(place.value.clone());
                }
            }
        }
        Self { openapi, rng: Rng::with_seed(0), examples, reached: BTreeSet::new() }
    }

    /// The object after one random edit, which may be invalid or change nothing.
    pub(crate) fn edit(&mut self, object: &Value) -> Value {
        let places = self.openapi.places(object);
        let editable = |place: &&Place| !matches!(place.pointer.as_str(), "" | "/metadata");
        let candidates: Vec<_> = places.iter().filter(editable).collect();
        let mut edited = object.clone();
        let choice = self.rng.u8(..100);
        let change = match choice {
            0..45 => self.set_field(&places, &mut edited),
            45..60 => {
                self.pick(&candidates, |_| true).map(|place| (place.pointer.clone(), Value::Null))
            }
            60..72 => self.pick(&candidates, |_| true).map(|place| self.replace(place)),
            72..80 => self
                .pick(&candidates, |_| true)
                .map(|place| (place.pointer.clone(), zero(place.value))),
            80..92 => self.pick(&candidates, is_collection).map(|place| self.extend(place)),
            92..97 => self
                .pick(&candidates, |place| items(place.value).len() > 1)
                .map(|place| self.shuffle(place)),
            _ => self.pick(&candidates, is_quantity).map(respell),
        };
        if let Some((pointer, value)) = change {
            json::set(&mut edited, &pointer, value);
        }
        edited
    }

    fn pick<'p, T>(&mut self, from: &[&'p T], wanted: impl Fn(&T) -> bool) -> Option<&'p T> {
        self.rng.choice(from.iter().copied().filter(|each| wanted(each)).collect::<Vec<_>>())
    }

    /// Sets any field of any struct present, more often one that no edit has reached yet.
    fn set_field(
        &mut self,
        places: &[Place<'a, '_>],
        edited: &mut Value,
    ) -> Option<(String, Value)> {
        let mut slots = Vec::new();
        for place in places.iter().filter(|place| place.value.is_object()) {
            let (type_name, fields) = self.openapi.fields(place.schema);
            let settable = |field| {
                self.openapi.is_writable(type_name, field)
                    && !(place.trail.is_empty() && field == "metadata")
            };
            slots.extend(
                fields
                    .filter(|(field, _)| settable(field))
                    .map(|(field, schema)| (place, type_name, field, schema)),
            );
        }
        let only_new = self.rng.u8(..3) == 0;
        let slots: Vec<_> = slots.iter().collect();
        let reached = std::mem::take(&mut self.reached);
        let slot = self
            .pick(&slots, |(_, name, field, _)| !(only_new && reached.contains(&(*name, *field))));
        self.reached = reached;
        let (parent, type_name, field, schema) = *slot?;

        // The field may belong to a one-of, so sometimes remove another field beside it.
        let siblings =
            parent.value.as_object()?.keys().filter(|name| !self.openapi.requires(type_name, name));
        if let Some(sibling) = self.rng.choice(siblings.collect::<Vec<_>>())
            && !parent.trail.is_empty()
            && parent.pointer != "/metadata"
            && self.rng.u8(..3) == 0
        {
            json::set(edited, &json::child(&parent.pointer, sibling), Value::Null);
        }
        Some((json::child(&parent.pointer, field), self.value(field, schema, 0)))
    }

    fn replace(&mut self, place: &Place<'a, '_>) -> (String, Value) {
        (place.pointer.clone(), self.value(field_name(place), place.schema, 0))
    }

    /// Adds a list item, sometimes a repeated one, or a map entry.
    fn extend(&mut self, place: &Place<'a, '_>) -> (String, Value) {
        let field = field_name(place);
        let Some(list) = place.value.as_array() else {
            let entry = self.value(field, &place.schema["additionalProperties"], 1);
            return (json::child(&place.pointer, self.map_key(place.schema)), entry);
        };
        let repeated = self.rng.choice(list).filter(|_| self.rng.u8(..4) == 0).cloned();
        let item = repeated.unwrap_or_else(|| self.value(field, &place.schema["items"], 1));
        let mut list = list.clone();
        list.insert(self.rng.usize(..=list.len()), item);
        (place.pointer.clone(), list.into())
    }

    fn shuffle(&mut self, place: &Place) -> (String, Value) {
        let mut list = items(place.value).to_vec();
        self.rng.shuffle(&mut list);
        (place.pointer.clone(), list.into())
    }

    fn map_key(&mut self, map: &Value) -> &'static str {
        let of_quantities = text(&map["additionalProperties"]["$ref"]).ends_with("/Quantity");
        self.one_of(if of_quantities {
            &["cpu", "memory", "storage"]
        } else {
            &["alpha", "beta", "example.com/gamma"]
        })
    }

    fn one_of<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    fn value(&mut self, field: &'a str, schema: &'a Value, depth: usize) -> Value {
        if let Some(member) = self.rng.choice(items(&schema["enum"])) {
            return member.clone();
        }
        let known = self.examples.get(&(field, shape_name(schema))).map_or(&[][..], Vec::as_slice);
        if let Some(example) = self.rng.choice(known).filter(|_| self.rng.u8(..5) < 3) {
            return example.clone();
        }
        match schema["$ref"]
            .as_str()
            .map_or(text(&schema["type"]), |name| name.rsplit('/').next().unwrap_or(name))
        {
            "boolean" => self.rng.bool().into(),
            // A dry run takes any node port, but a real write only a free one in the range.
            "integer" if field == "nodePort" => self.rng.u16(30010..30080).into(),
            "integer" if field == "healthCheckNodePort" => self.rng.u16(30001..30008).into(),
            "integer" | "number" => self.one_of(&[0, 1, 1, 2, 3, 10, 30, 420, 600, 3600]).into(),
            "string" if schema["format"] == "byte" => self.one_of(&["YQ==", "Yg==", ""]).into(),
            "string" => self.string(field).into(),
            "Quantity" => self
                .one_of(&["0", "1", "0.5", "1500m", "0.0001", "64Mi", "0.5Gi", "2Gi", "1e3"])
                .into(),
            "IntOrString" if self.rng.bool() => self.one_of(&[0, 1, 2, 80]).into(),
            "IntOrString" => self.one_of(&["25%", "50%", "alpha"]).into(),
            "Time" => self
                .one_of(&[
                    "2025-01-02T03:04:05Z",
                    "2025-01-02T05:04:05+02:00",
                    "2025-06-07T08:09:10Z",
                ])
                .into(),
            "MicroTime" => {
                self.one_of(&["2025-01-02T03:04:05.000000Z", "2025-01-02T03:04:05.000007Z"]).into()
            }
            "RawExtension" | "JSON" => json!({"level": self.rng.u8(..3)}),
            "array" => (0..self.rng.usize(1..=2))
                .map(|_| self.value(field, &schema["items"], depth + 1))
                .collect(),
            "object" => {
                json!({self.map_key(schema): self.value(field, &schema["additionalProperties"], depth + 1)})
            }
            _ => self.structure(schema, depth),
        }
    }

    fn string(&mut self, field: &str) -> String {
        let word = self.one_of(&["alpha", "beta", "gamma"]);
        match field {
            _ if field.ends_with("IP") => format!("192.0.2.{}", self.rng.u8(1..4)),
            _ if field.to_lowercase().ends_with("path") && self.rng.bool() => format!("/{word}"),
            _ if self.rng.u8(..8) == 0 => format!("example.com/{word}"),
            _ => word.to_owned(),
        }
    }

    fn structure(&mut self, schema: &'a Value, depth: usize) -> Value {
        let (type_name, fields) = self.openapi.fields(schema);
        let fields: Vec<_> =
            fields.filter(|(field, _)| self.openapi.is_writable(type_name, field)).collect();
        let mut structure = Map::new();
        for (field, schema) in &fields {
            // Set about one optional field, because a one-of allows no more.
            let chosen = depth < OPTIONAL_FIELDS_DEPTH && self.rng.usize(..=fields.len()) == 0;
            if chosen || *field == "name" || self.openapi.requires(type_name, field) {
                structure.insert((*field).to_owned(), self.value(field, schema, depth + 1));
            }
        }
        structure.into()
    }
}

fn field_name<'a>(place: &Place<'a, '_>) -> &'a str {
    place.trail.last().map_or("", |(_, field)| field)
}

fn is_collection(place: &Place) -> bool {
    place.value.is_array() || place.schema.get("additionalProperties").is_some()
}

fn is_quantity(place: &Place) -> bool {
    text(&place.schema["$ref"]).ends_with("/Quantity")
}

fn zero(like: &Value) -> Value {
    match like {
        Value::Null | Value::Bool(_) => json!(false),
        Value::Number(_) => json!(0),
        Value::String(_) => json!(""),
        Value::Array(_) => json!([]),
        Value::Object(_) => json!({}),
    }
}

/// The same quantity as a bare number.
fn respell(place: &Place) -> (String, Value) {
    let bare = quantity_value(text(place.value)).map(|amount| Value::from(amount.to_string()));
    (place.pointer.clone(), bare.unwrap_or_else(|| place.value.clone()))
}
