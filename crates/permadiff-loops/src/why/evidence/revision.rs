//! A ReplicaSet or a ControllerRevision.

use jiff::Timestamp;
use permadiff::{credential, ownership};
use serde_json::Value;

use crate::finding::ObjectId;
use crate::values::text;
use crate::why::time::{created, written};

/// The numbers that a ReplicaSet had before it was used again.
const EARLIER_NUMBERS: &str = "deployment.kubernetes.io/revision-history";
const CHANGE_CAUSE: &str = "kubernetes.io/change-cause";
const HASH_LABEL: &str = "controller-revision-hash";

/// One pod template that a workload has had.
pub(in crate::why) struct Revision {
    pub id: ObjectId,
    pub workload: ObjectId,
    /// The number of its last use. Argo Rollouts and the like keep theirs elsewhere.
    pub number: Option<i64>,
    pub earlier_numbers: Vec<i64>,
    pub created: Option<Timestamp>,
    /// The last write to anything but its status.
    pub written: Option<Timestamp>,
    pub change_cause: Option<String>,
    hash: Option<String>,
    /// As JSON, which takes a tenth of the memory. Most are never looked at.
    template: Option<String>,
}

impl Revision {
    pub(super) fn of(object: &Value) -> Option<Self> {
        let annotations = &object["metadata"]["annotations"];
        let annotated = |end: &str| {
            let mut all = annotations.as_object().into_iter().flatten();
            all.find(|(key, _)| key.ends_with(end)).and_then(|(_, value)| value.as_str())
        };
        let earlier =
            annotations[EARLIER_NUMBERS].as_str().or_else(|| annotated("/revision-history"));
        Some(Self {
            id: ObjectId::of(object)?,
            workload: super::controller(object)?,
            number: crate::revision::number(object)
                .or_else(|| annotated("/revision")?.parse().ok()),
            earlier_numbers: earlier.unwrap_or_default().split(',').flat_map(str::parse).collect(),
            created: created(object),
            written: ownership::entries(object).iter().filter_map(written).max(),
            change_cause: annotations[CHANGE_CAUSE]
                .as_str()
                .map(|it| credential::hide_in_message(it, &[])),
            hash: object["metadata"]["labels"][HASH_LABEL].as_str().map(str::to_owned),
            template: crate::revision::template(object).map(|template| template.to_string()),
        })
    }

    pub fn is_replica_set(&self) -> bool {
        self.id.kind() == "ReplicaSet"
    }

    pub fn template(&self) -> Option<Value> {
        self.template.as_ref()?.parse().ok()
    }

    /// Whether the pod was made from it. A StatefulSet labels its pods with the revision's name,
    /// and a DaemonSet with its hash.
    pub fn made(&self, pod: &Value) -> bool {
        if self.is_replica_set() {
            return permadiff::object::controller(pod).and_then(|it| text(it, "/name"))
                == Some(self.id.name());
        }
        let label = pod["metadata"]["labels"][HASH_LABEL].as_str();
        label.is_some() && [Some(self.id.name()), self.hash.as_deref()].contains(&label)
    }
}
