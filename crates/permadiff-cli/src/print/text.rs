//! `-o text`: for a person at a terminal.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use permadiff::{Change, Ignored, Report, Verdict};

use super::entry::{self, Deed, Entry};
use super::escape::terminal;
use super::printer::Layout;
use super::tally::{self, Tally};
use super::values::Shown;

const LIVE: Style = AnsiColor::Red.on_default();
const DESIRED: Style = AnsiColor::Green.on_default();
const WARNING: Style = AnsiColor::Yellow.on_default();
const FAINT: Style = Style::new().dimmed();
const STRONG: Style = Style::new().bold();
const NONE: &str = "(none)";

pub(super) struct Text {
    pub verbose: bool,
    /// Among many objects, those with nothing to tell are only counted.
    pub many: bool,
    pub has_printed: bool,
}

impl Layout for Text {
    fn entry(&mut self, out: &mut dyn Write, entry: &Entry) -> io::Result<()> {
        match entry {
            Entry::Compared(report, None)
                if self.many && !self.verbose && !entry::is_notable(report) =>
            {
                return Ok(());
            }
            Entry::Compared(report, deed) => self.report(out, report, *deed)?,
            Entry::Pruned(id) => headline(
                out,
                "prune",
                AnsiColor::Red,
                &id.to_string(),
                Some("kubectl would delete it"),
            )?,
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
        lines.iter().try_for_each(|line| writeln!(out, "{}", terminal(line)))
    }
}

impl Text {
    fn report(&self, out: &mut dyn Write, report: &Report, deed: Option<Deed>) -> io::Result<()> {
        let (word, consequence) = entry::headline(report, deed);
        headline(out, &word, colour(report.verdict()), &entry::subject(report), consequence)?;
        self.changes(out, report)?;
        if deed.is_none() && entry::warns_of_restart(report) {
            writeln!(out, "  {WARNING}warning:{WARNING:#} {}", entry::RESTART_WARNING)?;
        }
        for note in entry::own_notes(report) {
            writeln!(out, "  {WARNING}note:{WARNING:#} {}", terminal(note))?;
        }
        if let Some(summary) =
            tally::ignored_summary(report).filter(|_| self.verbose || deed.is_none())
        {
            writeln!(
                out,
                "  {FAINT}{summary}{}{FAINT:#}",
                if self.verbose { "" } else { " (-v lists them)" }
            )?;
        }
        let mut listed =
            report.ignored().iter().filter(|ignored| self.verbose || entry::is_by_hand(ignored));
        listed.try_for_each(|ignored| self.ignored(out, ignored))
    }

    fn changes(&self, out: &mut dyn Write, report: &Report) -> io::Result<()> {
        let mixed = report.changes().iter().any(|change| change.impact() != report.verdict());
        report.changes().iter().try_for_each(|change| self.change(out, change, mixed))
    }

    fn change(&self, out: &mut dyn Write, change: &Change, with_impact: bool) -> io::Result<()> {
        let shown = Shown::new(change.live(), change.desired(), self.verbose);
        let [live, desired] =
            [&shown.live, &shown.desired].map(|value| terminal(value.as_deref().unwrap_or(NONE)));
        let impact = with_impact.then(|| change.impact().to_string());
        let remarks =
            remarks(&impact.into_iter().chain(entry::change_remarks(change)).collect::<Vec<_>>());
        writeln!(
            out,
            "  {}: {LIVE}{live}{LIVE:#} -> {DESIRED}{desired}{DESIRED:#}{remarks}",
            terminal(&change.path().to_string())
        )?;
        shown.lines.iter().try_for_each(|line| {
            let style = match line.chars().next() {
                Some('-') => LIVE,
                Some('+') => DESIRED,
                _ => FAINT,
            };
            writeln!(out, "      {style}{}{style:#}", terminal(line))
        })
    }

    fn ignored(&self, out: &mut dyn Write, ignored: &Ignored) -> io::Result<()> {
        let shown = Shown::new(ignored.live(), ignored.desired(), false);
        let values = match (shown.live, shown.desired) {
            (Some(live), None) => format!(": {live}"),
            (live, Some(desired)) => {
                format!(": {}, desired {desired}", live.as_deref().unwrap_or(NONE))
            }
            (None, None) => String::new(),
        };
        let style = if entry::is_by_hand(ignored) { WARNING } else { FAINT };
        let (reason, width) = (ignored.reason(), if self.verbose { "equivalent".len() } else { 0 });
        let difference = format!("{}{values}", ignored.path());
        writeln!(
            out,
            "    {style}{reason:width$}{style:#} {}{}",
            terminal(&difference),
            remarks(&entry::ignored_remarks(ignored))
        )
    }
}

fn headline(
    out: &mut dyn Write,
    word: &str,
    colour: AnsiColor,
    subject: &str,
    consequence: Option<&str>,
) -> io::Result<()> {
    let style = colour.on_default().bold();
    write!(out, "{style}{word}{style:#}  {STRONG}{}{STRONG:#}", terminal(subject))?;
    match consequence {
        Some(consequence) => writeln!(out, ": {consequence}"),
        None => writeln!(out),
    }
}

fn remarks(remarks: &[String]) -> String {
    if remarks.is_empty() {
        String::new()
    } else {
        format!("  {FAINT}({}){FAINT:#}", terminal(&remarks.join("; ")))
    }
}

fn colour(verdict: Verdict) -> AnsiColor {
    match verdict {
        Verdict::InSync => AnsiColor::Green,
        Verdict::Roll => AnsiColor::Yellow,
        Verdict::Replace => AnsiColor::Red,
        _ => AnsiColor::Cyan,
    }
}
