//! Carries out an operator's write: dry runs first, then one request that also stores the echo.
//!
//! Nothing is stored before that request, so the proxy may die at any step.

mod apply;
mod configuration;
mod create;
mod draft;
mod update;

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use http::header::ACCEPT;
use http::{Method, StatusCode, Uri};
use permadiff::Path;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

pub(super) use self::update::replacing;
use super::Shared;
use super::echo::{self, Echo};
use super::notes::Outcome;
use super::route::{self, Form, Route};
use super::upstream::{self, Reply, Session};
use super::wire::{Content, JSON};
use crate::server::respond;

/// Our dry runs widen the window in which a controller's status update makes a write stale.
const ATTEMPTS: usize = 10;
const MOST_REMEMBERED: usize = 50_000;

/// One request of an operator to create or change an object.
pub(super) struct Write<'a> {
    pub proxy: &'a Shared,
    pub session: &'a Session,
    pub route: &'a Route,
    pub method: &'a Method,
    pub uri: &'a Uri,
    pub form: &'a Form,
}

/// Why an attempt stored nothing.
enum Halt {
    /// The operator's own request is to be sent, as it is.
    Untouched,
    /// The server's reply is the operator's.
    Reply(Reply),
}

impl From<Reply> for Halt {
    fn from(reply: Reply) -> Self {
        Self::Reply(reply)
    }
}

type Attempt = Result<Reply, Halt>;

/// A request body, with its media type.
type Body = (&'static str, Value);

impl Write<'_> {
    /// `None` if the request is to pass untouched. `predecessor` is a workload that was just
    /// deleted to make room for the one being created.
    pub async fn run(&self, content: &Content, predecessor: Option<&Value>) -> Option<Reply> {
        let mut conflict = None;
        for _ in 0..ATTEMPTS {
            let attempt = match (self.method, content, &self.route.name) {
                (&Method::POST, Content::Object(sent), None) => {
                    return self.create(sent, predecessor).await.ok();
                }
                (&Method::PATCH, Content::Configuration(sent), Some(_)) => self.apply(sent).await,
                (&Method::PUT, Content::Object(_), Some(_)) => self.update(content).await,
                (_, Content::Object(_), _) => return None,
                (&Method::PATCH, _, Some(_)) => self.update(content).await,
                _ => return None,
            };
            match attempt {
                // If the operator's own precondition is stale, the next attempt passes it on.
                Ok(reply) | Err(Halt::Reply(reply)) if reply.status() == StatusCode::CONFLICT => {
                    conflict = Some(reply);
                }
                Ok(reply) | Err(Halt::Reply(reply)) => return Some(reply),
                Err(Halt::Untouched) => return None,
            }
        }
        // These name what they change, so they do the same on the stored object as on its view.
        let is_portable = !matches!(content, Content::Object(_) | Content::JsonPatch(_));
        conflict.filter(|_| !is_portable && !self.proxy.report_only)
    }

    /// The stored object, or `None` if there is none that the operator could have read.
    async fn read_live(&self) -> Result<Option<Value>, Halt> {
        match self.session.read(self.route).await {
            Ok(live) => Ok(Some(live)),
            Err(reply) if matches!(reply.status().as_u16(), 403 | 404) => Ok(None),
            Err(_) if self.proxy.report_only => Err(Halt::Untouched),
            Err(reply) => Err(reply.into()),
        }
    }

    async fn dry_run_for_reply(&self, (media_type, body): &Body) -> Reply {
        let uri = route::with_parameters(self.uri, &[("dryRun", "All")]);
        self.session.call(self.method.clone(), &uri, Some((media_type, body))).await
    }

    /// What the server would store, without the echo's annotation.
    async fn dry_run(&self, body: &Body) -> Result<Value, Reply> {
        let mut answer = upstream::object(self.dry_run_for_reply(body).await)?;
        echo::take(&mut answer);
        Ok(answer)
    }

    /// The echo for a write. A second dry run shows which of admission's new values are stamps.
    async fn learn(&self, sent: &Value, body: &Body, answer: &Value, earlier: &Echo) -> Echo {
        let mut echo = Echo::between(&self.proxy.comparer, sent, answer);
        if !echo.inherit_stamps(earlier)
            && let Ok(second_answer) = self.dry_run(body).await
        {
            echo.allow_stamps(&second_answer);
        }
        echo
    }

    /// Sends a request whose reply goes to the operator.
    async fn send(&self, method: &Method, uri: &str, body: Option<&Body>) -> Reply {
        match upstream::request(method.clone(), uri, body.map(|(kind, body)| (*kind, body))) {
            Ok(mut request) => {
                request.headers_mut().insert(ACCEPT, self.form.header());
                self.session.send(request).await
            }
            Err(error) => upstream::unreachable(&error),
        }
    }

    async fn store(&self, body: &Body, parameters: &[(&str, &str)]) -> Reply {
        self.send(self.method, &route::with_parameters(self.uri, parameters), Some(body)).await
    }

    /// Answers a write that needs no storing as the server answers one that changes nothing.
    async fn unchanged(&self, stored: &Value) -> Reply {
        match self.form {
            Form::Whole => respond(StatusCode::OK, JSON, stored.to_string().into()),
            Form::Metadata(_) => self.send(&Method::GET, &self.route.object_path(), None).await,
        }
    }

    fn is_dry_run(&self) -> bool {
        route::parameter(self.uri, "dryRun").is_some()
    }

    /// Says what is done to `object`. In report mode, that ends the attempt.
    fn decide(&self, object: &Value, outcome: Outcome, paths: &[Path]) -> Result<(), Halt> {
        if !self.is_dry_run() {
            self.proxy.notes.note(self.session, object, outcome, paths);
        }
        if self.proxy.report_only { Err(Halt::Untouched) } else { Ok(()) }
    }
}

/// The last echo that each object was to get for the sake of order or spelling alone.
///
/// An operator that compares by position needs that echo. But one that shuffles its lists would
/// get a new one at every sync, and each would wake it for the next.
#[derive(Default)]
pub(super) struct Respellings(Mutex<HashMap<u64, u64>>);

impl Respellings {
    /// Whether to store this echo: it is the first, or the operator has sent the same twice.
    fn is_steady(&self, live: &Value, annotation: Option<&str>) -> bool {
        let hash = |text: Option<&str>| xxh3_64(text.unwrap_or_default().as_bytes());
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if last.len() >= MOST_REMEMBERED {
            last.clear();
        }
        let new = hash(annotation);
        last.insert(hash(live["metadata"]["uid"].as_str()), new).is_none_or(|old| old == new)
    }
}

/// A client may leave these to the URL, but comparing needs them.
fn with_kind(object: &Value, from: &Value) -> Value {
    let mut object = echo::annotated(object, None);
    for field in ["apiVersion", "kind"] {
        if object[field].as_str().is_none_or(str::is_empty) {
            object[field] = from[field].clone();
        }
    }
    object
}

/// Whether the operator made its write on the condition of another version than live's.
fn is_stale(sent: &Value, live: &Value) -> bool {
    let version = &sent["metadata"]["resourceVersion"];
    !version.is_null() && version != "" && *version != live["metadata"]["resourceVersion"]
}

/// The object as it may be stored only over this version of live.
fn pinned(object: &Value, live: &Value, annotation: Option<&str>) -> Value {
    let mut object = object.clone();
    object["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
    echo::annotated(&object, annotation)
}
