//! Certificates of the guard's own making, which its replicas share through a Secret.
//!
//! There is no leader. Every write names the version that it read, so of two replicas that race,
//! one loses and takes up the other's work.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Client};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::keyring::Keyring;
use crate::error::{Context, Error};
use crate::guard::NAME;
use crate::guard::complaint::Complaint;
use crate::server::tls::Tls;

const SECRET_KEY: &str = "keyring.json";
/// Also how long a caBundle stays empty when a deployment tool has wiped it.
const CHECK_PERIOD: Duration = Duration::from_secs(10);
const RETRY_PERIOD: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(30);

pub(in crate::guard) struct Shared {
    pub secret: String,
    pub webhook_configuration: String,
    pub rotation_period: Duration,
}

impl Shared {
    /// Sets `is_trusted` once the API server has been told of the certificate that `tls` presents.
    pub(in crate::guard) async fn follow(
        self,
        client: Client,
        tls: Tls,
        is_trusted: Arc<AtomicBool>,
    ) {
        let mut complaint = Complaint::default();
        let mut served = None;
        loop {
            let keyring = timeout(PATIENCE, self.reconcile(&client)).await;
            let keyring = keyring.context("cannot renew the certificates").flatten();
            let Some(keyring) = complaint.note(keyring) else {
                sleep(RETRY_PERIOD).await;
                continue;
            };
            if served.as_ref() != Some(keyring.current()) && tls.replace(keyring.current()).is_ok()
            {
                served = Some(keyring.current().clone());
                is_trusted.store(true, Ordering::Relaxed);
                tracing::info!("serving a new certificate from the Secret {}", self.secret);
            }
            sleep(CHECK_PERIOD.min(self.rotation_period / 4)).await;
        }
    }

    /// The configuration is read first, so that a bundle from an older keyring cannot replace it.
    async fn reconcile(&self, client: &Client) -> Result<Keyring, Error> {
        let name = &self.webhook_configuration;
        let step = |verb| format!("cannot {verb} the MutatingWebhookConfiguration {name}");
        let configurations = Api::<MutatingWebhookConfiguration>::all(client.clone());
        let configuration = configurations.get(name).await.context(step("read"))?;
        let keyring = (self.renew(client, &hosts(&configuration)).await)
            .context(format!("cannot keep certificates in the Secret {}", self.secret))?;

        let bundle = Some(ByteString(keyring.ca_bundle().into_bytes()));
        let outdated: Vec<_> = (configuration.webhooks.iter().flatten())
            .filter(|webhook| webhook.client_config.ca_bundle != bundle)
            .map(|webhook| json!({"name": webhook.name, "clientConfig": {"caBundle": bundle}}))
            .collect();
        if !outdated.is_empty() {
            let version = &configuration.metadata.resource_version;
            let patch = json!({"metadata": {"resourceVersion": version}, "webhooks": outdated});
            let params = PatchParams { field_manager: Some(NAME.to_owned()), ..Default::default() };
            let written = configurations.patch(name, &params, &Patch::Strategic(patch)).await;
            written.context(step("write the caBundle of"))?;
        }
        Ok(keyring)
    }

    async fn renew(
        &self,
        client: &Client,
        hosts: &[String],
    ) -> Result<Keyring, Box<dyn std::error::Error + Send + Sync>> {
        let secrets = Api::<Secret>::default_namespaced(client.clone());
        let mut secret = secrets.get_opt(&self.secret).await?.unwrap_or_else(|| Secret {
            metadata: ObjectMeta { name: Some(self.secret.clone()), ..ObjectMeta::default() },
            ..Secret::default()
        });
        let data = secret.data.get_or_insert_default();
        let stored = Keyring::parse(data.get(SECRET_KEY).map_or(&[], |bytes| &bytes.0))?;
        let keyring =
            Keyring::renewed(stored.clone(), hosts, self.rotation_period, SystemTime::now())?;
        if stored.as_ref() != Some(&keyring) {
            data.insert(SECRET_KEY.to_owned(), ByteString(serde_json::to_vec(&keyring)?));
            let params = PostParams { field_manager: Some(NAME.to_owned()), dry_run: false };
            match secret.metadata.resource_version {
                Some(_) => secrets.replace(&self.secret, &params, &secret).await?,
                None => secrets.create(&params, &secret).await?,
            };
        }
        Ok(keyring)
    }
}

/// The names by which the API server calls the guard.
fn hosts(configuration: &MutatingWebhookConfiguration) -> Vec<String> {
    let mut hosts: Vec<String> = (configuration.webhooks.iter().flatten())
        .filter_map(|webhook| match &webhook.client_config.service {
            Some(service) => Some(format!("{}.{}.svc", service.name, service.namespace)),
            None => {
                let url: http::Uri = webhook.client_config.url.as_ref()?.parse().ok()?;
                Some(url.host()?.trim_matches(['[', ']']).to_owned())
            }
        })
        .collect();
    hosts.sort();
    hosts.dedup();
    hosts
}
