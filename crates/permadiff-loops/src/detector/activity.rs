//! What has lately been done to one object, and the finding that follows from it.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::field::{Edit, FieldHistory};
use super::repeat::{NeedlessWrite, Repeat};
use super::replacements::PodReplacements;
use super::tally::{Step, Tally};
use crate::finding::{Cause, Difference, Finding, ObjectId, elapsed};

const MAX_FIELDS: usize = 32;

/// One reason to call the object looping.
struct Candidate<'a> {
    cause: Cause,
    cycles: u32,
    tally: &'a Tally,
    differences: Vec<Difference>,
    evidence: Option<&'static str>,
    /// The manager that managedFields give for a reordered list.
    list_owner: Option<&'a String>,
    is_eviction: bool,
}

#[derive(Default)]
pub(super) struct Activity {
    steps: u64,
    fields: Vec<FieldHistory>,
    repeats: Vec<Repeat>,
    pub replacements: PodReplacements,
}

impl Activity {
    pub(super) fn forget_older_than(&mut self, window: Duration, now: Timestamp) {
        self.fields.retain(|field| elapsed(field.tally.last, now) <= window);
        self.repeats.retain(|repeat| elapsed(repeat.tally.last, now) <= window);
    }

    pub(super) fn next_step(&mut self) -> u64 {
        self.steps += 1;
        self.steps
    }

    pub(super) fn add_edits(&mut self, edits: Vec<Edit>, step: Step<'_>) {
        // A writer that also makes real changes is not looping. Its empty writes come from a cache
        // that has not yet seen its own change.
        self.repeats.retain(|repeat| {
            !matches!(repeat.what, NeedlessWrite::StoredNothing | NeedlessWrite::DroppedRevision)
                || step.writer.is_none_or(|w| !repeat.tally.writers.contains(w))
        });
        for edit in edits {
            if let Some(field) = self.history_for(&edit, step) {
                field.add(edit, step);
            }
        }
    }

    fn history_for(&mut self, edit: &Edit, step: Step<'_>) -> Option<&mut FieldHistory> {
        let same =
            |field: &FieldHistory| field.path == edit.delta.path && field.kind == edit.delta.kind;
        if let Some(index) = self.fields.iter().position(same) {
            return self.fields.get_mut(index).filter(|field| field.tally.last_step != step.number);
        }
        if self.fields.len() == MAX_FIELDS {
            let earlier =
                self.fields.iter().enumerate().filter(|(_, t)| t.tally.last_step != step.number);
            let (weakest, _) = earlier.min_by_key(|(_, t)| (t.tally.count, t.tally.last_step))?;
            self.fields.remove(weakest);
        }
        self.fields.push(FieldHistory::new(&edit.delta, step));
        self.fields.last_mut()
    }

    pub(super) fn add_repeat(
        &mut self,
        what: NeedlessWrite,
        admitted: Vec<Difference>,
        step: Step<'_>,
    ) {
        if self.repeats.iter().all(|repeat| repeat.what != what) {
            self.repeats.push(Repeat::new(what, step.at));
        }
        if let Some(repeat) = self.repeats.iter_mut().find(|repeat| repeat.what == what) {
            repeat.tally.add(step);
            repeat.admitted = admitted;
        }
    }

    /// Counts a pod in the current round of replacements.
    pub(super) fn add_replaced_pod(&mut self, what: NeedlessWrite) {
        let rounds = self.repeats.iter_mut().filter(|repeat| repeat.what == what);
        rounds.for_each(|repeat| repeat.tally.add_deleted_pod());
    }

    /// A custom resource was changed. The watch on its pods may be ahead, so this explains the
    /// replacements just before it too.
    pub(super) fn explain_replacements(&mut self) {
        self.replacements.explain_each_once();
        self.repeats.retain(|repeat| !repeat.what.is_of_pods());
    }

    /// Counts a deleted pod as caused by the latest write.
    pub(super) fn add_deleted_pod(&mut self) {
        let repeats = self.repeats.iter_mut().filter(|repeat| !repeat.what.is_of_pods());
        let tallies =
            self.fields.iter_mut().map(|t| &mut t.tally).chain(repeats.map(|r| &mut r.tally));
        tallies.filter(|tally| tally.last_step == self.steps).for_each(Tally::add_deleted_pod);
    }

    /// Whether anything has been done to the object more than once.
    pub(super) fn repeats_itself(&self) -> bool {
        self.fields.iter().any(|field| field.tally.count > 1) || !self.repeats.is_empty()
    }

    pub(super) fn last_step(&self) -> u64 {
        self.steps
    }

