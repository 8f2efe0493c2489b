//! The guard under bad bodies, stalled clients, signals and a restart of the API server.

use std::io::Write;
use std::net::TcpStream;
use std::process::Stdio;
use std::time::Duration;

use permadiff_testkit::{Namespace, OwnCluster, eventually};
use serde_json::json;

use crate::process::Process;
use crate::sandbox::{IMAGE, Sandbox, with};
use crate::webhook::{Guard, KEPT, LABEL, await_guarding, finish, order, workload};

const ALLOWED: &str = r#""allowed":true"#;

/// A review of a needless update, with the uid first as the API server has it.
fn review() -> String {
    let [new, old] = ["AB", "BA"].map(|order| workload(Some("enforce"), order));
    let kind = json!({"group": "apps", "version": "v1", "kind": "StatefulSet"});
    format!(
        r#"{{"request":{{"uid":"7","kind":{kind},"operation":"UPDATE","object":{new},"oldObject":{old}}}}}"#
    )
}

#[tokio::test]
async fn a_body_that_cannot_be_read_passes_and_is_counted() {
    let sandbox = Sandbox::new();
    let guard = Guard::start(&sandbox, "").await;
    let padded = |padding: String| review().replace(r#""pg:16""#, &padding);
    for body in [
        review()[..200].to_owned(),
        padded(format!("{}{}", "[".repeat(100_000), "]".repeat(100_000))),
        padded(format!("\"{}\"", "x".repeat(10 << 20))),
    ] {
        let answer = guard.post(body.as_bytes());
        assert!(answer.contains(ALLOWED) && !answer.contains("patch"), "{answer}");
    }
    for body in [&b""[..], b"[]", b"\xff\xfe", br#"{"request": null}"#] {
        assert!(guard.post(body).contains(" 400 "));
    }
    TcpStream::connect(&guard.address).unwrap().write_all(b"not TLS\r\n\r\n").unwrap();
    guard.counts("unreadable", 7).await;
    assert!(guard.post(review().as_bytes()).contains(KEPT));
}

#[tokio::test]
async fn stalled_clients_hold_up_nobody_and_fill_no_memory() {
    let sandbox = Sandbox::new();
    let guard = Guard::start(&sandbox, "").await;
    let _silent = TcpStream::connect(&guard.address).unwrap();
    let stall = |_| {
        let mut connection = guard.begin("POST /mutate", 6 << 20).unwrap();
        // On a slow machine the guard may have given up on it already.
        let _ = connection.write_all(&vec![b' '; 4 << 20]);
        connection
    };
    let stalled: Vec<_> = (0..40).map(stall).collect();
    assert!(guard.post(review().as_bytes()).contains(KEPT));
    #[cfg(target_os = "linux")]
    assert!(guard.process.peak_mebibytes() < 120, "{} MiB", guard.process.peak_mebibytes());

    guard.counts("unreadable", stalled.len()).await;
}

#[tokio::test]
async fn a_review_under_way_is_answered_before_the_guard_stops() {
    let sandbox = Sandbox::new();
    let mut guard = Guard::start(&sandbox, "").await;
    let connection = guard.begin("POST /mutate", review().len()).unwrap();
    // By the time of this answer, the guard has read the head that was sent before.
    guard.serves("/healthz", "ok").await;
    guard.process.signal("TERM");
    eventually("it has stopped listening", async || TcpStream::connect(&guard.address).err()).await;
    assert!(finish(connection, review().as_bytes()).contains(KEPT));
    assert_eq!(guard.process.exit_code(), Some(0));
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn killing_it_at_any_moment_loses_no_write() {
    let ns = Namespace::new("guard-killed").await;
    let sandbox = Sandbox::in_cluster(&ns);
    let mut guard = Guard::in_namespace(&ns, &sandbox, "").await;
    ns.create(&workload(Some("enforce"), "AB")).await;
    let version = |order, image: &str| with(&workload(Some("enforce"), order), IMAGE, image);

    // The API server's call is waiting in the stopped guard's socket, or is about to be.
    for (round, order_sent) in ["AB", "BA", "AB"].into_iter().enumerate() {
        let image = format!("pg:{}", round / 2);
        guard.process.signal("STOP");
        sandbox.objects("write.json", [&version(order_sent, &image)]);
        // With `--raw` the write names no version, so no status update can overtake it.
        let url = format!("/apis/apps/v1/namespaces/{}/statefulsets/pg", ns.name());
        let mut command =
            sandbox.command("kubectl", &format!("replace --raw {url} -f write.json -v 6"));
        let mut write = Process::start(command.stdout(Stdio::null()));
        write.says("statefulsets/pg").await;
        tokio::time::sleep(Duration::from_millis(300)).await;
        guard.process.signal("KILL");
        guard.process.exit_code();
        assert_eq!(write.exit_code(), Some(0));
        let stored = ns.get(&workload(None, "")).await;
        assert_eq!(
            (order(&stored).as_str(), stored.pointer(IMAGE)),
            (order_sent, Some(&json!(image)))
        );

        guard = Guard::start(&sandbox, &format!("--listen {}", guard.address)).await;
        guard.await_calls(&sandbox).await;
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn it_goes_on_after_the_api_server_restarts() {
    let cluster = OwnCluster::start();
    let kubeconfig = cluster.directory().join("kubeconfig");
    let sandbox = Sandbox::new().env("KUBECONFIG", kubeconfig.to_str().unwrap());
    let guard = Guard::start(&sandbox, "").await;
    sandbox.send("create", &guard.configuration("default")).exits(0);
    guard.await_calls(&sandbox).await;

    cluster.restart_api_server().await;
    guard.await_calls(&sandbox).await;
    sandbox.kubectl(&format!("label namespace default {LABEL}=enforce")).exits(0);
    await_guarding(&sandbox, None, true).await;
}
