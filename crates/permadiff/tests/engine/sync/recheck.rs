//! Asking admission again, and reading again where a cache cannot tell.

use std::time::Duration;

use permadiff::sync::{Action, FailureKind, Options, Reply};
use serde_json::{Value, json};

use super::script::{Script, status};
use super::{host, rename_host, stamp};
use crate::support::*;

fn rechecking() -> Options {
    Options::default().recheck_admission(true)
}

fn recheck(script: &mut Script, desired: &Value) -> Action {
    script.run(desired, rechecking()).unwrap().action()
}

#[test]
fn a_webhook_that_still_acts_costs_one_dry_run_and_one_that_is_gone_lets_the_change_land() {
    let mut script = Script::created(&host("a"), rename_host);
    assert_eq!(recheck(&mut script, &host("a")), Action::Unchanged);
    assert_eq!(script.log, ["dry patch"]);

    script.admit = Box::new(|_| ());
    assert_eq!(recheck(&mut script, &host("a")), Action::Patched);
    assert_eq!(script.stored["spec"], host("a")["spec"]);
    assert_eq!(recheck(&mut script, &host("a")), Action::Unchanged);
    assert_eq!(script.log, NONE);
}

#[test]
fn any_other_write_asks_admission_again() {
    let mut script = Script::created(&host("a"), rename_host);
    script.admit = Box::new(|_| ());
    let desired = workload("Deployment", "minReadySeconds: 1", "hostname: a");
    assert_eq!(changes(script.sync(&desired).report()), ["spec.minReadySeconds", "hostname"]);
}

#[test]
fn a_removal_that_admission_held_back_lands_once_it_is_let_through() {
    let secret = |data| object("v1", "Secret", data);
    for (before, after) in [
        (pod("containers: [{name: a}, {name: b}]"), pod("containers: [{name: a}]")),
        (pod("tolerations: [{key: a}, {key: b}]"), pod("tolerations: [{key: a}]")),
        (secret("data: {a: YQ==, b: YQ==}"), secret("data: {a: YQ==}")),
    ] {
        let part = if before["kind"] == "Secret" { "data" } else { "spec" };
        let mut script = Script::created(&before, |_| ());
        script.admit = Box::new(move |object| object[part] = before[part].clone());
        assert_eq!(script.sync(&after).action(), Action::Absorbed);
        script.memory = None;
        assert_eq!(recheck(&mut script, &after), Action::Unchanged);
        script.admit = Box::new(|_| ());
        assert_eq!(recheck(&mut script, &after), Action::Patched);
        assert_eq!(script.stored[part], after[part]);
    }
}

#[test]
fn a_webhook_that_acts_on_create_alone_is_not_undone() {
    let mut script = Script { admit_create: Box::new(rename_host), ..Script::holding(Value::Null) };
    script.sync(&host("a"));
    assert_eq!(recheck(&mut script, &host("a")), Action::Unchanged);
    assert_eq!(script.log, ["dry patch", "dry probe"]);
}

#[test]
fn a_webhook_that_stamps_each_call_is_told_from_one_that_changed() {
    let mut script = Script::created(&host("a"), stamp("hostname"));
    assert_eq!(recheck(&mut script, &host("a")), Action::Unchanged);

    // Its stamp stood still while the object was created, as a clock's second does.
    let mut script = Script::created(&host("a"), rename_host);
    script.admit = Box::new(stamp("hostname"));
    assert_eq!(recheck(&mut script, &host("a")), Action::Absorbed);
    assert_eq!(script.stored["spec"], host("admitted")["spec"]);

    let mut script = Script::created(&host("a"), rename_host);
    script.admit = Box::new(|object| object["spec"] = host("other")["spec"].clone());
    assert_eq!(recheck(&mut script, &host("a")), Action::Patched);
    assert_eq!(recheck(&mut script, &host("a")), Action::Unchanged);
}

#[test]
fn a_recheck_that_cannot_be_made_says_so_and_writes_nothing() {
    let mut script = Script::created(&host("a"), rename_host);
    script.answer = Box::new(|_| Some(status(403, "User a cannot patch")));
    let outcome = script.run(&host("a"), rechecking()).unwrap();
    assert_eq!(outcome.action(), Action::Unchanged);
    assert!(outcome.report().notes()[0].contains("could not be checked again"), "{outcome:?}");
}

