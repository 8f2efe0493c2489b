//! `permadiff rules learn`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use permadiff::Rules;
use permadiff_rules::{Finding, Learner};
use serde::Deserialize;

use super::pairs::{ObjectArgs, Setup};
use crate::cluster::ClusterArgs;
use crate::compare::CompareArgs;
use crate::input;
use crate::print::{self, counted};

const EXAMPLES: &str = "\
Examples:
  permadiff rules learn -f manifests/ --server >> .permadiff.yaml    What do webhooks do to these objects?
  permadiff rules learn -f desired.yaml --live live.yaml             Accept every difference between two files
  permadiff watch -n db --for 60s -o json | permadiff rules learn --findings -

Without --server, an edit that you have not applied yet looks like any other difference.
Rules that you already have are used, and not repeated.";

/// Write the narrowest rules that explain the differences, and say what each would hide
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("evidence").args(["filename", "findings"]).required(true).multiple(true))]
pub struct LearnArgs {
    #[command(flatten)]
    objects: ObjectArgs,

    /// Learn only what admission does, from a dry run; needs the right to write
    #[arg(long, alias = "dry-run", requires = "filename", conflicts_with_all = ["live", "previous"])]
    server: bool,

    /// The output of `watch -o json` or `explain -o json`: a file, or - for standard input
    #[arg(long, value_name = "FILE", num_args = 1..)]
    findings: Vec<PathBuf>,

    #[command(flatten)]
    compare: CompareArgs,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn run(args: &LearnArgs) -> Result<ExitCode> {
    let setup = Setup::new(&args.compare)?;
    let pairs = if args.server {
        args.objects.dry_run(&setup, &args.cluster)?
    } else {
        args.objects.read(&setup, &args.cluster)?
    };
    let mut learner = Learner::new();
    let add = if args.server { Learner::add_dry_run } else { Learner::add_pair };
    for pair in &pairs {
        add(&mut learner, pair).with_context(|| pair.to_string())?;
    }
    for file in &args.findings {
        add_findings(&mut learner, file, &setup.rules)?;
    }
    learner.warnings().iter().for_each(print::warning);
    let rules = learner.rules()?;
    io::stdout().write_all(rules.to_string().as_bytes())?;

    let ignored: usize = rules.iter().map(|rule| rule.ignore().len()).sum();
    if rules.iter().next().is_none() {
        print::warning("found no difference that needs a new rule");
    } else if ignored > 0 {
        print::warning(format_args!(
            "`ignore` will hide every edit to {}, your own too; read the rules before you keep them",
            counted(ignored, "path")
        ));
    }
    Ok(ExitCode::SUCCESS)
}

fn add_findings(learner: &mut Learner, file: &Path, existing: &Rules) -> Result<()> {
    let (text, name) = (input::read_text(file)?, input::display_name(file));
    let documents = permadiff::yaml::parse(&text)
        .map_err(|error| anyhow!("{name}:{}: {error}; expected findings in JSON", error.line()))?;
    for document in documents {
        let place = format!("{name}:{}", document.line());
        // serde's own message could quote a value.
        let finding = Finding::deserialize(document.value()).map_err(|_| {
            anyhow!(
                "{place}: expected a finding, as `watch -o json` and `explain -o json` print them"
            )
        })?;
        learner.add_finding(&finding, existing).context(place)?;
    }
    Ok(())
}
