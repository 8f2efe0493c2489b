//! The proxy: it stands between an operator and the API server, and ends the operator's loop.
//!
//! `echo` and `write::draft` decide, `write` asks the server by dry runs, and `relay` and `answer`
//! move the bytes. `docs/proxy.md` describes the whole.

mod answer;
mod body;
mod echo;
mod meaning;
mod notes;
mod parts;
mod postgres;
mod recheck;
mod relay;
mod route;
pub mod tap;
mod upstream;
mod wire;
mod write;

use std::collections::BTreeSet;
use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use permadiff::Comparer;
use prometheus_client::registry::Registry;
use tokio::sync::Semaphore;

use self::notes::Notes;
use self::postgres::Veto;
use self::recheck::Rechecks;
use self::tap::Observer;
use self::write::Respellings;
use crate::Error;
use crate::server::Listener;
use crate::server::monitor::Monitor;
use crate::server::tls::{Certificate, Tls};

const USUAL_RESOURCES: [&str; 5] =
    ["cronjobs.batch", "daemonsets.apps", "deployments.apps", "pods", "statefulsets.apps"];
/// The key never leaves its pod, and an operator reads its CA only once.
const CERTIFICATE_LIFE: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
const MOST_WRITES_AT_ONCE: usize = 32;
const MOST_LARGE_WRITES_AT_ONCE: usize = 2;

/// A proxy that shows an operator its own objects, and keeps its needless writes from the cluster.
///
/// ```no_run
/// # async fn run(client: kube::Client) -> Result<(), permadiff_shield::Error> {
/// let proxy = permadiff_shield::Proxy::new(client, permadiff::Comparer::new());
/// let proxy = proxy.listen(([127, 0, 0, 1], 6444).into()).await?;
/// println!("trust this certificate:\n{}", proxy.certificate());
/// proxy.serve(std::future::pending()).await;
/// # Ok(()) }
/// ```
#[must_use]
pub struct Proxy {
    client: kube::Client,
    comparer: Comparer,
    resources: BTreeSet<String>,
    report_only: bool,
    vetoes: bool,
    token: Option<String>,
    certificate: Option<Certificate>,
    metrics: Option<SocketAddr>,
    observer: Option<Arc<dyn Observer>>,
}

impl Proxy {
    /// Requests go to the server through `client`, which must not retry or time out. Unless
    /// [`token`](Self::token) is set, they keep their own credentials, and `client` must have none.
    pub fn new(client: kube::Client, comparer: Comparer) -> Self {
        let resources = USUAL_RESOURCES.map(str::to_owned).into();
        let (token, certificate, metrics) = (None, None, None);
        Self {
            client,
            comparer,
            resources,
            report_only: false,
            vetoes: false,
            token,
            certificate,
            metrics,
            observer: None,
        }
    }

    /// Covers a resource, such as `services` or `jobs.batch`, or lets it pass untouched.
    /// Deployments, StatefulSets, DaemonSets, CronJobs and Pods are covered from the start.
    pub fn cover(mut self, resource: &str, is_covered: bool) -> Self {
        self.resources.retain(|other| other != resource);
        self.resources.extend(is_covered.then(|| resource.to_owned()));
        self
    }

    /// Changes nothing, and says in Events, metrics and the log what would have been done.
    pub fn report_only(self, report_only: bool) -> Self {
        Self { report_only, ..self }
    }

    /// Stops zalando/postgres-operator from deleting pods whose template has not changed.
    pub fn veto_postgres_operator(self, vetoes: bool) -> Self {
        Self { vetoes, ..self }
    }

    /// Serves only requests that bear this token, and lends them the client's credentials.
    pub fn token(self, token: String) -> Self {
        Self { token: Some(token), ..self }
    }

    /// Presents this certificate chain and key, in PEM, in place of new ones.
    pub fn certificate(self, chain: String, key: String) -> Self {
        Self { certificate: Some(Certificate { chain, key }), ..self }
    }

    /// Serves `/metrics` and `/healthz` here, in plain HTTP.
    pub fn metrics(self, address: SocketAddr) -> Self {
        Self { metrics: Some(address), ..self }
    }

    /// Cures nothing, and is a [`tap`] for this observer instead.
    #[doc(hidden)]
    pub fn tap(self, observer: Arc<dyn Observer>) -> Self {
        Self { observer: Some(observer), ..self }
    }

