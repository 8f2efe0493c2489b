//! Verdicts, consequences, the log line, the JSON, and what is never shown.

use permadiff::{Verdict, compare};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_verdict_is_the_gravest_impact_and_the_rest_is_answered_separately() {
    let set = |spec, pod| workload("StatefulSet", spec, pod);
    let live = set("replicas: 3, serviceName: a", "hostname: a");
    let answers = |desired: Value| {
        let report = compare(&desired, &live).unwrap();
        (
            report.verdict(),
            report.template_changed(),
            report.needs_replacement(),
            report.consequence().to_owned(),
        )
    };
    assert_eq!(answers(live.clone()), (Verdict::InSync, false, false, "nothing to write".into()));
    assert_eq!(
        answers(set("replicas: 4", "")),
        (Verdict::Update, false, false, "no pod restarts".into())
    );
    assert_eq!(
        answers(set("replicas: 4", "hostname: b")),
        (Verdict::Roll, true, false, "restarts 3 pods".into())
    );
    let (verdict, template_changed, needs_replacement, consequence) =
        answers(set("serviceName: b", "hostname: b"));
    assert_eq!((verdict, template_changed, needs_replacement), (Verdict::Replace, true, true));
    assert!(consequence.contains("deleted and created again; restarts 3 pods"));
    assert_eq!(compare(&live, &None::<Value>).unwrap().verdict(), Verdict::Create);
}

#[test]
fn pods_that_the_same_write_scales_away_do_not_restart() {
    let live = workload("Deployment", "replicas: 5", "");
    let report = compare(&workload("Deployment", "replicas: 2", "hostname: b"), &live).unwrap();
    assert_eq!(report.consequence(), "restarts 2 pods; deletes 3 pods");
}

#[test]
fn a_roll_is_worded_by_what_the_pods_will_do() {
    for (kind, spec, expected) in [
        ("Deployment", "replicas: 1", "restarts 1 pod"),
        ("Deployment", "replicas: 0", "changes the pod template; there is no pod to restart"),
        ("Deployment", "paused: true", "pods are outdated until the rollout is resumed"),
        ("StatefulSet", "updateStrategy: {type: OnDelete}", "pods are outdated until deleted"),
        (
            "StatefulSet",
            "replicas: 5, updateStrategy: {rollingUpdate: {partition: 3}}",
            "restarts 2 pods",
        ),
        ("DaemonSet", "", "restarts its pods"),
    ] {
        let report =
            compare(&workload(kind, "", "hostname: b"), &workload(kind, spec, "")).unwrap();
        assert_eq!(report.consequence(), expected);
    }
}

#[test]
fn it_warns_where_writing_desired_as_it_is_would_restart_pods() {
    let restarts = |kind, desired: &str, live: &str| {
        compare(&workload(kind, "", desired), &workload(kind, "", live))
            .unwrap()
            .literal_write_restarts()
    };
    let memory = |amount| format!("overhead: {{memory: '{amount}'}}");
    assert!(restarts(
        "Deployment",
        "volumes: [{name: a}, {name: b}]",
        "volumes: [{name: b}, {name: a}]"
    ));
    assert!(
        restarts("Deployment", "affinity: {}", "") && !restarts("Deployment", "volumes: []", "")
    );
    assert!(!restarts("Deployment", &memory("1073741824"), &memory("1Gi")));
    for (desired, live, expected) in [
        ("1073741824", "1Gi", true),
        ("1Gi", "1073741824", true),
        ("1e3", "1k", true),
        ("0.5Gi", "512Mi", false),
        ("1.5Ki", "1536", false),
        ("0.25", "250m", false),
        ("1E", "1000P", false),
    ] {
        assert_eq!(restarts("StatefulSet", &memory(desired), &memory(live)), expected, "{desired}");
    }
    assert!(
        !compare(&service("externalIPs: [a, b]"), &service("externalIPs: [b, a]"))
            .unwrap()
            .literal_write_restarts()
    );
}

