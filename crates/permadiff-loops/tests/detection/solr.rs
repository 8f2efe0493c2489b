use permadiff_loops::Cause;
use serde_json::{Value, json};

use crate::support::*;

pub const SPELLING: &str = include_str!("logs/solr-spelling.log");
pub const AUTOPILOT: &str = include_str!("logs/solr-autopilot.jsonl");

const POD: &str = "spec.template.spec";

/// A line as releases since v0.7 print it.
fn line(at: usize, field: &str, from: Value, to: Value) -> String {
    format!(
        "{}\tINFO\tUpdate required because field changed\t{{\"controller\": \"solrcloud\", \"namespace\": \"shop\", \
         \"name\": \"books\", \"statefulSet\": \"books-solrcloud\", \"kind\": \"statefulSet\", \"field\": \"{field}\", \
         \"from\": {from}, \"to\": {to}}}\n",
        minute(at)
    )
}

#[test]
fn quantities_that_print_the_same() {
    let finding = only(explain(SPELLING));
    assert_eq!(finding.object().to_string(), "Deployment default/search-solr-metrics");
    assert_eq!(gist(&finding), format!("respell: {POD}.containers[0].resources"));
    assert_eq!((finding.cycles(), finding.rolls()), (3, 0));
    assert!(finding.stopgaps()[0].contains("`512Mi`"));
}

#[test]
fn autopilot() {
    let finding = only(explain(AUTOPILOT));
    assert_eq!(finding.cause(), Cause::Admission);
    for path in
        ["containers[0].resources.requests.cpu", "securityContext.seccompProfile", "tolerations"]
    {
        assert!(gist(&finding).contains(path), "{}", gist(&finding));
    }
}

#[test]
fn values_are_compared_by_meaning() {
    let (a, b) = (json!({"name": "A", "value": "1"}), json!({"name": "B", "value": "2"}));
    let probe = |timeout: u8| {
        json!(format!(
            "&Probe{{ProbeHandler:ProbeHandler{{Exec:nil,}},TimeoutSeconds:{timeout},PeriodSeconds:5,}}"
        ))
    };
    for (field, from, to, expected) in [
        (
            "Spec.Template.Spec.Containers[1].Env",
            json!([a, b]),
            json!([b, a]),
            format!("reorder: {POD}.containers[1].env"),
        ),
        (
            "Spec.Template.Spec.Containers[0].Args",
            json!(["a", "b"]),
            json!(["b", "a"]),
            format!("reorder: {POD}.containers[0].args"),
        ),
        (
            "Spec.Template.Spec.Containers[0].Env",
            json!([a, b]),
            json!([a]),
            format!("unknown: {POD}.containers[0].env[name=B]"),
        ),
        (
            "Spec.Template.Spec.Containers[0].Ports",
            json!([{"containerPort": 80, "protocol": "TCP"}]),
            json!([{"containerPort": 80}]),
            format!("no-op: {POD}.containers[0].ports[containerPort=80,protocol=TCP].protocol"),
        ),
        (
            "Spec.Template.Spec.Containers[0].LivenessProbe",
            probe(1),
            probe(0),
            format!("no-op: {POD}.containers[0].livenessProbe.timeoutSeconds"),
        ),
        (
            "Spec.Template.Spec.Containers[0].Resources.Limits.Length",
            json!(3),
            json!(2),
            format!("unknown: {POD}.containers[0].resources.limits"),
        ),
        (
            "Spec.Template.Spec.Containers[0].Resources.Requests[cpu]",
            json!("250m"),
            json!("100m"),
            format!("unknown: {POD}.containers[0].resources.requests.cpu"),
        ),
        ("Spec.Template.Spec.Volumes", json!([]), json!(null), format!("respell: {POD}.volumes")),
    ] {
        let finding =
            only(explain(line(0, field, from.clone(), to.clone()) + &line(1, field, from, to)));
        assert_eq!((gist(&finding), finding.cycles()), (expected, 2));
    }
}

#[test]
fn containers_that_trade_places_are_one_reorder() {
    let fields = [
        (1, "Name", "a", "b"),
        (1, "Image", "a:1", "b:1"),
        (2, "Name", "b", "a"),
        (2, "Image", "b:1", "a:1"),
    ];
    let log = fields.map(|(index, field, from, to)| {
        line(0, &format!("Spec.Template.Spec.Containers[{index}].{field}"), json!(from), json!(to))
    });
    assert_eq!(gist(&only(explain(log.concat()))), format!("reorder: {POD}.containers"));
}

#[test]
fn a_new_timestamp_at_each_sync_is_churn() {
    let stamp = |at| json!({"synced": minute(at).to_string()});
    let log: String =
        (1..4).map(|at| line(at, "Spec.Template.Annotations", stamp(at - 1), stamp(at))).collect();
    assert_eq!(gist(&only(explain(log))), "churn: spec.template.metadata.annotations.synced");
}

