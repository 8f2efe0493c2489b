//! `permadiff rules export`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};

use super::pairs::{PairArgs, Setup};
use crate::print;

const EXAMPLES: &str = "\
Examples:
  permadiff rules export --to argocd rules.yaml               Translate a rule file
  argocd app manifests shop | permadiff rules export --to argocd -f -
  permadiff rules export --to flux -f desired.yaml --live live.yaml

With -f, the export also covers what permadiff understands without a rule but the other tool does not.
Live objects come from --live, or else from the cluster.
Warnings say where the export hides more than permadiff does, and what it leaves out.";

/// Translate rules for Argo CD, Flux or Zalando's postgres-operator
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ExportArgs {
    /// Rule files, as for --rules
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The tool to write settings for
    #[arg(long, value_name = "TOOL")]
    to: Tool,

    #[command(flatten)]
    pairs: PairArgs,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Tool {
    /// An Application's ignoreDifferences
    #[value(alias = "argo-cd")]
    Argocd,
    /// A HelmRelease's driftDetection.ignore
    #[value(alias = "flux-helmrelease")]
    Flux,
    /// A Kustomization's ignore
    FluxKustomization,
    /// The operator's ignored_annotations
    PostgresOperator,
}

pub fn run(args: &ExportArgs) -> Result<ExitCode> {
    let PairArgs { objects, compare, cluster } = &args.pairs;
    let compare = super::with_rule_files(compare, &args.files);
    if compare.rule_files().is_empty() && objects.desired.is_empty() {
        ensure!(
            compare.profile.is_empty(),
            "a profile is exported for the objects that the platform has edited; name them with -f"
        );
        bail!("found nothing to export; name a rule file, or objects with -f");
    }
    let setup = Setup::new(&compare)?;
    let pairs = objects.read(&setup, cluster)?;
    let tool = match args.to {
        Tool::Argocd => permadiff_rules::Tool::ArgoCd,
        Tool::Flux => permadiff_rules::Tool::Flux,
        Tool::FluxKustomization => permadiff_rules::Tool::FluxKustomization,
        Tool::PostgresOperator => permadiff_rules::Tool::PostgresOperator,
    };
    let export = permadiff_rules::export(tool, &setup.rules, &pairs);
    export.warnings().iter().for_each(print::warning);
    io::stdout().write_all(export.text().as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
