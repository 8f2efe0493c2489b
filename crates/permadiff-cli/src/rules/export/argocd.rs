//! An Argo CD Application's `ignoreDifferences`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use permadiff::{Path, Reason, Rule, Segment};
use serde_json::Value;

use super::exclusion::{self, RulePath, Understood};
use super::{Source, Warnings, jq};
use crate::input::Id;
use crate::rules::{pairs, paths, yaml};

const PREAMBLE: &str = "\
# For an Application. A sync still writes these fields, unless syncPolicy.syncOptions
# has RespectIgnoreDifferences=true.
spec:
  ignoreDifferences:";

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
    expressions: BTreeSet<(Turn, String)>,
    managers: BTreeSet<String>,
}

/// Argo CD deletes one path after another, so none may renumber the items of a later one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    /// The depth and index of the path's last index, and how far the path goes on.
    ByPosition(Reverse<(usize, usize, usize)>),
    /// With the path's length: a test of a whole value comes before its parts are deleted.
    ByContent(usize),
}

pub(super) fn export(source: &Source<'_>, warnings: &mut Warnings) -> String {
    let mut text = String::new();
    for rule in source.rules.iter() {
        let (selector, guard) = select(rule);
        let mut entry = Entry::default();
        for place in RulePath::all_of(rule, warnings) {
            if entry.add(place.path, guard.as_deref(), None) {
                place.warn_if_wider(warnings);
            } else {
                warnings.left_out(&place, "jq has no such step");
            }
        }
        entry.managers = managers(rule, source, warnings);
        if guard.is_some() && !entry.managers.is_empty() {
            let what = "managedFieldsManagers holds for every object of the kind, whatever its labels or name";
            warnings.wider(exclusion::origin(rule), what);
        }
        text += &entry.render(&exclusion::caption(rule), &selector);
    }

    let mut entries: BTreeMap<(Selector, String), Entry> = BTreeMap::new();
    for difference in source.understood().filter(is_noticed) {
        let entry =
            entries.entry((Selector::of(&difference.pair.id), difference.caption())).or_default();
        let path = difference.stable_path();
        match harmless_values(&difference, &path) {
            Some(values) => {
                entry.add(&paths::any_item(&path, paths::is_index), None, Some(&values));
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

/// Whether Argo CD's default three-way comparison would call this a difference. It knows the
/// defaults of built-in kinds, and passes over what only live has unless a whole list is replaced.
fn is_noticed(difference: &Understood<'_>) -> bool {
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
fn harmless_values<'a>(difference: &'a Understood<'_>, path: &Path) -> Option<Vec<&'a Value>> {
    let ignored = difference.ignored;
    let is_added_item = paths::ends_in_index(path) && ignored.desired().is_none();
    let is_harmless =
        is_added_item || matches!(ignored.reason(), Reason::Default | Reason::Equivalent);
    (is_harmless
        && !difference.pair.is_secret()
        && path.segments().len() == ignored.path().segments().len())
    .then(|| ignored.desired().into_iter().chain(ignored.live()).collect())
}

/// A rule's `match`: what a selector can say of it, and a jq filter for the rest.
fn select(rule: &Rule) -> (Selector, Option<String>) {
    let mut conditions = Vec::new();
    let mut exact = |field: &str, glob: Option<&str>| {
        let glob = glob.filter(|glob| *glob != "*")?;
        let name = paths::glob_literal(glob);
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
fn managers(rule: &Rule, source: &Source<'_>, warnings: &mut Warnings) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for glob in rule.ignore_managers() {
        let seen = source.selected_by(rule).flat_map(|pair| pairs::managers(&pair.live));
        let matching = seen.filter(|manager| paths::glob_matches(glob, manager)).map(str::to_owned);
        let found: Vec<String> = paths::glob_literal(glob).into_iter().chain(matching).collect();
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
        let turn = Turn::of(path);
        let is_simple = matches!(turn, Turn::ByContent(_)) && guard.is_none() && values.is_none();
        if let Some(pointer) = paths::pointer(path).filter(|_| is_simple) {
            self.pointers.insert(pointer);
            return true;
        }
        let Some(place) = jq::path(path) else { return false };
        let stages: Vec<String> = [guard.map(str::to_owned), Some(place), values.map(jq::one_of)]
            .into_iter()
            .flatten()
            .collect();
        self.expressions.insert((turn, stages.join(" | ")));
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
            yaml::entry("  - ", "group", &selector.group),
            yaml::entry(INDENT, "kind", &selector.kind),
            optional("namespace", &selector.namespace),
            optional("name", &selector.name),
            lists,
        ]
        .concat()
    }
}

impl Turn {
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
