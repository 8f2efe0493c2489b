//! When the server fails it, `watch` keeps going, keeps what it knows, and says what it missed.

use crate::sandbox::config_map;
use crate::server::Server;
use crate::watch::ORDERS;
use crate::watcher::Watcher;

/// Begins a loop that needs two more writes.
async fn half_a_loop() -> (Server, Watcher) {
    let server = Server::start();
    let watcher = Watcher::start(&server.kubeconfig(), "-o json --listen 127.0.0.1:0").await;
    for order in &ORDERS[..2] {
        server.store(&config_map("peers", order)).await;
    }
    (server, watcher)
}

#[tokio::test]
async fn an_expired_watch_is_renewed_without_a_word() {
    let (server, watcher) = half_a_loop().await;
    server.store_unseen(&config_map("peers", ORDERS[2]));
    server.expire_watches();
    server.store(&config_map("peers", ORDERS[3])).await;
    assert_eq!(watcher.finds("peers").await["cycles"], 2);
    assert!(!watcher.stderr().contains("cannot watch"));
}

#[tokio::test]
async fn a_loop_is_followed_across_a_restart_of_the_server() {
    let (server, watcher) = half_a_loop().await;
    server.fail("", 503);
    watcher.serves("/healthz", "503").await;
    // Until it has read its roles, a server refuses everyone.
    server.fail("", 403);
    server.await_failed_request().await;
    server.store_unseen(&config_map("peers", ORDERS[2]));
    server.recover();
    server.store(&config_map("peers", ORDERS[3])).await;
    assert_eq!(watcher.finds("peers").await["cycles"], 2);
    watcher.says("Watching again.").await;
    watcher.serves("/healthz", "200 OK").await;
    assert_eq!(watcher.stderr().matches("cannot watch").count(), 1);
}

#[tokio::test]
async fn a_forbidden_kind_is_named_and_taken_up_once_it_is_allowed() {
    let server = Server::start();
    server.fail("configmaps", 403);
    let run = server.sandbox().run("watch --for 100ms").never_says("No loop");
    run.warns("cannot watch configmaps: not allowed").fails("Not checked: configmaps: not allowed");

    let watcher = Watcher::start(&server.kubeconfig(), "--listen 127.0.0.1:0").await;
    watcher.serves("/metrics", "permadiff_watch_up{resource=\"configmaps\"} 0").await;
    server.recover();
    watcher.serves("/metrics", "permadiff_watch_up{resource=\"configmaps\"} 1").await;
}

#[test]
fn a_run_that_sees_nothing_does_not_pass_for_a_quiet_one() {
    let server = Server::start();
    server.fail("", 403);
    server.sandbox().run("watch --for 100ms").fails("cannot watch any kind in namespace shop");
}

#[test]
fn a_stalled_request_ends_the_run_without_an_all_clear() {
    for (request, gap) in [
        ("configmaps?&watch", "Not checked: configmaps: the "),
        ("deployments?", "Not checked: deployments: "),
        ("replicasets?", "Not checked: old revisions: "),
    ] {
        let server = Server::start();
        server.stall(request);
        server
            .sandbox()
            .run("watch --for 100ms --request-timeout 4s")
            .fails(gap)
            .never_says("No loop");
    }
}

#[test]
fn a_place_that_may_be_mistyped_is_no_all_clear() {
    for (status, flags, gap) in [
        (404, "-n shpo", "the namespace shpo does not exist"),
        (403, "-n shpo", "the namespace shpo shows no object, and may not exist"),
        (404, "-l app=wbe", "no object has the labels app=wbe"),
    ] {
        let server = Server::start();
        server.fail("shpo", status);
        let run = server.sandbox().run(&format!("watch --for 100ms {flags}"));
        run.fails(&format!("Not checked: {gap}")).never_says("No loop");
    }
    Server::start().sandbox().run("watch --for 100ms").exits(0).prints("No loop");
}

#[cfg(unix)]
#[tokio::test]
async fn writes_that_a_connection_lost_are_fetched_before_the_end() {
    let server = Server::start();
    let mut watcher = Watcher::start(&server.kubeconfig(), "--for 1h").await;
    for order in ORDERS {
        server.store_lost(&config_map("peers", order)).await;
    }
    assert_eq!(watcher.terminate(), 1);
}

#[cfg(unix)]
#[tokio::test]
async fn an_outage_is_a_gap_only_if_something_was_written_in_it() {
    for is_written in [false, true] {
        let server = Server::start();
        server.store_unseen(&config_map("settings", "1"));
        let mut watcher = Watcher::start(&server.kubeconfig(), "--kind configmaps").await;
        server.await_watch("configmaps").await;
        server.fail("", 503);
        watcher.says("cannot watch configmaps").await;
        if is_written {
            server.store_unseen(&config_map("settings", "2"));
        }
        server.recover();
        watcher.says("Watching again.").await;
        assert_eq!(watcher.terminate(), if is_written { 2 } else { 0 });
        assert_eq!(watcher.stderr().contains("not watched for part of the run"), is_written);
    }
}
