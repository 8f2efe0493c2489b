//! Where rules come from.

use crate::support::*;

fn rule_file(reason: &str) -> String {
    format!(
        "apiVersion: permadiff/v1\nkind: Rules\nrules:\n- ignore: [data.key]\n  reason: {reason}\n"
    )
}

fn diff_in(sandbox: &Sandbox, folder: &str, flags: &str) -> Run {
    sandbox.objects(&format!("{folder}/desired.json"), [&config_map("a", "1")]);
    sandbox.objects(&format!("{folder}/live.json"), [&config_map("a", "2")]);
    let mut command =
        sandbox.command(BINARY, &format!("diff -v -f desired.json --live live.json {flags}"));
    Run::of(command.current_dir(sandbox.path().join(folder)), "")
}

#[test]
fn the_flag_beats_the_variable_which_beats_the_file() {
    let sandbox = Sandbox::new();
    sandbox
        .write(".permadiff.yaml", rule_file("found"))
        .write("env.yaml", rule_file("set"))
        .write("flag.yaml", rule_file("passed"));
    diff_in(&sandbox, ".", "").exits(0).prints("rule at .permadiff.yaml:4: found");
    let sandbox = sandbox.env("PERMADIFF_RULES", "env.yaml");
    diff_in(&sandbox, ".", "").exits(0).prints("rule at env.yaml:4: set");
    diff_in(&sandbox, ".", "--rules flag.yaml").exits(0).prints("rule at flag.yaml:4: passed");
    let sandbox = sandbox.env("PERMADIFF_RULES", "");
    diff_in(&sandbox, ".", "").exits(1);
    diff_in(&sandbox.env("PERMADIFF_RULES", "gone.yaml"), ".", "")
        .fails("PERMADIFF_RULES: gone.yaml: no such file");
}

#[test]
fn parent_folders_count_only_within_a_checkout() {
    let sandbox = Sandbox::new();
    sandbox.write("repo/.permadiff.yaml", rule_file("found")).write("repo/nested/.git", "");
    diff_in(&sandbox, "repo/nested/app", "").exits(1);
    sandbox.write("repo/.git/HEAD", "");
    diff_in(&sandbox, "repo/app", "").exits(0).prints(".permadiff.yaml:4: found");
}

#[test]
fn a_rule_in_an_annotation_says_so() {
    let annotations = serde_json::json!({"permadiff/rules": rule_file("inline")});
    let [desired, live] = ["1", "2"]
        .map(|value| with(&config_map("a", value), "/metadata/annotations", annotations.clone()));
    Sandbox::new()
        .diff(&desired, &live, "-v")
        .exits(0)
        .prints("permadiff/rules")
        .prints(": inline");
}

#[test]
fn a_misspelt_rule_key_or_profile_gets_a_suggestion() {
    let sandbox = Sandbox::new();
    diff_in(&sandbox, ".", "--profile openshfit").fails("openshift");
    sandbox.write(".permadiff.yaml", rule_file("x").replace("ignore", "ingore"));
    diff_in(&sandbox, ".", "").fails(".permadiff.yaml:4").warns("ignore");
}
