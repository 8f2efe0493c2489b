//! Syncs in which the operator restarts the pods although it finds the StatefulSet up to date.

use jiff::Timestamp;

use crate::finding::{Cause, Difference, Finding, ObjectId, mean_period};
use crate::operator::Operator;

const IMAGE: &str = "spec.template.spec.containers[name=postgres].image";

/// One such sync may only be finishing a restart that was put off.
const LOOP_FROM: u32 = 2;

#[derive(Default)]
pub(super) struct UnexplainedRestarts {
    count: u32,
    pods: u32,
    first: Option<Timestamp>,
    last: Option<Timestamp>,
    /// The operator says that the pods do not run the StatefulSet's image.
    other_image: bool,
    in_this_sync: bool,
}

impl UnexplainedRestarts {
    /// Takes a message from a sync that has not found the StatefulSet out of date.
    pub(super) fn message(&mut self, message: &str, at: Option<Timestamp>) {
        if message.contains("due to lazy update") || message.contains("when the lazy upgrade was") {
            self.other_image = true;
        } else if message == "performing rolling update" {
            self.count = self.count.saturating_add((at.is_none() || at != self.last).into());
            (self.first, self.last, self.in_this_sync) = (self.first.or(at), at, true);
        } else if super::is_recreated_pod(message) {
            self.pods = self.pods.saturating_add(self.in_this_sync.into());
        }
    }

    pub(super) fn end_sync(&mut self) {
        if !std::mem::take(&mut self.in_this_sync) && self.count < LOOP_FROM {
            *self = Self::default();
        }
    }

    pub(super) fn finding(&self, id: ObjectId) -> Option<Finding> {
        (self.count > 0).then_some(())?;
        let image = IMAGE.parse().ok().filter(|_| self.other_image);
        let mut finding =
            Finding::new(id, Cause::Recreate, image.map(Difference::at).into_iter().collect());
        finding.suspect = self.count < LOOP_FROM;
        finding.operator = Some(Operator::Postgres);
        finding.writers = vec![Operator::Postgres.name().to_owned()];
        (finding.cycles, finding.rolls, finding.pods_deleted) = (self.count, self.count, self.pods);
        let span = self.first.zip(self.last);
        finding.period = span.and_then(|(first, last)| mean_period(first, last, self.count));
        finding.last_seen = self.last;
        finding.evidence.push(
            "The operator restarts the pods, and logs no difference in the StatefulSet.".to_owned(),
        );
        if self.other_image {
            finding.evidence.push(
                "It finds that the pods run another image than the StatefulSet names, as when a \
                 webhook rewrites the images of pods."
                    .to_owned(),
            );
        }
        Some(finding)
    }
}
