//! What pods and their Events show.

use serde_json::{Value, json};

use crate::cluster::{
    at, brief, event, explain, image, object, owned_by, replica_set, revision, workload,
};

fn with_pod(created: i64, status: Value, events: &[Value]) -> Vec<Value> {
    let mut pod = owned_by("StatefulSet", "pg", object("v1", "Pod", "pg-0", created));
    pod["metadata"]["labels"] = json!({"controller-revision-hash": "pg-0"});
    (pod["spec"], pod["status"]) = (image("1")["spec"].clone(), status);
    [&[workload("StatefulSet"), revision(1, [0, 0], image("1")), pod], events].concat()
}

fn ended(reason: &str, code: i32, minute: i64) -> Value {
    let end = json!({"reason": reason, "exitCode": code, "finishedAt": at(minute).to_string()});
    json!({"containerStatuses": [{"name": "app", "restartCount": 1, "lastState": {"terminated": end}}]})
}

#[test]
fn a_status_names_its_cause() {
    let target = |reason: &str, message: &str| {
        let since = at(700).to_string();
        json!({"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": reason, "message": message, "lastTransitionTime": since}]})
    };
    for (status, expected) in [
        (ended("Completed", 0, 700), "700 crashed"),
        (ended("Unknown", 255, 700), "700 node"),
        (target("PreemptionByScheduler", ""), "700 preempted"),
        (
            target(
                "TerminationByKubelet",
                "Pod was terminated in response to imminent node shutdown.",
            ),
            "700 node",
        ),
        (target("TerminationByKubelet", "The node was low on resource: memory."), "700 evicted"),
        (json!({"phase": "Failed", "reason": "Evicted"}), "? evicted"),
        (json!({"containerStatuses": [{"name": "app", "restartCount": 1}]}), "? unknown"),
    ] {
        assert_eq!(brief(&explain(0, &with_pod(0, status, &[]))), [expected]);
    }
}

#[test]
fn a_probe_explains_only_the_end_that_followed_it() {
    let pod = ["Pod", "pg-0", "pg-0"];
    let kill =
        [event(pod, 670, "Killing", "Container app failed liveness probe, will be restarted")];
    assert_eq!(brief(&explain(0, &with_pod(0, ended("Error", 2, 670), &kill))), ["670 probe"]);
    assert_eq!(
        brief(&explain(0, &with_pod(0, ended("Error", 2, 700), &kill))),
        ["670 probe", "700 crashed"]
    );
    let unready = [event(pod, 700, "Unhealthy", "Readiness probe failed: connection refused")];
    assert_eq!(
        brief(&explain(0, &with_pod(0, ended("Error", 137, 700), &unready))),
        ["700 crashed"]
    );
}

#[test]
fn a_young_pod_that_nothing_explains_leaves_doubt() {
    assert!(explain(0, &with_pod(1, json!({}), &[])).is_complete());
    let report = explain(0, &with_pod(300, json!({}), &[]));
    assert!(brief(&report).is_empty() && !report.is_complete());
    assert!(report.timelines[0].gaps[0].text.contains("pg-0 at 2026-03-01 05:00:00"));
    assert!(explain(400, &with_pod(300, json!({}), &[])).is_complete());
}

#[test]
fn an_old_pod_that_was_deleted_shows_in_its_kubelets_event() {
    let stop = event(["Pod", "pg-0", "earlier"], 700, "Killing", "Stopping container app");
    assert_eq!(
        brief(&explain(0, &with_pod(701, json!({}), std::slice::from_ref(&stop)))),
        ["700 deleted"]
    );
    let rolled = event(
        ["StatefulSet", "pg", "pg"],
        700,
        "SuccessfulDelete",
        "delete Pod pg-0 in StatefulSet pg successful",
    );
    assert!(brief(&explain(0, &with_pod(701, json!({}), &[stop, rolled]))).is_empty());
}

#[test]
fn a_gone_pod_is_not_called_deleted_where_events_were_folded() {
    let mut objects = vec![
        workload("Deployment"),
        replica_set(&["1"], [0, 0], image("1")),
        owned_by("ReplicaSet", "pg-0", object("v1", "Pod", "pg-0-bbbbb", 700)),
        event(["Pod", "pg-0-aaaaa", "a"], 700, "Killing", "Stopping container app"),
    ];
    assert_eq!(brief(&explain(0, &objects)), ["700 deleted"]);
    let folded = "(combined from similar events): Deleted pod: pg-0-ccccc";
    objects.push(event(["ReplicaSet", "pg-0", "pg-0"], 700, "SuccessfulDelete", folded));
    let report = explain(0, &objects);
    assert!(brief(&report).is_empty() && !report.is_complete());
}
