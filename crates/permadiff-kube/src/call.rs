//! One sync and its options.

use std::marker::PhantomData;
use std::sync::Arc;

use k8s_openapi::api::core::v1::ObjectReference;
use permadiff::Report;
use permadiff::sync::{Decision, Options};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tracing::Instrument;

use crate::driver::{BoxFuture, Driver, now};
use crate::steady::{SteadySync, Version};
use crate::syncer::{from_json, to_json};
use crate::{Error, Synced, Syncer};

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
    /// As JSON text, which is all that a steady sync needs.
    desired: Result<Vec<u8>, Error>,
    cached: Option<Cached>,
    previous: Option<Result<Value, Error>>,
    driver: Driver<'a>,
    stored: PhantomData<fn() -> K>,
}

enum Cached {
    /// An earlier sync found this very version unchanged.
    Seen(Arc<SteadySync>),
    New(Result<Value, Error>, Option<Version>),
}

impl<'a, K> SyncCall<'a, K> {
    pub(crate) fn new(syncer: &'a Syncer, desired: Result<Vec<u8>, Error>) -> Self {
        let driver = Driver::new(syncer);
        Self { desired, cached: None, previous: None, driver, stored: PhantomData }
    }

    /// The live object as a reflector has it. If that is in sync, no request is made.
    ///
    /// Otherwise, or given `None`, the object is read afresh. So a cache that lags, or whose type
    /// drops fields, never causes a wrong write. A copy with neither a record nor managedFields
    /// cannot show removals, so each new version of it is read once too.
    ///
    /// Pass the copy as the server gave it. While its `uid` and `resourceVersion` and all else
    /// about the call stay the same, the last answer is given again without a comparison.
    pub fn live(mut self, cached: Option<&K>) -> Self
    where
        K: Serialize,
    {
        self.cached = cached.map(|cached| {
            let version = Version::of(cached);
            let seen = version.as_ref().and_then(|it| self.driver.syncer.steady_syncs().get(it));
            seen.map_or_else(|| Cached::New(to_json(cached, "live"), version), Cached::Seen)
        });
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

    /// Holds back the changes that need a replacement, even an allowed one, and makes the others.
    /// So a larger volume does not block scaling. [`Synced::postponed`] lists what waits.
    pub fn postpone_replacement(self, postpone: bool) -> Self {
        self.with_options(|options| options.postpone_replacement(postpone))
    }

    /// Leaves `spec.replicas` to an autoscaler. The desired count is used only to create the object.
    /// Merely dropping the count from the desired object would remove it, and so scale to 1.
    pub fn autoscaled(self, autoscaled: bool) -> Self {
        self.with_options(|options| options.autoscaled(autoscaled))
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
        self.driver.question.field_manager = Some(name.into());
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
        self.driver.question.options = change(self.driver.question.options);
        self
    }
}

impl<'a, K: DeserializeOwned + 'a> IntoFuture for SyncCall<'a, K> {
    type Output = Result<Synced<K>, Error>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { desired, cached, previous, mut driver, .. } = self;
        Box::pin(async move {
            driver.question.desired = desired?;
            driver.question.previous = previous.transpose()?;
            let (cached, version) = match cached {
                Some(Cached::Seen(sync)) if sync.answers(&driver.question, now()) => {
                    tracing::debug!(action = "unchanged", "{}", sync.report);
                    return Ok(Synced::steady(sync));
                }
                Some(Cached::Seen(sync)) => {
                    (Some(from_json(&sync.object, "live")?), Some(sync.version.clone()))
                }
                Some(Cached::New(live, version)) => (Some(live?), version),
                None => (None, None),
            };
            let desired = from_json(&driver.question.desired, "desired")?;
            let span = tracing::info_span!(
                "sync",
                kind = desired["kind"].as_str(),
                name = desired["metadata"]["name"].as_str()
            );
            driver.run(desired, cached, version).instrument(span).await
        })
    }
}
