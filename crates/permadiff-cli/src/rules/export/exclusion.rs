//! The one thing that the other tools can do: leave a place out of the comparison.

use std::fmt;

use permadiff::{Ignored, Path, Reason, Rule, Segment};
use serde_json::Value;

use super::{Source, Warnings};
use crate::rules::pairs::Pair;
use crate::rules::paths::{self, Site};

/// A place that a rule leaves out or compares loosely.
pub struct RulePath<'a> {
    pub rule: &'a Rule,
    pub path: &'a Path,
    /// `None` for `ignore`.
    pub mode: Option<&'a str>,
}

impl<'a> RulePath<'a> {
    /// The paths of a rule that can become exclusions. It warns of the rule's other parts.
    pub fn all_of(rule: &'a Rule, warnings: &mut Warnings) -> Vec<Self> {
        if !rule.enforce().is_empty() || !rule.revert_managers().is_empty() {
            warnings.left_out(
                origin(rule),
                "`enforce` and `revertManagers` make a comparison stricter",
            );
        }
        let ignored = rule.ignore().iter().map(|path| Self { rule, path, mode: None });
        let compared = rule.compare().map(|(path, mode)| Self { rule, path, mode: Some(mode) });
        let is_exportable = |place: &Self| match place.mode {
            // The other tools hold every list to its order anyway.
            Some("ordered") => false,
            Some(mode) if mode.contains('/') => {
                warnings.left_out(
                    place,
                    format_args!("the type {mode}; -f covers the differences that it explains"),
                );
                false
            }
            _ if place.path.segments().iter().all(|segment| *segment == Segment::AnyDepth) => {
                warnings.left_out(place, "it would hide the whole object");
                false
            }
            _ => true,
        };
        ignored.chain(compared).filter(is_exportable).collect()
    }

    /// Call this once the path has been exported.
    pub fn warn_if_wider(&self, warnings: &mut Warnings) {
        if let Some(mode) = self.mode {
            warnings.wider(self, format_args!("every edit there, not only what `{mode}` accepts"));
        }
    }
}

impl fmt::Display for RulePath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", origin(self.rule), self.path)
    }
}

/// Where a rule stands, as `file:line`.
pub fn origin(rule: &Rule) -> String {
    format!("{}:{}", rule.note().source(), rule.note().line())
}

/// The comment above a rule's translation.
pub fn caption(rule: &Rule) -> String {
    rule.note().reason().map_or_else(|| format!("From {}", origin(rule)), str::to_owned)
}

/// A difference that permadiff ignores, though no path in a rule file says so.
pub struct Understood<'a> {
    pub pair: &'a Pair,
    pub ignored: &'a Ignored,
    /// Whether `ignoreManagers` in a rule file decided it.
    pub by_manager_rule: bool,
}

impl<'a> Source<'a> {
    pub fn understood(&self) -> impl Iterator<Item = Understood<'_>> {
        self.objects.iter().flat_map(move |(pair, report)| {
            report.ignored().iter().filter_map(move |ignored| {
                let in_file = self.rules.iter().any(|rule| Some(rule.note()) == ignored.rule());
                let by_manager_rule = in_file && ignored.manager().is_some();
                // A sync undoes an edit by hand, and so ends that difference.
                let is_wanted = (by_manager_rule || !in_file) && !ignored.by_hand();
                is_wanted.then_some(Understood { pair, ignored, by_manager_rule })
            })
        })
    }

    pub fn selected_by(&self, rule: &Rule) -> impl Iterator<Item = &'a Pair> {
        self.objects.iter().map(|(pair, _)| *pair).filter(move |pair| pair.is_selected_by(rule))
    }
}

impl Understood<'_> {
    pub fn is_custom_resource(&self) -> bool {
        permadiff::is_namespaced(&self.pair.id.api_version, &self.pair.id.kind).is_none()
    }

    /// Desired's value. Null asks for nothing.
    pub fn desired(&self) -> Option<&Value> {
        self.ignored.desired().filter(|value| !value.is_null())
    }

    /// Whether it lies in a list that desired sets and that a write replaces whole. Only there does
    /// a tool that merges notice what only live has.
    pub fn is_in_atomic_list(&self) -> bool {
        let path = self.ignored.path();
        path.segments().iter().enumerate().any(|(depth, segment)| {
            let list = paths::prefix(path, depth);
            let is_atomic = paths::is_index(segment)
                || (paths::is_item(segment)
                    && (self.is_custom_resource() || is_claim_templates(&list)));
            is_atomic && paths::value_at(&list, &self.pair.desired).is_some_and(Value::is_array)
        })
    }

    /// Whether two spellings differ even after a round trip through Kubernetes' own types, which
    /// shortens a quantity but keeps its notation.
    pub fn stays_respelled(&self) -> bool {
        let Some((desired, live)) = self.desired().zip(self.ignored.live()) else { return false };
        let ends_in =
            |value: &Value, suffix| value.as_str().is_some_and(|text| text.ends_with(suffix));
        self.is_custom_resource()
            || (ends_in(desired, 'i') != ends_in(live, 'i') && !ends_in(live, 'm'))
    }

    /// The path, with selectors in place of indexes where the items allow it.
    pub fn stable_path(&self) -> Path {
        let (pair, path) = (self.pair, self.ignored.path());
        let list = paths::parent(path);
        let is_left_empty = paths::value_at(&list, &pair.desired)
            .and_then(Value::as_array)
            .is_some_and(Vec::is_empty);
        if is_left_empty {
            return list;
        }
        if pair.is_secret() {
            return path.clone();
        }
        let values = [self.ignored.desired(), self.ignored.live()];
        Site { path, values, objects: [&pair.desired, &pair.live] }.stable_path()
    }

    /// Call this once everything at `path` has been left out.
    pub fn warn_of_exclusion(&self, path: &Path, warnings: &mut Warnings) {
        let remedy = match self.ignored.reason() {
            Reason::Reordered => "; better, put the manifest's items in live's order",
            Reason::Equivalent => "; better, spell the value as live does",
            _ => "",
        };
        warnings.wider(
            format_args!("{}: {path}", self.pair.id),
            format_args!("every edit there{remedy}"),
        );
    }

    /// The comment above the translation.
    pub fn caption(&self) -> String {
        match (self.ignored.rule().and_then(|note| note.reason()), self.ignored.reason()) {
            (Some(reason), _) => reason,
            (_, Reason::Default) => "The server fills in defaults.",
            (_, Reason::Assigned) => "The server chooses the value.",
            (_, Reason::Equivalent) => "The same value comes in another spelling.",
            (_, Reason::Reordered) => "The same items come in another order.",
            (_, Reason::Admission) => "Admission changes what is sent.",
            _ => "Another writer sets it.",
        }
        .to_owned()
    }
}

/// permadiff names claim templates by key, but the server replaces the list whole.
fn is_claim_templates(list: &Path) -> bool {
    matches!(list.segments().last(), Some(Segment::Field(name)) if name == "volumeClaimTemplates")
}
