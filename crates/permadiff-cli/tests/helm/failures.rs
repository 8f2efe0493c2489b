//! Upgrades that fail, and what Helm does all the same.

use serde_json::json;

use crate::sandbox::{config_map, with};
use crate::stage::{RELEASE, Stage, deployment};

with_each_helm!(an_immutable_field, a_failed_create, an_edit_by_hand, with_read_rights_only);

async fn an_immutable_field(mut stage: Stage) {
    let web = deployment("web");
    stage.set(json!({"extra": {"web": web, "old": config_map("old", "1")}})).install();
    let web = with(&web, crate::sandbox::IMAGE, "app:2");
    stage
        .set(json!({"storage": "2Gi", "image": "postgres:18", "extra": {"web": web, "old": null}}));
    stage.preview("--fail-on create").exits(1);
    (stage.upgrade("").await.exits(1))
        .prints("The upgrade will fail at StatefulSet pg: an update cannot change spec.volumeClaimTemplates.")
        .prints("--cascade=orphan` first")
        .prints("Restarts 1 pod all the same: web (1).")
        .prints("If it did not fail, it would also delete ConfigMap old.");
    // Helm now starts from the first revision, which still has the ConfigMap.
    stage.set(json!({"storage": null})).upgrade("").await.prints("Deletes ConfigMap old.");
}

async fn a_failed_create(mut stage: Stage) {
    stage.install();
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "no-ports"}, "spec": {}});
    stage.set(json!({"image": "postgres:18", "extra": {"service": service}}));
    (stage.upgrade("").await)
        .prints("The upgrade will fail at Service no-ports: ")
        .prints("If it did not fail, it would also roll StatefulSet pg.");

    // Helm 3 lets the server drop a misspelt field, and Helm 4 has it refused.
    let misspelt = with(&config_map("misspelt", "1"), "/dta", "1");
    let run =
        stage.set(json!({"extra": {"service": null, "misspelt": misspelt}})).upgrade("").await;
    assert!(if stage.is_helm_4() { &run.stdout } else { &run.stderr }.contains("dta"), "{run:?}");

    // Here only the dry run lacks the namespace.
    let name = format!("{}-new", stage.ns.name());
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let inside = with(&config_map("inside", "1"), "/metadata/namespace", name);
    stage.set(json!({"extra": {"misspelt": null, "namespace": namespace, "inside": inside}}));
    stage.upgrade("").await.prints("need something that this upgrade writes first");
}

async fn an_edit_by_hand(stage: Stage) {
    stage.install();
    let edit = "set image statefulset/pg postgres=postgres:fix";
    stage.sandbox.kubectl(edit).exits(0);
    stage.preview("").prints("(set by kubectl-set)");
    let run = stage.upgrade("").await.exits(1);
    if stage.is_helm_4() {
        run.prints("a field conflict, because kubectl-set has set").prints("--force-conflicts");
        stage.upgrade("--force-conflicts").await.prints("Restarts 2 pods");
    } else {
        run.prints("Restarts 2 pods");
        stage.sandbox.kubectl("rollout restart statefulset/pg").exits(0);
        stage.upgrade("--force").await.prints("Restarts 2 pods");
    }

    let data = json!({"postgresql.conf": "port = 1"});
    let edited = with(&config_map("pg-conf", ""), "/data", data);
    let applied = stage.sandbox.on(&edited, "apply").exits(0);
    assert_eq!(applied.stderr.contains("will fail with a field conflict"), stage.is_helm_4());
    assert_eq!(stage.upgrade("").await.stdout.contains("permadiff has set"), stage.is_helm_4());
}

async fn with_read_rights_only(mut stage: Stage) {
    stage.install();
    let rules = json!([{"apiGroups": ["", "apps"], "resources": ["*"], "verbs": ["get", "list"]}]);
    let reader = format!("--kube-as-user {}", stage.ns.user(rules).await.name());
    stage
        .set(json!({"image": "postgres:18"}))
        .preview(&reader)
        .exits(1)
        .prints("Restarts 2 pods: pg (2).")
        .prints("because a dry run needs the right to write");
    stage.set(json!({"storage": "2Gi"})).preview(&reader).prints("will fail at StatefulSet pg");
    stage.sandbox.kubectl("scale statefulset/pg --replicas 1").exits(0);
    let run = stage.set(json!({"storage": null})).preview(&reader);
    assert_eq!(run.stdout.contains("has set spec.replicas"), stage.is_helm_4(), "{run:?}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a cluster: run scripts/test"]
async fn helm_4_takes_over_a_release_of_helm_3() {
    let mut stage = Stage::new("helm").await;
    stage.helm(&format!("install {RELEASE} --server-side=false")).exits(0);
    stage.sandbox.kubectl("scale statefulset/pg --replicas 1").exits(0);
    stage.set(json!({"image": "postgres:18"})).upgrade("").await.prints("Restarts 1 pod");
    let run = stage.set(json!({"image": "postgres:19"})).upgrade("--server-side=true").await;
    run.prints("Restarts 2 pods").prints("the result is an estimate");
}
