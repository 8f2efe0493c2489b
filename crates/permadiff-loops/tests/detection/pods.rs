use permadiff_loops::{Cause, Detector};
use serde_json::{Value, json};

use crate::support::*;

/// A StatefulSet of two pods, as a watch shows it.
struct Set {
    detector: Detector,
    lives: usize,
}

impl Set {
    fn new() -> Self {
        let mut set = Self { detector: Detector::new(), lives: 0 };
        set.store(2, "AB");
        set
    }

    fn store(&mut self, replicas: u64, order: &str) {
        let mut object = workload("StatefulSet", env(order));
        object["spec"]["replicas"] = json!(replicas);
        self.detector.stored(object, time(self.lives));
    }

    fn pod(&mut self, ordinal: usize, revision: &str) -> Value {
        self.lives += 1;
        json!({"apiVersion": "v1", "kind": "Pod", "status": {"phase": "Pending"}, "metadata": {
            "name": format!("db-{ordinal}"), "namespace": "shop", "uid": self.lives.to_string(),
            "labels": {"controller-revision-hash": revision},
            "ownerReferences": [{"kind": "StatefulSet", "name": "db", "controller": true}],
        }})
    }

    fn delete(&mut self, mut pod: Value) {
        pod["metadata"]["deletionTimestamp"] = json!(minute(self.lives).to_string());
        self.detector.stored(pod.clone(), time(self.lives));
        self.detector.deleted(pod, time(self.lives));
    }

    fn create(&mut self, ordinal: usize, revision: &str) {
        let pod = self.pod(ordinal, revision);
        self.detector.stored(pod, time(self.lives));
    }

    fn replace_pods(&mut self, from: &str, to: &str) {
        for ordinal in 0..2 {
            let pod = self.pod(ordinal, from);
            self.delete(pod);
            self.create(ordinal, to);
        }
    }
}

#[test]
fn pods_deleted_for_no_reason_are_the_workloads_loop() {
    let mut set = Set::new();
    set.replace_pods("a", "a");
    assert_quiet(set.detector.findings());
    set.replace_pods("a", "a");
    let finding = only(set.detector.findings());
    assert_eq!(finding.object().to_string(), "StatefulSet shop/db");
    assert_eq!((finding.cause(), finding.rolls(), finding.pods_deleted()), (Cause::Recreate, 2, 4));
}

#[test]
fn deleted_pods_count_towards_the_loop_that_they_follow() {
    let mut set = Set::new();
    for (from, to) in [("AB", "BA"), ("BA", "AB"), ("AB", "BA")] {
        set.store(2, to);
        set.replace_pods(from, to);
    }
    let finding = only(set.detector.findings());
    assert_eq!((finding.cause(), finding.rolls(), finding.pods_deleted()), (Cause::Reorder, 3, 6));
}

#[test]
fn scaling_is_quiet_whichever_watch_is_ahead() {
    for pods_first in [false, true] {
        let mut set = Set::new();
        for _ in 0..5 {
            let pod = set.pod(1, "a");
            if pods_first {
                set.delete(pod);
                set.store(1, "AB");
            } else {
                set.store(1, "AB");
                set.delete(pod);
            }
            set.create(1, "a");
            set.store(2, "AB");
        }
        assert_quiet(set.detector.findings());
    }
}

#[test]
fn evictions_are_quiet() {
    let mut set = Set::new();
    for _ in 0..5 {
        let mut pod = set.pod(0, "a");
        pod["status"]["conditions"] = json!([{"type": "DisruptionTarget", "status": "True"}]);
        set.delete(pod);
        set.create(0, "a");
    }
    assert_quiet(set.detector.findings());
}

#[test]
fn a_daemon_sets_pods_loop_only_when_they_come_back_to_the_same_node() {
    for (nodes, loops) in [(["a", "a", "a"], 1), (["a", "b", "c"], 0)] {
        let mut detector = Detector::new();
        detector.stored(workload("DaemonSet", json!({})), time(0));
        for (life, node) in nodes.into_iter().enumerate() {
            let terms = json!({"nodeSelectorTerms": [{"matchFields": [{"values": [node]}]}]});
            let pod = json!({
                "apiVersion": "v1", "kind": "Pod",
                "metadata": {
                    "name": format!("db-{life}"), "namespace": "shop", "uid": life.to_string(),
                    "ownerReferences": [{"kind": "DaemonSet", "name": "db", "controller": true}],
                },
                "spec": {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}},
            });
            detector.stored(pod.clone(), time(life));
            detector.deleted(pod, time(life));
        }
        assert_eq!(detector.findings().len(), loops, "{nodes:?}");
    }
}
