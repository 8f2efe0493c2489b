//! Checksums and reloaders' stamps, with real Helm.

use serde_json::{Value, json};

use crate::sandbox::Run;
use crate::stage::{OPERATOR, Stage, brief, text, workload};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/why/chart");

async fn helm(stage: &Stage, arguments: &str) {
    Run::of(&mut stage.sandbox.command("helm", arguments), "").exits(0);
    stage.settle(&workload("StatefulSet", "pg")).await;
}

fn package(stage: &Stage, version: &str) {
    let mut command = stage.sandbox.command("helm", &format!("package --version {version}"));
    Run::of(command.arg(CHART), "").exits(0);
}

fn headline(restart: &Value) -> &str {
    text(&restart["evidence"][0])
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn helms_history_names_the_setting_and_the_release() {
    let stage = Stage::new("helm").await;
    package(&stage, "1.0.0");
    package(&stage, "1.0.1");
    helm(&stage, "install pg pg-1.0.0.tgz").await;
    helm(&stage, "upgrade pg pg-1.0.0.tgz --set maxWalSize=8GB").await;
    helm(&stage, "upgrade pg pg-1.0.1.tgz --reuse-values").await;
    helm(&stage, "upgrade pg pg-1.0.1.tgz --reuse-values").await;
    helm(&stage, "upgrade pg pg-1.0.1.tgz --reuse-values --set password=second-Pa55word").await;
    helm(&stage, "rollback pg 1").await;

    let restarts = stage.restarts("sts/pg");
    assert_eq!(
        brief(&restarts),
        ["config helm", "version-label! helm", "config helm", "rollback helm"]
    );
    assert_eq!(restarts.iter().map(|it| &it["releaseRevision"]).collect::<Vec<_>>(), [2, 3, 5, 6]);
    let headlines = [
        "ConfigMap pg-conf: max_wal_size: 4GB -> 8GB",
        "only helm.sh/chart changed",
        "Secret pg-login: password changed",
        "helm rollback to release revision 1",
    ];
    assert_eq!(restarts.iter().map(headline).collect::<Vec<_>>(), headlines);

    stage.save_audit_log();
    for format in ["text", "json", "markdown", "html"] {
        let run = stage.run(&format!("-v -o {format} --audit-log audit.log")).exits(1);
        // In plain text, in base64 and as the checksum.
        for password in ["Pa55word", "Zmlyc3Qt", "c2Vjb25k", "bccac3fc"] {
            assert!(!run.stdout.contains(password) && !run.stderr.contains(password), "{format}");
        }
    }

    // Kubernetes' role `view` is like this: all but Secrets.
    let kinds = ["statefulsets", "controllerrevisions", "pods", "events", "configmaps"];
    let viewer = stage
        .ns
        .user(json!([{"apiGroups": ["", "apps"], "resources": kinds, "verbs": ["list"]}]))
        .await;
    let as_viewer = format!("sts/pg --as {}", viewer.name());
    let causes: Vec<Value> =
        stage.restarts(&as_viewer).iter().map(|it| it["cause"].clone()).collect();
    assert_eq!(causes, ["config", "version-label", "config", "rollback"]);
    stage.run(&as_viewer).prints("Helm's release history could not be read");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_checksum_over_the_charts_version_is_needless() {
    let stage = Stage::new("whole").await;
    package(&stage, "1.0.0");
    package(&stage, "1.0.1");
    helm(&stage, "install pg pg-1.0.0.tgz --set labelPods=false,hashWholeManifest=true").await;
    helm(&stage, "upgrade pg pg-1.0.1.tgz --reuse-values").await;

    let restarts = stage.restarts("");
    assert_eq!(brief(&restarts), ["version-label! helm"]);
    assert_eq!(headline(&restarts[0]), "ConfigMap pg-conf: only helm.sh/chart changed");
    stage.run("").prints("checksum over the data of ConfigMap");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn stamps_are_traced_without_helm() {
    let (stage, mut app) = (Stage::new("stamps").await, workload("Deployment", "app"));
    let map = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"level": "info", "port": "80"}});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "app.login"}, "stringData": {"user": "app", "token": "t0ken-one"}});
    for object in [map("app-conf"), map("other"), secret.clone()] {
        stage.ns.create(&object).await;
    }
    app["spec"]["template"]["spec"]["containers"][0]["envFrom"] = json!([
        {"configMapRef": {"name": "app-conf"}}, {"configMapRef": {"name": "other"}}, {"secretRef": {"name": "app.login"}},
    ]);
    stage.create(&app).await;

    stage.ns.merge_as("kubectl-edit", &map("app-conf"), json!({"data": {"level": "debug"}})).await;
    stage.annotate(OPERATOR, &app, "checksum/config", "9f86d081").await;
    stage.ns.merge_as("rotator", &secret, json!({"data": {"token": "dDBrZW4tdHdv"}})).await;
    let stamp = json!([{"name": "app", "env": [{"name": "STAKATER_APP_LOGIN_SECRET", "value": "60303ae2"}]}]);
    stage
        .ns
        .edit_as("Reloader", &app, json!({"spec": {"template": {"spec": {"containers": stamp}}}}))
        .await;
    stage.settle(&app).await;

    let restarts = stage.restarts("");
    assert_eq!(brief(&restarts), ["config acme-operator", "config Reloader"]);
    let headlines = ["ConfigMap app-conf: level changed", "Secret app.login: token changed"];
    assert_eq!(restarts.iter().map(headline).collect::<Vec<_>>(), headlines);

    stage.save_audit_log();
    let run =
        stage.run("-v --audit-log audit.log").prints("ConfigMap app-conf: level info -> debug");
    assert!(!run.stdout.contains("t0ken") && !run.stdout.contains("dDBrZW4"), "{}", run.stdout);
}
