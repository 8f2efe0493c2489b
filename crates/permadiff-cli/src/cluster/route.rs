//! The way to the API server: direct, or through an HTTP or SOCKS proxy.

use std::env;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use http::Uri;
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use kube::Config;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

/// Keeps NAT gateways from dropping a quiet watch.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// Opens a stream to the server, for TLS to run over.
pub(super) type Route = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

/// The kubeconfig's `proxy-url` always holds. Go reads the environment only for a server that is
/// neither on loopback nor in `NO_PROXY`.
pub(super) fn proxy_url(configured: Option<&str>, server: &Uri) -> Result<Option<Uri>> {
    if let Some(url) = configured {
        return url.parse().map(Some).context("its proxy-url is not a URL");
    }
    let name = if server.scheme_str() == Some("https") { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let variable = |name: &str| {
        let spellings = [name.to_owned(), name.to_lowercase()];
        spellings.iter().find_map(|name| env::var(name).ok().filter(|value| !value.is_empty()))
    };
    let Some(url) = variable(name).filter(|_| !is_loopback(server)) else { return Ok(None) };
    let exceptions = variable("NO_PROXY").unwrap_or_default();
    // The matcher is asked only about the exceptions, so any proxy will do.
    let matcher = Matcher::builder().all("http://proxy").no(exceptions).build();
    let url = matcher.intercept(server).map(|_| url.parse());
    url.transpose().with_context(|| format!("{name} is not a URL"))
}

pub fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

pub(super) fn route(config: &Config, tls: &ClientConfig) -> Result<Route> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_connect_timeout(config.connect_timeout);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(KEEPALIVE));
    let Some(url) = &config.proxy_url else {
        return Ok(Route::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    };
    let shown = without_password(url);
    let failed = format!("the proxy at {shown}");
    let failed = move |error: BoxError| -> BoxError {
        format!("{failed} failed: {}", anyhow::Error::from_boxed(error).root_cause()).into()
    };
    let proxy = Matcher::builder().all(url.to_string()).build().intercept(&config.cluster_url);
    match proxy.as_ref().map(|proxy| (proxy, proxy.uri().scheme_str())) {
        Some((proxy, Some("http" | "https"))) => {
            let to_proxy = HttpsConnector::from((tcp, tls.clone()));
            let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
            if let Some(login) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(login.clone());
            }
            Ok(Route::new(tunnel.map_err(move |error| failed(error.into()))))
        }
        Some((proxy, Some("socks5" | "socks5h"))) => {
            let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.to_owned(), password.to_owned());
            }
            let socks = socks.map_response(MaybeHttpsStream::Http);
            Ok(Route::new(socks.map_err(move |error| failed(error.into()))))
        }
        _ => bail!("cannot use the proxy at {shown}: its scheme must be http, https or socks5"),
    }
}

/// A URL as messages show it.
pub fn without_password(url: &Uri) -> String {
    let text = url.to_string();
    let login = url.authority().and_then(|authority| authority.as_str().rsplit_once('@'));
    let text = login.map_or(text.clone(), |(login, _)| text.replacen(&format!("{login}@"), "", 1));
    text.trim_end_matches('/').to_owned()
}
