//! The entry point, and what it keeps between calls.

use std::fmt;
use std::num::NonZero;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kube::Client;
use lru::LruCache;
use permadiff::sync::Memory;
use permadiff::{Comparer, Report};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::kinds::{Freshness, KindInfo, Kinds};
use crate::steady::SteadySyncs;
use crate::target::{Kind, Target, api_path};
use crate::transport::Transport;
use crate::{Error, SyncCall};

/// Nobody says when an object is deleted, so memories age out. Losing one never causes a write.
const REMEMBERED_OBJECTS: NonZero<usize> = NonZero::new(20_000).unwrap();

/// By object, and by the field manager that a call names.
type Memories = LruCache<(Target, Option<String>), Memory>;

/// Brings objects of any kind in line with what you want them to be.
///
/// Make one for the life of your operator. It caches API discovery, CRD schemas, and what admission
/// does to objects that it cannot note this on. Clones are cheap and share those caches.
#[derive(Clone)]
pub struct Syncer {
    pub(crate) transport: Transport,
    pub(crate) kinds: Arc<Kinds>,
    memories: Arc<Mutex<Memories>>,
    steady_syncs: Arc<Mutex<SteadySyncs>>,
}

impl Syncer {
    /// A syncer that writes as `field_manager`.
    ///
    /// When moving an operator to permadiff, keep the name that it has in `managedFields`: what that
    /// manager once set, and the operator no longer sets, is removed.
    pub fn new(client: Client, field_manager: impl Into<String>) -> Self {
        Self::with_comparer(client, Comparer::new().field_manager(field_manager))
    }

    /// A syncer with the field manager, rules, profiles and CRDs of `comparer`.
    ///
    /// ```no_run
    /// use permadiff_kube::Syncer;
    /// use permadiff_kube::permadiff::{Comparer, Rules};
    ///
    /// # fn build(client: kube::Client, text: &str) -> Result<Syncer, Box<dyn std::error::Error>> {
    /// let rules = Rules::parse(text, "rules.yaml")?;
    /// let syncer = Syncer::with_comparer(client, Comparer::new().field_manager("my-operator").rules(rules));
    /// # Ok(syncer)
    /// # }
    /// ```
    pub fn with_comparer(client: Client, comparer: Comparer) -> Self {
        Self {
            transport: Transport::new(client),
            kinds: Arc::new(Kinds::new(comparer)),
            memories: Arc::new(Mutex::new(LruCache::new(REMEMBERED_OBJECTS))),
            steady_syncs: Arc::new(Mutex::new(SteadySyncs::new())),
        }
    }

    /// How long to wait for each answer. The default is 75 seconds.
    #[must_use]
    pub fn request_timeout(mut self, timeout: Duration) -> Self {
        self.transport.timeout = timeout;
        self
    }

    /// Creates `desired` if it is missing, else makes the smallest write that converges, or none.
    ///
    /// `desired` is a k8s-openapi type, a derived custom resource, a `DynamicObject` or a JSON value.
    /// Without a namespace, it goes to the client's default one. Set options on the result, and await it.
    pub fn sync<K: Serialize + DeserializeOwned>(&self, desired: &K) -> SyncCall<'_, K> {
        SyncCall::new(
            self,
            serde_json::to_vec(desired).map_err(|error| not_json("desired", &error)),
        )
    }

    /// A checksum of a ConfigMap's files under this syncer's rules, for an annotation of the pods
    /// that must restart when they change. See [`Comparer::checksum`].
    ///
    /// # Errors
    ///
    /// If the object is not a valid ConfigMap.
    pub fn checksum(&self, config_map: &impl Serialize) -> Result<String, Error> {
        Ok(self.kinds.comparer.checksum(config_map)?)
    }

    /// Reads the live counterpart of `desired`, to compare the two. It needs only the right to get it.
    ///
    /// # Errors
    ///
    /// If `desired` has no name, the cluster does not serve its kind, or the read fails.
    /// A missing object is no error.
    pub async fn fetch(&self, desired: &impl Serialize) -> Result<Fetched, Error> {
        let mut desired = to_json(desired, "desired")?;
        let (target, info) = self.locate(&mut desired).await?;
        let path = api_path(
            &target.kind.api_version,
            target.namespace.as_deref(),
            [&*info.plural, &target.name],
        );
        let live = self.transport.read(&path).await?.unwrap_or_default();
        Ok(Fetched { desired, live, info })
    }

    /// Finds where `desired` belongs in the API, and settles its namespace.
    pub(crate) async fn locate(
        &self,
        desired: &mut Value,
    ) -> Result<(Target, Arc<KindInfo>), Error> {
        let kind = Kind::of(desired)?;
        let info = self.kinds.get(&self.transport, &kind, Freshness::Current).await?;
        Ok((self.settle(kind, desired, info.namespaced)?, info))
    }

    /// Like `locate`, but with no request for a built-in kind or one that was ever looked up.
    pub(crate) async fn locate_quietly(
        &self,
        desired: &mut Value,
    ) -> Result<(Target, Comparer), Error> {
        let kind = Kind::of(desired)?;
        let (namespaced, comparer) = match permadiff::is_namespaced(&kind.api_version, &kind.name) {
            Some(namespaced) => (namespaced, self.kinds.comparer.clone()),
            None => {
                let info = self.kinds.get(&self.transport, &kind, Freshness::Any).await?;
                (info.namespaced, info.comparer.clone())
            }
        };
        Ok((self.settle(kind, desired, namespaced)?, comparer))
    }

    fn settle(&self, kind: Kind, desired: &mut Value, namespaced: bool) -> Result<Target, Error> {
        Target::settle(kind, desired, namespaced.then(|| self.transport.client.default_namespace()))
    }

    pub(crate) fn memories(&self) -> MutexGuard<'_, Memories> {
        self.memories.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn steady_syncs(&self) -> MutexGuard<'_, SteadySyncs> {
        self.steady_syncs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Syncer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Syncer").finish_non_exhaustive()
    }
}

/// A desired object and its live counterpart, from [`Syncer::fetch`].
pub struct Fetched {
    desired: Value,
    live: Value,
    info: Arc<KindInfo>,
}

impl Fetched {
    /// The desired object, with its namespace settled.
    pub fn desired(&self) -> &Value {
        &self.desired
    }

    /// The live object, or null if there is none.
    pub fn live(&self) -> &Value {
        &self.live
    }

    /// The syncer's comparer, with this kind's CRD if it could be read.
    pub fn comparer(&self) -> &Comparer {
        &self.info.comparer
    }

    /// Compares the two, without asking admission.
    ///
    /// # Errors
    ///
    /// If the desired object is malformed, or carries rules that are.
    pub fn compare(&self) -> Result<Report, Error> {
        Ok(self.comparer().compare_values(&self.desired, &self.live)?)
    }
}

pub(crate) fn to_json(object: &impl Serialize, side: &str) -> Result<Value, Error> {
    serde_json::to_value(object).map_err(|error| not_json(side, &error))
}

pub(crate) fn from_json(text: &[u8], side: &str) -> Result<Value, Error> {
    serde_json::from_slice(text).map_err(|error| not_json(side, &error))
}

fn not_json(side: &str, error: &serde_json::Error) -> Error {
    Error::input(format!("the {side} object is not JSON: {error}"))
}
