//! Users with few rights.

use std::path::{Path, PathBuf};

use k8s_openapi::api::authentication::v1::TokenRequest;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::config::Kubeconfig;
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::Namespace;
use crate::cluster::{self, eventually};
use crate::namespace::{agent_under_test, unique_name};

/// A service account that has only the rights it was made with.
pub struct User {
    name: String,
    client: Client,
    kubeconfig: PathBuf,
}

impl User {
    /// The name that the API server knows it by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A client that the namespace's audits count.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// A kubeconfig file whose default namespace is the test's.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }
}

impl Namespace {
    /// Makes a user with the `rules` of a Role in this namespace.
    pub async fn user(&self, rules: Value) -> User {
        self.user_with("Role", rules).await
    }

    /// Makes a user with the `rules` of a ClusterRole, everywhere.
    pub async fn cluster_user(&self, rules: Value) -> User {
        self.user_with("ClusterRole", rules).await
    }

    async fn user_with(&self, role_kind: &str, rules: Value) -> User {
        let account = unique_name("user");
        let name = format!("system:serviceaccount:{}:{account}", self.name());
        let (rbac, metadata) = ("rbac.authorization.k8s.io/v1", json!({"name": account}));
        for object in [
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
            json!({"apiVersion": rbac, "kind": role_kind, "metadata": metadata, "rules": rules}),
            json!({
                "apiVersion": rbac, "kind": format!("{role_kind}Binding"), "metadata": metadata,
                "roleRef": {"kind": role_kind, "name": account},
                "subjects": [{"kind": "User", "name": name}],
            }),
        ] {
            self.create(&object).await;
        }
        if let Some(rule) = rules.get(0) {
            self.await_right(&name, rule).await;
        }
        let kubeconfig = self.write_kubeconfig(&account).await;
        let client =
            cluster::connect(&kubeconfig, self.name(), &agent_under_test(self.name())).await;
        User { name, client, kubeconfig }
    }

    /// The authorizer learns of roles through a watch.
    async fn await_right(&self, user: &str, rule: &Value) {
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "metadata": {},
            "spec": {"user": user, "resourceAttributes": {
                "namespace": self.name(), "group": rule["apiGroups"][0], "resource": rule["resources"][0],
                "name": rule["resourceNames"][0], "verb": rule["verbs"][0],
            }},
        });
        eventually("the role takes effect", async || {
            (self.create(&review).await["status"]["allowed"] == true).then_some(())
        })
        .await;
    }

    async fn write_kubeconfig(&self, account: &str) -> PathBuf {
        let accounts = Api::<ServiceAccount>::default_namespaced(self.helper.clone());
        let granted = accounts
            .create_token_request(account, &Default::default(), &TokenRequest::default())
            .await;
        let granted = serde_json::to_value(granted.expect("a token")).expect("JSON");
        let admin = Kubeconfig::read_from(cluster::kubeconfig()).expect("a readable kubeconfig");
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test", "clusters": admin.clusters,
            "users": [{"name": account, "user": {"token": granted["status"]["token"]}}],
            "contexts": [{
                "name": "test",
                "context": {"cluster": admin.clusters[0].name, "user": account, "namespace": self.name()},
            }],
        });
        let path = cluster::directory().join(format!("{account}.kubeconfig"));
        std::fs::write(&path, config.to_string()).expect("a writable cluster folder");
        path
    }
}
