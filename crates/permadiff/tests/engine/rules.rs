//! Rule files: every verb, every mode, and every way to get one wrong.

use std::collections::BTreeSet;

use permadiff::Rules;

use crate::support::*;

#[test]
fn ignore_covers_additions_removals_and_what_lies_below() {
    let live = container("image: a, resources: {limits: {cpu: 1}}");
    let desired = container("image: b, resources: {requests: {cpu: 1}}");
    assert_eq!(
        diff_under(
            "ignore: ['**.containers[name=app].resources']",
            &desired,
            &recording(&live, live.clone())
        ),
        ["image: roll", "resources.requests.cpu: rule", "resources.limits.cpu: rule"]
    );
    let tolerate =
        |seconds: u8| pod(&format!("tolerations: [{{key: a, tolerationSeconds: {seconds}}}]"));
    assert_eq!(
        diff_under("ignore: ['**.tolerations[key=a]']", &tolerate(1), &tolerate(2)),
        ["tolerations[0].tolerationSeconds: rule"]
    );
}

#[test]
fn scalar_modes_accept_the_same_meaning_and_nothing_more() {
    for (mode, desired, same, other) in [
        ("quantity", "1Gi", "1024Mi", "2Gi"),
        ("at-least", "100m", "250m", "50m"),
        ("at-least", "100m", "0.1", "much"),
        ("duration", "90m", "1h30m0s", "1h"),
        ("json", r#"{"a": 1, "b": [2]}"#, r#"{"b":[2.0],"a":1}"#, r#"{"a": 1, "b": [2], "c": 3}"#),
        ("json", "[1]", "[ 1 ]", "[1, 2]"),
        ("yaml", "{a: 1, b: yes}", "{b: true, a: 1}  # note", "{a: 2, b: yes}"),
        ("ini", "a = 1", "a=1", "a=2"),
        ("comma-set", "--on=a=1,b=2", "--on=b=2, a=1", "--on=a=2,b=1"),
        ("comma-set", "--on=a,b", "--on=b,a", "--off=b,a"),
        ("comma-set", "a,a,b", "a,b,a", "a,b,b"),
        (
            "json-unordered",
            r#"[{"a": [1, 2]}, 3]"#,
            r#"[3.0,{"a":[2,1]}]"#,
            r#"[{"a": [1, 3]}, 2]"#,
        ),
        ("json-unordered", "[1, 1, 2]", "[1, 2, 1]", "[1, 2, 2]"),
        ("json-unordered", r#"["1", 2]"#, r#"[2, "1"]"#, r#"[1, "2"]"#),
        ("image", "app:1", "mirror.example/app:1", "mirror.example/app:2"),
    ] {
        let holding = |text: &str| custom(&format!("a: '{text}', list: [{{b: '{text}'}}]"));
        let found = |live| {
            diff_under(&format!("compare: {{spec: {mode}}}"), &holding(desired), &holding(live))
        };
        assert_eq!(found(same), ["spec.a: rule", "spec.list[0].b: rule"], "{mode}");
        assert_eq!(found(other), ["spec.a: update", "spec.list[0].b: update"], "{mode}");
    }
}

#[test]
fn document_modes_read_a_secrets_data() {
    let secret = |text: &str| object("v1", "Secret", &format!("stringData: {{a: '{text}'}}"));
    assert_eq!(
        diff_under("compare: {data.a: json}", &secret("[1]"), &secret("[ 1 ]")),
        ["data.a: rule"]
    );
}

#[test]
fn list_modes() {
    let args = |words: &str| container(&format!("args: [{words}]"));
    let found = |mode: &str, desired, live| {
        diff_under(&format!("compare: {{'**.args': {mode}}}"), &args(desired), &args(live))
    };
    assert_eq!(found("unordered", "a, b", "b, a"), ["args: rule"]);
    assert_eq!(found("unordered", "a, b", "b, c"), ["args[1]: roll", "args: rule"]);
    assert_eq!(found("superset", "a", "b, a"), ["args[0]: rule"]);
    assert_eq!(found("superset", "a, c", "a, b"), ["args[2]: roll", "args[1]: rule"]);
    let volumes = |a, b| pod(&format!("volumes: [{{name: {a}}}, {{name: {b}}}]"));
    assert_eq!(
        diff_under("compare: {'**.volumes': ordered}", &volumes("a", "b"), &volumes("b", "a")),
        ["volumes: roll"]
    );
    let live = settings("a: x, b: x");
    assert_eq!(
        diff_under("compare: {data: superset}", &settings("a: x"), &recording(&live, live.clone())),
        ["data.b: rule"]
    );
}

#[test]
fn a_type_gives_a_place_its_schema() {
    let caps = |list: &str| custom(&format!("linux: {{add: [{list}]}}"));
    assert_eq!(diff(&caps("A, B"), &caps("B, A")), ["spec.linux.add: update"]);
    assert_eq!(
        diff_under("compare: {spec.linux: core/v1/Capabilities}", &caps("A, B"), &caps("B, A")),
        ["spec.linux.add: reordered"]
    );
}

#[test]
fn manager_verbs_and_enforce() {
    let desired = settings("a: mine");
    let live = held(
        held(recording(&desired, settings("a: theirs, b: theirs")), "kubectl-edit", "f:data/f:b"),
        "vpa",
        "f:data/f:a",
    );
    assert_eq!(diff(&desired, &live), ["data.a: update", "data.b: foreign"]);
    assert_eq!(
        diff_under("ignoreManagers: [vpa]", &desired, &live),
        ["data.a: rule", "data.b: foreign"]
    );
    assert_eq!(
        diff_under("ignoreManagers: ['*']", &desired, &live),
        ["data.a: rule", "data.b: rule"]
    );
    assert_eq!(
        diff_under("revertManagers: ['kubectl-*']", &desired, &live),
        ["data.a: update", "data.b: update"]
    );
    assert_eq!(
        diff_under("enforce: [data], ignoreManagers: ['*']", &desired, &live),
        ["data.b: update", "data.a: rule"]
    );
    assert_eq!(
        diff_under("enforce: [spec]", &pod(""), &pod("dnsPolicy: ClusterFirst")),
        ["dnsPolicy: default"]
    );
}

#[test]
fn the_restart_stamp_is_never_reverted_nor_called_a_hand_edit() {
    let mut live = pod("");
    live["spec"]["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"] =
        "now".into();
    let live = held(
        live,
        "kubectl-rollout",
        "f:spec/f:template/f:metadata/f:annotations/f:kubectl.kubernetes.io|restartedAt",
    );
    let report = owner()
        .rules(rules("revertManagers: ['kubectl-*']"))
        .compare_values(&pod(""), &live)
        .unwrap();
    assert!(report.changes().is_empty() && !report.ignored()[0].by_hand(), "{report}");
}

#[test]
fn match_selects_by_every_glob_that_it_has() {
    let object =
        object("apps/v1", "StatefulSet", "metadata: {namespace: team-a, labels: {tier: db}}");
    let selects = |target: &str| {
        rules(&format!("ignore: [a], match: {{{target}}}")).iter().all(|rule| rule.matches(&object))
    };
    assert!(
        selects("")
            && selects(
                "group: apps, kind: '*Set', namespace: 'team-*', name: x, labels: {tier: 'd*'}"
            )
    );
    for other in [
        "group: ''",
        "group: core",
        "kind: Set",
        "namespace: b",
        "name: z",
        "labels: {tier: web}",
        "labels: {a: '*'}",
    ] {
        assert!(!selects(other), "{other}");
    }
    assert_eq!(
        diff_under("ignore: [data], match: {group: core}", &settings("a: b"), &settings("")),
        ["data.a: rule"]
    );
    assert_eq!(
        diff_under("ignore: [data], match: {kind: Secret}", &settings("a: b"), &settings("")),
        ["data.a: update"]
    );
}

#[test]
fn an_object_may_carry_its_own_rules() {
    let carrying = |rules: &str, data| {
        let mut object = settings(data);
        object["metadata"]["annotations"]["permadiff/rules"] = rules.into();
        object
    };
    let text = "rules:\n- ignore: [data.a]\n  reason: Ours.";
    let report = owner().compare_values(&carrying(text, "a: b"), &carrying(text, "a: c")).unwrap();
    let note = report.ignored()[0].rule().unwrap();
    assert_eq!(
        (note.source(), note.line(), note.reason()),
        ("annotation permadiff/rules", 2, Some("Ours."))
    );
    let error = owner().compare_values(&carrying("rules: 1", ""), &settings("")).unwrap_err();
    assert_eq!(error.to_string(), "annotation permadiff/rules:1: expected a list of rules");
}

#[test]
fn a_fault_names_its_line_and_cause() {
    const HEADER: &str = "apiVersion: permadiff/v1\nkind: Rules\nrules:\n";
    for (body, line, cause) in [
        ("- ignroe: [a]", 4, "did you mean `ignore`?"),
        ("- injected: {a: [b]}", 4, "unknown rule key `injected`"),
        ("- zzz: [a]", 4, "expected one of: ignore, compare"),
        ("- ignore: [a]\n  match:\n    knd: A", 6, "did you mean `kind`?"),
        ("- ignore: [a]\n  match: {group: apps/v1}", 5, "write `apps`"),
        ("- ignore: [a]\n  match: {name: 1.10}", 5, "put it in quotes"),
        ("- compare:\n    a: unorderd", 5, "did you mean `unordered`?"),
        ("- compare: {a: core/v1/Podspec}", 4, "did you mean `core/v1/PodSpec`?"),
        ("- compare: [a]", 4, "expected a map of path: mode"),
        ("- ignore: a", 4, "expected a list of paths"),
        ("- ignore:\n  - a\n  - a[", 6, "bad path `a[`"),
        ("- ignore: [a]\n  ignore: [b]", 5, "given twice"),
        ("- reason: none", 4, "does nothing"),
        ("- ignore: [a]\nrule: []", 5, "did you mean `rules`?"),
    ] {
        let error = Rules::parse(&format!("{HEADER}{body}"), "r.yaml").unwrap_err();
        assert!(
            error.to_string().starts_with(&format!("r.yaml:{line}: "))
                && error.to_string().contains(cause),
            "{error}"
        );
        assert_eq!(error.line(), Some(line));
    }
    for (text, cause) in [
        ("rules: []", "starts with `apiVersion: permadiff/v1`"),
        ("apiVersion: permadiff/v2\nkind: Rules", "reads permadiff/v1, not permadiff/v2"),
        ("apiVersion: v1\nkind: Rules", "starts with `apiVersion"),
        ("apiVersion: permadiff/v1\nkind: permadiff/v1", "starts with `kind: Rules`"),
    ] {
        assert!(Rules::parse(text, "r.yaml").unwrap_err().to_string().contains(cause), "{text}");
    }
}

/// Users have stored files like this one. It must never be edited to make a test pass.
#[test]
fn version_1_of_the_rule_file_opens_whole() {
    let rules = Rules::parse(include_str!("fixtures/rules-v1.yaml"), "v1").unwrap();
    let [rule, modes] = rules.iter().collect::<Vec<_>>()[..] else { panic!("expected two rules") };
    assert_eq!(
        (rule.group(), rule.kind(), rule.namespace(), rule.name()),
        (Some("apps"), Some("StatefulSet"), Some("team-*"), Some("*"))
    );
    assert_eq!(rule.labels().collect::<Vec<_>>(), [("tier", "db")]);
    assert_eq!(
        format!("{:?} {:?}", rule.ignore(), rule.enforce()),
        r#"[**.containers[*].resources, metadata.annotations["example.com/*"]] [spec.template.spec.tolerations]"#
    );
    assert_eq!(
        [rule.ignore_managers(), rule.revert_managers()].concat(),
        ["vpa-updater", "kubectl-*"]
    );
    assert_eq!(
        modes.compare().map(|(_, mode)| mode).collect::<Vec<_>>(),
        [
            "ordered",
            "unordered",
            "superset",
            "quantity",
            "at-least",
            "duration",
            "json",
            "yaml",
            "image",
            "core/v1/PodSpec"
        ]
    );
    assert_eq!(rule.note().index(), 0);
    assert_eq!((modes.note().index(), rule.note().reason()), (1, Some("Every verb.")));
}

#[test]
fn a_rule_on_a_secrets_string_data_works_as_one_on_its_data() {
    let secret = |data: &str| object("v1", "Secret", &format!("stringData: {{{data}}}"));
    let (desired, live) = (secret("password: '[1]'"), secret("password: '[ 1 ]', extra: x"));
    for field in ["stringData", "string*", "**.stringData"] {
        for rule in [
            "ignore: ['F.password']",
            "ignore: ['F.pass*']",
            "ignore: ['F']",
            "compare: {'F.password': json}",
            "compare: {'F': superset}",
            "enforce: ['F.extra']",
        ] {
            let under = |field| diff_under(&rule.replace('F', field), &desired, &live);
            assert_eq!(under(field), under("data"), "{field} in {rule}");
            assert_ne!(under(field), under("other"), "{field} in {rule}");
        }
    }
    let (old, new) = (settings("password: a"), settings("password: b"));
    assert_eq!(diff_under("ignore: [stringData.password]", &new, &old), ["data.password: update"]);
}

#[test]
fn the_later_mode_wins_whatever_the_match_and_the_spelling_of_the_path() {
    let (desired, live) = (custom("a: 1"), custom("a: 2"));
    let forms = ["compare: {spec.a: M}", "match: {name: x}, compare: {'**.a': M}"];
    for (first, second) in [(forms[0], forms[1]), (forms[1], forms[0])] {
        let under = |earlier, later| {
            let both =
                format!("{}}}\n- {{{}", first.replace('M', earlier), second.replace('M', later));
            diff_under(&both, &desired, &live)
        };
        assert_eq!(under("quantity", "at-least"), ["spec.a: rule"]);
        assert_eq!(under("at-least", "quantity"), ["spec.a: update"]);
    }
}

#[test]
fn the_index_finds_the_paths_that_each_would_find_alone() {
    let paths = [
        "spec",
        "spec.a",
        "spec.a*",
        "*.*b",
        "**",
        "**.**.n",
        "spec.**[*]",
        "spec.l[1]",
        "spec.l[2]",
        "spec.l[n=1]",
        "spec.l[n=1,m=y]",
        "spec.l[m=*].n",
        "spec.l[*].x",
        "spec[*]",
        "**[m=x].n",
    ];
    let rules = rules(&format!("ignore: {paths:?}"));
    let object = custom("a: 1, ab: 2, l: [{'n': 1, m: x}, {'n': 2}]");
    let matching = rules.matching(&object, &serde_json::Value::Null);
    let all = || rules.iter().flat_map(permadiff::Rule::ignore);
    let set = |found: Vec<permadiff::RulePath<'_>>| -> BTreeSet<String> {
        found.iter().map(|found| found.path.to_string()).collect()
    };
    let present = all().filter(|path| path.get(&object).is_some());
    assert_eq!(set(matching.found_in(&object)), present.map(ToString::to_string).collect());
    for place in ["spec.ab", "spec.l[1].n", "spec.l[n=1,m=x].n", "spec.l[*].x", "kind"] {
        let place = place.parse().unwrap();
        let covering = all().filter(|path| path.covers(&place)).map(ToString::to_string);
        assert_eq!(set(matching.covering(&place)), covering.collect(), "{place}");
    }
}

#[test]
fn rules_display_as_a_file_that_reads_back() {
    let file = "\
---
apiVersion: permadiff/v1
kind: Rules
rules:
- match:
    group: ''
    name: 'no'
    labels:
      tier: d*
  ignore:
  - 'data[\"a.b\"]'
  compare:
    spec.l[*]: core/v1/Container
  ignoreManagers:
  - '*'
  revertManagers:
  - kubectl
  enforce:
  - spec
  reason: 'Why: so'

- ignore: []
";
    assert_eq!(Rules::parse(file, "rules.yaml").unwrap().to_string(), file);
    assert!(Rules::default().to_string().ends_with("rules: []\n"));
}

#[test]
fn comma_set_leaves_the_order_of_a_list_alone() {
    let args = |words: &str| container(&format!("args: [{words}]"));
    let changes = |desired, live| {
        let comparer = owner().rules(rules("compare: {'**.args': comma-set}"));
        comparer.compare_versions(&args(desired), &args(live)).unwrap().changes().len()
    };
    assert_eq!(changes("'a,b', x, 'c,d'", "'b,a', x, 'd,c'"), 0);
    assert_ne!(changes("'a,b', 'c,d'", "'d,c', 'b,a'"), 0);
}

#[test]
fn zero_is_absent_holds_both_ways_and_only_for_zeros() {
    let is_in_sync = |a: &serde_json::Value, b: &serde_json::Value| {
        let comparer = owner().rules(rules("compare: {spec: zero-is-absent, spec.set: unordered}"));
        let [forth, back] = [(a, b), (b, a)]
            .map(|(new, old)| comparer.compare_versions(new, old).unwrap().changes().is_empty());
        assert_eq!(forth, back, "{a} and {b}");
        forth
    };
    for (with, without, expected) in [
        ("a: false, b: 0, c: '', d: [], e: {}", "", true),
        ("a: {b: {c: false}}", "", true),
        ("list: [{a: 0, b: 1}, {a: 0}]", "list: [{b: 1}, {}]", true),
        ("set: [{a: 0, b: 1}, {b: 2, c: ''}]", "set: [{b: 2}, {b: 1}]", true),
        ("list: [{a: 0, b: 1}, {b: 2, c: ''}]", "list: [{b: 2}, {b: 1}]", false),
        ("a: false", "a: true", false),
        ("a: '0'", "", false),
        ("a: {b: false, c: 1}", "", false),
        ("list: [0]", "", false),
        ("list: [0]", "list: [false]", false),
        ("list: [1, {}]", "list: [1]", false),
    ] {
        let [a, b] = [with, without].map(|fields| custom(&format!("kept: 1, {fields}")));
        assert_eq!(is_in_sync(&a, &b), expected, "{with} and {without}");
    }
    // A missing `replicas` means 1.
    let replicas = |field| workload("Deployment", field, "");
    assert!(!is_in_sync(&replicas("replicas: 0"), &replicas("")));
}
