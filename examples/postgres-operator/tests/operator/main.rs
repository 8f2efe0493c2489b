//! Runs the operator's binary with no more rights than `role.yaml` gives.

use std::process::Stdio;

use permadiff_testkit::{Namespace, Webhook, eventually};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::process::{Child, Command};

const BINARY: &str = env!("CARGO_BIN_EXE_postgres-operator");

struct Operator {
    _process: Child,
    log: NamedTempFile,
}

impl Operator {
    async fn start(ns: &Namespace, arguments: &[&str]) -> Self {
        let user = ns.user(parse(include_str!("../../role.yaml"))["rules"].take()).await;
        let log = NamedTempFile::new().expect("a log file");
        let process = Command::new(BINARY)
            .env("KUBECONFIG", user.kubeconfig())
            .args(["--resync", "0.05"])
            .args(arguments)
            .stdout(Stdio::from(log.reopen().expect("a log file")))
            .kill_on_drop(true)
            .spawn()
            .expect("the operator starts");
        Self { _process: process, log }
    }

    async fn await_more_syncs(&self, more: usize) {
        let syncs = || {
            let log = std::fs::read_to_string(self.log.path()).expect("a log file");
            assert!(!log.contains("WARN"), "{log}");
            log.matches("reconciled").count()
        };
        let goal = syncs() + more;
        eventually("the operator has synced", async || (syncs() >= goal).then_some(())).await;
    }
}

fn parse(text: &str) -> Value {
    permadiff::yaml::parse(text).expect("YAML").remove(0).into_value()
}

/// Creates the sample cluster, and returns it with a stand-in that names its StatefulSet.
async fn orders(ns: &Namespace) -> (Value, Value) {
    let crd = Command::new(BINARY).arg("--print-crd").output().await.expect("the operator runs");
    ns.install_crd(&serde_json::from_slice(&crd.stdout).expect("a CRD")).await;
    let cluster = ns.create(&parse(include_str!("../../orders.yaml"))).await;
    (
        cluster,
        json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "orders"}}),
    )
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn plain_equality_loops_until_permadiff_takes_over() {
    let ns = Namespace::new("example-loop").await;
    let (_, set) = orders(&ns).await;
    let looping = Operator::start(&ns, &["--equality"]).await;
    looping.await_more_syncs(1).await;
    eventually("the database has restarted thrice", async || {
        let revisions = ns.list("apps/v1", "ControllerRevision").await;
        (revisions.len() > 3).then_some(())
    })
    .await;
    drop(looping);

    let cured = Operator::start(&ns, &[]).await;
    cured.await_more_syncs(3).await;
    let (revision, audit) = (ns.revision(&set).await, ns.audit());
    cured.await_more_syncs(20).await;
    assert_eq!((audit.counts().writes, audit.counts().dry_runs), (0, 0));
    assert_eq!(ns.revision(&set).await, revision);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn under_autopilot_only_a_real_change_restarts_the_database() {
    let ns = Namespace::new("example-cure").await;
    ns.webhook(Webhook::autopilot()).await;
    let (cluster, set) = orders(&ns).await;
    let operator = Operator::start(&ns, &[]).await;
    operator.await_more_syncs(20).await;
    let pods = ns.uids("Pod", 3).await;
    let secret = ns.list("v1", "Secret").await;

    let change = async |spec: Value, pointer: &str, expected: Value| {
        ns.merge_as("admin", &cluster, json!({"spec": spec})).await;
        eventually("the change has landed", async || {
            (ns.find(&set).await?.pointer(pointer) == Some(&expected)).then_some(())
        })
        .await;
        operator.await_more_syncs(3).await;
        ns.revision(&set).await
    };
    let storage = "/spec/volumeClaimTemplates/0/spec/resources/requests/storage";
    assert_eq!(change(json!({"storage": "20Gi"}), storage, json!("20Gi")).await, 1);
    assert_eq!(ns.uids("Pod", 3).await, pods);
    assert_eq!(change(json!({"instances": 4}), "/spec/replicas", json!(4)).await, 1);
    let image = "/spec/template/spec/containers/0/image";
    assert_eq!(change(json!({"image": "postgres:17.3"}), image, json!("postgres:17.3")).await, 2);
    assert_eq!(ns.list("v1", "Secret").await, secret);
}
