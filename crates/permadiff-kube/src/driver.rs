//! The loop that drives one sync's session.

use std::pin::Pin;
use std::time::{Duration, UNIX_EPOCH};

use http::Method;
use k8s_openapi::api::core::v1::ObjectReference;
use permadiff::sync::{Action, Decision, Outcome, Reply, Request, Session, Step, Verb};
use permadiff::{Comparer, Report, credential};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::steady::{Question, SteadySync, Version};
use crate::target::{Target, api_path, encode};
use crate::{Error, Synced, Syncer, event};

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;
type Hook<'a> = Box<dyn FnMut(Report) -> BoxFuture<'a, Decision> + Send + 'a>;

pub(crate) fn now() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub(crate) struct Driver<'a> {
    pub syncer: &'a Syncer,
    pub question: Question,
    pub dry_run: bool,
    pub hook: Option<Hook<'a>>,
    pub event_subject: Option<ObjectReference>,
    warnings: Vec<String>,
    /// Desired and the server's answers, whose credentials a warning may quote.
    versions: Vec<Value>,
    /// The field manager, once a write has been stored.
    wrote_as: Option<String>,
}

impl<'a> Driver<'a> {
    pub fn new(syncer: &'a Syncer) -> Self {
        Self {
            syncer,
            question: Question::default(),
            dry_run: false,
            hook: None,
            event_subject: None,
            warnings: Vec::new(),
            versions: Vec::new(),
            wrote_as: None,
        }
    }

    /// `version` is that of the cached object.
    pub async fn run<K: DeserializeOwned>(
        mut self,
        mut desired: Value,
        cached: Option<Value>,
        version: Option<Version>,
    ) -> Result<Synced<K>, Error> {
        if let Some(cached) = cached
            && let Some(outcome) = self.run_without_requests(&mut desired, cached).await?
        {
            let steady = version.map(|it| SteadySync::new(self.question, it, &outcome, now()));
            let synced = Synced::new(outcome, Vec::new())?;
            if let Some(steady) = steady {
                self.syncer.steady_syncs().insert(steady);
            }
            return Ok(synced);
        }
        let (target, info) = self.syncer.locate(&mut desired).await?;
        self.versions.push(desired.clone());
        let session = self.session(&info.comparer, desired, &target)?;
        let outcome = self.drive(session, &target, &info.plural).await?;
        // This sync may have learned what the last steady one did not know.
        if let Some(uid) = outcome.object()["metadata"]["uid"].as_str() {
            self.syncer.steady_syncs().forget(uid);
        }
        self.conclude(target, &outcome).await;
        Synced::new(outcome, self.warnings)
    }

    /// `None` unless the cached object is unchanged.
    async fn run_without_requests(
        &mut self,
        desired: &mut Value,
        mut cached: Value,
    ) -> Result<Option<Outcome>, Error> {
        let (target, comparer) = self.syncer.locate_quietly(desired).await?;
        if !target.is(&cached) {
            return Err(Error::input(
                "the live object has another name or namespace than the desired one",
            ));
        }
        // Items of a list, which fill a reflector of dynamic objects, do not state their type.
        for key in ["apiVersion", "kind"] {
            if cached[key].is_null() {
                cached[key] = desired[key].clone();
            }
        }
        let step = self.session(&comparer, desired.clone(), &target)?.live(cached).start();
        let Step::Done(outcome) = step else { return Ok(None) };
        self.conclude(target, &outcome).await;
        Ok(Some(outcome))
    }

    fn session(
        &self,
        comparer: &Comparer,
        desired: Value,
        target: &Target,
    ) -> Result<Session, Error> {
        let renamed =
            self.question.field_manager.as_ref().map(|name| comparer.clone().field_manager(name));
        let comparer = renamed.as_ref().unwrap_or(comparer);
        let mut session =
            Session::new(comparer, desired, self.question.options.clone())?.clock(now());
        if let Some(previous) = &self.question.previous {
            session = session.previous(previous.clone());
        }
        let key = (target.clone(), self.question.field_manager.clone());
        if let Some(memory) = self.syncer.memories().get(&key) {
            session = session.memory(memory.clone());
        }
        Ok(session)
    }

    async fn drive(
        &mut self,
        mut session: Session,
        target: &Target,
        plural: &str,
    ) -> Result<Outcome, Error> {
        let mut step = session.start();
        loop {
            step = match step {
                Step::Send(request) => session.reply(self.send(&request, target, plural).await),
                Step::Approve(report) => session.decide(match &mut self.hook {
                    Some(hook) => hook(report).await,
                    None => Decision::Proceed,
                }),
                Step::Wait(pause) => {
                    tracing::debug!(?pause, "waiting");
                    tokio::time::sleep(pause).await;
                    session.resume()
                }
                Step::Done(outcome) => return Ok(outcome),
                Step::Failed(failure) => return Err(failure.into()),
            };
        }
    }

    async fn send(&mut self, request: &Request, target: &Target, plural: &str) -> Reply {
        let method = match request.verb() {
            Verb::Get | Verb::List => Method::GET,
            Verb::Create => Method::POST,
            Verb::Patch => Method::PATCH,
            Verb::Delete => Method::DELETE,
        };
        let writes = method != Method::GET && !request.is_dry_run();
        let mut answer = match self
            .syncer
            .transport
            .send(method, &uri(request, target, plural), request.body())
            .await
        {
            Ok(answer) => answer,
            Err(cause) => return Reply::unreachable(cause),
        };
        if writes && answer.status < 300 && self.wrote_as.is_none() {
            self.wrote_as = request
                .query()
                .into_iter()
                .find_map(|(key, value)| (key == "fieldManager").then_some(value));
        }
        self.versions.push(answer.body.clone());
        for warning in answer.warnings.drain(..) {
            let warning = credential::hide_in_message(&warning, &Vec::from_iter(&self.versions));
            if !self.warnings.contains(&warning) {
                tracing::warn!(warning, "the API server warns");
                self.warnings.push(warning);
            }
        }
        answer.into_reply()
    }

    async fn conclude(&mut self, target: Target, outcome: &Outcome) {
        let (action, report) = (outcome.action(), outcome.report());
        if self.wrote_as.is_some() || action == Action::Refused {
            tracing::info!(%action, "{report}");
        } else {
            tracing::debug!(%action, dry_run = self.dry_run, "{report}");
        }
        if !self.dry_run {
            let key = (target, self.question.field_manager.clone());
            match outcome.memory() {
                Some(memory) => self.syncer.memories().put(key, memory.clone()),
                None => self.syncer.memories().pop(&key),
            };
        }
        if let Some(manager) = &self.wrote_as {
            self.syncer.kinds.notice_write(outcome.object());
            if let Some(subject) = &self.event_subject {
                event::publish(&self.syncer.transport, subject, manager, outcome).await;
            }
        }
    }
}

fn uri(request: &Request, target: &Target, plural: &str) -> String {
    let resource = request.resource();
    let (api_version, plural) = match &resource {
        Some(resource) => (resource.api_version(), resource.plural()),
        None => (target.kind.api_version.as_str(), plural),
    };
    let name = request.name().filter(|_| request.verb() != Verb::Create);
    let segments = [Some(plural), name, request.subresource()].into_iter().flatten();
    let mut uri = api_path(api_version, target.namespace.as_deref(), segments);
    for (index, (key, value)) in request.query().iter().enumerate() {
        uri += &format!("{}{key}={}", if index == 0 { '?' } else { '&' }, encode(value));
    }
    uri
}
