//! Says in a few words what a verdict means for this object.

use std::borrow::Cow;

use serde_json::Value;

use super::Verdict;

/// What a new pod template does to a workload's pods.
pub(super) fn of_roll(desired: &Value, live: &Value) -> String {
    let setting =
        |pointer| desired.pointer(pointer).filter(|v| !v.is_null()).or(live.pointer(pointer));
    let count = |pointer| live.pointer(pointer).and_then(Value::as_u64);
    if setting("/spec/updateStrategy/type").is_some_and(|strategy| strategy == "OnDelete") {
        return "pods are outdated until deleted".to_owned();
    }
    if setting("/spec/paused").is_some_and(|paused| paused == true) {
        return "pods are outdated until the rollout is resumed".to_owned();
    }
    let held_back = setting("/spec/updateStrategy/rollingUpdate/partition").and_then(Value::as_u64);
    let staying = setting("/spec/replicas").and_then(Value::as_u64).unwrap_or(u64::MAX);
    let running = count("/spec/replicas").or(count("/status/currentNumberScheduled"));
    match running.map(|pods| pods.min(staying).saturating_sub(held_back.unwrap_or(0))) {
        None => "restarts its pods".to_owned(),
        Some(0) => "changes the pod template; there is no pod to restart".to_owned(),
        Some(1) => "restarts 1 pod".to_owned(),
        Some(pods) => format!("restarts {pods} pods"),
    }
}

/// `roll` holds the words for a changed template, if it changed.
pub(super) fn of(verdict: Verdict, roll: Option<String>) -> Cow<'static, str> {
    const REPLACE: &str = "an update cannot do this; the object must be deleted and created again";
    match (verdict, roll) {
        (Verdict::InSync, _) => "nothing to write".into(),
        (Verdict::Create, _) => "there is no live object".into(),
        (Verdict::Replace, Some(roll)) => format!("{REPLACE}; {roll}").into(),
        (Verdict::Replace, None) => REPLACE.into(),
        (_, Some(roll)) => roll.into(),
        (_, None) => "no pod restarts".into(),
    }
}
