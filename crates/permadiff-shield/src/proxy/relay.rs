//! Takes a request from the operator, and gives it the server's answer.

use std::convert::Infallible;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use http::header::{self, ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderMap, Method, Request, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Body as _, Bytes, Frame, Incoming};
use hyper_util::rt::TokioIo;
use subtle::ConstantTimeEq;

use super::Shared;
use super::answer::Echoing;
use super::body::{self, Unread};
use super::notes::Passed;
use super::route::{Form, Route};
use super::upstream::{self, Reply, Session, failure};
use super::wire::Content;
use super::write::Write;

/// The API server's own limit.
pub(super) const LARGEST_BODY: usize = 3 * 1024 * 1024;
/// A larger body waits its turn, since working on one takes many times its size.
const LARGE_BODY: u64 = 128 * 1024;
pub(super) const BODY_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) type BoxError = Box<dyn Error + Send + Sync>;
pub(super) type Body = UnsyncBoxBody<Bytes, BoxError>;

pub(super) async fn answer(proxy: Arc<Shared>, mut request: Request<Incoming>) -> Response<Body> {
    if let Some(token) = &proxy.token {
        let given = request.headers_mut().remove(AUTHORIZATION);
        let given = given.as_ref().and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
        if !given.is_some_and(|given| given.ct_eq(token.as_bytes()).into()) {
            let message = "this proxy serves only the command that it started";
            return whole(failure(StatusCode::UNAUTHORIZED, "Unauthorized", message));
        }
    }
    let route =
        Route::parse(request.uri()).filter(|route| proxy.resources.contains(&route.resource));
    if request.headers().contains_key(header::UPGRADE) {
        if route.is_some() {
            proxy.notes.passed(Passed::Upgraded);
        }
        return tunnel(&proxy, request).await;
    }
    let (mut head, body) = request.into_parts();
    drop_hop_headers(&mut head.headers);
    if let Some(observer) = &proxy.observer {
        return super::tap::answer(&proxy, observer, head, body).await;
    }
    match route.zip(Form::accepted(&head.headers)) {
        Some((route, form)) => covered(proxy, head, body, route, form).await,
        None => forward(&proxy, head, unread(Vec::new(), body).await).await,
    }
}

async fn covered(
    proxy: Arc<Shared>,
    mut head: Parts,
    body: Incoming,
    route: Route,
    form: Form,
) -> Response<Body> {
    let session = Session::new(&proxy.client, &head.headers);
    let framing = route.framing(&head.method);
    if !proxy.report_only {
        head.headers.insert(ACCEPT, form.header());
        head.headers.remove(ACCEPT_ENCODING);
    }
    let blanked = match &proxy.veto {
        Some(veto) => veto.before(&session, &route, &head).await,
        None => Vec::new(),
    };
    let response = match head.method {
        Method::POST | Method::PUT | Method::PATCH => {
            write(&proxy, &session, head, body, &route, &form).await
        }
        _ => forward(&proxy, head, unread(Vec::new(), body).await).await,
    };
    if proxy.report_only {
        return response;
    }
    let is_whole = form == Form::Whole;
    Echoing { proxy, session, route, is_whole, blanked }.wrap(response, framing)
}

