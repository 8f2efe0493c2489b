//! Checks each echo that the proxy shows against what admission does today.
//!
//! Whoever may patch an object can write its annotation, and so hide an edit from the operator.
//! Webhooks also change. An edit that no dry run bears out is taken off the object.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use http::Method;
use permadiff::Comparer;
use serde_json::Value;
use tokio::sync::mpsc;

use super::Shared;
use super::echo::{self, Echo, Edit, View};
use super::meaning::Differences;
use super::notes::Outcome;
use super::parts;
use super::route::Route;
use super::upstream::{self, Reply, Session};
use super::wire::{JSON, JSON_PATCH};
use super::write::replacing;

/// An echo is trusted for this long, and up to as long again, so that checks spread out.
const TRUST: Duration = Duration::from_secs(3600);
const RETRY: Duration = Duration::from_secs(60);
/// Between two checks, so that a start among many workloads does not flood the webhooks.
const PAUSE: Duration = Duration::from_millis(200);
const PATIENCE: Duration = Duration::from_secs(120);
/// An echo that finds the queue full is checked when it is next read.
const MOST_WAITING: usize = 8192;
const MOST_REMEMBERED: usize = 100_000;

pub(super) struct Check {
    session: Session,
    route: Route,
    digest: u64,
}

pub(super) struct Rechecks {
    queue: mpsc::Sender<Check>,
    /// By a view's digest, when to check it next.
    due: Mutex<HashMap<u64, Instant>>,
}

impl Rechecks {
    pub fn new() -> (Self, mpsc::Receiver<Check>) {
        let (queue, checks) = mpsc::channel(MOST_WAITING);
        (Self { queue, due: Mutex::default() }, checks)
    }

    /// Takes note that `view` was shown in an answer on `route`.
    pub fn shown(&self, session: &Session, route: &Route, view: &View) {
        let (metadata, digest, now) = (&view.object["metadata"], view.digest, Instant::now());
        let mut due = self.due();
        if view.echo.edits.is_empty() || due.get(&digest).is_some_and(|due| now < *due) {
            return;
        }
        if due.len() >= MOST_REMEMBERED {
            due.clear();
        }
        let Some(name) = metadata["name"].as_str() else { return };
        let route = route.to_object(metadata["namespace"].as_str(), name);
        if self.queue.try_send(Check { session: session.clone(), route, digest }).is_ok() {
            due.insert(digest, now + TRUST);
        }
    }

