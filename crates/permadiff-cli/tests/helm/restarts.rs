//! Upgrades that succeed.

use permadiff_testkit::Webhook;
use serde_json::{Value, json};

use crate::sandbox::{config_map, widget, widget_crd, with};
use crate::stage::{Stage, deployment};

with_each_helm!(
    the_chart_renders_as_in_the_upgrade,
    order_and_spelling_restart_pods,
    removals_reach_into_lists_and_choices,
    deletions_hooks_and_other_namespaces,
    custom_resources_and_admission,
);

async fn the_chart_renders_as_in_the_upgrade(mut stage: Stage) {
    stage.preview("--install").exits(1).prints("Creates Secret pg-login, ConfigMap pg-conf");
    stage.install();
    stage.upgrade("").await.exits(0).prints("Restarts no pods.\nDeletes nothing. 3 objects stay");
    stage.set(json!({"chartLabel": "pg-1.0.1"})).upgrade("").await.exits(1).prints(
        "Restarts 2 pods: pg (2). Only cause: the label helm.sh/chart.\n\
         Deletes nothing. 1 more object changes only that label.\n",
    );

    stage
        .ns
        .create(&with(
            &deployment("client"),
            ENV_FROM,
            json!([{"secretRef": {"name": "pg-login"}}]),
        ))
        .await;
    let run = stage.set(json!({"password": "second-Pa55word"})).upgrade("").await;
    run.prints("pg and client use Secret pg-login, which changes, and will not restart.");

    stage.set(json!({"maxWalSize": "8GB", "password": "third-Pa55word"}));
    (stage.preview("").never_says("Pa55word").never_says("checksum/config"))
        .prints("pg restarts because ConfigMap pg-conf changes.");
    stage.set(json!({"stampRevision": true})).upgrade("").await;
    stage.upgrade("").await.prints("pg restarts because the annotation release changes.");
}

const ENV_FROM: &str = "/spec/template/spec/containers/0/envFrom";

async fn order_and_spelling_restart_pods(mut stage: Stage) {
    let web = deployment("web");
    stage.set(json!({"extra": {"web": web}})).install();
    let run = stage.set(json!({"env": ["B", "A"]})).upgrade("").await;
    run.exits(1).prints("Restarts 2 pods: pg (2). Only cause: the order of env.");

    let bytes = "1073741824";
    let web = with(&web, "/spec/template/spec/containers/0/resources/limits/memory", bytes);
    let run = stage.set(json!({"memory": bytes, "extra": {"web": web}})).upgrade("").await;
    run.exits(1).prints("Restarts 2 pods: pg (2). Only cause: the spelling of limits.memory.");

    let with_empty = with(&web, "/spec/template/spec/containers/0/securityContext", json!({}));
    for step in [with_empty, web] {
        stage
            .set(json!({"extra": {"web": step}}))
            .upgrade("")
            .await
            .prints("Restarts 1 pod: web (1).");
    }
}

async fn removals_reach_into_lists_and_choices(mut stage: Stage) {
    let mut web = deployment("web");
    let pod = &mut web["spec"]["template"]["spec"];
    pod["volumes"] = json!([{"name": "cache", "emptyDir": {}}]);
    pod["containers"][0]["ports"] =
        json!([{"containerPort": 53, "protocol": "TCP"}, {"containerPort": 53, "protocol": "UDP"}]);
    stage.set(json!({"extra": {"web": web}})).install();
    stage.sandbox.kubectl("rollout restart deployment/web").exits(0);
    stage.upgrade("").await.exits(0);

    web["spec"]["template"]["spec"]["volumes"] =
        json!([{"name": "cache", "hostPath": {"path": "/c"}}]);
    let run = stage.set(json!({"env": ["B"], "extra": {"web": web}})).upgrade("").await;
    run.prints("pg restarts because the variable A changes.")
        .prints("web restarts because the volume cache changes.");
    // Server-side apply trips over the defaulted `rollingUpdate`. Either way, the preview agrees.
    let recreating = json!({"extra": {"web": {"spec": {"strategy": {"type": "Recreate"}}}}});
    stage.set(recreating).upgrade("").await.exits(1);
}

async fn deletions_hooks_and_other_namespaces(mut stage: Stage) {
    let annotated = |name, key: &str, value: &str| {
        with(&config_map(name, "1"), "/metadata/annotations", json!({key: value}))
    };
    let elsewhere = permadiff_testkit::Namespace::new("elsewhere").await;
    let far = with(&config_map("far", "1"), "/metadata/namespace", elsewhere.name());
    stage
        .set(json!({"extra": {
            "web": deployment("web"), "gone": config_map("gone", "1"), "far": far,
            "kept": annotated("kept", "helm.sh/resource-policy", "keep"),
            "hook": annotated("upgrade-hook", "helm.sh/hook", "pre-install,post-upgrade"),
            "test": annotated("test-hook", "helm.sh/hook", "test"),
        }}))
        .install();
    stage.ns.delete(&config_map("gone", "1")).await;

    let far = json!({"data": {"key": "2"}});
    stage.set(json!({"extra": {"web": null, "gone": null, "kept": null, "far": far}}));
    stage.preview("--no-hooks --fail-on roll,replace").exits(0).never_says("hook");
    let ns = stage.ns.name();
    (stage.upgrade("").await.exits(1))
        .prints(&format!("Deletes Deployment {ns}/web (deletes 1 pod).\n"))
        .prints("Runs 1 hook: ConfigMap upgrade-hook (post-upgrade).")
        .prints(&format!("No longer renders ConfigMap {ns}/kept, which Helm leaves"))
        .prints(&format!(
            "Reaches outside the namespace {ns}: ConfigMap {}/far.",
            elsewhere.name()
        ));
}

async fn custom_resources_and_admission(mut stage: Stage) {
    let group = format!("{}.example.com", stage.ns.name());
    stage.ns.install_crd(&widget_crd(&group)).await;
    let _rounding = stage
        .ns
        .webhook(Webhook::new(|object: &mut Value| {
            if let Some(memory) =
                object.pointer_mut("/spec/template/spec/containers/0/resources/limits/memory")
            {
                *memory = "2Gi".into();
            }
        }))
        .await;
    stage.set(json!({"extra": {"widget": widget(&group, "w", ["a", "b"])}})).install();
    stage.set(json!({"memory": "1500Mi"})).upgrade("").await.exits(0);
    let run = stage.set(json!({"extra": {"widget": {"spec": {"tags": ["c"]}}}})).upgrade("").await;
    run.exits(1).prints("May restart or stop pods through Widget w").never_says("Restarts no");
}