#[test]
fn the_json_is_the_documented_contract() {
    let mut live =
        held(container("image: a, terminationMessagePolicy: File"), "other", "APP/f:image");
    live["metadata"]["namespace"] = "db".into();
    let expected = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "namespace": "db", "name": "x",
        "verdict": "roll", "consequence": "restarts its pods", "owner": "owner",
        "podsRestarted": null, "podsDeleted": 0, "claimsDeleted": 0,
        "templateChanged": true, "needsReplacement": false, "removalsChecked": true,
        "changes": [{"path": "spec.template.spec.containers[name=app].image", "desired": "b", "live": "a", "manager": "other", "impact": "roll"}],
        "ignored": [{"path": "spec.template.spec.containers[name=app].terminationMessagePolicy", "live": "File", "reason": "default"}],
    });
    let report = owner()
        .compare_values(&container("image: b"), &held(live, "owner", "f:spec/f:replicas"))
        .unwrap();
    assert_eq!(serde_json::to_value(&report).unwrap(), expected);
    assert_eq!(
        (report.api_version(), report.kind(), report.namespace(), report.name()),
        ("apps/v1", "Deployment", Some("db"), "x")
    );
    let count = |path: &str| report.changes_under(&path.parse().unwrap()).count();
    assert_eq!((count("**.image"), count("spec.replicas")), (1, 0));
}

