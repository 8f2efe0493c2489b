//! An Argo CD Application's `ignoreDifferences`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use permadiff::yaml::write as yaml;
use permadiff::{Path, Reason, Rule, Segment, credential, glob};
use serde_json::Value;

use super::exclusion::{self, Exclusion, Explained};
use super::{Input, Warnings, atomic, jq};
use crate::pair::{Id, Pair};
use crate::stable_path::{at_any_index, ends_in_index};

const PREAMBLE: &str = "\
# For an Application. A sync still writes these fields, unless syncPolicy.syncOptions
# has RespectIgnoreDifferences=true.
spec:
  ignoreDifferences:";

const RULE_REMEDY: &str = "leave that option off for this Application";

/// Argo CD takes globs for group and kind, but only exact names.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Selector {
    group: String,
    kind: String,
    namespace: Option<String>,
    name: Option<String>,
}

#[derive(Default)]
struct Entry {
    pointers: BTreeSet<String>,
    expressions: BTreeSet<(DeletionOrder, String)>,
    managers: BTreeSet<String>,
    /// The lists that it reaches into, and that a sync replaces whole.
    atomic_lists: BTreeSet<Path>,
}

/// Argo CD deletes the paths in order. Deleting an item renumbers those after it, so they go first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum DeletionOrder {
    /// A path with an index: the depth and value of its last index, then its length. Largest first.
    ByPosition(Reverse<(usize, usize, usize)>),
    /// Any other path, shortest first, so that a whole value is tested before its parts are deleted.
    ByContent(usize),
}

pub(super) fn export(input: &Input<'_>, warnings: &mut Warnings) -> String {
    let mut text = String::new();
    for rule in input.rules.iter() {
        let (selector, guard) = select(rule);
        let mut entry = Entry::default();
        for place in Exclusion::all_of(rule, warnings) {
            if entry.add(&place.path, guard.as_deref(), None) {
                place.warn_if_wider(warnings);
                if let Some(list) =
                    atomic::list_for_rule(rule, &place.path, input.selected_by(rule))
                {
                    warnings.add(format!("{place}: {}; {RULE_REMEDY}", hazard(&list)));
                    entry.atomic_lists.insert(list);
                }
            } else {
                warnings.left_out(&place, "jq has no such step");
            }
        }
        entry.managers = managers(rule, input, warnings);
        if guard.is_some() && !entry.managers.is_empty() {
            let what = "managedFieldsManagers holds for every object of the kind, whatever its labels or name";
            warnings.wider(exclusion::origin(rule), what);
        }
        text += &entry.render(&exclusion::caption(rule), &selector);
    }

    let mut entries: BTreeMap<(Selector, String), Entry> = BTreeMap::new();
    for difference in input.explained().into_iter().filter(is_noticed) {
        let entry =
            entries.entry((Selector::of(&difference.pair.id), difference.caption())).or_default();
        let path = difference.stable_path();
        if let Some(list) = atomic::list(difference.pair, &path) {
            warnings.add(format!(
                "{}: {}; {}",
                difference.pair,
                hazard(&list),
                remedy(&difference)
            ));
            entry.atomic_lists.insert(list);
        }
        match harmless_values(&difference, &path) {
            Some(values) => {
                entry.add(&at_any_index(&path), None, Some(&values));
            }
            None => {
                entry.add(&path, None, None);
                difference.warn_of_exclusion(&path, warnings);
            }
        }
    }
    text.extend(entries.iter().map(|((selector, caption), entry)| entry.render(caption, selector)));
    if text.is_empty() { format!("{PREAMBLE} []\n") } else { format!("{PREAMBLE}\n{text}") }
}

/// That option copies what is ignored from live into the manifest by a merge patch, in which such a
/// list is one value.
fn hazard(list: &Path) -> String {
    format!(
        "with RespectIgnoreDifferences=true, a sync can keep all of live's {list}, and drop your own edits to that list"
    )
}

