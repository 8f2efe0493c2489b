//! Custom resources that own workloads or pods are followed without being named.

use permadiff_testkit::eventually;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, widget, with};
use crate::stage::{OPERATOR, Stage, workload};
use crate::watcher::{Watcher, gist, gists};

/// Creates the Widget `gear`, and returns its group and `object` as one that it owns.
async fn owned(stage: &Stage, object: &Value) -> (String, Value) {
    let group = stage.install_widgets().await;
    let gear = stage.create(&widget(&group, "gear", ["a", "b"])).await;
    let reference = json!({"apiVersion": gear["apiVersion"], "kind": "Widget", "name": "gear",
        "uid": gear["metadata"]["uid"], "controller": true});
    (group, with(object, "/metadata/ownerReferences", [reference]))
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn an_owner_is_watched_from_the_start_or_from_when_it_shows() {
    let stage = Stage::new("owner").await;
    let early = stage.watch("").await;
    let (group, web) = owned(&stage, &workload("Deployment", "web", json!({}))).await;
    stage.create(&web).await;
    for watcher in [early, stage.watch("").await] {
        let finding = eventually("watch finds a loop", async || {
            for tags in [["a", "b"], ["b", "a"]] {
                stage.ns.apply_as(OPERATOR, &widget(&group, "gear", tags)).await;
            }
            watcher.findings().pop()
        });
        assert_eq!(gist(&finding.await), "gear: reorder at spec.tags");
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn pods_that_it_replaces_are_found_even_without_the_right_to_read_it() {
    let stage = Stage::new("owned-pods").await;
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "gear-1"},
        "spec": {"containers": [{"name": "app", "image": "app:1"}]}});
    let (group, pod) = owned(&stage, &pod).await;
    stage.create(&pod).await;
    let groups = ["", "apps", "batch", "networking.k8s.io", "policy", "autoscaling"];
    let rule = json!({"apiGroups": groups, "resources": ["*"], "verbs": ["list", "watch"]});
    let user = stage.ns.user(json!([rule])).await;

    let sandbox = Sandbox::new().env("KUBECONFIG", user.kubeconfig().to_str().unwrap());
    let run = sandbox.run("watch --for 1ms").exits(0);
    run.prints(&format!("Owner not watched: widgets.{group}: not allowed"));

    let watchers = [stage.watch("").await, Watcher::start(user.kubeconfig(), "-o json").await];
    for _ in 0..2 {
        stage.ns.delete(&pod).await;
        eventually("it is gone", async || stage.ns.find(&pod).await.is_none().then_some(())).await;
        stage.create(&pod).await;
    }
    for watcher in watchers {
        assert_eq!(gist(&watcher.finds("gear").await), "gear: recreate");
    }
    let found = eventually("the log has the loop", async || stage.explain().pop()).await;
    assert_eq!(gists(&[found]), ["gear: recreate"]);
}
