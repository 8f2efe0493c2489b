//! What Kubernetes' controllers made of a workload.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::Namespace;
use crate::cluster::{eventually, require_controllers};

impl Namespace {
    /// The revision of a Deployment, StatefulSet or DaemonSet once its controller has caught up.
    ///
    /// It starts at 1 and rises with each restart, even one that goes back to an earlier template.
    pub async fn revision(&self, workload: &Value) -> u64 {
        require_controllers();
        eventually("the controller has seen the workload", async || {
            let live = self.get(workload).await;
            if live["status"]["observedGeneration"] != live["metadata"]["generation"] {
                None
            } else if live["kind"] == "Deployment" {
                live["metadata"]["annotations"]["deployment.kubernetes.io/revision"]
                    .as_str()?
                    .parse()
                    .ok()
            } else {
                self.controller_revision(&live).await
            }
        })
        .await
    }

    /// Respelling a quantity makes a revision without a new generation, so the template must match too.
    async fn controller_revision(&self, live: &Value) -> Option<u64> {
        let mut newest = self
            .list("apps/v1", "ControllerRevision")
            .await
            .into_iter()
            .filter(|revision| {
                revision["metadata"]["ownerReferences"][0]["uid"] == live["metadata"]["uid"]
            })
            .max_by_key(|revision| revision["revision"].as_u64())?;
        let mut template = newest["data"]["spec"]["template"].take();
        template.as_object_mut()?.remove("$patch");
        newest["revision"].as_u64().filter(|_| template == live["spec"]["template"])
    }

    /// Waits until exactly `count` objects of a core kind exist, such as `Pod` or
    /// `PersistentVolumeClaim`, none being deleted, and returns their uids by name.
    ///
    /// Pods never become ready, so a StatefulSet gets past its first one only under
    /// `podManagementPolicy: Parallel`.
    pub async fn uids(&self, kind: &str, count: usize) -> BTreeMap<String, String> {
        require_controllers();
        eventually(&format!("there are {count} of kind {kind}"), async || {
            let objects = self.list("v1", kind).await;
            let uids = objects.iter().map(|object| {
                let metadata = &object["metadata"];
                let identity =
                    (metadata["name"].as_str()?.to_owned(), metadata["uid"].as_str()?.to_owned());
                metadata["deletionTimestamp"].is_null().then_some(identity)
            });
            uids.collect::<Option<_>>().filter(|_| objects.len() == count)
        })
        .await
    }
}
