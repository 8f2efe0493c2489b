//! `apply` on a real control plane.

use permadiff_testkit::{Namespace, Webhook};
use serde_json::json;

use crate::support::*;

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn under_autopilot_only_a_real_template_change_restarts() {
    let ns = Namespace::new("apply").await;
    let _webhook = ns.webhook(Webhook::autopilot()).await;
    let sandbox = Sandbox::in_cluster(&ns);
    let apply = |object| sandbox.objects("a.json", [&object]).run("apply -f a.json").exits(0);
    apply(stateful_set()).prints("created  StatefulSet");
    assert_eq!(ns.revision(&stateful_set()).await, 1);

    let audit = ns.audit();
    apply(reordered_stateful_set()).prints("unchanged");
    // One dry run asks Autopilot again.
    assert_eq!((audit.accepted_writes(), audit.counts().dry_runs.min(1)), (0, 1));

    apply(with(&reordered_stateful_set(), "/spec/replicas", 4))
        .prints("no pod restarts\n  spec.replicas: 3 -> 4");
    assert_eq!(ns.revision(&stateful_set()).await, 1);
    apply(with(&stateful_set(), IMAGE, "pg:17")).prints("restarts 3 pods");
    assert_eq!(ns.revision(&stateful_set()).await, 2);
    sandbox.run("diff -f a.json").exits(0);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn namespaces_and_crds_go_first_also_in_a_dry_run() {
    let ns = Namespace::new("apply").await;
    let (name, group) = (format!("{}-new", ns.name()), format!("{}.example.com", ns.name()));
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let sandbox = Sandbox::in_cluster(&ns);
    sandbox.objects(
        "a.json",
        &[widget(&group, "w", ["a", "b"]), config_map("a", "1"), widget_crd(&group), namespace],
    );
    let apply =
        |flags: &str| sandbox.run(&format!("apply -f a.json -n {name} -o json {flags}")).exits(0);

    let rehearsal = apply("--dry-run");
    assert_eq!(rehearsal.column("action"), ["created"; 4]);
    assert_eq!(rehearsal.json()["dryRun"], true);
    let run = apply("");
    assert_eq!(
        run.column("kind"),
        ["CustomResourceDefinition", "Namespace", "ConfigMap", "Widget"]
    );
    assert_eq!(run.column("action"), ["created"; 4]);
    assert_eq!(apply("").column("action"), ["unchanged"; 4]);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn one_failure_does_not_stop_the_rest() {
    let ns = Namespace::new("apply").await;
    let sandbox = Sandbox::in_cluster(&ns);
    let misspelt = with(&secret("hunter2"), "/typo", "x");
    let run = sandbox
        .objects("a.json", &[misspelt, stateful_set()])
        .run("apply -f a.json")
        .fails("a.json:1: Secret");
    run.warns("typo").prints("2 objects: 1 failed, 1 created").never_says("hunter2");
    assert!(ns.find(&stateful_set()).await.is_some());
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn replacing_needs_the_flag_and_keeps_the_pods() {
    let ns = Namespace::new("apply").await;
    let sandbox = Sandbox::in_cluster(&ns);
    sandbox.objects("a.json", [&stateful_set()]).run("apply -f a.json").exits(0);
    let pods = ns.uids("Pod", 3).await;

    sandbox.objects("a.json", [&with(&stateful_set(), "/spec/serviceName", "other")]);
    sandbox.run("apply -f a.json").fails("--allow-replace").prints("spec.serviceName");
    sandbox
        .run("apply -f a.json --allow-replace --dry-run=server")
        .exits(0)
        .prints("nothing was written");
    assert_eq!(ns.get(&stateful_set()).await["spec"]["serviceName"], "pg");
    sandbox.run("apply -f a.json --allow-replace").exits(0).prints("replaced");
    assert_eq!(ns.get(&stateful_set()).await["spec"]["serviceName"], "other");
    assert_eq!(ns.uids("Pod", 3).await, pods);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn previous_removes_what_another_manager_wrote() {
    let ns = Namespace::new("apply").await;
    let old = with(&config_map("a", "1"), "/data/old", "2");
    ns.create(&with(&old, "/data/foreign", "3")).await;
    let sandbox = Sandbox::in_cluster(&ns);
    sandbox.objects("old.json", [&old]).objects("a.json", [&config_map("a", "1")]);
    sandbox.run("apply -f a.json --previous old.json").exits(0).prints("patched");
    assert_eq!(ns.get(&old).await["data"], json!({"key": "1", "foreign": "3"}));
}
