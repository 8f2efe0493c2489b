//! Follows the walker through an object and says which rules hold at each place.

use serde_json::Value;

use super::index::{ANY_OBJECT, Group, PathRef, SECRETS, Verb};
use super::mode::{self, ListMode, Mode, ScalarMode};
use super::{Rule, Rules};
use crate::identity::Identity;
use crate::path::glob;
use crate::path::tree::Step;
use crate::schema::Shape;

/// The rules in force at one place.
#[derive(Clone, Copy, Default)]
pub(crate) struct InForce<'r> {
    pub ignore: Option<&'r Rule>,
    pub enforce: Option<&'r Rule>,
    pub list: Option<(ListMode, &'r Rule)>,
    pub scalar: Option<(ScalarMode, &'r Rule)>,
    pub zero_is_absent: Option<&'r Rule>,
    /// Unlike the others, it does not hold further down.
    pub shape: Option<&'static Shape>,
}

impl InForce<'_> {
    /// Whether a mode can make values equal that are written differently.
    pub fn loosens_values(&self) -> bool {
        self.scalar.is_some() || self.zero_is_absent.is_some()
    }

    /// Whether a mode takes these two list items for the same one.
    pub fn pairs(&self, desired: &Value, live: &Value) -> bool {
        self.scalar.is_some_and(|(mode, _)| mode.accepts(desired, live))
            || (self.zero_is_absent.is_some()
                && desired.is_object()
                && mode::same_without_zeros(desired, live))
    }
}

/// A group of rules whose `match` selects the object.
#[derive(Clone, Copy)]
struct Selected<'r> {
    /// The position of the group's source. A later one wins.
    rank: usize,
    rules: &'r [Rule],
    group: &'r Group,
}

#[derive(Clone)]
struct Level<'r> {
    /// Where this level's entries in `Cursor::matches` begin.
    first_match: usize,
    in_force: InForce<'r>,
}

#[derive(Clone, Default)]
pub(crate) struct Cursor<'r> {
    selected: Vec<Selected<'r>>,
    /// The partial matches of all levels, each as a position in `selected` and a node of its paths.
    matches: Vec<(usize, usize)>,
    /// Empty if no rule selects the object.
    levels: Vec<Level<'r>>,
}

impl<'r> Cursor<'r> {
    /// Stands at the root of an object. Later `sources` win, and a label counts from the first of
    /// `sides` that has it.
    pub fn new(
        sources: impl IntoIterator<Item = &'r Rules>,
        identity: Identity<'_>,
        sides: &[&Value],
    ) -> Self {
        let mut cursor = Self::default();
        for (rank, index) in sources.into_iter().flat_map(|rules| &rules.0).enumerate() {
            for group in index.groups_for(identity, sides) {
                let roots = [ANY_OBJECT].into_iter().chain(identity.is_secret().then_some(SECRETS));
                let nodes = roots.flat_map(|root| group.paths.arrive(root));
                cursor.matches.extend(nodes.map(|node| (cursor.selected.len(), node)));
                cursor.selected.push(Selected { rank, rules: &index.rules, group });
            }
        }
        if !cursor.selected.is_empty() {
            cursor.push_level(0);
        }
        cursor
    }

    /// Goes one level down, to a place that any of `steps` describes.
    #[inline]
    pub fn enter(&mut self, steps: &[Step<'_, '_>]) {
        if !self.levels.is_empty() {
            self.advance(steps);
        }
    }

    pub fn leave(&mut self) {
        if let Some(level) = self.levels.pop() {
            self.matches.truncate(level.first_match);
        }
    }

