//! Finding the control plane, and waiting for it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

/// The user agent of the helpers' own requests, which audits leave out.
pub(crate) const HELPER_AGENT: &str = "testkit";

/// Generous, because it only runs out in a test that fails anyway.
const PATIENCE: Duration = Duration::from_secs(120);

/// Only `scripts/with-cluster` sets this variable, so no test can reach a cluster that matters.
pub(crate) fn directory() -> PathBuf {
    std::env::var_os("CLUSTER_DIR")
        .expect("this test needs a cluster: run scripts/test, or scripts/with-cluster cargo test -- --ignored")
        .into()
}

/// The administrator's kubeconfig file.
pub fn kubeconfig() -> PathBuf {
    directory().join("kubeconfig")
}

/// The API server's audit log, shared by all tests.
pub(crate) fn audit_log() -> PathBuf {
    directory().join("audit.log")
}

pub(crate) fn require_controllers() {
    assert!(
        directory().join("controllers.log").exists(),
        "this test needs kube-controller-manager, which this control plane lacks"
    );
}

pub(crate) async fn connect(kubeconfig: &Path, namespace: &str, user_agent: &str) -> Client {
    let file = Kubeconfig::read_from(kubeconfig).expect("a readable kubeconfig");
    let options = KubeConfigOptions::default();
    let mut config =
        Config::from_custom_kubeconfig(file, &options).await.expect("a valid kubeconfig");
    config.default_namespace = namespace.to_owned();
    config.headers.push((http::header::USER_AGENT, user_agent.parse().expect("a user agent")));
    // Every request in the audit log should be one that the code under test chose to make.
    config.default_retry = false;
    Client::try_from(config).expect("a client")
}

/// Polls until `attempt` gives a value. Panics with `what` if it never does.
pub async fn eventually<T>(what: &str, mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt().await {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        let pause = (start.elapsed() / 4).clamp(Duration::from_millis(20), Duration::from_secs(1));
        tokio::time::sleep(pause).await;
    }
}
