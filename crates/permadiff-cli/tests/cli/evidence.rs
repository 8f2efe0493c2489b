//! Evidence that has gone stale, on a real control plane.

use permadiff_testkit::{Namespace, Webhook};
use serde_json::{Value, json};

use crate::support::*;

fn settings(data: Value) -> Value {
    with(&config_map("settings", ""), "/data", data)
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn an_upgrade_that_a_webhook_held_back_lands_once_the_webhook_is_gone() {
    let ns = Namespace::new("held").await;
    let sandbox = Sandbox::in_cluster(&ns);
    sandbox.on(&stateful_set(), "apply").exits(0);
    let upgrade = with(&stateful_set(), IMAGE, "pg:17");
    let pin = Webhook::new(|set| *set.pointer_mut(IMAGE).unwrap() = "pg:16".into());
    let webhook = ns.webhook(pin).await;
    sandbox.on(&upgrade, "apply").exits(0).prints("absorbed");
    sandbox.on(&upgrade, "apply").exits(0).prints("unchanged");
    sandbox.on(&upgrade, "diff --server").exits(0);
    webhook.remove().await;

    sandbox.on(&upgrade, "diff").exits(0).prints("admission was not asked again");
    sandbox.on(&upgrade, "diff --server").exits(1).prints("restarts 3 pods");
    sandbox.on(&upgrade, "apply").exits(0);
    assert_eq!(ns.get(&upgrade).await.pointer(IMAGE).unwrap(), "pg:17");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn asking_again_does_not_undo_a_webhook_that_acts_on_create_alone() {
    let ns = Namespace::new("held").await;
    let _webhook = ns.webhook(Webhook::rounding().on_create_only()).await;
    let sandbox = Sandbox::in_cluster(&ns);
    sandbox.on(&stateful_set(), "apply").exits(0);
    sandbox.on(&stateful_set(), "apply").exits(0).prints("unchanged");
    sandbox.on(&with(&stateful_set(), "/spec/replicas", 4), "apply").prints("no pod restarts");
    assert_eq!(ns.revision(&stateful_set()).await, 1);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn one_past_apply_hides_no_removal_of_what_another_tool_deployed() {
    let ns = Namespace::new("tools").await;
    let sandbox = Sandbox::in_cluster(&ns);
    let (before, after) = (settings(json!({"a": "1", "debug": "on"})), settings(json!({"a": "1"})));
    sandbox.objects("before.json", [&before]);
    for (kubectl, flags) in [
        ("apply", ""),
        ("apply --server-side --field-manager permadiff", ""),
        ("replace --field-manager permadiff", ""),
        ("apply --server-side --field-manager helm", "--previous before.json"),
    ] {
        sandbox.on(&after, "apply").exits(0);
        let mut deployed = before.clone();
        deployed["metadata"]["annotations"] =
            ns.get(&after).await["metadata"]["annotations"].clone();
        let file = if kubectl.starts_with("replace") { "deployed.json" } else { "before.json" };
        sandbox
            .objects("deployed.json", [&deployed])
            .kubectl(&format!("{kubectl} -f {file}"))
            .exits(0);
        sandbox.on(&after, &format!("diff {flags}")).exits(1).prints("data.debug");
        sandbox.on(&after, &format!("apply {flags}")).exits(0);
        assert_eq!(ns.get(&after).await["data"], after["data"], "{kubectl}");
        ns.delete(&after).await;
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_server_diff_sees_the_removals_that_a_plain_diff_sees() {
    let ns = Namespace::new("tools").await;
    let sandbox = Sandbox::in_cluster(&ns);
    let (before, after) = (settings(json!({"a": "1", "debug": "on"})), settings(json!({"a": "1"})));
    sandbox.objects("before.json", [&before]);
    for kubectl in ["apply --server-side", "create", "create --field-manager helm"] {
        sandbox.kubectl(&format!("{kubectl} -f before.json")).exits(0);
        for diff in ["diff", "diff --server", "diff --server --previous before.json"] {
            sandbox.on(&after, diff).exits(1).prints("data.debug");
        }
        ns.delete(&after).await;
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_crd_that_gains_list_keys_loses_no_other_managers_item() {
    let ns = Namespace::new("schema").await;
    let (sandbox, group) = (Sandbox::in_cluster(&ns), format!("{}.example.com", ns.name()));
    let fields =
        json!({"name": {"type": "string"}, "protocol": {"type": "string", "default": "TCP"}});
    let mut peers = json!({"type": "array", "items": {"type": "object", "required": ["name"], "properties": fields}});
    let crd = |peers: &Value| {
        let pointer = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/peers";
        with(&widget_crd(&group), pointer, peers.clone())
    };
    let (ours, theirs) =
        (json!({"name": "ours", "protocol": "TCP"}), json!({"name": "theirs", "protocol": "UDP"}));
    let desired = with(&widget(&group, "w", ["a", "b"]), "/spec/peers", json!([ours]));

    ns.install_crd(&crd(&peers)).await;
    sandbox.on(&desired, "apply").exits(0);
    ns.merge_as("mesh", &desired, json!({"spec": {"peers": [ours, theirs]}})).await;
    peers["x-kubernetes-list-type"] = "map".into();
    peers["x-kubernetes-list-map-keys"] = json!(["name"]);
    ns.apply_as("owner", &crd(&peers)).await;
    sandbox.on(&desired, "apply").exits(0).prints("another schema");
    assert_eq!(ns.get(&desired).await["spec"]["peers"], json!([ours, theirs]));
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn an_ignored_manager_overrules_only_what_it_changed_and_the_report_says_so() {
    const CPU: &str = "/spec/template/spec/containers/0/resources/requests/cpu";
    let ns = Namespace::new("tuner").await;
    let sandbox = Sandbox::in_cluster(&ns);
    sandbox.on(&stateful_set(), "apply").exits(0);
    ns.apply_as("tuner", &with(&stateful_set(), CPU, "300m")).await;
    sandbox.write(
        ".permadiff.yaml",
        "{apiVersion: permadiff/v1, kind: Rules, rules: [{ignoreManagers: [tuner]}]}",
    );
    sandbox.on(&with(&stateful_set(), IMAGE, "pg:17"), "diff").exits(1).prints("pg:17");
    sandbox.on(&with(&stateful_set(), CPU, "2"), "diff").exits(0).prints("requests.cpu (tuner)");
}
