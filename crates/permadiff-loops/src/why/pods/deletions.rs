//! Pods that something other than their controller deleted.
//!
//! A deleted pod leaves nothing behind. The audit log has the request, and for an hour the Events
//! show a pod that was created, is gone, and was not deleted by its controller.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Pod;
use crate::finding::Cause;
use crate::values::text;
use crate::why::evidence::Source;
use crate::why::evidence::audit::{Verb, Write};
use crate::why::evidence::event::Event;
use crate::why::report::{Gap, Restart, RestartCause};
use crate::why::rollouts::by_changes;
use crate::why::time::{LAG, When, are_near, created, seconds, time};
use crate::why::workload::{Workload, name_of};

/// Signs of a pod's end that lie closer than this, in seconds, are of the same end.
const SAME_END: i64 = 60;
/// A rollout is taken to go on while each pod follows the last within this many seconds.
const ROLLOUT_PACE: i64 = 900;
const NO_WRITER: &str =
    "Only an audit log shows who deleted it, or whether it was evicted by a drain.";

/// Adds the deletions to the ends that the pod is already known to have met.
pub(super) fn add(pod: &Pod<'_>, ends: &mut Vec<Restart>) {
    let same_end = |ends: &[Restart], time: Timestamp| {
        ends.iter().position(|end| end.when.admits(time, SAME_END))
    };
    let disruptions = ends.len();
    let mut is_dead = false;
    for (index, write) in pod.writes.iter().enumerate() {
        // A pod is often deleted several times before it is gone.
        let was_dead = std::mem::replace(&mut is_dead, write.verb != Verb::Create);
        let Some(cause) = audited_cause(write).filter(|_| !was_dead) else { continue };
        let deed = if write.verb == Verb::Evict { "evicted the pod" } else { "deleted the pod" };
        match same_end(&ends[..disruptions], write.at) {
            Some(known) => write.blame(&mut ends[known], deed),
            None => {
                let replaced = (cause == RestartCause::Deleted)
                    .then(|| replaced_by_operator(pod, index))
                    .flatten();
                let mut restart = replaced.unwrap_or_else(|| Restart {
                    // Only the program knows whether it had a reason.
                    is_in_doubt: !write.writer.is_deliberate() && !write.writer.is_control_plane(),
                    ..pod.restart(When::At(write.at), cause, "")
                });
                write.blame(&mut restart, deed);
                ends.push(restart);
            }
        }
    }
    let was_audited = pod.writes.iter().any(|write| audited_cause(write).is_some());
    // A pod that takes the name of an evicted one may come minutes later.
    let is_other_end = |restart: &Restart| {
        let time = restart.when.exact().filter(|_| !pod.object.is_null());
        ends.iter().all(|end| time.is_some_and(|time| !end.when.admits(time, ROLLOUT_PACE)))
    };
    if let Some(restart) = terminating(pod).or_else(|| vanished(pod)).or_else(|| namesake(pod))
        && !was_audited
        && is_other_end(&restart)
    {
        ends.push(Restart { is_in_doubt: true, ..restart.because(NO_WRITER) });
    }
}

/// `None` for what belongs to a rollout, to scaling or to cleaning up.
fn audited_cause(write: &Write) -> Option<RestartCause> {
    let user = write.writer.user.as_deref().unwrap_or_default();
    let controller = user.strip_prefix("system:serviceaccount:kube-system:").unwrap_or_default();
    match write.verb {
        Verb::Evict => Some(RestartCause::Evicted),
        Verb::Delete if user == "system:kube-scheduler" => Some(RestartCause::Preempted),
        Verb::Delete if ["node-controller", "taint-eviction-controller"].contains(&controller) => {
            Some(RestartCause::Node)
        }
        Verb::Delete if !write.is_by_controller() && !write.writer.is_kubelet() => {
            Some(RestartCause::Deleted)
        }
        _ => None,
    }
}

