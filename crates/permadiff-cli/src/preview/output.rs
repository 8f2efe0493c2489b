//! The report for people: at a terminal, or as a comment on a pull request.

use std::io::{self, BufWriter, Write};

use anstyle::{AnsiColor, Style};
use permadiff::{Printable, Verdict};

use super::Preview;
use super::details::details;
use crate::print::escape::markdown_with_code;
use crate::print::{Comment, Section, ShownValues, markdown, text};

pub(super) fn text(
    out: &mut dyn Write,
    preview: &Preview,
    answer: &[String],
    verbose: bool,
) -> io::Result<()> {
    let out = &mut BufWriter::new(out);
    for (index, line) in answer.iter().enumerate() {
        let style = if index == 0 { Style::new().bold() } else { Style::new() };
        writeln!(out, "{style}{}{style:#}", Printable(line))?;
    }
    let details = details(preview, verbose);
    if !details.is_empty() {
        writeln!(out)?;
    }
    for detail in details {
        let colour = detail.verdict.map_or(AnsiColor::Red, text::colour);
        text::headline(out, &detail.word, colour, &detail.subject, detail.consequence.as_deref())?;
        for (change, mut remarks) in detail.changes {
            if change.impact() == Verdict::Replace {
                remarks.insert(0, "an update cannot change this".to_owned());
            }
            text::change(out, change.path(), &ShownValues::of_change(change, verbose), &remarks)?;
        }
        detail.notes.iter().try_for_each(|note| text::note(out, "note", note))?;
    }
    out.flush()
}

pub(super) fn markdown(
    out: &mut dyn Write,
    preview: &Preview,
    answer: &[String],
    verbose: bool,
) -> io::Result<()> {
    let lines = answer.iter().enumerate().map(|(index, line)| match index {
        0 => format!("**permadiff**: {}\n\n", markdown_with_code(line)),
        _ => format!("- {}\n", markdown_with_code(line)),
    });
    let sections = details(preview, verbose).into_iter().map(|detail| {
        let mut body = markdown::changes(["Old", "New"], detail.changes.into_iter(), verbose);
        body.extend(detail.notes.iter().map(|note| markdown::note("Note", note)));
        let consequence = detail.consequence.as_deref();
        let headline = markdown::headline(&detail.word, &detail.subject, consequence);
        Section { verdict: detail.verdict, headline, body }
    });
    out.write_all(Comment { lead: lines.collect(), sections: sections.collect() }.fit().as_bytes())
}
