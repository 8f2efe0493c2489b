//! The protocol's decisions, given scripted replies. What a real server replies is tested in
//! `permadiff-kube`.

mod failures;
mod postpone;
mod recheck;
mod recovery;
mod replace;
mod script;

use permadiff::Verdict;
use permadiff::sync::{Action, Decision, Options, Reply, Session};
use serde_json::{Value, json};

use crate::support::*;
use script::{Script, status};

pub fn create_under(desired: &Value, admit: fn(&mut Value)) -> Value {
    Script::created(desired, admit).stored
}

fn host(name: &str) -> Value {
    pod(&format!("hostname: {name}"))
}

fn rename_host(object: &mut Value) {
    object["spec"]["template"]["spec"]["hostname"] = "admitted".into();
}

fn stamp(field: &'static str) -> impl FnMut(&mut Value) {
    let mut count = 0;
    move |object| {
        count += 1;
        object["spec"]["template"]["spec"][field] = count.to_string().into();
    }
}

#[test]
fn a_write_is_dry_run_and_approved_first_and_then_all_is_quiet() {
    let mut script = Script::created(&host("a"), |_| ());
    assert_eq!(script.log, ["dry create", "approve create", "create"]);
    assert_eq!(script.sync(&host("b")).action(), Action::Patched);
    assert_eq!(script.log, ["dry patch", "approve roll", "patch"]);
    assert_eq!((script.sync(&host("b")).action(), &script.memory), (Action::Unchanged, &None));
    assert_eq!(script.log, NONE);
}

#[test]
fn a_dry_run_or_a_refusal_stores_nothing() {
    let mut script = Script::created(&host("a"), |_| ());
    let before = script.stored.clone();
    let outcome = script.run(&host("b"), Options::default().dry_run(true)).unwrap();
    assert_eq!(
        (outcome.action(), &outcome.object()["spec"]),
        (Action::Patched, &host("b")["spec"])
    );
    script.decision = Decision::Refuse("not now".into());
    let outcome = script.sync(&host("b"));
    assert_eq!(
        (outcome.action(), outcome.report().notes()),
        (Action::Refused, &["the write was refused: not now".to_owned()][..])
    );
    assert_eq!((&script.stored, &outcome.into_object()), (&before, &before));
}

#[test]
fn what_admission_absorbs_is_recorded_once() {
    let mut script = Script::created(&host("a"), rename_host);
    assert_eq!(script.sync(&host("a")).action(), Action::Unchanged);
    assert_eq!(script.sync(&host("b")).action(), Action::Absorbed);
    assert_eq!(script.log, ["dry patch", "dry patch", "approve in-sync", "patch"]);
    assert_eq!((script.sync(&host("b")).action(), &script.memory), (Action::Unchanged, &None));

    script.stored["spec"]["template"]["spec"]["hostname"] = "edited".into();
    assert_eq!(script.sync(&host("b")).action(), Action::Patched);
}

#[test]
fn a_record_that_would_roll_pods_stays_in_memory_until_another_is_stored() {
    let mut next_stamp = stamp("subdomain");
    let mut script = Script::created(&host("a"), move |object| {
        rename_host(object);
        next_stamp(object);
    });
    assert_eq!(script.sync(&host("b")).action(), Action::Absorbed);
    assert_eq!(script.log, ["dry patch", "dry patch"]);
    assert_eq!(
        (script.sync(&host("b")).action(), script.memory.is_some()),
        (Action::Unchanged, true)
    );
    script.stored["metadata"]["uid"] = "another".into();
    assert_eq!((script.sync(&host("a")).action(), &script.memory), (Action::Unchanged, &None));
}

#[test]
fn a_value_that_admission_makes_anew_each_time_is_quiet_unless_someone_takes_it() {
    let mut script = Script::created(&host("a"), stamp("hostname"));
    assert_eq!(script.memory, None);
    assert_eq!(script.sync(&host("a")).action(), Action::Unchanged);
    assert_eq!(
        diff(&host("a"), &held(script.stored.clone(), "other", "POD/f:hostname")),
        ["hostname: roll"]
    );
}

