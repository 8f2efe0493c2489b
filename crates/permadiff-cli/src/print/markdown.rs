//! `-o markdown`: for a comment on a pull request.

use std::io::{self, Write};

use permadiff::{Path, Report};

use super::entry::{self, Deed, Entry};
use super::escape::{markdown, markdown_code, terminal};
use super::printer::Layout;
use super::tally::{self, Tally};
use super::values::Shown;

pub(super) struct Markdown {
    pub verbose: bool,
    pub many: bool,
    /// Held back, because the summary comes first.
    pub body: Vec<u8>,
}

impl Layout for Markdown {
    fn entry(&mut self, _: &mut dyn Write, entry: &Entry) -> io::Result<()> {
        match entry {
            Entry::Compared(report, _)
                if self.many && !self.verbose && !entry::is_notable(report) =>
            {
                Ok(())
            }
            Entry::Compared(report, deed) => self.report(report, *deed),
            Entry::Pruned(id) => {
                self.headline("prune", &id.to_string(), Some("kubectl would delete it"))
            }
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
        let consequence =
            consequence.map(|consequence| format!(": {consequence}")).unwrap_or_default();
        writeln!(self.body, "\n### {word} {}{consequence}", markdown_code(subject))
    }

    fn report(&mut self, report: &Report, deed: Option<Deed>) -> io::Result<()> {
        let (word, consequence) = entry::headline(report, deed);
        self.headline(&word, &entry::subject(report), consequence)?;
        self.changes(report)?;
        if deed.is_none() && entry::warns_of_restart(report) {
            writeln!(self.body, "\n> **Warning:** {}.", entry::RESTART_WARNING)?;
        }
        for note in entry::own_notes(report) {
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
            let shown = Shown::new(change.live(), change.desired(), self.verbose);
            self.row(
                change.path(),
                &shown,
                &change.impact().to_string(),
                &entry::change_remarks(change),
            )?;
            if !shown.lines.is_empty() {
                texts.push(format!("@@ {} @@", change.path()));
                texts.extend(shown.lines);
            }
        }
        if !texts.is_empty() {
            // No line starts with a backtick, so none can close the fence.
            let lines: Vec<_> = texts.iter().map(|line| terminal(line)).collect();
            writeln!(self.body, "\n```diff\n{}\n```", lines.join("\n"))?;
        }
        Ok(())
    }

    fn ignored(&mut self, report: &Report) -> io::Result<()> {
        let Some(summary) = tally::ignored_summary(report) else { return Ok(()) };
        let verbose = self.verbose;
        if verbose {
            writeln!(self.body, "\n<details><summary>{summary}</summary>")?;
        } else {
            writeln!(self.body, "\n{summary}.")?;
        }
        for (index, ignored) in report
            .ignored()
            .iter()
            .filter(|ignored| verbose || entry::is_by_hand(ignored))
            .enumerate()
        {
            if index == 0 {
                self.table_head("Reason")?;
            }
            let shown = Shown::new(ignored.live(), ignored.desired(), false);
            self.row(
                ignored.path(),
                &shown,
                &ignored.reason().to_string(),
                &entry::ignored_remarks(ignored),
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
        shown: &Shown,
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
