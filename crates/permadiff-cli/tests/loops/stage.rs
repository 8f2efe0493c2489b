//! A namespace on the real control plane, with a watch on it and an operator's ways of writing.

use std::time::Duration;

use k8s_openapi::api::apps::v1::Deployment;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, PostParams};
use permadiff_testkit::{Namespace, eventually, kubeconfig};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, config_map, widget_crd, with};
use crate::watch::ORDERS;
use crate::watcher::{Watcher, findings};

pub const OPERATOR: &str = "operator";
pub const CONTAINER: &str = "spec.template.spec.containers[name=app]";

pub struct Stage {
    pub ns: Namespace,
}

impl Stage {
    pub async fn new(label: &str) -> Self {
        Self { ns: Namespace::new(label).await }
    }

    pub async fn watch(&self, flags: &str) -> Watcher {
        Watcher::start(&kubeconfig(), &format!("-n {} -o json {flags}", self.ns.name())).await
    }

    pub async fn create(&self, object: &Value) -> Value {
        let created = self.ns.create_as(OPERATOR, object).await;
        if object["apiVersion"] == "apps/v1" {
            self.await_calm(object).await;
        }
        created
    }

    /// An update that races with a controller's status update cannot be shown to store nothing.
    async fn await_calm(&self, workload: &Value) {
        eventually("its controller is done", async || {
            let before = self.ns.get(workload).await;
            tokio::time::sleep(Duration::from_millis(300)).await;
            let is_seen = before["status"]["observedGeneration"].is_number();
            (is_seen && self.ns.get(workload).await == before).then_some(())
        })
        .await;
    }

    /// Replaces the whole object, as most operators do.
    pub async fn put(&self, object: &Value) -> Value {
        let mut object: DynamicObject = serde_json::from_value(object.clone()).unwrap();
        object.metadata.namespace = Some(self.ns.name().to_owned());
        let kind = GroupVersionKind::try_from(object.types.as_ref().unwrap()).unwrap();
        let api = Api::default_namespaced_with(self.ns.client(), &ApiResource::from_gvk(&kind));
        let params = PostParams { field_manager: Some(OPERATOR.to_owned()), dry_run: false };
        let name = object.metadata.name.clone().unwrap();
        json!(api.replace(&name, &params, &object).await.unwrap())
    }

    /// Sets a Deployment's replicas through `/scale`, as an autoscaler does.
    pub async fn scale(&self, manager: &str, name: &str, replicas: u32) {
        let scale = json!({"metadata": {"name": name}, "spec": {"replicas": replicas}});
        let params = PostParams { field_manager: Some(manager.to_owned()), dry_run: false };
        let api = Api::<Deployment>::default_namespaced(self.ns.client());
        api.replace_scale(name, &params, &serde_json::from_value(scale).unwrap()).await.unwrap();
    }

    /// Installs the kind Widget in a group of its own, and returns the group.
    pub async fn install_widgets(&self) -> String {
        let group = format!("{}.example.com", self.ns.name());
        let open = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/x-kubernetes-preserve-unknown-fields";
        self.ns.install_crd(&with(&widget_crd(&group), open, true)).await;
        eventually("the group is listed", async || {
            let groups = self.ns.client().list_api_groups().await.unwrap().groups;
            groups.iter().any(|listed| listed.name == group).then_some(())
        })
        .await;
        group
    }

    /// Creates the first version, and puts the others.
    pub async fn write(&self, versions: impl IntoIterator<Item = Value>) {
        for (index, version) in versions.into_iter().enumerate() {
            if index == 0 {
                self.create(&version).await;
            } else {
                self.put(&version).await;
            }
        }
    }

    /// Deletes a workload but not its pods, and creates it again.
    pub async fn replace(&self, object: &Value) -> Value {
        let name = format!("{}/{}", text(&object["kind"]), text(&object["metadata"]["name"]));
        self.ns.kubectl(&["delete", &name, "--cascade=orphan", "--wait=false"], "").await;
        eventually("it is gone", async || self.ns.find(object).await.is_none().then_some(())).await;
        self.create(object).await
    }

    /// The findings in what the audit log holds of this namespace.
    pub fn explain(&self) -> Vec<Value> {
        let run = Sandbox::new()
            .objects("audit.log", &self.ns.audit_events())
            .run("explain -o json audit.log");
        let found = findings(&run.stdout);
        run.exits(i32::from(!found.is_empty()));
        found
    }

    /// Stages one loop last, so that the watch has seen all else by the time it reports that.
    pub async fn assert_quiet(&self, watcher: &Watcher) {
        assert_eq!(self.explain(), [] as [Value; 0]);
        self.write(ORDERS.map(|order| config_map("last", order))).await;
        let last = watcher.finds("last").await;
        let loops = watcher.findings().into_iter().filter(|finding| finding["suspect"] == false);
        assert_eq!(loops.collect::<Vec<_>>(), [last]);
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// A workload of one pod, whose container `app` has these fields as well.
pub fn workload(kind: &str, name: &str, container: Value) -> Value {
    let mut app = json!({"name": "app", "image": "app:1"});
    app.as_object_mut().unwrap().extend(container.as_object().unwrap().clone());
    let labels = json!({"app": name});
    let mut workload = json!({
        "apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name},
        "spec": {
            "replicas": 1, "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [app]}},
        },
    });
    if kind == "StatefulSet" {
        workload["spec"]["podManagementPolicy"] = json!("Parallel");
    }
    workload
}

/// One variable for each letter.
pub fn env(names: &str) -> Value {
    json!({"env": names.chars().map(|name| json!({"name": name, "value": "1"})).collect::<Value>()})
}

pub fn requests(resource: &str, amount: &str) -> Value {
    json!({"resources": {"requests": {resource: amount}}})
}
