//! Turns the ignore rules of other tools into permadiff's.
//!
//! A part that cannot be translated is left out and named, so that the rules never hide more than
//! their source. The one exception, Flux's `version`, gets a warning too.

mod argocd;
mod flux;
mod jq;
mod pattern;
mod review;

use std::fmt::Display;

use jsonptr::Pointer;
use permadiff::yaml::Document;
use permadiff::{Error, Path, RuleBuilder, Rules, Segment, Target};
use serde_json::Value;

use crate::Pair;

/// Maps whose keys may be numbers, as in a ConfigMap of TCP ports.
const MAPS: [&str; 7] =
    ["data", "binaryData", "stringData", "labels", "annotations", "matchLabels", "nodeSelector"];

/// A tool whose settings can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// The `ignoreDifferences` of an Application, an ApplicationSet or the ConfigMap `argocd-cm`.
    ArgoCd,
    /// The `driftDetection.ignore` of a HelmRelease, or the `ignore` of a Kustomization.
    Flux,
}

/// Collects another tool's ignore rules.
///
/// ```
/// use permadiff_rules::{Import, Origin};
///
/// let application = "spec: {ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec/replicas]}]}";
/// let mut import = Import::new(Origin::ArgoCd);
/// import.add("shop.yaml", &permadiff::yaml::parse(application).unwrap()[0]);
/// assert!(import.rules().to_string().contains("- spec.replicas"));
/// ```
#[derive(Debug)]
pub struct Import {
    origin: Origin,
    drafts: Vec<Draft>,
    entries: usize,
    warnings: Vec<String>,
}

/// One rule to be written.
#[derive(Clone, Debug, Default)]
struct Draft {
    /// The `file:line` of the entry that it comes from.
    source: String,
    target: Target,
    paths: Vec<Path>,
    managers: Vec<String>,
    remarks: Vec<String>,
}

impl Import {
    /// An import without rules.
    pub fn new(origin: Origin) -> Self {
        Self { origin, drafts: Vec::new(), entries: 0, warnings: Vec::new() }
    }

    /// Reads the rules in one document of `file`, which may be a list of objects.
    pub fn add(&mut self, file: &str, document: &Document) {
        let count = document.value()["items"].as_array().map_or(0, Vec::len);
        let objects = (0..count).map(|index| format!("/items/{index}"));
        for at in objects.chain([String::new()]) {
            let Some(object) = document.value().pointer(&at) else { continue };
            let place =
                |pointer: &str| format!("{file}:{}", document.line_of(&format!("{at}{pointer}")));
            match self.origin {
                Origin::ArgoCd => argocd::read(self, object, &place),
                Origin::Flux => flux::read(self, object, &place),
            }
        }
    }

    /// Whether no entry was found, not even one that had to be left out.
    pub fn is_empty(&self) -> bool {
        self.entries == 0
    }

    /// Says which rules are wider than these objects need, in the warnings and in the rules'
    /// comments. The pairs must have been compared without the imported rules.
    ///
    /// # Errors
    /// As for [`Pair::new`].
    pub fn review(&mut self, pairs: &[Pair]) -> Result<(), Error> {
        let learned = review::learn(pairs)?;
        for draft in &mut self.drafts {
            draft.remarks = review::remarks(draft, pairs, &learned)?;
            self.warnings.extend(draft.remarks.iter().map(|it| format!("{}: {it}", draft.source)));
        }
        Ok(())
    }

    /// What was left out, and what [`review`](Self::review) found.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The rules so far.
    pub fn rules(&self) -> Rules {
        let tool = if self.origin == Origin::ArgoCd { "Argo CD" } else { "Flux" };
        let finish = |draft: &Draft| {
            let rule = draft.builder().reason(format!("{tool} ignores it, at {}.", draft.source));
            if draft.remarks.is_empty() {
                rule
            } else {
                rule.comment(draft.remarks.join(". ") + ".")
            }
        };
        Rules::new("import", self.drafts.iter().map(finish))
    }

    /// The draft for one target of the entry at `source`.
    fn draft(&mut self, source: &str, target: Target) -> &mut Draft {
        let found = self.drafts.iter().rposition(|it| it.source == source && it.target == target);
        let at = found.unwrap_or_else(|| {
            self.drafts.push(Draft { source: source.to_owned(), target, ..Draft::default() });
            self.drafts.len() - 1
        });
        &mut self.drafts[at]
    }

    fn left_out(&mut self, source: &str, what: impl Display, why: impl Display) {
        self.warnings.push(format!("{source}: {what} is left out: {why}"));
    }

    /// The texts under one key of an entry.
    fn texts<'v>(&mut self, source: &str, entry: &'v Value, key: &str) -> Vec<&'v str> {
        let items = entry[key].as_array().map_or(&[][..], Vec::as_slice);
        let texts: Vec<&str> = items.iter().filter_map(Value::as_str).collect();
        if texts.len() < items.len() || !(entry[key].is_array() || entry[key].is_null()) {
            self.left_out(source, format_args!("some of `{key}`"), "expected a list of texts");
        }
        texts
    }
}

impl Draft {
    fn builder(&self) -> RuleBuilder {
        let rule = RuleBuilder::matching(self.target.clone());
        let rule = self.paths.iter().cloned().fold(rule, RuleBuilder::ignore);
        self.managers.iter().fold(rule, RuleBuilder::ignore_manager)
    }
}

/// The entries of the list at `pointer`, each with its `file:line`.
fn entries<'v>(
    object: &'v Value,
    pointer: &str,
    place: &dyn Fn(&str) -> String,
) -> Vec<(String, &'v Value)> {
    let list = object.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
    list.enumerate().map(|(index, entry)| (place(&format!("{pointer}/{index}")), entry)).collect()
}

/// A pointer does not say whether a number is a position or a key.
fn path_of_pointer(pointer: &str) -> Result<Path, &'static str> {
    let pointer = Pointer::parse(pointer).map_err(|_| "it is no JSON pointer")?;
    let mut segments: Vec<Segment> = Vec::new();
    for key in pointer.tokens().map(|token| token.decoded().into_owned()) {
        let is_in_map = segments.last().is_none_or(is_map);
        let index = key.parse().ok().filter(|it: &usize| !is_in_map && it.to_string() == key);
        if key == "*" {
            return Err("a JSON pointer has no wildcards, so it never had any effect");
        }
        segments.push(index.map_or(Segment::Field(key.into()), Segment::Index));
    }
    if segments.is_empty() {
        segments.push(Segment::AnyDepth);
    }
    Ok(segments.into_iter().collect())
}

fn is_map(segment: &Segment) -> bool {
    matches!(segment, Segment::Field(name) if MAPS.contains(&&**name))
}
