//! Findings come in order of harm, and a person sees the no-ops as one.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, config_map, with};
use crate::stage::{env, text, workload};
use crate::watch::ORDERS;
use crate::watcher::findings;

/// By name, 12 no-ops come first, then a shuffled ConfigMap, and last a workload that rolls.
fn audit_log() -> String {
    let event = |minute: usize, version: usize, object: Value| {
        let (group, _) = text(&object["apiVersion"]).rsplit_once('/').unwrap_or_default();
        let resource = format!("{}s", text(&object["kind"]).to_lowercase());
        let event = json!({
            "verb": "update", "userAgent": "operator", "stageTimestamp": format!("2026-03-01T10:0{minute}:00Z"),
            "objectRef": {"apiGroup": group, "apiVersion": "v1", "resource": resource, "namespace": "shop", "name": object["metadata"]["name"]},
            "requestObject": object, "responseObject": with(&object, "/metadata/resourceVersion", version.to_string()),
        });
        format!("{event}\n")
    };
    let mut log = String::new();
    for (minute, order) in ORDERS.into_iter().enumerate() {
        log.extend((10..22).map(|n| event(minute, 1, config_map(&format!("idle-{n}"), "1"))));
        log += &event(minute, minute, config_map("peers", order));
        log += &event(minute, minute, workload("Deployment", "web", env(&order.replace(',', ""))));
    }
    log
}

#[test]
fn restarts_come_first_and_no_ops_last() {
    let found = findings(&Sandbox::new().pipe("explain -o json", &audit_log()).exits(1).stdout);
    let names: Vec<_> = found.iter().map(|finding| text(&finding["name"])).collect();
    assert_eq!((&names[..3], names.len()), (&["web", "peers", "idle-10"][..], 14));
}

#[test]
fn no_ops_are_folded_unless_all_is_asked_for() {
    let explain =
        |flags: &str| Sandbox::new().pipe(&format!("explain {flags}"), &audit_log()).exits(1);
    explain("")
        .prints("loop 12 objects: no-op")
        .prints("  ConfigMap shop/idle-10: 3 cycles, about every 1m, by operator\n")
        .prints("There are 2 more.");
    explain("-o markdown").prints("## 12 objects are in an update loop").never_says("idle-21");
    explain("-v").prints("loop ConfigMap shop/idle-21: no-op").never_says("12 objects");
}
