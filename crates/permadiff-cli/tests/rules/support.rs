//! Short ways to learn and check rules, and small objects to do it on.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

pub use crate::sandbox::{Run, Sandbox};

/// The flags for the files that [`Sandbox::with_pair`] and [`Sandbox::with_case`] write.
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

/// What the tests of `rules` add to a sandbox.
impl Sandbox {
    /// Each side may be an array of objects.
    pub fn with_pair(desired: &Value, live: &Value) -> Self {
        let sandbox = Self::new();
        sandbox.write_objects("desired.yaml", desired);
        sandbox.write_objects("live.yaml", live);
        sandbox
    }

    /// A copy of a recorded case, and the flags that compare it without its rules.
    pub fn with_case(name: &str) -> (Self, String) {
        let sandbox = Self::new();
        let mut flags = format!("{PAIR} --field-manager owner");
        for file in ["desired", "live", "crd", "previous", "rules"] {
            let Ok(text) = fs::read_to_string(cases().join(name).join(format!("{file}.yaml")))
            else {
                continue;
            };
            sandbox.write(&format!("{file}.yaml"), &text);
            if matches!(file, "crd" | "previous") {
                flags += &format!(" --{file} {file}.yaml");
            }
        }
        (sandbox, flags)
    }

    pub fn write_objects(&self, name: &str, objects: &Value) {
        self.objects(name, objects.as_array().map_or(std::slice::from_ref(objects), Vec::as_slice));
    }

    pub fn write_rules(&self, rules: &Value) {
        self.write("rules.yaml", rule_file(rules).to_string());
    }

    pub fn read(&self, name: &str) -> Value {
        parse(&fs::read_to_string(self.path().join(name)).expect("a readable file"))
    }

    #[track_caller]
    pub fn succeed(&self, words: &str) -> Run {
        self.run(words).exits(0)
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
