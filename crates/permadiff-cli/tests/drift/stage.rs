//! A namespace with an application in it, and ways to edit that and to ask what drifted.

use permadiff_testkit::Namespace;
use serde_json::{Value, json};

use crate::sandbox::{Run, Sandbox, config_map, secret};

pub const POD: &str = "spec.template.spec";
pub const PASSWORD: &str = "hunter2-from-the-chart";

pub struct Stage {
    pub ns: Namespace,
    pub sandbox: Sandbox,
}

impl Stage {
    pub async fn new(label: &str) -> Self {
        let ns = Namespace::new(label).await;
        Self { sandbox: Sandbox::in_cluster(&ns), ns }
    }

    /// Writes a chart of these objects, and the same as `app.json`.
    pub fn write(&self, objects: &[Value]) {
        let chart = "apiVersion: v2\nname: shop\nversion: 1.0.0\n";
        self.sandbox.objects("app.json", objects).write("chart/Chart.yaml", chart);
        let documents: String = objects.iter().map(|it| format!("---\n{it:#}\n")).collect();
        self.sandbox.write("chart/templates/all.yaml", documents);
    }

    pub fn helm(&self, arguments: &str) -> Run {
        Run::of(&mut self.sandbox.command("helm", arguments), "")
    }

    pub fn install(&self, objects: &[Value]) {
        self.write(objects);
        self.helm("install shop chart").exits(0);
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &str) {
        self.sandbox.kubectl(arguments).exits(0);
    }

    /// Patches the Deployment's pod spec.
    pub fn patch_pod(&self, patch: Value) {
        self.kubectl(&format!(
            "patch deploy web -p {}",
            json!({"spec": {"template": {"spec": patch}}})
        ));
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.sandbox.run(&format!("drift {arguments}"))
    }

    /// Every edit, as `name path action manager nextWrite`, sorted.
    #[track_caller]
    pub fn edits(&self, arguments: &str) -> Vec<String> {
        self.edits_with(arguments, &["path", "action", "manager", "nextWrite"])
    }

    /// Every edit, as its object's name and these fields. The exit code must follow from them.
    #[track_caller]
    pub fn edits_with(&self, arguments: &str, fields: &[&str]) -> Vec<String> {
        let run = self.run(&format!("-o json {arguments}"));
        let (report, mut lines) = (run.json(), Vec::new());
        for object in report["objects"].as_array().unwrap() {
            for change in object["changes"].as_array().unwrap() {
                let words =
                    [&object["name"]].into_iter().chain(fields.iter().map(|it| &change[it]));
                lines.push(words.map(word).collect::<Vec<_>>().join(" "));
            }
        }
        let has_drift = run.column("verdict").iter().any(|verdict| verdict != "in-sync");
        run.exits((has_drift || report["handMade"] != json!([])).into());
        lines.sort();
        lines
    }

    /// Saves this namespace's part of the audit log as `audit.log`, each event as `edit` leaves it.
    pub fn save_audit_log(&self, edit: impl Fn(&mut Value)) {
        let mut events = self.ns.audit_events();
        events.iter_mut().for_each(edit);
        self.sandbox.objects("audit.log", &events);
    }
}

fn word(value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => text.clone(),
        _ => value.to_string(),
    }
}

pub fn web() -> Value {
    let labels = json!({"app": "web"});
    let app = json!({
        "name": "app", "image": "app:1", "ports": [{"containerPort": 80}],
        "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}],
        "resources": {"requests": {"cpu": "0.1", "memory": "0.5Gi"}},
    });
    let pod = json!({"containers": [app], "tolerations": [{"key": "own", "operator": "Exists"}]});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "labels": labels},
        "spec": {
            "replicas": 2, "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    })
}

pub fn application() -> Vec<Value> {
    let spec = json!({"selector": {"app": "web"}, "ports": [{"port": 80}]});
    let service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "front"}, "spec": spec});
    vec![web(), service, config_map("settings", "1"), secret(PASSWORD)]
}
