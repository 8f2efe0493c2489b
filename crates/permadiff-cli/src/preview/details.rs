//! The part under the answer: each object's changes, with repeats folded.

use std::collections::HashSet;

use permadiff::{Change, Verdict, credential, ownership};
use permadiff_loops::why::Role;
use serde_json::json;

use super::cause::{self, Kind};
use super::words::{self, Names};
use super::{Attempt, Outcome, Preview, config};
use crate::helm::FIELD_MANAGER;
use crate::print::{self, counted};

/// A change that this many objects share is shown once. For a version label, two are enough.
const WORTH_FOLDING: usize = 3;

/// One object, or the changes that several share. Nothing is escaped yet.
pub(super) struct Detail<'a> {
    pub word: String,
    /// `None` for a failure.
    pub verdict: Option<Verdict>,
    pub subject: String,
    pub consequence: Option<String>,
    /// Each with its remarks.
    pub changes: Vec<(&'a Change, Vec<String>)>,
    pub notes: Vec<String>,
}

/// Whether nothing but version labels change.
pub(super) fn is_relabelled(outcome: &Outcome) -> bool {
    outcome.report.changes().iter().all(|change| outcome.role_of(change) == Role::VersionLabel)
}

/// With `verbose`, nothing is folded or left out.
pub(super) fn details(preview: &Preview, verbose: bool) -> Vec<Detail<'_>> {
    let names = Names::new(&preview.outcomes);
    let repeats = if verbose { Vec::new() } else { repeats(&preview.outcomes) };
    let folded: HashSet<&str> = repeats.iter().map(|(key, _)| key.as_str()).collect();
    let mut details = Vec::new();
    for outcome in &preview.outcomes {
        let is_shown = |change: &&Change| {
            verbose
                || !(is_explained_checksum(outcome, change)
                    || fold_key(outcome, change).is_some_and(|key| folded.contains(&*key)))
        };
        let inherited = outcome.succession.iter().flat_map(|it| it.report.changes());
        let shown = outcome.report.changes().iter().filter(is_shown).chain(inherited);
        let detail = Detail {
            word: word(outcome),
            verdict: outcome.refusal().is_none().then(|| outcome.verdict()),
            subject: print::subject(&outcome.report),
            consequence: consequence(outcome, preview, &names),
            changes: shown.map(|change| (change, remarks(outcome, change))).collect(),
            notes: notes(outcome, verbose),
        };
        let is_quiet = matches!(outcome.verdict(), Verdict::InSync | Verdict::Update)
            && outcome.refusal().is_none();
        if verbose || !is_quiet || !detail.changes.is_empty() || !detail.notes.is_empty() {
            details.push(detail);
        }
    }

    let by_objects = repeats.iter().map(|(_, group)| {
        let is_label = group[0].0.role_of(group[0].1) == Role::VersionLabel;
        let subject = match is_label {
            true => counted(group.len(), "object"),
            false => words::list(group.iter().map(|(outcome, _)| names.full(outcome))),
        };
        (subject, group[0].1)
    });
    details.extend(words::grouped(by_objects).into_iter().map(|(subject, changes)| Detail {
        word: "alike".to_owned(),
        verdict: changes.iter().map(|change| change.impact()).max(),
        subject,
        consequence: None,
        changes: changes.into_iter().map(|change| (change, Vec::new())).collect(),
        notes: Vec::new(),
    }));
    details
}

fn repeats(outcomes: &[Outcome]) -> Vec<(String, Vec<(&Outcome, &Change)>)> {
    let keyed = outcomes.iter().flat_map(|outcome| {
        let changes = outcome.report.changes().iter();
        changes.filter_map(move |change| Some((fold_key(outcome, change)?, (outcome, change))))
    });
    let mut groups = words::grouped(keyed);
    groups.retain(|(_, group)| {
        let is_label = group[0].0.role_of(group[0].1) == Role::VersionLabel;
        group.len() >= if is_label { 2 } else { WORTH_FOLDING }
    });
    groups
}

/// What equal changes have in common. `None` for one that must stand under its own object.
fn fold_key(outcome: &Outcome, change: &Change) -> Option<String> {
    let sides = [change.live(), change.desired()];
    let stands_alone = change.impact() == Verdict::Replace
        || outcome.refusal().is_some()
        || outcome.role_of(change) == Role::Checksum
        || sides.into_iter().flatten().any(credential::is_hidden)
        || !remarks(outcome, change).is_empty();
    (!stands_alone).then(|| format!("{} {}", change.path(), json!(sides)))
}

/// Two hashes tell a reader nothing, once the headline names what they stand for.
fn is_explained_checksum(outcome: &Outcome, change: &Change) -> bool {
    outcome.role_of(change) == Role::Checksum
        && change.impact() == Verdict::Roll
        && !matches!(change.path().last_field(), "name" | "secretName")
        && outcome.causes.iter().all(|cause| cause.kind != Kind::Unknown)
}

fn notes(outcome: &Outcome, verbose: bool) -> Vec<String> {
    let ignored = outcome.report.ignored().iter().filter(|_| verbose);
    let ignored = ignored.map(|it| format!("{} is ignored: {}", it.path(), it.reason()));
    print::own_notes(&outcome.report).chain(&outcome.notes).cloned().chain(ignored).collect()
}

fn word(outcome: &Outcome) -> String {
    match outcome.attempt {
        Attempt::Made => outcome.verdict().to_string(),
        Attempt::Refused(_) => "fails".to_owned(),
        Attempt::Skipped => format!("skipped {}", outcome.verdict()),
    }
}

fn consequence(outcome: &Outcome, preview: &Preview, names: &Names<'_>) -> Option<String> {
    let words = outcome.report.consequence();
    if let Some(succession) = &outcome.succession {
        return Some(format!("takes the place of {}", succession.former_name));
    }
    if outcome.refusal().is_some() || outcome.verdict() == Verdict::Create {
        return None;
    }
    if outcome.changes_data() && outcome.verdict() == Verdict::Update {
        let users = config::users(outcome, &preview.outcomes);
        if !users.is_empty() {
            return Some(format!("used by {}", words::and(users.iter().map(|it| names.short(it)))));
        }
    }
    let needless = if outcome.is_needless() && outcome.restarts() { " (needless)" } else { "" };
    Some(match &outcome.causes[..] {
        [] => words.to_owned(),
        causes if words.starts_with("restarts") && !words.contains(';') => {
            format!("{words} {}{needless}", cause::because(causes))
        }
        causes => format!("{words}; it rolls {}{needless}", cause::because(causes)),
    })
}

/// The report's own remarks, and whose edit of the live object this change undoes.
fn remarks(outcome: &Outcome, change: &Change) -> Vec<String> {
    let mut remarks = print::change_remarks(change);
    if change.manager().is_none() && change.live().is_some() {
        let entries = ownership::entries(&outcome.old);
        let holders = entries.iter().filter(|it| it.holds(&outcome.old, change.path()));
        let managers: Vec<&str> = holders.map(|it| it.manager()).collect();
        if !managers.contains(&FIELD_MANAGER) {
            remarks.extend(managers.first().map(|manager| format!("set by {manager}")));
        }
    }
    remarks
}
