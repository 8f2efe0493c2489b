//! Removes what a trial created, and nothing else.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::api::{Api, MANAGER};
use super::history::{Known, Origin};
use super::stage::{POLL, Stage};
use crate::cluster::{CONCURRENCY, Kind};

/// A pod may take 30 seconds to stop, and its claim goes after it.
const LONGEST_REMOVAL: Duration = Duration::from_secs(90);
/// How long the operator has for its finalizers, in multiples of `--settle`.
const LONGEST_FINALIZING: u32 = 3;

/// Stops the operator too. Returns a sentence for each object that is still there.
pub async fn after_trial(stage: &mut Stage) -> Vec<String> {
    finalize_samples(stage).await;
    stage.stop().await;
    let objects = created(stage, false);
    let mut left = remove(&stage.api, &objects).await;
    for workload in objects.iter().filter(|object| object.is_workload()) {
        match remains(&stage.api, workload).await {
            Ok(remains) => left.extend(remove(&stage.api, &remains).await),
            Err(error) => {
                left.push(format!("cannot look for what {} left: {error}", workload.title()))
            }
        }
    }
    left
}

/// Removes the CRDs and namespaces that were created.
pub async fn after_run(stage: &Stage) -> Vec<String> {
    remove(&stage.api, &created(stage, true)).await
}

fn created(stage: &Stage, foundations: bool) -> Vec<Known> {
    let mut objects = stage.journal.objects();
    objects.retain(|it| it.origin != Origin::Foreign && it.is_foundation() == foundations);
    objects
}

/// A finalizer may stand for something outside the cluster, so the operator gets to run it.
async fn finalize_samples(stage: &mut Stage) {
    let mut finalized = Vec::new();
    for sample in stage.journal.work_from(Origin::Sample) {
        if let Ok(Some(live)) = stage.api.get(&sample.path).await
            && live["metadata"]["finalizers"].is_array()
            && !sample.is_foundation()
            && stage.api.delete(&sample.path).await.is_ok()
        {
            finalized.push(sample);
        }
    }
    let began = Instant::now();
    for sample in finalized {
        while began.elapsed() < stage.settle * LONGEST_FINALIZING
            && matches!(stage.operator.has_ended(), Ok(false))
            && matches!(stage.api.get(&sample.path).await, Ok(Some(_)))
        {
            sleep(POLL).await;
        }
    }
}

async fn remove(api: &Api, objects: &[Known]) -> Vec<String> {
    // All are deleted before any is waited for, since a claim waits for its pod.
    let deletions = stream::iter(objects).map(|object| api.delete(&object.path));
    let deletions: Vec<_> = deletions.buffered(CONCURRENCY).collect().await;
    let (began, mut left) = (Instant::now(), Vec::new());
    for (object, deletion) in objects.iter().zip(deletions) {
        let is_gone = match deletion {
            Ok(Some(_)) => await_removal(api, object, began).await,
            other => other.map(|_| true),
        };
        match is_gone {
            Ok(true) => {}
            Ok(false) => left.push(format!("{} was deleted, but is still there", object.title())),
            Err(error) => left.push(format!("cannot remove {}: {error}", object.title())),
        }
    }
    left
}

async fn await_removal(api: &Api, object: &Known, began: Instant) -> Result<bool> {
    while let Some(live) = api.get(&object.path).await? {
        // The garbage collector had not yet seen its owner go, and a controller made it again.
        if live["metadata"]["deletionTimestamp"].is_null() {
            api.delete(&object.path).await?;
        } else if object.kind() == "Namespace" {
            // Emptying it is its controller's work, and envtest has none.
            return Ok(true);
        } else if let Some(finalizers) = live["metadata"]["finalizers"].as_array() {
            let kept: Vec<_> = finalizers.iter().filter(|it| began.elapsed() < grace(it)).collect();
            if kept.len() < finalizers.len() && !object.is_foundation() {
                api.patch(&object.path, MANAGER, &json!({"metadata": {"finalizers": kept}}))
                    .await?;
            }
        }
        if began.elapsed() > LONGEST_REMOVAL {
            return Ok(false);
        }
        sleep(POLL).await;
    }
    Ok(true)
}

/// How long a finalizer is left to its controller. Kubernetes' own guard a disk or a load balancer.
/// Any other is most likely the operator's, which has stopped.
fn grace(finalizer: &Value) -> Duration {
    let is_built_in = finalizer.as_str().is_some_and(|name| name.contains("kubernetes.io/"));
    Duration::from_secs(if is_built_in { 60 } else { 3 })
}

/// What a workload's controller made for it, and no garbage collector removes: its claims, and
/// whatever the operator orphaned. They have its labels and its name, and are no older than it.
async fn remains(api: &Api, workload: &Known) -> Result<Vec<Known>> {
    let labels =
        workload.first["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    let labels: Vec<_> = labels
        .map(|(key, value)| format!("{key}%3D{}", value.as_str().unwrap_or_default()))
        .collect();
    let mut found = Vec::new();
    for kind in [
        Kind::built_in("apps", "v1", "ReplicaSet"),
        Kind::built_in("apps", "v1", "ControllerRevision"),
        Kind::built_in("", "v1", "Pod"),
        Kind::built_in("", "v1", "PersistentVolumeClaim"),
    ] {
        let collection = kind.url_path(workload.target.namespace.as_deref());
        let list = api.get(&format!("{collection}?labelSelector={}", labels.join(","))).await?;
        for item in list.iter().filter_map(|list| list["items"].as_array()).flatten() {
            let name = item["metadata"]["name"].as_str().unwrap_or_default();
            let [born, first] =
                [item, &workload.first].map(|it| it["metadata"]["creationTimestamp"].as_str());
            if !labels.is_empty()
                && born >= first
                && name.contains(&format!("{}-", workload.target.name))
            {
                let (path, first) = (format!("{collection}/{name}"), kind.with_type(item.clone()));
                let mut target = workload.target.clone();
                (target.resource, target.name) = (kind.name(), name.to_owned());
                found.push(Known { target, path, origin: workload.origin, first });
            }
        }
    }
    Ok(found)
}