/// An operator that owns pods rolls them by deleting and creating each, and the log has both specs.
fn replaced_by_operator(pod: &Pod<'_>, index: usize) -> Option<Restart> {
    let (before, [delete, after @ ..]) = pod.writes.split_at(index) else { return None };
    let create = after.iter().find(|write| write.verb == Verb::Create)?;
    if delete.writer.is_deliberate() || create.writer != delete.writer {
        return None;
    }
    let old = before.iter().rfind(|write| write.verb == Verb::Create).unwrap_or(delete);
    let [old, new] = [old, create].map(|write| write.object().map(as_created));
    let changes = pod.workload.evidence.judge.changes(&old?, &new?)?;
    let mut restart = by_changes(When::At(delete.at), changes);
    if restart.changes.is_empty() {
        restart.cause = RestartCause::Loop(Cause::Recreate);
        restart.summary = format!("{}, {}", pod.name, Cause::Recreate.summary());
    }
    restart.pod = Some(pod.name.to_owned());
    Some(restart.because("The pod is compared with the one that replaced it."))
}

/// A pod without what differs between any two: its node, and the name of its token's volume.
fn as_created(mut pod: Value) -> Value {
    fn drop_token(value: &mut Value) {
        let is_token = |item: &Value| {
            text(item, "/name").is_some_and(|name| name.starts_with("kube-api-access-"))
        };
        match value {
            Value::Array(items) => {
                items.retain(|item| !is_token(item));
                items.iter_mut().for_each(drop_token);
            }
            Value::Object(fields) => fields
                .iter_mut()
                .filter(|(key, _)| *key != "metadata")
                .for_each(|(_, it)| drop_token(it)),
            _ => {}
        }
    }
    drop_token(&mut pod);
    pod.pointer_mut("/spec/nodeName").map(Value::take);
    let metadata = ["name", "namespace", "labels", "annotations"]
        .map(|key| (key, pod["metadata"][key].clone()));
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": Value::from_iter(metadata), "spec": pod["spec"]})
}

/// The Events in which the workload's controller says that it did something to this pod.
fn by_controller<'a>(pod: &Pod<'a>, reason: &'a str) -> impl Iterator<Item = &'a Event> {
    let name = pod.name;
    pod.workload.events().filter(move |event| event.reason == reason && event.pod() == Some(name))
}

/// Whether the controller would have left an Event, had it deleted a pod at that time.
fn would_have_said_so(workload: &Workload<'_>, time: Timestamp) -> bool {
    let is_lossy = |event: &Event| event.is_folded() && seconds(time, event.last) >= -LAG;
    workload.evidence.has_events_of(time) && !workload.events().any(is_lossy)
}

fn terminating(pod: &Pod<'_>) -> Option<Restart> {
    let metadata = &pod.object["metadata"];
    // The timestamp is the end of the grace period.
    let grace =
        SignedDuration::from_secs(metadata["deletionGracePeriodSeconds"].as_i64().unwrap_or(0));
    let at = time(&metadata["deletionTimestamp"])?.checked_sub(grace).ok()?;
    let is_own_doing = by_controller(pod, "SuccessfulDelete")
        .any(|event| seconds(at, event.last) >= -LAG)
        || !pod.workload.object["metadata"]["deletionTimestamp"].is_null();
    (!is_own_doing && !is_finite(pod.workload) && would_have_said_so(pod.workload, at)).then(|| {
        pod.restart(When::At(at), RestartCause::Deleted, "still terminating")
            .because("The pod has a deletionTimestamp.")
    })
}

/// A pod with a generated name that is gone, although its controller did not delete it.
fn vanished(pod: &Pod<'_>) -> Option<Restart> {
    let workload = pod.workload;
    let is_known = workload.id.is_workload()
        && !workload.evidence.unread.contains_key(&Source::Pods)
        && workload.unread_revisions().is_none();
    if !is_known || !pod.object.is_null() || by_controller(pod, "SuccessfulDelete").next().is_some()
    {
        return None;
    }
    let born = by_controller(pod, "SuccessfulCreate").map(|event| event.last).max();
    let stopped = stopped(pod);
    let alive = stopped.or(born).filter(|time| {
        would_have_said_so(workload, *time) && Some(*time) >= created(workload.object)
    })?;
    let (stem, _) = pod.name.rsplit_once('-')?;
    let siblings = workload.pods.iter().filter(|sibling| name_of(sibling).starts_with(stem));
    let mut successors: Vec<Timestamp> =
        siblings.filter_map(|it| created(it)).filter(|time| seconds(alive, *time) >= -1).collect();
    if successors.len() > 1 && stopped.is_none() {
        successors.retain(|time| seconds(alive, *time) > 1);
    }
    let is_only_loss = workload
        .pod_names
        .iter()
        .filter(|name| name.starts_with(stem) && workload.pod(name).is_none())
        .count()
        == 1;
    let when = match (stopped, &successors[..]) {
        (Some(time), [_, ..]) => When::At(time),
        (None, &[time]) if is_only_loss => When::At(time),
        (None, _) => When::Between(born, successors.iter().max().copied()),
        // Nothing took its place, as when a DaemonSet's node is removed.
        (Some(_), []) => return None,
    };
    let restart = pod.restart(when, RestartCause::Deleted, "");
    Some(restart.because("Events show this pod. It is gone, and its controller did not delete it."))
}

