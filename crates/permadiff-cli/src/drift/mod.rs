//! `permadiff drift`: what was changed by hand, found without any manifest file.
//!
//! `read` lists the objects and Helm's releases. For each object, `intent` finds its owner and what
//! that owner wants, `judge` sorts the differences into edits by hand and the rest, `audit` names
//! the people, and `next_write` says what the owner's next write will do.

mod audit;
mod intent;
mod judge;
mod next_write;
mod print;
mod read;
mod releases;
mod report;
mod writers;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use self::audit::Audit;
use self::judge::Judge;
use self::read::Reader;
use self::report::Report;
use crate::cluster::{self, ClusterArgs};
use crate::compare::CompareArgs;
use crate::print::{Format, ReportArgs};

/// Say what was changed by hand, by whom and when, with no manifests
///
/// It holds each object against its Helm release, its last-applied annotation, permadiff's record
/// or its managedFields. It writes nothing.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  permadiff drift -n shop
  permadiff drift -n shop --audit-log audit.log
  permadiff drift -A --kind deployments,statefulsets -o markdown

Exit code: 0 if no drift was found, 1 if some was, 2 for a failure or if something could not be checked.")]
pub struct DriftArgs {
    /// Look in every namespace, and at objects without one
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// Check only these kinds, such as deploy,configmaps [default: all that the cluster serves]
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    kind: Vec<String>,

    /// Leave out the objects that were made by hand
    #[arg(long)]
    skip_hand_made: bool,

    /// An audit log, gzipped or not, to name the people; - is standard input; may be repeated
    #[arg(long, value_name = "FILE")]
    audit_log: Vec<PathBuf>,

    #[command(flatten)]
    report: ReportArgs<Format>,

    /// A rule file with the edits to accept [default: as for diff]
    #[arg(long, value_name = "FILE", help_heading = "Comparison")]
    rules: Vec<PathBuf>,

    /// Show passwords, tokens and keys outside Secrets. A Secret's own values are never shown
    #[arg(long, help_heading = "Comparison")]
    show_credentials: bool,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn run(args: DriftArgs) -> Result<ExitCode> {
    let compare = CompareArgs {
        rules: args.rules,
        show_credentials: args.show_credentials,
        ..CompareArgs::default()
    };
    let rules = compare.load_rules()?;
    let comparer = compare.comparer_without_rules()?.rules(rules.clone());
    let logs = Audit::open(&args.audit_log)?;
    let snapshot = cluster::block_on(async {
        let client = args.cluster.connect().await?;
        Reader::new(client, comparer, args.all_namespaces)?.read(&args.kind).await
    })?;
    let audit = Audit::read(logs, &snapshot)?;

    let mut report = Report::new(&snapshot);
    let judge = Judge { rules: &rules, audit: &audit };
    snapshot.objects.iter().for_each(|object| judge.object(object, &mut report));
    snapshot.missing.iter().for_each(|missing| judge.missing(missing, &mut report));
    report.notes.extend(audit.notes());
    if args.skip_hand_made {
        report.skipped = std::mem::take(&mut report.hand_made).len();
    }
    report.sort();

    print::print(&report, args.report.output, args.report.verbose)?;
    ensure!(
        report.has_drift() || report.gaps.is_empty(),
        "cannot rule out drift in what could not be checked"
    );
    Ok(if report.has_drift() { ExitCode::from(crate::CHANGED) } else { ExitCode::SUCCESS })
}
