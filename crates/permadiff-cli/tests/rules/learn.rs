//! Learning from desired and live files.

use serde_json::{Value, json};

use crate::support::{self, AWKWARD_KEYS, PAIR, Sandbox, deployment, items, verdicts, widget};

#[test]
fn learned_rules_replace_those_of_the_cases_and_still_report_a_neighbouring_edit() {
    let container = "/spec/template/spec/containers/0";
    let neighbours = [
        ("args-shuffled-between-runs", format!("{container}/args/1"), "args"),
        ("args-shuffled-between-runs", format!("{container}/image"), "image"),
        ("duration-respelled-in-custom-resource", "/spec/names/0".to_owned(), "names"),
        ("flag-pairs-shuffled", format!("{container}/args/2"), "args"),
        ("ini-lines-shuffled", "/data/agent.conf".to_owned(), "agent.conf"),
        ("json-array-shuffled", "/metadata/annotations/example.com~1links".to_owned(), "links"),
        ("zeros-dropped-by-controller", "/spec/description".to_owned(), "description"),
        ("image-rewritten-to-mirror", format!("{container}/imagePullPolicy"), "imagePullPolicy"),
        (
            "webhook-selector-extended-by-platform",
            "/webhooks/0/namespaceSelector/matchExpressions/0/values/0".to_owned(),
            "values",
        ),
    ];
    for name in support::case_names() {
        let folder = support::cases().join(&name);
        let case = support::parse(&std::fs::read_to_string(folder.join("case.yaml")).unwrap());
        let needs_rules = case["verdict"] == "in-sync" && folder.join("rules.yaml").exists();
        assert_eq!(neighbours.iter().any(|(case, ..)| *case == name), needs_rules, "{name}");
    }
    for (name, pointer, word) in neighbours {
        let (sandbox, flags) = Sandbox::with_case(name);
        let rules = sandbox.learn(&flags);
        assert!(items(&rules).iter().all(|rule| rule["reason"].is_string()), "{name}");
        assert_eq!(sandbox.changes_left(&flags), [""; 0], "{name}");

        let mut desired = sandbox.read("desired.yaml");
        pointer.parse::<jsonptr::PointerBuf>().unwrap().assign(&mut desired, "edited").unwrap();
        sandbox.write_objects("desired.yaml", &desired);
        let changes = sandbox.changes_left(&flags);
        assert!(
            !changes.is_empty() && changes.iter().all(|path| path.contains(word)),
            "{name}: {changes:?}"
        );
    }
}

#[test]
fn learned_rules_still_report_a_real_change_of_the_same_field() {
    for (learned_from, tried_on, path) in [
        ("duration-respelled-in-custom-resource", "duration-really-changed", "spec.lifetime"),
        (
            "image-rewritten-to-mirror",
            "image-upgraded-behind-mirror",
            "spec.template.spec.containers[name=app].image",
        ),
    ] {
        let (teacher, flags) = Sandbox::with_case(learned_from);
        let rules = support::rule_file(&teacher.learn(&flags));
        let (sandbox, flags) = Sandbox::with_case(tried_on);
        sandbox.write("learned.yaml", rules.to_string());
        assert_eq!(sandbox.changes_left(&flags), [path]);
    }
}

#[test]
fn every_recorded_pair_can_be_explained() {
    for name in support::case_names() {
        let (sandbox, flags) = Sandbox::with_case(&name);
        sandbox.learn(&flags);
        assert_eq!(sandbox.changes_left(&flags), [""; 0], "{name}");
    }
}

