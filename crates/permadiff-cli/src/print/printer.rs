//! Prints each object's result as it comes, and decides the exit code.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};

use super::args::Format;
use super::diagnostic;
use super::entry::Entry;
use super::json::Json;
use super::layout::Layout;
use super::markdown::Markdown;
use super::tally::Tally;
use super::text::Text;

/// The output of `diff` or `apply`.
pub struct Printer {
    layout: Box<dyn Layout>,
    out: BufWriter<Box<dyn Write>>,
    tally: Tally,
    /// The first error in writing. It is reported at the end, because a full disk or a closed pipe
    /// must not stop `apply` halfway.
    written: io::Result<()>,
}

impl Printer {
    /// A printer for `objects` results.
    pub fn new(format: Format, verbose: bool, objects: usize) -> Self {
        let many = objects > 1;
        let (layout, out): (Box<dyn Layout>, Box<dyn Write>) = match format {
            Format::Text => {
                (Box::new(Text { verbose, many, has_printed: false }), Box::new(anstream::stdout()))
            }
            Format::Json => (Box::new(Json::default()), Box::new(io::stdout())),
            Format::Markdown => {
                (Box::new(Markdown { verbose, many, sections: Vec::new() }), Box::new(io::stdout()))
            }
        };
        Self { layout, out: BufWriter::new(out), tally: Tally::default(), written: Ok(()) }
    }

    /// Says at the end that nothing was written.
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.tally.dry_run = dry_run;
        self
    }

    pub fn print(&mut self, entry: &Entry) {
        self.tally.add(entry);
        if self.written.is_ok() {
            self.written = self.layout.entry(&mut self.out, entry).and_then(|()| self.out.flush());
        }
        if let Entry::Failed(failure) = entry {
            diagnostic::error(&anyhow!("{}: {}: {}", failure.source, failure.id, failure.cause));
        }
    }

    pub fn finish(mut self) -> Result<ExitCode> {
        let written = self
            .written
            .and_then(|()| self.layout.end(&mut self.out, &self.tally))
            .and_then(|()| self.out.flush());
        match written {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(error).context("cannot write the output")
            }
            _ if self.tally.failed > 0 => Ok(ExitCode::from(crate::FAILURE)),
            _ if self.tally.found_change() => Ok(ExitCode::from(crate::CHANGED)),
            _ => Ok(ExitCode::SUCCESS),
        }
    }
}
