//! `rules check`.

use serde_json::json;

use crate::support::{self, PAIR, Sandbox, widget};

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

fn sandbox() -> Sandbox {
    let spec = |size| widget("w", json!({"size": size, "color": "red"}));
    let sandbox = Sandbox::with_pair(&spec("1Gi"), &spec("1024Mi"));
    sandbox.write(".permadiff.yaml", RULES);
    sandbox
}

#[test]
fn it_shows_what_each_rule_matches_and_what_matches_nothing() {
    assert_eq!(
        sandbox().succeed(&format!("rules check {PAIR}")).stdout,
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
    let sandbox = sandbox();
    assert_eq!(sandbox.run("rules check -f desired.yaml --strict").code, 1);
    sandbox.write_rules(&json!([{"ignore": ["spec.color"]}]));
    sandbox.succeed("rules check rules.yaml -f desired.yaml --strict");
}

#[test]
fn json_names_what_a_rule_enforces() {
    let (sandbox, flags) = Sandbox::with_case("schedule-suspended-by-hand");
    let report =
        support::parse(&sandbox.succeed(&format!("rules check rules.yaml {flags} -o json")).stdout);
    assert_eq!(report["rules"][0]["objects"][0]["enforces"], json!(["spec.suspend"]));
    assert_eq!(report["rules"][0]["unmatched"], json!([]));
}

#[test]
fn a_fault_is_named_with_its_line() {
    let sandbox = sandbox();
    assert_eq!(sandbox.succeed("rules check").stdout, ".permadiff.yaml: 3 rules, valid\n");
    sandbox.write("bad.yaml", RULES.replace("quantity", "quantiy"));
    let output = sandbox.run("rules check bad.yaml");
    assert_eq!(output.code, 2);
    assert!(
        output.stderr.contains("bad.yaml:4:") && output.stderr.contains("quantity"),
        "{}",
        output.stderr
    );
    assert_eq!(Sandbox::new().run("rules check").code, 2);
}

#[test]
fn a_secrets_key_is_found_under_data_and_string_data_alike() {
    for (field, value) in [("data", "eA=="), ("stringData", "x")] {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, field: {"password": value}});
        let sandbox = Sandbox::with_pair(&secret, &secret);
        sandbox.write_rules(
            &json!([{"ignore": ["data.password", "stringData.pass*", "stringData.pin"]}]),
        );
        let report = sandbox.succeed("rules check rules.yaml -f desired.yaml -o json").stdout;
        assert_eq!(support::parse(&report)["rules"][0]["unmatched"], json!(["stringData.pin"]));
    }
}
