//! Files as people have them, and pairing.

use serde_json::{Value, json};

use crate::support::*;

const MANIFEST: &str =
    "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  key: |\n    café\n";
const DIFF: &str = "diff -f desired.yaml --live live.json -o json";

fn with_live() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.objects("live.json", [&config_map("a", "café\n")]);
    sandbox
}

fn in_namespace(namespace: &str, value: &str) -> Value {
    with(&config_map("a", value), "/metadata/namespace", namespace)
}

#[test]
fn every_way_to_save_a_manifest_gives_the_same_result() {
    let object = config_map("a", "café\n");
    let windows = format!("\u{feff}{}", MANIFEST.replace('\n', "\r\n"));
    let texts = [
        windows.clone(),
        MANIFEST.trim_end().to_owned(),
        format!("Pulled: example.com/chart:1\nDigest: sha256:0\n---\n# Source: a.yaml\n---\n{MANIFEST}...\n---\n"),
        format!("{MANIFEST}---\n{MANIFEST}"),
        MANIFEST.replace("name: a", "<<: &names {name: a}"),
        format!("{object:#}").replace("  ", "\t"),
        json!([object]).to_string(),
        json!({"apiVersion": "v1", "kind": "List", "items": [{"kind": "List", "items": [object]}]}).to_string(),
        json!({"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": {"name": "a"}, "data": object["data"]}]}).to_string(),
    ];
    let utf16 = [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    let sandbox = with_live();
    let clean = sandbox.write("desired.yaml", MANIFEST).run(DIFF).exits(0);
    assert_eq!(clean.column("verdict"), ["in-sync"]);
    for bytes in texts.map(String::into_bytes).into_iter().chain(utf16) {
        let run = sandbox.write("desired.yaml", &bytes).run(DIFF);
        assert_eq!(
            (&run.stdout, run.stderr.as_str()),
            (&clean.stdout, ""),
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
    assert_eq!(sandbox.pipe("diff -f - --live live.json -o json", MANIFEST).stdout, clean.stdout);
}

#[test]
fn bad_input_names_file_line_and_cause() {
    let sandbox = with_live();
    for (text, message) in [
        ("# nothing\n".to_owned(), "desired.yaml: found no Kubernetes objects"),
        ("hunter2".to_owned(), "desired.yaml:1: expected a Kubernetes object"),
        (MANIFEST.replace("kind: ConfigMap\n", ""), "desired.yaml:1: the object has no kind"),
        (
            MANIFEST.replace("apiVersion: v1\nkind: ConfigMap\n", "\n"),
            "desired.yaml:2: the object has no kind",
        ),
        (
            MANIFEST.replace("apiVersion", "apiversion"),
            "has no apiVersion; is \"apiversion\" meant to be \"apiVersion\"?",
        ),
        (MANIFEST.replace("  name", "name"), "desired.yaml:3: the ConfigMap has no metadata.name"),
        (
            MANIFEST.replace("name: a", "generateName: a-"),
            "desired.yaml:4: the ConfigMap has a generateName but no name",
        ),
        (
            MANIFEST.replace("name: a", "name: no"),
            "desired.yaml:4: metadata.name is read as a number or boolean",
        ),
        (MANIFEST.replace("  name", "\tname"), "desired.yaml:4:2: found a tab"),
        (
            MANIFEST.replace("name: a", "name: {{ .Release.Name }}-a"),
            "desired.yaml:4: this looks like an unrendered Helm template",
        ),
        (
            format!("{{{{- if .Values.on }}}}\n{MANIFEST}{{{{- end }}}}"),
            "desired.yaml:1: this looks like an unrendered Helm template",
        ),
        (
            format!("{MANIFEST}<<<<<<< HEAD\n  a: hunter2\n=======\n"),
            "desired.yaml:8: a merge conflict is not resolved",
        ),
        (format!("```yaml\n{MANIFEST}```"), "desired.yaml:1: this is a Markdown fence"),
        (format!("// a\n{}", config_map("a", "")), "desired.yaml:1: JSON has no comments"),
        (MANIFEST.replace("name: a", "name:\u{a0}a"), "desired.yaml:4: found a no-break space"),
        (MANIFEST.replace("  key", "\u{a0}\u{a0}key"), "desired.yaml:6: found a no-break space"),
        (MANIFEST.replace("ConfigMap", "ConfigMap."), "desired.yaml:2: kind may hold only"),
        (
            format!("NAME: a\nHOOKS:\nMANIFEST:\n---\n{MANIFEST}"),
            "desired.yaml:2: this is the output of `helm install",
        ),
        (MANIFEST.repeat(2), "desired.yaml:8: a second object starts here"),
        (
            format!("{MANIFEST}---\n{MANIFEST}    hunter2\n"),
            "desired.yaml:9: ConfigMap a is also at desired.yaml:1, with other content",
        ),
        (format!("{MANIFEST}  password: \"hunter2\n"), "desired.yaml:8:13: unclosed quote"),
        (
            "apiVersion: permadiff/v1\nkind: Rules".to_owned(),
            "desired.yaml:1: this is a rule file; pass it with --rules",
        ),
        (
            "[".repeat(101) + &"]".repeat(101),
            "desired.yaml:1:101: nesting is deeper than the limit",
        ),
    ] {
        let run =
            sandbox.write("desired.yaml", text).run(DIFF).fails(message).never_says("hunter2");
        assert_eq!(run.stdout, "");
    }
    sandbox
        .write("desired.yaml", b"a: 1\nb: caf\xe9\n")
        .run(DIFF)
        .fails("desired.yaml:2: this line is not UTF-8");
    let without_mark: Vec<_> = "a: 1".encode_utf16().flat_map(u16::to_le_bytes).collect();
    sandbox.write("desired.yaml", without_mark).run(DIFF).fails("save it as UTF-8");
    sandbox.run("diff -f gone.yaml --live live.json").fails("gone.yaml: no such file");
    sandbox.pipe("diff -f - --live -", MANIFEST).fails("standard input can be read only once");
}

const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  password: ";

#[test]
fn a_number_or_boolean_for_text_is_refused_before_anything_is_sent() {
    let sandbox = with_live();
    for written in ["01234567", "1.10", "yes", "0x1F", "12e03"] {
        sandbox.write("desired.yaml", format!("{MANIFEST}---\n{SECRET}{written}"));
        for command in [DIFF, "apply -f desired.yaml"] {
            let run = sandbox.run(command).never_says(written).never_says("342391").fails(
                "desired.yaml:13: Secret a: stringData.password is read as a number or boolean",
            );
            assert_eq!(run.stdout, "");
        }
    }
}

#[test]
fn a_spelling_that_yaml_reads_as_something_else_gets_a_warning() {
    let sandbox = with_live();
    for (written, warning) in [
        ("#hunter2", "desired.yaml:5: the key \"password\" has no value"),
        ("!hunter2", "desired.yaml:5: the word that starts with ! is a YAML tag"),
        ("&hunter2", "desired.yaml:5: the word that starts with & is a YAML anchor"),
        ("hunter2\n  NO: a", "desired.yaml:6: this key is read as a number or boolean"),
        ("hunter2\n  1.10: a", "desired.yaml:6: this key is read as a number or boolean"),
    ] {
        let run =
            sandbox.write("desired.yaml", format!("{SECRET}{written}\ntype: Opaque\n")).run(DIFF);
        run.exits(1).warns(warning).never_says("hunter2");
    }
    let exact = format!("{SECRET}!!str 1\n  8080: a\n  true: b\n");
    assert_eq!(sandbox.write("desired.yaml", exact).run(DIFF).stderr, "");
}

#[test]
fn a_file_past_the_size_limit_is_refused() {
    let sandbox = with_live();
    std::fs::File::create(sandbox.path().join("desired.yaml")).unwrap().set_len(1 << 30).unwrap();
    sandbox.run(DIFF).fails("desired.yaml: larger than the limit of 64 MiB");
}

#[test]
fn a_repeated_key_gets_a_warning() {
    let text = MANIFEST.replace("key: |", "key: old\n  key: |");
    with_live()
        .write("desired.yaml", text)
        .run(DIFF)
        .exits(0)
        .warns("desired.yaml:7: the key \"key\" is repeated");
}

#[test]
fn folders_are_read_at_every_depth_without_what_is_no_manifest() {
    let sandbox = with_live();
    sandbox.write("app/a.yml", MANIFEST).objects("app/more/b.JSON", [&config_map("b", "")]);
    sandbox
        .write("app/README.md", "a: b: c")
        .write("app/.git/x.yaml", "a: b: c")
        .write("app/values.yaml", "replicas: 1");
    let run = sandbox
        .run("diff -f app --live live.json -o json")
        .exits(1)
        .warns("values.yaml:1: skipped");
    assert_eq!(run.column("verdict"), ["in-sync", "create"]);
    sandbox
        .write("app/Chart.yaml", "name: a")
        .run("diff -f app --live live.json")
        .fails("this is a Helm chart");
}

#[test]
fn an_object_without_a_namespace_pairs_unless_that_is_ambiguous() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox
            .diff(&config_map("a", "1"), &in_namespace("x", "1"), "-o json")
            .exits(0)
            .column("namespace"),
        ["x"]
    );
    sandbox.diff(&in_namespace("x", "1"), &config_map("a", "1"), "").exits(0);

    sandbox
        .objects("desired.yaml", [&config_map("a", "1")])
        .objects("live.json", [&in_namespace("x", "1"), &in_namespace("y", "2")]);
    sandbox.run(DIFF).fails("there is one in both x and y; choose with -n");
    sandbox.run(&format!("{DIFF} -n x")).exits(0);
    assert_eq!(sandbox.run(&format!("{DIFF} -n y")).column("verdict"), ["update"]);
}

