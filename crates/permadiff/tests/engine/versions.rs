//! Objects in two API versions, and what only the source of newer releases shows.

use serde_json::{Value, json};

use crate::support::*;

fn autoscaler(version: &str, spec: &str) -> Value {
    object(
        &format!("autoscaling/{version}"),
        "HorizontalPodAutoscaler",
        &format!("spec: {{{spec}}}"),
    )
}

fn cpu_metric(percent: u8) -> String {
    format!(
        "metrics: [{{type: Resource, resource: {{name: cpu, target: {{type: Utilization, averageUtilization: {percent}}}}}}}]"
    )
}

/// `live` as it is after the owner wrote `sent`, with a record, in the version of `sent`.
fn written(sent: &Value, live: Value, field: &str) -> Value {
    let mut live = recording(sent, live);
    let fields = json!({
        "f:metadata": {"f:annotations": {"f:permadiff/record.owner": {}}},
        "f:spec": {format!("f:{field}"): {}},
    });
    live["metadata"]["managedFields"] =
        json!([{"manager": "owner", "apiVersion": sent["apiVersion"], "fieldsV1": fields}]);
    live
}

#[test]
fn an_autoscalers_removed_target_is_seen_in_every_mix_of_versions() {
    let forms = [
        (autoscaler("v1", "targetCPUUtilizationPercentage: 65"), "targetCPUUtilizationPercentage"),
        (autoscaler("v2", &cpu_metric(65)), "metrics"),
    ];
    for (sent, field) in &forms {
        for (read, _) in &forms {
            let live = written(sent, read.clone(), field);
            for (same, _) in &forms {
                assert_eq!(changes(&owner().compare_values(same, &live).unwrap()), NONE);
                let mut without_target = same.clone();
                without_target["spec"] = json!({});
                let report = owner().compare_values(&without_target, &live).unwrap();
                assert_eq!(changes(&report).len(), 1, "{without_target} against {live}");
                assert_eq!(report.notes(), NONE);
            }
        }
    }
}

#[test]
fn a_previous_autoscaler_in_the_older_version_shows_the_removal() {
    let previous = autoscaler("v1", "targetCPUUtilizationPercentage: 65");
    let (desired, live) = (autoscaler("v2", ""), autoscaler("v2", &cpu_metric(65)));
    let report = owner().compare_with_previous(&desired, &live, &previous).unwrap();
    assert_eq!(changes(&report), ["spec.metrics"]);
}

#[test]
fn an_autoscalers_patch_fits_the_live_version() {
    let (v1, v2) =
        (autoscaler("v1", "targetCPUUtilizationPercentage: 50"), autoscaler("v2", &cpu_metric(65)));
    assert_eq!(
        operations(&owner().plan(&v1, &v2).unwrap(), &v2),
        ["replace /spec/metrics/0/resource/target/averageUtilization"]
    );
    let refusal = owner().plan(&v2, &v1).unwrap_err().to_string();
    assert!(refusal.ends_with("read the live object as autoscaling/v2"), "{refusal}");
}

#[test]
fn the_defaults_of_newer_releases_are_no_changes() {
    for (api_version, kind, path, value) in [
        ("admissionregistration.k8s.io/v1", "MutatingAdmissionPolicy", "failurePolicy", "Fail"),
        ("storage.k8s.io/v1", "CSIDriver", "preventPodSchedulingIfMissing", "false"),
        ("scheduling.k8s.io/v1beta1", "PodGroup", "disruptionMode", "{single: {}}"),
    ] {
        let live = object(api_version, kind, &format!("spec: {{{path}: {value}}}"));
        let desired = object(api_version, kind, "spec: {}");
        assert_eq!(edit(&desired, &live), [format!("spec.{path}: default")]);
    }
}

#[test]
fn a_suspended_job_may_be_resized_while_no_pod_runs() {
    let job = |cpu: u8, suspend: bool, status: &str| {
        let pod = format!("containers: [{{name: app, resources: {{limits: {{cpu: {cpu}}}}}}}]");
        let spec = format!("suspend: {suspend}, template: {{spec: {{{pod}}}}}");
        object("batch/v1", "Job", &format!("spec: {{{spec}}}, status: {{{status}}}"))
    };
    let stopped =
        "startTime: '2026-01-01T00:00:00Z', conditions: [{type: Suspended, status: 'True'}]";
    for (suspend, status, impact) in [
        (true, "", "update"),
        (true, stopped, "update"),
        (true, &format!("active: 1, {stopped}"), "replace"),
        (true, "startTime: '2026-01-01T00:00:00Z'", "replace"),
        (false, "", "replace"),
    ] {
        let found = edit(&job(2, suspend, ""), &job(1, suspend, status));
        assert_eq!(found, [format!("resources.limits.cpu: {impact}")], "{status}");
    }
}

#[test]
fn only_the_size_of_a_pod_groups_gang_may_change() {
    let group = |policy: &str| {
        let spec = format!("spec: {{schedulingPolicy: {{{policy}}}}}");
        object("scheduling.k8s.io/v1beta1", "PodGroup", &spec)
    };
    let live = group("gang: {minCount: 2}");
    let verdict = |desired| owner().compare_values(&desired, &live).unwrap().verdict().to_string();
    assert_eq!(verdict(group("gang: {minCount: 3}")), "update");
    assert_eq!(verdict(group("basic: {}")), "replace");
}
