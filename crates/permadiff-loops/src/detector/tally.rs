//! Counts the writes of one loop, with their writers and the restarts that they caused.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::pace::{Driver, Pace};
use super::write::Writer;
use crate::finding::mean_period;

const MAX_NAMES: usize = 8;

/// One write to an object.
#[derive(Clone, Copy, Default)]
pub(super) struct Step<'a> {
    /// Its position among the writes to this object.
    pub number: u64,
    pub at: Timestamp,
    pub writer: Option<&'a Writer>,
    /// Who deleted the object, if this step creates it again.
    pub deleter: Option<&'a Writer>,
    pub webhooks: &'a [String],
    pub changes_template: bool,
    pub recreates: bool,
}

#[derive(Default)]
pub(super) struct Tally {
    pub count: u32,
    pub rolls: u32,
    pub pods_deleted: u32,
    pub has_recreated: bool,
    pub first: Timestamp,
    pub last: Timestamp,
    pub pace: Pace,
    by_people: u32,
    by_git_ops: u32,
    pub last_step: u64,
    last_step_rolled: bool,
    pub writers: BTreeSet<Writer>,
    pub has_unnamed_writer: bool,
    pub webhooks: BTreeSet<String>,
}

impl Tally {
    pub(super) fn new(at: Timestamp) -> Self {
        Self { first: at, last: at, ..Self::default() }
    }

    pub(super) fn add(&mut self, step: Step<'_>) {
        self.count = self.count.saturating_add(1);
        self.rolls = self.rolls.saturating_add(step.changes_template.into());
        (self.last, self.last_step, self.last_step_rolled) =
            (step.at, step.number, step.changes_template);
        self.pace.add(step.at);
        let is_by = |test: fn(&Writer) -> bool| u32::from(step.writer.is_some_and(test));
        self.by_people = self.by_people.saturating_add(is_by(Writer::is_deliberate));
        self.by_git_ops = self.by_git_ops.saturating_add(is_by(Writer::is_git_ops));
        self.has_recreated |= step.recreates;
        self.has_unnamed_writer |= step.writer.is_none();
        let room = MAX_NAMES.saturating_sub(self.writers.len());
        self.writers.extend(step.writer.into_iter().chain(step.deleter).take(room).cloned());
        let room = MAX_NAMES.saturating_sub(self.webhooks.len());
        self.webhooks.extend(step.webhooks.iter().take(room).cloned());
    }

    /// A write that is followed by a pod's deletion counts as a roll. Under `OnDelete`, the
    /// operator deletes pods even if its write left the template alone.
    pub(super) fn add_deleted_pod(&mut self) {
        self.pods_deleted = self.pods_deleted.saturating_add(1);
        self.rolls = self.rolls.saturating_add((!self.last_step_rolled).into());
        self.last_step_rolled = true;
    }

    pub(super) fn period(&self) -> Option<Duration> {
        mean_period(self.first, self.last, self.count)
    }

    pub(super) fn involves_people(&self) -> bool {
        self.writers.iter().any(Writer::is_deliberate)
    }

    /// A stray edit by a person does not change what drives a controller's loop.
    pub(super) fn driver(&self) -> Driver {
        let third = self.count / 3;
        match (self.by_people, self.by_people.saturating_add(self.by_git_ops)) {
            (people, _) if people > third => Driver::People,
            (_, either) if either > third => Driver::GitOps,
            _ => Driver::Controller,
        }
    }
}
