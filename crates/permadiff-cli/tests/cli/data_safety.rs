//! What `apply` says about pods and claims, against what the real controllers then do.

use std::collections::BTreeMap;

use permadiff_testkit::{Namespace, Webhook};
use serde_json::{Value, json};

use crate::support::*;

/// A StatefulSet whose claims are deleted when it scales down.
fn database(replicas: Option<u8>, storage: &str) -> Value {
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": storage}}});
    let mut set = with(&stateful_set(), "/spec/replicas", replicas);
    set["spec"]["persistentVolumeClaimRetentionPolicy"] = json!({"whenScaled": "Delete"});
    set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim}]);
    set
}

fn counts(run: &Run) -> Value {
    let report = &run.json()["objects"][0];
    json!([report["podsRestarted"], report["podsDeleted"], report["claimsDeleted"]])
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn claims_go_only_by_a_count_that_desired_states_and_the_report_counts_them() {
    let ns = Namespace::new("claims").await;
    let sandbox = Sandbox::in_cluster(&ns);
    sandbox.on(&database(Some(3), "1Gi"), "apply").exits(0);
    let claims = ns.uids("PersistentVolumeClaim", 3).await;

    let unasked = database(None, "1Gi");
    for diff in ["diff -o json", "diff --server -o json"] {
        assert_eq!(counts(&sandbox.on(&unasked, diff).exits(1)), json!([0, 2, 2]));
    }
    sandbox.on(&unasked, "diff -o patch").fails("refuses");
    sandbox.on(&unasked, "apply").fails("deletes 2 pods, and 2 claims");
    sandbox.on(&database(None, "2Gi"), "apply --allow-replace").fails("refuses");
    assert_eq!(ns.get(&unasked).await["spec"]["replicas"], 3);
    assert_eq!(ns.uids("PersistentVolumeClaim", 3).await, claims);

    let replaced = sandbox.on(&database(Some(1), "2Gi"), "apply --allow-replace").exits(0);
    replaced.prints("deletes 2 pods, and 2 claims").never_says("are kept");
    assert_eq!(ns.uids("PersistentVolumeClaim", 1).await["data-pg-0"], claims["data-pg-0"]);
}

/// Leaves three pods of a set that an autoscaler scaled, between the delete and the create.
async fn interrupt_a_replacement(ns: &Namespace, sandbox: &Sandbox) -> BTreeMap<String, String> {
    let set = database(None, "1Gi");
    sandbox.on(&set, "apply").exits(0);
    ns.merge_as("autoscaler", &set, json!({"spec": {"replicas": 3}})).await;
    let pods = ns.uids("Pod", 3).await;
    let webhook = ns.webhook(Webhook::denying_real_writes().on_create_only()).await;
    sandbox.on(&database(None, "2Gi"), "apply --allow-replace").fails("the next sync finishes");
    webhook.remove().await;
    assert_eq!(ns.find(&set).await, None);
    pods
}

/// Waits until the controller has acted on the set, and gives the pods that it kept.
async fn adopted_pods(ns: &Namespace, count: usize) -> BTreeMap<String, String> {
    assert_eq!(ns.revision(&stateful_set()).await, 1);
    ns.uids("Pod", count).await
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_plain_apply_finishes_an_interrupted_replacement_and_keeps_the_pods() {
    let ns = Namespace::new("resume").await;
    let sandbox = Sandbox::in_cluster(&ns);
    let pods = interrupt_a_replacement(&ns, &sandbox).await;
    let reordered = reordered_stateful_set().pointer(ENV).unwrap().clone();
    let desired = with(&database(None, "2Gi"), ENV, reordered);
    sandbox.on(&desired, "diff --server").exits(1);
    sandbox.on(&desired, "apply").exits(0).prints("pods and claims are kept");
    assert_eq!(adopted_pods(&ns, 3).await, pods);
    sandbox.on(&desired, "apply").exits(0).prints("unchanged");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn what_an_old_replacement_left_behind_does_not_undo_a_later_scale_up() {
    let ns = Namespace::new("resume").await;
    let sandbox = Sandbox::in_cluster(&ns);
    interrupt_a_replacement(&ns, &sandbox).await;
    ns.create(&database(Some(5), "2Gi")).await;
    let pods = ns.uids("Pod", 5).await;
    sandbox.kubectl("delete statefulset pg --cascade=orphan").exits(0);
    sandbox.on(&database(None, "3Gi"), "apply --allow-replace").exits(0);
    assert_eq!(ns.get(&stateful_set()).await["spec"]["replicas"], 5);
    assert_eq!(adopted_pods(&ns, 5).await, pods);

    sandbox.kubectl("delete statefulset pg --cascade=orphan").exits(0);
    sandbox.kubectl("delete pods --all").exits(0);
    sandbox.on(&database(None, "3Gi"), "apply --allow-replace").exits(0).prints("created");
    assert_eq!(ns.get(&stateful_set()).await["spec"]["replicas"], 1);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_released_rollout_restarts_as_many_pods_as_the_report_says() {
    let ns = Namespace::new("release").await;
    let sandbox = Sandbox::in_cluster(&ns);
    let held = |image: &str, strategy: &str| {
        with(
            &with(&stateful_set(), IMAGE, image),
            "/spec/updateStrategy",
            json!({"type": strategy}),
        )
    };
    sandbox.on(&held("pg:16", "OnDelete"), "apply").exits(0);
    let pods = ns.uids("Pod", 3).await;
    assert_eq!(counts(&sandbox.on(&held("pg:17", "OnDelete"), "apply -o json")), json!([0, 0, 0]));
    assert_eq!(ns.revision(&stateful_set()).await, 2);
    assert_eq!(ns.uids("Pod", 3).await, pods);

    let released = sandbox.on(&held("pg:17", "RollingUpdate"), "apply -o json").exits(0);
    assert_eq!(
        (released.column("verdict"), counts(&released)),
        (vec!["roll".into()], json!([3, 0, 0]))
    );
    // Without a kubelet no pod gets ready, so the rollout stops after its first.
    permadiff_testkit::eventually("a restart", async || {
        (ns.uids("Pod", 3).await != pods).then_some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn writes_stay_within_the_servers_limits_on_annotations_and_operations() {
    let ns = Namespace::new("limits").await;
    let sandbox = Sandbox::in_cluster(&ns);
    let full = json!({"large": "x".repeat(256 * 1024 - 20)});
    let annotated = with(&config_map("full", "1"), "/metadata/annotations", full);
    sandbox.on(&annotated, "apply").exits(0).prints("does not fit");

    for value in ["YQ==", "Yg=="] {
        let keys = |stem| -> Value { (0..5100).map(|n| (format!("{stem}{n}"), value)).collect() };
        let many =
            with(&with(&config_map("many", ""), "/data", keys("t")), "/binaryData", keys("b"));
        sandbox.on(&many, "apply").exits(0);
        assert_eq!(ns.get(&many).await["binaryData"], many["binaryData"]);
    }
}