#[test]
fn the_narrowest_remedy_wins() {
    let route = |name: &str, timeout: &str| json!({"name": name, "timeout": timeout});
    for (desired, live, expected) in [
        (json!("0.5Gi"), json!("512Mi"), &["spec.x: quantity"][..]),
        (json!("1h"), json!("1h0m0s"), &["spec.x: duration"]),
        (json!("{\"a\": 1, \"b\": 2}"), json!("{\"b\":2,\"a\":1}"), &["spec.x: json"]),
        (json!("a: 1\nb: 2\n"), json!("b: 2\na: 1"), &["spec.x: yaml"]),
        (json!("pg:17"), json!("mirror.example/pg:17"), &["spec.x: image"]),
        (json!("[1, [2, 3]]"), json!("[[3,2],1]"), &["spec.x: json-unordered"]),
        (json!("--on=a,b"), json!("--on=b,a"), &["spec.x: comma-set"]),
        (json!(["run", "--on=a,b"]), json!(["run", "--on=b,a"]), &["spec.x[*]: comma-set"]),
        (json!("a=1\nb=2\n"), json!("b=2\na=1\n"), &["spec.x: ini"]),
        (json!({"on": false, "n": 1}), json!({"n": 1}), &["spec.x.on: zero-is-absent"]),
        (json!({"on": true, "n": 1}), json!({"n": 1}), &["spec.x.on: ignore"]),
        (json!("100m"), json!("250m"), &["spec.x: at-least"]),
        (json!("250m"), json!("100m"), &["spec.x: ignore"]),
        (json!(["a", "b"]), json!(["b", "a"]), &["spec.x: unordered"]),
        (json!(["a", "b"]), json!(["a", "c"]), &["spec.x[1]: ignore"]),
        (json!(["a", "b"]), json!(["a"]), &["spec.x: ignore"]),
        (json!(["1h", "2h"]), json!(["60m", "120m"]), &["spec.x[*]: duration"]),
        (
            json!([route("a", "1s"), route("b", "1s")]),
            json!([route("a", "1s")]),
            &["spec.x[name=b]: ignore"],
        ),
        (
            json!([route("a", "1h"), route("b", "1s")]),
            json!([route("b", "1s"), route("a", "60m")]),
            &["spec.x: unordered", "spec.x[name=a].timeout: duration"],
        ),
    ] {
        let sandbox = Sandbox::with_pair(
            &widget("w", json!({"x": desired})),
            &widget("w", json!({"x": live})),
        );
        assert_eq!(verdicts(&sandbox.learn(PAIR)), expected, "{desired} as {live}");
        assert_eq!(sandbox.changes_left(PAIR), [""; 0], "{desired} as {live}");
    }
}

#[test]
fn an_added_item_is_named_by_its_key_or_else_allowed_by_superset() {
    let pod = |tolerations: Value, drop: Value| {
        let container = json!({"name": "app", "securityContext": {"capabilities": {"drop": drop}}});
        deployment("web", json!({"containers": [container], "tolerations": tolerations}))
    };
    let desired = pod(json!([{"key": "gpu"}]), json!(["CHOWN"]));
    let mut live = pod(json!([{"key": "mesh"}, {"key": "gpu"}]), json!(["CHOWN", "NET_RAW"]));
    let fields = json!({"f:spec": {"f:template": {"f:spec": {"f:tolerations": {}, "f:containers": {
        "k:{\"name\":\"app\"}": {".": {}, "f:securityContext": {"f:capabilities": {"f:drop": {}}}},
    }}}}});
    live["metadata"]["managedFields"] = json!([{"manager": "owner", "operation": "Update", "fieldsType": "FieldsV1", "fieldsV1": fields}]);
    let sandbox = Sandbox::with_pair(&desired, &live);
    assert_eq!(
        verdicts(&sandbox.learn(PAIR)),
        [
            "spec.template.spec.containers[name=app].securityContext.capabilities.drop: superset",
            "spec.template.spec.tolerations[key=mesh]: ignore",
        ]
    );

    sandbox.write_objects("desired.yaml", &pod(json!([]), json!(["CHOWN"])));
    assert_eq!(sandbox.changes_left(PAIR), ["spec.template.spec.tolerations[1]"]);
}

#[test]
fn objects_share_a_rule_unless_it_would_reach_one_that_needs_none() {
    let all = |objects: &[(&str, &str)]| -> Value {
        objects.iter().map(|(name, size)| widget(name, json!({"size": size}))).collect()
    };
    let names = |rules: Value| -> Value {
        items(&rules).iter().map(|rule| rule["match"]["name"].clone()).collect()
    };

    let desired = all(&[("pg-a", "1Gi"), ("pg-b", "1Gi"), ("web", "1Gi"), ("pg-c", "1Gi")]);
    let live = |last| all(&[("pg-a", "2Gi"), ("pg-b", "3Gi"), ("web", "1Gi"), ("pg-c", last)]);
    assert_eq!(names(Sandbox::with_pair(&desired, &live("2Gi")).learn(PAIR)), json!(["pg-*"]));
    assert_eq!(
        names(Sandbox::with_pair(&desired, &live("1Gi")).learn(PAIR)),
        json!(["pg-a", "pg-b"])
    );
}