/// A pod that took the place of one with the same name, which its controller did not delete.
fn namesake(pod: &Pod<'_>) -> Option<Restart> {
    let workload = pod.workload;
    let born = created(pod.object).filter(|born| would_have_said_so(workload, *born))?;
    let uid = workload.object["metadata"]["uid"].as_str();
    let count = |reason| -> u64 {
        by_controller(pod, reason)
            .filter(|event| uid.is_none_or(|uid| uid == event.uid))
            .map(|event| event.count)
            .sum()
    };
    let (creations, deletions) = (count("SuccessfulCreate"), count("SuccessfulDelete"));
    let is_earlier = |event: &Event| {
        !event.uid.is_empty()
            && !pod.is_about_it(event)
            && Some(event.last) >= created(workload.object)
    };
    let had_namesake = deletions == 0 && pod.events.iter().any(is_earlier);
    if creations <= deletions + 1 && !had_namesake {
        return None;
    }
    let restart = pod.restart(When::At(stopped(pod).unwrap_or(born)), RestartCause::Deleted, "");
    Some(restart.because(match workload.id.is_workload() {
        true => "Events show an earlier pod of this name, which its controller did not delete.",
        false => {
            "Events show an earlier pod of this name. The cluster keeps no copy to compare with."
        }
    }))
}

/// When a kubelet last stopped the containers of a pod that is gone.
fn stopped(pod: &Pod<'_>) -> Option<Timestamp> {
    let kills = pod
        .events
        .iter()
        .filter(|event| event.reason == "Killing" && event.says("Stopping container"));
    kills.filter(|event| !pod.is_about_it(event)).map(|event| event.first).max()
}

/// Whether its pods are meant to end.
fn is_finite(workload: &Workload<'_>) -> bool {
    matches!(workload.id.kind(), "Job" | "Pod")
}

/// Owns up to young pods that no rollout, Event or audit log accounts for.
pub(super) fn unexplained(workload: &Workload<'_>, restarts: &[Restart]) -> Option<Gap> {
    let evidence = workload.evidence;
    let mut births: Vec<(Timestamp, &Value)> =
        workload.pods.iter().filter_map(|pod| Some((created(pod)?, *pod))).collect();
    births.sort_by_key(|(born, _)| *born);
    let has_revisions = !workload.revisions.is_empty();
    let mut causes: Vec<Timestamp> =
        restarts.iter().filter_map(|restart| restart.when.latest()).collect();
    causes.extend(
        workload
            .revisions
            .iter()
            .filter_map(|revision| revision.created)
            .chain(created(workload.object)),
    );
    let pace = if has_revisions { ROLLOUT_PACE } else { LAG };
    let mut names = Vec::new();
    for (born, pod) in births {
        let follows = |cause: &Timestamp| {
            (0..=pace).contains(&seconds(*cause, born)) || are_near(*cause, born)
        };
        let has_own_end = restarts
            .iter()
            .any(|it| it.container.is_none() && it.pod.as_deref() == Some(name_of(pod)));
        if causes.iter().any(follows) || has_own_end {
            causes.push(born);
        } else if born >= evidence.since
            && !evidence.audit.covers(born)
            && !(has_revisions && would_have_said_so(workload, born))
            && workload.only_pod.is_none_or(|only| only == name_of(pod))
        {
            names.push(format!("{} at {}", name_of(pod), When::At(born)));
        }
    }
    (!names.is_empty() && !is_finite(workload)).then(|| {
        let more = names.split_off(names.len().min(3)).len();
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        Gap::doubt(format!(
            "The cluster does not show whether these pods replaced others, or why: {}{more}. An audit log would.",
            names.join(", ")
        ))
    })
}
