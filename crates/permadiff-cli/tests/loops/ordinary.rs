//! What people, pipelines and healthy controllers do in a day raises no alarm, even all at once.

use serde_json::{Value, json};

use crate::sandbox::{IMAGE, Sandbox, config_map, with};
use crate::stage::{Stage, workload};

/// The nth step of each activity: its writer, and what that applies.
fn steps(n: usize) -> [(&'static str, Value); 8] {
    let holding = |name, data: Value| with(&config_map(name, ""), "/data", data);
    let either = |a: &'static str, b| [a, b][n % 2];
    let service = |name: &str, colour: &str| {
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
        "spec": {"selector": {"colour": colour}, "ports": [{"port": 80}]}})
    };
    let build = ["7f3a9c1e", "b82d40f6", "19ce5a73", "e60b7d24", "4d1c8e52"][n];
    let built = |object: Value| with(&object, "/metadata/annotations", json!({"build-id": build}));
    let certificate = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "web"},
        "type": "kubernetes.io/tls", "data": {"tls.crt": build, "tls.key": build}});
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "app", "image": "app:1"}]});
    let cron_job = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "backup"},
        "spec": {"schedule": "0 0 1 1 *", "suspend": n % 2 == 1, "jobTemplate": {"spec": {"template": {"spec": pod}}}}});
    let release = with(&workload("Deployment", "web", json!({})), IMAGE, format!("app:{n}"));
    [
        ("helm", holding("flags", json!({"new_checkout": either("off", "on")}))),
        ("helm", service("switch", either("blue", "green"))),
        (
            "backups",
            holding("backup-state", json!({"lastSeen": format!("2026-03-02T0{n}:00:00Z")})),
        ),
        ("backups", holding("backup-status-main", json!({"phase": either("Idle", "Running")}))),
        ("cert-manager-certificates-issuing", certificate),
        (either("helm", "kubectl-patch"), cron_job),
        ("helm", built(release)),
        ("helm", built(service("web", "blue"))),
    ]
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn flags_switches_heartbeats_rotations_suspensions_and_builds() {
    let stage = Stage::new("ordinary").await;
    let watcher = stage.watch("--kind default,secrets").await;
    for (manager, object) in (0..5).flat_map(steps) {
        stage.ns.apply_as(manager, &object).await;
    }
    stage.assert_quiet(&watcher).await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn one_autoscaler_that_goes_to_zero_and_back() {
    let stage = Stage::new("to-zero").await;
    let watcher = stage.watch("").await;
    stage.create(&workload("Deployment", "web", json!({}))).await;
    for replicas in [0, 1].repeat(4) {
        stage.scale("scaler", "web", replicas).await;
        stage.ns.uids("Pod", replicas as usize).await;
    }
    stage.assert_quiet(&watcher).await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn helm_upgrades_with_a_hook_and_a_generated_password() {
    let stage = Stage::new("helm").await;
    let watcher = stage.watch("--kind default,secrets").await;
    let hook = json!({"apiVersion": "v1", "kind": "ServiceAccount",
        "metadata": {"name": "hook", "annotations": {"helm.sh/hook": "pre-install,pre-upgrade"}}});
    let login = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"},
        "stringData": {"url": "{{ randAlphaNum 16 }}"}});
    let web = workload("Deployment", "web", json!({"image": "app:{{ .Release.Revision }}"}));
    let objects =
        [hook, login, web, config_map("same", "1")].map(|object| format!("---\n{object}\n"));
    let sandbox = Sandbox::in_cluster(&stage.ns);
    sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    sandbox.write("chart/templates/all.yaml", objects.concat());
    for _ in 0..4 {
        let upgrade = format!("upgrade --install shop ./chart -n {}", stage.ns.name());
        let output = sandbox.command("helm", &upgrade).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    stage.assert_quiet(&watcher).await;
}
