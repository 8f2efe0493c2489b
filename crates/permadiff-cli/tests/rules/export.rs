//! The shape of each export, and its warnings. `removal` carries out the paths.

use serde_json::{Value, json};

use crate::support::{self, PAIR, Sandbox, deployment, widget};

/// The exported list, and the warnings.
fn export(sandbox: &Sandbox, tool: &str, flags: &str) -> (Value, String) {
    let output = sandbox.succeed(&format!("rules export --to {tool} {flags}"));
    let pointer = match tool {
        "argocd" => "/spec/ignoreDifferences",
        "flux" => "/spec/driftDetection/ignore",
        "flux-kustomization" => "/spec/ignore",
        _ => "/configuration/kubernetes/ignored_annotations",
    };
    (support::parse(&output.stdout).pointer(pointer).expect("the list").clone(), output.stderr)
}

fn export_rules(tool: &str, rules: &Value) -> (Value, String) {
    let sandbox = Sandbox::new();
    sandbox.write_rules(rules);
    export(&sandbox, tool, "rules.yaml")
}

#[test]
fn argocd_gets_an_exact_rule_without_a_warning() {
    let rules = json!([
        {"match": {"kind": "Service", "name": "pg"}, "ignore": ["metadata.annotations[\"a.io/b\"]"], "reason": "Two\nlines: x"},
        {"match": {"group": "core", "namespace": "db"}, "ignoreManagers": ["vpa"]},
    ]);
    let expected = json!([
        {"group": "*", "kind": "Service", "name": "pg", "jsonPointers": ["/metadata/annotations/a.io~1b"]},
        {"group": "", "kind": "*", "namespace": "db", "managedFieldsManagers": ["vpa"]},
    ]);
    assert_eq!(export_rules("argocd", &rules), (expected, String::new()));
}

#[test]
fn flux_gets_globs_as_regular_expressions() {
    let rules = json!([
        {"match": {"group": "example.com", "name": "pg-*", "labels": {"tier": "db", "team": "*"}}, "ignore": ["spec.replicas"]},
        {"match": {"group": ""}, "ignore": ["data.a"]},
    ]);
    let expected = json!([
        {"paths": ["/data/a"], "target": {"group": "^$"}},
        {"paths": ["/spec/replicas"], "target": {"group": "example\\.com", "name": "pg-.*", "labelSelector": "team,tier=db"}},
    ]);
    assert_eq!(export_rules("flux", &rules), (expected, String::new()));
}

#[test]
fn whatever_is_wider_or_left_out_gets_a_warning() {
    const WIDER: &str = "hides more than permadiff does";
    const LEFT_OUT: &str = "cannot be expressed";
    for (tool, rule, warning) in [
        ("argocd", json!({"compare": {"spec.x": "unordered"}}), WIDER),
        ("argocd", json!({"match": {"name": "pg-*"}, "ignoreManagers": ["vpa"]}), WIDER),
        ("argocd", json!({"ignoreManagers": ["vpa-*"]}), LEFT_OUT),
        ("argocd", json!({"enforce": ["spec.x"]}), LEFT_OUT),
        ("argocd", json!({"compare": {"spec.x": "core/v1/PodSpec"}}), LEFT_OUT),
        ("argocd", json!({"compare": {"data.x": "ini"}}), WIDER),
        ("argocd", json!({"compare": {"spec": "zero-is-absent"}}), LEFT_OUT),
        ("argocd", json!({"ignore": ["**"]}), LEFT_OUT),
        ("flux", json!({"compare": {"spec.x": "at-least"}}), WIDER),
        ("flux", json!({"match": {"labels": {"tier": "d*"}}, "ignore": ["spec.x"]}), WIDER),
        ("flux", json!({"ignore": ["spec.x[name=a]"]}), LEFT_OUT),
        ("flux", json!({"ignoreManagers": ["vpa"]}), LEFT_OUT),
        ("postgres-operator", json!({"ignore": ["metadata.annotations.a"]}), WIDER),
        ("postgres-operator", json!({"ignore": ["metadata.annotations.a*"]}), LEFT_OUT),
        ("postgres-operator", json!({"ignore": ["metadata.labels.a"]}), LEFT_OUT),
    ] {
        let (list, warnings) = export_rules(tool, &json!([rule]));
        assert!(warnings.contains(warning), "{tool} {rule}: {warnings}");
        assert_eq!(list == json!([]), warning == LEFT_OUT, "{tool} {rule}: {list}");
    }
}

#[test]
fn only_what_the_other_tool_would_notice_is_exported() {
    for (case, for_argocd, for_flux) in [
        ("readiness-labels-reordered", true, true),
        ("route-schema-defaults", true, false),
        ("aggregated-role-with-empty-rules", true, true),
        ("quantities-stored-canonically", false, false),
        ("allocated-node-ports", false, false),
        ("rancher-annotates-workload", false, false),
        ("env-added-by-hand", false, false),
    ] {
        let (sandbox, flags) = Sandbox::with_case(case);
        let has_entries = |tool| export(&sandbox, tool, &flags).0 != json!([]);
        assert_eq!((has_entries("argocd"), has_entries("flux")), (for_argocd, for_flux), "{case}");
    }
}

#[test]
fn a_real_change_is_pointed_out_and_not_hidden() {
    let sandbox = Sandbox::with_pair(&widget("w", json!({"x": 1})), &widget("w", json!({"x": 2})));
    let (list, warnings) = export(&sandbox, "argocd", PAIR);
    assert_eq!(list, json!([]));
    assert!(warnings.contains("does not hide 1 real change"), "{warnings}");
}

