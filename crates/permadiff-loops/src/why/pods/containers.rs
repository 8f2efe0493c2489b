//! Containers that the kubelet restarted inside their pod.

use jiff::Timestamp;
use serde_json::Value;

use super::Pod;
use crate::values::{plain, text};
use crate::why::evidence::event::Event;
use crate::why::report::{Gap, Restart, RestartCause, Timeline};
use crate::why::time::{LAG, When, created, seconds, time};

/// The exit codes of a program that was told to stop: a clean end, SIGKILL and SIGTERM.
const STOPPED: [i64; 3] = [0, 137, 143];
const DEFAULT_GRACE_SECONDS: i64 = 30;

pub(super) fn explain(pod: &Pod<'_>, is_ending: bool, timeline: &mut Timeline) {
    let first = timeline.restarts.len();
    for (specs, statuses) in
        [("initContainers", "initContainerStatuses"), ("containers", "containerStatuses")]
    {
        for status in pod.object["status"][statuses].as_array().into_iter().flatten() {
            let name = text(status, "/name").unwrap_or_default();
            let mut all = pod.object["spec"][specs].as_array().into_iter().flatten();
            let spec = all.find(|spec| spec["name"] == name).unwrap_or(&Value::Null);
            let container = Container { pod, name, spec, status };
            let is_one_off = specs == "initContainers" && spec["restartPolicy"] != "Always";
            container.explain(!is_ending && container.will_restart(is_one_off), timeline);
        }
    }
    // An Event outlives both the container's last state and the pod.
    for event in pod.events.iter().filter(|event| is_probe_kill(event)) {
        let quoted = event.quoted();
        if !timeline.restarts[first..].iter().any(|restart| restart.evidence.contains(&quoted)) {
            let detail = format!("container {}", event.container.as_deref().unwrap_or("unnamed"));
            let restart = pod.restart(When::At(event.last), RestartCause::Probe, &detail);
            timeline
                .restarts
                .push(Restart { container: event.container.clone(), ..restart.because(quoted) });
        }
    }
}

fn is_probe_kill(event: &Event) -> bool {
    event.reason == "Killing"
        && (event.says("failed liveness probe") || event.says("failed startup probe"))
}

struct Container<'a> {
    pod: &'a Pod<'a>,
    name: &'a str,
    spec: &'a Value,
    status: &'a Value,
}

