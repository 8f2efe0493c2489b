//! Ties a pod to its workload, or to the custom resource that owns it.

use std::collections::HashMap;

use permadiff::object;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::exempt::controller;
use super::write::{Verb, Write};
use crate::finding::ObjectId;
use crate::values::text;
use crate::volatile::has_word;

const REMEMBERED_CREATES: usize = 20_000;

/// Where a DaemonSet's controller names the node that a pod is for.
const TARGET_NODE: &str = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution\
                           /nodeSelectorTerms/0/matchFields/0/values/0";

/// The reasons of a `DisruptionTarget` condition that leave the node in place.
const EVICTIONS: &[&str] =
    &["EvictionByEvictionAPI", "PreemptionByScheduler", "TerminationByKubelet"];

/// Operators note a pod's configuration in a label or an annotation with such a word in its key.
const REVISION_WORDS: &[&str] = &["hash", "checksum", "revision", "generation", "restarted"];

/// Why a pod went.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Deleted,
    Evicted,
    /// It ran to its end, or lost its node.
    Finished,
}

/// What matters about a pod. Nothing else of it is kept.
#[derive(Clone)]
pub(super) struct Pod {
    pub owner: ObjectId,
    /// A hash of what its replacement will have too: its name or, in a DaemonSet, its node.
    pub name: u64,
    pub uid: Option<u64>,
    /// A hash of its workload's revision or, under a custom resource, of its images.
    pub revision: Option<u64>,
    /// Under a custom resource, which keeps no revisions, a hash of how the pod is set up.
    pub setup: Option<u64>,
    pub ending: Ending,
}

impl Pod {
    /// Without the object, only the name of a StatefulSet's pod leads to its workload.
    fn of(id: &ObjectId, pod: &Value) -> Option<Self> {
        let label = |key: &str| pod["metadata"]["labels"][key].as_str();
        let workload = |kind, name| ObjectId::new("apps/v1", kind, id.namespace(), name);
        let custom = custom_owner(id, pod);
        let owner = match (&custom, controller(pod)) {
            (Some(owner), _) => owner.clone(),
            (_, Some(("ReplicaSet", name))) => {
                let name = name.strip_suffix(label("pod-template-hash")?)?.strip_suffix('-')?;
                workload("Deployment", name)
            }
            (_, Some((kind @ ("StatefulSet" | "DaemonSet"), name))) => workload(kind, name),
            (_, None) if pod.is_null() || label("statefulset.kubernetes.io/pod-name").is_some() => {
                let (name, ordinal) = id.name().rsplit_once('-')?;
                ordinal.parse::<u16>().ok().filter(|ordinal| *ordinal < 1000)?;
                workload("StatefulSet", name)
            }
            _ => return None,
        };
        let is_daemon = custom.is_none() && owner.kind() == "DaemonSet";
        let revision = label("pod-template-hash").or(label("controller-revision-hash"));
        Some(Self {
            owner,
            name: hash(if is_daemon { text(pod, TARGET_NODE)? } else { id.name() }),
            uid: text(pod, "/metadata/uid").map(hash),
            revision: if custom.is_some() { Some(images(pod)) } else { revision.map(hash) },
            setup: custom.map(|_| setup(pod)),
            ending: ending(pod),
        })
    }
}

/// The pods that an audit log has shown being created. An eviction holds only its pod's name.
#[derive(Default)]
pub(super) struct KnownPods(HashMap<ObjectId, Pod>);

impl KnownPods {
    /// The pod that this write creates, deletes or evicts.
    pub(super) fn pod_of(&mut self, write: &Write) -> Option<Pod> {
        let object = write.object.as_ref().filter(|_| write.verb != Verb::Evict);
        let known = self.0.remove(&write.id).filter(|_| object.is_none());
        let mut pod = known.or_else(|| Pod::of(&write.id, object.unwrap_or(&Value::Null)))?;
        if write.verb == Verb::Evict {
            pod.ending = Ending::Evicted;
        } else if write.verb == Verb::Create && write.request.is_some() && object.is_some() {
            if self.0.len() == REMEMBERED_CREATES {
                self.0.clear();
            }
            self.0.insert(write.id.clone(), pod.clone());
        }
        Some(pod)
    }
}

/// The kubelet leaves the pod that it evicts in place, as a failed one.
pub(super) fn is_evicted_by_kubelet(pod: &Value) -> bool {
    text(pod, "/status/reason") == Some("Evicted")
}

fn custom_owner(id: &ObjectId, pod: &Value) -> Option<ObjectId> {
    let owner = object::controller(pod)?;
    let (api_version, kind) = (text(owner, "/apiVersion")?, text(owner, "/kind")?);
    let is_custom = permadiff::is_namespaced(api_version, kind).is_none();
    is_custom.then_some(ObjectId::new(api_version, kind, id.namespace(), text(owner, "/name")?))
}

fn ending(pod: &Value) -> Ending {
    let disruption = items(&pod["status"]["conditions"])
        .find(|condition| condition["type"] == "DisruptionTarget" && condition["status"] == "True");
    let reason = disruption.and_then(|condition| text(condition, "/reason"));
    match text(pod, "/status/phase") {
        _ if is_evicted_by_kubelet(pod) => Ending::Evicted,
        _ if reason.is_some_and(|reason| EVICTIONS.contains(&reason)) => Ending::Evicted,
        _ if disruption.is_some() => Ending::Finished,
        Some("Failed" | "Succeeded") => Ending::Finished,
        _ => Ending::Deleted,
    }
}

fn images(pod: &Value) -> u64 {
    hash_in_any_order(containers(pod).map(|container| container["image"].to_string()))
}

/// Volumes and their mounts are left out, since admission gives each pod one with a random name.
fn setup(pod: &Value) -> u64 {
    let settings = containers(pod).flat_map(|container| {
        let whole = ["command", "args", "resources", "envFrom"].map(|field| &container[field]);
        whole.into_iter().chain(items(&container["env"]))
    });
    let maps = ["labels", "annotations"].map(|map| pod["metadata"][map].as_object());
    let notes = maps.into_iter().flatten().flatten();
    let notes = notes.filter(|(key, _)| has_word(key, REVISION_WORDS)).map(|(_, value)| value);
    hash_in_any_order(settings.chain(notes).map(Value::to_string))
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    items(&pod["spec"]["initContainers"]).chain(items(&pod["spec"]["containers"]))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn hash(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}

fn hash_in_any_order(texts: impl Iterator<Item = String>) -> u64 {
    texts.map(|text| hash(&text)).fold(0, u64::wrapping_add)
}