#[test]
fn postgres_operator_gets_the_annotations_that_others_add_and_that_globs_match() {
    let annotated = |annotations: Value| json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "pg", "annotations": annotations}});
    let desired = annotated(json!({"example.com/a": "1", "own": "1"}));
    let live = annotated(
        json!({"example.com/a": "2", "own": "1", "field.cattle.io/publicEndpoints": "[]"}),
    );
    let sandbox = Sandbox::with_pair(&desired, &live);
    sandbox.write_rules(&json!([{"ignore": ["**.annotations[\"example.com/*\"]"]}]));
    let (keys, _) = export(&sandbox, "postgres-operator", &format!("rules.yaml {PAIR}"));
    assert_eq!(keys, json!(["example.com/a", "field.cattle.io/publicEndpoints"]));
}

#[test]
fn a_secrets_string_data_is_exported_as_data() {
    for tool in ["argocd", "flux"] {
        let export =
            |path| export_rules(tool, &json!([{"match": {"kind": "Secret"}, "ignore": [path]}]));
        assert_eq!(export("stringData.password"), export("data.password"));
    }
    let (list, _) = export_rules("argocd", &json!([{"ignore": ["stringData.password"]}]));
    assert_eq!(list[0]["jsonPointers"], json!(["/data/password", "/stringData/password"]));
}

#[test]
fn zero_is_absent_is_exported_only_for_the_zeros_that_the_objects_have() {
    let sandbox = Sandbox::with_pair(
        &widget("w", json!({"on": false, "n": 1})),
        &widget("w", json!({"n": 1})),
    );
    sandbox.write_rules(&json!([{"compare": {"spec": "zero-is-absent"}}]));
    let flags = format!("rules.yaml {PAIR}");
    let (argocd, _) = export(&sandbox, "argocd", &flags);
    assert_eq!(argocd[0]["jqPathExpressions"], json!([".spec.on | select(. == false)"]));
    assert_eq!(export(&sandbox, "flux", &flags).0[0]["paths"], json!(["/spec/on"]));
}

#[test]
fn argocd_is_warned_of_each_list_that_a_sync_would_freeze() {
    let pod = |path: &str| format!("spec.template.spec.{path}");
    for (kind, path, list) in [
        ("Deployment", pod("containers[name=a].image"), None),
        ("Deployment", pod("containers[*].env[name=A]"), None),
        ("Deployment", pod("tolerations"), None),
        ("Deployment", pod("tolerations[key=a]"), Some(pod("tolerations"))),
        ("Deployment", pod("containers[*].args[0]"), Some(pod("containers[*].args"))),
        (
            "StatefulSet",
            "spec.volumeClaimTemplates[*].spec".into(),
            Some("spec.volumeClaimTemplates".into()),
        ),
        ("Widget", pod("containers[name=a].image"), Some(pod("containers"))),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write_rules(&json!([{"match": {"kind": kind}, "ignore": [path]}]));
        let run = sandbox.succeed("rules export --to argocd rules.yaml");
        match list.map(|list| format!("keep all of live's {list}, and drop your own edits")) {
            Some(caution) => drop(run.prints(&caution).warns(&caution)),
            None => assert_eq!(run.stderr, "", "{path}"),
        }
    }
    let (sandbox, flags) = Sandbox::with_case("route-schema-defaults");
    sandbox
        .succeed(&format!("rules export --to argocd {flags}"))
        .warns("write the value as live has it");
}

#[test]
fn an_empty_export_says_why() {
    let [one, two] = [1, 2].map(|x| widget("w", json!({"x": x})));
    for (live, why) in [
        (one.clone(), "do not differ"),
        (two, "only real changes"),
        (widget("w", json!({"x": 1, "y": 1})), "passes over"),
        (widget("other", json!({})), "no object has a live side"),
    ] {
        for tool in ["argocd", "flux", "flux-kustomization"] {
            let run = Sandbox::with_pair(&one, &live)
                .succeed(&format!("rules export --to {tool} {PAIR}"));
            run.prints(why).warns(why);
        }
    }
    Sandbox::new().run("rules export --to flux --profile aks").fails("name them with -f");
}

#[test]
fn flux_gets_what_aks_adds_after_the_write_even_without_managed_fields() {
    let webhook = |selector| {
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": "w"}, "webhooks": [{"name": "a", "namespaceSelector": selector}],
        })
    };
    let own = json!({"key": "team", "operator": "Exists"});
    let added =
        json!({"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]});
    let paths = |desired: Value, live: Value| {
        let sandbox = Sandbox::with_pair(&webhook(desired), &webhook(live));
        ["flux", "flux-kustomization"]
            .map(|tool| export(&sandbox, tool, PAIR).0[0]["paths"][0].clone())
    };
    let list = "/webhooks/0/namespaceSelector/matchExpressions";
    assert_eq!(
        paths(json!({"matchExpressions": [own]}), json!({"matchExpressions": [own, added]})),
        [json!(format!("{list}/1")), json!(list)]
    );
    assert_eq!(
        paths(Value::Null, json!({"matchExpressions": [added]})),
        [Value::Null, Value::Null]
    );
}

#[test]
fn a_kustomization_never_gets_a_position_that_names_another_item_in_the_manifest() {
    let [app, proxy] = ["app", "proxy"].map(|name| json!({"name": name, "image": name}));
    let sandbox = Sandbox::with_pair(
        &deployment("web", json!({"containers": [app]})),
        &deployment("web", json!({"containers": [proxy, app]})),
    );
    sandbox.write_rules(&json!([{"ignore": ["spec.template.spec.containers[name=app].image"]}]));
    let (list, warnings) = export(&sandbox, "flux-kustomization", &format!("rules.yaml {PAIR}"));
    assert_eq!(list, json!([]));
    assert!(warnings.contains("the wrong item"), "{warnings}");
}
