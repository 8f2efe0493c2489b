//! A namespace in which things restart, and ways to ask why.

use std::time::Duration;

use jiff::Timestamp;
use permadiff_testkit::{Namespace, eventually};
use serde_json::{Value, json};

use crate::sandbox::{Run, Sandbox};

pub const OPERATOR: &str = "acme-operator";

pub struct Stage {
    pub ns: Namespace,
    pub sandbox: Sandbox,
}

impl Stage {
    pub async fn new(label: &str) -> Self {
        let ns = Namespace::new(label).await;
        Self { sandbox: Sandbox::in_cluster(&ns), ns }
    }

    /// Creates a workload as an operator, and waits for its first revision.
    pub async fn create(&self, workload: &Value) {
        self.ns.create_as(OPERATOR, workload).await;
        self.settle(workload).await;
    }

    /// Waits for the controller, and then until the clock has moved on: objects record only seconds.
    pub async fn settle(&self, workload: &Value) {
        self.ns.revision(workload).await;
        tokio::time::sleep(Duration::from_millis(2100)).await;
    }

    /// Sets fields of the container `app`. Lists are replaced whole.
    pub async fn edit(&self, manager: &str, workload: &Value, fields: Value) {
        let mut container =
            self.ns.get(workload).await["spec"]["template"]["spec"]["containers"][0].take();
        container.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.edit_template(manager, workload, json!({"spec": {"containers": [container]}})).await;
    }

    pub async fn edit_template(&self, manager: &str, workload: &Value, patch: Value) {
        self.ns.merge_as(manager, workload, json!({"spec": {"template": patch}})).await;
        self.settle(workload).await;
    }

    pub async fn annotate(&self, manager: &str, workload: &Value, key: &str, value: &str) {
        self.edit_template(manager, workload, json!({"metadata": {"annotations": {key: value}}}))
            .await;
    }

    /// Runs kubectl on a workload, and waits for what comes of it.
    pub async fn kubectl(&self, workload: &Value, arguments: &str) {
        self.sandbox.kubectl(arguments).exits(0);
        self.settle(workload).await;
    }

    /// Writes a pod's status, as its kubelet would.
    pub async fn set_status(&self, pod: &str, status: Value) {
        let patch = json!({"status": status}).to_string();
        self.ns
            .kubectl(
                &["patch", "pod", pod, "--subresource=status", "--type=merge", "-p", &patch],
                "",
            )
            .await;
    }

    /// Records an Event about a pod, as a kubelet or the scheduler would.
    pub async fn event(&self, pod: &str, uid: &str, reason: &str, message: &str) {
        let about = json!({"kind": "Pod", "namespace": self.ns.name(), "name": pod, "uid": uid, "fieldPath": "spec.containers{app}"});
        self.ns.create(&json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"generateName": "event-"}, "involvedObject": about,
            "reason": reason, "message": message, "count": 1, "firstTimestamp": now(), "lastTimestamp": now(),
        })).await;
    }

    /// Waits until the controllers have recorded this many Events with a reason.
    pub async fn await_events(&self, reason: &str, count: u64) {
        eventually("the Events are there", async || {
            let events = self.ns.list("v1", "Event").await;
            let counts = events
                .iter()
                .filter(|event| event["reason"] == reason)
                .map(|event| event["count"].as_u64().unwrap());
            (counts.sum::<u64>() >= count).then_some(())
        })
        .await;
    }

    /// Saves this namespace's part of the audit log as `audit.log`.
    pub fn save_audit_log(&self) {
        self.sandbox.objects("audit.log", &self.ns.audit_events());
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.sandbox.run(&format!("why {arguments}"))
    }

    /// The lines of `-o json`, whose exit code must follow from them.
    pub fn restarts(&self, arguments: &str) -> Vec<Value> {
        let run = self.run(&format!("-o json {arguments}"));
        let restarts: Vec<Value> = run.stdout.lines().map(|line| line.parse().unwrap()).collect();
        run.exits(restarts.iter().any(|restart| restart["needless"] == true).into());
        restarts
    }
}

/// Each restart as its cause, with `!` if it was needless, and its writers.
pub fn brief(restarts: &[Value]) -> Vec<String> {
    let one = |restart: &Value| {
        let mark = if restart["needless"] == true { "!" } else { "" };
        let writers =
            restart["writers"].as_array().unwrap().iter().map(|it| format!(" {}", text(it)));
        format!("{}{mark}{}", text(&restart["cause"]), writers.collect::<String>())
    };
    restarts.iter().map(one).collect()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub fn now() -> String {
    format!("{:.0}", Timestamp::now())
}

/// A workload of one pod, whose container `app` has the variables `A` and `B`.
pub fn workload(kind: &str, name: &str) -> Value {
    let labels = json!({"app": name});
    let app = json!({"name": "app", "image": "app:1", "env": env("AB"), "resources": {"limits": {"memory": "1Gi"}}});
    let mut workload = json!({
        "apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [app]}},
        },
    });
    if kind == "StatefulSet" {
        workload["spec"]["podManagementPolicy"] = "Parallel".into();
    }
    workload
}

/// One variable for each letter.
pub fn env(names: &str) -> Value {
    names.chars().map(|name| json!({"name": name, "value": "1"})).collect()
}
