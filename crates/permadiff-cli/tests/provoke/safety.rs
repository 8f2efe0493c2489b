//! No pass without evidence, and no harm to what was there.

use permadiff_testkit::eventually;
use serde_json::json;

use crate::process::Process;
use crate::sandbox::{Sandbox, config_map, stateful_set, with};
use crate::script::{APPLY, Bench, REPLACE, assert_finds, deployment};

/// Its only way out is a port on loopback at which nothing listens.
fn offline(cluster: &str) -> Sandbox {
    let sandbox = Sandbox::new().env("KUBECONFIG", "kubeconfig");
    let kubeconfig = format!(
        "current-context: a\nclusters: [{{name: a, cluster: {{{cluster}}}}}]\n\
        contexts: [{{name: a, context: {{cluster: a, user: a}}}}]\nusers: [{{name: a, user: {{token: t}}}}]\n"
    );
    sandbox.write("kubeconfig", kubeconfig);
    sandbox
}

#[test]
fn a_cluster_that_is_not_on_loopback_needs_consent() {
    let (closed, question) = ("http://127.0.0.1:1", "pass --yes if it is a test cluster");
    let remote = offline("server: 'https://cluster.invalid'").env("HTTPS_PROXY", closed);
    remote.pipe("provoke -- touch ran", "y\n").fails("cluster.invalid").warns(question);
    assert!(!remote.path().join("ran").exists());

    let tunnelled = offline(&format!("server: '{closed}', proxy-url: '{closed}'"));
    tunnelled.run("provoke -- true").fails(question);
    tunnelled.run("provoke --yes -- true").fails("cannot reach the cluster");
    offline(&format!("server: '{closed}'"))
        .run("provoke -- true")
        .fails("cannot reach the cluster");
}

#[test]
fn bad_input_fails_before_anything_runs() {
    let sandbox = offline("server: 'http://127.0.0.1:1'");
    sandbox.write("broken.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {}\n");
    for (arguments, message) in [
        ("", "COMMAND"),
        ("--only autopilt -- true", "similar value exists: 'autopilot'"),
        ("--only mirror --skip mirror -- true", "no provocation to run"),
        ("--settle 2 -- true", "a duration with a unit"),
        ("-f broken.yaml -- true", "broken.yaml:3"),
        ("--junit missing/report.xml -- true", "cannot write missing/report.xml"),
    ] {
        sandbox.run(&format!("provoke {arguments}")).fails(message);
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn doing_nothing_or_failing_is_no_pass() {
    let bench = Bench::new("idle", &config_map("settings", "a")).await;
    let dry_run = "kubectl create --dry-run=server -f desired.json";
    bench.provoke("--junit report.xml", dry_run).fails("wrote nothing").never_says("passed");
    assert!(bench.read("report.xml").contains(r#"errors="8""#));
    bench.sandbox.run("provoke --settle 20ms -- sleep 600").fails("wrote nothing in");
    bench.sandbox.run("provoke -- ./missing").fails("cannot run ./missing");
    bench.provoke("--only resync", &format!("{APPLY}; exit 3")).fails("exit status: 3");
    bench.provoke("--only mirror", APPLY).fails("no provocation found anything to act on");

    let once = "[ -e done ] || kubectl create -f desired.json; touch done";
    bench.provoke("--only resync", once).fails("did not look at its objects");
    let refused = format!("{APPLY}; kubectl create configmap Bad_Name || true");
    bench.provoke("--only resync", &refused).fails("the server refused a write");
    bench.provoke("--only mirror", &refused).fails("the server refused a write");
    assert!(bench.ns.find(&config_map("settings", "a")).await.is_none());
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn what_was_there_before_is_neither_provoked_nor_removed() {
    let bench = Bench::new("foreign", &deployment()).await;
    bench.ns.create(&deployment()).await;
    bench.provoke("-f desired.json", APPLY).fails("exists already");

    let recreate = "kubectl delete -f desired.json; kubectl create -f desired.json";
    let run = bench.provoke("--only resync,mirror,annotations -o json", recreate).exits(1);
    assert_finds(&run.warns("mirror       skipped"), "resync Deployment recreate", "");
    let live = bench.ns.get(&deployment()).await;
    assert_eq!(live["spec"]["template"]["spec"]["containers"][0]["image"], "web:1");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn an_interrupted_run_stops_the_operator_and_removes_what_it_made() {
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let template = json!([{"metadata": {"name": "data"}, "spec": claim}]);
    let mut set = with(&stateful_set(), "/spec/volumeClaimTemplates", template);
    set["metadata"]["finalizers"] = json!(["example.com/hold"]);
    let bench = Bench::new("interrupt", &set).await;
    let metadata = json!({"name": "backup", "labels": {"app": "pg"}});
    let other = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": claim});
    bench.ns.create(&other).await;
    bench.sandbox.objects("sample.json", [&config_map("sample", "a")]);

    let script = format!("sleep 600 & echo $! >child; {REPLACE}; wait");
    let mut provoke = Process::start(&mut bench.command("-f sample.json", &script));
    let claims = async || bench.ns.list("v1", "PersistentVolumeClaim").await.len();
    eventually("the set has its claims", async || (claims().await == 4).then_some(())).await;
    provoke.signal("INT");
    assert_eq!(provoke.exit_code(), Some(2));

    assert_eq!(claims().await, 1);
    for gone in [set, config_map("sample", "a")] {
        assert!(bench.ns.find(&gone).await.is_none());
    }
    let state = format!("-o stat= -p {}", bench.read("child"));
    let state = bench.sandbox.command("ps", &state).output().unwrap().stdout;
    assert!(matches!(state.first(), None | Some(b'Z')), "the operator's child still runs");
}
