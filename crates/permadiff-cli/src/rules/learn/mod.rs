//! `permadiff rules learn`.

mod file;
mod findings;
mod lesson;
mod merge;
mod trial;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use lesson::{Remedy, Studied};

use super::pairs::{ObjectArgs, Setup};
use crate::cluster::ClusterArgs;
use crate::compare::CompareArgs;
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
    let mut studied: Vec<Studied> = Vec::new();
    for pair in pairs.iter().filter(|pair| !pair.live.is_null()) {
        studied.push(trial::study(pair, args.server)?);
    }
    for file in &args.findings {
        studied.extend(findings::study(file, &setup.rules)?);
    }
    let drafts = merge::drafts(&studied);
    io::stdout().write_all(file::render(&drafts).as_bytes())?;

    let ignoring = drafts.iter().filter(|draft| draft.remedy == Remedy::Ignore);
    let ignored: usize = ignoring.map(|draft| draft.paths.len()).sum();
    if drafts.is_empty() {
        print::warning("found no difference that needs a new rule");
    } else if ignored > 0 {
        print::warning(format_args!(
            "`ignore` will hide every edit to {}, your own too; read the rules before you keep them",
            counted(ignored, "path")
        ));
    }
    Ok(ExitCode::SUCCESS)
}