    /// Binds the address. Port 0 takes a free one.
    ///
    /// # Errors
    /// If the address is not a loopback one or is taken, or the options contradict each other.
    pub async fn listen(self, address: SocketAddr) -> Result<ListeningProxy, Error> {
        self.check(address)?;
        let hosts = ["localhost".to_owned(), address.ip().to_string()];
        let certificate = match self.certificate {
            Some(certificate) => certificate,
            None => Certificate::self_signed(&hosts, SystemTime::now() + CERTIFICATE_LIFE)?,
        };
        let listener = Listener::bind(address, Some(Tls::new(&certificate)?)).await?;
        let mut registry = Registry::default();
        let (rechecks, checks) = Rechecks::new();
        let shared = Arc::new(Shared {
            client: self.client,
            comparer: self.comparer.field_manager(meaning::OWNER),
            resources: self.resources,
            report_only: self.report_only,
            token: self.token,
            observer: self.observer,
            veto: self.vetoes.then(Veto::default),
            notes: Notes::new(&mut registry, self.report_only),
            rechecks,
            respellings: Respellings::default(),
            writes: Semaphore::new(MOST_WRITES_AT_ONCE),
            large_writes: Semaphore::new(MOST_LARGE_WRITES_AT_ONCE),
        });
        let monitor = match self.metrics {
            Some(address) => Some(Monitor::start(address, Arc::new(registry)).await?),
            None => None,
        };
        Ok(ListeningProxy { shared, checks, listener, certificate, monitor })
    }

    fn check(&self, address: SocketAddr) -> Result<(), Error> {
        let fault = match () {
            () if !address.ip().is_loopback() => {
                format!(
                    "cannot listen on {address}: the proxy listens on loopback only, such as 127.0.0.1"
                )
            }
            () if self.resources.contains("secrets") => {
                "cannot cover secrets: the echo would put their values in an annotation".to_owned()
            }
            () if self.vetoes
                && !postgres::RESOURCES.iter().all(|r| self.resources.contains(*r)) =>
            {
                format!("the veto needs {} covered", postgres::RESOURCES.join(" and "))
            }
            () => return Ok(()),
        };
        Err(Error::new(fault))
    }
}

/// A proxy whose socket is bound. Clients that connect wait until it [serves](Self::serve).
pub struct ListeningProxy {
    shared: Arc<Shared>,
    checks: tokio::sync::mpsc::Receiver<recheck::Check>,
    listener: Listener,
    certificate: Certificate,
    monitor: Option<Monitor>,
}

impl ListeningProxy {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    /// The certificate that clients must trust, in PEM.
    pub fn certificate(&self) -> &str {
        &self.certificate.chain
    }

    /// That certificate's private key, in PEM, to give to the next proxy for the same clients.
    pub fn key(&self) -> &str {
        &self.certificate.key
    }

    /// Serves until `stop` resolves, and then for a few seconds while requests finish.
    pub async fn serve(self, stop: impl Future<Output = ()>) {
        let Self { shared, checks, listener, monitor, .. } = self;
        let resources: Vec<&str> = shared.resources.iter().map(String::as_str).collect();
        tracing::info!("listening on {}, for {}", listener.address(), resources.join(", "));
        if let Some(monitor) = &monitor {
            tracing::info!("metrics are at http://{}/metrics", monitor.address());
        }
        let rechecking = recheck::run(Arc::clone(&shared), checks);
        let answer = move |request| relay::answer(Arc::clone(&shared), request);
        tokio::select! {
            () = listener.serve(answer, stop) => {}
            () = rechecking => {}
        }
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").field("resources", &self.resources).finish_non_exhaustive()
    }
}

impl fmt::Debug for ListeningProxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListeningProxy").field("address", &self.address()).finish_non_exhaustive()
    }
}

/// What all requests share.
struct Shared {
    client: kube::Client,
    comparer: Comparer,
    resources: BTreeSet<String>,
    report_only: bool,
    token: Option<String>,
    observer: Option<Arc<dyn Observer>>,
    veto: Option<Veto>,
    notes: Notes,
    rechecks: Rechecks,
    respellings: Respellings,
    writes: Semaphore,
    large_writes: Semaphore,
}
