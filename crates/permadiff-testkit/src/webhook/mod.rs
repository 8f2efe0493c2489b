//! Admission webhooks that run in the test's process and see one namespace.

mod mutations;
mod server;

use std::sync::Arc;

use kube::api::PostParams;
use serde_json::{Value, json};

use crate::Namespace;
use crate::cluster::eventually;
use crate::namespace::{body, unique_name};

/// What a webhook does, and to which requests: unless told otherwise, to creates and updates of
/// StatefulSets and Deployments. Start it with [`Namespace::webhook`].
#[derive(Clone)]
pub struct Webhook {
    behaviour: Behaviour,
    group: String,
    resources: Vec<String>,
    operations: &'static [&'static str],
}

#[derive(Clone)]
enum Behaviour {
    Mutate(Arc<dyn Fn(&mut Value) + Send + Sync>),
    Deny(String),
    DenyUnlessDryRun,
    Down,
}

impl Webhook {
    /// Changes each object as `mutate` does. It may block.
    pub fn new(mutate: impl Fn(&mut Value) + Send + Sync + 'static) -> Self {
        Self::with(Behaviour::Mutate(Arc::new(mutate)))
    }

    /// Imitates GKE Autopilot as public bug reports describe it: rounds requests up, makes limits
    /// equal to them, tightens security contexts, adds a toleration and annotates what it adjusted.
    pub fn autopilot() -> Self {
        Self::new(permadiff_shield::platform::autopilot)
    }

    /// Rounds cpu requests and limits up to a multiple of 250m, and leaves no mark.
    pub fn rounding() -> Self {
        Self::new(mutations::round_cpu)
    }

    /// Puts a container `proxy` first, and adds a volume `proxy-certs` and a toleration `mesh`.
    pub fn sidecar() -> Self {
        Self::new(mutations::inject_sidecar)
    }

    /// Gives the pod template's annotation `example.com/stamp` a new value at every call.
    pub fn stamping() -> Self {
        Self::new(mutations::stamp)
    }

    /// Refuses every request with `message`.
    pub fn denying(message: &str) -> Self {
        Self::with(Behaviour::Deny(message.to_owned()))
    }

    /// Lets dry runs pass, and refuses every real write.
    pub fn denying_real_writes() -> Self {
        Self::with(Behaviour::DenyUnlessDryRun)
    }

    /// Hangs up on every call.
    pub fn down() -> Self {
        Self::with(Behaviour::Down)
    }

    /// Leaves updates alone.
    #[must_use]
    pub fn on_create_only(self) -> Self {
        Self { operations: &["CREATE"], ..self }
    }

    /// Acts on another resource, such as `("", "configmaps")`.
    #[must_use]
    pub fn on_resource(self, group: &str, plural: &str) -> Self {
        Self { group: group.to_owned(), resources: vec![plural.to_owned()], ..self }
    }

    /// Starts serving, and returns the `clientConfig` with which the caller can register it.
    pub fn serve(self) -> Value {
        server::serve(self.behaviour)
    }

    fn with(behaviour: Behaviour) -> Self {
        let resources = vec!["statefulsets".to_owned(), "deployments".to_owned()];
        Self { behaviour, group: "apps".to_owned(), resources, operations: &["CREATE", "UPDATE"] }
    }
}

/// A webhook in effect. It stays so, even if this is dropped, until it is removed or the process ends.
pub struct ActiveWebhook<'a> {
    namespace: &'a Namespace,
    name: String,
}

impl Namespace {
    /// Serves and registers a webhook for this namespace, and waits until it is in effect.
    ///
    /// It is served from a thread of its own, so the test may block. Webhooks run in the order
    /// of their random names; to fix an order, make one webhook of them.
    pub async fn webhook(&self, webhook: Webhook) -> ActiveWebhook<'_> {
        let active = ActiveWebhook { namespace: self, name: unique_name("webhook") };
        let entry = |name: &str, behaviour, rule: Value, object_selector: Value| {
            json!({
                "name": format!("{name}.example.com"), "clientConfig": server::serve(behaviour), "rules": [rule],
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.name()}},
                "objectSelector": object_selector, "timeoutSeconds": 30,
                "admissionReviewVersions": ["v1"], "failurePolicy": "Fail", "sideEffects": "None",
            })
        };
        let rule = json!({
            "apiGroups": [webhook.group], "apiVersions": ["*"], "resources": webhook.resources,
            "operations": webhook.operations,
        });
        // The server takes up a configuration whole, so a second entry shows when the first is in effect.
        let probe_rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["limitranges"], "operations": ["CREATE"]});
        let probe_selector = json!({"matchLabels": {"probe": active.name}});
        let mut configuration = active.configuration();
        configuration["webhooks"] = json!([
            entry(&active.name, webhook.behaviour, rule, json!({})),
            entry("probe", Behaviour::Deny(active.name.clone()), probe_rule, probe_selector),
        ]);
        self.create(&configuration).await;
        active.await_effect(true).await;
        active
    }
}

impl ActiveWebhook<'_> {
    /// Unregisters the webhook, and waits until the server has stopped calling it.
    pub async fn remove(self) {
        self.namespace.delete(&self.configuration()).await;
        self.await_effect(false).await;
    }

    fn configuration(&self) -> Value {
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": self.name},
        })
    }

    async fn await_effect(&self, wanted: bool) {
        let probe = json!({
            "apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "probe", "labels": {"probe": self.name}},
        });
        let api = self.namespace.api(&probe).await;
        let dry_run = PostParams { dry_run: true, field_manager: None };
        eventually("the server has noticed the webhook come or go", async || {
            match api.create(&dry_run, &body(&probe)).await {
                Ok(_) => !wanted,
                Err(error) => wanted && error.to_string().contains(&self.name),
            }
            .then_some(())
        })
        .await;
    }
}
