//! Other tools' rules, as permadiff's.

use serde_json::{Value, json};

use crate::support::{self, AWKWARD_KEYS, PAIR, Run, Sandbox, deployment, items, widget};

fn import(sandbox: &Sandbox, tool: &str, settings: &Value, flags: &str) -> Run {
    sandbox.write("settings.json", format!("{settings:#}"));
    let run = sandbox.succeed(&format!("rules import --from {tool} settings.json {flags}"));
    sandbox.write("imported.yaml", &run.stdout).succeed("rules check imported.yaml");
    run
}

/// The rules without their reasons.
fn rules(run: &Run) -> Value {
    let mut rules = support::parse(&run.stdout)["rules"].take();
    for rule in rules.as_array_mut().unwrap() {
        rule.as_object_mut().unwrap().remove("reason");
    }
    rules
}

fn application(entries: Value) -> Value {
    json!({"kind": "Application", "spec": {"ignoreDifferences": entries}})
}

fn from_jq(expression: &str) -> Run {
    let entry = json!({"group": "*", "kind": "*", "jqPathExpressions": [expression]});
    import(&Sandbox::new(), "argocd", &application(json!([entry])), "")
}

fn from_target(target: &Value) -> Run {
    let kustomization = json!({"spec": {"ignore": [{"paths": ["/spec/x"], "target": target}]}});
    import(&Sandbox::new(), "flux", &kustomization, "")
}

#[test]
fn argocd_entries_are_found_wherever_they_stand() {
    let entry = json!({"kind": "ConfigMap", "name": "tcp", "jsonPointers": ["/data/80", "/a~1b/0"], "managedFieldsManagers": ["vpa"]});
    let set = json!({"spec": {"template": application(json!([{"group": "apps", "kind": "*", "jsonPointers": ["/a"]}]))}});
    let settings = json!({"data": {
        "resource.customizations.ignoreDifferences.all": "jsonPointers: [/b]",
        "resource.customizations.ignoreDifferences.example.com_Db": "jsonPointers: [/c]",
        "resource.customizations.ignoreResourceUpdates.all": "jsonPointers: [/not-this]",
        "resource.customizations": "example.com/Db: {ignoreDifferences: 'jsonPointers: [/overridden]'}\nService: {ignoreDifferences: 'jsonPointers: [/d]'}",
    }});
    let list = json!({"items": [application(json!([entry])), set, settings]});
    let run = import(&Sandbox::new(), "argocd", &list, "");
    let expected = json!([
        {"match": {"group": "", "kind": "ConfigMap", "name": "tcp"}, "ignore": ["data.80", "[\"a/b\"][0]"], "ignoreManagers": ["vpa"]},
        {"match": {"group": "apps"}, "ignore": ["a"]},
        {"ignore": ["b"]},
        {"match": {"group": "example.com", "kind": "Db"}, "ignore": ["c"]},
        {"match": {"group": "", "kind": "Service"}, "ignore": ["d"]},
    ]);
    assert_eq!((rules(&run), run.stderr.as_str()), (expected, ""));
    run.prints("settings.json:7.");
}

