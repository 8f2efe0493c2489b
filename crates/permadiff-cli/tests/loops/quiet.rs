//! Ordinary work on a real control plane raises no alarm, in a watch or in the audit log.

use permadiff_testkit::{Webhook, eventually};
use serde_json::json;

use crate::sandbox::{IMAGE, config_map, with};
use crate::stage::{OPERATOR, Stage, requests, workload};

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn rollouts_restarts_and_a_rollback() {
    let stage = Stage::new("rollouts").await;
    stage.ns.webhook(Webhook::autopilot()).await;
    let watcher = stage.watch("").await;
    for (kind, name) in [("Deployment", "web"), ("StatefulSet", "db")] {
        let first = workload(kind, name, requests("cpu", "100m"));
        for tag in 1..5 {
            stage.ns.apply_as(OPERATOR, &with(&first, IMAGE, format!("app:{tag}"))).await;
            stage.ns.revision(&first).await;
        }
        for action in ["undo", "restart"] {
            stage.ns.kubectl(&["rollout", action, kind, name], "").await;
            stage.ns.revision(&first).await;
        }
    }
    stage.assert_quiet(&watcher).await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn scaling_up_and_down() {
    for kind in ["Deployment", "StatefulSet"] {
        let stage = Stage::new("scaling").await;
        let (watcher, app) = (stage.watch("").await, workload(kind, "app", json!({})));
        stage.create(&app).await;
        for replicas in [3, 1, 3, 0, 3, 1] {
            stage.put(&with(&app, "/spec/replicas", replicas)).await;
            stage.ns.uids("Pod", replicas).await;
        }
        for replicas in [2, 0, 2, 0] {
            stage.ns.kubectl(&["scale", kind, "app", &format!("--replicas={replicas}")], "").await;
            stage.ns.uids("Pod", replicas).await;
        }
        stage.assert_quiet(&watcher).await;
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn leader_election_and_status_updates() {
    let stage = Stage::new("election").await;
    let watcher = stage.watch("--kind default,leases").await;
    let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "app"}, "spec": {}});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "app"},
                         "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}});
    stage.create(&service).await;
    for (second, holder) in ["a", "b", "a", "b", "a"].into_iter().enumerate() {
        let record = json!({"holderIdentity": holder, "renewTime": format!("2026-03-01T10:00:0{second}.000000Z")});
        let annotations = json!({"control-plane.alpha.kubernetes.io/leader": record.to_string()});
        let lock = with(&config_map("app", ""), "/metadata/annotations", annotations);
        for object in [&with(&lease, "/spec", record), &lock, &lock] {
            stage.ns.apply_as(holder, object).await;
        }
        let status = json!({"status": {"loadBalancer": {"ingress": [{"hostname": holder}]}}});
        let arguments = ["patch", "service/app", "--subresource=status", "--field-manager", holder];
        stage.ns.kubectl(&[&arguments[..], &["-p", &status.to_string()]].concat(), "").await;
    }
    stage.assert_quiet(&watcher).await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn cron_job_runs() {
    let stage = Stage::new("cron").await;
    let watcher = stage.watch("--kind default,jobs").await;
    // With no kubelet to finish a run, each is failed by its deadline, and then cleared away.
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "app", "image": "app:1"}]});
    let job = json!({"activeDeadlineSeconds": 1, "template": {"spec": pod}});
    let cron_job = json!({
        "apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "backup"},
        "spec": {"schedule": "0 0 1 1 *", "failedJobsHistoryLimit": 0, "jobTemplate": {"spec": job}},
    });
    stage.create(&cron_job).await;
    for _ in 0..3 {
        stage.ns.kubectl(&["create", "job", "run", "--from=cronjob/backup"], "").await;
        eventually("the run is over", async || {
            stage.ns.list("batch/v1", "Job").await.is_empty().then_some(())
        })
        .await;
    }
    stage.assert_quiet(&watcher).await;
}
