//! `diff` against a cluster.

use std::process::ExitCode;

use anyhow::Result;
use futures::{StreamExt, stream};
use permadiff::Comparer;
use permadiff::sync::FailureKind;
use serde_json::Value;

use super::DiffArgs;
use super::output::{Output, Pair};
use crate::cluster::{CONCURRENCY, Listing, Target};
use crate::input::Object;
use crate::print::{self, Entry, Progress};

pub(super) async fn run(args: &DiffArgs, desired: Vec<Object>) -> Result<ExitCode> {
    let target = Target::connect(&args.cluster, args.compare.comparer()?, desired).await?;
    let previous = args.previous.read(&target.desired, Some(target.client.default_namespace()))?;
    let objects = target.desired.objects();
    let mut output = args.output(&target.desired);
    let progress = Progress::new("comparing", objects.len());
    if let (true, Output::Reports(printer)) = (args.server, &mut output) {
        let mut entries =
            stream::iter(objects).map(|object| rehearse(&target, object)).buffered(CONCURRENCY);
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
async fn rehearse(target: &Target, object: &Object) -> Result<Entry> {
    Ok(match target.syncer.sync(&object.value()?).dry_run(true).await {
        Ok(synced) => {
            synced
                .warnings()
                .iter()
                .for_each(|warning| print::warning(format_args!("{object}: {warning}")));
            Entry::compared(synced.report().clone())
        }
        Err(error) => {
            let answer = if error.kind() == FailureKind::ReplacementNeeded {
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
