//! `-o text`: for a person at a terminal.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use permadiff::sync::Action;
use permadiff::{Ignored, Path, Printable, Report, Verdict};

use super::entry::Entry;
use super::layout::Layout;
use super::next_step::next_step;
use super::tally::Tally;
use super::values::ShownValues;
use super::wording;

const LIVE: Style = AnsiColor::Red.on_default();
const DESIRED: Style = AnsiColor::Green.on_default();
const WARNING: Style = AnsiColor::Yellow.on_default();
const FAINT: Style = Style::new().dimmed();
const STRONG: Style = Style::new().bold();
const NONE: &str = "(none)";

pub(super) struct Text {
    pub verbose: bool,
    /// Whether there are several objects. Those with nothing to report are then only counted.
    pub many: bool,
    pub has_printed: bool,
}

impl Layout for Text {
    fn entry(&mut self, out: &mut dyn Write, entry: &Entry) -> io::Result<()> {
        match entry {
            Entry::Compared(report, None)
                if self.many && !self.verbose && !wording::is_notable(report) =>
            {
                return Ok(());
            }
            Entry::Compared(report, action) => self.report(out, report, *action)?,
            Entry::Pruned(id) => {
                headline(out, "prune", AnsiColor::Red, &id.to_string(), Some(wording::PRUNED))?
            }
            // The cause goes to standard error.
            Entry::Failed(failure) => {
                headline(out, "failed", AnsiColor::Red, &failure.id.to_string(), None)?;
                failure.report.iter().try_for_each(|report| self.changes(out, report))?;
            }
        }
        self.has_printed = true;
        Ok(())
    }

    fn end(&mut self, out: &mut dyn Write, tally: &Tally) -> io::Result<()> {
        let summary = self.many.then(|| tally.summary());
        let lines: Vec<String> = summary.into_iter().chain(tally.caveats()).collect();
        if self.has_printed && !lines.is_empty() {
            writeln!(out)?;
        }
        lines.iter().try_for_each(|line| writeln!(out, "{}", Printable(line)))
    }
}

impl Text {
    fn report(
        &self,
        out: &mut dyn Write,
        report: &Report,
        action: Option<Action>,
    ) -> io::Result<()> {
        let (word, consequence) = wording::headline(report, action);
        headline(out, &word, colour(report.verdict()), &wording::subject(report), consequence)?;
        self.changes(out, report)?;
        if action.is_none() && wording::warns_of_restart(report) {
            note(out, "warning", wording::RESTART_WARNING)?;
        }
        if let Some(step) = next_step(report).filter(|_| action.is_none()) {
            note(out, "next step", &step)?;
        }
        wording::own_notes(report).try_for_each(|text| note(out, "note", text))?;
        if let Some(summary) =
            wording::ignored_summary(report).filter(|_| self.verbose || action.is_none())
        {
            writeln!(
                out,
                "  {FAINT}{summary}{}{FAINT:#}",
                if self.verbose { "" } else { " (-v lists them)" }
            )?;
        }
        let mut listed =
            report.ignored().iter().filter(|ignored| self.verbose || wording::is_by_hand(ignored));
        listed.try_for_each(|ignored| self.ignored(out, ignored))
    }

    fn changes(&self, out: &mut dyn Write, report: &Report) -> io::Result<()> {
        let mixed = report.changes().iter().any(|change| change.impact() != report.verdict());
        report.changes().iter().try_for_each(|it| {
            let impact = mixed.then(|| it.impact().to_string());
            let remarks = Vec::from_iter(impact.into_iter().chain(wording::change_remarks(it)));
            change(out, it.path(), &ShownValues::of_change(it, self.verbose), &remarks)
        })
    }

    fn ignored(&self, out: &mut dyn Write, ignored: &Ignored) -> io::Result<()> {
        let shown = ShownValues::new(ignored.live(), ignored.desired(), false);
        let values = match (shown.live, shown.desired) {
            (Some(live), None) => format!(": {live}"),
            (live, Some(desired)) => {
                format!(": {}, desired {desired}", live.as_deref().unwrap_or(NONE))
            }
            (None, None) => String::new(),
        };
        let style = if wording::is_by_hand(ignored) { WARNING } else { FAINT };
        let (reason, width) = (ignored.reason(), if self.verbose { "equivalent".len() } else { 0 });
        let difference = format!("{}{values}", ignored.path());
        writeln!(
            out,
            "    {style}{reason:width$}{style:#} {}{}",
            Printable(&difference),
            remarks(&wording::ignored_remarks(ignored))
        )
    }
}

/// Writes `path: live -> desired`, and under it what differs in a file.
pub fn change(
    out: &mut dyn Write,
    path: &Path,
    shown: &ShownValues,
    details: &[String],
) -> io::Result<()> {
    let [live, desired] =
        [&shown.live, &shown.desired].map(|value| Printable(value.as_deref().unwrap_or(NONE)));
    writeln!(
        out,
        "  {}: {LIVE}{live}{LIVE:#} -> {DESIRED}{desired}{DESIRED:#}{}",
        Printable(&path.to_string()),
        remarks(details)
    )?;
    shown.lines.iter().try_for_each(|line| {
        let style = match line.chars().next() {
            Some('-') => LIVE,
            Some('+') => DESIRED,
            Some('~') => Style::new(),
            _ => FAINT,
        };
        writeln!(out, "      {style}{}{style:#}", Printable(line))
    })
}

/// Writes a labelled remark under an object's changes.
pub fn note(out: &mut dyn Write, label: &str, text: &str) -> io::Result<()> {
    writeln!(out, "  {WARNING}{label}:{WARNING:#} {}", Printable(text))
}

/// Writes the line that an object's part begins with.
pub fn headline(
    out: &mut dyn Write,
    word: &str,
    colour: AnsiColor,
    subject: &str,
    consequence: Option<&str>,
) -> io::Result<()> {
    let style = colour.on_default().bold();
    write!(out, "{style}{word}{style:#}  {STRONG}{}{STRONG:#}", Printable(subject))?;
    match consequence {
        Some(consequence) => writeln!(out, ": {}", Printable(consequence)),
        None => writeln!(out),
    }
}

fn remarks(remarks: &[String]) -> String {
    if remarks.is_empty() {
        String::new()
    } else {
        format!("  {FAINT}({}){FAINT:#}", Printable(&remarks.join("; ")))
    }
}

pub fn colour(verdict: Verdict) -> AnsiColor {
    match verdict {
        Verdict::InSync => AnsiColor::Green,
        Verdict::Roll => AnsiColor::Yellow,
        Verdict::Replace | Verdict::Delete => AnsiColor::Red,
        _ => AnsiColor::Cyan,
    }
}
