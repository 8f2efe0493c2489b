//! Finds the objects in one text.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use jsonptr::Pointer;
use permadiff::Comparer;
use permadiff::yaml::{self, Document};
use serde_json::Value;

use super::mistakes::{common_mistake, syntax_error};
use super::object::{Object, Origin};
use crate::print;

const MAX_OBJECTS: usize = 100_000;
const MAX_BYTES_KEPT_PARSED: usize = 64 << 10;

/// The objects that one flag brings, within the limits on their number and total size.
#[derive(Default)]
pub(super) struct Collector {
    pub objects: Vec<Object>,
    count: usize,
    bytes: usize,
    /// Checks the types of each object's values, if set.
    type_checker: Option<Comparer>,
}

/// How a file came to be read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    NamedFile,
    /// Folders also hold files that are no manifests.
    Folder,
}

struct Manifest<'a> {
    collector: &'a mut Collector,
    file: Arc<str>,
    text: &'a str,
    source: Source,
    /// The API leaves `apiVersion` and `kind` out of a list's items. They wait here, as JSON, for the list's own.
    untyped: Vec<(Origin, String)>,
}

impl Collector {
    pub fn checking_types() -> Self {
        Self { type_checker: Some(Comparer::new()), ..Self::default() }
    }

    fn check_types(&self, object: &Value) -> Result<(), permadiff::ValueError> {
        self.type_checker.as_ref().map_or(Ok(()), |comparer| comparer.check_types(object))
    }

    pub fn read(&mut self, file: &str, text: &str, source: Source) -> Result<()> {
        let mut manifest =
            Manifest { collector: self, file: file.into(), text, source, untyped: Vec::new() };
        let mut outcome = Ok(());
        let parsed = yaml::for_each_object(text, |document| {
            if outcome.is_ok() {
                outcome = manifest.document(document);
            }
        });
        outcome?;
        parsed.map_err(|error| syntax_error(file, text, &error))?;
        manifest.type_list_items(&Value::Null, 0)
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
            let key = Pointer::parse(pointer)?.last().map(|key| key.decoded().into_owned());
            if matches!(pointer.as_str(), "/apiVersion" | "/kind") && repeats_metadata(&document) {
                bail!(
                    "{}:{line}: a second object starts here; put a line with --- before it",
                    self.file
                );
            }
            print::warning(format_args!(
                "{}:{line}: the key {:?} is repeated; as in kubectl, the last one counts",
                self.file,
                key.unwrap_or_default()
            ));
        }
        for (line, cause) in document.warnings() {
            print::warning(format_args!("{}:{line}: {cause}", self.file));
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
            self.type_list_items(value, document.line())?;
            return items.iter().enumerate().try_for_each(|(index, item)| {
                self.value(item, document, &format!("{pointer}{key}/{index}"))
            });
        }
        let origin = Origin { file: Arc::clone(&self.file), line: document.line_of(pointer) };
        if value.is_null() || is_helm_pull_message(value) {
            return Ok(());
        }
        if let Some(what) = describe_non_manifest(value, self.source) {
            match self.source {
                Source::NamedFile => bail!("{origin}: this is {what}"),
                Source::Folder => print::warning(format_args!("{origin}: skipped {what}")),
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
            let (line, cause) = common_mistake(self.text, line).unwrap_or((line, &cause));
            anyhow!("{}:{line}: {cause}", self.file)
        })?;
        self.collector.check_types(value).map_err(|error| {
            let line = document.line_of(&format!("{pointer}{}", error.pointer()));
            anyhow!("{}:{line}: {}: {error}", self.file, object.id)
        })?;
        if object.id.is_secret() {
            self.warn_of_missing_values(value, document, pointer);
        }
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

    /// Gives the untyped items the type of their list, which starts on `line`. Untyped objects
    /// from before that line belong to no list, and are an error.
    fn type_list_items(&mut self, list: &Value, line: usize) -> Result<()> {
        let kind = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List"));
        for (origin, json) in std::mem::take(&mut self.untyped) {
            let mut item: Value = serde_json::from_str(&json)?;
            if origin.line >= line {
                item["apiVersion"] = list["apiVersion"].clone();
                item["kind"] = kind.into();
            }
            let object = Object::new(&item, origin.clone())
                .map_err(|(_, cause)| anyhow!("{origin}: {cause}"))?;
            self.collector.check_types(&item).map_err(|error| anyhow!("{object}: {error}"))?;
            self.collector.objects.push(object);
        }
        Ok(())
    }

    /// A password that starts with `#` is a comment, and one that reads `null` is no value either.
    fn warn_of_missing_values(&self, secret: &Value, document: &Document, pointer: &str) {
        for field in ["data", "stringData"] {
            let entries = secret[field].as_object().into_iter().flatten();
            for (key, _) in entries.filter(|(_, value)| value.is_null()) {
                let place = jsonptr::PointerBuf::from_tokens([field, key]);
                print::warning(format_args!(
                    "{}:{}: the key {key:?} has no value; put quotes around one that starts with # or reads null",
                    self.file,
                    document.line_of(&format!("{pointer}{place}"))
                ));
            }
        }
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
fn is_helm_pull_message(value: &Value) -> bool {
    value
        .as_object()
        .is_some_and(|entries| entries.keys().all(|key| key == "Pulled" || key == "Digest"))
}

/// Describes a document that often lies among manifests, but is none.
fn describe_non_manifest(value: &Value, source: Source) -> Option<&'static str> {
    let api_version = value["apiVersion"].as_str().unwrap_or_default();
    if api_version.starts_with("kustomize.config.k8s.io/") {
        Some("a kustomization; to compare its result, pipe `kubectl kustomize` into `-f -`")
    } else if api_version.starts_with("permadiff/") {
        Some("a rule file; pass it with --rules")
    } else if source == Source::Folder
        && ["apiVersion", "kind", "metadata"].iter().all(|key| value.get(key).is_none())
    {
        Some("a document that is no Kubernetes object")
    } else {
        None
    }
}