async fn write(
    proxy: &Shared,
    session: &Session,
    head: Parts,
    mut body: Incoming,
    route: &Route,
    form: &Form,
) -> Response<Body> {
    let is_large = body.size_hint().upper().is_none_or(|size| size > LARGE_BODY);
    let large_turn = if is_large { proxy.large_writes.acquire().await.ok() } else { None };
    let bytes = match body::read(&mut body, LARGEST_BODY, BODY_TIMEOUT).await {
        Ok(bytes) => bytes,
        Err(Unread::TooLarge(start)) => {
            drop(large_turn);
            proxy.notes.passed(Passed::TooLarge);
            return forward(proxy, head, unread(start, body).await).await;
        }
        Err(Unread::Incomplete) => {
            let message = "the request's body did not arrive";
            return whole(failure(StatusCode::REQUEST_TIMEOUT, "Timeout", message));
        }
    };
    let _turn = proxy.writes.acquire().await;
    let Some(content) = Content::read(media_type(&head.headers), &bytes) else {
        proxy.notes.passed(Passed::Unreadable);
        return forward(proxy, head, bytes.into()).await;
    };
    let round = match &proxy.veto {
        Some(veto) => veto.writing(session, route, &head, &content).await,
        None => None,
    };
    let write = Write { proxy, session, route, method: &head.method, uri: &head.uri, form };
    let response = match write.run(&content, round.as_ref().and_then(|round| round.old())).await {
        Some(reply) => whole(reply),
        None => forward(proxy, head, bytes.into()).await,
    };
    if let Some((veto, round)) = proxy.veto.as_ref().zip(round)
        && response.status().is_success()
    {
        veto.written(proxy, session, route, round).await;
    }
    response
}

pub(super) async fn forward(
    proxy: &Shared,
    head: Parts,
    body: kube::client::Body,
) -> Response<Body> {
    match proxy.client.send(Request::from_parts(head, body)).await {
        Ok(mut response) => {
            drop_hop_headers(response.headers_mut());
            response.map(|body| body.map_err(Into::into).boxed_unsync())
        }
        Err(error) => whole(upstream::unreachable(&error)),
    }
}

/// Exec, attach and port-forward: once both sides have switched protocols, bytes pass as they are.
async fn tunnel(proxy: &Shared, mut request: Request<Incoming>) -> Response<Body> {
    let operator = hyper::upgrade::on(&mut request);
    let (mut head, body) = request.into_parts();
    head.headers.remove(header::HOST);
    let request = Request::from_parts(head, unread(Vec::new(), body).await);
    let mut response = match proxy.client.send(request).await {
        Ok(response) => response,
        Err(error) => return whole(upstream::unreachable(&error)),
    };
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let server = hyper::upgrade::on(&mut response);
        tokio::spawn(async move {
            if let Ok((operator, server)) = tokio::try_join!(operator, server) {
                let (mut operator, mut server) = (TokioIo::new(operator), TokioIo::new(server));
                let _ = tokio::io::copy_bidirectional(&mut operator, &mut server).await;
            }
        });
    }
    response.map(|body| body.map_err(Into::into).boxed_unsync())
}

/// A request's body, of which `start` has been read, in the form that kube's client sends.
pub(super) async fn unread(start: Vec<u8>, rest: Incoming) -> kube::client::Body {
    if rest.is_end_stream() {
        return start.into();
    }
    let start = stream::iter([Ok(Frame::data(Bytes::from(start)))]);
    let mut body = Some(StreamBody::new(start.chain(http_body_util::BodyStream::new(rest))));
    // kube makes a streaming body only out of an answer, so a client of one use is given it as one.
    let give = move |_: Request<kube::client::Body>| {
        std::future::ready(body.take().map(Response::new).ok_or("the body was taken"))
    };
    let answer =
        kube::Client::new(tower::service_fn(give), "").send(Request::new(Vec::new().into())).await;
    answer.map_or_else(|_| Vec::new().into(), Response::into_body)
}

pub(super) fn whole(mut reply: Reply) -> Response<Body> {
    drop_hop_headers(reply.headers_mut());
    reply.headers_mut().remove(CONTENT_LENGTH);
    reply.map(|bytes| Full::new(bytes).map_err(|never: Infallible| match never {}).boxed_unsync())
}

/// These describe one connection, and hyper sets them anew for the next.
fn drop_hop_headers(headers: &mut HeaderMap) {
    for name in
        [header::CONNECTION, header::HOST, header::TE, header::TRANSFER_ENCODING, header::EXPECT]
    {
        headers.remove(name);
    }
    headers.remove("keep-alive");
}

pub(super) fn media_type(headers: &HeaderMap) -> &str {
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    content_type.and_then(|text| text.split(';').next()).unwrap_or_default().trim()
}
