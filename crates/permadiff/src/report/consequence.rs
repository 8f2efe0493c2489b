//! What a write does to pods and data, in numbers and in words. No other code decides that.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;

use super::workload::{Count, Workload};
use super::{Change, Verdict};
use crate::{json, object, schema};

/// A write, as far as it is known.
#[derive(Clone, Copy)]
pub(crate) struct Transition<'a> {
    pub desired: &'a Value,
    pub live: &'a Value,
    /// The server's answer to a dry run. Without one, the changes tell what will be stored.
    pub foreseen: Option<&'a Value>,
    pub template_changed: bool,
    /// Whether permadiff itself replaces the object, which leaves its pods and claims in place.
    pub adopts_pods: bool,
}

impl<'a> Transition<'a> {
    pub fn new(desired: &'a Value, live: &'a Value, template_changed: bool) -> Self {
        Self { desired, live, foreseen: None, template_changed, adopts_pods: false }
    }

    /// The value that will be stored where these fields lead.
    fn after(&self, changes: &[Change], fields: &[&str]) -> Option<&'a Value> {
        let is_changed = changes.iter().any(|change| touches(change, fields));
        let side = if is_changed { self.desired } else { self.live };
        json::at(self.foreseen.unwrap_or(side), fields)
    }

    pub(super) fn workload(&self, kind: &str, changes: &[Change]) -> Workload<'a> {
        Workload::new(kind, self.live, |fields: &[&str]| self.after(changes, fields))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Consequence {
    #[serde(rename = "consequence")]
    pub words: Cow<'static, str>,
    pub pods_restarted: Count,
    pub pods_deleted: Count,
    pub claims_deleted: Count,
    /// Whether claims go although desired does not ask for the replica count that deletes them.
    #[serde(skip)]
    pub loses_claims_unasked: bool,
}

impl Consequence {
    pub const NONE: Self = Self::harmless("");

    const fn harmless(words: &'static str) -> Self {
        Self {
            words: Cow::Borrowed(words),
            pods_restarted: Some(0),
            pods_deleted: Some(0),
            claims_deleted: Some(0),
            loses_claims_unasked: false,
        }
    }

    pub fn of(
        (api_version, kind): (&str, &str),
        verdict: Verdict,
        changes: &[Change],
        write: Transition<'_>,
    ) -> Self {
        let mut this = match verdict {
            Verdict::InSync => return Self::harmless("nothing to write"),
            Verdict::Create => return Self::harmless("there is no live object"),
            _ => Self::NONE,
        };
        if verdict == Verdict::Replace && !write.adopts_pods {
            this.say("an update cannot do this; the object must be deleted and created again");
        }
        let is_replaced = verdict == Verdict::Replace;
        match (object::group(api_version), kind) {
            _ if schema::builtin(api_version, kind).is_none() => this.leave_to_operator(),
            ("apps", "StatefulSet") => this.add_rollout(&write.workload(kind, changes), write),
            _ if is_replaced => this.add_deletion(kind, &write.workload(kind, changes)),
            ("apps", "Deployment" | "DaemonSet" | "ReplicaSet") | ("", "ReplicationController") => {
                this.add_rollout(&write.workload(kind, changes), write);
            }
            _ => {}
        }
        this.add_side_effects(kind, changes, write);
        if this.words.is_empty() {
            this.say(if is_replaced { "pods and claims are kept" } else { "no pod restarts" });
        }
        this
    }

