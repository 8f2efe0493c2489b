//! The real kubectl: as `KUBECTL_EXTERNAL_DIFF`, as a plugin, and as the judge of what YAML means.

use permadiff_testkit::Namespace;
use serde_json::json;

use crate::support::*;

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn external_diff_passes_order_and_reports_changes_and_removals() {
    let ns = Namespace::new("kubectl").await;
    let sandbox = Sandbox::in_cluster(&ns).env("KUBECTL_EXTERNAL_DIFF", "permadiff");
    let diff = |object| sandbox.objects("a.json", [&object]).kubectl("diff -f a.json");
    diff(stateful_set()).exits(1).prints("create  StatefulSet");
    sandbox.kubectl("apply -f a.json").exits(0);

    diff(stateful_set()).exits(0).never_says("restart");
    diff(reordered_stateful_set())
        .exits(0)
        .prints("kubectl or Helm would write it and restart the pods");
    let respelled = with(
        &stateful_set(),
        "/spec/template/spec/containers/0/resources/requests/memory",
        "1073741824",
    );
    diff(respelled).exits(0).prints("restart the pods");
    diff(with(&stateful_set(), ENV, json!([{"name": "A", "value": "1"}])))
        .exits(1)
        .prints("restarts 3 pods")
        .prints("env[name=B]");

    let sandbox = sandbox.env("KUBECTL_EXTERNAL_DIFF", "permadiff diff -o json");
    assert_eq!(sandbox.kubectl("diff -f a.json").exits(1).column("verdict"), ["roll"]);
    sandbox
        .env("KUBECTL_EXTERNAL_DIFF", "permadiff --verbos")
        .kubectl("diff -f a.json")
        .fails("'--verbose'");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn external_diff_handles_masked_and_pruned_objects() {
    let ns = Namespace::new("kubectl").await;
    let sandbox = Sandbox::in_cluster(&ns).env("KUBECTL_EXTERNAL_DIFF", "permadiff -v");
    let labelled = |object| with(&object, "/metadata/labels", json!({"set": "a"}));
    sandbox
        .objects("a.json", &[secret("hunter1"), config_map("old.v1", "1")].map(labelled))
        .kubectl("apply -f a.json")
        .exits(0);
    sandbox.kubectl("diff -f a.json").exits(0).never_says("hunter");

    sandbox.objects("a.json", [&labelled(secret("hunter2"))]);
    sandbox
        .kubectl("diff -f a.json")
        .exits(1)
        .prints("data.password")
        .never_says("hunter")
        .never_says("aHVudGVy");
    sandbox.objects("a.json", [&labelled(secret("hunter1"))]);
    let run = sandbox
        .kubectl("diff -f a.json --prune -l set=a --prune-allowlist core/v1/ConfigMap")
        .exits(1);
    run.prints(&format!("prune  ConfigMap {}/old.v1", ns.name()));
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn it_runs_as_a_plugin() {
    let sandbox = Sandbox::in_cluster(&Namespace::new("kubectl").await);
    sandbox
        .objects("a.json", [&config_map("a", "1")])
        .kubectl("permadiff diff -f a.json")
        .exits(1)
        .prints("create");
    sandbox.kubectl("permadiff apply --help").exits(0).prints("Usage: kubectl permadiff apply");
}

#[test]
#[ignore = "needs a cluster: run scripts/test"]
fn kubectl_reads_yaml_as_we_do() {
    let sandbox = Sandbox::new();
    for line in include_str!("../../../permadiff/src/yaml/kubectl-values.txt").lines() {
        let text = format!(
            "apiVersion: a/v1\nkind: A\nmetadata: {{name: a}}\nv: {}",
            line.rsplit_once(" => ").unwrap().0
        );
        let kubectl = sandbox.write("a.yaml", &text).kubectl("label --local -f a.yaml a=b -o json");
        let read = |text: &str| {
            permadiff::yaml::parse(text).ok()?.pop().map(|document| document.value()["v"].clone())
        };
        assert_eq!(read(&text), read(&kubectl.stdout), "{line}");
    }
}