#[test]
fn early_releases_name_the_object_afterwards() {
    let log = "2020-01-01T00:00:00.000Z\tINFO\tcontroller\tUpdate required because:\t\
               {\"Spec.Template.Spec.Containers[0)].Args changed from\": [\"a\",\"b\"], \"To:\": [\"b\",\"a\"]}\n\
               2020-01-01T00:00:00.001Z\tINFO\tcontrollers.SolrCloud\tUpdating StatefulSet\t{\"namespace\": \"shop\", \"name\": \"old\"}\n";
    let finding = only(explain(log));
    assert_eq!(
        (finding.object().name(), gist(&finding)),
        ("old", format!("reorder: {POD}.containers[0].args"))
    );
}

#[test]
fn a_cut_off_line_still_names_the_field() {
    let cut = &SPELLING[..SPELLING.find("\"to\"").unwrap() + 12];
    assert_eq!(gist(&only(explain(cut))), format!("unknown: {POD}.containers[0].resources"));
}

#[test]
fn a_change_that_settles_is_no_loop() {
    let later = format!(
        "{}\tINFO\tUpdating SolrCloud Status\t{{\"controller\": \"solrcloud\"}}\n",
        minute(30)
    );
    assert_quiet(explain(
        line(0, "Spec.Template.Spec.PriorityClassName", json!("low"), json!("high")) + &later,
    ));
    let scaling: String =
        (1..5).map(|size| line(size, "Spec.Replicas", json!(size), json!(size + 1))).collect();
    assert!(only(explain(scaling)).is_suspect());
}

/// The platform that is blamed when the operator keeps removing `live` from a field of its pods.
fn blamed_platform(field: &str, live: Value) -> Option<String> {
    let desired = if live.is_array() { json!([]) } else { json!({}) };
    let field = format!("Spec.Template.{field}");
    let log: String = (0..3).map(|at| line(at, &field, live.clone(), desired.clone())).collect();
    only(explain(log)).evidence().iter().find_map(|sentence| {
        Some(sentence.split_once("something that ")?.1.split_once(" is known")?.0.to_owned())
    })
}

#[test]
fn a_platform_is_named_for_what_it_adds() {
    let toleration = json!({"key": "kubernetes.io/arch", "operator": "Equal", "value": "amd64"});
    for (field, live, platform) in [
        ("Spec.Tolerations", json!([toleration]), "GKE Autopilot"),
        (
            "Spec.SecurityContext",
            json!({"seccompProfile": {"type": "RuntimeDefault"}}),
            "GKE Autopilot",
        ),
        (
            "Spec.Containers[0].SecurityContext",
            json!({"capabilities": {"drop": ["NET_RAW"]}}),
            "GKE Autopilot",
        ),
        (
            "Spec.Containers[0].Resources",
            json!({"limits": {"ephemeral-storage": "1Gi"}}),
            "GKE Autopilot",
        ),
        ("Annotations", json!({"autopilot.gke.io/warden-version": "2"}), "GKE Autopilot"),
        ("Annotations", json!({"field.cattle.io/ports": "[]"}), "Rancher"),
        ("Annotations", json!({"cloud.google.com/neg": "{}"}), "GKE"),
    ] {
        assert_eq!(blamed_platform(field, live).as_deref(), Some(platform), "{field}");
    }
}

#[test]
fn a_platform_is_not_named_for_a_word_that_it_uses() {
    for (field, live) in [
        ("Spec.NodeSelector", json!({"kubernetes.io/arch": "arm64"})),
        ("Spec.NodeSelector", json!({"cattle.io/os": "linux"})),
        ("Spec.Tolerations", json!([{"key": "kubernetes.io/arch", "value": "s390x"}])),
        ("Spec.Tolerations", json!([{"key": "beta.kubernetes.io/arch", "value": "amd64"}])),
        ("Spec.Containers[0].Args", json!(["--report-ephemeral-storage"])),
        ("Spec.Containers[0].Env", json!([{"name": "PROFILE", "value": "RuntimeDefault"}])),
        ("Spec.Containers[0].SecurityContext", json!({"capabilities": {"add": ["NET_RAW"]}})),
        (
            "Spec.Containers[0].SecurityContext",
            json!({"seccompProfile": {"type": "RuntimeDefault"}}),
        ),
        ("Spec.SecurityContext", json!({"appArmorProfile": {"type": "RuntimeDefault"}})),
        ("Spec.Containers[0].Resources", json!({"limits": {"example.com/ephemeral-storage": "1"}})),
        ("Annotations", json!({"docs": "https://autopilot.gke.io/help"})),
        ("Annotations", json!({"beefcattle.io/herd": "a"})),
        ("Annotations", json!({"cloud.google.com/negotiated": "yes"})),
    ] {
        assert_eq!(blamed_platform(field, live.clone()), None, "{field}: {live}");
    }
}
