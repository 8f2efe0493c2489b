//! The reconcile loop.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures::StreamExt;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Secret, Service};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::watcher;
use kube::{Api, Client, Resource, ResourceExt};
use permadiff_kube::Syncer;

use crate::cluster::PostgresCluster;
use crate::{desired, equality};

pub const FIELD_MANAGER: &str = "postgres-operator";
const RETRY: Duration = Duration::from_secs(5);

struct Context {
    client: Client,
    syncer: Syncer,
    equality: bool,
    resync: Duration,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Sync(#[from] permadiff_kube::Error),
    #[error(transparent)]
    Kube(#[from] kube::Error),
    #[error("cannot build an object: {0}")]
    Build(#[from] serde_json::Error),
    #[error("cannot make a password: {0}")]
    Random(getrandom::Error),
}

pub async fn run(client: Client, equality: bool, resync: Duration) {
    let syncer = Syncer::new(client.clone(), FIELD_MANAGER);
    let children = watcher::Config::default().labels("app.kubernetes.io/name=postgres");
    Controller::new(
        Api::<PostgresCluster>::default_namespaced(client.clone()),
        watcher::Config::default(),
    )
    .owns(Api::<StatefulSet>::default_namespaced(client.clone()), children.clone())
    .owns(Api::<Service>::default_namespaced(client.clone()), children.clone())
    .owns(Api::<Secret>::default_namespaced(client.clone()), children)
    .shutdown_on_signal()
    .run(
        reconcile,
        |_, _, _| Action::requeue(RETRY),
        Arc::new(Context { client, syncer, equality, resync }),
    )
    .for_each(async |result| match result {
        Ok((cluster, _)) => tracing::info!(cluster = cluster.name, "reconciled"),
        Err(error) => tracing::warn!("{:#}", anyhow::Error::new(error)),
    })
    .await;
}

async fn reconcile(cluster: Arc<PostgresCluster>, context: Arc<Context>) -> Result<Action, Error> {
    let Context { client, syncer, .. } = &*context;
    let secret = desired::secret(&cluster, &password(client, &cluster).await?)?;
    let service = desired::service(&cluster)?;
    let stateful_set = desired::stateful_set(&cluster)?;

    if context.equality {
        equality::sync(client, &secret, |a, b| a.string_data == b.string_data).await?;
        equality::sync(client, &service, |a, b| a.spec == b.spec).await?;
        equality::sync(client, &stateful_set, |a, b| a.spec == b.spec).await?;
    } else {
        let subject = cluster.object_ref(&());
        syncer.sync(&secret).event_on(subject.clone()).await?;
        syncer.sync(&service).event_on(subject.clone()).await?;
        syncer.sync(&stateful_set).allow_replace(true).event_on(subject).await?;
    }
    Ok(Action::requeue(context.resync))
}

/// The password that the cluster has, or else a new one.
async fn password(client: &Client, cluster: &PostgresCluster) -> Result<String, Error> {
    let secret =
        Api::<Secret>::default_namespaced(client.clone()).get_opt(&cluster.name_any()).await?;
    if let Some(password) = secret.and_then(|secret| secret.data?.remove(desired::PASSWORD_KEY)) {
        return Ok(String::from_utf8_lossy(&password.0).into_owned());
    }
    let mut random = [0; 24];
    getrandom::fill(&mut random).map_err(Error::Random)?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random))
}
