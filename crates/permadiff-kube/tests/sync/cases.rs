//! Every recorded `update` and `roll` case converges in one sync.

use std::panic::AssertUnwindSafe;
use std::path::Path;

use futures::FutureExt;
use permadiff::{Comparer, Rules, Verdict};
use permadiff_kube::Syncer;
use permadiff_testkit::{Namespace, Webhook};
use serde_json::{Value, json};

use crate::fixtures::{OWNER, assert_quiet, remove_field};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../permadiff-cli/tests/cases");

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn converge_in_one_sync() {
    let mut replays = Vec::new();
    for folder in std::fs::read_dir(CASES)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
    {
        let case = parse(&std::fs::read_to_string(folder.join("case.yaml")).unwrap());
        if case["verdict"] == "update" || case["verdict"] == "roll" {
            let name = folder.file_name().unwrap().to_owned();
            replays.push((
                name,
                AssertUnwindSafe(replay(&folder, &case["verdict"])).catch_unwind().await,
            ));
        }
    }
    assert!(replays.len() >= 25, "only {} cases", replays.len());
    let failed: Vec<_> =
        replays.iter().filter(|(_, result)| result.is_err()).map(|(name, _)| name).collect();
    assert!(failed.is_empty(), "{failed:?}");
}

async fn replay(folder: &Path, verdict: &Value) {
    // Some cases' rules match their namespace by these first letters.
    let ns = Namespace::new("demo").await;
    let group = format!("{}.example.com", ns.name());
    let text = |file: &str| std::fs::read_to_string(folder.join(file)).ok();
    let custom = text("live.yaml").is_some_and(|live| live.contains("apiVersion: example.com/"));
    let text = |file: &str| {
        text(file).map(|text| if custom { text.replace("example.com", &group) } else { text })
    };
    let object = |file: &str| text(file).map(|text| parse(&text));

    let (live, mut desired) =
        (object("live.yaml").expect("live.yaml"), object("desired.yaml").expect("desired.yaml"));
    desired["metadata"]["namespace"] = ns.name().into();
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| live[key].as_str().expect("a type"));
    if permadiff::is_namespaced(api_version, kind).is_none() {
        let group = permadiff::object::group(api_version);
        let crd = object("crd.yaml").unwrap_or_else(|| schemaless_crd(group, &live));
        if ns.find(&crd).await.is_none() {
            ns.install_crd(&crd).await;
        }
    }
    restore(&ns, &live).await;
    if !live["metadata"]["annotations"]["autopilot.gke.io/resource-adjustment"].is_null() {
        ns.webhook(Webhook::autopilot()).await;
    }
    let rules = text("rules.yaml").map(|text| Rules::parse(&text, "rules.yaml").expect("rules"));
    let comparer = Comparer::new().field_manager(OWNER).rules(rules.unwrap_or_default());
    let operator = || Syncer::with_comparer(ns.client(), comparer.clone());

    let audit = ns.audit();
    let synced = operator().sync(&desired).await.expect("a sync");
    assert_eq!(json!(synced.report().verdict()), *verdict, "{synced:?}");
    assert_eq!(audit.accepted_writes(), 1, "{synced:?}");

    assert_quiet(&ns, &operator(), &desired).await;
    let report =
        operator().fetch(&desired).await.and_then(|found| found.compare()).expect("a comparison");
    assert_eq!(report.verdict(), Verdict::InSync, "{report}");
}

/// Stores a recorded object as it was, with its field ownership.
async fn restore(ns: &Namespace, recorded: &Value) {
    let mut object = recorded.clone();
    for field in ["resourceVersion", "uid", "managedFields"] {
        remove_field(&mut object["metadata"], field);
    }
    if object["kind"] == "Service" {
        remove_field(&mut object["spec"], "clusterIP");
        remove_field(&mut object["spec"], "clusterIPs");
    }
    ns.create(&object).await;
    ns.merge_as(
        OWNER,
        &object,
        json!({"metadata": {"managedFields": recorded["metadata"]["managedFields"]}}),
    )
    .await;
    if object["apiVersion"] == "apps/v1" {
        ns.revision(&object).await;
    }
}

fn schemaless_crd(group: &str, object: &Value) -> Value {
    let plural = format!("{}s", object["kind"].as_str().expect("a kind").to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": object["kind"], "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

fn parse(text: &str) -> Value {
    permadiff::yaml::parse(text).expect("YAML").remove(0).into_value()
}
