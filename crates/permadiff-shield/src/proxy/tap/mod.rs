//! The proxy as `permadiff provoke` uses it. It tells an observer of each request, and lets that
//! observer play a mutating webhook. This is no stable API.

mod admission;

use std::sync::Arc;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::request::Parts;
use http::{Method, Request, Response, StatusCode, Uri};
use hyper::body::Incoming;
use serde_json::Value;

use super::relay::{BODY_TIMEOUT, Body, LARGEST_BODY, forward, media_type, unread, whole};
use super::route::{self, Form, Route};
use super::upstream::{self, Reply, Session, failure};
use super::wire::Content;
use super::{Shared, body};

/// What a mutating webhook does to an object.
pub type Mutation = fn(&mut Value);

/// Follows the requests of an operator.
pub trait Observer: Send + Sync {
    /// A request that writes no single object. Discovery and the like have no target.
    fn read(&self, target: Option<Target>, is_watch: bool);
    /// A write has arrived. [`end_write`](Self::end_write) follows, even if the operator hangs up.
    fn begin_write(&self);
    /// What admission does to this object, which may exist already.
    fn mutation(&self, target: &Target, exists: bool) -> Option<Mutation>;
    /// The write has been answered. A dry run gives `None`.
    fn end_write(&self, exchange: Option<Exchange>);
}

/// The object that a request names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    /// As kubectl names it: `pods`, `statefulsets.apps`.
    pub resource: String,
    /// `None` if it has none, or for a list of all.
    pub namespace: Option<String>,
    /// Empty for a list.
    pub name: String,
}

/// The kind of a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// A POST, or an apply of an object that did not exist.
    Create,
    /// A PUT, or a patch other than an apply.
    Update,
    /// A server-side apply.
    Apply,
    /// A delete.
    Delete,
}

/// A write, and the server's answer.
#[derive(Clone)]
pub struct Exchange {
    /// What was written.
    pub target: Target,
    /// The path of that object's URL.
    pub path: String,
    /// Such as `status`, `scale` or `eviction`.
    pub subresource: Option<String>,
    /// How it was written.
    pub verb: Verb,
    /// The object as it was stored just before, or null.
    pub before: Value,
    /// The object or the patch that was sent, or null if it could not be read.
    pub sent: Value,
    /// What the server would have stored, if a [`Mutation`] changed that.
    pub unadmitted: Option<Value>,
    /// The answer's HTTP status.
    pub code: u16,
    /// The answer's body, or null if it is not JSON.
    pub answer: Value,
}

pub(super) async fn answer(
    proxy: &Shared,
    observer: &Arc<dyn Observer>,
    head: Parts,
    mut body: Incoming,
) -> Response<Body> {
    let route = locate(&head.uri);
    let is_write = |route: &Route| match head.method {
        Method::POST => true,
        Method::PUT | Method::PATCH | Method::DELETE => route.name.is_some(),
        _ => false,
    };
    let Some(route) = route.clone().filter(is_write) else {
        observer.read(route.as_ref().map(target), route.is_some_and(|route| route.is_watch));
        return forward(proxy, head, unread(Vec::new(), body).await).await;
    };
    let bytes = match body::read(&mut body, LARGEST_BODY, BODY_TIMEOUT).await {
        Ok(bytes) => bytes,
        // The server refuses it in its own words.
        Err(body::Unread::TooLarge(start)) => {
            return forward(proxy, head, unread(start, body).await).await;
        }
        Err(body::Unread::Incomplete) => {
            let message = "the request's body did not arrive";
            return whole(failure(StatusCode::REQUEST_TIMEOUT, "Timeout", message));
        }
    };
    let content = Content::read(media_type(&head.headers), &bytes);
    let session = Session::new(&proxy.client, &head.headers);
    let (write, observer) = (Write { session, head, route, bytes, content }, Arc::clone(observer));
    observer.begin_write();
    // In a task of its own, so that what a dying operator creates is still known, and removed.
    let task = tokio::spawn(async move {
        let (reply, exchange) = write.run(&*observer).await;
        let path = exchange.path.clone();
        observer.end_write(Some(exchange).filter(|_| !write.is_dry_run()));
        write.in_accepted_form(reply, &path).await
    });
    whole(task.await.unwrap_or_else(|error| upstream::unreachable(&error)))
}

