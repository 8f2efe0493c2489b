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
        Some(properties) => Node { schema, twin: None, pointer: Some("") }.object(properties),
        None => unknown_kind().clone(),
    }
}

/// One place in a schema.
#[derive(Clone, Copy)]
struct Node<'a> {
    schema: &'a Value,
    /// The built-in shape that this place copies. It knows what a CRD cannot say, such as order.
    twin: Option<&'a Shape>,
    /// The place's JSON pointer in an object; none inside a list or map.
    pointer: Option<&'a str>,
}

impl<'a> Node<'a> {
    fn new(
        name: &str,
        schema: &'a Value,
        twin: Option<&'a Shape>,
        pointer: Option<&'a str>,
    ) -> Self {
        let twin = twin.or_else(|| recognise(name, &sketch(schema, recognise::DEPTH + 1)));
        Self { schema, twin, pointer }
    }

    fn shape(self) -> Shape {
        let Self { schema, twin, .. } = self;
        if let Some(properties) = schema["properties"].as_object() {
            return self.object(properties);
        }
        let is_quantity = schema["pattern"].as_str().is_some_and(|p| p.contains(QUANTITY_PATTERN));
        match (schema["type"].as_str().unwrap_or_default(), twin) {
            ("array", _) => self.list(),
            ("object", _) if schema["additionalProperties"].is_object() => self.map(),
            (_, Some(quantity @ (Shape::Quantity | Shape::MilliQuantity))) => quantity.clone(),
            _ if is_quantity => Shape::Quantity,
            _ if schema["x-kubernetes-int-or-string"] == true => Shape::IntOrString,
            ("boolean", _) => Shape::Bool,
            ("integer" | "number", _) => Shape::Number,
            ("string", _) => Shape::String,
            _ => twin.cloned().unwrap_or(Shape::Any),
        }
    }

    fn map(self) -> Shape {
        let twin = match self.twin {
            Some(Shape::Map(entry)) => Some(&**entry),
            _ => None,
        };
        Shape::Map(Arc::new(
            Node::new("", &self.schema["additionalProperties"], twin, None).shape(),
        ))
    }

    fn list(self) -> Shape {
        let twin = match self.twin {
            Some(Shape::List(list)) => Some(&**list),
            _ => None,
        };
        let item = Node::new("", &self.schema["items"], twin.map(|list| &list.item), None).shape();
        let keys = strings(&self.schema["x-kubernetes-list-map-keys"]).map(str::to_owned).collect();
        let list_type = self.schema["x-kubernetes-list-type"].as_str();
        let list = match (twin, list_type) {
            (Some(twin), Some("map")) => List { item, keys, ..twin.clone() },
            (Some(twin), _) => List { item, ..twin.clone() },
            (None, Some("map" | "set")) => List::new(item, Order::Unordered, keys),
            // Left untyped, each value is recognised by its own look.
            (None, _) if matches!(item, Shape::Any) => return Shape::Any,
            (None, _) => List::new(item, Order::Ordered, keys),
        };
        Shape::List(Arc::new(list))
    }

    fn object(self, properties: &'a Map<String, Value>) -> Shape {
        let twin = match self.twin {
            Some(Shape::Object(object)) => Some(object.get()),
            _ => None,
        };
        let is_resource =
            self.pointer == Some("") || self.schema["x-kubernetes-embedded-resource"] == true;
        let own = properties.iter().filter(|(name, _)| !(is_resource && *name == "metadata"));
        let fields =
            own.map(|(name, schema)| self.field(name, schema, twin.and_then(|t| t.field(name))));
        let fields = fields.chain(is_resource.then(metadata)).collect();
        Shape::Object(ObjectRef::ready(Object::new(
            fields,
            twin.is_some_and(Object::empty_means_absent),
        )))
    }

    fn field(self, name: &str, schema: &Value, twin: Option<&Field>) -> Field {
        let step = name.replace('~', "~0").replace('/', "~1");
        let pointer = self.pointer.map(|parent| format!("{parent}/{step}"));
        let shape = Node::new(name, schema, twin.map(Field::shape), pointer.as_deref()).shape();
        let mut field = match twin {
            Some(twin) => Field { shape, ..twin.clone() },
            None => Field::new(name.to_owned(), shape, true),
        };
        field.required = strings(&self.schema["required"]).any(|required| required == name);
        field.atomic = schema["x-kubernetes-map-type"] == "atomic";
        if let Some(default) = schema.get("default").filter(|default| !default.is_null()) {
            field.default = Some(DefaultValue::Declared(default.clone()));
            field.default_condition = None;
            field.keeps_zero = true;
        }
        if is_frozen(schema, "") || is_frozen(self.schema, &format!(".{name}")) {
            field.immutability = Some(Immutability::WhilePresent(pointer));
        }
        field
    }
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// Whether a schema has the CEL rule `self<member> == oldSelf<member>`.
fn is_frozen(schema: &Value, member: &str) -> bool {
    let validations = schema["x-kubernetes-validations"].as_array().into_iter().flatten();
    validations.filter_map(|validation| validation["rule"].as_str()?.split_once("==")).any(
        |(left, right)| {
            let sides = [left, right].map(|side| side.trim().strip_suffix(member));
            matches!(sides, [Some("self"), Some("oldSelf")] | [Some("oldSelf"), Some("self")])
        },
    )
}

/// A value with every field that a schema allows, so that schemas are recognised as values are.
fn sketch(schema: &Value, depth: usize) -> Value {
    let Some(deeper) = depth.checked_sub(1) else { return Value::Null };
    if let Some(properties) = schema["properties"].as_object() {
        return properties
            .iter()
            .map(|(name, child)| (name.clone(), sketch(child, deeper)))
            .collect();
    }
    match schema["type"].as_str() {
        Some("array") => json!([sketch(&schema["items"], deeper)]),
        Some("object") if schema["additionalProperties"].is_object() => {
            json!({"key": sketch(&schema["additionalProperties"], deeper)})
        }
        Some("boolean") => json!(true),
        Some("integer" | "number") => json!(1),
        Some("string") => json!("1"),
        _ => Value::Null,
    }
}
