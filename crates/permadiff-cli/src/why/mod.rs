//! `permadiff why`: the causes of restarts that have already happened.

mod print;
mod read;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use jiff::{Span, SpanRelativeTo, Timestamp};
use permadiff_loops::why::Evidence;

use self::print::{Format, Page};
use self::read::{Reader, Subject};
use crate::cluster::{self, ClusterArgs};
use crate::compare::CompareArgs;
use crate::input::display_name;

/// Say why pods restarted, after the fact
///
/// It reads revisions, pods, Events and Helm's history. It writes nothing, and needs nothing
/// installed beforehand.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  permadiff why -n db
  permadiff why statefulset/pg -n db --since 7d --audit-log audit.log
  # Which workloads restart for nothing?
  permadiff why -A
  permadiff why -n db -o html > review.html

Exit code: 0 if no needless restart was found, 1 if one was, 2 for a failure or unreadable revisions.")]
pub struct WhyArgs {
    /// A pod, a workload, or a custom resource that owns them [default: all in the namespace]
    #[arg(value_name = "KIND/NAME", value_parser = Subject::parse)]
    subject: Option<Subject>,

    /// Look in every namespace, and rank the workloads by needless restarts
    #[arg(short = 'A', long, conflicts_with = "subject")]
    all_namespaces: bool,

    /// How far to look back: a duration such as 90m or 7d, or a time such as 2026-03-01T02:00:00Z
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = parse_since)]
    since: Timestamp,

    /// An audit log, gzipped or not, to name who wrote or deleted; - is standard input; may be repeated
    #[arg(long, value_name = "FILE")]
    audit_log: Vec<PathBuf>,

    /// The output format: json is one line for each restart, html one page for a review
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,

    /// Show each restart's differences and evidence
    #[arg(short, long)]
    verbose: bool,

    /// A rule file that makes an order or a spelling meaningless [default: as for diff]
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn run(args: &WhyArgs) -> Result<ExitCode> {
    let comparer =
        CompareArgs { rules: args.rules.clone(), ..CompareArgs::default() }.comparer()?;
    let logs: Vec<_> = args.audit_log.iter().map(|file| open(file)).collect::<Result<_>>()?;
    let mut evidence = Evidence::new(comparer, args.since, Timestamp::now());
    let reader = cluster::block_on(async {
        let mut reader = Reader::new(args.cluster.connect().await?, args.all_namespaces)?;
        reader.read(args.subject.as_ref(), &mut evidence).await?;
        Ok(reader)
    })?;
    for (file, log) in args.audit_log.iter().zip(logs) {
        let name = display_name(file);
        let has_events = evidence.add_audit_log(log, reader.namespace()).context(name.clone())?;
        ensure!(has_events, "{name}: found no Kubernetes audit event");
    }

    let report = evidence.explain();
    if let Some(subject) = args.subject.as_ref().filter(|_| report.timelines.is_empty()) {
        report
            .gaps
            .iter()
            .filter(|gap| gap.leaves_doubt)
            .for_each(|gap| crate::print::warning(&gap.text));
        bail!("{}", reader.nothing_found(subject));
    }
    let page = Page {
        report: &report,
        scope: reader.scope(args.subject.as_ref()),
        is_ranked: args.all_namespaces,
        is_verbose: args.verbose,
    };
    page.print(args.output)?;
    let has_needless = report.timelines.iter().any(|timeline| timeline.needless() > 0);
    ensure!(
        has_needless || !report.is_blind,
        "cannot rule out a needless restart without the revisions"
    );
    Ok(ExitCode::from(u8::from(has_needless)))
}

/// Opens an audit log; `-` is standard input.
pub fn open(file: &Path) -> Result<Box<dyn Read>> {
    Ok(match file.as_os_str() == "-" {
        true => Box::new(io::stdin().lock()),
        false => Box::new(File::open(file).with_context(|| display_name(file))?),
    })
}

fn parse_since(text: &str) -> Result<Timestamp, &'static str> {
    let now = Timestamp::now();
    let ago = || {
        let span: Span = text.parse().ok()?;
        now.checked_sub(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?).ok()
    };
    text.parse().ok().or_else(ago).filter(|since| *since < now).ok_or(
        "give a duration with a unit, such as 90m or 7d, or a past time with its zone, such as 2026-03-01T02:00:00Z",
    )
}
