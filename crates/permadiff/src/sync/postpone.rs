//! Writes what an update can, while the changes that need a replacement wait.

use std::borrow::Cow;

use super::protocol::{Attempt, Protocol};
use super::update::Knowledge;
use super::{Action, Failure, FailureKind, Outcome, admission};
use crate::analysis::{Analysis, Planning};
use crate::object::POD_TEMPLATE;
use crate::record::Record;
use crate::{Change, Path, Report, Rules, Verdict};

/// The parts of an object that a write leaves as they are.
#[derive(Clone)]
pub(super) struct HeldBack {
    /// Each goes through fields only, so a list waits as a whole.
    places: Vec<Path>,
    /// The record of the whole write, which knows what admission did at those places.
    whole: Record,
}

impl HeldBack {
    fn covers(&self, path: &Path) -> bool {
        self.places.iter().any(|place| place.covers(path))
    }

    /// What is not written still holds what the owner set before. A record that forgot that would
    /// hide a removal for good.
    pub fn amend(&self, plan: &mut Analysis) {
        plan.report.ignored.retain(|other| other.rule().is_none() || !self.covers(other.path()));
        let old = plan.old_record.as_ref();
        let mut sent = plan.record.sent.get().clone();
        for place in &self.places {
            sent.replace_part(&Vec::from_iter(place.fields()), old.map(|old| old.sent.get()));
        }
        plan.record.sent = sent.into();
        plan.record.admitted = admission::merge(&plan.record.admitted, self.whole.admitted.clone());
        plan.record.add_altered(old.and_then(|old| old.altered.as_deref()).unwrap_or_default());
    }
}

impl Protocol {
    /// Where only the server knows a field to be immutable, nothing tells which changes must wait.
    pub fn may_postpone(&self, failure: &Failure) -> bool {
        self.options.postpone_replacement
            && failure.kind() == FailureKind::ReplacementNeeded
            && failure.report().is_some_and(Report::needs_replacement)
    }

    pub async fn postpone_replacement(&self, known: &Knowledge<'_>) -> Attempt {
        let Analysis { report, record, .. } = self.plan(known, Planning::Everything)?;
        let held_back = HeldBack { places: self.places_that_wait(&report), whole: record };
        let (mut postponed, others): (Vec<_>, Vec<_>) =
            report.changes().iter().cloned().partition(|change| held_back.covers(change.path()));
        if others.is_empty() {
            return Ok(Outcome {
                postponed,
                ..self.unwritten(Action::Postponed, report, known.live)
            });
        }

        let rules = Rules::ignoring(held_back.places.clone(), "It waits for a replacement.");
        let comparer = Cow::Owned(known.comparer.as_ref().clone().rules(rules.clone()));
        let rest = Self {
            comparer: self.comparer.clone().rules(rules),
            held_back: Some(held_back),
            ..self.clone()
        };
        let mut outcome = rest.converge(&mut Knowledge { comparer, ..known.clone() }).await?;
        postponed.append(&mut outcome.postponed);
        if outcome.action == Action::Postponed {
            outcome.report = report;
        }
        Ok(Outcome { postponed, ..outcome })
    }

    fn places_that_wait(&self, report: &Report) -> Vec<Path> {
        let immutable = || report.changes().iter().filter(|it| it.impact() == Verdict::Replace);
        let up_to_a_list = |change: &Change| {
            change.path().segments().iter().take_while(|step| !step.is_item()).cloned().collect()
        };
        let mut places: Vec<Path> = immutable().map(up_to_a_list).collect();
        // A new template may mount a claim that is yet to come, or lose the labels that select it.
        let may_concern_pods = |change: &Change| {
            change.desired().is_none()
                || change.live().is_none()
                || change.path().fields().nth(1) == Some("selector")
        };
        if self.has_template && immutable().any(may_concern_pods) {
            places.push(Path::from_fields(&POD_TEMPLATE));
        }
        places
    }
}