#[test]
fn the_log_line_is_short_and_cannot_affect_a_terminal() {
    let desired = settings(&format!(
        r#"a: "\e[2J\u009b\u202e\n", b: {}, c: x, d: x, e: x, f: x, g: x"#,
        "é".repeat(200)
    ));
    let line = compare(&desired, &recording(&desired, settings("z: x"))).unwrap().to_string();
    assert!(line.starts_with(r#"ConfigMap x: update (no pod restarts, unless a reloader, a checksum or an operator follows this data); data.a: (none) -> "\u001b[2J\u009b\u202e\n"; data.b"#), "{line}");
    assert!(
        line.contains("é...; data.c")
            && line.ends_with("data.e: (none) -> \"x\"; 2 more; 1 ignored"),
        "{line}"
    );
    let five = settings("a: x, b: x, c: x, d: x, e: x");
    let line = compare(&five, &recording(&five, settings(""))).unwrap().to_string();
    assert!(line.ends_with("data.e: (none) -> \"x\""), "{line}");
}

#[test]
fn a_secrets_values_reach_no_report_plan_or_record() {
    let secret = |value: &str| {
        let fields = format!(
            "stringData: {{a: {value}}}, stringdata: {{b: {value}}}, type: {0}, metadata: {{labels: {{c: {0}}}, annotations: {{copy: {value}}}}}",
            &value[..3]
        );
        object("v1", "Secret", &fields)
    };
    let plan = owner().plan(&secret("new-hunter2"), &secret("old-hunter2")).unwrap();
    let shown = format!(
        "{} {plan:?} {} {}",
        plan.report(),
        serde_json::to_string(plan.report()).unwrap(),
        plan.record()
    );
    assert!(!shown.contains("hunter2") && !shown.contains("bmV3LWh1bnRlcjI"), "{shown}");
    let values: Vec<_> =
        plan.report().changes().iter().map(|change| change.desired().unwrap()).collect();
    assert_eq!(values, ["(hidden)", "(hidden)", "new", "(hidden)", "new"]);
    assert_eq!(plan.merged()["data"]["a"], "bmV3LWh1bnRlcjI=");
}

#[test]
fn unfit_input_is_an_error_and_doubtful_input_a_note() {
    let cause = |desired: Value, live: Value| compare(&desired, &live).unwrap_err().to_string();
    assert_eq!(cause(json!([]), settings("")), "the desired value is not an object");
    assert_eq!(cause(settings(""), json!(1)), "the live value is neither an object nor null");
    assert_eq!(cause(json!({"apiVersion": "v1"}), json!({})), "the object has no `kind`");
    assert_eq!(
        cause(settings(""), service("")),
        "cannot compare a desired ConfigMap with a live Service"
    );
    assert_eq!(compare(&json!({"data": {"a": "b"}}), &settings("")).unwrap().kind(), "ConfigMap");

    let scaler = |version, fields| object(version, "HorizontalPodAutoscaler", fields);
    let report = compare(
        &scaler("autoscaling/v2", ""),
        &scaler("autoscaling/v1", "metadata: {deletionTimestamp: now}"),
    )
    .unwrap();
    assert!(
        report.notes()[1].contains("live is autoscaling/v1")
            && report.notes()[2].contains("being deleted"),
        "{report}"
    );
}

#[test]
fn a_change_that_comes_from_a_slip_in_the_manifest_says_so() {
    let fields = "ports: [{containerPort: 80}], env: [{name: A, value: '1'}], tty: true, later: 1";
    let live = recording(&container(""), container(fields));
    let notes =
        |fields| owner().compare_values(&container(fields), &live).unwrap().notes().join("\n");
    for (fields, note) in [
        ("ports: [{containerPort: '80'}]", "containerPort: it must be a number, without quotes"),
        ("env: [{name: A, value: 1}]", "env[name=A].value: it must be text; put it in quotes"),
        ("tty: 'true'", "tty: it must be true or false, without quotes"),
        ("env: {A: b}", "env: it must be a list"),
        ("resources: large", "resources: it must be a map"),
        (
            "resource: {limits: {cpu: 1, memory: 1}}",
            "unknown field `resource`; did you mean `resources`?",
        ),
    ] {
        assert!(
            notes(fields).ends_with(note) && !notes(fields).contains('\n'),
            "{}",
            notes(fields)
        );
    }
    assert_eq!(notes("later: 2, image: new"), "");
    assert_eq!(notes("qqq: 1"), "unknown field `qqq`");
    assert_eq!(notes("q1: 1, q2: 1, q3: 1, q4: 1, q5: 1, q6: 1").lines().count(), 5);
    let embedded = |port: &str| custom(&format!("containers: [{{name: a, image: i, {port}}}]"));
    let live = recording(&embedded(""), embedded(""));
    assert_eq!(
        owner().compare_values(&embedded("qqq: 1, tty: true"), &live).unwrap().notes(),
        NONE
    );
}

#[test]
fn an_ignored_difference_has_more_words_where_its_reason_alone_is_not_clear() {
    let live = container("resources: {limits: {cpu: 1000m}}, terminationMessagePolicy: File");
    let report =
        owner().compare_values(&container("resources: {limits: {cpu: 1}}"), &live).unwrap();
    let details: Vec<_> = report.ignored().iter().map(|ignored| ignored.detail()).collect();
    assert_eq!(details, [Some("the same value in another spelling"), None]);
}

#[test]
fn a_comparer_shows_its_settings_when_debugged() {
    let shown = format!("{:?}", owner().profile("aks").unwrap());
    assert!(shown.contains(r#"Some("owner")"#) && shown.contains(r#"["aks"]"#), "{shown}");
}

#[test]
fn an_error_names_the_input_that_is_at_fault() {
    use permadiff::{ErrorKind, Path, Rules};
    let kinds = [
        owner().compare_values(&json!([]), &json!({})).unwrap_err(),
        Rules::parse("rules: [{ignore: ['a[']}]", "rules.yaml").unwrap_err(),
        "a[".parse::<Path>().unwrap_err(),
        owner().crd(&settings("")).unwrap_err(),
        owner().profile("none").unwrap_err(),
    ]
    .map(|error| error.kind());
    assert_eq!(
        kinds,
        [ErrorKind::Object, ErrorKind::Rules, ErrorKind::Path, ErrorKind::Crd, ErrorKind::Profile]
    );
}
