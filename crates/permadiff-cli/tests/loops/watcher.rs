//! A `permadiff watch` that runs in the background.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Child;

use permadiff_testkit::eventually;
use serde_json::Value;

use crate::sandbox::{BINARY, Sandbox};

pub struct Watcher {
    sandbox: Sandbox,
    process: Child,
}

impl Watcher {
    /// Returns once it has listed everything.
    pub async fn start(kubeconfig: &Path, flags: &str) -> Self {
        let sandbox = Sandbox::new().env("KUBECONFIG", kubeconfig.to_str().unwrap());
        let file = |name| File::create(sandbox.path().join(name)).unwrap();
        let mut command = sandbox.command(BINARY, &format!("watch {flags}"));
        let process = command.stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap();
        let watcher = Self { sandbox, process };
        watcher.says("Watching ").await;
        watcher
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(self.sandbox.path().join("stdout")).unwrap()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.sandbox.path().join("stderr")).unwrap()
    }

    pub async fn says(&self, text: &str) {
        eventually(&format!("watch says {text:?}"), async || {
            let stderr = self.stderr();
            assert!(!stderr.contains("error: "), "{stderr}");
            (stderr + &self.stdout()).contains(text).then_some(())
        })
        .await;
    }

    /// What `-o json` has printed so far, suspects too.
    pub fn findings(&self) -> Vec<Value> {
        findings(&self.stdout())
    }

    /// Waits for a loop in the object of this name.
    pub async fn finds(&self, name: &str) -> Value {
        eventually(&format!("watch finds the loop in {name}"), async || {
            self.findings().into_iter().find(|f| f["name"] == name && f["suspect"] == false)
        })
        .await
    }

    /// The whole answer to a request to `--listen`.
    pub fn get(&self, path: &str) -> String {
        let stderr = self.stderr();
        let (_, address) = stderr.lines().find_map(|line| line.split_once("/healthz at ")).unwrap();
        let mut connection = TcpStream::connect(address.trim_end_matches('.')).unwrap();
        write!(connection, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        let mut answer = String::new();
        connection.read_to_string(&mut answer).unwrap();
        answer
    }

    pub async fn serves(&self, path: &str, text: &str) {
        let what = format!("{path} has {text:?}");
        eventually(&what, async || self.get(path).contains(text).then_some(())).await;
    }

    /// Stops it as Kubernetes would, and returns its exit code.
    #[cfg(unix)]
    pub fn terminate(&mut self) -> i32 {
        let kill = format!("kill {}", self.process.id());
        self.sandbox.command("sh", "-c").arg(kill).status().unwrap();
        self.process.wait().unwrap().code().unwrap()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("watch printed:\n{}{}", self.stdout(), self.stderr());
        }
    }
}

/// The last line may be half written.
pub fn findings(json_lines: &str) -> Vec<Value> {
    let lines = json_lines.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    lines.map(|line| line.parse().unwrap()).collect()
}

/// A finding as `name: cause at path, path`.
pub fn gist(finding: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let paths: Vec<_> = finding["paths"].as_array().unwrap().iter().map(text).collect();
    let gist = format!("{}: {}", text(&finding["name"]), text(&finding["cause"]));
    if paths.is_empty() { gist } else { format!("{gist} at {}", paths.join(", ")) }
}

pub fn gists(findings: &[Value]) -> Vec<String> {
    findings.iter().map(gist).collect()
}
