//! `-o markdown`: for a comment on a pull request.

use std::io::{self, Write};

use permadiff::sync::Action;
use permadiff::{Change, Path, Printable, Report, Verdict};

use super::comment::{Comment, Section};
use super::entry::Entry;
use super::escape::{markdown, markdown_code, markdown_with_code};
use super::layout::Layout;
use super::next_step::next_step;
use super::tally::Tally;
use super::values::ShownValues;
use super::wording;

pub(super) struct Markdown {
    pub verbose: bool,
    pub many: bool,
    /// They are written at the end, because the summary comes first.
    pub sections: Vec<Section>,
}

impl Layout for Markdown {
    fn entry(&mut self, _: &mut dyn Write, entry: &Entry) -> io::Result<()> {
        let section = match entry {
            Entry::Compared(report, _)
                if self.many && !self.verbose && !wording::is_notable(report) =>
            {
                return Ok(());
            }
            Entry::Compared(report, action) => self.report(report, *action),
            Entry::Pruned(id) => Section {
                verdict: Some(Verdict::Delete),
                headline: headline("prune", &id.to_string(), Some(wording::PRUNED)),
                body: String::new(),
            },
            Entry::Failed(failure) => {
                let changes = failure.report.as_ref().map(|report| self.changes(report));
                let cause = markdown_code(&failure.cause);
                Section {
                    verdict: None,
                    headline: headline("failed", &failure.id.to_string(), None),
                    body: format!("\nCause: {cause}\n{}", changes.unwrap_or_default()),
                }
            }
        };
        self.sections.push(section);
        Ok(())
    }

    fn end(&mut self, out: &mut dyn Write, tally: &Tally) -> io::Result<()> {
        let mut lead = format!("**permadiff**: {}\n", tally.summary());
        lead.extend(tally.caveats().iter().map(|caveat| format!("\n> {}\n", markdown(caveat))));
        let comment = Comment { lead, sections: std::mem::take(&mut self.sections) };
        out.write_all(comment.fit().as_bytes())
    }
}

impl Markdown {
    fn report(&self, report: &Report, action: Option<Action>) -> Section {
        let (word, consequence) = wording::headline(report, action);
        let mut body = self.changes(report);
        if action.is_none() && wording::warns_of_restart(report) {
            body += &format!("\n> **Warning:** {}.\n", wording::RESTART_WARNING);
        }
        let step = next_step(report).filter(|_| action.is_none());
        body.extend(step.map(|step| note("Next step", &step)));
        body.extend(wording::own_notes(report).map(|text| note("Note", text)));
        body.extend(self.ignored(report));
        Section {
            verdict: Some(report.verdict()),
            headline: headline(&word, &wording::subject(report), consequence),
            body,
        }
    }

    fn changes(&self, report: &Report) -> String {
        let with_remarks = |change| (change, wording::change_remarks(change));
        changes(["Live", "Desired"], report.changes().iter().map(with_remarks), self.verbose)
    }

    fn ignored(&self, report: &Report) -> Option<String> {
        let summary = wording::ignored_summary(report)?;
        let listed =
            report.ignored().iter().filter(|ignored| self.verbose || wording::is_by_hand(ignored));
        let rows = listed.map(|ignored| {
            let shown = ShownValues::new(ignored.live(), ignored.desired(), false);
            let reason = ignored.reason().to_string();
            row(ignored.path(), &shown, &reason, &wording::ignored_remarks(ignored))
        });
        let table = table(["Live", "Desired"], "Reason", rows.collect());
        Some(match self.verbose {
            true => format!("\n<details><summary>{summary}</summary>\n{table}\n</details>\n"),
            false => format!("\n{summary}.\n{table}"),
        })
    }
}

/// The heading of an object's section.
pub fn headline(word: &str, subject: &str, consequence: Option<&str>) -> String {
    let consequence = consequence.map(|consequence| format!(": {}", markdown(consequence)));
    format!("\n### {word} {}{}\n", markdown_code(subject), consequence.unwrap_or_default())
}

/// A labelled remark, whose code stands in backticks.
pub fn note(label: &str, text: &str) -> String {
    format!("\n> **{label}:** {}\n", markdown_with_code(text))
}

/// A table of changes with their remarks, and under it what differs in files.
pub fn changes<'c>(
    sides: [&str; 2],
    changes: impl Iterator<Item = (&'c Change, Vec<String>)>,
    whole: bool,
) -> String {
    let (mut rows, mut texts) = (String::new(), Vec::new());
    for (change, remarks) in changes {
        let shown = ShownValues::of_change(change, whole);
        rows += &row(change.path(), &shown, &change.impact().to_string(), &remarks);
        if !shown.lines.is_empty() {
            texts.push(format!("@@ {} @@", change.path()));
            texts.extend(shown.lines);
        }
    }
    let mut text = table(sides, "Impact", rows);
    if !texts.is_empty() {
        // No line starts with a backtick, so none can close the fence.
        let lines: Vec<_> = texts.iter().map(|line| Printable(line).to_string()).collect();
        text += &format!("\n```diff\n{}\n```\n", lines.join("\n"));
    }
    text
}

fn table([old, new]: [&str; 2], last: &str, rows: String) -> String {
    if rows.is_empty() {
        return rows;
    }
    format!("\n| Path | {old} | {new} | {last} |\n|---|---|---|---|\n{rows}")
}

fn row(path: &Path, shown: &ShownValues, word: &str, remarks: &[String]) -> String {
    let [live, desired] = [&shown.live, &shown.desired]
        .map(|value| value.as_deref().map_or("(none)".to_owned(), markdown_code));
    let remarks = if remarks.is_empty() {
        String::new()
    } else {
        format!(" ({})", markdown(&remarks.join("; ")))
    };
    format!("| {} | {live} | {desired} | {word}{remarks} |\n", markdown_code(&path.to_string()))
}