#[test]
fn namespaces_that_differ_are_pointed_out() {
    let (sandbox, x) = (Sandbox::new(), in_namespace("x", "1"));
    sandbox
        .diff(&x, &in_namespace("y", "1"), "")
        .exits(1)
        .prints("create")
        .warns("there is one of that name in y");
    sandbox.diff(&x, &x, "-n y").fails("is not in the namespace y");
}

#[test]
fn a_misspelt_kind_or_name_is_pointed_out() {
    let (sandbox, live) = (Sandbox::new(), config_map("a", "1"));
    sandbox
        .diff(&with(&live, "/kind", "Configmap"), &live, "")
        .exits(1)
        .warns("has a kind that v1 is not known to have");
    sandbox
        .diff(&config_map("b", "1"), &live, "")
        .exits(1)
        .warns("is not compared with live.json:1: ConfigMap a");
}

#[test]
fn a_namespace_on_a_cluster_scoped_object_does_not_count() {
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "a"}});
    let run = Sandbox::new()
        .diff(&with(&role, "/metadata/namespace", "x"), &role, "-n y -o json")
        .exits(0);
    assert_eq!(run.column("namespace"), [""]);
}

#[test]
fn an_empty_live_file_means_create() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .write("desired.yaml", MANIFEST)
        .write("live.json", "")
        .run(DIFF)
        .exits(1)
        .warns("live.json: found no");
    assert_eq!(run.column("verdict"), ["create"]);
}

