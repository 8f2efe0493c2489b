//! The smallest write that converges.

use serde_json::{Value, json};

use crate::support::*;

/// The owner sent `sent`, the server holds `live`, and the owner now wants `desired`.
fn write(sent: &Value, live: Value, desired: &Value) -> (Vec<String>, Value) {
    let live = recording(sent, live);
    let plan = owner().plan(desired, &live).unwrap();
    assert_eq!(owner().compare_values(desired, plan.merged()).unwrap().changes(), []);
    (operations(&plan, &live), plan.merged()["spec"]["template"]["spec"].clone())
}

fn names(list: &Value) -> String {
    list.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap()).collect()
}

#[test]
fn a_patch_has_a_precondition_the_changes_and_the_record() {
    let mut live = settings("a: x, 'b/~': x");
    live["metadata"]["resourceVersion"] = "7".into();
    let plan = owner().plan(&settings("a: x, 'b/~': z"), &live).unwrap();
    let expected = json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": "7"},
        {"op": "replace", "path": "/data/b~1~0", "value": "z"},
        {"op": "add", "path": "/metadata/annotations", "value": {"permadiff/record.owner": plan.record()}},
    ]);
    assert_eq!(plan.patch(), &expected);
    let plan = owner().plan(&settings("a: x"), &live).unwrap();
    assert_eq!((plan.patch(), plan.merged()), (&json!([]), &live));
}

#[test]
fn a_create_drops_what_the_server_keeps() {
    let exported =
        object("v1", "ConfigMap", "metadata: {uid: a, resourceVersion: '1'}, status: {}");
    let plan = owner().plan(&exported, &Value::Null).unwrap();
    assert_eq!(plan.patch(), &json!([]));
    let expected = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x", "annotations": {"permadiff/record.owner": plan.record()}}});
    assert_eq!(plan.merged(), &expected);
}

#[test]
fn lives_order_spelling_and_foreign_items_stay() {
    let sent =
        pod("containers: [{name: a, resources: {limits: {memory: 0.5Gi}}}, {name: b}, {name: c}]");
    let live = pod(
        "containers: [{name: z}, {name: c}, {name: b}, {name: a, resources: {limits: {memory: 512Mi}}}]",
    );
    let desired = pod(
        "containers: [{name: d}, {name: a, image: i, resources: {limits: {memory: 0.5Gi}}}, {name: c}]",
    );
    let (operations, merged) = write(&sent, live, &desired);
    assert_eq!(
        operations,
        ["add /containers/3/image", "remove /containers/2", "add /containers/3"]
    );
    assert_eq!(names(&merged["containers"]), "zcad");
}

#[test]
fn ordered_lists_take_desireds_order_around_foreign_items() {
    let init = |names: &str| {
        pod(&format!(
            "initContainers: [{}]",
            names.chars().map(|n| format!("{{name: {n}}}")).collect::<Vec<_>>().join(",")
        ))
    };
    for (sent, live, desired, expected) in
        [("ab", "zab", "cadb", "zcadb"), ("ab", "azb", "bca", "bcza"), ("", "z", "ab", "zab")]
    {
        assert_eq!(
            names(&write(&init(sent), init(live), &init(desired)).1["initContainers"]),
            expected
        );
    }
}

#[test]
fn a_new_variable_goes_where_its_references_work() {
    let env = |entries: &str| container(&format!("env: [{entries}]"));
    let (a, b) = ("{name: A}", "{name: B, value: $(C)}");
    for (live, desired, expected) in [
        (format!("{a}, {b}"), format!("{{name: D}}, {a}, {b}"), "ABD"),
        (format!("{a}, {b}"), format!("{a}, {{name: C}}, {b}"), "ACB"),
        (format!("{b}, {a}"), format!("{a}, {{name: C, value: $(A)}}, {b}"), "ACB"),
    ] {
        assert_eq!(
            names(&write(&env(&live), env(&live), &env(&desired)).1["containers"][0]["env"]),
            expected
        );
    }
}