#[test]
fn a_mirror_seen_in_several_containers_gives_one_rule() {
    let all = |mirror: &str| -> Value {
        let pod =
            |name| json!({"containers": [{"name": name, "image": format!("{mirror}{name}:1")}]});
        ["web", "worker"].map(|name| deployment(name, pod(name))).into()
    };
    let rules = Sandbox::with_pair(&all(""), &all("mirror.example/")).learn(PAIR);
    assert_eq!(verdicts(&rules), ["spec.template.spec.containers[*].image: image"]);
    assert_eq!(rules[0]["match"], json!({"group": "apps", "kind": "Deployment"}));
}

#[test]
fn a_rule_for_an_awkward_key_covers_that_key_alone() {
    let spec = |value: &dyn Fn(&str) -> &'static str| {
        let map: serde_json::Map<_, _> =
            AWKWARD_KEYS.iter().map(|key| ((*key).to_owned(), value(key).into())).collect();
        let list: Value =
            AWKWARD_KEYS.iter().map(|key| json!({"name": key, "text": value(key)})).collect();
        widget("w*", json!({"map": map, "list": list}))
    };
    for chosen in AWKWARD_KEYS {
        let sandbox = Sandbox::with_pair(
            &spec(&|_| "old"),
            &spec(&|key| if key == chosen { "new" } else { "old" }),
        );
        sandbox.learn(PAIR);
        assert_eq!(sandbox.changes_left(PAIR), [""; 0], "{chosen:?}");
        sandbox.write_objects("live.yaml", &spec(&|_| "new"));
        assert_eq!(sandbox.changes_left(PAIR).len(), 2 * (AWKWARD_KEYS.len() - 1), "{chosen:?}");
    }
}

#[test]
fn nothing_that_is_printed_holds_a_secrets_value() {
    let secret = |field: &str, data: Value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, field: data});
    // "hunter3" and "9999" in base64.
    let live = secret("data", json!({"password": "aHVudGVyMw==", "pin": "OTk5OQ=="}));
    let sandbox = Sandbox::with_pair(
        &secret("stringData", json!({"password": "hunter2", "pin": "1234"})),
        &live,
    );
    assert_eq!(verdicts(&sandbox.learn(PAIR)), ["data.password: ignore", "data.pin: ignore"]);
    for command in [
        "learn",
        "check learned.yaml",
        "export learned.yaml --to argocd",
        "export learned.yaml --to flux",
    ] {
        let output = sandbox.succeed(&format!("rules {command} {PAIR}"));
        let text = output.stdout + &output.stderr;
        assert!(
            ["hunter", "aHVudGVy", "1234", "9999", "OTk5"]
                .iter()
                .all(|value| !text.contains(value)),
            "{text}"
        );
    }
}

#[test]
fn new_rules_can_be_appended_to_the_old_ones_and_say_what_they_hide() {
    let sandbox = Sandbox::with_pair(
        &widget("w", json!({"a": "1h", "b": "x"})),
        &widget("w", json!({"a": "60m", "b": "y"})),
    );
    let old = "apiVersion: permadiff/v1\nkind: Rules\nrules:\n- compare: {spec.a: duration}\n";
    sandbox.write(".permadiff.yaml", old);
    let output = sandbox.succeed(&format!("rules learn {PAIR}"));
    assert!(
        output.stdout.contains("# Hides every edit") && !output.stdout.contains("spec.a"),
        "{}",
        output.stdout
    );
    assert!(output.stderr.contains("`ignore` will hide every edit to 1 path"), "{}", output.stderr);

    sandbox.write(".permadiff.yaml", format!("{old}{}", output.stdout));
    sandbox.succeed(&format!("diff {PAIR}"));
    assert_eq!(sandbox.learn(PAIR), json!([]));
}

