//! What a write does to pods and data.

use permadiff::{Report, Verdict};
use serde_json::Value;

use crate::support::*;

const DELETES_CLAIMS: &str = "persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, \
    volumeClaimTemplates: [{metadata: {name: data}}, {metadata: {name: wal}}]";

/// The owner wrote `live` as it is, and now wants `desired`.
fn report(desired: &Value, live: &Value) -> Report {
    owner().compare_values(desired, &recording(live, live.clone())).unwrap()
}

fn counts(report: &Report) -> [Option<u64>; 3] {
    [report.pods_restarted(), report.pods_deleted(), report.claims_deleted()]
}

fn database(spec: &str) -> Value {
    workload("StatefulSet", &format!("{DELETES_CLAIMS}, {spec}"), "")
}

fn with_status(mut object: Value, status: &str) -> Value {
    object["status"] = yaml(&format!("{{{status}}}"));
    object
}

#[test]
fn scaling_down_names_the_pods_and_claims_that_go() {
    let live = database("replicas: 3");
    for (spec, words, pods) in [
        ("replicas: 0", "deletes 3 pods, and 6 claims with their data", 3),
        ("", "deletes 2 pods, and 4 claims with their data", 2),
        ("replicas: 3, ordinals: {start: 1}", "deletes 1 pod, and 2 claims with their data", 1),
        ("replicas: 4", "no pod restarts", 0),
    ] {
        let report = report(&database(spec), &live);
        assert_eq!(report.consequence(), words);
        assert_eq!(counts(&report), [Some(0), Some(pods), Some(2 * pods)]);
    }
    for kind in ["Deployment", "ReplicaSet", "StatefulSet"] {
        let report = report(&workload(kind, "replicas: 1", ""), &workload(kind, "replicas: 3", ""));
        assert_eq!((report.consequence(), report.claims_deleted()), ("deletes 2 pods", Some(0)));
    }
}

#[test]
fn a_count_that_is_left_to_someone_else_deletes_nothing() {
    let live = held(database("replicas: 3"), "autoscaler", "f:spec/f:replicas");
    let report = owner().compare_values(&database("minReadySeconds: 5"), &live).unwrap();
    assert_eq!((report.consequence(), counts(&report)), ("no pod restarts", [Some(0); 3]));
}

#[test]
fn no_patch_deletes_claims_by_a_count_that_desired_does_not_state() {
    let live = database("replicas: 3, ordinals: {start: 2}");
    let live = recording(&live, live.clone());
    for unasked in ["ordinals: {start: 2}", "replicas: 3"] {
        let error = owner().plan(&database(unasked), &live).unwrap_err();
        assert!(error.to_string().contains("deletes claims"), "{error}");
        let report = owner().compare_values(&database(unasked), &live).unwrap();
        assert!(report.notes()[0].starts_with("permadiff refuses"));
    }
    let asked = owner().plan(&database("replicas: 1, ordinals: {start: 2}"), &live).unwrap();
    assert_eq!(asked.report().claims_deleted(), Some(4));
}

#[test]
fn releasing_a_held_rollout_is_a_roll_of_the_outdated_pods() {
    let partition =
        |at: u8| format!("replicas: 3, updateStrategy: {{rollingUpdate: {{partition: {at}}}}}");
    let (paused, on_delete) = ("replicas: 3, paused: true", "updateStrategy: {type: OnDelete}");
    let daemons = "currentNumberScheduled: 5, updatedNumberScheduled: 1";
    for (kind, before, after, status, restarts) in [
        ("Deployment", paused, "replicas: 3", "replicas: 3", Some(3)),
        ("Deployment", paused, "replicas: 3", "replicas: 3, updatedReplicas: 3", Some(0)),
        ("DaemonSet", on_delete, "", daemons, Some(4)),
        ("StatefulSet", &partition(2), &partition(0), "replicas: 3, updatedReplicas: 1", Some(2)),
        ("StatefulSet", &partition(2), &partition(1), "replicas: 3, updatedReplicas: 1", Some(1)),
        ("StatefulSet", &partition(1), &partition(2), "replicas: 3, updatedReplicas: 2", Some(0)),
        // The controller has not seen the newest template yet.
        (
            "Deployment",
            paused,
            "replicas: 3",
            "replicas: 3, updatedReplicas: 3, observedGeneration: 1",
            None,
        ),
    ] {
        let mut live = with_status(workload(kind, before, ""), status);
        live["metadata"]["generation"] = 2.into();
        let report = report(&workload(kind, after, ""), &live);
        let verdict = if restarts == Some(0) { Verdict::Update } else { Verdict::Roll };
        assert_eq!((report.verdict(), report.pods_restarted()), (verdict, restarts), "{report}");
        assert_eq!((report.changes()[0].impact(), report.template_changed()), (verdict, false));
    }
}

#[test]
fn no_pod_restarts_is_not_promised_where_something_else_decides() {
    let of = |version, kind, before: &str, after: &str| {
        report(&object(version, kind, after), &object(version, kind, before))
    };
    let (image, new_image) = (
        "spec: {containers: [{name: a, image: 'a:1'}]}",
        "spec: {containers: [{name: a, image: 'a:2'}]}",
    );
    let claim = |mode| format!("spec: {{accessModes: [{mode}]}}");
    let selecting = |app| format!("spec: {{replicas: 2, selector: {{matchLabels: {{a: {app}}}}}}}");
    for (report, words) in [
        (report(&custom("size: 1"), &custom("size: 3")), "its operator decides"),
        (report(&settings("a: x"), &settings("a: z")), "unless a reloader"),
        (of("v1", "Pod", image, new_image), "restarts the containers"),
        (of("batch/v1", "Job", "", "spec: {suspend: true}"), "deletes its running pods"),
        (of("batch/v1", "Job", "spec: {parallelism: 3}", "spec: {parallelism: 2}"), "may delete"),
        (
            of(
                "autoscaling/v2",
                "HorizontalPodAutoscaler",
                "spec: {maxReplicas: 9}",
                "spec: {maxReplicas: 2}",
            ),
            "may delete",
        ),
        (of("v1", "Node", "", "spec: {taints: [{key: a, effect: NoExecute}]}"), "evicts"),
        (of("apps/v1", "Deployment", &selecting("a"), &selecting("b")), "that deletes 2 pods"),
        (of("v1", "PersistentVolumeClaim", &claim("A"), &claim("B")), "can destroy"),
    ] {
        assert!(report.consequence().contains(words), "{report}");
        assert_ne!(counts(&report), [Some(0); 3], "{report}");
    }
    for report in [
        report(&service("type: NodePort"), &service("")),
        of(
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            "spec: {maxReplicas: 2}",
            "spec: {maxReplicas: 9}",
        ),
    ] {
        assert_eq!((report.consequence(), counts(&report)), ("no pod restarts", [Some(0); 3]));
    }
}
