//! Answers which rules, and which of their paths, concern one object.

use std::borrow::Cow;

use serde_json::Value;

use super::cursor::Cursor;
use super::index::Verb;
use super::{Rule, Rules};
use crate::identity::Identity;
use crate::path::tree::Step;
use crate::{Path, Segment, json, secret};

/// The rules whose `match` selects one object. See [`Rules::matching`].
pub struct MatchingRules<'r> {
    cursor: Cursor<'r>,
    is_secret: bool,
}

/// One path under a rule's `ignore`, `compare` or `enforce`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RulePath<'r> {
    /// The rule that holds the path.
    pub rule: &'r Rule,
    /// The path, as the rule has it.
    pub path: &'r Path,
    /// `ignore`, `enforce`, or the name of the `compare` mode.
    pub verb: &'r str,
}

impl Rules {
    /// The rules that a comparison of these two sides would use. `live` may be null.
    ///
    /// It looks them up in an index, so it is quicker than [`Rule::matches`] on each rule.
    pub fn matching(&self, desired: &Value, live: &Value) -> MatchingRules<'_> {
        let identity = Identity::of(desired, live).ok();
        let cursor = identity.map(|identity| Cursor::new([self], identity, &[desired, live]));
        MatchingRules {
            cursor: cursor.unwrap_or_default(),
            is_secret: identity.is_some_and(|identity| identity.is_secret()),
        }
    }
}

impl<'r> MatchingRules<'r> {
    /// The rules, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &'r Rule> {
        self.cursor.rules()
    }

    /// The rules' paths that cover a path from a report.
    pub fn covering(&self, path: &Path) -> Vec<RulePath<'r>> {
        let mut cursor = self.cursor.clone();
        let mut found: Vec<_> = ending_here(&cursor).collect();
        for segment in path.segments() {
            let keys = if let Segment::Item(keys) = segment { &keys[..] } else { &[] };
            let field =
                |name: &str| keys.iter().find(|key| key.0 == name).map(|key| (&key.1).into());
            cursor.enter(&[match segment {
                Segment::Field(key) => Step::Key(key),
                Segment::Index(index) => Step::Item(Some(*index), &field),
                Segment::Item(_) | Segment::ItemGlob(_) | Segment::AnyItem => {
                    Step::Item(None, &field)
                }
                Segment::Glob(_) | Segment::AnyDepth => break,
            }]);
            found.extend(ending_here(&cursor));
        }
        found
    }

    /// The rules' paths that name a value in one side of the object, once for each such value.
    pub fn found_in(&self, side: &Value) -> Vec<RulePath<'r>> {
        let stored = if self.is_secret { secret::fold(side) } else { Cow::Borrowed(side) };
        let mut found = Vec::new();
        search(&mut self.cursor.clone(), &stored, &mut found);
        found
    }
}

fn search<'r>(cursor: &mut Cursor<'r>, value: &Value, found: &mut Vec<RulePath<'r>>) {
    if !cursor.has_matches() {
        return;
    }
    found.extend(ending_here(cursor));
    let mut descend = |step: Step<'_, '_>, child| {
        cursor.enter(&[step]);
        search(cursor, child, found);
        cursor.leave();
    };
    for (key, child) in value.as_object().into_iter().flatten() {
        descend(Step::Key(key), child);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        let field = |name: &str| json::dotted(item, name).and_then(json::scalar_text);
        descend(Step::Item(Some(index), &field), item);
    }
}

fn ending_here<'r>(cursor: &Cursor<'r>) -> impl Iterator<Item = RulePath<'r>> {
    cursor.ending_here().filter_map(|(rule, reference)| {
        let verb = match reference.verb {
            Verb::Ignore => "ignore",
            Verb::Enforce => "enforce",
            Verb::Compare => rule.compare[reference.position].1.name(),
            Verb::Injected => return None,
        };
        Some(RulePath { rule, path: rule.path(reference.verb, reference.position)?, verb })
    })
}
