//! The custom resource.

use std::collections::HashMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Independent PostgreSQL servers that share a name and a password.
#[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(group = "postgres.example.com", version = "v1", kind = "PostgresCluster", namespaced)]
#[serde(rename_all = "camelCase")]
pub struct PostgresClusterSpec {
    /// How many servers to run.
    pub instances: u16,
    /// The PostgreSQL image.
    pub image: String,
    /// Each server's requests, such as `cpu: "0.1"`.
    #[serde(default)]
    pub resources: HashMap<String, String>,
    /// The size of each server's volume. A change applies to servers added after it.
    pub storage: String,
    /// More containers: images by name.
    #[serde(default)]
    pub sidecars: HashMap<String, String>,
    /// Labels that a node must have.
    #[serde(default)]
    pub node_labels: HashMap<String, String>,
}
