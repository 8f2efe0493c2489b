//! A mutating webhook that keeps a workload's pod template when the new one means the same.

mod certificates;
mod complaint;
mod namespaces;
mod review;
mod service;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Request;
use kube::Client;
use permadiff::Rules;
use prometheus_client::registry::Registry;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use self::certificates::{Files, Shared};
use self::complaint::Complaint;
use self::namespaces::Namespaces;
use self::review::Reviewer;
use self::service::Service;
use crate::error::{Context, Error};
use crate::server::Listener;
use crate::server::event::Recorder;
use crate::server::monitor::Monitor;
use crate::server::tls::{Certificate, Tls};

/// The guard's name as a field manager and as the source of Events.
const NAME: &str = "permadiff-guard";
const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
const MOST_EVENTS_WAITING: usize = 256;
const EVENT_PATIENCE: Duration = Duration::from_secs(10);

/// The server behind `permadiff guard`. It answers AdmissionReviews at `/mutate`, and never denies.
///
/// ```no_run
/// # async fn example(client: kube::Client) -> Result<(), permadiff_shield::Error> {
/// permadiff_shield::Guard::bind(([0, 0, 0, 0], 8443).into())
///     .await?
///     .certificate_files("tls.crt".as_ref(), "tls.key".as_ref())?
///     .cluster(client)
///     .serve(std::future::pending())
///     .await
/// # }
/// ```
pub struct Guard {
    listener: Listener,
    tls: Tls,
    source: Source,
    rules: Rules,
    client: Option<Client>,
    metrics: Option<SocketAddr>,
}

enum Source {
    /// Made at the start for this process alone, with its chain.
    Own(String),
    Files(Files),
    Shared(Shared),
}

impl Guard {
    /// Listens at `address`. Unless told otherwise, the guard serves a certificate for that address
    /// and `localhost`, which it makes now and logs as a `caBundle`.
    ///
    /// # Errors
    /// If the address cannot be used.
    pub async fn bind(address: SocketAddr) -> Result<Self, Error> {
        let hosts = [address.ip().to_string(), "127.0.0.1".to_owned(), "localhost".to_owned()];
        let certificate = Certificate::self_signed(&hosts, SystemTime::now() + YEAR)?;
        let tls = Tls::new(&certificate)?;
        let listener = Listener::bind(address, Some(tls.clone())).await?;
        let source = Source::Own(certificate.chain);
        Ok(Self { listener, tls, source, rules: Rules::default(), client: None, metrics: None })
    }

    /// Where it listens, with the port that the system chose if port 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    /// Sets the only rules that count. Those in a workload's annotation or a profile never do.
    #[must_use]
    pub fn rules(self, rules: Rules) -> Self {
        Self { rules, ..self }
    }

    /// Lets the guard see the labels of namespaces, and write Events.
    #[must_use]
    pub fn cluster(self, client: Client) -> Self {
        Self { client: Some(client), ..self }
    }

    /// Serves `/metrics` over plain HTTP at this address too.
    #[must_use]
    pub fn metrics(self, address: SocketAddr) -> Self {
        Self { metrics: Some(address), ..self }
    }

    /// Serves the certificate in these PEM files, and takes up a new one when they change.
    ///
    /// # Errors
    /// If they cannot be read, or do not belong together.
    pub fn certificate_files(self, chain: &Path, key: &Path) -> Result<Self, Error> {
        Ok(Self { source: Source::Files(Files::load(chain, key, &self.tls)?), ..self })
    }

    /// Makes certificates, keeps them in a Secret of the client's namespace for all replicas, and
    /// writes them into the `caBundle`s of a MutatingWebhookConfiguration.
    #[must_use]
    pub fn shared_certificates(
        self,
        secret: impl Into<String>,
        webhook_configuration: impl Into<String>,
        rotation_period: Duration,
    ) -> Self {
        let (secret, webhook_configuration) = (secret.into(), webhook_configuration.into());
        Self {
            source: Source::Shared(Shared { secret, webhook_configuration, rotation_period }),
            ..self
        }
    }

    /// Serves until `stop` resolves, then finishes the reviews under way.
    ///
    /// # Errors
    /// If the address for metrics cannot be used, or shared certificates have no cluster.
    pub async fn serve(self, stop: impl Future<Output = ()>) -> Result<(), Error> {
        let Self { listener, tls, source, rules, client, metrics } = self;
        let mut registry = Registry::with_prefix("permadiff_guard");
        let reviews = service::register_metrics(&mut registry);
        let registry = Arc::new(registry);
        let monitor = match metrics {
            Some(address) => Some(Monitor::start(address, registry.clone()).await?),
            None => None,
        };

        // Dropping the set ends its tasks.
        let mut tasks = JoinSet::new();
        let is_trusted = Arc::new(AtomicBool::new(!matches!(source, Source::Shared(_))));
        match source {
            Source::Own(chain) => tracing::info!("caBundle: {}", BASE64_STANDARD.encode(chain)),
            Source::Files(files) => drop(tasks.spawn(files.follow(tls))),
            Source::Shared(shared) => {
                let client = client
                    .clone()
                    .ok_or_else(|| Error::new("shared certificates need a cluster"))?;
                tasks.spawn(shared.follow(client, tls, is_trusted.clone()));
            }
        }
        let (events, waiting) = mpsc::channel(MOST_EVENTS_WAITING);
        let namespaces = client.map(|client| {
            let (namespaces, watch) = Namespaces::watch(client.clone());
            tasks.spawn(watch);
            tasks.spawn(publish(client, waiting));
            namespaces
        });

        if let Some(monitor) = &monitor {
            tracing::info!("serving metrics at http://{}/metrics", monitor.address());
        }
        tracing::info!("serving the webhook at https://{}/mutate", listener.address());
        let (reviewer, recorder) = (Reviewer::new(rules), Recorder::new(NAME));
        let service = Arc::new(Service {
            reviewer,
            namespaces,
            is_trusted,
            registry,
            reviews,
            recorder,
            events,
        });
        listener.serve(move |request| service.clone().answer(request), stop).await;
        Ok(())
    }
}

/// Sends Events one by one, away from the writes that wait for an answer.
async fn publish(client: Client, mut waiting: mpsc::Receiver<Request<Vec<u8>>>) {
    const STEP: &str = "cannot write an Event";
    let mut complaint = Complaint::default();
    while let Some(event) = waiting.recv().await {
        let sent = timeout(EVENT_PATIENCE, client.request_text(event)).await;
        complaint.note(sent.context(STEP).and_then(|answer| answer.context(STEP)));
    }
}
