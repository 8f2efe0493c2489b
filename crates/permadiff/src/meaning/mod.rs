//! What a value means at its place in the schema, whatever its spelling.

pub(crate) mod fingerprint;

use std::borrow::Cow;
use std::sync::LazyLock;

use serde_json::Value;

use crate::quantity::Quantity;
use crate::schema::{self, ANY, Field, List, Order, Scope, Shape};
use crate::{annotations, json, secret};

static UNKNOWN_LIST: LazyLock<List> = LazyLock::new(|| List {
    hint: vec!["name".to_owned()],
    ..List::new(Shape::Any, Order::Ordered, Vec::new())
});

/// What the schema says about one place in an object.
#[derive(Clone, Copy)]
pub(crate) struct Slot<'a> {
    pub shape: &'a Shape,
    pub field: Option<&'a Field>,
    /// In a custom resource, the server applies none of what it does to built-in types.
    pub in_custom_resource: bool,
    role: Role,
}

/// The places where an object's identity and permadiff's own bookkeeping live.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Root,
    Metadata,
    Annotations,
    Other,
}

impl<'a> Slot<'a> {
    pub fn root(shape: &'a Shape, in_custom_resource: bool) -> Self {
        Self { shape, field: None, in_custom_resource, role: Role::Root }
    }

    fn inner(self, shape: &'a Shape, field: Option<&'a Field>) -> Self {
        Self { shape, field, role: Role::Other, ..self }
    }

    /// The place of one key of `object`, or `None` if it is never compared. The name that comes
    /// back differs where the key is an alias that stands in for an unset field.
    pub fn entry(self, object: &Value, name: &'a str) -> Option<(&'a str, Self)> {
        let role = match (self.role, name) {
            (Role::Root, "apiVersion" | "kind" | "status") => return None,
            (Role::Metadata, "name" | "namespace") => return None,
            (Role::Annotations, _) if annotations::is_bookkeeping(name) => return None,
            (Role::Root, "metadata") => Role::Metadata,
            (Role::Metadata, "annotations") => Role::Annotations,
            _ => Role::Other,
        };
        if self.field.is_some_and(|field| field.skips_key(name)) {
            return None;
        }
        let (name, slot) = match self.shape {
            Shape::Object(known) => self.declared(known.get(), object, name)?,
            Shape::Map(value) => (name, self.inner(value, None)),
            _ => (name, self.inner(&ANY, None)),
        };
        Some((name, Self { role, ..slot }))
    }

    fn declared(
        self,
        known: &'a schema::Object,
        object: &Value,
        name: &'a str,
    ) -> Option<(&'a str, Self)> {
        let Some(field) = known.field(name) else {
            return Some((name, self.inner(&ANY, None)));
        };
        let is_set = |key: &str| !json::is_zero(&object[key]);
        let field = if field.is_skipped() {
            let main = known.fields().find(|main| main.alias() == Some(name))?;
            if self.in_custom_resource {
                field
            } else {
                (is_set(name) && !is_set(main.name())).then_some(main)?
            }
        } else if !self.in_custom_resource && field.alias().is_some_and(is_set) && !is_set(name) {
            return None;
        } else {
            field
        };
        Some((field.name(), self.inner(field.shape(), Some(field))))
    }

