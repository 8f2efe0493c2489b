//! Finds loops in a stream of writes.
//!
//! Each object has a [`History`]: its last version, and the recent values and writers of each field
//! that changed lately. Fields are judged one by one, so other changes to the object do not hide a
//! loop.

mod activity;
mod admission;
mod edits;
pub(crate) mod exempt;
mod field;
mod history;
mod ownership;
pub(crate) mod pace;
mod pods;
mod repeat;
mod replacements;
mod revisions;
mod snapshot;
mod tally;
mod write;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use permadiff::{Comparer, object};
use serde_json::Value;

use self::history::{History, RECREATE_WITHIN};
use self::pods::{Ending, KnownPods};
use self::revisions::Revisions;
use self::snapshot::Stripper;
pub use self::write::Writer;
pub(crate) use self::write::{Request, Verb, Write};
use crate::differ::Differ;
use crate::finding::{Finding, ObjectId, Source, elapsed, timestamp};
use crate::values::text;

struct Settings {
    differ: Differ,
    stripper: Stripper,
    threshold: u32,
    window: Duration,
    memory_limit: usize,
}

/// Follows objects from version to version and reports those that loop.
pub struct Detector {
    settings: Settings,
    objects: BTreeMap<ObjectId, History>,
    known_pods: KnownPods,
    revisions: Revisions,
    size: usize,
    forgotten: u64,
}

impl Default for Detector {
    fn default() -> Self {
        Self::new()
    }
}

impl Detector {
    /// A detector for which two returns to an earlier state make a loop.
    pub fn new() -> Self {
        let settings = Settings {
            differ: Differ::new(Comparer::new()),
            stripper: Stripper::default(),
            threshold: 2,
            window: Duration::from_secs(12 * 3600),
            memory_limit: 64 << 20,
        };
        Self {
            settings,
            objects: BTreeMap::new(),
            known_pods: KnownPods::default(),
            revisions: Revisions::default(),
            size: 0,
            forgotten: 0,
        }
    }

    /// Compares with these CRDs and rules. What a rule ignores makes no loop.
    #[must_use]
    pub fn comparer(mut self, comparer: Comparer) -> Self {
        self.settings.differ = Differ::new(comparer);
        self
    }

    /// Sets how many returns to an earlier state make a loop. What may be ordinary work, such as
    /// a person's edits, takes several times as many, at a quick or steady pace.
    #[must_use]
    pub fn threshold(mut self, returns: u32) -> Self {
        self.settings.threshold = returns.max(1);
        self
    }

    /// Sets the longest pause between two writes of one loop. The default is 12 hours.
    #[must_use]
    pub fn window(mut self, window: Duration) -> Self {
        self.settings.window = window;
        self
    }

