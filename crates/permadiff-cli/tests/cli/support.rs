//! A scratch folder to run the binary in, and sample objects.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use permadiff_testkit::Namespace;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_permadiff");

/// A folder that is both the working directory and the home of the programs run in it.
pub struct Sandbox {
    folder: TempDir,
    variables: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), variables: Vec::new() }
    }

    /// With an administrator's kubeconfig whose default namespace is `ns`.
    pub fn in_cluster(ns: &Namespace) -> Self {
        let sandbox = Self::new().env("KUBECONFIG", "kubeconfig");
        let admin = permadiff_testkit::kubeconfig();
        let flattened = sandbox
            .command("kubectl", "config view --flatten")
            .env("KUBECONFIG", admin)
            .output()
            .unwrap();
        sandbox.write("kubeconfig", flattened.stdout);
        sandbox
            .kubectl(&format!("config set-context --current --namespace {}", ns.name()))
            .exits(0);
        sandbox
    }

    pub fn env(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let file = self.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, content).unwrap();
        self
    }

    /// Writes one object to a line, so that object N is on line N.
    pub fn objects<'a>(&self, name: &str, objects: impl IntoIterator<Item = &'a Value>) -> &Self {
        self.write(
            name,
            objects.into_iter().map(|object| format!("{object}\n")).collect::<String>(),
        )
    }

    /// Compares two objects that are saved as `desired.json` and `live.json`.
    pub fn diff(&self, desired: &Value, live: &Value, flags: &str) -> Run {
        self.objects("desired.json", [desired]).objects("live.json", [live]);
        self.run(&format!("diff -f desired.json --live live.json {flags}"))
    }

    /// Runs a command, such as `apply --dry-run`, on one object.
    pub fn on(&self, desired: &Value, command: &str) -> Run {
        self.objects("desired.json", [desired]).run(&format!("{command} -f desired.json"))
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.pipe(arguments, "")
    }

    pub fn pipe(&self, arguments: &str, input: &str) -> Run {
        Run::of(&mut self.command(BINARY, arguments), input)
    }

    pub fn kubectl(&self, arguments: &str) -> Run {
        Run::of_kubectl(&mut self.command("kubectl", arguments))
    }

    /// A command that finds our binaries first, and inherits nothing but `PATH`.
    pub fn command(&self, program: &str, arguments: &str) -> Command {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let folders = [Path::new(BINARY).parent().unwrap().to_owned()]
            .into_iter()
            .chain(std::env::split_paths(&inherited));
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(self.path()).env_clear();
        command.env("HOME", self.path()).env("PATH", std::env::join_paths(folders).unwrap());
        command.envs(self.variables.iter().cloned());
        command
    }
}

impl Run {
    /// `kubectl replace` names the version that it has read, so a controller's status update can
    /// overtake it. It is then run again.
    pub fn of_kubectl(command: &mut Command) -> Self {
        let is_overtaken = |run: &Self| run.stderr.contains("the object has been modified");
        let mut runs = (0..20).map(|_| Self::of(command, ""));
        runs.find(|run| !is_overtaken(run)).expect("one of 20 writes meets no conflict")
    }

    pub fn of(command: &mut Command, input: &str) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // A program may fail before it reads.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "{text:?} is not in:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn warns(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "{text:?} is not in:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn fails(self, text: &str) -> Self {
        self.exits(2).warns(text)
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "{text:?} is in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// One field of each object in the JSON output.
    #[track_caller]
    pub fn column(&self, field: &str) -> Vec<String> {
        self.json()["objects"]
            .as_array()
            .unwrap()
            .iter()
            .map(|object| object[field].as_str().unwrap_or_default().to_owned())
            .collect()
    }
}

/// A copy of `object` with one value set. Its parent must exist.
pub fn with(object: &Value, pointer: &str, value: impl Into<Value>) -> Value {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    let mut copy = object.clone();
    copy.pointer_mut(parent).unwrap()[key] = value.into();
    copy
}

pub fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value}})
}

pub fn secret(password: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"password": password}})
}

pub const IMAGE: &str = "/spec/template/spec/containers/0/image";
pub const ENV: &str = "/spec/template/spec/containers/0/env";

pub fn stateful_set() -> Value {
    let container = json!({
        "name": "postgres", "image": "pg:16",
        "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}],
        "resources": {"requests": {"cpu": "100m", "memory": "1Gi"}},
    });
    json!({
        "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "pg"},
        "spec": {
            "replicas": 3, "serviceName": "pg", "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": {"app": "pg"}},
            "template": {"metadata": {"labels": {"app": "pg"}}, "spec": {"containers": [container]}},
        },
    })
}

pub fn reordered_stateful_set() -> Value {
    with(&stateful_set(), ENV, json!([{"name": "B", "value": "2"}, {"name": "A", "value": "1"}]))
}

/// The CRD of `widget`, whose `tags` are a set.
pub fn widget_crd(group: &str) -> Value {
    let tags =
        json!({"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"});
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": {"tags": tags}}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("widgets.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

pub fn widget(group: &str, name: &str, tags: [&str; 2]) -> Value {
    json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": name}, "spec": {"tags": tags}})
}
