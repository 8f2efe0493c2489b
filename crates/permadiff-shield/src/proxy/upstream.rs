//! Requests to the API server, made in the name of the operator whose request caused them.

use std::error::Error;
use std::sync::Arc;

use http::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Bytes;
use serde_json::{Value, json};

use super::route::Route;
use super::wire::JSON;
use crate::server::respond;

const LARGEST_REPLY: usize = 16 * 1024 * 1024;

/// An answer that has been read to its end.
pub(super) type Reply = Response<Bytes>;

/// A client that sends the operator's credentials and user agent.
#[derive(Clone)]
pub(super) struct Session {
    client: kube::Client,
    identity: Arc<HeaderMap>,
}

impl Session {
    pub fn new(client: &kube::Client, headers: &HeaderMap) -> Self {
        let identity = headers.iter().filter(|(name, _)| {
            [AUTHORIZATION, USER_AGENT].contains(name) || name.as_str().starts_with("impersonate-")
        });
        // A copy, because a header shares the connection's whole buffer.
        let copy = |(name, value): (&http::HeaderName, &HeaderValue)| {
            Some((name.clone(), HeaderValue::from_bytes(value.as_bytes()).ok()?))
        };
        Self { client: client.clone(), identity: Arc::new(identity.filter_map(copy).collect()) }
    }

    /// Any failure comes back as the server would report one.
    pub async fn send(&self, mut request: Request<Vec<u8>>) -> Reply {
        for (name, value) in self.identity.iter() {
            request.headers_mut().append(name, value.clone());
        }
        request.headers_mut().entry(ACCEPT).or_insert(HeaderValue::from_static(JSON));
        let (mut head, body) = match self.client.send(request.map(Into::into)).await {
            Ok(response) => response.into_parts(),
            Err(error) => return unreachable(&error),
        };
        head.headers.remove(CONTENT_LENGTH);
        match Limited::new(body, LARGEST_REPLY).collect().await {
            Ok(body) => Response::from_parts(head, body.to_bytes()),
            Err(error) => unreachable(&*error),
        }
    }

    pub async fn call(&self, method: Method, uri: &str, body: Option<(&str, &Value)>) -> Reply {
        match request(method, uri, body) {
            Ok(request) => self.send(request).await,
            Err(error) => unreachable(&error),
        }
    }

    pub async fn get(&self, uri: &str) -> Result<Value, Reply> {
        object(self.call(Method::GET, uri, None).await)
    }

    /// The stored object. An operator that reads from a cache may have the right to list only.
    pub async fn read(&self, route: &Route) -> Result<Value, Reply> {
        let refusal = match self.get(&route.object_path()).await {
            Err(reply) if reply.status() == StatusCode::FORBIDDEN => reply,
            other => return other,
        };
        let name = route.name.as_deref().unwrap_or_default();
        let uri = format!("{}?fieldSelector=metadata.name%3D{name}", route.collection_path());
        let list = self.get(&uri).await?;
        let mut item = Some(list["items"][0].clone()).filter(Value::is_object).ok_or(refusal)?;
        item["apiVersion"] = list["apiVersion"].clone();
        item["kind"] = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).into();
        Ok(item)
    }
}

pub(super) fn request(
    method: Method,
    uri: &str,
    body: Option<(&str, &Value)>,
) -> http::Result<Request<Vec<u8>>> {
    let request = Request::builder().method(method).uri(uri);
    match body {
        Some((media_type, body)) => {
            request.header(CONTENT_TYPE, media_type).body(body.to_string().into_bytes())
        }
        None => request.body(Vec::new()),
    }
}

/// The object in a successful reply.
pub(super) fn object(reply: Reply) -> Result<Value, Reply> {
    if !reply.status().is_success() {
        return Err(reply);
    }
    let object = serde_json::from_slice::<Value>(reply.body()).ok();
    object.filter(|object| object["metadata"].is_object()).ok_or_else(|| {
        failure(
            StatusCode::BAD_GATEWAY,
            "InternalError",
            "the API server's answer is not an object",
        )
    })
}

/// Whether the server found fault with the object or the writer, so that asking again is no use.
pub(super) fn is_refusal(reply: &Reply) -> bool {
    matches!(reply.status().as_u16(), 400 | 403 | 413 | 422)
}

/// It has no `Retry-After`, at which clients would repeat a write that may have been stored.
pub(super) fn unreachable(error: &(dyn Error + 'static)) -> Reply {
    let cause = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    let message = format!("no answer from the API server: {cause}");
    failure(StatusCode::BAD_GATEWAY, "InternalError", &message)
}

/// A failure of the proxy's own, as a `Status` that clients understand.
pub(super) fn failure(code: StatusCode, reason: &str, message: &str) -> Reply {
    let status = json!({
        "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
        "code": code.as_u16(), "reason": reason, "message": format!("permadiff proxy: {message}"),
    });
    respond(code, JSON, status.to_string().into())
}
