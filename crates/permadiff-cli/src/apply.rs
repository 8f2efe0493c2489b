//! `permadiff apply`.

use std::process::ExitCode;

use anyhow::Result;
use futures::{StreamExt, stream};
use permadiff::sync::Action;

use crate::cluster::{self, CONCURRENCY, ClusterArgs, Target};
use crate::compare::CompareArgs;
use crate::helm;
use crate::input::{DesiredArgs, Id, Index, Object, PreviousArgs};
use crate::print::{self, Entry, Format, Printer, Progress, ReportArgs};

const EXAMPLES: &str = "\
Examples:
  # Show what would be written, as admission sees it
  permadiff apply -f manifests/ -n db --dry-run
  # Change a StatefulSet's claim template, and keep its pods and claims
  permadiff apply -f pg.yaml --allow-replace

Exit codes: 0 applied; 2 at least one object failed.";

/// Make the smallest write that converges, or none
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ApplyArgs {
    #[command(flatten)]
    desired: DesiredArgs,

    #[command(flatten)]
    previous: PreviousArgs,

    /// Send each write as a server-side dry run, and store nothing
    #[arg(long, value_name = "server", num_args = 0..=1, require_equals = true)]
    #[arg(value_parser = ["server"], default_missing_value = "server", hide_possible_values = true)]
    dry_run: Option<String>,

    /// Delete and create a StatefulSet that an update cannot change; the new one adopts its pods and claims
    #[arg(long)]
    allow_replace: bool,

    #[command(flatten)]
    report: ReportArgs<Format>,

    #[command(flatten)]
    compare: CompareArgs,

    #[command(flatten)]
    cluster: ClusterArgs,
}

/// Objects are written stage by stage, and concurrently within each.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// What other objects cannot be stored without.
    Foundation,
    /// What pods and bindings refer to: a pod that restarts must find its new configuration.
    Referenced,
    Main,
    /// What would intercept the other writes before its server runs.
    Interceptor,
}

pub fn run(args: &ApplyArgs) -> Result<ExitCode> {
    let desired = args.desired.read(args.cluster.namespace.as_deref())?;
    let comparer = args.compare.comparer()?;
    cluster::block_on(async {
        args.apply_all(&Target::connect(&args.cluster, comparer, desired).await?).await
    })
}

impl ApplyArgs {
    async fn apply_all(&self, target: &Target) -> Result<ExitCode> {
        let previous =
            self.previous.read(&target.desired, Some(target.client.default_namespace()))?;
        let mut objects: Vec<&Object> = target.desired.objects().iter().collect();
        objects.sort_by_key(|object| Stage::of(&object.id));
        let mut printer = Printer::new(self.report.output, self.report.verbose, objects.len())
            .dry_run(self.dry_run.is_some());
        let progress = Progress::new("applying", objects.len());
        for stage in objects.chunk_by(|first, second| Stage::of(&first.id) == Stage::of(&second.id))
        {
            let mut results = stream::iter(stage)
                .map(async |&object| (object, self.apply(target, object, &previous).await))
                .buffered(CONCURRENCY);
            while let Some((object, result)) = results.next().await {
                let (entry, warnings) = result.unwrap_or_else(|error| {
                    (Entry::failed(object, format_args!("{error:#}"), None), Vec::new())
                });
                progress.step(|| {
                    printer.print(&entry);
                    warnings
                        .iter()
                        .for_each(|warning| print::warning(format_args!("{object}: {warning}")));
                });
            }
        }
        drop(progress);
        printer.finish()
    }

    /// The outcome, and the warnings that go with it.
    async fn apply(
        &self,
        target: &Target,
        object: &Object,
        previous: &Index,
    ) -> Result<(Entry, Vec<String>)> {
        let (desired, dry_run) = (object.value()?, self.dry_run.is_some());
        let sync = target.syncer.sync(&desired).recheck_admission(true);
        let mut sync = sync.dry_run(dry_run).allow_replace(self.allow_replace);
        if let Some(previous) = previous.find(object)? {
            sync = sync.previous(&previous.value()?);
        }
        let error = match sync.await {
            Ok(synced) => {
                let mut warnings = synced.warnings().to_vec();
                warnings.extend(helm::conflict_warning(&synced));
                return Ok((Entry::applied(synced.report().clone(), synced.action()), warnings));
            }
            Err(error) => error,
        };
        let entry = match target.awaited(object, &error).filter(|_| dry_run) {
            Some(report) => Entry::applied(report, Action::Created),
            None => Entry::failed(object, &error, error.report().cloned()),
        };
        Ok((entry, Vec::new()))
    }
}

impl Stage {
    fn of(id: &Id) -> Self {
        match (id.group(), id.kind.as_str()) {
            _ if id.is_namespace() || id.is_crd() => Self::Foundation,
            ("", "ServiceAccount" | "Secret" | "ConfigMap" | "LimitRange" | "ResourceQuota")
            | ("rbac.authorization.k8s.io", "Role" | "ClusterRole")
            | ("scheduling.k8s.io" | "storage.k8s.io" | "node.k8s.io", _) => Self::Referenced,
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Self::Interceptor,
            _ => Self::Main,
        }
    }
}
