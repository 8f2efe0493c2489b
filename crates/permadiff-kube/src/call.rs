//! One sync: its options, and the loop that drives its session.

use std::marker::PhantomData;
use std::pin::Pin;
use std::time::UNIX_EPOCH;

use http::Method;
use k8s_openapi::api::core::v1::ObjectReference;
use permadiff::sync::{Action, Decision, Options, Outcome, Reply, Request, Session, Step, Verb};
use permadiff::{Comparer, Report, credential};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tracing::Instrument;

use crate::syncer::to_json;
use crate::target::{Target, api_path, encode};
use crate::{Error, Synced, Syncer, event};

type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;
type Hook<'a> = Box<dyn FnMut(Report) -> BoxFuture<'a, Decision> + Send + 'a>;

/// A call to [`Syncer::sync`]. Awaiting it gives a [`Synced`] or an [`Error`].
///
/// Dropping the future part-way is safe: the next sync of that object finishes the job.
///
/// ```no_run
/// # use k8s_openapi::api::apps::v1::StatefulSet;
/// # use permadiff_kube::{Decision, Error, Syncer};
/// # async fn switch_over() -> std::io::Result<()> { Ok(()) }
/// # async fn run(syncer: Syncer, desired: StatefulSet, cached: Option<StatefulSet>, in_window: bool) -> Result<(), Error> {
/// let synced = syncer
///     .sync(&desired)
///     .live(cached.as_ref())
///     .postpone_roll(!in_window)
///     .before_write(|report| async move {
///         if report.pods_restarted() != Some(0) && let Err(error) = switch_over().await {
///             return Decision::Refuse(format!("no switchover: {error}"));
///         }
///         Decision::Proceed
///     })
///     .await?;
/// # Ok(())
/// # }
/// ```
#[must_use = "a sync does nothing until it is awaited"]
pub struct SyncCall<'a, K> {
    desired: Result<Value, Error>,
    cached: Option<Result<Value, Error>>,
    previous: Option<Result<Value, Error>>,
    driver: Driver<'a>,
    stored: PhantomData<fn() -> K>,
}

impl<'a, K> SyncCall<'a, K> {
    pub(crate) fn new(syncer: &'a Syncer, desired: Result<Value, Error>) -> Self {
        let driver = Driver {
            syncer,
            options: Options::default(),
            field_manager: None,
            previous: None,
            dry_run: false,
            hook: None,
            event_subject: None,
            warnings: Vec::new(),
            versions: Vec::new(),
            wrote_as: None,
        };
        Self { desired, cached: None, previous: None, driver, stored: PhantomData }
    }

    /// The live object as a reflector has it. If that is in sync, no request is made.
    ///
    /// Otherwise, or given `None`, the object is read afresh. So a cache that lags, or whose type
    /// drops fields, never causes a wrong write. A copy with neither a record nor managedFields
    /// cannot show removals, so each new version of it is read once too.
    pub fn live(mut self, cached: Option<&K>) -> Self
    where
        K: Serialize,
    {
        self.cached = cached.map(|cached| to_json(cached, "live"));
        self
    }

    /// What you last wrote, for an object that has no record of permadiff's yet. What it holds and
    /// the desired object lacks is removed.
    pub fn previous(mut self, previous: &K) -> Self
    where
        K: Serialize,
    {
        self.previous = Some(to_json(previous, "previous"));
        self
    }

    /// Holds back whatever would restart pods, and makes the other changes if their dry run leaves
    /// the pod template alone. [`Synced::postponed`] lists what waits.
    pub fn postpone_roll(self, postpone: bool) -> Self {
        self.with_options(|options| options.postpone_roll(postpone))
    }

    /// Lets a change that no update can make delete and create a StatefulSet, keeping its pods and
    /// claims. Without this, such a change fails as [`ReplacementNeeded`](crate::FailureKind::ReplacementNeeded).
    pub fn allow_replace(self, allow: bool) -> Self {
        self.with_options(|options| options.allow_replace(allow))
    }

