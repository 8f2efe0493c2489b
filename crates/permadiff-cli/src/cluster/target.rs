//! A cluster together with the objects that are desired in it.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use kube::Client;
use permadiff::sync::FailureKind;
use permadiff::{Comparer, Report};
use permadiff_kube::{Error, Syncer};
use serde_json::Value;

use super::ClusterArgs;
use crate::input::{self, Index, Object};

pub struct Target {
    pub client: Client,
    pub syncer: Syncer,
    /// Each in its own namespace, or else in the default one.
    pub desired: Index,
    comparer: Comparer,
    /// The group and kind of each CRD among the desired objects.
    bundled_kinds: HashSet<(String, String)>,
    bundled_namespaces: HashSet<String>,
}

impl Target {
    pub async fn connect(
        cluster: &ClusterArgs,
        comparer: Comparer,
        desired: Vec<Object>,
    ) -> Result<Self> {
        let client = cluster.connect().await?;
        let desired = input::index_in(desired, Some(client.default_namespace()))?;
        let (mut bundled_kinds, mut bundled_namespaces) = (HashSet::new(), HashSet::new());
        for object in desired.objects() {
            if object.id.is_namespace() {
                bundled_namespaces.insert(object.id.name.clone());
            } else if object.id.is_crd() {
                let spec = &object.value()?["spec"];
                let names = spec["group"].as_str().zip(spec["names"]["kind"].as_str());
                bundled_kinds
                    .extend(names.map(|(group, kind)| (group.to_owned(), kind.to_owned())));
            }
        }
        // The client has the timeout.
        let syncer =
            Syncer::with_comparer(client.clone(), comparer.clone()).request_timeout(Duration::MAX);
        Ok(Self { client, syncer, desired, comparer, bundled_kinds, bundled_namespaces })
    }

    /// The `create` report for an object that failed only because its CRD or namespace, which is
    /// desired too, does not exist yet. For runs that write nothing.
    pub fn awaited(&self, object: &Object, error: &Error) -> Option<Report> {
        let id = &object.id;
        let is_awaited = if error.is_unknown_kind() {
            self.bundled_kinds.contains(&(id.group().to_owned(), id.kind.clone()))
        } else {
            error.kind() == FailureKind::NotFound
                && id.namespace.as_ref().is_some_and(|name| self.bundled_namespaces.contains(name))
        };
        is_awaited
            .then(|| self.comparer.compare_values(&object.value().ok()?, &Value::Null).ok())?
    }
}
