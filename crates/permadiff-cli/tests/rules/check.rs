//! `rules check`.

use serde_json::json;

use crate::support::{self, PAIR, Scratch, widget};

const RULES: &str = "\
apiVersion: permadiff/v1
kind: Rules
rules:
- compare: {spec.size: quantity}
  reason: Sizes are respelled.
- ignore: [spec.colour, spec.color]
- match: {kind: Gadget}
  ignore: [spec]
";

fn scratch() -> Scratch {
    let spec = |size| widget("w", json!({"size": size, "color": "red"}));
    let scratch = Scratch::with_pair(&spec("1Gi"), &spec("1024Mi"));
    scratch.write(".permadiff.yaml", RULES);
    scratch
}

#[test]
fn it_shows_what_each_rule_matches_and_what_matches_nothing() {
    assert_eq!(
        scratch().succeed(&format!("rules check {PAIR}")).stdout,
        "\
.permadiff.yaml:4: Sizes are respelled.
  matches Widget demo/w
    hides spec.size
.permadiff.yaml:6
  matches Widget demo/w, where it decides no difference
  matches nothing: spec.colour
.permadiff.yaml:7
  matches nothing: `match` selects none of the objects
.permadiff.yaml: 3 rules, valid; 2 with something that matches nothing
"
    );
}

#[test]
fn strict_fails_only_if_something_matches_nothing() {
    let scratch = scratch();
    assert_eq!(scratch.run("rules check -f desired.yaml --strict").code, 1);
    scratch.write_rules(&json!([{"ignore": ["spec.color"]}]));
    scratch.succeed("rules check rules.yaml -f desired.yaml --strict");
}

#[test]
fn json_names_what_a_rule_enforces() {
    let (scratch, flags) = Scratch::with_case("schedule-suspended-by-hand");
    let report =
        support::parse(&scratch.succeed(&format!("rules check rules.yaml {flags} -o json")).stdout);
    assert_eq!(report["rules"][0]["objects"][0]["enforces"], json!(["spec.suspend"]));
    assert_eq!(report["rules"][0]["unmatched"], json!([]));
}

#[test]
fn a_fault_is_named_with_its_line() {
    let scratch = scratch();
    assert_eq!(scratch.succeed("rules check").stdout, ".permadiff.yaml: 3 rules, valid\n");
    scratch.write("bad.yaml", &RULES.replace("quantity", "quantiy"));
    let output = scratch.run("rules check bad.yaml");
    assert_eq!(output.code, 2);
    assert!(
        output.stderr.contains("bad.yaml:4:") && output.stderr.contains("quantity"),
        "{}",
        output.stderr
    );
    assert_eq!(Scratch::new().run("rules check").code, 2);
}