#[test]
fn a_larger_number_is_more_only_where_it_is_an_amount() {
    let amounts =
        ["replicas", "cpu", "timeoutSeconds", "max_connections", "POOL_SIZE", "portCount"];
    let others = [
        "port",
        "targetPort",
        "HTTP_PORT",
        "port2",
        "maxPort",
        "runAsUser",
        "fsGroup",
        "uid",
        "nodeID",
        "defaultMode",
        "priority",
        "version",
        "schemaRevision",
        "storageClass",
        "vlan",
        "x",
    ];
    let fields = || amounts.iter().chain(&others);
    let side = |number: u32| {
        let map: Value = fields().map(|&field| (field, number)).collect();
        let env: Value =
            fields().map(|field| json!({"name": field, "value": number.to_string()})).collect();
        widget("w", json!({"map": map, "env": env, "limits": {"gpu": number}}))
    };
    let mut expected = vec!["spec.limits.gpu: at-least".to_owned()];
    for field in fields() {
        let verb = if amounts.contains(field) { "at-least" } else { "ignore" };
        expected.push(format!("spec.map.{field}: {verb}"));
        expected.push(format!("spec.env[name={field}].value: {verb}"));
    }
    expected.sort();
    assert_eq!(verdicts(&Sandbox::with_pair(&side(8080), &side(15001)).learn(PAIR)), expected);
}

#[test]
fn an_identifier_in_another_spelling_is_not_the_same_amount() {
    let desired =
        widget("w", json!({"version": "1.10", "mode": "0644", "tag": "1k", "port": "80"}));
    let live = widget("w", json!({"version": "1.1", "mode": "644", "tag": "2k", "port": 80}));
    assert_eq!(
        verdicts(&Sandbox::with_pair(&desired, &live).learn(PAIR)),
        ["spec.mode: ignore", "spec.port: quantity", "spec.tag: ignore", "spec.version: ignore"]
    );
}

#[test]
fn of_lists_that_are_tried_together_only_the_reordered_become_unordered() {
    let pod = |first: [&str; 2], second: [&str; 2]| {
        let containers = json!([{"name": "a", "args": first}, {"name": "b", "args": second}]);
        deployment("web", json!({"containers": containers}))
    };
    let sandbox = Sandbox::with_pair(&pod(["x", "y"], ["x", "y"]), &pod(["y", "x"], ["x", "z"]));
    assert_eq!(
        verdicts(&sandbox.learn(PAIR)),
        [
            "spec.template.spec.containers[name=a].args: unordered",
            "spec.template.spec.containers[name=b].args[1]: ignore",
        ]
    );
}

#[test]
fn no_selector_or_filter_holds_a_credential_or_its_placeholder() {
    let item =
        |text: &str| json!({"host": "postgres://app:hunter2@db", "port": 5432, "text": text});
    let side = |text, args: &[&str]| widget("w", json!({"list": [item(text)], "args": args}));
    let sandbox =
        Sandbox::with_pair(&side("a", &["-v"]), &side("b", &["-v", "--password=hunter3"]));
    let flags = format!("{PAIR} --previous desired.yaml");
    assert_eq!(verdicts(&sandbox.learn(&flags)), ["spec.list[port=5432].text: ignore"]);
    let export = sandbox.succeed(&format!("rules export --to argocd {flags}")).stdout;
    assert!(export.contains(".spec.args[1]"), "{export}");
    assert!(!export.contains("hunter") && !export.contains("hidden"), "{export}");
}

#[test]
fn a_mode_that_is_learned_from_a_shuffle_still_reports_its_twin() {
    for (shuffled, twin, mode) in [
        ("flag-pairs-shuffled", "flag-pairs-values-swapped", "comma-set"),
        ("ini-lines-shuffled", "ini-line-moved-to-other-section", "ini"),
        ("json-array-shuffled", "json-array-values-swapped", "json-unordered"),
        ("zeros-dropped-by-controller", "zeros-dropped-and-flag-turned-off", "zero-is-absent"),
    ] {
        let (teacher, flags) = Sandbox::with_case(shuffled);
        let rules = teacher.learn(&flags);
        let learned = verdicts(&rules);
        assert!(
            !learned.is_empty() && learned.iter().all(|line| line.ends_with(mode)),
            "{learned:?}"
        );
        let (sandbox, flags) = Sandbox::with_case(twin);
        sandbox.write("learned.yaml", support::rule_file(&rules).to_string());
        assert_eq!(sandbox.changes_left(&flags).len(), 1, "{twin}");
    }
}