impl Container<'_> {
    /// Whether it has just ended, and the kubelet is about to start it again.
    fn will_restart(&self, is_one_off: bool) -> bool {
        let end = &self.status["state"]["terminated"];
        let policy = text(self.pod.object, "/spec/restartPolicy").unwrap_or("Always");
        end.is_object()
            && policy != "Never"
            && (end["exitCode"] != 0 || (policy == "Always" && !is_one_off))
    }

    fn explain(&self, has_just_ended: bool, timeline: &mut Timeline) {
        let count = self.status["restartCount"].as_u64().unwrap_or(0);
        let last = Some(&self.status["lastState"]["terminated"]).filter(|end| end.is_object());
        let now = Some(&self.status["state"]["terminated"])
            .filter(|end| has_just_ended && Some(*end) != last);
        let mut restarts: Vec<Restart> =
            last.into_iter().chain(now).map(|end| self.ended(end)).collect();
        if last.is_none() && count > 0 {
            let started = time(&self.status["state"]["running"]["startedAt"]);
            let when = When::at_or(started, When::Between(created(self.pod.object), None));
            let restart = self.restart(when, RestartCause::UNKNOWN, "last state not kept");
            restarts.insert(0, restart.because("The kubelet counts a restart, but no longer has the state in which the container ended."));
        }
        let since = self.pod.workload.evidence.since;
        if count > 1 && restarts.first().is_some_and(|restart| restart.when.may_follow(since)) {
            timeline.gaps.push(Gap::note(format!(
                "Container {} of {} has restarted {count} times, and the kubelet keeps only the last end.",
                self.name, self.pod.name
            )));
            restarts[0].evidence.push(format!("The container has restarted {count} times."));
        }
        timeline.restarts.extend(restarts);
    }

    fn restart(&self, when: When, cause: RestartCause, detail: &str) -> Restart {
        let restart = self.pod.restart(when, cause, &format!("container {}, {detail}", self.name));
        Restart { container: Some(self.name.to_owned()), ..restart }
    }

    fn ended(&self, end: &Value) -> Restart {
        let (reason, code) =
            (text(end, "/reason").unwrap_or("no reason"), end["exitCode"].as_i64().unwrap_or(0));
        let finished = time(&end["finishedAt"]);
        let restarted = time(&self.status["state"]["running"]["startedAt"]);
        let when = When::at_or(finished, When::Between(created(self.pod.object), restarted));
        let event = |is_meant: &dyn Fn(&Event) -> bool| self.event_before(finished?, is_meant);
        let is_probe_failure = |event: &Event| {
            event.reason == "Unhealthy" && (event.says("Liveness") || event.says("Startup"))
        };
        let probe = event(&is_probe_kill)
            .or_else(|| event(&is_probe_failure).filter(|_| STOPPED.contains(&code)));

        let restart = if reason == "OOMKilled" {
            let limit = self.spec["resources"]["limits"].get("memory");
            let limit =
                limit.map_or("no limit".to_owned(), |limit| format!("limit {}", plain(limit)));
            self.restart(when, RestartCause::OomKilled, &limit)
        } else if let Some(kill) = probe {
            let which = if kill.says("tartup") { "startup" } else { "liveness" };
            let mut restart =
                self.restart(when, RestartCause::Probe, &format!("{which} probe failed"));
            restart.evidence.extend(
                [Some(kill), event(&is_probe_failure)].into_iter().flatten().map(Event::quoted),
            );
            restart.evidence.dedup();
            restart
        } else if let Some(kill) = event(&|event| {
            event.reason == "Killing" && (event.says("definition changed") || event.says("resize"))
        }) {
            self.restart(when, RestartCause::Change, "changed in place").because(kill.quoted())
        } else if matches!(reason, "Unknown" | "ContainerStatusUnknown") {
            self.restart(when, RestartCause::Node, "lost by its node")
                .because("A container's end goes unseen when its node or its runtime restarts.")
        } else if let Some(sandbox) = event(&|event| event.reason == "SandboxChanged") {
            self.restart(when, RestartCause::Node, "sandbox replaced").because(sandbox.quoted())
        } else {
            let mut restart =
                self.restart(when, RestartCause::Crashed, &format!("exit code {code}"));
            let has_probe =
                ["livenessProbe", "startupProbe"].iter().any(|probe| self.spec[probe].is_object());
            if has_probe
                && STOPPED.contains(&code)
                && !finished.is_some_and(|it| self.pod.workload.evidence.has_events_of(it))
            {
                restart.evidence.push("A failed probe ends a container the same way, and the Events that would tell are gone.".to_owned());
            }
            restart
        };
        // The termination message is left out: it is the program's own output, and may hold anything.
        restart.because(format!(
            "The pod's status shows that the container ended with exit code {code} ({reason})."
        ))
    }

    /// An Event of this container from the time in which the kubelet may have stopped it.
    fn event_before(
        &self,
        finished: Timestamp,
        is_meant: &dyn Fn(&Event) -> bool,
    ) -> Option<&Event> {
        let grace = self.pod.object["spec"]["terminationGracePeriodSeconds"]
            .as_i64()
            .unwrap_or(DEFAULT_GRACE_SECONDS);
        self.pod.events.iter().find(|event| {
            is_meant(event)
                && self.pod.is_about_it(event)
                && event.container.as_ref().is_none_or(|name| name == self.name)
                && seconds(event.last, finished) <= grace.saturating_add(LAG)
                && seconds(finished, event.first) <= LAG
        })
    }
}
