//! The parts that the report's sentences are made of. Nothing is escaped yet.

use std::collections::{HashMap, HashSet};

use permadiff::{Path, Segment};

use super::Outcome;
use crate::print;

/// A longer list ends in "and 5 more".
const MOST_LISTED: usize = 8;

/// Such as "a, b, c".
pub(super) fn list(items: impl IntoIterator<Item = String>) -> String {
    let items = shortened(items);
    if items.len() > MOST_LISTED { and_last(items) } else { items.join(", ") }
}

/// Such as "a, b and c".
pub(super) fn and(items: impl IntoIterator<Item = String>) -> String {
    and_last(shortened(items))
}

fn shortened(items: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut items = Vec::from_iter(items);
    if items.len() > MOST_LISTED {
        let more = items.drain(MOST_LISTED..).len();
        items.push(format!("{more} more"));
    }
    items
}

fn and_last(mut items: Vec<String>) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

/// The form of a regular verb that goes with so many subjects.
pub(super) fn verb(subjects: usize, verb: &str) -> String {
    format!("{verb}{}", if subjects == 1 { "s" } else { "" })
}

pub(super) fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

/// Gathers the values of equal keys, in the order in which the keys first come.
pub(super) fn grouped<V>(pairs: impl IntoIterator<Item = (String, V)>) -> Vec<(String, Vec<V>)> {
    let (mut groups, mut places) = (Vec::<(String, Vec<V>)>::new(), HashMap::new());
    for (key, value) in pairs {
        let place = *places.entry(key.clone()).or_insert(groups.len());
        if place == groups.len() {
            groups.push((key, Vec::new()));
        }
        groups[place].1.push(value);
    }
    groups
}

/// A field in a few words, such as "the label app", "the image" or "limits.memory".
pub(super) fn field(path: &Path) -> String {
    let item = path.segments().iter().rev().find_map(|segment| match segment {
        Segment::Item(keys) => keys.first().map(|(_, name)| name.as_str()),
        _ => None,
    });
    let is_whole_item = path.segments().last().is_some_and(Segment::is_item);
    match (&path.fields().rev().collect::<Vec<_>>()[..], item) {
        ([key, "labels", ..], _) => format!("the label {key}"),
        ([key, "annotations", ..], _) => format!("the annotation {key}"),
        (["image", ..], _) => "the image".to_owned(),
        ([name, side @ ("limits" | "requests"), ..], _) => format!("{side}.{name}"),
        (["containers" | "initContainers", ..], Some(name)) if is_whole_item => {
            format!("the container {name}")
        }
        (["env", ..], _) if !is_whole_item => "env".to_owned(),
        (fields, Some(name)) if fields.contains(&"env") => format!("the variable {name}"),
        (["volumes", ..], _) if !is_whole_item => "volumes".to_owned(),
        (fields, Some(name)) if fields.contains(&"volumes") => format!("the volume {name}"),
        ([name, parent, ..], _) if !matches!(*parent, "spec" | "containers" | "initContainers") => {
            format!("{parent}.{name}")
        }
        _ => path.last_field().to_owned(),
    }
}

/// Names objects as briefly as tells them apart.
pub(super) struct Names<'a> {
    needs_namespace: bool,
    /// The names that more than one kind of workload has.
    shared: HashSet<&'a str>,
}

impl<'a> Names<'a> {
    pub fn new(outcomes: &'a [Outcome]) -> Self {
        let namespaces: HashSet<_> =
            outcomes.iter().filter_map(|outcome| outcome.report.namespace()).collect();
        let mut kinds = HashMap::new();
        let workloads = outcomes.iter().filter(|it| it.is_workload()).map(|it| &it.report);
        let shared = workloads
            .filter(|it| *kinds.entry(it.name()).or_insert(it.kind()) != it.kind())
            .map(|it| it.name());
        Self { needs_namespace: namespaces.len() > 1, shared: shared.collect() }
    }

    /// With its kind, such as "StatefulSet pg".
    pub fn full(&self, outcome: &Outcome) -> String {
        match self.needs_namespace {
            true => print::subject(&outcome.report),
            false => format!("{} {}", outcome.report.kind(), outcome.report.name()),
        }
    }

    /// Without its kind, if it is a workload.
    pub fn short(&self, outcome: &Outcome) -> String {
        let full = self.full(outcome);
        let is_clear = outcome.is_workload() && !self.shared.contains(outcome.report.name());
        match full.split_once(' ') {
            Some((_, name)) if is_clear => name.to_owned(),
            _ => full,
        }
    }
}
