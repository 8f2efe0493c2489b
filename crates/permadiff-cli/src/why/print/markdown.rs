//! For a ticket: a table for each workload, with the details folded below it.

use std::io::{self, Write};

use permadiff::Printable;
use permadiff_loops::why::{Restart, Timeline};

use super::{Page, difference, headline, tally, time, waiting, writer};
use crate::print::escape::{markdown, markdown_code, markdown_with_code};

pub(super) fn write(out: &mut impl Write, page: &Page<'_>) -> io::Result<()> {
    writeln!(out, "# Why pods restarted\n\n{}", markdown(&page.conclusion()))?;
    for (index, (timeline, [needless, restarts, causes])) in page.ranking().into_iter().enumerate()
    {
        if index == 0 {
            writeln!(out, "\n| Workload | Needless | Restarts | Causes |\n|---|--:|--:|---|")?;
        }
        let name = markdown_code(&timeline.workload.to_string());
        writeln!(out, "| {name} | {needless} | {restarts} | {causes} |")?;
    }
    for timeline in page.timelines() {
        write_timeline(out, timeline, page.is_verbose)?;
    }
    if !page.report.gaps.is_empty() {
        writeln!(out, "\n## Limits of the evidence\n")?;
    }
    page.report.gaps.iter().try_for_each(|gap| writeln!(out, "- {}", markdown(&gap.text)))
}

fn write_timeline(out: &mut impl Write, timeline: &Timeline, is_whole: bool) -> io::Result<()> {
    writeln!(out, "\n## {}: {}", markdown_code(&timeline.workload.to_string()), tally(timeline))?;
    if !timeline.restarts.is_empty() {
        writeln!(out, "\n| Time (UTC) | Cause | What happened | Writer |\n|---|---|---|---|")?;
        for restart in &timeline.restarts {
            let mark = if restart.is_needless { " **needless**" } else { "" };
            let [what, who] = [headline(restart), writer(restart)].map(|text| markdown(&text));
            writeln!(out, "| {} | `{}`{mark} | {what} | {who} |", time(restart), restart.cause)?;
        }
        writeln!(out, "\n<details><summary>Differences and evidence</summary>")?;
        timeline.restarts.iter().try_for_each(|restart| write_details(out, restart, is_whole))?;
        writeln!(out, "\n</details>")?;
    }
    for pods in timeline.waiting.iter() {
        writeln!(out, "\n**Waiting for a restart:** {}", markdown(&waiting(pods)))?;
    }
    for gap in &timeline.gaps {
        writeln!(out, "\n**Unknown:** {}", markdown(&gap.text))?;
    }
    timeline
        .cures
        .iter()
        .try_for_each(|cure| writeln!(out, "\n**Cure:** {}", markdown_with_code(cure)))
}

fn write_details(out: &mut impl Write, restart: &Restart, is_whole: bool) -> io::Result<()> {
    writeln!(out, "\n### {}, `{}`\n", time(restart), restart.cause)?;
    if !restart.changes.is_empty() {
        // Every line starts with a sign of ours, so none can close the fence.
        writeln!(out, "```diff")?;
        for (place, lines) in restart.changes.iter().map(|change| difference(change, is_whole)) {
            writeln!(out, "@@ {}", Printable(&place))?;
            lines.iter().try_for_each(|line| writeln!(out, "{}", Printable(line)))?;
        }
        writeln!(out, "```\n")?;
    }
    restart.evidence.iter().try_for_each(|sentence| writeln!(out, "- {}", markdown(sentence)))
}
