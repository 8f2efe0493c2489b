//! For a ticket: the answer, then a table for each object.

use std::io::{self, Write};

use permadiff::{Path, Printable};

use super::{
    RECREATED, accepted_values, action, author, conclusion, excuse, gaps, listed, owner, prospect,
    state, values,
};
use crate::drift::report::{Checked, Report};
use crate::print::ShownValues;
use crate::print::escape::{markdown, markdown_code};

pub fn write(out: &mut impl Write, report: &Report, is_verbose: bool) -> io::Result<()> {
    writeln!(out, "**permadiff drift**: {}", markdown(&conclusion(report)))?;
    for gap in gaps(report, is_verbose) {
        writeln!(out, "\n> **Not checked:** {}", markdown(&gap))?;
    }
    for note in &report.notes {
        writeln!(out, "\n> **Note:** {}", markdown(note))?;
    }
    for (object, accepted) in listed(report, is_verbose) {
        let name = markdown_code(&object.id.to_string());
        writeln!(out, "\n### {} {name} ({})", state(object), markdown(&owner(object)))?;
        if let Some(deleter) = &object.deleted {
            writeln!(out, "\nDeleted {}; {RECREATED}.", markdown(&author(deleter, true)))?;
        }
        write_edits(out, object, is_verbose)?;
        for (index, accepted) in accepted.into_iter().enumerate() {
            if index == 0 {
                writeln!(
                    out,
                    "\n| Not counted as drift | Intended | Live | Why |\n|---|---|---|---|"
                )?;
            }
            let cells = cells(&accepted.path, &accepted_values(accepted));
            writeln!(out, "| {cells} | {} |", markdown(&excuse(accepted)))?;
        }
    }
    if !report.hand_made.is_empty() {
        writeln!(out, "\n### Made by hand\n")?;
    }
    report.hand_made.iter().try_for_each(|object| {
        let who = markdown(&author(&object.author, true));
        writeln!(out, "- {} {who}", markdown_code(&object.id.to_string()))
    })
}

fn write_edits(out: &mut impl Write, object: &Checked, is_whole: bool) -> io::Result<()> {
    if object.edits.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n| Path | Intended | Live | Edit | What comes next |\n|---|---|---|---|---|")?;
    let mut files = Vec::new();
    for edit in &object.edits {
        let shown = values(edit, is_whole);
        writeln!(
            out,
            "| {} | {} {} | {} |",
            cells(&edit.path, &shown),
            action(edit),
            markdown(&author(&edit.author, false)),
            prospect(object, edit).as_deref().unwrap_or("not known")
        )?;
        if !shown.lines.is_empty() {
            files.push(format!("@@ {} @@", edit.path));
            files.extend(shown.lines);
        }
    }
    if !files.is_empty() {
        // No line starts with a backtick, so none can close the fence.
        let lines: Vec<_> = files.iter().map(|line| Printable(line).to_string()).collect();
        writeln!(out, "\n```diff\n{}\n```", lines.join("\n"))?;
    }
    Ok(())
}

fn cells(path: &Path, shown: &ShownValues) -> String {
    let [old, new] = [&shown.live, &shown.desired]
        .map(|value| value.as_deref().map_or(String::new(), markdown_code));
    format!("{} | {old} | {new}", markdown_code(&path.to_string()))
}
