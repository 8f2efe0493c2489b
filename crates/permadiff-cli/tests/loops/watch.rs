//! What `watch` prints and serves, against a stand-in server.

use serde_json::json;

use crate::sandbox::{config_map, with};
use crate::server::Server;
use crate::watcher::{Watcher, findings, gist, gists};

pub const ORDERS: [&str; 4] = ["a,b", "b,a", "a,b", "b,a"];

#[test]
fn a_quiet_run_says_what_it_watched_and_what_it_cannot_see() {
    let server = Server::start();
    server.store_unseen(&config_map("settings", "1"));
    let run = server.sandbox().run("watch --for 200ms").exits(0);
    run.prints("No loop in ")
        .prints("1 object in namespace shop (deployments, ")
        .prints("cannot see writes that store nothing")
        .prints("`permadiff explain`");

    let run = server.sandbox().run("watch --for 200ms -o json").exits(0);
    assert_eq!(run.warns("`permadiff explain`").stdout, "");
}

#[test]
fn a_loop_fails_the_gate_and_is_printed_once_with_its_full_count() {
    let server = Server::start();
    server.script(ORDERS.repeat(3).into_iter().map(|order| config_map("peers", order)));
    let found = findings(&server.sandbox().run("watch --for 5s -o json").exits(1).stdout);
    assert_eq!(gists(&found), ["peers: reorder at data.key"]);
    assert_eq!(found[0]["cycles"], 11);
    for field in ["kind", "namespace", "writers", "rolls", "advice"] {
        assert!(!found[0][field].is_null(), "{field}");
    }
}

#[test]
fn a_watch_that_can_find_nothing_says_so() {
    let server = Server::start();
    let run = server.sandbox().run("watch --kind events,secrets --for 100ms").exits(0);
    run.warns("events change all the time").warns("nothing to watch in namespace shop");
    server.sandbox().run("watch --kind events --for 100ms").fails("leaves nothing to watch");
}

#[test]
fn bad_flags_are_named() {
    let server = Server::start();
    for (flags, message) in [
        ("--for 60", "give a duration with a unit"),
        ("--listen 9090", "give HOST:PORT or :PORT"),
        ("--kind secrest", "did you mean secrets?"),
        ("--returns 0", "--returns"),
        ("-A -n shop", "cannot be used with"),
    ] {
        server.sandbox().run(&format!("watch {flags}")).fails(message);
    }
}

#[tokio::test]
async fn metrics_name_the_loop() {
    let server = Server::start();
    let watcher = Watcher::start(&server.kubeconfig(), "--listen 127.0.0.1:0").await;
    watcher.serves("/healthz", "200 OK").await;
    for order in ORDERS {
        server.store(&config_map("peers", order)).await;
    }
    let labels = r#"{kind="ConfigMap",namespace="shop",name="peers",cause="reorder"}"#;
    watcher.serves("/metrics", &format!("permadiff_loop_cycles{labels} 2\n")).await;
    let metrics = watcher.get("/metrics");
    assert!(metrics.contains("permadiff_loops{cause=\"reorder\"} 1\n"), "{metrics}");
    assert!(metrics.contains("permadiff_objects 1\n"), "{metrics}");
    assert!(watcher.get("/other").contains("404"));

    let alerts = include_str!("../../../../deploy/monitoring/alerts.yaml");
    let words = alerts.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    for metric in words.filter(|word| word.starts_with("permadiff_")) {
        assert!(metrics.contains(&format!("\n{metric}{{")), "{metric} is not served");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_signal_ends_the_run_with_its_summary() {
    let server = Server::start();
    let mut watcher = Watcher::start(&server.kubeconfig(), "").await;
    for order in ORDERS {
        server.store(&config_map("peers", order)).await;
    }
    watcher.says("loop ConfigMap shop/peers: reorder").await;
    assert_eq!(watcher.terminate(), 1);
    assert!(watcher.stdout().contains("\n1 loop in "));
}

#[tokio::test]
async fn no_output_holds_a_secrets_value() {
    for format in ["text", "json", "markdown"] {
        let server = Server::start();
        let flags = format!("--kind secrets -v -o {format} --listen 127.0.0.1:0");
        let watcher = Watcher::start(&server.kubeconfig(), &flags).await;
        for index in 0..4 {
            let value = format!("SUNRISE{index}");
            let copies =
                json!({"kubectl.kubernetes.io/last-applied-configuration": value, "copy": value});
            let metadata = json!({"name": "login", "annotations": copies});
            let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"url": value}});
            server.store(&secret).await;
        }
        watcher.says("data.url").await;
        watcher.serves("/metrics", "name=\"login\"").await;
        let everything = watcher.stdout() + &watcher.stderr() + &watcher.get("/metrics");
        assert!(!everything.contains("SUNRISE"), "{everything}");
    }
}

#[tokio::test]
async fn control_characters_reach_no_terminal() {
    const NASTY: &str = "x\x1b[2J\x07\r\u{9b}\u{202e}";
    for format in ["text", "json", "markdown"] {
        let server = Server::start();
        let watcher = Watcher::start(&server.kubeconfig(), &format!("-o {format}")).await;
        for value in ["a", "b", "a", "b"] {
            let data = json!({NASTY: format!("{value}{NASTY}")});
            server.store(&with(&config_map(NASTY, ""), "/data", data)).await;
        }
        watcher.says("Until it is fixed").await;
        let everything = watcher.stdout() + &watcher.stderr();
        assert!(
            !everything.contains(['\x1b', '\x07', '\r', '\u{9b}', '\u{202e}']),
            "{everything:?}"
        );
        if format == "json" {
            assert!(gist(&watcher.finds(NASTY).await).contains("unknown at data["));
        }
    }
}
