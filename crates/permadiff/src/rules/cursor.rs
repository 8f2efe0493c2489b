//! Follows the walker through an object and says which rules hold at each place.

use serde_json::Value;

use super::Rule;
use super::mode::{ListMode, Mode, ScalarMode};
use crate::path::glob;
use crate::schema::Shape;
use crate::{Path, Segment};

/// The rules in force at one place.
#[derive(Clone, Copy, Default)]
pub(crate) struct InForce<'r> {
    pub ignore: Option<&'r Rule>,
    pub enforce: Option<&'r Rule>,
    pub list: Option<(ListMode, &'r Rule)>,
    pub scalar: Option<(ScalarMode, &'r Rule)>,
    /// Unlike the others, it does not hold further down.
    pub shape: Option<&'static Shape>,
}

#[derive(Clone, Copy)]
enum Verb<'r> {
    Ignore,
    Enforce,
    Compare(Mode),
    Injected(&'r [Value]),
}

#[derive(Clone)]
struct Pattern<'r> {
    path: &'r Path,
    verb: Verb<'r>,
    rule: &'r Rule,
}

#[derive(Clone)]
struct Level<'r> {
    /// Where this level's entries in `Cursor::matches` begin.
    first_match: usize,
    in_force: InForce<'r>,
}

#[derive(Clone)]
pub(crate) struct Cursor<'r> {
    rules: Vec<&'r Rule>,
    patterns: Vec<Pattern<'r>>,
    /// Partial matches of all levels, as (pattern, position in it).
    matches: Vec<(usize, usize)>,
    levels: Vec<Level<'r>>,
}

impl<'r> Cursor<'r> {
    pub fn new(rules: Vec<&'r Rule>) -> Self {
        let mut patterns = Vec::new();
        for &rule in &rules {
            let mut add = |path, verb| patterns.push(Pattern { path, verb, rule });
            rule.ignore.iter().for_each(|path| add(path, Verb::Ignore));
            rule.enforce.iter().for_each(|path| add(path, Verb::Enforce));
            rule.compare.iter().for_each(|(path, mode)| add(path, Verb::Compare(*mode)));
            rule.injected.iter().for_each(|(path, values)| add(path, Verb::Injected(values)));
        }
        let starts = |(index, pattern): (usize, &Pattern<'_>)| {
            pattern.path.positions_from(0).map(move |position| (index, position))
        };
        let matches = patterns.iter().enumerate().flat_map(starts).collect();
        let mut cursor = Self { rules, patterns, matches, levels: Vec::new() };
        cursor.push_level(0);
        cursor
    }

    /// Takes one step down. `accepts` says whether a segment of a pattern names that step.
    pub fn enter(&mut self, accepts: impl Fn(&Segment) -> bool) {
        if self.patterns.is_empty() {
            return;
        }
        let first_match = self.matches.len();
        for from in self.first_match(0)..first_match {
            let (pattern, position) = self.matches[from];
            for next in self.patterns[pattern].path.advance(position, &accepts) {
                // Entries stay sorted, so a repeat can only be at or below the last.
                if self.matches[first_match..].last().is_none_or(|last| *last < (pattern, next)) {
                    self.matches.push((pattern, next));
                }
            }
        }
        self.push_level(first_match);
    }

    pub fn leave(&mut self) {
        if !self.patterns.is_empty() {
            self.matches.truncate(self.first_match(0));
            self.levels.pop();
        }
    }

    pub fn in_force(&self) -> InForce<'r> {
        self.levels.last().map(|level| level.in_force).unwrap_or_default()
    }

    /// The profile rule which says that the platform puts this value here, or into the list above.
    pub fn injects(&self, live: &Value, is_item: bool) -> Option<&'r Rule> {
        self.completed(self.first_match(usize::from(is_item))).find_map(|pattern| {
            match pattern.verb {
                Verb::Injected(values) if values.iter().any(|v| fits(live, v)) => {
                    Some(pattern.rule)
                }
                _ => None,
            }
        })
    }

    pub fn ignores_manager(&self, manager: &str) -> Option<&'r Rule> {
        self.naming(manager, Rule::ignore_managers)
    }

    pub fn reverts_manager(&self, manager: &str) -> Option<&'r Rule> {
        self.naming(manager, Rule::revert_managers)
    }

    fn naming(&self, manager: &str, globs: fn(&Rule) -> &[String]) -> Option<&'r Rule> {
        self.rules
            .iter()
            .copied()
            .find(|rule| globs(rule).iter().any(|g| glob::matches(g, manager)))
    }

    fn first_match(&self, levels_up: usize) -> usize {
        self.levels.iter().rev().nth(levels_up).map_or(0, |level| level.first_match)
    }

    fn completed(&self, first_match: usize) -> impl Iterator<Item = &Pattern<'r>> {
        self.matches[first_match..].iter().filter_map(|&(pattern, position)| {
            let pattern = &self.patterns[pattern];
            (position == pattern.path.segments().len()).then_some(pattern)
        })
    }

    fn push_level(&mut self, first_match: usize) {
        let mut in_force = InForce { shape: None, ..self.in_force() };
        for &Pattern { verb, rule, .. } in self.completed(first_match) {
            match verb {
                Verb::Ignore => in_force.ignore = Some(rule),
                Verb::Enforce => in_force.enforce = Some(rule),
                Verb::Compare(Mode::List(mode)) => in_force.list = Some((mode, rule)),
                Verb::Compare(Mode::Scalar(mode)) => in_force.scalar = Some((mode, rule)),
                Verb::Compare(Mode::Type(_, shape)) => in_force.shape = Some(shape),
                Verb::Injected(_) => {}
            }
        }
        self.levels.push(Level { first_match, in_force });
    }
}

/// Whether a value holds all that a pattern does. The pattern's texts are globs.
fn fits(value: &Value, pattern: &Value) -> bool {
    match (value, pattern) {
        (Value::String(text), Value::String(pattern)) => glob::matches(pattern, text),
        (_, Value::Object(fields)) => fields.iter().all(|(key, part)| fits(&value[key], part)),
        _ => value == pattern,
    }
}
