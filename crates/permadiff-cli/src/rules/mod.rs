//! `permadiff rules`.

mod check;
mod export;
mod import;
mod learn;
mod pairs;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::compare::CompareArgs;

const EXAMPLES: &str = "\
Examples:
  permadiff rules learn -f manifests/ --server >> .permadiff.yaml    Write rules for what webhooks do
  permadiff rules check -f manifests/                                Show what each rule matches
  permadiff rules export --to argocd -f manifests/                   Translate them for Argo CD
  permadiff rules import --from argocd application.yaml              Take over Argo CD's rules";

/// Write rules from evidence, test them, and translate them to and from other tools
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct RulesArgs {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Learn(learn::LearnArgs),
    Check(check::CheckArgs),
    Export(export::ExportArgs),
    Import(import::ImportArgs),
}

pub fn run(args: RulesArgs) -> Result<ExitCode> {
    match args.command {
        Command::Learn(args) => learn::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Export(args) => export::run(&args),
        Command::Import(args) => import::run(&args),
    }
}

/// The comparison flags, with rule files that were named without `--rules`.
fn with_rule_files(compare: &CompareArgs, files: &[PathBuf]) -> CompareArgs {
    CompareArgs { rules: [files, &compare.rules].concat(), ..compare.clone() }
}
