//! `-o json`: the contract for scripts, described in `docs/json.md`. Each object takes one line.

use std::io::{self, Write};

use permadiff::Report;
use permadiff::sync::Action;
use serde::Serialize;

use super::entry::Entry;
use super::layout::Layout;
use super::tally::Tally;
use crate::input::Id;

#[derive(Default)]
pub(super) struct Json {
    has_begun: bool,
    pruned: Vec<String>,
    failures: Vec<String>,
}

#[derive(Serialize)]
struct Object<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    action: Option<Action>,
}

#[derive(Serialize)]
struct Failure<'a> {
    #[serde(flatten)]
    id: &'a Id,
    source: &'a str,
    error: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    report: Option<&'a Report>,
}

const BEGINNING: &str = "{\"objects\": [";

impl Layout for Json {
    fn entry(&mut self, out: &mut dyn Write, entry: &Entry) -> io::Result<()> {
        match entry {
            Entry::Compared(report, action) => {
                writeln!(out, "{}", if self.has_begun { "," } else { BEGINNING })?;
                self.has_begun = true;
                serde_json::to_writer(out, &Object { report, action: *action })?;
            }
            Entry::Pruned(id) => self.pruned.push(serde_json::to_string(id)?),
            Entry::Failed(failure) => {
                let failure = Failure {
                    id: &failure.id,
                    source: &failure.source,
                    error: &failure.cause,
                    report: failure.report.as_ref(),
                };
                self.failures.push(serde_json::to_string(&failure)?);
            }
        }
        Ok(())
    }

    fn end(&mut self, out: &mut dyn Write, tally: &Tally) -> io::Result<()> {
        write!(out, "{}]", if self.has_begun { "\n" } else { BEGINNING })?;
        for (key, items) in [("pruned", &self.pruned), ("failures", &self.failures)] {
            if !items.is_empty() {
                write!(out, ", \"{key}\": [\n{}\n]", items.join(",\n"))?;
            }
        }
        writeln!(out, "{}}}", if tally.dry_run { ", \"dryRun\": true" } else { "" })
    }
}
