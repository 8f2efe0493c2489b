//! Refusals, conflicts and retries.

use permadiff::sync::{Action, FailureKind, Options, Reply, Session, Step, Verb};
use serde_json::{Value, json};

use super::script::{Script, status};
use super::{host, rename_host};
use crate::support::*;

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
        r#"{"v":1,"set":"{data{a},metadata}","kept":[],"altered":[]}"#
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
fn a_write_that_grew_after_a_conflict_is_approved_again() {
    let named = |name| pod(&format!("hostname: {name}, subdomain: a"));
    let mut script = Script::created(&named("a"), |_| ());
    let mut edited = script.stored.clone();
    edited["spec"]["template"]["spec"]["subdomain"] = "edited".into();
    let mut conflict = Some(status(409, ""));
    script.answer = Box::new(move |line| match line {
        "patch" => conflict.take(),
        "get" => Some(Reply::new(200, edited.clone())),
        _ => None,
    });
    assert_eq!(changes(script.sync(&named("b")).report()), ["hostname", "subdomain"]);
    assert_eq!(script.log.iter().filter(|line| *line == "approve roll").count(), 2);
}

#[test]
fn the_pause_for_a_busy_server_doubles_from_eighty_milliseconds() {
    let mut script = Script::holding(Value::Null).answering("dry create", status(503, ""));
    script.run(&host("a"), Options::default().max_attempts(4)).unwrap_err();
    assert_eq!(script.pauses.len(), 3);
    for (pause, least) in script.pauses.iter().zip([80, 160, 320]) {
        assert!((least..2 * least).contains(&pause.as_millis()), "{:?}", script.pauses);
    }
}

#[test]
fn only_a_missing_object_is_created_after_a_conflict() {
    for (code, expected) in [(404, Ok(Action::Created)), (403, Err(FailureKind::Forbidden))] {
        let mut script = Script::holding(Value::Null);
        let mut conflict = Some(status(409, ""));
        script.answer = Box::new(move |line| match line {
            "create" => conflict.take(),
            "get" => Some(status(code, "")),
            _ => None,
        });
        let result = script.run(&host("a"), Options::default());
        assert_eq!(result.map(|done| done.action()).map_err(|failure| failure.kind()), expected);
    }
}

#[test]
fn a_refusal_quotes_the_value_of_anything_but_a_secret() {
    let causes = json!([{"field": "hostname", "message": "Invalid value: A"}]);
    let reply = Reply::new(422, json!({"message": "no A", "details": {"causes": causes}}));
    let mut script = Script::holding(Value::Null).answering("dry create", reply);
    let failure = script.run(&host("A"), Options::default()).unwrap_err();
    assert!(failure.to_string().contains("422: no A;"), "{failure}");
}