#[test]
fn common_jq_paths_are_translated() {
    for (expression, expected) in [
        (".webhooks[]?.clientConfig.caBundle", json!(["webhooks[*].clientConfig.caBundle"])),
        (r#".metadata.annotations."a.io/b""#, json!([r#"metadata.annotations["a.io/b"]"#])),
        (r#".metadata.labels.["a*"]"#, json!([r#"metadata.labels["a\*"]"#])),
        (".metadata.labels[]", json!(["metadata.labels.*"])),
        (".spec.a[2] | .b", json!(["spec.a[2].b"])),
        (".. | .weight?", json!(["**.weight"])),
        (r#".a[] | select(.name == "x") | .image"#, json!(["a[name=x].image"])),
        (r#".a[]|select(.name=="x").env[]|select(.name=="B")"#, json!(["a[name=x].env[name=B]"])),
        (r#".a[] | select(.port == 53 and .b.c == "u")"#, json!(["a[port=53,b.c=u]"])),
        (r#".a[] | select(.name == "x" or .name == "y")"#, json!(["a[name=x]", "a[name=y]"])),
        (r#".a[] | select(.name | startswith("istio-"))"#, json!(["a[name=istio-*]"])),
    ] {
        let run = from_jq(expression);
        assert_eq!((rules(&run), run.stderr.as_str()), (json!([{"ignore": expected}]), ""));
    }
    let run = from_jq(r#"select(.metadata.labels.tier == "db") | .spec.x"#);
    assert_eq!(rules(&run), json!([{"match": {"labels": {"tier": "db"}}, "ignore": ["spec.x"]}]));
}

#[test]
fn other_jq_is_named_and_never_widened() {
    for expression in [
        "",
        ".",
        ".a[-1]",
        ".a[1:2]",
        ".a, .b",
        ".a | keys",
        ".a[] | select(.name != \"x\")",
        ".a[] | select(.name == \"x\" | not)",
        ".a[] | select(.name == null)",
        ".a[] | select(.x == 1.5)",
        ".a[] | select(.k == \"v\" or .name | startswith(\"x\"))",
        ".a[].weight | select(. == 1)",
        ".a | select(.b == \"x\")",
        ".a[\"\\(.b)\"]",
        ".a[\"é",
    ] {
        let run = from_jq(expression).warns(&format!("`{expression}` is left out"));
        assert_eq!(rules(&run), json!([]), "{expression}");
    }
}

#[test]
fn flux_targets_become_globs_or_are_left_out() {
    for (target, expected) in [
        (
            json!({"group": "^$", "kind": "", "name": "pg-.*"}),
            json!([{"group": "", "name": "pg-*"}]),
        ),
        (
            json!({"group": "a.io", "namespace": r"^b\.c$"}),
            json!([{"group": "a.io", "namespace": "b.c"}]),
        ),
        (
            json!({"kind": "(Daemon|Stateful)Set"}),
            json!([{"kind": "DaemonSet"}, {"kind": "StatefulSet"}]),
        ),
        (json!({"name": "pg-[01]"}), json!([{"name": "pg-0"}, {"name": "pg-1"}])),
        (
            json!({"labelSelector": "a, b in (x, y)"}),
            json!([{"labels": {"a": "*", "b": "x"}}, {"labels": {"a": "*", "b": "y"}}]),
        ),
        (json!({"name": r"pg-\d+"}), json!([])),
        (json!({"name": "("}), json!([])),
        (json!({"name": "[a-z][a-z][a-z]"}), json!([])),
        (json!({"name": 7}), json!([])),
        (json!({"labelSelector": "a!=b"}), json!([])),
        (json!({"labelSelector": "a notin (b)"}), json!([])),
        (json!({"labelSelector": "!a"}), json!([])),
        (json!({"annotationSelector": "a=b"}), json!([])),
    ] {
        let run = from_target(&target);
        let matches: Value = items(&rules(&run)).iter().map(|rule| rule["match"].clone()).collect();
        assert_eq!(run.stderr.contains("left out"), expected == json!([]), "{target}");
        assert_eq!(matches, expected, "{target}");
    }
}

#[test]
fn an_export_comes_back_as_the_rule_that_it_was() {
    let quoted = |key: &&str| Value::from(*key).to_string().replace('*', "\\*");
    let keys = AWKWARD_KEYS.iter().filter(|key| **key != "*").map(quoted);
    let normal = |path: &Value| path.as_str().unwrap().parse::<permadiff::Path>().unwrap();
    for (tool, pattern) in [
        ("argocd", "data[KEY]"),
        ("argocd", "spec.items[name=KEY].x"),
        ("flux", "data[KEY]"),
        ("flux-kustomization", "data[KEY]"),
    ] {
        let paths: Value = keys.clone().map(|key| pattern.replace("KEY", &key)).collect();
        let target = json!({"group": "example.com", "kind": "Widget", "name": "a.b"});
        let sandbox = Sandbox::new();
        sandbox.write_rules(&json!([{"match": target, "ignore": paths}]));
        let export = sandbox.succeed(&format!("rules export --to {tool} rules.yaml")).stdout;
        let from = tool.trim_end_matches("-kustomization");
        let back = rules(&import(&sandbox, from, &support::parse(&export), ""));
        let set =
            |paths| items(paths).iter().map(normal).collect::<std::collections::BTreeSet<_>>();
        assert_eq!((&back[0]["match"], set(&back[0]["ignore"])), (&target, set(&paths)), "{tool}");
    }
}

#[test]
fn objects_show_which_rules_are_wider_than_needed() {
    let web = |image: &str, env: Value| {
        deployment("web", json!({"containers": [{"name": "app", "image": image, "env": env}]}))
    };
    let [a, b] = ["A", "B"].map(|name| json!({"name": name, "value": "1"}));
    let gear = |name, size| widget(name, json!({"size": size, "mode": "fast"}));
    let sandbox = Sandbox::with_pair(
        &json!([web("app:1", json!([a, b])), gear("one", "s"), gear("two", "s")]),
        &json!([
            web("mirror.example.com/app:1", json!([b, a])),
            gear("one", "l"),
            gear("two", "s")
        ]),
    );
    let of_pod = |path: &str| json!({"group": "apps", "kind": "Deployment", "jsonPointers": [format!("/spec/template/spec/{path}")]});
    let of_gear = |name: &str, path: &str| json!({"group": "*", "kind": "Widget", "name": name, "jsonPointers": [path]});
    for (entry, remark) in [
        (
            of_pod("containers"),
            "`image` for spec.template.spec.containers[name=app].image would do",
        ),
        (of_pod("containers/0/env"), "is not needed now"),
        (of_gear("one", "/spec"), "`ignore` for spec.size would do"),
        (of_gear("", "/spec/size"), "it differs only in Widget demo/one"),
        (of_gear("one", "/spec/mode"), "it hides no change"),
        (of_gear("three", "/spec"), "matches none of the objects"),
    ] {
        import(&sandbox, "argocd", &application(json!([entry])), PAIR).warns(remark).prints(remark);
    }
    let exact =
        import(&sandbox, "argocd", &application(json!([of_gear("one", "/spec/size")])), PAIR);
    assert_eq!(exact.stderr, "");
}

#[test]
fn a_file_without_rules_or_with_bad_yaml_fails() {
    let sandbox = Sandbox::new();
    sandbox.write("app.yaml", "kind: Application\nspec: {}\n").write("bad.yaml", "a: 1\nb: [\n");
    sandbox.run("rules import --from argocd app.yaml").fails("app.yaml: found no entry");
    sandbox.run("rules import --from flux bad.yaml").fails("bad.yaml:");
    sandbox.write("pasted.yaml", "```yaml\nkind: Application\n```\n");
    sandbox
        .run("rules import --from argocd pasted.yaml")
        .fails("pasted.yaml:1: this is a Markdown");
}
