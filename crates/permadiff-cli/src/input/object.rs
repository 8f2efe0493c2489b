//! One Kubernetes object from a file.

use std::fmt;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;

/// An object with its identity and place.
///
/// It is kept as JSON text, which takes a tenth of the memory of a parsed value.
#[derive(Clone)]
pub struct Object {
    pub id: Id,
    pub origin: Origin,
    json: Box<str>,
    /// The value that the text was made from, until its first use.
    parsed: Option<Arc<Mutex<Option<Value>>>>,
}

/// What names an object.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Id {
    pub api_version: String,
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
}

/// Where an object starts. It displays as `file:line`.
#[derive(Clone, Debug)]
pub struct Origin {
    pub file: Arc<str>,
    pub line: usize,
}

/// What is wrong with an object's identity: a JSON pointer and the cause.
pub(super) type IdError = (&'static str, String);

impl Object {
    pub(super) fn new(value: &Value, origin: Origin) -> Result<Self, IdError> {
        Ok(Self { id: Id::of(value)?, origin, json: value.to_string().into(), parsed: None })
    }

    /// Keeps the value, so that the first call of [`Self::value`] need not parse it again.
    pub(super) fn keep_parsed(&mut self, value: Value) {
        self.parsed = Some(Arc::new(Mutex::new(Some(value))));
    }

    /// The content, in the namespace that `id` now names.
    pub fn value(&self) -> Result<Value> {
        let mut value = match self.parsed.as_ref().and_then(|kept| kept.lock().ok()?.take()) {
            Some(value) => value,
            None => serde_json::from_str(&self.json).with_context(|| self.to_string())?,
        };
        if let Some(metadata) = value.get_mut("metadata").and_then(Value::as_object_mut) {
            match &self.id.namespace {
                Some(namespace) => {
                    metadata.insert("namespace".to_owned(), namespace.as_str().into())
                }
                None => metadata.remove("namespace"),
            };
        }
        Ok(value)
    }

    pub(super) fn size(&self) -> usize {
        self.json.len()
    }

    pub(super) fn has_content_of(&self, other: &Self) -> bool {
        self.json == other.json
    }
}

impl Id {
    fn of(object: &Value) -> Result<Self, IdError> {
        if !object.is_object() {
            return Err((
                "",
                "expected a Kubernetes object, with apiVersion, kind and metadata".to_owned(),
            ));
        }
        let kind = required(object, "/kind", "the object")?;
        if !is_made_of(&kind, "-") {
            return Err(("/kind", "kind may hold only ASCII letters, digits and -".to_owned()));
        }
        let api_version = required(object, "/apiVersion", &format!("the {kind}"))?;
        if !is_made_of(&api_version, "-./") || api_version.split('/').count() > 2 {
            return Err(("/apiVersion", "apiVersion must look like v1 or apps/v1".to_owned()));
        }
        if object.pointer("/metadata/generateName").is_some()
            && text(object, "/metadata/name")?.is_none()
        {
            return Err((
                "/metadata/generateName",
                format!(
                    "the {kind} has a generateName but no name, so no live object can match it"
                ),
            ));
        }
        let name = required(object, "/metadata/name", &format!("the {kind}"))?;
        let mut id =
            Self { api_version, kind, namespace: text(object, "/metadata/namespace")?, name };
        // Charts often put a namespace on everything. The server drops it here.
        if id.is_cluster_scoped() {
            id.namespace = None;
        }
        Ok(id)
    }

    /// Whether this is a built-in kind without namespaces.
    pub fn is_cluster_scoped(&self) -> bool {
        permadiff::is_namespaced(&self.api_version, &self.kind) == Some(false)
    }

    /// Whether the group is one that only Kubernetes can define, and has no such kind.
    pub fn is_impossible_kind(&self) -> bool {
        !self.group().contains('.')
            && permadiff::is_namespaced(&self.api_version, &self.kind).is_none()
    }

    pub fn is_secret(&self) -> bool {
        permadiff::object::is_secret(&self.api_version, &self.kind)
    }

    pub fn is_namespace(&self) -> bool {
        self.kind == "Namespace" && self.group().is_empty()
    }

    pub fn is_crd(&self) -> bool {
        self.kind == "CustomResourceDefinition" && self.group() == "apiextensions.k8s.io"
    }

    /// The API group; empty for the core group.
    pub fn group(&self) -> &str {
        permadiff::object::group(&self.api_version)
    }
}

fn is_made_of(text: &str, punctuation: &str) -> bool {
    text.chars()
        .all(|character| character.is_ascii_alphanumeric() || punctuation.contains(character))
}

fn required(object: &Value, pointer: &'static str, subject: &str) -> Result<String, IdError> {
    text(object, pointer)?.ok_or_else(|| {
        let hint = misspelling(object, pointer)
            .map(|(typed, key)| format!("; is {typed:?} meant to be {key:?}?"));
        (pointer, format!("{subject} has no {}{}", dotted(pointer), hint.unwrap_or_default()))
    })
}

fn text(object: &Value, pointer: &'static str) -> Result<Option<String>, IdError> {
    match object.pointer(pointer) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text.clone()).filter(|text| !text.is_empty())),
        Some(Value::Bool(_) | Value::Number(_)) => Err((
            pointer,
            format!("{} is read as a number or boolean; put it in quotes", dotted(pointer)),
        )),
        Some(_) => Err((pointer, format!("{} must be a string", dotted(pointer)))),
    }
}

/// Where the pointer leads to a missing key: a key that looks like a typo for it, and the missing key.
fn misspelling<'a>(mut value: &'a Value, pointer: &'static str) -> Option<(&'a str, &'static str)> {
    for key in pointer.split('/').skip(1) {
        let Some(child) = value.get(key) else {
            let is_near = |typed: &&String| {
                typed.len() < 20
                    && strsim::osa_distance(&typed.to_lowercase(), &key.to_lowercase()) <= 1
            };
            return Some((value.as_object()?.keys().find(is_near)?, key));
        };
        value = child;
    }
    None
}

fn dotted(pointer: &str) -> String {
    pointer[1..].replace('/', ".")
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// How a message about the object begins.
impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.origin, self.id)
    }
}