    pub fn list(self) -> &'a List {
        match self.shape {
            Shape::List(list) => list,
            _ => &UNKNOWN_LIST,
        }
    }

    pub fn item(self) -> Self {
        self.inner(&self.list().item, None)
    }

    /// Gives a place that has no schema the built-in type that its value looks like.
    pub fn recognise(self, name: &str, value: Option<&Value>) -> Self {
        match (self.shape, value) {
            (Shape::Any, Some(value @ (Value::Object(_) | Value::Array(_)))) => {
                Self { shape: schema::recognise(name, value).unwrap_or(self.shape), ..self }
            }
            _ => self,
        }
    }

    fn keeps_zero(self) -> bool {
        self.field.is_none_or(Field::keeps_zero)
    }

    /// Whether an empty object or list here says something, as `emptyDir: {}` does.
    pub fn empty_has_meaning(self) -> bool {
        let hollow = matches!(self.shape, Shape::Object(known) if known.get().empty_means_absent());
        self.keeps_zero() && !hollow
    }

    /// The value, unless the server takes it as absent.
    pub fn significant(self, value: Option<&Value>) -> Option<&Value> {
        value.filter(|value| {
            let is_zero = || match self.shape {
                Shape::Quantity if value.is_string() && !json::is_zero(value) => {
                    Quantity::from_json(value) == Quantity::parse("0")
                }
                _ => json::is_zero(value),
            };
            !value.is_null() && (self.keeps_zero() || !is_zero())
        })
    }

    /// What the server puts here when `parent` leaves it out.
    pub fn default(self, root: &Value, parent: Option<&Value>) -> Option<Cow<'a, Value>> {
        self.field?.default(&Scope { root, parent: parent.unwrap_or(&json::NULL) })
    }

    /// Whether two scalars are stored as, or mean, the same.
    pub fn same_scalar(self, a: &Value, b: &Value) -> bool {
        json::same(a, b) || self.canonical(a).is_some_and(|a| Some(a) == self.canonical(b))
    }

    /// One spelling for all the scalars that mean the same, where this type has several.
    fn canonical(self, value: &Value) -> Option<Vec<u8>> {
        let text = match self.shape {
            Shape::MilliQuantity if !self.in_custom_resource => {
                Quantity::from_json(value)?.round_up_to_milli().to_string()
            }
            Shape::Quantity | Shape::MilliQuantity => Quantity::from_json(value)?.to_string(),
            Shape::Time => microseconds(value)?.div_euclid(1_000_000).to_string(),
            Shape::MicroTime => microseconds(value)?.to_string(),
            Shape::Bytes => return secret::decode(value.as_str()?),
            _ => return None,
        };
        Some(text.into_bytes())
    }

    /// The text of one of a list item's keys, with the default that the server would give it.
    pub fn key_text(self, item: &'a Value, key: &str) -> Option<Cow<'a, str>> {
        let written = json::dotted(item, key).filter(|value| !value.is_null());
        let default = match self.shape {
            Shape::Object(known) if written.is_none_or(|value| value == "") => {
                self.inner(&ANY, known.get().field(key)).default(&json::NULL, Some(item))
            }
            _ => None,
        };
        match default {
            Some(Cow::Borrowed(default)) => json::scalar_text(default),
            Some(Cow::Owned(default)) => Some(json::scalar_text(&default)?.into_owned().into()),
            None => json::scalar_text(written?),
        }
    }
}

/// The instant of an RFC 3339 timestamp, rounded down as the server does.
fn microseconds(timestamp: &Value) -> Option<i128> {
    let instant: jiff::Timestamp = timestamp.as_str()?.parse().ok()?;
    Some(instant.as_nanosecond().div_euclid(1_000))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonical(shape: &Shape, text: &str) -> Option<String> {
        String::from_utf8(Slot::root(shape, false).canonical(&text.into())?).ok()
    }

    #[test]
    fn zones_and_fractions_do_not_change_the_second() {
        let seconds = |text| canonical(&Shape::Time, text);
        assert_eq!(seconds("1970-01-01T00:00:00Z").unwrap(), "0");
        for text in
            ["2024-02-29T23:30:00Z", "2024-03-01T01:00:00.25+01:30", "2024-02-29T18:30:00-05:00"]
        {
            assert_eq!(seconds(text).unwrap(), "1709249400");
        }
        assert_eq!(seconds("2024-02-29"), None);
    }

    #[test]
    fn digits_count_down_to_the_microsecond() {
        let microseconds = |text| canonical(&Shape::MicroTime, text).unwrap();
        assert_eq!(microseconds("1970-01-01T00:01:02Z"), "62000000");
        assert_eq!(microseconds("1970-01-01T00:01:02.0345679Z"), "62034567");
    }
}