#[test]
fn the_losing_member_of_a_one_of_goes_even_if_it_is_a_default() {
    let sent = pod("volumes: [{name: v}]");
    let desired = pod("volumes: [{name: v, secret: {secretName: s}}]");
    assert_eq!(
        write(&sent, pod("volumes: [{name: v, emptyDir: {}}]"), &desired).0,
        ["add /volumes/0/secret", "remove /volumes/0/emptyDir"]
    );
    let live = container("livenessProbe: {exec: {command: [a]}}");
    assert_eq!(
        write(&container(""), live, &container("livenessProbe: {periodSeconds: 5}")).0,
        ["add /livenessProbe/periodSeconds"]
    );
}

#[test]
fn settings_that_the_new_strategy_forbids_go() {
    let deployment =
        |strategy: &str| workload("Deployment", &format!("strategy: {{{strategy}}}"), "");
    let live = deployment("type: RollingUpdate, rollingUpdate: {maxSurge: 1}");
    assert_eq!(
        write(&pod(""), live, &deployment("type: Recreate")).0,
        ["replace /spec/strategy/type", "remove /spec/strategy/rollingUpdate"]
    );
}

#[test]
fn a_derived_default_goes_with_its_source_unless_someone_chose_it() {
    let (sent, desired) = (service("ports: [{port: 80}]"), service("ports: [{port: 81}]"));
    let live = service("ports: [{port: 80, protocol: TCP, targetPort: 80}]");
    assert_eq!(
        write(&sent, live.clone(), &desired).0,
        ["replace /spec/ports/0/port", "remove /spec/ports/0/targetPort"]
    );
    assert_eq!(
        write(&sent, live.clone(), &service("ports: [{port: 80, name: a}]")).0,
        ["add /spec/ports/0/name"]
    );
    let chosen =
        held(live, "other", r#"f:spec/f:ports/k:{"port":80,"protocol":"TCP"}/f:targetPort"#);
    assert_eq!(write(&sent, chosen, &desired).0, ["replace /spec/ports/0/port"]);
    assert_eq!(
        write(&sent, service("ports: [{port: 80, targetPort: 8080}]"), &desired).0,
        ["replace /spec/ports/0/port"]
    );
}

#[test]
fn the_service_account_alias_goes_with_the_field() {
    let (sent, live) = (
        pod("serviceAccountName: a, hostname: a"),
        pod("serviceAccountName: a, serviceAccount: a, hostname: a"),
    );
    assert_eq!(
        write(&sent, live.clone(), &pod("hostname: a")).0,
        ["remove /serviceAccountName", "remove /serviceAccount"]
    );
    assert_eq!(write(&sent, live, &pod("serviceAccountName: a")).0, ["remove /hostname"]);
}

#[test]
fn a_removed_object_goes_whole_unless_others_have_a_valid_share_in_it() {
    let sent = container(
        "livenessProbe: {exec: {command: [a]}}, securityContext: {runAsUser: 1}, resources: {limits: {cpu: 1}}",
    );
    let live = container(
        "livenessProbe: {exec: {command: [a]}, periodSeconds: 99}, securityContext: {runAsUser: 1, privileged: true}, resources: {limits: {cpu: 1}}",
    );
    assert_eq!(
        write(&sent, live, &container("")).0,
        ["remove /livenessProbe", "remove /resources", "remove /securityContext/runAsUser"]
    );
    let annotated = object("v1", "ConfigMap", "metadata: {annotations: {a: b}}");
    assert_eq!(
        write(&annotated, annotated.clone(), &settings("")).0,
        ["remove /metadata/annotations/a"]
    );
}

#[test]
fn a_write_keeps_lives_value_where_a_rule_ignores() {
    let desired = container("image: new, args: [a], resources: {limits: {cpu: 1, memory: 1Gi}}");
    let live = container("image: old");
    let plan =
        owner().rules(rules("ignore: ['**.image', '**.cpu']")).plan(&desired, &live).unwrap();
    assert_eq!(operations(&plan, &live), ["add /args", "add /resources"]);
    assert_eq!(
        plan.merged()["spec"],
        container("image: old, args: [a], resources: {limits: {memory: 1Gi}}")["spec"]
    );
}

#[test]
fn a_setting_that_still_applies_survives_a_change_beside_it() {
    let desired = service("type: LoadBalancer, selector: {a: new}");
    let live = service("type: LoadBalancer, selector: {a: old}, loadBalancerClass: theirs");
    assert_eq!(
        operations(&owner().plan(&desired, &live).unwrap(), &live),
        ["replace /spec/selector/a"]
    );
}

#[test]
fn a_plan_removes_what_the_previous_manifest_held() {
    let (live, previous) = (settings("a: x, b: x"), settings("a: x"));
    let plan = owner().plan_with_previous(&settings(""), &live, &previous).unwrap();
    assert_eq!(operations(&plan, &live), ["remove /data/a"]);
}

#[test]
fn a_new_list_is_written_without_the_item_that_a_rule_ignores() {
    let (desired, live) = (container("env: [{name: A}, {name: B}]"), container(""));
    let plan = owner().rules(rules("ignore: ['**.env[name=A]']")).plan(&desired, &live).unwrap();
    assert_eq!(operations(&plan, &live), ["add /env"]);
    assert_eq!(plan.merged()["spec"], container("env: [{name: B}]")["spec"]);
}

#[test]
fn a_change_beside_them_clears_nothing_that_desired_sets_or_the_server_does_not_derive() {
    let deployment = |kind: &str| {
        workload(
            "Deployment",
            &format!("strategy: {{type: {kind}, rollingUpdate: {{maxSurge: 1}}}}"),
            "",
        )
    };
    let live = deployment("RollingUpdate");
    assert_eq!(
        write(&live, live.clone(), &deployment("Recreate")).0,
        ["replace /spec/strategy/type"]
    );

    let embedded = |fields: &str| custom(&format!("containers: [{{name: a, {fields}}}]"));
    let live = embedded("image: 'a:latest', imagePullPolicy: Always");
    assert_eq!(
        write(&embedded("image: 'a:latest'"), live, &embedded("image: 'a:1'")).0,
        ["replace /spec/image"]
    );
}

#[test]
fn a_request_goes_with_its_limit_only_if_the_server_copied_it() {
    let pod = |resources: &str| {
        let spec = format!("spec: {{containers: [{{name: a, resources: {{{resources}}}}}]}}");
        object("v1", "Pod", &spec)
    };
    let limits = |cpu: u8| format!("limits: {{cpu: '{cpu}', memory: 1Gi}}");
    let raise = |request: &str| {
        let live = pod(&format!("{}, requests: {{cpu: '{request}', memory: 1Mi}}", limits(1)));
        write(&pod(&limits(1)), live, &pod(&limits(2))).0
    };
    assert_eq!(
        raise("1"),
        ["replace /spec/resources/limits/cpu", "remove /spec/resources/requests/cpu"]
    );
    assert_eq!(raise("500m"), ["replace /spec/resources/limits/cpu"]);
}

#[test]
fn a_plans_debug_form_shows_its_report_and_no_secret() {
    let secret = |value: &str| object("v1", "Secret", &format!("data: {{password: {value}}}"));
    let shown = format!("{:?}", owner().plan(&secret("bmV3"), &secret("b2xk")).unwrap());
    assert!(shown.contains("data.password") && !shown.contains("bmV3"), "{shown}");
}

#[test]
fn a_default_that_live_would_not_get_back_is_written() {
    let job = |spec: &str| {
        object("batch/v1", "Job", &format!("spec: {{completionMode: Indexed, {spec}}}"))
    };
    let live = recording(
        &job("completions: 3, backoffLimit: 2"),
        job("completions: 3, backoffLimit: 2, parallelism: 1"),
    );
    let plan = owner().plan(&job(""), &live).unwrap();
    assert_eq!(
        operations(&plan, &live),
        ["remove /spec/backoffLimit", "replace /spec/completions"]
    );
    assert_eq!(plan.merged()["spec"]["completions"], 1);
}
