//! The modes of a rule's `compare`.

mod duration;
mod image;

use std::fmt;

use serde_json::Value;

use crate::error::unknown;
use crate::quantity::Quantity;
use crate::schema::{self, Shape};
use crate::{Error, json, yaml};

#[derive(Clone, Copy)]
pub(crate) enum Mode {
    List(ListMode),
    Scalar(ScalarMode),
    ZeroIsAbsent,
    Type(&'static str, &'static Shape),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ListMode {
    Ordered,
    Unordered,
    Superset,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ScalarMode {
    Quantity,
    AtLeast,
    Duration,
    Json,
    Yaml,
    Image,
    Ini,
    CommaSet,
    JsonUnordered,
}

const NAMED: [Mode; 13] = [
    Mode::List(ListMode::Ordered),
    Mode::List(ListMode::Unordered),
    Mode::List(ListMode::Superset),
    Mode::Scalar(ScalarMode::Quantity),
    Mode::Scalar(ScalarMode::AtLeast),
    Mode::Scalar(ScalarMode::Duration),
    Mode::Scalar(ScalarMode::Json),
    Mode::Scalar(ScalarMode::Yaml),
    Mode::Scalar(ScalarMode::Image),
    Mode::Scalar(ScalarMode::Ini),
    Mode::Scalar(ScalarMode::CommaSet),
    Mode::Scalar(ScalarMode::JsonUnordered),
    Mode::ZeroIsAbsent,
];

impl Mode {
    pub fn named(name: &str) -> Result<Self, Error> {
        if !name.contains('/') {
            let found = NAMED.into_iter().find(|mode| mode.name() == name);
            return found.ok_or_else(|| unknown("compare mode", name, NAMED.map(Self::name)));
        }
        schema::type_names()
            .find(|known| *known == name)
            .and_then(|known| Some(Self::Type(known, schema::named(known)?)))
            .ok_or_else(|| unknown("type", name, schema::type_names().collect::<Vec<_>>()))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::List(ListMode::Ordered) => "ordered",
            Self::List(ListMode::Unordered) => "unordered",
            Self::List(ListMode::Superset) => "superset",
            Self::Scalar(ScalarMode::Quantity) => "quantity",
            Self::Scalar(ScalarMode::AtLeast) => "at-least",
            Self::Scalar(ScalarMode::Duration) => "duration",
            Self::Scalar(ScalarMode::Json) => "json",
            Self::Scalar(ScalarMode::Yaml) => "yaml",
            Self::Scalar(ScalarMode::Image) => "image",
            Self::Scalar(ScalarMode::Ini) => "ini",
            Self::Scalar(ScalarMode::CommaSet) => "comma-set",
            Self::Scalar(ScalarMode::JsonUnordered) => "json-unordered",
            Self::ZeroIsAbsent => "zero-is-absent",
            Self::Type(name, _) => name,
        }
    }
}

impl fmt::Debug for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ScalarMode {
    /// Whether live satisfies desired. A value that the mode cannot read never does.
    pub fn accepts(self, desired: &Value, live: &Value) -> bool {
        let quantities = || Quantity::from_json(desired).zip(Quantity::from_json(live));
        let texts = desired.as_str().zip(live.as_str());
        let documents = |read: fn(&str) -> Option<Value>| {
            texts.and_then(|(a, b)| read(a).zip(read(b))).is_some_and(|(a, b)| json::same(&a, &b))
        };
        match self {
            Self::Quantity => quantities().is_some_and(|(desired, live)| live == desired),
            Self::AtLeast => quantities().is_some_and(|(desired, live)| live >= desired),
            Self::Duration => {
                documents(|text| Some(duration::nanoseconds(text)?.to_string().into()))
            }
            Self::Json => documents(|text| serde_json::from_str(text).ok()),
            Self::Yaml => documents(yaml_documents),
            Self::Image => texts.is_some_and(|(desired, live)| image::serves(live, desired)),
            Self::Ini => texts.is_some_and(|(desired, live)| crate::ini::same(desired, live)),
            Self::CommaSet => texts.is_some_and(|(a, b)| comma_set(a) == comma_set(b)),
            Self::JsonUnordered => {
                documents(|text| Some(Self::JsonUnordered.meaning(text)?.into()))
            }
        }
    }

    /// One text for all that this mode takes for the same. `None` if the mode cannot read the
    /// text, or is no equality. Checksums are made of it, so it must never change.
    pub fn meaning(self, text: &str) -> Option<String> {
        let document = || serde_json::from_str::<Value>(text).ok();
        Some(match self {
            Self::Quantity => Quantity::parse(text)?.to_string(),
            Self::Duration => duration::nanoseconds(text)?.to_string(),
            Self::Json => plain_text(&document()?, Order::Kept),
            Self::JsonUnordered => plain_text(&document()?, Order::Sorted),
            Self::Yaml => plain_text(&yaml_documents(text)?, Order::Kept),
            Self::Ini => crate::ini::meaning(text)?,
            Self::CommaSet => serde_json::to_string(&comma_set(text)).ok()?,
            Self::AtLeast | Self::Image => return None,
        })
    }
}

fn yaml_documents(text: &str) -> Option<Value> {
    Some(yaml::parse(text).ok()?.into_iter().map(yaml::Document::into_value).collect())
}

/// The leading `--flag`, if there is one, and the items after it, sorted.
fn comma_set(text: &str) -> (Option<&str>, Vec<&str>) {
    let is_flag = |flag: &str| flag.starts_with("--") && !flag.contains(',');
    let (flag, list) = match text.split_once('=') {
        Some((flag, list)) if is_flag(flag) => (Some(flag), list),
        _ => (None, text),
    };
    let mut items: Vec<&str> = list.split(',').map(str::trim).collect();
    items.sort_unstable();
    (flag, items)
}

/// What becomes of the order of a document's arrays.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    Kept,
    Sorted,
}

/// One text for all the spellings of a document.
fn plain_text(value: &Value, arrays: Order) -> String {
    let joined = |mut parts: Vec<String>, order| {
        if order == Order::Sorted {
            parts.sort_unstable();
        }
        parts.join(",")
    };
    match value {
        Value::Array(items) => {
            let items = items.iter().map(|item| plain_text(item, arrays));
            format!("[{}]", joined(items.collect(), arrays))
        }
        Value::Object(fields) => {
            let field = |(key, value): (&String, _)| {
                format!("{}:{}", Value::from(key.as_str()), plain_text(value, arrays))
            };
            format!("{{{}}}", joined(fields.iter().map(field).collect(), Order::Sorted))
        }
        Value::Number(_) => json::scalar_text(value).unwrap_or_default().into_owned(),
        _ => value.to_string(),
    }
}

/// Whether two values are the same once every field that holds a zero is left out.
pub(super) fn same_without_zeros(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_without_zeros(a, b))
        }
        (Value::Object(fields), other) | (other, Value::Object(fields)) => {
            let added = other.as_object().into_iter().flatten();
            (other.is_object() || json::is_zero(other))
                && fields.iter().all(|(key, value)| same_without_zeros(value, &other[key]))
                && (added.filter(|(key, _)| !fields.contains_key(*key)))
                    .all(|(_, value)| same_without_zeros(value, &json::NULL))
        }
        _ => json::same(a, b) || (json::is_zero(a) && json::is_zero(b)),
    }
}
