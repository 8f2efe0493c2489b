//! The built-in types of `data/types.txt`, each parsed when it is first needed.

use std::sync::{Arc, LazyLock};

use serde_json::Value;

use super::field::Field;
use super::shape::{List, Object, ObjectRef, Order, Shape};
use super::table::{self, Line};
use crate::api_version::group;

const TYPES: &str = include_str!("../../data/types.txt");

struct Type {
    /// As in `core/v1/PodSpec`.
    name: &'static str,
    /// Empty unless the type is a kind.
    api_version: &'static str,
    namespaced: bool,
    shape: Shape,
}

/// Sorted by name, as the file is.
static INDEX: LazyLock<Vec<Type>> = LazyLock::new(|| {
    table::sections(TYPES, |first| first.is_ascii_alphabetic())
        .map(|(heading, body)| {
            let (name, kind) = heading.split_once(' ').unwrap_or((heading, ""));
            let (api_version, scope) = kind.split_once(' ').unwrap_or_default();
            let shape =
                Shape::Object(ObjectRef::lazy(TypeSource { name, body, lines: Vec::new() }));
            Type { name, api_version, namespaced: scope == "namespaced", shape }
        })
        .collect()
});

/// Each kind's bare name and type, sorted by the name.
static KINDS: LazyLock<Vec<(&str, &Type)>> = LazyLock::new(|| {
    let mut kinds: Vec<_> = (INDEX.iter().filter(|known| !known.api_version.is_empty()))
        .map(|known| (known.name.rsplit('/').next().unwrap_or_default(), known))
        .collect();
    kinds.sort_by_key(|(kind, _)| *kind);
    kinds
});

/// A version that the table lacks (`policy/v1beta1`) is read as the nearest version in its group.
fn find_kind(api_version: &str, kind: &str) -> Option<&'static Type> {
    let first = KINDS.partition_point(|(name, _)| *name < kind);
    let versions = || {
        let same_name = KINDS[first..].iter().take_while(|(name, _)| *name == kind);
        same_name
            .map(|(_, known)| *known)
            .filter(|known| group(known.api_version) == group(api_version))
    };
    (versions().find(|known| known.api_version == api_version))
        .or_else(|| versions().find(|known| api_version.starts_with(known.api_version)))
        .or_else(|| versions().last())
}

/// The shape of a built-in kind.
pub(crate) fn builtin(api_version: &str, kind: &str) -> Option<&'static Shape> {
    find_kind(api_version, kind).map(|known| &known.shape)
}

pub(crate) fn is_namespaced(api_version: &str, kind: &str) -> Option<bool> {
    find_kind(api_version, kind).map(|known| known.namespaced)
}

/// Whether this object is of a built-in kind. Typed clients may leave an object's kind out.
pub(super) fn is_builtin(object: &Value) -> bool {
    match (object["apiVersion"].as_str(), object["kind"].as_str()) {
        (Some(api_version), Some(kind)) if !kind.is_empty() => {
            find_kind(api_version, kind).is_some()
        }
        _ => true,
    }
}

/// The shape of a type such as `core/v1/PodSpec`.
pub(crate) fn named(type_name: &str) -> Option<&'static Shape> {
    let found = INDEX.binary_search_by_key(&type_name, |known| known.name);
    found.ok().map(|index| &INDEX[index].shape)
}

pub(crate) fn type_names() -> impl Iterator<Item = &'static str> {
    INDEX.iter().map(|known| known.name)
}

/// The shape of an object of which only the metadata is known.
pub(crate) fn unknown_kind() -> &'static Shape {
    static SHAPE: LazyLock<Shape> =
        LazyLock::new(|| Shape::Object(ObjectRef::ready(Object::new(vec![metadata()], false))));
    &SHAPE
}

pub(super) fn metadata() -> Field {
    Field::new("metadata", named("meta/v1/ObjectMeta").cloned().unwrap_or(Shape::Any), false)
}

/// The text from which one type is built, as it stands at one place.
#[derive(Clone)]
pub(super) struct TypeSource {
    name: &'static str,
    body: &'static str,
    /// Facts that enclosing types state about this place.
    lines: Vec<Line>,
}

impl TypeSource {
    pub(super) fn type_name(&self) -> &'static str {
        self.name
    }

    pub(super) fn with(&self, line: Line) -> Self {
        let mut source = self.clone();
        source.lines.push(line);
        source
    }

    pub(super) fn build(&self) -> Object {
        let mut fields: Vec<Field> = self.body.lines().filter_map(parse_field).collect();
        let mut empty_means_absent = false;
        for (number, line) in (0..=u8::MAX).zip(table::lines(self.name).chain(self.lines.clone())) {
            empty_means_absent |= line.says_empty_means_absent();
            let applied = line.apply(&mut fields, number);
            // The table is compiled in, and a test builds every type.
            debug_assert_eq!(applied, Ok(()), "{} {}", self.name, line.path);
        }
        Object::new(fields, empty_means_absent)
    }
}

/// Reads a line such as `ports []core/v1/ServicePort required keys=port,protocol`.
fn parse_field(line: &'static str) -> Option<Field> {
    let mut words = line.split_ascii_whitespace();
    let (name, shape) = (words.next()?, words.next()?);
    let pointee = shape.strip_prefix('*');
    // Embedded JSON is stored as it is sent. A status is untyped only because it is never compared.
    let keeps_zero = pointee.is_some() || (shape == "any" && name != "status");
    let mut field = Field::new(name, parse_shape(pointee.unwrap_or(shape)), keeps_zero);
    for word in words {
        match word {
            "required" => field.required = true,
            "unconfirmed" => {}
            "atomic" => field.atomic = true,
            _ => field.shape.list_mut()?.keys = table::names(word.strip_prefix("keys=")?),
        }
    }
    Some(field)
}

fn parse_shape(text: &str) -> Shape {
    if let Some(item) = text.strip_prefix("[]") {
        return Shape::List(Arc::new(List::new(parse_shape(item), Order::Ordered, Vec::new())));
    }
    if let Some(value) = text.strip_prefix("{}") {
        return Shape::Map(Arc::new(parse_shape(value)));
    }
    match text {
        "bool" => Shape::Bool,
        "int" | "float" => Shape::Number,
        "string" => Shape::String,
        "bytes" => Shape::Bytes,
        "int-or-string" => Shape::IntOrString,
        "quantity" => Shape::Quantity,
        "milli-quantity" => Shape::MilliQuantity,
        "time" => Shape::Time,
        "micro-time" => Shape::MicroTime,
        type_name => named(type_name).cloned().unwrap_or(Shape::Any),
    }
}
