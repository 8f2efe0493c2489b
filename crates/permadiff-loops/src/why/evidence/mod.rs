//! Holds what was read, small and ready to be looked up.

pub(super) mod audit;
pub(super) mod event;
pub(super) mod helm;
pub(super) mod revision;

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};

use jiff::Timestamp;
use permadiff::{Comparer, object};
use serde_json::Value;

use self::audit::Audit;
use self::event::Event;
use self::helm::Releases;
use self::revision::Revision;
use super::report::Gap;
use super::rollouts::Judge;
use super::time::{When, seconds};
use crate::finding::ObjectId;
use crate::values::text;

/// How long an API server keeps Events by default, in seconds.
const EVENT_LIFETIME: i64 = 3600;

/// A list of objects that serves as evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "each is named after its objects")]
pub enum Source {
    Deployments,
    StatefulSets,
    DaemonSets,
    ReplicaSets,
    ControllerRevisions,
    Pods,
    Events,
    ConfigMaps,
    Secrets,
    HelmReleases,
    /// The objects that stand between a custom resource and its pods.
    Owners,
}

impl Source {
    /// The lists that hold a kind of workload and its revisions.
    pub fn of_workload(kind: &str) -> Option<[Self; 2]> {
        Some(match kind {
            "Deployment" => [Self::Deployments, Self::ReplicaSets],
            "StatefulSet" => [Self::StatefulSets, Self::ControllerRevisions],
            "DaemonSet" => [Self::DaemonSets, Self::ControllerRevisions],
            _ => return None,
        })
    }

    fn without_it(self) -> &'static str {
        match self {
            Self::Deployments | Self::StatefulSets | Self::DaemonSets => {
                "the writers of their rollouts and their waiting pods are unknown"
            }
            Self::ReplicaSets => "the rollouts of Deployments are missing",
            Self::ControllerRevisions => "the rollouts of StatefulSets and DaemonSets are missing",
            Self::Pods => "crashes, evictions and waiting pods are missing",
            Self::Events => "failed probes and pods that are gone are missing",
            Self::ConfigMaps | Self::Secrets => "a checksum may not be traced to one of them",
            Self::HelmReleases => "no rollout is matched with a release, or with what that changed",
            Self::Owners => "the pods that the custom resource owns through them are missing",
        }
    }
}

/// Names an object whatever its API version, which Events and owner references may spell otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(kind: &str, namespace: Option<&str>, name: &str) -> Self {
        let namespace = namespace.unwrap_or_default().to_owned();
        Self { kind: kind.to_owned(), namespace, name: name.to_owned() }
    }

    pub fn of(id: &ObjectId) -> Self {
        Self::new(id.kind(), id.namespace(), id.name())
    }
}

/// Everything that is known about the restarts since some time.
pub struct Evidence {
    pub(super) since: Timestamp,
    pub(super) now: Timestamp,
    pub(super) judge: Judge,
    /// The object that was asked about.
    pub(super) subject: Option<Value>,
    /// Workloads, and whatever else may own pods.
    pub(super) owners: BTreeMap<ObjectId, Value>,
    pub(super) revisions: Vec<Revision>,
    pub(super) pods: Vec<Value>,
    pub(super) events: HashMap<Key, Vec<Event>>,
    pub(super) configs: HashMap<Key, Value>,
    pub(super) releases: Releases,
    pub(super) audit: Audit,
    /// Why each list that is missing could not be read.
    pub(super) unread: BTreeMap<Source, String>,
}

impl Evidence {
    /// Starts with nothing. `comparer` may carry rules that make an order or a spelling meaningless.
    pub fn new(comparer: Comparer, since: Timestamp, now: Timestamp) -> Self {
        let (owners, revisions, pods, events, configs, releases, audit, unread) =
            Default::default();
        let judge = Judge::new(comparer);
        Self {
            since,
            now,
            judge,
            subject: None,
            owners,
            revisions,
            pods,
            events,
            configs,
            releases,
            audit,
            unread,
        }
    }

    /// Narrows the question to one pod, one workload, or all that one object owns.
    pub fn ask_about(&mut self, subject: Value) {
        self.subject = Some(subject);
    }

