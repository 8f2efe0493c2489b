//! Notices pods that are replaced although their owner did not change.

use std::collections::VecDeque;

use super::pods::{Ending, Pod};
use super::repeat::NeedlessWrite;
use super::write::Writer;

const REMEMBERED_PODS: usize = 64;

/// A pod that went for no reason that its owner shows.
struct Deletion {
    pod: Pod,
    deleter: Option<Writer>,
}

/// A new pod that takes the place of such a one.
pub(super) struct Replacement {
    pub what: NeedlessWrite,
    pub deleter: Option<Writer>,
    /// It is the first of all, or the pod that went was itself a replacement.
    pub begins_round: bool,
}

/// The recent deletions and creations of one owner's pods.
#[derive(Default)]
pub(super) struct PodReplacements {
    /// A watch shows one deletion several times.
    deleted_uids: VecDeque<u64>,
    unexplained: VecDeque<Deletion>,
    /// Deletions that a scale-down still accounts for.
    expected: u64,
    newest_revision: Option<u64>,
    /// The first replacements of the rounds under way, one round for each kind of replacement.
    rounds: Vec<(NeedlessWrite, u64)>,
    /// If a custom resource was changed, the pods made since. The change explains the end of others.
    made_since_change: Option<Vec<u64>>,
}

impl PodReplacements {
    /// The workload was scaled or given a new template, which explains deletions near it.
    pub(super) fn explain(&mut self, scaled_down_by: u64) {
        let owed = scaled_down_by.saturating_sub(self.unexplained.len() as u64);
        self.expected = self.expected.saturating_add(owed);
        self.unexplained.clear();
    }

    /// The custom resource was changed, so its operator may replace each pod once.
    pub(super) fn explain_each_once(&mut self) {
        self.unexplained.clear();
        self.made_since_change = Some(Vec::new());
    }

    /// Returns whether this is the first sight of a deletion that a write may have caused.
    pub(super) fn deleted(&mut self, pod: &Pod, deleter: Option<&Writer>) -> bool {
        if pod.uid.is_some_and(|uid| self.deleted_uids.contains(&uid))
            || (deleter.is_some_and(Writer::is_kubelet) && pod.ending != Ending::Evicted)
        {
            return false;
        }
        self.deleted_uids.truncate(REMEMBERED_PODS - 1);
        pod.uid.into_iter().for_each(|uid| self.deleted_uids.push_front(uid));
        let is_explained = match pod.ending {
            Ending::Finished => true,
            // The kubelet clears away a pod whose eviction the log has already shown.
            Ending::Evicted => deleter.is_some_and(Writer::is_kubelet),
            Ending::Deleted if self.expected > 0 => {
                self.expected -= 1;
                true
            }
            Ending::Deleted => {
                self.is_outdated(pod) || deleter.is_some_and(Writer::is_control_plane)
            }
        };
        if !is_explained {
            self.unexplained.truncate(REMEMBERED_PODS - 1);
            self.unexplained.push_front(Deletion { pod: pod.clone(), deleter: deleter.cloned() });
        }
        pod.ending == Ending::Deleted
    }

    fn is_outdated(&self, pod: &Pod) -> bool {
        match pod.setup {
            Some(_) => self.made_since_change.as_ref().is_some_and(|new| !new.contains(&pod.name)),
            None => differ(pod.revision, self.newest_revision),
        }
    }

    /// Pairs a new pod with an unexplained deletion of the same revision.
    pub(super) fn created(&mut self, pod: &Pod) -> Option<Replacement> {
        let is_custom = pod.setup.is_some();
        self.newest_revision = pod.revision;
        if let Some(names) = &mut self.made_since_change {
            names.truncate(REMEMBERED_PODS - 1);
            names.insert(0, pod.name);
        }
        // One custom resource may own pods of several sorts, each with its own images.
        self.unexplained.retain(|gone| {
            !differ(gone.pod.revision, pod.revision) || (is_custom && gone.pod.name != pod.name)
        });
        let may_rename = is_custom || pod.owner.kind() == "Deployment";
        let same_name = |gone: &Deletion| gone.pod.name == pod.name;
        let same_sort = |gone: &Deletion| may_rename && !differ(gone.pod.revision, pod.revision);
        let index = self.unexplained.iter().position(same_name);
        let index = index.or_else(|| self.unexplained.iter().position(same_sort))?;
        let Deletion { pod: gone, deleter } = self.unexplained.remove(index)?;

        let what = match gone.ending {
            Ending::Evicted => NeedlessWrite::PodsEvicted,
            _ if is_custom && (gone.name != pod.name || gone.setup != pod.setup) => {
                NeedlessWrite::PodsReplaced
            }
            _ => NeedlessWrite::PodsRecreated,
        };
        if self.rounds.contains(&(what, gone.name)) {
            self.rounds.retain(|(kind, _)| *kind != what);
        }
        let earlier = self.rounds.iter().filter(|(kind, _)| *kind == what).count();
        if earlier < REMEMBERED_PODS {
            self.rounds.push((what, pod.name));
        }
        Some(Replacement { what, deleter, begins_round: earlier == 0 })
    }
}

fn differ(a: Option<u64>, b: Option<u64>) -> bool {
    a.zip(b).is_some_and(|(a, b)| a != b)
}