    /// What deleting the object does, as Helm and kubectl delete it: with all that it owns.
    pub fn of_deletion((api_version, kind): (&str, &str), live: &Value) -> Self {
        let mut this = Self::NONE;
        if schema::builtin(api_version, kind).is_none() {
            this.leave_to_operator();
            return this;
        }
        let workload = Transition::new(live, live, false).workload(kind, &[]);
        this.add_deletion(kind, &workload);
        if kind == "StatefulSet" && workload.claims_of(1) > 0 {
            if live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete" {
                this.claims_deleted = this.pods_deleted.map(|pods| workload.claims_of(pods));
                let claims = counted(this.claims_deleted, "claim");
                this.say(&format!("deletes {claims} with their data"));
            } else {
                this.say("its claims stay");
            }
        }
        if this.words.is_empty() {
            this.say("no pod goes with it");
        }
        this
    }

    fn leave_to_operator(&mut self) {
        (self.pods_restarted, self.pods_deleted, self.claims_deleted) = (None, None, None);
        self.say("its operator decides what happens to pods and data");
    }

    fn say(&mut self, words: &str) {
        let separator = if self.words.is_empty() { "" } else { "; " };
        self.words = format!("{}{separator}{words}", self.words).into();
    }

    fn add_rollout(&mut self, workload: &Workload<'_>, write: Transition<'_>) {
        if write.template_changed {
            self.pods_restarted = workload.rolled_pods();
            match (self.pods_restarted, workload.rollout_waits_for()) {
                (Some(0), Some(event)) => self.say(&format!("pods are outdated until {event}")),
                (Some(0), None) => self.say("changes the pod template; there is no pod to restart"),
                (pods, _) => self.say(&format!("restarts {}", counted(pods, "pod"))),
            }
        } else {
            self.pods_restarted = workload.released_pods();
            match self.pods_restarted {
                Some(0) => {}
                None => self.say("releases a held rollout, which restarts any outdated pod"),
                pods => self.say(&format!(
                    "releases a held rollout, which restarts {}",
                    counted(pods, "pod")
                )),
            }
        }

        let (pods, claims) = (workload.deleted_pods(), workload.deleted_claims());
        (self.pods_deleted, self.claims_deleted) = (Some(pods), Some(claims));
        let [pod_words, claim_words] = [counted(Some(pods), "pod"), counted(Some(claims), "claim")];
        match (pods, claims) {
            (0, _) => {}
            (_, 0) => self.say(&format!("deletes {pod_words}")),
            _ => self.say(&format!("deletes {pod_words}, and {claim_words} with their data")),
        }
        self.loses_claims_unasked = claims > 0 && !workload.is_scaled_as_asked(write.desired);
    }

    /// What goes with an object that has to be deleted.
    fn add_deletion(&mut self, kind: &str, workload: &Workload<'_>) {
        let subject = if self.words.is_empty() { "" } else { "that " };
        let words = match kind {
            "Pod" => {
                self.pods_deleted = Some(1);
                "stops its containers".to_owned()
            }
            "Deployment"
            | "DaemonSet"
            | "StatefulSet"
            | "ReplicaSet"
            | "ReplicationController"
            | "Job"
            | "CronJob" => {
                self.pods_deleted = workload.running_pods();
                format!("deletes {}", counted(self.pods_deleted, "pod"))
            }
            "PersistentVolumeClaim" | "PersistentVolume" => {
                self.claims_deleted = Some(u64::from(kind == "PersistentVolumeClaim"));
                "can destroy the volume's data".to_owned()
            }
            "CustomResourceDefinition" => {
                (self.pods_deleted, self.claims_deleted) = (None, None);
                "deletes every object of its kind, and all that those own".to_owned()
            }
            "Namespace" => {
                (self.pods_deleted, self.claims_deleted) = (None, None);
                "deletes everything in it".to_owned()
            }
            _ => return,
        };
        self.say(&format!("{subject}{words}"));
    }

    /// The other built-in objects whose changes reach running pods.
    fn add_side_effects(&mut self, kind: &str, changes: &[Change], write: Transition<'_>) {
        if (self.pods_restarted, self.pods_deleted) != (Some(0), Some(0)) {
            return;
        }
        let changed = |fields: &[&str]| changes.iter().any(|change| touches(change, fields));
        let number = |value: Option<&Value>| value.and_then(Value::as_u64);
        let is_lowered = |fields: &[&str], default| {
            let [before, after] = [json::at(write.live, fields), write.after(changes, fields)];
            number(after).unwrap_or(default) < number(before).unwrap_or(default)
        };
        let may_stop_pods = match kind {
            "ConfigMap" | "Secret" if changed(&["data"]) || changed(&["binaryData"]) => {
                self.pods_restarted = None;
                let unless = "unless a reloader, a checksum or an operator follows this data";
                let lead =
                    if self.words.is_empty() { "no pod restarts," } else { "pods keep running," };
                return self.say(&format!("{lead} {unless}"));
            }
            "Pod" if changed(&["spec", "containers"]) || changed(&["spec", "initContainers"]) => {
                self.pods_restarted = Some(1);
                return self.say("restarts the containers that change");
            }
            "Pod" if changed(&["spec", "activeDeadlineSeconds"]) => "the deadline stops the pod",
            "Pod"
                if changed(&["metadata", "labels"]) && object::controller(write.live).is_some() =>
            {
                "its controller may replace the pod"
            }
            "Job" if changed(&["spec", "suspend"]) && write.desired["spec"]["suspend"] == true => {
                "deletes its running pods"
            }
            "Job"
                if is_lowered(&["spec", "parallelism"], 1)
                    || is_lowered(&["spec", "backoffLimit"], 6)
                    || is_lowered(&["spec", "activeDeadlineSeconds"], u64::MAX) =>
            {
                "may delete running pods"
            }
            "HorizontalPodAutoscaler"
                if is_lowered(&["spec", "minReplicas"], 1)
                    || is_lowered(&["spec", "maxReplicas"], 0)
                    || changes.iter().any(steers_autoscaler) =>
            {
                "the autoscaler may delete pods of its target"
            }
            "Node" if changed(&["spec", "taints"]) && evicts(&write.desired["spec"]["taints"]) => {
                "a NoExecute taint evicts the pods that do not tolerate it"
            }
            _ => return,
        };
        self.pods_deleted = None;
        self.say(may_stop_pods);
    }
}

/// Whether a change lies at, under or above the place that these fields lead to.
pub(super) fn touches(change: &Change, fields: &[&str]) -> bool {
    change.path().fields().zip(fields).all(|(own, field)| own == *field)
}

fn steers_autoscaler(change: &Change) -> bool {
    touches(change, &["spec"])
        && !matches!(change.path().last_field(), "minReplicas" | "maxReplicas")
}

fn evicts(taints: &Value) -> bool {
    json::items(taints).iter().any(|taint| taint["effect"] == "NoExecute")
}

fn counted(count: Count, noun: &str) -> String {
    match count {
        None => format!("its {noun}s"),
        Some(1) => format!("1 {noun}"),
        Some(count) => format!("{count} {noun}s"),
    }
}
