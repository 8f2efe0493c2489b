//! A release whose every upgrade is previewed, made, and held against its preview.

use std::collections::BTreeMap;

use permadiff_testkit::Namespace;
use serde_json::{Value, json};

use crate::sandbox::{Run, Sandbox};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/helm/chart");
const WORKLOADS: [&str; 2] = ["Deployment", "StatefulSet"];

pub struct Stage {
    pub ns: Namespace,
    pub sandbox: Sandbox,
    program: &'static str,
    values: Value,
}

impl Stage {
    pub async fn new(program: &'static str) -> Self {
        let ns = Namespace::new(program).await;
        let sandbox = Sandbox::in_cluster(&ns).env("HELM_BIN", program);
        Run::of(sandbox.command(program, "package").arg(CHART), "").exits(0);
        sandbox.write("values.json", "{}");
        Self { ns, sandbox, program, values: json!({}) }
    }

    pub fn is_helm_4(&self) -> bool {
        self.program == "helm"
    }

    pub fn helm(&self, arguments: &str) -> Run {
        Run::of(&mut self.sandbox.command(self.program, arguments), "")
    }

    /// Merges `values` into those of all later steps. Null removes one.
    pub fn set(&mut self, values: Value) -> &Self {
        json_patch::merge(&mut self.values, &values);
        self.sandbox.write("values.json", self.values.to_string());
        self
    }

    pub fn install(&self) {
        self.helm(&format!("install {RELEASE}")).exits(0);
    }

    pub fn preview(&self, flags: &str) -> Run {
        self.sandbox.run(&format!("helm {RELEASE} {flags}"))
    }

    /// Checks that the preview writes nothing, and that the upgrade restarts, deletes and fails as
    /// foretold. Gives the preview's summary as its output.
    pub async fn upgrade(&self, flags: &str) -> Run {
        let (before, audit) = (self.revisions().await, self.ns.audit());
        let preview = self.preview(&format!("{flags} -o json"));
        assert_eq!(audit.counts().writes, 0);
        let foretold = preview.json();
        let objects = foretold["objects"].as_array().unwrap().iter();
        let made = objects.filter(|it| it["skipped"].is_null() && it["refused"].is_null());
        let names = |verdict: &str| {
            let matching = made.clone().filter(|it| it["verdict"] == verdict);
            sorted(matching.map(|it| it["name"].as_str().unwrap()))
        };

        let real = self.helm(&format!("upgrade {RELEASE} {flags}"));
        assert_eq!(foretold["willFail"], real.code != 0, "{foretold}\n{}", real.stderr);
        let after = self.revisions().await;
        let rolled =
            before.iter().filter(|(name, old)| after.get(*name).is_some_and(|it| it != *old));
        assert_eq!(names("roll"), sorted(rolled.map(|(name, _)| &**name)), "{foretold}");
        let requests = audit.requests();
        let deletions = requests.iter().filter(|it| it.verb == "delete" && it.status < 300);
        let deleted = deletions.filter_map(|it| it.uri.split('?').next()?.rsplit('/').next());
        let deleted =
            deleted.filter(|name| !name.starts_with("sh.helm") && !name.ends_with("hook"));
        assert_eq!(names("delete"), sorted(deleted), "{foretold}");

        let lines = foretold["summary"].as_array().unwrap().iter();
        Run { stdout: lines.map(|it| format!("{}\n", it.as_str().unwrap())).collect(), ..preview }
    }

    async fn revisions(&self) -> BTreeMap<String, u64> {
        let mut revisions = BTreeMap::new();
        for kind in WORKLOADS {
            for workload in self.ns.list("apps/v1", kind).await {
                let name = workload["metadata"]["name"].as_str().unwrap().to_owned();
                let id = json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}});
                revisions.insert(name, self.ns.revision(&id).await);
            }
        }
        revisions
    }
}

pub const RELEASE: &str = "pg pg-1.0.0.tgz -f values.json";

fn sorted<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut names: Vec<_> = names.map(str::to_owned).collect();
    names.sort();
    names
}

pub fn deployment(name: &str) -> Value {
    let container =
        json!({"name": "app", "image": "app:1", "resources": {"limits": {"memory": "1Gi"}}});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}},
        },
    })
}
