//! What the commands that keep running have in common.

use std::net::{SocketAddr, ToSocketAddrs};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// `:9090` means every interface, as it does to Go programs.
pub fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let full = if text.starts_with(':') { format!("0.0.0.0{text}") } else { text.to_owned() };
    full.to_socket_addrs()
        .ok()
        .and_then(|mut addresses| addresses.next())
        .ok_or("give HOST:PORT or :PORT")
}

/// Ctrl-C, or the signal with which Kubernetes stops a pod.
pub async fn interruption() {
    #[cfg(unix)]
    if let Ok(mut terminate) =
        tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())
    {
        tokio::select! {
            _ = terminate.recv() => return,
            Ok(()) = tokio::signal::ctrl_c() => return,
        }
    }
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}

/// Prints the log of the proxy or the guard. Their libraries' logs could quote a request.
pub fn log_to_stderr() {
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(false)
        .with_target(false)
        .log_internal_errors(false);
    let ours = Targets::new().with_target("permadiff_shield", Level::INFO);
    tracing_subscriber::registry().with(lines).with(ours).init();
}
