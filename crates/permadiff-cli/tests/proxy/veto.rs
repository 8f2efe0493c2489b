//! Replays the calls of zalando/postgres-operator, in its order, when it finds a difference.

use http::{Method, Request};
use permadiff_testkit::{Namespace, Webhook, eventually};
use serde_json::{Value, json};

use crate::operator::{JSON, MERGE, Operator, containers, images, shuffled, stateful_set, writing};

const FLAG: &str = "zalando-postgres-operator-rolling-update-required";

#[derive(Clone, Copy, PartialEq)]
enum Write {
    Replace,
    Patch,
}

/// A StatefulSet with two running pods, made before the proxy came.
async fn database(ns: &Namespace) -> Value {
    let mut set = stateful_set("db");
    let spec = json!({"replicas": 2, "podManagementPolicy": "Parallel", "updateStrategy": {"type": "OnDelete"}});
    json_patch::merge(&mut set["spec"], &spec);
    ns.create(&set).await;
    for name in ns.uids("Pod", 2).await.keys() {
        let status = r#"{"status": {"podIP": "10.0.0.1", "podIPs": [{"ip": "10.0.0.1"}]}}"#;
        ns.kubectl(
            &["patch", "pod", name, "--subresource=status", "--type=merge", "-p", status],
            "",
        )
        .await;
    }
    ns.revision(&set).await;
    set
}

async fn pods(operator: &Operator) -> Vec<Value> {
    let url = format!("/api/v1/namespaces/{}/pods?labelSelector=app%3Ddb", operator.namespace);
    let mut pods: Vec<Value> =
        serde_json::from_value(operator.read(&url).await["items"].take()).unwrap();
    pods.iter_mut()
        .for_each(|pod| json_patch::merge(pod, &json!({"apiVersion": "v1", "kind": "Pod"})));
    pods
}

fn is_flagged(pod: &Value) -> bool {
    pod["metadata"]["annotations"][FLAG] == "true"
}

/// Whether the operator goes on to delete the pods.
async fn sync_rolls(operator: &Operator, desired: &Value, write: Write) -> bool {
    let before = pods(operator).await;
    operator.get(desired).await;
    for pod in before.iter().filter(|pod| !is_flagged(pod)) {
        operator
            .write(pod, MERGE, &json!({"metadata": {"annotations": {FLAG: "true"}}}))
            .await
            .ok();
    }
    if write == Write::Patch {
        operator.write(desired, MERGE, &json!({"spec": desired["spec"]})).await.ok();
    } else {
        let url = operator.url(desired);
        operator
            .send(writing(Method::DELETE, &url, JSON), r#"{"propagationPolicy": "Orphan"}"#)
            .await
            .ok();
        let is_gone =
            async || (operator.send(Request::get(&url), "").await.status == 404).then_some(());
        eventually("the StatefulSet is gone", is_gone).await;
        operator.create(desired).await;
    }
    // It puts the roll off if it cannot reach Patroni.
    pods(operator).await.iter().all(|pod| pod["status"]["podIP"].is_string())
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_roll_for_nothing_is_stopped_and_a_real_one_is_not() {
    for write in [Write::Replace, Write::Patch] {
        let ns = Namespace::new("veto").await;
        let _autopilot = ns.webhook(Webhook::autopilot()).await;
        let mut set = database(&ns).await;
        let operator = Operator::start(&ns, "--veto postgres-operator").await;
        let template = ns.get(&set).await["spec"]["template"].take();

        for desired in [&set, &shuffled(&set), &set] {
            assert!(!sync_rolls(&operator, desired, write).await);
            assert_eq!(ns.get(&set).await["spec"]["template"], template);
            assert!(
                pods(&operator)
                    .await
                    .iter()
                    .all(|pod| !is_flagged(pod) && pod["status"]["podIP"].is_string())
            );
        }
        assert_eq!(operator.metric("vetoed").await, 3);

        containers(&mut set)[0]["image"] = "db:2".into();
        assert!(sync_rolls(&operator, &set, write).await);
        assert_eq!(images(&ns.get(&set).await)[0], "db:2");
        // The operator died before it deleted a pod. Its next sync must still finish that roll.
        assert!(sync_rolls(&operator, &shuffled(&set), write).await);
        assert!(pods(&operator).await.iter().all(is_flagged));
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_pod_that_is_flagged_by_hand_or_outdated_gets_its_restart() {
    let ns = Namespace::new("owed").await;
    let mut set = database(&ns).await;
    let operator = Operator::start(&ns, "--veto postgres-operator").await;
    let flag = |value: &str| format!("{FLAG}{value}");
    ns.kubectl(&["annotate", "pod", "db-0", &flag("=true")], "").await;
    assert!(sync_rolls(&operator, &shuffled(&set), Write::Patch).await);

    ns.kubectl(&["annotate", "pods", "--all", &flag("-")], "").await;
    containers(&mut set)[0]["image"] = "db:2".into();
    ns.merge_as("owner", &set, set.clone()).await;
    ns.revision(&set).await;
    assert!(sync_rolls(&operator, &shuffled(&set), Write::Patch).await);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn without_the_flag_or_in_report_mode_there_is_no_veto() {
    for (flags, counted) in [("", 0), ("--veto postgres-operator --report-only", 1)] {
        let ns = Namespace::new("no-veto").await;
        let set = database(&ns).await;
        let operator = Operator::start(&ns, flags).await;
        assert!(sync_rolls(&operator, &set, Write::Replace).await);
        assert!(pods(&operator).await.iter().all(is_flagged));
        assert_eq!(operator.metric("vetoed").await, counted);
    }
}
