//! Writing the rest while a replacement waits, and leaving the replica count to an autoscaler.

use permadiff::sync::{Action, FailureKind, Options, Outcome};
use serde_json::Value;

use super::script::Script;
use crate::support::*;

const DATA: &str = "{metadata: {name: data}, spec: {resources: {requests: {storage: 1Gi}}}}";
const LOGS: &str = "{metadata: {name: logs}}";

fn database(replicas: u8, image: &str, claims: &[&str]) -> Value {
    let spec = format!("replicas: {replicas}, volumeClaimTemplates: [{}]", claims.join(", "));
    workload("StatefulSet", &spec, &format!("containers: [{{name: app, image: {image}}}]"))
}

/// A server that keeps a set's claim templates as they are.
fn running(desired: &Value) -> Script {
    let mut script = Script::created(desired, |_| ());
    let claims = script.stored["spec"]["volumeClaimTemplates"].clone();
    script.admit = Box::new(move |set| set["spec"]["volumeClaimTemplates"] = claims.clone());
    script
}

fn postponing() -> Options {
    Options::default().postpone_replacement(true)
}

fn postponed(outcome: &Outcome) -> Vec<&str> {
    outcome.postponed().iter().map(|change| change.path().last_field()).collect()
}

fn assert_still_needs_replacement(script: &mut Script, desired: &Value) {
    script.memory = None;
    let failure = script.run(desired, Options::default()).unwrap_err();
    assert_eq!(failure.kind(), FailureKind::ReplacementNeeded);
}

#[test]
fn a_larger_volume_blocks_neither_scaling_nor_an_upgrade() {
    let mut script = running(&database(1, "v1", &[DATA]));
    let desired = database(3, "v2", &[&DATA.replace("1Gi", "2Gi")]);
    let outcome = script.run(&desired, postponing().allow_replace(true)).unwrap();
    assert_eq!((outcome.action(), postponed(&outcome)), (Action::Patched, vec!["storage"]));
    assert_eq!(findings(outcome.report()), ["spec.replicas: update", "image: roll"]);
    assert_eq!(script.stored["spec"], database(3, "v2", &[DATA])["spec"]);

    let stored = script.stored.clone();
    let again = script.run(&desired, postponing()).unwrap();
    assert_eq!((again.action(), postponed(&again)), (Action::Postponed, vec!["storage"]));
    assert_eq!(script.stored, stored);
    assert_still_needs_replacement(&mut script, &desired);
    assert_eq!(script.sync(&database(3, "v2", &[DATA])).action(), Action::Unchanged);
}

#[test]
fn a_roll_can_wait_as_well() {
    let mut script = running(&database(1, "v1", &[DATA]));
    let desired = database(3, "v2", &[&DATA.replace("1Gi", "2Gi")]);
    let outcome = script.run(&desired, postponing().postpone_roll(true)).unwrap();
    assert_eq!(postponed(&outcome), ["storage", "image"]);
    assert_eq!(script.stored["spec"], database(3, "v1", &[DATA])["spec"]);
}

#[test]
fn the_template_waits_for_a_claim_that_comes_or_goes_and_no_removal_is_forgotten() {
    for claims in [&[DATA, LOGS, "{metadata: {name: more}}"][..], &[DATA], &[]] {
        let mut script = running(&database(1, "v1", &[DATA, LOGS]));
        let mut desired = database(3, "v2", claims);
        desired["spec"].as_object_mut().unwrap().retain(|_, value| *value != yaml("[]"));
        let outcome = script.run(&desired, postponing()).unwrap();
        assert!(postponed(&outcome).contains(&"image"), "{outcome:?}");
        assert_eq!(script.stored["spec"], database(3, "v1", &[DATA, LOGS])["spec"]);
        assert_still_needs_replacement(&mut script, &desired);
    }
}

#[test]
fn an_autoscaled_count_is_used_only_to_create() {
    let (mut script, autoscaled) =
        (Script::holding(Value::Null), Options::default().autoscaled(true));
    script.run(&database(2, "v1", &[]), autoscaled.clone()).unwrap();
    assert_eq!(script.stored["spec"]["replicas"], 2);
    script.stored["spec"]["replicas"] = 7.into();
    script.run(&database(2, "v2", &[]), autoscaled).unwrap();
    assert_eq!(script.stored["spec"], database(7, "v2", &[])["spec"]);
    script.sync(&database(2, "v2", &[]));
    assert_eq!(script.stored["spec"]["replicas"], 2);
}
