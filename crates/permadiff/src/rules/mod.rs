//! Rules: what a user says about differences that the engine cannot judge alone.

mod builder;
pub(crate) mod cursor;
mod index;
mod matching;
pub(crate) mod mode;
mod parse;
mod print;

use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use crate::annotations::RULES;
use crate::identity::Identity;
use crate::path::glob;
use crate::{Error, Path, json};
pub use builder::RuleBuilder;
use index::{RuleIndex, Verb};
pub use matching::{MatchingRules, RulePath};
use mode::Mode;
use parse::Dialect;

/// The rules of one or more rule files.
///
/// They are indexed once and cheap to clone. They display as a rule file.
///
/// ```
/// let rules = permadiff::Rules::parse(
///     r#"
/// apiVersion: permadiff/v1
/// kind: Rules
/// rules:
/// - match: {kind: StatefulSet}
///   compare: {"spec.template.spec.containers[*].image": image}
///   reason: A webhook sends pulls through a mirror.
/// "#,
///     "rules.yaml",
/// )?;
/// let comparer = permadiff::Comparer::new().rules(rules);
/// # Ok::<(), permadiff::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Rules(Vec<Arc<RuleIndex>>);

impl Rules {
    /// Reads a rule file in YAML or JSON. `source` names it in errors and reports.
    ///
    /// # Errors
    /// Gives the line and cause of the first fault, with a suggestion for a misspelt name.
    pub fn parse(text: &str, source: &str) -> Result<Self, Error> {
        parse::rules(text, source, Dialect::File)
    }

    pub(crate) fn of_profile(name: &str, text: &str) -> Result<Self, Error> {
        parse::rules(text, &format!("profile {name}"), Dialect::Profile)
    }

    pub(crate) fn of_annotation(desired: &Value) -> Result<Self, Error> {
        json::annotation(desired, RULES).map_or(Ok(Self::default()), |text| {
            parse::rules(text, &format!("annotation {RULES}"), Dialect::Annotation)
        })
    }

    fn indexed(rules: Vec<Rule>) -> Self {
        Self(Vec::from_iter((!rules.is_empty()).then(|| Arc::new(RuleIndex::new(rules)))))
    }

    /// The rules, in the order in which they were read.
    pub fn iter(&self) -> impl Iterator<Item = &Rule> {
        self.0.iter().flat_map(|index| &index.rules)
    }

    /// Adds more rules. Where two give one path a `compare` mode, the later wins.
    pub fn extend(&mut self, more: Rules) {
        self.0.extend(more.0);
    }
}

impl fmt::Debug for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// One entry of a rule file.
#[derive(Debug)]
pub struct Rule {
    note: RuleNote,
    comment: Option<String>,
    target: Target,
    ignore: Vec<Path>,
    compare: Vec<(Path, Mode)>,
    enforce: Vec<Path>,
    /// Values that a platform adds. Only built-in profiles have them.
    injected: Vec<(Path, Vec<Value>)>,
    ignore_managers: Vec<String>,
    revert_managers: Vec<String>,
}

/// The globs under `match`.
#[doc(hidden)]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Target {
    pub group: Option<String>,
    pub kind: Option<String>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub labels: Vec<(String, String)>,
}

/// What a glob under `match` is held against.
#[derive(PartialEq)]
enum Attribute {
    Group,
    Kind,
    Namespace,
    Name,
    Label(String),
}

impl Target {
    fn globs(&self) -> impl Iterator<Item = (Attribute, &String)> {
        let identity = [
            (Attribute::Group, &self.group),
            (Attribute::Kind, &self.kind),
            (Attribute::Namespace, &self.namespace),
            (Attribute::Name, &self.name),
        ];
        (identity.into_iter().filter_map(|(attribute, glob)| Some((attribute, glob.as_ref()?))))
            .chain(self.labels.iter().map(|(key, glob)| (Attribute::Label(key.clone()), glob)))
    }

    fn selects(&self, identity: Identity<'_>, sides: &[&Value]) -> bool {
        self.globs().all(|(attribute, glob)| {
            attribute.of(identity, sides).is_some_and(|text| glob::matches(glob, text))
        })
    }
}

impl Attribute {
    /// A label counts from the first of `sides` that has it.
    fn of<'a>(&self, identity: Identity<'a>, sides: &[&'a Value]) -> Option<&'a str> {
        match self {
            Self::Group => Some(identity.group()),
            Self::Kind => Some(identity.kind),
            Self::Namespace => Some(identity.namespace.unwrap_or_default()),
            Self::Name => Some(identity.name),
            Self::Label(key) => {
                sides.iter().find_map(|side| side["metadata"]["labels"][key].as_str())
            }
        }
    }
}

impl Rule {
    fn empty() -> Self {
        Self {
            note: RuleNote { reason: None, source: String::new(), line: 0, index: 0 },
            comment: None,
            target: Target::default(),
            ignore: Vec::new(),
            compare: Vec::new(),
            enforce: Vec::new(),
            injected: Vec::new(),
            ignore_managers: Vec::new(),
            revert_managers: Vec::new(),
        }
    }

    /// Whether the rule's `match` selects this object.
    pub fn matches(&self, object: &Value) -> bool {
        Identity::of(object, &json::NULL)
            .is_ok_and(|identity| self.target.selects(identity, &[object]))
    }

    fn path(&self, verb: Verb, position: usize) -> Option<&Path> {
        match verb {
            Verb::Ignore => self.ignore.get(position),
            Verb::Enforce => self.enforce.get(position),
            Verb::Compare => self.compare.get(position).map(|(path, _)| path),
            Verb::Injected => self.injected.get(position).map(|(path, _)| path),
        }
    }

    /// The glob for the API group. The core group is the empty text.
    pub fn group(&self) -> Option<&str> {
        self.target.group.as_deref()
    }

    /// The glob for the kind.
    pub fn kind(&self) -> Option<&str> {
        self.target.kind.as_deref()
    }

    /// The glob for the namespace.
    pub fn namespace(&self) -> Option<&str> {
        self.target.namespace.as_deref()
    }

    /// The glob for the name.
    pub fn name(&self) -> Option<&str> {
        self.target.name.as_deref()
    }

    /// The labels that an object must have, each with a glob for its value.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.target.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The paths that are never compared.
    pub fn ignore(&self) -> &[Path] {
        &self.ignore
    }

    /// The paths that have a `compare` mode, each with the mode's name.
    pub fn compare(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.compare.iter().map(|(path, mode)| (path, mode.name()))
    }

    /// The paths under which whatever only live has is a change.
    pub fn enforce(&self) -> &[Path] {
        &self.enforce
    }

    /// Globs for the field managers whose values win.
    pub fn ignore_managers(&self) -> &[String] {
        &self.ignore_managers
    }

    /// Globs for the field managers whose additions are changes.
    pub fn revert_managers(&self) -> &[String] {
        &self.revert_managers
    }

    /// The rule's reason and where it was written.
    pub fn note(&self) -> &RuleNote {
        &self.note
    }
}

/// Names the rule that decided a difference.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct RuleNote {
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    source: String,
    line: usize,
    index: usize,
}

impl RuleNote {
    /// The rule's `reason`.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// The file, annotation or profile that holds the rule.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The line on which the rule starts, counted from 1. It is 0 for a rule that was built in code.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The rule's position in its source, counted from 0.
    pub fn index(&self) -> usize {
        self.index
    }
}
