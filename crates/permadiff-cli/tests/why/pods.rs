//! Restarts of single pods and containers. The tests write what a kubelet would.

use permadiff_testkit::eventually;
use serde_json::{Value, json};

use crate::stage::{OPERATOR, Stage, brief, env, now, text, workload};

fn ended(reason: &str, code: i32) -> Value {
    json!({"containerStatuses": [{
        "name": "app", "image": "app:1", "imageID": "", "ready": true, "restartCount": 1,
        "state": {"running": {"startedAt": now()}},
        "lastState": {"terminated": {"reason": reason, "exitCode": code, "finishedAt": now()}},
    }]})
}

fn disrupted(reason: &str) -> Value {
    json!({"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": reason, "lastTransitionTime": now()}]})
}

fn by_pod(restarts: &[Value]) -> Vec<String> {
    let mut lines: Vec<_> =
        restarts.iter().map(|it| format!("{} {}", text(&it["pod"]), text(&it["cause"]))).collect();
    lines.sort();
    lines
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn status_and_events_name_the_cause() {
    let (stage, mut db) = (Stage::new("status").await, workload("StatefulSet", "db"));
    db["spec"]["replicas"] = 7.into();
    stage.create(&db).await;
    let uids = stage.ns.uids("Pod", 7).await;
    stage.set_status("db-0", ended("OOMKilled", 137)).await;
    stage.set_status("db-1", ended("Error", 1)).await;
    stage
        .event(
            "db-2",
            &uids["db-2"],
            "Killing",
            "Container app failed liveness probe, will be restarted",
        )
        .await;
    stage.set_status("db-2", ended("Error", 137)).await;
    stage.set_status("db-3", disrupted("EvictionByEvictionAPI")).await;
    stage.set_status("db-4", disrupted("DeletionByTaintManager")).await;
    stage.event("db-5", "an-earlier-pod", "Preempted", "Preempted by pod 1234 on node a").await;

    let expected = [
        "db-0 oom-killed",
        "db-1 crashed",
        "db-2 probe",
        "db-3 evicted",
        "db-4 node",
        "db-5 preempted",
    ];
    let restarts = stage.restarts("");
    assert_eq!(by_pod(&restarts), expected);
    assert!(
        restarts
            .iter()
            .all(|it| it["name"] == "db" && it["revision"].is_null() && it["time"].is_string())
    );
    assert_eq!(by_pod(&stage.restarts("pod/db-1")), ["db-1 crashed"]);
    stage.run("").exits(0).prints("db-0, container app, limit 1Gi");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_deleted_pod_shows_in_events_and_its_deleter_in_the_audit_log() {
    let each = async |kind| {
        let (stage, app) = (Stage::new("deleted").await, workload(kind, "app"));
        stage.create(&app).await;
        let (pod, _) = stage.ns.uids("Pod", 1).await.pop_first().unwrap();
        let start = now();
        stage.sandbox.kubectl(&format!("delete pod {pod}")).exits(0);
        stage.await_events("SuccessfulCreate", 2).await;
        stage.settle(&app).await;
        let restarts = stage.restarts(&format!("pod/{pod}"));
        assert_eq!(brief(&restarts), ["deleted"], "{kind}");
        assert!(text(&restarts[0]["time"]) >= &*start);
        // Scaling up and down again restarts nothing.
        stage.kubectl(&app, &format!("scale {kind}/app --replicas 2")).await;
        stage.kubectl(&app, &format!("scale {kind}/app --replicas 1")).await;
        stage.await_events("SuccessfulDelete", 1).await;
        assert_eq!(by_pod(&stage.restarts("")), [format!("{pod} deleted")]);

        stage.save_audit_log();
        assert_eq!(
            brief(&stage.restarts("--audit-log audit.log")),
            ["deleted kubectl admin"],
            "{kind}"
        );
    };
    futures::future::join_all(["Deployment", "StatefulSet"].map(each)).await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn an_eviction_is_told_from_a_deletion_by_the_audit_log() {
    let (stage, db) = (Stage::new("drain").await, workload("StatefulSet", "db"));
    stage.create(&db).await;
    stage.ns.uids("Pod", 1).await;
    let url = format!("/api/v1/namespaces/{}/pods/db-0/eviction", stage.ns.name());
    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "db-0"}});
    stage.ns.kubectl(&["create", "--raw", &url, "-f", "-"], &eviction.to_string()).await;
    stage.await_events("SuccessfulCreate", 2).await;

    stage.save_audit_log();
    assert_eq!(brief(&stage.restarts("--audit-log audit.log")), ["evicted kubectl admin"]);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_custom_resource_answers_for_all_that_it_owns() {
    let stage = Stage::new("owner").await;
    let group = format!("{}.example.com", stage.ns.name());
    for (kind, plural) in [("Queue", "queues"), ("PodSet", "podsets")] {
        let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
        stage.ns.install_crd(&json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.{group}")},
            "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]},
        })).await;
    }
    let custom = |kind, name| json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": name}});
    let owned_by = |owner: &Value, mut object: Value| {
        let [name, uid] = ["name", "uid"].map(|key| &owner["metadata"][key]);
        let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": true});
        object["metadata"]["ownerReferences"] = json!([reference]);
        object
    };
    let queue = stage.ns.create(&custom("Queue", "jobs")).await;
    stage.ns.create(&custom("Queue", "idle")).await;
    let set = stage.ns.create(&owned_by(&queue, custom("PodSet", "brokers"))).await;
    let pod = |order| {
        let spec = json!({"containers": [{"name": "app", "image": "app:1", "env": env(order)}]});
        owned_by(
            &set,
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "broker-0"}, "spec": spec}),
        )
    };
    let (exporter, stranger) =
        (owned_by(&queue, workload("Deployment", "exporter")), workload("Deployment", "stranger"));
    let apply = ["create", "-f", "-", "--field-manager", OPERATOR];
    stage.ns.kubectl(&apply, &pod("AB").to_string()).await;
    for app in [&exporter, &stranger] {
        stage.create(app).await;
        stage.edit(OPERATOR, app, json!({"image": "app:2"})).await;
    }
    stage.set_status("broker-0", ended("OOMKilled", 137)).await;

    let subject = format!("queue.{group}/jobs");
    let names = |restarts: Vec<Value>| {
        restarts
            .iter()
            .map(|it| format!("{} {}", text(&it["name"]), text(&it["cause"])))
            .collect::<Vec<_>>()
    };
    assert_eq!(names(stage.restarts(&subject)), ["brokers oom-killed", "exporter change"]);
    stage.run(&format!("queue.{group}/idle")).fails("as its owner");

    // The operator rolls its pod, for nothing but an order.
    let url =
        format!("/api/v1/namespaces/{}/pods/broker-0?fieldManager={OPERATOR}", stage.ns.name());
    stage.ns.kubectl(&["delete", "--raw", &url], "").await;
    eventually("the pod is gone", async || stage.ns.find(&pod("AB")).await.is_none().then_some(()))
        .await;
    stage.ns.kubectl(&apply, &pod("BA").to_string()).await;
    stage
        .run(&subject)
        .exits(0)
        .prints("whether these pods replaced others")
        .prints("too incomplete");
    stage.save_audit_log();
    let restarts = stage.restarts(&format!("{subject} --audit-log audit.log"));
    assert_eq!(brief(&restarts)[0], "reorder! acme-operator admin");
}