    pub fn in_force(&self) -> InForce<'r> {
        self.levels.last().map(|level| level.in_force).unwrap_or_default()
    }

    /// The profile rule which says that the platform puts this value here, or into the list above.
    pub fn injects(&self, live: &Value, is_item: bool) -> Option<&'r Rule> {
        let injects = |(rule, path): &(&Rule, PathRef)| {
            path.verb == Verb::Injected
                && rule.injected[path.position].1.iter().any(|value| fits(live, value))
        };
        self.completed(self.first_match(usize::from(is_item))).find(injects).map(|(rule, _)| rule)
    }

    pub fn ignores_manager(&self, manager: &str) -> Option<&'r Rule> {
        self.first_naming(manager, Rule::ignore_managers)
    }

    pub fn reverts_manager(&self, manager: &str) -> Option<&'r Rule> {
        self.first_naming(manager, Rule::revert_managers)
    }

    /// The rules that select the object, in no particular order.
    pub(super) fn rules(&self) -> impl Iterator<Item = &'r Rule> {
        let members = |&Selected { rules, group, .. }: &Selected<'r>| {
            group.members.iter().map(move |&index| &rules[index])
        };
        self.selected.iter().flat_map(members)
    }

    /// The rules' paths that end exactly here.
    pub(super) fn ending_here(&self) -> impl Iterator<Item = (&'r Rule, PathRef)> {
        self.completed(self.first_match(0))
    }

    /// Whether any path could still end here or further down.
    pub(super) fn has_matches(&self) -> bool {
        self.first_match(0) < self.matches.len()
    }

    fn advance(&mut self, steps: &[Step<'_, '_>]) {
        let first_match = self.matches.len();
        for from in self.first_match(0)..first_match {
            let (selected, node) = self.matches[from];
            let paths = &self.selected[selected].group.paths;
            for next in steps.iter().flat_map(|&step| paths.advance(node, step)) {
                // `**` reaches one node in several ways.
                let level = self.matches[first_match..].iter().rev();
                if level.take_while(|known| known.0 == selected).all(|known| known.1 != next) {
                    self.matches.push((selected, next));
                }
            }
        }
        self.push_level(first_match);
    }

    fn first_naming(&self, manager: &str, globs: fn(&Rule) -> &[String]) -> Option<&'r Rule> {
        let candidates = self.selected.iter().flat_map(|&Selected { rank, rules, group }| {
            let indexes = group.managers.candidates(|()| Some(manager.into()));
            indexes.into_iter().map(move |index| ((rank, index), &rules[index]))
        });
        candidates
            .filter(|(_, rule)| globs(rule).iter().any(|glob| glob::matches(glob, manager)))
            .min_by_key(|(order, _)| *order)
            .map(|(_, rule)| rule)
    }

    fn first_match(&self, levels_up: usize) -> usize {
        self.levels.iter().rev().nth(levels_up).map_or(0, |level| level.first_match)
    }

    /// The paths that end at the matches from `first_match` on, in the order in which they were read.
    fn completed(&self, first_match: usize) -> impl Iterator<Item = (&'r Rule, PathRef)> + use<'r> {
        let mut found = Vec::new();
        for &(selected, node) in &self.matches[first_match..] {
            let Selected { rank, rules, group } = self.selected[selected];
            let paths = group.paths.values(node).iter();
            found.extend(paths.map(|&path| (rank, path, &rules[path.rule])));
        }
        found.sort_unstable_by_key(|&(rank, path, _)| (rank, path));
        found.into_iter().map(|(_, path, rule)| (rule, path))
    }

    fn push_level(&mut self, first_match: usize) {
        let mut in_force = InForce { shape: None, ..self.in_force() };
        for (rule, path) in self.completed(first_match) {
            match path.verb {
                Verb::Ignore => in_force.ignore = Some(rule),
                Verb::Enforce => in_force.enforce = Some(rule),
                Verb::Compare => match rule.compare[path.position].1 {
                    Mode::List(mode) => in_force.list = Some((mode, rule)),
                    Mode::Scalar(mode) => in_force.scalar = Some((mode, rule)),
                    Mode::ZeroIsAbsent => in_force.zero_is_absent = Some(rule),
                    Mode::Type(_, shape) => in_force.shape = Some(shape),
                },
                Verb::Injected => {}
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
