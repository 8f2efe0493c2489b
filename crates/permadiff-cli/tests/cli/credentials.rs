//! No command prints a credential unless asked. Each test's credentials have `hunter` in them.

use permadiff_testkit::{Namespace, Webhook};
use serde_json::{Value, json};

use crate::support::*;

fn in_variable(password: &str) -> Value {
    with(&stateful_set(), ENV, json!([{"name": "POSTGRES_PASSWORD", "value": password}]))
}

fn in_config_map(password: &str) -> Value {
    with(&config_map("app", "1"), "/data/db_password", password)
}

fn in_embedded_secret(password: &str) -> Value {
    let secret = with(&secret(""), "/stringData", json!({"dsn": password}));
    with(&widget("example.com", "w", ["a", "b"]), "/spec/manifests", json!([secret]))
}

#[test]
fn every_format_says_that_a_credential_changes_and_shows_it_only_on_request() {
    let sandbox = Sandbox::new();
    for build in [in_variable, in_config_map, in_embedded_secret] {
        let diff = |flags| sandbox.diff(&build("hunter2"), &build("hunter1"), flags).exits(1);
        for flags in ["-v", "-v -o markdown"] {
            diff(flags).prints("the hidden value changes").never_says("hunter");
        }
        diff("-o json").prints(r#""desired":"(hidden)""#).never_says("hunter");
        diff("--show-credentials").prints(r#""hunter1" -> "hunter2""#);
        diff("-o patch").prints("hunter2");
    }
}

#[test]
fn a_file_shows_its_other_changes_beside_that_of_a_credential() {
    let file = |port, password| {
        config_map("app", &format!("[db]\nport={port}\npassword={password}\ntoken=hunter\n"))
    };
    let run = Sandbox::new().diff(&file(2, "hunter2"), &file(1, "hunter1"), "").exits(1);
    run.prints("~ [db] port: 1 -> 2\n")
        .prints("~ [db] password: (hidden) -> (hidden, changed)\n")
        .never_says("token")
        .never_says("hunter");
}

#[test]
fn a_secret_is_never_shown_even_under_a_mistyped_kind() {
    let mistyped = |password| with(&secret(password), "/kind", "secret");
    let diff = |flags| Sandbox::new().diff(&mistyped("hunter2"), &mistyped("hunter1"), flags);
    diff("--show-credentials").exits(1).never_says("hunter").never_says("aHVudGVy");
    diff("--show-credentials -o patch").fails("would show its values").never_says("aHVudGVy");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn apply_hides_a_credential_in_its_report_and_in_a_denial() {
    let ns = Namespace::new("credentials").await;
    let sandbox = Sandbox::in_cluster(&ns);
    let apply =
        |password| sandbox.objects("a.json", [&in_variable(password)]).run("apply -v -f a.json");
    apply("hunter1").exits(0).never_says("hunter");
    apply("hunter2").exits(0).prints("the hidden value changes").never_says("hunter");
    assert_eq!(ns.get(&stateful_set()).await.pointer(ENV).unwrap()[0]["value"], "hunter2");

    let _webhook = ns.webhook(Webhook::denying("hunter3 is too like hunter2")).await;
    apply("hunter3").fails("(hidden) is too like (hidden)").never_says("hunter");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_warning_of_the_server_loses_the_credentials_that_it_quotes() {
    let ns = Namespace::new("credentials").await;
    let sandbox = Sandbox::in_cluster(&ns);
    // The server warns of a variable that is defined twice, and quotes its name.
    let twice = json!({"name": "hunter1", "value": "x"});
    let env = json!([{"name": "PASSWORD", "value": "hunter1"}, twice, twice]);
    sandbox.objects("a.json", [&with(&stateful_set(), ENV, env)]);
    sandbox.run("apply -f a.json").exits(0).warns(r#""(hidden)""#).never_says("hunter");
}
