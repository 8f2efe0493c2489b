use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

const APP: &str = "/spec/template/spec/containers/0";
const STAMP: &str = "kubectl.kubernetes.io/restartedAt";

fn stored() -> Value {
    json!({
        "metadata": {"name": "db", "uid": "1", "labels": {LABEL: "enforce"}},
        "spec": {"replicas": 2, "template": {"metadata": {"annotations": {"built": "monday"}}, "spec": {
            "affinity": {},
            "initContainers": [{"name": "first"}, {"name": "second"}],
            "containers": [
                {
                    "name": "app", "image": "app:1@sha256:aa", "args": ["-a", "-b"],
                    "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}],
                    "resources": {"limits": {"memory": "1Gi"}},
                },
                {"name": "sidecar", "image": "sidecar:1"},
            ],
            "tolerations": [{"key": "a"}, {"key": "b"}],
        }}},
    })
}

fn with(mut object: Value, pointer: &str, value: Value) -> Value {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    let parent = object.pointer_mut(parent).unwrap().as_object_mut().unwrap();
    match value {
        Value::Null => parent.remove(key),
        _ => parent.insert(key.to_owned(), value),
    };
    object
}

fn in_app(field: &str, value: Value) -> Value {
    with(stored(), &format!("{APP}/{field}"), value)
}

fn in_pod(field: &str, value: Value) -> Value {
    with(stored(), &format!("/spec/template/spec/{field}"), value)
}

fn annotated(annotations: Value) -> Value {
    with(stored(), "/spec/template/metadata/annotations", annotations)
}

fn reversed(mut object: Value, list: &str) -> Value {
    let list = object.pointer_mut(&format!("/spec/template/spec/{list}")).unwrap();
    list.as_array_mut().unwrap().reverse();
    object
}

fn request(new: &Value, old: &Value) -> Value {
    json!({"request": {
        "uid": "7", "kind": {"group": "apps", "version": "v1", "kind": "StatefulSet"},
        "namespace": "shop", "name": "db", "operation": "UPDATE",
        "userInfo": {"username": "operator"}, "object": new, "oldObject": old,
    }})
}

fn review_under(rule: &str, request: &Value, namespace: Option<Mode>) -> Review {
    let file = format!("{{apiVersion: permadiff/v1, kind: Rules, rules: [{rule}]}}");
    let rules =
        if rule.is_empty() { Rules::default() } else { Rules::parse(&file, "test").unwrap() };
    Reviewer::new(rules).review(request.to_string().as_bytes(), |_| namespace)
}

fn review(new: &Value, old: &Value) -> Review {
    review_under("", &request(new, old), None)
}

fn response(review: &Review) -> Value {
    let response = review.to_json().unwrap().parse::<Value>().unwrap()["response"].take();
    assert_eq!((&response["uid"], &response["allowed"]), (&json!("7"), &json!(true)));
    response
}

fn patch(review: &Review) -> Value {
    let encoded = response(review)["patch"].as_str().map(|text| BASE64_STANDARD.decode(text));
    encoded.map_or(Value::Null, |bytes| serde_json::from_slice(&bytes.unwrap()).unwrap())
}

/// Checks the update and its reverse.
#[track_caller]
fn assert_outcome(rule: &str, a: &Value, b: &Value, outcome: Outcome) {
    for (new, old) in [(a, b), (b, a)] {
        let review = review_under(rule, &request(new, old), None);
        assert_eq!(review.outcome, outcome, "{new}");
        let restore =
            json!([{"op": "replace", "path": "/spec/template", "value": old["spec"]["template"]}]);
        assert_eq!(patch(&review), if outcome == Outcome::Kept { restore } else { Value::Null });
    }
}

