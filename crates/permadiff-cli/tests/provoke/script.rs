//! Operators that are a shell script, which reconciles once and ends.

use std::process::Command;

use permadiff_testkit::Namespace;
use serde_json::{Value, json};

use crate::sandbox::{BINARY, Run, Sandbox};

/// A script is done when it ends, so a long `--settle` costs no time, and suits a loaded machine.
const FLAGS: &str = "--settle 5m";

pub const APPLY: &str = "kubectl apply --server-side --force-conflicts -f desired.json";
pub const REPLACE: &str = "replace -f desired.json || kubectl create -f desired.json";

/// `kubectl replace` names the version that it has read, so a controller's status update can
/// overtake it. Every script has this function, which then tries again.
pub const PRELUDE: &str = r#"
replace() {
  until kubectl replace "$@" 2>refusal; do
    grep -q Conflict refusal || return 1
  done
}
"#;

pub struct Bench {
    pub ns: Namespace,
    pub sandbox: Sandbox,
}

impl Bench {
    /// With `desired` in the file `desired.json`.
    pub async fn new(label: &str, desired: &Value) -> Self {
        let ns = Namespace::new(label).await;
        let sandbox = Sandbox::in_cluster(&ns);
        sandbox.objects("desired.json", [desired]);
        Self { ns, sandbox }
    }

    pub fn command(&self, flags: &str, script: &str) -> Command {
        let mut command =
            self.sandbox.command(BINARY, &format!("provoke {FLAGS} {flags} -- sh -c"));
        command.arg(format!("{PRELUDE}{script}"));
        command
    }

    pub fn provoke(&self, flags: &str, script: &str) -> Run {
        Run::of(&mut self.command(flags, script), "")
    }

    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.sandbox.path().join(file)).unwrap()
    }
}

pub fn deployment() -> Value {
    let container = json!({
        "name": "web", "image": "web:1", "env": [{"name": "MODE", "value": "plain"}],
        "resources": {"requests": {"cpu": "100m"}},
    });
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
        "spec": {
            "replicas": 1, "selector": {"matchLabels": {"app": "web"}},
            "template": {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}},
        },
    })
}

/// The findings of `-o json`, each as its provocation, kind, cause and paths.
pub fn findings(run: &Run) -> Vec<String> {
    let summary = |line: &str| {
        let finding: Value = line.parse().unwrap();
        let words = ["provocation", "kind", "cause"].map(|key| &finding[key]).into_iter();
        let words = words.chain(finding["paths"].as_array().unwrap());
        words.map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    run.stdout.lines().map(summary).collect()
}

#[track_caller]
pub fn assert_finds(run: &Run, start: &str, path: &str) {
    let found = findings(run);
    let is_it = |finding: &String| finding.starts_with(start) && finding.contains(path);
    assert!(found.iter().any(is_it), "no {start} at {path} in {found:#?}\n{}", run.stderr);
}
