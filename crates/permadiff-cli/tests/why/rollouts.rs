//! Changes of a pod template.

use serde_json::json;

use crate::stage::{OPERATOR, Stage, brief, env, now, text, workload};

const KINDS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn each_rollout_gets_its_cause_and_its_writer() {
    let each = async |kind| {
        let (stage, app) = (Stage::new("causes").await, workload(kind, "app"));
        stage.create(&app).await;
        stage.edit("pipeline", &app, json!({"image": "app:2"})).await;
        stage
            .run("--since 30m")
            .exits(0)
            .prints("image app:1 -> app:2")
            .prints("No needless restart.");
        stage.edit(OPERATOR, &app, json!({"env": env("BA")})).await;
        stage.kubectl(&app, &format!("rollout restart {kind}/app")).await;
        stage.annotate("stamper", &app, "example.com/synced", &now()).await;
        let label = json!({"metadata": {"labels": {"app.kubernetes.io/version": "2"}}});
        stage.edit_template("labeller", &app, label).await;

        let restarts = stage.restarts(&format!("{kind}/app"));
        let expected = [
            "change pipeline",
            "reorder! acme-operator",
            "requested kubectl-rollout",
            "churn! stamper",
            "version-label! labeller",
        ];
        assert_eq!(brief(&restarts), expected, "{kind}");
        assert_eq!(restarts.iter().map(|it| &it["revision"]).collect::<Vec<_>>(), [2, 3, 4, 5, 6]);
        assert!(restarts.is_sorted_by_key(|restart| text(&restart["time"])));
        assert_eq!(restarts[1]["paths"], json!(["spec.template.spec.containers[name=app].env"]));
        stage.run("").exits(1).prints("5 restarts, 3 needless").prints("permadiff/guard=enforce");

        stage.edit("pipeline", &app, json!({"env": env("BAC")})).await;
        stage.run("").prints("env C added");
    };
    futures::future::join_all(KINDS.map(each)).await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_rollback_has_its_own_time() {
    let each = async |kind| {
        let (stage, app) = (Stage::new("rollback").await, workload(kind, "app"));
        stage.create(&app).await;
        stage.edit("pipeline", &app, json!({"image": "app:2"})).await;
        let start = now();
        stage.kubectl(&app, &format!("rollout undo {kind}/app")).await;

        let restarts = stage.restarts("");
        // The pipeline's field has been taken, so nothing names it any more.
        assert_eq!(brief(&restarts), ["change", "rollback kubectl"], "{kind}");
        assert_eq!(restarts[1]["revision"], 3);
        assert!(
            text(&restarts[0]["time"]) < &*start && text(&restarts[1]["time"]) >= &*start,
            "{restarts:?}"
        );
        assert_eq!(
            brief(&stage.restarts(&format!("--since {start}"))),
            ["rollback kubectl"],
            "{kind}"
        );
    };
    futures::future::join_all(KINDS.map(each)).await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn two_orders_in_turn_are_counted_and_only_the_audit_log_dates_them_all() {
    let each = async |kind| {
        let (stage, app) = (Stage::new("turns").await, workload(kind, "app"));
        stage.create(&app).await;
        for order in ["BA", "AB", "BA", "AB", "BA"] {
            stage.edit(OPERATOR, &app, json!({"env": env(order)})).await;
        }
        let restarts = stage.restarts("");
        assert_eq!(restarts.len(), 5, "{kind}");
        assert!(restarts.iter().all(|restart| restart["cause"] == "reorder"), "{restarts:?}");
        assert!(restarts[1]["time"].is_null() && restarts[2]["time"].is_null(), "{restarts:?}");

        stage.save_audit_log();
        let restarts = stage.restarts("--audit-log audit.log");
        assert_eq!(brief(&restarts), ["reorder! acme-operator admin"; 5], "{kind}");
        assert!(restarts.windows(2).all(|pair| text(&pair[0]["time"]) < text(&pair[1]["time"])));
    };
    futures::future::join_all(["Deployment", "StatefulSet"].map(each)).await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_pruned_revision_is_owned_up_to() {
    let (stage, mut app) = (Stage::new("pruned").await, workload("DaemonSet", "app"));
    app["spec"]["revisionHistoryLimit"] = 0.into();
    stage.create(&app).await;
    stage.edit(OPERATOR, &app, json!({"env": env("BA")})).await;
    stage.edit("pipeline", &app, json!({"image": "app:2"})).await;
    permadiff_testkit::eventually("old revisions are pruned", async || {
        (stage.ns.list("apps/v1", "ControllerRevision").await.len() == 1).then_some(())
    })
    .await;

    assert_eq!(brief(&stage.restarts("")), ["unknown"]);
    stage.run("").prints("the template or the time of revision 2").prints("too incomplete");
    stage.save_audit_log();
    let restarts = stage.restarts("--audit-log audit.log");
    assert_eq!(brief(&restarts), ["reorder! acme-operator admin", "change pipeline admin"]);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn pods_that_wait_for_a_restart_are_listed() {
    let (stage, mut db) = (Stage::new("held").await, workload("StatefulSet", "db"));
    db["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
    db["spec"]["replicas"] = 2.into();
    stage.create(&db).await;
    stage.edit(OPERATOR, &db, json!({"resources": {"limits": {"memory": "1073741824"}}})).await;

    let restarts = stage.restarts("");
    assert_eq!(
        (&restarts[0]["cause"], &restarts[0]["waiting"]),
        (&json!("respell"), &json!(["db-0", "db-1"]))
    );
    stage.run("pod/db-1").prints("waiting  db-1: the strategy is OnDelete");

    let web = workload("Deployment", "web");
    stage.create(&web).await;
    stage.kubectl(&web, "rollout pause deployment/web").await;
    assert!(!stage.run("deploy/web").stdout.contains("waiting"));
    stage.edit(OPERATOR, &web, json!({"image": "app:2"})).await;
    stage.run("deploy/web").exits(0).prints("no restart found").prints("the rollout is paused");
}
