//! Sorts the evidence into workloads, and picks those that were asked about.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use permadiff::object;
use serde_json::Value;

use super::evidence::event::Event;
use super::evidence::revision::Revision;
use super::evidence::{Evidence, Key, Source, controller, owner};
use crate::finding::ObjectId;
use crate::values::text;

/// No real chain of owners is longer, and a circular one must end.
const MOST_OWNERS: usize = 8;

/// A workload, or any other direct owner of pods, or a pod that has no owner.
pub(super) struct Workload<'a> {
    pub evidence: &'a Evidence,
    pub id: ObjectId,
    /// Null if it was not read.
    pub object: &'a Value,
    /// By rising number.
    pub revisions: Vec<&'a Revision>,
    pub pods: Vec<&'a Value>,
    /// The names of its pods, also of those that are gone.
    pub pod_names: BTreeSet<&'a str>,
    /// The one pod that was asked about.
    pub only_pod: Option<&'a str>,
}

impl<'a> Workload<'a> {
    /// The key of an object in the same namespace.
    pub fn key(&self, kind: &str, name: &str) -> Key {
        Key::new(kind, self.id.namespace(), name)
    }

    pub fn pod(&self, name: &str) -> Option<&'a Value> {
        self.pods.iter().copied().find(|pod| name_of(pod) == name)
    }

    /// Its own Events and those of its ReplicaSets.
    pub fn events(&self) -> impl Iterator<Item = &'a Event> {
        let sets = self.revisions.iter().filter(|it| it.is_replica_set()).map(|it| &it.id);
        sets.chain([&self.id]).flat_map(|id| self.evidence.events_of(&Key::of(id)))
    }

    /// The list that has its revisions, if that could not be read.
    pub fn unread_revisions(&self) -> Option<Source> {
        let [_, revisions] =
            Source::of_workload(self.id.kind()).filter(|_| self.id.is_workload())?;
        self.evidence.unread.contains_key(&revisions).then_some(revisions)
    }
}

pub(super) fn name_of(object: &Value) -> &str {
    text(object, "/metadata/name").unwrap_or_default()
}

impl Evidence {
    /// The API versions and kinds of owners that were not read, but may lead to the subject.
    pub fn missing_owners(&self) -> BTreeSet<(String, String)> {
        let named = self.pods.iter().chain(self.owners.values()).flat_map(owners_of);
        let named = named.chain(self.revisions.iter().map(|revision| revision.workload.clone()));
        let missing = named.filter(|id| {
            !self.owners.contains_key(id)
                && !matches!(object::group(id.api_version()), "" | "apps")
                && !self.is_subject(id)
        });
        missing.map(|id| (id.api_version, id.kind)).collect()
    }

    pub(super) fn workloads(&self) -> Vec<Workload<'_>> {
        let mut sorter =
            Sorter { evidence: self, workloads: BTreeMap::new(), makers: HashMap::new() };
        for id in self.owners.keys().filter(|id| id.is_workload()) {
            sorter.workload(id);
        }
        for revision in &self.revisions {
            sorter.workload(&revision.workload).revisions.push(revision);
            if revision.is_replica_set() {
                sorter.makers.insert(Key::of(&revision.id), revision.workload.clone());
            }
        }
        self.pods.iter().for_each(|pod| sorter.add_pod(pod));
        sorter.add_gone_pods();

        let mut workloads: Vec<_> = sorter.workloads.into_values().collect();
        for workload in &mut workloads {
            workload.revisions.sort_by_key(|revision| (revision.number, revision.created));
        }
        let Some(subject) = &self.subject else { return workloads };
        if subject["apiVersion"] == "v1" && subject["kind"] == "Pod" {
            workloads.retain(|workload| workload.pod_names.contains(name_of(subject)));
            workloads.iter_mut().for_each(|workload| workload.only_pod = Some(name_of(subject)));
        } else {
            workloads.retain(|workload| {
                let mut parts = workload.pods.iter().flat_map(|pod| owners_of(pod));
                self.belongs_to_subject(&workload.id, MOST_OWNERS)
                    || parts.any(|id| self.belongs_to_subject(&id, MOST_OWNERS))
                    || workload.revisions.iter().any(|revision| self.is_subject(&revision.id))
            });
        }
        workloads
    }

    fn is_subject(&self, id: &ObjectId) -> bool {
        self.subject.as_ref().is_some_and(|subject| {
            let group = object::group(text(subject, "/apiVersion").unwrap_or_default());
            (name_of(subject), group) == (id.name(), object::group(id.api_version()))
                && subject["kind"] == id.kind()
        })
    }

    fn belongs_to_subject(&self, id: &ObjectId, depth: usize) -> bool {
        let mut owners = self.owners.get(id).filter(|_| depth > 0).into_iter().flat_map(owners_of);
        self.is_subject(id) || owners.any(|owner| self.belongs_to_subject(&owner, depth - 1))
    }
}

