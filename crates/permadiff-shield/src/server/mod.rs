//! What the proxy and the guard share: HTTP, TLS, metrics and Events.

pub(crate) mod event;
pub(crate) mod monitor;
pub(crate) mod tls;

use std::convert::Infallible;
use std::error::Error as StdError;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use self::tls::Tls;
use crate::error::{Context, Error};

/// Further clients wait in the kernel's queue, which bounds our memory.
const MOST_CONNECTIONS: usize = 1024;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Go's clients drop an idle connection after 90 seconds. If we did so first, they could be
/// sending a write on it just then.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// How long the requests under way may take once the server is told to stop.
const GRACE: Duration = Duration::from_secs(5);

/// A bound socket that serves HTTP/1.1, upgrades included.
pub(crate) struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<Tls>,
}

impl Listener {
    pub(crate) async fn bind(address: SocketAddr, tls: Option<Tls>) -> Result<Self, Error> {
        let step = format!("cannot listen on {address}");
        let socket = TcpListener::bind(address).await.context(&step)?;
        Ok(Self { address: socket.local_addr().context(step)?, socket, tls })
    }

    /// With the port that the system chose, if port 0 was asked for.
    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    /// Answers requests until `stop` resolves, then lets those under way finish.
    /// A panic in `answer` ends one connection and no more.
    pub(crate) async fn serve(self, answer: impl Handler, stop: impl Future<Output = ()>) {
        let (stopping, _) = watch::channel(());
        let mut connections = JoinSet::new();
        let mut stop = pin!(stop);
        loop {
            tokio::select! {
                () = &mut stop => break,
                Some(_) = connections.join_next() => {}
                accepted = self.socket.accept(), if connections.len() < MOST_CONNECTIONS => match accepted {
                    Ok((stream, _)) => {
                        connections.spawn(greet(stream, self.tls.clone(), answer.clone(), stopping.subscribe()));
                    }
                    // Out of file descriptors, most likely.
                    Err(_) => sleep(Duration::from_millis(100)).await,
                },
            }
        }
        drop((self.socket, stopping));
        let _ = timeout(GRACE, async { while connections.join_next().await.is_some() {} }).await;
    }
}

/// A function from a request to its response, such as `move |request| answer(state.clone(), request)`.
pub(crate) trait Handler:
    Fn(Request<Incoming>) -> Self::Answer + Clone + Send + 'static
{
    type Answer: Future<Output = Response<Self::Body>> + Send;
    type Body: Body<Data: Send, Error: Into<Box<dyn StdError + Send + Sync>>> + Send + 'static;
}

impl<F, A, B> Handler for F
where
    F: Fn(Request<Incoming>) -> A + Clone + Send + 'static,
    A: Future<Output = Response<B>> + Send,
    B: Body<Data: Send, Error: Into<Box<dyn StdError + Send + Sync>>> + Send + 'static,
{
    type Answer = A;
    type Body = B;
}

async fn greet(
    stream: TcpStream,
    tls: Option<Tls>,
    answer: impl Handler,
    stopping: watch::Receiver<()>,
) {
    let _ = stream.set_nodelay(true);
    let Some(tls) = tls else { return converse(stream, answer, stopping).await };
    if let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, tls.acceptor().accept(stream)).await {
        converse(stream, answer, stopping).await;
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    answer: impl Handler,
    mut stopping: watch::Receiver<()>,
) {
    let service = service_fn(move |request| {
        let response = answer(request);
        async { Ok::<_, Infallible>(response.await) }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT);
    let mut connection =
        pin!(builder.serve_connection(TokioIo::new(stream), service).with_upgrades());
    tokio::select! {
        _ = &mut connection => return,
        _ = stopping.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

pub(crate) fn respond<B>(status: StatusCode, content_type: &'static str, body: B) -> Response<B> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
