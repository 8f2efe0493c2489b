//! Prometheus metrics and a health check.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use permadiff_loops::Finding;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

/// Only this many loops get series of their own, the most disruptive first.
const MAX_LABELLED_LOOPS: usize = 100;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Gauges = Family<Vec<(&'static str, String)>, Gauge>;

/// What a watch has to say about itself.
pub(super) struct Readings {
    pub findings: Vec<Finding>,
    /// Each watched resource, and whether its watch works.
    pub watches: Vec<(String, bool)>,
    pub objects: usize,
    pub suspects: usize,
}

#[derive(Default)]
struct Page {
    metrics: String,
    healthy: bool,
}

pub(super) struct Server {
    page: Arc<Mutex<Page>>,
    pub address: SocketAddr,
}

impl Server {
    pub(super) async fn start(address: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}"))?;
        let server = Self { page: Arc::default(), address: listener.local_addr()? };
        tokio::spawn(serve(listener, server.page.clone()));
        Ok(server)
    }

    pub(super) fn publish(&self, readings: Readings, now: SystemTime) {
        let healthy = readings.watches.iter().any(|(_, works)| *works);
        *self.page.lock().unwrap_or_else(PoisonError::into_inner) =
            Page { healthy, metrics: render(readings, now) };
    }
}

async fn serve(listener: TcpListener, page: Arc<Mutex<Page>>) {
    loop {
        let Ok((connection, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let page = page.clone();
        let service = service_fn(move |request| {
            let response =
                respond(request.uri().path(), &page.lock().unwrap_or_else(PoisonError::into_inner));
            async { Ok::<_, Infallible>(response) }
        });
        // With a timer, a client that sends nothing is dropped.
        tokio::spawn(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .serve_connection(TokioIo::new(connection), service),
        );
    }
}

fn respond(path: &str, page: &Page) -> Response<String> {
    let (status, content_type, body) = match path {
        "/metrics" => (StatusCode::OK, OPEN_METRICS, page.metrics.as_str()),
        "/healthz" if page.healthy => (StatusCode::OK, "text/plain", "ok\n"),
        "/healthz" => (StatusCode::SERVICE_UNAVAILABLE, "text/plain", "no watch is working\n"),
        _ => (StatusCode::NOT_FOUND, "text/plain", "try /metrics or /healthz\n"),
    };
    let mut response = Response::new(body.to_owned());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// Built afresh each time, so the series of a loop that has stopped go away.
fn render(mut readings: Readings, now: SystemTime) -> String {
    let mut registry = Registry::with_prefix("permadiff");
    let mut family = |name: &str, help: &str| {
        let gauges = Gauges::default();
        registry.register(name, help, gauges.clone());
        gauges
    };
    let loops = family("loops", "Objects that are looping now, by cause");
    let cycles = family("loop_cycles", "Cycles of an object that is looping now");
    let rolls = family("loop_rolls", "Times that an object's loop has rolled its pods");
    let watches = family("watch_up", "Whether the watch on a resource works");

    readings.findings.retain(|finding| finding.is_active(now));
    readings.findings.sort_by_key(|finding| std::cmp::Reverse((finding.rolls(), finding.cycles())));
    for (rank, finding) in readings.findings.iter().enumerate() {
        let (object, cause) = (finding.object(), ("cause", finding.cause().to_string()));
        loops.get_or_create(&vec![cause.clone()]).inc();
        if rank < MAX_LABELLED_LOOPS {
            let namespace = label(object.namespace().unwrap_or_default());
            let labels = vec![
                ("kind", label(object.kind())),
                ("namespace", namespace),
                ("name", label(object.name())),
                cause,
            ];
            cycles.get_or_create(&labels).set(finding.cycles().into());
            rolls.get_or_create(&labels).set(finding.rolls().into());
        }
    }
    for (resource, works) in readings.watches {
        watches.get_or_create(&vec![("resource", label(&resource))]).set(works.into());
    }
    let totals = [
        ("objects", "Objects that are being followed", readings.objects),
        ("suspects", "Suspects found at start", readings.suspects),
    ];
    for (name, help, count) in totals {
        let gauge: Gauge = Gauge::default();
        gauge.set(count.try_into().unwrap_or(i64::MAX));
        registry.register(name, help, gauge);
    }
    let mut text = String::new();
    encode(&mut text, &registry).map(|()| text).unwrap_or_default()
}

/// The names of some kinds, such as Roles, may hold any character.
fn label(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_graphic() || c == '"' || c == '\\', "_")
}

#[cfg(test)]
mod tests {
    use permadiff_loops::Detector;
    use serde_json::json;

    use super::*;

    fn readings(names: impl Iterator<Item = String>) -> Readings {
        let mut detector = Detector::new();
        for name in names {
            for order in ["a,b", "b,a", "a,b", "b,a"] {
                let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"peers": order}});
                detector.stored(object, SystemTime::UNIX_EPOCH);
            }
        }
        Readings { findings: detector.findings(), watches: Vec::new(), objects: 0, suspects: 0 }
    }

    #[test]
    fn series_are_bounded_but_every_loop_is_counted() {
        let text = render(readings((0..150).map(|n| format!("map-{n}"))), SystemTime::UNIX_EPOCH);
        assert_eq!(text.matches("permadiff_loop_cycles{").count(), MAX_LABELLED_LOOPS);
        assert!(text.contains("permadiff_loops{cause=\"reorder\"} 150\n"), "{text}");
    }

    #[test]
    fn a_name_cannot_leave_its_label() {
        let text = render(readings(["a\"} 1\nb".to_owned()].into_iter()), SystemTime::UNIX_EPOCH);
        assert!(text.contains("name=\"a_}_1_b\""), "{text}");
    }

    #[test]
    fn a_loop_that_stopped_has_no_series() {
        let text = render(
            readings(["map".to_owned()].into_iter()),
            SystemTime::UNIX_EPOCH + Duration::from_secs(3600),
        );
        assert!(!text.contains("reorder"), "{text}");
    }
}
