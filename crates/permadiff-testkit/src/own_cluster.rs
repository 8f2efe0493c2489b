//! A control plane for one test, which may break it.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::cluster::{HELPER_AGENT, connect, eventually};

/// An API server with no controllers. It stops when this is dropped.
pub struct OwnCluster {
    process: Child,
    directory: PathBuf,
}

impl OwnCluster {
    /// Starts one with `scripts/with-cluster`, and blocks until it is ready.
    pub fn start() -> Self {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts/with-cluster");
        // The shell, and with it the control plane, ends when its standard input closes.
        let mut process = Command::new(script)
            .args(["--no-controllers", "sh", "-c", r#"echo "directory $CLUSTER_DIR"; cat"#])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("scripts/with-cluster runs");
        let mut lines = BufReader::new(process.stdout.take().expect("a pipe")).lines();
        let directory = lines.find_map(|line| Some(line.ok()?.strip_prefix("directory ")?.into()));
        Self { process, directory: directory.expect("the control plane starts") }
    }

    /// Its `CLUSTER_DIR`, which holds `kubeconfig` and `audit.log`.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Kills the API server, and waits until a new one is ready on the same data and port.
    pub async fn restart_api_server(&self) {
        let pid = || std::fs::read(self.directory.join("apiserver.pid")).expect("a pid file");
        let old = pid();
        let restart = Command::new(self.directory.join("restart-apiserver")).status();
        assert!(restart.expect("restart-apiserver runs").success());
        let client = connect(&self.directory.join("kubeconfig"), "default", HELPER_AGENT).await;
        eventually("a new API server is ready", async || {
            let request = http::Request::get("/readyz").body(Vec::new()).expect("a request");
            (pid() != old && client.request_text(request).await.is_ok()).then_some(())
        })
        .await;
    }
}

impl Drop for OwnCluster {
    fn drop(&mut self) {
        // Waiting closes the shell's standard input first.
        let _ = self.process.wait();
    }
}