#[test]
fn a_crd_among_the_objects_is_used_as_their_schema() {
    let (sandbox, crd) = (Sandbox::new(), widget_crd("example.com"));
    let (desired, live) =
        (widget("example.com", "w", ["a", "b"]), widget("example.com", "w", ["b", "a"]));
    sandbox.diff(&desired, &live, "").exits(1);
    sandbox
        .objects("desired.yaml", [&desired])
        .objects("live.json", [&live, &crd])
        .run(DIFF)
        .exits(0);
    sandbox.diff(&desired, &live, "--crd desired.json").fails("found no CustomResourceDefinition");
}

#[test]
fn previous_shows_removed_fields_and_objects() {
    let (sandbox, old) = (Sandbox::new(), with(&config_map("a", "1"), "/data/old", "2"));
    sandbox.diff(&config_map("a", "1"), &old, "").exits(0).prints("removals could not be checked");
    sandbox.objects("old.json", [&old, &config_map("b", "")]);
    let run = sandbox
        .diff(&config_map("a", "1"), &old, "--previous old.json")
        .exits(1)
        .prints("data.old: \"2\" -> (none)");
    run.warns("old.json:2: ConfigMap b is no longer desired").never_says("could not be checked");
}

#[test]
fn a_name_like_a_template_is_compared_with_a_warning() {
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "${ROLE:-a}"}});
    Sandbox::new().diff(&role, &role, "").exits(0).warns("looks like an unrendered template");
}
