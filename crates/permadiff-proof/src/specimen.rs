//! Valid objects of every kind, from the files under `specimens/`.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::json;

const FILES: &[&str] = &[
    include_str!("../specimens/workloads.yaml"),
    include_str!("../specimens/networking.yaml"),
    include_str!("../specimens/storage.yaml"),
    include_str!("../specimens/configuration.yaml"),
    include_str!("../specimens/access.yaml"),
    include_str!("../specimens/devices.yaml"),
];

/// New values by JSON pointer; null removes.
type Edit = Map<String, Value>;

/// An object, with edits that an update is known to refuse or allow.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Specimen {
    /// The object as a writer sends it.
    pub object: Value,
    /// What a controller would have reported, where that decides what may change.
    #[serde(default)]
    pub status: Value,
    /// Whether it needs an API or a feature gate that is off by default.
    #[serde(default)]
    pub gated: bool,
    #[serde(default)]
    refused: Vec<Edit>,
    #[serde(default)]
    allowed: Vec<Edit>,
}

impl Specimen {
    /// Every specimen, each with a name of its own.
    pub fn all() -> Result<Vec<Self>> {
        let documents = FILES.iter().map(|file| documents(file)).collect::<Result<Vec<_>>>()?;
        let named = documents.into_iter().flatten().enumerate().map(|(index, mut document)| {
            let name = &mut document["object"]["metadata"]["name"];
            if name.is_null() {
                *name = "{name}".into();
            }
            json::replace_text(&mut document, "{name}", &format!("specimen-{index}"));
            serde_json::from_value(document).with_context(|| format!("specimen {index}"))
        });
        named.collect()
    }

    /// The object after each edit, and whether an update refuses that edit.
    pub fn edited(&self) -> impl Iterator<Item = (Value, bool)> {
        let refused = self.refused.iter().map(|edit| (edit, true));
        refused.chain(self.allowed.iter().map(|edit| (edit, false))).map(|(edit, refused)| {
            let mut object = self.object.clone();
            edit.iter().for_each(|(pointer, value)| json::set(&mut object, pointer, value.clone()));
            (object, refused)
        })
    }

    /// The object and each edited version of it.
    pub fn versions(&self) -> impl Iterator<Item = Value> {
        std::iter::once(self.object.clone()).chain(self.edited().map(|(object, _)| object))
    }

    /// The object with each of its fields and items left out in turn.
    pub fn reduced(&self, openapi: &crate::OpenApi) -> Vec<Value> {
        let places = openapi.places(&self.object);
        places.iter().skip(1).map(|place| json::without(&self.object, &place.pointer)).collect()
    }
}

pub(crate) fn documents(text: &str) -> Result<Vec<Value>> {
    Ok(permadiff::yaml::parse(text)?.into_iter().map(|document| document.into_value()).collect())
}