    /// Asks the server and its admission webhooks what would happen, and stores nothing.
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.driver.dry_run = dry_run;
        self.with_options(|options| options.dry_run(dry_run))
    }

    /// Asks admission again now, if the object is in sync only because of what admission did to an
    /// earlier write. Otherwise that happens before any other write, and every one to two hours.
    pub fn recheck_admission(self, recheck: bool) -> Self {
        self.with_options(|options| options.recheck_admission(recheck))
    }

    /// Compares and writes as this field manager, in place of the syncer's.
    pub fn field_manager(mut self, name: impl Into<String>) -> Self {
        self.driver.field_manager = Some(name.into());
        self
    }

    /// How often to try in all when another writer gets in first, or the server is busy or away.
    pub fn max_attempts(self, attempts: u32) -> Self {
        self.with_options(|options| options.max_attempts(attempts))
    }

    /// Runs `hook` before each real write, once its dry run has passed. The report's verdict is
    /// the dry run's, so `roll` means that the pod template will change or a held rollout start.
    ///
    /// After a conflict it runs again only if the changes differ. A later sync may repeat it.
    pub fn before_write<F, Fut>(mut self, mut hook: F) -> Self
    where
        F: FnMut(Report) -> Fut + Send + 'a,
        Fut: Future<Output = Decision> + Send + 'a,
    {
        self.driver.hook = Some(Box::new(move |report| Box::pin(hook(report))));
        self
    }

    /// After a write, publishes an Event on `subject` that names the changed paths, but no values.
    ///
    /// `subject` is usually your custom resource: `cluster.object_ref(&())`. It takes the right to
    /// create `events` in `events.k8s.io`. If publishing fails, that is only logged.
    pub fn event_on(mut self, subject: ObjectReference) -> Self {
        self.driver.event_subject = Some(subject);
        self
    }

    fn with_options(mut self, change: impl FnOnce(Options) -> Options) -> Self {
        self.driver.options = change(self.driver.options);
        self
    }
}

impl<'a, K: DeserializeOwned + 'a> IntoFuture for SyncCall<'a, K> {
    type Output = Result<Synced<K>, Error>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { desired, cached, previous, mut driver, .. } = self;
        Box::pin(async move {
            let desired = desired?;
            driver.previous = previous.transpose()?;
            let span = tracing::info_span!(
                "sync",
                kind = desired["kind"].as_str(),
                name = desired["metadata"]["name"].as_str()
            );
            let outcome = driver.run(desired, cached.transpose()?).instrument(span).await?;
            Synced::new(outcome, driver.warnings)
        })
    }
}

struct Driver<'a> {
    syncer: &'a Syncer,
    options: Options,
    field_manager: Option<String>,
    previous: Option<Value>,
    dry_run: bool,
    hook: Option<Hook<'a>>,
    event_subject: Option<ObjectReference>,
    warnings: Vec<String>,
    /// Desired and the server's answers, whose credentials a warning may quote.
    versions: Vec<Value>,
    /// The field manager, once a write has been stored.
    wrote_as: Option<String>,
}

impl Driver<'_> {
    async fn run(&mut self, mut desired: Value, cached: Option<Value>) -> Result<Outcome, Error> {
        if let Some(mut cached) = cached {
            let (target, comparer) = self.syncer.locate_quietly(&mut desired).await?;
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
            if let Step::Done(outcome) =
                self.session(&comparer, desired.clone(), &target)?.live(cached).start()
            {
                self.conclude(target, &outcome).await;
                return Ok(outcome);
            }
        }

        let (target, info) = self.syncer.locate(&mut desired).await?;
        self.versions.push(desired.clone());
        let session = self.session(&info.comparer, desired, &target)?;
        let outcome = self.drive(session, &target, &info.plural).await?;
        self.conclude(target, &outcome).await;
        Ok(outcome)
    }

    fn session(
        &self,
        comparer: &Comparer,
        desired: Value,
        target: &Target,
    ) -> Result<Session, Error> {
        let renamed = self.field_manager.as_ref().map(|name| comparer.clone().field_manager(name));
        let comparer = renamed.as_ref().unwrap_or(comparer);
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        let mut session = Session::new(comparer, desired, self.options.clone())?.clock(now);
        if let Some(previous) = &self.previous {
            session = session.previous(previous.clone());
        }
        let key = (target.clone(), self.field_manager.clone());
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
            let key = (target, self.field_manager.clone());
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
