//! For a terminal: one line for each restart.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use permadiff::Printable;
use permadiff_loops::why::{Restart, Timeline};

use super::{Page, difference, headline, tally, time, waiting, writer};

const BOLD: Style = Style::new().bold();
const NEEDLESS: Style = AnsiColor::Red.on_default().bold();
const FAINT: Style = Style::new().dimmed();

/// Under a ranking, only this many timelines are spelt out without `-v`.
const MOST_RANKED_TIMELINES: usize = 10;
/// A longer headline does not push the writers of the others to the right.
const WIDEST_COLUMN: usize = 60;

pub(super) fn write(out: &mut impl Write, page: &Page<'_>) -> io::Result<()> {
    write_ranking(out, page)?;
    let mut timelines = page.timelines();
    let limit = if page.is_ranked && !page.is_verbose { MOST_RANKED_TIMELINES } else { usize::MAX };
    for timeline in timelines.by_ref().take(limit) {
        write_timeline(out, timeline, page.is_verbose)?;
    }
    if let more @ 1.. = timelines.count() {
        writeln!(out, "... and the timelines of {more} more (-v shows all)\n")?;
    }
    for gap in &page.report.gaps {
        writeln!(out, "{FAINT}note:{FAINT:#} {}", Printable(&gap.text))?;
    }
    writeln!(out, "{}", Printable(&page.conclusion()))
}

fn write_ranking(out: &mut impl Write, page: &Page<'_>) -> io::Result<()> {
    let rows = page.ranking();
    let name = |timeline: &Timeline| Printable(&timeline.workload.to_string()).to_string();
    let Some(width) = rows.iter().map(|(timeline, _)| name(timeline).len()).max() else {
        return Ok(());
    };
    writeln!(out, "{BOLD}NEEDLESS  RESTARTS  {:width$}  CAUSES{BOLD:#}", "WORKLOAD")?;
    for (timeline, [needless, restarts, causes]) in rows {
        writeln!(out, "{needless:>8}  {restarts:>8}  {:width$}  {causes}", name(timeline))?;
    }
    writeln!(out)
}

fn write_timeline(out: &mut impl Write, timeline: &Timeline, is_verbose: bool) -> io::Result<()> {
    writeln!(
        out,
        "{BOLD}{}{BOLD:#}: {}",
        Printable(&timeline.workload.to_string()),
        tally(timeline)
    )?;
    let line = |restart: &Restart| {
        format!(
            "{}{}",
            Printable(&headline(restart)),
            if restart.is_needless { " (needless)" } else { "" }
        )
    };
    let lines: Vec<String> = timeline.restarts.iter().map(line).collect();
    let width = lines
        .iter()
        .map(|line| line.chars().count())
        .filter(|it| *it <= WIDEST_COLUMN)
        .max()
        .unwrap_or(0);
    for (restart, line) in timeline.restarts.iter().zip(lines) {
        let style = if restart.is_needless { NEEDLESS } else { Style::new() };
        let rest = format!("{line:width$}  {}", Printable(&writer(restart)));
        let cause = restart.cause.to_string();
        writeln!(out, "  {:19}  {style}{cause:13}{style:#}  {}", time(restart), rest.trim_end())?;
        if is_verbose {
            write_details(out, restart)?;
        }
    }
    let rows = (timeline.waiting.iter().map(|pods| ("waiting", waiting(pods))))
        .chain(timeline.gaps.iter().map(|gap| ("unknown", gap.text.clone())))
        .chain(timeline.cures.iter().map(|cure| ("cure", cure.clone())));
    let mut above = "";
    for (label, text) in rows {
        writeln!(
            out,
            "  {BOLD}{:9}{BOLD:#}{}",
            if label == above { "" } else { label },
            Printable(&text)
        )?;
        above = label;
    }
    writeln!(out)
}

fn write_details(out: &mut impl Write, restart: &Restart) -> io::Result<()> {
    for (place, lines) in restart.changes.iter().map(|change| difference(change, true)) {
        writeln!(out, "      {}", Printable(&place))?;
        lines.iter().try_for_each(|line| writeln!(out, "        {}", Printable(line)))?;
    }
    restart
        .evidence
        .iter()
        .try_for_each(|it| writeln!(out, "      {FAINT}{}{FAINT:#}", Printable(it)))
}