    /// Takes an object of any kind, with its `apiVersion` and `kind`. Of a Secret, the metadata will
    /// do, unless it stores a Helm release.
    pub fn add(&mut self, mut object: Value) {
        let Some(id) = ObjectId::of(&object) else { return };
        match (object::group(id.api_version()), id.kind()) {
            ("", "Pod") => {
                trim_pod(&mut object);
                self.pods.push(object);
            }
            ("", "Event") => {
                if let Some((about, event)) = Event::of(&object) {
                    self.events.entry(about).or_default().push(event);
                }
            }
            ("", "ConfigMap" | "Secret") if helm::is_release(&object) => self.releases.add(&object),
            ("", "ConfigMap" | "Secret") => drop(self.configs.insert(Key::of(&id), object)),
            ("apps", "ReplicaSet" | "ControllerRevision") if controller(&object).is_some() => {
                self.revisions.extend(Revision::of(&object));
            }
            (_, "ControllerRevision") => {}
            _ => drop(self.owners.insert(id, object)),
        }
    }

    /// Takes note of a list that could not be read, and of the reason.
    pub fn add_unread(&mut self, source: Source, reason: String) {
        self.unread.insert(source, reason);
    }

    /// Reads an audit log for one namespace, or for all. Returns whether it held any event.
    ///
    /// # Errors
    ///
    /// If the input cannot be read.
    pub fn add_audit_log(&mut self, log: impl Read, namespace: Option<&str>) -> io::Result<bool> {
        self.audit.read(log, namespace)
    }

    pub(super) fn events_of(&self, key: &Key) -> &[Event] {
        self.events.get(key).map_or(&[], Vec::as_slice)
    }

    /// Whether an Event of that time would still be here.
    pub(super) fn has_events_of(&self, time: Timestamp) -> bool {
        !self.unread.contains_key(&Source::Events) && seconds(time, self.now) < EVENT_LIFETIME
    }

    /// Whether a workload could exist without any sign of it.
    pub(super) fn may_lack_workloads(&self) -> bool {
        let is_unread = |source| self.unread.contains_key(source);
        let kinds = ["Deployment", "StatefulSet", "DaemonSet"].map(Source::of_workload);
        is_unread(&Source::Pods) && kinds.iter().flatten().any(|lists| lists.iter().all(is_unread))
    }

    pub(super) fn gaps(&self) -> Vec<Gap> {
        let unread = self.unread.iter().map(|(source, reason)| {
            let what = match source {
                Source::HelmReleases => "Helm's release history".to_owned(),
                Source::Owners => "Some owners of pods".to_owned(),
                _ => format!("{source:?}"),
            };
            let text = format!("{what} could not be read, so {}: {reason}", source.without_it());
            // A checksum that stays untraced puts its own rollout in doubt.
            let only_traces =
                matches!(source, Source::ConfigMaps | Source::Secrets | Source::HelmReleases);
            Gap { text, leaves_doubt: !only_traces }
        });
        let mut gaps: Vec<Gap> = unread.collect();
        if seconds(self.since, self.now) > EVENT_LIFETIME && !self.audit.covers(self.since) {
            gaps.push(Gap::note(format!(
                "A cluster keeps Events for an hour by default, so a pod that went between {} and \
                 an hour ago may have left no trace. An audit log (--audit-log) has it.",
                When::At(self.since)
            )));
        }
        gaps.extend(self.audit.gaps(self.since));
        gaps
    }
}

/// The object's controller, which lives in the same namespace.
pub(super) fn controller(object: &Value) -> Option<ObjectId> {
    owner(object, object::controller(object)?)
}

/// The object that one of `object`'s owner references names.
pub(super) fn owner(object: &Value, reference: &Value) -> Option<ObjectId> {
    Some(ObjectId::new(
        text(reference, "/apiVersion")?,
        text(reference, "/kind")?,
        text(object, "/metadata/namespace"),
        text(reference, "/name")?,
    ))
}

/// Drops the bulk of a pod, since a cluster may have tens of thousands.
fn trim_pod(pod: &mut Value) {
    let mut keep = |pointer: &str, is_kept: &dyn Fn(&str) -> bool| {
        let parts = match pod.pointer_mut(pointer) {
            Some(Value::Array(items)) => items.iter_mut().collect(),
            part => Vec::from_iter(part),
        };
        for fields in parts.into_iter().filter_map(Value::as_object_mut) {
            fields.retain(|key, _| is_kept(key));
        }
    };
    keep("/metadata", &|key| !matches!(key, "managedFields" | "annotations"));
    keep("/spec", &|key| !matches!(key, "volumes" | "affinity" | "tolerations"));
    for containers in ["/spec/containers", "/spec/initContainers"] {
        keep(containers, &|key| {
            matches!(key, "name" | "resources" | "restartPolicy" | "livenessProbe" | "startupProbe")
        });
    }
}
