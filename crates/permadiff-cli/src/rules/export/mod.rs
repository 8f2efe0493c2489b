//! `permadiff rules export`.

mod argocd;
mod exclusion;
mod flux;
mod jq;
mod postgres;
mod regex;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use permadiff::{Report, Rules};

use super::pairs::{ObjectArgs, Pair, Setup};
use crate::cluster::ClusterArgs;
use crate::compare::CompareArgs;
use crate::print::{self, counted};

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
    objects: ObjectArgs,

    #[command(flatten)]
    compare: CompareArgs,

    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Tool {
    /// An Application's ignoreDifferences
    #[value(alias = "argo-cd")]
    Argocd,
    /// A HelmRelease's driftDetection.ignore
    Flux,
    /// The operator's ignored_annotations
    PostgresOperator,
}

/// What there is to translate.
struct Source<'a> {
    rules: &'a Rules,
    objects: Vec<(&'a Pair, Report)>,
}

/// Prints each distinct warning once.
#[derive(Default)]
struct Warnings(BTreeSet<String>);

impl Warnings {
    /// The export hides `what`, which permadiff would report.
    fn wider(&mut self, subject: impl Display, what: impl Display) {
        self.say(format!("{subject}: the export hides more than permadiff does: {what}"));
    }

    fn left_out(&mut self, subject: impl Display, why: impl Display) {
        self.say(format!("{subject}: cannot be expressed, and is left out: {why}"));
    }

    fn say(&mut self, message: String) {
        if self.0.insert(message.clone()) {
            print::warning(message);
        }
    }
}

pub fn run(args: &ExportArgs) -> Result<ExitCode> {
    let compare = super::with_rule_files(&args.compare, &args.files);
    if compare.rule_files().is_empty() && args.objects.desired.is_empty() {
        bail!("found nothing to export; name a rule file, or objects with -f");
    }
    let setup = Setup::new(&compare)?;
    let pairs = args.objects.read(&setup, &args.cluster)?;
    let objects = pairs.iter().map(|pair| Ok((pair, pair.compare()?))).collect::<Result<_>>()?;
    let source = Source { rules: &setup.rules, objects };

    let mut warnings = Warnings::default();
    let text = match args.to {
        Tool::Argocd => argocd::export(&source, &mut warnings),
        Tool::Flux => flux::export(&source, &mut warnings),
        Tool::PostgresOperator => postgres::export(&source, &mut warnings),
    };
    for (pair, report) in source.objects.iter().filter(|(_, report)| !report.changes().is_empty()) {
        warnings.say(format!(
            "{}: the export does not hide {}; `permadiff diff` has the details, and `permadiff rules learn` writes rules",
            pair.id,
            counted(report.changes().len(), "real change")
        ));
    }
    io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
