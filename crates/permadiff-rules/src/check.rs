//! Finds what each rule does to a set of objects.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ptr;

use permadiff::{Path, Rule, RuleNote, Rules, glob};
use serde::{Serialize, Serializer};

use crate::Pair;

/// What one rule does to the objects. It serializes as an entry of `rules check -o json`.
#[derive(Serialize)]
pub struct Usage<'a> {
    #[serde(flatten)]
    note: &'a RuleNote,
    objects: Vec<MatchedObject<'a>>,
    unmatched: Vec<String>,
}

/// An object that a rule's `match` selects, with the differences that the rule decides in it.
#[derive(Serialize)]
pub struct MatchedObject<'a> {
    #[serde(flatten, serialize_with = "serialize_id")]
    pair: &'a Pair,
    #[serde(flatten)]
    decided: Decided<'a>,
}

#[derive(Clone, Default, Serialize)]
struct Decided<'a> {
    hides: Vec<&'a Path>,
    enforces: Vec<&'a Path>,
}

/// What has been seen of one rule so far.
#[derive(Default)]
struct Tally<'a> {
    objects: Vec<MatchedObject<'a>>,
    found_paths: HashSet<&'a Path>,
}

/// Says for each rule, in order, what it matches in the pairs and what it does not.
pub fn check<'a>(rules: &'a Rules, pairs: &'a [Pair]) -> Vec<Usage<'a>> {
    let mut tallies: HashMap<*const Rule, Tally<'a>> = HashMap::new();
    for pair in pairs {
        let matching = rules.matching(&pair.desired, &pair.live);
        let mut found: Vec<_> = pair.sides().flat_map(|side| matching.found_in(side)).collect();
        let mut decided: HashMap<&RuleNote, Decided<'a>> = HashMap::new();
        for ignored in pair.report.ignored() {
            let Some(note) = ignored.rule() else { continue };
            decided.entry(note).or_default().hides.push(ignored.path());
            // A selector also matches a key that both sides leave to its default.
            let covering = matching.covering(ignored.path()).into_iter();
            found.extend(covering.filter(|covering| covering.rule.note() == note));
        }
        for change in pair.report.changes() {
            let Some(note) = change.rule() else { continue };
            decided.entry(note).or_default().enforces.push(change.path());
        }
        for rule in matching.iter() {
            let decided = decided.get(rule.note()).cloned().unwrap_or_default();
            tallies.entry(rule).or_default().objects.push(MatchedObject { pair, decided });
        }
        for found in found {
            tallies.entry(found.rule).or_default().found_paths.insert(found.path);
        }
    }
    let usage = |rule| tallies.remove(&ptr::from_ref(rule)).unwrap_or_default().into_usage(rule);
    rules.iter().map(usage).collect()
}

impl<'a> Tally<'a> {
    fn into_usage(self, rule: &'a Rule) -> Usage<'a> {
        let compared = rule.compare().map(|(path, _)| path);
        let paths = rule.ignore().iter().chain(compared).chain(rule.enforce());
        let mut unmatched: Vec<String> =
            paths.filter(|path| !self.found_paths.contains(path)).map(Path::to_string).collect();

        let managers: BTreeSet<&str> =
            self.objects.iter().flat_map(|object| object.pair.managers()).collect();
        // Objects without managedFields do not show that a manager is absent.
        let is_absent = |glob: &&String| {
            !managers.is_empty() && !managers.iter().any(|manager| glob::matches(glob, manager))
        };
        let globs = rule.ignore_managers().iter().chain(rule.revert_managers());
        unmatched.extend(globs.filter(is_absent).map(|glob| format!("the manager {glob}")));
        Usage { note: rule.note(), objects: self.objects, unmatched }
    }
}

impl<'a> Usage<'a> {
    /// The rule's reason and where it was written.
    pub fn note(&self) -> &RuleNote {
        self.note
    }

    /// The objects that the rule's `match` selects.
    pub fn objects(&self) -> &[MatchedObject<'a>] {
        &self.objects
    }

    /// The rule's paths and field managers that are in none of those objects.
    pub fn unmatched(&self) -> &[String] {
        &self.unmatched
    }
}

impl MatchedObject<'_> {
    /// The object.
    pub fn pair(&self) -> &Pair {
        self.pair
    }

    /// The differences that are ignored because of the rule.
    pub fn hides(&self) -> &[&Path] {
        &self.decided.hides
    }

    /// The differences that are changes only because of the rule.
    pub fn enforces(&self) -> &[&Path] {
        &self.decided.enforces
    }
}

fn serialize_id<S: Serializer>(pair: &&Pair, serializer: S) -> Result<S::Ok, S::Error> {
    pair.id.serialize(serializer)
}