    fn due(&self) -> MutexGuard<'_, HashMap<u64, Instant>> {
        self.due.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) async fn run(proxy: Arc<Shared>, mut checks: mpsc::Receiver<Check>) {
    while let Some(check) = checks.recv().await {
        let confirmed = tokio::time::timeout(PATIENCE, check.run(&proxy)).await.ok();
        {
            let mut due = proxy.rechecks.due();
            due.remove(&check.digest);
            match confirmed.and_then(Result::ok) {
                Some(Some(digest)) => {
                    let jitter = TRUST.mul_f64(f64::from(digest as u8) / 256.0);
                    due.insert(digest, Instant::now() + TRUST + jitter);
                }
                Some(None) => {}
                None => {
                    proxy.notes.note(&check.session, &Value::Null, Outcome::EchoUnchecked, &[]);
                    due.insert(check.digest, Instant::now() + RETRY);
                }
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
}

impl Check {
    /// Gives the digest of the object's present view, if that is borne out.
    async fn run(&self, proxy: &Shared) -> Result<Option<u64>, Reply> {
        // A controller's status update makes a dry run conflict.
        for _ in 0..3 {
            match self.attempt(proxy).await {
                Err(reply) if reply.status() == http::StatusCode::CONFLICT => {}
                Err(reply) if reply.status() == http::StatusCode::NOT_FOUND => return Ok(None),
                other => return other,
            }
        }
        self.attempt(proxy).await
    }

    async fn attempt(&self, proxy: &Shared) -> Result<Option<u64>, Reply> {
        let stored = self.session.read(&self.route).await?;
        let view = View::of(stored.clone());
        if !stored["metadata"]["deletionTimestamp"].is_null() || view.echo.edits.is_empty() {
            return Ok(Some(view.digest));
        }
        let mut doubts = Doubts::new(&proxy.comparer, &stored, &view);
        let mut failure = None;
        for as_create in [false, true] {
            match self.admission(&proxy.comparer, &stored, &view, as_create).await {
                Ok((answer, made)) => doubts.clear_by(&answer, &made),
                // An invalid view is not what any operator sent.
                Err(reply) if matches!(reply.status().as_u16(), 400 | 422) => {}
                Err(reply) => failure = failure.or(Some(reply)),
            }
            if doubts.edits.is_empty() {
                proxy.notes.note(&self.session, &stored, Outcome::EchoConfirmed, &[]);
                return Ok(Some(view.digest));
            }
        }
        failure.map_or(Ok(()), Err)?;
        let mut kept = view.echo.clone();
        kept.edits.retain(|edit| !doubts.edits.contains(&edit));
        self.withdraw(&stored, kept.to_annotation()).await?;
        let paths: Vec<_> = doubts.edits.iter().map(|edit| edit.path()).collect();
        proxy.notes.note(&self.session, &stored, Outcome::EchoWithdrawn, &paths);
        Ok(None)
    }

    /// What admission makes of the view. Only a create shows a webhook that acts on create alone.
    async fn admission(
        &self,
        comparer: &Comparer,
        stored: &Value,
        view: &View,
        as_create: bool,
    ) -> Result<(Value, Echo), Reply> {
        let dry_run = async || match as_create {
            true => self.dry_create(&view.object).await,
            false => self.update(stored, &view.object, "?dryRun=All").await,
        };
        let answer = dry_run().await?;
        let mut echo = Echo::between(comparer, &view.object, &answer);
        if view.echo.edits.iter().any(Edit::is_stamp) {
            echo.allow_stamps(&dry_run().await?);
        }
        Ok((answer, echo))
    }

    async fn dry_create(&self, object: &Value) -> Result<Value, Reply> {
        let stem: String = self.route.name.iter().flat_map(|name| name.chars()).take(36).collect();
        let name =
            format!("{}-probe-{:04x}", stem.trim_end_matches(['.', '-']), self.digest as u16);
        let uri = format!("{}?dryRun=All", self.route.collection_path());
        let probe = parts::namesake(object, &name);
        let answer =
            upstream::object(self.session.call(Method::POST, &uri, Some((JSON, &probe))).await)?;
        // A webhook may copy the name into what it adds.
        let renamed =
            answer.to_string().replace(&name, self.route.name.as_deref().unwrap_or_default());
        Ok(serde_json::from_str(&renamed).unwrap_or(answer))
    }

    /// The operator's role may allow only one of the two verbs.
    async fn update(&self, stored: &Value, object: &Value, query: &str) -> Result<Value, Reply> {
        let uri = format!("{}{query}", self.route.object_path());
        let patch = replacing(stored, object);
        let mut reply = self.session.call(Method::PATCH, &uri, Some((JSON_PATCH, &patch))).await;
        if reply.status() == http::StatusCode::FORBIDDEN {
            reply = self.session.call(Method::PUT, &uri, Some((JSON, object))).await;
        }
        upstream::object(reply)
    }

    async fn withdraw(&self, stored: &Value, annotation: Option<String>) -> Result<Value, Reply> {
        let object = echo::annotated(stored, annotation.as_deref());
        self.update(stored, &object, "?fieldManager=permadiff-proxy").await
    }
}

/// The edits of a view that no dry run has borne out so far.
struct Doubts<'a> {
    comparer: &'a Comparer,
    live: Value,
    view: &'a View,
    edits: Vec<&'a Edit>,
}

impl<'a> Doubts<'a> {
    fn new(comparer: &'a Comparer, stored: &Value, view: &'a View) -> Self {
        let (live, edits) = (echo::annotated(stored, None), view.echo.edits.iter().collect());
        Self { comparer, live, view, edits }
    }

    /// An edit is borne out if `answer` means the same as live wherever the edit changes the
    /// meaning. So one that shows only another order or spelling, or what a rule covers, always is.
    fn clear_by(&mut self, answer: &Value, made: &Echo) {
        let varying = made.varying();
        let unexplained =
            Differences::between(self.comparer, &varying.shown(answer), &varying.shown(&self.live));
        if !unexplained.exist() {
            return self.edits.clear();
        }
        let (mut before, mut suspects) = (self.live.clone(), Vec::new());
        for edit in &self.view.echo.edits {
            let after = Echo { edits: vec![edit.clone()] }.shown(&before);
            if Differences::between(self.comparer, &after, &before).overlap(&unexplained) {
                suspects.push(edit);
            }
            before = after;
        }
        self.edits.retain(|edit| suspects.contains(edit));
    }
}
