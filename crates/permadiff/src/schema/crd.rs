//! Turns a CustomResourceDefinition's schemas into shapes.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::builtin::{metadata, unknown_kind};
use super::field::{DefaultValue, Field, Immutability};
use super::recognise::{self, recognise};
use super::shape::{List, Object, ObjectRef, Order, Shape};

/// The part of the quantity pattern that controller-gen and its kin write, and nothing else has.
const QUANTITY_PATTERN: &str = "[KMGTPE]i";

#[derive(Clone, Debug)]
pub(crate) struct Crd {
    group: String,
    kind: String,
    versions: Vec<(String, Shape)>,
}

impl Crd {
    pub(crate) fn parse(crd: &Value) -> Result<Self, String> {
        match crd["kind"].as_str() {
            None | Some("" | "CustomResourceDefinition") => {}
            Some(kind) => {
                return Err(format!("expected a CustomResourceDefinition, found a {kind}"));
            }
        }
        let spec = &crd["spec"];
        let required = |value: &Value, path: &str| {
            let text = value.as_str().filter(|text| !text.is_empty());
            text.map(str::to_owned)
                .ok_or_else(|| format!("the CustomResourceDefinition has no {path}"))
        };
        // apiextensions.k8s.io/v1beta1 could name one version, and share one schema among all.
        let single = [json!({"name": spec["version"]})];
        let listed = spec["versions"].as_array().filter(|versions| !versions.is_empty());
        let version = |version: &Value| {
            let schema = version.get("schema").unwrap_or(&spec["validation"]);
            let name = required(&version["name"], "spec.versions[*].name")?;
            Ok((name, root(&schema["openAPIV3Schema"])))
        };
        Ok(Self {
            group: required(&spec["group"], "spec.group")?,
            kind: required(&spec["names"]["kind"], "spec.names.kind")?,
            versions: listed
                .map_or(&single[..], Vec::as_slice)
                .iter()
                .map(version)
                .collect::<Result<_, String>>()?,
        })
    }

    pub(crate) fn group(&self) -> &str {
        &self.group
    }

    pub(crate) fn kind(&self) -> &str {
        &self.kind
    }

    pub(crate) fn shape(&self, version: &str) -> Option<&Shape> {
        self.versions.iter().find(|(name, _)| name == version).map(|(_, shape)| shape)
    }
}

fn root(schema: &Value) -> Shape {
    match schema["properties"].as_object() {
        Some(properties) => Node { schema, built_in: None, pointer: Some("") }.object(properties),
        None => unknown_kind().clone(),
    }
}

/// One place in a schema.
#[derive(Clone, Copy)]
struct Node<'a> {
    schema: &'a Value,
    /// The built-in shape that this schema is a copy of. It adds what a CRD cannot say, such as order.
    built_in: Option<&'a Shape>,
    /// The place's JSON pointer in an object; none inside a list or map.
    pointer: Option<&'a str>,
}

impl<'a> Node<'a> {
    fn new(
        name: &str,
        schema: &'a Value,
        built_in: Option<&'a Shape>,
        pointer: Option<&'a str>,
    ) -> Self {
        let built_in =
            built_in.or_else(|| recognise(name, &sample_value(schema, recognise::DEPTH + 1)));
        Self { schema, built_in, pointer }
    }

    fn shape(self) -> Shape {
        let Self { schema, built_in, .. } = self;
        if let Some(properties) = schema["properties"].as_object() {
            return self.object(properties);
        }
        let is_quantity = schema["pattern"].as_str().is_some_and(|p| p.contains(QUANTITY_PATTERN));
        match (schema["type"].as_str().unwrap_or_default(), built_in) {
            ("array", _) => self.list(),
            ("object", _) if schema["additionalProperties"].is_object() => self.map(),
            (_, Some(quantity @ (Shape::Quantity | Shape::MilliQuantity))) => quantity.clone(),
            _ if is_quantity => Shape::Quantity,
            _ if schema["x-kubernetes-int-or-string"] == true => Shape::IntOrString,
            ("boolean", _) => Shape::Bool,
            ("integer" | "number", _) => Shape::Number,
            ("string", _) => Shape::String,
            _ => built_in.cloned().unwrap_or(Shape::Any),
        }
    }

    fn map(self) -> Shape {
        let built_in = match self.built_in {
            Some(Shape::Map(entry)) => Some(&**entry),
            _ => None,
        };
        Shape::Map(Arc::new(
            Node::new("", &self.schema["additionalProperties"], built_in, None).shape(),
        ))
    }

