//! Pods that still run an older template than their workload has.

use serde_json::Value;

use crate::why::report::Waiting;
use crate::why::workload::{Workload, name_of};

pub(super) fn of(workload: &Workload<'_>) -> Option<Waiting> {
    let newest = workload.revisions.last()?;
    let spec = &workload.object["spec"];
    let is_paused = spec["paused"] == true;
    // A paused Deployment makes no ReplicaSet for a new template.
    let is_held_back =
        is_paused && newest.template().is_some_and(|template| template != spec["template"]);
    let waits = |pod: &&&Value| {
        let is_live = pod["metadata"]["deletionTimestamp"].is_null()
            && !matches!(pod["status"]["phase"].as_str(), Some("Failed" | "Succeeded"));
        is_live
            && (is_held_back || !newest.made(pod))
            && workload.only_pod.is_none_or(|only| only == name_of(pod))
    };
    let pods: Vec<String> =
        workload.pods.iter().filter(waits).map(|pod| name_of(pod).to_owned()).collect();

    let strategy = &spec["updateStrategy"];
    let reason = match strategy["rollingUpdate"]["partition"].as_i64() {
        _ if is_paused => "the rollout is paused".to_owned(),
        _ if strategy["type"] == "OnDelete" => {
            "the strategy is OnDelete, so each restarts when it is deleted".to_owned()
        }
        Some(partition @ 1..) => format!("the partition holds back the pods below {partition}"),
        _ => "the rollout has not got that far".to_owned(),
    };
    (!pods.is_empty()).then_some(Waiting { pods, reason })
}