#[test]
fn order_spelling_and_empty_values_keep_the_template() {
    for new in [
        reversed(stored(), "containers"),
        reversed(stored(), "containers/0/env"),
        reversed(stored(), "tolerations"),
        in_app("resources/limits/memory", json!("1073741824")),
        in_pod("affinity", Value::Null),
        in_pod("dnsPolicy", json!("ClusterFirst")),
    ] {
        assert_outcome("", &new, &stored(), Outcome::Kept);
    }
}

#[test]
fn a_real_change_passes_whole_beside_a_needless_one() {
    for new in [
        in_app("image", json!("app:2")),
        in_app("env", json!([{"name": "A", "value": "1"}])),
        in_app("resources", Value::Null),
        in_app("securityContext", json!({"privileged": false})),
        in_pod("fieldOfALaterKubernetes", json!({})),
        in_pod("containers", json!([stored().pointer(APP)])),
        reversed(stored(), "initContainers"),
        reversed(stored(), "containers/0/args"),
        annotated(json!({})),
    ] {
        assert_outcome("", &reversed(new, "tolerations"), &stored(), Outcome::Changed);
    }
}

#[test]
fn the_order_of_variables_counts_where_a_value_depends_on_it() {
    for second in [json!({"name": "B", "value": "$(A)"}), json!({"name": "A", "value": "2"})] {
        let old = in_app("env", json!([{"name": "A", "value": "1"}, second]));
        assert_outcome("", &reversed(old.clone(), "containers/0/env"), &old, Outcome::Changed);
    }
}

#[test]
fn the_order_of_containers_counts_around_a_post_start_hook() {
    let old = in_app("lifecycle", json!({"postStart": {"exec": {"command": ["wait"]}}}));
    let new = reversed(old.clone(), "containers");
    assert_outcome("", &new, &old, Outcome::Changed);
    assert_outcome("{compare: {'**.containers': unordered}}", &new, &old, Outcome::Kept);
    assert_outcome("", &reversed(old.clone(), "tolerations"), &old, Outcome::Kept);
}

#[test]
fn a_rule_that_holds_one_way_hides_nothing() {
    for (rule, new) in [
        ("{compare: {'**.memory': at-least}}", in_app("resources/limits/memory", json!("512Mi"))),
        ("{compare: {'**.tolerations': superset}}", in_pod("tolerations", json!([{"key": "a"}]))),
        ("{compare: {'**.image': image}}", in_app("image", json!("app:1"))),
        ("{ignoreManagers: ['*']}", in_app("image", json!("app:2"))),
    ] {
        assert_outcome(rule, &new, &stored(), Outcome::Changed);
    }
}

#[test]
fn only_the_guards_own_rules_count() {
    let (rule, new) = ("{ignore: ['**.annotations.built']}", annotated(json!({"built": "friday"})));
    assert_outcome(rule, &new, &stored(), Outcome::Kept);
    assert_outcome(
        &rule.replace('{', "{match: {namespace: other}, "),
        &new,
        &stored(),
        Outcome::Changed,
    );

    let own = json!({"permadiff/rules": format!("[{rule}]")});
    let [new, old] = [new, stored()].map(|side| with(side, "/metadata/annotations", own.clone()));
    assert_outcome("", &new, &old, Outcome::Changed);
}

#[test]
fn a_requested_restart_passes_unless_a_rule_names_its_stamp() {
    let request = request(&annotated(json!({STAMP: "now"})), &stored());
    let outcome = |path| review_under(&format!("{{ignore: ['{path}']}}"), &request, None).outcome;
    assert_eq!(outcome("spec.template.metadata".to_owned()), Outcome::Changed);
    let both = format!("spec.template.metadata', '**.annotations[\"{STAMP}\"]");
    assert_eq!(outcome(both), Outcome::Kept);
}

