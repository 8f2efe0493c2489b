//! `watch` keeps going, and keeps what it knows, when the server fails it.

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
    let run = server.sandbox().run("watch --for 100ms").exits(0);
    run.warns("cannot watch configmaps: not allowed").prints("Not watched: configmaps.");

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
