//! The places to leave out of another tool's comparison, which is all that those tools offer.

use std::collections::HashSet;
use std::fmt;
use std::rc::Rc;

use permadiff::{Ignored, Path, Reason, Rule, Segment, glob};
use serde_json::Value;

use super::{Input, Warnings, atomic};
use crate::Pair;
use crate::stable_path::StablePaths;

/// It usually covers a whole `spec`, so only the differences that it explains are exported.
const ZERO_IS_ABSENT: &str = "zero-is-absent";

/// A place that a rule leaves out or compares loosely.
pub struct Exclusion<'a> {
    pub rule: &'a Rule,
    pub path: Path,
    /// `None` for `ignore`.
    pub mode: Option<&'a str>,
}

impl<'a> Exclusion<'a> {
    /// The paths of a rule that can become exclusions. It warns of the rule's other parts.
    pub fn all_of(rule: &'a Rule, warnings: &mut Warnings) -> Vec<Self> {
        if !rule.enforce().is_empty() || !rule.revert_managers().is_empty() {
            warnings.left_out(
                origin(rule),
                "`enforce` and `revertManagers` make a comparison stricter",
            );
        }
        let ignored = rule.ignore().iter().map(|path| (path, None));
        let compared = rule.compare().map(|(path, mode)| (path, Some(mode)));
        let places = ignored.chain(compared).flat_map(|(path, mode)| {
            as_stored(rule, path).map(move |path| Self { rule, path, mode })
        });
        let is_exportable = |place: &Self| match place.mode {
            // The other tools hold every list to its order anyway.
            Some("ordered") => false,
            Some(ZERO_IS_ABSENT) => {
                let why = "`zero-is-absent` would hide every edit there; -f covers the differences that it explains";
                warnings.left_out(place, why);
                false
            }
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
        places.filter(is_exportable).collect()
    }

    /// Warns that an exported mode has become a plain exclusion.
    pub fn warn_if_wider(&self, warnings: &mut Warnings) {
        if let Some(mode) = self.mode {
            warnings.wider(self, format_args!("every edit there, not only what `{mode}` accepts"));
        }
    }
}

impl fmt::Display for Exclusion<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", origin(self.rule), self.path)
    }
}

/// The other tools see a Secret's `stringData` as `data`. Other kinds may have a field of that name.
fn as_stored(rule: &Rule, path: &Path) -> impl Iterator<Item = Path> {
    let may_be_secret = rule.kind().is_none_or(|kind| glob::matches(kind, "Secret"));
    let in_data = path.in_secret_data().filter(|_| may_be_secret);
    let is_replaced = in_data.is_some() && rule.kind() == Some("Secret");
    in_data.into_iter().chain((!is_replaced).then(|| path.clone()))
}

/// Where a rule stands, as `file:line`.
pub fn origin(rule: &Rule) -> String {
    format!("{}:{}", rule.note().source(), rule.note().line())
}

/// The comment above a rule's translation.
pub fn caption(rule: &Rule) -> String {
    rule.note().reason().map_or_else(|| format!("From {}", origin(rule)), str::to_owned)
}

/// A difference that permadiff ignores, and that no exported path of a rule covers.
pub struct Explained<'a> {
    pub pair: &'a Pair,
    pub ignored: &'a Ignored,
    /// Whether `ignoreManagers` in a rule file decided it.
    pub by_manager_rule: bool,
    /// Whether `zero-is-absent` decided it.
    pub is_zero: bool,
    paths: Rc<StablePaths<'a>>,
}

impl<'a> Input<'a> {
    pub fn explained(&self) -> Vec<Explained<'a>> {
        let notes: HashSet<_> = self.rules.iter().map(Rule::note).collect();
        let mut explained = Vec::new();
        for pair in self.pairs {
            let paths = Rc::new(StablePaths::new(pair));
            let matching = self.rules.matching(&pair.desired, &pair.live);
            // A sync undoes an edit by hand, and so ends that difference.
            for ignored in pair.report.ignored().iter().filter(|ignored| !ignored.by_hand()) {
                let in_file = ignored.rule().is_some_and(|note| notes.contains(note));
                let by_manager_rule = in_file && ignored.manager().is_some();
                let covering = matching.covering(ignored.path());
                let has_verb = |verb| covering.iter().any(|path| path.verb == verb);
                let is_zero = in_file
                    && !by_manager_rule
                    && ignored.desired().zip(ignored.live()).is_none()
                    && has_verb(ZERO_IS_ABSENT)
                    && !has_verb("ignore")
                    && !has_verb("superset");
                if by_manager_rule || is_zero || !in_file {
                    let paths = paths.clone();
                    explained.push(Explained { pair, ignored, by_manager_rule, is_zero, paths });
                }
            }
        }
        explained
    }
}

impl Explained<'_> {
    pub fn is_custom_resource(&self) -> bool {
        permadiff::is_namespaced(&self.pair.id.api_version, &self.pair.id.kind).is_none()
    }

    /// Desired's value, unless it is null.
    pub fn desired(&self) -> Option<&Value> {
        self.ignored.desired().filter(|value| !value.is_null())
    }

    /// Whether it lies in a list that desired sets and that a write replaces whole. Only there does
    /// a tool that merges notice what only live has.
    pub fn is_in_atomic_list(&self) -> bool {
        let list = atomic::list(self.pair, self.ignored.path());
        list.and_then(|it| self.paths.get(&self.pair.desired, it.segments()))
            .is_some_and(Value::is_array)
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
        let (ignored, list) = (self.ignored, self.ignored.path().parent());
        let desired = self.paths.get(&self.pair.desired, list.segments());
        // A list that desired leaves empty is someone else's to fill, so it is left out whole.
        if desired.and_then(Value::as_array).is_some_and(Vec::is_empty) {
            return list;
        }
        self.paths.of(ignored.path(), [ignored.desired(), ignored.live()])
    }

    /// Warns that every edit at `path` is now hidden.
    pub fn warn_of_exclusion(&self, path: &Path, warnings: &mut Warnings) {
        let remedy = match self.ignored.reason() {
            Reason::Reordered => "; better, put the manifest's items in live's order",
            Reason::Equivalent => "; better, spell the value as live does",
            _ => "",
        };
        warnings
            .wider(format_args!("{}: {path}", self.pair), format_args!("every edit there{remedy}"));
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
            _ if self.is_zero => "A zero value is dropped or added.",
            _ => "Another writer sets it.",
        }
        .to_owned()
    }
}
