//! Kinds that only the cluster can describe.

use futures::future::join_all;
use kube::api::DynamicObject;
use permadiff_kube::{Action, FailureKind, Syncer};
use permadiff_testkit::{Audit, Counts, Namespace};
use serde_json::{Value, json};

use crate::fixtures::*;

fn group(ns: &Namespace) -> String {
    format!("{}.example.com", ns.name())
}

/// Its plural cannot be guessed, and only its schema says that the order of `zones` is free.
fn crd(ns: &Namespace, scope: &str) -> Value {
    let spec = json!({"type": "object", "properties": {
        "size": {"type": "integer"},
        "mode": {"type": "string", "default": "async"},
        "zones": {"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"},
    }});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("quora.{}", group(ns))},
        "spec": {
            "group": group(ns), "scope": scope, "names": {"kind": "Quorum", "plural": "quora"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

fn quorum(ns: &Namespace, spec: Value) -> Value {
    json!({"apiVersion": format!("{}/v1", group(ns)), "kind": "Quorum", "metadata": {"name": "main"}, "spec": spec})
}

fn crd_reads(audit: &Audit) -> Vec<u16> {
    let requests = audit.requests().into_iter();
    requests
        .filter(|request| request.resource == "customresourcedefinitions")
        .map(|request| request.status)
        .collect()
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_schema_is_fetched_once_and_used() {
    let ns = Namespace::new("crd").await;
    ns.install_crd(&crd(&ns, "Namespaced")).await;
    let dynamic = |spec| serde_json::from_value::<DynamicObject>(quorum(&ns, spec)).unwrap();
    let mut cached = operator(&ns)
        .sync(&dynamic(json!({"zones": ["a", "b"]})))
        .await
        .unwrap()
        .into_object()
        .unwrap();

    let (syncer, audit, reordered) =
        (operator(&ns), ns.audit(), dynamic(json!({"zones": ["b", "a"]})));
    for synced in join_all((0..5).map(|_| syncer.sync(&reordered).into_future())).await {
        assert_eq!(synced.unwrap().action(), Action::Unchanged);
    }
    assert_eq!(crd_reads(&audit), [200]);

    cached.types = None;
    let audit = ns.audit();
    assert_eq!(
        syncer.clone().sync(&reordered).live(Some(&cached)).await.unwrap().action(),
        Action::Unchanged
    );
    assert_eq!(audit.counts(), Counts::default());
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn without_the_right_to_read_the_schema_it_still_converges() {
    let ns = Namespace::new("crd-forbidden").await;
    ns.install_crd(&crd(&ns, "Namespaced")).await;
    let user = ns.user(json!([{"apiGroups": [group(&ns)], "resources": ["quora"], "verbs": ["get", "create", "patch"]}])).await;
    let (syncer, audit) = (Syncer::new(user.client(), OWNER), ns.audit());

    for (spec, stored) in [
        (json!({"size": 3, "mode": "sync"}), json!({"size": 3, "mode": "sync"})),
        (json!({"size": 5}), json!({"size": 5, "mode": "async"})),
        (json!({"size": 0}), json!({"size": 0, "mode": "async"})),
        (json!({}), json!({"mode": "async"})),
    ] {
        let desired = quorum(&ns, spec);
        assert_eq!(syncer.sync(&desired).await.unwrap().into_object().unwrap()["spec"], stored);
        assert_quiet(&ns, &syncer, &desired).await;
    }
    assert_eq!(crd_reads(&audit), [403]);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_kind_can_be_used_as_soon_as_its_crd_is_synced() {
    let ns = Namespace::new("crd-new").await;
    let (syncer, mut desired) = (operator(&ns), quorum(&ns, json!({"size": 3})));
    desired["metadata"]["namespace"] = json!("ignored");
    let error = syncer.sync(&desired).await.unwrap_err();
    assert!(error.is_unknown_kind() && error.kind() == FailureKind::NotFound, "{error}");

    syncer.sync(&crd(&ns, "Cluster")).await.unwrap();
    let stored = syncer.sync(&desired).await.unwrap().into_object().unwrap();
    assert_eq!((&stored["spec"]["size"], stored["metadata"].get("namespace")), (&json!(3), None));
    assert_quiet(&ns, &syncer, &crd(&ns, "Cluster")).await;
    assert_quiet(&ns, &syncer, &desired).await;
}
