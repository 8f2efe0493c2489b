//! The protocol's decisions, given scripted replies. What a real server replies is tested in
//! `permadiff-kube`.

mod replace;
mod script;

use permadiff::Verdict;
use permadiff::sync::{Action, Decision, FailureKind, Options, Reply, Session, Step, Verb};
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
    assert_eq!(script.log, ["dry probe", "dry patch", "approve in-sync", "patch"]);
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
fn each_refusal_has_a_kind_and_advice() {
    let immutable =
        Reply::new(422, json!({"details": {"causes": [{"message": "field is immutable"}]}}));
    for (reply, kind, advice, tries) in [
        (status(401, ""), FailureKind::Forbidden, "credentials", 1),
        (status(403, "User a cannot patch"), FailureKind::Forbidden, "grant `patch`", 1),
        (status(403, "exceeded quota"), FailureKind::Forbidden, "lift that limit", 1),
        (status(404, ""), FailureKind::NotFound, "namespace", 1),
        (status(409, ""), FailureKind::Conflict, "permadiff watch", 3),
        (status(422, "bad port"), FailureKind::Invalid, "422: bad port; correct", 1),
        (immutable, FailureKind::ReplacementNeeded, "delete the object", 1),
        (status(429, ""), FailureKind::Throttled, "fewer requests", 3),
        (
            status(429, "").retry_after(std::time::Duration::from_secs(61)),
            FailureKind::Throttled,
            "later",
            1,
        ),
        (
            status(400, "admission webhook a denied the request"),
            FailureKind::WebhookDenied,
            "policy",
            1,
        ),
        (status(500, "failed calling webhook a"), FailureKind::WebhookUnavailable, "mend", 1),
        (status(500, ""), FailureKind::Server, "later", 1),
        (status(501, ""), FailureKind::Server, "later", 1),
        (status(503, ""), FailureKind::Server, "later", 3),
        (Reply::unreachable("refused"), FailureKind::Unreachable, "failed: refused; check", 1),
    ] {
        let mut script = Script::created(&host("a"), |_| ()).answering("dry patch", reply);
        let failure = script.run(&host("b"), Options::default().max_attempts(3)).unwrap_err();
        assert_eq!(
            (failure.kind(), script.log.iter().filter(|line| *line == "dry patch").count()),
            (kind, tries),
            "{failure}"
        );
        assert!(failure.to_string().contains(advice) && failure.report().is_some(), "{failure}");
    }
}

#[test]
fn retry_after_is_respected() {
    let busy = Reply::new(429, json!({"details": {"retryAfterSeconds": 60}}));
    let mut script = Script::holding(Value::Null).answering("dry create", busy);
    script.run(&host("a"), Options::default().max_attempts(2)).unwrap_err();
    assert_eq!(script.log, ["dry create", "wait 60s", "dry create"]);
}

#[test]
fn a_patch_that_no_longer_fits_a_newer_object_is_planned_again() {
    let mut script = Script::created(&host("a"), |_| ());
    let mut current = recording(&host("b"), host("b"));
    current["metadata"]["resourceVersion"] = "2".into();
    script.answer = Box::new(move |line| {
        Some(if line == "get" { Reply::new(200, current.clone()) } else { status(422, "") })
    });
    assert_eq!(script.sync(&host("b")).action(), Action::Unchanged);
}

#[test]
fn the_same_write_is_approved_once_however_often_it_conflicts() {
    let mut script = Script::created(&host("a"), |_| ()).answering_once("patch", status(409, ""));
    assert_eq!(script.sync(&host("b")).action(), Action::Patched);
    assert_eq!(script.log, ["dry patch", "approve roll", "patch", "get", "dry patch", "patch"]);
}

#[test]
fn a_record_is_stored_after_a_conflict_and_remembered_if_conflicts_never_end() {
    let script = || Script::created(&host("a"), rename_host);
    let mut once = script().answering_once("patch", status(409, ""));
    assert_eq!((once.sync(&host("b")).action(), &once.memory), (Action::Absorbed, &None));
    let mut always = script().answering("patch", status(409, ""));
    assert_eq!(always.sync(&host("b")).action(), Action::Absorbed);
    assert_eq!(always.sync(&host("b")).action(), Action::Unchanged);
    assert!(always.memory.is_some());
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
fn the_pause_after_conflicts_doubles_from_twenty_milliseconds() {
    let mut script = Script::created(&host("a"), |_| ()).answering("patch", status(409, ""));
    script.run(&host("b"), Options::default()).unwrap_err();
    assert_eq!(script.pauses.len(), 6);
    for (pause, least) in script.pauses.iter().zip([20, 40, 80, 160, 320, 640]) {
        assert!((least..2 * least).contains(&pause.as_millis()), "{:?}", script.pauses);
    }
}

#[test]
fn a_secret_leaves_no_value_in_an_error_and_no_hash_in_its_record() {
    let secret = object("v1", "Secret", "stringData: {a: \"hun\\\"ter2\\n\"}");
    let invalid = json!({"message": "x", "details": {"causes": [{"field": "data", "message": "Invalid value: hun..."}]}});
    for (reply, expected) in [
        (
            status(400, r#"no hun"ter2 or hun\"ter2\n or aHVuInRlcjIK"#),
            "no (hidden) or (hidden) or (hidden);",
        ),
        (
            status(422, r#"Invalid value: "{hun...}": strict decoding error: unknown field"#),
            "422: strict decoding error",
        ),
        (Reply::new(422, invalid), "422: data: Invalid value;"),
    ] {
        let failure = Script::holding(Value::Null)
            .answering("dry create", reply)
            .run(&secret, Options::default())
            .unwrap_err();
        assert!(failure.to_string().contains(expected), "{failure}");
    }
    let mut script = Script::created(&secret, |object| object["data"]["a"] = "c2VhbGVk".into());
    assert_eq!(
        script.stored["metadata"]["annotations"]["permadiff/record.owner"],
        r#"{"v":1,"set":"{data{a},metadata}"}"#
    );
    let outcome = script.sync(&secret);
    assert!(outcome.action() == Action::Unchanged && !format!("{outcome:?}").contains("c2VhbGVk"));
}

#[test]
fn an_answer_out_of_turn_fails_the_session() {
    let mut session = Session::new(&owner(), host("a"), Options::default()).unwrap();
    let Step::Send(request) = session.start() else { panic!("expected a request") };
    assert_eq!((request.verb(), request.name(), request.query()), (Verb::Get, Some("x"), vec![]));
    assert!(
        matches!(session.resume(), Step::Failed(failure) if failure.kind() == FailureKind::Input)
    );
    assert!(matches!(session.start(), Step::Failed(_)));
    assert!(
        Session::new(&owner(), json!({"apiVersion": "v1", "kind": "A"}), Options::default())
            .is_err()
    );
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
fn a_long_refusal_keeps_its_start_and_its_end() {
    let message = |length: usize| {
        let reply = status(400, &format!("<{}>", "é".repeat(length - 2)));
        let mut script = Script::holding(Value::Null).answering("dry create", reply);
        script.run(&host("a"), Options::default()).unwrap_err().to_string()
    };
    let half = "é".repeat(749);
    assert!(message(1500).contains(&format!(": <{half}{half}>;")));
    assert!(message(4000).contains(&format!(": <{half} ... {half}>;")));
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
