//! Other tests assert that counts stay at zero, so these show that the counters can move.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, ObjectMeta, PostParams};
use permadiff_testkit::{Counts, Namespace, Webhook};
use serde_json::{Value, json};

fn workload(kind: &str) -> Value {
    let labels = json!({"app": kind});
    let resources = json!({"requests": {"cpu": "100m", "memory": "1Gi"}});
    json!({
        "apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "db"},
        "spec": {"selector": {"matchLabels": labels}, "template": {
            "metadata": {"labels": labels},
            "spec": {"containers": [{"name": "db", "image": "db:1", "resources": resources}]},
        }},
    })
}

fn container_patch(container: Value) -> Value {
    json!({"spec": {"template": {"spec": {"containers": [container]}}}})
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn audits_count_only_the_code_under_test() {
    let (ns, other) = (Namespace::new("audit").await, Namespace::new("audit").await);
    let (audit, other_audit) = (ns.audit(), other.audit());
    ns.revision(&ns.create(&workload("Deployment")).await).await;

    let api = Api::<ConfigMap>::default_namespaced(ns.client());
    let map = ConfigMap {
        metadata: ObjectMeta { name: Some("a".into()), ..Default::default() },
        ..Default::default()
    };
    api.create(&PostParams { dry_run: true, field_manager: None }, &map).await.unwrap();
    api.create(&PostParams::default(), &map).await.unwrap();
    api.get("a").await.unwrap();
    ns.client().apiserver_version().await.unwrap();

    assert_eq!(audit.counts(), Counts { reads: 2, dry_runs: 1, writes: 1 });
    assert_eq!(other_audit.counts(), Counts::default());
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn revisions_count_every_restart() {
    let ns = Namespace::new("revisions").await;
    for kind in ["Deployment", "StatefulSet"] {
        let object = ns.create(&workload(kind)).await;
        assert_eq!(ns.revision(&object).await, 1);
        for (image, revision) in [("db:2", 2), ("db:1", 3)] {
            ns.edit_as("editor", &object, container_patch(json!({"name": "db", "image": image})))
                .await;
            assert_eq!(ns.revision(&object).await, revision, "{kind}");
        }
    }
    let respelled = json!({"name": "db", "resources": {"requests": {"memory": "1073741824"}}});
    ns.edit_as("editor", &workload("StatefulSet"), container_patch(respelled)).await;
    assert_eq!(ns.revision(&workload("StatefulSet")).await, 4);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn webhooks_act_in_one_namespace_until_removed() {
    let (ns, other) = (Namespace::new("webhook").await, Namespace::new("webhook").await);
    let requests = |object: Value| {
        object["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"].clone()
    };
    let autopilot = ns.webhook(Webhook::autopilot()).await;

    let adjusted = json!({"cpu": "250m", "memory": "1Gi", "ephemeral-storage": "1Gi"});
    assert_eq!(requests(ns.create(&workload("StatefulSet")).await), adjusted);
    assert_eq!(requests(other.create(&workload("StatefulSet")).await)["cpu"], "100m");
    autopilot.remove().await;
    assert_eq!(requests(ns.create(&workload("Deployment")).await)["cpu"], "100m");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn users_have_only_their_rights() {
    let ns = Namespace::new("user").await;
    let user =
        ns.user(json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}])).await;
    let api = Api::<ConfigMap>::default_namespaced(user.client());

    api.list(&Default::default()).await.unwrap();
    assert!(matches!(api.get("a").await, Err(kube::Error::Api(status)) if status.code == 403));
}
