//! What `diff` and `apply` have to say about one object, in words that the printers share.

use permadiff::{Change, Ignored, Reason, Report, RuleNote, Verdict};

use crate::input::{Id, Object};

/// One object's result.
pub enum Entry {
    /// A comparison, and what `apply` did about it.
    Compared(Box<Report>, Option<Deed>),
    /// `kubectl diff --prune` would delete it.
    Pruned(Id),
    Failed(Box<Failure>),
}

/// What `apply` did, or would do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Deed {
    Created,
    Replaced,
    Patched,
    Scaled,
    Absorbed,
    Unchanged,
}

/// An object that could not be compared or applied.
pub struct Failure {
    pub id: Id,
    pub source: String,
    pub cause: String,
    /// The comparison, if it got that far.
    pub report: Option<Report>,
}

impl Entry {
    pub fn compared(report: Report) -> Self {
        Self::Compared(Box::new(report), None)
    }

    pub fn applied(report: Report, deed: Deed) -> Self {
        Self::Compared(Box::new(report), Some(deed))
    }

    pub fn failed(object: &Object, cause: impl ToString, report: Option<Report>) -> Self {
        Self::Failed(Box::new(Failure {
            id: object.id.clone(),
            source: object.origin.to_string(),
            cause: cause.to_string(),
            report,
        }))
    }
}

impl Deed {
    pub fn word(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Replaced => "replaced",
            Self::Patched => "patched",
            Self::Scaled => "scaled",
            Self::Absorbed => "absorbed",
            Self::Unchanged => "unchanged",
        }
    }
}

pub(super) const RESTART_WARNING: &str = "the pod template differs in order or spelling only, but kubectl or Helm would write it and restart the pods; `permadiff apply` would not";

pub(super) fn warns_of_restart(report: &Report) -> bool {
    report.literal_write_restarts() && !report.template_changed()
}

/// Whether an object deserves a mention among many.
pub(super) fn is_notable(report: &Report) -> bool {
    report.verdict() != Verdict::InSync
        || warns_of_restart(report)
        || own_notes(report).next().is_some()
        || report.ignored().iter().any(is_by_hand)
}

/// Whether a note is likely to hold for most objects of a run, and so is printed once, at the end.
pub(super) fn is_common(note: &str) -> bool {
    note.starts_with("removals could not be checked")
}

pub(super) fn own_notes(report: &Report) -> impl Iterator<Item = &String> {
    report.notes().iter().filter(|note| !is_common(note))
}

pub(super) fn is_by_hand(ignored: &Ignored) -> bool {
    ignored.by_hand() && ignored.reason() == Reason::Foreign
}

pub(super) fn subject(report: &Report) -> String {
    match report.namespace() {
        Some(namespace) => format!("{} {namespace}/{}", report.kind(), report.name()),
        None => format!("{} {}", report.kind(), report.name()),
    }
}

/// The word that leads an object's lines, and what follows from it.
pub(super) fn headline(report: &Report, deed: Option<Deed>) -> (String, Option<&str>) {
    let consequence = match deed {
        None | Some(Deed::Patched | Deed::Scaled) => Some(report.consequence()),
        Some(Deed::Absorbed) => Some("admission undoes the change; nothing to write"),
        Some(Deed::Replaced) if report.template_changed() => {
            Some("pods and claims are kept; the pod template changes")
        }
        Some(Deed::Replaced) => Some("pods and claims are kept"),
        Some(Deed::Created | Deed::Unchanged) => None,
    };
    (deed.map_or_else(|| report.verdict().to_string(), |deed| deed.word().to_owned()), consequence)
}

/// Who set live's value, and which rule made this a change.
pub(super) fn change_remarks(change: &Change) -> Vec<String> {
    let manager = change.manager().map(|manager| format!("set by {manager}"));
    manager.into_iter().chain(change.rule().map(rule_remark)).collect()
}

/// What there is to add to an ignored difference's reason.
pub(super) fn ignored_remarks(ignored: &Ignored) -> Vec<String> {
    let verb = if is_by_hand(ignored) { "added by hand with" } else { "set by" };
    let manager = ignored.manager().map(|manager| format!("{verb} {manager}"));
    ignored
        .detail()
        .map(str::to_owned)
        .into_iter()
        .chain(manager)
        .chain(ignored.rule().map(rule_remark))
        .collect()
}

fn rule_remark(rule: &RuleNote) -> String {
    let place = format!("rule at {}:{}", rule.source(), rule.line());
    rule.reason().map_or_else(|| place.clone(), |reason| format!("{place}: {}", reason.trim()))
}
