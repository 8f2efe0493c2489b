//! Replacing a StatefulSet.

use std::time::Duration;

use permadiff::sync::{Action, FailureKind, Options, Reply};
use serde_json::{Value, json};

use super::script::{Script, status};
use crate::support::*;

pub fn set(spec: &str) -> Value {
    workload("StatefulSet", spec, "containers: [{name: a}, {name: b}]")
}

pub fn allowed() -> Options {
    Options::default().allow_replace(true)
}

/// A set that an autoscaler has scaled and whose containers are in another order than desired's.
pub fn running() -> Script {
    let mut script = Script::created(&set("serviceName: old"), |_| ())
        .answering("dry patch", status(422, "forbidden"));
    script.stored["spec"]["replicas"] = 5.into();
    script.stored["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap().reverse();
    script.pods = json!([{"metadata": {"name": "x-1"}}, {"metadata": {"name": "x-y-7"}}]);
    script.revisions = json!([{"metadata": {"name": "x-abc"}, "revision": 1, "data": {"spec": {"template": script.stored["spec"]["template"]}}}]);
    script
}

fn assert_replaced(script: &Script, replicas: u8) {
    let spec = &script.stored["spec"];
    assert_eq!((&spec["serviceName"], &spec["replicas"]), (&json!("new"), &json!(replicas)));
    assert_eq!(spec["template"]["spec"]["containers"][0]["name"], "b");
    assert!(!script.revisions.to_string().contains("replacement"));
}

#[test]
fn it_happens_only_when_asked_for_and_after_validation() {
    let mut script = running();
    let failure = script.run(&set("serviceName: new"), Options::default()).unwrap_err();
    assert!(
        failure.kind() == FailureKind::ReplacementNeeded
            && failure.to_string().contains("spec.serviceName; undo that, or allow")
    );

    assert_eq!(script.run(&set("serviceName: new"), allowed()).unwrap().action(), Action::Replaced);
    assert_eq!(
        script.log.join(", "),
        "dry patch, get, dry create, list pods, dry probe, dry delete, approve replace, list controllerrevisions, \
         patch controllerrevisions, delete, create, patch controllerrevisions"
    );
    assert_replaced(&script, 5);
}

#[test]
fn nothing_is_deleted_if_the_new_set_is_invalid_or_would_strand_its_pods() {
    let mut script = running();
    script.answer =
        Box::new(|line| matches!(line, "dry patch" | "dry create").then(|| status(422, "bad")));
    assert!(
        script
            .run(&set("serviceName: new"), allowed())
            .unwrap_err()
            .to_string()
            .ends_with("nothing was deleted")
    );
    for stranding in [
        "selector: {matchLabels: {a: b}}",
        "selector: {matchExpressions: [{key: a, operator: Exists}]}",
        "volumeClaimTemplates: [{metadata: {name: more}}]",
    ] {
        let mut script = running();
        assert_eq!(
            script.run(&set(stranding), allowed()).unwrap_err().kind(),
            FailureKind::ReplacementRefused
        );
        assert!(!script.log.contains(&"delete".to_owned()));
    }
    let harmless = "selector: {matchExpressions: [{key: a, operator: NotIn, values: [b]}, {key: a, operator: DoesNotExist}]}";
    assert_eq!(running().run(&set(harmless), allowed()).unwrap().action(), Action::Replaced);
}

#[test]
fn an_interrupted_replacement_is_finished_from_what_it_left_behind() {
    for (may_patch_revisions, replicas) in [(true, 5), (false, 2)] {
        let mut script = running();
        script.answer = Box::new(move |line| match line {
            "dry patch" => Some(status(422, "")),
            "patch controllerrevisions" if !may_patch_revisions => Some(status(403, "")),
            "create" => Some(Reply::unreachable("killed")),
            _ => None,
        });
        assert!(
            script
                .run(&set("serviceName: new"), allowed())
                .unwrap_err()
                .to_string()
                .contains("finishes the job")
        );
        script.answer = Box::new(|_| None);
        assert_eq!(
            script.run(&set("serviceName: new"), allowed()).unwrap().action(),
            Action::Replaced
        );
        assert_replaced(&script, replicas);
    }
}

#[test]
fn waiting_for_the_deletion_is_bounded() {
    let mut script = running();
    script.stored["metadata"]["uid"] = "old".into();
    script.stored["metadata"]["deletionTimestamp"] = "now".into();
    script.stored["metadata"]["finalizers"] = json!(["orphan"]);
    let failure = script.run(&set("serviceName: new"), allowed()).unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Terminating);
    assert!(failure.to_string().contains("garbage collector has not"), "{failure}");
    assert!(script.requests.len() < 20 && script.pauses.is_sorted(), "{:?}", script.log);
    assert_eq!(script.pauses.iter().sum::<Duration>().as_secs(), 30);

    script.stored["metadata"]["finalizers"] = json!(["example.com/backup"]);
    let failure = script.run(&set("serviceName: new"), allowed()).unwrap_err();
    assert!(failure.to_string().contains("(example.com/backup)"), "{failure}");
}

