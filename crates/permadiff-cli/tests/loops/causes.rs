//! Each cause, staged on a real control plane.

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, EvictParams};
use permadiff_testkit::{Webhook, eventually};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, config_map, secret, widget, with};
use crate::stage::{CONTAINER, OPERATOR, Stage, env, requests, text, workload};
use crate::watcher::{Watcher, findings, gist, gists};

/// Both commands find this loop and no other. Returns the findings of `watch` and `explain`.
async fn both_find(stage: &Stage, watcher: &Watcher, expected: &str) -> [Value; 2] {
    let watched = watcher.finds(expected.split(':').next().unwrap()).await;
    let loops: Vec<_> = watcher.findings().into_iter().filter(|f| f["suspect"] == false).collect();
    assert_eq!(gists(&loops), [expected], "watch");
    let mut explained = stage.explain();
    assert_eq!(gists(&explained), [expected], "explain");
    [watched, explained.remove(0)]
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn reorder_is_the_workloads_loop_and_not_its_replica_sets() {
    let stage = Stage::new("reorder").await;
    let watcher = stage.watch("--kind default,replicasets").await;
    stage
        .write(["AB", "BA", "AB", "BA"].map(|order| workload("Deployment", "web", env(order))))
        .await;
    let [watched, explained] =
        both_find(&stage, &watcher, &format!("web: reorder at {CONTAINER}.env")).await;
    assert_eq!(watched["differences"][0]["values"], json!([["A", "B"], ["B", "A"]]));
    assert_eq!((&watched["cycles"], &watched["rolls"]), (&json!(2), &json!(3)));
    assert_eq!([&watched["writers"], &explained["writers"]], [&json!([OPERATOR]); 2]);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn reorder_in_a_custom_resource() {
    let stage = Stage::new("custom").await;
    let group = stage.install_widgets().await;
    let watcher = stage.watch(&format!("--kind widgets.{group}")).await;
    // The server may refuse the first watch on a new kind, so the loop goes on until it is seen.
    eventually("watch finds a loop", async || {
        for tags in [["a", "b"], ["b", "a"]] {
            stage.ns.apply_as(OPERATOR, &widget(&group, "gear", tags)).await;
        }
        watcher.findings().pop()
    })
    .await;
    both_find(&stage, &watcher, "gear: reorder at spec.tags").await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn respell() {
    let stage = Stage::new("respell").await;
    let watcher = stage.watch("").await;
    let spellings = ["1Gi", "1073741824", "1Gi", "1073741824"];
    stage
        .write(spellings.map(|size| workload("StatefulSet", "db", requests("memory", size))))
        .await;
    let expected = format!("db: respell at {CONTAINER}.resources.requests.memory");
    for finding in both_find(&stage, &watcher, &expected).await {
        assert_eq!((&finding["writers"], &finding["rolls"]), (&json!([OPERATOR]), &json!(3)));
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn fight() {
    let stage = Stage::new("fight").await;
    let (watcher, web) = (stage.watch("").await, workload("Deployment", "web", json!({})));
    stage.create(&web).await;
    for _ in 0..2 {
        stage.ns.merge_as("autoscaler", &web, json!({"spec": {"replicas": 2}})).await;
        stage.put(&web).await;
    }
    for finding in both_find(&stage, &watcher, "web: fight at spec.replicas").await {
        assert_eq!(finding["writers"], json!(["autoscaler", OPERATOR]));
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn fight_over_a_key_that_sounds_like_a_lock() {
    let stage = Stage::new("lock-timeout").await;
    let watcher = stage.watch("").await;
    for (manager, timeout) in [(OPERATOR, "5s"), ("tuner", "30s")].repeat(2) {
        let settings = with(&config_map("settings", ""), "/data", json!({"lock_timeout": timeout}));
        stage.ns.apply_as(manager, &settings).await;
    }
    both_find(&stage, &watcher, "settings: fight at data.lock_timeout").await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn fight_over_one_replica_or_none() {
    let stage = Stage::new("zero").await;
    let (watcher, web) = (stage.watch("").await, workload("Deployment", "web", json!({})));
    stage.create(&web).await;
    for _ in 0..3 {
        stage.scale("scaler", "web", 0).await;
        stage.ns.merge_as(OPERATOR, &web, json!({"spec": {"replicas": 1}})).await;
    }
    both_find(&stage, &watcher, "web: fight at spec.replicas").await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn churn() {
    let stage = Stage::new("churn").await;
    let (watcher, web) = (stage.watch("").await, workload("Deployment", "web", json!({})));
    let stamped = |minute| {
        let stamp = json!({"synced": format!("2026-03-01T10:0{minute}:00Z")});
        with(&web, "/spec/template/metadata/annotations", stamp)
    };
    stage.write((0..4).map(stamped)).await;
    both_find(&stage, &watcher, "web: churn at spec.template.metadata.annotations.synced").await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn churn_in_a_secret_shows_no_value() {
    let stage = Stage::new("secret").await;
    let watcher = stage.watch("--kind secrets").await;
    for index in 0..4 {
        let secret = with(&secret(""), "/stringData", json!({"url": format!("sunrise-{index}")}));
        stage.ns.kubectl(&["apply", "-f", "-"], &secret.to_string()).await;
    }
    for finding in both_find(&stage, &watcher, "login: churn at data.url").await {
        let printed = finding.to_string();
        assert!(!printed.contains("sunrise") && !printed.contains("c3VucmlzZ"), "{printed}");
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn recreate() {
    let stage = Stage::new("recreate").await;
    let (watcher, db) = (stage.watch("").await, workload("StatefulSet", "db", json!({})));
    stage.create(&db).await;
    for _ in 0..2 {
        stage.replace(&db).await;
    }
    let [watched, _] = both_find(&stage, &watcher, "db: recreate").await;
    assert_eq!(watched["writers"], json!([OPERATOR]));
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn recreate_by_deleting_pods() {
    for kind in ["StatefulSet", "Deployment"] {
        let stage = Stage::new("pods").await;
        stage.create(&workload(kind, "db", json!({}))).await;
        let mut pods = stage.ns.uids("Pod", 1).await;
        let watcher = stage.watch("").await;
        for _ in 0..2 {
            let name = pods.keys().next().unwrap();
            stage
                .ns
                .delete(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}}))
                .await;
            pods = stage.ns.uids("Pod", 1).await;
        }
        // A list can show the new pod before the server has logged its creation.
        eventually("the log has the loop", async || stage.explain().pop()).await;
        for finding in both_find(&stage, &watcher, "db: recreate").await {
            assert_eq!((&finding["kind"], &finding["podsDeleted"]), (&json!(kind), &json!(2)));
        }
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn recreate_by_evicting_pods() {
    for kind in ["StatefulSet", "Deployment"] {
        let stage = Stage::new("evictions").await;
        let pods = Api::<Pod>::default_namespaced(stage.ns.client());
        stage.create(&workload(kind, "db", json!({}))).await;
        let watcher = stage.watch("").await;
        for _ in 0..6 {
            let (name, _) = stage.ns.uids("Pod", 1).await.pop_first().unwrap();
            pods.evict(&name, &EvictParams::default()).await.unwrap();
        }
        eventually("the log has the loop", async || stage.explain().pop()).await;
        for finding in both_find(&stage, &watcher, "db: recreate").await {
            assert!(text(&finding["evidence"][0]).contains("evicted"), "{finding}");
        }
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn admission_that_makes_an_operator_replace_its_object() {
    let stage = Stage::new("autopilot").await;
    stage.ns.webhook(Webhook::autopilot()).await;
    let watcher = stage.watch("").await;
    let db = workload("StatefulSet", "db", requests("cpu", "100m"));
    stage.create(&db).await;
    for _ in 0..2 {
        stage.replace(&db).await;
    }
    let (watched, explained) = (watcher.finds("db").await, stage.explain().remove(0));
    for finding in [&watched, &explained] {
        let gist = gist(finding);
        assert!(gist.starts_with("db: admission at "), "{gist}");
        for field in ["requests.cpu", "capabilities.drop", "seccompProfile", "tolerations"] {
            assert!(gist.contains(field), "{gist}");
        }
    }
    assert_eq!(watched["webhooks"], json!([]));
    assert!(text(&explained["webhooks"][0]).starts_with("webhook-"));
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn admission_that_stamps_each_write() {
    let stage = Stage::new("stamping").await;
    stage.ns.webhook(Webhook::stamping()).await;
    let watcher = stage.watch("").await;
    stage.write(vec![workload("StatefulSet", "db", json!({})); 4]).await;
    let expected = "db: admission at spec.template.metadata.annotations[\"example.com/stamp\"]";
    both_find(&stage, &watcher, expected).await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn writes_that_store_nothing_show_in_the_audit_log() {
    let stage = Stage::new("no-op").await;
    stage.ns.webhook(Webhook::rounding()).await;
    let watcher = stage.watch("").await;
    stage.write(vec![workload("StatefulSet", "absorbed", requests("cpu", "100m")); 4]).await;
    stage.write(vec![config_map("same", "1"); 4]).await;
    for _ in 0..4 {
        stage
            .ns
            .apply_as(OPERATOR, &workload("StatefulSet", "spelled", requests("memory", "0.5Gi")))
            .await;
    }
    // Each of these drops the revision annotation, and so is stored.
    let web = workload("Deployment", "web", json!({}));
    stage.create(&web).await;
    for _ in 0..2 {
        stage.ns.revision(&web).await;
        stage.put(&web).await;
    }
    assert_eq!(gist(&watcher.finds("web").await), "web: no-op");
    assert_eq!(
        gists(&stage.explain()),
        [
            format!("absorbed: admission at {CONTAINER}.resources.requests.cpu"),
            format!("spelled: respell at {CONTAINER}.resources.requests.memory"),
            "same: no-op".to_owned(),
            "web: no-op".to_owned(),
        ]
    );
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn old_revisions_make_suspects_that_fail_no_gate() {
    let stage = Stage::new("suspects").await;
    for (kind, name, containers) in [
        ("Deployment", "shuffled", [env("AB"), env("BA")]),
        ("Deployment", "upgraded", [env("A"), env("AB")]),
        ("StatefulSet", "spelled", [requests("memory", "1Gi"), requests("memory", "1073741824")]),
    ] {
        for container in containers {
            stage
                .ns
                .revision(&stage.ns.apply_as(OPERATOR, &workload(kind, name, container)).await)
                .await;
        }
    }
    let sandbox = Sandbox::in_cluster(&stage.ns);
    let suspects = |flags: &str| {
        let run = sandbox.run(&format!("watch --for 1ms -o json {flags}")).exits(0);
        findings(&run.stdout)
    };
    let found = suspects("");
    assert!(found.iter().all(|finding| finding["suspect"] == true));
    assert_eq!(
        gists(&found),
        [
            format!("spelled: respell at {CONTAINER}.resources.requests.memory"),
            format!("shuffled: reorder at {CONTAINER}.env"),
        ]
    );
    let labelled = with(&config_map("other", "1"), "/metadata/labels", json!({"team": "other"}));
    stage.create(&labelled).await;
    assert_eq!(suspects("-l team=other"), [] as [Value; 0]);
}
