//! Prints the report. The words that the formats share are here, and are not escaped yet.

mod json;
mod markdown;
mod text;

use std::io::{self, BufWriter, Write};

use permadiff::Verdict;
use permadiff_loops::why::When;

use super::report::{Accepted, Action, Author, Checked, Edit, NextWrite, Report, Source};
use crate::print::{Format, ShownValues, counted};

/// Without `-v`, a gap names only this many things.
const MOST_NAMED: usize = 8;

pub fn print(report: &Report, format: Format, is_verbose: bool) -> io::Result<()> {
    let mut out = BufWriter::new(anstream::stdout().lock());
    let written = match format {
        Format::Text => text::write(&mut out, report, is_verbose),
        Format::Json => json::write(&mut out, report),
        Format::Markdown => markdown::write(&mut out, report, is_verbose),
    };
    // The exit code still answers when the reader has gone, as `head` does.
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// It reassures only as far as the evidence goes.
fn conclusion(report: &Report) -> String {
    let objects = &report.objects;
    let count = |is_meant: fn(&Checked) -> bool| objects.iter().filter(|it| is_meant(it)).count();
    let checked = format!(
        "{} in {}",
        counted(objects.len() + report.hand_made.len(), "object"),
        report.scope
    );
    let parts = [
        (count(|it| !it.edits.is_empty()), "edited"),
        (count(|it| it.deleted.is_some()), "deleted"),
        (report.hand_made.len(), "made by hand"),
    ];
    let blind = count(|it| !it.removals_checked);
    let overwritten = count(|it| it.accepted.iter().any(|accepted| accepted.is_notable));
    let mut text = match (report.has_drift(), report.gaps.is_empty()) {
        (true, _) => format!("Found drift among {checked}: {}.", tally(parts)),
        (false, false) => {
            format!("Checked {checked}, which is not all, and found no edit by hand.")
        }
        (false, true) if blind + overwritten + report.skipped > 0 => {
            format!("Found no edit by hand in {checked}.")
        }
        (false, true) if objects.is_empty() => {
            format!("Found nothing to check in {}.", report.scope)
        }
        (false, true) => format!("No drift in {checked}."),
    };
    let edits = |next_write| {
        objects.iter().flat_map(|it| &it.edits).filter(|it| it.next_write == next_write).count()
    };
    let forecast = [
        (edits(NextWrite::Undoes), "will be undone"),
        (edits(NextWrite::Conflicts), "will make the next upgrade or apply fail"),
        (edits(NextWrite::Keeps), "will stay"),
    ];
    if forecast.iter().any(|(count, _)| *count > 0) {
        text += &format!(" Of the edits, {}.", tally(forecast));
    }
    if overwritten > 0 {
        text += &format!(" Other programs have changed {}.", counted(overwritten, "object"));
    }
    if report.skipped > 0 {
        text += &format!(" Left out {} made by hand.", counted(report.skipped, "object"));
    }
    if blind > 0 {
        text += &format!(
            " For {}, no manifest is at hand, so a removed field may not show.",
            counted(blind, "object")
        );
    }
    text
}

fn tally(parts: [(usize, &str); 3]) -> String {
    let parts = parts.iter().filter(|(count, _)| *count > 0);
    parts.map(|(count, words)| format!("{count} {words}")).collect::<Vec<_>>().join(", ")
}

fn gaps(report: &Report, is_whole: bool) -> impl Iterator<Item = String> {
    report.gaps.iter().map(move |(cause, names)| {
        let (named, more) =
            names.split_at(if is_whole { names.len() } else { names.len().min(MOST_NAMED) });
        let more =
            if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
        format!("{}{more}: {cause}", named.join(", "))
    })
}

/// The objects with something to tell, each with the differences to list that are no drift.
fn listed(report: &Report, is_verbose: bool) -> impl Iterator<Item = (&Checked, Vec<&Accepted>)> {
    report.objects.iter().filter_map(move |object| {
        let accepted: Vec<_> =
            object.accepted.iter().filter(|it| is_verbose || it.is_notable).collect();
        (object.has_drift() || !accepted.is_empty()).then_some((object, accepted))
    })
}

fn state(object: &Checked) -> &'static str {
    match object.verdict() {
        Verdict::Create => "deleted",
        Verdict::InSync => "differs",
        _ => "edited",
    }
}

/// Such as `Helm release shop, revision 2`.
fn owner(object: &Checked) -> String {
    let manager = object.owner.manager.as_deref();
    match (&object.owner.release, object.owner.intent, manager) {
        (Some(release), ..) => {
            format!("Helm release {}, revision {}", release.name, release.revision)
        }
        (_, Source::LastApplied, _) => format!("last applied by {}", manager.unwrap_or("kubectl")),
        (_, Source::Record, Some(manager)) => format!("recorded by {manager}"),
        (.., Some(manager)) => format!("owned by {manager}"),
        _ => "no owner is known".to_owned(),
    }
}

/// `is_exact` says that the time is that of the deed, and not just of the manager's last write.
fn author(author: &Author, is_exact: bool) -> String {
    let time = author.time.map(|time| match is_exact || author.user.is_some() {
        true => format!(" at {} UTC", When::At(time)),
        false => format!(", last used at {} UTC", When::At(time)),
    });
    let who = match (&author.user, &author.manager) {
        (Some(user), Some(manager)) => format!("by {user} with {manager}"),
        (_, Some(manager)) => format!("with {manager}"),
        _ => "by someone unknown".to_owned(),
    };
    let possible = match &author.possible_users[..] {
        [] => String::new(),
        users => format!(", perhaps by {}", users.join(" or ")),
    };
    format!("{who}{}{possible}", time.unwrap_or_default())
}

fn action(edit: &Edit) -> &'static str {
    match edit.action {
        Action::Changed => "changed",
        Action::Added => "added",
        Action::Removed => "removed",
        Action::Set => "set",
    }
}

fn next_write(object: &Checked) -> &'static str {
    match (object.owner.intent, object.owner.manager.as_deref()) {
        (Source::Helm, _) => "the next upgrade",
        (_, Some(manager)) if !manager.starts_with("kubectl") => "the next sync",
        _ => "the next apply",
    }
}

fn prospect(object: &Checked, edit: &Edit) -> Option<String> {
    let deed = match (edit.next_write, edit.impact) {
        (NextWrite::Unknown, _) => return None,
        (NextWrite::Keeps, _) => "keeps it",
        (NextWrite::Conflicts, _) => "fails on a conflict, unless it is forced",
        (NextWrite::Undoes, Verdict::Roll) => "undoes it, which changes the pod template",
        (NextWrite::Undoes, Verdict::Replace) => "cannot undo it in place",
        (NextWrite::Undoes, _) => "undoes it",
    };
    Some(format!("{} {deed}", next_write(object)))
}

const RECREATED: &str = "the next upgrade creates it again";

/// The owner's value comes first, as `live`, since the edit led away from it.
fn values(edit: &Edit, is_whole: bool) -> ShownValues {
    ShownValues::at(&edit.path, edit.desired.as_ref(), edit.live.as_ref(), is_whole)
}

fn accepted_values(accepted: &Accepted) -> ShownValues {
    ShownValues::new(accepted.desired.as_ref(), accepted.live.as_ref(), false)
}

/// Why a difference is no drift.
fn excuse(accepted: &Accepted) -> String {
    let manager = accepted.manager.as_ref().map(|manager| format!("set by {manager}"));
    let words: Vec<String> = manager.into_iter().chain(accepted.detail.clone()).collect();
    if words.is_empty() { accepted.reason.to_string() } else { words.join("; ") }
}
