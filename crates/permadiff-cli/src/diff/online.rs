//! `diff` against a cluster.

use std::process::ExitCode;

use anyhow::Result;
use futures::{StreamExt, stream};
use permadiff::sync::FailureKind;
use permadiff::{Comparer, Report};
use serde_json::Value;

use super::DiffArgs;
use super::output::{Output, Pair};
use crate::cluster::{CONCURRENCY, Listing, Target};
use crate::input::{Index, Object};
use crate::print::{self, Entry, Progress};

pub(super) async fn run(args: &DiffArgs, desired: Vec<Object>) -> Result<ExitCode> {
    let target = Target::connect(&args.cluster, args.compare.comparer()?, desired).await?;
    let previous = args.previous.read(&target.desired, Some(target.client.default_namespace()))?;
    let objects = target.desired.objects();
    let mut output = args.output(&target.desired);
    let progress = Progress::new("comparing", objects.len());
    if let (true, Output::Reports(printer)) = (args.server, &mut output) {
        let mut entries = stream::iter(objects)
            .map(|object| ask_admission(&target, object, &previous))
            .buffered(CONCURRENCY);
        while let Some(entry) = entries.next().await {
            progress.step(|| entry.map(|entry| printer.print(&entry)))?;
        }
    } else {
        let listing = Listing::read(&target.client, &target.syncer, objects).await;
        let mut pairs = stream::iter(objects)
            .map(async |object| (object, fetch(&target, &listing, object).await))
            .buffered(CONCURRENCY);
        while let Some((object, pair)) = pairs.next().await {
            progress.step(|| output.add(object, pair, &previous))?;
        }
    }
    drop(progress);
    output.finish()
}

async fn fetch(target: &Target, listing: &Listing, object: &Object) -> Result<Pair> {
    let desired = object.value()?;
    if let Some((comparer, live)) = listing.get(&object.id) {
        return Ok(Pair { comparer, desired, live });
    }
    match target.syncer.fetch(&desired).await {
        Ok(found) => Ok(Pair {
            comparer: found.comparer().clone(),
            desired: found.desired().clone(),
            live: found.live().clone(),
        }),
        Err(error) if target.awaited(object, &error).is_some() => {
            Ok(Pair { comparer: Comparer::new(), desired, live: Value::Null })
        }
        Err(error) => Err(anyhow::anyhow!("{error}")),
    }
}

/// Compares through a dry run, which shows what admission would make of the write.
async fn ask_admission(target: &Target, object: &Object, previous: &Index) -> Result<Entry> {
    let desired = object.value()?;
    let mut sync = target.syncer.sync(&desired).dry_run(true).recheck_admission(true);
    if let Some(previous) = previous.find(object)? {
        sync = sync.previous(&previous.value()?);
    }
    // The write is tried as the object's owner, whose removals a plain diff shows.
    if let Ok(found) = target.syncer.fetch(&desired).await
        && let Some(owner) = found.compare().ok().as_ref().and_then(Report::owner)
    {
        sync = sync.field_manager(owner).live(Some(found.live()));
    }
    Ok(match sync.await {
        Ok(synced) => {
            synced
                .warnings()
                .iter()
                .for_each(|warning| print::warning(format_args!("{object}: {warning}")));
            Entry::compared(synced.report().clone())
        }
        Err(error) => {
            let answer = if is_verdict(error.kind()) {
                error.report().cloned()
            } else {
                target.awaited(object, &error)
            };
            answer.map_or_else(
                || Entry::failed(object, &error, error.report().cloned()),
                Entry::compared,
            )
        }
    })
}

/// Whether `apply` would refuse the write for what it does, which is an answer to `diff`.
fn is_verdict(kind: FailureKind) -> bool {
    matches!(
        kind,
        FailureKind::ReplacementNeeded | FailureKind::DataLoss | FailureKind::AlreadyOwned
    )
}