#[test]
fn the_dry_run_decides_roll_and_scaling_never_rolls() {
    let sized = |spec| workload("Deployment", spec, "");
    let mut script = Script::created(&sized("replicas: 1"), stamp("hostname"));
    assert_eq!(script.sync(&sized("replicas: 1, paused: true")).report().verdict(), Verdict::Roll);
    let outcome = script.sync(&sized("replicas: 2, paused: true"));
    assert_eq!(
        (outcome.action(), &outcome.object()["spec"]["replicas"]),
        (Action::Scaled, &json!(2))
    );
    assert_eq!(
        script.log,
        ["dry patch", "dry patch scale", "approve update", "patch scale", "get"]
    );

    let mut script = script.answering("dry patch scale", status(403, "User a cannot patch"));
    let failure = script.run(&sized("replicas: 3, paused: true"), Options::default()).unwrap_err();
    assert!(failure.to_string().contains("grant `patch` on the `scale` subresource"), "{failure}");
}

#[test]
fn a_postponed_roll_lets_the_rest_land_and_is_not_forgotten() {
    let postponing = || Options::default().postpone_roll(true);
    let mut script = Script::created(
        &workload("Deployment", "replicas: 1", "hostname: a, subdomain: a"),
        |_| (),
    );
    let desired = workload("Deployment", "replicas: 2", "hostname: b");
    let outcome = script.run(&desired, postponing()).unwrap();
    assert_eq!(
        (changes(outcome.report()), outcome.postponed().len()),
        (vec!["spec.replicas".to_owned()], 2)
    );
    assert_eq!(script.run(&desired, postponing()).unwrap().action(), Action::Postponed);
    assert_eq!(changes(script.sync(&desired).report()), ["hostname", "subdomain"]);

    let mut script = Script::created(
        &workload("Deployment", "replicas: 1, paused: true", ""),
        stamp("subdomain"),
    );
    let outcome = script.run(&desired, postponing()).unwrap();
    assert_eq!((outcome.action(), outcome.postponed().len()), (Action::Scaled, 2));
    assert_eq!(changes(outcome.report()), ["spec.replicas"]);
    assert_eq!(changes(script.sync(&desired).report()), ["hostname", "spec.paused"]);
}

#[test]
fn adoption_asks_what_a_create_only_webhook_did() {
    let mut script =
        Script { admit_create: Box::new(rename_host), ..Script::holding(host("admitted")) };
    assert_eq!(script.sync(&host("a")).action(), Action::Absorbed);
    assert_eq!(script.log, ["get", "dry probe", "dry patch", "approve in-sync", "patch"]);
    assert_eq!(script.sync(&host("a")).action(), Action::Unchanged);
}

#[test]
fn an_injected_request_does_not_undo_a_new_limit() {
    let limit = |cpu: u8| container(&format!("resources: {{limits: {{cpu: {cpu}}}}}"));
    let mut script = Script::created(&limit(1), |object| {
        let resources = &mut object["spec"]["template"]["spec"]["containers"][0]["resources"];
        let amounts = resources.get("requests").unwrap_or(&resources["limits"]).clone();
        *resources = json!({"limits": amounts, "requests": amounts});
    });
    let outcome = script.sync(&limit(2));
    assert_eq!(
        outcome.object()["spec"],
        container("resources: {limits: {cpu: 2}, requests: {cpu: 2}}")["spec"]
    );
    assert_eq!(script.sync(&limit(2)).action(), Action::Unchanged);
}

#[test]
fn the_previous_manifest_shows_what_to_remove_from_an_adopted_object() {
    let mut script =
        Script { previous: settings("a: x"), ..Script::holding(settings("a: x, b: x")) };
    assert_eq!(script.sync(&settings("")).object()["data"], json!({"b": "x"}));
}

