//! A scratch folder to run the command in, and small objects to run it on.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

/// The flags for the files that [`Scratch::with_pair`] and [`Scratch::with_case`] write.
pub const PAIR: &str = "-f desired.yaml --live live.yaml";

/// Keys that break a careless quoting in YAML, jq, JSON Pointer, globs or regular expressions.
pub const AWKWARD_KEYS: [&str; 19] = [
    "example.com/a",
    "a~1b",
    "a/b",
    "say \"hi\"",
    "it's",
    "back\\slash",
    "\\(1)",
    "a*",
    "**",
    "x: y #z",
    "line\nbreak",
    "\u{1b}[2J",
    "é😀",
    "[0]",
    "0",
    "no",
    "a|b",
    "",
    " ",
];

pub struct Scratch(TempDir);

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().expect("a scratch folder"))
    }

    /// Each side may be an array of objects.
    pub fn with_pair(desired: &Value, live: &Value) -> Self {
        let scratch = Self::new();
        scratch.write_objects("desired.yaml", desired);
        scratch.write_objects("live.yaml", live);
        scratch
    }

    /// A copy of a recorded case, and the flags that compare it without its rules.
    pub fn with_case(name: &str) -> (Self, String) {
        let scratch = Self::new();
        let mut flags = format!("{PAIR} --field-manager owner");
        for file in ["desired", "live", "crd", "previous", "rules"] {
            let Ok(text) = fs::read_to_string(cases().join(name).join(format!("{file}.yaml")))
            else {
                continue;
            };
            scratch.write(&format!("{file}.yaml"), &text);
            if matches!(file, "crd" | "previous") {
                flags += &format!(" --{file} {file}.yaml");
            }
        }
        (scratch, flags)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path().join(name), text).expect("a writable folder");
    }

    pub fn write_objects(&self, name: &str, objects: &Value) {
        let objects = objects.as_array().map_or(std::slice::from_ref(objects), Vec::as_slice);
        self.write(name, &objects.iter().map(|object| format!("{object}\n")).collect::<String>());
    }

    pub fn write_rules(&self, rules: &Value) {
        self.write("rules.yaml", &rule_file(rules).to_string());
    }

    pub fn read(&self, name: &str) -> Value {
        parse(&fs::read_to_string(self.path().join(name)).expect("a readable file"))
    }

    /// Runs `permadiff` with these words, away from the caller's rules and cluster.
    pub fn run(&self, words: &str) -> Output {
        let output = Command::new(env!("CARGO_BIN_EXE_permadiff"))
            .args(words.split_whitespace())
            .current_dir(self.path())
            .env_remove("PERMADIFF_RULES")
            .env_remove("KUBERNETES_SERVICE_HOST")
            .env("KUBECONFIG", self.path().join("kubeconfig"))
            .env("NO_COLOR", "1")
            .output()
            .expect("the command runs");
        let text = |bytes| String::from_utf8(bytes).expect("UTF-8 output");
        Output {
            code: output.status.code().expect("an exit code"),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    pub fn succeed(&self, words: &str) -> Output {
        let output = self.run(words);
        assert_eq!(output.code, 0, "permadiff {words}\n{}{}", output.stdout, output.stderr);
        output
    }

    /// Saves what `rules learn` prints as `learned.yaml`, and returns the rules.
    pub fn learn(&self, flags: &str) -> Value {
        self.write("learned.yaml", &self.succeed(&format!("rules learn {flags}")).stdout);
        self.read("learned.yaml")["rules"].take()
    }

    /// The paths that `diff` calls changed under the learned rules.
    pub fn changes_left(&self, flags: &str) -> Vec<String> {
        let output = self.run(&format!("diff {flags} --rules learned.yaml -o json"));
        assert!(output.code < 2, "{}", output.stderr);
        let report = parse(&output.stdout);
        let changes = items(&report["objects"]).iter().flat_map(|object| items(&object["changes"]));
        changes.map(|change| change["path"].as_str().expect("a path").to_owned()).collect()
    }
}

pub fn cases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")
}

pub fn case_names() -> Vec<String> {
    let folders =
        fs::read_dir(cases()).expect("the cases").flatten().filter(|entry| entry.path().is_dir());
    folders.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}

pub fn parse(text: &str) -> Value {
    permadiff::yaml::parse(text).expect("valid YAML").remove(0).into_value()
}

/// The items of a list, which may be absent.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn rule_file(rules: &Value) -> Value {
    json!({"apiVersion": "permadiff/v1", "kind": "Rules", "rules": rules})
}

/// A custom resource without a schema.
pub fn widget(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name, "namespace": "demo"}, "spec": spec})
}

pub fn deployment(name: &str, pod: Value) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": {"metadata": {"labels": {"app": name}}, "spec": pod}},
    })
}

/// Each `path: mode` in the rules, with `ignore` as a mode, sorted.
pub fn verdicts(rules: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().expect("text").to_owned();
    let mut verdicts = Vec::new();
    for rule in items(rules) {
        verdicts
            .extend(items(&rule["ignore"]).iter().map(|path| format!("{}: ignore", text(path))));
        let modes = rule["compare"].as_object().into_iter().flatten();
        verdicts.extend(modes.map(|(path, mode)| format!("{path}: {}", text(mode))));
    }
    verdicts.sort();
    verdicts
}
