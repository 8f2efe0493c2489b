//! The guard's pages: `/mutate`, and those for probes and metrics.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{Method, Request, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use permadiff::Printable;
use prometheus_client::registry::Registry;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{Instant, timeout_at};

use super::namespaces::Namespaces;
use super::review::{Outcome, Review, Reviewer};
use crate::server::event::Recorder;
use crate::server::monitor::{self, Counters};
use crate::server::respond;

/// A review holds two objects, and the API server takes none over 3 MiB.
const LARGEST_BODY: usize = 7 << 20;
/// The API server has given up long before.
const PATIENCE: Duration = Duration::from_secs(10);
const PAGE: usize = 64 << 10;
/// The bodies that are being read share these, so that stalled clients cannot fill our memory.
/// Each body's first page is its own, so that they cannot crowd out an ordinary review either.
static PAGES: Semaphore = Semaphore::const_new((16 << 20) / PAGE);

pub(super) struct Service {
    pub reviewer: Reviewer,
    pub namespaces: Option<Namespaces>,
    pub is_trusted: Arc<AtomicBool>,
    pub registry: Arc<Registry>,
    pub reviews: Counters,
    pub recorder: Recorder,
    pub events: mpsc::Sender<Request<Vec<u8>>>,
}

pub(super) fn register_metrics(registry: &mut Registry) -> Counters {
    let help = "Admission reviews other than dry runs, by what became of them";
    Counters::register(registry, "reviews", help, "outcome", &Outcome::ALL.map(Outcome::name))
}

impl Service {
    pub(super) async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response<String> {
        match request.uri().path() {
            "/mutate" if request.method() == Method::POST => self.mutate(request.into_body()).await,
            "/mutate" => text(StatusCode::METHOD_NOT_ALLOWED, "POST an AdmissionReview"),
            "/readyz" => self.readiness(),
            path => monitor::page(path, &self.registry),
        }
    }

    /// A replica that could not guard yet should get no calls, since each would pass.
    fn readiness(&self) -> Response<String> {
        if !self.is_trusted.load(Ordering::Relaxed) {
            text(
                StatusCode::SERVICE_UNAVAILABLE,
                "the API server does not trust the certificate yet",
            )
        } else if !self.namespaces.as_ref().is_none_or(Namespaces::is_listed) {
            text(StatusCode::SERVICE_UNAVAILABLE, "the labels of namespaces are not known yet")
        } else {
            text(StatusCode::OK, "ok")
        }
    }

    async fn mutate(&self, mut body: Incoming) -> Response<String> {
        let deadline = Instant::now() + PATIENCE;
        let review = match read(&mut body, deadline).await {
            Ok(bytes) => self.reviewer.review(&bytes, |name| self.namespaces.as_ref()?.mode(name)),
            Err(start) => Review::unreadable(&start),
        };
        // A client that is cut off while it sends may never read the answer.
        let _ = timeout_at(deadline, async { while let Some(Ok(_)) = body.frame().await {} }).await;
        if !review.is_dry_run {
            self.record(&review);
        }
        match review.to_json() {
            Some(json) => respond(StatusCode::OK, "application/json", json),
            None => text(StatusCode::BAD_REQUEST, "this is not an AdmissionReview"),
        }
    }

    fn record(&self, review: &Review) {
        self.reviews.count(review.outcome.name());
        if let Some(notice) = &review.notice
            && let Some(event) = self.recorder.request(&notice.subject, notice.reason, &notice.note)
        {
            let field = |pointer| notice.subject.pointer(pointer).and_then(|value| value.as_str());
            let [kind, namespace, name] = ["/kind", "/metadata/namespace", "/metadata/name"]
                .map(|p| field(p).unwrap_or_default());
            tracing::info!("{}", Printable(&format!("{kind} {namespace}/{name}: {}", notice.note)));
            // With no cluster, or a slow one, the log and the metrics still tell.
            let _ = self.events.try_send(event);
        }
    }
}

/// The body, or else as much of its start as could be read.
async fn read(body: &mut Incoming, deadline: Instant) -> Result<Vec<u8>, Vec<u8>> {
    let (mut bytes, mut permits) = (Vec::new(), Vec::new());
    let whole = async {
        while let Some(frame) = body.frame().await {
            let data = frame.ok()?.into_data().unwrap_or_default();
            bytes.extend_from_slice(&data);
            while (1 + permits.len()) * PAGE < bytes.len() {
                permits.push(PAGES.try_acquire().ok().filter(|_| bytes.len() <= LARGEST_BODY)?);
            }
        }
        Some(())
    };
    match timeout_at(deadline, whole).await {
        Ok(Some(())) => Ok(bytes),
        _ => Err(bytes),
    }
}

fn text(status: StatusCode, line: &str) -> Response<String> {
    respond(status, "text/plain", format!("{line}\n"))
}
