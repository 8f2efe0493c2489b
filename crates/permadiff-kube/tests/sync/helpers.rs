//! Postponed replacements, checksums and autoscalers.

use k8s_openapi::api::apps::v1::StatefulSet;
use kube::api::{Api, Patch, PatchParams};
use permadiff_kube::{Action, FailureKind};
use permadiff_testkit::{Namespace, Webhook};
use serde_json::json;

use crate::fixtures::*;

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_larger_volume_does_not_block_scaling() {
    let ns = namespace_with("write-the-rest", Some(Webhook::rounding())).await;
    let mut desired = stateful_set();
    converge(&ns, &desired).await;
    let storage = "/spec/volumeClaimTemplates/0/spec/resources/requests/storage";
    *desired.pointer_mut(storage).unwrap() = json!("2Gi");
    desired["spec"]["replicas"] = json!(3);

    for (action, writes) in [(Action::Patched, 1), (Action::Postponed, 0)] {
        let audit = ns.audit();
        let synced = operator(&ns).sync(&desired).postpone_replacement(true).await.unwrap();
        assert_eq!((synced.action(), audit.accepted_writes()), (action, writes));
        assert_eq!(synced.postponed().len(), 1, "{synced:?}");
    }
    let live = ns.get(&desired).await;
    assert_eq!(
        (&live["spec"]["replicas"], live.pointer(storage)),
        (&json!(3), Some(&json!("1Gi")))
    );
    assert_eq!(ns.revision(&desired).await, 1);

    let error = operator(&ns).sync(&desired).await.unwrap_err();
    assert!(error.kind() == FailureKind::ReplacementNeeded && !error.kind().is_retryable());
    let synced = operator(&ns).sync(&desired).allow_replace(true).await.unwrap();
    assert_eq!(synced.action(), Action::Replaced);
    assert_quiet(&ns, &operator(&ns), &desired).await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn pods_restart_when_their_files_change_and_only_then() {
    let ns = Namespace::new("checksum").await;
    let (syncer, mut desired) = (operator(&ns), workload("Deployment"));
    for (size, release, revision) in [("1", "a", 1), ("1", "b", 1), ("2", "b", 2)] {
        let mut config = config_map(json!({"size": size}));
        config["metadata"]["labels"] = json!({"release": release});
        let stored = syncer.sync(&config).await.unwrap().into_object().unwrap();
        let checksum = syncer.checksum(&config).unwrap();
        assert_eq!(syncer.checksum(&stored).unwrap(), checksum);
        desired["spec"]["template"]["metadata"]["annotations"] =
            json!({"checksum/config": checksum});
        syncer.sync(&desired).await.unwrap();
        assert_eq!(ns.revision(&desired).await, revision);
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn replicas_go_to_an_autoscaler_and_back() {
    let ns = Namespace::new("autoscaled").await;
    let (syncer, mut desired) = (operator(&ns), stateful_set());
    converge(&ns, &desired).await;
    // The autoscaler has yet to write, so the count is still the operator's to remove.
    remove_field(&mut desired["spec"], "replicas");
    assert_eq!(syncer.sync(&desired).autoscaled(true).await.unwrap().action(), Action::Unchanged);

    let (sets, five) =
        (Api::<StatefulSet>::namespaced(ns.client(), ns.name()), json!({"spec": {"replicas": 5}}));
    sets.patch_scale("db", &PatchParams::default(), &Patch::Merge(five)).await.unwrap();
    desired["spec"]["replicas"] = json!(2);
    container(&mut desired, "postgres")["image"] = json!("registry.example/postgres:18");
    let synced = syncer.sync(&desired).autoscaled(true).await.unwrap();
    assert_eq!(synced.action(), Action::Patched);
    assert_eq!(ns.get(&desired).await["spec"]["replicas"], 5);

    assert_eq!(converge(&ns, &desired).await["spec"]["replicas"], 2);
}
