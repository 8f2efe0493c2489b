//! The words that the text and Markdown layouts share. Nothing is escaped yet.

use std::collections::BTreeMap;
use std::fmt::Display;

use permadiff::sync::Action;
use permadiff::{Change, Ignored, Reason, Report, RuleNote, Verdict, credential};

/// How the report's note starts when nothing shows which fields the owner set.
pub(super) const REMOVALS_UNCHECKED: &str = "removals could not be checked";

pub(super) const PRUNED: &str = "kubectl would delete it";

pub(super) const RESTART_WARNING: &str = "the pod template differs in order or spelling only, but kubectl or Helm would write it and restart the pods; `permadiff apply` would not";

pub(super) fn warns_of_restart(report: &Report) -> bool {
    report.literal_write_restarts() && !report.template_changed()
}

/// Whether an object is listed, and not only counted, when there are many.
pub(super) fn is_notable(report: &Report) -> bool {
    report.verdict() != Verdict::InSync
        || warns_of_restart(report)
        || own_notes(report).next().is_some()
        || report.ignored().iter().any(is_by_hand)
}

/// Whether a note is likely to hold for most objects of a run, and so is printed once, at the end.
pub(super) fn is_common(note: &str) -> bool {
    [REMOVALS_UNCHECKED, "admission was not asked again"]
        .iter()
        .any(|start| note.starts_with(start))
}

/// The notes that are about this object alone.
pub fn own_notes(report: &Report) -> impl Iterator<Item = &String> {
    report.notes().iter().filter(|note| !is_common(note))
}

pub(super) fn is_by_hand(ignored: &Ignored) -> bool {
    ignored.by_hand() && ignored.reason() == Reason::Foreign
}

/// Such as "StatefulSet db/pg".
pub fn subject(report: &Report) -> String {
    match report.namespace() {
        Some(namespace) => format!("{} {namespace}/{}", report.kind(), report.name()),
        None => format!("{} {}", report.kind(), report.name()),
    }
}

/// The verdict or action that leads an object's lines, and what it means for pods and data.
pub(super) fn headline(report: &Report, action: Option<Action>) -> (String, Option<&str>) {
    let consequence = match action {
        Some(Action::Absorbed) => Some("admission undoes the change; nothing to write"),
        Some(Action::Created | Action::Unchanged) => None,
        _ => Some(report.consequence()),
    };
    (action.map_or_else(|| report.verdict().to_string(), |action| action.to_string()), consequence)
}

/// That values which read alike do differ, who set live's, and which rule made this a change.
pub fn change_remarks(change: &Change) -> Vec<String> {
    let reads_alike =
        change.desired() == change.live() && change.live().is_some_and(credential::is_hidden);
    let hidden = reads_alike.then(|| "the hidden value changes".to_owned());
    let manager = change.manager().map(|manager| format!("set by {manager}"));
    hidden.into_iter().chain(manager).chain(change.rule().map(rule_remark)).collect()
}

/// The details of an ignored difference's reason.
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

/// Such as "12 differences ignored: 8 default, 4 admission".
pub(super) fn ignored_summary(report: &Report) -> Option<String> {
    let mut reasons = BTreeMap::<Reason, usize>::new();
    for ignored in report.ignored() {
        *reasons.entry(ignored.reason()).or_default() += 1;
    }
    (!reasons.is_empty()).then(|| {
        format!("{} ignored: {}", counted(report.ignored().len(), "difference"), counts(reasons))
    })
}

/// Such as "1 object" and "2 objects".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Such as "8 default, 4 admission". Counts of zero are left out.
pub(super) fn counts(pairs: impl IntoIterator<Item = (impl Display, usize)>) -> String {
    let parts: Vec<_> = pairs
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .map(|(word, count)| format!("{count} {word}"))
        .collect();
    parts.join(", ")
}