fn remedy(difference: &Explained<'_>) -> &'static str {
    match difference.ignored.reason() {
        Reason::Default | Reason::Equivalent => {
            "leave that option off or, better, write the value as live has it and drop this entry"
        }
        Reason::Admission => {
            "leave that option off or, better, add live's item to the manifest and drop this entry"
        }
        _ => RULE_REMEDY,
    }
}

/// Whether Argo CD's default three-way comparison would call this a difference. It knows the
/// defaults of built-in kinds, and passes over what only live has unless a whole list is replaced.
fn is_noticed(difference: &Explained<'_>) -> bool {
    let is_exposed = difference.desired().is_some() || difference.is_in_atomic_list();
    match difference.ignored.reason() {
        _ if difference.by_manager_rule => false,
        Reason::Reordered => true,
        Reason::Equivalent if difference.stays_respelled() => true,
        Reason::Default | Reason::Equivalent => difference.is_custom_resource() && is_exposed,
        _ => is_exposed,
    }
}

/// The values that can be dropped from both sides without hiding an edit to any other value.
fn harmless_values<'a>(difference: &'a Explained<'_>, path: &Path) -> Option<Vec<&'a Value>> {
    let ignored = difference.ignored;
    let is_added_item = ends_in_index(path) && ignored.desired().is_none();
    let is_harmless = is_added_item
        || difference.is_zero
        || matches!(ignored.reason(), Reason::Default | Reason::Equivalent);
    let values: Vec<_> = ignored.desired().into_iter().chain(ignored.live()).collect();
    let are_known =
        !difference.pair.id.is_secret() && !values.iter().copied().any(credential::is_hidden);
    let is_at_path = path.segments().len() == ignored.path().segments().len();
    (is_harmless && are_known && is_at_path).then_some(values)
}

/// A rule's `match`: what a selector can say of it, and a jq filter for the rest.
fn select(rule: &Rule) -> (Selector, Option<String>) {
    let mut conditions = Vec::new();
    let mut exact = |field: &str, glob: Option<&str>| {
        let glob = glob.filter(|glob| *glob != "*")?;
        let name = glob::literal(glob);
        if name.is_none() {
            conditions.push(jq::field_matches(&["metadata", field], glob));
        }
        name
    };
    let selector = Selector {
        // Left out, the group would be the core group.
        group: rule.group().unwrap_or("*").to_owned(),
        kind: rule.kind().unwrap_or("*").to_owned(),
        namespace: exact("namespace", rule.namespace()),
        name: exact("name", rule.name()),
    };
    conditions.extend(
        rule.labels().map(|(key, glob)| jq::field_matches(&["metadata", "labels", key], glob)),
    );
    (selector, (!conditions.is_empty()).then(|| format!("select({})", conditions.join(" and "))))
}

/// Argo CD takes exact names, so a glob becomes the managers that the objects have.
fn managers(rule: &Rule, input: &Input<'_>, warnings: &mut Warnings) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for glob in rule.ignore_managers() {
        let seen = input.selected_by(rule).flat_map(Pair::managers);
        let matching = seen.filter(|manager| glob::matches(glob, manager)).map(str::to_owned);
        let found: Vec<String> = glob::literal(glob).into_iter().chain(matching).collect();
        if found.is_empty() {
            let subject = format_args!("{}: the managers {glob}", exclusion::origin(rule));
            warnings.left_out(
                subject,
                "Argo CD needs exact names; -f finds those that the objects have",
            );
        }
        names.extend(found);
    }
    names
}

impl Selector {
    fn of(id: &Id) -> Self {
        let (group, kind) = (id.group().to_owned(), id.kind.clone());
        Self { group, kind, namespace: id.namespace.clone(), name: Some(id.name.clone()) }
    }
}

impl Entry {
    /// Leaves out `path` in the objects that `guard` lets pass, where it holds one of `values`.
    /// Returns whether the path could be written.
    fn add(&mut self, path: &Path, guard: Option<&str>, values: Option<&[&Value]>) -> bool {
        let order = DeletionOrder::of(path);
        let is_simple =
            matches!(order, DeletionOrder::ByContent(_)) && guard.is_none() && values.is_none();
        if let Some(pointer) = path.to_pointer().filter(|_| is_simple) {
            self.pointers.insert(pointer);
            return true;
        }
        let Some(place) = jq::path(path) else { return false };
        let stages: Vec<String> = [guard.map(str::to_owned), Some(place), values.map(jq::one_of)]
            .into_iter()
            .flatten()
            .collect();
        self.expressions.insert((order, stages.join(" | ")));
        true
    }

    fn render(&self, caption: &str, selector: &Selector) -> String {
        const INDENT: &str = "    ";
        let lists = [
            yaml::list(INDENT, "jsonPointers", &self.pointers),
            yaml::list(INDENT, "jqPathExpressions", self.expressions.iter().map(|(_, text)| text)),
            yaml::list(INDENT, "managedFieldsManagers", &self.managers),
        ]
        .concat();
        if lists.is_empty() {
            return lists;
        }
        let optional = |key, value: &Option<String>| {
            value.iter().map(|value| yaml::entry(INDENT, key, value)).collect()
        };
        [
            yaml::comment("  ", caption),
            (self.atomic_lists.iter())
                .map(|list| yaml::comment("  ", &format!("Caution: {}.", hazard(list))))
                .collect(),
            yaml::entry("  - ", "group", &selector.group),
            yaml::entry(INDENT, "kind", &selector.kind),
            optional("namespace", &selector.namespace),
            optional("name", &selector.name),
            lists,
        ]
        .concat()
    }
}

impl DeletionOrder {
    fn of(path: &Path) -> Self {
        let segments = path.segments();
        let position =
            segments.iter().enumerate().rev().find_map(|(depth, segment)| match segment {
                Segment::Index(index) => Some((depth, *index, segments.len())),
                _ => None,
            });
        position
            .map_or(Self::ByContent(segments.len()), |position| Self::ByPosition(Reverse(position)))
    }
}
