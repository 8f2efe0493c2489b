//! Reads rule files, and refuses whatever could be a typing mistake.

use serde_json::{Map, Value};

use super::mode::Mode;
use super::{Rule, RuleNote, Rules, Target};
use crate::error::unknown;
use crate::yaml::{self, Document};
use crate::{Error, Path, json};

pub(super) const API_VERSION: &str = "permadiff/v1";
pub(super) const KIND: &str = "Rules";
const VERBS: [&str; 5] = ["ignore", "compare", "ignoreManagers", "revertManagers", "enforce"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    File,
    /// May leave out `apiVersion` and `kind`.
    Annotation,
    /// May use `injected`.
    Profile,
}

pub(super) fn rules(text: &str, source: &str, dialect: Dialect) -> Result<Rules, Error> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let documents = yaml::parse(text)
        .map_err(|error| Error::new(error.to_string()).at(source, error.line()))?;
    let mut rules = Vec::new();
    for document in &documents {
        if let Some((pointer, line)) = document.duplicate_keys().first() {
            let cause = format!("{pointer} is given twice, and the first would be lost");
            return Err(Error::new(cause).at(source, *line));
        }
        let root = Node { document, source, pointer: String::new(), value: document.value() };
        root.check_header(dialect)?;
        for node in root.child("rules").items("a list of rules")? {
            rules.push(node.rule(rules.len(), dialect)?);
        }
    }
    Ok(Rules::indexed(rules))
}

/// A value of the file that knows its line.
#[derive(Clone)]
struct Node<'d> {
    document: &'d Document,
    source: &'d str,
    pointer: String,
    value: &'d Value,
}

impl<'d> Node<'d> {
    fn check_header(&self, dialect: Dialect) -> Result<(), Error> {
        for (key, wanted) in [("apiVersion", API_VERSION), ("kind", KIND)] {
            let node = self.child(key);
            match node.value.as_str() {
                Some(found) if found == wanted => {}
                None if dialect == Dialect::Annotation => {}
                Some(found) if key == "apiVersion" && found.starts_with("permadiff/") => {
                    let cause = format!("this release reads {API_VERSION}, not {found}");
                    return Err(node.locate(Error::new(cause)));
                }
                _ => {
                    let cause = format!("a rule file starts with `{key}: {wanted}`");
                    return Err(node.locate(Error::new(cause)));
                }
            }
        }
        self.check_keys("key", &["apiVersion", "kind", "metadata", "rules"])
    }

    fn rule(&self, index: usize, dialect: Dialect) -> Result<Rule, Error> {
        let mut verbs = VERBS.to_vec();
        if dialect == Dialect::Profile {
            verbs.push("injected");
        }
        self.check_keys("rule key", &[&verbs[..], &["match", "reason"]].concat())?;
        if verbs.iter().all(|verb| self.value.get(verb).is_none()) {
            let cause = format!("this rule does nothing; give it one of: {}", VERBS.join(", "));
            return Err(self.locate(Error::new(cause)));
        }
        let paths =
            |verb| self.child(verb).each("a list of paths", |node| node.path(&node.text()?));
        let managers = |verb| self.child(verb).each("a list of field managers", Self::text);
        Ok(Rule {
            note: RuleNote {
                reason: self.child("reason").optional_text()?.map(|text| text.trim().to_owned()),
                source: self.source.to_owned(),
                line: self.document.line_of(&self.pointer),
                index,
            },
            comment: None,
            target: self.child("match").target()?,
            ignore: paths("ignore")?,
            enforce: paths("enforce")?,
            compare: self.child("compare").entries("a map of path: mode", |path, node| {
                let mode = Mode::named(&node.text()?).map_err(|error| node.locate(error))?;
                Ok((node.path(path)?, mode))
            })?,
            injected: self.child("injected").entries("a map of path: values", |path, node| {
                Ok((node.path(path)?, node.each("a list", |item| Ok(item.value.clone()))?))
            })?,
            ignore_managers: managers("ignoreManagers")?,
            revert_managers: managers("revertManagers")?,
        })
    }

    fn target(&self) -> Result<Target, Error> {
        self.check_keys("match key", &["group", "kind", "namespace", "name", "labels"])?;
        let group = self.child("group").optional_text()?;
        if let Some((bare, _)) = group.as_ref().and_then(|group| group.split_once('/')) {
            let cause = format!("a group has no version; write `{bare}`");
            return Err(self.child("group").locate(Error::new(cause)));
        }
        Ok(Target {
            group: group.map(|group| if group == "core" { String::new() } else { group }),
            kind: self.child("kind").optional_text()?,
            namespace: self.child("namespace").optional_text()?,
            name: self.child("name").optional_text()?,
            labels: self
                .child("labels")
                .entries("a map of labels", |key, node| Ok((key.to_owned(), node.text()?)))?,
        })
    }

    fn check_keys(&self, what: &str, known: &[&str]) -> Result<(), Error> {
        let mut keys = self.map("a map")?.into_iter().flat_map(Map::keys);
        match keys.find(|key| !known.contains(&key.as_str())) {
            Some(key) => Err(self.child(key).locate(unknown(what, key, known.iter().copied()))),
            None => Ok(()),
        }
    }

    fn path(&self, text: &str) -> Result<Path, Error> {
        text.parse().map_err(|error| self.locate(error))
    }

    /// Refuses numbers and flags: `1.10` or `no` would not come back as they were typed.
    fn text(&self) -> Result<String, Error> {
        match self.value {
            Value::String(text) => Ok(text.clone()),
            Value::Bool(_) | Value::Number(_) => Err(self.expected("text; put it in quotes")),
            _ => Err(self.expected("text")),
        }
    }

    fn optional_text(&self) -> Result<Option<String>, Error> {
        (!self.value.is_null()).then(|| self.text()).transpose()
    }

    fn map(&self, expected: &str) -> Result<Option<&'d Map<String, Value>>, Error> {
        match self.value {
            Value::Object(map) => Ok(Some(map)),
            Value::Null => Ok(None),
            _ => Err(self.expected(expected)),
        }
    }

    fn items(&self, expected: &str) -> Result<Vec<Self>, Error> {
        let item =
            |(index, value)| Self { pointer: format!("{}/{index}", self.pointer), value, ..*self };
        match self.value {
            Value::Array(items) => Ok(items.iter().enumerate().map(item).collect()),
            Value::Null => Ok(Vec::new()),
            _ => Err(self.expected(expected)),
        }
    }

    fn each<T>(
        &self,
        expected: &str,
        read: impl Fn(&Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        self.items(expected)?.iter().map(read).collect()
    }

    fn entries<T>(
        &self,
        expected: &str,
        read: impl Fn(&str, &Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let keys = self.map(expected)?.into_iter().flat_map(Map::keys);
        keys.map(|key| read(key, &self.child(key))).collect()
    }

    fn child(&self, key: &str) -> Self {
        Self { pointer: json::pointer(&self.pointer, key), value: &self.value[key], ..*self }
    }

    fn expected(&self, what: &str) -> Error {
        self.locate(Error::new(format!("expected {what}")))
    }

    fn locate(&self, error: Error) -> Error {
        error.at(self.source, self.document.line_of(&self.pointer))
    }
}