/// Some operators own what they make without marking themselves as its controller.
fn owners_of(object: &Value) -> impl Iterator<Item = ObjectId> {
    let references = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    references.filter_map(|reference| owner(object, reference))
}

struct Sorter<'a> {
    evidence: &'a Evidence,
    workloads: BTreeMap<ObjectId, Workload<'a>>,
    /// The workload behind each object that creates pods.
    makers: HashMap<Key, ObjectId>,
}

impl<'a> Sorter<'a> {
    fn workload(&mut self, id: &ObjectId) -> &mut Workload<'a> {
        let evidence = self.evidence;
        self.workloads.entry(id.clone()).or_insert_with(|| {
            self.makers.insert(Key::of(id), id.clone());
            let subject = evidence.subject.as_ref().filter(|_| evidence.is_subject(id));
            let object = evidence.owners.get(id).or(subject).unwrap_or(&Value::Null);
            let (revisions, pods, pod_names) = Default::default();
            Workload {
                evidence,
                id: id.clone(),
                object,
                revisions,
                pods,
                pod_names,
                only_pod: None,
            }
        })
    }

    fn add_pod(&mut self, pod: &'a Value) {
        // A static pod names its node as its owner.
        let maker =
            controller(pod).or_else(|| owners_of(pod).next()).filter(|it| it.kind() != "Node");
        let Some(maker) = maker.or_else(|| ObjectId::of(pod)) else { return };
        let is_revision = maker.kind() == "ReplicaSet";
        let known = self.makers.get(&Key::of(&maker)).filter(|_| is_revision).cloned();
        let id = known.or_else(|| self.deployment_of(&maker, pod)).unwrap_or(maker);
        let workload = self.workload(&id);
        workload.pods.push(pod);
        workload.pod_names.insert(name_of(pod));
    }

    /// Without the ReplicaSets, a pod's Deployment still shows in the name of its ReplicaSet.
    fn deployment_of(&self, maker: &ObjectId, pod: &Value) -> Option<ObjectId> {
        let hash = text(pod, "/metadata/labels/pod-template-hash")?;
        let name = maker.name().strip_suffix(hash)?.strip_suffix('-')?;
        (maker.kind() == "ReplicaSet" && self.evidence.unread.contains_key(&Source::ReplicaSets))
            .then(|| ObjectId::new("apps/v1", "Deployment", maker.namespace(), name))
    }

    /// Finds the workloads of the pods that only Events or the audit log still name.
    fn add_gone_pods(&mut self) {
        let evidence = self.evidence;
        let mut placed = BTreeSet::new();
        for workload in self.workloads.values_mut() {
            let created: Vec<&str> = workload.events().filter_map(Event::pod).collect();
            workload.pod_names.extend(created);
            let namespace = workload.id.namespace().unwrap_or_default();
            placed.extend(workload.pod_names.iter().map(|name| (namespace.to_owned(), *name)));
        }
        let named = evidence.events.keys().chain(evidence.audit.writes.keys());
        for pod in named.filter(|key| key.kind == "Pod") {
            if placed.insert((pod.namespace.clone(), &pod.name))
                && let Some(id) = self.workload_of_gone(pod)
            {
                self.workload(&id).pod_names.insert(&pod.name);
            }
        }
    }

    fn workload_of_gone(&self, pod: &Key) -> Option<ObjectId> {
        let audited =
            self.evidence.audit.of(pod).iter().find_map(|write| controller(&write.object()?));
        if let Some(maker) = audited {
            let is_custom = !matches!(object::group(maker.api_version()), "" | "apps" | "batch");
            return self.makers.get(&Key::of(&maker)).cloned().or(is_custom.then_some(maker));
        }
        // A controller names a pod after itself, with an ordinal or five random characters.
        let (stem, suffix) = pod.name.rsplit_once('-').unwrap_or_default();
        let kinds: &[&str] = match (suffix.parse::<u16>().is_ok(), suffix.len() == 5) {
            (_, true) => &["ReplicaSet", "DaemonSet"],
            (true, _) => &["StatefulSet"],
            _ => &[],
        };
        let maker = kinds
            .iter()
            .find_map(|kind| self.makers.get(&Key::new(kind, Some(&pod.namespace), stem)));
        // Otherwise it stands alone, but only if something other than its end befell it.
        let was_disrupted = self.evidence.events_of(pod).iter().any(super::pods::is_disruption);
        let alone = || ObjectId::new("v1", "Pod", Some(&pod.namespace), &pod.name);
        maker.cloned().or_else(|| was_disrupted.then(alone))
    }
}
