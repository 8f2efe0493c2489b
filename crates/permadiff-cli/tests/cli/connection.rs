//! Finding and reaching a cluster.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;

use permadiff_testkit::Namespace;
use serde_json::{Value, json};

use crate::support::*;
use crate::tls_server::{DIFF, TlsServer};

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

#[test]
fn a_fault_in_the_chosen_entries_is_named_but_not_quoted() {
    let server = TlsServer::start();
    for (cluster, user, message) in [
        (json!({"server": ""}), json!({}), "config: the cluster \"c\": it has no server"),
        (json!({"server": "ftp://host"}), json!({}), "not an http or https URL"),
        (
            json!({"certificate-authority": "gone"}),
            json!({}),
            "certificate-authority: gone: No such",
        ),
        (json!({"certificate-authority": "a.json"}), json!({}), "holds no certificate"),
        (json!({"certificate-authority-data": "hunter2!"}), json!({}), "data is not base64"),
        (json!({"proxy-url": "ftp://me:hunter2@127.0.0.1"}), json!({}), "its scheme must be"),
        (
            json!({}),
            json!({"as-groups": "hunter2"}),
            "the user \"u\": its field as-groups is malformed",
        ),
        (json!({}), json!({"as-groups": ["admins"]}), "needs a user too"),
        (json!({}), json!({"tokenFile": "gone"}), "tokenFile: gone: No such file"),
        (json!({}), json!({"token": "hunter2\nhunter2"}), "holds a line break"),
        (json!({}), json!({"client-certificate": "ca.pem"}), "no client-key"),
    ] {
        server.sandbox(cluster, user).run(DIFF).fails(message).never_says("hunter2");
    }
}

#[test]
fn every_request_names_the_program_and_whom_it_acts_as() {
    let server = TlsServer::start();
    let user = json!({"token": "t", "as": "ann", "as-uid": "7", "as-user-extra": {"scope": ["x"]}});
    let flags = "--as bob --as-group dev --as-group ops";
    server.sandbox(json!({}), user).run(&format!("{DIFF} {flags}")).exits(1);
    assert!(server.requests().len() > 1);
    for request in server.requests() {
        for header in [
            "user-agent: permadiff/",
            "impersonate-user: bob",
            "impersonate-uid: 7",
            "impersonate-group: dev",
            "impersonate-group: ops",
            "impersonate-extra-scope: x",
        ] {
            assert!(request.contains(header), "{header} is not in {request}");
        }
    }
}

#[test]
fn a_user_without_credentials_is_warned() {
    let sandbox = TlsServer::start().sandbox(json!({}), json!({"token": ""}));
    sandbox.run(DIFF).exits(1).warns("requests are anonymous");
}

#[test]
fn an_answer_that_stops_halfway_times_out() {
    let sandbox = TlsServer::start().sandbox(json!({}), json!({"token": "t"}));
    sandbox.objects("a.json", [&config_map("stalled", "1")]);
    for (command, timeout) in [("diff", "3"), ("apply", "3s")] {
        let run = sandbox.run(&format!("{command} -f a.json --request-timeout {timeout}")).exits(2);
        assert!((run.stdout + &run.stderr).contains("no answer in 3 seconds"));
    }
    sandbox.run("diff -f a.json --request-timeout soon").fails("give a duration");
}

/// A proxy on loopback that leads every tunnel to `server`. It reports what each client asked.
fn proxy(server: &TlsServer, handshake: fn(&TcpStream) -> String) -> (u16, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, target) = (listener.local_addr().unwrap().port(), server.address);
    let (report, reports) = mpsc::channel();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let _ = report.send(handshake(&client));
            let server = TcpStream::connect(target).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    (port, reports)
}

fn http_handshake(mut client: &TcpStream) -> String {
    let lines = BufReader::new(client).lines().map(Result::unwrap);
    let request: String = lines.take_while(|line| !line.is_empty()).collect();
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
    request
}

fn socks_handshake(mut client: &TcpStream) -> String {
    let mut request = [0; 512];
    client.read_exact(&mut request[..3]).unwrap();
    client.write_all(&[5, 0]).unwrap();
    let length = client.read(&mut request).unwrap();
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
    String::from_utf8_lossy(&request[..length]).into_owned()
}