    /// A generous estimate of the bytes held.
    pub(super) fn size(&self) -> usize {
        let admitted: usize = self.repeats.iter().map(|repeat| repeat.admitted.len()).sum();
        512 + 2048 * (self.fields.len() + self.repeats.len() + admitted)
    }

    pub(super) fn diagnose(&mut self, id: &ObjectId, threshold: u32) -> Option<Finding> {
        // Once proven, a loop is counted on even if its pace falters.
        self.fields.iter_mut().for_each(|field| field.judge(threshold));
        for repeat in &mut self.repeats {
            repeat.is_proven = repeat.is_proven || repeat.is_loop(threshold);
        }
        let mut candidates = self.candidates();
        let cause = candidates.iter().map(|candidate| candidate.cause).min()?;
        let others: Vec<_> =
            candidates.extract_if(.., |candidate| candidate.cause != cause).collect();
        let differences = candidates.iter().flat_map(|c| c.differences.iter().cloned()).collect();
        let mut finding = Finding::new(id.clone(), cause, differences);

        let tallies = || candidates.iter().map(|candidate| candidate.tally);
        let writers = || tallies().flat_map(|tally| &tally.writers);
        finding.writers = distinct(writers().map(|writer| &writer.name));
        finding.users = distinct(writers().filter_map(|writer| writer.user.as_ref()));
        if cause == Cause::Admission {
            finding.webhooks = distinct(tallies().flat_map(|tally| &tally.webhooks));
        }
        let busiest = candidates.iter().max_by_key(|candidate| candidate.cycles)?;
        (finding.cycles, finding.period) = (busiest.cycles, busiest.tally.period());
        finding.last_seen = tallies().map(|tally| tally.last).max();
        finding.replaced = tallies().any(|tally| tally.has_recreated);
        finding.rolls = tallies().map(|tally| tally.rolls).max()?;
        finding.pods_deleted = tallies().map(|tally| tally.pods_deleted).max()?;

        let sentences: BTreeSet<&str> = candidates.iter().filter_map(|c| c.evidence).collect();
        finding.evidence.extend(sentences.into_iter().map(str::to_owned));
        finding.evicted = candidates.iter().all(|candidate| candidate.is_eviction);
        let list_owners = distinct(candidates.iter().filter_map(|c| c.list_owner));
        if finding.writers.is_empty() && !list_owners.is_empty() {
            finding.writers = list_owners;
            finding.evidence.push(
                "The writer is the list's owner in managedFields. Moving items leaves no other \
                 trace, so only an audit log can confirm it."
                    .to_owned(),
            );
        } else if tallies().any(|tally| tally.has_unnamed_writer) {
            finding.evidence.push(
                "Not every write names its writer: a delete, a removal or a reordered keyed list \
                 leaves no trace on the object. An audit log names them all."
                    .to_owned(),
            );
        }
        if cause == Cause::Admission && finding.webhooks.is_empty() {
            finding
                .evidence
                .push("The evidence does not name the webhook or admission plugin.".to_owned());
        }
        finding.evidence.extend(others.iter().filter_map(Candidate::as_second_loop).take(3));
        Some(finding)
    }

    fn candidates(&self) -> Vec<Candidate<'_>> {
        let fields = self.fields.iter().filter_map(|field| {
            let (cause, cycles) = field.verdict()?;
            Some(Candidate {
                cause,
                cycles,
                tally: &field.tally,
                differences: vec![field.difference()],
                evidence: field.evidence(),
                list_owner: field.list_owner.as_ref().map(|owner| &owner.name),
                is_eviction: false,
            })
        });
        let repeats = self.repeats.iter().filter(|repeat| repeat.is_proven);
        let repeats = repeats.map(|repeat| Candidate {
            cause: repeat.cause(),
            cycles: repeat.tally.count,
            tally: &repeat.tally,
            differences: repeat.admitted.clone(),
            evidence: Some(repeat.evidence()),
            list_owner: None,
            is_eviction: repeat.what == NeedlessWrite::PodsEvicted,
        });
        fields.chain(repeats).collect()
    }
}

impl Candidate<'_> {
    /// A sentence on a loop with another cause, which would go on after the first is fixed.
    fn as_second_loop(&self) -> Option<String> {
        match (self.cause, self.differences.first()) {
            (Cause::NoOp, _) => None,
            (cause, Some(field)) => Some(format!("It also loops at `{}` ({cause}).", field.path())),
            (_, None) => self.evidence.map(str::to_owned),
        }
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let names: BTreeSet<_> = names.filter(|name| !name.is_empty()).collect();
    names.into_iter().cloned().collect()
}
