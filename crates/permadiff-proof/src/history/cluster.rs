//! An API server with the one webhook and the one CRD that all histories share.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::subject::Subject;
use super::webhook::Webhook;
use crate::json::text;
use crate::server::{Features, OWNER, Server};

/// The protocol that the CRD gives a peer while it has defaults.
pub(super) const DEFAULT_PROTOCOL: &str = "TCP";

/// The state of the CRD of the kind `Widget`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Crd {
    /// Whether `peers` is a map list and `tags` a set. Otherwise both are atomic.
    pub list_keys: bool,
    pub defaults: bool,
    /// Whether permadiff lacks the right to read it.
    pub unreadable: bool,
}

impl Crd {
    pub fn definition(self) -> Value {
        let string = json!({"type": "string"});
        let defaulted = |value: &str| match self.defaults {
            true => json!({"type": "string", "default": value}),
            false => string.clone(),
        };
        let object = |properties: Value| json!({"type": "object", "properties": properties});
        let mut peer = object(
            json!({"name": string, "address": string, "protocol": defaulted(DEFAULT_PROTOCOL)}),
        );
        peer["required"] = json!(["name"]);
        let [mut peers, mut tags] =
            [&peer, &string].map(|it| json!({"type": "array", "items": it}));
        if self.list_keys {
            peers["x-kubernetes-list-type"] = "map".into();
            peers["x-kubernetes-list-map-keys"] = json!(["name"]);
            tags["x-kubernetes-list-type"] = "set".into();
        }
        let spec = object(json!({
            "title": string, "mode": defaulted("v1"), "region": string, "peers": peers, "tags": tags,
            "settings": {"type": "object", "additionalProperties": string},
        }));
        // A dry-run create with `probe: {}` shows which definition the server has loaded.
        let probe = object(json!({"loaded": {"type": "string", "default": self.label()}}));
        let schema = json!({"openAPIV3Schema": object(json!({"spec": spec, "probe": probe}))});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": "widgets.example.com"},
            "spec": {
                "group": "example.com", "scope": "Namespaced",
                "names": {"kind": "Widget", "plural": "widgets"},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        })
    }

    fn label(self) -> String {
        format!("keys={} defaults={}", self.list_keys, self.defaults)
    }
}

/// What the registered webhook does at the moment.
#[derive(Default)]
pub(super) struct Admission {
    pub webhooks: Vec<Webhook>,
    /// The stored object, for a webhook that undoes changes.
    pub stored: Value,
    calls: usize,
}

/// An API server that runs one history at a time.
pub struct Cluster {
    pub(super) server: Server,
    pub(super) subjects: Arc<Vec<Subject>>,
    admission: Arc<Mutex<Admission>>,
    loaded_crd: Mutex<String>,
    objects: AtomicUsize,
}

impl Cluster {
    /// Starts the server, and registers the webhook.
    pub async fn start() -> Result<Self> {
        let mut server = Server::start(Features::Webhooks).await?;
        server.add_custom_kind("example.com/v1", "Widget", "widgets");
        let cluster = Self {
            server,
            subjects: Arc::new(Subject::all()?),
            admission: Arc::default(),
            loaded_crd: Mutex::default(),
            objects: AtomicUsize::new(0),
        };
        cluster.register_webhook().await?;
        Ok(cluster)
    }

    pub(super) fn subject(&self, kind: &str) -> Result<&Subject> {
        let subject = self.subjects.iter().find(|subject| subject.kind() == kind);
        subject.with_context(|| format!("there are no histories of the kind {kind}"))
    }

    /// Each history has an object of its own, which costs less than deleting one.
    pub(super) fn new_name(&self) -> String {
        format!("history-{}", self.objects.fetch_add(1, Ordering::Relaxed))
    }

    pub(super) fn admission(&self) -> MutexGuard<'_, Admission> {
        lock(&self.admission)
    }

    /// Changes the CRD if need be, and waits the few milliseconds until the server uses it.
    pub(super) async fn load_crd(&self, crd: Crd) -> Result<()> {
        if std::mem::replace(&mut *lock(&self.loaded_crd), crd.label()) == crd.label() {
            return Ok(());
        }
        self.server.apply(OWNER, &crd.definition()).await?.object()?;
        let probe = json!({
            "apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "probe"}, "probe": {},
        });
        self.preview_until(&probe, |answer| answer["probe"]["loaded"] == crd.label()).await
    }

    async fn register_webhook(&self) -> Result<()> {
        let (subjects, admission) = (self.subjects.clone(), self.admission.clone());
        let client_config = permadiff_testkit::Webhook::new(move |object| {
            let mut admission = lock(&admission);
            admission.calls += 1;
            let subject = subjects.iter().find(|subject| subject.kind() == text(&object["kind"]));
            if let Some(subject) = subject.filter(|_| object["probe"].is_null()) {
                for webhook in &admission.webhooks {
                    webhook.mutate(subject, object, &admission.stored);
                }
            }
        })
        .serve();
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": "histories"},
            "webhooks": [{
                "name": "histories.example.com", "clientConfig": client_config,
                "rules": [{
                    "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"],
                    "scope": "Namespaced", "operations": ["CREATE", "UPDATE"],
                }],
                "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
            }],
        });
        self.server.create(&configuration).await?.object()?;
        let probe = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe"}});
        self.preview_until(&probe, |_| self.admission().calls > 0).await
    }

    async fn preview_until(&self, probe: &Value, is_ready: impl Fn(&Value) -> bool) -> Result<()> {
        let start = Instant::now();
        loop {
            let answer = self.server.preview(probe).await?.body;
            if is_ready(&answer) {
                return Ok(());
            }
            ensure!(start.elapsed().as_secs() < 120, "the server is not ready: {answer}");
            tokio::time::sleep(start.elapsed().min(Duration::from_millis(200))).await;
        }
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
