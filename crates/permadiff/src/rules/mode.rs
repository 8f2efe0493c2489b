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
}

const NAMED: [Mode; 9] = [
    Mode::List(ListMode::Ordered),
    Mode::List(ListMode::Unordered),
    Mode::List(ListMode::Superset),
    Mode::Scalar(ScalarMode::Quantity),
    Mode::Scalar(ScalarMode::AtLeast),
    Mode::Scalar(ScalarMode::Duration),
    Mode::Scalar(ScalarMode::Json),
    Mode::Scalar(ScalarMode::Yaml),
    Mode::Scalar(ScalarMode::Image),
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
            Self::Yaml => documents(|text| {
                Some(yaml::parse(text).ok()?.into_iter().map(yaml::Document::into_value).collect())
            }),
            Self::Image => texts.is_some_and(|(desired, live)| image::serves(live, desired)),
        }
    }
}
