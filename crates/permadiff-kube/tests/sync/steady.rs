//! A repeated sync is answered from memory, but only while all that it is given stays the same.

use k8s_openapi::api::core::v1::ConfigMap;
use permadiff_kube::Action;
use permadiff_testkit::{Counts, Namespace};
use serde_json::{Value, json};

use crate::fixtures::*;

fn typed(object: Value) -> ConfigMap {
    serde_json::from_value(object).expect("a ConfigMap")
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_repeated_sync_gives_the_same_answer_and_misses_no_change() {
    let ns = Namespace::new("steady").await;
    let (syncer, desired) = (operator(&ns), typed(config_map(json!({"size": "1"}))));
    let live = syncer.sync(&desired).await.unwrap().into_object().unwrap();
    let first = syncer.sync(&desired).live(Some(&live)).await.unwrap();

    // Only an answer from memory can overlook an edit of the caller's copy.
    let (audit, tampered) = (ns.audit(), ConfigMap { data: None, ..live.clone() });
    let second = syncer.sync(&desired).live(Some(&tampered)).await.unwrap();
    assert_eq!((second.action(), second.report()), (Action::Unchanged, first.report()));
    assert_eq!(second.into_object().as_ref(), Some(&live));
    assert_eq!(audit.counts(), Counts::default());

    let renamed = syncer.sync(&desired).live(Some(&live)).field_manager("other").await.unwrap();
    assert_eq!(renamed.report().owner(), Some("other"));

    syncer.sync(&desired).live(Some(&live)).await.unwrap();
    let larger = typed(config_map(json!({"size": "2"})));
    let edited = syncer.sync(&larger).live(Some(&live)).field_manager("other").await.unwrap();
    assert_eq!(edited.action(), Action::Patched);

    let live = syncer.sync(&desired).live(edited.object()).await.unwrap();
    assert_eq!(live.action(), Action::Patched);
    syncer.sync(&desired).live(live.object()).await.unwrap();
    assert_eq!(syncer.sync(&larger).live(live.object()).await.unwrap().action(), Action::Patched);
}