    /// Sets the bytes kept for all objects, past which the quietest are forgotten. The default is
    /// 64 MiB.
    #[must_use]
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.settings.memory_limit = bytes;
        self
    }

    /// Whether loops are looked for in this kind. Leases, Events and the like change by design.
    pub fn follows(api_version: &str, kind: &str) -> bool {
        !exempt::changes_by_design(api_version, kind)
    }

    /// Takes an object as a list or a watch event gives it. Returns a finding if it is a new one.
    ///
    /// Pass pods only from watch events: a listed pod would count as just created.
    pub fn stored(&mut self, object: Value, at: SystemTime) -> Option<Finding> {
        let (id, at) = (ObjectId::of(&object)?, timestamp(at));
        let verb = match id.kind() {
            "Pod" if text(&object, "/metadata/deletionTimestamp").is_some() => Verb::Delete,
            "Pod" if pods::is_evicted_by_kubelet(&object) => Verb::Delete,
            // Nothing has written to a pod's status yet when it is created.
            "Pod" if object["status"].get("conditions").is_none() => Verb::Create,
            _ => Verb::Update,
        };
        self.record(Write { at, id, verb, object: Some(object), request: None })
    }

    /// Takes the last version of an object that was deleted. Returns a finding if it is a new one.
    pub fn deleted(&mut self, object: Value, at: SystemTime) -> Option<Finding> {
        let (id, at) = (ObjectId::of(&object)?, timestamp(at));
        self.record(Write { at, id, verb: Verb::Delete, object: Some(object), request: None })
    }

    /// Says that a list of this kind, which began at `began`, is complete. Objects that were not in
    /// it count as deleted.
    pub fn listed(&mut self, api_version: &str, kind: &str, began: SystemTime) {
        let began = timestamp(began);
        for (id, history) in &mut self.objects {
            let is_listed = id.kind() == kind && id.api_version() == api_version;
            if is_listed && history.seen < began && history.deleted.is_none() {
                history.mark_deleted(began, None);
            }
        }
    }

    /// Takes the next ReplicaSet or ControllerRevision of a list, in the server's order, to look
    /// for traces of a loop in the workloads already [stored](Self::stored).
    pub fn revision(&mut self, object: &Value, now: SystemTime) {
        let mut revisions = std::mem::take(&mut self.revisions);
        revisions.add(self, object, timestamp(now));
        self.revisions = revisions;
    }

    /// Ends a list of [revisions](Self::revision), and returns the suspects that it showed.
    pub fn take_suspects(&mut self, now: SystemTime) -> Vec<Finding> {
        std::mem::take(&mut self.revisions).finish(self, timestamp(now))
    }

    /// Drops deleted objects that did not come back, and findings that ended a window ago.
    pub fn expire(&mut self, now: SystemTime) {
        let (now, window) = (timestamp(now), self.settings.window);
        self.objects.retain(|_, history| {
            history.finding.take_if(|finding| {
                finding.last_seen.is_none_or(|last| elapsed(last, now) > window)
            });
            let is_gone = history
                .deleted
                .as_ref()
                .is_some_and(|deleted| elapsed(deleted.at, now) > RECREATE_WITHIN);
            history.finding.is_some() || !(is_gone || history.is_stale(window, now))
        });
        self.size = self.objects.values().map(History::size).sum();
    }

    /// One finding for each object that looped, by namespace and name.
    pub fn findings(&self) -> Vec<Finding> {
        self.objects.values().filter_map(|history| history.finding.as_deref().cloned()).collect()
    }

    /// How many objects that exist are being followed.
    pub fn followed(&self) -> usize {
        self.objects.values().filter(|history| history.deleted.is_none()).count()
    }

    /// How many objects were dropped to stay within the memory limit.
    pub fn forgotten(&self) -> u64 {
        self.forgotten
    }

    /// The threshold and the window.
    pub(crate) fn limits(&self) -> (u32, Duration) {
        (self.settings.threshold, self.settings.window)
    }

    pub(crate) fn differ(&self) -> &Differ {
        &self.settings.differ
    }

    pub(crate) fn record(&mut self, write: Write) -> Option<Finding> {
        let (at, object) = (write.at, write.object.as_ref().unwrap_or(&Value::Null));
        if !Self::follows(write.id.api_version(), write.id.kind())
            || exempt::follows_workload(&write.id, object)
        {
            return None;
        }
        // The control plane updates each pod that it orphans or adopts.
        let is_audited_client =
            write.request.as_ref().is_some_and(|request| !request.writer.is_control_plane());
        let pod = match (write.id.api_version(), write.id.kind(), write.verb) {
            ("v1", "Pod", Verb::Create | Verb::Delete | Verb::Evict) => {
                Some(self.known_pods.pod_of(&write)?)
            }
            ("v1", "Pod", Verb::Update) if is_audited_client => None,
            ("v1", "Pod", _) => return None,
            _ => None,
        };
        let id = pod.as_ref().map_or(&write.id, |pod| self.known_as(&pod.owner)).clone();
        let source = match (&write.request, &write.object) {
            (None, _) => Source::Watch,
            (Some(_), Some(_)) => Source::AuditedObjects,
            (Some(_), None) => Source::Log,
        };
        if !self.objects.contains_key(&id) {
            // An audit log may show pods being deleted and never their workload. A watch has listed
            // every workload in its scope, so it passes over the pods of any other. It may lack the
            // right to list a custom resource.
            let begins_history = match &pod {
                Some(pod) => {
                    (write.request.is_some() || !id.is_workload())
                        && write.verb != Verb::Create
                        && pod.ending != Ending::Finished
                }
                None => matches!(write.verb, Verb::Create | Verb::Update),
            };
            if !begins_history {
                return None;
            }
            self.size += self.objects.entry(id.clone()).or_default().size();
        }
        let history = self.objects.get_mut(&id)?;
        self.size -= history.size();
        match pod {
            Some(pod) => history.record_pod(&pod, &write, &self.settings),
            None => history.record(write, &self.settings),
        }
        self.size += history.size();
        let news = history.diagnose(&id, at, self.settings.threshold, source).cloned();
        if self.size > self.settings.memory_limit {
            self.forget_quietest(at);
        }
        news
    }

    /// An owner reference may give another version of its kind, and does not say whether the
    /// owner has a namespace.
    fn known_as<'a>(&'a self, owner: &'a ObjectId) -> &'a ObjectId {
        let known = [owner.namespace(), None].into_iter().find_map(|namespace| {
            let first = ObjectId::new("", owner.kind(), namespace, owner.name());
            let ids = self.objects.range(first..).map(|(id, _)| id);
            ids.take_while(|id| {
                (id.namespace(), id.name(), id.kind()) == (namespace, owner.name(), owner.kind())
            })
            .find(|id| object::group(id.api_version()) == object::group(owner.api_version()))
        });
        known.unwrap_or(owner)
    }

    /// Frees a quarter of the limit at once, so that the sort is rare.
    fn forget_quietest(&mut self, now: Timestamp) {
        let window = self.settings.window;
        let rank = |history: &History| {
            (history.finding.is_some(), history.may_be_looping(window, now), history.seen)
        };
        let mut ranked: Vec<_> =
            self.objects.values().map(|history| (rank(history), history.size())).collect();
        ranked.sort_unstable();
        let target = self.settings.memory_limit / 4 * 3;
        let mut left = self.size;
        let cutoff = ranked.into_iter().find(|(_, size)| {
            left -= size;
            left <= target
        });
        let Some((cutoff, _)) = cutoff else { return };
        self.objects.retain(|_, history| {
            let keep = rank(history) > cutoff || (rank(history) == cutoff && self.size <= target);
            if !keep {
                self.size -= history.size();
                self.forgotten += u64::from(history.deleted.is_none());
            }
            keep
        });
    }
}