    fn list(self) -> Shape {
        let built_in = match self.built_in {
            Some(Shape::List(list)) => Some(&**list),
            _ => None,
        };
        let item =
            Node::new("", &self.schema["items"], built_in.map(|list| &list.item), None).shape();
        let keys = strings(&self.schema["x-kubernetes-list-map-keys"]).map(str::to_owned).collect();
        let list_type = self.schema["x-kubernetes-list-type"].as_str();
        let list = match (built_in, list_type) {
            (Some(built_in), Some("map")) => List { item, keys, ..built_in.clone() },
            (Some(built_in), _) => List { item, ..built_in.clone() },
            (None, Some("map" | "set")) => List::new(item, Order::Unordered, keys),
            // Without an item type, the list is recognised later, from the values that it holds.
            (None, _) if matches!(item, Shape::Any) => return Shape::Any,
            (None, _) => List::new(item, Order::Ordered, keys),
        };
        Shape::List(Arc::new(list))
    }

    fn object(self, properties: &'a Map<String, Value>) -> Shape {
        let built_in = match self.built_in {
            Some(Shape::Object(object)) => Some(object.get()),
            _ => None,
        };
        let is_resource =
            self.pointer == Some("") || self.schema["x-kubernetes-embedded-resource"] == true;
        let own = properties.iter().filter(|(name, _)| !(is_resource && *name == "metadata"));
        let fields = own
            .map(|(name, schema)| self.field(name, schema, built_in.and_then(|t| t.field(name))));
        let fields = fields.chain(is_resource.then(metadata)).collect();
        Shape::Object(ObjectRef::ready(Object::new(
            fields,
            built_in.is_some_and(Object::empty_means_absent),
        )))
    }

    fn field(self, name: &str, schema: &Value, built_in: Option<&Field>) -> Field {
        let token = jsonptr::Token::new(name);
        let pointer = self.pointer.map(|parent| format!("{parent}/{}", token.encoded()));
        let shape = Node::new(name, schema, built_in.map(Field::shape), pointer.as_deref()).shape();
        let mut field = match built_in {
            Some(built_in) => Field { shape, ..built_in.clone() },
            None => Field::new(name.to_owned(), shape, true),
        };
        field.is_type_checked = states_type(schema);
        field.required = strings(&self.schema["required"]).any(|required| required == name);
        field.atomic = schema["x-kubernetes-map-type"] == "atomic";
        if let Some(default) = schema.get("default").filter(|default| !default.is_null()) {
            field.default = Some(DefaultValue::Declared(default.clone()));
            field.default_condition = None;
            field.keeps_zero = true;
        }
        if is_immutable(schema, "") || is_immutable(self.schema, &format!(".{name}")) {
            field.immutability = Some(Immutability::WhilePresent(pointer));
        }
        field
    }
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// Whether a schema holds text or a struct, itself or as the items of its lists and maps.
fn states_type(schema: &Value) -> bool {
    let item = schema.get("items").or_else(|| schema.get("additionalProperties"));
    schema["type"] == "string" || schema["properties"].is_object() || item.is_some_and(states_type)
}

/// Whether a schema has the CEL rule `self<member> == oldSelf<member>`.
fn is_immutable(schema: &Value, member: &str) -> bool {
    let validations = schema["x-kubernetes-validations"].as_array().into_iter().flatten();
    validations.filter_map(|validation| validation["rule"].as_str()?.split_once("==")).any(
        |(left, right)| {
            let sides = [left, right].map(|side| side.trim().strip_suffix(member));
            matches!(sides, [Some("self"), Some("oldSelf")] | [Some("oldSelf"), Some("self")])
        },
    )
}

/// A value with every field that a schema allows, so that `recognise` works on schemas too.
fn sample_value(schema: &Value, depth: usize) -> Value {
    let Some(deeper) = depth.checked_sub(1) else { return Value::Null };
    if let Some(properties) = schema["properties"].as_object() {
        return properties
            .iter()
            .map(|(name, child)| (name.clone(), sample_value(child, deeper)))
            .collect();
    }
    match schema["type"].as_str() {
        Some("array") => json!([sample_value(&schema["items"], deeper)]),
        Some("object") if schema["additionalProperties"].is_object() => {
            json!({"key": sample_value(&schema["additionalProperties"], deeper)})
        }
        Some("boolean") => json!(true),
        Some("integer" | "number") => json!(1),
        Some("string") => json!("1"),
        _ => Value::Null,
    }
}