#[test]
fn resources_are_not_sent_afresh_for_the_sake_of_another_change() {
    let sized = |cpu: u8, image: &str| {
        container(&format!("image: {image}, resources: {{limits: {{cpu: {cpu}}}}}"))
    };
    let mut script = Script::created(&sized(1, "a"), |object| {
        object["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["cpu"] =
            4.into();
    });
    script.stored["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["memory"] =
        1.into();
    let outcome = script.sync(&sized(2, "b"));
    assert_eq!(changes(outcome.report()), ["image"]);
}

#[test]
fn a_word_that_admission_rewrites_in_a_list_is_quiet() {
    let mut script = Script::created(&container("args: [a, b]"), |object| {
        object["spec"]["template"]["spec"]["containers"][0]["args"][1] = "admitted".into();
    });
    let outcome = script.sync(&container("args: [a, b]"));
    assert_eq!((outcome.action(), &script.memory), (Action::Unchanged, &None));
    assert_eq!(findings(outcome.report()), ["args[1]: admission"]);
}

#[test]
fn only_a_workloads_template_rolls_pods() {
    for (version, kind) in [("example.com/v1", "Thing"), ("batch/v1", "Job")] {
        let hosted = |name: &str| {
            object(version, kind, &format!("spec: {{template: {{spec: {{hostname: {name}}}}}}}"))
        };
        let outcome = Script::created(&hosted("a"), |_| ()).sync(&hosted("b"));
        assert_eq!(outcome.report().verdict(), Verdict::Update, "{kind}");
    }
}

#[test]
fn debugging_shows_what_happened_and_no_object() {
    let secret = object("v1", "Secret", "data: {a: aHVudGVy}");
    let mut script = Script::holding(Value::Null);
    script.admit = Box::new(|object| object["data"]["b"] = "aHVudGVy".into());
    script.admit_create = Box::new(|object| object["data"]["a"] = "aHVudGVyMg==".into());
    let outcome = script.sync(&secret);
    let session = Session::new(&owner(), secret.clone(), Options::default()).unwrap();
    for (shown, start) in [
        (format!("{:?}", script.request("create")), "Request { verb: Create"),
        (format!("{:?}", Reply::new(200, secret)), "Reply { status: 200"),
        (format!("{outcome:?}"), "Outcome { action: Created"),
        (format!("{:?}", outcome.memory()), "Some(Memory"),
        (format!("{session:?}"), "Session"),
        (outcome.action().to_string(), "created"),
    ] {
        assert!(shown.starts_with(start) && !shown.contains("aHVudGVy"), "{shown}");
    }
}

#[test]
fn a_postponed_roll_lets_a_plain_change_land_unless_a_webhook_would_roll_with_it() {
    let desired = workload("Deployment", "paused: true", "hostname: b");
    let postponed = |mut script: Script| {
        let outcome = script.run(&desired, Options::default().postpone_roll(true)).unwrap();
        (outcome.action(), outcome.postponed().len(), script.stored["spec"]["paused"].clone())
    };
    let plain = Script::created(&host("a"), |_| ());
    assert_eq!(postponed(plain), (Action::Patched, 1, json!(true)));
    let stamped = Script::created(&host("a"), stamp("subdomain"));
    assert_eq!(postponed(stamped), (Action::Postponed, 2, Value::Null));
}

#[test]
fn a_dry_run_does_not_try_to_store_the_record() {
    let mut script = Script::created(&host("a"), rename_host);
    let outcome = script.run(&host("b"), Options::default().dry_run(true)).unwrap();
    assert_eq!(outcome.action(), Action::Absorbed);
    assert_eq!(script.log, ["dry patch"]);
}

#[test]
fn resources_are_sent_afresh_only_if_an_edit_was_undone_beside_an_added_amount() {
    let limit = |cpu: u8| container(&format!("resources: {{limits: {{cpu: {cpu}}}}}"));
    let dry_runs = |amount: &'static str, value: Value| {
        let mut script = Script::created(&limit(1), move |object| {
            let container = &mut object["spec"]["template"]["spec"]["containers"][0];
            container["imagePullPolicy"] = "Always".into();
            container["resources"]["limits"][amount] = value.clone();
        });
        script.run(&limit(2), Options::default().dry_run(true)).unwrap();
        script.log.len()
    };
    assert_eq!((dry_runs("cpu", json!(4)), dry_runs("memory", json!(4))), (1, 1));
}

#[test]
fn an_empty_answer_to_a_dry_run_is_not_taken_for_admissions() {
    let skeleton = Reply::new(200, json!({"metadata": {"name": "x"}}));
    let mut script = Script::created(&settings("a: old"), |_| ()).answering("dry patch", skeleton);
    script.stored["metadata"]["resourceVersion"] = "1".into();
    let failure = script.run(&settings("a: new"), Options::default()).unwrap_err();
    assert!(failure.to_string().contains("fake client"), "{failure}");
}