#[test]
fn the_server_has_the_last_word_on_what_is_immutable() {
    let mut script = Script::created(&set("serviceName: old"), |_| ());
    let outcome = script.sync(&set("serviceName: new"));
    assert_eq!(findings(outcome.report()), ["spec.serviceName: update"]);

    let mut script = Script::created(&service("clusterIP: None"), |object| {
        object["spec"]["clusterIP"] = "None".into()
    });
    assert_eq!(
        script.run(&service(""), allowed()).unwrap_err().kind(),
        FailureKind::ReplacementNeeded
    );
}

#[test]
fn a_revision_keeps_its_own_annotations() {
    let mut script = running();
    script.revisions[0]["metadata"]["annotations"] = json!({"a": "b"});
    script.run(&set("serviceName: new"), allowed()).unwrap();
    assert_eq!(script.revisions[0]["metadata"]["annotations"], json!({"a": "b"}));
}

#[test]
fn a_replacement_that_would_roll_waits_for_its_window() {
    let mut script = running();
    script.admit_create =
        Box::new(|object| object["spec"]["template"]["spec"]["hostname"] = "new".into());
    let outcome = script.run(&set("serviceName: new"), allowed().postpone_roll(true)).unwrap();
    assert_eq!((outcome.action(), outcome.postponed().len()), (Action::Postponed, 1));
    assert_eq!(script.stored["spec"]["serviceName"], "old");

    let mut desired = set("serviceName: new");
    desired["spec"]["template"]["spec"]["subdomain"] = "later".into();
    let outcome = script.run(&desired, allowed().postpone_roll(true)).unwrap();
    assert_eq!((outcome.action(), outcome.postponed().len()), (Action::Postponed, 2));
    for is_dry in [true, false] {
        let outcome =
            running().run(&desired, allowed().postpone_roll(true).dry_run(is_dry)).unwrap();
        assert_eq!((outcome.action(), outcome.postponed().len()), (Action::Replaced, 1));
    }
}

#[test]
fn each_request_says_all_that_a_driver_must_send() {
    let selector = "selector: {matchLabels: {a: x}, matchExpressions: [{key: b, operator: In, values: [x, z]}, \
                    {key: c, operator: NotIn, values: [z]}, {key: a, operator: Exists}, {key: d, operator: DoesNotExist}]}";
    let labelled = |service: &str| {
        let mut set = set(&format!("serviceName: {service}, {selector}"));
        set["spec"]["template"]["metadata"]["labels"] = json!({"a": "x", "b": "x", "c": "x"});
        set
    };
    let mut script = Script::created(&labelled("old"), |_| ());
    script.answer = Box::new(|line| match line {
        "dry patch" => Some(status(422, "")),
        "list pods" => Some(Reply::new(200, json!({"items": []}))),
        _ => None,
    });
    script.stored["metadata"]["resourceVersion"] = "7".into();
    script.run(&labelled("new"), allowed()).unwrap();

    let query = |line| {
        let pairs = script.request(line).query().into_iter();
        pairs.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&")
    };
    assert_eq!(query("dry patch"), "dryRun=All&fieldManager=owner&fieldValidation=Strict");
    assert_eq!(query("list pods"), "labelSelector=a in (x),b in (x,z),c notin (z),a,!d");
    let version = |line| script.request(line).resource().map(|resource| resource.api_version());
    assert_eq!(
        (version("list pods"), version("list controllerrevisions")),
        (Some("v1"), Some("apps/v1"))
    );
    let options = script.request("dry delete").body().unwrap();
    assert_eq!(
        (
            &options["propagationPolicy"],
            &options["preconditions"]["resourceVersion"],
            &options["dryRun"]
        ),
        (&json!("Orphan"), &json!("7"), &json!(["All"]))
    );
}

