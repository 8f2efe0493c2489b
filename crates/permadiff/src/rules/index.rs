//! Indexes rules once, so that a comparison pays only for those that concern it.

use std::collections::HashMap;

use serde_json::Value;

use super::{Attribute, Rule};
use crate::identity::Identity;
use crate::path::glob_index::GlobIndex;
use crate::path::tree::PathTree;

/// The root of a group's paths, as they are written.
pub(super) const ANY_OBJECT: usize = 0;
/// The root of its `stringData` paths, turned into `data` paths.
pub(super) const SECRETS: usize = 1;

/// The rules of one source.
pub(super) struct RuleIndex {
    pub rules: Vec<Rule>,
    groups: Vec<Group>,
    /// The groups, by the globs of their `match`.
    targets: GlobIndex<Attribute>,
}

/// The rules that have the same `match`, by their positions in [`RuleIndex::rules`].
pub(super) struct Group {
    pub members: Vec<usize>,
    pub paths: PathTree<PathRef>,
    /// The members, by their globs for field managers.
    pub managers: GlobIndex<()>,
}

/// One path of one rule. Where two cover a place, the greater wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PathRef {
    pub rule: usize,
    pub verb: Verb,
    /// The path's position among those that the rule has for this verb.
    pub position: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verb {
    Ignore,
    Enforce,
    Compare,
    Injected,
}

impl RuleIndex {
    pub fn new(rules: Vec<Rule>) -> Self {
        let (mut groups, mut targets) = (Vec::new(), GlobIndex::default());
        let mut positions = HashMap::new();
        for (index, rule) in rules.iter().enumerate() {
            let position = *positions.entry(&rule.target).or_insert_with(|| {
                targets.insert(rule.target.globs(), groups.len());
                let (paths, managers) = (PathTree::new(SECRETS + 1), GlobIndex::default());
                groups.push(Group { members: Vec::new(), paths, managers });
                groups.len() - 1
            });
            groups[position].add(index, rule);
        }
        Self { rules, groups, targets }
    }

    /// The groups whose `match` selects an object.
    pub fn groups_for<'r, 'o>(
        &'r self,
        identity: Identity<'o>,
        sides: &[&'o Value],
    ) -> impl Iterator<Item = &'r Group> {
        let text_of = |attribute: &Attribute| Some(attribute.of(identity, sides)?.into());
        (self.targets.candidates(text_of).into_iter())
            .map(|position| &self.groups[position])
            .filter(move |group| self.rules[group.members[0]].target.selects(identity, sides))
    }
}

impl Group {
    fn add(&mut self, index: usize, rule: &Rule) {
        self.members.push(index);
        for verb in [Verb::Ignore, Verb::Enforce, Verb::Compare, Verb::Injected] {
            for (position, path) in (0..).map_while(|at| Some((at, rule.path(verb, at)?))) {
                let reference = PathRef { rule: index, verb, position };
                self.paths.insert(ANY_OBJECT, path, reference);
                if let Some(stored) = path.in_secret_data() {
                    self.paths.insert(SECRETS, &stored, reference);
                }
            }
        }
        for glob in rule.ignore_managers.iter().chain(&rule.revert_managers) {
            self.managers.insert([((), glob)], index);
        }
    }
}
