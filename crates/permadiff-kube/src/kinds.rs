//! API discovery. What the cluster says about each kind is its resource and, for a custom one, its schema.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource};
use permadiff::sync::FailureKind;
use permadiff::{Comparer, object};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::target::{Kind, api_path};
use crate::transport::Transport;
use crate::{Error, Syncer};

/// How long a custom kind's description is trusted before a write.
const LIFETIME: Duration = Duration::from_secs(300);
/// How long a CRD that was just written may take to be served.
const ESTABLISHING: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(100);

const CRD_API: &str = "apiextensions.k8s.io/v1";

pub(crate) struct KindInfo {
    pub plural: String,
    pub namespaced: bool,
    /// The caller's comparer, with this kind's CRD if there is one to be read.
    pub comparer: Comparer,
    /// Built-in kinds never expire.
    expires: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Freshness {
    /// Whatever is cached will do, so that a quiet operator makes no request.
    Any,
    Current,
}

/// Locked across a lookup, so that concurrent calls for one kind share it.
type Slot = Arc<tokio::sync::Mutex<Option<Arc<KindInfo>>>>;

pub(crate) struct Kinds {
    pub comparer: Comparer,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    slots: HashMap<Kind, Slot>,
    /// By group and kind, until when to wait for it to be served.
    awaited: HashMap<(String, String), Instant>,
}

impl Kinds {
    pub fn new(comparer: Comparer) -> Self {
        Self { comparer, state: Mutex::default() }
    }

    pub async fn get(
        &self,
        transport: &Transport,
        kind: &Kind,
        freshness: Freshness,
    ) -> Result<Arc<KindInfo>, Error> {
        let slot = Arc::clone(self.state().slots.entry(kind.clone()).or_default());
        let mut slot = slot.lock().await;
        let usable = |info: &&Arc<KindInfo>| {
            freshness == Freshness::Any
                || info.expires.is_none_or(|expires| Instant::now() < expires)
        };
        if let Some(info) = slot.as_ref().filter(usable) {
            return Ok(Arc::clone(info));
        }
        let info = Arc::new(self.look_up(transport, kind).await?);
        Ok(Arc::clone(slot.insert(info)))
    }

    /// Takes note of a write. If it was a CRD's, that kind is looked up afresh, and waited for.
    pub fn notice_write(&self, object: &Value) {
        let spec = &object["spec"];
        if object["apiVersion"] == CRD_API
            && let (Some(group), Some(name)) =
                (spec["group"].as_str(), spec["names"]["kind"].as_str())
        {
            let mut state = self.state();
            state.slots.retain(|kind, _| kind.group() != group || kind.name != name);
            state
                .awaited
                .insert((group.to_owned(), name.to_owned()), Instant::now() + ESTABLISHING);
        }
    }

    async fn look_up(&self, transport: &Transport, kind: &Kind) -> Result<KindInfo, Error> {
        let patience =
            self.state().awaited.get(&(kind.group().to_owned(), kind.name.clone())).copied();
        let (plural, namespaced) = loop {
            let served = discover(transport, &kind.api_version).await?;
            match served.into_iter().find(|resource| resource.kind == kind.name) {
                Some(resource) => break (resource.name, resource.namespaced),
                None if patience.is_some_and(|until| Instant::now() < until) => {
                    tokio::time::sleep(POLL).await
                }
                None => return Err(Error::unknown_kind(&kind.api_version, &kind.name)),
            }
        };
        let mut info =
            KindInfo { plural, namespaced, comparer: self.comparer.clone(), expires: None };
        if permadiff::is_namespaced(&kind.api_version, &kind.name).is_none() {
            info.expires = Some(Instant::now() + LIFETIME);
            let name = format!("{}.{}", info.plural, kind.group());
            if let Some(crd) = read_crd(transport, &name).await? {
                match self.comparer.clone().crd(&crd) {
                    Ok(comparer) => info.comparer = comparer,
                    Err(error) => {
                        tracing::warn!(crd = name, %error, "comparing without the CRD's schema")
                    }
                }
            }
        }
        Ok(info)
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Syncer {
    /// Every resource that the cluster serves, as `kubectl api-resources` finds them. Each has its
    /// `group` and `version` set, and a group's preferred version comes first. A group whose server
    /// is down is passed over.
    ///
    /// # Errors
    ///
    /// If the list of groups or the core group cannot be read.
    pub async fn api_resources(&self) -> Result<Vec<APIResource>, Error> {
        let list = self.transport.read("/apis").await?.unwrap_or_default();
        let groups = APIGroupList::deserialize(list).unwrap_or_default().groups;
        let versions = groups.iter().flat_map(|group| {
            let preferred = group.preferred_version.as_ref();
            preferred
                .into_iter()
                .chain(group.versions.iter().filter(move |v| Some(*v) != preferred))
        });
        let lookups = versions.map(|version| discover(&self.transport, &version.group_version));
        let mut resources = discover(&self.transport, "v1").await?;
        resources.extend(join_all(lookups).await.into_iter().flatten().flatten());
        Ok(resources)
    }

    /// The name of a kind in URLs, such as `ingresses`.
    ///
    /// # Errors
    ///
    /// If the cluster does not serve the kind, or cannot be asked.
    pub async fn plural(&self, api_version: &str, kind: &str) -> Result<String, Error> {
        let kind = Kind::of(&json!({"apiVersion": api_version, "kind": kind}))?;
        Ok(self.kinds.get(&self.transport, &kind, Freshness::Any).await?.plural.clone())
    }
}

/// The resources of one group version, without subresources. Every authenticated user may ask.
async fn discover(transport: &Transport, api_version: &str) -> Result<Vec<APIResource>, Error> {
    let list = transport.read(&api_path(api_version, None, [])).await?.unwrap_or_default();
    let (group, version) = (object::group(api_version), object::version(api_version));
    let listed = list["resources"].as_array().into_iter().flatten();
    let resources = listed.filter_map(|resource| APIResource::deserialize(resource).ok());
    Ok(resources
        .filter(|resource| !resource.name.contains('/'))
        .map(|it| APIResource { group: Some(group.into()), version: Some(version.into()), ..it })
        .collect())
}

/// `None` for an aggregated API, which has no CRD, and without the right to read it.
async fn read_crd(transport: &Transport, name: &str) -> Result<Option<Value>, Error> {
    match transport.read(&api_path(CRD_API, None, ["customresourcedefinitions", name])).await {
        Err(error) if error.kind() == FailureKind::Forbidden => {
            tracing::info!(crd = name, "no right to get the CRD; comparing without its schema");
            Ok(None)
        }
        other => other,
    }
}
