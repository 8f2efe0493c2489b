//! `/metrics` and `/healthz`, on a listener of their own.

use std::future::{pending, ready};
use std::net::SocketAddr;
use std::sync::Arc;

use http::{Request, Response, StatusCode};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use tokio::task::JoinHandle;

use super::{Listener, respond};
use crate::Error;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Counters under one label. Its values are constants, so no request can add a series.
#[derive(Clone)]
pub(crate) struct Counters {
    label: &'static str,
    family: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Counters {
    /// Each of `values` starts at 0, so that a rate shows its first increase.
    pub(crate) fn register(
        registry: &mut Registry,
        name: &str,
        help: &str,
        label: &'static str,
        values: &[&'static str],
    ) -> Self {
        let counters = Self { label, family: Family::default() };
        for value in values {
            drop(counters.family.get_or_create(&[(label, *value)]));
        }
        registry.register(name, help, counters.family.clone());
        counters
    }

    pub(crate) fn count(&self, value: &'static str) {
        self.family.get_or_create(&[(self.label, value)]).inc();
    }
}

/// Serves plain HTTP until it is dropped.
pub(crate) struct Monitor {
    address: SocketAddr,
    task: JoinHandle<()>,
}

impl Monitor {
    pub(crate) async fn start(address: SocketAddr, registry: Arc<Registry>) -> Result<Self, Error> {
        let listener = Listener::bind(address, None).await?;
        let address = listener.address();
        let answer = move |request: Request<_>| ready(page(request.uri().path(), &registry));
        Ok(Self { address, task: tokio::spawn(listener.serve(answer, pending())) })
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub(crate) fn page(path: &str, registry: &Registry) -> Response<String> {
    let mut text = String::new();
    match path {
        "/metrics" if encode(&mut text, registry).is_ok() => {
            respond(StatusCode::OK, OPEN_METRICS, text)
        }
        "/healthz" => respond(StatusCode::OK, "text/plain", "ok\n".to_owned()),
        _ => respond(StatusCode::NOT_FOUND, "text/plain", "try /metrics or /healthz\n".to_owned()),
    }
}
