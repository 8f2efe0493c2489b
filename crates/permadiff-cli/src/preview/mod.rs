//! The report of `diff --base` and `helm`: what a deployment will restart, delete or fail on.
//!
//! Each command fills a [`Preview`] with an [`Outcome`] for each object. `config` links
//! configuration to pods, `cause` says why pods restart, `answer` sums it all up, `details` folds
//! the repeats, and `output` prints.

mod answer;
mod cause;
mod config;
mod details;
mod gate;
mod generated;
mod json;
mod outcome;
mod output;
mod words;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
pub use gate::Gate;
pub use outcome::{Attempt, Outcome, Refusal};
use serde::Serialize;

use crate::input::{Id, Object};
use crate::print::{self, Format};

/// All that is known about one deployment.
#[derive(Default)]
pub struct Preview {
    pub outcomes: Vec<Outcome>,
    /// Objects that are no longer rendered, and that Helm leaves in the cluster.
    pub kept: Vec<Id>,
    pub hooks: Vec<Hook>,
    /// The release's namespace. Writes outside it are pointed out.
    pub home: Option<String>,
    /// Whether a failed upgrade is rolled back.
    pub rolls_back: bool,
    /// Whole sentences on what could not be checked.
    pub caveats: Vec<String>,
    pub errors: Vec<Unchecked>,
}

/// An object that Helm creates before or after the others, and most often runs.
#[derive(Serialize)]
pub struct Hook {
    pub kind: String,
    pub name: String,
    pub events: Vec<String>,
}

/// An object of which nothing can be said.
#[derive(Serialize)]
pub struct Unchecked {
    #[serde(flatten)]
    id: Id,
    source: String,
    error: String,
}

impl Preview {
    /// Adds an object's outcome. A failure to find it does not end the run.
    pub fn add(&mut self, object: &Object, outcome: Result<Outcome>) {
        match outcome {
            Ok(outcome) => self.outcomes.push(outcome),
            Err(error) => self.errors.push(Unchecked {
                id: object.id.clone(),
                source: object.origin.to_string(),
                error: format!("{error:#}"),
            }),
        }
    }

    /// Prints the report. With no `gates`, any change gives exit code 1.
    pub fn finish(mut self, format: Format, verbose: bool, gates: &[Gate]) -> Result<ExitCode> {
        config::link(&mut self.outcomes);
        config::pair_renamed(&mut self.outcomes);
        cause::explain(&mut self.outcomes);
        self.outcomes.sort_by_key(Outcome::rank);

        let answer = answer::sentences(&self);
        let written = match format {
            Format::Text => output::text(&mut anstream::stdout(), &self, &answer, verbose),
            Format::Markdown => output::markdown(&mut io::stdout(), &self, &answer, verbose),
            Format::Json => json::write(&mut io::stdout(), &self, &answer),
        };
        for Unchecked { id, source, error } in &self.errors {
            print::error(&anyhow!("{source}: {id}: {error}"));
        }
        match written {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(error).context("cannot write the output")
            }
            _ if !self.errors.is_empty() => Ok(ExitCode::from(crate::FAILURE)),
            _ if gate::fails(&self, gates) => Ok(ExitCode::from(crate::CHANGED)),
            _ => Ok(ExitCode::SUCCESS),
        }
    }

    /// The outcomes that will come about.
    fn effective(&self) -> impl Iterator<Item = &Outcome> {
        self.outcomes.iter().filter(|outcome| outcome.is_effective())
    }

    /// Whether everything could be checked.
    fn is_complete(&self) -> bool {
        self.caveats.is_empty() && self.errors.is_empty()
    }

    /// Whether the deployment will fail.
    pub fn fails(&self) -> bool {
        self.outcomes.iter().any(|outcome| outcome.refusal().is_some())
    }
}
