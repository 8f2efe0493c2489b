//! Explains the restarts of single pods and containers, and finds the pods that wait for one.

mod containers;
mod deletions;
mod disruptions;
mod waiting;

use serde_json::Value;

pub(super) use self::disruptions::is_disruption;
use super::evidence::audit::Write;
use super::evidence::event::Event;
use super::report::{Restart, RestartCause, Timeline};
use super::time::When;
use super::workload::Workload;

/// What is known under one pod's name. A StatefulSet gives the same name to one pod after another.
struct Pod<'a> {
    workload: &'a Workload<'a>,
    name: &'a str,
    /// The pod that has the name now, or null.
    object: &'a Value,
    events: &'a [Event],
    writes: &'a [Write],
}

impl Pod<'_> {
    /// Whether an Event is about the pod that has the name now.
    fn is_about_it(&self, event: &Event) -> bool {
        !self.object.is_null()
            && (event.uid.is_empty() || self.object["metadata"]["uid"] == *event.uid)
    }

    /// `detail` follows the pod's name in the summary.
    fn restart(&self, when: When, cause: RestartCause, detail: &str) -> Restart {
        let summary = if detail.is_empty() {
            self.name.to_owned()
        } else {
            format!("{}, {detail}", self.name)
        };
        Restart { pod: Some(self.name.to_owned()), ..Restart::new(when, cause, summary) }
    }
}

pub(super) fn explain(workload: &Workload<'_>, timeline: &mut Timeline) {
    let evidence = workload.evidence;

    for &name in
        workload.pod_names.iter().filter(|name| workload.only_pod.is_none_or(|only| only == **name))
    {
        let key = workload.key("Pod", name);
        let object = workload.pod(name).unwrap_or(&Value::Null);
        let pod = Pod {
            workload,
            name,
            object,
            events: evidence.events_of(&key),
            writes: evidence.audit.of(&key),
        };

        let mut ends = disruptions::of(&pod);
        deletions::add(&pod, &mut ends);
        // The containers of a pod that is being removed end because of that.
        let is_ending = !object["metadata"]["deletionTimestamp"].is_null()
            || object["status"]["phase"] == "Failed";
        containers::explain(&pod, is_ending, timeline);
        timeline.restarts.extend(ends);
    }
    timeline.gaps.extend(deletions::unexplained(workload, &timeline.restarts));
    timeline.waiting = waiting::of(workload);
}
