//! Compares one pair and prints either the report or the patch.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use permadiff::{Comparer, Verdict};
use serde_json::Value;

use crate::input::{Index, Object};
use crate::print::{self, Entry, Format, Printer};

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
pub(super) enum DiffFormat {
    Text,
    Json,
    Markdown,
    Patch,
}

impl DiffFormat {
    /// `None` for a patch, which is no report.
    pub fn of_reports(self) -> Option<Format> {
        match self {
            Self::Text => Some(Format::Text),
            Self::Json => Some(Format::Json),
            Self::Markdown => Some(Format::Markdown),
            Self::Patch => None,
        }
    }
}

/// The sides of one comparison. `live` is null when there is no live object.
pub(super) struct Pair {
    pub comparer: Comparer,
    pub desired: Value,
    pub live: Value,
}

pub(super) enum Output {
    Reports(Printer),
    /// One line for each object, and the exit code so far.
    Patches {
        many: bool,
        code: u8,
    },
}

impl Output {
    pub fn new(format: DiffFormat, verbose: bool, objects: usize) -> Self {
        match format.of_reports() {
            Some(format) => Self::Reports(Printer::new(format, verbose, objects)),
            None => Self::Patches { many: objects > 1, code: 0 },
        }
    }

    /// Prints the result for one object. A failure to get or compare it does not end the run.
    pub fn add(&mut self, object: &Object, pair: Result<Pair>, previous: &Index) -> Result<()> {
        let previous = previous.find(object)?.map(Object::value).transpose()?;
        match self {
            Self::Reports(printer) => {
                printer.print(&match pair.and_then(|pair| pair.compare(previous.as_ref())) {
                    Ok(entry) => entry,
                    Err(error) => Entry::failed(object, format_args!("{error:#}"), None),
                })
            }
            Self::Patches { many, code } => {
                match pair.and_then(|pair| pair.patch(object, previous.as_ref())) {
                    Ok(patch) => {
                        *code = (*code).max(if patch.as_array().is_some_and(Vec::is_empty) {
                            0
                        } else {
                            crate::CHANGED
                        });
                        writeln!(io::stdout(), "{patch}")?;
                    }
                    Err(error) => {
                        *code = crate::FAILURE;
                        print::error(&error.context(object.to_string()));
                        // Line N stays the answer for object N.
                        if *many {
                            writeln!(io::stdout(), "null")?;
                        }
                    }
                }
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<ExitCode> {
        match self {
            Self::Reports(printer) => printer.finish(),
            Self::Patches { code, .. } => Ok(ExitCode::from(code)),
        }
    }
}

impl Pair {
    fn compare(&self, previous: Option<&Value>) -> Result<Entry> {
        self.comparer.check_types(&self.desired)?;
        Ok(Entry::compared(match previous {
            Some(previous) => {
                self.comparer.compare_with_previous(&self.desired, &self.live, previous)?
            }
            None => self.comparer.compare_values(&self.desired, &self.live)?,
        }))
    }

    fn patch(&self, object: &Object, previous: Option<&Value>) -> Result<Value> {
        if permadiff::object::is_secret(&object.id.api_version, &object.id.kind) {
            bail!("a Secret's patch would show its values; use `permadiff apply`");
        }
        let plan = match previous {
            Some(previous) => {
                self.comparer.plan_with_previous(&self.desired, &self.live, previous)?
            }
            None => self.comparer.plan(&self.desired, &self.live)?,
        };
        match plan.report().verdict() {
            Verdict::Create => bail!("there is no live object to patch"),
            Verdict::Replace => {
                bail!("no patch can make this change; `permadiff diff` without -o patch shows why")
            }
            _ => Ok(plan.patch().clone()),
        }
    }
}
