//! `permadiff rules import`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use permadiff_rules::{Import, Origin};

use super::pairs::{PairArgs, Setup};
use crate::{input, print};

const EXAMPLES: &str = "\
Examples:
  permadiff rules import --from argocd application.yaml >> .permadiff.yaml
  kubectl get helmreleases -A -o yaml | permadiff rules import --from flux -
  permadiff rules import --from argocd application.yaml -f manifests/    Which are wider than needed?

Live objects come from --live, or else from the cluster.
Warnings name each part that has no counterpart in permadiff's rules, and is left out.";

/// Turn the ignore rules of Argo CD or Flux into permadiff's
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ImportArgs {
    /// Files with the tool's settings, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// The tool whose settings to read
    #[arg(long, value_name = "TOOL")]
    from: Tool,

    #[command(flatten)]
    pairs: PairArgs,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Tool {
    /// An Application, an ApplicationSet, or the ConfigMap argocd-cm
    #[value(alias = "argo-cd")]
    Argocd,
    /// A HelmRelease or a Kustomization
    Flux,
}

pub fn run(args: &ImportArgs) -> Result<ExitCode> {
    let PairArgs { objects, compare, cluster } = &args.pairs;
    let (origin, wanted) = match args.from {
        Tool::Argocd => (Origin::ArgoCd, "ignoreDifferences"),
        Tool::Flux => (Origin::Flux, "spec.driftDetection.ignore or spec.ignore"),
    };
    let mut import = Import::new(origin);
    for file in &args.files {
        let (text, name) = (input::read_text(file)?, input::display_name(file));
        let documents = permadiff::yaml::parse(&text)
            .map_err(|error| input::syntax_error(&name, &text, &error))?;
        documents.iter().for_each(|document| import.add(&name, document));
    }
    ensure!(
        !import.is_empty(),
        "{}: found no entry under {wanted}",
        input::display_names(&args.files)
    );
    if !objects.desired.is_empty() {
        import.review(&objects.read(&Setup::new(compare)?, cluster)?)?;
    }
    import.warnings().iter().for_each(print::warning);
    io::stdout().write_all(import.rules().to_string().as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
