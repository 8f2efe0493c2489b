//! Pods that were evicted, preempted or lost with their node.

use permadiff::credential;

use super::Pod;
use crate::values::text;
use crate::why::evidence::event::Event;
use crate::why::report::{Restart, RestartCause};
use crate::why::time::{When, created, time};

/// The cause behind the reason of a pod's status, of its DisruptionTarget condition or of an Event.
fn cause(reason: &str, message: &str) -> Option<RestartCause> {
    Some(match reason {
        "Evicted" | "EvictedByVPA" | "EvictionByEvictionAPI" => RestartCause::Evicted,
        "Preempted" | "Preempting" | "PreemptionByScheduler" | "PreemptionByKubeScheduler" => {
            RestartCause::Preempted
        }
        "TaintManagerEviction"
        | "DeletionByTaintManager"
        | "DeletionByDeviceTaintManager"
        | "DeletionByPodGC"
        | "NodeLost"
        | "NodeShutdown"
        | "Shutdown"
        | "Terminated"
        | "NodeAffinity" => RestartCause::Node,
        "TerminationByKubelet" if message.contains("shutdown") => RestartCause::Node,
        "TerminationByKubelet" if message.to_lowercase().contains("preempt") => {
            RestartCause::Preempted
        }
        "TerminationByKubelet" => RestartCause::Evicted,
        _ => return None,
    })
}

pub(in crate::why) fn is_disruption(event: &Event) -> bool {
    cause(&event.reason, "").is_some() && !event.says("Cancelling deletion")
}

pub(super) fn of(pod: &Pod<'_>) -> Vec<Restart> {
    let mut found = Vec::from_iter(in_status(pod));
    let has_status = !found.is_empty();
    let mut seen = Vec::new();
    for event in pod.events.iter().filter(|event| is_disruption(event)) {
        let Some(cause) = cause(&event.reason, "") else { continue };
        if has_status && pod.is_about_it(event) {
            found[0].evidence.push(event.quoted());
            found[0].when = When::at_or(found[0].when.exact(), When::At(event.last));
        } else if !seen.contains(&&event.uid) && !is_unharmed(pod, event) {
            seen.push(&event.uid);
            let mut restart = pod.restart(When::At(event.last), cause, "").because(event.quoted());
            restart.writers.extend(event.reporter.clone());
            found.push(restart);
        }
    }
    found
}

/// The taint manager announces a deletion long before it, and drops it if the node comes back.
fn is_unharmed(pod: &Pod<'_>, event: &Event) -> bool {
    event.reason == "TaintManagerEviction"
        && !event.uid.is_empty()
        && pod.is_about_it(event)
        && pod.object["metadata"]["deletionTimestamp"].is_null()
}

fn in_status(pod: &Pod<'_>) -> Option<Restart> {
    let status = &pod.object["status"];
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    let target = conditions.find(|it| it["type"] == "DisruptionTarget" && it["status"] == "True");
    let (cause, reason, message) = [status].into_iter().chain(target).find_map(|source| {
        let (reason, message) =
            (text(source, "/reason")?, text(source, "/message").unwrap_or_default());
        Some((cause(reason, message)?, reason, message))
    })?;
    let containers = status["containerStatuses"].as_array().into_iter().flatten();
    let ended = containers.filter_map(|it| time(&it["state"]["terminated"]["finishedAt"])).max();
    let at = target.and_then(|target| time(&target["lastTransitionTime"])).or(ended);
    let node = text(pod.object, "/spec/nodeName")
        .map(|node| format!("on node {node}"))
        .unwrap_or_default();
    let restart =
        pod.restart(When::at_or(at, When::Between(created(pod.object), None)), cause, &node);
    let message = credential::hide_in_message(message.trim(), &[]);
    Some(
        restart
            .because(format!("The pod's status gives the reason {reason}. {message}").trim_end()),
    )
}
