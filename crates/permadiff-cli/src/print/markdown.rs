//! `-o markdown`: for a comment on a pull request.

use std::io::{self, Write};

use permadiff::sync::Action;
use permadiff::{Path, Printable, Report};

use super::entry::Entry;
use super::escape::{markdown, markdown_code};
use super::layout::Layout;
use super::tally::Tally;
use super::values::ShownValues;
use super::wording;

pub(super) struct Markdown {
    pub verbose: bool,
    pub many: bool,
    /// The objects' sections. They are written at the end, because the summary comes first.
    pub body: Vec<u8>,
}

impl Layout for Markdown {
    fn entry(&mut self, _: &mut dyn Write, entry: &Entry) -> io::Result<()> {
        match entry {
            Entry::Compared(report, _)
                if self.many && !self.verbose && !wording::is_notable(report) =>
            {
                Ok(())
            }
            Entry::Compared(report, action) => self.report(report, *action),
            Entry::Pruned(id) => self.headline("prune", &id.to_string(), Some(wording::PRUNED)),
            Entry::Failed(failure) => {
                self.headline("failed", &failure.id.to_string(), None)?;
                writeln!(self.body, "\n{}", markdown_code(&failure.cause))?;
                failure.report.iter().try_for_each(|report| self.changes(report))
            }
        }
    }

    fn end(&mut self, out: &mut dyn Write, tally: &Tally) -> io::Result<()> {
        writeln!(out, "**permadiff**: {}", tally.summary())?;
        tally.caveats().iter().try_for_each(|caveat| writeln!(out, "\n> {}", markdown(caveat)))?;
        out.write_all(&self.body)
    }
}

impl Markdown {
    fn headline(&mut self, word: &str, subject: &str, consequence: Option<&str>) -> io::Result<()> {
        let consequence = consequence
            .map(|consequence| format!(": {}", markdown(consequence)))
            .unwrap_or_default();
        writeln!(self.body, "\n### {word} {}{consequence}", markdown_code(subject))
    }

    fn report(&mut self, report: &Report, action: Option<Action>) -> io::Result<()> {
        let (word, consequence) = wording::headline(report, action);
        self.headline(&word, &wording::subject(report), consequence)?;
        self.changes(report)?;
        if action.is_none() && wording::warns_of_restart(report) {
            writeln!(self.body, "\n> **Warning:** {}.", wording::RESTART_WARNING)?;
        }
        for note in wording::own_notes(report) {
            writeln!(self.body, "\n> **Note:** {}", markdown(note))?;
        }
        self.ignored(report)
    }

    fn changes(&mut self, report: &Report) -> io::Result<()> {
        if report.changes().is_empty() {
            return Ok(());
        }
        let mut texts = Vec::new();
        self.table_head("Impact")?;
        for change in report.changes() {
            let shown = ShownValues::of_change(change, self.verbose);
            self.row(
                change.path(),
                &shown,
                &change.impact().to_string(),
                &wording::change_remarks(change),
            )?;
            if !shown.lines.is_empty() {
                texts.push(format!("@@ {} @@", change.path()));
                texts.extend(shown.lines);
            }
        }
        if !texts.is_empty() {
            // No line starts with a backtick, so none can close the fence.
            let lines: Vec<_> = texts.iter().map(|line| Printable(line).to_string()).collect();
            writeln!(self.body, "\n```diff\n{}\n```", lines.join("\n"))?;
        }
        Ok(())
    }

    fn ignored(&mut self, report: &Report) -> io::Result<()> {
        let Some(summary) = wording::ignored_summary(report) else { return Ok(()) };
        let verbose = self.verbose;
        if verbose {
            writeln!(self.body, "\n<details><summary>{summary}</summary>")?;
        } else {
            writeln!(self.body, "\n{summary}.")?;
        }
        for (index, ignored) in report
            .ignored()
            .iter()
            .filter(|ignored| verbose || wording::is_by_hand(ignored))
            .enumerate()
        {
            if index == 0 {
                self.table_head("Reason")?;
            }
            let shown = ShownValues::new(ignored.live(), ignored.desired(), false);
            self.row(
                ignored.path(),
                &shown,
                &ignored.reason().to_string(),
                &wording::ignored_remarks(ignored),
            )?;
        }
        if verbose { writeln!(self.body, "\n</details>") } else { Ok(()) }
    }

    fn table_head(&mut self, last: &str) -> io::Result<()> {
        writeln!(self.body, "\n| Path | Live | Desired | {last} |\n|---|---|---|---|")
    }

    fn row(
        &mut self,
        path: &Path,
        shown: &ShownValues,
        word: &str,
        remarks: &[String],
    ) -> io::Result<()> {
        let [live, desired] = [&shown.live, &shown.desired]
            .map(|value| value.as_deref().map_or("(none)".to_owned(), markdown_code));
        let remarks = if remarks.is_empty() {
            String::new()
        } else {
            format!(" ({})", markdown(&remarks.join("; ")))
        };
        writeln!(
            self.body,
            "| {} | {live} | {desired} | {word}{remarks} |",
            markdown_code(&path.to_string())
        )
    }
}
