//! Finds suspects in the revisions that a cluster keeps of its workloads.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use permadiff::annotations;
use serde_json::{Value, json};

use super::edits::Transition;
use super::snapshot::Snapshot;
use super::{Detector, exempt};
use crate::differ::{Delta, DeltaKind};
use crate::finding::{Cause, Finding, ObjectId, Source, elapsed};
use crate::revision;
use crate::values::text;
use crate::volatile::is_volatile;

/// Older revisions say little about what the operator does now.
const RECENT_REVISIONS: usize = 4;

/// Going back to a revision gives it a new number, so each return skips one. A rollback followed by
/// a retry skips fewer numbers than this.
const SKIPPED_NUMBERS: i64 = 4;

/// A StatefulSet that was replaced longer ago than this is not being replaced at every sync.
const RECENTLY: Duration = Duration::from_secs(2 * 3600);

/// Collects the ReplicaSets or the ControllerRevisions of a list, one workload at a time.
///
/// The API server lists by namespace and name, so a workload's revisions arrive close together
/// and little is held at once.
#[derive(Default)]
pub(super) struct Revisions {
    open: BTreeMap<ObjectId, Vec<Revision>>,
    suspects: Vec<Finding>,
}

struct Revision {
    number: i64,
    created: Option<Timestamp>,
    template: Snapshot,
}

impl Revisions {
    /// Takes the next ReplicaSet or ControllerRevision of the list.
    pub(super) fn add(&mut self, detector: &Detector, object: &Value, now: Timestamp) {
        let namespace = text(object, "/metadata/namespace");
        let name = text(object, "/metadata/name").unwrap_or_default();
        self.close(detector, now, |owner| {
            owner.namespace() != namespace || !name.starts_with(owner.name())
        });

        let (Some((kind, owner)), Some(revision)) =
            (exempt::controller(object), Revision::of(object))
        else {
            return;
        };
        let revisions =
            self.open.entry(ObjectId::new("apps/v1", kind, namespace, owner)).or_default();
        revisions.push(revision);
        revisions.sort_by_key(|revision| revision.number);
        revisions.drain(..revisions.len().saturating_sub(RECENT_REVISIONS));
    }

    /// The suspects among the workloads that `detector` follows.
    pub(super) fn finish(mut self, detector: &Detector, now: Timestamp) -> Vec<Finding> {
        self.close(detector, now, |_| true);
        self.suspects
    }

    fn close(
        &mut self,
        detector: &Detector,
        now: Timestamp,
        is_complete: impl Fn(&ObjectId) -> bool,
    ) {
        for (id, revisions) in self.open.extract_if(.., |id, _| is_complete(id)) {
            let Some(history) = detector.objects.get(&id) else { continue };
            let suspect = from_templates(detector, &id, &revisions).or_else(|| {
                replaced_unchanged(&id, history.created?, revisions.last()?.created?, now)
            });
            let suspect = suspect.map(|mut suspect| {
                let note = "The writer is the manager that owns most of it in managedFields.";
                suspect.evidence.extend(history.principal.as_ref().map(|_| note.to_owned()));
                suspect
            });
            self.suspects.extend(suspect.map(|suspect| Finding {
                suspect: true,
                source: Source::Watch,
                operator: history.operator,
                writers: history.principal.iter().cloned().collect(),
                ..suspect
            }));
        }
    }
}

impl Revision {
    fn of(object: &Value) -> Option<Self> {
        Some(Self {
            number: revision::number(object)?,
            created: text(object, "/metadata/creationTimestamp").and_then(|time| time.parse().ok()),
            template: Snapshot::of(&revision::template(object)?),
        })
    }

    fn workload(&self, id: &ObjectId) -> Value {
        json!({"apiVersion": id.api_version(), "kind": id.kind(), "metadata": {"name": id.name()},
               "spec": {"template": self.template.object()}})
    }
}

fn from_templates(detector: &Detector, id: &ObjectId, revisions: &[Revision]) -> Option<Finding> {
    let [.., before, latest] = revisions else { return None };
    let workloads: Vec<Value> = revisions.iter().map(|revision| revision.workload(id)).collect();
    let mut steps: Vec<Vec<Delta>> = workloads
        .windows(2)
        .map(|pair| {
            Transition { id, old: &pair[0], new: &pair[1] }.deltas(&detector.settings.differ)
        })
        .filter(|deltas| !deltas.is_empty())
        .collect();

    let cosmetic =
        |deltas: &Vec<Delta>| deltas.iter().all(|delta| delta.kind != DeltaKind::Changed);
    let stamped = |deltas: &Vec<Delta>| {
        deltas.iter().all(|delta| {
            delta.path.last_field() != annotations::RESTART_STAMP
                && is_volatile(&delta.path, delta.old.as_ref(), delta.new.as_ref())
        })
    };
    let number_before = revisions.iter().rev().nth(2).map_or(0, |revision| revision.number);
    let skipped = before.number.saturating_sub(number_before).saturating_sub(1);
    // If old revisions were pruned, the missing numbers are no sign of going back and forth.
    let reused =
        skipped >= SKIPPED_NUMBERS && (revisions.len() > 2 || latest.created < before.created);

    let (cause, deltas, evidence) = if let Some(index) = steps.iter().rposition(cosmetic) {
        let deltas = steps.swap_remove(index);
        let cause = deltas.iter().filter_map(|delta| delta.kind.cause()).min()?;
        (cause, deltas, "Two of its recent revisions differ only in order or spelling.")
    } else if steps.len() == RECENT_REVISIONS - 1 && steps.iter().all(stamped) {
        (
            Cause::Churn,
            steps.pop()?,
            "Its recent revisions differ only in a timestamp or random value.",
        )
    } else if reused {
        (
            Cause::Unknown,
            steps.pop()?,
            "Its revision numbers show it going back and forth between two templates.",
        )
    } else {
        return None;
    };
    let mut finding =
        Finding::new(id.clone(), cause, deltas.into_iter().map(Delta::into_both_values).collect());
    finding.evidence = vec![evidence.to_owned(), format!("It is at revision {}.", latest.number)];
    Some(finding)
}

/// A StatefulSet that is younger than its current revision was recreated with the same template.
fn replaced_unchanged(
    id: &ObjectId,
    created: Timestamp,
    revised: Timestamp,
    now: Timestamp,
) -> Option<Finding> {
    (revised < created && elapsed(created, now) <= RECENTLY).then(|| {
        let mut finding = Finding::new(id.clone(), Cause::Recreate, Vec::new());
        finding.evidence.push(format!(
            "It was created again at {created}, with the pod template that it has had since {revised}."
        ));
        finding
    })
}
