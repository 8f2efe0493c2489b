//! A namespace for one test, and plain requests in it.

use std::process::Stdio;

use kube::api::{
    Api, DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams,
};
use kube::core::TypeMeta;
use kube::{Client, discovery};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::Audit;
use crate::cluster::{self, HELPER_AGENT, eventually};

/// A fresh namespace. It goes when the control plane does.
///
/// Its methods take objects as JSON, put them in this namespace whatever namespace they name,
/// and are left out of audits. To name an object, `apiVersion`, `kind` and `metadata.name` suffice.
pub struct Namespace {
    name: String,
    client: Client,
    pub(crate) helper: Client,
    /// All that was logged since just before it was created.
    pub(crate) whole_audit: Audit,
}

impl Namespace {
    /// Creates a namespace whose name starts with `label`, with its `default` service account.
    pub async fn new(label: &str) -> Self {
        let name = unique_name(label);
        let kubeconfig = cluster::kubeconfig();
        let namespace = Self {
            client: cluster::connect(&kubeconfig, &name, &agent_under_test(&name)).await,
            helper: cluster::connect(&kubeconfig, &name, HELPER_AGENT).await,
            whole_audit: Audit::start(&name),
            name,
        };
        for (kind, name) in [("Namespace", namespace.name()), ("ServiceAccount", "default")] {
            let object = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}});
            namespace.apply_as(HELPER_AGENT, &object).await;
        }
        namespace
    }

    /// The namespace's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// An administrator's client for the code under test, with this as its default namespace.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Creates an object as the field manager `owner`, and returns what was stored.
    pub async fn create(&self, object: &Value) -> Value {
        self.create_as("owner", object).await
    }

    /// Creates an object as the given field manager.
    pub async fn create_as(&self, manager: &str, object: &Value) -> Value {
        let params = PostParams { field_manager: Some(manager.into()), dry_run: false };
        to_json(self.api(object).await.create(&params, &body(object)).await.expect("create"))
    }

    /// Applies an object server-side, by force.
    pub async fn apply_as(&self, manager: &str, object: &Value) -> Value {
        self.patch(object, PatchParams::apply(manager).force(), Patch::Apply(to_json(body(object))))
            .await
    }

    /// Sends a strategic merge patch, as `kubectl edit` does. Built-in kinds only.
    pub async fn edit_as(&self, manager: &str, object: &Value, patch: Value) -> Value {
        self.patch(object, PatchParams::apply(manager), Patch::Strategic(patch)).await
    }

    /// Sends a JSON merge patch, which replaces lists whole.
    pub async fn merge_as(&self, manager: &str, object: &Value, patch: Value) -> Value {
        self.patch(object, PatchParams::apply(manager), Patch::Merge(patch)).await
    }

    /// Reads an object that must exist.
    pub async fn get(&self, object: &Value) -> Value {
        self.find(object).await.unwrap_or_else(|| panic!("{} does not exist", name_of(object)))
    }

    /// Reads an object that may not exist.
    pub async fn find(&self, object: &Value) -> Option<Value> {
        self.api(object).await.get_opt(name_of(object)).await.expect("get").map(to_json)
    }

    /// Lists the objects of one kind.
    pub async fn list(&self, api_version: &str, kind: &str) -> Vec<Value> {
        let api = self.api(&json!({"apiVersion": api_version, "kind": kind})).await;
        api.list(&Default::default()).await.expect("list").into_iter().map(to_json).collect()
    }

    /// Deletes an object, and its dependents in the background.
    pub async fn delete(&self, object: &Value) {
        self.api(object)
            .await
            .delete(name_of(object), &DeleteParams::background())
            .await
            .expect("delete");
    }

    /// Applies a CustomResourceDefinition and waits until its kind is served.
    ///
    /// All tests see it, so give it a group of its own, such as `{namespace}.example.com`.
    pub async fn install_crd(&self, crd: &Value) {
        self.apply_as(HELPER_AGENT, crd).await;
        let spec = &crd["spec"];
        let text = |value: &Value| value.as_str().expect("a complete CRD").to_owned();
        let kind = GroupVersionKind {
            group: text(&spec["group"]),
            version: text(&spec["versions"][0]["name"]),
            kind: text(&spec["names"]["kind"]),
        };
        eventually("the CRD is served", async || {
            discovery::pinned_kind(&self.helper, &kind).await.ok()
        })
        .await;
    }

    /// Runs kubectl here with `input` on its standard input, and returns its output. Audits count it.
    pub async fn kubectl(&self, arguments: &[&str], input: &str) -> String {
        let mut child = tokio::process::Command::new("kubectl")
            .env("KUBECONFIG", cluster::kubeconfig())
            .env("KUBECACHEDIR", cluster::directory().join("kubectl"))
            .args(["--namespace", &self.name])
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("kubectl on PATH");
        child
            .stdin
            .take()
            .expect("a pipe")
            .write_all(input.as_bytes())
            .await
            .expect("kubectl reads");
        let output = child.wait_with_output().await.expect("kubectl ends");
        assert!(
            output.status.success(),
            "kubectl {arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    async fn patch(&self, object: &Value, params: PatchParams, patch: Patch<Value>) -> Value {
        to_json(
            self.api(object).await.patch(name_of(object), &params, &patch).await.expect("patch"),
        )
    }

    pub(crate) async fn api(&self, object: &Value) -> Api<DynamicObject> {
        let types: TypeMeta = serde_json::from_value(object.clone()).expect("apiVersion and kind");
        let kind = GroupVersionKind::try_from(&types).expect("a valid apiVersion");
        let (resource, about) =
            discovery::pinned_kind(&self.helper, &kind).await.expect("a served kind");
        Api::dynamic(self.helper.clone(), &resource, &about.scope).constrain(&self.name)
    }
}

/// Ties requests outside any namespace, such as those for CRDs, to the test that made them.
pub(crate) fn agent_under_test(namespace: &str) -> String {
    format!("test/{namespace}")
}

pub(crate) fn unique_name(label: &str) -> String {
    let label: String = label.chars().take(50).collect();
    let label = label.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    format!("{label}-{:08x}", fastrand::u32(..))
}

pub(crate) fn body(object: &Value) -> DynamicObject {
    let mut body: DynamicObject =
        serde_json::from_value(object.clone()).expect("a Kubernetes object");
    body.metadata.namespace = None;
    body
}

fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().expect("metadata.name")
}

fn to_json(object: impl Serialize) -> Value {
    serde_json::to_value(object).expect("JSON")
}