#[test]
fn with_a_clock_admission_is_asked_again_every_one_to_two_hours() {
    let mut script = Script::created(&host("a"), rename_host);
    let asked_at: Vec<u64> = (0..24 * 60)
        .filter(|minute| {
            script.now = Some(Duration::from_secs(minute * 60));
            assert_eq!(script.sync(&host("a")).action(), Action::Unchanged);
            !script.log.is_empty()
        })
        .collect();
    let gaps: Vec<_> = [&[0], &asked_at[..]].concat().windows(2).map(|w| w[1] - w[0]).collect();
    assert!(gaps.len() >= 11 && gaps.iter().all(|gap| (60..=120).contains(gap)), "{gaps:?}");
    assert!(gaps.iter().any(|gap| *gap != gaps[0]), "{gaps:?}");

    // What it finds is not forgotten while rolls are postponed.
    script.admit = Box::new(|_| ());
    script.now = Some(Duration::from_secs(30 * 60 * 60));
    for _ in 0..2 {
        let outcome = script.run(&host("a"), Options::default().postpone_roll(true)).unwrap();
        assert_eq!(outcome.action(), Action::Postponed);
    }
}

#[test]
fn a_plain_comparison_says_that_admission_was_not_asked() {
    let stored = Script::created(&host("a"), rename_host).stored;
    let report = owner().compare_values(&host("a"), &stored).unwrap();
    assert!(report.notes()[0].starts_with("admission was not asked again"));
}

#[test]
fn rules_that_only_live_carries_absorb_nothing() {
    let mut script = Script::created(&settings("mode: old"), |_| ());
    script.stored["metadata"]["annotations"]["permadiff/rules"] =
        json!({"rules": [{"ignore": ["data.mode"]}]}).to_string().into();
    assert_eq!(script.sync(&settings("mode: new")).action(), Action::Patched);

    let mut edited = script.stored.clone();
    edited["data"]["mode"] = "newer".into();
    let outcome = script.run(&edited, Options::default().edits_live(true)).unwrap();
    assert_eq!(outcome.object()["data"]["mode"], "newer");
}

#[test]
fn an_edited_copy_of_live_claims_only_what_the_edit_set() {
    let theirs =
        pod("hostname: theirs, tolerations: [{key: theirs}], containers: [{name: theirs}]");
    let mut script = Script::holding(held(theirs.clone(), "someone", "POD/f:hostname"));
    let mut edit = |change: &dyn Fn(&mut Value)| {
        let mut edited = script.stored.clone();
        change(&mut edited["spec"]["template"]["spec"]);
        script.run(&edited, Options::default().edits_live(true)).unwrap().into_object()
    };
    edit(&|spec| {
        spec["subdomain"] = "mine".into();
        spec["tolerations"].as_array_mut().unwrap().push(json!({"key": "mine"}));
        spec["containers"].as_array_mut().unwrap().push(json!({"name": "mine"}));
    });
    edit(&|spec| spec["priorityClassName"] = "mine".into());
    assert_eq!(edit(&|spec| *spec = json!({}))["spec"], theirs["spec"]);
}

#[test]
fn a_cached_copy_without_evidence_is_read_afresh_once() {
    let served = |live: Value| Reply::new(200, held(live, "owner", "f:data/f:b"));
    let cached = settings("a: x, b: x");
    let mut script = Script::holding(cached.clone()).answering("get", served(cached.clone()));
    for requests in [&["get"][..], &[]] {
        let outcome = script.sync(&cached);
        assert_eq!(
            (outcome.action(), outcome.report().removals_checked()),
            (Action::Unchanged, true)
        );
        assert_eq!(script.log, requests);
    }
    assert_eq!(changes(script.sync(&settings("a: x")).report()), ["data.b"]);
}

#[test]
fn a_child_is_not_taken_from_another_controller() {
    let child = |parent: &str, uid: &str| {
        let reference =
            format!("apiVersion: a.io/v1, kind: P, name: {parent}, uid: {uid}, controller: true");
        object("v1", "ConfigMap", &format!("metadata: {{ownerReferences: [{{{reference}}}]}}"))
    };
    let mut script = Script::created(&child("first", "a"), |_| ());
    let failure = script.run(&child("second", "b"), Options::default()).unwrap_err();
    assert_eq!((failure.kind(), &script.log[..]), (FailureKind::AlreadyOwned, &[][..]));
    assert_eq!(script.sync(&child("first", "recreated")).action(), Action::Patched);
}

#[test]
fn a_released_rollout_is_postponed_like_any_roll() {
    let mut script =
        Script::created(&workload("Deployment", "replicas: 2, paused: true", ""), |_| ());
    script.stored["status"] = json!({"replicas": 2});
    script.stored = held(script.stored, "owner", "f:spec/f:paused");
    let desired = workload("Deployment", "replicas: 3", "");
    let outcome = script.run(&desired, Options::default().postpone_roll(true)).unwrap();
    assert_eq!(changes(outcome.report()), ["spec.replicas"]);
    assert_eq!(outcome.postponed()[0].path().to_string(), "spec.paused");
    assert_eq!(script.sync(&desired).report().pods_restarted(), Some(2));
}
