use permadiff_loops::{Cause, Detector, Finding};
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
fn evictions_are_a_loop_only_when_they_go_on() {
    for (reason, times, loops) in [
        ("EvictionByEvictionAPI", 4, 0),
        ("EvictionByEvictionAPI", 5, 1),
        ("PreemptionByScheduler", 5, 1),
        ("DeletionByPodGC", 12, 0),
    ] {
        let mut set = Set::new();
        for _ in 0..times {
            let mut pod = set.pod(0, "a");
            pod["status"]["conditions"] =
                json!([{"type": "DisruptionTarget", "status": "True", "reason": reason}]);
            set.delete(pod);
            set.create(0, "a");
        }
        let found = set.detector.findings();
        assert_eq!(found.len(), loops, "{reason}");
        assert!(found.iter().all(|it| it.pods_deleted() == 5 && it.fix().starts_with("Evict")));
    }
}

#[test]
fn a_pod_that_the_kubelet_evicts_counts_though_it_stays() {
    let mut set = Set::new();
    for _ in 0..5 {
        let mut pod = set.pod(0, "a");
        pod["status"] = json!({"phase": "Failed", "reason": "Evicted"});
        set.detector.stored(pod, time(set.lives));
        set.create(0, "a");
    }
    assert!(only(set.detector.findings()).evidence()[0].contains("evicted"));
}

/// Replaces a custom resource's pod `times` times. `vary` may change the pod, and give a new spec.
fn replace_owned(times: usize, vary: impl Fn(usize, &mut Value) -> Option<Value>) -> Vec<Finding> {
    let (mut detector, mut old) = (Detector::new(), None);
    for life in 0..=times {
        let owner = json!({"apiVersion": "example.com/v1beta1", "kind": "Widget", "name": "main", "controller": true});
        let mut pod = json!({
            "apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "app", "image": "app:1"}]},
            "metadata": {"name": "main-1", "namespace": "shop", "uid": life.to_string(), "ownerReferences": [owner]},
        });
        if let Some(spec) = vary(life, &mut pod) {
            let metadata = json!({"name": "main", "namespace": "shop"});
            let widget = json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": spec});
            detector.stored(widget, time(0));
        }
        old.replace(pod.clone()).map(|old| detector.deleted(old, time(0)));
        detector.stored(pod, time(0));
    }
    detector.findings()
}

#[test]
fn pods_that_a_custom_resource_keeps_replacing_are_its_loop() {
    let unchanged = only(replace_owned(2, |_, _| None));
    assert_eq!(unchanged.object().to_string(), "Widget shop/main");
    assert_eq!((unchanged.cause(), unchanged.pods_deleted()), (Cause::Recreate, 2));
    let followed = only(replace_owned(2, |_, _| Some(json!({}))));
    assert_eq!(followed.object().api_version(), "example.com/v1");

    for pointer in ["/metadata/name", "/spec/containers/0/args"] {
        let vary = |life: usize, pod: &mut Value| {
            pod["spec"]["containers"][0]["args"] = json!([]);
            *pod.pointer_mut(pointer)? = life.to_string().into();
            None
        };
        assert_quiet(replace_owned(4, vary));
        assert_eq!(only(replace_owned(5, vary)).cause(), Cause::Recreate);
    }
}

#[test]
fn a_custom_resources_upgrades_edits_and_finished_pods_are_no_loop() {
    assert_quiet(replace_owned(8, |life, _| Some(json!({"size": life}))));
    assert_quiet(replace_owned(8, |life, pod| {
        pod["spec"]["containers"][0]["image"] = format!("app:{life}").into();
        None
    }));
    assert_quiet(replace_owned(8, |_, pod| {
        pod["status"]["phase"] = "Succeeded".into();
        None
    }));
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
