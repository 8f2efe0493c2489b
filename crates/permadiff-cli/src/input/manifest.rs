//! Finds the objects in one text.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use permadiff::yaml::{self, Document};
use serde_json::Value;

use super::object::{Object, Origin};
use super::slips;
use crate::print;

const MAX_OBJECTS: usize = 100_000;
const MAX_BYTES_KEPT_PARSED: usize = 64 << 10;

/// The objects that one flag brings, within the limits on their number and total size.
#[derive(Default)]
pub(super) struct Collector {
    pub objects: Vec<Object>,
    count: usize,
    bytes: usize,
}

/// How a file came to be read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Chosen {
    ByName,
    /// Folders also hold files that are no manifests.
    ByFolder,
}

struct Manifest<'a> {
    collector: &'a mut Collector,
    file: Arc<str>,
    text: &'a str,
    chosen: Chosen,
    /// The API leaves `apiVersion` and `kind` out of a list's items. They wait here, as JSON, for the list's own.
    untyped: Vec<(Origin, String)>,
}

impl Collector {
    pub fn read(&mut self, file: &str, text: &str, chosen: Chosen) -> Result<()> {
        let mut manifest =
            Manifest { collector: self, file: file.into(), text, chosen, untyped: Vec::new() };
        let mut outcome = Ok(());
        let parsed = yaml::for_each_object(text, |document| {
            if outcome.is_ok() {
                outcome = manifest.document(document);
            }
        });
        outcome?;
        parsed.map_err(|error| syntax_error(file, text, &error))?;
        manifest.settle_untyped(&Value::Null, 0)
    }

    fn count(&mut self, origin: &Origin, bytes: usize) -> Result<()> {
        self.count += 1;
        self.bytes += bytes;
        if self.count > MAX_OBJECTS || self.bytes > yaml::MAX_BYTES {
            let mebibytes = yaml::MAX_BYTES >> 20;
            bail!(
                "{origin}: more than the limit of {MAX_OBJECTS} objects or {mebibytes} MiB on one side; split the input"
            );
        }
        Ok(())
    }
}

impl Manifest<'_> {
    fn document(&mut self, document: Document) -> Result<()> {
        for (pointer, line) in document.duplicate_keys() {
            let key = pointer
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .replace("~1", "/")
                .replace("~0", "~");
            if matches!(pointer.as_str(), "/apiVersion" | "/kind") && repeats_metadata(&document) {
                bail!(
                    "{}:{line}: a second object starts here; put a line with --- before it",
                    self.file
                );
            }
            print::warning(format_args!(
                "{}:{line}: the key {key:?} is repeated; as in kubectl, the last one counts",
                self.file
            ));
        }
        let is_first = self.collector.objects.is_empty() && list_items(document.value()).is_none();
        self.value(document.value(), &document, "")?;
        // Many runs compare one small pair, where parsing each side again would take a tenth of the time.
        if let [object] = &mut self.collector.objects[..]
            && is_first
            && object.size() <= MAX_BYTES_KEPT_PARSED
        {
            object.keep_parsed(document.into_value());
        }
        Ok(())
    }

    /// Takes an object, or the objects in a list.
    fn value(&mut self, value: &Value, document: &Document, pointer: &str) -> Result<()> {
        if let Some((items, key)) = list_items(value) {
            self.settle_untyped(value, document.line())?;
            return items.iter().enumerate().try_for_each(|(index, item)| {
                self.value(item, document, &format!("{pointer}{key}/{index}"))
            });
        }
        let origin = Origin { file: Arc::clone(&self.file), line: document.line_of(pointer) };
        if value.is_null() || is_helm_chatter(value) {
            return Ok(());
        }
        if let Some(what) = other_file(value, self.chosen) {
            match self.chosen {
                Chosen::ByName => bail!("{origin}: this is {what}"),
                Chosen::ByFolder => print::warning(format_args!("{origin}: skipped {what}")),
            }
            return Ok(());
        }
        if value["metadata"]["name"].is_string()
            && value["kind"].is_null()
            && value["apiVersion"].is_null()
        {
            let json = value.to_string();
            self.collector.count(&origin, json.len())?;
            self.untyped.push((origin, json));
            return Ok(());
        }
        let object = Object::new(value, origin).map_err(|(field, cause)| {
            let line = document.line_of(&format!("{pointer}{field}"));
            let (line, cause) = slips::behind_fault(self.text, line).unwrap_or((line, &cause));
            anyhow!("{}:{line}: {cause}", self.file)
        })?;
        if [&object.id.name]
            .into_iter()
            .chain(&object.id.namespace)
            .any(|name| name.contains("{{") || name.contains("${"))
        {
            // No error, since the server takes such names for some kinds, as for roles.
            print::warning(format_args!(
                "{object} has a name that looks like an unrendered template"
            ));
        }
        self.collector.count(&object.origin, object.size())?;
        self.collector.objects.push(object);
        Ok(())
    }

    /// Gives waiting items the type of the list that starts on `line`. Any others stay without, and fail.
    fn settle_untyped(&mut self, list: &Value, line: usize) -> Result<()> {
        let kind = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List"));
        for (origin, json) in std::mem::take(&mut self.untyped) {
            let mut item: Value = serde_json::from_str(&json)?;
            if origin.line >= line {
                item["apiVersion"] = list["apiVersion"].clone();
                item["kind"] = kind.into();
            }
            let object = Object::new(&item, origin.clone())
                .map_err(|(_, cause)| anyhow!("{origin}: {cause}"))?;
            self.collector.objects.push(object);
        }
        Ok(())
    }
}

fn repeats_metadata(document: &Document) -> bool {
    document.duplicate_keys().iter().any(|(pointer, _)| pointer == "/metadata")
}

/// The items of a `List`, or of a bare array as `jq` prints it, and the pointer to them.
fn list_items(value: &Value) -> Option<(&[Value], &'static str)> {
    let is_list_kind = || value["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
    match (value, value.get("items")) {
        (Value::Array(items), _) => Some((items, "")),
        (_, Some(Value::Array(items))) => Some((items, "/items")),
        (_, Some(Value::Null)) if is_list_kind() => Some((&[], "")),
        _ => None,
    }
}

/// What Helm prints ahead of the manifests of a chart from a registry.
fn is_helm_chatter(value: &Value) -> bool {
    value
        .as_object()
        .is_some_and(|entries| entries.keys().all(|key| key == "Pulled" || key == "Digest"))
}

/// Describes a document that often lies among manifests, but is none.
fn other_file(value: &Value, chosen: Chosen) -> Option<&'static str> {
    let api_version = value["apiVersion"].as_str().unwrap_or_default();
    if api_version.starts_with("kustomize.config.k8s.io/") {
        Some("a kustomization; to compare its result, pipe `kubectl kustomize` into `-f -`")
    } else if api_version.starts_with("permadiff/") {
        Some("a rule file; pass it with --rules")
    } else if chosen == Chosen::ByFolder
        && ["apiVersion", "kind", "metadata"].iter().all(|key| value.get(key).is_none())
    {
        Some("a document that is no Kubernetes object")
    } else {
        None
    }
}

fn syntax_error(file: &str, text: &str, error: &yaml::Error) -> anyhow::Error {
    match slips::behind_fault(text, error.line()) {
        Some((line, cause)) => anyhow!("{file}:{line}: {cause}"),
        None => anyhow!("{file}:{}:{}: {error}", error.line(), error.column()),
    }
}
