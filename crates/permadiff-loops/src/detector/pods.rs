//! Ties pods to their workload, and notices pods that are replaced although nothing changed.

use std::collections::VecDeque;

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::exempt::controller;
use super::write::Writer;
use crate::finding::ObjectId;
use crate::values::text;

const REMEMBERED_PODS: usize = 64;

/// Where a DaemonSet's controller names the node that a pod is for.
const TARGET_NODE: &str = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution\
                           /nodeSelectorTerms/0/matchFields/0/values/0";

/// What matters about a pod. Nothing else of it is kept.
pub(super) struct Pod {
    pub workload: ObjectId,
    /// A hash of what its replacement will have too: its name or, in a DaemonSet, its node.
    name: u64,
    uid: Option<u64>,
    revision: Option<u64>,
    /// It was evicted or preempted, or it had ended, so no operator chose to delete it.
    disrupted: bool,
}

impl Pod {
    /// Without the object, only the name of a StatefulSet's pod leads to its workload.
    pub(super) fn of(id: &ObjectId, pod: &Value) -> Option<Self> {
        let label = |key: &str| pod["metadata"]["labels"][key].as_str();
        let (kind, name) = match controller(pod) {
            Some(("ReplicaSet", name)) => {
                ("Deployment", name.strip_suffix(label("pod-template-hash")?)?.strip_suffix('-')?)
            }
            Some((kind @ ("StatefulSet" | "DaemonSet"), name)) => (kind, name),
            None if pod.is_null() || label("statefulset.kubernetes.io/pod-name").is_some() => (
                "StatefulSet",
                id.name()
                    .rsplit_once('-')
                    .filter(|(_, n)| n.parse::<u16>().is_ok_and(|n| n < 1000))?
                    .0,
            ),
            _ => return None,
        };
        let place = if kind == "DaemonSet" { text(pod, TARGET_NODE)? } else { id.name() };
        let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
        let hash = |text: &str| xxh3_64(text.as_bytes());
        Some(Self {
            workload: ObjectId::new("apps/v1", kind, id.namespace(), name),
            name: hash(place),
            uid: text(pod, "/metadata/uid").map(hash),
            revision: label("pod-template-hash").or(label("controller-revision-hash")).map(hash),
            disrupted: matches!(text(pod, "/status/phase"), Some("Failed" | "Succeeded"))
                || conditions.any(|c| c["type"] == "DisruptionTarget" && c["status"] == "True"),
        })
    }
}

/// A pod that was deleted for no reason that the workload shows.
pub(super) struct Deletion {
    name: u64,
    revision: Option<u64>,
    pub deleter: Option<Writer>,
}

/// The recent deletions and creations of one workload's pods.
#[derive(Default)]
pub(super) struct PodReplacements {
    /// A watch shows one deletion several times.
    deleted_uids: VecDeque<u64>,
    unexplained: VecDeque<Deletion>,
    /// Deletions that a scale-down still accounts for.
    expected: u64,
    newest_revision: Option<u64>,
    /// The first replacements of the round under way.
    round: Vec<u64>,
}

impl PodReplacements {
    /// The workload was scaled or given a new template, which explains deletions near it.
    pub(super) fn explain(&mut self, scaled_down_by: u64) {
        let owed = scaled_down_by.saturating_sub(self.unexplained.len() as u64);
        self.expected = self.expected.saturating_add(owed);
        self.unexplained.clear();
    }

    /// Returns whether this is a restart: a first sight of a deletion that no scale-down explains.
    pub(super) fn deleted(&mut self, pod: &Pod, deleter: Option<&Writer>) -> bool {
        if pod.uid.is_some_and(|uid| self.deleted_uids.contains(&uid))
            || deleter.is_some_and(Writer::is_kubelet)
        {
            return false;
        }
        self.deleted_uids.truncate(REMEMBERED_PODS - 1);
        pod.uid.into_iter().for_each(|uid| self.deleted_uids.push_front(uid));
        if pod.disrupted {
            return false;
        }
        if self.expected > 0 {
            self.expected -= 1;
            return false;
        }
        let outdated =
            pod.revision.zip(self.newest_revision).is_some_and(|(own, newest)| own != newest);
        if !outdated && !deleter.is_some_and(Writer::is_control_plane) {
            self.unexplained.truncate(REMEMBERED_PODS - 1);
            let deleter = deleter.cloned();
            self.unexplained.push_front(Deletion {
                name: pod.name,
                revision: pod.revision,
                deleter,
            });
        }
        true
    }

    /// Returns the unexplained deletion that this pod replaces, if both are of the same revision.
    pub(super) fn created(&mut self, pod: &Pod) -> Option<Deletion> {
        self.newest_revision = pod.revision;
        self.unexplained.retain(|gone| gone.revision.zip(pod.revision).is_none_or(|(a, b)| a == b));
        let keeps_name = pod.workload.kind() != "Deployment";
        let index =
            self.unexplained.iter().position(|gone| !keeps_name || gone.name == pod.name)?;
        self.unexplained.remove(index)
    }

    /// Whether this replacement begins a new round: the pod that went was itself a replacement.
    pub(super) fn begins_round(&mut self, gone: &Deletion, pod: &Pod) -> bool {
        if self.round.contains(&gone.name) {
            self.round.clear();
        }
        if self.round.len() < REMEMBERED_PODS {
            self.round.push(pod.name);
        }
        self.round.len() == 1
    }
}
