//! Creating a StatefulSet over the pods that an earlier one left.

use permadiff::sync::{Action, FailureKind, Options, Reply};
use serde_json::{Value, json};

use super::replace::{allowed, running, set};
use super::script::{Script, status};
use crate::support::*;

fn pods(count: u8) -> Value {
    (0..count).map(|ordinal| json!({"metadata": {"name": format!("x-{ordinal}")}})).collect()
}

/// Five pods, and a replacement that ended between its delete and its create.
fn interrupted() -> Script {
    let mut script = Script { pods: pods(5), ..running() };
    script.revisions[0]["metadata"]["annotations"] =
        script.stored["metadata"]["annotations"].clone();
    script.answer = Box::new(|line| match line {
        "dry patch" => Some(status(422, "")),
        "create" => Some(Reply::unreachable("killed")),
        _ => None,
    });
    script.run(&set("serviceName: new"), allowed()).unwrap_err();
    script.answer = Box::new(|_| None);
    script
}

fn edit_saved_copy(script: &mut Script, edit: impl FnOnce(&mut Value)) {
    let text = &mut script.revisions[0]["metadata"]["annotations"]["permadiff/replacement"];
    let mut saved: Value = text.as_str().unwrap().parse().unwrap();
    edit(&mut saved);
    *text = saved.to_string().into();
}

fn assert_every_pod_is_kept(script: &Script) {
    let spec = &script.stored["spec"];
    assert_eq!(spec["replicas"], script.pods.as_array().unwrap().len());
    assert_eq!(spec["template"], script.revisions[0]["data"]["spec"]["template"]);
}

#[test]
fn a_sync_that_may_not_replace_finishes_the_job_too() {
    let mut script = interrupted();
    let outcome = script.sync(&set("serviceName: new"));
    assert_eq!(outcome.report().consequence(), "pods and claims are kept");
    assert_every_pod_is_kept(&script);
}

#[test]
fn scaling_down_waits_for_the_next_sync() {
    let (mut script, desired) = (interrupted(), set("serviceName: new, replicas: 2"));
    let outcome = script.sync(&desired);
    assert_eq!((outcome.report().pods_deleted(), outcome.postponed().len()), (Some(0), 1));
    assert_every_pod_is_kept(&script);
    assert_eq!(script.sync(&desired).report().consequence(), "deletes 3 pods");
}

#[test]
fn the_pods_and_the_revision_overrule_the_saved_copy() {
    let edits: [fn(&mut Value); 4] = [
        |saved| saved["spec"]["replicas"] = 1.into(),
        |saved| saved["spec"]["template"]["spec"]["hostNetwork"] = true.into(),
        |saved| saved["metadata"]["name"] = "another".into(),
        |saved| *saved = json!([]),
    ];
    for edit in edits {
        let mut script = interrupted();
        edit_saved_copy(&mut script, edit);
        script.sync(&set("serviceName: new"));
        assert_eq!(script.stored["metadata"]["name"], "x");
        assert_every_pod_is_kept(&script);
    }
}

#[test]
fn without_pods_what_was_left_behind_is_ignored() {
    let mut script = Script { pods: pods(0), ..interrupted() };
    assert_eq!(script.run(&set(""), allowed()).unwrap().action(), Action::Created);
    assert_eq!(script.stored["spec"], set("")["spec"]);
}

#[test]
fn pods_that_cannot_be_counted_are_not_guessed_at() {
    let mut script = interrupted().answering("list pods", status(403, ""));
    edit_saved_copy(&mut script, |saved| *saved = Value::Null);
    let failure = script.run(&set("serviceName: new"), Options::default()).unwrap_err();
    assert_eq!((failure.kind(), &script.stored), (FailureKind::ReplacementRefused, &Value::Null));
}

#[test]
fn no_write_deletes_claims_by_a_count_that_desired_does_not_state() {
    let claims = "persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, \
                  volumeClaimTemplates: [{metadata: {name: data}}]";
    let database = |spec: &str| workload("StatefulSet", &format!("{claims}, {spec}"), "");
    let created = || Script::created(&database("replicas: 3"), |_| ());
    let replaced = || created().answering("dry patch", status(422, ""));
    for (mut script, spec) in [(created(), ""), (replaced(), "serviceName: new")] {
        assert_eq!(
            script.run(&database(spec), allowed()).unwrap_err().kind(),
            FailureKind::DataLoss
        );
        assert_eq!(script.stored["spec"]["replicas"], 3);
    }
    let outcome = replaced().run(&database("replicas: 1, serviceName: new"), allowed()).unwrap();
    assert_eq!(outcome.report().consequence(), "deletes 2 pods, and 2 claims with their data");
}

#[test]
fn what_a_replacement_carries_over_does_not_become_the_owners() {
    let desired = set("serviceName: new");
    for mut script in [running(), interrupted()] {
        script.run(&desired, allowed()).unwrap();
        let stored = held(script.stored.clone(), "owner", "f:spec/f:replicas");
        assert_eq!(changes(&owner().compare_values(&desired, &stored).unwrap()), NONE);
    }
}