/// The route, for the subresources that change an object without being it too.
fn locate(uri: &Uri) -> Option<Route> {
    Route::parse(uri).or_else(|| {
        let (object, subresource) = uri.path().rsplit_once('/')?;
        let mut route = Route::parse(&object.parse().ok()?)?;
        route.subresource = Some(subresource.to_owned());
        matches!(subresource, "scale" | "eviction").then_some(route)
    })
}

fn target(route: &Route) -> Target {
    let name = route.name.clone().unwrap_or_default();
    Target { resource: route.resource.clone(), namespace: route.namespace.clone(), name }
}

/// One request of the operator to create, change or delete an object.
struct Write {
    session: Session,
    head: Parts,
    route: Route,
    bytes: Vec<u8>,
    content: Option<Content>,
}

impl Write {
    async fn run(&self, observer: &dyn Observer) -> (Reply, Exchange) {
        let before = match self.route.name {
            Some(_) => self.session.read(&self.route).await.unwrap_or_default(),
            None => Value::Null,
        };
        let (sent, verb) = (self.sent(), self.verb(&before));
        let mutation = observer
            .mutation(&target(&self.route_to(&sent)), !before.is_null())
            .filter(|_| verb != Verb::Delete && self.route.subresource.is_none());
        let (reply, unadmitted) = match mutation {
            Some(mutation) => self.admit(mutation, verb).await,
            None => (self.pass(&[]).await, None),
        };
        let answer: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
        let route = self.route_to(if reply.status().is_success() { &answer } else { &sent });
        let exchange = Exchange {
            target: target(&route),
            path: route.object_path(),
            subresource: self.route.subresource.clone(),
            verb,
            before,
            sent,
            unadmitted,
            code: reply.status().as_u16(),
            answer,
        };
        (reply, exchange)
    }

    fn verb(&self, before: &Value) -> Verb {
        match (&self.head.method, &self.content) {
            (&Method::POST, _) => Verb::Create,
            (&Method::DELETE, _) => Verb::Delete,
            (_, Some(Content::Configuration(_))) if before.is_null() => Verb::Create,
            (_, Some(Content::Configuration(_))) => Verb::Apply,
            _ => Verb::Update,
        }
    }

    fn sent(&self) -> Value {
        match &self.content {
            Some(Content::JsonPatch(operations)) => {
                serde_json::to_value(operations).unwrap_or_default()
            }
            Some(
                Content::Object(sent)
                | Content::MergePatch(sent)
                | Content::StrategicPatch(sent)
                | Content::Configuration(sent),
            ) => sent.clone(),
            None => Value::Null,
        }
    }

    /// A create names its object only in the body.
    fn route_to(&self, object: &Value) -> Route {
        let name = self.route.name.as_deref().or(object["metadata"]["name"].as_str());
        self.route.to_object(self.route.namespace.as_deref(), name.unwrap_or_default())
    }

    fn is_dry_run(&self) -> bool {
        route::parameter(&self.head.uri, "dryRun").is_some()
            || (self.head.method == Method::DELETE && self.sent()["dryRun"].is_array())
    }

    /// Sends the operator's own bytes, with these parameters, and asks for JSON.
    async fn pass(&self, parameters: &[(&str, &str)]) -> Reply {
        let uri = route::with_parameters(&self.head.uri, parameters);
        let mut request = Request::builder().method(&self.head.method).uri(uri);
        if let Some(content_type) = self.head.headers.get(CONTENT_TYPE) {
            request = request.header(CONTENT_TYPE, content_type);
        }
        self.send(request.body(self.bytes.clone())).await
    }

    /// A client that wants only metadata, or takes no JSON, gets the object read again.
    async fn in_accepted_form(&self, reply: Reply, path: &str) -> Reply {
        let is_stored = reply.status().is_success()
            && self.head.method != Method::DELETE
            && self.route.subresource.as_deref().is_none_or(|name| name == "status")
            && !self.is_dry_run();
        match self.head.headers.get(ACCEPT) {
            Some(accept)
                if is_stored && Form::accepted(&self.head.headers) != Some(Form::Whole) =>
            {
                let again = self.send(Request::get(path).header(ACCEPT, accept).body(Vec::new()));
                Some(again.await).filter(|again| again.status().is_success()).unwrap_or(reply)
            }
            _ => reply,
        }
    }

    async fn send(&self, request: http::Result<Request<Vec<u8>>>) -> Reply {
        match request {
            Ok(request) => self.session.send(request).await,
            Err(error) => upstream::unreachable(&error),
        }
    }
}
