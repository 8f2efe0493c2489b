//! The printers.

use std::process::Stdio;

use serde_json::json;

use crate::support::*;

fn upgrade(sandbox: &Sandbox, flags: &str) -> Run {
    let live = with(&stateful_set(), "/spec/revisionHistoryLimit", 10);
    sandbox
        .diff(
            &with(&stateful_set(), IMAGE, "pg:17"),
            &live,
            &format!("--previous desired.json {flags}"),
        )
        .exits(1)
}

#[test]
fn text_leads_with_the_verdict_and_its_consequence() {
    let expected = "\
roll  StatefulSet pg: restarts 3 pods
  spec.template.spec.containers[name=postgres].image: \"pg:16\" -> \"pg:17\"
  1 difference ignored: 1 default (-v lists them)
";
    assert_eq!(upgrade(&Sandbox::new(), "").stdout, expected);
    upgrade(&Sandbox::new(), "-v").prints("    default    spec.revisionHistoryLimit: 10");
}

#[test]
fn json_follows_the_contract() {
    let report = &upgrade(&Sandbox::new(), "-o json").json()["objects"][0];
    let identity =
        ["apiVersion", "kind", "name", "verdict"].map(|field| report[field].as_str().unwrap());
    assert_eq!(identity, ["apps/v1", "StatefulSet", "pg", "roll"]);
    let path = "spec.template.spec.containers[name=postgres].image";
    assert_eq!(
        report["changes"],
        json!([{"path": path, "desired": "pg:17", "live": "pg:16", "impact": "roll"}])
    );
    assert_eq!(
        report["ignored"],
        json!([{"path": "spec.revisionHistoryLimit", "live": 10, "reason": "default"}])
    );
}

#[test]
fn markdown_has_a_summary_and_a_table() {
    upgrade(&Sandbox::new(), "-o markdown -v")
        .prints("**permadiff**: 1 object: 1 roll; 1 difference ignored\n\n### roll `StatefulSet pg`: restarts 3 pods\n")
        .prints("| `spec.template.spec.containers[name=postgres].image` | `\"pg:16\"` | `\"pg:17\"` | roll |")
        .prints("| `spec.revisionHistoryLimit` | `10` | (none) | default |\n\n</details>");
}

#[test]
fn the_example_is_in_sync_until_it_is_upgraded() {
    let diff = |desired: &str| {
        let words = format!("diff -f {desired} --live live.yaml");
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/autopilot");
        Run::of(Sandbox::new().command(BINARY, &words).current_dir(folder), "")
    };
    diff("desired.yaml").exits(0).prints("in-sync  StatefulSet db/pg: nothing to write");
    diff("upgrade.yaml")
        .exits(1)
        .prints("roll  StatefulSet db/pg: restarts 2 pods")
        .prints("env[name=POSTGRES_DB]");
}

#[test]
fn among_many_objects_those_in_sync_are_only_counted() {
    let sandbox = Sandbox::new();
    sandbox.objects(
        "desired.json",
        &[config_map("same", "1"), config_map("edited", "1"), config_map("new", "1")],
    );
    sandbox.objects(
        "live.json",
        &[config_map("edited", "2"), config_map("same", "1"), config_map("other", "1")],
    );
    let run = sandbox.run("diff -f desired.json --live live.json").exits(1);
    run.prints("3 objects: 1 create, 1 update, 1 in-sync").never_says("same").never_says("other");
}

#[test]
fn a_field_added_by_hand_is_mentioned_without_verbose() {
    let entry = |manager: &str, key: &str| json!({"manager": manager, "operation": "Update", "fieldsV1": {"f:data": {format!("f:{key}"): {}}}});
    let live = with(&config_map("a", "1"), "/data/debug", "on");
    let live = with(
        &live,
        "/metadata/managedFields",
        json!([entry("operator", "key"), entry("kubectl-edit", "debug")]),
    );
    Sandbox::new()
        .diff(&config_map("a", "1"), &live, "")
        .exits(0)
        .prints("data.debug: \"on\"  (added by hand with kubectl-edit)");
}

#[test]
fn a_reorder_is_in_sync_but_warns_of_other_tools() {
    Sandbox::new()
        .diff(&reordered_stateful_set(), &stateful_set(), "")
        .exits(0)
        .prints("kubectl or Helm would write it and restart the pods");
    Sandbox::new().diff(&stateful_set(), &stateful_set(), "").exits(0).never_says("restart");
}

#[test]
fn colour_needs_a_terminal_and_yields_to_no_color() {
    upgrade(&Sandbox::new(), "").never_says("\x1b");
    let forced = Sandbox::new().env("CLICOLOR_FORCE", "1");
    upgrade(&forced, "").prints("\x1b[31m\"pg:16\"");
    upgrade(&forced.env("NO_COLOR", "1"), "").never_says("\x1b");
}

#[test]
fn text_from_objects_stays_text() {
    let sandbox = Sandbox::new().env("CLICOLOR_FORCE", "1");
    let odd = "\x1b[2J\u{9b}\u{202e}|`<img>";
    let desired = with(&config_map(odd, &format!("a\n{odd}\n```\n")), &format!("/data/{odd}"), odd);
    for format in ["text", "markdown"] {
        let run =
            sandbox.diff(&desired, &config_map(odd, "a\nb\n"), &format!("-v -o {format}")).exits(1);
        run.never_says("\x1b[2J").never_says("\u{9b}").never_says("\u{202e}").prints("+ ```");
    }
    sandbox
        .diff(&desired, &config_map(odd, ""), "-o markdown")
        .prints("\\|`<img>")
        .never_says("e|`");
}

#[test]
fn no_format_shows_a_secret() {
    let applied =
        json!({"kubectl.kubernetes.io/last-applied-configuration": secret("hunter1").to_string()});
    let live = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login", "annotations": applied}, "data": {"password": "aHVudGVyMQ=="}});
    for format in ["text", "json", "markdown"] {
        let run =
            Sandbox::new().diff(&secret("hunter2"), &live, &format!("-v -o {format}")).exits(1);
        run.prints("password").never_says("hunter").never_says("aHVudGVy");
    }
    Sandbox::new()
        .diff(&secret("hunter2"), &live, "-o patch")
        .fails("would show its values")
        .never_says("hunter")
        .never_says("aHVudGVy");
}

#[test]
fn patches_take_one_line_for_each_object() {
    let sandbox = Sandbox::new();
    sandbox.objects(
        "desired.json",
        &[config_map("same", "1"), config_map("new", "1"), config_map("edited", "1")],
    );
    sandbox.objects("live.json", &[config_map("edited", "2"), config_map("same", "1")]);
    let run = sandbox
        .run("diff -f desired.json --live live.json -o patch")
        .fails("desired.json:2: ConfigMap new: there is no live object");
    run.prints("[]\nnull\n[{").prints(r#""path":"/data/key","value":"1""#);
}

#[test]
fn a_closed_pipe_leaves_the_answer_and_no_message() {
    let sandbox = Sandbox::new();
    upgrade(&sandbox, "");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = sandbox.command(BINARY, "diff -f desired.json --live live.json");
    let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(1), Vec::new()));
}
