//! Reads the objects of a call, and restores the `TypeMeta` that client-go leaves empty.

use serde_json::Value;

use crate::abridge;
use crate::frames::{Arguments, Result};

/// The arguments with which every operation on objects begins.
pub(crate) struct Objects {
    pub desired: Value,
    /// `None` if the caller has not looked; null if there is no live object.
    pub live: Option<Value>,
    pub previous: Option<Value>,
    /// Whether live is fit only to be compared.
    pub is_abridged: bool,
}

impl Objects {
    /// Reads the API version and kind that the Go type suggests, then the objects.
    pub fn read(arguments: &mut Arguments<'_>) -> Result<Self> {
        Self::read_with(arguments, |_| None)
    }

    /// Quicker, but live is fit only to be compared: see [`abridge`].
    pub fn read_abridged(arguments: &mut Arguments<'_>) -> Result<Self> {
        Self::read_with(arguments, |data| abridge::parse(str::from_utf8(data).ok()?))
    }

    fn read_with(
        arguments: &mut Arguments<'_>,
        shortcut: fn(&[u8]) -> Option<Value>,
    ) -> Result<Self> {
        let (go_api_version, go_kind) = (arguments.text()?, arguments.text()?);
        let mut desired = parse("desired", arguments.bytes()?)?;
        let live = arguments.bytes()?;
        let abridged = shortcut(live);
        let is_abridged = abridged.is_some();
        let mut live = if is_abridged { abridged } else { parse_optional("live", live)? };
        let mut previous =
            parse_optional("previous", arguments.bytes()?)?.filter(|object| !object.is_null());
        let mut absent = Value::Null;
        let stored = live.as_mut().unwrap_or(&mut absent);

        // A custom resource's Go type does not tell its group, but whoever wrote it did.
        let api_version = Some(&*go_api_version)
            .filter(|version| !version.is_empty())
            .or(text(&stored["metadata"]["managedFields"][0], "apiVersion"))
            .unwrap_or_default()
            .to_owned();
        for (field, suggestion) in [("apiVersion", api_version.as_str()), ("kind", &go_kind)] {
            let value =
                text(&desired, field).or(text(stored, field)).unwrap_or(suggestion).to_owned();
            fill(&mut desired, field, &value);
            fill(stored, field, &value);
            previous.iter_mut().for_each(|previous| fill(previous, field, &value));
        }
        Ok(Self { desired, live, previous, is_abridged })
    }
}

pub(crate) fn read_crd(arguments: &mut Arguments<'_>) -> Result<Value> {
    let mut crd = parse("CRD", arguments.bytes()?)?;
    fill(&mut crd, "apiVersion", "apiextensions.k8s.io/v1");
    fill(&mut crd, "kind", "CustomResourceDefinition");
    Ok(crd)
}

fn parse_optional(role: &str, data: &[u8]) -> Result<Option<Value>> {
    (!data.is_empty()).then(|| parse(role, data)).transpose()
}

/// Marshalled objects take the quick way. The rest get the command's parser, and its errors.
fn parse(role: &str, data: &[u8]) -> Result<Value> {
    let text = str::from_utf8(data).map_err(|error| format!("{role}: {error}"))?;
    if let Ok(object) = serde_json::from_str(text) {
        return Ok(object);
    }
    let documents = permadiff::yaml::parse(text)
        .map_err(|error| format!("{role}:{}: {error}", error.line()))?;
    match <[_; 1]>::try_from(documents) {
        Ok([document]) => Ok(document.into_value()),
        Err(documents) => {
            Err(format!("{role}: expected one object, found {}", documents.len()).into())
        }
    }
}

/// An object's field, unless it is absent or empty.
pub(crate) fn text<'a>(object: &'a Value, field: &str) -> Option<&'a str> {
    object[field].as_str().filter(|text| !text.is_empty())
}

fn fill(object: &mut Value, field: &str, value: &str) {
    if !value.is_empty()
        && text(object, field).is_none()
        && let Some(object) = object.as_object_mut()
    {
        object.insert(field.to_owned(), value.into());
    }
}
