//! Finding and reaching a cluster.

use std::net::TcpListener;

use permadiff_testkit::Namespace;

use crate::support::*;

fn kubeconfig(server: &str) -> String {
    format!(
        "current-context: near
contexts: [{{name: near, context: {{cluster: c, user: u}}}}]
clusters: [{{name: c, cluster: {{server: '{server}'}}}}]
users: [{{name: u, user: {{token: hunter2}}}}]"
    )
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.objects("a.json", [&config_map("a", "1")]);
    sandbox
}

#[test]
fn a_missing_or_broken_kubeconfig_is_named_but_not_quoted() {
    let sandbox = sandbox();
    sandbox.run("diff -f a.json").fails("found no kubeconfig");
    sandbox.run("diff -f a.json --kubeconfig gone").fails("gone: No such file");
    sandbox
        .write("broken", "users: [{user: {token: hunter2}")
        .run("apply -f a.json --kubeconfig broken")
        .fails("broken: not a valid")
        .never_says("hunter2");
    sandbox
        .write(".kube/config", kubeconfig(""))
        .run("diff -f a.json --context far")
        .fails("no context \"far\"; pass --context with one of: near");
}

#[test]
fn a_server_that_hangs_up_or_stays_silent_is_one_clear_error() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let sandbox = sandbox().env(
        "KUBECONFIG",
        std::env::join_paths(["gone", "config"]).unwrap().into_string().unwrap(),
    );
    sandbox.write("config", kubeconfig(&server));
    std::thread::scope(|scope| {
        scope.spawn(|| drop(listener.accept()));
        sandbox
            .run("diff -f a.json")
            .fails(&format!("cannot reach the cluster at {server}"))
            .never_says("hunter2");
    });
    sandbox.run("apply -f a.json").fails("no answer in 8 seconds");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn contexts_namespaces_and_credentials_work_as_in_kubectl() {
    let (ns, other) = (Namespace::new("context").await, Namespace::new("context").await);
    let sandbox = Sandbox::in_cluster(&ns);
    sandbox.objects("a.json", [&config_map("a", "1")]);
    let cluster = sandbox.kubectl("config view -o jsonpath={.clusters[0].name}").stdout;
    sandbox.kubectl("config set-credentials stranger --token wrong").exits(0);
    sandbox
        .kubectl(&format!("config set-context stranger --user stranger --cluster {cluster}"))
        .exits(0);

    assert_eq!(sandbox.run("diff -f a.json -o json").column("namespace"), [ns.name()]);
    assert_eq!(
        sandbox.run(&format!("diff -f a.json -o json -n {}", other.name())).column("namespace"),
        [other.name()]
    );
    sandbox.run("diff -f a.json --context stranger").fails("refused the credentials");
}
