//! Writes that change no field, and whether they make a loop.

use std::time::Duration;

use jiff::Timestamp;

use super::pace::Nature;
use super::tally::Tally;
use crate::finding::{Cause, Difference};

/// Pods take a while to start, so a loop that deletes them is slower than one that only writes.
const PODS_DELETED_WITHIN: Duration = Duration::from_secs(600);

/// A kind of write that changes no field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NeedlessWrite {
    StoredNothing,
    /// An update that only drops a Deployment's revision annotation, which its controller restores.
    DroppedRevision,
    Recreated,
    /// Deleted and created again, in a log that holds no objects.
    RecreatedUnseen,
    PodsRecreated,
    /// A custom resource's pods come back with the same images, but under other names or settings.
    PodsReplaced,
    PodsEvicted,
}

impl NeedlessWrite {
    pub(super) fn is_of_pods(self) -> bool {
        matches!(self, Self::PodsRecreated | Self::PodsReplaced | Self::PodsEvicted)
    }
}

pub(super) struct Repeat {
    pub what: NeedlessWrite,
    pub tally: Tally,
    /// What admission, or else the server's spelling, did to the latest of these writes.
    pub admitted: Vec<Difference>,
    pub is_proven: bool,
}

impl Repeat {
    pub(super) fn new(what: NeedlessWrite, at: Timestamp) -> Self {
        Self { what, tally: Tally::new(at), admitted: Vec::new(), is_proven: false }
    }

    pub(super) fn is_loop(&self, threshold: u32) -> bool {
        let (count, driver) = (self.tally.count, self.tally.driver());
        let (nature, cycles) = match self.what {
            NeedlessWrite::StoredNothing | NeedlessWrite::DroppedRevision => {
                (Nature::Incidental, count)
            }
            // A watch does not show who deleted a pod, and people do that too.
            NeedlessWrite::PodsRecreated
                if self.tally.writers.is_empty()
                    && !self.tally.pace.is_quick(threshold, PODS_DELETED_WITHIN) =>
            {
                (Nature::Incidental, count)
            }
            NeedlessWrite::PodsReplaced => (Nature::Plausible, count.saturating_sub(1)),
            NeedlessWrite::PodsEvicted => (Nature::Eviction, count.saturating_sub(1)),
            // A controller rightly restores what kubectl deletes, but a script may be running kubectl.
            _ if self.tally.involves_people() => (Nature::Incidental, count),
            _ => (Nature::Needless, count),
        };
        self.tally.pace.is_loop(nature, driver, cycles, threshold)
    }

    pub(super) fn cause(&self) -> Cause {
        match self.what {
            _ if self.admitted.iter().any(|field| field.cause.is_none()) => Cause::Admission,
            NeedlessWrite::StoredNothing if !self.tally.webhooks.is_empty() => Cause::Admission,
            _ if !self.admitted.is_empty() => Cause::Respell,
            NeedlessWrite::StoredNothing | NeedlessWrite::DroppedRevision => Cause::NoOp,
            NeedlessWrite::RecreatedUnseen => Cause::Unknown,
            _ => Cause::Recreate,
        }
    }

    pub(super) fn evidence(&self) -> &'static str {
        match (self.what, self.cause()) {
            (NeedlessWrite::StoredNothing, Cause::Admission) => {
                "Admission turns each write back into the stored object, so nothing is stored."
            }
            (NeedlessWrite::StoredNothing, Cause::Respell) => {
                "The server turns each write into the spelling that it holds, so nothing is stored."
            }
            (NeedlessWrite::StoredNothing, _) => "Each write leaves the resourceVersion as it was.",
            (NeedlessWrite::DroppedRevision, _) => {
                "Each write changes nothing but to drop the revision annotation, which the Deployment controller puts back."
            }
            (NeedlessWrite::Recreated, Cause::Admission) => {
                "It is deleted and created again unchanged, each time with values that its creator did not send."
            }
            (NeedlessWrite::Recreated, _) => {
                "It is deleted, and created again with the same content."
            }
            (NeedlessWrite::RecreatedUnseen, _) => {
                "It is deleted and created again, but the log holds no objects to compare."
            }
            (NeedlessWrite::PodsRecreated, _) => {
                "Its pods are deleted and come back at the same revision: no rollout or scaling does that."
            }
            (NeedlessWrite::PodsReplaced, _) => {
                "Its pods are deleted and replaced by others with the same images, with no change to it in sight."
            }
            (NeedlessWrite::PodsEvicted, _) => {
                "Its pods are evicted or preempted, and so are the pods that replace them."
            }
        }
    }
}
