//! `permadiff proxy -- COMMAND`, and what passes untouched.

use std::os::unix::fs::PermissionsExt;

use http::Request;
use hyper_util::rt::TokioIo;
use permadiff_testkit::Namespace;
use tokio::io::AsyncReadExt;

use crate::operator::{Operator, stateful_set};
use crate::process::Process;
use crate::sandbox::{BINARY, Run, Sandbox, config_map};

/// A cluster at which nothing listens.
fn offline() -> Sandbox {
    let sandbox = Sandbox::new().env("KUBECONFIG", "kubeconfig");
    let kubeconfig = "current-context: a\nclusters: [{name: a, cluster: {server: 'http://127.0.0.1:1'}}]\n\
        contexts: [{name: a, context: {cluster: a, user: a}}]\nusers: [{name: a, user: {token: own-token}}]\n";
    sandbox.write("kubeconfig", kubeconfig);
    sandbox
}

fn shell(sandbox: &Sandbox, script: &str) -> Run {
    Run::of(sandbox.command(BINARY, "proxy -- sh -c").arg(script), "")
}

#[test]
fn the_commands_status_is_ours_and_its_kubeconfig_goes_with_it() {
    let sandbox = offline();
    let run =
        shell(&sandbox, r#"cp -p "$KUBECONFIG" copy; printf %s "$KUBECONFIG"; exit 7"#).exits(7);
    assert!(!std::path::Path::new(&run.stdout).exists());
    let copy = sandbox.path().join("copy");
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!std::fs::read_to_string(copy).unwrap().contains("own-token"));
    shell(&sandbox, "kill -KILL $$").exits(137);
    sandbox.run("proxy -- ./missing").fails("cannot run ./missing");
}

#[tokio::test]
async fn a_signal_goes_to_the_command() {
    let sandbox = offline();
    let script = "trap 'exit 9' TERM; echo waiting now >&2; while :; do sleep 0.1; done";
    let mut proxy = Process::start(sandbox.command(BINARY, "proxy -- sh -c").arg(script));
    proxy.says("waiting").await;
    proxy.signal("TERM");
    assert_eq!(proxy.exit_code(), Some(9));
}

#[test]
fn flags_that_could_do_harm_or_nothing_are_refused() {
    for (flags, message) in [
        ("--listen 0.0.0.0:0", "loopback only"),
        ("--cover secrets", "a Secret's values"),
        ("--cover Job", "such as jobs.batch"),
        ("--veto postgres-operator --skip pods", "the veto needs pods"),
    ] {
        offline().run(&format!("proxy {flags} -- true")).fails(message);
    }
    offline().run("proxy").fails("COMMAND");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn only_the_command_gets_our_access() {
    let ns = Namespace::new("command").await;
    ns.create(&config_map("settings", "a")).await;
    let sandbox = Sandbox::in_cluster(&ns);
    shell(&sandbox, "kubectl get configmap settings").exits(0).prints("settings");
    shell(&sandbox, "kubectl --token guess get --raw /api")
        .exits(1)
        .warns("serves only the command");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn an_upgraded_connection_is_tunnelled() {
    let ns = Namespace::new("upgrade").await;
    let (operator, set) = (Operator::start(&ns, "").await, stateful_set("over-a-websocket"));
    let mut request =
        Request::get(format!("{}?watch=true&resourceVersion=0", operator.collection(&set)));
    for (name, value) in [
        ("connection", "Upgrade"),
        ("upgrade", "websocket"),
        ("origin", "https://localhost"),
        ("sec-websocket-version", "13"),
        ("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA=="),
    ] {
        request = request.header(name, value);
    }
    let response = operator.client.send(request.body(Vec::new().into()).unwrap()).await.unwrap();
    assert_eq!(response.status(), 101);
    let mut socket = TokioIo::new(hyper::upgrade::on(response).await.unwrap());
    ns.create(&set).await;
    let mut frame = [0; 200];
    socket.read_exact(&mut frame).await.unwrap();
    assert!(String::from_utf8_lossy(&frame).contains("over-a-websocket"));
    assert_eq!(operator.metric("upgraded").await, 1);
}
