//! `permadiff diff`.

mod base;
mod files;
pub mod kubectl;
mod online;
mod output;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
pub use files::with_bundled_crds;
use output::{DiffFormat, Output};

use crate::cluster::{self, ClusterArgs};
use crate::compare::CompareArgs;
use crate::input::{DesiredArgs, Index, PreviousArgs};
use crate::preview::Gate;
use crate::print::ReportArgs;

const EXAMPLES: &str = "\
Examples:
  # Compare with the cluster, using read rights only
  permadiff diff -f manifests/ -n db
  # Compare two files, and list what is ignored
  permadiff diff -f desired.yaml --live live.yaml -v
  # What would this pull request restart or delete? Fail only on that
  permadiff diff --base old.yaml -f new.yaml --fail-on roll,replace,delete

Changes read `path: live -> desired`. Exit codes: 0 in sync; 1 changed; 2 failure.";

/// Compare desired objects with live ones, and say what a write would restart
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct DiffArgs {
    #[command(flatten)]
    desired: DesiredArgs,

    /// Compare with these objects, not the cluster's; get them with `kubectl get -o yaml --show-managed-fields`
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with_all = ["server", "context", "kubeconfig"])]
    live: Vec<PathBuf>,

    /// Preview the step from this earlier render to the desired one, with deletions and no cluster
    #[arg(long, value_name = "PATH", num_args = 1..)]
    #[arg(conflicts_with_all = ["live", "previous", "server", "context", "kubeconfig"])]
    base: Vec<PathBuf>,

    /// With --base, exit with 1 only for these [default: any change]
    #[arg(long, value_name = "LIST", value_delimiter = ',', requires = "base")]
    #[arg(conflicts_with_all = ["live", "previous", "server"])]
    fail_on: Vec<Gate>,

    #[command(flatten)]
    previous: PreviousArgs,

    /// Also ask admission, through a dry run; needs the right to write
    #[arg(long)]
    server: bool,

    #[command(flatten)]
    report: ReportArgs<DiffFormat>,

    #[command(flatten)]
    compare: CompareArgs,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn run(args: &DiffArgs) -> Result<ExitCode> {
    if args.server && args.report.output == DiffFormat::Patch {
        bail!("--server cannot be used with -o patch");
    }
    if !args.base.is_empty() {
        return base::run(args);
    }
    let desired = args.desired.read(args.cluster.namespace.as_deref())?;
    if args.live.is_empty() {
        cluster::block_on(online::run(args, desired))
    } else {
        files::run(args, desired)
    }
}

impl DiffArgs {
    fn output(&self, desired: &Index) -> Output {
        Output::new(self.report.output, self.report.verbose, desired.objects().len())
    }
}