#[test]
fn only_a_stateful_set_is_ever_deleted() {
    let mut script =
        Script::created(&service("clusterIP: a"), |_| ()).answering("dry patch", status(422, ""));
    let failure = script.run(&service("clusterIP: b"), allowed()).unwrap_err();
    assert!(failure.to_string().ends_with("or delete the object and sync again"), "{failure}");

    script.answer = Box::new(|_| None);
    script.stored["metadata"]["deletionTimestamp"] = "now".into();
    assert_eq!(
        script.run(&service("clusterIP: a"), allowed()).unwrap().action(),
        Action::Unchanged
    );
    script.stored = Value::Null;
    script.run(&service(""), allowed()).unwrap();
    assert_eq!(script.log, ["dry create", "approve create", "create"]);
}

#[test]
fn a_set_without_pods_may_change_its_selector() {
    for (replicas, pods, is_replaced) in
        [(0, "[]", true), (1, "[]", false), (0, "[{metadata: {name: x-0}}]", false)]
    {
        let mut script = running();
        script.stored["spec"]["replicas"] = replicas.into();
        script.answer = Box::new(move |line| match line {
            "dry patch" => Some(status(422, "")),
            "list pods" => Some(Reply::new(200, json!({"items": yaml(pods)}))),
            _ => None,
        });
        let result = script.run(&set("selector: {matchLabels: {a: b}}"), allowed());
        assert_eq!(result.is_ok(), is_replaced, "{replicas} replicas, {pods}");
    }
}

#[test]
fn the_saved_copy_stays_only_if_the_deletion_may_have_happened() {
    for (reply, stays) in [(status(403, ""), false), (Reply::unreachable("lost"), true)] {
        let mut script = running();
        script.answer = Box::new(move |line| match line {
            "dry patch" => Some(status(422, "")),
            "delete" => Some(reply.clone()),
            _ => None,
        });
        script.run(&set("serviceName: new"), allowed()).unwrap_err();
        assert_eq!(script.revisions.to_string().contains("replacement"), stays);
    }
}

#[test]
fn a_set_that_is_still_leaving_comes_back_with_only_its_own_finalizers() {
    let mut script = running();
    script.stored["metadata"]["deletionTimestamp"] = "now".into();
    script.stored["metadata"]["finalizers"] = json!(["orphan", "backup", "foregroundDeletion"]);
    script.revisions[0]["metadata"]["ownerReferences"] = json!([{"name": "x"}]);
    let mut desired = set("serviceName: new");
    desired["spec"]["template"]["spec"]["hostname"] = "later".into();
    let created = Reply::new(201, desired.clone());
    let mut script = script.answering("create", created);
    for is_dry in [true, false] {
        let outcome = script.run(&desired, allowed().dry_run(is_dry).postpone_roll(true)).unwrap();
        assert_eq!((outcome.action(), outcome.postponed().len()), (Action::Replaced, 1));
    }
    assert_eq!(
        script.request("create").body().unwrap()["metadata"]["finalizers"],
        json!(["backup"])
    );
}

#[test]
fn revisions_that_are_owned_or_out_of_reach_leave_a_plain_create() {
    let gone = || Script { stored: Value::Null, ..running() };
    let mut owned = gone();
    owned.revisions[0]["metadata"]["ownerReferences"] = json!([{"name": "x"}]);
    for mut script in [owned, gone().answering("list controllerrevisions", status(403, ""))] {
        assert_eq!(script.run(&set(""), allowed()).unwrap().action(), Action::Created);
    }
    let mut failing = gone().answering("list controllerrevisions", status(500, ""));
    assert_eq!(failing.run(&set(""), allowed()).unwrap_err().kind(), FailureKind::Server);
}

#[test]
fn a_dry_run_that_fails_for_another_cause_is_no_reason_to_replace() {
    let mut script = running().answering("dry patch", status(403, ""));
    let failure = script.run(&set("serviceName: new"), allowed()).unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Forbidden);
    assert_eq!(script.stored["spec"]["serviceName"], "old");
}
