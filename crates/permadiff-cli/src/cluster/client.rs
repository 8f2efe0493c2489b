//! Sends requests with a timeout, a User-Agent and credentials that are kept fresh.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::{BodyExt, Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use jiff::Timestamp;
use kube::client::{Body, ConfigExt};
use kube::config::AuthInfo;
use kube::{Client, Config};
use tokio::sync::Mutex;
use tower::{BoxError, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

use super::credentials::{self, Credentials};
use super::route::{self, Route};
use super::tls;

const AGENT: &str = concat!("permadiff/", env!("CARGO_PKG_VERSION"));

/// Credentials that the server has never accepted are not renewed sooner than this, so that a
/// plugin does not prompt again and again.
const RENEWAL_PAUSE: Duration = Duration::from_secs(30);

type Pool = legacy::Client<HttpsConnector<Route>, Body>;
type Answer = Response<Either<Full<Bytes>, Incoming>>;

/// A client for `config`. It gets the credentials at once, so a login's time is no request's.
///
/// `config.read_timeout` limits each request from its start to the end of the answer, and a watch
/// only until its answer begins. Without it, every answer is streamed and can be upgraded.
/// A request keeps its own `Authorization` and `User-Agent`.
pub async fn client(config: Config) -> Result<Client> {
    // The `auth-provider` of older kubeconfigs is left to kube.
    let mut provider = config.clone();
    provider.auth_info =
        AuthInfo { auth_provider: config.auth_info.auth_provider.clone(), ..AuthInfo::default() };
    let layers = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .layer(config.extra_headers_layer()?)
        .option_layer(provider.auth_layer()?);
    let namespace = config.default_namespace.clone();
    let login = Mutex::new(Arc::new(Login::new(&config, None).await?));
    let sender = Arc::new(Sender { config, login });
    let service =
        layers.service_fn(move |request| {
            let sender = Arc::clone(&sender);
            async move {
                sender.send(request).await.map_err(|error| BoxError::from(format!("{error:#}")))
            }
        });
    Ok(Client::new(service, namespace))
}

pub(super) fn no_answer(limit: Duration) -> String {
    let unit = if limit == Duration::from_secs(1) { "second" } else { "seconds" };
    format!("no answer in {} {unit} (--request-timeout sets this limit)", limit.as_secs_f64())
}

struct Sender {
    config: Config,
    /// Locked during a renewal, so that concurrent requests share it.
    login: Mutex<Arc<Login>>,
}

/// Credentials, and the connections that were made with their certificate.
struct Login {
    credentials: Credentials,
    pool: Pool,
    obtained: Instant,
    was_accepted: AtomicBool,
}

impl Sender {
    /// If the server refuses credentials that it used to take, they are renewed and the request
    /// is sent once more. The refused one had no effect.
    async fn send(&self, mut request: Request<Body>) -> Result<Answer> {
        request.headers_mut().entry(USER_AGENT).or_insert(HeaderValue::from_static(AGENT));
        let has_own_credentials = request.headers().contains_key(AUTHORIZATION);
        let (head, body) = request.into_parts();
        let copy = body.try_clone().map(|body| Request::from_parts(head.clone(), body));

        let login = self.login_unless(Login::has_expired).await?;
        let answer = login.send(Request::from_parts(head, body), self.config.read_timeout).await?;
        let is_refused = answer.status() == StatusCode::UNAUTHORIZED && !has_own_credentials;
        match copy.filter(|_| is_refused && login.is_worth_renewing()) {
            Some(copy) => {
                let renewed = self.login_unless(|current| std::ptr::eq(current, &*login)).await?;
                renewed.send(copy, self.config.read_timeout).await
            }
            None => Ok(answer),
        }
    }

    /// The current login, or a new one if the current one `is_stale`.
    async fn login_unless(&self, is_stale: impl Fn(&Login) -> bool) -> Result<Arc<Login>> {
        let mut login = self.login.lock().await;
        if is_stale(&login) {
            match Login::new(&self.config, Some(&login)).await {
                Ok(renewed) => *login = Arc::new(renewed),
                // Files may be caught in the middle of a rotation, while the old ones still work.
                Err(_) if credentials::plugin(&self.config.auth_info).is_none() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Arc::clone(&login))
    }
}

impl Login {
    async fn new(config: &Config, earlier: Option<&Self>) -> Result<Self> {
        let credentials = Credentials::obtain(config).await?;
        let pool = match earlier {
            Some(earlier) if earlier.credentials.certificate == credentials.certificate => {
                earlier.pool.clone()
            }
            _ => pool(config, &credentials)?,
        };
        Ok(Self { credentials, pool, obtained: Instant::now(), was_accepted: false.into() })
    }

    fn has_expired(&self) -> bool {
        self.credentials.expires.is_some_and(|expires| expires <= Timestamp::now())
    }

    fn is_worth_renewing(&self) -> bool {
        self.was_accepted.load(Ordering::Relaxed) || self.obtained.elapsed() >= RENEWAL_PAUSE
    }

    async fn send(&self, mut request: Request<Body>, limit: Option<Duration>) -> Result<Answer> {
        if let Some(authorization) = &self.credentials.authorization {
            request.headers_mut().entry(AUTHORIZATION).or_insert(authorization.clone());
        }
        let mut parameters = request.uri().query().unwrap_or_default().split('&');
        let is_stream = limit.is_none() || parameters.any(|parameter| parameter == "watch=true");
        let exchange = async {
            let (head, body) = self.pool.request(request).await?.into_parts();
            let body = match is_stream {
                true => Either::Right(body),
                false => Either::Left(Full::new(body.collect().await?.to_bytes())),
            };
            anyhow::Ok(Response::from_parts(head, body))
        };
        let limit = limit.unwrap_or(Duration::MAX);
        let answer = tokio::time::timeout(limit, exchange)
            .await
            .map_err(|_| anyhow::anyhow!(no_answer(limit)))?
            .map_err(|error| anyhow::anyhow!(tls::explained(error.root_cause().to_string())))?;
        self.was_accepted.fetch_or(answer.status() != StatusCode::UNAUTHORIZED, Ordering::Relaxed);
        Ok(answer)
    }
}

fn pool(config: &Config, credentials: &Credentials) -> Result<Pool> {
    let tls = tls::settings(config, credentials.certificate.as_ref())?;
    let route = route::route(config, &tls)?;
    let mut connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = name.try_into().context("tls-server-name is not a host's name or address")?;
        connector = connector.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let connector = connector.enable_http1().wrap_connector(route);
    Ok(legacy::Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector))
}