#[test]
fn proxies_are_chosen_as_kubectl_does() {
    let server = TlsServer::start();
    let sandbox = |cluster: Value| server.sandbox(cluster, json!({"token": "t"}));
    let (port, asked) = proxy(&server, http_handshake);
    let url = format!("http://me:p%40ss@127.0.0.1:{port}");
    let far = json!({"server": "https://api.invalid:6443", "tls-server-name": "127.0.0.1"});

    sandbox(json!({})).env("HTTPS_PROXY", &url).run(DIFF).exits(1);
    assert!(asked.try_recv().is_err(), "the environment's proxy is not for loopback");

    sandbox(far.clone()).env("https_proxy", &url).env("NO_PROXY", ".other,").run(DIFF).exits(1);
    let request = asked.try_recv().unwrap();
    assert!(request.contains("CONNECT api.invalid:6443") && request.contains("Basic bWU6cEBzcw=="));

    let (port, asked) = proxy(&server, socks_handshake);
    let configured = with(&far, "/proxy-url", format!("socks5://127.0.0.1:{port}"));
    sandbox(configured).env("NO_PROXY", "*").run(DIFF).exits(1);
    assert!(asked.try_recv().unwrap().contains("api.invalid"));
}

const CLUSTER: &str = "/clusters/0/cluster";
const USER: &str = "/users/0/user";

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn what_kubectl_takes_as_a_kubeconfig_works() {
    let ns = Namespace::new("kubeconfig").await;
    let settings = ns.create(&config_map("a", "1")).await;
    let sandbox = Sandbox::in_cluster(&ns).env("KUBECONFIG", "first:gone::kube/second");
    let plain =
        sandbox.kubectl("config view --kubeconfig kubeconfig --raw --minify -o json").json();
    let text = |pointer: String| plain.pointer(&pointer).unwrap().as_str().unwrap().to_owned();
    let (token, authority) =
        (text(format!("{USER}/token")), text(format!("{CLUSTER}/certificate-authority-data")));
    let pem = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, &authority).unwrap();
    sandbox.write("kube/token", format!("{token}\r\n")).write("kube/ca.pem", pem);
    sandbox.objects("a.json", [&settings]);

    let set = |parent: &str, fields: Value| {
        let fields = fields.as_object().unwrap().iter();
        fields.fold(plain.clone(), |config, (key, value)| {
            with(&config, &format!("{parent}/{key}"), value.clone())
        })
    };
    let append = |list: &str, entry: Value| {
        let mut config = plain.clone();
        config[list].as_array_mut().unwrap().push(entry);
        config
    };
    let unused_plugin = json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "no-such-test-stub", "args": null, "env": null});
    let wrapped = format!("{}\n{}\n", &authority[..64], &authority[64..]);
    let mut pairs: Vec<(Value, Value)> = [
        set(CLUSTER, json!({"certificate-authority-data": wrapped})),
        set(CLUSTER, json!({"certificate-authority-data": "", "certificate-authority": "ca.pem"})),
        set(CLUSTER, json!({"certificate-authority-data": null, "insecure-skip-tls-verify": true})),
        set(CLUSTER, json!({"proxy-url": "", "tls-server-name": "", "extensions": null, "new": 1})),
        set(CLUSTER, json!({"server": text(format!("{CLUSTER}/server")) + "/"})),
        set(USER, json!({"token": "", "tokenFile": "token"})),
        set(USER, json!({"token": "stale", "tokenFile": "token"})),
        set(
            USER,
            json!({"username": "", "password": "", "as": "", "as-groups": [], "as-user-extra": {}}),
        ),
        set(USER, json!({"client-certificate": "", "client-key": "", "exec": null})),
        set(USER, json!({"client-key-data": "a2V5"})),
        set(USER, json!({"exec": unused_plugin})),
        set(USER, json!({"as": "ann", "as-groups": ["system:masters"]})),
        set("/contexts/0/context", json!({"namespace": ""})),
        append("contexts", json!({"name": "other", "context": {"namespace": "other"}})),
        append("clusters", json!({"name": "other", "cluster": null})),
    ]
    .map(|second| (json!({"current-context": "", "clusters": null}), second))
    .into();
    pairs.push((json!({"users": plain["users"]}), set(USER, json!({"token": "wrong"}))));
    pairs.push((
        json!({"current-context": plain["current-context"]}),
        set("", json!({"current-context": "gone"})),
    ));

    for (index, (first, second)) in pairs.iter().enumerate() {
        sandbox.objects("first", [first]).objects("kube/second", [second]);
        let (kubectl, ours) = (sandbox.kubectl("get -f a.json"), sandbox.run("diff -f a.json"));
        assert_eq!((kubectl.code, ours.code), (0, 0), "{index}: {}{}", kubectl.stderr, ours.stderr);
    }
}
