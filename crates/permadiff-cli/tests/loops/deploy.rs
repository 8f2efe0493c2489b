//! The manifests in deploy/, on a real control plane.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, with};
use crate::stage::{Stage, env, text, workload};
use crate::watcher::Watcher;

async fn manifest(stage: &Stage, kind: &str) -> Value {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy");
    let yaml = stage.ns.kubectl(&["kustomize", folder], "").await;
    let documents = permadiff::yaml::parse(&yaml).unwrap().into_iter();
    documents.map(|document| document.into_value()).find(|object| object["kind"] == kind).unwrap()
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_role_is_enough_for_the_deployments_arguments() {
    let stage = Stage::new("deploy").await;
    let rules = manifest(&stage, "ClusterRole").await["rules"].take();
    let verbs = rules.as_array().unwrap().iter().flat_map(|rule| rule["verbs"].as_array().unwrap());
    assert!(verbs.into_iter().all(|verb| verb == "list" || verb == "watch"));
    assert!(!rules.to_string().contains("secrets"));
    let user = stage.ns.cluster_user(rules).await;

    let labels = json!({"test": stage.ns.name()});
    let web = |order| {
        with(&workload("Deployment", "web", env(order)), "/metadata/labels", labels.clone())
    };
    for order in ["AB", "BA"] {
        stage.ns.revision(&stage.ns.apply_as("operator", &web(order)).await).await;
    }
    let deployment = manifest(&stage, "Deployment").await;
    let args = deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
    let args: Vec<_> = args[1..].iter().map(text).collect();
    let flags = format!("{} -l test={}", args.join(" "), stage.ns.name());
    let watcher = Watcher::start(user.kubeconfig(), &flags.replace(":9090", "127.0.0.1:0")).await;
    watcher.serves("/metrics", "permadiff_suspects 1\n").await;
    assert!(!watcher.stderr().contains("warning"), "{}", watcher.stderr());
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_pod_meets_the_restricted_standard() {
    let stage = Stage::new("restricted").await;
    let mut namespace = manifest(&stage, "Namespace").await;
    namespace["metadata"]["name"] = stage.ns.name().into();
    stage.ns.apply_as("admin", &namespace).await;
    stage.create(&manifest(&stage, "ServiceAccount").await).await;
    stage.create(&manifest(&stage, "Deployment").await).await;
    assert_eq!(stage.ns.uids("Pod", 1).await.len(), 1);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn with_fewer_rights_it_watches_what_it_may() {
    let stage = Stage::new("few-rights").await;
    let rule =
        json!({"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["list", "watch"]});
    let user = stage.ns.user(json!([rule])).await;
    let watcher = Watcher::start(user.kubeconfig(), "-o json").await;
    watcher.says("cannot watch pods: not allowed").await;
    watcher.says("cannot look for suspects").await;
    stage
        .write(["AB", "BA", "AB", "BA"].map(|order| workload("Deployment", "web", env(order))))
        .await;
    assert_eq!(watcher.finds("web").await["cause"], "reorder");

    let sandbox = Sandbox::new().env("KUBECONFIG", user.kubeconfig().to_str().unwrap());
    sandbox.run("watch -A --for 1s").fails("cannot watch any kind in all namespaces");
}