#[test]
fn a_workloads_label_overrides_its_namespaces() {
    for (label, namespace, outcome) in [
        (json!("report"), Some(Mode::Enforce), Outcome::Reported),
        (json!("off"), Some(Mode::Enforce), Outcome::Unguarded),
        (json!("enforce"), Some(Mode::Report), Outcome::Kept),
        (Value::Null, Some(Mode::Enforce), Outcome::Kept),
        (Value::Null, None, Outcome::Unguarded),
    ] {
        let labels = if label.is_null() { label } else { json!({LABEL: label}) };
        let new = with(reversed(stored(), "tolerations"), "/metadata/labels", labels);
        let review = review_under("", &request(&new, &stored()), namespace);
        assert_eq!(review.outcome, outcome);
        assert_eq!(patch(&review).is_null(), outcome != Outcome::Kept);
        assert_eq!(response(&review)["warnings"].is_null(), outcome == Outcome::Unguarded);
    }
}

#[test]
fn other_requests_pass() {
    let update = request(&reversed(stored(), "tolerations"), &stored());
    for (field, value) in [
        ("operation", "CREATE"),
        ("operation", "DELETE"),
        ("subResource", "status"),
        ("kind/kind", "ReplicaSet"),
        ("kind/group", "example.com"),
    ] {
        let request = with(update.clone(), &format!("/request/{field}"), value.into());
        assert_eq!(review_under("", &request, None).outcome, Outcome::Unguarded, "{value}");
    }
    let scaled = with(stored(), "/spec/replicas", json!(3));
    assert_outcome("", &scaled, &stored(), Outcome::Unchanged);
}

#[test]
fn what_cannot_be_read_passes() {
    let huge = in_app("args", json!(["x".repeat(LARGEST_TEMPLATE)]));
    let [no_template, list] =
        [Value::Null, json!([])].map(|odd| with(stored(), "/spec/template", odd));
    for new in [Value::Null, json!(1), no_template, list, huge] {
        let body = request(&new, &stored()).to_string().replacen('{', r#"{"uid":"7","#, 1);
        let review = Reviewer::new(Rules::default()).review(body.as_bytes(), |_| None);
        assert_eq!((review.outcome, patch(&review)), (Outcome::Unreadable, Value::Null));
    }
    assert_eq!(patch(&Review::unreadable(br#"{"request": {"uid": "7", "obj"#)), Value::Null);
    assert_eq!(Review::unreadable(b"\xff{").to_json(), None);
}

#[test]
fn warnings_and_notes_are_short_plain_and_hold_no_values() {
    let [new, old] = ["new-password", "old-password"].map(|value| {
        annotated((0..50).map(|n| (format!("key\u{1b}\n{n}"), json!(value))).collect())
    });
    let request = with(request(&new, &old), "/request/userInfo/username", json!("a\nb"));
    let review = review_under("{ignore: ['**.annotations']}", &request, None);
    let warnings = response(&review)["warnings"].take();
    let warning = warnings[0].as_str().unwrap();
    assert!(warning.len() <= 256 && warning.ends_with(" more"), "{warning}");
    for text in [warning, &review.notice.unwrap().note] {
        assert!(!text.contains("password") && !text.contains(char::is_control), "{text}");
    }
}

#[test]
fn an_update_gives_back_the_fields_that_it_took_but_an_apply_does_not() {
    let entry = |manager: &str, operation: &str, spec: Value| json!({"manager": manager, "operation": operation, "fieldsV1": {"f:spec": spec}});
    let tolerations = json!({"f:template": {"f:spec": {"f:tolerations": {}}}});
    let mut both = tolerations.clone();
    both["f:replicas"] = json!({});
    let restored = |operation| {
        let owned_by = |object, entry| with(object, "/metadata/managedFields", json!([entry]));
        let old = owned_by(stored(), entry("helm", "Apply", tolerations.clone()));
        let new =
            owned_by(reversed(stored(), "tolerations"), entry("operator", operation, both.clone()));
        patch(&review(&new, &old))[1]["value"].clone()
    };
    let operator = entry("operator", "Update", json!({"f:replicas": {}}));
    assert_eq!(restored("Update"), json!([operator, entry("helm", "Apply", tolerations.clone())]));
    assert_eq!(restored("Apply"), Value::Null);
}
