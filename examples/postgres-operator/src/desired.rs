//! The objects that a `PostgresCluster` should have.
//!
//! Sidecars and node affinity come out of a `HashMap`, so in a new order at each sync. Real
//! operators have restarted databases that way. It is left so on purpose: permadiff does not mind.

use std::collections::HashMap;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Secret, Service};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use crate::cluster::PostgresCluster;

pub const PASSWORD_KEY: &str = "password";
const PORT: u16 = 5432;

pub fn stateful_set(cluster: &PostgresCluster) -> serde_json::Result<StatefulSet> {
    let (name, spec) = (cluster.name_any(), &cluster.spec);
    let postgres = json!({
        "name": "postgres",
        "image": spec.image,
        "ports": [{"name": "postgres", "containerPort": PORT}],
        "env": [
            {"name": "PGDATA", "value": "/data/postgres"},
            {"name": "POSTGRES_PASSWORD", "valueFrom": {"secretKeyRef": {"name": name, "key": PASSWORD_KEY}}},
        ],
        "readinessProbe": {"exec": {"command": ["pg_isready", "--username", "postgres"]}},
        "resources": {"requests": spec.resources},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    });
    let sidecars =
        merged([], &spec.sidecars).map(|(name, image)| json!({"name": name, "image": image}));
    let containers: Vec<_> = [postgres].into_iter().chain(sidecars).collect();
    let node_labels: Vec<_> = merged([("kubernetes.io/os", "linux")], &spec.node_labels)
        .map(|(key, value)| json!({"key": key, "operator": "In", "values": [value]}))
        .collect();
    let nodes = json!({"nodeSelectorTerms": [{"matchExpressions": node_labels}]});

    serde_json::from_value(json!({
        "metadata": metadata(cluster),
        "spec": {
            "replicas": spec.instances,
            "serviceName": name,
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": labels(cluster)},
            "template": {
                "metadata": {"labels": labels(cluster)},
                "spec": {
                    "containers": containers,
                    "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": nodes}},
                },
            },
            "volumeClaimTemplates": [{
                "metadata": {"name": "data"},
                "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": spec.storage}}},
            }],
        },
    }))
}

pub fn service(cluster: &PostgresCluster) -> serde_json::Result<Service> {
    serde_json::from_value(json!({
        "metadata": metadata(cluster),
        "spec": {"clusterIP": "None", "selector": labels(cluster), "ports": [{"name": "postgres", "port": PORT}]},
    }))
}

pub fn secret(cluster: &PostgresCluster, password: &str) -> serde_json::Result<Secret> {
    serde_json::from_value(json!({
        "metadata": metadata(cluster),
        "stringData": {"username": "postgres", PASSWORD_KEY: password},
    }))
}

/// The operator's own entries, overridden by the user's.
fn merged<'a, const N: usize>(
    defaults: [(&'a str, &'a str); N],
    chosen: &'a HashMap<String, String>,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let mut all = HashMap::from(defaults);
    all.extend(chosen.iter().map(|(key, value)| (key.as_str(), value.as_str())));
    all.into_iter()
}

fn metadata(cluster: &PostgresCluster) -> Value {
    json!({
        "name": cluster.name_any(),
        "namespace": cluster.namespace(),
        "labels": labels(cluster),
        "ownerReferences": cluster.controller_owner_ref(&()).as_slice(),
    })
}

fn labels(cluster: &PostgresCluster) -> Value {
    json!({"app.kubernetes.io/name": "postgres", "app.kubernetes.io/instance": cluster.name_any()})
}
