//! For a terminal: each object's edits, under the person who made them.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use permadiff::{Path, Printable};

use super::{
    RECREATED, accepted_values, action, author, conclusion, excuse, gaps, listed, owner, prospect,
    state, values,
};
use crate::drift::report::{Checked, Report};
use crate::print::ShownValues;

const BOLD: Style = Style::new().bold();
const DRIFT: Style = AnsiColor::Yellow.on_default().bold();
const FAINT: Style = Style::new().dimmed();

pub fn write(out: &mut impl Write, report: &Report, is_verbose: bool) -> io::Result<()> {
    for (object, accepted) in listed(report, is_verbose) {
        let style = if object.has_drift() { DRIFT } else { FAINT };
        writeln!(
            out,
            "{style}{}{style:#}  {BOLD}{}{BOLD:#} ({})",
            state(object),
            Printable(&object.id.to_string()),
            Printable(&owner(object))
        )?;
        if let Some(deleter) = &object.deleted {
            writeln!(out, "  {}; {RECREATED}", Printable(&author(deleter, true)))?;
        }
        write_edits(out, object, is_verbose)?;
        for (index, accepted) in accepted.into_iter().enumerate() {
            if index == 0 {
                writeln!(out, "  not counted as drift:")?;
            }
            let line = difference(&accepted.path, &accepted_values(accepted));
            writeln!(out, "    {line}  {FAINT}({}){FAINT:#}", Printable(&excuse(accepted)))?;
        }
        writeln!(out)?;
    }
    for object in &report.hand_made {
        writeln!(
            out,
            "{DRIFT}made by hand{DRIFT:#}  {BOLD}{}{BOLD:#} {}",
            Printable(&object.id.to_string()),
            Printable(&author(&object.author, true))
        )?;
    }
    if !report.hand_made.is_empty() {
        writeln!(out)?;
    }
    for gap in gaps(report, is_verbose) {
        writeln!(out, "{DRIFT}not checked:{DRIFT:#} {}", Printable(&gap))?;
    }
    for note in &report.notes {
        writeln!(out, "{FAINT}note:{FAINT:#} {}", Printable(note))?;
    }
    writeln!(out, "{}", Printable(&conclusion(report)))
}

fn write_edits(out: &mut impl Write, object: &Checked, is_whole: bool) -> io::Result<()> {
    for edits in object.edits.chunk_by(|a, b| a.author == b.author) {
        writeln!(out, "  {}:", Printable(&author(&edits[0].author, false)))?;
        for edit in edits {
            let shown = values(edit, is_whole);
            writeln!(out, "    {:8} {}", action(edit), difference(&edit.path, &shown))?;
            for line in &shown.lines {
                writeln!(out, "               {}", Printable(line))?;
            }
            if let Some(prospect) = prospect(object, edit) {
                writeln!(out, "             {FAINT}{prospect}{FAINT:#}")?;
            }
        }
    }
    Ok(())
}

fn difference(path: &Path, shown: &ShownValues) -> String {
    let values = match (&shown.live, &shown.desired) {
        (Some(old), Some(new)) => format!(": {old} -> {new}"),
        (Some(value), None) | (None, Some(value)) => format!(": {value}"),
        (None, None) => String::new(),
    };
    Printable(&format!("{path}{values}")).to_string()
}
